"""The numbers of averages, against mpmath's own quadrature and against limits derived by hand."""

import math

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import hdsym as hd

PAIR = {("u", "v"): hd.JointGaussian([[1, "rho"], ["rho", 1]])}
NODES, WEIGHTS = special.roots_hermitenorm(120)
WEIGHTS = WEIGHTS / WEIGHTS.sum()
FUNCTIONS = {
    "log(cosh(u))": lambda u: mp.log(mp.cosh(u)),
    "log(Phi(u))": lambda u: mp.log(mp.ncdf(u)),
    "phi(u)/Phi(u)": lambda u: mp.npdf(u) / mp.ncdf(u),
    "1 - tanh(u)^2": lambda u: mp.sech(u) ** 2,
    "log(1 + exp(-u))*Heaviside(u)": lambda u: mp.log1p(mp.exp(-u)) * (u > 0),
    "sqrt(abs(u))*tanh(u)^2": lambda u: mp.sqrt(abs(u)) * mp.tanh(u) ** 2,
}


def reference(f, slope, shift):
    """⟨f(slope·z + shift)⟩, with breaks at the bell and at every scale of the function."""
    slope, shift = mp.mpf(repr(slope)), mp.mpf(repr(shift))
    breaks = {(side * u - shift) / slope for u in (0, 1, 5, 30, 1e3, 1e5) for side in (-1, 1)}
    breaks = sorted({b for b in breaks if abs(b) < 16} | {-16, -8, -3, 0, 3, 8, 16})
    return mp.quad(lambda z: f(slope * z + shift) * mp.npdf(z), breaks)


@pytest.mark.parametrize("text", FUNCTIONS)
def test_slopes_up_to_a_million_lose_no_digits(text):
    node = hd.Average(text.replace("(u)", "(b*z + h)").replace("-u", "-b*z - h"), "z")
    slopes = [0.3, 7.0, 1e6]
    with mp.workdps(40):
        exact = [reference(FUNCTIONS[text], slope, 0.4) for slope in slopes]
        assert abs(mp.mpf(hd.evaluate(node, {"b": 1e6, "h": 0.4}, 22)) / exact[2] - 1) < 1e-21
    assert hd.evaluate(node, {"b": slopes, "h": 0.4}) == pytest.approx(np.float64(exact), 1e-11, 0)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.floats(-3, 2), st.floats(-5, 5))
def test_random_slopes_and_shifts(decade, shift):
    with mp.workdps(20):
        exact = reference(lambda u: mp.tanh(u) ** 2, 10**decade, shift)
    got = hd.evaluate("Average(tanh(b*z + h)^2, z)", {"b": 10**decade, "h": shift})
    assert got == pytest.approx(float(exact), 1e-11, 0)


def test_two_correlated_variables_and_their_degenerate_ends():
    def grid(rho):
        v = rho * NODES[:, None] + math.sqrt(1 - rho**2) * NODES
        return WEIGHTS @ (np.tanh(NODES[:, None] / 2) * np.tanh(v / 2)) @ WEIGHTS

    rhos = [-1, -0.3, 0.999, 1]
    node = hd.Average("tanh(u/2)*tanh(v/2)", PAIR)
    assert hd.evaluate(node, {"rho": rhos}) == pytest.approx(list(map(grid, rhos)), 1e-11)
    assert hd.evaluate(node, {"rho": 0}, digits=20) == 0


def test_quadrature_agrees_with_the_closed_form_across_kinks():
    node, values = hd.Average("max(u - 1, 0)*sign(v + 0.5)", PAIR), {"rho": [-0.8, 0.3]}
    assert hd.evaluate(node, values, method="quadrature") == pytest.approx(
        hd.evaluate(node, values, method="formula"), 1e-11
    )


def test_three_dimensions_and_the_refusal_of_four():
    y, z, w = np.ix_(NODES, NODES, NODES)
    table = np.tanh(y / 2) * np.tanh((y + z) / 2) * np.tanh((y + z + w) / 2) ** 2
    text = "tanh(y/2)*tanh((y + z)/2)*tanh((y + z + w)/2)^2"
    assert hd.evaluate(hd.Average(text, "y z w")) == pytest.approx(
        table @ WEIGHTS @ WEIGHTS @ WEIGHTS, 1e-11
    )
    with pytest.raises(hd.InvalidInput, match="4 integrals"):
        hd.evaluate(hd.Average(text + "*tanh(y + z + w + t)^2", "y z w t"))


def test_many_variables_in_one_combination_are_one_integral():
    many = hd.Average("z1^2*tanh(z1 + 2*z2 + 2*z3 + 4*z4 + 1)^2", "z1 z2 z3 z4")
    one = hd.Average("(z^2 + 24)/25*tanh(5*z + 1)^2", "z")
    assert hd.evaluate(many, digits=30) == hd.evaluate(one, digits=30)


def test_an_inner_average_inside_a_logarithm():
    inner = (np.cosh(0.5 * NODES[:, None] + 0.7 * NODES) ** 0.4) @ WEIGHTS
    got = hd.evaluate("Average(log(Average(cosh(0.5*z + 0.7*w)^m, w)), z)", {"m": 0.4})
    assert got == pytest.approx(np.log(inner) @ WEIGHTS, 1e-11)
    # Φ(z) is uniform, and the mean logarithm of that is −1.
    step = "Average(log(Average(Heaviside(z + w), w)), z)"
    assert hd.evaluate(step, digits=25) == pytest.approx(-1, 1e-24)


