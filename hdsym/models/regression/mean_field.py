"""The mean-field equations (17)-(18) in numbers: Newton's method, and the error of its answer.

The unknowns are q_d and λ_σ, in their logarithms. `linearisation.py` has the equations, and this
file feeds them with the averages of the two sides and follows their errors.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from hdsym.laws.bound import BoundLaw
from hdsym.laws.expectation import second_moment
from hdsym.models.regression.linearisation import in_logarithms
from hdsym.models.regression.sides import Side
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.inputs import difference
from hdsym.solvers.positive import moves, newton, spreads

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
CLOSE = 1e-4  # a step this small leaves an error that `fields` removes to first order
_ROUNDINGS = 6, 4  # in forming the residuals of (17) and (18) from the averages
_FLOOR = 1e-4  # of the tolerance: see `System.floor`
_NEAR_ONE = 0.05  # of α − 1, where the plain residuals lose more than a digit
_STEIN_BELOW = 0.25  # of ⟨R′⟩: then 1 − 2⟨R′⟩ does not cancel
# Stand-ins for 0 in the first guess, which keep its quotients finite.
_NO_VARIANCE, _NO_CURVATURE = 1e-200, 1e-30


class Setting(NamedTuple):
    """A problem with its estimator."""

    alpha: Any
    noise: Any
    signal: Any
    loss: Any
    penalty: Any
    method: str | None


class Mean(NamedTuple):
    """An average, its derivatives by the logarithms of its smoothing and its step, and its error.

    The error is in units of the arithmetic's rounding.
    """

    value: Any
    by_q: Any
    by_step: Any
    error: Any


class Chained(NamedTuple):
    """The residuals and their Jacobian, with q_s and ⟨ŝ′⟩ above their floors.

    `arguments` are those of the kernels in `linearisation.py`.
    """

    residuals: tuple
    jacobian: tuple
    q_s: Any
    kept: Any
    arguments: tuple

    def responses(self) -> tuple[tuple, tuple]:
        """For each residual, its derivatives by the logarithms of `statement.Means`."""
        flat = in_logarithms().responses(*self.arguments)
        return flat[:4], flat[4:]


class Linearised(NamedTuple):
    """The two residuals, their errors, and their derivatives by log q_d and log λ_σ."""

    residuals: tuple
    errors: tuple
    jacobian: tuple


class Evaluated(NamedTuple):
    """The equations at a point with all their averages, and the relative errors of the signal's."""

    point: Linearised
    chained: Chained
    signal: list[Mean]
    noise: list[Mean]
    signal_errors: tuple


class Fields(NamedTuple):
    """The values of the `FIELDS`, their errors, and the size of the Newton step that gave them."""

    values: list
    errors: list
    size: Any


def no_penalty(q: Any, step: Any) -> tuple:
    """What `Side.at` would give for the signal: an error of q and a slope of 1."""
    return q, 1, q, 0, 0, 0


