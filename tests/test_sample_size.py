"""required_alpha, against solve, optimal, formulas and known thresholds."""

import math

import mpmath
import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

import hdsym as hd

SPARSE, NONE = hd.BernoulliGaussian(density=0.1), hd.PointMass(0)
q, v, w, gamma = sp.symbols("q v w gamma")


def gauss(variance=1):
    return hd.Gaussian(variance=variance)


def needed(q_s, noise, signal=None, loss=None, penalty=None, **options):
    return hd.required_alpha(
        q_s=q_s, noise=noise, signal=signal, loss=loss, penalty=penalty, **options
    )


def close(value, rel=1e-11):
    return pytest.approx(value, rel=rel, abs=0)


def test_figure_6():
    laws = hd.Laplace(1), hd.Laplace(1)
    assert needed(0.8, *laws) == close(1.70318931245)
    assert needed(0.8, *laws, "|x|", "|x|") == close(2.17616863544)
    assert needed(0.8, *laws, hd.Quadratic(), hd.Quadratic()) == close(2.1)


def test_digits():
    alpha = needed("1/50", gauss(0.01), SPARSE, "x^2", "|x|", digits=40)
    problem = hd.Problem(alpha=alpha, noise=gauss(0.01), signal=SPARSE)
    assert abs(problem.solve(loss="x^2", penalty="|x|", digits=40).q_s * 50 - 1) < 1e-38


def test_least_squares():
    targets = np.array([1e-9, 0.1, 1e9])
    assert needed(targets, gauss(2), loss="x^2") == close(1 + 2 / targets)
    assert sp.cancel(needed(q, gauss(v), loss="x^2") - 1 - v / q) == 0


@pytest.fixture(scope="module")
def ridge():
    formula = needed(q, gauss(v), gauss(w), hd.Quadratic(), hd.Quadratic(gamma))
    assert float(formula.subs({q: 2, v: 1, w: 1, gamma: sp.Rational(1, 100)})) == close(
        1.43695066494109
    )
    return sp.lambdify((q, v, w, gamma), formula, "mpmath", cse=True)


@given(st.integers(-20, 20), st.integers(-8, 1), st.integers(-14, 1), st.integers(-6, 6))
def test_ridge_under_double_descent(ridge, log_q, log_noise, log_gamma, log_unit):
    unit = 100.0**log_unit
    given = 1.3**log_q * 1.01 * unit, 10.0**log_noise * unit, unit, 10.0**log_gamma
    target, noise, signal, weight = given
    laws, functions = (gauss(noise), gauss(signal)), (hd.Quadratic(), hd.Quadratic(weight))
    alpha = needed(target, *laws, *functions)
    with mpmath.workdps(150):
        assert alpha == close(float(ridge(*(mpmath.mpf(repr(n)) for n in given))))
    offsets = np.geomspace(1e-9, 0.9, 40)
    beyond = np.concatenate([1 - offsets, 1 + offsets, [2, 10, 1e3]])
    problem = hd.Problem(alpha=beyond[beyond > alpha * (1 + 1e-10)], noise=laws[0], signal=laws[1])
    assert np.all(problem.solve(loss=functions[0], penalty=functions[1]).q_s <= target)


def test_a_narrow_peak_of_the_lasso():
    given = {"noise": gauss(1e-6), "signal": SPARSE}
    estimator = {"loss": "x^2/2", "penalty": "1e-12*|x|"}
    alpha = hd.required_alpha(q_s=0.05, **given, **estimator)
    errors = hd.Problem(alpha=[0.5, 0.99, alpha], **given).solve(**estimator).q_s
    assert max(errors[:2]) < 0.05
    assert (alpha, errors[2]) == (close(1, 1e-4), close(0.05, 1e-9))


def test_the_threshold_of_basis_pursuit():
    """The statistical dimension of the descent cone of the l1 norm."""
    with mpmath.workdps(40):

        def dimension(t):
            tail = (1 + t * t) * mpmath.ncdf(-t) - t * mpmath.npdf(t)
            return (1 + t * t + 18 * tail) / 10

        expected = dimension(mpmath.findroot(lambda t: mpmath.diff(dimension, t), 1))
    pursuit = NONE, SPARSE, hd.Box(0, 0), "|x|"
    assert needed(0, *pursuit) == close(float(expected))
    assert abs(needed(0, *pursuit, digits=30) - sp.Float(expected, 40)) < 1e-30
    assert needed(0, NONE, SPARSE) == close(float(expected))


