"""Roots of rising functions, for whole arrays at once, in floats or mpmath."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hdsym.numeric.kits import Kit

_MAX_STEPS = 400
_UNGUARDED_STEPS = 8  # more than a start needs from which each step is shorter than the last
_CONVERGED = 1e-10  # of the first step: a longer one is not worth a test of each root


def unguarded(kit: Kit, function: Callable, start: np.ndarray, noise: Any) -> np.ndarray | None:
    """The roots in floats if Newton's method alone finds them all, which costs less than `invert`.

    `function(u)` gives the value and the slope. A value within `noise` counts as zero.
    """
    u, first, last = start, 0, math.inf
    for _ in range(_UNGUARDED_STEPS):
        value, slope = function(u)
        step = value / slope
        length = abs(step)
        longest = np.maximum.reduce(length, None, initial=0)
        first = max(first, longest)
        if longest <= first * _CONVERGED:
            small = (length <= 8 * kit.eps * abs(u)) & (slope < math.inf)
            if (small | (abs(value) <= noise)).all():
                return np.where(small, u - step, u)
        if not longest < last:
            break
        u, last = u - step, longest
    return None


def invert(
    kit: Kit,
    function: Callable[[np.ndarray, np.ndarray], tuple[Any, Any]],
    start: np.ndarray,
    lower: Any = -math.inf,
    upper: Any = math.inf,
    noise: Any = 0,
) -> np.ndarray:
    """The u between `lower` and `upper` at which a rising function is zero, or nan.

    `function(u, index)` gives its value and slope for the entries `index` of the flat arrays. A
    value within `noise` counts as zero. Newton's method is kept inside a bracket, which is
    halved in the logarithm where its ends differ in scale.
    """
    u = np.array(start, kit.dtype)
    lower, upper, noise = (
        np.array(np.broadcast_to(v, u.shape), kit.dtype) for v in (lower, upper, noise)
    )
    roots, index = u * math.nan, np.arange(len(u))
    last, stride = abs(u) * 0 + math.inf, u * 0 + 2
    with np.errstate(all="ignore"):
        for _ in range(_MAX_STEPS):
            if not len(index):
                break
            value, slope = function(u, index)
            lower, upper = np.where(value < 0, u, lower), np.where(value > 0, u, upper)
            step = kit.div(value, slope)
            newton, step = u - step, abs(step)
            steep = ~(slope < math.inf)
            inside = (newton >= lower) & (newton <= upper) & ~steep
            small = inside & (step <= 8 * kit.eps * abs(u))
            done = (
                small | (abs(value) <= noise) | (upper - lower <= 4 * kit.eps * abs(u) + kit.tiny)
            )
            good = inside & (2 * step < last) & (newton != lower) & (newton != upper)
            if done.any():
                roots[index[done]] = np.where(small, newton, u)[done]
            if not (good | done).all():
                stride = np.where(
                    good,
                    stride,
                    np.minimum(stride * stride, 1e100 + 0 * stride)
                    if kit.tiny
                    else stride * stride,
                )
                newton = np.where(good, newton, _between(kit, lower, upper, stride))
            last, u = abs(newton - u), newton
            going = ~done & (value == value)
            if not going.all():
                u, lower, upper, last, stride, noise, index = (
                    v[going] for v in (u, lower, upper, last, stride, noise, index)
                )
    return roots


def _between(kit: Kit, lower: np.ndarray, upper: np.ndarray, stride: np.ndarray) -> np.ndarray:
    near, far = np.minimum(abs(lower), abs(upper)), np.maximum(abs(lower), abs(upper))
    bounded = np.where(far > 4 * near, kit.sqrt(near) * kit.sqrt(far), (near + far) / 2)
    bounded = np.where(near > 0, bounded, np.maximum(far / stride, kit.tiny))
    size = np.where(far < math.inf, bounded, np.where(near > 0, near * stride, 1))
    return np.where(lower >= 0, size, np.where(upper <= 0, -size, 0)) + 0 * stride
