"""Formulas hold at removable points and in floats, and their refusals name the cause."""

import re

import numpy as np
import pytest
import sympy as sp
from scipy.integrate import quad

import hdsym as hd
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.cases import Cases, placeholders
from hdsym.numeric.kits import FLOATS

a, alpha, b, q, y = sp.symbols("a alpha b q y")
R = sp.Rational


@pytest.mark.parametrize(
    ("law", "text", "value"),
    [
        (hd.Gaussian(), "max(sqrt(1 - q)*x, 0)", "1/3"),
        (hd.Gaussian(), "Phi(sqrt(1 - q)*x + log(-q))", "-2"),
        (hd.Laplace(), "abs(x - sqrt(1 - q))", "1/3"),
        (hd.Laplace(), "exp(-sqrt(q - 1000)*abs(x))", "1003"),
    ],
)
def test_symbols_lie_where_the_integrand_is_real(law, text, value):
    expected = law.expect(re.sub(r"\bq\b", f"({value})", text))
    assert float(law.expect(text).subs(q, R(value))) == pytest.approx(expected, rel=1e-11)


def test_a_typed_function_with_a_root_of_a_symbol():
    assert hd.Convex("sqrt(1 - q)*|x|").prox(y, 1).subs({y: 3, q: -3}) == 1


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1/(x + b)", {b: 0}),
        ("1/(x + b)", {b: R(-1, 10)}),
        ("1/(x + b)", {b: -20}),
        ("1/(x + b)^3", {b: 0}),
        ("x^3/(1 + b*x)^2", {b: 0}),
        ("1/((x + a)*(x + b))", {a: 1, b: 1}),
        ("(x + a)/((x + b)*(1 + a*x))", {a: 0, b: 0}),
        ("1/(x^2 + a)", {a: -100}),
        ("1/(x*(x + b))", {b: 0}),
    ],
)
def test_spectral_formulas_have_no_holes(text, values):
    formula = hd.MarchenkoPastur(alpha).expect(text).subs({alpha: 3, **values})
    expr = sp.sympify(text).subs(values)
    expected = hd.MarchenkoPastur(3).expect(str(expr), method="quadrature")
    assert float(formula) == pytest.approx(expected, rel=1e-11)


def test_a_spectral_formula_does_not_hold_for_a_pole_in_the_spectrum():
    assert hd.MarchenkoPastur(2).expect("1/(x + b)^2").subs(b, -3) is sp.nan


def test_the_posterior_mean_of_a_sign_is_a_tanh():
    assert hd.Rademacher().posterior_mean(y, q) == sp.tanh(y / q)


@pytest.mark.parametrize(
    "law",
    [
        hd.Discrete({0: 0.5, 1: 0.5}),
        hd.Discrete({-1: 0.2, 0: 0.5, 2: 0.3}),
        hd.Mixture([(0.9, hd.PointMass(0)), (0.1, hd.Gaussian())]),
        hd.Mixture([(0.5, hd.Gaussian(mean=-1)), (0.5, hd.Gaussian(mean=2))]),
        hd.Laplace(),
    ],
    ids=repr,
)
def test_posterior_means_do_not_overflow(law):
    formula = sp.lambdify((y, q), law.posterior_mean(y, q))
    for point in (0.3, 0.5), (2.0, 1e-4), (-900.0, 1e-2), (900.0, 2.0):
        with np.errstate(over="raise", invalid="raise", divide="ignore"):
            assert formula(*point) == pytest.approx(law.posterior_mean(*point), rel=1e-10)


@pytest.mark.parametrize("name", ["shat", "sHat", "s_hta", "epshat", "eps_ht", "epsilon"])
def test_a_misspelt_variable_is_named(name):
    problem = hd.Problem(alpha=2, noise=hd.Gaussian(), signal=hd.Gaussian())
    with pytest.raises(hd.InvalidInput, match=f"{name} is no variable"):
        problem.solve(loss="x^2", penalty="|x|").expect(f"({name} - s)^2")


