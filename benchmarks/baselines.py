"""What a researcher would write without hdsym: (17)-(18) and (30), derived by hand."""

from __future__ import annotations

from math import erf, exp, inf, pi, sqrt
from typing import Any

import mpmath as mp
import sympy as sp
from scipy.integrate import quad
from scipy.optimize import brentq
from scipy.special import erfcx

ROOT_2, ROOT_2_OVER_PI = sqrt(2), sqrt(2 / pi)


def huber_ridge(alpha: float, v: float, w: float, delta: float, gamma: float) -> float:
    """q_s for Gaussian noise and signal of variances v and w, by undamped iteration."""
    q_s, lambda_rho = w, 1.0
    for _ in range(10_000):
        shrink, variance = 1 + lambda_rho, v + q_s
        t = delta * shrink / sqrt(variance)
        inside = erf(t / ROOT_2)
        core = variance * (inside - ROOT_2_OVER_PI * t * exp(-t * t / 2)) / (shrink * shrink)
        lambda_sigma = shrink / (alpha * inside)
        q_d = alpha * lambda_sigma * lambda_sigma * (core + delta * delta * (1 - inside))
        pull = gamma * lambda_sigma
        q, step = (q_d + pull * pull * w) / ((1 + pull) * (1 + pull)), lambda_sigma / (1 + pull)
        # The error left is a few times the last step, so 1e-12 gives 1e-11.
        if abs(q - q_s) < 1e-12 * q and abs(step - lambda_rho) < 1e-12 * step:
            return q
        q_s, lambda_rho = q, step
    raise ArithmeticError("the iteration did not converge")


def optimal_laplace(alpha: float, noise: float, signal: float) -> float:
    """q_s of (30) for Laplace laws of these scales, by quad inside brentq."""

    def fisher(b: float, q: float) -> float:
        centre, width = q / b, sqrt(2 * q)

        def integrand(y: float) -> float:
            gauss = exp(-y * y / (2 * q))
            left, right = (
                gauss * erfcx((centre + y) / width),
                gauss * erfcx(abs(centre - y) / width),
            )
            if y > centre:
                right = 2 * exp((centre / 2 - y) / b) - right
            return (right - left) ** 2 / (right + left) if right else 0.0

        return quad(integrand, 0, inf, epsabs=0, epsrel=1e-11)[0] / (2 * b**3)

    def residual(q_s: float) -> float:
        q_d = 1 / (alpha * fisher(noise, q_s))
        return q_d - q_d * q_d * fisher(signal, q_d) - q_s

    classical = 1 / (alpha / noise**2 + 1 / signal**2)
    return brentq(residual, classical, 2 * signal**2, xtol=1e-300, rtol=1e-12)


def _halves(y: Any, b: Any, q: Any) -> tuple:
    """The two terms of the density of a smoothed Laplace law, without their common factor."""
    width, grow = mp.sqrt(2 * q), mp.exp(y / b)
    return mp.erfc((q / b - y) / width) / grow, mp.erfc((q / b + y) / width) * grow


def precise_absolute(alpha: str, noise: str, signal: str, start: tuple, digits: int) -> Any:
    """q_s for |x| as loss and penalty under Laplace laws. `start` is (q_s, λ_ρ)."""

    def side(b: Any, q: Any, step: Any) -> tuple:
        """P(|y| < step) and ⟨min(y², step²)⟩."""
        factor = mp.exp(q / (2 * b * b)) / (2 * b)
        inside = factor * mp.quad(lambda y: sum(_halves(y, b, q)), [0, step])
        core = factor * mp.quad(lambda y: y * y * sum(_halves(y, b, q)), [0, step])
        return inside, core + step * step * (1 - inside)

    def residuals(q_s: Any, lambda_rho: Any) -> tuple:
        inside, clipped = side(b_noise, q_s, lambda_rho)
        lambda_sigma, q_d = lambda_rho / (a * inside), clipped / (a * inside**2)
        inside, clipped = side(b_signal, q_d, lambda_sigma)
        return q_d * (1 - 2 * inside) + clipped - q_s, lambda_sigma * (1 - inside) - lambda_rho

    with mp.workdps(digits):  # findroot and quad add their own guard digits
        a, b_noise, b_signal = (mp.mpf(value) for value in (alpha, noise, signal))
        return sp.Float(mp.findroot(residuals, start)[0], digits)


def precise_optimal(alpha: str, noise: str, signal: str, start: float, digits: int) -> Any:
    """q_s of (30) for Laplace laws, by secant steps, which cost less than Newton's."""

    def fisher(b: Any, q: Any) -> Any:
        # J b² = 1 − ⟨4 right left/(right + left)²⟩, and this integrand has a Gaussian tail.
        def integrand(y: Any) -> Any:
            right, left = _halves(y, b, q)
            return right * left / (right + left)

        end = mp.sqrt(2 * q * (digits + 5) * mp.log(10))
        return (1 - 2 * mp.exp(q / (2 * b * b)) / b * mp.quad(integrand, [0, end])) / (b * b)

    def residual(q_s: Any) -> Any:
        q_d = 1 / (a * fisher(b_noise, q_s))
        return q_d - q_d * q_d * fisher(b_signal, q_d) - q_s

    with mp.workdps(digits):
        a, b_noise, b_signal = (mp.mpf(value) for value in (alpha, noise, signal))
        return sp.Float(mp.findroot(residual, (start, start * (1 + 1e-12))), digits)


def truncated_moment(mean: sp.Symbol, deviation: sp.Symbol, lower: sp.Symbol) -> sp.Expr:
    """⟨x² 1(x > lower)⟩ of a Gaussian, in the standard variable, where sympy is quickest."""
    z, t = sp.symbols("z t", real=True)
    integrand = (mean + deviation * z) ** 2 * sp.exp(-(z**2) / 2) / sp.sqrt(2 * sp.pi)
    return sp.integrate(sp.expand(integrand), (z, t, sp.oo)).subs(t, (lower - mean) / deviation)
