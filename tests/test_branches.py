"""The tracer, on curves whose roots and folds are known."""

import math

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hdsym.numeric.answer import answer
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.kits import FLOATS
from hdsym.solvers import branches


def wave(ar):
    kit = ar.kit.array
    return lambda t: branches.Point(kit.sin(t), kit.cos(t), 2 * kit.eps + 0 * t)


@settings(max_examples=60, deadline=None)
@given(st.floats(-28, 3), st.floats(-3, 0))
def test_two_close_folds_are_found_anywhere(centre, log_gap):
    gap = 10**log_gap

    def g(t):
        u = t - centre
        return branches.Point(u**3 - gap**2 * u, 3 * u**2 - gap**2, 1e-15 * (1 + abs(u) ** 3))

    with np.errstate(all="ignore"):
        curve = branches.trace(g, branches.grid(-30, 5))
        found = branches.roots(lambda _: g, Arithmetic(FLOATS), curve, 0.0)
    peak = 2 * gap**3 / math.sqrt(27)
    assert [f.value for f in curve.folds.values()] == pytest.approx([peak, -peak], rel=1e-5)
    assert len(found) == 3
    for root, offset in zip(found, (-gap, 0, gap), strict=True):
        assert abs(root.t - centre - offset) <= root.error + 1e-14 < gap / 100


@pytest.mark.parametrize("centre", [0, 0.1, 0.35, 0.6])
def test_a_narrow_step_between_two_nodes_is_found(centre):
    def g(t):
        step = np.tanh(200 * (t - centre))
        return branches.Point(step / 10 - t, 20 * (1 - step**2) - 1, 1e-15 + 0 * t)

    assert len(branches.trace(g, branches.grid(-7, 7)).folds) == 2


@pytest.mark.parametrize("level", ["0.5", "0." + "9" * 20])
def test_roots_at_any_precision_even_beside_a_fold(level):
    def attempt(ar):
        curve = branches.trace(wave(ar.at(None)), branches.grid(0.1, 3))
        found = branches.roots(wave, ar, curve, ar.kit.context.mpf(level))
        return [root.t for root in found], [root.error for root in found]

    with mp.workdps(150):
        expected = mp.asin(level), mp.pi - mp.asin(level)
        for got, right in zip(answer(attempt, (), 80), expected, strict=True):
            assert abs(mp.mpf(str(got)) / right - 1) < 1e-79


def test_a_fold_at_any_precision():
    def attempt(ar):
        (rough,) = branches.trace(wave(ar.at(None)), branches.grid(0.1, 3)).folds.values()
        fold = branches.fold(wave, ar, rough)
        return [fold.value], [fold.error]

    assert abs(answer(attempt, (), 100)[0] - 1) < 1e-99
