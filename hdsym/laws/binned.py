"""A density as weighted atoms that a Gaussian of some width cannot tell from it, in floats.

The line is cut into bins a few times as wide as that Gaussian, and each gets the Gauss rule of the
density within it. One such table serves every y, and every smoothing within a factor of 2.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from hdsym.laws.density import on_nodes
from hdsym.laws.samples import gauss_rules
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.kits import FLOATS
from hdsym.numeric.quadrature import Nodes, settled_rule

WIDTHS = 4  # of the Gaussian in one bin, at most
DEGREE = 32  # each rule is exact for the polynomials below this
_BINS = 64  # to each side of the bulk
_FELT = 12  # bins, beyond which the error of a bin's rule is not felt
_LEAST_MASS = 1e-200  # a lighter bin is left out
_CRAMER = 1.09  # |He_n(z)| exp(−z²/4) is at most this times √n!


class Binned(NamedTuple):
    """Rising places and the logarithms of their weights, between two ends.

    `beyond` is the mass outside the ends, and `noise` the relative error of the weights. `bounds`
    has the error of a sum at a y in each bin, for a Gaussian as wide as a bin.
    """

    places: np.ndarray
    log_weights: np.ndarray
    width: float
    lower: float
    upper: float
    beyond: tuple[float, float]
    noise: float
    bounds: np.ndarray

    def error(self, y: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        """A bound on the error of Σ weight·exp(−(y − place)²/2σ²), apart from the `noise`."""
        index = np.clip((y - self.lower) / self.width + _FELT, 0, len(self.bounds) - 1)
        error = self.bounds[np.nan_to_num(index).astype(int)] * (self.width / sigma) ** DEGREE
        for gap, mass in zip((y - self.lower, self.upper - y), self.beyond, strict=True):
            error += mass * np.exp((np.maximum(gap, 0) / sigma) ** 2 / -2)
        return error


@lru_cache(maxsize=256)
def binned(density: Any, numbers: tuple, width: float) -> Binned | None:
    """The atoms for bins of this width, or None if floats do not give them well enough."""
    ar = Arithmetic(FLOATS)
    marks, support = density.marks(ar, numbers), density.support(ar, numbers)
    bulk = min((at for at, _ in marks), key=abs)
    cuts = np.array([-math.inf, *(bulk + width * np.arange(-_BINS, _BINS + 1)), math.inf])
    cuts = np.clip(cuts, *support)

    def integrand(nodes: Nodes) -> tuple[list, Any]:
        """The density, and a row that varies in a bin as a smoothed variance does."""
        height, gap = on_nodes(ar, density, numbers, nodes, False)[0], nodes.beyond(bulk)
        inner = (nodes.owner > 0) & (nodes.owner <= 2 * _BINS)
        tilt = np.cosh(2 * WIDTHS * (gap / width - (nodes.owner - _BINS - 0.5)))
        return [height + 0 * gap, np.where(inner, height * gap * gap * tilt, 0)], 0

    with np.errstate(all="ignore"):
        nodes, weights, errors = settled_rule(ar, integrand, marks, cuts[:-1], cuts[1:])
        weights = weights * on_nodes(ar, density, numbers, nodes, False)[0]
    owner = np.broadcast_to(nodes.owner, weights.shape).ravel()
    mass = np.bincount(owner, weights.ravel(), len(cuts) - 1)
    heavy = 1 + np.flatnonzero(mass[1:-1] > _LEAST_MASS)
    if not (len(heavy) and np.isfinite(mass).all()):
        return None
    first, last, kept = heavy[0], heavy[-1], np.isin(owner, heavy)
    places, shares, norms, drift = gauss_rules(
        nodes.x.ravel()[kept],
        weights.ravel()[kept],
        np.searchsorted(heavy, owner[kept]),
        DEGREE // 2,
    )
    noise = errors[0].sum() + drift @ mass[heavy]
    if not noise < 4 * ar.tolerance:
        return None
    # A rule's error is its norm times a derivative of the Gaussian, which Cramér's bound limits.
    own = np.zeros(last + 1 - first)
    own[heavy - first] = mass[heavy] * np.prod((norms / width) ** 2, axis=1)
    apart = np.maximum(abs(np.arange(-_FELT, _FELT + 1)) - 1, 0) * WIDTHS / 2
    bounds = np.convolve(own, np.exp(-(apart**2) / 4)) * _CRAMER / math.factorial(DEGREE) ** 0.5
    places, weights = places.ravel(), (shares * mass[heavy, None]).ravel()
    order = np.argsort(places)
    order = order[weights[order] > 0]
    lower, upper = bulk + width * (first - _BINS - 1), bulk + width * (last - _BINS)
    beyond = mass[:first].sum(), mass[last + 1 :].sum()
    return Binned(places[order], np.log(weights[order]), width, lower, upper, beyond, noise, bounds)
