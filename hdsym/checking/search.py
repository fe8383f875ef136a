"""A search, in all symbols at once, for a point of a box at which some conditions all hold.

Interval arithmetic rules out boxes. If it rules out all, there is no such point. What is left is
searched by descents, from the lowest boxes and from each narrow feature of the last condition.
Where that is not enough, as with many waves, the result says so.
"""

import itertools
import random
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import sympy as sp
from flint import arb

from hdsym.checking.aims import aimed, aims_of, plain
from hdsym.checking.boxes import Box, halves, inside
from hdsym.checking.descent import FAR, Height, Vector, clamped, descend, scale
from hdsym.checking.linear import Condition
from hdsym.symbolic import deadline
from hdsym.symbolic.enclosures import ONE, ZERO, Enclosure, Span, hull, signs

FIRST_BOXES, BOXES = 60, 1000  # before the first descents, and in all
WHOLE_BOXES = 40_000  # where the box holds finitely many points
STARTS = 6  # of descents, from the lowest boxes, and as many from random points
WIDEST_WAVE = 30  # radians, about five turns: the descents may miss one minimum of more
WAVES = (sp.sin, sp.cos, sp.tan, sp.cot, sp.sec, sp.csc, sp.sinc, sp.besselj, sp.bessely)
_SIGNS = {">": {1}, ">=": {0, 1}, "==": {0}}
_INSET = arb(2) ** -90  # a descent stays this far off an end
_NEGLIGIBLE = arb(10) ** -20
_ON_EDGE = arb(10) ** -10  # a condition that holds by less than this stops a descent
_FURTHER_DESCENTS = 3  # from the best point on an edge
_RESTING = arb(10) ** -6  # a descent that gains a smaller share has come to rest
_BEYOND = (12, 60, 1000)  # a coordinate is moved by a factor of 2 to the 2 to these
_WEIGHTS = (10**4, 10**16, 10**40)  # of a broken condition, in the stages of a descent
_MARGINS = (-4, -20, -60, -200)  # powers of 2 by which a condition is made to hold


@dataclass
class Found:
    """What a search found."""

    points: list[Vector] = field(default_factory=list)  # at which all the conditions hold
    lows: list[Vector] = field(default_factory=list)  # at which all but the last do
    empty: bool = False  # it is proved that there is no point
    doubt: str | None = None  # why there may be a point that was not found
    touch: Vector | None = None  # where the doubt is
    boxes: int = 0
    descents: int = 0


class _Reached(Exception):
    """A descent came to a point at which every condition holds."""


def wide_wave(expr: sp.Expr, symbols: Sequence[sp.Symbol], boxes: Sequence[Box]) -> sp.Expr | None:
    """A part that goes up and down many times over the boxes."""
    for node in sp.preorder_traversal(expr):
        alternating = node.is_Pow and node.base.is_negative
        if (isinstance(node, WAVES) or alternating) and boxes:
            phase, reach = Enclosure(symbols, node.args[-1:]), None
            for box in boxes:
                (span,) = phase.over(*box)
                reach = hull(reach or span, span)
                if not reach[1] - reach[0] < WIDEST_WAVE:
                    return node
    return None


