"""A solution's averages against plain quadrature of their definitions."""

import math

import numpy as np
import pytest
from scipy import integrate, stats

import hdsym as hd


def test_a_law_and_a_function_keep_their_own_parameters():
    found = hd.Problem(alpha=3, noise=hd.StudentT(3)).solve(loss=hd.Huber(1))
    edge, sigma = 5 + found.lambda_rho, math.sqrt(found.q_s)
    tail = integrate.quad(
        lambda z: 2 * stats.t.sf(edge - sigma * z, 3) * stats.norm.pdf(z), -12, 12, epsrel=1e-13
    )[0]
    assert found.probability("|eps_hat| > 5") == pytest.approx(tail, rel=1e-10)


def test_a_curved_edge():
    problem = hd.Problem(alpha=2, noise=hd.Gaussian(), signal=hd.Uniform(-1, 2))
    found = problem.solve(loss="x^2", penalty=hd.LogCosh())
    slope = found.lambda_sigma / math.sqrt(found.q_d)
    below = integrate.quad(lambda s: stats.norm.cdf(slope * math.tanh(s)) / 3, -1, 2)[0]
    assert found.probability("s_hat < s") == pytest.approx(below, rel=1e-10)


def test_many_atoms():
    atoms = np.arange(-4, 4) / 4
    signal = hd.Discrete(dict.fromkeys(atoms.tolist(), 0.125))
    problem = hd.Problem(alpha=2, noise=hd.Gaussian(), signal=signal)
    found = problem.solve(loss="x^2", penalty="|x|")
    edges = np.where(atoms >= 0, 1, -1) * found.lambda_sigma
    above = stats.norm.sf(edges / math.sqrt(found.q_d)).mean()
    assert found.probability("s_hat > s") == pytest.approx(above, rel=1e-11)


def test_an_estimate_that_rounds_to_a_wall():
    signal = hd.Discrete({-1: 0.5, 1: 0.5})
    best = hd.Problem(alpha=2, noise=hd.Gaussian(), signal=signal).optimal()
    assert best.expect("(s_hat - s)^2") == pytest.approx(best.q_s, rel=1e-11)
