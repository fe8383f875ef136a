"""Newton's method at any precision, with a bound on the error of its answer.

A point is an array [..., unknown], so that one call takes a whole sweep or many starts.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.kits import Kit

_MAX_STEPS = 60  # enough to halve a distance down to rounding, as at a double root
_TOWARDS_END = 0.9  # of the way to an end of a range is the most that one step may go
_QUADRATIC = 1e-3  # steps that shrink by this factor show that the error is being squared
_CURVATURE_MARGIN = 100  # on the second-order term that two steps show
_FLOAT_DIGITS = 14  # that a start from floats usually has


class Linearised(NamedTuple):
    """Residuals and their errors [..., equation], and the Jacobian [..., equation, unknown]."""

    residuals: np.ndarray
    errors: np.ndarray
    jacobian: np.ndarray


class Box(NamedTuple):
    """The ends of the unknowns' ranges, which may be infinite."""

    lower: np.ndarray
    upper: np.ndarray


class Located(NamedTuple):
    """A point, bounds on its errors, and how far from linear the first step that led to it was."""

    point: np.ndarray
    errors: np.ndarray
    contraction: Any


# The equations at some points. `which` says which entries of the sweep those are.
Function = Callable[[Arithmetic, np.ndarray, np.ndarray], Linearised]


def inverse(kit: Kit, matrices: np.ndarray) -> np.ndarray:
    """The inverse of each matrix, or nan. With more rows than columns, that of least squares."""
    rows, columns = matrices.shape[-2:]
    if rows == 1:
        return kit.array.div(kit.number(1), matrices)
    if rows > columns:
        transposed = np.swapaxes(matrices, -1, -2)
        return inverse(kit, transposed @ matrices) @ transposed
    if matrices.dtype == object:
        return np.array([_eliminated(kit, matrix) for matrix in matrices], object)
    regular = np.isfinite(matrices).all(axis=(-1, -2))
    regular[regular] = np.linalg.slogdet(matrices[regular])[0] != 0
    result = np.full(matrices.shape, math.nan)
    result[regular] = np.linalg.inv(matrices[regular])
    return result


def _eliminated(kit: Kit, matrix: np.ndarray) -> np.ndarray:
    """Gauss-Jordan elimination with pivoting, for numbers that numpy's routines do not take."""
    size = len(matrix)
    table = np.hstack([matrix, kit.number(np.eye(size))])
    for column in range(size):
        pivot = column + int(np.argmax(abs(table[column:, column])))
        table[[column, pivot]] = table[[pivot, column]]
        table[column] = kit.array.div(table[column], table[column, column])
        others = np.arange(size) != column
        table[others] -= np.outer(table[others, column], table[column])
    return table[:, size:]


def applied(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Each matrix times its vector."""
    return (matrices * vectors[..., None, :]).sum(axis=-1)


def kept_inside(point: np.ndarray, step: np.ndarray, box: Box) -> np.ndarray:
    """The step, with each entry cut short of the end that it would pass."""
    room = (end - point for end in box)
    return np.minimum(np.maximum(step, _TOWARDS_END * next(room)), _TOWARDS_END * next(room))


def newton(
    ar: Arithmetic,
    function: Function,
    start: np.ndarray,
    box: Box,
    wanted: int | None = None,
    previous: Any = math.nan,
    limit: int = _MAX_STEPS,
) -> Located:
    """Iterate from each start until the first `wanted` unknowns meet the goal, or noise is left.

    `previous` is the size of the step that led to the start. Where there is no convergence, or
    equations beyond the number of unknowns are not met, the errors are infinite.
    """
    kit, point = ar.kit, start.copy()
    count = len(point)
    errors = np.full(point.shape, math.inf, point.dtype)
    contraction, last = np.zeros(count), np.full(count, previous, point.dtype)
    box = Box(*(np.broadcast_to(end, point.shape) for end in box))
    which, scale = np.arange(count), abs(point)
    for turn in range(limit):
        here = point[which]
        residuals, slips, jacobian = function(ar, here, which)
        solver = inverse(kit, jacobian)
        step, noise = -applied(solver, residuals), applied(abs(solver), slips)
        noise = noise + 2 * kit.eps * abs(here)
        taken = kept_inside(here, step, Box(box.lower[which], box.upper[which]))
        point[which] = after = np.where(abs(taken) < math.inf, here + taken, here)
        own = scale[which] = np.maximum(scale[which], abs(after)) + kit.tiny
        size = np.where(step == 0, 0, kit.array.div(abs(step), own)).max(axis=-1)
        ratio = kit.array.div(size, last[which])
        quiet = (abs(step) <= 2 * noise).all(axis=-1)
        if turn == 0:
            first = solver, step
        elif turn == 1:  # a wild first step may land beside a root by chance, but changes the slope
            bent = applied(first[0][which], applied(jacobian, first[1][which])) - first[1][which]
            bend = kit.array.div(kit.array.div(abs(bent), own).max(axis=-1), 2 * last[which])
            contraction[which] = np.maximum(np.where(quiet, 0, ratio), bend)
        bound = 2 * noise + np.where(
            quiet[:, None], abs(step), _left(kit, size, ratio)[:, None] * own
        )
        met = (bound <= abs(after) * (ar.goal / 4))[:, :wanted].all(axis=-1) & (taken == step).all(
            axis=-1
        )
        sound = quiet | (ratio < 1)
        if jacobian.shape[-2] > jacobian.shape[-1]:
            missed = abs(residuals + applied(jacobian, step))
            met &= quiet
            sound &= (missed <= 4 * (slips + applied(abs(jacobian), noise))).all(axis=-1)
        errors[which] = np.where(
            sound[:, None] & (bound == bound), bound + 2 * abs(step - taken), math.inf
        )
        last[which] = size
        which = which[~(met | quiet | (size != size))]
        if not len(which):
            break
    return Located(point, errors, contraction)


def _left(kit: Kit, size: np.ndarray, ratio: np.ndarray) -> np.ndarray:
    """The relative error after a step of this size, which is `ratio` times the one before."""
    linear = np.where(ratio < 1, 2 * size * kit.array.div(ratio, 1 - ratio), math.inf)
    squared = _CURVATURE_MARGIN * size * np.maximum(ratio * ratio, size)
    return np.where(ratio < _QUADRATIC, np.minimum(linear, squared), linear)


def sharpened(
    ar: Arithmetic,
    function: Function,
    start: np.ndarray,
    box: Callable[[Arithmetic], Box],
    wanted: int | None,
) -> Located:
    """Newton's method at many digits from a start that floats have converged to.

    Each step doubles the digits, so all but the last are taken with no more than they can gain.
    """
    digits = -float(ar.kit.log(ar.tolerance)) / math.log(10)
    rungs: list[int] = []
    while (digits := digits / 2 + 2) > _FLOAT_DIGITS:
        rungs.insert(0, math.ceil(digits))
    point, previous = start, math.nan
    for each in rungs:
        lower = ar.at(each + 8, f"1e-{each}")
        before = lower.kit.number(point)
        point = newton(lower, function, before, box(lower), limit=1).point
        previous = ar.kit.number(lower.kit.array.div(abs(point - before), abs(point)).max())
    return newton(ar, function, ar.kit.number(point), box(ar), wanted, previous)
