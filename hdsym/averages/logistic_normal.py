"""The logistic function averaged over a Gaussian, as a special function.

A narrow Gaussian takes the trapezoidal rule, and a wide one a series. For that, with t = exp(−|h|),
the logistic function of h is t/(1 + t) below 0 and 1 minus that above. Each power of t has a closed
Gaussian average on a half-line. The powers alternate, and the weights of Cohen, Rodriguez Villegas
and Zagier (2000) sum n of them to within 1/Tₙ(3), or about 5.8⁻ⁿ.
"""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

import numpy as np
import sympy as sp

from hdsym.numeric.kits import Kit
from hdsym.symbolic.nodes import Computed

_NARROW = 16  # the variance at which the rule's nodes cost as much as the series' terms
_BLOCK = 256  # points at a time, so that their nodes stay in the cache
_USUAL_ORDER = 3  # the highest in a Jacobian
_STRIP = 0.95 * math.pi  # the part of the way to the poles that the rule's error is reckoned from
_POLE_DEPTH = 9  # factors of e by which a third derivative is larger at that strip's edge
_DIGITS_PER_TERM = math.log10(3 + math.sqrt(8))
_SPARE_TERMS = 5  # for the factor 2n² by which a derivative magnifies the error, by Markov
_ROUNDINGS = 12  # of a term, apart from those of its exponent


class LogisticNormal(Computed):
    """LogisticNormal(mean, variance, n): the Gaussian average of the logistic's n-th derivative."""

    nargs = 3
    is_real = True
    growth = 0  # it is bounded

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        """By the heat equation."""
        mean, variance, order = self.args
        return LogisticNormal(mean, variance, order + argindex) / argindex if argindex < 3 else 0

    def _eval_is_positive(self) -> bool | None:
        return self.args[2] in (0, 1) or None

    def landmarks(self) -> list[tuple[sp.Expr, sp.Expr]]:
        """It bends at 0, over the logistic's own width or the Gaussian's."""
        return [(sp.S.Zero, sp.sqrt(4 + self.args[1]))]

    @staticmethod
    def compute(kit: Kit, *numbers: Any) -> tuple[Any, Any]:
        kit, order = kit.array, int(numbers[2])
        if not (_last and all(map(operator.is_, _last, (kit, *numbers[:2])))):
            mean, variance = (np.asarray(number, kit.dtype) for number in numbers[:2])
            _last[:] = kit, *numbers[:2], _in_blocks(kit, mean, variance)
        value, bound = _last[3](order)
        return np.asarray(value)[()], np.asarray(bound)[()]


OfOrder = Callable[[int], tuple[Any, Any]]  # the value, and its error in roundings
_last: list = []  # the last arguments and their `OfOrder`: a kernel asks for all orders in turn


