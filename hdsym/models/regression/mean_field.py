"""The mean-field equations (17)-(18) in numbers: Newton's method, and the error of its answer.

The unknowns are q_d and λ_σ, in their logarithms. `linearisation.py` has the equations, and this
file feeds them with the averages of the two sides and follows their errors.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from hdsym.convex.function import ConvexFunction
from hdsym.laws.bound import BoundLaw
from hdsym.laws.expectation import second_moment
from hdsym.laws.law import Law
from hdsym.models.regression.linearisation import in_logarithms
from hdsym.models.regression.near_one import NEAR_ONE, from_complements
from hdsym.models.regression.sides import (
    NOISE_MEANS,
    SIGNAL_MEANS,
    Averages,
    Mean,
    Side,
    no_penalty,
)
from hdsym.models.regression.spread_side import SpreadSide, signal_side
from hdsym.models.regression.start import first_guess
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.inputs import Value, difference
from hdsym.solvers.positive import Linearised, Step, newton, spreads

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
_NOISE_FULL = (*NOISE_MEANS, "error", "power")  # with q_ε and the training error
_INTEGRAL_COST, _DIGITS_COST = 60, 25  # how much dearer quadrature and many digits are
_DIGITS_SCALE, _DIGITS_POWER = 100, 1.5  # beyond 100 digits, the cost grows as that of a product
CLOSE = 1e-4  # a step this small leaves an error that `fields` removes to first order
_ROUNDINGS = 6, 4  # in forming the residuals of (17) and (18) from the averages
_FLOOR = 1e-4  # of the tolerance: see `System.floor`
_STEIN_BELOW = 0.25  # of ⟨R′⟩: then 1 − 2⟨R′⟩ does not cancel


class Setting(NamedTuple):
    """A problem with its estimator.

    With `features`, the equations are those of `spread_side.py`: their q_s is the error of a
    prediction, and `alpha` counts only the features that vary. `aim` is the error that a search
    looks at: that one, or "miss" for the error of a coefficient.
    """

    alpha: Value
    noise: Law
    signal: Any  # a Law, or None
    loss: ConvexFunction
    penalty: Any  # a ConvexFunction, or None
    method: str | None
    features: Any = None  # the `Features` under a covariance
    aim: str = "error"


class Chained(NamedTuple):
    """The residuals and their Jacobian, with q_s and ⟨ŝ′⟩ above their floors.

    `signal` and `noise` are the averages of the two sides, and `arguments` those of the kernels
    in `linearisation.py`.
    """

    residuals: tuple
    jacobian: tuple
    q_s: Any
    kept: Any
    signal: Sequence[Mean]
    noise: Sequence[Mean]
    arguments: tuple

    def responses(self) -> tuple[tuple, tuple]:
        """For each residual, its derivatives by the logarithms of `statement.Means`."""
        flat = in_logarithms().responses(*self.arguments)
        return flat[:4], flat[4:]


class Evaluated(NamedTuple):
    """The equations at a point with all their averages, and the relative errors of the signal's."""

    residuals: Sequence
    errors: Sequence
    jacobian: Sequence
    chained: Chained
    signal_errors: tuple


class Fields(NamedTuple):
    """The values of the `FIELDS`, and their errors."""

    values: list
    errors: list


