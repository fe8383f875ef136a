"""The one rule for every answer: floats, arrays, digits or formulas, at the accuracy promised.

A computation is an `attempt`: a function of an arithmetic that returns values and bounds on their
absolute errors. It is run in floats first, then at rising precision until the bounds are met.
"""

import itertools
import math
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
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
from hdsym.numeric.arithmetic import FLOAT_GOAL, Arithmetic, Formulas, PointByPoint, Progress
from hdsym.numeric.flint_kit import working
from hdsym.numeric.inputs import exact
from hdsym.numeric.kits import ARRAYS, FLOATS, Kit, multi
from hdsym.symbolic.nodes import plain
from hdsym.symbolic.precision import exclusive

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
    so that this route checks the other with no arithmetic in common.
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
    met: Any = True
    for value, error in zip(values, errors):  # noqa: B905 (strict costs a tenth of this check)
        met = met & ((error <= goal * abs(value) + floor) & (error < math.inf))
    return met


def in_floats(attempt: Attempt, ar: Arithmetic) -> list | None:
    """The values at one point, if floats reach their goal."""
    try:
        with np.errstate(all="ignore"):
            values, errors = attempt(ar)
            if _met(values, errors, FLOAT_GOAL, _UNDERFLOW):
                return list(map(ar.kit.number, values))
    except HdsymError:
        raise
    except (ArithmeticError, ValueError):  # an overflow, or the logarithm of rounding noise
        pass
    return None


def _in_mpmath(digits: int) -> AbstractContextManager[Kit]:
    return nullcontext(multi(digits))


def _point(
    attempt: Attempt, digits: int | None, where: Any, progress: Progress | None, precise: Precise
) -> Sequence:
    first = Arithmetic(FLOATS, where=where)
    if digits is None and (floats := in_floats(attempt, first)) is not None:
        return floats
    with Progress() as steps, np.errstate(all="ignore"):
        first.progress = progress or steps
        values = _refined(attempt, first, None if digits is None else int(digits), precise)
    if digits is not None:
        return [
            sp.Float(value, int(digits)) if 0 < abs(value) < math.inf else exact(float(value))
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
        with precise(wanted + rounding) as kit:
            goal = kit.number(10) ** -wanted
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
            if _met(values, errors, goal, floor):
                return [kit.context.convert(value) for value in values]
    raise AccuracyError(
        f"The answer was not reached to {wanted - 1} digits: {cause}. "
        f"Try {'fewer digits, or ' if digits else ''}parameters further from a limit."
    )


def _exact_zeros(attempt: Attempt, where: Any, count: int) -> list[bool]:
    """No precision shows that a difference is exactly zero, but its formula can."""
    try:
        return [
            sp.expand(plain(sp.S(value))) == 0 for value in attempt(Formulas((), where=where))[0]
        ]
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
    results = np.full((count, size), math.nan if digits is None else sp.nan)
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
        ar = Arithmetic(ARRAYS, where=(shape, np.unravel_index(points, shape)))
        try:
            values, errors = attempt(ar)
        except (PointByPoint, NoSolution, AccuracyError):
            break
        valid = np.broadcast_to(ar.valid, points.shape) | (points == points[0])
        met = ar.valid & valid & _met(values, errors, FLOAT_GOAL, _UNDERFLOW)
        for row, value in zip(results, values, strict=True):
            row[points] = np.where(met, value, math.nan)
        progress.advance(int(met.sum()))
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


def witnesses(free: Sequence) -> Iterator[dict[sp.Symbol, sp.Expr]]:
    """Values of the symbols that fit their assumptions and roles: positive ones first."""
    setting = Formulas(free)
    formulas = [item.xreplace(setting.names) for item in free if isinstance(item, sp.Basic)]
    symbols = sorted({s for formula in formulas for s in formula.free_symbols}, key=str)
    draw = random.Random(0)
    found = False
    for turn in range(200 if symbols else 1):
        witness = {}
        for symbol in symbols:
            value = sp.Rational(
                round(10 ** draw.uniform(3, 5) if turn < 100 else 10 ** draw.uniform(0, 8)), 10007
            )
            value = 2 * sp.ceiling(value) + bool(symbol.is_odd) if symbol.is_integer else value
            negative = symbol.is_nonpositive or (
                turn > 7 and not symbol.is_nonnegative and draw.random() < 0.4
            )
            witness[symbol] = -value if negative else value
        if all(role.xreplace(witness) is sp.true for role in setting.roles):
            found = True
            yield witness
    if not found:
        raise InvalidInput(f"No values seem to satisfy {setting.roles}. Check the parameters.")


def derive(
    attempt: Callable[[Formulas], Any], free: Sequence, where: Any = None
) -> Iterator[tuple[Any, Formulas]]:
    """Each shape that a symbolic result takes, with the arithmetic that holds its conditions."""
    done: list[Formulas] = []
    refusals: list[HdsymError] = []
    found = False
    for witness in witnesses(free):
        if any(all(c.xreplace(witness) is sp.true for c in ar.roles + ar.cases) for ar in done):
            continue
        ar = Formulas(free, witness, where)
        try:
            result = attempt(ar)
        except HdsymError as error:
            if isinstance(error, InvalidInput) and witness:
                tried = ", ".join(f"{s} = {value}" for s, value in witness.items())
                error = type(error)(f"{error} (This is with {tried}; other values failed too.)")
            refusals.append(error)
            # Other values of the symbols may do, unless the refusal did not depend on them.
            depends = ar.cases or ar.needs
            if len(refusals) > 12 or not (depends or isinstance(error, InvalidInput)):
                break
            done += [ar] if depends and (found or not isinstance(error, InvalidInput)) else []
            continue
        done.append(ar)
        found = True
        yield result, ar
        if not (ar.cases or ar.needs):
            return
    if not found:
        raise refusals[0] from None


def _formulas(attempt: Attempt, free: Sequence) -> Sequence:
    def at(where: Any) -> list[sp.Expr]:
        found = list(derive(attempt, free, where))

        def condition(ar: Formulas) -> sp.Basic:
            if len(found) == 1:  # a symbol that only makes sense if positive is taken to be so
                needs = [need for need in ar.needs if need != (need.lhs > 0) or need.lhs.args]
            else:  # the cases meet
                needs = [need.gts >= need.lts for need in ar.needs]
            return sp.And(*ar.cases, *needs)

        branches = [[(plain(sp.S(v)), condition(ar)) for v in result[0]] for result, ar in found]
        return [sp.Piecewise(*pieces) for pieces in zip(*branches, strict=True)]

    shape = sweep_shape(free)
    if not shape:
        return at(None)
    points = np.array([at((shape, index)) for index in np.ndindex(shape)], object)
    return list(points.T.reshape(-1, *shape))