@pytest.mark.parametrize(
    ("law", "density"),
    [
        (hd.Laplace(2), lambda s: np.exp(-abs(s) / 2) / 4),
        (hd.StudentT(3), stats.t(3).pdf),
        (stats.gumbel_r(), stats.gumbel_r.pdf),
        (hd.Distribution("exp(-x^4)"), lambda s: np.exp(-(s**4)) / (2 * math.gamma(1.25))),
    ],
)
def test_other_laws_with_gaussian_noise(law, density):
    def given_s(s):
        return (1 - np.tanh(float(s) + NODES / 2) ** 2) @ WEIGHTS * density(float(s))

    exact = float(mp.quad(given_s, [-30, -8, -2, 0, 2, 8, 30]))
    node = hd.Average("1 - tanh(s + z/2)^2", {"s": law, "z": hd.Gaussian()})
    assert hd.evaluate(node) == pytest.approx(exact, 1e-11)


def test_atoms_on_a_step_are_judged_exactly():
    places = np.arange(20) / 10
    expected = np.mean(np.tanh(places) * (np.sign(np.arange(20) - 3) + 1) / 2)
    for law in hd.Discrete(dict.fromkeys(places.tolist(), 0.05)), hd.Empirical(places):
        node = hd.Average("tanh(s)*Heaviside(s - a - b)", {"s": law})
        assert hd.evaluate(node, {"a": 0.1, "b": 0.2}) == pytest.approx(expected, 1e-11)
    assert hd.evaluate("sign(a + b - 0.3)", {"a": 0.1, "b": 0.2}) == 0


def test_what_hides_from_a_grid_is_found():
    bump = hd.evaluate("Average(1 + 1e6*exp(-1e12*(z - 3)^2)*tanh(z), z)") - 1
    assert bump == pytest.approx(math.sqrt(math.pi) * math.tanh(3) * stats.norm.pdf(3), 1e-9)
    tilted = hd.evaluate("Average(1 + exp(a*z - a^2/2)*tanh(z)^2, z)", {"a": [40, 100, 1000]})
    assert tilted == pytest.approx([2, 2, 2], 1e-11)


def test_divergence_poles_and_holes():
    assert hd.evaluate("Average(s^2*tanh(s)^2, s, Cauchy())") == math.inf
    assert hd.evaluate("Average(1/(z - h)^2, z)", {"h": 1}, digits=20) == sp.oo
    assert list(hd.evaluate("Average(exp(a*z^2), z)", {"a": [0, 0.5, 1]})) == [
        1,
        math.inf,
        math.inf,
    ]
    assert hd.evaluate("Average(|z|^p, z)", {"p": -1.5}) == math.inf
    mild = hd.evaluate("Average(abs(z - 1)^(-1/2)*tanh(z - 1)^2, z)")
    exact = reference(lambda u: mp.tanh(u) ** 2 / mp.sqrt(abs(u)) if u else 0, 1, -1)
    assert mild == pytest.approx(float(exact), 1e-11)
    with pytest.raises(hd.InvalidInput, match="no real value"):
        hd.evaluate("Average(log(z), z)")


def test_values_are_checked():
    with pytest.raises(hd.InvalidInput, match="No value is given for b"):
        hd.evaluate("Average(tanh(h + b*z), z)", {"h": 1})
    with pytest.raises(hd.InvalidInput, match="no real value at q = -1"):
        hd.evaluate("Average(cos(sqrt(q)*z + 1), z)", {"q": -1})  # though its formula has one
    with pytest.raises(hd.InvalidInput, match="no covariance"):
        hd.evaluate(hd.Average("u*v", PAIR), {"rho": 1.5})
    with pytest.raises(hd.NoClosedForm, match="knows no closed form"):
        hd.evaluate("Average(tanh(z)^2, z)", digits="exact")


def test_an_integral_with_a_parameter():
    with mp.workdps(30):
        exact = mp.quad(lambda t: mp.exp(-(t**2)) * mp.tanh(t + 1) ** 2, [0, 2, 5, 12])
        got = hd.evaluate("Integral(exp(-t^2)*tanh(t + a)^2, (t, 0, oo))", {"a": 1}, 25)
        assert abs(mp.mpf(got) / exact - 1) < 1e-24


def test_a_new_number_calls_no_sympy(monkeypatch):
    node = hd.Average("tanh(sqrt(q)*z + 1)^2*Heaviside(z - h) + log(Phi(q*z))", "z")
    hd.evaluate(node, {"q": 1.5, "h": 0.2})
    made = []
    new = sp.Basic.__new__
    monkeypatch.setattr(sp.Basic, "__new__", lambda *args: made.append(args) or new(*args))
    hd.evaluate(node, {"q": 2.345, "h": -0.789})
    hd.evaluate(node, {"q": np.linspace(0.1, 30, 50), "h": 0.123})
    assert made == []
