"""The proximal map, envelope and conjugate of symbols, against direct minimisation in mpmath."""

import pickle

import mpmath
import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

import hdsym as hd
from hdsym.convex.nodes import Solved
from hdsym.numeric.kernel import Kernel
from hdsym.numeric.kits import ARRAYS, FLOATS, multi

y, q, a, b = sp.symbols("y q a b")
R = sp.Rational
VALUES = {a: R(3, 2), b: R(-2, 5)}
INF = mpmath.inf

# Each with its domain, and a point inside the range of its slopes.
FORMULAS = [
    ("|x|^3", -INF, INF, -2),
    ("|x|^1.5", -INF, INF, -2),
    ("-log(x)", 0, INF, -2),
    ("exp(x)", -INF, INF, 2),
    ("x*log(x)", 0, INF, -2),
    ("a*|x - b|^3", -INF, INF, 2),
    ("2*|3*x + 1|^1.5 + x^2/2 - x", -INF, INF, -5),
    ("x - a*log(1 - 2*x)", -INF, 0.5, 3),
    ("3*exp(1 - 2*x) + x^2", -INF, INF, 2),
    ("(2 - 2*x)*log(1 - x)", -INF, 1, 2),
    ("|x|^3 + |x|", -INF, INF, 3),
    ("2^x", -INF, INF, 2),
]
NODES = [
    ("log(cosh(x))", -INF, INF, R(1, 2)),
    ("a*x^4 + x^2 + |x|", -INF, INF, 3),
    ("log(1 + exp(b*x))", -INF, INF, R(-1, 4)),
    ("|x|^1.3 + exp(x)", -INF, INF, 4),
    ("log(sinh(a*x)/(a*x))", -INF, INF, R(1, 3)),
]


def least(objective, lower, upper):
    """The place and the value of a convex function's minimum, by golden sections."""
    lower, upper, ratio = mpmath.mpf(max(lower, -99)), min(upper, 100), (3 - mpmath.sqrt(5)) / 2
    for _ in range(150):
        left, right = lower + ratio * (upper - lower), upper - ratio * (upper - lower)
        lower, upper = (lower, right) if objective(left) < objective(right) else (left, upper)
    return left, objective(left)


def plain_function(text):
    return sp.lambdify(hd.x, hd.Convex(text).expression.subs(VALUES), "mpmath")


def close(expr, values, expected, digits=25):
    got = mpmath.mpf(expr.subs(VALUES | values).evalf(40))
    return abs(got - expected) <= 10**-digits * (1 + abs(expected))


@pytest.mark.parametrize(("text", "lower", "upper", "tilt"), FORMULAS + NODES)
def test_the_maps_meet_their_definitions(text, lower, upper, tilt):
    f, g = hd.Convex(text), plain_function(text)
    prox, envelope, conjugate = f.prox(y, q), f.envelope(y, q), f.conjugate(y)
    is_node = any(text == row[0] for row in NODES)
    assert [e.has(Solved) for e in (prox, envelope, conjugate)] == [is_node] * 3
    with mpmath.workdps(70):
        for point in -3, R(1, 4), 5:
            place, value = least(lambda u: (u - point) ** 2 / 3 + g(u), lower, upper)  # noqa: B023
            assert close(prox, {y: point, q: R(3, 2)}, place)
            assert close(envelope, {y: point, q: R(3, 2)}, value)
        assert close(conjugate, {y: tilt}, -least(lambda u: g(u) - tilt * u, lower, upper)[1])


def test_the_conjugate_at_and_beyond_the_ends_of_its_domain():
    assert [hd.Convex("exp(x)").conjugate(y).subs(y, v) for v in (-1, 0)] == [sp.oo, 0]
    assert [hd.LogCosh().conjugate(y).subs(y, v) for v in (2, -1)] == [sp.oo, sp.log(2)]
    assert hd.Convex("a*|x - b|^3").conjugate(y).subs({a: 1, b: 0, y: 3}) == 2