class Search:
    """One search, at flint's current precision. `starts` meet all the conditions but the last."""

    def __init__(
        self,
        symbols: Sequence[sp.Symbol],
        box: Box,
        conditions: Sequence[Condition],
        starts: Sequence[Vector] = (),
    ) -> None:
        self.symbols, self.box, self.conditions = symbols, box, conditions
        self.whole = [bool(symbol.is_integer) for symbol in symbols]
        self.values = Enclosure(symbols, [condition.expr for condition in conditions])
        self.allowed = [_SIGNS[condition.relation] for condition in conditions]
        self.rng, self.found, self.starts = random.Random(0), Found(), list(starts)
        self._waiting = deque([(box, 0)])  # each with the axis to be cut next
        self._left: list[Box] = []  # too thin to cut
        self._seen: list[tuple[arb, arb, Vector]] = []
        self._features: list[Vector] = []
        self.inner = [
            side if whole else _inset(side) for side, whole in zip(box, self.whole, strict=True)
        ]

    def run(self, wanted: int, thorough: bool = True) -> Found:
        """Stop at about `wanted` points. Unless `thorough`, it only takes a first look."""
        found = self.found
        draws = [inside(self.box, self.whole, self.rng) for _ in range(STARTS)]
        found.points = [p for p in self.starts + draws if self.meets(p)]
        countable = all(self.whole) and all(end.is_finite() for side in self.box for end in side)
        for limit in (FIRST_BOXES, WHOLE_BOXES if countable else BOXES)[: 1 + thorough]:
            with deadline.uncounted():
                left, lowest = self._rule_out(wanted, limit, countable)
            if found.points or not left:
                found.empty = not found.points
                return found
            starts = lowest + self.starts[:STARTS] + draws
            if limit == FIRST_BOXES:
                starts, origins = lowest[:1] + draws[:1], draws[:2]
            else:
                origins = starts[:: len(starts) // STARTS]
            tries = ((start, k % 2 == 1) for k, start in enumerate(starts))
            for start, relative in itertools.chain(
                ((p, False) for p in self.features(origins)), tries
            ):
                with deadline.uncounted():
                    self._descend_from(start, relative)
                if found.points:
                    found.points += [self._jiggled(found.points[0]) for _ in range(wanted - 1)]
                if found.points or (found.touch and not thorough):
                    return found
        conditions = sp.Tuple(*(condition.expr for condition in self.conditions))
        if thorough and (wave := wide_wave(conditions, self.symbols, left)) and not found.doubt:
            found.doubt = f"{wave} turns too often for a search to try every turn"
        if thorough and not found.doubt:
            self._finish_lowest()
        return found

    def _finish_lowest(self) -> None:
        """Go on from the best point, if it lies on a curved edge, along which descents only crawl.

        One that is still gaining at the end has not shown where the minimum is.
        """
        found = self.found
        if not found.lows or self.conditions[-1].relation == "==":
            return
        point = max(found.lows, key=lambda low: self.values.at(*low)[-1].mid())
        for _ in range(_FURTHER_DESCENTS):
            *others, before = self.values.at(*point)
            edges = (c.expr for c, v in zip(self.conditions, others, strict=False) if v < _ON_EDGE)
            if all(len(edge.free_symbols) < 2 or plain(edge) for edge in edges):
                return
            found.descents += 1
            try:
                with deadline.uncounted():
                    point = self._lowest(point, self.inner)
            except _Reached as reached:
                (point,) = reached.args
            self._keep(point)
            after = self.values.at(*point)[-1]
            resting = abs(after) < _NEGLIGIBLE or not after - before > abs(before) * _RESTING
            if found.points or found.doubt or resting:
                return
        found.doubt = "a descent along a curved edge did not come to rest"

    def meets(self, point: Vector, count: int | None = None) -> bool:
        """Whether the first `count` conditions certainly hold."""
        return all(map(_holds, self.values.at(*point)[:count], self.allowed))

    def _rule_out(self, wanted: int, limit: int, countable: bool) -> tuple[list[Box], list[Vector]]:
        """The boxes that interval arithmetic leaves, and the most promising points, spread out."""
        waiting, left, seen = self._waiting, self._left, self._seen
        found, size = self.found, len(self.box)
        while waiting and found.boxes < limit and len(found.points) < wanted:
            deadline.check()
            (box, turn), found.boxes = waiting.popleft(), found.boxes + 1
            spans = self.values.over(*box)
            if any(ok.isdisjoint(signs(s)) for s, ok in zip(spans, self.allowed, strict=True)):
                continue
            values = self.values.at(*(point := inside(box, self.whole, self.rng)))
            if all(map(_holds, values, self.allowed)):
                found.points.append(point)
            elif values[-1].is_finite():
                seen.append((self._broken(values[:-1], ZERO).mid(), abs(values[-1]).mid(), point))
            for axis in (k % size for k in range(turn, turn + size)):
                if parts := halves(box, axis, self.whole[axis]):
                    waiting += [(part, axis + 1) for part in parts]
                    break
            else:
                left.append(box)
                found.lows += [point] * countable
        lowest: list[Vector] = []
        for *_, point in sorted(seen, key=lambda entry: entry[:2]):
            if len(lowest) < STARTS * (1 + (size == 1)) and not any(
                _near(point, p, 0.05) for p in lowest
            ):
                lowest.append(point)
        return left + [box for box, _ in waiting], lowest

    def _broken(self, values: Sequence[arb], margin: arb) -> arb:
        """The sum of the squares by which conditions fail to hold with a margin."""
        total = ZERO
        for value, (_, relation) in zip(values, self.conditions, strict=False):
            short = value if relation == "==" else ZERO if value > margin else value - margin
            total += short * short
        return total

    def _descend(self, height: Height, start: Vector, box: Sequence[Span] = ()) -> Vector:
        deadline.check()
        return descend(height, start, box or self.inner)

    def _descend_from(self, start: Vector, relative: bool) -> None:
        """Follow the last condition towards holding. `relative` divides it by its terms' size."""
        self.found.descents += 1
        try:
            if relative and self.conditions[-1].expr.is_Add:
                start = self._lowest(start, self.inner, self._relative())
                self._keep(start)
            end = self._lowest(start, self.inner)
        except _Reached as reached:
            (end,) = reached.args
        if not self.meets(end) and any(map(self.meets, self._beyond(end))):
            self.found.doubt = "it seems to fail far out, past every point"
        if not any(self.whole):
            return self._keep(end)
        if sum(self.whole) > 1 and (self.meets(end) or self._touches(end)):
            self.found.doubt = "it fails between whole numbers, and may at some that were not tried"
        choices = (
            [(v.floor().mid(),) * 2, (v.ceil().mid(),) * 2] if whole else [side]
            for v, whole, side in zip(end, self.whole, self.inner, strict=True)
        )
        for box in itertools.product(*choices):
            try:
                self._keep(self._lowest(end, box))
            except _Reached as reached:
                self._keep(*reached.args)

    def _beyond(self, point: Vector) -> Iterator[Vector]:
        """Where a descent that ran off to ∞ or to an end at 0 was heading, as a logarithm needs."""
        for axis, (value, (low, high)) in enumerate(zip(point, self.box, strict=True)):
            outwards = abs(value) > FAR / 2 and not (high if value > 0 else low).is_finite()
            inwards = abs(value) < 2 * _INSET and (low.is_zero() or high.is_zero())
            for power in _BEYOND if outwards or (inwards and not self.whole[axis]) else ():
                far = value * arb((1, 2**power if outwards else -(2**power)))
                yield [*point[:axis], far, *point[axis + 1 :]]

    def _relative(self) -> Callable[[Vector], arb]:
        terms = Enclosure(self.symbols, self.conditions[-1].expr.args)
        return lambda point: sum((term * term for term in terms.at(*point)), ZERO).sqrt()

    def _lowest(self, point: Vector, box: Sequence[Span], unit: Height | None = None) -> Vector:
        """A descent in which the other conditions weigh more and more, and in the end hold."""
        level = self.conditions[-1].relation == "=="

        def height(at: Vector, weight: int) -> arb:
            *others, last = values = self.values.at(*at)
            if all(map(_holds, values, self.allowed)) and clamped(at, box) == at:
                raise _Reached(at)
            last = last / unit(at) if unit else last
            return (last * last if level else -last) + weight * self._broken(others, ZERO)

        def repair(at: Vector, margin: arb) -> arb:
            values = self.values.at(*at)[:-1]
            return ZERO if all(map(_holds, values, self.allowed)) else self._broken(values, margin)

        for weight in _WEIGHTS:
            point = self._descend(partial(height, weight=weight), point, box)
            if self.meets(point, -1):
                return point
        # A margin is first small, to stay near the minimum, then large, to enter a thin region.
        for power in (-120, *_MARGINS):
            moved = self._descend(partial(repair, margin=arb(2) ** power), point, box)
            if self._admitted(moved):
                return moved
        return point

    def _admitted(self, point: Vector) -> bool:
        """Whether the other conditions hold, an equation as nearly as a descent can make it."""
        pairs = zip(self.values.at(*point)[:-1], self.allowed, strict=False)
        return all(abs(v) < _NEGLIGIBLE**2 if ok == {0} else _holds(v, ok) for v, ok in pairs)

    def _keep(self, point: Vector) -> None:
        found = self.found
        if not all(v.is_integer() for v, whole in zip(point, self.whole, strict=True) if whole):
            return
        if self.meets(point):
            found.points.append(self._jiggled(point))
        elif self._admitted(point) and not any(_near(point, p, 1e-12) for p in found.lows):
            found.lows.append(point)
            if self._touches(point):
                found.doubt, found.touch = "it may fail just", point

    def _jiggled(self, point: Vector) -> Vector:
        """A point nearby with nothing special about it, at which the conditions still hold."""
        for power in range(2, 200):
            shares = (0 if whole else self.rng.uniform(-1, 1) for whole in self.whole)
            moved = [
                v + scale(v) * s * arb(2) ** -power for v, s in zip(point, shares, strict=True)
            ]
            if self.meets(moved := clamped(moved, self.inner)):
                return moved
        return point

    def _touches(self, point: Vector) -> bool:
        """Whether the last condition may hold at an exact point that this one only nears."""
        *others, last = self.values.at(*point)
        strict, relations = (
            self.conditions[-1].relation == ">",
            [c.relation for c in self.conditions],
        )
        if "==" in relations[:-1] and last > (_NEGLIGIBLE if strict else -_NEGLIGIBLE):
            return True
        if strict or any(
            r == ">" and v < _NEGLIGIBLE for v, r in zip(others, relations, strict=False)
        ):
            return False  # the edge of a strict condition is another case, or is not in the domain
        # A zero is the bottom of a pit, which a tail that merely fades is not.
        for axis, value in enumerate(point):
            step = max(abs(value).mid(), ONE / 1000) / 10**4
            sides = [[*point[:axis], (value + d).mid(), *point[axis + 1 :]] for d in (step, -step)]
            walls = [self.values.at(*p)[-1] for p in sides if clamped(p, self.inner) == p]
            if abs(value) < FAR / 2 and walls and all(abs(w) > 10**8 * abs(last) for w in walls):
                return True
        return False

    def features(self, starts: list[Vector]) -> Iterator[Vector]:
        """Points on the bumps, steps and ridges of the last condition, however narrow."""
        reached = self._features
        for formula, aim in aims_of(self.conditions[-1].expr):
            values = Enclosure(self.symbols, [formula])
            # Going on from the last feature leads to where two of them cross.
            for start in reached[-2:] + starts[: 1 if plain(formula) else None]:
                with deadline.uncounted():
                    end = self._descend(partial(aimed, aim, values), start)
                if max(abs(v).mid() for v in end) < FAR / 2 and not any(
                    _near(end, p, 1e-20) for p in reached
                ):
                    reached.append(end)
                    yield end


def _holds(value: arb, allowed: set[int]) -> bool:
    return bool((1 in allowed and value > ZERO) or (0 in allowed and value.is_zero()))


def _near(first: Vector, second: Vector, share: float) -> bool:
    return all(abs(a - b) <= share * scale(a) for a, b in zip(first, second, strict=True))


def _inset(side: Span) -> Span:
    """The part of a side that a descent may visit: finite, and clear of its ends."""
    low, high = side
    if not high - low > 0:
        return side
    if not low.is_finite():
        low = -FAR * (abs(high) + 1) if high < -FAR / 2 else -FAR
    if not high.is_finite():
        high = FAR * (abs(low) + 1) if low > FAR / 2 else FAR
    width = (high - low).mid()
    steps = (min(max(abs(end).mid(), ONE), width) * _INSET for end in (low, high))
    return (low + next(steps)).mid(), (high - next(steps)).mid()
