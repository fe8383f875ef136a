"""The solvers for a few unknowns, on equations whose roots are known."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hdsym.numeric.kits import FLOATS, multi
from hdsym.solvers.bracketing import falling_root
from hdsym.solvers.positive import Linearised, settled, steps


@given(st.floats(-30, 30))
def test_a_settled_root_is_within_its_error(log_start):
    kit = multi(50)

    def function(a):  # a + a² = 1, wrong by as much as it admits
        error = kit.number("1e-30")
        return Linearised([kit.log(a + a * a) + error], [error], [(1 + 2 * a) / (1 + a)])

    (root,), (error,) = settled(kit, function, [kit.exp(kit.number(log_start))], 40)
    assert abs(root / ((kit.sqrt(5) - 1) / 2) - 1) <= 1.001 * error < 2e-30


def test_steps_tell_a_simple_root_from_a_double_one():
    def third_step(power):  # of (log a)^power = 0
        def function(a):
            t = math.log(a)
            return Linearised([t**power], [0], [power * t ** (power - 1)])

        return list(steps(FLOATS, function, [1.5], 3))[-1]

    assert third_step(1).converging() and not third_step(1).stalled(1e-30)
    assert not third_step(2).converging()
    assert third_step(3).stalled(1)


@given(st.floats(-1e6, 1e6), st.floats(-1e6, 1e6))
def test_a_falling_root_is_found_from_any_start(root, start):
    found = falling_root(lambda t: math.atan(root - t), start, -2e6, 2e6, 1e-9)
    assert found.end == 0
    assert found.place == pytest.approx(root, abs=1e-8)


def test_a_function_that_only_levels_off_has_no_root():
    assert falling_root(lambda t: math.exp(-t) - 1e-12, 0, -5, 100, 1e-9) == (100, 1)
    assert falling_root(lambda t: -1.0, 0, -5, 100, 1e-9) == (-5, -1)
