"""The fixed point that a damped iteration leads to, reached from far away in floats.

A step is an implicit one of the flow dt/dτ = T(t) − t, in coordinates t that are logarithms of the
unknowns. Its length in τ grows as the residual falls, so it ends as Newton's method does. This is
pseudo-transient continuation.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hdsym.numeric.arithmetic import Arithmetic
from hdsym.solvers.newton import Function, applied, inverse

_LONGEST = 2.0  # step in a coordinate: a Jacobian says little about a factor beyond e²
_FAR = 8.0  # of a residual beyond this, half may be taken in one step
_FARTHEST = 100.0  # the residual of an update that has underflowed, whose slopes say nothing
_DAMPING = 0.3  # the inverse length in τ, for each unit of the residual
_SETTLED = 1e-5  # after a step this short, the next would gain all the digits of a float
_STUCK = 1e-4  # a step that had to be cut to this length finds no value anywhere
_RUNAWAY = 1e140  # beyond this, or below its inverse, the square of an unknown leaves the floats


class Relaxed(NamedTuple):
    """The last points [point, unknown], which of them have settled, and their last steps."""

    points: np.ndarray
    settled: np.ndarray
    steps: np.ndarray


# For points, and which of the starts they come from: 0 for a positive unknown, and for one of
# either sign the size below which it counts as near 0.
Units = Callable[[np.ndarray, np.ndarray], np.ndarray]


def relax(ar: Arithmetic, update: Function, start: np.ndarray, units: Units, limit: int) -> Relaxed:
    """Follow the iteration `update` from each start [point, unknown], for at most `limit` steps."""
    points, origins = start.astype(float), start.astype(float)
    last, misfit = np.zeros(start.shape), np.full(len(start), math.inf)
    radius, settled = np.full(len(start), _LONGEST), np.zeros(len(start), bool)
    which = np.arange(len(start))
    for _ in range(limit):
        here = points[which]
        unit, (new, errors, jacobian) = units(here, which), update(ar, here, which)
        residual = np.clip(
            _coordinates(new, unit) - _coordinates(here, unit), -_FARTHEST, _FARTHEST
        )
        size, rate = abs(residual).max(axis=1), np.hypot(here, unit)
        slopes = jacobian * rate[:, None, :] / np.hypot(new, unit)[:, :, None]
        step = _implicit_step(ar, residual, np.where((size == _FARTHEST)[:, None, None], 0, slopes))
        valid, before = np.isfinite(step).all(axis=1), abs(last[which]).max(axis=1)
        swings = ((step * last[which]).sum(axis=1) < 0) & (size > misfit[which] / 2)
        widest = np.where(size > _FAR, size / 2, _LONGEST)
        radius[which] = np.where(swings | ~valid, before / 2, np.minimum(2 * radius[which], widest))
        length = abs(step).max(axis=1)
        quiet = (abs(new - here) <= errors).all(axis=1) & (errors < _SETTLED * rate).all(axis=1)
        step *= np.where(quiet, 0, np.minimum(1, radius[which] / length))[:, None]
        # From a point without a value, half of the last step is taken again.
        origins[which] = np.where(valid[:, None], here, origins[which])
        last[which] = np.where(valid[:, None], step, last[which] / 2)
        points[which] = _moved(origins[which], last[which], units(origins[which], which))
        misfit[which] = np.where(valid, size, misfit[which])
        settled[which] = valid & ((length < _SETTLED) | quiet)
        gone = abs(np.log(np.hypot(points[which], unit))).max(axis=1) > math.log(_RUNAWAY)
        which = which[~(settled[which] | gone | (~valid & (before < _STUCK)))]
        if not len(which):
            break
    return Relaxed(points, settled, abs(last).max(axis=1))


def _coordinates(values: np.ndarray, unit: np.ndarray) -> np.ndarray:
    return np.where(unit > 0, np.arcsinh(values / unit), np.log(values))


def _moved(values: np.ndarray, step: np.ndarray, unit: np.ndarray) -> np.ndarray:
    t = _coordinates(values, unit) + step
    return np.where(unit > 0, unit * np.sinh(t), values * np.exp(step))


def _implicit_step(ar: Arithmetic, residual: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """It is nan where the residual or the slopes have no value."""
    identity = np.eye(residual.shape[1])
    matrix = identity - slopes
    # Where the flow itself is unstable, the step must not turn against it.
    growth = -np.linalg.eigvals(np.where(np.isfinite(matrix), matrix, 0)).real.min(axis=1)
    shift = _DAMPING * np.minimum(abs(residual).max(axis=1), 1) + 2 * np.maximum(growth, 0)
    return applied(inverse(ar.kit, matrix + shift[:, None, None] * identity), residual)
