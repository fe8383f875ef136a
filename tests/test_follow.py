import math
import pickle

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, optimize, stats

import hdsym as hd

LINE = -sp.oo, sp.oo


def follow(text, span, ends=LINE, digits=None):
    return hd.Equations(text, {"x": ends}).follow("p", span, digits=digits)


def places(points):
    return [pytest.approx((float(s.x), float(s.p)), rel=1e-11, abs=0) for s in points]


def average(f):
    return integrate.quad(lambda z: f(z) * stats.norm.pdf(z), -12, 12, epsabs=1e-13)[0]


@pytest.mark.parametrize(
    ("text", "span", "count", "folds", "bifurcations"),
    [
        ("x^2 = p", (-1, 1), 1, [(0, 0)], []),
        ("x^3 = p", (-1, 1), 1, [], []),
        ("x^2 + 1 = p", (-2, 0), 0, [], []),
        ("x^2 + p^2 = 1", (-2, 2), 1, [(0, -1), (0, 1)], []),
        ("(x - 0.3)^2 + (p - 0.4)^2 = 1e-6", (-2, 2), 1, [(0.3, 0.399), (0.3, 0.401)], []),
        ("x^2 = p^2*(1 - p^2)", (-2, 2), 1, [(0, -1), (0, 1)], [(0, 0)]),
        ("x = tanh(p*x)", (0.5, 50), 2, [], [(0, 1)]),
        ("x = tanh(p*x)", (1, 3), 3, [], [(0, 1)]),
        ("(x - exp(p))*(x - 2) = 0", (0, 2), 2, [], [(2, math.log(2))]),
        ("x*(p - 1) = 1", (0, 2), 2, [], []),
        ("x = 2*abs(x) + p - 1", (0, 2), 1, [(0, 1)], []),
        ("x = max(p - 1, 0)", (0, 2), 1, [], []),
        ("x^2*(p - 1 - x) = 0", (0, 3), 2, [], [(0, 1)]),
        ("x = p*x", (0, 3), 2, [], [(0, 1)]),
    ],
)
def test_shapes_of_branches(text, span, count, folds, bifurcations):
    diagram = follow(text, span)
    assert len(diagram.branches) == count
    assert places(diagram.folds) == folds
    assert places(diagram.bifurcations) == bifurcations


@settings(max_examples=8)
@given(st.floats(-4, 1))
def test_the_folds_of_a_magnet_however_near_the_cusp(power):
    J = 1 + 10**power
    magnet = hd.Equations("x = tanh(J*x + p)", {"x": (-1, 1)})
    with mp.workdps(40):
        m = mp.sqrt(1 - 1 / mp.mpf(repr(J)))
        h = mp.mpf(repr(J)) * m - mp.atanh(m)
    expected = [(float(m), float(-h)), (float(-m), float(h))]
    assert places(magnet.follow("p", (-12, 12), {"J": J}).folds) == expected


def test_a_weak_field_turns_the_pitchfork_into_a_fold():
    diagram = follow("x = tanh(p*x + 1e-7)", (0.5, 3), (-1, 1))
    (fold,) = diagram.folds
    assert not diagram.bifurcations and len(diagram.branches) == 2
    assert fold.p * (1 - fold.x**2) == pytest.approx(1, rel=1e-11)


def test_a_fold_to_many_digits():
    (fold,) = follow("x*exp(-x) = p", (0.1, 1), (0, 50), digits=60).folds
    assert abs(fold.p - sp.exp(-1)).evalf(80) < 1e-59 and fold.x == sp.Float(1, 60)


@pytest.mark.parametrize(
    ("text", "at"), [("x = Average(tanh(p*sqrt(x)*z)^2, z)", 1), ("x = (p - 2)*sqrt(x)", 2)]
)
def test_a_branch_leaves_the_end_of_a_range(text, at):
    diagram = follow(text, (0.5, 2.5), (0, 1))
    assert places(diagram.bifurcations) == [(0, at)] and len(diagram.branches) == 2


def test_branches_leave_one_face_after_another():
    field = "tanh(J*m + 1.5*sqrt(q)*z)"
    equations = [f"m = Average({field}, z)", f"q = Average({field}^2, z)"]
    diagram = hd.Equations(equations, {"m": (-1, 1), "q": (0, 1)}).follow("J", (0.5, 3))
    q = optimize.brentq(lambda q: average(lambda z: np.tanh(1.5 * q**0.5 * z) ** 2) - q, 0.1, 1)
    found = [(s.m, s.q, s.J) for s in diagram.bifurcations]
    assert found == [(0, 0, pytest.approx(1)), (0, pytest.approx(q), pytest.approx(1 / (1 - q)))]


