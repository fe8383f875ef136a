"""Gauss rules at any precision, with the null rules that measure their error."""

import math
from functools import lru_cache

import numpy as np

from hdsym.numeric.kits import Kit


def _legendre(t: np.ndarray, order: int, bits: int) -> tuple[list, np.ndarray]:
    """The polynomials up to `order`, and the last one's slope, in integers with a fixed point.

    Integers have ten times the speed of mpmath's numbers.
    """
    one = 1 << bits
    p = [t * 0 + one, t]
    for n in range(1, order):
        p.append(((2 * n + 1) * (t * p[n] >> bits) - n * p[n - 1]) // (n + 1))
    return p, order * (p[-2] - (t * p[-1] >> bits)) * one // (one - (t * t >> bits))


def _roots(order: int, bits: int) -> np.ndarray:
    """The positive roots for an even order. Each Newton step nearly doubles the bits."""
    if bits <= 64:
        start = np.polynomial.legendre.leggauss(order)[0][order // 2 :]
        t = np.array([int(node * 2.0**bits) for node in start], object)
    else:
        known = bits // 2 + 24
        t = _roots(order, known) << (bits - known)
    p, slope = _legendre(t, order, bits)
    return t - (p[-1] << bits) // slope


@lru_cache(maxsize=256)
def rule(kit: Kit, order: int) -> tuple[np.ndarray, np.ndarray]:
    """An even number of nodes on (−1, 1), and rows to multiply a function's values by.

    Row 0 gives the integral. Rows 1-2 give the two highest Legendre coefficients, and rows 3-4
    two from three quarters of the way up. Rows 5-6 extrapolate to −1 and to 1.
    """
    bits = int(kit.digits * 3.33) + 64
    one, upper = 1 << bits, _roots(order, bits)
    t = np.concatenate([-upper[::-1], upper])
    p, slope = _legendre(t, order, bits)
    weights = 2 * one**4 // ((one - (t * t >> bits)) * slope * slope)
    degrees = order - 1, order - 2, 3 * order // 4 - 1, 3 * order // 4 - 2
    rows = [weights, *((2 * n + 1) * weights * p[n] >> bits for n in degrees)]
    rows += [end**order * one**3 // ((end * one - t) * slope) for end in (-1, 1)]
    scaled = kit.number(np.array([t, *rows], object)) / kit.number(one)
    return scaled[0], scaled[1:]


def last_coefficients(kit: Kit, null: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the sums [..., rule] of rows 1-4: the last coefficients' size, and how it has fallen."""
    error = abs(null[..., 0]) + abs(null[..., 1])
    decay = np.minimum(kit.div(error, abs(null[..., 2]) + abs(null[..., 3])), 1)
    return error, np.where(error > 0, decay, 0)


def extrapolated(kit: Kit, error: np.ndarray, decay: np.ndarray, size: np.ndarray) -> np.ndarray:
    """The rule's error if the coefficients go on falling, up to twice the order, nearly as fast."""
    relative = np.where(size > 0, kit.div(error, size), 0)
    return error * np.maximum(decay * decay * decay, np.minimum(kit.power(relative, 0.7), 1))


@lru_cache(maxsize=4096)
def stretched(kit: Kit, order: int, lower: float, upper: float) -> np.ndarray:
    """sinh t, and cosh t times half the length, at the nodes in (lower, upper) and at both ends."""
    a, b = (kit.number(n) / d for n, d in (lower.as_integer_ratio(), upper.as_integer_ratio()))
    t = (a + b) / 2 + (b - a) / 2 * np.append(rule(kit, order)[0], [-1, 1])
    return np.array([kit.sinh(t), kit.cosh(t) * ((b - a) / 2)])


@lru_cache(maxsize=64)
def hermite(kit: Kit, order: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes for an average over a standard Gaussian, and rows to multiply a function's values by.

    Row 0 gives the average, and rows 1-2 the two highest coefficients in orthonormal polynomials.
    """
    z = kit.number(np.polynomial.hermite_e.hermegauss(order)[0])
    roots = [kit.sqrt(kit.number(n)) for n in range(order + 1)]
    for _ in range(math.ceil(math.log2(kit.digits / 12)) + 1):  # each step doubles the digits
        p = [0 * z, 0 * z + 1]
        for n in range(order):
            p.append((z * p[-1] - p[-2] * roots[n]) / roots[n + 1])
        z = z - p[-1] / (p[-2] * roots[order])
    weights = 1 / (p[-2] * p[-2] * order)
    return z, np.array([weights, weights * p[-2], weights * p[-3]])
