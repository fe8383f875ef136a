import math
import pickle

import mpmath
import numpy as np
import pytest
import sympy as sp
from examples import FUNCTIONS, QUADRATIC, assert_digits
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar

import hdsym as hd

points = st.floats(-20, 20).map(lambda v: round(v, 3))
steps = st.floats(-3, 3).map(lambda v: round(10**v, 4))
y, step, delta = sp.symbols("y step delta")


@pytest.mark.parametrize("f", FUNCTIONS, ids=repr)
@given(y=points, step=steps)
def test_prox_meets_its_optimality_condition(f, y, step):
    """(y − u)/step is a subgradient at u, so its tangent lies below f."""
    u = f.prox(y, step)
    others = u + np.array([-5, -0.1, -1e-3, 1e-3, 0.1, 5])
    tangent = f(u) + (y - u) / step * (others - u)
    assert np.all(f(others) >= tangent - 1e-9 * (1 + abs(tangent)))


@pytest.mark.parametrize("f", FUNCTIONS, ids=repr)
@pytest.mark.parametrize(("y", "step"), [(-2.5, 0.5), (0.2, 2.0), (4.0, 1.5)])
def test_moreau_decomposition(f, y, step):
    """The envelopes of f and of its conjugate add up to y²/(2 step)."""
    dual = round((y - f.prox(y, step)) / step, 13)
    near = [sp.Rational(str(dual)) + sp.Rational(k, 100) for k in (-1, 0, 1)]
    totals = [f.conjugate(v) + step * float(v - y / step) ** 2 / 2 for v in near]
    assert totals[1] == min(totals)
    assert f.envelope(y, step) + totals[1] == pytest.approx(y * y / (2 * step), rel=1e-11)


@pytest.mark.parametrize("f", FUNCTIONS, ids=repr)
def test_envelope_is_the_minimum(f):
    lower, upper = np.clip(f.curve().domain, -9, 9)
    best = minimize_scalar(
        lambda u: f(u) + (u - 0.3) ** 2 / 0.4, bounds=(lower, upper), options={"xatol": 1e-12}
    )
    assert f.envelope(0.3, 0.2) == pytest.approx(best.fun, abs=1e-7)


@pytest.mark.parametrize("f", QUADRATIC, ids=repr)
def test_formulas_agree_with_root_finding(f):
    """A vanishing smooth term sends the same function down the numerical route."""
    nearly = f + 1e-30 * hd.LogCosh()
    ys = np.linspace(-4, 4, 11) + 0.01
    for name in "prox", "envelope":
        formula = sp.lambdify((y, step), getattr(f, name)(y, step))
        np.testing.assert_allclose(
            formula(ys, 0.8), getattr(nearly, name)(ys, 0.8), rtol=1e-11, atol=1e-25
        )


@pytest.mark.parametrize(
    ("text", "twin"),
    [
        ("|x|", hd.Absolute()),
        ("max(x, -x)", hd.Absolute()),
        ("sqrt(x^2)", hd.Absolute()),
        ("0.5x^2", hd.Quadratic()),
        ("max(0.3*x, -0.7*x)", hd.Pinball(0.3)),
        ("max(|x| - 2, 0)", hd.EpsilonInsensitive(2)),
        ("Piecewise((x^2/2, |x| <= 2), (2*|x| - 2, True))", hd.Huber(2)),
        ("Piecewise((0, (x >= -1) & (x <= 2)), (oo, True))", hd.Box(-1, 2)),
        ("Piecewise((0, x == 0), (oo, True))", hd.Box(0, 0)),
        ("gamma*|x|", hd.Absolute(sp.Symbol("gamma"))),
    ],
)
def test_typed_function_has_the_formula_of_its_twin(text, twin):
    assert hd.Convex(text).prox(y, step) == twin.prox(y, step)


def test_prox_to_many_digits():
    with mpmath.workdps(70):
        root = mpmath.findroot(lambda u: u + 2 * mpmath.tanh(u) - mpmath.mpf(1) / 10, 0)
        assert_digits(hd.LogCosh().prox(0.1, 2, digits=60), root, 60)


def test_values_where_floats_cancel_or_overflow():
    assert hd.Absolute().prox(1.0000001, 1) == pytest.approx(1e-7, rel=1e-11, abs=0)
    assert hd.Pinball(0.3).prox(0.9, 3) == 0
    assert hd.Convex("log(1 + exp(x))")(1e10) == 1e10
    assert hd.Convex("log(2 + exp(x))").prox(2000, 1) == pytest.approx(1999, rel=1e-11)
    assert hd.LogCosh()(1e-9) == pytest.approx(5e-19, rel=1e-11, abs=0)
    assert hd.Power(1.01).prox(0.5, 1) == pytest.approx(0.5**100, rel=1e-11, abs=0)


