"""The trapezoidal rule for averages of smooth functions over a standard Gaussian.

For a function that is analytic within a distance d of the line, the rule's error is its Fourier
transform at 2π/step, which falls as exp(−2π d/step). The same nodes give the transform at 2/5 of
that frequency, so the rule checks itself at no further cost.
"""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.kits import ARRAYS, Kit

_STEPS_PER_WIDTH = 0.185  # for each factor e of accuracy; tanh needs 0.13 to pass the check
_STEPS_FOR_BELL = 0.45  # times √log(1/tolerance): the bell's own transform then passes it
_LEAST_STRIP = 0.75  # widths: no feature is taken to be smoother than this without being seen to
_NODES_PER_DIGIT = 60  # beyond this, panels that crowd at the features are cheaper
BATCH = 2**13  # nodes at a time, so that a kernel's arrays stay in the cache
_UNEVEN = 0.17  # of a level: every other step is 3/4 of the last, not 1/√2
_NARROWEST = 1e-9  # no grid can be afforded for such a feature
ROUGH_DEPTH = 20  # factors of e to which a rule without a check is to be right
_UNCHECKED = 0.6  # of the steps that a check would need are enough for the same accuracy
_FIRST = np.zeros(1, int)


class Grid(NamedTuple):
    """Nodes, and rows to multiply values by: the weights, then those of the check's two waves.

    `outline` is for absolute values: it gives their average, and what lies beyond the ends.
    """

    step: float
    nodes: np.ndarray
    rules: np.ndarray
    outline: np.ndarray


@lru_cache(maxsize=64)
def waves(kit: Kit) -> np.ndarray:
    """1, and the cosine and the sine at 2/5 of the rule's frequency, over a period of 5 nodes."""
    angles = kit.number(np.arange(5, dtype=object)) * 16 * kit.atan(kit.number(1)) / 5
    return np.array([0 * angles + 1, kit.cos(angles), kit.sin(angles)])


def aliasing(kit: Kit, wave: Any, size: Any, steps: Any) -> Any:
    """The rule's error, from the size of the `wave`, and the `steps` across the narrowest feature.

    The transform falls on over the other 3/5 of the frequency as it has so far, or as slowly as
    that feature allows.
    """
    slowest = kit.exp(kit.number(-1.2 * math.pi * _LEAST_STRIP * steps))
    return wave * (kit.div(wave, size + kit.tiny) + slowest)


