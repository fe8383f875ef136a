"""Closed forms of Gaussian averages: against quadrature, the literature and their definitions."""

import mpmath
import numpy as np
import pytest
import random_integrands
import sympy as sp
from flint import acb
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import dblquad
from sympy import DiracDelta, Heaviside, Max, asin, exp, pi, sign, sqrt

import hdsym as hd
from hdsym.symbolic.algebra import tidy
from hdsym.symbolic.gaussian.average import gaussian_average
from hdsym.symbolic.gaussian.domain import NONNEGATIVE, POSITIVE, Domain, Empty
from hdsym.symbolic.precision import precision
from hdsym.symbolic.special import Phi, phi

a, b, c, m, p, q, rho, u, v, w, z = sp.symbols("a b c m p q rho u v w z")
R = sp.Rational


def one(expr, *assume, mean=0, variance=1):
    return gaussian_average(expr, [z], [mean], sp.Matrix([variance]), assume)


def two(expr, *assume, covariance=((1, rho), (rho, 1))):
    return gaussian_average(expr, [u, v], [0, 0], sp.Matrix(covariance), assume)


@pytest.mark.parametrize("seed", range(1, 30))
def test_random_integrands_agree_with_quadrature(seed):
    assert random_integrands.check(seed)["formulas"] == 1


@pytest.mark.parametrize(
    "kind", [k for k in random_integrands.KINDS.values() if k.numeric and k.smoothed]
)
def test_the_reference_smooths_each_factor_rightly(kind):
    with precision(80):
        mean, width, total = acb("0.25"), acb("0.5"), acb(0)
        for lower, upper in (-9, -1), (-1, 0), (0, 1), (1, 9):
            sides = {c: int(np.sign((lower + upper) / 2 - c)) for c in (-1, 0, 1)}

            def weighted(t, _, side=sides.get):
                return kind.numeric(t, side) * random_integrands.pdf((t - mean) / width) / width

            total += acb.integral(weighted, lower, upper)
        assert abs(total - kind.smoothed(mean, width)) < 1e-18


def test_formulas_are_those_that_papers_print():
    assert one(Phi(a * z + b)) == Phi(b / sqrt(1 + a**2))
    assert one(Phi((sqrt(q) * z - b) / sqrt(1 - q))) == Phi(-b)
    assert one(sp.cosh(a * z + b)) == exp(a**2 / 2) * sp.cosh(b)
    assert one(exp(-a * abs(z))) == 2 * exp(a**2 / 2) * Phi(-a)
    assert one(sign(z) * sign(z + b)) == 2 * Phi(-abs(b))
    assert one(Phi(z) ** 5) == R(1, 6)
    assert two(sign(u) * sign(v)) == 2 * asin(rho) / pi
    assert two(Max(u, 0) * Max(v, 0)) == (sqrt(1 - rho**2) + rho * sp.acos(-rho)) / (2 * pi)
    covariance = sp.Matrix([[1, a, b], [a, 1, c], [b, c, 1]])
    largest = gaussian_average(Max(u, v, w), [u, v, w], [0] * 3, covariance)
    assert largest == (sqrt(1 - a) + sqrt(1 - b) + sqrt(1 - c)) / (2 * sqrt(pi))


def test_assumptions_take_cases_away():
    assert one(sign(z), mean=m, variance=q).subs(q, 0) == sign(m)
    assert one(sign(z), q > 0, mean=m, variance=q) == sp.erf(m / sqrt(q) / sqrt(2))
    window = Heaviside(z - a) * Heaviside(b - z)
    assert one(window).subs({a: 2, b: 1}) == 0
    assert not one(window, a < c, c < b).has(sp.Piecewise)
    assert not two(DiracDelta(u) * DiracDelta(v), abs(rho) < 1).has(sp.Piecewise)
    with pytest.raises(hd.InvalidInput, match="No values"):
        one(sqrt(1 - q) * z, q > 2)


def test_a_formula_for_one_sign_is_not_used_for_the_other():
    outside = one(Heaviside(z**2 - a))
    assert [outside.subs(a, value) for value in (-1, 0, 4)] == [1, 1, 2 * Phi(-2)]


@pytest.mark.parametrize(
    "expr", [Heaviside(z - 9), Heaviside(z - 9) * Heaviside(10 - z), Max(abs(z) - 9, 0)]
)
def test_tails_keep_their_digits_in_floats(expr):
    formula = one(expr)
    assert sp.lambdify([], formula)() == pytest.approx(float(formula.evalf(50)), rel=1e-11, abs=0)


