"""Kernels of the forms that users type, in floats, against the plain formula at many digits."""

import mpmath
import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import LambertW, cosh, erf, erfc, exp, log, sinh, sqrt, tanh

from hdsym import InvalidInput, Phi, phi
from hdsym.numeric.kernel import Kernel
from hdsym.numeric.kits import ARRAYS, FLOATS, multi
from hdsym.symbolic.nodes import Computed
from hdsym.symbolic.special import OwenT

u, a, b = sp.symbols("u a b", real=True)
FORMS = [
    log(cosh(u)),
    log(2 * cosh(u)),
    log(Phi(u)),
    log(1 - Phi(u)),
    log(erfc(u)),
    log(erfc(-u / sqrt(2)) / 2),
    log((1 + erf(u)) / 2),
    log(1 + exp(-u)),
    log(exp(u) + exp(-u)),
    log(1 + exp(u) + exp(2 * u)),
    log(exp(u) / 3 + 2 * exp(-2 * u)),
    log(1 - tanh(u) ** 2),
    phi(u) / Phi(u),
    phi(u) / (1 - Phi(u)),
    phi(u) ** 2 / Phi(u),
    exp(-(u**2)) / erfc(u),
    Phi(u) * log(Phi(u)),
    1 - tanh(u) ** 2,
    1 / cosh(u) ** 4,
    sp.sech(u) ** 2,
    1 - Phi(u),
    1 - tanh(u),
    exp(u) - 1,
    sinh(u) / cosh(u),
    1 / (1 + exp(-u)),
    exp(u) / (1 + exp(u) + exp(-u)),
    phi(u) * exp(3 * u),
    phi(u) * cosh(2 * u) ** sp.Rational(7, 10),
    phi(u) * (1 + exp(u)),
]
PLACES = [
    s * t for s in (1, -1) for t in (1e-9, 0.3, 1.7, 2.3, 9.1, 27.0, 41.0, 400.0, 800.0, 1e5, 1e8)
]


def reference(expr, places, digits):
    """The formula as it stands, with so many digits that its cancellations do not matter."""
    function = sp.lambdify(u, expr, "mpmath")
    with mpmath.workdps(digits):
        for place in places:
            try:
                yield mpmath.mpf(function(mpmath.mpf(place)))
            except ZeroDivisionError:
                yield mpmath.nan


def faults(expr, order=0, places=PLACES):
    """The places where floats miss their bound, or where it is wide for no reason."""
    kernel = Kernel([u], [expr])
    with np.errstate(all="ignore"):
        together = np.broadcast_arrays(*kernel.on(ARRAYS, bounds=True)(np.array(places)), places)
    fine = multi(60)
    for value, bound, place in zip(*together, strict=True):
        true = kernel.on(fine)(fine.number(mpmath.mpf(place)))[0]
        if abs(true) > 1e300:
            continue
        moved = kernel.on(fine)(fine.number(mpmath.mpf(place)) * (1 + fine.number("1e-30")))[0]
        natural = abs(true) + abs(moved - true) * 1e30  # what the rounding of u costs anyway
        natural += order > 0 and abs(place) < 1e-8  # odd derivatives pass through 0 there
        for found, allowed in (value, bound), kernel.on(FLOATS, bounds=True)(float(place)):
            if not abs(found - true) <= (allowed + 1e-290) * FLOATS.eps:
                yield "outside its bound", place, found, allowed
            elif not allowed <= 200 * 15**order * natural + 1e-250:
                yield "a wide bound", place, found, float(allowed / natural)


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_a_form_and_its_derivatives_keep_their_digits(form):
    derivatives = form, form.diff(u), form.diff(u, 2), form.diff(u).diff(u).diff(u)
    for order, expr in enumerate(derivatives):
        places, fine = [-12.5, -2.5, -0.125, 0.75, 3.5, 11.0], multi(40)
        kernel = Kernel([u], [expr]).on(fine)
        for place, true in zip(places, reference(expr, places, 160), strict=True):
            found = kernel(fine.number(place))[0]
            assert abs(found - true) <= 1e-33 * abs(true), (expr, place)
        assert not list(faults(expr, order)), expr


@pytest.mark.parametrize(
    "form",
    [
        phi(u) ** 2 / (Phi(u) * (1 - Phi(u))),
        log(phi(u) / Phi(u)),
        log(1 + tanh(u)),
        LambertW(2 * exp(u)),
    ],
    ids=str,
)
def test_a_function_of_a_tail_keeps_its_digits(form):
    assert not [*faults(form), *faults(form.diff(u), 1)]


def test_the_narrow_terms_of_a_mixture_stay_as_typed():
    bumps = [exp(z) / (1 + exp(z)) ** 2 for z in (10**7 * u / 17 - 2997, 10**6 * u / 3 - 1907)]
    expr = exp(-((10**7 * u - 10930) ** 4)) + sum(bumps)
    for place in 0.00109305, 0.005095, 0.005722:
        value, bound = Kernel([u], [expr]).on(FLOATS, bounds=True)(place)
        true = expr.subs(u, sp.Rational(place)).evalf(20)
        assert abs(value - true) <= bound * FLOATS.eps < 1e-10 * true


def test_a_steep_exponential_inside_an_exponent_compiles():
    kernel = Kernel([u], [phi(u) / cosh((exp(10000 * u / 37) - 5) / 3)])
    assert kernel.on(FLOATS)(0.0)[0] == pytest.approx(float(phi(0) / cosh(sp.Rational(4, 3))))


