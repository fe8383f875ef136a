"""Problem.tune, against brute force on solve, known optima and limits."""

import math
import pickle

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize, minimize_scalar

import hdsym as hd
from hdsym.solvers.descent import Descent
from hdsym.solvers.samples import Point

d, v, w = sp.symbols("d v w")
SPARSE, NONE = hd.BernoulliGaussian(density=0.1), hd.PointMass(0)
SQUARE, LASSO = hd.Quadratic(), hd.Absolute(w)


def gauss(variance=1):
    return hd.Gaussian(variance=variance)


def close(value, rel=1e-11):
    return pytest.approx(value, rel=rel, abs=0)


LASSO_PROBLEM = hd.Problem(alpha=0.5, noise=gauss(0.01), signal=SPARSE)


def test_lasso_weight():
    best = LASSO_PROBLEM.tune(loss="x^2/2", penalty="w*|x|")
    assert best.q_s == close(0.0118274932076899)
    assert LASSO_PROBLEM.solve(loss=best.loss, penalty=best.penalty).q_s == close(best.q_s)
    fine = LASSO_PROBLEM.tune(loss="x^2/2", penalty="w*|x|", digits=30)
    assert abs(fine.parameters["w"] - best.parameters["w"]) <= best.accuracy["w"] < 1e-9
    assert pickle.loads(pickle.dumps(best)).parameters == best.parameters
    assert "w = 0.064" in repr(best)


@given(st.floats(-2, 2), st.floats(-6, 6), st.floats(-3, 3))
def test_ridge_weight_is_the_inverse_snr_in_any_units(log_alpha, log_unit, log_snr):
    signal = 100.0**log_unit
    problem = hd.Problem(
        alpha=10**log_alpha, noise=gauss(signal / 10**log_snr), signal=gauss(signal)
    )
    best = problem.tune(loss=SQUARE, penalty=hd.Quadratic(w))
    assert best.q_s == close(problem.optimal().q_s)
    assert abs(best.parameters["w"] - 10**-log_snr) <= best.accuracy["w"] < 1e-6 / 10**log_snr


def test_ridge_in_digits_and_in_symbols():
    problem = hd.Problem(alpha=0.7, noise=gauss(2), signal=gauss(5))
    best = problem.tune(loss=SQUARE, penalty=hd.Quadratic(w), digits=40)
    assert abs(best.parameters["w"] - sp.Rational(2, 5)) < 1e-38
    assert abs(best.q_s - (sp.sqrt(161) - 1) / 4) < 1e-39
    alpha, s = sp.symbols("alpha s", positive=True)
    formula = hd.Problem(alpha=alpha, noise=gauss(v), signal=gauss(s)).tune(
        loss=SQUARE, penalty="w*x^2/2"
    )
    assert formula.parameters == {"w": v / s}
    at = formula.subs({alpha: 0.7, v: 2, s: 5})
    assert at.parameters["w"] == sp.Rational(2, 5)
    assert abs(at.q_s - best.q_s) < 1e-39
    with pytest.raises(hd.NoClosedForm):
        LASSO_PROBLEM.tune(loss=SQUARE, penalty=LASSO, digits="exact")


OUTLIERS = hd.Mixture([(0.9, gauss()), (0.1, gauss(100))])


@settings(max_examples=6)
@given(st.floats(0.4, 4), st.floats(-1, 0.5))
def test_two_parameters_against_brute_force(alpha, log_size):
    signal = hd.BernoulliGaussian(density=0.2, variance=100 ** (1 + log_size))
    problem = hd.Problem(alpha=alpha, noise=OUTLIERS, signal=signal)
    best = problem.tune(loss=hd.Huber(d), penalty=LASSO)

    def error(t):
        return problem.solve(loss=hd.Huber(math.exp(t[0])), penalty=hd.Absolute(math.exp(t[1]))).q_s

    brute = minimize(error, [0.3, -0.3], method="Nelder-Mead", options={"xatol": 1e-7})
    assert best.q_s == close(brute.fun)


def test_huber_under_outliers():
    assert hd.Problem(alpha=4, noise=OUTLIERS).tune(loss=hd.Huber(d)).q_s == close(0.549052, 1e-6)


def test_quadrature_route_agrees_with_formulas():
    problem = hd.Problem(alpha=4, noise=OUTLIERS)
    a, b = (problem.tune(loss=hd.Huber(d), method=m) for m in ("formula", "quadrature"))
    assert (a.method, b.method) == ("formula", "quadrature")
    assert b.q_s == close(a.q_s)
    assert abs(a.parameters["d"] - b.parameters["d"]) <= b.accuracy["d"] < 1e-5


def test_a_limit_by_quadrature():
    best = hd.Problem(alpha=3, noise=gauss()).tune(loss="log(cosh(x/s))")
    assert (best.parameters["s"], best.q_s) == (math.inf, close(0.5))


def test_where_floats_cancel():
    problem = hd.Problem(alpha=12.8, noise=hd.Uniform(-0.0166, 0.0166), signal=hd.Laplace(0.713))
    best = problem.tune(loss=hd.Huber(d), penalty=LASSO)
    assert best.parameters["d"] == math.inf
    assert best.q_s == close(float(problem.tune(loss=SQUARE, penalty=LASSO, digits=20).q_s))


