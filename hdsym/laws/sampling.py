"""Random draws from any law, by inverting its distribution function numerically."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from hdsym.laws.density import Density
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.kits import FLOATS

_CELLS = 2**13  # between two marks


def draw(law: Any, n: int, rng: np.random.Generator) -> np.ndarray:
    components = law.bind(Arithmetic(FLOATS)).components
    weights = np.array([c.weight for c in components])
    which = rng.choice(len(components), n, p=weights / weights.sum())
    values = np.empty(n)
    for i, c in enumerate(components):
        count = int((which == i).sum())
        core = rng.choice(c.location, count) if c.sampled else c.location
        if c.density is not None:
            core = core + c.scale * np.interp(
                rng.random(count), *_quantiles(c.density, tuple(c.numbers))
            )
        values[which == i] = core + math.sqrt(c.blur) * rng.standard_normal(count)
    return values


@lru_cache(maxsize=32)
def _quantiles(density: Density, numbers: tuple) -> tuple[np.ndarray, np.ndarray]:
    """The distribution function on a grid that is geometric about each mark, to about 1e-6."""
    ar = Arithmetic(FLOATS)
    lower, upper = density.support(ar, numbers)
    heavy = min(density.tail_index(numbers, side) for side in (-1, 1))
    grids = []
    for at, width in density.marks(ar, numbers):
        width = 1e-30 if width == 0 else width if width < math.inf else min(1, upper - lower)
        t = np.linspace(0, min(600, max(-math.log(width), 0) + 6 + 25 / heavy), _CELLS)
        grids += [at + side * width * np.sinh(t) for side in (-1, 1)]
    edges = np.unique(np.clip(np.concatenate(grids), lower, upper))
    nodes, weights = np.polynomial.legendre.leggauss(3)
    half = np.diff(edges)[:, None] / 2
    with np.errstate(all="ignore"):
        values = (
            density.evaluate(ar, edges[:-1, None] + half * (1 + nodes), numbers, False)[0] * half
        )
    total = np.append(0, np.cumsum(np.nan_to_num(values * weights, posinf=0).sum(axis=1)))
    return total / total[-1], edges