def test_the_domain_of_a_conjugate_follows_the_sign_of_a_parameter():
    f = hd.Convex("log(1 + exp(a*x))")
    for sign in 1, -1:
        values = f.subs({"a": sign}).conjugate([sign / 2, -sign / 2])
        assert values.tolist() == pytest.approx([-np.log(2), np.inf], rel=1e-11)


@pytest.mark.parametrize("text", [row[0] for row in NODES])
@pytest.mark.parametrize("name", ["prox", "envelope", "conjugate"])
def test_derivatives_agree_with_differences(text, name):
    f, point = hd.Convex(text), next(row[3] for row in NODES if row[0] == text)
    expr = f.conjugate(y) if name == "conjugate" else getattr(f, name)(y, q)
    symbols = sorted(expr.free_symbols, key=str)
    kit, at = multi(60), VALUES | {y: point, q: R(2, 3)}
    h = kit.number(10) ** -20
    for by in symbols:
        once = expr.diff(y)
        kernel = Kernel(symbols, [expr, once, expr.diff(by), once.diff(by)]).on(kit)
        above, here, below = (
            kernel(*(kit.number(at[s]) + side * h * (s == by) for s in symbols))
            for side in (1, 0, -1)
        )
        for i in 0, 1:
            assert abs((above[i] - below[i]) / (2 * h) - here[2 + i]) < 1e-30


def test_high_derivatives_at_a_removable_singularity():
    # u + L(u) = y, where Langevin's function is L = u/3 − u³/45 + …
    prox = hd.Convex("log(sinh(x)/x)").prox(y, 1)
    got = [prox.diff(y, n).subs(y, 0).evalf(20) for n in (1, 3)]
    assert abs(got[0] - R(3, 4)) < 1e-19
    assert abs(got[1] - 6 * R(3, 4) ** 4 / 45) < 1e-19


def test_derivatives_on_a_kink():
    f = hd.LogCosh() + hd.Convex("|x - b|")
    held = {y: R(1, 2), q: 1, b: R(1, 5)}
    assert [f.prox(y, q).diff(s).subs(held) for s in (y, q, b)] == [0, 0, 1]
    assert f.envelope(y, q).diff(y).subs(held) == R(3, 10)


@given(st.floats(-30, 30), st.floats(-6, 6), st.floats(0.1, 5))
def test_a_kernel_bounds_the_error_of_a_node(point, log_step, weight):
    arguments, fine = (point, 10**log_step, weight), multi(50)
    exact = KERNEL.on(fine)(*map(fine.number, arguments))
    with np.errstate(all="ignore"):
        for kit, given_ in (FLOATS, arguments), (ARRAYS, np.array([arguments, (1, 1, 1)]).T):
            results = [np.ravel(r)[0] for r in KERNEL.on(kit, bounds=True)(*given_)]
            for value, bound, truth in zip(results, results[3:], exact, strict=False):
                assert abs(value - truth) <= kit.eps * bound + 1e-300
                assert kit.eps * bound < 1e-6 * (1 + abs(truth))


_MIXED = hd.Convex("a*log(cosh(x)) + |x|/2")
KERNEL = Kernel([y, q, a], [_MIXED.prox(y, q), _MIXED.envelope(y, q), _MIXED.prox(y, q).diff(a)])


def test_a_node_prints_pickles_and_lambdifies():
    f = hd.Convex("log(cosh(a*x))")
    node = f.prox(2 * y, q)
    assert str(node) == "prox(u -> log(cosh(a*u)), 2*y, q)"
    assert sp.latex(node**2).startswith(r"\operatorname{prox}_{q}\left[u \mapsto")
    assert pickle.loads(pickle.dumps(node.diff(a))) == node.diff(a)
    both = node + hd.Convex("x^4").prox(y, q)
    points = np.array([-1.0, 0.5, 40.0])
    expected = f.subs({"a": 3}).prox(2 * points, 2) + hd.Convex("x^4").prox(points, 2)
    assert sp.lambdify((y, q, a), both)(points, 2, 3) == pytest.approx(expected, rel=1e-11)
    with mpmath.workdps(30):
        u = sp.lambdify((y, q, a), node, "mpmath")(mpmath.mpf(1), 2, 3)
        assert abs(u + 6 * mpmath.tanh(3 * u) - 2) < 1e-28


