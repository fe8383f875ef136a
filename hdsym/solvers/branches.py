"""A curve of solutions, control = g(t) with t a logarithm: its folds, and its roots at any level.

`trace` maps the curve in floats. `roots` and `fold` then polish places on it, in any arithmetic.
A `Branch` makes g for an arithmetic; g takes a number or, in floats, an array.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from hdsym.errors import AccuracyError
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.solvers.precisions import ladder

SPACING = 0.7  # of a first grid: a Gaussian channel has no feature narrower than this in log q
_MAX_NODES = 5000  # some hundred folds; a curve that needs more is all noise
_MAX_STEPS = 100  # enough to bisect any bracket down to rounding
_NARROWEST = 1e-5  # two folds this close differ by less than floats can tell
_SLOPE_SLIP = 100  # the error of a slope over that of its value
_FLOAT_DIGITS = 14.5  # that a root in floats usually has
_RUNG_MARGINS = 1.7, 0.7  # digits to spare on the last rung and on the others, for the curvature
_SURE = 1e4  # a gap or a slope this many times its error needs no closer look
_IMPROVED = 0.1  # a root with this error is a better start than the trace gave
_SWEEP_DONE = 0.97  # the last few of a sweep of integrals are cheaper one by one
_FOLD_IN_FLOATS, _ROOT_IN_FLOATS = 1e-17, 1e-15  # goals that only rounding stops
_FOLD_PLACE = 1e-8  # floats place a fold to half their digits
_ROUNDING, _HAIR = 2.0**-50, 1e-14  # shares of a value: its rounding, and a gap that is clear of it
_GOAL_SHARE = 30  # the last step may leave the goal over this, since the carried values magnify it
_SHRINKING = 0.75  # of the bracket: a longer step makes too little progress, and is a bisection


class Point(NamedTuple):
    """g, dg/dt, and a bound on the error of g.

    `pace` bounds the rate at which these and the `carried` quantities change with t. Each of those
    is a value, its slope and its error, and is moved along to a root.
    """

    value: Any
    slope: Any
    error: Any
    pace: Any = 1
    carried: Sequence[tuple] = ()


Function = Callable[[Any], Point]
Branch = Callable[[Arithmetic], Function]


class Root(NamedTuple):
    """A place t with its error, the slope of g there, and the carried quantities with theirs."""

    t: Any
    error: Any
    slope: Any
    values: list
    errors: list


class Fold(NamedTuple):
    """An extreme value of g with its error. Its place t has about half the digits."""

    t: Any
    value: Any
    error: Any
    curvature: Any


class Start(NamedTuple):
    """A guess of a root, its bracket, and whether g falls there."""

    t: Any
    lower: Any
    upper: Any
    falling: Any


class Trace(NamedTuple):
    """Nodes by rising t, between which g is monotone. `folds` are among them, by index."""

    t: np.ndarray
    value: np.ndarray
    slope: np.ndarray
    error: np.ndarray
    folds: dict[int, Fold]


class Unresolved(ZeroDivisionError):
    """A difference that decides the answer is zero at this precision. `answer` then raises it."""


def grid(lower: float, upper: float, spacing: float = SPACING) -> np.ndarray:
    """Three or more evenly spaced nodes."""
    return np.linspace(lower, upper, max(3, math.ceil((upper - lower) / spacing) + 1))


def first_place(
    g: Function, start: float, stride: float, count: int, reached: Callable[[Point], Any]
) -> float | None:
    """The first of `count` evenly spaced places at which a condition holds, or None."""
    places = (start + stride * steps for steps in range(count))
    return next((t for t in places if reached(g(np.float64(t)))), None)


def trace(
    g: Function,
    nodes: np.ndarray,
    levels: tuple = (-math.inf, math.inf),
    rough: Function | None = None,
) -> Trace:
    """Refine the nodes until the slope's sign is plain wherever g may be between the `levels`.

    `rough` is a cheaper g with larger errors, which serves where the curve is far or steep.
    """
    table, is_rough = _sample(rough or g, nodes), np.full(len(nodes), rough is not None)
    while True:
        doubtful, turning, near = _survey(table, levels)
        if is_rough.any():
            flat = abs(table[2]) < _SURE * table[3]
            unclear = doubtful | turning | (near & (flat[:-1] | flat[1:]))
            if (ends := is_rough & (np.append(unclear, False) | np.append(False, unclear))).any():
                table[:, ends], is_rough[ends] = _sample(g, table[0, ends]), False
                continue
        if not doubtful.any():
            break
        if table.shape[1] > _MAX_NODES:
            raise AccuracyError("The curve of solutions has too many folds. Simplify the laws.")
        at = np.flatnonzero(doubtful)
        table = np.insert(table, at + 1, _sample(g, (table[0, at] + table[0, at + 1]) / 2), axis=1)
        is_rough = np.insert(is_rough, at + 1, False)
    folds: dict[int, Fold] = {}
    for i in np.flatnonzero(turning).tolist():
        i += len(folds)
        found = _extreme(
            g, table[0, i], table[0, i + 1], table[2, i], table[2, i + 1], _FOLD_IN_FLOATS
        )
        table = np.insert(table, i + 1, [found.t, found.value, 0, found.error, 1], axis=1)
        folds[i + 1] = found
    return Trace(table[0], table[1], table[2], table[3], folds)


def _sample(g: Function, t: np.ndarray) -> np.ndarray:
    table = np.empty((5, len(t)))
    table[0], (table[1], table[2], table[3], table[4]) = t, g(t)[:4]
    if not np.isfinite(table).all():
        raise AccuracyError(
            "The curve of solutions leaves the range of floats. Try less extreme parameters."
        )
    return table


def _survey(table: np.ndarray, levels: tuple) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The intervals that need a node more, that have one fold, and that are near the levels."""
    t, value, slope, error, pace = table
    h, left, right = t[1:] - t[:-1], slope[:-1], slope[1:]
    noise = (error[:-1] + error[1:]) * (_SLOPE_SLIP + 6 / h)
    bow = left + right - 2 * (value[1:] - value[:-1]) / h
    # The Hermite cubic's slope is left + (right − left) u − 3 bow u (1 − u). The jumps of its
    # third derivative tell how wrong that may be.
    third = np.sign(bow) * np.maximum(abs(bow) - noise, 0) / (h * h)
    fourth = np.zeros(len(t))
    fourth[1:-1] = abs(third[1:] - third[:-1]) / (h[1:] + h[:-1])
    # A bow may also be a step, as sharp as the pace allows.
    sharpness = np.maximum(2, h * np.maximum(pace[:-1], pace[1:]))
    doubt = np.maximum(fourth[:-1], fourth[1:]) * h**3 + abs(third) * h * h * sharpness
    u = np.clip(0.5 - (right - left) / (6 * np.where(bow == 0, 1, bow)), 0, 1)
    slopes = np.array([left, right, left + (right - left) * u - 3 * bow * u * (1 - u)])
    least, most = slopes.min(axis=0), slopes.max(axis=0)
    steepest = np.maximum(most, -least)
    reach = h * (steepest + doubt) + error[:-1] + error[1:]
    near = (np.minimum(value[:-1], value[1:]) - reach <= levels[1]) & (
        np.maximum(value[:-1], value[1:]) + reach >= levels[0]
    )
    turning = ((left > 0) != (right > 0)) & (steepest > noise) & near
    plain = np.where(
        turning, abs(right - left) > 3 * abs(bow) + 2 * doubt, (least > doubt) | (most < -doubt)
    )
    return near & ~plain & (steepest + doubt > 2 * noise) & (h > _NARROWEST), turning, near


