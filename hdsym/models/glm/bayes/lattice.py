"""The evidence of smooth likelihoods by the trapezoidal rule, which checks itself.

The nodes are whole multiples of a step. So the many ω of one label meet the same nodes, and its
likelihood is worked out once at each.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hdsym.models.glm.bayes.evidence import reach
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.quadrature import Nodes
from hdsym.numeric.trapezoid import accuracy, aliasing, waves

ROWS = 6  # the sums that `from_moments` takes
_FINENESS = 0.42  # steps in a bell's deviation, over √log(1/tolerance): its check then passes
_MOST_NODES = 400  # beyond it, the panels are quicker
_REFINEMENTS = 4  # each by √2, for a likelihood that is less smooth than a bell of its width
_EXACT = 2**50  # steps from 0, up to which a float holds a node exactly
_BATCH = 2**14  # nodes at a time, which then stay in the cache

Likelihood = Callable[[Nodes, np.ndarray], tuple[Any, Any, Any]]


class Pairs(NamedTuple):
    """Labels by their index, each with an ω and a √V, and the true fields that count for it.

    `width` is that of the likelihood's narrowest feature, and `peak` as in a `Window`.
    """

    label: np.ndarray
    field: np.ndarray
    blur: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    width: np.ndarray
    peak: np.ndarray

    def take(self, index: np.ndarray) -> "Pairs":
        return Pairs(*(column[index] for column in self))


def moments(ar: Arithmetic, likelihood: Likelihood, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
    """The sums [row, pair], and which pairs have passed the check.

    Each integrand must be analytic, and fall to nothing at both ends of its range.
    """
    sums, passed = np.zeros((ROWS, len(pairs.label))), np.zeros(len(pairs.label), bool)
    fineness = _FINENESS * math.sqrt(accuracy(ar)) * np.hypot(1 / pairs.blur, 1 / pairs.width)
    coarsest, order = np.ceil(2 * np.log2(fineness)), np.lexsort((pairs.field, pairs.label))
    for finer in range(_REFINEMENTS):
        level = coarsest + finer
        step = np.where(level % 2, 0.75, 1) / 2 ** (level // 2)  # so the nodes are exact in binary
        affordable = pairs.upper - pairs.lower < _MOST_NODES * step
        affordable &= abs(pairs.field) < _EXACT * step
        if not len(which := order[(affordable & ~passed)[order]]):
            break
        sums[:, which], passed[which] = _at_step(ar, likelihood, pairs.take(which), step[which])
    return sums, passed


def _at_step(
    ar: Arithmetic, likelihood: Likelihood, pairs: Pairs, step: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The pairs come by label, and then by rising ω."""
    first, last = np.floor(pairs.lower / step), np.ceil(pairs.upper / step)
    count = (last - first + 1).astype(int)
    # Each pair adds to one long table those of its nodes that the pair before it lacks.
    follows = ~np.diff([pairs.label, pairs.blur, step], prepend=-1).any(axis=0)
    added = np.where(follows, np.minimum(np.diff(last, prepend=0), count), count).astype(int)
    end, owner = np.cumsum(added), np.repeat(np.arange(len(step)), added)
    places = (last[owner] - (end[owner] - 1 - np.arange(len(owner))))[:, None] * step[owner, None]
    at = Nodes(places, 0 * places, owner[:, None])
    value, slope, rounding = (row.ravel() for row in likelihood(at, pairs.label[at.owner]))
    table = np.pad([value, slope, rounding], ((0, 0), (0, count.max())))
    sums, wave = np.empty((ROWS, len(step))), np.empty(len(step))
    order, size = np.argsort(count), max(1, _BATCH // int(count.mean()))
    for start in range(0, len(order), size):
        i = order[start : start + size]
        nodes = np.arange(count[i[-1]])
        rows = sliding_window_view(table, len(nodes), axis=1)[:, end[i] - count[i]]
        rows[0] *= nodes < count[i, None]
        gap = (first[i] * step[i] - pairs.field[i])[:, None] + step[i, None] * nodes
        sums[:, i], wave[i] = _sums(ar, rows, gap, pairs.blur[i], count[i] * pairs.peak[i])
    scale = step / (math.sqrt(2 * math.pi) * pairs.blur)
    sums, steps = sums * scale, np.minimum(pairs.width, pairs.blur) / step
    missed = aliasing(ar.kit.array, wave * scale, sums[0], steps)
    passed = missed <= ar.tolerance * sums[0] + sums[-1]
    sums[-1] += missed + 4 * ar.kit.eps * sums[0]
    return sums, passed


def _sums(
    ar: Arithmetic, rows: np.ndarray, gap: np.ndarray, blur: np.ndarray, peaks: np.ndarray
) -> tuple[list, np.ndarray]:
    """The sums over the nodes of some pairs, under bells of height 1, and the check's wave."""
    value, slope, rounding = rows
    weight = value * np.exp(gap * gap * (-0.5 / blur**2)[:, None])
    moved = weight * gap
    total, cosine, sine = waves(ar.kit.array)[:, np.arange(gap.shape[1]) % 5] @ weight.T
    left_out = math.exp(-(reach(ar) ** 2) / 2) * (value.sum(axis=1) + peaks)

    def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->i", a, b)

    sums = [total, moved.sum(axis=1), dot(moved, gap), dot(weight, slope), dot(moved, slope)]
    return [*sums, dot(weight, rounding) + left_out], abs(cosine) + abs(sine)
