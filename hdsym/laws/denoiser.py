"""The convex function whose proximal map at step q is y − q ψ(y), as a curve: (20), (28), (29).

It is parametrised by y. At u = y − q ψ(y) it has the slope ψ(y) and the value Ψ(y) − q ψ(y)²/2,
where Ψ′ = ψ. A flat of ψ is a straight piece, and between the flats Ψ is E plus a constant.
"""

import math
from collections import deque
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from hdsym.convex.curve import Curve, Split, unboxed
from hdsym.errors import AccuracyError
from hdsym.laws.projection import Flats, Projection
from hdsym.laws.score import Score, extent, falling, grid, is_even, score_at
from hdsym.laws.shape import is_log_concave
from hdsym.laws.tails import tail_slope
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.kits import FLOATS
from hdsym.numeric.quadrature import Mark
from hdsym.numeric.roots import invert

_REMEMBERED = 4  # sets of points: the proximal ones, their images, and those of two differences


class Point(NamedTuple):
    """Points of the curve: y, u, f′(u), their derivatives by y, f(u), and errors of u, f′ and f."""

    y: Any
    u: Any
    slope: Any
    kept: Any
    bend: Any
    value: Any
    slack: Any
    slip: Any
    error: Any


@lru_cache(maxsize=64)
def _outline(law: Any, q: Any, where: Any) -> tuple[Score, Projection | None]:
    """A table of the score, and its flats if it may have some. Both serve every precision."""
    bound, q = law.bind(Arithmetic(FLOATS, where=where)), float(q)
    if is_log_concave(bound):
        nodes = score_at(bound, q, grid(bound, q, False))
        return nodes.take(nodes.slip < math.inf), None
    projection = Projection(bound, q, far=True)
    return Score(*(field.astype(float) for field in projection.nodes)), projection


@lru_cache(maxsize=64)
def _flats(law: Any, q: Any, where: Any, kit: Any, tolerance: Any) -> Flats | None:
    ar, projection = Arithmetic(kit, tolerance, tolerance, where), _outline(law, q, where)[1]
    return projection.flats(law.bind(ar), ar.number(q)) if projection else None