def test_edges_of_existence():
    assert needed([0, 0.5], NONE, loss="x^2") == close([1, 1])
    assert needed([0, 0.5], NONE, hd.Rademacher(), "x^2", hd.Box(-1, 1)) == close([0.5, 0.5])
    assert needed([0, 0.25], NONE, gauss(), hd.Box(0, 0), "x^2") == close([1, 0.75])
    given = {"noise": gauss(0.1), "signal": hd.Rademacher()}
    estimator = {"loss": "x^2", "penalty": hd.Box(-1, 1)}
    edge = hd.required_alpha(q_s=3, **given, **estimator)
    problem = hd.Problem(alpha=edge * np.array([1 - 1e-5, 1 + 1e-5]), **given)
    below, above = problem.solve(**estimator, errors="nan").q_s
    assert math.isnan(below)
    assert above < 3


def test_zero_and_out_of_reach():
    assert needed([1, 2], gauss(), gauss(), "x^2", "x^2").tolist() == [0, 0]
    assert needed([1, 2], gauss(), gauss()).tolist() == [0, 0]
    with pytest.raises(hd.NoSolution, match="tends to 4"):
        needed(0.1, gauss(), hd.PointMass(3), "x^2/2", hd.Box(-1, 1))
    with pytest.raises(hd.NoSolution, match="large alpha"):
        needed(0.1, gauss(), gauss(), hd.Box(-1, 1), "x^2")
    with pytest.raises(hd.NoSolution):
        needed(0, gauss(), gauss())
    marked = needed([0, 1], gauss(), loss="x^2", errors="nan")
    assert marked == pytest.approx([np.nan, 2], nan_ok=True)
    with pytest.raises(hd.InvalidInput, match="q_s"):
        needed(-1, gauss())
    with pytest.raises(hd.InvalidInput, match="needs a loss"):
        needed(1, gauss(), gauss(), penalty="|x|")


def test_the_optimum():
    noise = hd.Mixture([(0.9, gauss()), (0.1, gauss(100))])
    alpha = needed(0.05, noise, SPARSE)
    assert hd.Problem(alpha=alpha, noise=noise, signal=SPARSE).optimal().q_s == close(0.05)
    formula = needed(q, gauss(v), gauss(w))
    tuned = needed(q, gauss(v), gauss(w), hd.Quadratic(), hd.Quadratic(v / w))
    for target in 1, 7:
        at = {q: target, v: 2, w: 5}
        assert formula.subs(at) == tuned.subs(at)
        assert float(formula.subs(at)) == close(needed(target, gauss(2), gauss(5)))


def test_a_target_above_every_error_of_the_laplace_map():
    """At a small α the estimate is 0, so its error is the signal's variance, 2."""
    setting = hd.Laplace(1), hd.Laplace(1), "|x|", "|x|"
    assert needed(5, *setting) == needed(5, *setting, method="quadrature") == 0


def test_a_large_target_by_quadrature():
    """Near α = 1 the error is ⟨ε²⟩/(α − 1) for any loss."""
    assert needed(1e6, hd.Logistic(1), loss="x^4") - 1 == close(math.pi**2 / 3e6, 1e-5)


@pytest.mark.parametrize(
    "setting",
    [
        (0.02, gauss(0.01), SPARSE, "x^2/2", "0.1*|x|"),
        (0.5, gauss(1e-4), gauss(), "x^2/2", "1e-6*x^2"),
        (0, NONE, SPARSE, "|x|", "|x|"),
    ],
)
def test_both_routes_need_the_same_alpha(setting):
    assert needed(*setting, method="quadrature") == close(needed(*setting, method="formula"))


def test_noise_with_an_atom_by_quadrature():
    """At a large α recovery is exact, which a search there would take minutes to show."""
    laws = hd.BernoulliGaussian(density=0.7), hd.StudentT(3)
    alpha = needed(0.4, *laws, "|x|", hd.LogCosh())
    problem = hd.Problem(alpha=alpha, noise=laws[0], signal=laws[1])
    assert problem.solve(loss="|x|", penalty=hd.LogCosh()).q_s == close(0.4, 1e-10)
