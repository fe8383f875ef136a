"""Solutions so near a limit that (17)-(18) can be solved by hand to every digit asked for."""

import math

import mpmath
import pytest
from examples import assert_digits

import hdsym as hd


@pytest.mark.parametrize("width", [25, 30, 300, 3000])
def test_a_tube_that_the_residuals_hardly_leave(width):
    problem = hd.Problem(alpha=2, noise=hd.Gaussian(), signal=hd.Gaussian())
    estimator = {"loss": hd.EpsilonInsensitive(width), "penalty": hd.Quadratic()}
    assert problem.solve(**estimator).q_s == pytest.approx(1, rel=1e-11)
    # The estimate is 0 and λ_ρ is 1, so 1/λ_σ is α times the chance of a residual on the ramp.
    with mpmath.workdps(40):
        ramp = mpmath.erfc(mpmath.mpf(width) / 2) - mpmath.erfc(mpmath.mpf(width + 1) / 2)
        assert_digits(problem.solve(**estimator, digits=20).lambda_sigma, 1 / (2 * ramp), 20)


@pytest.mark.parametrize("weight", [1e-22, 1e-25, 1e-40])
def test_a_square_system_with_a_faint_lasso(weight):
    # With t = weight λ_σ, (17) is 2t√(2q/π) = 1 and (18) is 1/λ_σ = t√(2/(πq)), up to O(1/q).
    q = (math.sqrt(math.pi / 2) / (4 * weight)) ** (2 / 3)
    problem = hd.Problem(alpha=1, noise=hd.Gaussian(), signal=hd.Gaussian())
    solution = problem.solve(loss=hd.Quadratic(), penalty=hd.Absolute(weight))
    assert [solution.q_s, solution.lambda_sigma] == pytest.approx([q, 2 * q], rel=1e-11)


def test_a_step_below_the_floats():
    alpha, scale, q_s = 0.000151, 0.0492, 2 * 109**2
    problem = hd.Problem(alpha=alpha, noise=hd.Laplace(scale), signal=hd.Laplace(109))
    solution = problem.solve(loss="|x|", penalty=hd.Absolute(0.5))
    # The estimate is 0, and the loss sees only the density of the residuals at its kink.
    density = mpmath.quad(
        lambda u: mpmath.exp(-u) * mpmath.npdf(u * scale, 0, math.sqrt(q_s)), [0, 1, 10, 100]
    )
    step = 1 / (2 * alpha * float(density))
    assert solution.lambda_rho == 0
    assert [solution.q_s, solution.q_d, solution.lambda_sigma] == pytest.approx(
        [q_s, alpha * step**2, step], rel=1e-11
    )


def test_a_step_with_a_huge_exponent():
    alpha, noise, signal, threshold = "0.004", "5e-19", "4e-18", 20000
    problem = hd.Problem(
        alpha=alpha, noise=hd.Gaussian(variance=noise), signal=hd.Gaussian(variance=signal)
    )
    solution = problem.solve(loss=hd.Quadratic("0.0004"), penalty=hd.Absolute(threshold), digits=20)
    with mpmath.workdps(80):
        alpha, noise, signal = map(mpmath.mpf, (alpha, noise, signal))
        step, spread = 2500 / alpha, (noise + signal) / alpha + signal
        expected = step * mpmath.erfc(threshold * step / mpmath.sqrt(2 * spread))
        assert abs(mpmath.mpf(solution.lambda_rho) / expected - 1) < 1e-19


def test_a_tube_beyond_reach_names_the_cause():
    problem = hd.Problem(alpha=2, noise=hd.Gaussian(), signal=hd.Gaussian())
    with pytest.raises(hd.AccuracyError, match="where the loss is curved"):
        problem.solve(loss=hd.EpsilonInsensitive(1e8), penalty=hd.Quadratic())