def test_a_triangle_needs_three_steps_in_two_variables():
    formula = two(u * Heaviside(u - a) * Heaviside(v + 1) * Heaviside(2 - u - 2 * v), a > 0, a < 4)

    def weighted(y, x):
        return x * np.exp(-(x * x - x * y + y * y) / 1.5) / (np.pi * np.sqrt(3))

    expected = dblquad(weighted, 0.25, 4, -1, lambda x: 1 - x / 2, epsabs=1e-13)[0]
    assert float(formula.subs({a: R(1, 4), rho: R(1, 2)})) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("power", [R(-1, 2), 0, R(3, 2), 3])
def test_absolute_moments(power):
    formula = one(abs(a * z) ** p * (1 + z + z**2) * exp(-(z**2)), variance=q)
    with precision(80):
        expected = 2 * mpmath.quad(  # with z = t², which takes the pole away
            lambda t: (
                (2 * t * t) ** power
                * (1 + t**4)
                * mpmath.exp(-(t**4))
                * 2
                * t
                * mpmath.npdf(t * t, 0, 3)
            ),
            [0, 1, 2, 4],
        )
    assert float(formula.subs({a: -2, p: power, q: 9})) == pytest.approx(float(expected), rel=1e-13)


def test_deltas_are_the_derivatives_of_steps():
    smooth = Phi(z) * z**2
    step = one(Heaviside(z - a) * smooth, a > 0)
    for order in range(3):
        spike = one(DiracDelta(z - a, order) * smooth)
        gap = spike - (-1) ** (order + 1) * step.diff(a, order + 1)
        assert abs(gap.subs(a, R(2, 3)).evalf(30, chop=True)) < 1e-25
    assert one(DiracDelta(z) * Max(z + 1, 1)) == phi(0)


def test_what_diverges_has_no_finite_formula():
    assert one(abs(z) ** p).subs(p, R(-3, 2)) is sp.nan
    both = two(exp(a * (u**2 + v**2)), covariance=sp.eye(2))
    assert both.subs(a, R(1, 4)) == 2
    assert both.subs(a, 1) is sp.nan
    for expr in exp(u**2), 1 / u, v / u, u * exp(u**2 / 2), 1 / u**2:
        with pytest.raises(hd.NoClosedForm, match="hdsym knows no closed form"):
            two(expr, covariance=sp.eye(2))


@pytest.mark.parametrize(
    "expr",
    [
        sp.tanh(z),
        sqrt(z),
        abs(z - 1) ** p,
        sp.sin(z) * Heaviside(z),
        Phi(z) * Phi(2 * z + 1) * Phi(3 * z + 1),
        DiracDelta(z) * Heaviside(z),
        DiracDelta(z) ** 2,
        (a * z + b + c + m + p + q) ** 150,
    ],
    ids=range(8),
)
def test_refusals(expr):
    with pytest.raises(hd.NoClosedForm, match="hdsym knows no closed form"):
        one(expr)


X, Y = sp.symbols("X Y", real=True)
POLYNOMIALS = st.lists(st.integers(-2, 2), min_size=6, max_size=6).map(
    lambda c: c[0] + c[1] * X + c[2] * Y + c[3] * (c[4] % 2) * X * Y + c[5] * (c[4] == 0) * X**2
)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(POLYNOMIALS, POLYNOMIALS, POLYNOMIALS)
def test_a_proved_sign_holds_at_every_point(first, second, asked):
    grid = [{X: R(i, 2), Y: R(j, 2)} for i in range(-4, 5) for j in range(-4, 5)]
    points = [at for at in grid if first.xreplace(at) >= 0 and second.xreplace(at) > 0]
    try:
        domain = Domain([(first, NONNEGATIVE), (second, POSITIVE)])
    except Empty:
        assert not points
    else:
        assert {sign(asked.xreplace(at)) for at in points} <= domain.signs(asked)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(POLYNOMIALS, POLYNOMIALS)
def test_tidy_keeps_the_value(first, second):
    expr = (first * sqrt(1 - X) + second * abs(Y)) ** 2 / (sqrt(1 - X) ** 3 * abs(Y) * sqrt(2))
    at = {X: R(-2, 7), Y: R(-3, 5)}
    assert float(tidy(expr).xreplace(at)) == pytest.approx(float(expr.xreplace(at)), rel=1e-13)
