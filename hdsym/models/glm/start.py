"""Where the solution of a GLM lies, roughly: state evolution from a first guess, in floats."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from hdsym.errors import AccuracyError, HdsymError, NoSolution
from hdsym.models.glm.statement import UNKNOWNS, Unknowns
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.plain import where
from hdsym.solvers.direct import Approach, towards_fixed_point
from hdsym.solvers.newton import Function, Linearised
from hdsym.solvers.relaxation import Relaxed, relax

ROUGH = 1e-8  # the tolerance of the integrals on the way to a start
USUAL_STEPS, MOST_STEPS = 16, 80  # most problems need 5, and one at a threshold 25
FIRST_STEPS, FURTHER_STEPS = 6, 14  # of Newton: most need 4, and up to 3 for each factor of 10
_NEAR_ZERO = 0.1  # of the fitted field's noise: a mean below it moves by sums, and not by factors
_VANISHED = 1e-20  # a spread this far below its first guess is on its way to 0
_SMALL_FIELDS = 1e-5, 1e-8  # small enough to see only the kink, and large enough for floats
_CLEAR = 100  # a rate of shrinking must be this many times further from 1 than from its repeat


def rough(ar: Arithmetic) -> Arithmetic:
    """The arithmetic for the way to a start."""
    return Arithmetic(ar.kit, ROUGH, ROUGH, ar.where, {}, ar.progress)


def _width(power: Any) -> Any:
    """That of the true field. Without a signal there is no inflation, and any will do."""
    return where(power > 0, power, 1) ** 0.5


def _units(spread: Any, width: Any) -> tuple:
    """For each unknown of the fitted field that has either sign, the size that counts as near 0."""
    noise = _NEAR_ZERO * spread**0.5
    return noise / width, None, None, noise


def by_newton(
    ar: Arithmetic, update: Callable, places: Sequence[int], start: Sequence, power: Any, limit: int
) -> Approach:
    """Where Newton's method leads from a start. If it leaves the floats, its last step is inf.

    The unknowns have these `places` among the `UNKNOWNS`.
    """
    spread, width = places.index(Unknowns._fields.index("spread")), _width(power)

    def units(point: Sequence) -> list:
        return list(map(_units(point[spread], width).__getitem__, places))

    try:
        return towards_fixed_point(ar.kit, update, start, units, limit)
    except (ArithmeticError, ValueError):
        return Approach(tuple(start), math.inf)


class Evolution:
    """State evolution. `power` has the variance of the true field at each point of a sweep."""

    def __init__(
        self, ar: Arithmetic, update: Function, unknowns: Sequence[sp.Symbol], power: np.ndarray
    ) -> None:
        self.ar = rough(ar)
        self.update, self.unknowns, self.power = update, list(unknowns), power
        self.spread = self.unknowns.index(UNKNOWNS.spread)

    def point(self, which: np.ndarray | slice = slice(None), **values: object) -> np.ndarray:
        """Points [point, unknown] from values by name."""
        named = dict(zip(UNKNOWNS, map(values.get, UNKNOWNS._fields), strict=True))
        zero = 0 * self.power[which]
        return np.transpose([zero + named[unknown] for unknown in self.unknowns])

    def _units(self, points: np.ndarray, which: np.ndarray) -> np.ndarray:
        inflation, _, _, noise = _units(points[:, self.spread], _width(self.power[which]))
        return self.point(which, inflation=inflation, spread=0, lambda_rho=0, intercept=noise)

    def run(self, start: np.ndarray, limit: int) -> Relaxed:
        return relax(self.ar, self.update, start, self._units, limit)

    def collapses(self, kink: float) -> bool:
        """Whether a fitted field near one constant, a kink of the loss, shrinks to it.

        So near, the iteration has no scale of its own: its shape settles, and then it shrinks or
        grows at one rate. The estimator is convex, so if it shrinks, that constant is the solution.
        """
        shape = self.point(inflation=self.power**-0.5, spread=1, lambda_rho=1, intercept=0)
        centre = self.point(inflation=0, spread=0, lambda_rho=0, intercept=kink)
        rates = []
        for size in _SMALL_FIELDS:
            reshaped = partial(self._reshaped, centre, size)
            shape, settled, _ = relax(self.ar, reshaped, shape, self._units, 2 * USUAL_STEPS)
            new = self.update(self.ar, centre + shape * size**self._degrees, np.zeros(1, int))
            rates.append(np.sqrt(new.residuals[0, self.spread]) / size)
            if not (settled[0] and rates[-1] < 1):
                return False
        return bool(1 - rates[1] > _CLEAR * abs(rates[1] - rates[0]))

    @property
    def _degrees(self) -> np.ndarray:
        """The power of the fitted field's size that each unknown goes as."""
        return self.point(inflation=1, spread=2, lambda_rho=1, intercept=1)[0]

    def _reshaped(
        self, centre: np.ndarray, size: float, ar: Arithmetic, shape: np.ndarray, which: np.ndarray
    ) -> Linearised:
        """The update of a small field, scaled back to a spread of 1."""
        degrees = self._degrees
        new, errors, slopes = self.update(ar, centre + shape * size**degrees, which)
        new, spread = new - centre, new[:, [self.spread]]
        of_size = slopes[:, [self.spread]] / (2 * spread[:, :, None])
        slopes = (slopes - (degrees * new)[:, :, None] * of_size) * size**degrees
        scale = np.sqrt(spread) ** degrees
        return Linearised(new / scale, errors / scale, slopes / scale[:, :, None])

    def failure(self, first: np.ndarray, last: np.ndarray) -> HdsymError:
        """Why it has not settled."""
        if (self.update(self.ar, first, np.zeros(1, int)).residuals == np.inf).any():
            return NoSolution(
                "The error is infinite: the tails of the labels are too heavy for this loss. Use "
                "one that grows more slowly, such as |y - x|."
            )
        if last[0, self.spread] < _VANISHED * first[0, self.spread]:
            return AccuracyError(
                "No solution was reached: the spread of the estimate falls to 0, as it does when "
                "the labels are fitted exactly or the penalty leaves no coefficient. Add noise, or "
                "weaken the penalty."
            )
        return AccuracyError(
            "No solution was reached: state evolution does not settle. The estimator may not "
            "exist, as when its constraints can't be met or the objective has no minimum. Add a "
            "quadratic penalty, or use a soft loss."
        )
