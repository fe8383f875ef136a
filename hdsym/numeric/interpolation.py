"""Smooth functions of a positive number at many points, from a few values for each factor e.

A Gaussian channel changes smoothly with the logarithm of its noise, so a sweep needs integrals only
at Chebyshev's points. Their last coefficients show whether those were enough.
"""

import math
from collections.abc import Callable, Hashable
from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from hdsym.numeric.arithmetic import Arithmetic

_NODES = 17  # in a cell: enough for 13 digits of a function whose features are wider than it
_CELL = 1.0  # in the logarithm
_HALVINGS = 8  # of a cell that holds a kink
_LEBESGUE = 3  # by which interpolation at these nodes may magnify the errors of the values
_SHARE = 0.06  # of the goal, for the error of the interpolation


@cache
def _rule() -> tuple[np.ndarray, np.ndarray]:
    """Nodes from −1 to 1, and the matrix that takes values there to coefficients."""
    nodes = chebyshev.chebpts2(_NODES)
    return nodes, np.linalg.inv(chebyshev.chebvander(nodes, _NODES - 1)).T


def interpolated(
    ar: Arithmetic,
    name: Hashable,
    function: Callable[[np.ndarray], Any],
    at: np.ndarray,
    count: int,
) -> np.ndarray:
    """What `function` gives at many positive floats, as rows.

    Its rows are `count` positive values, then their errors, then any others that need fewer digits.
    `name` tells its tables from those of other functions, as `ar.memo` keeps them for later steps.
    """
    tables = ar.memo.setdefault((name, ar.tolerance), {})
    logs, pieces = np.log(at), []
    waiting, direct = np.flatnonzero(np.isfinite(logs)), [np.flatnonzero(~np.isfinite(logs))]
    for length in _CELL / 2 ** np.arange(_HALVINGS):
        index = np.floor(logs[waiting] / length)
        cells, sizes = np.unique(index, return_counts=True)
        for cell, size in zip(cells.tolist(), sizes.tolist(), strict=True):
            if size >= _NODES and (length, cell) not in tables:
                places = np.exp(length * (cell + (1 + _rule()[0]) / 2))
                tables[length, cell] = _table(ar, np.array(function(places), float), count)
        failed = [waiting[:0]]
        for cell in cells.tolist():
            points = waiting[index == cell]
            if (length, cell) not in tables:
                direct.append(points)
            elif (table := tables[length, cell]) is None:
                failed.append(points)
            else:
                t = 2 * np.log(at[points] / math.exp(length * cell)) / length - 1
                pieces.append((points, _read(table, t, count)))
        waiting = np.concatenate(failed)
    if len(rest := np.concatenate([*direct, waiting])):
        pieces.append((rest, np.array(function(at[rest]), float)))
    rows = np.empty((len(pieces[0][1]), len(at)))
    for points, values in pieces:
        rows[:, points] = values
    return rows


def _table(ar: Arithmetic, rows: np.ndarray, count: int) -> np.ndarray | None:
    """Coefficients of the values' logarithms, of their relative errors and of the other rows.

    None means that the values are not smooth enough.
    """
    values, table = rows[:count], rows.copy()
    table[:count] = np.log(values)
    coefficients = table @ _rule()[1]
    missed = 2 * abs(coefficients[:count, -3:]).sum(axis=1)
    slips = (rows[count : 2 * count] / values + 2 * ar.kit.eps * abs(table[:count])).max(axis=1)
    if not (np.isfinite(table).all() and np.all(missed <= _SHARE * ar.goal)):
        return None
    coefficients[count : 2 * count] = 0
    coefficients[count : 2 * count, 0] = missed + _LEBESGUE * slips
    return coefficients


def _read(table: np.ndarray, t: np.ndarray, count: int) -> np.ndarray:
    rows = table @ chebyshev.chebvander(t, _NODES - 1).T
    rows[:count] = np.exp(rows[:count])
    rows[count : 2 * count] *= rows[:count]
    return rows
