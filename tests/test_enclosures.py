import mpmath
import pytest
import sympy as sp
from flint import arb
from hypothesis import given
from hypothesis import strategies as st

from hdsym.symbolic.enclosures import INF, LINE, Enclosure, NoEnclosure, ball, rational
from hdsym.symbolic.special import Phi, phi, x

FORMULAS = [
    *(f(x) for f in (sp.exp, sp.log, sp.sin, sp.cos, sp.tan, sp.cot, sp.asin, sp.acos, sp.atan)),
    *(f(x) for f in (sp.sinh, sp.cosh, sp.tanh, sp.sech, sp.asinh, sp.acosh, sp.atanh, sp.erf)),
    *(f(x) for f in (sp.erfc, Phi, phi, sp.gamma, sp.LambertW, sp.floor, sp.sign, sp.Heaviside)),
    *(x**k for k in (2, 3, -1, -2, sp.S.Half, sp.Rational(-3, 4), x)),
    x * (x - 1) * abs(x + 2),
    sp.Max(x, 1 - x) - sp.Min(x**2, 2),
    sp.Piecewise((x, (x > 1) & (x < 2)), (-3, (x < -1) | sp.Eq(x, 0)), (x**2, True)),
]
ENDS = st.fractions(-9, 9, max_denominator=8)


@pytest.mark.parametrize("formula", FORMULAS, ids=str)
@given(st.lists(ENDS, min_size=3, max_size=3), st.booleans(), st.booleans())
def test_bounds_hold_the_value_that_sympy_gives(formula, places, from_far, to_far):
    low, inner, high = map(sp.Rational, sorted(places))
    value = formula.subs(x, inner).evalf(40)
    if value.is_real:
        enclosure = Enclosure([x], [formula])
        cell = -INF if from_far else ball(low).lower(), INF if to_far else ball(high).upper()
        ((least, most),), (narrow,) = enclosure.over(cell), enclosure.at(ball(inner))
        truth = ball(value) + arb(0, 1e-35)
        assert not (truth < least or truth > most) and narrow.overlaps(truth)


def test_bounds_are_tight_on_wide_and_infinite_ranges():
    bump = Enclosure([x], [sp.exp(-((x - 100) ** 2)), sp.cos(x), 1 / (1 + x**2)])
    tail, _, _ = bump.over((arb(110), INF))
    assert tail[0] == 0 and abs(rational(tail[1]) / mpmath.exp(-100) - 1) < 1e-12
    assert bump.over(LINE) == [(0, 1), (-1, 1), (0, 1)]


@pytest.mark.parametrize("formula", [sp.Function("exp")(x), sp.I * x, x + sp.Symbol("a")])
def test_what_has_no_bounds_is_refused(formula):
    with pytest.raises(NoEnclosure):
        Enclosure([x], [formula])
