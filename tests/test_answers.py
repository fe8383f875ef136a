"""The rule for answers at its edges: boundaries of cases, exact zeros, long inputs and advice."""

import io
import sys
import warnings
from fractions import Fraction

import pytest
import sympy as sp

import hdsym as hd
from hdsym.numeric.answer import answer, constant
from hdsym.numeric.arithmetic import tightest
from hdsym.numeric.flint_kit import working
from hdsym.numeric.kits import multi
from hdsym.symbolic.progress import Progress

a, b = sp.symbols("a b")
BIG = 10**16


@pytest.mark.parametrize(
    ("law", "text"),
    [
        (hd.Gaussian(), "sign(x)*sign(x + a)"),
        (hd.Gaussian(), "abs(x - a)*sign(x - b)"),
        (hd.Gaussian(), "sign(a*x + b)"),
        (hd.Uniform(0, 1), "exp(a*x)"),
        (hd.Uniform(-1, 1), "sign(x - a)*exp(b*x)"),
    ],
)
def test_a_formula_holds_where_its_cases_meet(law, text):
    formula = law.expect(text)
    for first, second in (0, 0), (0, 1), (1, 1), (-1, 0), (1, 0), (-2, 1):
        typed = text.replace("a*", f"({first})*").replace(" a)", f" ({first}))")
        typed = typed.replace("b*", f"({second})*").replace(" b)", f" ({second}))")
        found = float(formula.subs({a: first, b: second}))
        assert found == pytest.approx(law.expect(typed), abs=1e-12), (first, second)


def test_conditions_do_not_repeat_themselves():
    formula = hd.Uniform(-1, 1).expect("abs(x - a)")
    assert {piece.cond for piece in formula.args} == {a >= 1, (a >= -1) & (a <= 1), a <= -1}
    assert tightest([a <= 1, sp.sqrt(1 - a) >= 0]) == [a <= 1]
    assert tightest([a >= 0, 2 * a > -1, a > 0, a < 3, a - b > 0, b < a - 1]) == [
        a > 0,
        a < 3,
        b < a - 1,
    ]


def test_a_parameter_may_be_a_root_that_is_not_real_everywhere():
    assert sp.expand(hd.Laplace("sqrt(1 - a)").expect("x^2")) == 2 - 2 * a


@pytest.mark.parametrize("digits", [None, 5, 60])
@pytest.mark.parametrize("side", [-1, 1])
def test_a_long_input_is_not_rounded_onto_a_jump(digits, side):
    near = 1 + side * sp.Rational(1, 10**40)
    assert float(hd.PointMass(near).expect("sign(x - 1) + 3", digits=digits)) == 3 + side
    assert float(hd.Uniform(0, 1).pdf(near, digits=digits)) == (side < 0)
    assert list(map(float, hd.Uniform(0, 1).pdf([0.5, near], digits=digits))) == [1, side < 0]
    edge = 1 + sp.Rational(1, 10**30)
    assert float(hd.Uniform(0, edge).pdf(edge * near, digits=digits)) == (side < 0)


def test_a_computed_number_is_no_long_input():
    moment = hd.StudentT(4.1).moment(2, digits=20, method="quadrature")
    assert abs(moment - sp.Rational(41, 21)) < 1e-19


def test_a_long_input_is_not_rounded_onto_a_kink():
    assert hd.Absolute().prox(BIG + 1, BIG) == 1
    assert hd.Absolute().prox([BIG + 1, BIG + 3, 5], BIG).tolist() == [1, 3, 0]
    assert hd.Absolute().prox(1 + Fraction(1, 10**60), 1) == 1e-60
    assert float(hd.Absolute().prox(1 + Fraction(1, 10**60), 1, digits=20)) == 1e-60


def test_the_square_of_a_rounded_difference_is_not_taken_for_zero():
    assert hd.PointMass(1e16).expect("(x - 10^16 - 1)^2") == 1
    assert hd.PointMass(0.1).expect("(x - 0.1)^2") == 0


@pytest.mark.parametrize("digits", [None, 20])
def test_constants_that_cancel_give_no_noise(digits):
    assert hd.Gaussian().expect("tanh(x)^2*(Phi(1) + Phi(-1) - 1)", digits=digits) == 0
    tail = hd.Gaussian().expect("x^2*(1 - Phi(30))", digits=digits)
    assert float(tail) == pytest.approx(float(hd.Phi(-30)), rel=1e-12, abs=0)


@pytest.mark.parametrize("digits", [None, 20])
def test_the_logarithm_of_a_constant_near_one_keeps_its_digits(digits):
    tail = float(hd.Phi(-30))
    for found, true in [
        (hd.evaluate("log(Phi(30))", digits=digits), -tail),
        (hd.evaluate("log(cosh(10^(-200)))*10^300", digits=digits), 5e-101),
        (hd.Gaussian(mean="log(Phi(30))").moment(1, digits=digits), -tail),
        (hd.Gaussian(mean="Phi(1) + Phi(-1) - 1").moment(1, digits=digits), 0),
    ]:
        assert float(found) == pytest.approx(true, rel=1e-12, abs=0)


def test_only_who_asked_for_digits_is_told_to_ask_for_fewer():
    def hopeless(ar):
        return [ar.number(1)], [ar.number(1) / 2]

    with pytest.raises(hd.AccuracyError, match="fewer digits"):
        answer(hopeless, (), 30)
    for call in lambda: answer(hopeless, ()), lambda: constant(hopeless, 30):
        with pytest.raises(hd.AccuracyError) as refusal:
            call()
        assert "fewer" not in str(refusal.value)


@pytest.mark.parametrize("method", [None, "quadrature"])
def test_quadrature_checks_the_default_route_in_another_library(method):
    def attempt(ar):
        with working(ar.kit.digits) as quick:
            assert ar.kit is (multi(ar.kit.digits) if method else quick)
        return [ar.kit.sqrt(ar.number(2))], [2 * ar.kit.eps]

    assert answer(attempt, (), 40, method=method)[0] == sp.Float(sp.sqrt(2).evalf(60), 40)


def test_a_notebook_without_widgets_shows_a_bar(monkeypatch):
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    monkeypatch.setattr(sys, "stderr", output := io.StringIO())
    with warnings.catch_warnings(action="error"), Progress(10) as progress:
        progress.start -= 60
        progress.advance()
    assert "/10" in output.getvalue()
