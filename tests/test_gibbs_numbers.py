"""Cumulants of windows in both tails, and one derivation for all sizes of a measure."""

import pickle

import mpmath
import numpy as np
import pytest
import sympy as sp

import hdsym as hd
from hdsym.averages.cumulants import log_smoothed
from hdsym.numeric.kits import ARRAYS


@pytest.mark.parametrize("order", range(4))
def test_a_window_keeps_its_digits_in_both_tails(order):
    window = sp.Piecewise((1, (hd.x >= -1) & (hd.x <= 2)), (0, True))
    total = log_smoothed(window, *sp.symbols("omega V", positive=True)).family.total
    fields = np.array([-9, -1.25, 0.25, 3, 12])
    values, errors = total.cumulant(ARRAYS, [fields, 0.25], order)
    with mpmath.workdps(150):

        def log_mass(field):
            return mpmath.log(mpmath.ncdf(2 * (field + 1)) - mpmath.ncdf(2 * (field - 2)))

        exact = np.array([float(mpmath.diff(log_mass, field, order)) for field in fields])
    assert (abs(values - exact) <= (errors + abs(exact)) * ARRAYS.eps).all()
    assert (errors * ARRAYS.eps < 1e-10).all()


def test_a_solution_shows_only_the_parameters_that_were_typed():
    problem = hd.Problem(1.75, hd.Gaussian(variance=0.5), hd.Gaussian(variance=2))
    point = problem.gibbs(hd.Quadratic(), hd.Quadratic("c"), beta=3).solve({"c": 0.25})
    ridge = problem.solve(hd.Quadratic(), hd.Quadratic(0.25))
    assert point.q_s == pytest.approx(ridge.q_s, rel=1e-11)
    assert list(point.to_dict())[-2:] == ["replicon", "c"]
    assert point.stable
    assert pickle.loads(pickle.dumps(point)).evaluate("q_s/c") == pytest.approx(4 * ridge.q_s)
    with pytest.raises(hd.InvalidInput, match=r"parameters are: c\.$"):
        problem.gibbs(hd.Quadratic(), hd.Quadratic("c"), beta=3).solve({"v": 1})


@pytest.mark.parametrize("loss", ["max(0, |x| - c)", "log(cosh(c*x))"])
def test_the_bound_of_a_cumulant_covers_a_rounding_of_its_parameters(loss):
    beta, c = sp.symbols("beta c", positive=True)
    energy = hd.Convex(loss)(hd.x)
    weight = sp.exp(-beta * energy.xreplace(dict.fromkeys(energy.free_symbols - {hd.x}, c)))
    node = log_smoothed(weight, *sp.symbols("omega V", positive=True))
    numbers, step = [np.array([-7, 0.5, 3]), 0.3, 1.7, 0.9], 1e-6
    for order in range(3):
        values, errors = node.family.total.cumulant(ARRAYS, numbers, order)
        for i in 2, 3:
            moved = [*numbers[:i], numbers[i] * (1 + step), *numbers[i + 1 :]]
            change = node.family.total.cumulant(ARRAYS, moved, order)[0] - values
            assert node.counts_rounding(i)
            assert (abs(change) / step <= 1.001 * errors).all()
