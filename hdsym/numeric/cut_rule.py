"""Gauss's rule on panels that are laid out once, for Gaussian averages with kinks or jumps.

The panels end at each break, and widen away from each narrow feature. Nothing is refined: an
average whose check fails is left to `quadrature.py`. It works in floats.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np

from hdsym.numeric.gauss import extrapolated, last_coefficients, rule
from hdsym.numeric.kits import ARRAYS
from hdsym.numeric.quadrature import Mark
from hdsym.numeric.trapezoid import BATCH
from hdsym.plain import anywhere, least, most, stacked, where

_ORDER, _ROUGH_ORDER = 28, 12  # on a usual panel: for the check, and for 9 digits
_LENGTH = 3.5  # of a panel, in widths of the bell
_FIRST, _WIDENING = 2, 2.5  # a feature's first edge is so many widths away, and the next further
_MAX_EDGES = 40  # with more, panels that are stretched from each feature are cheaper
_BEYOND = 4  # past a far break the bell falls by all its digits within this length
_DEPTHS = 6, 15  # factors of e by which it has fallen at the edges on that way
FARTHEST = 40  # beyond it the bell is 0 in floats
_ROUNDINGS = 16  # of a weight, apart from those of the bell's exponent, and of the sum


def edges_for(breaks: Sequence, features: Sequence[Mark], reach: float) -> np.ndarray | None:
    """The edges of the panels as an array [average, edge], unless they are too many."""
    breaks = [most(least(at, FARTHEST), -FARTHEST) for at in breaks]
    lower = reduce(least, [at - _BEYOND for at in breaks], -reach)
    upper = reduce(most, [at + _BEYOND for at in breaks], reach)
    half = math.ceil(reach / _LENGTH)
    edges = [lower, upper, *breaks, *(k * reach / half for k in range(1 - half, half))]
    for at in breaks:  # a piece that starts in the tail has all its mass at that end
        if anywhere(far := abs(at) > _BEYOND):
            edges += [where(far, at + depth / where(far, at, 1), upper) for depth in _DEPTHS]
    for at, width in features:
        distance = _FIRST * width
        while anywhere(near := distance < _LENGTH):
            if len(edges) > _MAX_EDGES:
                return None
            for edge in at - distance, at + distance:
                edges.append(where(near, most(least(edge, upper), lower), upper))
            distance = distance * _WIDENING
    count = max((len(edge) for edge in edges if type(edge) is np.ndarray), default=0)
    return np.sort(stacked(edges, (count,)).T if count else [edges])


def _batches(edges: np.ndarray, which: np.ndarray, order: int) -> Iterator[tuple]:
    """Averages, their nodes [average, panel, node], and the bell times half a panel's length."""
    nodes, size = rule(ARRAYS, order)[0], max(1, BATCH // (order * edges.shape[1]))
    for start in range(0, len(which), size):
        some = which[start : start + size]
        own = (edges if len(edges) == 1 else edges[some])[..., None]
        half = (own[:, 1:] - own[:, :-1]) * 0.5
        z = own[:, :-1] + half + half * nodes
        yield some, z, ARRAYS.phi(z) * half


def roughly(function: Callable, edges: np.ndarray, which: np.ndarray, out: np.ndarray) -> None:
    """Put the averages `which` into an array [row, average], with no check.

    `function(z, some)` gives values [row, average, node].
    """
    weights = rule(ARRAYS, _ROUGH_ORDER)[1][0]
    for some, z, bell in _batches(edges, which, _ROUGH_ORDER):
        values = function(z.reshape(len(z), -1), some)
        out[:, some] = np.vecdot(values, (bell * weights).reshape(len(z), -1))


def checked(
    function: Callable,
    edges: np.ndarray,
    which: np.ndarray,
    slip: Any,
    tolerance: float,
    out: np.ndarray,
) -> np.ndarray:
    """Put the averages `which` and their errors into an array [2, row, average].

    `function(z, some)` gives both at the nodes. `slip` times 1 + |z| bounds the error in the
    place z of each break. The result says which of all the averages have passed the check.
    """
    rules, passed = rule(ARRAYS, _ORDER)[1][:5], np.zeros(out.shape[-1], bool)
    for some, z, bell in _batches(edges, which, _ORDER):
        values, errors = function(z.reshape(len(z), -1), some)
        weights, flat = (bell * rules[0]).reshape(len(z), -1), z.reshape(len(z), -1)
        heights, terms = abs(values), values.reshape(*values.shape[:2], *z.shape[1:]) * bell
        sums, sizes = terms @ rules.T, abs(terms) @ rules[0]
        missed = extrapolated(ARRAYS, *last_coefficients(ARRAYS, sums[..., 1:]), sizes).sum(axis=-1)
        size = sizes.sum(axis=-1)
        ends = values.reshape(terms.shape)[..., :: _ORDER - 1] * ARRAYS.phi(z[..., :: _ORDER - 1])
        missed += abs(ends[..., 0, 0]) + abs(ends[..., -1, 1])  # a tail falls faster than exp(−z)
        jumps = np.vecdot(abs(ends[..., 1:, 0] - ends[..., :-1, 1]), 1 + abs(z[:, 1:, 0]))
        noise = np.vecdot(errors, weights)
        noise += np.vecdot(heights, weights * (_ROUNDINGS + 2 * flat * flat)) * ARRAYS.eps
        noise += jumps * (slip[some] if type(slip) is np.ndarray else slip)
        out[0][:, some], out[1][:, some] = sums[..., 0].sum(axis=-1), missed + noise
        good = (missed <= size * tolerance + noise) & (noise < math.inf) & (size > 0)
        passed[some] = good.all(axis=0)
    return passed
