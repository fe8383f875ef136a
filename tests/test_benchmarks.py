"""The baselines, derived by hand, give hdsym's answers."""

import pytest
import sympy as sp

import hdsym as hd
from benchmarks import baselines

LAPLACE = hd.Problem(alpha="1.5", noise=hd.Laplace("0.7"), signal=hd.Laplace("1.2"))


@pytest.mark.parametrize("alpha", [0.5, 1, 5])
def test_the_plain_loop(alpha):
    laws = {"noise": hd.Gaussian(variance=0.6), "signal": hd.Gaussian(variance=1.7)}
    solution = hd.Problem(alpha=alpha, **laws).solve(loss=hd.Huber(0.8), penalty=hd.Quadratic(0.5))
    assert baselines.huber_ridge(alpha, 0.6, 1.7, 0.8, 0.5) == pytest.approx(solution.q_s, 1e-11)


def test_the_optimum_in_floats_and_mpmath():
    q_s = LAPLACE.optimal(digits=20).q_s
    assert abs(baselines.optimal_laplace(1.5, 0.7, 1.2) / q_s - 1) < 1e-11
    assert abs(baselines.precise_optimal("1.5", "0.7", "1.2", float(q_s), 20) / q_s - 1) < 2e-19


def test_quadrature_inside_newton():
    solution = LAPLACE.solve(loss="|x|", penalty="|x|", digits=20)
    start = float(solution.q_s), float(solution.lambda_rho)
    q_s = baselines.precise_absolute("1.5", "0.7", "1.2", start, 20)
    assert abs(q_s / solution.q_s - 1) < 2e-19


def test_the_truncated_moment():
    m, s, a = sp.symbols("m s a", positive=True)
    value = baselines.truncated_moment(m, s, a).subs({m: 1, s: 2, a: 3})
    expected = hd.Gaussian(mean=1, variance=4).expect("Piecewise((x^2, x > 3), (0, True))")
    assert float(value) == pytest.approx(expected, 1e-11)
