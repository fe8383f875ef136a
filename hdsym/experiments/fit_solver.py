"""Solve the optimality conditions of (1), knowing only the proximal maps.

Semismooth Newton steps are quick and end exactly, but may diverge. An augmented Lagrangian always
converges, and hands over to them whenever it comes near.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hdsym.experiments.fit_conditions import TINY, TOLERANCE, Conditions, Point, norm
from hdsym.experiments.fit_terms import Array

# Every candidate is tested against the optimality conditions, so the tuned numbers in this file
# decide only how soon one passes. `python -m benchmarks fit` shows the effect of a change.
MAX_STEPS = 2000  # of the Lagrangian; a fit usually takes under 100
_MAX_NEWTON_STEPS = 50  # a run that converges takes a few
_MAX_LENGTHS = 40  # of a line search: enough to cross many decades
_ROUNDING = 1e-14  # an error that no further step would lower
_STIFF = 1e7  # stands for an infinite slope, in units of 1/step
_FIRST_HANDOVER = 0.2  # the error below which Newton's method is first tried
_PROGRESS = 0.7  # a Newton step that leaves more than this share of the error has stalled
_SHRINKING, _VANISHED = (
    10,
    1e8,
)  # factors by which u has shrunk: a perfect fit is likely; all but sure
_SAME_SLOPE = 1.01  # a chord within this factor of the tangent is that, but for rounding
_ENOUGH_DESCENT = -0.05, 0.3  # the share of the slope that may be left at the end of a line search


class Candidate(NamedTuple):
    point: Point
    error: float


def candidates(problem: Conditions) -> Iterator[Candidate]:
    """Attempts at the solution, until the steps run out."""
    yield _newton(problem, *problem.start(), near=0 if problem.kinked else np.inf)
    near = _FIRST_HANDOVER
    for z, w in _lagrangian(problem):
        attempt = _newton(problem, z, w, near)
        near = min(near, attempt.error / 3) if attempt.error < near else near * 1.2
        yield attempt


def _newton(problem: Conditions, z: Array, w: Array, near: float) -> Candidate:
    """The best of a run of full Newton steps, which starts if the error is below `near`."""
    m = problem.m
    best, stalls, stiff = None, 0, 0.0
    for count in range(_MAX_NEWTON_STEPS):
        step = problem.step(z, w)
        # How far u has shrunk. In a perfect fit it goes to 0, and the error stays of order 1.
        collapse = problem.first_step / step if problem.dual else step / problem.first_step
        if collapse > _SHRINKING and (rest := problem.at_rest(z, w)):
            return Candidate(rest, TOLERANCE)
        point = problem.project(z, w, step)
        shift_miss, target_miss = misses = problem.misses(point.z, point.w)
        error = problem.error(point, misses)
        if best is None or error < best.error:
            stalls = 0 if best is None or error < _PROGRESS * best.error else stalls + 1
            best = Candidate(point, error)
        else:
            stalls += 1
        patience = (
            1 if best.error <= TOLERANCE or (best.error > 0.1 and collapse < _VANISHED) else 2
        )
        if error <= _ROUNDING or stalls >= patience or error == np.inf:
            break
        if not count and error > max(near, TOLERANCE) and collapse < _VANISHED:
            break
        weight = point.slope.copy()
        stiff = max(stiff, _STIFF / step)
        weight[:m] = np.where(weight[:m] < np.inf, weight[:m], stiff)
        if np.count_nonzero(weight) < problem.n:  # the tangents meet in no single point
            if error > 1e-4:
                break
            weight[m:] = np.maximum(weight[m:], 1e-4 / step)
        dx = problem.solve(weight, target_miss - problem.times(weight[:m] * shift_miss, True))
        dz = problem.lift(dx)
        dz[:m] += shift_miss
        dw = weight * dz
        dw[m:] = np.where(weight[m:] < np.inf, dw[m:], target_miss - problem.times(dw[:m], True))
        z, w = point.z + dz, point.w + dw
        if not norm(z) + norm(w) < np.inf:
            break
    assert best is not None
    return best


def _lagrangian(problem: Conditions) -> Iterator[tuple[Array, Array]]:
    """Pairs (z, w) that meet the linear conditions and approach the curves.

    Each comes from minimising, over x, the Moreau envelopes at z + step·multiplier. The step then
    shrinks, so that the envelopes sharpen. `damping` is Levenberg and Marquardt's, and `unit` is
    the step that suits the sizes of z and w.
    """
    z, multiplier = problem.start()
    step, damping, inner = 0.25 * problem.first_step, 0.4 / problem.first_step, 0
    point = problem.project(z, multiplier, step)
    shape = np.ones_like(z)
    w, patience, unit = None, 10, problem.first_step
    for count in range(MAX_STEPS):
        steps = step * shape
        weight = _softened(point.slope, steps)
        if w is not None and (problem.kinked or count > 5):
            secants = _secants(problem, point, w, steps, unit * shape)
            weight = np.where(secants < _SAME_SLOPE * weight, weight, secants)
        weight[problem.m :] += damping / shape[problem.m :]
        gradient = problem.lower(point.w) - problem.target
        dx = -problem.solve(weight, gradient)
        dz, descent = problem.lift(dx), float(gradient @ dx)
        if not norm(dz) < np.inf:
            return
        w = point.w + weight * dz
        linear = z + dz, w
        length, left, point = _search(problem, z, dz, multiplier, steps, point, descent)
        z = z + length * dz
        inner += 1
        if length > 1 or (length == 1 and left > 0.1):
            damping /= 4
        elif length < 0.1:
            damping = min(4 * damping, max(damping, 0.1 / step))
        exact = length == 1 and abs(left) < 1e-2
        if exact or -descent <= steps @ (point.w - multiplier) ** 2:
            factor = 0.1 if exact and inner == 1 else 0.4 if inner < 4 else 0.6
            multiplier, damping = point.w, factor * damping
        elif inner >= patience:  # so sharp that each step finds only one kink
            factor, natural = 30.0, problem.step(*linear)
            if natural > 100 * unit:
                factor, unit = max(factor, 0.2 * natural / step), natural
            shape = problem.balance(*linear)
            damping, patience = damping / factor, patience + 2
        else:
            continue
        yield linear
        wanted, inner = factor * step, 0
        step = max(wanted, 1e-9 * problem.step(*linear))  # below that, rounding would swamp w
        shape = np.maximum(shape * wanted / step, np.minimum(shape, 1))
        if step < 1e-60 * problem.first_step:
            return
        z[: problem.m] += problem.misses(z, w)[0]  # rounding from when z was far larger
        point = problem.project(z, multiplier, step * shape)


def _softened(slope: Array, step: Array) -> Array:
    """The curvature of the Moreau envelope."""
    return 1 / (1 / slope + step)


def _secants(problem: Conditions, point: Point, w: Array, step: Array, unit: Array) -> Array:
    """The slope of each curve from where it is to where the last Newton step wanted it.

    A tangent is blind to the kink ahead. These chords see it, which saves many steps on a
    linear program. At the solution they vanish or become tangents.
    """
    wanted = problem.project(point.z, w, np.clip(30 * unit, 100 * step, 1e6 * step))
    run, rise = np.abs(wanted.z - point.z), np.abs(wanted.w - point.w)
    real = rise > 1e-12 * np.abs(point.w)
    return real * rise / (run + step * rise + TINY)


def _search(
    problem: Conditions,
    z: Array,
    dz: Array,
    multiplier: Array,
    step: Array,
    start: Point,
    descent: float,
) -> tuple[float, float, Point]:
    """A length near the minimum along dz, the share of the descent left there, and its point.

    Only slopes are used: values would lose half their digits near the minimum.
    """
    low, high, length = (0.0, 1.0), (np.inf, 0.0), 1.0
    for tries_left in reversed(range(_MAX_LENGTHS)):
        point = problem.project(z + length * dz, multiplier, step)
        left = 1 + float(dz @ (point.w - start.w)) / descent if descent < 0 else 0.0
        enough = _ENOUGH_DESCENT[0] <= left <= _ENOUGH_DESCENT[1]
        if enough or not tries_left or high[0] - low[0] < 1e-12 * low[0]:
            break
        if left > 0:
            low = length, left
        else:
            high = length, left
        guess = length - left * descent / (float(_softened(point.slope, step) @ dz**2) + TINY)
        if low[0] < guess < min(high[0], 10 * length):
            length = guess
        elif high[0] == np.inf:
            length *= 10
        else:
            share = low[1] / (low[1] - high[1])
            length = low[0] + (high[0] - low[0]) * min(0.9, max(0.1, share))
    return length, left, point
