import numpy as np
import pytest
import sympy as sp
from scipy.integrate import quad

import hdsym as hd

ALPHAS = np.array([1e-3, 0.5, 1, 1 + 1e-6, 3, 1e6])


@pytest.mark.parametrize("alpha", [0.5, 2])
def test_against_a_real_matrix(alpha):
    design = np.random.default_rng(0).normal(size=(int(600 * alpha), 600)) / np.sqrt(600)
    values, law = np.linalg.eigvalsh(design.T @ design), hd.MarchenkoPastur(alpha)
    assert law.atom == np.mean(values < 1e-9)
    assert law.moment(3) == pytest.approx(np.mean(values**3), rel=0.03)
    assert law.expect("log(1 + x)") == pytest.approx(np.log1p(values).mean(), rel=0.01)
    assert law.atom + quad(law.density, *law.edges)[0] == pytest.approx(1)


@pytest.mark.parametrize("text", ["1", "x^5", "1/(1 + 1e6*x)", "x/(2 + x)^2", "1/((x+1)*(x+3))"])
def test_both_routes_agree(text):
    law = hd.MarchenkoPastur(ALPHAS)
    by_formula = law.expect(text, method="formula")
    assert by_formula == pytest.approx(law.expect(text, method="quadrature"), rel=1e-11, abs=0)


def test_30_digits():
    law = hd.MarchenkoPastur(2)
    assert abs(law.expect("log(x)", digits=30) - (2 * sp.log(2) - 1)) < 1e-29
    exact = law.expect("1/(1 + x)", digits="exact")
    assert abs(law.expect("1/(1 + x)", digits=30, method="quadrature") - exact) < 1e-29


def test_formulas():
    alpha, snr = sp.symbols("alpha snr")
    law = hd.MarchenkoPastur(alpha)
    assert law.moment(3) == alpha + 3 * alpha**2 + alpha**3
    assert law.expect("1/x").subs(alpha, 3) == sp.S.Half
    for at in 0.3, 4:
        formula = law.expect("1/(1 + snr*x)").subs({alpha: at, snr: 5})
        numbers = hd.MarchenkoPastur(at).expect("1/(1 + 5*x)", method="quadrature")
        assert float(formula) == pytest.approx(numbers, rel=1e-11)
    with pytest.raises(hd.NoClosedForm):
        law.expect("log(1 + x)")


def test_edges_and_poles():
    assert hd.MarchenkoPastur(4).density([-1, 0, 1, 9, 10]).tolist() == [0] * 5
    assert hd.MarchenkoPastur(1).density(1e-20) == pytest.approx(1e10 / np.pi, rel=1e-11)
    assert hd.MarchenkoPastur(1).expect("1/x") == np.inf
    with pytest.raises(hd.InvalidInput, match="atom"):
        hd.MarchenkoPastur(0.5).expect("1/x")
    with pytest.raises(hd.InvalidInput, match="alpha"):
        hd.MarchenkoPastur(0)