def _extreme(g: Function, a: Any, b: Any, slope_a: Any, slope_b: Any, tolerance: Any) -> Fold:
    """The secant method on the slope, from two places. If they bracket the fold it stays there."""
    lower, upper = (a, b) if (slope_a > 0) != (slope_b > 0) else (-math.inf, math.inf)
    curvature = (slope_b - slope_a) / (b - a)
    for _ in range(_MAX_STEPS):
        t = b - slope_b / curvature
        t = t if lower <= t <= upper else (lower + upper) / 2
        p = g(t)
        noise = _SLOPE_SLIP * p.error
        if (
            abs(p.slope - slope_b) > _SLOPE_SLIP * noise
            and (p.slope - slope_b) * (t - b) * curvature > 0
        ):
            curvature = (p.slope - slope_b) / (t - b)
        lower, upper = (lower, t) if p.slope * curvature > 0 else (t, upper)
        b, slope_b, left = t, p.slope, (abs(p.slope) + noise) ** 2 / abs(curvature)
        if left < tolerance or abs(p.slope) <= noise:
            break
    return Fold(t - p.slope / curvature, p.value, p.error + 2 * left, curvature)


def fold(branch: Branch, ar: Arithmetic, rough: Fold) -> Fold:
    """A fold of a trace, at the precision of `ar`."""
    if ar.kit.tiny:
        return rough
    g, t = branch(ar), ar.kit.number(rough.t)
    slope, offset = g(t).slope, ar.kit.number(_FOLD_PLACE)
    return _extreme(g, t - offset, t, slope - offset * rough.curvature, slope, ar.tolerance)


