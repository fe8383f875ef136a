"""Choices that take single numbers as well as arrays, and are quick on both.

On one number, numpy's own functions take twenty times as long as Python's.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np


def where(condition: Any, a: Any, b: Any) -> Any:
    return np.where(condition, a, b) if type(condition) is np.ndarray else a if condition else b


def least(a: Any, b: Any) -> Any:
    """The smaller one, or `b` if one is nan."""
    return where(a < b, a, b)


def most(a: Any, b: Any) -> Any:
    """The larger one, or `b` if one is nan."""
    return where(a > b, a, b)


def everywhere(condition: Any) -> bool:
    return bool(condition.all() if type(condition) is np.ndarray else condition)


def anywhere(condition: Any) -> bool:
    return bool(condition.any() if type(condition) is np.ndarray else condition)


def in_floats(value: Any) -> Any:
    return value.astype(float, copy=False) if type(value) is np.ndarray else float(value)


def stacked(rows: Sequence, shape: tuple, dtype: type = float) -> np.ndarray:
    """An array [row, *shape], from rows that broadcast to that shape."""
    table: np.ndarray = np.empty((len(rows), *shape), dtype)
    for i, row in enumerate(rows):
        table[i] = row
    return table
