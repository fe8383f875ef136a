"""The one rule for every answer: floats, arrays, digits or formulas, at the accuracy promised.

A computation is an `attempt`: a function of an arithmetic that returns values and bounds on their
absolute errors. It is run in floats first, then at rising precision until the bounds are met.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from fractions import Fraction
from typing import Any, Literal

import numpy as np
import sympy as sp

from hdsym.errors import (
    AccuracyError,
    HdsymError,
    InvalidInput,
    NoClosedForm,
    NoSolution,
)
from hdsym.numeric.arithmetic import FLOAT_GOAL, Arithmetic, Formulas, PointByPoint
from hdsym.numeric.flint_kit import working
from hdsym.numeric.inputs import exact
from hdsym.numeric.kits import ARRAYS, FLOATS, Kit, multi
from hdsym.numeric.real import Real
from hdsym.numeric.shapes import derive, piecewise
from hdsym.symbolic.nodes import is_zero
from hdsym.symbolic.precision import exclusive
from hdsym.symbolic.progress import Progress

Digits = int | Literal["exact"] | None
Attempt = Callable[[Any], tuple[Sequence, Sequence]]
Precise = Callable[[int], AbstractContextManager[Kit]]  # from working digits to a kit in use

ERRORS = ("raise", "nan")
MAX_DIGITS = 2000
MAX_POINTS = 10**8
_CHUNK = 4096  # points at a time: the arrays of a kernel then stay in the cache
_UNDERFLOW = 1e-300
# Digits beyond the goal, for rounding and for integrals, in each try.
_GUARDS = ((12, 4), (30, 10), (60, 20), (130, 30), (350, 60), (1000, 150), (3000, 400))
_INTEGRAL_TRIES = 4
_FEWER = "fewer digits, or "


@exclusive
def answer(
    attempt: Attempt,
    free: Sequence,
    digits: Digits = None,
    errors: str = "raise",
    count: int = 1,
    method: str | None = None,
) -> Sequence:
    """The `count` values of an attempt, of the kind that `free` and `digits` ask for.

    Many digits come from python-flint. With the user's `method="quadrature"` they come from mpmath,
    so that this route checks the other. They share some special functions, such as Owen's T.
    """
    precise = _in_mpmath if method == "quadrature" and digits is not None else working
    if errors not in ERRORS:
        raise InvalidInput(f"errors must be 'raise' or 'nan', not {errors!r}.")
    if free or digits is not None:
        if wants_formula(free, digits):
            return _formulas(attempt, free)
        if free:
            return _sweep(attempt, free, digits, errors, count, precise)  # type: ignore[arg-type]
    try:
        return _point(attempt, digits, None, None, precise)  # type: ignore[arg-type]
    except (NoSolution, AccuracyError):
        if errors == "raise":
            raise
        return [math.nan if digits is None else sp.nan] * count


@exclusive
def constant(attempt: Attempt, digits: int) -> sp.Expr:
    """One value to digits that hdsym chose itself, so that a refusal does not ask for fewer."""
    try:
        return answer(attempt, (), digits)[0]
    except AccuracyError as error:
        raise AccuracyError(str(error).replace(_FEWER, "")) from None


def check(bind: Callable[[Any], Any], free: Sequence) -> None:
    """Bind a new object once, so that a fault in it shows where it is made."""
    if not free:
        try:
            bind(Arithmetic(FLOATS))
        except ZeroDivisionError:
            raise InvalidInput("These values divide by zero. Give others.") from None
    elif not any(isinstance(item, np.ndarray) for item in free):
        next(derive(bind, free))


def wants_formula(free: Sequence, digits: Digits) -> bool:
    """Whether the answer is to be a formula. It also checks `digits`."""
    if isinstance(digits, str) and digits == "exact":
        symbolic = True
    elif digits is None or (
        isinstance(digits, int | np.integer | sp.Integer)
        and digits is not True
        and 1 <= digits <= MAX_DIGITS
    ):
        symbolic = any(isinstance(item, sp.Basic) for item in free)
    else:
        raise InvalidInput(
            f"digits must be None, 'exact' or a whole number from 1 to {MAX_DIGITS}, not "
            f"{digits!r}."
        )
    return symbolic


def route(method: str | None) -> str | None:
    """Check a `method` argument."""
    if method not in (None, "formula", "quadrature"):
        raise InvalidInput(f"method must be 'formula', 'quadrature' or None, not {method!r}.")
    return method


def _met(values: Sequence, errors: Sequence, goal: Any, floor: float) -> Any:
    """Where every value is within the goal. An infinite value must be exactly so."""
    met = sum(errors) < math.inf
    for value, error in zip(values, errors):  # noqa: B905 (strict costs a tenth of this check)
        met = met & (error <= goal * abs(value) + floor)
    return met


def if_accurate(attempt: Attempt, ar: Arithmetic) -> list | None:
    """The values at one point, if this arithmetic reaches its goal."""
    try:
        with np.errstate(all="ignore"):
            values, errors = attempt(ar)
            if _met(values, errors, ar.goal, _UNDERFLOW if ar.kit.tiny else 0):
                return list(map(ar.kit.number, values))
    except HdsymError:
        raise
    except (ArithmeticError, ValueError):  # an overflow, or the logarithm of rounding noise
        pass
    return None


def _steady(attempt: Attempt, ar: Arithmetic, values: Sequence) -> Any:
    """Where floats survive a shift of the long inputs, which rounding may have put on a break."""
    steady: Any = True
    for shift in (-1, 1) if ar.longest_input else ():
        moved = Arithmetic(ar.kit, where=ar.where)
        moved.shift = shift
        try:
            with np.errstate(all="ignore"):
                for value, other in zip(values, attempt(moved)[0], strict=True):
                    near = (abs(value - other) <= FLOAT_GOAL * abs(value)) & np.isfinite(value)
                    steady = steady & moved.valid & (near | (value == other))
        except (HdsymError, ArithmeticError, ValueError, PointByPoint):
            return False
    return steady


def _in_mpmath(digits: int) -> AbstractContextManager[Kit]:
    return nullcontext(multi(digits))


def _point(
    attempt: Attempt, digits: int | None, where: Any, progress: Progress | None, precise: Precise
) -> Sequence:
    first = Arithmetic(FLOATS, where=where, progress=progress)
    floats = if_accurate(attempt, first) if digits is None else None
    if floats is not None and _steady(attempt, first, floats):
        return floats
    with np.errstate(all="ignore"):
        values = _refined(attempt, first, None if digits is None else int(digits), precise)
    if digits is not None:  # 0, ±inf and nan have no mantissa
        return [
            sp.Float(raw, int(digits)) if (raw := value._mpf_)[1] else exact(float(value))
            for value in values
        ]
    return list(map(float, values))


def _refined(attempt: Attempt, first: Arithmetic, digits: int | None, precise: Precise) -> Sequence:
    """Raise the precision until the goal is met."""
    wanted = 12 if digits is None else digits + 1
    floor = _UNDERFLOW if digits is None else 0
    zeros: list[bool] | None = None
    cause = "its terms cancel too closely, or an integral converges too slowly"
    for tries, (rounding, integrals) in enumerate(_GUARDS):
        if tries >= _INTEGRAL_TRIES and first.memo.get("integrated"):
            break
        # Rounding a long input can put it on a kink or a jump, where a wrong answer seems exact.
        with precise(wanted + rounding + first.longest_input) as kit:
            longest = first.longest_input
            goal = kit.number(Fraction(1, 10**wanted))
            ar = Arithmetic(
                kit, goal, goal / 10**integrals, first.where, first.memo, first.progress
            )
            try:
                values, errors = map(list, attempt(ar))
            except ZeroDivisionError:
                continue
            lost = [
                error > floor and abs(value) <= error
                for value, error in zip(values, errors, strict=True)
            ]
            if any(lost):
                zeros = zeros or _exact_zeros(attempt, first.where, len(values))
                for i in itertools.compress(range(len(values)), zeros):
                    values[i] = errors[i] = 0
                cause = "a value cannot be told from zero. If you typed a difference, split it"
            is_short = tries > 0 or first.longest_input <= wanted  # or has had its digits added
            held = longest == first.longest_input or (is_short and 0 not in values)
            if held and _met(values, errors, goal, floor):
                return [v if type(v) is Real else kit.context.convert(v) for v in values]
    raise AccuracyError(
        f"The answer was not reached to {wanted - 1} digits: {cause}. "
        f"Try {_FEWER if digits else ''}parameters further from a limit."
    )


def _exact_zeros(attempt: Attempt, where: Any, count: int) -> list[bool]:
    """No precision shows that a difference is exactly zero, but its formula can."""
    try:
        return [is_zero(sp.S(value)) for value in attempt(Formulas((), where=where))[0]]
    except NoClosedForm:
        return [False] * count


def sweep_shape(free: Sequence) -> tuple[int, ...]:
    """The shape that the arrays among the parameters broadcast to."""
    shapes = [item.shape for item in free if isinstance(item, np.ndarray)]
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError as error:
        raise InvalidInput(
            f"Arrays of the shapes {', '.join(map(str, dict.fromkeys(shapes)))} do not broadcast. "
            "For a grid, give one of them a new axis, as in values[:, None]."
        ) from error
    if math.prod(shape) > MAX_POINTS:
        raise InvalidInput(f"A sweep may have {MAX_POINTS:,} points, not {shape}. Split it.")
    return shape


def _sweep(
    attempt: Attempt, free: Sequence, digits: int | None, errors: str, count: int, precise: Precise
) -> Sequence:
    shape = sweep_shape(free)
    size = math.prod(shape)
    missing = math.nan if digits is None else sp.nan
    results = np.full((count, size), missing)
    failed: dict[int, HdsymError] = {}
    with Progress(size) as progress, np.errstate(all="ignore"):
        for start in range(0, size, _CHUNK):
            points = np.arange(start, min(size, start + _CHUNK))
            if digits is None:
                points = _together(attempt, shape, points, results, progress)
            for point in points.tolist():
                try:
                    where = shape, np.unravel_index(point, shape)
                    results[:, point] = _point(attempt, digits, where, progress, precise)
                except (NoSolution, AccuracyError) as error:
                    results[:, point] = missing
                    if errors == "raise":
                        failed[point] = error
                    if len(failed) > 5:
                        raise _failure(failed, free, shape) from None
                progress.advance()
    if failed:
        raise _failure(failed, free, shape)
    return list(results.reshape(count, *shape))


def _together(
    attempt: Attempt, shape: tuple, points: np.ndarray, results: np.ndarray, progress: Progress
) -> np.ndarray:
    """Do as many points as arrays can, one shape of formula at a time. Return the others."""
    left = []
    while len(points):
        ar = Arithmetic(ARRAYS, where=(shape, np.unravel_index(points, shape)), progress=progress)
        try:
            values, errors = attempt(ar)
        except (PointByPoint, NoSolution, AccuracyError):
            break
        valid = np.broadcast_to(ar.valid, points.shape) | (points == points[0])
        met = ar.valid & valid & _met(values, errors, FLOAT_GOAL, _UNDERFLOW)
        met = met & _steady(attempt, ar, values)
        # What is not met is written too, and overwritten when its point is done again.
        places = slice(points[0], points[-1] + 1) if len(points) > np.ptp(points) else points
        for row, value in zip(results, values, strict=True):
            row[places] = value
        progress.advance(int(np.count_nonzero(met)))
        left.append(points[valid & ~met])
        points = points[~valid]
    return np.sort(np.concatenate([*left, points]))


def _failure(failed: dict[int, HdsymError], free: Sequence, shape: tuple) -> HdsymError:
    arrays = [np.broadcast_to(item, shape) for item in free if isinstance(item, np.ndarray)]
    places = []
    for point in list(failed)[:5]:
        index = np.unravel_index(point, shape)
        values = ", ".join(dict.fromkeys(str(array[index]) for array in arrays))
        places.append(f"[{', '.join(map(str, index))}] ({values})")
    first = next(iter(failed.values()))
    return type(first)(
        f"The sweep fails at {', '.join(places)}{' and more' if len(failed) > 5 else ''}. "
        f"At the first: {first} Pass errors='nan' to mark such points and go on."
    )


def _formulas(attempt: Attempt, free: Sequence) -> Sequence:
    shape = sweep_shape(free)
    if not shape:
        return piecewise(attempt, free, None)
    points = np.array(
        [piecewise(attempt, free, (shape, index)) for index in np.ndindex(shape)], object
    )
    return list(points.T.reshape(-1, *shape))
