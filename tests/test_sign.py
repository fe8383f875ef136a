import mpmath
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

from hdsym.symbolic.parse import parse
from hdsym.symbolic.sign import Undecided, negative_point
from hdsym.symbolic.special import Phi, phi, x

oo = sp.oo
d, w = sp.symbols("d w", positive=True)
m = sp.Symbol("m", real=True)


def curvature(text):
    return parse(text).subs({sp.Symbol("d"): d, sp.Symbol("w"): w}).diff(x, 2)


def assert_refuted(expr, lower=-oo, upper=oo):
    point = negative_point(expr, lower, upper)
    assert point is not None
    assert lower < point < upper
    assert expr.subs(x, point).evalf(30, maxn=1000) < 0


@pytest.mark.parametrize(
    "text",
    [
        "log(cosh(x))",
        "log(1+exp(x))",
        "log(1+exp(-3*x+1))",
        "sqrt(1+x^2)",
        "d^2*(sqrt(1+(x/d)^2)-1)",
        "w*log(cosh(x/d))",
        "w*log(1+exp(d*x)) + d*sqrt(1+x^2)",
        "(x/d)^2 + log(1+(x/d)^2)",
        "exp(x)-x",
        "cosh(x)",
        "x^4+x^2-x^3",
        "x*atan(x)-log(1+x^2)/2",
        "x*asinh(x)-sqrt(1+x^2)",
        "x^2+cos(x)",
        "x^2/2+cos(x)",
        "exp(x^2)",
        "log(exp(x)+exp(-2*x))",
        "x*erf(x)+exp(-x^2)/sqrt(pi)",
        "x^2+log(1+x^2)",
        "x^2/8+log(1+x^2)",
        "-log(Phi(x))",
        "-log(erfc(x))",
        "x^2+exp(-x^2)",
        "cosh(x)-x^2/2-x^4/24",
        "x^2+x*tanh(x)",
        "exp(x)-x^3/6-x^2/2",
        "(1+x^2)^(3/4)",
        "log(1+2^x)",
        "5*x*asinh(x)+2*log(1+x^2)",
        "3*x^2-x*tanh(x)+(1+4*x^2)^(1/3)",
        "(x-1)^4-log(Phi(x/3+2))",
        "x^2-1e-13*exp(-1e6*(x-37)^2)",
    ],
)
def test_convex_on_the_line(text):
    assert negative_point(curvature(text), -oo, oo) is None


@pytest.mark.parametrize(
    ("expr", "lower", "upper"),
    [
        *((curvature(t), 0, oo) for t in ("x^(3/2)", "x*log(x)", "-log(x)", "x-log(1+x)")),
        (curvature("-log(1-x^2)"), -1, 1),
        (curvature("x*atanh(x)"), -1, 1),
        (2 - x**2, -sp.sqrt(2), sp.sqrt(2)),
        (sp.sin(x), 0, sp.pi),
        (x - 2 * sp.sqrt(x) + 1, 0, oo),
        (sp.exp(2 * x) - 4 * sp.exp(x) + 4, -oo, oo),
        (x - 1 - sp.log(x), 0, oo),
        (d**2 - x**2, -d, d),
        (w * (x - m), m, oo),
    ],
)
def test_proved_on_an_interval(expr, lower, upper):
    assert negative_point(expr, lower, upper) is None


@pytest.mark.parametrize(
    "text",
    [
        "log(1+x^2)",
        "x^2/20+log(1+x^2)",
        "(1/8-1e-20)*x^2+log(1+x^2)",
        "x^2-1e-9*exp(-1e6*(x-37)^2)*1e6",
        "x^2-1e-9*exp(-1e12*(x+12345.678)^2)",
        "x^4-1e-12*x^2",
        "x^2-1e-30*x^4",
        "x^2-1e-300*x^4",
        "x^2-1e-30*exp(x)",
        "0.4999999*x^2+cos(x)",
        "log(cosh(x))-1e-40*x^2",
        "log(Phi(x))",
    ],
)
def test_a_dip_is_found_however_narrow_or_far(text):
    assert_refuted(curvature(text))


def test_just_past_a_zero():
    assert_refuted(2 - x**2, 0, sp.sqrt(2) + sp.Rational(1, 10**20))
    assert_refuted(x * Phi(x) + phi(x) - sp.Rational(1, 10**30))


def test_symbols_get_an_answer_only_for_all_their_values():
    assert negative_point(-w * sp.exp(x), -oo, oo) == 0
    for expr in (m * sp.exp(x), x**2 + d - w, sp.Symbol("a") ** 2 + x**2, 1 - w * x**2):
        with pytest.raises(Undecided):
            negative_point(expr, -oo, oo)


def test_a_formula_that_is_not_real_is_not_proved():
    with pytest.raises(Undecided, match="not real"):
        negative_point(sp.sqrt(x), -oo, oo)


def test_work_is_bounded_and_leaves_no_state():
    with pytest.raises(Undecided, match="limit of work"):
        negative_point(sp.Rational(3, 2) + sp.sin(x) + sp.cos(x), -oo, oo)
    assert (mpmath.mp.prec, mpmath.iv.prec) == (53, 53)


@given(st.fractions(-50, 50, max_denominator=9), st.integers(1, 25), st.booleans())
def test_a_shifted_tangent(centre, digits, lowered):
    """exp(z) ≥ 1 + z, with equality at z = 0 only."""
    z, gap = x - sp.Rational(centre), sp.Rational(1, 10**digits)
    if lowered:
        assert_refuted(sp.exp(z) - 1 - z - gap)
    else:
        assert negative_point(sp.exp(z) - 1 - z + gap, -oo, oo) is None
