"""Functions that are 0/0 at a point, against their plain formulas in many digits."""

import mpmath
import pytest
import sympy as sp
from examples import assert_digits
from hypothesis import given
from hypothesis import strategies as st

import hdsym as hd

TEXTS = [
    "log(sinh(x)/x)",
    "x/tanh(x)",
    "x/(exp(x) - 1)",
    "(cosh(x) - 1)/x^2",
    "log(sinh(3*x - 1)/(3*x - 1))",
    "log(sinh(1000*x)/(1000*x)) + x^2",
]


@given(st.sampled_from(TEXTS), st.floats(-40, 0.5), st.sampled_from([-1, 1]))
def test_prox_and_value_near_the_point(text, power, side):
    f = hd.Convex(text)
    u = sp.Rational(int("3*x" in text), 3) + side * sp.Rational(f"{10**power:.3e}")
    with mpmath.workdps(200):
        forms = sp.lambdify(hd.x, [f.expression, f.expression.diff(hd.x)], "mpmath")
        value, slope = (sp.Float(v, 60) for v in forms(mpmath.mpf(u.p) / u.q))
    if "3*x" not in text or power > -8:
        assert f(u) == pytest.approx(float(value), rel=1e-11, abs=0)
    assert f.prox(u + 2 * sp.Rational(slope), 2) == pytest.approx(float(u), rel=1e-11, abs=0)


def test_many_digits():
    with mpmath.workdps(250):
        u = mpmath.findroot(lambda u: u + mpmath.coth(u) - 1 / u - mpmath.mpf("1e-20"), "7e-21")
        assert_digits(hd.Convex("log(sinh(x)/x)").prox("1e-20", digits=100), u, 100)


def test_solve_agrees_with_a_plain_quadrature_of_the_equations():
    solution = hd.Problem(alpha=3, noise=hd.Gaussian()).solve(loss="log(sinh(x)/x)")
    step, spread = solution.lambda_rho, (1 + solution.q_s) ** 0.5

    def average(g):  # over y = u + step·L(u), in the variable u
        def integrand(u):
            with mpmath.workdps(80):
                rest, rate = step * (mpmath.coth(u) - 1 / u), step * (u**-2 - mpmath.sinh(u) ** -2)
                return 2 * g(rest, rate) * (1 + rate) * mpmath.npdf(u + rest, 0, spread)

        return float(mpmath.quad(integrand, [0, 1, 3, 6, 14], method="gauss-legendre"))

    assert 3 * average(lambda rest, _: rest**2) == pytest.approx(solution.q_s, rel=1e-11)
    assert 3 * average(lambda _, rate: rate / (1 + rate)) == pytest.approx(1, rel=1e-11)


@pytest.mark.parametrize("loss", ["log(sinh(x)/x)", "x/tanh(x)"])
@pytest.mark.parametrize("gap", [1e-6, 1, 2000])
def test_fit_of_symmetric_data_gives_their_centre(loss, gap):
    found = hd.fit([[1], [1], [1]], [0, gap, 2 * gap], loss=loss)
    assert found.coef[0] == pytest.approx(gap, rel=1e-9)
