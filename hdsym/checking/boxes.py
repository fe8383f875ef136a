"""Boxes of values: how one is cut in two, and an ordinary point inside it."""

import random
from collections.abc import Sequence

from flint import arb

from hdsym.symbolic.enclosures import ONE, ZERO, Span, negate

Box = tuple[Span, ...]
_FURTHEST = arb(2) ** 2048  # no cut lies past this, or nearer to 0 than its reciprocal
_FINEST = arb(2) ** -150  # the least width of a side, relative to its ends


def _cut(side: Span) -> arb:
    """A place inside: 0 if it can be, and halfway in scale where the ends differ in scale."""
    low, high = side
    if low < ZERO < high:
        return ZERO
    if high <= ZERO:
        return -_cut(negate(side))
    if low < ONE < high and not 4 * low > high:
        return ONE
    if not high.is_finite():
        return max(4 * low, (low * low).mid())
    if low.is_zero():
        return min(high / 2, (high * high).mid())
    return ((low * high).sqrt() if high > 16 * low else (low + high) / 2).mid()


def halves(box: Box, axis: int, whole: bool) -> list[Box]:
    """The box cut across an axis, which may be of `whole` numbers. Empty if it is too thin."""
    low, high = box[axis]
    if not low < high:
        return []
    cut = _cut(box[axis])
    if (
        not (cut.is_zero() or 1 / _FURTHEST < abs(cut) < _FURTHEST)
        or high - low < abs(cut) * _FINEST
    ):
        return []
    sides = (low, cut), (cut, high)
    if whole:
        last = min(cut.floor().mid(), (high - 1).mid())
        sides = (low, last), ((last + 1).lower(), high)
    return [(*box[:axis], side, *box[axis + 1 :]) for side in sides]


def inside(box: Box, whole: Sequence[bool], rng: random.Random) -> list[arb]:
    """A random point, at moderate scales where the box has them."""
    point = []
    for (low, high), integer in zip(box, whole, strict=True):
        if (
            not low.is_finite()
            or not high.is_finite()
            or high - low > 8 * (min(abs(low).mid(), abs(high).mid()) + 1)
            or low < -8 < 8 < high
        ):
            centre = min(max(ZERO, low), high)
            reach = (abs(centre) + 4).mid() * (1 + 3 * integer)
            low, high = max(low, (centre - reach).mid()), min(high, (centre + reach).mid())
        value = (low + (high - low) * rng.uniform(0.03, 0.97)).mid()
        point.append((value + 0.5).mid().floor().mid() if integer else value)
    return point
