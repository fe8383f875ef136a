"""Isolated values at which a general rule fails."""

import math

import pytest
import sympy as sp

import hdsym as hd

t, y = sp.symbols("t y", real=True)
n = sp.Symbol("n", integer=True)


@pytest.mark.parametrize(
    ("function", "place", "usual"),
    [
        (t / (t + (y - 1) ** 2), 0, 0),
        ((y * t + 1) / (y * t + 2), sp.oo, 1),
        (((n - 3) * t + 1) / ((n - 3) * t + 2), sp.oo, 1),
        ((y * sp.sin(t) - t + t**3) / (y * sp.sin(t) - t + 2 * t**3), 0, 1),
    ],
)
def test_a_limit_that_differs_at_one_value_is_not_believed(function, place, usual):
    claim = sp.Eq(sp.Limit(function, t, place), usual, evaluate=False)
    (symbol,) = claim.free_symbols
    assert not hd.verify(claim, {symbol: (-6, 6)})
    assert hd.verify(claim, {symbol: (4, 6)})


def test_a_component_of_weight_zero_plays_no_part_in_a_sweep():
    law = hd.Mixture([([0, 0.5, 0], hd.Cauchy()), ([1, 0.5, 1], hd.Gaussian())])
    assert list(law.moment(2)) == [1, math.inf, 1]
    assert list(hd.BernoulliGaussian(density=[0.5, 1]).fisher()) == [math.inf, 1]


@pytest.mark.parametrize("text", ["5*|sign(x)|", "x^2 + sign(x - 1)^2", "4*(Heaviside(x) - 1/2)^2"])
def test_a_function_that_drops_at_one_point_is_not_convex(text):
    with pytest.raises(hd.NotConvex, match="not continuous"):
        hd.Convex(text)
