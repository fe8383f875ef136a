from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

from hdsym.errors import InvalidInput
from hdsym.symbolic.parse import build, decimal, expression, parse, parse_condition, syntax_tree
from hdsym.symbolic.special import Phi, phi, x

R = sp.Rational
a, b = sp.symbols("a b")
HUBER = sp.Piecewise((x**2 / 2, abs(x) <= 1), (abs(x) - R(1, 2), True))
OUTSIDE = sp.Piecewise((1, (x < -1) | (abs(x) > 2)), (0, True))
INSIDE = sp.Piecewise((0, (x > 0) & (x < 1)), (sp.oo, True))


@pytest.mark.parametrize(
    ("expected", "texts"),
    [
        (abs(x), ["|x|", " Abs( x )\n", "sqrt(x^2)", "np.abs(x)", "∣x∣", "\ufeffABS(x)"]),
        (x**2 / 2, ["x^2/2", "x**2\n/ 2", "0.5x^2", "½x²", "5e-1\u00a0×\u00a0x·x", "(1/2)x^2"]),
        (abs(x) + abs(x - 1), ["|x| + |x - 1|", "|x|+|x−1|"]),
        (x**2, ["|x|*|x|", "|x||x|", "pow(x, 2)", "x^+2"]),
        (abs(x) / 2, ["0.5|x|", ".5 |x|"]),
        (x * (1 - x), ["x(1-x)", "(1-x)x", "(x)(1-x)"]),
        (sp.exp(-(x**2)), ["e^-x^2", "E**(-x**2)", "math.exp(-x²)"]),
        (sp.sqrt(2) * sp.pi * x, ["√2·πx", "√(2) pi x"]),
        (sp.log(1 + x), ["ln(1+x)", "log1p(x)"]),
        (sp.log(x) / sp.log(2), ["log2(x)", "log(x, 2)"]),
        (sp.Max(0, 1 - x), ["max(0,1-x)", "numpy.maximum(0, 1 - x)"]),
        (1 / sp.cosh(x), ["sech(x)"]),
        (-1 / sp.tan(x), ["tan(x + pi/2)"]),
        (Phi(x) + phi(x), ["Phi(x) + phi(x)", "Φ(x) + φ(x)"]),
        (sp.oo, ["oo", "inf", "∞", "np.inf"]),
        (HUBER, ["Piecewise((x^2/2, |x| <= 1), (|x| - 1/2, True))"]),
        (HUBER, ["x^2/2 if |x| ≤ 1 else |x| - 0.5", "np.where(|x| <= 1, x^2/2, |x| - 1/2)"]),
        (
            OUTSIDE,
            [
                f"Piecewise((1, {c}), (0, True))"
                for c in ("(x < -1) | (|x| > 2)", "x < -1 | |x| > 2", "Or(x < -1, |x| > 2)")
            ],
        ),
        (
            INSIDE,
            [
                f"Piecewise((0, {c}), (oo, True))"
                for c in ("0 < x < 1", "x > 0 & x < 1", "x > 0 and not x >= 1")
            ],
        ),
    ],
)
def test_spellings(expected, texts):
    for text in texts:
        got = parse(text)
        if expected is INSIDE:
            assert got.args[0].cond.as_set() == sp.Interval.open(0, 1), text
        else:
            assert got == expected, text


@pytest.mark.parametrize("name", ["gamma", "beta", "lambda", "λ", "ϵ", "N", "S", "I", "None"])
def test_any_other_name_is_a_plain_symbol(name):
    assert parse(f"{name}*x") == sp.Symbol(name) * x


