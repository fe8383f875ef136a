"""`hd.series` against known expansions, sympy's series, and mpmath's quadrature."""

import pickle

import mpmath
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import hdsym as hd
from hdsym.averages import matched
from hdsym.averages.matched import AverageExpander
from hdsym.symbolic.puiseux import Series

a, b, h, q, r, t = sp.symbols("a b h q r t")
oo, pi, R, sqrt, log = sp.oo, sp.pi, sp.Rational, sp.sqrt, sp.log
ROOT = sqrt(2 * pi)
PAIR = "(u, v), JointGaussian([[1, r], [r, 1]])"

KNOWN = [
    ("log(Phi(-b))", b, oo, 5, -(b**2) / 2 - log(b * ROOT) - 1 / b**2 + 5 / (2 * b**4)),
    ("phi(b)/Phi(-b)", b, oo, 4, b + 1 / b - 2 / b**3),
    ("Phi(-b)", b, oo, 6, hd.phi(b) * (1 / b - 1 / b**3 + 3 / b**5)),
    ("Phi(b)", b, oo, 6, sp.S.One),
    ("log(2*cosh(b))", b, oo, 3, b),
    ("1 - tanh(b)^2", b, oo, 2, 4 * sp.exp(-2 * b)),
    ("asinh(b)", b, -oo, 3, -log(-2 * b) - 1 / (4 * b**2)),
    ("acos(r)", r, 1, 2, sqrt(2 - 2 * r) * (1 + (1 - r) / 12)),
    ("t^t", t, 0, 3, 1 + t * log(t) + (t * log(t)) ** 2 / 2),
    ("t^a*exp(t)", t, 0, 2, t**a * (1 + t)),
    ("OwenT(b, 2)", b, oo, 4, hd.phi(b) * (1 / b - 1 / b**3) / 2),
    (log(sp.gamma(b)), b, oo, 2, (b - R(1, 2)) * log(b) - b + log(ROOT) + 1 / (12 * b)),
    ("Average(tanh(q + sqrt(q)*z), z)", q, 0, 5, q - q**2 + 5 * q**3 / 3 - 13 * q**4 / 3),
    ("Average(log(2*cosh(b*z)), z)", b, oo, 2, 2 * b / ROOT + pi**2 / (12 * b * ROOT)),
    ("Average(sech(b*z), z)", b, oo, 4, (pi / b - pi**3 / (8 * b**3)) / ROOT),
    (f"Average(max(u, 0)*max(v, 0), {PAIR})", r, 1, 2, r / 2 + (2 - 2 * r) ** R(3, 2) / (6 * pi)),
    # The average is 2 log(1 + √t), which no expansion term by term gives.
    ("Average(log(1 + t*s^2), s, Cauchy(1))", t, 0, 2, 2 * sqrt(t) - t + 2 * t ** R(3, 2) / 3),
    ("Average(tanh(b*s), s, Uniform(0, 1))", b, oo, 3, 1 - log(2) / b),
    ("Average(tanh(s)^2, s, Laplace(b))", b, 0, 5, 2 * b**2 - 16 * b**4),
    ("Average(log(Average(exp(t*y*z)*cosh(t*y), y)), z)", t, 0, 5, t**2 + t**4 / 2),
    ("log(Average(exp(-b*cosh(z)), z))", b, oo, 2, -b - log(b) / 2 - 5 / (8 * b)),
    ("Integral(exp(-t*u)/(1 + u), (u, 0, oo))", t, 0, 1, -log(t) - sp.EulerGamma),
]


@pytest.mark.parametrize(("expression", "symbol", "point", "order", "expected"), KNOWN, ids=str)
def test_known_expansions(expression, symbol, point, order, expected):
    miss = hd.series(expression, symbol, point, order) - expected
    for value in R(1, 3), R(5, 7):
        at = {symbol: -value if point == -oo else value, a: R(3, 7)}
        assert abs(miss.subs(at).evalf(30)) < 1e-25


def gaussian(f, *marks):
    return mpmath.quad(lambda z: f(z) * mpmath.npdf(z), sorted({-12, -3, 0, 3, 12, *marks}))


def around(place, width):
    return [place + side * width * 4**k for side in (-1, 1) for k in range(3)] + [place]


# The expression, its point and order, the t of a value, and the average at that value in mpmath.
BY_QUADRATURE = {
    "a shifted step": (
        ("Average(cos(z)*tanh(b*(z - 1)), z)", b, oo, 3),
        lambda b: gaussian(lambda z: mpmath.cos(z) * mpmath.tanh(b * (z - 1)), *around(1, 1 / b)),
    ),
    "a moving jump": (
        ("Average(tanh(z)*Heaviside(z - t), z)", t, 0, 4),
        lambda t: gaussian(lambda z: mpmath.tanh(z) * (z > t), t),
    ),
    "a rounded kink": (
        ("Average(sqrt(z^2 + t), z)", t, 0, 2),
        lambda t: gaussian(lambda z: mpmath.sqrt(z**2 + t), *around(0, t**0.5)),
    ),
    "Gardner's entropy": (
        ("Average(log(Phi(sqrt(q/(1 - q))*z)), z)", q, 1, 1),
        lambda q: gaussian(
            lambda z: mpmath.log(mpmath.ncdf((q / (1 - q)) ** 0.5 * z)), *around(0, (1 - q) ** 0.5)
        ),
    ),
}