def test_limits():
    best = LASSO_PROBLEM.tune(loss=hd.Huber(d), penalty=LASSO)
    assert (best.parameters["d"], best.q_s) == (math.inf, close(0.0118274932076899))
    problem = hd.Problem(alpha=0.5, noise=gauss(0.1), signal=gauss())
    best = problem.tune(loss=SQUARE, penalty=hd.ElasticNet(w, v))
    assert (best.parameters["w"], best.q_s) == (0, close(problem.optimal().q_s))
    assert abs(best.parameters["v"] - 0.1) <= best.accuracy["v"]


@pytest.mark.parametrize(
    ("alpha", "noise", "signal", "loss", "expected"),
    [
        (0.5, NONE, SPARSE, SQUARE, {"w": 0}),
        (0.5, gauss(), NONE, SQUARE, {"w": math.inf}),
        (2, hd.Mixture([(0.8, NONE), (0.2, gauss(9))]), SPARSE, hd.Huber(d), {"d": 0, "w": 0}),
    ],
)
def test_an_error_that_vanishes_in_the_limit(alpha, noise, signal, loss, expected):
    best = hd.Problem(alpha=alpha, noise=noise, signal=signal).tune(loss=loss, penalty=LASSO)
    assert (best.q_s, best.parameters) == (0, expected)


def test_weights_that_vanish_together_and_leave_an_error():
    problem = hd.Problem(alpha=0.25, noise=NONE, signal=gauss())
    best = problem.tune(loss=SQUARE, penalty=hd.ElasticNet(w, v))
    assert (best.q_s, best.parameters) == (close(0.75), {"v": 0, "w": 0})


def test_exact_recovery_at_a_finite_weight():
    problem = hd.Problem(alpha=1, noise=hd.Mixture([(0.9, NONE), (0.1, gauss(9))]), signal=SPARSE)
    best = problem.tune(loss=hd.Absolute(), penalty=LASSO)
    assert best.q_s == 0 == problem.solve(loss=best.loss, penalty=best.penalty).q_s
    assert best.accuracy["w"] == math.inf


def test_a_flat_direction():
    best = LASSO_PROBLEM.tune(loss=hd.Quadratic(v), penalty=LASSO)
    assert best.q_s == close(0.0118274932076899)
    assert best.parameters["w"] / best.parameters["v"] == close(0.06405540369273, 1e-8)
    assert best.accuracy == {"v": math.inf, "w": math.inf}


def test_negative_and_bounded_parameters():
    shifted = hd.Problem(alpha=3, noise=hd.Gaussian(mean=-5)).tune(loss="(x - m)^2")
    assert (shifted.parameters["m"], shifted.q_s) == (close(-5, 1e-8), close(0.5))
    median = hd.Problem(alpha=3, noise=gauss()).tune(loss=hd.Pinball(v))
    assert median.parameters["v"] == close(0.5, 1e-8)
    mixed = LASSO_PROBLEM.tune(loss=SQUARE, penalty="w*(a*|x| + (1 - a)*x^2)")
    assert (mixed.parameters["a"], mixed.q_s) == (1, close(0.0118274932076899))


def test_the_lower_of_two_minima():
    noise = hd.Mixture([(0.55, hd.Gaussian(mean=3)), (0.45, hd.Gaussian(mean=-3, variance=0.01))])
    problem = hd.Problem(alpha=300, noise=noise)

    def error(shift):
        return problem.solve(loss=hd.Convex("|x - m|").subs({"m": shift})).q_s

    poorer, better = (minimize_scalar(error, bracket=(at - 1, at, at + 1)) for at in (3, -3))
    assert poorer.fun > 2 * better.fun
    assert problem.tune(loss="|x - m|").q_s == close(better.fun)


@pytest.mark.parametrize(("ends", "at"), [((1, 2), 1), ((0, 0.01), 0.01), ((0.3, 0.3), 0.3)])
def test_over(ends, at):
    best = LASSO_PROBLEM.tune(loss=SQUARE, penalty=LASSO, over={"w": ends})
    assert best.parameters["w"] == at
    assert best.q_s == close(LASSO_PROBLEM.solve(loss=SQUARE, penalty=hd.Absolute(at)).q_s)


def test_a_sweep():
    problem = hd.Problem(alpha=[[0.5], [2]], noise=gauss([0.1, 1, 3]), signal=gauss())
    best = problem.tune(loss=SQUARE, penalty=hd.Quadratic(w))
    assert best.parameters["w"] == close(np.array([[0.1, 1, 3]] * 2), 1e-8)
    assert problem.solve(loss=best.loss, penalty=best.penalty).q_s == close(best.q_s)
    few = hd.Problem(alpha=[0.5, 3], noise=gauss())
    assert few.tune(loss=hd.Huber(d), errors="nan").q_s == pytest.approx([np.nan, 0.5], nan_ok=True)
    with pytest.raises(hd.NoSolution, match=r"\[0\]"):
        few.tune(loss=hd.Huber(d))


