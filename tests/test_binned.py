"""A density as atoms in bins, against its convolution and against closed forms."""

import math

import numpy as np
import pytest
from scipy.integrate import quad

import hdsym as hd
from hdsym.laws.binned import binned
from hdsym.laws.posterior import points
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.kits import FLOATS


@pytest.mark.parametrize("density", ["exp(-x - exp(-x))", "1/(1 + x^4)", "exp(-|x|^(1/2))"])
def test_the_bulk_agrees_with_the_convolution_within_its_noise(density):
    law = hd.Distribution(density).bind(Arithmetic(FLOATS))
    rng = np.random.default_rng(0)
    q = np.repeat([0.05, 2.0, 3e5], 20)[:, None]
    nodes = points(law.ar, np.sqrt(q[:, 0] + 1) * rng.normal(size=len(q)) * 2)
    with np.errstate(all="ignore"):
        quick, plain = (law.posterior(nodes, q, bulk=bulk) for bulk in (True, False))
    noise = quick.noise + plain.noise + 2e-15 * abs(plain.log_density)
    assert np.median(noise) < 1e-13
    assert np.all(abs(quick.log_density - plain.log_density) <= noise)
    assert np.all(abs(quick.mean - plain.mean) <= quick.slack + plain.slack)


@pytest.mark.parametrize("sigma", [0.25, 0.125])
def test_the_bound_holds_where_the_gaussian_is_too_narrow_for_the_bins(sigma):
    (c,) = hd.Laplace().bind(Arithmetic(FLOATS)).components
    table, y = binned(c.density, (), 8 * 0.125), np.array([0.3, 2.0, 7.5])
    sums = np.exp(table.log_weights - (y[:, None] - table.places) ** 2 / (2 * sigma**2)).sum(axis=1)
    exact = hd.Laplace().smoothed(sigma**2).pdf(y) * sigma * math.sqrt(2 * math.pi)
    assert np.all(abs(sums - exact) <= table.error(y, sigma + 0 * y) + 1e-14 * exact)


def test_much_smoothing_leaves_the_variance():
    variance = quad(lambda u: u * u * math.exp(-(u**4)), 0, 9)[0] / math.gamma(1.25)
    q = 1e9
    assert hd.Distribution("exp(-x^4)").mmse(q) == pytest.approx(1 / (1 / variance + 1 / q), 1e-11)
