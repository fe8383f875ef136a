import pickle

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import hdsym as hd
from hdsym.models.regression.formulas.closed_form import optimal_in_symbols

alpha, gamma, v, w, b, m = sp.symbols("alpha gamma v w b m")
R = sp.Rational
AT = {alpha: R(3, 5), gamma: R(2, 3), v: R(3, 4), w: R(2), b: R(4, 5), m: R(-1, 2)}


def gaussian(alpha=alpha, v=v, w=w):
    return hd.Problem(alpha=alpha, noise=hd.Gaussian(variance=v), signal=hd.Gaussian(variance=w))


@pytest.fixture(scope="module")
def ridge():
    return gaussian().solve(loss=hd.Quadratic(), penalty=hd.Quadratic(gamma))


def agree(formulas, numbers, tolerance=1e-10):
    for name, value in numbers.to_dict().items():
        if value is not None:
            assert float(getattr(formulas, name)) == pytest.approx(value, tolerance, 1e-14), name


@settings(max_examples=15, deadline=None)
@given(st.lists(st.integers(-30, 30), min_size=4, max_size=4))
def test_ridge_has_the_right_root_everywhere(ridge, powers):
    a, g, noise, signal = (R(5, 4) ** n for n in powers)
    numbers = gaussian(a, noise, signal).solve(loss=hd.Quadratic(), penalty=hd.Quadratic(g))
    agree(ridge.subs({alpha: a, gamma: g, v: noise, w: signal}), numbers)


@pytest.mark.parametrize(
    "case",
    [
        lambda p: (
            hd.Gaussian(mean=p(m)),
            hd.Uniform(0, p(w)),
            "3*(x-1)^2",
            p(gamma) * hd.Convex("x^2 + x"),
        ),
        lambda p: (hd.StudentT(3 + p(b)), hd.Rademacher(), "x^2", hd.Quadratic(sp.sqrt(p(gamma)))),
        lambda p: (hd.Laplace(p(b)), hd.Gaussian(), hd.Box(0, 0), hd.Quadratic(p(gamma))),
        lambda p: (hd.PointMass(0), hd.Laplace(p(b)), hd.Box(0, 0), hd.Quadratic(p(gamma))),
    ],
)
def test_other_laws_and_shifted_quadratics(case):
    def solved(p):
        noise, signal, loss, penalty = case(p)
        return hd.Problem(alpha=p(alpha), noise=noise, signal=signal).solve(
            loss=loss, penalty=penalty
        )

    agree(solved(lambda symbol: symbol).subs(AT), solved(AT.get))


def test_equations_that_are_algebraic_by_chance_are_solved_too():
    problem = hd.Problem(alpha=alpha, noise=hd.Gaussian(variance=v), signal=hd.PointMass(0))
    solution = problem.solve(loss="x^2", penalty=hd.Box(0, sp.oo))
    assert solution.q_s == v / (2 * alpha - 1)
    assert (alpha > R(1, 2)) in solution.conditions


@pytest.mark.parametrize("penalty", [None, "x^2"])
def test_exact_constraints_without_noise_recover_the_signal(penalty):
    problem = hd.Problem(alpha=2, noise=hd.PointMass(0), signal=hd.Gaussian())
    assert problem.solve(loss=hd.Box(0, 0), penalty=penalty, digits="exact").q_s == 0


def test_least_squares_keeps_and_checks_its_conditions():
    a = sp.Symbol("alpha", integer=True)
    solution = hd.Problem(alpha=a, noise=hd.Laplace(b)).solve(loss="x^2/2")
    assert solution.q_s == 2 * b**2 / (a - 1)
    assert solution.conditions == (a > 1, b > 0)
    assert "alpha > 1" in repr(solution) and r"\alpha > 1" in solution._repr_latex_()
    assert pickle.loads(pickle.dumps(solution)).conditions == solution.conditions
    half = solution.subs("b", 0.1)
    assert half.conditions == (a > 1,) and half.problem.noise == hd.Laplace(R(1, 10))
    assert half.subs([(a, 3)]).q_s == R(1, 100)
    with pytest.raises(hd.NoSolution, match="alpha > 1"):
        solution.subs(a, 1)
    for wrong in {b: -1}, {a: 2.5}, {b: [1, 2]}:
        with pytest.raises(hd.InvalidInput):
            solution.subs(wrong)


def test_subs_on_an_edge_solves_again(ridge):
    assert ridge.subs({gamma: 0, alpha: 3}).q_s == v / 2
    with pytest.raises(hd.NoSolution):
        ridge.subs({gamma: 0, alpha: 0.5})


def test_exact_numbers_and_arrays():
    problem = hd.Problem(alpha=[1.1, 3], noise=hd.Gaussian(variance=0.1))
    assert list(problem.solve(loss="x^2", digits="exact").q_s) == [1, R(1, 20)]
    assert isinstance(problem.solve(loss=hd.Quadratic(b)).subs(b, 2).lambda_rho, np.ndarray)
    with pytest.raises(hd.NoSolution):
        hd.Problem(alpha=1, noise=hd.Gaussian()).solve(loss="x^2", digits="exact")


def test_the_gaussian_optimum_is_22_and_its_estimator_reaches_it():
    optimum = optimal_in_symbols(gaussian())
    phi = v / w
    paper = (1 - alpha - phi + sp.sqrt((phi + alpha - 1) ** 2 + 4 * phi)) / 2
    assert sp.N((optimum.unexplained - paper).subs(AT), 40, chop=True) == 0
    shifted = hd.Problem(
        alpha=alpha, noise=hd.Gaussian(mean=m, variance=v), signal=hd.Gaussian(mean=b, variance=w)
    )
    at = optimal_in_symbols(shifted).subs(AT)
    agree(at, at.problem.solve(loss=at.loss, penalty=at.penalty))


def test_parameters_may_be_ratios():
    n, p, snr = sp.symbols("n p snr")
    problem, at = gaussian(n / p, w / snr), {n: 3, p: 2, snr: 5, w: 2}
    best = optimal_in_symbols(problem)
    ridge = problem.solve(loss="x^2/2", penalty=hd.Quadratic(1 / snr))
    assert sp.expand(best.subs(at).q_s - ridge.subs(at).q_s) == 0
    assert optimal_in_symbols(gaussian()).subs({v: 0, alpha: 2}).q_s == 0


def test_the_optimum_without_noise():
    optimum = optimal_in_symbols(gaussian(v=0))
    assert [optimum.subs(alpha, a).q_s for a in (0.25, 1, 2)] == [3 * w / 4, 0, 0]


def test_refusals_point_to_the_equations():
    problem = hd.Problem(alpha=alpha, noise=hd.Laplace())
    for loss in "|x|", hd.LogCosh():
        with pytest.raises(hd.NoClosedForm, match=r"\.equations\("):
            problem.solve(loss=loss)
    with pytest.raises(hd.NoClosedForm, match=r"\.optimal_equations\("):
        optimal_in_symbols(problem)
    with pytest.raises(hd.NoSolution, match="infinite"):
        hd.Problem(alpha=alpha, noise=hd.Cauchy()).solve(loss="x^2")