class Denoiser(Curve):
    """The curve of a law and a q, at one point of a sweep."""

    def __init__(self, ar: Arithmetic, function: Any, law: Any, q: Any) -> None:
        super().__init__(ar, function)
        own = ar.at(None) if ar.sweep else ar
        self.kit, self.law, self.q = ar.kit.array, law.bind(own), own.number(q)
        self.own_step = self.q
        self._recent: deque[tuple[tuple, Point]] = deque(maxlen=_REMEMBERED)
        key = law, ar.pick(q), ar.where if law._free else None
        self.nodes, self.projection = _outline(*key)
        none = Flats(*np.zeros((5, 0), self.kit.dtype))
        self.flats = flats = _flats(*key, own.kit, own.tolerance) or none
        if len(flats.level):
            ar.memo["integrated"] = True
        # Stretch j, on which ψ follows the score, lies between the flats j − 1 and j.
        self.edges = np.array([-math.inf, *np.ravel(flats[:2], "F"), math.inf], self.kit.dtype)

    @cached_property
    def corners(self) -> Point:
        """The two ends of each flat. An infinite end repeats the other."""
        flats, finite = self.flats, self.kit.finite(self.edges[1:-1])
        ends = np.where(finite, self.edges[1:-1], np.ravel(flats[1::-1], "F"))
        at = self._curved(score_at(self.law, self.q, ends))
        level, slip = np.repeat(flats.level, 2), np.repeat(flats.error, 2)
        u = np.maximum.accumulate(np.clip(at.u, *self.law.support()))
        length = np.repeat(np.diff(u)[::2], 2)
        return at._replace(u=u, slope=level, slip=slip, error=at.error + slip * length)

    @cached_property
    def offsets(self) -> tuple[np.ndarray, np.ndarray]:
        """Ψ − E on each stretch, and its error. It is 0 on the stretch that holds the minimum."""
        if not len(self.flats.level):
            return self.ar.vector([0]), self.ar.vector([0])
        at, home = self.corners, np.count_nonzero(self.flats.level < 0)
        steps = self.flats.level * np.diff(at.u)[::2] - np.diff(at.value)[::2]
        slips = (at.error + abs(at.slope) * at.slack).reshape(-1, 2).sum(axis=1)
        offset, error = (
            np.concatenate([sign * np.cumsum(v[:home][::-1])[::-1], [0], np.cumsum(v[home:])])
            for sign, v in ((-1, steps), (1, slips))
        )
        return offset, error

    def _check_far(self, at: Score) -> None:
        """Beyond the table no flat was sought, so refuse where the score is seen to fall there."""
        y, score = self.nodes.y[[0, -1]], self.nodes.score[[0, -1]]
        left, right = at.y < y[0], at.y > y[1]
        if self.projection is None or not np.any(beyond := left | right):
            return
        if len(self.flats.level):
            beyond = beyond & ~self.flats.index(at.y)[0]
        doubt = 1000 * (at.slip + self.nodes.slip[[0, -1]].max())
        fallen = np.where(left, at.score > score[0] + doubt, at.score < score[1] - doubt)
        if np.any(beyond & (fallen | falling(self.law, self.q, at))):
            raise AccuracyError(
                "The score of this law falls too far out for its flat to be placed. "
                f"Keep between {y[0]:.3g} and {y[1]:.3g}."
            )

    def _curved(self, at: Score) -> Point:
        self._check_far(at)
        pull = self.q * at.score
        error = at.noise + abs(pull) * at.slip
        value = -at.log_density - pull * at.score / 2
        return Point(
            at.y, at.mean, at.score, at.kept, at.curvature, value, at.slack, at.slip, error
        )

    @cached_property
    def limits(self) -> list[tuple[Any, float]]:
        """To the left and to the right: the limit of the slope, and the power of its growth."""
        return [
            (self.flats.level[end], 0)
            if len(self.flats.level) and abs(self.flats[side > 0][end]) == math.inf
            else tail_slope(self.law, side)
            for side, end in ((-1, 0), (1, -1))
        ]

    def growth(self, side: int) -> float:
        return self.limits[side > 0][1]

    @cached_property
    def knots(self) -> list[tuple]:
        """Ends that rounding cannot tell apart become one kink."""
        lower, upper = self.law.support()
        found = [(lower, -math.inf)] * (lower > -math.inf)
        if len(self.flats.level):
            finite = self.kit.finite(self.edges[1:-1])
            found += zip(self.corners.u[finite], self.corners.slope[finite], strict=True)
        found += [(upper, math.inf)] * (upper < math.inf)
        first, last = dict(reversed(found)), dict(found)
        return [(at, first[at], last[at]) for at in last]

    def _meet(self, own: int, step: Any, target: Any) -> Point:
        """The points at which own·u + step·f′(u) is the target."""
        shape = np.broadcast_shapes(np.shape(target), np.shape(step))
        target, step = (
            a.ravel() for a in np.broadcast_arrays(self.ar.vector(target), self.ar.vector(step))
        )
        # A kernel asks for the value, each derivative and their errors at the same points.
        asked = own, shape, step.tolist(), [t if t == t else None for t in target.tolist()]
        if (found := next((at for key, at in self._recent if key == asked), None)) is None:
            found = Point(*self._met(own, step, target).reshape(len(Point._fields), *shape))
            self._recent.appendleft((asked, found))
        return found

    def _met(self, own: int, step: np.ndarray, target: np.ndarray) -> np.ndarray:
        out = np.full((len(Point._fields), len(target)), math.nan, self.kit.dtype)
        piece, wanted = np.zeros(len(target), int), self.kit.finite(target)
        with np.errstate(all="ignore"):
            if len(self.flats.level):
                at, edges = self.corners, self.edges[1:-1]
                for u, slope, edge in zip(at.u, at.slope, edges, strict=True):
                    piece += target > (own * u + step * slope if abs(edge) < math.inf else edge)
                rows = np.flatnonzero(wanted & (piece % 2 == 1))
                out[:, rows] = self._straight(piece[rows], own, step[rows], target[rows])
            if len(rows := np.flatnonzero(wanted & (piece % 2 == 0))):
                out[:, rows] = self._solved(piece[rows], own, step[rows], target[rows])
        return out

    def _straight(self, piece: np.ndarray, own: int, step: Any, target: Any) -> Point:
        """On a flat, measured from its end that is nearer to the minimum."""
        corner = piece - (self.corners.slope[piece] >= 0)
        at = Point(*(field[corner] for field in self.corners))
        offset, slip = (field[(corner + 1) // 2] for field in self.offsets)
        u = target - step * at.slope if own else at.u
        rise, eps = at.slope * (u - at.u), self.kit.eps
        error = at.error + slip + at.slip * abs(u - at.u) + abs(at.slope) * at.slack
        return at._replace(
            y=u + self.q * at.slope,
            u=u,
            kept=1 + 0 * u,
            bend=0 * u,
            value=at.value + offset + rise,
            slack=2 * eps * abs(u),
            error=error + 4 * eps * (abs(rise) + abs(at.slope * u)),
        )

    def _solved(self, piece: np.ndarray, own: int, step: Any, target: Any) -> Point:
        kit, lower, upper = self.kit, self.edges[piece], self.edges[piece + 1]
        out = np.full((len(Point._fields), len(target)), math.nan, kit.dtype)

        short = self._width * kit.eps**0.6

        def excess(y: np.ndarray, index: np.ndarray) -> tuple:
            at, w, goal = self._curved(score_at(self.law, self.q, y)), step[index], target[index]
            gap, rate = own * at.u + w * at.slope - goal, own * at.kept + w * at.bend
            # A long step magnifies the bound on the slope's error, which must not pass for a root.
            slip = np.minimum(w * at.slip, abs(rate) * short) if own else at.slip
            noise = own * at.slack + slip + 2 * kit.eps * abs(goal)
            # The last Newton step is taken to first order, so it costs no evaluation.
            move = np.where(abs(gap) < abs(rate * y), -kit.div(gap, rate), 0)
            shift = at.kept * move
            out[:, index] = at._replace(
                y=y + move,
                u=at.u + shift,
                slope=at.slope + at.bend * move,
                value=at.value + at.slope * shift,
            )
            return np.where(abs(gap) <= noise, 0, gap), np.maximum(rate, 0)

        start = np.clip(self._start(own, step, target), lower, upper)
        at = Point(*np.where(kit.finite(invert(kit, excess, start, lower, upper)), out, math.nan))
        offset, slip = (field[piece // 2] for field in self.offsets)
        return at._replace(value=at.value + offset, error=at.error + slip)

    @cached_property
    def _width(self) -> Any:
        return extent(self.law, self.q)[0]

    def _start(self, own: int, step: np.ndarray, target: np.ndarray) -> np.ndarray:
        if own and np.all(step == self.q):
            return target
        if not self.kit.tiny:
            rough = self.rough._meet(own, step.astype(float), target.astype(float))  # type: ignore[attr-defined]
            y, slope = (self.kit.number(np.nan_to_num(v)) for v in (rough.y, rough.slope))
            near = own * abs(step - self.q) * rough.bend < 0.5
            return np.where(near & bool(own), target - (step - self.q) * slope, y)
        y, u, slope = self._guide
        low, high = np.zeros(len(target), int), np.full(len(target), len(y) - 1)
        for _ in range(len(y).bit_length()):
            middle = (low + high) // 2
            below = (own * u[middle] + step * slope[middle] < target) | (middle == low)
            below &= middle < len(y) - 1
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        left, right = (own * u[i] + step * slope[i] for i in (low, high))
        share = np.where(right > left, (target - left) / (right - left), 0.5)
        return y[low] + share * (y[high] - y[low])

    @cached_property
    def _guide(self) -> np.ndarray:
        """Rising rows y, u and f′(u), in floats."""
        rows = np.array([self.nodes.y, self.nodes.mean, self.nodes.score])
        if len(self.flats.level):
            rows = np.hstack([rows[:, ~self.flats.index(rows[0])[0]], self.corners[:3]])
        return rows[:, np.argsort(rows[0])]

    def _inside(self, u: Any) -> Point:
        lower, upper = self.domain
        return self._meet(1, 0, np.where((u > lower) & (u < upper), u, math.nan))

    def slopes(self, u: Any) -> tuple[Any, Any]:
        at, (lower, upper) = self._inside(u), self.domain
        with np.errstate(all="ignore"):
            first = np.where(u <= lower, -math.inf, np.where(u >= upper, math.inf, at.slope))
            second = self.kit.div(np.maximum(at.bend, 0), at.kept)
        return first, np.where(abs(first) == math.inf, math.inf, second)

    def slope_error(self, u: Any) -> Any:
        at = self._inside(u)
        return at.slip + self.kit.div(abs(at.bend), at.kept) * at.slack

    def evaluate(self, u: Any) -> tuple[Any, Any]:
        """At a wall the value is finite only where the law has an atom."""
        at, (lower, upper), kit = self._inside(u), self.domain, self.kit
        walled = np.asarray((u <= lower) | (u >= upper))
        value = np.where(walled, math.inf, at.value)
        error = np.where(walled, 0, at.error + 2 * abs(at.slope) * at.slack)
        for wall, end in (lower, 0), (upper, -1):
            if mass := sum(c.weight for c in self.law.atoms if c.location == wall):
                own = kit.log(2 * self.ar.pi * self.q / mass**2) / 2
                offset, slip = (field[end] for field in self.offsets)
                value = np.where(u == wall, own + offset, value)
                error = np.where(u == wall, slip + 8 * kit.eps * (1 + abs(own)), error)
            elif kit.tiny:  # the wall itself is rounded
                error = np.where(abs(u - wall) < 8 * kit.eps * abs(wall), math.inf, error)
        return unboxed(value, error)

    def split(self, y: Any, step: Any) -> Split:
        at = self._meet(1, step, y)
        return self._split(at, y, step)

    def _split(self, at: Point, y: Any, step: Any) -> Split:
        with np.errstate(all="ignore"):
            kept, lost = np.maximum(at.kept, 0), step * np.maximum(at.bend, 0)
            kept, lost = self.kit.div(kept, kept + lost), self.kit.div(lost, kept + lost)
            u, rest = np.clip(at.u, *self.domain), step * at.slope
            return (
                np.where(lost < 1e-3, y - rest, u),
                np.where(kept < 1e-3, y - u, rest),
                kept,
                lost,
            )

    def prox(self, y: Any, step: Any) -> tuple[Any, Any]:
        at = self._meet(1, step, y)
        u, _, kept, _ = self._split(at, y, step)
        error = 2 * at.slack + 2 * kept * (step * at.slip + 4 * self.kit.eps * abs(y))
        centre = np.asarray((y == 0) & bool(np.any(y == 0) and is_even(self.law)))
        return unboxed(np.where(centre, 0, u), np.where(centre, 0, error))

    def envelope(self, y: Any, step: Any) -> tuple[Any, Any]:
        at = self._meet(1, step, y)
        rest = step * at.slope
        error = at.error + 2 * abs(at.slope) * (at.slack + 4 * self.kit.eps * abs(y))
        return unboxed(at.value + rest * at.slope / 2, error + 2 * abs(rest) * at.slip)

    def conjugate(self, y: Any) -> tuple[Any, Any]:
        """At the limit of the slopes it is the limit of y u − f(u), for an exponential tail."""
        (least, _), (greatest, _) = self.limits
        eps, kit = self.kit.eps, self.kit
        slips = [
            self.flats.error[end]
            if abs(self.edges[edge]) == math.inf and len(self.flats.level)
            else 0
            for end, edge in ((0, 1), (-1, -2))
        ]
        beyond = np.asarray((y < least) | (y > greatest))
        unsure = (abs(y - least) < slips[0] + 8 * eps * abs(y) * bool(kit.tiny)) | (
            abs(y - greatest) < slips[1] + 8 * eps * abs(y) * bool(kit.tiny)
        )
        at = self._meet(0, 1, np.where(beyond, math.nan, y))
        error = at.error + abs(y) * at.slack + 2 * abs(at.u) * (at.slip + 4 * eps * abs(y))
        value = np.where(beyond, math.inf, y * at.u - at.value)
        return unboxed(value, np.where(unsure, math.inf, np.where(beyond, 0, error)))

    def _images(self, step: Any, sample: np.ndarray) -> np.ndarray:
        at = score_at(self.law, self.q, sample.ravel())
        u, slope = at.mean, at.score
        if len(self.flats.level):
            flat, which = self.flats.index(at.y)
            slope = np.where(flat, self.flats.level[which], slope)
            u = np.where(flat, at.y - self.q * slope, u)
        return (u + step * slope).reshape(sample.shape)

    def stiffness(self, scale: Any) -> Any:
        """A secant in y, which sees a wall however flat the function is before it."""
        reach = 2 * (scale * scale + self.law.size() + self.q) ** 0.5
        at = self._meet(1, self.q, self.ar.vector([-reach, reach]))
        return self.kit.div(np.diff(at.slope), np.diff(at.u) + 1e-9 * reach)[0]

    def _features(self, step: Any) -> list[Mark]:
        """The law's marks, carried along the curve."""
        marks = [(at - w, at, at + w) for at, w in self.law.marks(self.q) if w < math.inf]
        images = self._images(step, self.ar.vector(marks))
        widths = abs(np.diff(images)).min(axis=1)
        return [(at, w) for at, w in zip(images[:, 1], widths, strict=True) if 0 < w < math.inf]

    def features(self) -> list[Mark]:
        return self._features(0)

    def marks(self, step: Any) -> list[Mark]:
        ends = [(u + step * s, math.inf) for u, *both in self.knots for s in both]
        return [mark for mark in ends if abs(mark[0]) < math.inf] + self._features(step)