def crossings(curve: Trace, levels: np.ndarray) -> tuple[np.ndarray, Start, np.ndarray]:
    """Each root of each level, by rising t: its level's index and its start.

    The last array marks the levels whose roots floats cannot count.
    """
    gap = curve.value - levels[:, None]
    close = abs(gap) <= 2 * curve.error + _ROUNDING * abs(curve.value)
    unsure = close[:, list(curve.folds)].any(axis=1) | (close[:, 1:] & close[:, :-1]).any(axis=1)
    above = gap > 0
    which, i = np.nonzero(above[:, 1:] != above[:, :-1])
    lower, upper, first, last = curve.t[i], curve.t[i + 1], gap[which, i], gap[which, i + 1]
    h, rise = upper - lower, last - first
    left, right, u = curve.slope[i] * h, curve.slope[i + 1] * h, -first / rise
    u = np.where(left == 0, np.sqrt(u), np.where(right == 0, 1 - np.sqrt(1 - u), u))
    cubic, square = left + right - 2 * rise, 3 * rise - 2 * left - right
    for _ in range(3):
        new = u - (first + u * (left + u * (square + u * cubic))) / (
            left + u * (2 * square + 3 * u * cubic)
        )
        u = np.where((new > 0) & (new < 1), new, u)
    # A root at a node may lie just beyond it.
    ends = lower - h * close[which, i] / 4, upper + h * close[which, i + 1] / 4
    return which, Start(lower + u * h, *ends, rise < 0), unsure


def starts(branch: Branch, ar: Arithmetic, curve: Trace, level: Any) -> list[Start]:
    """A start for each root, by rising t. Beside a fold, they are counted in `ar`."""
    rough, value, error, beside = float(level), curve.value.copy(), curve.error.copy(), {}
    for i, found in curve.folds.items():
        if not ar.kit.tiny and abs(found.value - rough) < _SURE * found.error:
            found = fold(branch, ar, found)
            gap = found.value - level
            if not abs(gap) > 2 * found.error + 8 * ar.kit.eps * abs(level):
                raise Unresolved
            value[i], error[i] = rough + math.copysign(_HAIR * (1 + abs(rough)), gap), 0
            beside[curve.t[i]] = found.t, ar.kit.sqrt(abs(2 * gap / found.curvature))
    _, table, unsure = crossings(curve._replace(value=value, error=error), np.array([rough]))
    if unsure[0]:
        raise Unresolved
    result = []
    for start in map(Start, *table):
        if start.lower in beside:
            t, offset = beside[start.lower]
            start = start._replace(t=t + offset, lower=t)
        elif start.upper in beside:
            t, offset = beside[start.upper]
            start = start._replace(t=t - offset, upper=t)
        result.append(start)
    return result