@pytest.mark.parametrize("name", BY_QUADRATURE)
def test_the_remainder_is_of_the_promised_size(name):
    (expression, symbol, point, order), exact = BY_QUADRATURE[name]
    found = hd.series(expression, symbol, point, order)
    small = R(1, 256) if order > 2 else R(1, 4096)
    value = {oo: 1 / small, 0: small, 1: 1 - small}[point]
    with mpmath.workdps(18):
        miss = hd.evaluate(found, {symbol: value}) - exact(mpmath.mpf(value))
    assert abs(miss) < 3 * small**order
    assert pickle.loads(pickle.dumps(found)) == found
    assert sp.latex(found)


def test_a_step_with_symbols_gives_sommerfelds_expansion():
    found = hd.series("Average(tanh(b*(sqrt(q)*z + h)), z)", "b", "oo", 3)
    step = 2 * hd.Phi(h / sqrt(q)) - 1
    miss = found - step - pi**2 / 24 * step.diff(h, 2) / b**2
    assert abs(miss.subs({h: -R(1, 3), q: 2, b: 3}).evalf(30)) < 1e-25


def test_a_coefficient_without_a_closed_form_stays_an_average():
    found = hd.series("Average(tanh(z + t), z)", t, 0, 3)
    assert found.has(hd.Average)
    slope = gaussian(lambda z: mpmath.sech(z) ** 2)
    assert hd.evaluate(found, {t: 1}) == pytest.approx(float(slope), rel=1e-11)


def test_the_signs_of_other_symbols_are_kept_or_assumed():
    assert hd.series("log(cosh(b*h))", b, oo) == b * abs(h) - log(2)
    assert hd.series("tanh(b*h)", b, oo) == sp.sign(h)
    assert hd.series("tanh(b*h)", b, oo, assume="h < 0") == -1
    found = hd.series("max(a, t + 10^9)", t)
    assert (found.subs(a, 5), found.subs(a, 10**10)) == (t + 10**9, 10**10)


def test_a_point_is_approached_from_where_the_formula_is_real():
    assert hd.series("abs(q - 1)", q, 1) == q - 1
    assert hd.series("abs(q - 1)", q, 1, assume="q < 1") == 1 - q
    assert hd.series("abs(q - 1) + sqrt(1 - q)", q, 1) == 1 - q + sqrt(1 - q)


def test_the_users_own_symbols_come_back():
    own = sp.Symbol("q", positive=True)
    assert hd.series(hd.Average(sp.cosh(sqrt(own) * sp.Symbol("z")), "z"), "q") == 1 + own / 2


def test_an_undefined_function_is_expanded_in_its_derivatives():
    f = sp.Function("f")
    found = hd.series(hd.Average(f(h + sqrt(q) * sp.Symbol("z")), "z"), q)
    assert found.doit() == f(h) + q * f(h).diff(h, 2) / 2


def test_several_symbols_may_stand_for_series():
    m, v = sp.symbols("m v", real=True)
    table = {m: Series({R(1): R(2)}), v: Series({R(1): R(1), R(2): R(3)})}
    node = hd.Average("tanh(s)", {"s": hd.Gaussian(mean=m, variance=v)})
    assert AverageExpander(table, {}, lambda _: None).below(node, 3) == {1: 2, 2: -2}  # m − m v


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        (("sin(b)", b, oo), hd.NoClosedForm, "large argument"),
        (("Average(exp(t*s), s, Cauchy(1))", t), hd.NoClosedForm, "grows faster"),
        (("Average(s^2*tanh(t*s)^2, s, Cauchy(1))", t), hd.NoClosedForm, "diverges"),
        (("Average(exp(t*z^4), z)", t), hd.AccuracyError, "infinite"),
        (("sqrt(-1 - t)", t), hd.InvalidInput, "not real"),
        (("exp(t)", "q"), hd.InvalidInput, "no symbol q"),
        (("exp(t)", t, 0, 13), hd.InvalidInput, "order"),
        (("exp(t)", t, t + 1), hd.InvalidInput, "point"),
    ],
)
def test_what_has_no_series_is_refused(arguments, error, words):
    with pytest.raises(error, match=words):
        hd.series(*arguments)


def test_a_wrong_term_fails_the_check(monkeypatch):
    right = matched.Interval.integral
    monkeypatch.setattr(matched.Interval, "integral", lambda s, g: right(s, g) * R(1001, 1000))
    with pytest.raises(hd.AccuracyError, match="does not fall"):
        hd.series("Average(sech(b*z)^2, z)", b, oo, 2)


_INNER = st.sampled_from([sp.tanh, sp.sin, sp.erf, sp.asin, sp.atan, sp.sinh])
_OUTER = st.sampled_from([sp.exp, sp.cosh, sp.log, sp.sqrt, sp.erfc, lambda z: 1 / z])


@settings(max_examples=12, deadline=None, derandomize=True)
@given(_OUTER, _INNER, st.integers(1, 3), st.integers(-3, 3))
def test_taylor_series_are_those_of_differentiation(outer, inner, shift, slope):
    f = outer(shift + inner(slope * t + t**2))
    found = hd.series(f, t, 0, 4)
    taylor = sum(f.diff(t, n).subs(t, 0) * t**n / sp.factorial(n) for n in range(4))
    assert abs((found - taylor).subs(t, R(2, 3)).evalf(30)) < 1e-25
