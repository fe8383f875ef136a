"""The mean-field equations (17)-(18) in numbers: Newton's method, and the error of its answer.

The unknowns are q_d and λ_σ. The signal's side turns them into q_s and λ_ρ, and the noise's side
must turn those back. Everything is done in logarithms, so units do not matter.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from hdsym.laws.bound import BoundLaw
from hdsym.laws.expectation import second_moment
from hdsym.models.regression.sides import Side
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.inputs import difference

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
_SIGNAL, _NOISE = ("error", "kept"), ("rest", "lost")
_NOISE_FULL = (*_NOISE, "error", "power")
_INTEGRAL_COST, _DIGITS_COST = 60, 25  # how much dearer quadrature and many digits are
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

    def __init__(self, setting: Setting, ar: Arithmetic, laws: Sequence = ()) -> None:
        """`laws` are the noise and the signal, if they are already bound."""
        alpha, noise, signal, loss, penalty, method = self.setting = setting
        self.ar, self.alpha = ar, ar.number(alpha)
        self.noise = Side(laws[0] if laws else noise.bind(ar), loss.bind(ar), method)
        self.prior = signal and (laws[1] if laws else signal.bind(ar))
        self.signal = penalty and Side(self.prior, penalty.bind(ar), method)
        if self.signal and self.signal.method != self.noise.method and ar.kit.lazy:
            self.noise.widen()
            self.signal.widen()
        # A penalty may pin the estimate so firmly that ⟨ŝ′⟩ and q_s vanish. Floors far below
        # the tolerance keep their logarithms finite, and count as errors.
        self.floor = ar.tolerance * 1e-4 * self.alpha / (1 + self.alpha)
        self.log, self.guess = ar.kit.log, self._guess()
        self.usual_step = self.guess[1]
        self.near_one = not ar.sweep and abs(self.alpha - 1) < 0.05

    @property
    def method(self) -> str:
        return (
            self.noise.method
            if not self.signal or self.signal.method == "formula"
            else "quadrature"
        )

    @property
    def cost(self) -> float:
        """The work of one evaluation, in units of one by formulas in floats, about 0.1 ms."""
        digits = 1 if self.ar.kit.tiny else _DIGITS_COST * (1 + (self.ar.kit.digits / 100) ** 1.5)
        return digits * (1 if self.method == "formula" else _INTEGRAL_COST)

    def start(self) -> tuple[Any, Any]:
        """A first guess of q_d and λ_σ."""
        return self.guess

    def _guess(self) -> tuple[Any, Any]:
        """The ridge problem with the same curvatures at the laws' scales."""
        alpha, kit, noise = self.alpha, self.ar.kit, self.noise.law.size()
        if not self.signal:
            excess = abs(alpha - 1) + 1e-30
            q_d = (noise + 1e-200) / excess
            stiffness = self.noise.curve.stiffness(kit.sqrt(q_d + noise)) + 1e-30
            return q_d, 1 / (kit.where(excess > 0.3, excess, 0.3) * stiffness)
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
        e, a, e_q, a_q, e_l, a_l = signal
        floor = self.floor / (1 + step / self.usual_step)
        e, a = e + floor * floor * floor * q_d, a + floor
        e_q, e_l, a_q, a_l = e_q / e, e_l / e, a_q / a, a_l / a
        r, b, r_q, b_q, r_l, b_l = noise(e, step * a)
        b_q, b_l, ratio, log = b_q / b, b_l / b, self.alpha * b, self.log
        d_q, d_l = r_q / r - 2 * b_q, r_l / r - 2 * b_l
        return (
            log(r / (ratio * b * q_d)),  # (17)
            log(a / ratio),  # (18)
            d_q * e_q + d_l * a_q - 1,
            d_q * e_l + d_l * (1 + a_l),
            a_q - b_q * e_q - b_l * a_q,
            a_l - b_q * e_l - b_l * (1 + a_l),
            (e, a, d_q, d_l, b_q, b_l),
        )

    def newton(self, q_d: Any, step: Any, limit: int, close: Any = _CLOSE) -> tuple[Any, Any, Any]:
        """Damped steps until one is small. It returns the last step's size too."""
        signal = self.signal.at(_SIGNAL) if self.signal else _no_penalty
        noise, chain, kit = self.noise.at(_NOISE), self._chain, self.ar.kit
        exp, done = kit.exp, kit.all
        margin = None if self.signal or limit == 1 else self.log(self.alpha)

        def advance(q_d: Any, step: Any, _: Any) -> tuple:
            f, g, f_q, f_l, g_q, g_l, _ = chain(q_d, step, signal(q_d, step), noise)
            if margin is not None:  # both residuals level off at −log α, which this undoes
                f, g = ((r + margin) * self.log(abs(r / margin + 1)) for r in (f, g))
            determinant = f_q * g_l - f_l * g_q
            d_q, d_l = (f_l * g - g_l * f) / determinant, (g_q * f - f_q * g) / determinant
            size = abs(d_q) + abs(d_l)
            damping = 1 / (1 + size * size / (16 + 3 * size))
            q_d, step = q_d * exp(d_q * damping), step * exp(d_l * damping)
            return q_d, step, size, done((size < close) | (size != size))

        q_d, step, size = kit.iterate(advance, (q_d, step, 0), limit)
        return q_d, step, size

    def _bounded(self, q_d: Any, step: Any, floors: bool) -> tuple[Linearised, tuple, tuple]:
        """The residuals with their errors, and the averages of both sides."""
        signal = (self.signal.at(_SIGNAL, True) if self.signal else _no_penalty_bounded)(q_d, step)
        full, eps = self.noise.at(_NOISE_FULL, True), self.ar.kit.eps
        noise: list = []

        def needed(q_s: Any, lambda_rho: Any) -> list:
            noise.extend(full(q_s, lambda_rho))
            return noise[0:2] + noise[4:6] + noise[8:10]

        f, g, *jacobian, (e, a, d_q, d_l, b_q, b_l) = self._chain(q_d, step, signal[:6], needed)
        slip_e = (eps * signal[6] + floors * (e - signal[0])) / e
        slip_a = (eps * signal[7] + floors * (a - signal[1])) / a
        slip_r, slip_b = eps * abs(noise[12] / noise[0]), eps * abs(noise[13] / noise[1])
        slip_f = abs(d_q) * slip_e + abs(d_l) * slip_a + slip_r + 2 * slip_b + 6 * eps
        slip_g = abs(b_q) * slip_e + abs(1 - b_l) * slip_a + slip_b + 4 * eps
        if self.near_one and noise[1] > 0.5 < a:
            f, g, slip_f, slip_g = self._from_complements(q_d, step, e, a)
            slip_f += abs(d_q - 1) * slip_e + abs(d_l) * slip_a
            slip_g += abs(b_q) * slip_e + abs(b_l) * slip_a
        point = Linearised((f, g), (slip_f, slip_g), tuple(jacobian))
        return point, signal, (e, a, slip_e, slip_a, noise[2::4], noise[3::4])

    def _from_complements(self, q_d: Any, step: Any, q_s: Any, kept: Any) -> tuple:
        """The residuals and their errors, in a form that keeps its digits near α = 1.

        There both ⟨R′⟩ of the noise and ⟨P′⟩ of the signal are near 1. By Stein's lemma
        ⟨R²⟩ − q⟨R′⟩² = ⟨(P − u)²⟩ − q⟨P′⟩², so each side is known from its small averages.
        """
        log1p, eps = self.ar.kit.Log1p, self.ar.kit.eps

        def logs(side: Side, names: tuple, q: Any, step: Any) -> tuple:
            square, slope, *_, slip_square, slip_slope = side.at(names, True)(q, step)
            excess = (square / q - slope * slope) / (1 - slope) ** 2
            slip = eps * ((slip_square + square) / q + slip_slope + slope) / (1 - slope) ** 2
            return log1p(excess), log1p(-slope), slip

        log_alpha = log1p(self.ar.number(difference(self.ar.pick(self.setting.alpha), 1)))
        noise = logs(self.noise, _SIGNAL, q_s, step * kept)
        signal = logs(self.signal, _NOISE, q_d, step) if self.signal else (0, 0, 0)
        slip = noise[2] + signal[2] + 4 * eps * abs(log_alpha)
        f = noise[0] + signal[0] + 2 * signal[1] - log_alpha
        return f, signal[1] - noise[1] - log_alpha, 2 * slip, slip

    def linearised(self, q_d: Any, step: Any) -> Linearised:
        """The residuals, with the errors of rounding and quadrature."""
        return self._bounded(q_d, step, False)[0]

    def kept(self, q_d: Any, step: Any) -> Any:
        """⟨ŝ′⟩ = λ_ρ/λ_σ."""
        return self.signal.at(_SIGNAL)(q_d, step)[1] if self.signal else 1

    def fields(self, q_d: Any, step: Any) -> tuple[list, list, Any]:
        """All fields after one more Newton step, bounds on their errors, and that step's size."""
        point, signal, noise = self._bounded(q_d, step, True)
        (f, g), (slip_f, slip_g), (f_q, f_l, g_q, g_l) = point
        e, a, e_q, a_q, e_l, a_l, bound_e, bound_a = signal
        floored_e, floored_a, slip_e, slip_a, miss, power = noise
        where, eps, alpha = self.ar.kit.where, self.ar.kit.eps, self.alpha
        inverse = 1 / (f_q * g_l - f_l * g_q)
        d_q, d_l = (f_l * g - g_l * f) * inverse, (g_q * f - f_q * g) * inverse
        size, inverse = abs(d_q) + abs(d_l), abs(inverse)
        # The step leaves an error of second order, whose scale the first derivatives set.
        steep = 1 + abs(f_q) + abs(f_l) + abs(g_q) + abs(g_l)
        left = 4 * (size * steep) ** 2
        slip_f, slip_g = slip_f + left, slip_g + left
        slip_q = (abs(g_l) * slip_f + abs(f_l) * slip_g) * inverse + left + 2 * eps
        slip_l = (abs(g_q) * slip_f + abs(f_q) * slip_g) * inverse + left + 2 * eps

        def moved(average: Sequence, changes: tuple) -> tuple[Any, Any]:
            """An average after the step, and its error."""
            (value, by_q, by_step, bound), (q, step, off_q, off_step) = average, changes
            change = by_q * q + by_step * step
            second = change * change / where(value > 0, value, 1) + left * abs(value)
            return value + change, eps * bound + abs(by_q) * off_q + abs(
                by_step
            ) * off_step + second

        changes = d_q, d_l, slip_q, slip_l
        q_s, error_e = moved((e, e_q, e_l, bound_e), changes)
        kept, error_a = moved((a, a_q, a_l, bound_a), changes)
        d_e, d_a = (e_q * d_q + e_l * d_l) / floored_e, (a_q * d_q + a_l * d_l) / floored_a
        changes = (
            d_e,
            d_l + d_a,
            slip_e + error_e / floored_e,
            slip_a + slip_l + error_a / floored_a,
        )
        (miss, error_miss), (power, error_power) = moved(miss, changes), moved(power, changes)
        q_d, step = q_d + q_d * d_q, step + step * d_l
        # While ⟨ε̂′⟩ is near 1, Stein's lemma gives q_ε from the other fields, floors or not.
        b = kept / alpha
        feedback, by_stein = b * kept * q_d, b < 0.25
        error_stein = error_e + feedback * slip_q + 2 * (q_s + kept * q_d) * error_a / alpha
        q_eps = where(by_stein, q_s * (1 - 2 * b) + feedback, miss)
        values = [q_s, q_d, step * kept, step, q_eps, power]
        errors = [error_e, q_d * slip_q, step * (error_a + kept * slip_l), step * slip_l]
        errors += [where(by_stein, error_stein, error_miss), error_power]
        return *self.completed(values, errors), size

    def completed(self, values: list, errors: list) -> tuple[list, list]:
        return completed(values, errors, self.noise.law, self.prior)


def completed(
    values: list, errors: list, law: BoundLaw, prior: BoundLaw | None
) -> tuple[list, list]:
    """Add the generalisation error and the unexplained variance to the first six fields."""
    where, q_s, error = law.ar.kit.where, values[0], errors[0]
    noise, slip = second_moment(law)
    heavy = (noise == math.inf) & (slip == 0)
    values[5], errors[5] = where(heavy, math.inf, values[5]), where(heavy, 0, errors[5])
    values.append(q_s + noise)
    errors.append(where(heavy, 0, error + slip))
    if prior:
        signal, slip = second_moment(prior)
        ratio = q_s / where(signal > 0, signal, 1)
        values.append(where((signal == 0) & (q_s > 0), math.inf, ratio))
        errors.append((error + slip * ratio) / where(signal > 0, signal, 1))
    return values, errors
