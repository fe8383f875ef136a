"""Averages over the mean-field laws of (s, s_hat) and (eps, eps_hat)."""

import math
from itertools import pairwise

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

import hdsym as hd

SPARSE = hd.Problem(
    alpha=0.5, noise=hd.Gaussian(variance=0.01), signal=hd.BernoulliGaussian(density=0.1)
)


@pytest.fixture(scope="module")
def lasso():
    return SPARSE.solve(loss=hd.Quadratic(), penalty=hd.Absolute(0.1))


def close(a, b, tolerance=1e-11):
    return a == pytest.approx(b, rel=tolerance, abs=0)


def test_false_positives_at_the_solutions_digits():
    precise = SPARSE.solve(loss=hd.Quadratic(), penalty=hd.Absolute(0.1), digits=30)
    found = precise.probability("s_hat != 0 and s == 0")
    assert abs(found - sp.Float("0.116454496488320650", 30)) < 1e-18
    formula = 18 * hd.Phi(-precise.lambda_sigma / 10 / sp.sqrt(precise.q_d)) / 10
    assert abs(found - formula.evalf(30)) < 1e-28


def test_a_far_tail_keeps_its_digits(lasso):
    precise = SPARSE.solve(loss=hd.Quadratic(), penalty=hd.Absolute(0.1), digits=30)
    tail = hd.Phi(-(6 + precise.lambda_sigma / 10) / sp.sqrt(precise.q_d)) * 9 / 10
    assert close(lasso.probability("s_hat > 6 and s == 0"), float(tail))


def test_conditions_in_both_variables_match_their_definitions(lasso):
    sigma, t = math.sqrt(lasso.q_d), lasso.lambda_sigma / 10

    def at_most(v, s):
        return stats.norm.cdf(v + math.copysign(t, v), s, sigma)

    def slab(chance, *ends):
        parts = pairwise(ends)
        f = lambda s: chance(s) * stats.norm.pdf(s)  # noqa: E731
        return sum(integrate.quad(f, a, b, epsabs=1e-14, epsrel=1e-13)[0] for a, b in parts)

    zero = 2 * stats.norm.cdf(t / sigma) - 1
    signs = 0.9 * zero + 0.2 * slab(lambda s: 1 - at_most(0.0, s), 0, 10)
    assert close(lasso.probability("sign(s_hat) == sign(s)"), signs)
    far = lambda s: 1 - at_most(s + 0.1, s) + at_most(s - 0.1, s)  # noqa: E731
    misses = 0.9 * far(0) + 0.2 * slab(far, 0, 0.1, 10)
    assert close(lasso.probability("|s_hat - s| > 0.1"), misses)
    assert close(lasso.probability("s_hat == s"), 0.9 * zero)


