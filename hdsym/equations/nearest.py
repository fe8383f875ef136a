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
from hdsym.plain import anywhere, least, most

CONTRACTION = 0.2  # the most that Newton's second step may be of its first
_STRAIGHT = 0.003  # below this contraction the equations are linear far beyond the root
_HALFWAY = (
    0.25,
    0.75,
)  # of the first residual must be left halfway to the root, where a line has 1/2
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
    is_straight, is_bent = contraction < _STRAIGHT, contraction >= _STRAIGHT
    if not anywhere(is_bent & (contraction < CONTRACTION)):
        return is_straight
    start, residuals = list(map(ar.number, start)), system.in_floats(ar, given)
    ends = (end.T if ar.sweep else end.tolist() for end in system.box(ar, given))
    middle, mirror = [], []
    for here, there, lower, upper in zip(start, root, *ends, strict=False):
        middle.append((here + there) / 2)
        back = most(least(here - there, _INSIDE * (upper - here)), _INSIDE * (lower - here))
        mirror.append(here + back)
    try:
        first = first or residuals(start).values
        size, halfway, beyond = (
            sum(map(mul, first, values))
            for values in (first, residuals(middle).values, residuals(mirror).values)
        )
    except HdsymError:
        return is_straight
    is_plain = (_HALFWAY[0] * size < halfway) & (halfway < _HALFWAY[1] * size) & (beyond > 0)
    return is_straight | (is_plain & (contraction < CONTRACTION))
