"""Many equally likely atoms, and the fewer weighted ones that stand for them under smoothing."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from hdsym.errors import NoClosedForm
from hdsym.numeric.inputs import exact
from hdsym.numeric.kits import Kit

ORDER = 12  # of the Gauss rule that replaces the samples in one bin
_MAX_EXACT = 2000  # distinct samples at which sympy may evaluate an expression


class Samples:
    """Equally likely places of an atom, in rising order."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = np.sort(values)
        self._known: dict[Any, Any] = {}

    def _remembered(self, key: Any, make: Any) -> Any:
        known = self._known
        if key not in known:
            known = self._known = {**dict(list(known.items())[-7:]), key: make()}
        return known[key]

    def numbers(self, kit: Kit) -> np.ndarray:
        """The samples as numbers of a kit."""
        return self._remembered(kit.array, lambda: kit.array.number(self.values))

    @cached_property
    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """The first index of each distinct value, and how often it occurs."""
        first = np.flatnonzero(np.append(True, self.values[1:] != self.values[:-1]))
        return first, np.diff(first, append=len(self.values))

    @cached_property
    def even(self) -> bool:
        return bool(np.all(self.values == -self.values[::-1]))

    def atoms(self, kit: Kit, width: float = 0) -> tuple[np.ndarray, np.ndarray]:
        """Distinct places in rising order, and the logarithms of their weights.

        With a width, in floats, a Gauss rule stands for the samples in each crowded bin that
        wide. It has their first 2·ORDER − 1 moments, which is all that a wider Gaussian sees.
        """

        def make() -> tuple[np.ndarray, np.ndarray]:
            first, counts = self.distinct
            places, weights = self.numbers(kit)[first], kit.array.number(counts)
            if width:
                places, weights = _condensed(places, weights, width)
            return places, kit.array.log(weights / len(self.values))

        return self._remembered((kit.array, width), make)

    def exact_mean(self, expr: sp.Expr, u: sp.Symbol) -> sp.Expr:
        """The mean of an expression in u, where that is no sum with a term for each sample."""
        if self.even and expr + expr.xreplace({u: -u}) == 0:
            return sp.S.Zero
        first, counts = self.distinct
        if expr.is_polynomial(u) or (len(first) <= _MAX_EXACT and expr.free_symbols == {u}):
            pairs = list(zip(map(exact, self.values[first].tolist()), counts.tolist(), strict=True))

            def mean(e: sp.Expr) -> sp.Expr:
                return sp.Add(*(n * e.xreplace({u: at}) for at, n in pairs)) / len(self.values)

            if expr.is_polynomial(u):
                return sp.Add(*(c * mean(u**k) for (k,), c in sp.Poly(expr, u).terms()))
            if (value := mean(expr)).is_Rational:
                return value
        raise NoClosedForm("This average over samples has no formula. Ask for floats or digits.")


def _condensed(
    places: np.ndarray, weights: np.ndarray, width: float
) -> tuple[np.ndarray, np.ndarray]:
    """The samples, with a Gauss rule in the place of those in each crowded bin."""
    bins = np.floor(places / width)
    sizes = np.unique(bins, return_counts=True)[1]
    crowded = np.repeat(sizes > 2 * ORDER, sizes) & (abs(bins) < 2**40)
    if not crowded.any():
        return places, weights
    owner = np.unique(bins[crowded], return_inverse=True)[1]
    nodes, shares, _, _ = gauss_rules(places[crowded], weights[crowded], owner, ORDER)
    places = np.append(places[~crowded], nodes)
    weights = np.append(weights[~crowded], np.bincount(owner, weights[crowded])[:, None] * shares)
    order = np.argsort(places)
    order = order[weights[order] > 0]
    return places[order], weights[order]


def gauss_rules(
    places: np.ndarray, weights: np.ndarray, owner: np.ndarray, order: int
) -> tuple[np.ndarray, ...]:
    """The Gauss rule of each owner's weighted places, by the methods of Lanczos and Golub-Welsch.

    It gives a row for each owner of: the nodes, their shares of its mass, and the ratios of the
    norms of successive orthogonal polynomials. Last comes the relative error of two moments.
    """
    by_owner = np.argsort(owner, kind="stable")
    places, weights, owner = places[by_owner], weights[by_owner], owner[by_owner]
    starts = np.flatnonzero(np.diff(owner, prepend=-1))
    weights = weights / np.add.reduceat(weights, starts)[owner]
    centres = np.add.reduceat(weights * places, starts)
    t, jacobi = places - centres[owner], np.zeros((len(starts), order + 1, order + 1))
    back, vector = 0 * t, np.sqrt(weights)
    for k in range(order):
        after = t * vector - back
        jacobi[:, k, k] = np.add.reduceat(after * vector, starts)
        after -= jacobi[owner, k, k] * vector
        jacobi[:, k + 1, k] = np.sqrt(np.add.reduceat(after * after, starts))
        norm = jacobi[owner, k + 1, k]
        back, vector = norm * vector, after / np.where(norm > 0, norm, math.inf)
    nodes, vectors = np.linalg.eigh(jacobi[:, :order, :order])
    shares, norms = vectors[:, 0] ** 2, np.diagonal(jacobi, -1, 1, 2)
    with np.errstate(all="ignore"):
        standard = (nodes - jacobi[:, 0, :1]) / norms[:, :1]
        drift = abs((shares * standard).sum(axis=1)) + abs((shares * standard**2).sum(axis=1) - 1)
    return centres[:, None] + nodes, shares, norms, np.nan_to_num(drift)


def rule_error(distance: np.ndarray) -> np.ndarray:
    """The relative error of those Gauss rules for a Gaussian that many widths away."""
    return 4 * ((distance + math.sqrt(2 * ORDER)) / 4) ** (2 * ORDER) / math.factorial(2 * ORDER)