def test_against_simulation(lasso):
    rng, size, rows = np.random.default_rng(0), 400, []
    for _ in range(12):
        s = np.append(rng.normal(size=size // 10), np.zeros(size - size // 10))
        X, eps = rng.normal(size=(size // 2, size)) / size**0.5, rng.normal(size=size // 2) / 10
        hat = hd.fit(X, X @ s + eps, loss=hd.Quadratic(), penalty=hd.Absolute(0.1)).coef
        residual = X @ (s - hat) + eps
        events = (hat != 0) & (s == 0), np.sign(hat) == np.sign(s), abs(hat - s) > 0.1
        rows.append([*map(np.mean, events), abs(hat - s).mean(), (residual * eps).mean()])
    conditions = "s_hat != 0 and s == 0", "sign(s_hat) == sign(s)", "|s_hat - s| > 0.1"
    theory = [
        *map(lasso.probability, conditions),
        *map(lasso.expect, ("|s_hat - s|", "eps_hat*eps")),
    ]
    assert (abs(np.mean(rows, axis=0) - theory) < 4 * stats.sem(rows)).all()


LAWS = [
    hd.Laplace(),
    hd.Uniform(-1, 2),
    hd.Empirical([-1, 0, 0, 0.5, 2]),
    hd.Empirical([-1, 2], 0.3),
    hd.Discrete({0: 0.7, 1: 0.3}),
]
PENALTIES = [hd.Absolute(0.5), hd.Box(0, 1), hd.LogCosh(), hd.Power(1.5), None]


@settings(max_examples=8)
@given(st.sampled_from(LAWS), st.sampled_from(PENALTIES))
def test_the_averages_give_back_the_fields(law, penalty):
    found = hd.Problem(alpha=2, noise=hd.Gaussian(), signal=law).solve(loss="x^2", penalty=penalty)
    assert close(found.expect("(s_hat - s)^2"), found.q_s)
    assert close(found.expect("(eps_hat - eps)^2"), found.q_eps)
    assert close(found.expect("eps_hat^2"), found.train_error)
    sides = [found.probability(f"s_hat {sign} s") for sign in ("<", "==", ">")]
    assert close(sum(sides), 1)


def test_a_double_integral_agrees_with_the_single_one():
    found = hd.Problem(alpha=3, noise=hd.Laplace()).solve(loss=hd.LogCosh())
    halves = "max(eps_hat - eps, 0)^2 + max(eps - eps_hat, 0)^2"
    assert close(found.expect(halves), found.q_eps)


def test_atoms_are_exact():
    signal = hd.Discrete({-0.1: 0.5, 0.1: 0.5})
    problem = hd.Problem(alpha=[1, 2], noise=hd.Gaussian(), signal=signal)
    box = problem.solve(loss=hd.Quadratic(), penalty=hd.Box(-0.1, 0.1))
    assert close(box.probability("s_hat == s"), np.array([0.5, 0.5]))
    assert (box.probability("s_hat > 0.1") == 0).all()
    assert (box.expect("s_hat") == 0).all()
    assert (box.probability("s^2 <= 0.01") == 1).all()
    assert (box.probability("s_hat^2 <= 0.01") == 1).all()
    # A least-absolute-deviation fit passes through P of the N points.
    robust = hd.Problem(alpha=4, noise=hd.Cauchy()).solve(loss="|x|")
    assert close(robust.probability("eps_hat == 0"), 0.25)
    assert robust.expect("eps_hat^2") == math.inf


def test_an_estimate_that_is_pinned():
    problem = hd.Problem(alpha=2, noise=hd.Gaussian(), signal=hd.Laplace())
    pinned = problem.solve(loss="x^2", penalty=hd.Box(0, 0))
    assert close(pinned.expect("eps_hat^2"), 3)
    assert close(pinned.probability("|s_hat - s| > 1"), math.exp(-1))


def test_exact_recovery():
    problem = hd.Problem(alpha=0.8, noise=hd.PointMass(0), signal=SPARSE.signal)
    pursuit = problem.solve(loss=hd.Box(0, 0), penalty=hd.Absolute())
    assert pursuit.probability("s_hat == s") == 1
    assert pursuit.probability("s_hat != 0 and s == 0") == 0
    assert close(pursuit.expect("s_hat^2"), 0.1)


def test_formulas():
    alpha, v = sp.symbols("alpha v")
    squares = hd.Problem(alpha=alpha, noise=hd.Gaussian(variance=v)).solve(loss=hd.Quadratic())
    chance = squares.probability("|s_hat - s| > 1").subs({alpha: 3, v: 2})
    assert close(float(chance), 2 * stats.norm.cdf(-1))
    problem = hd.Problem(alpha=2, noise=hd.Gaussian(), signal=hd.Laplace())
    ridge = problem.solve(loss=hd.Quadratic(), penalty=hd.Quadratic())
    for text in "s*s_hat", "s^2*|s_hat|":
        assert close(float(ridge.expect(text, digits="exact")), ridge.expect(text))


def test_the_optimal_estimator_is_a_posterior_mean():
    best = hd.Problem(alpha=2, noise=hd.Gaussian(), signal=hd.Laplace()).optimal()
    assert close(best.expect("s*s_hat"), 2 - best.q_s)


def test_an_average_that_diverges():
    problem = hd.Problem(alpha=2, noise=hd.Gaussian(), signal=hd.Laplace())
    found = problem.solve(loss="x^2", penalty="|x|")
    assert found.expect("1/s^2") == math.inf
    with pytest.raises(hd.AccuracyError, match="diverge"):
        found.expect("sinh(2*s_hat)")


def test_refusals(lasso):
    for ask, text, words in [
        (lasso.expect, "s*eps_hat", "one pair"),
        (lasso.expect, "s_hat > 0", "probability"),
        (lasso.expect, "x^2", "s and s_hat"),
        (lasso.expect, "log(s_hat)", "no finite real value"),
        (lasso.probability, "s_hat", "condition"),
        (lasso.probability, True, "Eq"),
        (hd.Problem(alpha=2, noise=hd.Gaussian()).solve(loss="x^2").expect, "s_hat", "signal"),
    ]:
        with pytest.raises(hd.InvalidInput, match=words):
            ask(text)


def test_heavy_tails_under_a_function_without_a_formula():
    """The best loss has a bounded slope, so the residuals keep the noise's tails."""
    best = hd.Problem(alpha=2, noise=hd.Cauchy(1)).optimal()
    assert best.expect("eps_hat^2") == math.inf
    assert close(best.expect("(eps - eps_hat)^2"), best.q_eps)


def test_a_refusal_names_the_typed_variable(lasso):
    with pytest.raises(hd.InvalidInput, match=r"s\*\*\(-2\) has no value"):
        lasso.expect("1/s^2")
