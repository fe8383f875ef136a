"""The quick routes against mpmath, and against the careful routes that they stand in front of."""

import math

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

import hdsym as hd
from hdsym.averages import integral
from hdsym.equations import roots, solving, stage_steps
from hdsym.models.glm import solver
from hdsym.numeric.chain import Chain, Formulas, Routine
from hdsym.numeric.kits import FLOATS
from hdsym.solvers.direct import Approach
from hdsym.symbolic.pieces import Oracle

LOGISTIC, HINGE = "log(1 + exp(-y*x))", "max(0, 1 - y*x)"
KINKED = hd.Average("tanh(a*z + b)^2*Heaviside(z - c) + |z - b|*Phi(a*z)", "z")


def close(value):
    return pytest.approx(value, rel=1e-11, abs=0)


def kinked(a, b, c):
    def integrand(z):
        return (mp.tanh(a * z + b) ** 2 * (z > c) + abs(z - b) * mp.ncdf(a * z)) * mp.npdf(z)

    ends = sorted({-12, b, c, 12, *(at + k / a for at in (0, -b / a) for k in (-6, 0, 6))})
    return float(mp.quad(integrand, [end for end in ends if abs(end) <= 12]))


@given(st.floats(0.3, 20), st.floats(-2, 2), st.floats(-3, 3))
def test_an_average_with_breaks_agrees_with_mpmath(a, b, c):
    assert hd.evaluate(KINKED, {"a": a, "b": b, "c": c}) == close(kinked(a, b, c))


def test_a_sweep_with_breaks_needs_no_adaptive_panels(monkeypatch):
    monkeypatch.setattr(integral, "integrate", None)
    slopes = [0.5, 3, 25]
    found = hd.evaluate(KINKED, {"a": slopes, "b": 0.4, "c": [[-1], [0.7]]}, method="quadrature")
    assert found == close(np.array([[kinked(a, 0.4, c) for a in slopes] for c in (-1, 0.7)]))


@pytest.mark.parametrize("edge", [9.5, 14, 30])
def test_mass_beyond_a_far_break_is_found(edge):
    node = hd.Average("Piecewise((10^250, z > c), (tanh(z)^2, True))", "z")
    core = mp.quad(lambda z: mp.tanh(z) ** 2 * mp.npdf(z), [-12, -3, 0, 3, 9])
    exact = core + mp.mpf(10) ** 250 * mp.ncdf(-edge)
    assert hd.evaluate(node, {"c": edge}, method="quadrature") == close(float(exact))


def test_a_chain_passes_slopes_and_errors_through_a_routine():
    a, b, u, v, w = sp.symbols("a b u v w", real=True)
    sine = Routine([v], [u], [u], lambda kit, at: (math.sin(at), math.cos(at), 1000))
    chain = Chain([a, b], [Formulas([u], [a * b]), sine, Formulas([w], [3 * v + a])], [w])
    value, by_a, by_b, error = chain.on(FLOATS, (0, 1), True)(0.5, -2.0)
    assert (value, by_a, by_b) == close(
        (3 * math.sin(-1) + 0.5, 1 - 6 * math.cos(1), 1.5 * math.cos(1))
    )
    assert 3000 < error < 3030


