"""A curve h(u, v) = 0 in a plane, and the place at which a quantity on it first passes a level.

The curve has a `control`, which is to be known at that place, and a `watched` quantity. All of them
and both coordinates are logarithms, so their features are about a unit long, and far from those
the curve is nearly straight. `Passage` walks it in floats. `located` and `limit` then give the
control at any precision.

This works on plain numbers, with the Newton steps of `positive.py`, and takes strides of any
length. `continuation.py` is for whole diagrams of larger systems, within their ranges.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.kits import FLOATS, Kit
from hdsym.solvers.positive import Step, moves, steps
from hdsym.solvers.strides import strides

NOISE = 3e-14  # the rounding of the watched quantity in floats
# The errors that a node of a walk may have: of its place, and of the control and the watched value.
PLACE_ERROR, VALUE_ERROR = 1e-6, 1e-7
CLEAR = 0.1  # a slope, or a component of the tangent, that shows a clear direction

_CLOSE = 1e-4  # a step this short leaves less than `VALUE_ERROR`, once it is taken to first order
_CORRECTIONS = 8  # for one node: it is cheaper to shorten the stride than to take more
_MAX_NODES = 3000  # strides grow, so a curve that is followed at all takes far fewer
_KINK, _SHORTEST = 1e-8, 1e-9  # a stride below the first is taken however sharply it turns
_LONGEST, _LONGEST_SHARE = 30, 1 / 8  # a stride: so many units, plus this share of |u|
_REACH_SHARE, _REACH = 0.3, 0.5  # of a stride, and at most: a longer correction may change curves
_TURN, _MISFIT = 0.4, 0.05  # the most in one stride: of the tangent, and the control's misfit
_CHANGE_SHARE, _SAFE = 0.5, 0.9  # see `_widest_change`, and the share of that which is aimed at
_SHORT = 0.5  # half a feature: the watched quantity is monotone over this if its ends agree
_ALIKE = 1.5  # the greatest ratio of its slopes at the ends of the stride that passes the level
_APPROACH, _BEFORE = 0.4, 0.15  # the least stride towards the level, and how far short it aims
_NEGLIGIBLE = 30  # this far below the level, a quantity does not rise to it within a stride
# Along a line only the sign of h matters, so strides there may fit more loosely.
_LINE_SHORTEST, _LINE_LONGEST, _LINE_BEND, _LINE_MISFIT = 0.3, 8, 0.3, 0.2

_MAX_STEPS, _ASTRAY = 40, 2  # from a node of the walk: a longer step would lead to another place
_CURVATURE = 10  # a margin on the second derivatives, which are about 1 in logarithms
_STEP_SHARE, _LIMIT_SHARE = 0.01, 0.1  # of the goal: for a step's own error, and the way to a limit
# A control must near its limit as exp(−distance/4) or faster. So the strides towards it are 12 at
# a goal of 1e-11, and lengthen by 2 for each factor of e in the goal.
_LIMIT_STRIDES, _FLOAT_STRIDE, _FLOAT_GOAL = 4, 12, 1e-11

Vector = tuple[Any, Any]


class Quantity(NamedTuple):
    """A quantity, its derivatives by u and v, and its error."""

    value: Any
    by_u: Any
    by_v: Any
    error: Any

    def along(self, direction: Sequence) -> Any:
        """The derivative along a vector of the plane."""
        return self.by_u * direction[0] + self.by_v * direction[1]

    def moved(self, move: Sequence) -> "Quantity":
        """The quantity a short way off, to first order."""
        return self._replace(value=self.value + self.along(move))


class Node(NamedTuple):
    """A point of the plane with its quantities. The `watched` value may be −inf."""

    u: Any
    v: Any
    h: Quantity
    control: Quantity
    watched: Quantity

    def tangent(self, like: Vector) -> Vector:
        """The unit vector along h = 0, in the sense of a given vector."""
        norm = (self.h.by_u**2 + self.h.by_v**2) ** 0.5
        u, v = self.h.by_v / norm, -self.h.by_u / norm
        return (u, v) if u * like[0] + v * like[1] > 0 else (-u, -v)


NodeAt = Callable[[Any, Any], Node]


class Heading(NamedTuple):
    """A node of the curve, the direction of travel, and the distance from the node before."""

    node: Node
    direction: Vector
    length: float = 0.0


class Located(NamedTuple):
    """A place of the curve, and the control there with its error."""

    u: Any
    v: Any
    control: Any
    error: Any


class _Pinned(NamedTuple):
    """h = 0 with a second equation that picks one place of the curve, at a node."""

    residuals: tuple
    jacobian: tuple
    second_error: Any
    node: Node


def _steps(
    kit: Kit, node_at: NodeAt, start: Vector, level: Any, limit: int
) -> Iterator[Step[_Pinned]]:
    """Newton's steps to where the watched quantity is `level`, or with None straight across."""

    def equations(u: Any, v: Any) -> _Pinned:
        node = node_at(u, v)
        h, watched = node.h, node.watched
        if level is None:
            return _Pinned((h.value, 0), (h.by_u, h.by_v, h.by_v, -h.by_u), 0, node)
        jacobian = h.by_u, h.by_v, watched.by_u, watched.by_v
        error = watched.error + kit.eps * (2 + abs(level) + abs(u))
        return _Pinned((h.value, watched.value - level), jacobian, error, node)

    return steps(kit, equations, start, limit, in_logarithms=True)