class System:
    """The equations of a setting, in one arithmetic."""

    def __init__(
        self, setting: Setting, ar: Arithmetic, sides: Sequence[Side] = (), usual_step: Any = None
    ) -> None:
        """`sides` are the noise's and, with a penalty, the signal's, if they are already made.

        `usual_step` is a step no longer than the solution's. By default it is the first guess.
        """
        alpha, noise, signal, loss, penalty, method, features, _ = self.setting = setting
        self.ar, self.alpha = ar, ar.number(alpha)
        self.in_floats = ar.kit.dtype is float
        self.noise = sides[0] if sides else Side(noise.bind(ar), loss.bind(ar), method)
        self.signal = penalty and (
            sides[1] if sides else signal_side(features, signal.bind(ar), penalty.bind(ar), method)
        )
        if self.signal and self.signal.method != self.noise.method and self.in_floats:
            self.noise.widen()
            self.signal.widen()
        # A penalty may pin the estimate so firmly that ⟨ŝ′⟩ and q_s vanish. Floors far below
        # the tolerance keep their logarithms finite, and count as errors.
        self.floor = ar.tolerance * _FLOOR * self.alpha / (1 + self.alpha)
        self.log = ar.kit.log
        self.guess = None if usual_step else self._guessed()
        self.usual_step = self.guess[1] if self.guess else usual_step
        self.near_one = not ar.sweep and abs(self.alpha - 1) < NEAR_ONE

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
        growth = 1 + (self.ar.kit.digits / _DIGITS_SCALE) ** _DIGITS_POWER
        digits = 1 if self.in_floats else _DIGITS_COST * growth
        return digits * (1 if self.method == "formula" else _INTEGRAL_COST)

    def start(self) -> tuple[Any, Any]:
        """A first guess of q_d and λ_σ."""
        return self.guess or self._guessed()

    def _guessed(self) -> tuple[Any, Any]:
        plain = self.signal.whitened() if isinstance(self.signal, SpreadSide) else self.signal
        return first_guess(self.alpha, self.noise, plain)

    def signal_means(self, bounds: bool = False) -> Averages:
        """⟨(ŝ − s)²⟩ and ⟨ŝ′⟩ as a function of q_d and λ_σ, with or without a penalty."""
        return self.signal.at(SIGNAL_MEANS, bounds) if self.signal else no_penalty

    def aimed(self, at: Evaluated, q_d: Any, step: Any) -> Mean:
        """The setting's `aim`, where the equations have been evaluated."""
        if self.setting.aim == "error":
            return at.chained.signal[0]
        return self.signal.at((self.setting.aim, "kept"), True)(q_d, step)[0]

    def chained(self, q_d: Any, step: Any, of_signal: Averages, of_noise: Averages) -> Chained:
        """The equations, given the functions that give the averages of each side."""
        handed_on, equations, _ = in_logarithms()
        miss, slope = signal = of_signal(q_d, step)
        floor = self.floor / (1 + step / self.usual_step)
        q_s, kept = miss.value + floor * floor * floor * q_d, slope.value + floor
        noise = of_noise(*handed_on(step, q_s, kept))
        rest, lost = noise[:2]
        arguments = (
            *(self.alpha, q_d, step),
            *(q_s, miss.by_q / q_s, miss.by_step / q_s),
            *(kept, slope.by_q / kept, slope.by_step / kept),
            *(rest.value, rest.by_q / rest.value, rest.by_step / rest.value),
            *(lost.value, lost.by_q / lost.value, lost.by_step / lost.value),
        )
        results = equations(*arguments)
        residuals = self.log(results[0] / results[1]), self.log(results[2] / results[3])
        return Chained(residuals, results[4:], q_s, kept, signal, noise, arguments)

    def newton(self, q_d: Any, step: Any, limit: int, close: Any = CLOSE) -> tuple[Any, Any, Any]:
        """q_d and λ_σ after damped steps until one is small, and the last step's size."""
        signal, noise = self.signal_means(), self.noise.at(NOISE_MEANS)
        unpenalised = not self.signal and limit > 1

        def function(q_d: Any, step: Any) -> tuple:
            residuals, jacobian = self.chained(q_d, step, signal, noise)[:2]
            return [*map(self._straightened, residuals)] if unpenalised else residuals, jacobian

        (q_d, step), size = newton(self.ar.kit, function, (q_d, step), limit, close)
        return q_d, step, size

    def _straightened(self, residual: Any) -> Any:
        """Without a penalty, a residual r in the form that gives the best step.

        Each equation says that some α·exp(r) − 1, which is positive, equals α − 1. For least
        squares the logarithm of that is linear in the unknowns', and r levels off at −log α.
        """
        excess = self.ar.kit.Expm1(residual + self.log(self.alpha))
        return excess / (1 + excess) * self.log(abs(excess / (self.alpha - 1)))

    def evaluated(self, q_d: Any, step: Any, floors: bool = True) -> Evaluated:
        """The equations with the errors of rounding, of quadrature, and of the `floors`."""
        chained = self.chained(q_d, step, self.signal_means(True), self.noise.at(_NOISE_FULL, True))
        signal, (rest, lost), eps = chained.signal, chained.noise[:2], self.ar.kit.eps
        signal_errors = tuple(
            (eps * mean.error + floors * (floored - mean.value)) / floored
            for mean, floored in zip(signal, (chained.q_s, chained.kept), strict=True)
        )
        residuals: Sequence = chained.residuals
        responses = chained.responses()
        if self.near_one and lost.value > 0.5 < chained.kept:
            excess = self.ar.number(difference(self.ar.pick(self.setting.alpha), 1))
            handed_on = chained.q_s, step * chained.kept
            residuals, own = from_complements(
                excess, self.noise, handed_on, self.signal, (q_d, step)
            )
            # That form has its own errors. The signal's act only through the noise's arguments.
            rates = (responses[0][0] - 1, responses[0][1]), (responses[1][0], responses[1][1] - 1)
            errors = _carried(own, rates, signal_errors)
        else:
            noise_errors = [eps * abs(mean.error / mean.value) for mean in (rest, lost)]
            own = [count * eps for count in _ROUNDINGS]
            errors = _carried(own, responses, (*signal_errors, *noise_errors))
        return Evaluated(residuals, errors, chained.jacobian, chained, signal_errors)

    def linearised(self, q_d: Any, step: Any) -> Linearised:
        """The residuals, with the errors of rounding and quadrature."""
        at = self.evaluated(q_d, step, floors=False)
        return Linearised(at.residuals, at.errors, at.jacobian)

    def fields(self, last: Step[Evaluated]) -> Fields:
        """All fields at the end of a Newton step, to first order in it."""
        (q_d, step), point, (move_q, move_step), size, _ = last
        chained, signal_errors = point.chained, point.signal_errors
        signal, noise = chained.signal, chained.noise
        where, eps, alpha = self.ar.kit.where, self.ar.kit.eps, self.alpha
        # The step leaves an error of second order, whose scale the first derivatives set.
        left = 4 * (size * sum(map(abs, point.jacobian), 1)) ** 2
        log_q_error, log_step_error = (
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
            moved(mean, (move_q, move_step), (log_q_error, log_step_error)) for mean in signal
        )
        move_q_s, move_kept = (
            (mean.by_q * move_q + mean.by_step * move_step) / floored
            for mean, floored in zip(signal, (chained.q_s, chained.kept), strict=True)
        )
        noise_moves = move_q_s, move_step + move_kept
        noise_errors = (
            signal_errors[0] + q_s_error / chained.q_s,
            signal_errors[1] + log_step_error + kept_error / chained.kept,
        )
        (miss, miss_error), (power, power_error) = (
            moved(mean, noise_moves, noise_errors) for mean in noise[2:]
        )
        q_d, step = q_d + q_d * move_q, step + step * move_step
        # While ⟨ε̂′⟩ is near 1, Stein's lemma gives q_ε from the other fields, floors or not.
        lost = kept / alpha
        feedback, by_stein = lost * kept * q_d, lost < _STEIN_BELOW
        stein_error = (
            q_s_error + feedback * log_q_error + 2 * (q_s + kept * q_d) * kept_error / alpha
        )
        q_eps = where(by_stein, q_s * (1 - 2 * lost) + feedback, miss)
        values = [q_s, q_d, step * kept, step, q_eps, power]
        errors = [
            q_s_error,
            q_d * log_q_error,
            step * (kept_error + kept * log_step_error),
            step * log_step_error,
        ]
        errors += [where(by_stein, stein_error, miss_error), power_error]
        return self.completed(values, errors)

    def completed(self, values: list, errors: list) -> Fields:
        signal = self.setting.signal
        prior = self.signal.law if self.signal else signal and signal.bind(self.ar)
        return Fields(*completed(values, errors, self.noise.law, prior))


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
