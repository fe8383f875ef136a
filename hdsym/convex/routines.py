"""The numbers behind the nodes, as a kernel asks for them: for any arrays of arguments.

Each routine gives values, and their errors in units of the kit's rounding. A kernel also computes
branches that it does not take, so an argument that is not allowed gives nan and no error.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from hdsym.convex.curve import Curve, unboxed
from hdsym.convex.form import form_of
from hdsym.convex.form_curve import FormCurve
from hdsym.convex.outline import Outline
from hdsym.convex.removable import Filled
from hdsym.errors import InvalidInput
from hdsym.numeric.arithmetic import Arithmetic, PointByPoint
from hdsym.numeric.kits import FLOATS, Kit

_INTEGRAL_ROUNDINGS = 10**4  # what an integral inside a curve may lose


def on_curves(outline: Outline, method: Callable, kit: Kit, *arguments: Any) -> tuple[Any, Any]:
    """What `method` gives for the function's curve. The parameters are the last arguments."""
    count = len(arguments) - len(outline.parameters)
    point, *others = arguments
    if type(point) is np.ndarray and not outline.function and _is_usual(point, others, count - 1):
        parameters = [np.array([number], kit.dtype) for number in arguments[count:]]
        for _, curve in _curves(outline, kit, parameters, np.zeros(1, int)):
            with np.errstate(all="ignore"):
                value, error = method(curve, point, *map(np.float64, others[: count - 1]))
            return value, error / kit.eps
    shape, columns = _columns(kit, arguments)
    results = np.full((2, math.prod(shape)), math.nan, kit.dtype)
    allowed = np.all([abs(c) < math.inf for c in columns] + [c > 0 for c in columns[1:count]], 0)
    with np.errstate(all="ignore"):
        for rows, curve in _curves(outline, kit, columns[count:], np.flatnonzero(allowed)):
            results[:, rows] = method(curve, *(c[rows] for c in columns[:count]))
    return unboxed(results[0].reshape(shape), results[1].reshape(shape) / kit.eps)


def _is_usual(points: np.ndarray, others: Sequence, steps: int) -> bool:
    """Whether finite points share one step and one set of parameters, so that none is set apart."""
    return (
        points.dtype == float
        and points.ndim == 1
        and all(isinstance(number, float) and math.isfinite(number) for number in others)
        and all(step > 0 for step in others[:steps])
        and math.isfinite(np.add.reduce(points))
    )


def filled_values(filled: Filled, kit: Kit, *arguments: Any) -> tuple[Any, Any]:
    """The one output of a kernel whose holes are filled."""
    if not filled.holes:
        return unboxed(*filled(kit, arguments[0], arguments[1:], True))
    shape, (u, *parameters) = _columns(kit, arguments)
    results = np.full((2, len(u)), math.nan, kit.dtype)
    for rows, numbers in _alike(parameters, np.arange(len(u))):
        results[:, rows] = filled(kit, u[rows], numbers, True)
    return unboxed(*results.reshape(2, *shape))


def _columns(kit: Kit, arguments: Sequence) -> tuple[tuple[int, ...], list[np.ndarray]]:
    arrays = np.broadcast_arrays(*(np.asarray(a, kit.dtype) for a in arguments))
    return arrays[0].shape, [a.ravel() for a in arrays]


def _alike(parameters: Sequence[np.ndarray], rows: np.ndarray) -> Iterator[tuple[np.ndarray, list]]:
    """The rows in groups with the same finite parameters, and those parameters."""
    while len(rows):
        numbers = [column[rows[0]] for column in parameters]
        same = np.ones(len(rows), bool)
        for column, number in zip(parameters, numbers, strict=True):
            same[1:] &= column[rows[1:]] == number
        if all(abs(number) < math.inf for number in numbers):
            yield rows[same], numbers
        rows = rows[~same]


def _arithmetic(kit: Kit) -> Arithmetic:
    return (
        Arithmetic(FLOATS) if kit.tiny else Arithmetic(kit, kit.eps, _INTEGRAL_ROUNDINGS * kit.eps)
    )


@lru_cache(maxsize=16)
def _bound(function: Any, kit: Kit) -> Curve:
    """The curve of a function without a form. An integral asks for it again and again."""
    return function.bind(_arithmetic(kit))


def _curves(
    outline: Outline, kit: Kit, parameters: Sequence[np.ndarray], rows: np.ndarray
) -> Iterator[tuple[np.ndarray, Curve]]:
    """Groups of rows, each with its curve. Floats take all parameters of one shape at once."""

    def curve(ar: Arithmetic, numbers: Sequence) -> Curve:
        if outline.function:
            return _bound(outline.function, ar.kit)
        form = form_of(outline.expr, outline.parameters, bool(numbers))
        return FormCurve(ar, outline.expr, form.layout(ar, numbers, numbers, False), numbers)

    with suppress(InvalidInput, PointByPoint):
        while kit.tiny and len(rows) and any(np.ptp(column[rows]) for column in parameters):
            ar = Arithmetic(kit.array)
            curve(ar, [column[rows] for column in parameters])
            fits = np.broadcast_to(ar.valid, rows.shape)
            if not fits[0]:
                break
            yield rows[fits], curve(ar, [column[rows[fits]] for column in parameters])
            rows = rows[~fits]
    ar = _arithmetic(kit)
    for group, numbers in _alike(parameters, rows):
        with suppress(InvalidInput):
            yield group, curve(ar, numbers)