def located(ar: Arithmetic, node_at: NodeAt, start: Vector, level: Any = None) -> Located:
    """The place of the curve at which the watched quantity is `level`, or else the nearest."""
    for step in _steps(ar.kit, node_at, start, level, _MAX_STEPS):
        _, jacobian, second_error, (u, v, h, control, _) = step.equations
        if not step.size < _ASTRAY:
            return Located(u, v, control.value, math.inf)
        # How much the control moves with each residual.
        by_h, by_level = (abs(control.along(moves(jacobian, unit))) for unit in ((1, 0), (0, 1)))
        left = _CURVATURE * step.size * step.size * (1 + by_h + by_level * (level is not None))
        if left < _STEP_SHARE * ar.goal or step.stalled(_CLOSE):
            break
    error = control.error + by_h * h.error + by_level * second_error + left
    return Located(u + step.moves[0], v + step.moves[1], control.moved(step.moves).value, error)


def limit(
    ar: Arithmetic, node_at: NodeAt, start: Vector, direction: Vector, straight: bool
) -> Located:
    """The control's limit at infinity: along the curve, or along a `straight` line."""
    (u, v), value = start, ar.kit.number(math.inf)
    stride = _FLOAT_STRIDE - 2 * float(ar.kit.log(ar.goal / _FLOAT_GOAL))
    for _ in range(_LIMIT_STRIDES):
        previous = value
        if straight:
            value, _, _, error = node_at(u, v).control
        else:
            u, v, value, error = located(ar, node_at, (u, v))
            direction = node_at(u, v).tangent(direction)
        if abs(value - previous) < _LIMIT_SHARE * ar.goal + 2 * error:
            break
        u, v = u + stride * direction[0], v + stride * direction[1]
    return Located(u, v, value, error + abs(value - previous))