@pytest.mark.parametrize(
    ("model", "loss", "penalty"),
    [
        (hd.GLM(7, hd.Logit(), hd.Gaussian(variance=2)), LOGISTIC, None),
        (hd.GLM(0.6, hd.Sign(0.7), hd.Gaussian()), HINGE, hd.Quadratic(0.3)),
        (hd.GLM([1.5, 4], hd.Sign(), hd.Gaussian()), HINGE, hd.Quadratic(0.3)),
    ],
)
def test_direct_steps_find_what_state_evolution_finds(model, loss, penalty, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(solver, "Evolution", None)
        direct = model.solve(loss, penalty).to_dict()
    monkeypatch.setattr(solver, "by_newton", lambda *given: Approach(given[3], math.inf))
    for name, value in model.solve(loss, penalty).to_dict().items():
        assert direct[name] == close(value)


@pytest.mark.parametrize("share", [0.5, 0.99, 0.999999])
def test_no_root_is_reached_where_the_labels_are_separable(share):
    alpha = share * hd.separability_threshold(hd.Logit(), hd.Gaussian(variance=2))
    with pytest.raises(hd.NoSolution, match="separable"):
        hd.GLM(alpha, hd.Logit(), hd.Gaussian(variance=2)).solve(LOGISTIC)


def test_closed_forms_give_way_to_integrals_where_they_cancel(monkeypatch):
    model, penalty = hd.GLM([0.5, 3, 300, 3000], hd.Sign(), hd.Gaussian()), hd.Quadratic(0.3)
    mixed = model.solve(HINGE, penalty).to_dict()
    monkeypatch.setattr(stage_steps, "_SOUND", 0)
    for name, value in model.solve(HINGE, penalty).to_dict().items():
        assert mixed[name] == close(value)


@pytest.mark.parametrize("start", [-0.9, -0.45, -0.36, -0.2, 0.1, 0.3, 0.37, 0.5, 0.95])
def test_rough_steps_from_near_end_at_the_nearest_root(start, monkeypatch):
    magnet = hd.Equations("m = tanh(J*m + h)", {"m": (-1, 1)})
    every = [point.m for point in magnet.solutions({"J": 1.3, "h": 0.02})]
    nearest = min(every, key=lambda root: abs(root - start))
    assert magnet.solve({"J": 1.3, "h": 0.02}, near={"m": start}).m == close(nearest)
    monkeypatch.setattr(solving, "approach", lambda *_: None)
    assert magnet.solve({"J": 1.3, "h": 0.02}, near={"m": start}).m == close(nearest)


@pytest.mark.parametrize("level", [-3, -0.28, 0.3, 1])
def test_the_kink_where_a_tanh_meets_a_level_is_found(level):
    kink = (mp.atanh(level) - 1) / 2 if abs(level) < 1 else 0
    exact = mp.quad(lambda z: abs(mp.tanh(2 * z + 1) - level) * mp.npdf(z), [-12, kink, 12])
    found = hd.evaluate(hd.Average("|tanh(a*z + 1) - c|", "z"), {"a": 2, "c": level})
    assert found == close(float(exact))


@pytest.mark.parametrize(
    ("equation", "start", "nearest"),
    [
        ("sin(13*m) = 0", 0.345, math.pi / 13),
        ("m^2*(m - 1/4) = 0", 0.13, 0.25),
        ("m^2*(m - 1/4) = 0", 0.16, 0.25),
        ("m^2*(m - 1/4) = 0", 0.12, 0),
        ("m = tanh(40*m)*3/4", 0.3, 0),
        ("m*(m + 0.125)*(m + 0.853)*(m - 0.443)*exp(3.8*m) = 0", 0.334, 0.443),
        ("m*(m - 0.624)*(m + 0.429)*(m - 0.721)*exp(-2.7*m) = 0", -0.23, -0.429),
    ],
)
def test_a_root_that_newton_strays_to_is_not_taken_for_the_nearest(equation, start, nearest):
    equations = hd.Equations(equation, {"m": (-1, 1)})
    assert equations.solve(near={"m": start}).m == close(nearest)
    assert equations.solve(near={"m": [start]}).m == close([nearest])


def test_an_easy_system_needs_one_checked_step(monkeypatch):
    sk = hd.Equations("q = Average(tanh(beta*(sqrt(q)*z + h))^2, z)", {"q": (0, 1)})
    monkeypatch.setattr(roots, "newton", None)
    q = sk.solve({"beta": 1.6, "h": 0.3}, near={"q": 0.5}).q
    again = mp.quad(lambda z: mp.tanh(1.6 * (q**0.5 * z + 0.3)) ** 2 * mp.npdf(z), [-12, -1, 0, 12])
    assert q == close(float(again))


@pytest.mark.parametrize(
    ("gap", "values", "place"),
    [
        ("a*z^2 + z + 1", {"a": "1e-12"}, lambda a: -2 / (1 + mp.sqrt(1 - 4 * a))),
        ("a*z^2 + z + 1", {"a": "1e-35"}, lambda a: -2 / (1 + mp.sqrt(1 - 4 * a))),
        ("(1 - q)*z - a", {"q": "0.999999999", "a": "1e-9"}, lambda q, a: a / (1 - q)),
        ("tanh(z + 9) - q", {"q": "0.999999999"}, lambda q: mp.atanh(q) - 9),
        ("exp(a*z) - 1 - a", {"a": "1e-13"}, lambda a: mp.log1p(a) / a),
        ("exp(z/10^20) - 1 - 1/10^20", {}, lambda: 1),
        ("a*z^3 + z + 1", {"a": "2"}, lambda a: mp.findroot(lambda z: a * z**3 + z + 1, -0.6)),
    ],
)
def test_a_jump_whose_place_cancels_keeps_its_digits(gap, values, place):
    with mp.workdps(25):
        start = place(*map(mp.mpf, values.values()))
        exact = mp.quad(lambda z: mp.npdf(z) / mp.cosh(z), [start, start + 3, 12])
    node = hd.Average(f"Heaviside({gap})/cosh(z)", "z")
    assert hd.evaluate(node, {name: float(v) for name, v in values.items()}) == close(float(exact))


@pytest.mark.parametrize(
    ("equations", "count"),
    [(["x = y", "(y - 1)*(y - 1000) = 0"], 2), (["sin(3*x) = y", "sin(3*y) = x"], 7)],
)
def test_cheap_equations_are_searched_far_and_closely(equations, count):
    assert len(hd.Equations(equations, ["x", "y"]).solutions()) == count


def test_a_pole_outside_the_law_is_analysed_once_for_all_values(monkeypatch):
    node = hd.Average("1/(1 + a/t)", {"t": hd.Uniform(1, 2)})
    hd.evaluate(node, {"a": 0.7})
    monkeypatch.setattr(Oracle, "sign", None)
    assert hd.evaluate(node, {"a": 0.9}) == close(1 - 0.9 * math.log(2.9 / 1.9))
