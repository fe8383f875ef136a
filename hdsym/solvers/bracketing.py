"""The root of a falling function of one float, from a start that may be far from it."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

_FIRST_STRIDE, _GROWTH = 0.5, 3  # a near root gets a tight bracket, and 1e12 takes 26 strides
_MAX_STEPS = 300  # of Brent's method, which may have to halve the widest of those brackets


class Crossing(NamedTuple):
    """A root, with `end` = 0. Or else the end that the search ran to: −1 lower, 1 upper."""

    place: float
    end: int


def falling_root(
    function: Callable[[float], float], start: float, lower: float, upper: float, noise: float
) -> Crossing:
    """Stride from the start until the sign changes, and then close in to within `noise`.

    A value within `noise` of 0 is no change of sign, so levelling off at 0 is no root.
    """
    from scipy.optimize import brentq

    value = cache(function)
    here, stride = min(max(start, lower), upper), _FIRST_STRIDE
    side = 1 if value(here) > 0 else -1
    while True:
        there = min(max(here + side * stride, lower), upper)
        if there == here:
            return Crossing(here, side)
        if side * value(there) < -noise:
            if side * value(here) <= 0:
                return Crossing(here, 0)
            ends = sorted((here, there))
            return Crossing(brentq(value, *ends, xtol=noise, maxiter=_MAX_STEPS), 0)
        here, stride = there, _GROWTH * stride