@lru_cache(maxsize=256)
def _grid(kit: Kit, level: int, reach: int) -> Grid:
    """Steps fall by 4/3 and 3/2 in turn, so that every node is exact in binary."""
    numerator, denominator = (4, 3)[level % 2], 2 ** (level // 2 + 2)
    half = 5 * math.ceil(reach * denominator / numerator / 5) + 2
    nodes = kit.number(np.arange(-half, half + 1, dtype=object) * numerator) / denominator
    weights = kit.phi(nodes) * numerator / denominator
    beyond = 0 * weights  # there the terms fall at least as fast as exp(−z) does
    beyond[[0, -1]] = kit.phi(nodes[0])
    rules = np.tile(waves(kit), len(nodes) // 5) * weights
    return Grid(numerator / denominator, nodes, rules, np.array([weights, beyond]))


def checked(
    ar: Arithmetic,
    function: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]],
    width: np.ndarray,
    reach: np.ndarray,
    rows: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Many averages and their errors, as arrays [row, average], and which passed the check.

    `function(z, which)` gives values and errors [row, average, node] for the averages `which`.
    For each average, `width` is that of its narrowest feature, and `reach` how far to go.
    """
    kit, count = ar.kit.array, len(width)
    # The steps of a solve meet the same integrand, so a grid that failed is not tried again.
    refinements = range(ar.memo.get(coarse := ("too coarse", kit, rows), 0), 2)
    if (
        count == 1 and width[0] > _NARROWEST and reach[0] < math.inf
    ):  # Python's own numbers are quicker than arrays of one
        level, finest, end = _levels(math, accuracy(ar), width.item(), reach.item())
        for finer in refinements:
            if level + finer <= finest:
                grid = _grid(kit, level + finer, end)
                sums = _sums(ar, grid, *function(grid.nodes, _FIRST), width.item())
                if sums[2][0]:
                    return sums
                ar.memo[coarse] = 1
        refinements = range(0)
    values, errors = np.zeros((2, rows, count), kit.dtype)
    passed = np.zeros(count, bool)
    level, finest, end = _levels(np, accuracy(ar), width, reach)
    for finer in refinements:
        for which, grid in _batches(kit, level + finer, end, finest, passed):
            sums = _sums(ar, grid, *function(grid.nodes, which), width[which])
            values[:, which], errors[:, which], passed[which] = sums
    return values, errors, passed


def roughly(function: Callable, width: np.ndarray, reach: np.ndarray, out: np.ndarray) -> None:
    """Put floats with no check into an array [row, average], where a grid can be afforded.

    `function(z, which)` gives values alone.
    """
    depth = _UNCHECKED * ROUGH_DEPTH
    if len(width) > 1:
        level, finest, end = _levels(np, depth, width, reach)
        batches = list(_batches(ARRAYS, level, end, finest, np.zeros(len(width), bool)))
    elif width[0] > _NARROWEST and reach[0] < math.inf:
        level, finest, end = _levels(math, depth, width.item(), reach.item())
        batches = [(_FIRST, _grid(ARRAYS, level, end))] if level <= finest else []
    else:
        return
    for which, grid in batches:
        out[:, which] = function(grid.nodes, which) @ grid.rules[0]


def _levels(library: ModuleType, depth: float, width: Any, reach: Any) -> tuple:
    """The level of the step, the finest that can be afforded, and the reach, by math or numpy."""
    fineness = library.hypot(_STEPS_PER_WIDTH * depth / width, _STEPS_FOR_BELL * math.sqrt(depth))
    level, reach = library.ceil(2 * library.log2(fineness) - _UNEVEN), library.ceil(reach)
    return level, 2 * library.log2(_NODES_PER_DIGIT * depth / 2.3 / 2 / reach), reach


def _batches(
    kit: Kit, level: np.ndarray, reach: np.ndarray, finest: np.ndarray, passed: np.ndarray
) -> Iterator[tuple[np.ndarray, Grid]]:
    """The averages that are still to do and can be afforded, in groups that share a grid."""
    waiting = np.flatnonzero(~passed & (level <= finest))
    for each in np.unique(level[waiting]):
        alike = waiting[level[waiting] == each]
        grid = _grid(kit, int(each), int(reach[alike].max()))
        size = max(1, BATCH // len(grid.nodes))
        yield from ((alike[start : start + size], grid) for start in range(0, len(alike), size))


def accuracy(ar: Arithmetic) -> float:
    """log(1/tolerance)."""
    return -float(ar.kit.log(ar.tolerance))


def _sums(ar: Arithmetic, grid: Grid, values: Any, errors: Any, width: Any) -> tuple:
    kit = ar.kit.array
    if ar.progress:
        ar.progress.advance(0 if ar.progress.total else 1)
    sums, outline = kit.dot(values, grid.rules), kit.dot(abs(values), grid.outline)
    wave, size = abs(sums[..., 1]) + abs(sums[..., 2]), outline[..., 0]
    missed = aliasing(kit, wave, size, np.minimum(width, 1e6) / grid.step) + outline[..., 1]
    noise = kit.dot(errors, grid.rules[:1])[..., 0] + size * (kit.eps * 16)
    passed = ((missed <= size * ar.tolerance + noise) & (noise < math.inf) & (size > 0)).all(axis=0)
    return sums[..., 0], missed + noise, passed
