"""Whether the root that Newton's method has found is the nearest to its start.

A few values can't prove that. They show a wild step that happened to land by a root, and a root on
the other side of the start. In any doubt the caller searches.
"""

from collections.abc import Sequence
from operator import mul
from typing import Any

from hdsym.equations.system import Given, System
from hdsym.errors import HdsymError
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.plain import anywhere, everywhere, least, most, where

CONTRACTION = 0.2  # the most that Newton's second step may be of its first
_SAME = 1e-6  # a start this near its root, relatively, has residuals that may be mere noise
# How the residuals may change, where a straight line has 1: on half of the way, and going back.
_FORWARDS, _BACKWARDS = (0.5, 1.5), (0.25, 4)
_INSIDE = 0.99  # of the way to an end of a range, where the equations may have no value


def is_nearest(
    ar: Arithmetic,
    system: System,
    given: Given,
    start: Sequence,
    root: Sequence,
    contraction: Any,
    first: Sequence | None = None,
) -> Any:
    """At one point, or at each of a sweep. `first` has the residuals at the start, if known."""
    if not anywhere(converges := contraction < CONTRACTION):
        return converges
    start, residuals = list(map(ar.number, start)), system.in_floats(ar, given)
    steps = [there - here for here, there in zip(start, root, strict=False)]
    lower, upper = (end.T if ar.sweep else end.tolist() for end in system.box(ar, given))
    back: Any = 1.0  # the share of the way that can be gone to the other side
    is_same: Any = True
    for here, step, *ends in zip(start, steps, lower, upper, strict=True):
        room = where(step > 0, here - ends[0], ends[1] - here)
        back = least(_INSIDE * most(room, 0) / (abs(step) + ar.kit.tiny), back)
        is_same = is_same & (abs(step) <= _SAME * abs(here))
    if everywhere(is_same):
        return converges

    def along(share: Any) -> Any:
        point = [here + share * step for here, step in zip(start, steps, strict=True)]
        return sum(map(mul, known, residuals(point).values))

    try:
        known = first or residuals(start).values
        size = sum(map(mul, known, known))
        changes = 2 * (size - along(0.5)), along(-back) - size
    except HdsymError:
        return converges & is_same
    is_plain = (_FORWARDS[0] * size < changes[0]) & (changes[0] < _FORWARDS[1] * size)
    size = size * back
    is_plain &= (back == 0) | (
        (_BACKWARDS[0] * size < changes[1]) & (changes[1] < _BACKWARDS[1] * size)
    )
    return converges & (is_same | is_plain)