def test_two_branches_split_off_at_once():
    pair = hd.Equations(["x = tanh(p*x)", "y = tanh(p*y)"], {"x": (-1, 1), "y": (-1, 1)})
    diagram = pair.follow("p", (0.5, 2))
    assert places(diagram.bifurcations) == [(0, 1)]
    assert sum(np.count_nonzero(np.diff(b.p > 1.7)) for b in diagram.branches) == 9


def test_branches_solve_the_equations_and_know_their_stability():
    (branch,) = follow("x = tanh(2*x + p)", (-1, 1), (-1, 1)).branches
    assert branch.x == pytest.approx(np.tanh(2 * branch.x + branch["p"]), abs=1e-9)
    assert (branch.stable == (2 * (1 - branch.x**2) < 1)).all()
    assert sorted(branch.p[[0, -1]]) == pytest.approx([-1, 1], abs=1e-14)


def test_a_branch_ends_at_a_jump_or_at_a_moving_end():
    assert follow("x = sign(x) + p", (-2, 2)).searched.count("a branch ends") == 2
    (branch,) = follow("x = p^2", (0.1, 2), (0, "p")).branches
    assert branch.p.max() == pytest.approx(1)


def test_a_first_order_transition():
    diagram = hd.Potential("p*x^2 - x^4 + x^6", {"x": (0, 2)}, "min").follow("p", (-1, 1))
    assert places(diagram.crossings) == [(0, 1 / 4)] and diagram.crossings[0].potential == 0
    assert places(diagram.folds) == [(3**-0.5, 1 / 3)]
    ordered, plain = diagram.preferred
    assert (plain.x == 0).all() and (ordered.x > 0.7).all()
    assert [ordered.p[-1], plain.p[0]] == pytest.approx([1 / 4, 1 / 4], abs=1e-3)


def test_a_crossing_of_two_free_branches():
    potential = hd.Potential("(x - 2)^4/4 - (x - 2)^2 - (p^2 - 2)*(x - 2) + 3", "x", "min")
    (tie,) = potential.follow("p", (0.5, 2), digits=30).crossings
    for value, exact in (tie.p, sp.sqrt(2)), (tie.x, 2 + sp.sqrt(2)), (tie.potential, 2):
        assert abs(value - exact).evalf(40) < 1e-28


@pytest.mark.parametrize(
    ("text", "ends"),
    [
        ("x^2 - log(cosh(2*x + p))", (-1, 1)),
        ("x^2 - Average(log(cosh(2*x + p + z/2)), z)", (-1, 1)),
        ("(2*x - 1)^2 - log(cosh(4*x - 2 + p))", (0, 1)),
    ],
)
def test_a_crossing_that_a_symmetry_puts_at_zero(text, ends):
    (tie,) = hd.Potential(text, {"x": ends}, "min").follow("p", (-1, 2)).crossings
    assert tie.p == 0 and tie.x > 0.9


@pytest.mark.parametrize("text", ["x^2/2 - log(cosh(p*x))/p", "x^3/3 - (p - 1)*x^2/2"])
def test_a_continuous_transition_is_no_crossing(text):
    diagram = hd.Potential(text, {"x": (-2, 2)}, "min").follow("p", (0.5, 2))
    assert not diagram.crossings and places(diagram.bifurcations) == [(0, 1)]


def test_branches_that_only_pass_very_close_are_no_bifurcation():
    with pytest.raises(hd.AccuracyError, match="pass very close"):
        follow("(x - 1)^2 - (p - 1)^2 = 1e-12", (0, 2.1))


def test_the_plot_and_the_pickle():
    diagram = hd.Potential("x^2 - log(cosh(2*x + p))", {"x": (-1, 1)}, "min").follow("p", (-1, 2))
    copy = pickle.loads(pickle.dumps(diagram))
    assert copy == diagram and "crossing: Point(x=0.9575" in repr(copy)
    assert copy.folds[0].evaluate("x^2", digits=20) == sp.Float("0.5", 20)
    lines = {line.get_label(): line for line in copy.plot().lines}
    assert lines.keys() >= {"preferred", "stable", "unstable", "fold", "crossing"}
    assert np.nanmax(abs(lines["unstable"].get_ydata())) == pytest.approx(0.5**0.5, abs=1e-3)
    with pytest.raises(hd.InvalidInput, match="none of the unknowns"):
        copy.plot("y")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("x", (0, 1), {"h": 0}), "no parameter"),
        (("p", (1, 0), {"h": 0}), "empty"),
        (("p", (0, math.inf), {"h": 0}), "finite"),
        (("p", 1, {"h": 0}), "pair"),
        (("p", (0, 1)), "No value is given for h"),
        (("p", (0, 1), {"h": [0, 1]}), "no array"),
        (("p", (0, 1), {"h": 0, "p": 1}), "takes no value"),
        (("p", (0, 1), {"h": 0}, "exact"), "numbers"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(hd.InvalidInput, match=message):
        hd.Equations("x = tanh(p*x + h)", "x").follow(*arguments)
