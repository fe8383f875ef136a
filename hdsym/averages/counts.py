"""The Poisson law of a count, and the numbers of an average over it."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from hdsym.averages.evaluator import Evaluator
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.inputs import Frozen
from hdsym.numeric.kits import Kit, multi
from hdsym.numeric.trapezoid import accuracy
from hdsym.plain import stacked

_SPARE_DEPTH = 6  # factors of e beyond the tolerance, for a term that grows as a low power
_LEAST_STRIDE = 3  # two lattices with shorter strides have nearly as many counts as there are
_MAX_COUNTS = 20_000  # of one sum that takes every count
_MAX_LOG_MEAN = 60  # beyond it floats cannot place the counts within a deviation of the mean


class Counts(Frozen):
    """The Poisson law whose mean is exp(log_mean)."""

    def __init__(self, log_mean: sp.Expr) -> None:
        free = [log_mean] if sp.S(log_mean).free_symbols else []
        vars(self).update(_given={"log_mean": log_mean}, _free=free)

    def polynomial_average(self, polynomial: sp.Expr, count: sp.Symbol) -> sp.Expr:
        """The moments are Bell's polynomials in the mean."""
        terms = sp.Poly(polynomial, count).terms()
        return sp.Add(*(c * sp.bell(n, count) for (n,), c in terms)).xreplace(
            {count: sp.exp(self.log_mean)}
        )


class CountSums(Evaluator):
    """Averages over the same `Counts`, for arrays of its mean.

    A law of mean μ is a bell of width √μ, so every k-th count gives the sum of a smooth term to
    within exp(−2π²μ/k²). Two such lattices check each other. If they differ, every count is taken.
    """

    def __init__(self, nodes: Sequence[Any], compiled: Callable) -> None:
        (self.count,), self.rows = nodes[0].variables, len(nodes)
        self.symbols = set().union(*(node.free_symbols for node in nodes))
        self.log_mean = compiled([nodes[0].measure.law.log_mean])
        self.terms = compiled([node.function for node in nodes])

    def __call__(self, ar: Arithmetic, values: Mapping) -> tuple[np.ndarray, np.ndarray]:
        return self._summed(ar, values, True)

    def roughly(self, ar: Arithmetic, values: Mapping) -> np.ndarray:
        return self._summed(ar, values, False)[0]

    def _summed(
        self, ar: Arithmetic, values: Mapping, checked: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        ar.memo["integrated"] = True
        given = {symbol: values[symbol] for symbol in self.symbols}
        shape = np.broadcast_shapes(*map(np.shape, given.values()))
        given = {
            s: np.broadcast_to(v, shape).ravel() if np.ndim(v) else v for s, v in given.items()
        }
        log_mean, slip = (
            np.broadcast_to(ar.vector(column[0]), math.prod(shape))
            for column in self.log_mean(ar, given)
        )
        results = np.full((2, self.rows, len(log_mean)), math.inf, ar.kit.dtype)
        results[0] = math.nan
        depth = accuracy(ar) + _SPARE_DEPTH
        mean = np.exp(np.minimum(np.asarray(log_mean, float), _MAX_LOG_MEAN))
        reach = np.sqrt(2 * depth * mean)  # by Bernstein's inequality
        ends = np.maximum(0, np.floor(mean - reach)), np.ceil(mean + reach + 2 * depth / 3)
        stride = np.floor(math.pi * np.sqrt(2 * mean / depth)) - 1

        def sums(which: np.ndarray, step: np.ndarray) -> np.ndarray:
            lower, upper = (end[which] for end in ends)
            sizes = ((upper - lower) // step).astype(int) + 2
            firsts = np.cumsum(sizes) - sizes
            own = np.repeat(np.arange(len(which)), sizes)
            counts = lower[own] + step[own] * (np.arange(len(own)) - firsts[own])
            owner = which[own]
            at = {s: v[owner] if np.ndim(v) else v for s, v in given.items()}
            weights, rounding = _probabilities(ar.kit.array, counts, log_mean[owner], slip[owner])
            at[self.count] = ar.kit.array.number(counts)
            terms = self.terms(ar, at) if checked else (self.terms.roughly(ar, at), [0] * self.rows)
            table = np.array([stacked(rows, own.shape, ar.kit.dtype) for rows in terms])
            table = np.where(weights > 0, table * weights, 0)
            table[1] += abs(table[0]) * rounding
            total = np.add.reduceat(table, firsts, axis=-1)
            left_out = abs(table[0][:, firsts + sizes - 1]) + abs(table[0][:, firsts]) * (lower > 0)
            total[1] += left_out
            return total * ar.kit.array.number(step)

        waiting = np.asarray(log_mean < _MAX_LOG_MEAN, bool)
        if len(which := np.flatnonzero(waiting & (stride >= _LEAST_STRIDE))):
            first = sums(which, stride[which])
            second = sums(which, stride[which] + 1) if checked else first
            gap = abs(first[0] - second[0])
            waiting[which] = ~(gap <= first[1] + second[1] + ar.tolerance * abs(first[0])).all(0)
            results[:, :, which] = first[0], first[1] + gap
        if len(which := np.flatnonzero(waiting & (2 * reach < _MAX_COUNTS))):
            results[:, :, which] = sums(which, np.ones(len(which)))
        value, error = results.reshape(2, self.rows, *shape)
        return value, error


def _probabilities(kit: Kit, counts: np.ndarray, log_mean: Any, slip: Any) -> tuple[Any, Any]:
    """Poisson's probabilities and their relative errors, in a form in which little cancels."""
    y, mean = kit.number(counts), kit.exp(log_mean)
    distinct, index = np.unique(counts, return_inverse=True)
    peaks = np.array([peak_probability(kit, int(n)) for n in distinct], kit.dtype)[index]
    one = np.where(counts > 0, y, mean)
    near = np.asarray(abs(mean - one) < one / 2, bool)
    log_ratio = np.where(near, kit.Log1p(kit.div(mean - one, one)), log_mean - kit.log(one))
    exponent = np.where(counts > 0, y * log_ratio, 0)
    rounding = 4 * kit.eps * (8 + abs(exponent)) + abs(y - mean) * (slip + 8 * kit.eps)
    return peaks * kit.exp(exponent + (y - mean)), rounding


@lru_cache(maxsize=2**16)
def peak_probability(kit: Kit, n: float) -> Any:
    """The probability of the count n when the mean is n."""
    wide = multi(kit.digits + 2 * _MAX_LOG_MEAN // 3).context  # room for the digits of n log n
    log = n * wide.log(max(n, 1)) - n - wide.loggamma(n + 1)
    return kit.number(sp.Float(wide.exp(log), kit.digits + 5))