class Passage(NamedTuple):
    """A walk in floats whose strides hide no pass of the watched quantity over `level`.

    `node_at` must keep to `PLACE_ERROR` and `VALUE_ERROR`.
    """

    node_at: NodeAt
    level: float

    def passed(self, node: Node) -> bool:
        """Whether the watched quantity is surely above the level."""
        return node.watched.value > self.level + NOISE + node.watched.error

    def on_curve(self, start: Vector, reach: float) -> Node | None:
        """The nearest point of the curve, if Newton's method finds it within `reach`."""
        with suppress(ZeroDivisionError):  # h is flat here
            for step in _steps(FLOATS, self.node_at, start, None, _CORRECTIONS):
                (u, v, h, control, watched), move = step.equations.node, step.moves
                if not (size := math.hypot(*move)) <= reach:
                    break
                reach, enough = size / 2 + PLACE_ERROR, _CLOSE
                if abs(watched.value - self.level) < PLACE_ERROR:
                    enough = VALUE_ERROR + 4 * h.error / math.hypot(h.by_u, h.by_v)
                if size < enough:
                    return Node(
                        u + move[0], v + move[1], h, control.moved(move), watched.moved(move)
                    )
        return None

    def along(self, start: Heading) -> Iterator[Heading]:
        """The nodes after one. They end only where the curve is lost."""
        first = _widest_change(start.node.control.value) / 2
        walk = strides(self._advanced, start, max(1, first), self._longest, _SHORTEST)
        return (heading for heading, _ in islice(walk, _MAX_NODES))

    def _longest(self, at: Heading) -> float:
        """A stride that `_is_plain` is likely to pass, since a node may be dear."""
        longest, (*_, control, watched) = _LONGEST + _LONGEST_SHARE * abs(at.node.u), at.node
        if rate := control.along(at.direction):
            change = _widest_change(control.value)
            if rate * control.value < 0:  # the end that is nearer to 0 counts
                change = max(1, change / (1 + _CHANGE_SHARE))
            longest = min(longest, _SAFE * change / abs(rate))
        if (rate := watched.along(at.direction)) > CLEAR:
            to_level = (self.level - watched.value) / rate
            return min(longest, max(_APPROACH, to_level - _BEFORE))
        return longest

    def _advanced(self, at: Heading, stride: float) -> Heading | None:
        node, (along_u, along_v) = at.node, at.direction
        reach = min(_REACH_SHARE * stride, _REACH) + PLACE_ERROR
        new = self.on_curve((node.u + stride * along_u, node.v + stride * along_v), reach)
        if new is None:
            return None
        ahead = Heading(new, new.tangent(at.direction), math.dist(node[:2], new[:2]))
        return ahead if stride < _KINK or self._is_plain(at, ahead) else None

    def _is_plain(self, at: Heading, ahead: Heading) -> bool:
        """Whether a stride can hide no pass over the level."""
        (a, start, _), (b, end, length) = at, ahead
        first, last = a.control.value, b.control.value
        if (
            math.dist(start, end) > _TURN
            or _misfit(a.control, b.control, start, end, length) > _MISFIT
            or abs(last - first) > _widest_change(min(abs(first), abs(last)))
        ):
            return False
        before, after = a.watched, b.watched
        if -math.inf in (before.value, after.value):
            return length < 1 or max(before.value, after.value) < self.level - _NEGLIGIBLE
        first, last = before.along(start) * length, after.along(end) * length
        if self.passed(b):  # Newton's method must lead to this crossing, and not to another
            return length < _SHORT and 0 < first < _ALIKE * last < _ALIKE**2 * first
        bend = abs(last - first) / 4 + 2 * _misfit(before, after, start, end, length)
        peak = max(before.value + max(first, 0) / 2, after.value - min(last, 0) / 2) + bend
        return peak <= self.level + NOISE + 2 * (before.error + after.error) or (
            length < _SHORT and first * last > 0 and bend < min(abs(first), abs(last))
        )


def upwards(node_at: NodeAt, start: Node) -> Iterator[Node]:
    """Nodes on the line of rising v without end, between which h changes its sign once at most."""

    def advanced(node: Node, stride: float) -> Node | None:
        new = node_at(node.u, node.v + stride)
        rough = (
            abs(new.control.by_v - node.control.by_v) * stride > _LINE_BEND
            or _misfit(node.h, new.h, (0, 1), (0, 1), stride) > _LINE_MISFIT
        )
        return None if rough and stride > _LINE_SHORTEST else new

    return (node for node, _ in strides(advanced, start, 1.0, lambda _: _LINE_LONGEST, 0))


def _widest_change(control: float) -> float:
    """How far the control may move in one stride. Features gather near 0."""
    return 1 + _CHANGE_SHARE * abs(control)


def _misfit(a: Quantity, b: Quantity, start: Vector, end: Vector, length: float) -> float:
    """How far a quantity is from a parabola between two nodes."""
    return abs(b.value - a.value - (a.along(start) + b.along(end)) * length / 2)
