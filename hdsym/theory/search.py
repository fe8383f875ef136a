"""A search for the solution of (17)-(18) that needs no good start, and finds when there is none.

For each q_d, (18) is solved for λ_σ by bracketing; q_d is then bracketed so that (17) holds. The
problem is convex, so a solution is the solution. Where λ_σ runs to 0 the constraints bind, where
it runs to ∞ the minimum is flat, and where q_d runs to 0 the signal is recovered exactly.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hdsym.errors import AccuracyError, NoSolution
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.theory.mean_field import Setting, System

_DIGITS = (None, 40, 90, 200, 500, 1200)
_RESOLUTION = 1e-9  # of a residual, near its zero


class Found(NamedTuple):
    """Logarithms of q_d and λ_σ. Under exact recovery q_d is a stand-in for 0, and λ_σ may be −∞."""

    log_q: float
    log_step: float
    recovered: bool = False


class Search:
    def __init__(self, setting: Setting, ar: Arithmetic) -> None:
        self.setting, self.ar, self.systems, self.level = setting, ar, {}, 0  # type: ignore[var-annotated]
        system = self._system(0)
        with np.errstate(all="ignore"):
            self.origin = [
                float(np.clip(np.nan_to_num(np.log(v)), -600, 600)) for v in system.start()
            ]
        numbers = [system.alpha]
        for side in filter(None, (system.noise, system.signal)):
            numbers += [
                v
                for c in side.law.components
                for v in (c.weight, c.blur, c.scale, np.max(abs(c.location)))
            ]
            numbers += [v for knot in side.curve.knots for v in knot] + list(
                getattr(side.curve, "numbers", ())
            )
        sizes = [math.log(abs(v)) for v in numbers if 0 < abs(v) < math.inf]
        # No legitimate solution lies further from the scales of the problem than this.
        self.span = (
            70 + 4 * (max(sizes) - min(sizes)) + 2 * abs(math.log(abs(system.alpha - 1) or 1))
        )
        if self.origin[0] < -400:  # no noise and no signal to set a scale
            self.origin = [0.0, 0.0]
        self.last = self.origin[1]

    def _system(self, level: int) -> System:
        if level not in self.systems:
            ar = self.ar.at(_DIGITS[level], _RESOLUTION * 1e-5)
            self.systems[level] = System(self.setting, ar)
        return self.systems[level]

    def _residual(self, which: int, log_q: float, log_step: float) -> float:
        """One residual, at whatever precision its sign needs."""
        for level in range(self.level, len(_DIGITS)):
            system = self._system(level)
            kit = system.ar.kit
            try:
                point = system.linearised(kit.exp(kit.number(log_q)), kit.exp(kit.number(log_step)))
            except (ArithmeticError, ValueError):
                continue
            value, error = float(point.residuals[which]), point.errors[which]
            if error < _RESOLUTION + abs(value) / 10 and max(point.errors) < 0.1:
                self.level = max(0, level - 1)
                return value
        raise AccuracyError(
            "The search for a solution lost all its digits. Try parameters further from a limit."
        )

    def _step(self, log_q: float) -> tuple[float, int]:
        """log λ_σ by (18), and −1 or 1 if it ran to that end of its range instead."""
        reach = self.span + abs(log_q - self.origin[0])
        ends = self.origin[1] - reach, self.origin[1] + reach
        root, end = _falling_root(lambda t: self._residual(1, log_q, t), self.last, *ends, 1e-9)
        self.last = root if not end else self.origin[1]
        return root, end

    def _excess(self, log_q: float) -> float:
        return self._residual(0, log_q, self._step(log_q)[0])

    def run(self) -> Found:
        lowest, highest = self.origin[0] - 2 * self.span, self.origin[0] + self.span
        if self._may_recover():
            self.last = self.origin[1] - self.span
            excess = self._excess(lowest)
            if abs(excess) < 10 * _RESOLUTION:
                raise AccuracyError(
                    "alpha is at the threshold of exact recovery, or too near it to tell the side. Move it a little."
                )
            if excess < 0:
                (before, end), after = self._step(lowest), self._step(lowest - 20)[0]
                if end <= 0 and after < before + 1:
                    return Found(
                        lowest, after if not end and after > before - 1e-3 else -math.inf, True
                    )
            self.last = self.origin[1]
        else:
            lowest -= 1000
        log_q, end = _falling_root(self._excess, self.origin[0], lowest, highest, 1e-8)
        log_step, step_end = self._step(log_q)
        if step_end < 0:
            raise NoSolution(
                "The estimator does not exist: no estimate meets the constraints of the loss and the penalty at this alpha. Widen them, or lower alpha."
            )
        if end > 0 or step_end > 0:
            raise NoSolution(
                "The estimator does not exist or is not unique: at this alpha the loss and the penalty do not hold the estimate in every direction. Raise alpha, or add a quadratic penalty."
            )
        if end < 0:
            raise AccuracyError(
                "The error is too near 0 to find. Try parameters further from a limit."
            )
        return Found(log_q, log_step)

    def _may_recover(self) -> bool:
        """Exact recovery needs noise on a kink of the loss, or no pull from either function."""
        system = self._system(0)
        noise = system.noise
        kinks = [at for at, left, right in noise.curve.knots if left < right]
        if any(np.isin(c.location, kinks).any() for c in noise.law.atoms):
            return True
        with np.errstate(all="ignore"):
            return bool(noise.law.atoms) and not any(
                np.any(side.curve.split(np.clip(side.law.support(), -1e100, 1e100), 1.0)[1] != 0)
                for side in filter(None, (noise, system.signal))
            )


def _falling_root(
    f: Callable[[float], float], start: float, lower: float, upper: float, tolerance: float
) -> tuple[float, int]:
    """The root of a falling function and 0, or the end that it ran to and that end's side."""
    from scipy.optimize import brentq

    known: dict[float, float] = {}

    def remembered(t: float) -> float:
        if t not in known:
            known[t] = f(t)
        return known[t]

    here, stride = min(max(start, lower), upper), 0.5
    side = 1 if remembered(here) > 0 else -1
    while True:
        there = min(max(here + side * stride, lower), upper)
        if there == here:
            return here, side
        if side * remembered(there) < -_RESOLUTION:
            return brentq(remembered, *sorted((here, there)), xtol=tolerance) if side * known[
                here
            ] > 0 else here, 0
        here, stride = there, 3 * stride
