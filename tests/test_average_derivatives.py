"""Derivatives of averages against differences of their values, and Stein's lemma."""

import os
import random

import mpmath as mp
import numpy as np
import pytest
import sympy as sp

import hdsym as hd

COUNT = int(os.environ.get("HDSYM_CASES", 20))  # a long run takes 500
STEP = 4e-3
STENCIL = np.array([-1, 9, -45, 0, 45, -9, 1]) / 60  # exact up to the sixth power
FACTORS = [
    "tanh({})",
    "log(cosh({}))",
    "abs({})",
    "sign({})",
    "max({}, 0)",
    "Heaviside({})^3",
    "exp(sign({})/2)",
    "Phi({})",
    "({})^2",
    "min(({})^2, 1)",
    "Piecewise((1, abs({}) < 1), (tanh(t), True))",
]
FORMS = ["s + t", "t*s - 1/3", "sqrt(t)*s + 1/2", "s - t^2/4 + 2", "2*s + 1/7"]
LAWS = [
    "Gaussian()",
    "Gaussian(mean=t, variance=t^2)",
    "Laplace(t)",
    "Uniform(-3*t, 2 + t)",
    "StudentT(8 + t)",
    "Mixture([(t/3, Gaussian(variance=t)), (1 - t/3, Logistic(1))])",
    "Distribution(Piecewise((exp(-t*x), x > -2*t), (0, True)))",
]


def drawn(seed):
    draw = random.Random(seed)
    f, g = (draw.choice(FACTORS).format(form) for form in draw.sample(FORMS, 2))
    if seed % 5 == 0:
        pair = hd.JointGaussian([[1, "t/3"], ["t/3", "t"]])
        return hd.Average(f"{f}*{g.replace('s ', 'v ')}", {("s", "v"): pair}), draw
    return hd.Average(f"{f}*{g}", {"s": draw.choice(LAWS)}), draw


@pytest.mark.parametrize("seed", range(COUNT))
def test_random_derivatives_agree_with_differences(seed):
    node, draw = drawn(seed)
    t, at = sp.Symbol("t"), round(draw.uniform(0.8, 1.4), 3)
    below = node.diff(t, draw.choice([0, 0, 1]))
    values = hd.evaluate(below, {t: at + STEP * np.arange(-3, 4)})
    for form in below.diff(t), hd.stein(below.diff(t)):
        assert hd.evaluate(form, {t: at}) == pytest.approx(
            STENCIL @ values / STEP, rel=1e-7, abs=1e-8 * abs(values).max()
        )


def test_a_function_of_a_step_jumps_by_its_whole_change():
    m = sp.Symbol("m")
    assert hd.Average("Heaviside(z - m)^3", "z").diff(m).doit() == -hd.phi(m)


def test_an_inner_average_over_atoms_jumps_too():
    node = hd.Average("Average(Heaviside(z + s*m), s, Rademacher())^3", "z")
    # The inner average is 1/2 between −m and m, and 1 above.
    expected = (2 / 8 - 1) * np.exp(-0.5) / np.sqrt(2 * np.pi)
    assert hd.evaluate(node.diff("m"), {"m": 1}) == pytest.approx(expected, 1e-11)


def test_stein_gives_the_forms_that_papers_print():
    free_energy = hd.Average("log(cosh(h + sqrt(q)*z))", "z")
    assert hd.stein(free_energy.diff("q")) == hd.Average("1 - tanh(h + sqrt(q)*z)^2", "z") / 2
    assert hd.evaluate(free_energy.diff("q"), {"q": 0, "h": 0}) == 0.5
    a = sp.Symbol("a")
    gardner = hd.stein(hd.Average("log(Phi(a*z))", "z").diff(a))
    assert gardner == -a / (a**2 + 1) * hd.Average("(phi(a*z)/Phi(a*z))^2", "z")


@pytest.mark.parametrize("text", ["z*log(abs(z - 1))", "z/(2 + z + z^2)", "z*exp(sin(z^2))"])
def test_stein_leaves_what_it_cannot_improve(text):
    assert hd.stein(hd.Average(text, "z")) == hd.Average(text, "z")


def test_an_undefined_function():
    f, q, z = sp.Function("f"), sp.Symbol("q", positive=True), sp.Symbol("z")
    heat = hd.stein(hd.Average(f(sp.sqrt(q) * z), z).diff(q))
    assert heat.replace(f, lambda u: u**4).doit().doit() == 6 * q


@pytest.mark.parametrize(
    "function",
    [
        "atan(1/(z + h))",
        "tanh(z + z/(z + h))",
        "1/(1 + exp(1/(z + h)))",
        "(z + h)/|z + h|",
        "(z + h)/sqrt((z + h)^2)",
        sp.atan2(sp.Symbol("z") + sp.Symbol("h"), -1),
    ],
)
def test_a_jump_that_is_written_with_a_division(function):
    # Moving h to the bell gives the derivative without differentiating the function.
    z, h = sp.symbols("z h", real=True)
    inside = hd.Average(function, "z").function.subs(sp.Symbol("h"), h).subs(z, z - h)
    shifted = hd.Average(inside, {z: hd.Gaussian(mean=h)})
    f = sp.lambdify((z, h), inside, "mpmath")
    expected = mp.diff(
        lambda at: mp.quad(lambda u: f(u, at) * mp.npdf(u, at), [-12, -1, 0, 1, 12]), 0.5
    )
    for node in hd.Average(function, "z"), shifted:
        assert hd.evaluate(node.diff("h"), {"h": 0.5}) == pytest.approx(float(expected), 1e-10)
