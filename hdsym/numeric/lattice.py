"""Gaussian averages, in a few dimensions, of a function of S(u) = Σ exp(level + slope·u).

The trapezoidal rule converges geometrically on them. Its step comes from the zeros of S, which
lie at least π/(difference of two slopes) off the real axis.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hdsym.errors import AccuracyError
from hdsym.numeric.arithmetic import FLOAT_GOAL, Arithmetic

MAX_NODES = 2 * 10**8, 10**6  # of one lattice, in floats and in mpmath
_BLOCK = 2**16


def lattice_mean(
    ar: Arithmetic,
    function: Callable[[np.ndarray], np.ndarray],
    levels: np.ndarray,
    slopes: np.ndarray,
    depth: float,
    reach: float = math.inf,
) -> Any:
    """E function(S(u)) for a standard Gaussian u, to about exp(−depth).

    The function must be analytic off the negative axis, and feel only terms that come near 1 or
    above it. It is negligible beyond `reach` in the direction of the first slope.
    """
    kit = ar.kit.array
    low = np.maximum(-np.asarray(levels, float), 0)
    squares = np.asarray((slopes * slopes).sum(axis=1), float)
    # By Chernoff's bound, a term changes the average by at most exp(−rarity).
    rarity = np.where(low < squares, low**2 / (2 * squares), low - squares / 2)
    felt = rarity < depth
    levels, rarity, slopes = levels[felt], rarity[felt], _in_span(ar, slopes[felt], depth)
    needed = depth - np.maximum.outer(rarity, rarity)
    factors: list[np.ndarray] = []
    weights: list[np.ndarray] = []
    for axis, column in enumerate(slopes.T):
        gaps = abs(np.subtract.outer(*[np.asarray(column, float)] * 2))
        shift = np.minimum(math.pi / gaps, np.sqrt(2 * needed))
        step = float((2 * math.pi * shift / (needed + shift**2 / 2)).min())
        radius = min(math.sqrt(2 * depth) + 1, reach if axis == 0 else math.inf)
        half = math.ceil(radius / step)
        if (2 * half + 1) * math.prod([len(w) for w in weights]) > MAX_NODES[not ar.kit.lazy]:
            fewer = "floats, fewer digits or " if ar.goal < FLOAT_GOAL / 10 else ""
            raise AccuracyError(
                f"This average in {slopes.shape[1]} dimensions needs too many nodes. "
                f"Ask for {fewer}an snr further from 0."
            )
        u = ar.vector(range(-half, half + 1)) * kit.number(step)
        factors.append(kit.exp(np.outer(u, column)))
        weights.append(kit.phi(u) * kit.number(step))
    rows, mass = kit.exp(levels)[None], ar.vector([1])
    for factor, weight in zip(factors[1:], weights[1:], strict=True):
        rows, mass = (
            (rows[:, None] * factor).reshape(-1, len(levels)),
            np.outer(mass, weight).ravel(),
        )
        inside = mass > mass.max() * kit.exp(kit.number(-depth - 5))
        rows, mass = rows[inside], mass[inside]
    if not factors:
        return function(rows.sum(axis=1))[0]
    total, size = 0, _BLOCK // len(weights[0]) + 1
    for start in range(0, len(rows), size):
        ar.tick()
        values = function(kit.dot(rows[start : start + size], factors[0]))
        total += kit.dot(values, weights[0][None])[:, 0] @ mass[start : start + size]
    return total


def _in_span(ar: Arithmetic, vectors: np.ndarray, depth: float) -> np.ndarray:
    """Coordinates in an orthonormal basis of the span, which starts along the first vector."""
    columns: list[np.ndarray] = []
    squares = (vectors * vectors).sum(axis=1)
    rounding = (64 * ar.kit.eps) ** 2
    negligible = squares.max() * max(ar.kit.exp(ar.kit.number(-depth)), rounding)
    while squares.max() > negligible:
        pivot = 0 if not columns and squares[0] > 0 else squares.argmax()
        direction = vectors[pivot] / ar.kit.sqrt(squares[pivot])
        columns.append(vectors @ direction)
        vectors = vectors - np.outer(columns[-1], direction)
        squares = (vectors * vectors).sum(axis=1)
    return ar.vector(columns).reshape(-1, len(vectors)).T
