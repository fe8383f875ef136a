import mpmath
import numpy as np
import pytest
import sympy as sp
from flint import arb

from hdsym.symbolic.ball_functions import owen_t
from hdsym.symbolic.precision import precision
from hdsym.symbolic.special import OwenT, Phi, phi

h, a = sp.symbols("h a", real=True)


@pytest.mark.parametrize(
    ("height", "slope"),
    [
        ("1/3", "2/7"),
        ("-7/3", "40"),
        ("61/3", "-1/10000000"),
        ("300000001/3", "1/70000000"),
        ("9", "3"),
    ],
)
def test_evalf_has_full_relative_precision(height, slope):
    height, slope = sp.Rational(height), sp.Rational(slope)
    with mpmath.workdps(70):
        z = mpmath.mpf(height)
        end = mpmath.sign(slope) * min(abs(mpmath.mpf(slope)), 20 / abs(z))
        body = mpmath.quad(lambda t: mpmath.npdf(z * t) / (1 + t * t), mpmath.linspace(0, end, 9))
        assert abs(OwenT(height, slope).evalf(40) / (body * mpmath.npdf(z)) - 1) < 1e-39


def test_the_gaussian_tails_have_full_relative_precision():
    z = -sp.Rational(3 * 10**8 + 1, 3)
    with mpmath.workdps(80):
        for node, function in (Phi, mpmath.ncdf), (phi, mpmath.npdf):
            assert abs(node(z).evalf(20) / function(mpmath.mpf(z)) - 1) < 1e-19


@pytest.mark.parametrize(("height", "slope"), [(0, 3), (2, 0), (2, 1), (-2, -1), (-1, sp.oo)])
def test_special_values_are_limits(height, slope):
    step = sp.Rational(1, 10**15)
    near = OwenT(height + step, 1 / step if slope is sp.oo else slope + step)
    assert not OwenT(height, slope).has(OwenT)
    assert abs((OwenT(height, slope) - near).evalf()) < 1e-14


def test_it_prints_and_compiles():
    assert sp.latex(OwenT(h, a) ** 2) == r"T^{2}\!\left(h, a\right)"
    values = sp.lambdify((h, a), OwenT(h, a))(np.array([0, 2, 1, np.inf]), [np.inf, 1, 0, 1])
    assert values == pytest.approx([1 / 4, float(Phi(2) * Phi(-2) / 2), 0, 0], 1e-14)
    with mpmath.workdps(40):
        found = sp.lambdify((h, a), OwenT(h, a), "mpmath")(mpmath.mpf(2), 1)
        assert abs(found - mpmath.ncdf(2) * mpmath.ncdf(-2) / 2) < 1e-40


def test_a_wide_ball_holds_the_values_inside_it():
    with precision(60):
        ball = owen_t(arb(0.5, 1), arb(1, 2))
        for point in (0, 3), (0, -1), (1.5, 0.1):
            assert ball.contains(arb(float(OwenT(*point))))
