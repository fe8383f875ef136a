"""Newton's method at any precision, with a bound on the error of its answer.

A point is an array [..., unknown], so that one call takes a whole sweep or many starts.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.kits import Kit
from hdsym.plain import most, where
from hdsym.solvers.precisions import ladder

_MAX_STEPS = 60  # enough to halve a distance down to rounding, as at a double root
_TOWARDS_END = 0.9  # of the way to an end of a range is the most that one step may go
_QUADRATIC = 1e-3  # steps that shrink by this factor show that the error is being squared
_CURVATURE_MARGIN = 100  # on the second-order term that two steps show
_FLOAT_DIGITS = 14  # that a start from floats usually has
_RUNG_MARGINS = 2.5, 2  # digits to spare on the last rung and on the others, for the curvature
_FAR = 1e-5  # a longer step leaves more than the goal of floats, so its error is not worked out

# These save a third of the time of `.all` and `.max`, which counts on the arrays of one point.
_every, _largest = np.logical_and.reduce, np.maximum.reduce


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
    finite = np.isfinite(matrices)
    if finite.all():
        with suppress(np.linalg.LinAlgError):
            return np.linalg.inv(matrices)
    regular = finite.all(axis=(-1, -2))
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
    return np.add.reduce(matrices * vectors[..., None, :], -1)


def kept_inside(point: np.ndarray, step: np.ndarray, box: Box) -> np.ndarray:
    """The step, with each entry cut short of the end that it would pass."""
    least, most = _TOWARDS_END * (box.lower - point), _TOWARDS_END * (box.upper - point)
    return np.minimum(np.maximum(step, least), most)


class _Step(NamedTuple):
    """Newton's steps from some points, as arrays [point, unknown] or [point].

    `full` would cancel the residuals, `taken` stays inside the box, and `noise` is how far their
    errors could move it. `size` is that of the full step against the `scale` of each unknown,
    which is the largest that it has been. A step is `quiet` if it is within its noise.
    """

    equations: Linearised
    solver: np.ndarray
    full: np.ndarray
    taken: np.ndarray
    noise: np.ndarray
    after: np.ndarray
    scale: np.ndarray
    size: np.ndarray
    quiet: np.ndarray


def _step(kit: Kit, equations: Linearised, here: np.ndarray, scale: np.ndarray, box: Box) -> _Step:
    solver = inverse(kit, equations.jacobian)
    full = -applied(solver, equations.residuals)
    noise = applied(abs(solver), equations.errors) + 2 * kit.eps * abs(here)
    taken, length = kept_inside(here, full, box), abs(full)
    after = np.where(abs(taken) < math.inf, here + taken, here)
    scale = np.maximum(scale, abs(after)) + kit.tiny
    size = _largest(np.where(length == 0, 0, kit.array.div(length, scale)), -1)
    quiet = _every(length <= 2 * noise, -1)
    return _Step(equations, solver, full, taken, noise, after, scale, size, quiet)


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
    kit, count = ar.kit, len(start)
    found = Located(start.copy(), np.full(start.shape, math.inf, start.dtype), np.zeros(count))
    which, here, scale = np.arange(count), start, abs(start)
    last = np.full(count, previous, start.dtype)
    for turn in range(limit):
        step = _step(kit, function(ar, here, which), here, scale, box)
        if turn == 0:
            first = step.solver, step.full
        elif turn == 1:
            found.contraction[which] = _contraction(kit, *first, last, step)
        if turn + 1 < limit and _every((step.size > _FAR) & ~step.quiet):
            here, scale, last = step.after, step.scale, step.size
            continue
        found.point[which] = step.after
        found.errors[which], done = _judged(ar, step, kit.array.div(step.size, last), wanted)
        if _every(done):
            break
        going = np.flatnonzero(~done)
        which, here = which[going], step.after[going]
        scale, last = step.scale[going], step.size[going]
        box = Box(*(end[going] if end.ndim > 1 else end for end in box))
        if turn == 0:
            first = step.solver[going], step.full[going]
    return found


def _contraction(
    kit: Kit, solver: np.ndarray, first: np.ndarray, size: np.ndarray, second: _Step
) -> np.ndarray:
    """How far from linear a first step was. A wild one may land by a root, but bends the slope."""
    div = kit.array.div
    bent = applied(solver, applied(second.equations.jacobian, first)) - first
    bend = _largest(div(abs(bent), second.scale), -1) / 2
    return div(np.maximum(np.where(second.quiet, 0, second.size), bend), size)


def _judged(
    ar: Arithmetic, step: _Step, ratio: np.ndarray, wanted: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """The errors after a step that is `ratio` times the one before, and where to stop."""
    (residuals, errors, jacobian), _, full, taken, noise, after, scale, size, quiet = step
    left = np.where(quiet[:, None], abs(full), left_after(size, ratio)[:, None] * scale)
    bound = 2 * noise + left
    within = bound <= abs(after) * (ar.goal / 4)
    met = _every(within[:, :wanted], -1) & _every(taken == full, -1)
    sound = quiet | (ratio < 1)
    if jacobian.shape[-2] > jacobian.shape[-1]:
        missed = abs(residuals + applied(jacobian, full))
        met &= quiet
        sound &= _every(missed <= 4 * (errors + applied(abs(jacobian), noise)), -1)
    bound = np.where(sound[:, None] & (bound == bound), bound + 2 * abs(full - taken), math.inf)
    return bound, met | quiet | (size != size)


def left_after(size: Any, ratio: Any) -> Any:
    """The relative error after a step of this size, which is `ratio` times the one before."""
    shrinks = ratio < 1
    linear = where(shrinks, 2 * size * ratio / where(shrinks, 1 - ratio, 1), math.inf)
    squared = _CURVATURE_MARGIN * size * most(ratio * ratio, size)
    return where((ratio < _QUADRATIC) & (squared < linear), squared, linear)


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
    point, previous = start, math.nan
    for lower in ladder(ar, *_RUNG_MARGINS, _FLOAT_DIGITS):
        before = lower.kit.number(point)
        point = newton(lower, function, before, box(lower), limit=1).point
        previous = ar.kit.number(lower.kit.array.div(abs(point - before), abs(point)).max())
    return newton(ar, function, ar.kit.number(point), box(ar), wanted, previous)
