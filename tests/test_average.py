"""The node itself: reading, printing, substitution and closed forms over any law."""

import pickle

import mpmath as mp
import numpy as np
import pytest
import sympy as sp

import hdsym as hd

a, b, h, m, q, rho = sp.symbols("a b h m q rho")
PAIR = {("u", "v"): hd.JointGaussian([[1, rho], [rho, 1]])}
MIXED = hd.Average("s^2*u*v*z^2", {"s": hd.Laplace(b), **PAIR, "z": hd.Gaussian()})


def test_text_and_objects_make_the_same_node():
    assert hd.Average("Average(s*z, s, Laplace(b))", "z") == hd.Average(
        sp.Symbol("s") * sp.Symbol("z"), {sp.Symbol("z"): hd.Gaussian(), "s": "Laplace(b)"}
    )
    assert MIXED.free_symbols == {b, rho}


def test_what_is_printed_reads_back():
    assert str(hd.Average("tanh(y + z)", "y z")) == "⟨tanh(y + z)⟩_{y, z}"
    assert hd.evaluate(str(MIXED), {b: 3, rho: 0.5}) == 9
    assert sp.latex(hd.Average("z^2", "z") ** 2) == r"\left\langle z^{2} \right\rangle_{z}^{2}"


def test_pickles():
    node = MIXED + hd.Average("s^2", {"s": hd.Distribution("exp(-a*x^4)")})
    assert pickle.loads(pickle.dumps(node)) == node


def test_subs_reaches_laws_and_captures_nothing():
    assert MIXED.subs({b: 3, "rho": 0.5}).doit() == 9
    z = sp.Symbol("z")
    assert hd.Average("q*z^2", "z").subs(q, z).doit() == z
    assert hd.Average("z^2", "z").subs(z, 5).doit() == 1
    with pytest.raises(hd.InvalidInput, match="scale"):
        MIXED.subs(b, -1)


def test_a_declared_symbol_is_the_one_that_text_names():
    declared = sp.Symbol("q", positive=True)
    assert sp.diff(hd.Average("q^2*z^2", "z"), declared).doit() == 2 * q


def test_a_law_may_hold_another_variable():
    node = hd.Average("y^4", {"y": hd.Gaussian(mean="s"), "s": hd.Laplace(b)})
    assert sp.expand(node.doit()) == 24 * b**4 + 12 * b**2 + 3
    assert hd.evaluate(node, {b: 1}, method="quadrature") == pytest.approx(39, rel=1e-11)


def test_doit_does_what_it_can_and_leaves_the_rest():
    assert hd.Average("z^2 + tanh(z) + tanh(z)^2", "z").doit() == 1 + hd.Average("tanh(z)^2", "z")
    inner = hd.Average("log(Average(exp(b*s*z), s, Rademacher()))", "z").doit()
    assert len(inner.atoms(hd.Average)) == 1


@pytest.mark.parametrize("text", ["1/z", "z*exp(z^2)"])
def test_an_odd_integrand_that_diverges_is_not_zero(text):
    assert hd.Average(text, "z").doit() != 0
    with pytest.raises(hd.NoSolution, match="∞ − ∞"):
        hd.evaluate(hd.Average(text, "z"))


def test_lambdify_and_evalf():
    node = hd.Average("tanh(sqrt(q)*z)^2", "z")
    with mp.workdps(30):
        exact = mp.quad(lambda z: mp.tanh(z) ** 2 * mp.npdf(z), [-mp.inf, -3, 0, 3, mp.inf])
        assert abs(sp.lambdify(q, node, "mpmath")(1) - exact) < 1e-29
        assert abs(mp.mpf((2 * node).subs(q, 1).evalf(25)) - 2 * exact) < 1e-24
    assert sp.lambdify(q, node)(np.array([1.0, 0.0])) == pytest.approx([float(exact), 0], 1e-11)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: hd.JointGaussian([[1, 2], [2, 1]]), "negative variance"),
        (lambda: hd.JointGaussian([[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]]), "negative"),
        (lambda: hd.JointGaussian([[1, 0], [0.5, 1]]), "not symmetric"),
        (lambda: hd.Average("u", {"u": PAIR["u", "v"]}), "2 variables"),
        (lambda: hd.Average("z", "z z"), "each once"),
        (lambda: hd.Average("s", {"s": hd.Laplace([1, 2])}), "array"),
        (lambda: hd.Average("s", {"s": hd.Laplace("s")}), "own variable"),
        (lambda: hd.Average("__import__('os')", "z"), "not a known function"),
        (lambda: hd.evaluate("Average(z^2)"), "Write Average"),
    ],
)
def test_refusals_name_the_cause(call, cause):
    with pytest.raises(hd.InvalidInput, match=cause):
        call()