def roots(branch: Branch, ar: Arithmetic, curve: Trace, level: Any) -> list[Root]:
    """All roots of g = level on a trace, by rising t."""
    return [root(branch, ar, start, level) for start in starts(branch, ar, curve, level)]


def root(branch: Branch, ar: Arithmetic, start: Start, level: Any) -> Root:
    """A root at the precision of `ar`. Each step doubles the digits, and works at no more."""
    if not ar.kit.tiny and isinstance(start.t, float):
        floats = ar.at(None)
        floats.goal = _ROOT_IN_FLOATS
        rough = newton(branch(floats), floats, start, float(level))
        if rough.error < _IMPROVED:
            start = start._replace(t=rough.t)
        for lower in ladder(ar, *_RUNG_MARGINS, _FLOAT_DIGITS):
            number = lower.kit.number
            rough = newton(
                branch(lower), lower, start._replace(t=number(start.t)), number(level), 1
            )
            if rough.error < _IMPROVED:
                start = start._replace(t=rough.t)
        start = start._replace(t=ar.kit.number(start.t))
    return newton(branch(ar), ar, start, level)


def newton(g: Function, ar: Arithmetic, start: Start, level: Any, limit: int = _MAX_STEPS) -> Root:
    """Newton's method within a bracket, whose ends may be infinite. Floats may come as arrays.

    The last step is taken to first order, without a new value of g.
    """
    (t, lower, upper, falling), kit = start, ar.kit.array
    many = bool(np.ndim(t) or np.ndim(level))
    where, stride, last = kit.where if many else ar.kit.where, 2, math.inf
    for _ in range(limit):
        here, p = t, g(t)
        miss, noise = p.value - level, p.error + 4 * kit.eps * abs(level)
        step, softness = -kit.div(miss, p.slope), abs(kit.div(1, p.slope))
        size = abs(step)
        left = size * (2 * p.pace * p.pace * size * (1 + softness) + _SLOPE_SLIP * noise * softness)
        done = (left < ar.goal / _GOAL_SHARE) | (abs(miss) <= noise) | (miss != miss)
        if np.mean(done) > _SWEEP_DONE if many and ar.memo.get("integrated") else np.all(done):
            break
        short = (miss > 0) == falling
        lower, upper = where(short, t, lower), where(short, upper, t)
        free = upper - lower == math.inf
        good = (
            (t + step > lower)
            & (t + step < upper)
            & (size < where(free, stride, _SHRINKING * last))
        )
        safe = where(free, t + where(short, stride, -stride), (lower + upper) / 2)
        t = where(done, t, where(good, t + step, safe))
        stride, last = where(good, stride, 2 * stride), where(free, math.inf, 2 * abs(t - here))
    error = noise * softness + left
    values = [value + slope * step for value, slope, _ in p.carried]
    errors = [
        own + abs(slope) * (error + size * (p.pace * size + _SLOPE_SLIP * kit.eps))
        for _, slope, own in p.carried
    ]
    return Root(here + step, error + kit.eps * abs(here), p.slope, values, errors)


def least(values: np.ndarray, errors: np.ndarray, same: Any = None) -> tuple[Any, Any]:
    """For arrays [candidate, ...]: the index of the least value, and whether that is certain.

    Candidates with equal entries in `same` are one solution, and need not be told apart.
    """
    best = values.argmin(axis=0)[None]
    if same is None:
        same = np.indices(values.shape)[0]
    top, own = (np.take_along_axis(table, best, axis=0) for table in (values + errors, same))
    return best[0], ((values - errors > top) | (same == own)).all(axis=0)
