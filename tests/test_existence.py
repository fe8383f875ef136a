"""Where the estimator exists, what is printed about it, and what a search says of itself."""

import math

import mpmath
import numpy as np
import pytest
import sympy as sp
from examples import assert_digits
from scipy.optimize import linprog

import hdsym as hd
from hdsym.models.regression import search
from hdsym.models.regression.design import objective as landscape
from hdsym.models.regression.existence import _least_ratio

G = hd.Gaussian()
alpha, b, c, v = sp.symbols("alpha b c v")


@pytest.mark.parametrize(
    ("loss", "penalty"),
    [
        ("|x| + 2*x", "0.3*|x|"),
        ("log(cosh(x)) + 2*x", "0.3*|x|"),
        ("log(cosh(x))", "3*x + log(cosh(x))"),
        ("log(1 + exp(x))", None),
    ],
)
def test_an_unbounded_objective_has_no_solution(loss, penalty):
    with pytest.raises(hd.NoSolution, match="every direction"):
        hd.Problem(alpha=2, noise=G, signal=G).solve(loss=loss, penalty=penalty)


@pytest.mark.parametrize(
    ("slopes", "allowed"), [((1, 3), (-0.3, 0.3)), ((-1, 1), (2, 4)), ((0, math.inf), (0, 0))]
)
def test_the_threshold_agrees_with_linear_programs(slopes, allowed):
    """The objective is bounded if some w among the loss's slopes has Xᵀw among the penalty's."""
    grid = 1.3 ** np.arange(12)
    first = next(a for a in grid if _least_ratio(a, slopes, allowed) < 1)
    for density, bounded in (first / 1.7, False), (first * 1.3, True):
        X = np.random.default_rng(0).normal(size=(round(60 * density), 60)) / 60**0.5
        limits = np.repeat([allowed[1], -allowed[0]], 60)
        inner = slopes[0] + 1e-3, slopes[1]
        found = linprog(np.zeros(len(X)), np.vstack([X.T, -X.T]), limits, bounds=inner)
        assert found.success == bounded


def test_a_one_sided_loss_needs_two_measurements_for_each_unknown():
    equations = hd.Problem(alpha=alpha, noise=G).equations(loss="max(x, 0)^2")
    assert equations.conditions == (alpha > 2,)
    assert hd.Problem(alpha=2.01, noise=G).solve(loss="max(x, 0)^2").q_s == pytest.approx(200)
    with pytest.raises(hd.NoSolution, match="above 2"):
        hd.Problem(alpha=1.99, noise=G).solve(loss="max(x, 0)^2")


@pytest.mark.parametrize(
    ("loss", "penalty", "enough"),
    [
        (hd.Huber(b), None, True),
        ("x^2", "b*|x|", True),
        ("|x| + 2*x", "x^2", True),
        ("|x| + 2*x", None, False),
        ("|x| + 2*x", "|x|", False),
        (hd.Box(-b, b), None, False),
        (hd.EpsilonInsensitive(b), None, False),
    ],
)
def test_conditions_that_are_only_necessary_say_so(loss, penalty, enough):
    equations = hd.Problem(alpha=alpha, noise=G, signal=G).equations(loss=loss, penalty=penalty)
    assert ["only necessary" in text for text in (repr(equations), equations.latex())] == [
        not enough
    ] * 2


@pytest.mark.parametrize(
    ("loss", "expected"),
    [(hd.Quadratic(b / v), {b > 0}), ("max(b*x, -c*x)", {b + c > 0}), (hd.Quadratic(1 / v), set())],
)
def test_no_condition_follows_from_the_others(loss, expected):
    problem = hd.Problem(alpha=alpha, noise=hd.Gaussian(variance=v))
    assert set(problem.equations(loss=loss).conditions) == {alpha > 1, v > 0} | expected


@pytest.mark.parametrize("width", [60, 3000])
def test_a_wide_tube_with_a_uniform_signal(width):
    problem = hd.Problem(alpha=2, noise=G, signal=hd.Uniform(-1, 1))
    solution = problem.solve(loss=hd.EpsilonInsensitive(width), penalty=hd.Absolute(), digits=20)
    # The estimate is 0, so 1/λ_σ is α times the density of the residuals on the two kinks.
    with mpmath.workdps(60):
        density = mpmath.npdf(width, 0, mpmath.sqrt(mpmath.mpf(4) / 3))
        assert_digits(solution.q_s, mpmath.mpf(1) / 3, 20)
        assert_digits(solution.lambda_sigma, 1 / (4 * density), 20)


def test_searches_stop_when_their_work_is_spent(monkeypatch):
    monkeypatch.setattr(search, "_WORK", 100)
    monkeypatch.setattr(landscape, "_WORK", 5)
    problem = hd.Problem(alpha=2, noise=G, signal=G)
    with pytest.raises(hd.AccuracyError, match="usual length"):
        problem.solve(loss=hd.EpsilonInsensitive(70), penalty=hd.Absolute())
    with pytest.raises(hd.AccuracyError, match="too long"):
        problem.tune(loss="x^2", penalty="w*|x|")


def test_tune_says_what_it_searched():
    best = hd.Problem(alpha=2, noise=G, signal=G).tune("x^2", "w*x^2", over={"w": (0.5, 4)})
    lower, upper = map(float, best.searched.split("w from ")[1].split(". A")[0].split(" to "))
    assert 0.5 <= lower < best.parameters["w"] < upper <= 4
    assert "trials" in repr(best)
    assert r"\text{at } w = " in best._repr_latex_()


def test_four_parameters_that_move_kinks():
    modes = [(0.5, hd.Gaussian(mean=mean, variance=0.1)) for mean in (-2, 2)]
    problem = hd.Problem(alpha=3, noise=hd.Mixture(modes))
    best = problem.tune(loss="max(|x| - a, 0)^2 + b*max(|x| - c, 0)^2 + d*x^2")
    assert best.q_s == pytest.approx(problem.optimal().q_s, rel=1e-10)
