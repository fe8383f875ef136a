"""Newton's method for the easy case: a few unknowns in floats, and steps that soon shrink.

The steps need no error bounds, since one last step that has them corrects the others. Each unknown
is a float or an array over a sweep, so a step costs a tenth of one in `newton.py`. What fails here
is left to that module, or to `relaxation.py`.

A function gives its values and, for each, a row of derivatives.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from operator import add, mul, sub, truediv
from typing import Any, NamedTuple

from hdsym.numeric.kits import Kit
from hdsym.plain import anywhere, least, most, where
from hdsym.solvers.newton import left_after
from hdsym.solvers.positive import moves, spreads

MAX_UNKNOWNS = 4  # beyond it, the formula for the inverse of a matrix is too long
NEAR = 2e-4  # after a step this short, one more leaves an error below the goal of floats
_MAX_STEPS = 12  # full steps that shrink need fewer, unless the root is multiple
_MAX_SWINGS = 3  # steps that turn back without being shorter by half, as those of a cycle do
_LONGEST = 2.0  # mean step in the logarithms: a Jacobian says little about a factor beyond e²


class Sloped(NamedTuple):
    """Some values, their errors, and for each its derivatives by the unknowns."""

    values: Sequence
    errors: Sequence
    slopes: Sequence[Sequence]


class Approach(NamedTuple):
    """A point, and the sizes of the last step to it and of the one before, or 0 if it had none.

    `contraction` says how far from linear the first step was, and `first` has the residuals there.
    """

    point: Sequence
    size: Any
    before: Any = 0
    contraction: float = 0
    first: Sequence = ()


def towards_root(
    residuals: Callable, start: Sequence[float], lower: Sequence[float], upper: Sequence[float]
) -> Approach | None:
    """Full steps at one point, unless they leave the box or fail to shrink below `NEAR`."""
    point, scale, last, contraction = start, list(map(abs, start)), math.inf, 0.0
    for turn in range(_MAX_STEPS):
        values, _, slopes = residuals(point)
        jacobian = list(chain(*slopes))
        step = moves(jacobian, values)
        point = list(map(add, point, step))
        if not all(a < at < b for a, at, b in zip(lower, point, upper, strict=True)):
            break
        scale = list(map(max, scale, map(abs, point)))
        size = _size(step, scale)
        if turn == 0:
            first, first_values, first_jacobian = step, values, jacobian
        elif turn == 1:  # a wild step may land by a root, but bends the slope
            bent = map(add, first, moves(first_jacobian, [_dot(row, first) for row in slopes]))
            contraction = max(size, _size(list(bent), scale) / 2) / last
        if size < NEAR:
            return Approach(point, size, last, contraction, first_values) if turn else None
        if not size < last:
            break
        last = size
    return None


def _size(step: Sequence, scale: Sequence) -> float:
    return max(map(truediv, map(abs, step), scale)) if math.isfinite(sum(step)) else math.inf


def _dot(a: Iterable, b: Iterable) -> Any:
    return sum(map(mul, a, b))


def _less_identity(jacobian: list, count: int) -> list:
    for i in range(0, count * count, count + 1):
        jacobian[i] = jacobian[i] - 1
    return jacobian


def towards_fixed_point(
    kit: Kit, update: Callable, start: Sequence, units: Callable, limit: int
) -> Approach:
    """Damped steps in logarithms. A point has arrived if its last one is shorter than `NEAR`.

    `units(point)` has None for each positive unknown, and for one of either sign the size below
    which it counts as near 0.
    """
    point, count, kits = start, len(start), [kit] * len(start)
    last, last_size, swings = (0.0,) * count, 0, 0
    for _ in range(limit):
        (new, _, slopes), own = update(point), units(point)
        places, rates = zip(*map(_coordinate, kits, point, own), strict=True)
        after, new_rates = zip(*map(_coordinate, kits, new, own), strict=True)
        pairs = zip(slopes, new_rates, strict=True)
        jacobian = [slope / rate for row, rate in pairs for slope in map(mul, row, rates)]
        changes = moves(_less_identity(jacobian, count), list(map(sub, after, places)))
        size = sum(map(abs, changes))
        share = least(1, _LONGEST * count / (size + kit.tiny))
        point = [
            kit.exp(t + share * change) if unit is None else unit * kit.sinh(t + share * change)
            for t, change, unit in zip(places, changes, own, strict=True)
        ]
        swings = swings + ((_dot(changes, last) < 0) & (size > most(last_size / 2, NEAR)))
        last, last_size, before = changes, size, last_size
        if not anywhere((size >= NEAR) & (swings < _MAX_SWINGS)):
            break
    return Approach(point, where(size == size, size, math.inf), before)


def _coordinate(kit: Kit, value: Any, unit: Any) -> tuple[Any, Any]:
    """An unknown's coordinate, and how fast the unknown changes with it."""
    if unit is None:
        return kit.log(value), value
    return kit.asinh(value / unit), kit.sqrt(value * value + unit * unit)


def confirmed(
    kit: Kit, reached: Approach, there: Sloped, is_update: bool = False
) -> tuple[list, list]:
    """One more step from the one point `reached`: the unknowns after it, and their errors.

    `there` has the residuals at that point, or the updates of a fixed point. Any further values
    follow the step to first order, and are listed after the unknowns.
    """
    point, count = reached.point, len(reached.point)
    values, errors, slopes = there
    residuals, jacobian = values[:count], list(chain(*slopes[:count]))
    if is_update:
        residuals, jacobian = list(map(sub, residuals, point)), _less_identity(jacobian, count)
    step = moves(jacobian, residuals)
    after = list(map(add, point, step))
    scale = list(map(abs, after))
    size = _size(step, scale)
    # This step may mostly undo the error of the rough ones. Those then show the curvature better.
    bent = math.sqrt(size * (reached.size + kit.eps)) / (reached.before + kit.tiny)
    left = left_after(size, min(size / (reached.size + kit.eps), bent)) + 4 * kit.eps
    noise = spreads(jacobian, errors[:count])
    bounds = [2 * own + left * length for own, length in zip(noise, scale, strict=True)]
    further = list(zip(values, errors, slopes, strict=True))[count:]
    return (
        after + [value + _dot(row, step) for value, _, row in further],
        bounds + [error + _dot(map(abs, row), bounds) for _, error, row in further],
    )