def test_conjugates_up_to_the_ends_of_their_domains():
    assert hd.LogCosh().conjugate([-1, 1, 1.001]) == pytest.approx([math.log(2)] * 2 + [math.inf])
    assert list(hd.Pinball(0.3).conjugate([-0.71, -0.7, 0.3, 0.31])) == [math.inf, 0, 0, math.inf]
    assert hd.Power(3).conjugate(2) == pytest.approx(2**1.5 / 1.5, rel=1e-11)
    assert hd.Convex("exp(x)").conjugate([-1, 0, 2]) == pytest.approx(
        [math.inf, 0, 2 * math.log(2) - 2]
    )


def test_a_sweep_may_change_the_shape_of_the_function():
    assert list(hd.Absolute([0, 1, 5]).prox(3, 1)) == [3, 2, 0]
    assert list(hd.Box(0, [0, 1, math.inf]).prox(3, 1)) == [0, 1, 3]
    both = hd.Huber([0.5, 2]) + hd.EpsilonInsensitive(1)
    assert list(both.prox(1.4, 1)) == pytest.approx([0.9, 0.7])


def test_a_formula_covers_both_orders_of_its_break_points():
    formula = (hd.Huber(delta) + hd.EpsilonInsensitive(1)).prox(sp.Rational(7, 5), 1)
    assert [formula.subs(delta, d) for d in (sp.S.Half, 2)] == [
        sp.Rational(9, 10),
        sp.Rational(7, 10),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "log(1 + x^2)",
        "sqrt(|x|)",
        "-|x|",
        "x^3",
        "1/x^2",
        "min(x^2, 1)",
        "x^4 - 1e-12*x^2",
        "x^2 - 1e-30*x^4",
        "Piecewise((x^2/2, |x| <= 1), (|x| - 1, True))",
        "Piecewise((1, x == 0), (x^2, True))",
        "Piecewise((0, |x| > 1), (oo, True))",
    ],
)
def test_what_is_not_convex_is_refused(text):
    with pytest.raises(hd.NotConvex):
        hd.Convex(text)


def test_a_value_that_breaks_convexity_is_refused():
    with pytest.raises(hd.NotConvex):
        hd.Convex("|x|^p").subs({"p": 0.5})
    with pytest.raises(hd.NotConvex):
        hd.Convex("w*|x|").subs({"w": -1})


@pytest.mark.parametrize(
    "make",
    [
        lambda: hd.Huber(0),
        lambda: hd.Pinball(1.2),
        lambda: hd.Power(0.5),
        lambda: hd.Box(1, 0),
        lambda: hd.Box(math.inf, math.inf),
        lambda: hd.Box(0, 1) + hd.Box(2, 3),
        lambda: -1 * hd.Absolute(),
        lambda: hd.Absolute([1, math.nan]),
        lambda: hd.Convex("x^1.5"),
        lambda: hd.Convex("y^2"),
        lambda: hd.Convex("Piecewise((x^2, x > 0))"),
        lambda: hd.Convex(abs),
        lambda: hd.Absolute().prox(1, 0),
        lambda: hd.Absolute().prox([1, 2], [1, 2, 3]),
    ],
)
def test_bad_parameters_are_refused(make):
    with pytest.raises(hd.InvalidInput):
        make()(1)


@pytest.mark.parametrize("f", [*FUNCTIONS, hd.Convex("w*x^4").subs({"w": 2})], ids=repr)
def test_functions_pickle_and_are_immutable(f):
    copy = pickle.loads(pickle.dumps(f))
    assert copy == f and hash(copy) == hash(f) and copy(0.4) == f(0.4)
    with pytest.raises(AttributeError):
        f.weight = 2


@pytest.mark.parametrize("text", ["|t*x|", "max(0, 1 - t*x)", "x^2 + |t - 1|*|x|"])
@pytest.mark.parametrize("value", [-2, sp.S.Half, 3])
def test_a_formula_assumes_no_sign_that_convexity_does_not_need(text, value):
    f, t = hd.Convex(text), sp.Symbol("t")
    assert f.prox(3, 1).subs(t, value) == f.subs({t: value}).prox(3, 1, digits="exact")
    assert f(3).subs(t, value) == f.subs({t: value})(3, digits="exact")


def test_a_formula_is_undefined_where_the_function_is_not_convex():
    assert hd.Convex("x^2 - t*x^2").prox(1, 1).subs(sp.Symbol("t"), 2) is sp.nan


def test_a_step_switches_a_constraint():
    assert list(hd.Convex("x^2/2 + oo*Heaviside(-x)").prox([-1, 2], 1)) == [0, 1]


def test_a_quadratic_added_to_a_function_without_an_expression():
    """A vanishing third term sends the same sum down the general root search."""
    f = 2 * hd.Problem(alpha=2, noise=hd.Laplace()).optimal().loss + hd.Convex("x^2/7 - x")
    at = [-3.0, 0.4, 8.0]
    general = (f + 1e-30 * hd.LogCosh()).curve().split(np.array(at), 0.7)
    np.testing.assert_allclose(f.curve().split(np.array(at), 0.7), general, rtol=1e-11)
