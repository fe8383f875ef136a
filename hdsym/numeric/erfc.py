"""erfc and its scaled form on mpmath's raw numbers, at 3 to 40 times the speed of mpmath's own.

y(t) = exp(t²) erfc(t) solves y′ = 2ty − 2/√π. So one value from mpmath gives the whole Taylor
series about a node, and that serves every t nearby.
"""

import math
from functools import lru_cache

from mpmath import libmp

_SPACING = 4  # the nodes are 2⁻⁴ apart
_REACH = 5  # beyond 2⁵ mpmath's asymptotic series is as quick
_GUARD = 24  # bits, for y ≥ 2⁻⁶, for the sum, and for errors that grow as exp(2 t h) ≤ e²


def _square(t: tuple) -> tuple:
    return libmp.mpf_mul(t, t)  # exactly


def _by_mpmath(t: tuple, bits: int) -> tuple:
    return libmp.mpf_mul(libmp.mpf_erfc(t, bits), libmp.mpf_exp(_square(t), bits), bits)


@lru_cache(maxsize=2048)
def _series(node: int, point: int) -> list[int]:
    """The coefficients about a node, highest first, with `point` bits after the point."""
    value = libmp.to_fixed(_by_mpmath(libmp.from_man_exp(node, -_SPACING), point), point)
    root_pi = math.isqrt(libmp.pi_fixed(2 * point))
    series = [-(1 << 2 * point) // root_pi, value]  # the equation's constant comes before term 0
    # The n-th coefficient is at most 1/Γ(n/2 + 1), which is its size at t = 0.
    while (n := len(series) - 1) * (_SPACING + 1) + math.lgamma(n / 2 + 1) / math.log(2) < point:
        series.append(((2 * node * series[-1] >> _SPACING) + 2 * series[-2]) // n)
    return series[:0:-1]


def scaled_erfc(t: tuple, bits: int) -> tuple:
    """exp(t²) erfc(t), for a finite t ≥ 0."""
    point = (bits + _GUARD + 29) // 30 * 30  # so that near precisions share their series
    if t[2] + t[3] > _REACH:
        return libmp.mpf_pos(_by_mpmath(t, point), bits, "n")
    place, shift = libmp.to_fixed(t, point), point - _SPACING
    node = (place >> shift - 1) + 1 >> 1
    h, total = place - (node << shift), 0
    for coefficient in _series(node, point):
        total = (total * h >> point) + coefficient
    return libmp.from_man_exp(total, -point, bits, "n")


def erfc(t: tuple, bits: int, rounding: str = "n") -> tuple:
    """erfc(t), with the arguments of mpmath's `mpf_erfc`."""
    if not t[1] or t[2] + t[3] > _REACH:  # no mantissa: 0, inf or nan
        return libmp.mpf_erfc(t, bits, rounding)
    gauss = libmp.mpf_exp(libmp.mpf_neg(_square(t)), bits + 8)
    tail = libmp.mpf_mul(scaled_erfc(libmp.mpf_abs(t), bits + 8), gauss)
    return (
        libmp.mpf_sub(libmp.ftwo, tail, bits, rounding)
        if t[0]
        else libmp.mpf_pos(tail, bits, rounding)
    )