def test_values_that_are_not_allowed_give_no_number():
    node = hd.Convex("x^4 + a*x^3 + x^2").prox(y, q)
    for values in {a: 5, q: 1}, {a: 1, q: -1}:
        with pytest.raises(hd.HdsymError):
            node.subs(values | {y: 1}).evalf()


def test_landmarks():
    marks = (hd.LogCosh() + hd.Absolute(a)).prox(y, q).landmarks()
    assert {place for place, width in marks if width == sp.oo} == {-a * q, a * q}
    bends = hd.Convex("log(cosh(a*(x - b)))").prox(y, q).landmarks()
    assert (b, sp.simplify((1 + q * a**2) / abs(a))) in [tuple(map(sp.simplify, m)) for m in bends]
    assert (0, 0) in hd.Power(1.3).prox(y, q).landmarks()


@pytest.mark.parametrize(
    "call",
    [
        lambda: hd.Convex("log(1 + exp(x))").prox(1, 2, digits=30),
        lambda: hd.Convex("exp(x)").prox(3, 3, digits=30),
        lambda: hd.Convex("x^4 + (x - 1/3)^2").prox(R(-2, 3), 1, digits=30),
        lambda: hd.Convex("log(cosh(x - 1/3))").envelope(R(1, 3), 2, digits=30),
        lambda: hd.Convex("log(cosh(x)) + x/3").conjugate(R(1, 3), digits=30),
        lambda: hd.Convex("exp(x)").conjugate(sp.E, digits=30),
        lambda: hd.Convex("x/(exp(x) - 1)").prox(-1, 2, digits=30),
    ],
)
def test_exact_zeros(call):
    assert call() == 0


def test_an_optimal_loss_has_nodes_too():
    best = hd.Problem(alpha=2, noise=hd.Laplace()).optimal()
    f, step = best.loss, R(str(best.q_s))
    node, h = f.prox(y, step), R(1, 10**10)
    assert pickle.loads(pickle.dumps(node)) == node
    # At its own step the proximal map is the posterior mean.
    below, here, above = hd.Laplace().posterior_mean([1 - h, 1, 1 + h], step, digits=40)
    for order, mean in enumerate(
        [here, (above - below) / 2 / h, (above - 2 * here + below) / h**2]
    ):
        assert hd.evaluate(node.diff(y, order), {"y": 1}) == pytest.approx(float(mean), rel=1e-11)


def test_averages_of_nodes_meet_the_mean_field_equations():
    z = sp.Symbol("z")
    for loss in hd.LogCosh() + hd.Absolute(0.5), hd.Convex("|x|^3"), hd.Convex("exp(x) - x"):
        found = hd.Problem(alpha=3, noise=hd.Gaussian()).solve(loss=loss)
        values, field = {"a": 1 + found.q_s, "q": found.lambda_rho}, sp.sqrt(a) * z
        rest = hd.Average((field - loss.prox(field, q)) ** 2, "z")
        assert 3 * hd.evaluate(rest, values) == pytest.approx(found.q_s, rel=2e-11)
        # By the heat equation ∂⟨M⟩/∂a = ⟨M″⟩/2, which (18) makes 1/(2αλ).
        heat = hd.Average(loss.envelope(field, q), "z").diff(a)
        assert 6 * found.lambda_rho * hd.evaluate(heat, values) == pytest.approx(1, rel=2e-11)


def test_a_second_derivative_of_an_average_counts_the_kinks():
    z, f = sp.Symbol("z"), hd.LogCosh() + hd.Absolute(1)
    node, at = f.prox(b + z, q), {"b": 0.4, "q": 1}
    curvature = hd.evaluate(hd.Average(node, "z").diff(b, 2), at)
    assert curvature == pytest.approx(
        hd.evaluate(hd.Average((z**2 - 1) * node, "z"), at), rel=2e-11
    )
