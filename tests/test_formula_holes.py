"""Formulas hold at removable points and in floats, and their refusals name the cause."""

import re

import numpy as np
import pytest
import sympy as sp

import hdsym as hd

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
