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
from hdsym.plain import least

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
    ar: Arithmetic, function: Callable, width: Any, reach: Any, out: np.ndarray
) -> np.ndarray:
    """Put averages and their errors into an array [2, row, average], and say which have passed.

    `function(z, which)` gives values and errors [row, average, node] for the averages `which`.
    For each average, `width` is that of its narrowest feature, and `reach` how far to go.
    """
    kit, (_, rows, count) = ar.kit.array, out.shape
    passed = np.zeros(count, bool)
    # The steps of a solve meet the same integrand, so a grid that failed is not tried again.
    for finer in range(ar.memo.get(coarse := ("too coarse", kit, rows), 0), 2):
        for which, grid in _batches(kit, accuracy(ar), width, reach, finer, passed):
            own = width[which] if type(width) is np.ndarray else width
            values, errors = function(grid.nodes, which)
            sums = _sums(ar, grid, values, errors, own)
            if count == 1:
                out[0], out[1], passed = sums
                if passed[0]:
                    return passed
                ar.memo[coarse] = 1
            else:
                out[0][:, which], out[1][:, which], passed[which] = sums
    return passed


def roughly(function: Callable, width: Any, reach: Any, out: np.ndarray) -> None:
    """Put floats with no check into an array [row, average], where a grid can be afforded.

    `function(z, which)` gives values alone.
    """
    done = np.zeros(out.shape[1], bool)
    for which, grid in _batches(ARRAYS, _UNCHECKED * ROUGH_DEPTH, width, reach, 0, done):
        out[:, which] = function(grid.nodes, which) @ grid.rules[0]


def _levels(library: ModuleType, depth: float, width: Any, reach: Any) -> tuple:
    """The level of the step, the finest that can be afforded, and the reach, by math or numpy."""
    fineness = library.hypot(_STEPS_PER_WIDTH * depth / width, _STEPS_FOR_BELL * math.sqrt(depth))
    level, reach = library.ceil(2 * library.log2(fineness) - _UNEVEN), library.ceil(reach)
    return level, 2 * library.log2(_NODES_PER_DIGIT * depth / 2.3 / 2 / reach), reach


def _batches(
    kit: Kit, depth: float, width: Any, reach: Any, finer: int, passed: np.ndarray
) -> Iterator[tuple[np.ndarray, Grid]]:
    """The averages that are still to do and can be afforded, in groups that share a grid."""
    if len(passed) == 1:  # Python's own numbers are quicker than arrays of one
        width, reach = (v.item() if type(v) is np.ndarray else v for v in (width, reach))
        if width > _NARROWEST and reach < math.inf:
            level, finest, end = _levels(math, depth, width, reach)
            yield from [(_FIRST, _grid(kit, level + finer, end))] if level + finer <= finest else ()
        return
    width, reach, _ = np.broadcast_arrays(width, reach, passed)
    level, finest, reach = _levels(np, depth, width, reach)
    level += finer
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
    ar.tick()
    sums, outline = kit.dot(values, grid.rules), kit.dot(abs(values), grid.outline)
    wave, size = abs(sums[..., 1]) + abs(sums[..., 2]), outline[..., 0]
    missed = aliasing(kit, wave, size, least(width, 1e6) / grid.step) + outline[..., 1]
    noise = kit.dot(errors, grid.rules[:1])[..., 0] + size * (kit.eps * 16)
    passed = ((missed <= size * ar.tolerance + noise) & (noise < math.inf) & (size > 0)).all(axis=0)
    return sums[..., 0], missed + noise, passed
