"""The quick rule for averages over a signal and its estimate, against other routes."""

import math

import numpy as np
import pytest
from scipy.integrate import quad

import hdsym as hd
from hdsym.models.regression.estimates import joint


def solved(signal, penalty, variance=0.3, alpha=1.7):
    problem = hd.Problem(alpha=alpha, noise=hd.Gaussian(variance=variance), signal=signal)
    return problem.solve(loss=hd.Quadratic(), penalty=penalty)


@pytest.fixture
def answers(monkeypatch):
    """What the rule returned. The general route then gives the answer."""
    found, rule = [], joint.quick_average
    monkeypatch.setattr(joint, "quick_average", lambda *given: found.append(rule(*given)))
    return found


@pytest.mark.parametrize(
    ("signal", "penalty", "question"),
    [
        (hd.BernoulliGaussian(density=0.2), hd.Absolute(0.4), "s_hat^3*s + (s_hat - s)^2"),
        (hd.Discrete({-1: 0.3, 2: 0.7}), hd.Power(1.3), "|s_hat - s|"),
        (hd.Uniform(-1, 3), hd.LogCosh(), "max(s_hat, 1)"),
    ],
)
def test_it_agrees_with_the_general_route(answers, signal, penalty, question):
    general = solved(signal, penalty).expect(question)
    assert answers[0][0] == pytest.approx(general, rel=1e-12)


@pytest.mark.parametrize("penalty", [hd.Power(1.2), hd.Huber(0.7), hd.Convex("|x| + x^4")])
def test_the_squared_error_is_q_s_in_two_halves(penalty):
    solution = solved(hd.StudentT(7, 0.6), penalty)
    assert 2 * solution.expect("max(s_hat - s, 0)^2") == pytest.approx(solution.q_s, rel=1e-11)


def test_the_absolute_error_under_a_singular_penalty():
    """Under |x|^(3/2) the estimate is t² sign y, where t² + (3/2) λ t = |y|."""
    solution = solved(hd.Gaussian(), hd.Convex("|x|^(3/2)"))
    q, pull = solution.q_d, 1.5 * solution.lambda_sigma
    spread = math.sqrt(q / (1 + q))  # of the signal, given y

    def given(t):
        y = t * t + pull * t
        gap = (t * t - y / (1 + q)) / spread
        mean = gap * math.erf(gap / 2**0.5) + math.sqrt(2 / math.pi) * math.exp(-gap * gap / 2)
        density = math.exp(-y * y / (2 + 2 * q)) / math.sqrt(2 * math.pi * (1 + q))
        return 2 * spread * mean * density * (2 * t + pull)

    expected = quad(given, 0, np.inf, epsabs=0, epsrel=1e-13)[0]
    assert solution.expect("|s_hat - s|") == pytest.approx(expected, rel=1e-11)


def test_a_narrow_band_between_its_nodes_is_not_missed(answers):
    general = solved(hd.Gaussian(), hd.Quadratic(), 1e-10).probability(
        "|s_hat - 2*s + 7/10| < 1/10000 or s_hat > 2"
    )
    assert answers[0] is None or answers[0][0] == pytest.approx(general, rel=1e-10)


def test_a_tail_without_a_mean_under_a_slope_that_grows():
    """The last piece of a tail is found without the place where it begins."""
    solution = hd.Problem(3, hd.StudentT(0.7)).solve("|x|^(5/4)")
    assert solution.expect("(eps_hat - eps)^2") == pytest.approx(solution.q_eps, rel=1e-11)
    inside = solution.expect("max(1 - |eps_hat|^(1/2), 0)")
    assert inside + solution.expect("min(|eps_hat|^(1/2), 1)") == pytest.approx(1, rel=1e-11)
