"""A convex function with its parameters as numbers, as the solvers use it.

A curve need give only its value, slopes and knots. The proximal map, the envelope and the
conjugate then follow by root-finding; a piecewise quadratic has them as formulas.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.quadrature import Mark
from hdsym.numeric.roots import invert, unguarded

Split = tuple[Any, Any, Any, Any]


class Curve(ABC):
    """Methods take and give arrays, unless they give a value with its error."""

    quadratic = False  # piecewise quadratic, with formulas for everything
    shape: tuple[int, ...] = ()  # that of its parameters, in a sweep
    own_step: Any = 0  # the step, and the smoothing, for which the function is optimal

    def __init__(self, ar: Arithmetic, function: Any) -> None:
        self.ar, self.function = ar, function

    @property
    @abstractmethod
    def knots(self) -> list[tuple]:
        """Each change of formula or end of the domain: its place, left slope and right slope."""

    @abstractmethod
    def features(self) -> list[Mark]:
        """The places and widths over which the slope changes, in u. A singular knot has width 0."""

    @abstractmethod
    def slopes(self, u: Any) -> tuple[Any, Any]:
        """f′ and f″, between the knots."""

    @abstractmethod
    def slope_error(self, u: Any) -> Any:
        """A bound on the error of f′."""

    @abstractmethod
    def evaluate(self, u: Any) -> tuple[Any, Any]:
        """f(u) and its error."""

    @abstractmethod
    def growth(self, side: int) -> float:
        """The power with which f′ grows to the left (−1) or right (1); inf at a wall."""

    def slope_range(self) -> tuple[Any, Any]:
        """Bounds on the least and the greatest slope. A curve that knows them gives them."""
        return -math.inf, math.inf

    def value(self, u: Any) -> Any:
        with np.errstate(all="ignore"):
            return self.evaluate(u)[0] + np.zeros(np.shape(u), self.ar.kit.dtype)

    @property
    def domain(self) -> tuple:
        if not (knots := self.knots):
            return -math.inf, math.inf
        lower = knots[0][0] if np.all(knots[0][1] == -math.inf) else -math.inf
        return lower, knots[-1][0] if np.all(knots[-1][2] == math.inf) else math.inf

    @cached_property
    def rough(self) -> "Curve":
        """The same function in floats, which gives mpmath its starting points."""
        return self.function.bind(self.ar.at(None))

    @property
    def quick_slopes(self) -> Callable | None:
        """f′ and f″ on arrays of floats, if a bare formula gives them. It may overflow to nan."""
        return None

    def part(self, points: np.ndarray) -> "Curve":
        """The curve at those points of a sweep."""
        return self

    def stiffness(self, scale: Any) -> Any:
        """A rough curvature over that scale, from which a solver may start."""
        lower, upper = self.domain
        least, most = (np.minimum, np.maximum) if self.ar.sweep else (min, max)
        margin = least(scale, (upper - lower) / 2)
        centre = least(most(0, lower + margin), upper - margin)
        reach = least(scale, least(centre - lower, upper - centre) / 2)
        if self.shape:
            reach = np.broadcast_to(reach, self.shape)
        with np.errstate(all="ignore"):
            left, right = self.slopes(self.ar.vector([centre - reach, centre + reach]))[0]
        if self.ar.sweep:
            bend = (right - left) / (2 * reach)
            return np.where((bend > 0) & (bend < math.inf), bend, 0)
        return (
            float(right - left) / (2 * reach) if reach > 0 and 0 < right - left < math.inf else 0.0
        )

    def marks(self, step: Any) -> list[Mark]:
        """Where the proximal map has features, in y."""
        marks = [
            (at + step * s, math.inf)
            for at, *slopes in self.knots
            for s in slopes
            if abs(s) < math.inf
        ]
        for at, width in self.features():
            if width == 0:
                edges = [at + step * s for k in self.knots if k[0] == at for s in k[1:]]
                marks += [(y, 0) for y in edges if abs(y) < math.inf]
                continue
            around = at + width * self.ar.vector([-20, -1, 0, 1, 20])
            with np.errstate(all="ignore"):
                first, second = self.slopes(around)
                images = around + step * first
            if abs(images[2]) < math.inf:
                gaps = [gap for gap in abs(np.diff(images[1:4])) if 0 < gap < math.inf]
                marks.append((images[2], min(gaps, default=width)))
                # Under a long step, the place where the slope levels off is a sharp feature.
                sharp = [i for i in (0, 4) if step * second[i] < 1 and step * second[2] > 10]
                marks += [(images[i], 20 * width) for i in sharp]
        return marks

    def split(self, y: Any, step: Any) -> Split:
        """The proximal map P (12), the rest y − P, and the derivatives of both."""
        kit = self.ar.kit.array
        with np.errstate(all="ignore"):
            u, flat = self._solve(1, step, y)
            first, second = self.slopes(u)
            bend = np.where(flat, math.inf, step * second)
            rest = np.where(bend < 1, step * first, y - u)
            kept = kit.div(1, 1 + bend)
            return u, rest, kept, np.where(bend < 1, bend * kept, 1 - kept)

    def _solve(self, own: int, step: Any, target: Any) -> tuple[np.ndarray, np.ndarray]:
        """The u with own·u + step·∂f(u) ∋ target, and where that is a knot."""
        kit = self.ar.kit.array
        if own and kit.tiny and (slopes := self.quick_slopes) and not self.knots:

            def plain_excess(u: np.ndarray) -> tuple:
                first, second = slopes(u)
                return u + step * first - target, 1 + step * second

            start = np.asarray(target, float)
            if (root := unguarded(kit, plain_excess, start, 4 * kit.eps * abs(start))) is not None:
                return root, np.zeros(root.shape, bool)
        shape = np.broadcast_shapes(np.shape(target), np.shape(step), self.shape)
        y, step = (np.broadcast_to(self.ar.vector(a), shape).ravel() for a in (target, step))
        lower, upper = np.full((2, len(y)), [[-math.inf], [math.inf]], kit.dtype)
        flat, u = np.zeros(len(y), bool), y * math.nan
        for at, left, right in self.knots:
            below, above = y < own * at + step * left, y > own * at + step * right
            here = ~(below | above) & (y == y)
            lower, upper = (
                np.where(above, np.maximum(lower, at), lower),
                np.where(below, np.minimum(upper, at), upper),
            )
            u, flat = np.where(here, at, u), flat | (here & (left != right))
        rows = np.flatnonzero((u != u) & (y == y))
        y, step, lower, upper = y[rows], step[rows], lower[rows], upper[rows]
        start = own * y
        if not kit.tiny:
            start = kit.number(self.rough._solve(own, step.astype(float), y.astype(float))[0])
        between = np.where(
            upper < math.inf,
            np.where(lower > -math.inf, (lower + upper) / 2, upper - 1 - abs(upper)),
            np.where(lower > -math.inf, lower + 1 + abs(lower), 0),
        )
        start = np.where((start > lower) & (start < upper), start, between)

        def excess(u: np.ndarray, index: np.ndarray) -> tuple:
            first, second = self.part(rows[index]).slopes(u)
            return own * u + step[index] * first - y[index], own + step[index] * second

        u[rows] = invert(kit, excess, start, lower, upper, 2 * kit.eps * abs(y))
        return u.reshape(shape), flat.reshape(shape)

    def prox(self, y: Any, step: Any) -> tuple[Any, Any]:
        u, _, kept, _ = self.split(y, step)
        eps = self.ar.kit.eps
        kept, slip = self.sensitivity(u, step, kept)
        moved = np.where(kept == 0, 0, kept * (8 * eps * abs(y) + step * slip))
        return unboxed(u, 16 * eps * abs(u) + moved)

    def place(self, y: Any, step: Any) -> tuple[Any, Any]:
        """P, for a caller that reads no error."""
        return self.prox(y, step)

    def rest(self, y: Any, step: Any) -> tuple[Any, Any]:
        """y − P and its error."""
        u, rest, kept, lost = self.split(y, step)
        eps = self.ar.kit.eps
        kept, slip = self.sensitivity(u, step, kept)
        moved = np.where(kept == 0, 0, kept * step * slip)
        return unboxed(rest, 16 * eps * (abs(rest) + lost * (abs(y) + abs(u))) + moved)

    def kept(self, y: Any, step: Any) -> tuple[Any, Any]:
        """P′ in floats, for passing errors on. Its own error is of second order there."""
        curve = self if self.ar.kit.tiny else self.rough
        kept = self.ar.kit.array.number(curve.split(y.astype(float), step.astype(float))[2])
        return unboxed(kept, 0 * kept)

    def sensitivity(self, u: Any, step: Any, kept: Any) -> tuple[Any, Any]:
        """A bound on P′, which was computed as `kept`, and one on the error of f′ at u = P."""
        return kept, self.slope_error(u)

    def envelope(self, y: Any, step: Any) -> tuple[Any, Any]:
        """(13). It is stationary in the minimiser, whose error therefore does not count."""
        u, rest, _, _ = self.split(y, step)
        value, error = self.evaluate(u)
        pull = rest * rest / (2 * step)
        return unboxed(value + pull, error + 16 * self.ar.kit.eps * (pull + abs(rest * y) / step))

    def maximiser(self, y: Any) -> tuple[Any, Any]:
        """The u at which the conjugate is attained."""
        kit = self.ar.kit.array
        u, flat = self._solve(0, 1, y)
        moved = kit.div(8 * kit.eps * abs(y) + self.slope_error(u), self.slopes(u)[1])
        return unboxed(u, 16 * kit.eps * abs(u) + np.where(flat, 0, moved))

    def conjugate(self, y: Any) -> tuple[Any, Any]:
        u, _ = self._solve(0, 1, y)
        value, error = self.evaluate(u)
        return unboxed(y * u - value, error + 16 * self.ar.kit.eps * abs(y * u))


def unboxed(value: Any, error: Any) -> tuple[Any, Any]:
    return np.asarray(value)[()], np.asarray(error)[()]


class SumCurve(Curve):
    """A weighted sum of curves, not all of which have an expression."""

    def __init__(self, ar: Arithmetic, function: Any, terms: list[tuple[Any, Curve]]) -> None:
        super().__init__(ar, function)
        self.terms = terms

    @cached_property
    def knots(self) -> list[tuple]:
        lower, upper = (
            max(c.domain[0] for _, c in self.terms),
            min(c.domain[1] for _, c in self.terms),
        )
        knots = []
        for at in sorted({k[0] for _, c in self.terms for k in c.knots if lower <= k[0] <= upper}):
            sides = 0
            for weight, curve in self.terms:
                own = [k[1:] for k in curve.knots if k[0] == at] or [
                    curve.slopes(self.ar.vector([at, at]))[0]
                ]
                sides = sides + weight * self.ar.vector(own[0])
            knots.append((at, *sides))  # type: ignore[misc]
        return knots

    def features(self) -> list[Mark]:
        return [mark for _, curve in self.terms for mark in curve.features()]

    def slopes(self, u: Any) -> tuple[Any, Any]:
        return tuple(sum(weight * np.array(curve.slopes(u)) for weight, curve in self.terms))  # type: ignore[arg-type, return-value]

    def slope_error(self, u: Any) -> Any:
        return sum(weight * curve.slope_error(u) for weight, curve in self.terms)

    def evaluate(self, u: Any) -> tuple[Any, Any]:
        pairs = [(weight, *curve.evaluate(u)) for weight, curve in self.terms]
        return sum(w * value for w, value, _ in pairs), sum(w * error for w, _, error in pairs)

    def growth(self, side: int) -> float:
        return max(curve.growth(side) for _, curve in self.terms)

    def slope_range(self) -> tuple[Any, Any]:
        return tuple(sum(w * np.array(curve.slope_range()) for w, curve in self.terms))  # type: ignore[arg-type]

    def split(self, y: Any, step: Any) -> Split:
        """Plain quadratics only shift and scale y, which spares one root search of two."""
        hard = [
            (weight, curve) for weight, curve in self.terms if curve.knots or not curve.quadratic
        ]
        if len(hard) != 1:
            return super().split(y, step)
        tilt = bend = 0
        for weight, curve in self.terms:
            if curve is not hard[0][1]:
                (first,), (second,) = curve.slopes(self.ar.vector([self.ar.kit.number(0)]))
                tilt, bend = tilt + step * weight * first, bend + step * weight * second
        (weight, curve), scale = hard[0], 1 + bend
        p, r, dp, dr = curve.split((y - tilt) / scale, weight * step / scale)
        return p, scale * r + bend * p + tilt, dp / scale, (bend + dr) / scale