@pytest.mark.parametrize(
    ("cause", "texts"),
    [
        ("decimal comma", ["0,5*x^2", "exp(-0,5*x)", "log(x+0,5)", "(0,5)*x", "sqrt(1,5)"]),
        ("ambiguous", ["1/2x", "1/2 x^2", "e^2x", "1/2(x-1)"]),
        ("Bars", ["||x| - 1|", "|1 - |x||", "|2|x| - 1|", "|x"]),
        ("formula alone", ["f(x) = x^2", "y = x"]),
        ("LaTeX", [r"\frac{x^2}{2}", "$x$", "x^{2}"]),
        ("brackets", ["log cosh x", "exp", "(x", "x)", "(x]", "sin^2(x)"]),
        ("capital X", ["X^2"]),
        ("Did you mean.*sqrt", ["sqr(x)"]),
        ("not a known function", ["gamma(x)", "eval('1')"]),
        ("empty", ["", " \n"]),
        ("zero", ["1/0", "x/(x - x)"]),
        ("complex", ["sqrt(-1)", "log(-2)", "(-8)^(1/3)", "atanh(2)"]),
        ("undefined", ["oo - oo", "log(0)", "nan", "sin(oo)"]),
        ("no meaning", ["__import__('os').getpid()*x^2", "x!", "x; 1", "x % 2"]),
        ("missing", ["1 000", "x squared", "x[0]", "1.2.3"]),
        ("Cannot read", ["x +", "x * / 2"]),
        ("condition", ["x > 0", "Piecewise((1, x), (0, True))", "Piecewise(x, 1)"]),
        ("√", ["√2x", "√x^2"]),
        ("decimals", ["18^0.923456789"]),
        (
            "limit",
            [
                "x^2*9^9^9^9",
                "(((x+1)^99)^99)^99",
                "1e999999999",
                "1e-999999999",
                "exp(exp(exp(99)))",
                "exp(1e9*log(2))",
                "2^(x + 1e9)",
                "(2*x)^1e9",
                "(1 + sqrt(2))^1e9",
                "(" * 99 + "x" + ")" * 99,
                "erfc(1e900)",
                "sinh(a+" * 20 + "x" + ")" * 20,
                "-" * 500 + "x",
                "x+" * 5000 + "x",
                f"max({', '.join(f'{k}*x' for k in range(99))})",
            ],
        ),
    ],
)
def test_a_refusal_names_its_cause(cause, texts):
    for text in texts:
        with pytest.raises(InvalidInput, match=cause):
            parse(text)


def test_a_long_sum_is_not_deep():
    assert parse(" + ".join(f"x^{k}" for k in range(100))) == sum(x**k for k in range(100))


def test_conditions():
    s, s_hat = sp.symbols("s s_hat")
    assert parse_condition("s_hat != 0 and s == 0") == sp.Ne(s_hat, 0) & sp.Eq(s, 0)
    assert parse_condition("|s| < 2|s_hat|") == (abs(s) < 2 * abs(s_hat))
    with pytest.raises(InvalidInput, match="not a condition"):
        parse_condition("s")


def test_expression_takes_sympy_and_numbers():
    y, w = sp.Symbol("x", positive=True), sp.Symbol("w", positive=True)
    assert expression(0.1 * w * y**2.5 + sp.sech(y)) == w * x ** R(5, 2) / 10 + 1 / sp.cosh(x)
    assert expression(HUBER) == HUBER
    for tenth in (0.1, np.float32(0.1), Fraction(1, 10), Decimal("0.1"), sp.Float("0.1", 50)):
        assert expression(tenth) == R(1, 10)
    assert expression(-np.inf) == -sp.oo
    for bad in (abs, None, [1], True, 1j, np.nan, sp.gamma(x), x**10**6, sp.I * x, x > 0):
        with pytest.raises(InvalidInput):
            expression(bad)


def test_constructors():
    def read(text):
        names = {"Mixture": list, "Gaussian": lambda *, variance: [variance], "Huber": float}
        return build(syntax_tree(text), names)

    assert read("mixture([(0.9, GAUSSIAN(variance=b)), (0.1, {-1: a})])") == [
        (R(9, 10), [b]),
        (R(1, 10), {-1: a}),
    ]
    assert read("Huber(1) + 0.5*Huber(3)") == 2.5
    with pytest.raises(InvalidInput, match="Did you mean Gaussian"):
        read("Gausian()")
    with pytest.raises(InvalidInput, match="sigma"):
        read("Gaussian(sigma=1)")


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_float_means_its_shortest_decimal(value):
    assert parse(repr(value)) == decimal(value) == Fraction(repr(value))


@given(
    st.recursive(
        st.sampled_from([x, a, R(1, 3), sp.S(-2), sp.pi]),
        lambda inner: st.one_of(
            st.builds(lambda p, q: p - q, inner, inner),
            st.builds(lambda p, q: p * q**2, inner, inner),
            st.builds(sp.atan, inner),
        ),
        max_leaves=6,
    )
)
def test_what_sympy_prints_is_read_back(e):
    assert complex((parse(str(e)) - e).subs({x: 0.3, a: 0.7})) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("text", ["2½*x", "exp(bx)", "lambdax^2", "PHI(x)", "logcosh(x)"])
def test_text_with_two_readings_is_refused(text):
    with pytest.raises(InvalidInput):
        parse(text)