def test_stacked_fractions_of_exponentials_compile():
    inner = 1 / ((1 + exp(-b * u)) * (1 + exp(b * u)))
    expr = (inner / (1 + a * b**2 * inner)).diff(u).diff(u)
    value, bound = Kernel([u, a, b], [expr]).on(FLOATS, bounds=True)(0.5, 2.0, 3.0)
    assert abs(value - expr.subs({u: sp.S.Half, a: 2, b: 3}).evalf(20)) < bound * FLOATS.eps < 1e-11


@pytest.mark.parametrize("form", [log(cosh(u)), log(Phi(u)), log(1 + exp(u))], ids=str)
@pytest.mark.parametrize("order", [2, 3])
def test_derivatives_by_a_slope_keep_their_digits(form, order):
    kernel = Kernel([u, a, b], [form.subs(u, a * u + b).diff(a, order)])
    plain = Kernel([u], [form.diff(u, order)]).on(multi(60))
    for slope in -1e6, -30.0, 30.0, 1e6:
        value, bound = kernel.on(FLOATS, bounds=True)(0.5, slope, 0.25)
        true = plain(multi(60).number(slope / 2 + 0.25))[0] / 2**order
        assert abs(value - true) - 1e-306 <= bound * FLOATS.eps <= 1e-12 * abs(true) + 1e-290


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.sampled_from(FORMS), st.sampled_from([1, -1, 2])), min_size=2, max_size=3)
)
def test_products_of_forms_keep_their_values_and_bounds(factors):
    expr = sp.Mul(*(form.subs(u, slope * u) for form, slope in factors))
    places = [-4.5, -0.25, 1.5, 5.0]
    kernel = Kernel([u], [expr]).on(FLOATS, bounds=True)
    for place, true in zip(places, reference(expr, places, 150), strict=True):
        value, bound = kernel(place)
        assert abs(value - true) <= bound * FLOATS.eps < 1e-10 * abs(true) + 1e-290


@pytest.mark.parametrize(
    ("expr", "place", "value"),
    [
        (sqrt(sp.Max(u, 0)), -1.0, 0),
        (sqrt(1 - u**2), 1.0, 0),
        (sp.asin(u), 1.0, np.pi / 2),
        (sp.acosh(u), 1.0, 0),
        (exp(-exp(u)), 800.0, 0),
        (Phi(exp(u)), 800.0, 1),
        (LambertW(u), 0.0, 0),
        (sp.coth(u), 800.0, 1),
        (sp.DiracDelta(u, 1), 2.0, 0),
        (sp.Piecewise((1, sp.Eq(u, 2)), (u, True)), 2.0, 1),
    ],
    ids=str,
)
def test_a_bound_is_finite_where_the_value_is(expr, place, value):
    with np.errstate(all="ignore"):
        found, bound = Kernel([u], [expr]).on(ARRAYS, bounds=True)(np.array([place]))
    assert abs(found - value) <= bound * ARRAYS.eps < 1e-6


@pytest.mark.parametrize(
    "expr", [OwenT(a, b), OwenT(a, a), sp.atan2(a, b), sp.gamma(a * b)], ids=str
)
def test_functions_of_several_arguments_have_their_derivatives(expr):
    found = Kernel([a, b], [expr]).on(FLOATS, logs=(0, 1))(0.75, 1.5)
    at, step = {a: sp.Rational(3, 4), b: sp.Rational(3, 2)}, sp.Rational(1, 10**20)
    slopes = [(expr.subs(s, s * (1 + step)) - expr) / step for s in (a, b)]
    assert found == pytest.approx([float(e.subs(at).evalf(20)) for e in (expr, *slopes)], 1e-13)


def test_the_errors_of_inexact_arguments_and_of_routines_are_passed_on():
    class Product(Computed):
        compute = staticmethod(lambda kit, first, second: (first * second, 1e9))

        def fdiff(self, argindex=1):
            return self.args[2 - argindex]

    kernel = Kernel([a, b], [3 * Product(a, b)], inexact=1)
    assert kernel.on(FLOATS, logs=(0,))(2.0, 5.0) == (30, 30)
    assert kernel.on(FLOATS, bounds=True)(2.0, 5.0, 1e8) == pytest.approx((30, 3e9 + 6e8))


def test_symbols_may_have_the_names_of_the_codes_variables():
    a1, a0 = sp.symbols("a1 a0")
    assert Kernel([a1, a0], [exp(a1) + sp.sin(a0) + a0]).on(FLOATS)(0.0, 0.0) == (1,)


def test_a_long_sum_has_its_derivative_and_its_bound():
    kernel = Kernel([u], [sp.Add(*(sp.sin(k * u) for k in range(1, 601)))])
    value, slope, bound = kernel.on(FLOATS, logs=(0,), bounds=True)(0.5)
    k = np.arange(1, 601)
    assert abs(value - np.sin(150) * np.sin(150.25) / np.sin(0.25)) < bound * FLOATS.eps < 1e-10
    assert slope == pytest.approx(k / 2 @ np.cos(k / 2))


def test_a_complex_branch_is_refused():
    with pytest.raises(InvalidInput, match="real branch"):
        Kernel([u], [LambertW(u, 1)]).on(FLOATS)
