"""The curve of a function that has an expression."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from hdsym.convex.curve import Curve, Split, unboxed
from hdsym.convex.maps import Maps, Tails
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.features import features, growth, shaping_parameters
from hdsym.numeric.quadrature import Mark
from hdsym.symbolic.special import x


class FormCurve(Curve):
    """A function with an expression."""

    def __init__(self, ar: Arithmetic, function: Any, layout: Maps, numbers: Sequence) -> None:
        self.ar, self.function, self.layout, self.numbers = ar, function, layout, numbers
        self.quadratic = layout.quadratic
        if ar.sweep and not layout.quadratic:
            self.shape = np.broadcast_shapes(*map(np.shape, numbers))
            if self.shape and layout.holes:
                ar.single()

    @cached_property
    def rough(self) -> Curve:
        return FormCurve(self.ar.at(None), self.function, self.layout, [*map(float, self.numbers)])

    @cached_property
    def tails(self) -> Tails:
        values = getattr(self.function, "_values", self.numbers)
        return self.layout.tails.select(self.ar, values, self.numbers)

    @property
    def quick_slopes(self) -> Callable | None:
        if self.layout.holes:
            return None
        slopes = self.layout.filled_slopes.kernel.on(self.ar.kit.array)
        return lambda u: slopes(u, *self.numbers)

    def part(self, points: np.ndarray) -> Curve:
        if not self.shape:
            return self
        numbers = [number[points] if np.ndim(number) else number for number in self.numbers]
        return FormCurve(self.ar, self.function, self.layout, numbers)

    @cached_property
    def knots(self) -> list[tuple]:
        table = self.layout.knot_table.on(self.ar.kit)(*self.numbers)
        return [table[i : i + 3] for i in range(0, len(table), 3)]

    def features(self) -> list[Mark]:
        if self.quadratic:
            return []
        values = dict(zip(self.layout.parameters, self.numbers, strict=True))
        shaping = [
            values[p] for piece in self.layout.pieces for p in shaping_parameters(piece.expr)
        ]
        if np.ndarray in map(type, [*shaping, *(knot[0] for knot in self.knots)]):
            self.ar.single()
        ends = sorted({*self.domain, *(knot[0] for knot in self.knots)})
        marks = [
            (knot[0], 0)
            for knot, singular in zip(self.knots, self.layout.singular, strict=True)
            if singular
        ]
        for piece, lower, upper in zip(self.layout.pieces, ends, ends[1:], strict=False):
            marks += [
                tuple(map(self.ar.kit.number, mark))
                for mark in features(piece.expr, float(lower), float(upper), values)
            ]  # type: ignore[misc]
        return marks

    def slopes(self, u: Any) -> tuple[Any, Any]:
        first, second = self.layout.filled_slopes(self.ar.kit, u, self.numbers)
        return first, second

    def value(self, u: Any) -> Any:
        return self.layout.filled_value(self.ar.kit, u, self.numbers)[0]

    def slope_error(self, u: Any) -> Any:
        return self.ar.kit.eps * self.layout.filled_slopes(self.ar.kit, u, self.numbers, True)[2]

    def sensitivity(self, u: Any, step: Any, kept: Any) -> tuple[Any, Any]:
        """Where f″ has lost its digits, all that is known is P′ ≤ 1."""
        kit = self.ar.kit
        _, second, *bounds = self.layout.filled_slopes(kit, u, self.numbers, True)
        trusted = 2 * kit.eps * step * bounds[1] <= 1 + step * second
        for at, *_ in self.knots:
            trusted = trusted | (u == at)
        return np.where(trusted, kept, 1), kit.eps * bounds[0]

    def evaluate(self, u: Any) -> tuple[Any, Any]:
        if self.ar.symbolic or not self.layout.holes:
            return self._formula(self.layout.value, u)
        value, bound = self.layout.filled_value(self.ar.kit, u, self.numbers, True)
        return unboxed(value, self.ar.kit.eps * bound)

    def _formula(self, kernel: Any, *first: Any) -> tuple[Any, Any]:
        (value,), (error,) = self.ar.evaluate(kernel, *first, *self.numbers)
        return value, error

    def growth(self, side: int) -> float:
        pieces = self.layout.pieces
        if not (pieces and pieces[-(side > 0)][side > 0].is_infinite):
            return math.inf
        if self.shape:
            self.ar.single()
        numbers = self.numbers
        if self.ar.sweep:  # a quadratic grows alike at all points of one layout
            numbers = [np.ravel(number)[0] for number in numbers]
        values = dict(zip(self.layout.parameters, numbers, strict=True))
        return max(
            0,
            growth(self.layout.pieces[-(side > 0)].expr.diff(x), values, side * math.inf, side)[0],
        )

    def slope_range(self) -> tuple[Any, Any]:
        least, greatest = self.ar.evaluate(self.tails.slopes, *self.numbers)[0]
        return least, greatest

    def stiffness(self, scale: Any) -> Any:
        if not self.quadratic:
            return super().stiffness(scale)
        return self.layout.stiffness.on(self.ar.kit)(scale, *self.numbers)[0]

    def split(self, y: Any, step: Any) -> Split:
        if not self.quadratic:
            return super().split(y, step)
        p, r, dp, dr = self.layout.split.on(self.ar.kit.array)(y, step, *self.numbers)
        zero = 0 * y
        return p + zero, r + zero, dp + zero, dr + zero

    def prox(self, y: Any, step: Any) -> tuple[Any, Any]:
        return self._formula(self.layout.prox, y, step) if self.quadratic else super().prox(y, step)

    def place(self, y: Any, step: Any) -> tuple[Any, Any]:
        return (
            self.prox(y, step)
            if self.quadratic
            else unboxed(u := self._solve(1, step, y)[0], 0 * u)
        )

    def envelope(self, y: Any, step: Any) -> tuple[Any, Any]:
        return (
            self._formula(self.layout.envelope, y, step)
            if self.quadratic
            else super().envelope(y, step)
        )

    def conjugate(self, y: Any) -> tuple[Any, Any]:
        """∞ beyond the range of the slopes. At its ends rounding leaves it open."""
        if self.ar.symbolic:
            return self._formula(self.layout.conjugate, y)
        kit = self.ar.kit.array if np.ndim(y) else self.ar.kit
        ends, errors = self.ar.evaluate(self.tails.slopes, *self.numbers)
        beyond = (y < ends[0]) | (y > ends[1])
        edge = [
            abs(y - end) <= error + 2 * kit.eps * abs(y)
            for end, error in zip(ends, errors, strict=True)
        ]
        if self.quadratic:
            value, error = self._formula(self.layout.conjugate, y)
        else:
            inner = kit.where(beyond | edge[0] | edge[1], math.nan, y)
            value, error = super().conjugate(inner)
        return kit.where(beyond, math.inf, value), kit.where(
            edge[0] | edge[1], math.inf, kit.where(beyond, 0, error)
        )

    def conjugate_at_edge(self, y: Any) -> Any:
        """The exact conjugate at an exact y that rounding cannot tell from an end of the range."""
        if self.quadratic:
            return self.conjugate(y)[0]
        least, greatest = self.tails.slopes.substituted(*self.numbers)
        table = dict(zip(self.layout.parameters, self.numbers, strict=True))
        if y in (least, greatest):
            return self.tails.conjugate(1 if y == greatest else -1, table)
        return None if least < y < greatest else math.inf