def test_zeros_of_an_exponential_with_symbols_are_listed():
    formula = hd.Laplace().expect("Heaviside(a*exp(x) - 1)")
    assert float(formula.subs(a, R(1, 3))) == pytest.approx(1 / 6)


def test_the_spectrum_is_a_law_of_an_average():
    spectrum = {"s": hd.MarchenkoPastur(alpha)}
    resolvent = hd.Average("1/(s + 1)", spectrum)
    assert resolvent.doit() == 2 / (alpha + sp.sqrt(alpha**2 + 4))
    assert hd.Average("(s + z)^2", {**spectrum, "z": hd.Gaussian()}).doit() == alpha**2 + alpha + 1
    # Shannon's transform has no rule, but its derivative by b is the resolvent.
    logarithm = hd.Average("log(s + b)", spectrum)
    for at in 0.25, 1, 3:
        ends = hd.evaluate(logarithm, {"alpha": at, "b": [1, 2]})
        slope = sp.lambdify(b, hd.MarchenkoPastur(at).expect("1/(x + b)"))
        assert ends[1] - ends[0] == pytest.approx(quad(slope, 1, 2)[0], rel=1e-10)


@pytest.mark.parametrize("at", [0.25, 3])
def test_an_average_over_the_spectrum_has_a_derivative_by_alpha(at):
    resolvent = hd.Average("1/(s + 1)", {"s": hd.MarchenkoPastur(alpha)})
    expected = float(resolvent.doit().diff(alpha).subs(alpha, at))
    assert hd.evaluate(resolvent.diff(alpha), {"alpha": at}) == pytest.approx(expected, rel=1e-10)


def test_a_spectrum_that_nearly_touches_zero_keeps_its_digits():
    law = hd.MarchenkoPastur(1.000001)
    assert law.expect("1/x", method="quadrature") == pytest.approx(1e6, rel=1e-11)


def test_formulas_of_expect_are_those_of_an_average():
    law = hd.Mixture([(0.5, hd.Laplace(b)), (0.5, hd.Gaussian(mean=a, variance=q))])
    formula = law.expect("Phi(x) + |x|")
    at = hd.Mixture([(0.5, hd.Laplace(2)), (0.5, hd.Gaussian(mean=-1, variance=3))])
    expected = at.expect("Phi(x) + |x|", method="quadrature")
    assert float(formula.subs({a: -1, b: 2, q: 3})) == pytest.approx(expected, rel=1e-11)
    swept = hd.Gaussian(variance=[1, 4]).expect("|a*x|")
    assert list(swept) == [k * abs(a) * sp.sqrt(2 / sp.pi) for k in (1, 2)]
    assert hd.Gaussian().expect("Heaviside(exp(x) - 2)", digits="exact") == hd.Phi(-sp.log(2))


@pytest.mark.parametrize("text", ["(s_hat - s)^2", "sign(s)*s_hat", "Heaviside(s_hat - 1)"])
def test_formulas_of_a_solution_agree_with_its_numbers(text):
    signal = hd.BernoulliGaussian(density=0.5)
    problem = hd.Problem(alpha=2, noise=hd.Gaussian(), signal=signal)
    ridge = problem.solve(loss=hd.Quadratic(), penalty=hd.Quadratic())
    assert float(ridge.expect(text, digits="exact")) == pytest.approx(ridge.expect(text), rel=1e-11)


def test_formulas_at_the_edge_of_convergence():
    flat = hd.Gaussian().expect("exp(x^2/2)*Heaviside(1 - |x|)", digits="exact")
    assert flat == sp.sqrt(2 / sp.pi)
    with pytest.raises(hd.NoSolution, match="∞ − ∞"):
        hd.Cauchy().expect("x", digits="exact")


def test_a_case_whose_guard_has_no_value_is_passed_over():
    (p,) = placeholders(["real"])
    cases = Cases([p], lambda oracle: oracle.sign(1 / p - 1) if oracle.sign(p, "strict") else None)
    found = [cases.select(Arithmetic(FLOATS), [value], [value]) for value in (0.5, 0.0, 2.0)]
    assert found == [1, None, -1]