def _means(rows: Sequence) -> list[Mean]:
    """The averages in what `Side.at` gives with bounds."""
    count = len(rows) // len(Mean._fields)
    return [Mean(*rows[i::count]) for i in range(count)]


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
        self.floor = ar.tolerance * _FLOOR * self.alpha / (1 + self.alpha)
        self.log, self.guess = ar.kit.log, self._guess()
        self.usual_step = self.guess[1]
        self.near_one = not ar.sweep and abs(self.alpha - 1) < _NEAR_ONE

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
        """The ridge problem with the same curvatures at the laws' scales.

        The limits in it only keep the start finite where that problem is degenerate.
        """
        alpha, kit, noise = self.alpha, self.ar.kit, self.noise.law.size()
        if not self.signal:
            excess = abs(alpha - 1) + _NO_CURVATURE
            q_d = (noise + _NO_VARIANCE) / excess
            stiffness = self.noise.curve.stiffness(kit.sqrt(q_d + noise)) + _NO_CURVATURE
            return q_d, 1 / (kit.where(excess > 0.3, excess, 0.3) * stiffness)
        signal = self.prior.size()
        penalty = self.signal.curve.stiffness(kit.sqrt(signal + noise / alpha + _NO_VARIANCE))
        loss = self.noise.curve.stiffness(kit.sqrt(noise + signal / (1 + alpha) + _NO_VARIANCE))
        loss = kit.where(loss > 0, loss, 100 * penalty + _NO_CURVATURE)
        gamma = kit.where(penalty > 0, penalty / loss, 0.1)
        middle = 1 + alpha + gamma
        root = kit.sqrt((alpha + gamma - 1) ** 2 + 4 * gamma)
        kept = 2 * alpha / (middle + root)
        lost = kit.where(kept < 0.99, 1 - kept, gamma / (root + gamma))
        q_d = (noise + signal * lost * lost + _NO_VARIANCE) / (
            abs(alpha - kept * kept) + 1e-12 * alpha
        )
        return q_d, lost / (kept * gamma * loss)

    def chained(self, q_d: Any, step: Any, signal: Sequence, noise: Callable) -> Chained:
        """The equations, given the signal's averages and the function that gives the noise's."""
        handed_on, equations, _ = in_logarithms()
        error, kept, error_q, kept_q, error_step, kept_step = signal[:6]
        floor = self.floor / (1 + step / self.usual_step)
        error, kept = error + floor * floor * floor * q_d, kept + floor
        rest, lost, rest_q, lost_q, rest_step, lost_step = noise(*handed_on(step, error, kept))[:6]
        arguments = (
            *(self.alpha, q_d, step),
            *(error, error_q / error, error_step / error),
            *(kept, kept_q / kept, kept_step / kept),
            *(rest, rest_q / rest, rest_step / rest),
            *(lost, lost_q / lost, lost_step / lost),
        )
        results = equations(*arguments)
        residuals = self.log(results[0] / results[1]), self.log(results[2] / results[3])
        return Chained(residuals, results[4:], error, kept, arguments)

    def newton(self, q_d: Any, step: Any, limit: int, close: Any = CLOSE) -> tuple[Any, Any, Any]:
        """q_d and λ_σ after damped steps until one is small, and the last step's size."""
        signal = self.signal.at(_SIGNAL) if self.signal else no_penalty
        noise = self.noise.at(_NOISE)
        margin = None if self.signal or limit == 1 else self.log(self.alpha)

        def function(q_d: Any, step: Any) -> tuple:
            residuals, jacobian = self.chained(q_d, step, signal(q_d, step), noise)[:2]
            if margin is not None:  # both residuals level off at −log α, which this undoes
                residuals = tuple((r + margin) * self.log(abs(r / margin + 1)) for r in residuals)
            return residuals, jacobian

        (q_d, step), size = newton(self.ar.kit, function, (q_d, step), limit, close)
        return q_d, step, size

    def evaluated(self, q_d: Any, step: Any, floors: bool = True) -> Evaluated:
        """The equations with the errors of rounding, of quadrature, and of the `floors`."""
        rows = (
            self.signal.at(_SIGNAL, True)(q_d, step)
            if self.signal
            else (*no_penalty(q_d, step), 0, 0)
        )
        signal, eps = _means(rows), self.ar.kit.eps
        noise: list[Mean] = []

        def needed(q_s: Any, lambda_rho: Any) -> list:
            noise.extend(_means(self.noise.at(_NOISE_FULL, True)(q_s, lambda_rho)))
            return [entry for pair in zip(*noise[:2], strict=True) for entry in pair]

        chained = self.chained(q_d, step, rows, needed)
        signal_errors = tuple(
            (eps * mean.error + floors * (floored - mean.value)) / floored
            for mean, floored in zip(signal, (chained.q_s, chained.kept), strict=True)
        )
        residuals: Sequence = chained.residuals
        responses = chained.responses()
        if self.near_one and noise[1].value > 0.5 < chained.kept:
            *residuals, own_17, own_18 = self._from_complements(q_d, step, *chained[2:4])
            # That form has its own errors. The signal's act only through the noise's arguments.
            rates = (responses[0][0] - 1, responses[0][1]), (responses[1][0], responses[1][1] - 1)
            errors = _carried((own_17, own_18), rates, signal_errors)
        else:
            noise_errors = [eps * abs(mean.error / mean.value) for mean in noise[:2]]
            own = [count * eps for count in _ROUNDINGS]
            errors = _carried(own, responses, (*signal_errors, *noise_errors))
        point = Linearised(tuple(residuals), errors, chained.jacobian)
        return Evaluated(point, chained, signal, noise, signal_errors)

    def _from_complements(self, q_d: Any, step: Any, q_s: Any, kept: Any) -> tuple:
        """The residuals and their errors, in a form that keeps its digits near α = 1.

        There both ⟨R′⟩ of the noise and ⟨P′⟩ of the signal are near 1. By Stein's lemma
        ⟨R²⟩ − q⟨R′⟩² = ⟨(P − u)²⟩ − q⟨P′⟩², so each side is known from its small averages.
        """
        log1p, eps = self.ar.kit.Log1p, self.ar.kit.eps

        def logs(side: Side, names: tuple, q: Any, step: Any) -> tuple:
            square, slope, *_, square_error, slope_error = side.at(names, True)(q, step)
            excess = (square / q - slope * slope) / (1 - slope) ** 2
            error = eps * ((square_error + square) / q + slope_error + slope) / (1 - slope) ** 2
            return log1p(excess), log1p(-slope), error

        log_alpha = log1p(self.ar.number(difference(self.ar.pick(self.setting.alpha), 1)))
        noise = logs(self.noise, _SIGNAL, q_s, step * kept)
        signal = logs(self.signal, _NOISE, q_d, step) if self.signal else (0, 0, 0)
        error = noise[2] + signal[2] + 4 * eps * abs(log_alpha)
        f = noise[0] + signal[0] + 2 * signal[1] - log_alpha
        return f, signal[1] - noise[1] - log_alpha, 2 * error, error

    def linearised(self, q_d: Any, step: Any) -> Linearised:
        """The residuals, with the errors of rounding and quadrature."""
        return self.evaluated(q_d, step, floors=False).point

    def kept(self, q_d: Any, step: Any) -> Any:
        """⟨ŝ′⟩ = λ_ρ/λ_σ."""
        return self.signal.at(_SIGNAL)(q_d, step)[1] if self.signal else 1

    def fields(self, q_d: Any, step: Any) -> Fields:
        """All fields after one more Newton step."""
        point, chained, signal, noise, signal_errors = self.evaluated(q_d, step)
        where, eps, alpha = self.ar.kit.where, self.ar.kit.eps, self.alpha
        move_q, move_step = moves(point.jacobian, point.residuals)
        size = abs(move_q) + abs(move_step)
        # The step leaves an error of second order, whose scale the first derivatives set.
        left = 4 * (size * sum(map(abs, point.jacobian), 1)) ** 2
        off_q, off_step = (
            spread + left + 2 * eps
            for spread in spreads(point.jacobian, [error + left for error in point.errors])
        )

        def moved(mean: Mean, changes: tuple, errors: tuple) -> tuple[Any, Any]:
            """An average and its error, given those of the logarithms of its arguments."""
            change = mean.by_q * changes[0] + mean.by_step * changes[1]
            second = change * change / where(mean.value > 0, mean.value, 1) + left * abs(mean.value)
            carried = abs(mean.by_q) * errors[0] + abs(mean.by_step) * errors[1]
            return mean.value + change, eps * mean.error + carried + second

        (q_s, q_s_error), (kept, kept_error) = (
            moved(mean, (move_q, move_step), (off_q, off_step)) for mean in signal
        )
        move_q_s, move_kept = (
            (mean.by_q * move_q + mean.by_step * move_step) / floored
            for mean, floored in zip(signal, (chained.q_s, chained.kept), strict=True)
        )
        noise_moves = move_q_s, move_step + move_kept
        noise_errors = (
            signal_errors[0] + q_s_error / chained.q_s,
            signal_errors[1] + off_step + kept_error / chained.kept,
        )
        (miss, miss_error), (power, power_error) = (
            moved(mean, noise_moves, noise_errors) for mean in noise[2:]
        )
        q_d, step = q_d + q_d * move_q, step + step * move_step
        # While ⟨ε̂′⟩ is near 1, Stein's lemma gives q_ε from the other fields, floors or not.
        lost = kept / alpha
        feedback, by_stein = lost * kept * q_d, lost < _STEIN_BELOW
        stein_error = q_s_error + feedback * off_q + 2 * (q_s + kept * q_d) * kept_error / alpha
        q_eps = where(by_stein, q_s * (1 - 2 * lost) + feedback, miss)
        values = [q_s, q_d, step * kept, step, q_eps, power]
        errors = [q_s_error, q_d * off_q, step * (kept_error + kept * off_step), step * off_step]
        errors += [where(by_stein, stein_error, miss_error), power_error]
        return Fields(*self.completed(values, errors), size)

    def completed(self, values: list, errors: list) -> tuple[list, list]:
        return completed(values, errors, self.noise.law, self.prior)


def _carried(own: Sequence, rates: Sequence[Sequence], errors: Sequence) -> tuple:
    """Each residual's own error, plus those of the averages times its rates of change by them."""
    return tuple(
        sum((abs(rate) * error for rate, error in zip(row, errors, strict=True)), start)
        for start, row in zip(own, rates, strict=True)
    )


def completed(
    values: list, errors: list, law: BoundLaw, prior: BoundLaw | None
) -> tuple[list, list]:
    """Add the generalisation error and the unexplained variance to the first six fields."""
    where, q_s, error = law.ar.kit.where, values[0], errors[0]
    noise, moment_error = second_moment(law)
    heavy = (noise == math.inf) & (moment_error == 0)
    values[5], errors[5] = where(heavy, math.inf, values[5]), where(heavy, 0, errors[5])
    values.append(q_s + noise)
    errors.append(where(heavy, 0, error + moment_error))
    if prior:
        signal, moment_error = second_moment(prior)
        ratio = q_s / where(signal > 0, signal, 1)
        values.append(where((signal == 0) & (q_s > 0), math.inf, ratio))
        errors.append((error + moment_error * ratio) / where(signal > 0, signal, 1))
    return values, errors
