"""The mean-field equations (17)-(18) in numbers: Newton's method, and the error of its answer.

The unknowns are q_d and λ_σ. The signal's side turns them into q_s and λ_ρ, and the noise's side
must turn those back. Everything is done in logarithms, so units do not matter.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from hdsym.laws.expectation import second_moment
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.theory.averages import Side

FIELDS = (
    "q_s",
    "q_d",
    "lambda_rho",
    "lambda_sigma",
    "q_eps",
    "train_error",
    "gen_error",
    "unexplained",
)
_SIGNAL, _NOISE, _NOISE_FULL = (
    ("error", "kept"),
    ("rest", "lost"),
    ("rest", "lost", "error", "power"),
)
_CLOSE = 1e-4  # a step this small leaves an error that `fields` removes to first order


class Setting(NamedTuple):
    """A problem with its estimator."""

    alpha: Any
    noise: Any
    signal: Any
    loss: Any
    penalty: Any
    method: str | None


class Linearised(NamedTuple):
    """The two residuals, their errors, and their derivatives by log q_d and log λ_σ."""

    residuals: tuple
    errors: tuple
    jacobian: tuple


def _no_penalty(q: Any, step: Any) -> tuple:
    return q, 1, q, 0, 0, 0


def _no_penalty_bounded(q: Any, step: Any) -> tuple:
    return *_no_penalty(q, step), 0, 0


class System:
    """The equations of a setting, in one arithmetic."""

    def __init__(self, setting: Setting, ar: Arithmetic) -> None:
        alpha, noise, signal, loss, penalty, method = self.setting = setting
        self.ar, self.alpha = ar, ar.number(alpha)
        self.noise = Side(noise.bind(ar), loss.bind(ar), method)
        self.prior = signal and signal.bind(ar)
        self.signal = penalty and Side(self.prior, penalty.bind(ar), method)
        # A penalty may pin the estimate so firmly that ⟨ŝ′⟩ and q_s vanish. Floors far below
        # the tolerance keep their logarithms finite, and count as errors.
        self.floor = ar.tolerance * 1e-4 * self.alpha / (1 + self.alpha)

    @property
    def method(self) -> str:
        return (
            self.noise.method
            if not self.signal or self.signal.method == "formula"
            else "quadrature"
        )

    def start(self) -> tuple[Any, Any]:
        """A first guess: the ridge problem with the same curvatures at the laws' scales."""
        alpha, kit, noise = self.alpha, self.ar.kit, self.noise.law.size()
        if not self.signal:
            excess = abs(alpha - 1) + 1e-30
            q_d = (noise + 1e-200) / excess
            return q_d, 1 / (excess * (self.noise.curve.stiffness(kit.sqrt(q_d + noise)) + 1e-30))
        signal = self.prior.size()
        penalty = self.signal.curve.stiffness(kit.sqrt(signal + noise / alpha + 1e-200))
        loss = self.noise.curve.stiffness(kit.sqrt(noise + signal / (1 + alpha) + 1e-200))
        loss = kit.where(loss > 0, loss, 100 * penalty + 1e-30)
        gamma = kit.where(penalty > 0, penalty / loss, 0.1)
        middle = 1 + alpha + gamma
        root = kit.sqrt((alpha + gamma - 1) ** 2 + 4 * gamma)
        kept = 2 * alpha / (middle + root)
        lost = kit.where(kept < 0.99, 1 - kept, gamma / (root + gamma))
        q_d = (noise + signal * lost * lost + 1e-200) / (abs(alpha - kept * kept) + 1e-12 * alpha)
        return q_d, lost / (kept * gamma * loss)

    def _chain(self, q_d: Any, step: Any, signal: tuple, noise: Callable) -> tuple:
        """The residuals and their Jacobian, then what went into them."""
        e, a, e_q, a_q, e_l, a_l = signal[:6]
        floor = self.floor
        e, a = e + floor * floor * floor * q_d, a + floor
        e_q, e_l, a_q, a_l = e_q / e, e_l / e, a_q / a, a_l / a
        averages = noise(e, step * a)
        r, b, r_q, b_q, r_l, b_l = (
            averages if len(averages) == 6 else averages[0:2] + averages[4:6] + averages[8:10]
        )
        b_q, b_l = b_q / b, b_l / b
        d_q, d_l = r_q / r - 2 * b_q, r_l / r - 2 * b_l
        log, ratio = self.ar.kit.log, self.alpha * b
        return (
            log(r / (ratio * b * q_d)),  # (17)
            log(a / ratio),  # (18)
            d_q * e_q + d_l * a_q - 1,
            d_q * e_l + d_l * (1 + a_l),
            a_q - b_q * e_q - b_l * a_q,
            a_l - b_q * e_l - b_l * (1 + a_l),
            (e, a, d_q, d_l, b_q, b_l, averages),
        )

    def newton(self, q_d: Any, step: Any, limit: int, close: Any = _CLOSE) -> tuple[Any, Any, Any]:
        """Damped steps until one is small. It returns the last step's size too."""
        signal = self.signal.at(_SIGNAL) if self.signal else _no_penalty
        noise, chain, kit = self.noise.at(_NOISE), self._chain, self.ar.kit
        exp, done = kit.exp, kit.all
        for _ in range(limit):
            f, g, f_q, f_l, g_q, g_l, _ = chain(q_d, step, signal(q_d, step), noise)
            determinant = f_q * g_l - f_l * g_q
            d_q, d_l = (f_l * g - g_l * f) / determinant, (g_q * f - f_q * g) / determinant
            size = abs(d_q) + abs(d_l)
            damping = 1 / (1 + size * size / (16 + 3 * size))
            q_d, step = q_d * exp(d_q * damping), step * exp(d_l * damping)
            if done((size < close) | (size != size)):
                break
        return q_d, step, size

    def _bounded(self, q_d: Any, step: Any, names: tuple) -> tuple[Linearised, tuple, tuple]:
        signal = (self.signal.at(_SIGNAL, True) if self.signal else _no_penalty_bounded)(q_d, step)
        f, g, *jacobian, inner = self._chain(q_d, step, signal, self.noise.at(names, True))
        e, a, d_q, d_l, b_q, b_l, averages = inner
        eps = self.ar.kit.eps
        slip_e, slip_a = (
            (eps * signal[6] + (e - signal[0])) / e,
            (eps * signal[7] + (a - signal[1])) / a,
        )
        slip_r, slip_b = eps * averages[12] / averages[0], eps * averages[13] / averages[1]
        errors = (
            abs(d_q) * slip_e + abs(d_l) * slip_a + abs(slip_r) + 2 * abs(slip_b) + 6 * eps,
            abs(b_q) * slip_e + abs(1 - b_l) * slip_a + abs(slip_b) + 4 * eps,
        )
        return Linearised((f, g), errors, tuple(jacobian)), signal, (slip_e, slip_a, *averages)

    def linearised(self, q_d: Any, step: Any) -> Linearised:
        return self._bounded(q_d, step, _NOISE_FULL)[0]

    def kept(self, q_d: Any, step: Any) -> Any:
        """⟨ŝ′⟩ = λ_ρ/λ_σ."""
        return self.signal.at(_SIGNAL)(q_d, step)[1] if self.signal else 1

    def fields(self, q_d: Any, step: Any) -> tuple[list, list, Any]:
        """All fields after one more Newton step, bounds on their errors, and that step's size."""
        ((f, g), (slip_f, slip_g), (f_q, f_l, g_q, g_l)), signal, noise = self._bounded(
            q_d, step, _NOISE_FULL
        )
        e, a, e_q, a_q, e_l, a_l, bound_e, bound_a = signal
        (
            slip_e,
            slip_a,
            _,
            _,
            miss,
            power,
            _,
            _,
            miss_q,
            power_q,
            _,
            _,
            miss_l,
            power_l,
            _,
            _,
            bound_miss,
            bound_power,
        ) = noise
        kit, eps, alpha = self.ar.kit, self.ar.kit.eps, self.alpha
        inverse = 1 / (f_q * g_l - f_l * g_q)
        d_q, d_l = (f_l * g - g_l * f) * inverse, (g_q * f - f_q * g) * inverse
        size, inverse = abs(d_q) + abs(d_l), abs(inverse)
        # What the step leaves is of second order. The first derivatives set the scale of the second.
        steep = 1 + abs(f_q) + abs(f_l) + abs(g_q) + abs(g_l) + abs(a_l) / (a + self.floor)
        left = 4 * (size * steep) ** 2
        slip_f, slip_g = slip_f + left, slip_g + left
        slip_q = (abs(g_l) * slip_f + abs(f_l) * slip_g) * inverse + left + 2 * eps
        slip_l = (abs(g_q) * slip_f + abs(f_q) * slip_g) * inverse + left + 2 * eps
        move_e, move_a = e_q * d_q + e_l * d_l, a_q * d_q + a_l * d_l
        error_e = eps * bound_e + abs(e_q) * slip_q + abs(e_l) * slip_l + left * e
        error_a = eps * bound_a + abs(a_q) * slip_q + abs(a_l) * slip_l
        floored_e, floored_a = e + self.floor**3 * q_d, a + self.floor
        d_e, d_rho = move_e / floored_e, d_l + move_a / floored_a
        slip_e, slip_rho = slip_e + error_e / floored_e, slip_a + slip_l + error_a / floored_a
        q_s, a, q_d, step = e + move_e, a + move_a, q_d + q_d * d_q, step + step * d_l
        # While ⟨ε̂′⟩ is near 1, Stein's lemma gives q_ε from the other fields, floors or not.
        b, feedback = a / alpha, a * a * q_d / alpha
        by_stein = error_e + feedback * slip_q + 2 * (q_s + a * q_d) * error_a / alpha
        q_eps = kit.where(
            b < 0.25, q_s * (1 - 2 * b) + feedback, miss + miss_q * d_e + miss_l * d_rho
        )
        error_eps = kit.where(
            b < 0.25, by_stein, eps * bound_miss + abs(miss_q) * slip_e + abs(miss_l) * slip_rho
        )
        power, error_power = (
            power + power_q * d_e + power_l * d_rho,
            eps * bound_power + abs(power_q) * slip_e + abs(power_l) * slip_rho,
        )
        values = [q_s, q_d, step * a, step, q_eps, power]
        errors = [
            error_e,
            q_d * slip_q,
            step * (error_a + a * slip_l),
            step * slip_l,
            error_eps,
            error_power,
        ]
        return *self.completed(values, errors), size

    def completed(self, values: list, errors: list) -> tuple[list, list]:
        """Add the generalisation error and the unexplained variance to the first six fields."""
        where, q_s, error = self.ar.kit.where, values[0], errors[0]
        noise, slip = second_moment(self.noise.law)
        heavy = (noise == math.inf) & (slip == 0)
        values[5], errors[5] = where(heavy, math.inf, values[5]), where(heavy, 0, errors[5])
        values.append(q_s + noise)
        errors.append(where(heavy, 0, error + slip))
        if self.prior:
            signal, slip = second_moment(self.prior)
            signal = where(
                signal > 0, signal, math.inf
            )  # `Solution` marks the ratio to 0 undefined
            values.append(q_s / signal)
            errors.append((error + slip * values[-1]) / signal)
        return values, errors