def _in_blocks(kit: Kit, mean: np.ndarray, variance: np.ndarray) -> OfOrder:
    """A large array goes a few rows at a time, each for all of the usual orders."""

    def whole(mean: np.ndarray, variance: np.ndarray) -> OfOrder:
        return (_by_series if (variance > _NARROW).any() else _by_trapezoid)(kit, mean, variance)

    shape = np.broadcast(mean, variance).shape
    if not kit.tiny or math.prod(shape) <= _BLOCK or shape[0] == 1:
        return whole(mean, variance)
    rows = max(1, _BLOCK // math.prod(shape[1:]))
    both = [a.reshape((1,) * (len(shape) - a.ndim) + a.shape) for a in (mean, variance)]

    @cache
    def up_to(top: int) -> np.ndarray:
        starts = range(0, shape[0], rows)
        blocks = (whole(*(a[i : i + rows] if len(a) > 1 else a for a in both)) for i in starts)
        return np.concatenate([[block(n) for n in range(top + 1)] for block in blocks], axis=2)

    return lambda order: tuple(up_to(max(order, _USUAL_ORDER))[order])


def _by_trapezoid(kit: Kit, mean: np.ndarray, variance: np.ndarray) -> OfOrder:
    """The logistic's poles are ±iπ, so the rule's error is known beforehand."""
    largest = np.fmax.reduce(np.asarray(variance, float), None, initial=0.1)
    nodes, weights = _grid(kit, math.sqrt(math.ceil(largest * 4) / 4))
    spread = kit.exp(np.asarray(kit.sqrt(variance))[..., None] * nodes)
    odds = np.asarray(kit.exp(-abs(mean)))[..., None] * spread  # for the mean's absolute value
    likely = 1 / (1 + odds)
    unlikely, is_negative = odds * likely, np.asarray(mean < 0, bool)
    powers, means = [likely * unlikely], list[Any]()

    def average(values: np.ndarray) -> Any:
        return kit.dot(values.reshape(-1, len(nodes)), weights[None]).reshape(values.shape[:-1])

    def of_order(n: int) -> tuple[Any, Any]:
        if n == 0:
            smaller = average(unlikely)
            value = np.where(is_negative, smaller, 1 - smaller)
            return value, value * _ROUNDINGS
        value = size = 0
        for k, c in enumerate(_in_products(n)):
            if k == len(powers):
                powers.append(powers[-1] * powers[0])
            if k == len(means):
                means.append(average(powers[k]))
            term = means[k] if n % 2 else 2 * average(powers[k] * unlikely) - means[k]
            value, size = value + c * term, size + abs(c) * means[k]
        return value if n % 2 else np.where(is_negative, -value, value), size * (_ROUNDINGS + 4 * n)

    return of_order


@lru_cache(maxsize=256)
def _grid(kit: Kit, width: float) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights for a Gaussian of up to that width. A tail shifts the mass by as much."""
    depth = kit.digits * math.log(10)
    strip = min(_STRIP / width, math.sqrt(2 * depth))
    step = Fraction(float(np.float16(2 * math.pi * strip / (depth + _POLE_DEPTH + strip**2 / 2))))
    count = math.ceil((math.sqrt(2 * depth) + width) / step)
    nodes = np.array([kit.number(k * step) for k in range(-count, count + 1)], kit.dtype)
    return nodes, kit.phi(nodes) * kit.number(step)


@cache
def _in_products(n: int) -> list[int]:
    """The n-th derivative of the logistic p is Σ cₖ sᵏ⁺¹ for s = p(1 − p), times 1 − 2p at even n.

    That follows from s′ = s(1 − 2p), (1 − 2p)′ = −2s and (1 − 2p)² = 1 − 4s.
    """
    if n == 1:
        return [1]
    before = _in_products(n - 1)
    same = [(k + 1) * c for k, c in enumerate(before)]
    if n % 2 == 0:
        return same
    higher = [-(4 * k + 6) * c for k, c in enumerate(before)]
    return list(map(operator.add, [*same, 0], [0, *higher]))


def _by_series(kit: Kit, mean: np.ndarray, variance: np.ndarray) -> OfOrder:
    """From ⟨tᵏ; side·h > 0⟩, as an array [side, ..., k]."""
    powers = kit.number(np.arange(1, _term_count(kit) + 1, dtype=object))
    width = np.asarray(kit.sqrt(variance))
    standard = np.asarray(kit.div(mean, width))
    centre = np.stack([-standard, standard])[..., None]
    tilt = powers * width[..., None]
    is_tail = np.asarray(centre < tilt, bool)
    exponent = np.where(is_tail, -centre * centre / 2, tilt * (tilt / 2 - centre))
    terms = kit.ScaledPhi(centre - tilt) * kit.exp(exponent)
    slips = (kit.div(terms, terms[..., :1] + kit.tiny) * (_ROUNDINGS - 4 * exponent)) ** 2

    def of_order(n: int) -> tuple[Any, Any]:
        weights, missed = _weights(kit, n)
        below, above = kit.dot(terms, weights[None])[..., 0]
        step = kit.Phi(standard) if n == 0 else 0
        # The terms are rounded independently, so their errors add in squares.
        noise = kit.sqrt(kit.dot(slips, (weights * weights)[None])[..., 0])
        bound = (terms[..., 0] * (noise + missed)).sum(axis=0)
        bound = bound + step * (_ROUNDINGS + np.minimum(standard, 0) ** 2)
        return step + below - (-1) ** n * above, bound

    return of_order


def _term_count(kit: Kit) -> int:
    return math.ceil(kit.digits / _DIGITS_PER_TERM) + _SPARE_TERMS


@lru_cache(maxsize=64)
def _weights(kit: Kit, order: int) -> tuple[np.ndarray, Any]:
    """The weights of tᵏ in (t d/dt)^order t/(1 + t), and their error over t·eps."""
    n = _term_count(kit)
    chebyshev = [Fraction(n * 4**k * math.comb(n + k, 2 * k), n + k) for k in range(n + 1)]
    total = sum(chebyshev)  # Tₙ(3)
    weights = [(-1) ** (k - 1) * k**order * sum(chebyshev[k:]) / total for k in range(1, n + 1)]
    missed = kit.number((2 * n * n + 2) ** order / total) / kit.eps
    return np.array(list(map(kit.number, weights)), kit.dtype), missed