@pytest.mark.parametrize(
    ("penalty", "over", "message"),
    [
        ("|x|", None, "free symbols"),
        (LASSO, {"v": (0, 1)}, "over names v"),
        (LASSO, {"w": (2, 1)}, "lower ≤ upper"),
        (LASSO, {"w": (-2, -1)}, "No value of w"),
        (LASSO, {"w": 3}, "pair"),
        (LASSO, ["w"], "map names"),
    ],
)
def test_bad_input(penalty, over, message):
    with pytest.raises(hd.InvalidInput, match=message):
        LASSO_PROBLEM.tune(loss=SQUARE, penalty=penalty, over=over)


def test_descent_follows_a_valley_to_infinity():
    def valley(at, *_):
        a, b = at
        off = b - 2 * a - 1
        return Point(at, off**2 + math.exp(a), 0, [math.exp(a) - 4 * off, 2 * off], 1e-13)

    best = Descent(valley, 2e-13, 1e-10, 200).minimum((0.0, 0.0), True)
    assert best.value < 1e-12
    assert [outcome.side for outcome in best.outcomes] == [-1, -1]


@pytest.mark.parametrize(
    ("centre", "loss", "penalty", "end"),
    [(0, SQUARE, "w*x^2/2", 0), (d, "w*(x - d)^2", SQUARE, sp.oo)],
)
def test_ridge_without_noise_in_symbols(centre, loss, penalty, end):
    """The estimate is the signal's projection on the α P rows, which keeps that share of it."""
    problem = hd.Problem(alpha=sp.Symbol("alpha"), noise=hd.PointMass(centre), signal=gauss(v))
    best = problem.tune(loss=loss, penalty=penalty)
    assert best.parameters == {"w": end}
    assert [best.subs({"alpha": a, v: 4}).q_s for a in (0.25, 1, 3)] == [3, 0, 0]


def test_a_range_keeps_a_symbolic_weight_from_its_limit():
    problem = hd.Problem(alpha=0.5, noise=NONE, signal=gauss(v))
    best = problem.tune(loss=SQUARE, penalty="w*x^2/2", over={"w": (1, 2)})
    fixed = hd.Problem(alpha=0.5, noise=NONE, signal=gauss(3)).solve(loss=SQUARE, penalty=SQUARE)
    assert best.parameters == {"w": 1} and float(best.subs(v, 3).q_s) == close(fixed.q_s)


def test_centres_in_symbols():
    """The best quadratics are the energies of the Gaussian laws."""
    alpha = sp.Symbol("alpha")
    problem = hd.Problem(alpha=alpha, noise=gauss(v), signal=hd.Gaussian(mean=d, variance=2))
    best = problem.tune(loss=SQUARE, penalty="w*(x - m)^2/2")
    assert best.parameters == {"w": v / 2, "m": d}
    assert hd.Problem(alpha=alpha, noise=gauss()).tune(loss="(x - m)^2").parameters == {"m": 0}
    with pytest.raises(hd.NoClosedForm, match="as good"):
        hd.Problem(alpha=alpha, noise=gauss(), signal=gauss()).tune(loss="c*x^2", penalty="w*x^2")


def test_heavy_tails_drop_a_term():
    problem = hd.Problem(alpha=2, noise=hd.Cauchy(1))
    best = problem.tune(loss="|x| + w*x^2")
    assert best.parameters == {"w": 0} and best.q_s == close(problem.solve(loss="|x|").q_s)
    with pytest.raises(hd.NoSolution, match="too heavy"):
        problem.tune(loss="w*x^2")


def test_too_few_rows_for_any_loss():
    with pytest.raises(hd.NoSolution, match="only for alpha > 1"):
        hd.Problem(alpha=1, noise=hd.StudentT(3)).tune(loss=hd.Huber(d))


def test_the_accuracy_of_two_parameters_by_quadrature():
    problem = hd.Problem(alpha=0.5, noise=hd.Laplace(0.1), signal=SPARSE)
    precise = problem.tune(loss=hd.Huber(d), penalty=LASSO, digits=16)
    best = problem.tune(loss=hd.Huber(d), penalty=LASSO, method="quadrature")
    for name, value in precise.parameters.items():
        assert abs(best.parameters[name] - value) <= best.accuracy[name] < 1e-6


def test_exact_recovery_with_one_side_by_quadrature():
    """Least absolute deviations alone recover from α = 2.05, when a fifth of the rows is noisy."""
    problem = hd.Problem(alpha=7, noise=hd.BernoulliGaussian(density=0.2), signal=hd.StudentT(3))
    assert problem.tune(loss="|x|", penalty="w*log(cosh(x))").q_s == 0


def test_a_range_of_one_value():
    problem = hd.Problem(alpha=2, noise=hd.Laplace(), signal=hd.Laplace())
    held = problem.tune(loss=hd.Huber(d), penalty=LASSO, over={"d": (1, 1)})
    assert held.q_s == close(problem.tune(loss=hd.Huber(1), penalty=LASSO).q_s)
