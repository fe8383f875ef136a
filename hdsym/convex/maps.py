"""The value, proximal map, envelope and conjugate of a convex expression, as kernels."""

from functools import cached_property, partial
from typing import NamedTuple

import sympy as sp

from hdsym.convex.layout import Layout, coefficients
from hdsym.convex.removable import Filled, Hole
from hdsym.numeric.cases import Cases
from hdsym.numeric.kernel import Kernel
from hdsym.symbolic.nodes import plain, slope, stable_logs
from hdsym.symbolic.pieces import Oracle, Piece, is_singular
from hdsym.symbolic.special import x

STEP = sp.Symbol("lambda", positive=True)


class Segment(NamedTuple):
    """Between two values of y, the proximal map is kept·y + shift, and lost = 1 − kept."""

    lower: sp.Expr
    upper: sp.Expr
    kept: sp.Expr
    lost: sp.Expr
    shift: sp.Expr


class Maps(Layout):
    """A layout with all that is derived from it, each on first use."""

    def kernel(self, *outputs: sp.Expr, first: tuple[sp.Symbol, ...] = (x,)) -> Kernel:
        return Kernel([*first, *self.parameters], outputs)

    @cached_property
    def value(self) -> Kernel:
        branches = [
            (k.value, sp.Eq(x, k.at)) for k in self.knots if not self.quadratic or not self.pieces
        ]
        branches += [(p.expr, (x >= p.lower) & (x <= p.upper)) for p in self.pieces]
        return self.kernel(sp.Piecewise(*branches, (sp.oo, True)))

    @cached_property
    def slopes(self) -> Kernel:
        """f′ and f″ inside the pieces."""
        firsts = [slope(stable_logs(piece.expr), x) for piece in self.pieces] or [sp.S.Zero]
        below = [*(x < piece.upper for piece in self.pieces[:-1]), True]
        rows = firsts, [slope(first, x) for first in firsts]
        return self.kernel(*(sp.Piecewise(*zip(row, below, strict=True)) for row in rows))

    @cached_property
    def knot_table(self) -> Kernel:
        return self.kernel(*(entry for knot in self.knots for entry in knot[:3]), first=())

    @cached_property
    def singular(self) -> list[bool]:
        return [
            any(k.at in p[:2] and is_singular(p.expr, k.at) for p in self.pieces)
            for k in self.knots
        ]

    @cached_property
    def even(self) -> bool:
        """Whether the function is seen to be even, whatever its parameters."""
        mirror = [(-p.upper, -p.lower, p.expr.xreplace({x: -x})) for p in reversed(self.pieces)]
        return bool(mirror) and mirror == list(map(tuple, self.pieces))

    @cached_property
    def holes(self) -> list[Hole]:
        """The sides of knots at which a piece may be 0/0, though its value and slope are finite."""
        return [
            Hole(k.at, side, p.expr)
            for k in self.knots
            for p in self.pieces
            for side, end, tilt in ((1, p.lower, k.right), (-1, p.upper, k.left))
            if end == k.at
            and not (k.value.is_infinite or tilt.is_infinite)
            and Hole(k.at, side, p.expr).is_undefined()
        ]

    @cached_property
    def filled_value(self) -> Filled:
        return Filled(self.value, self.holes, (0,))

    @cached_property
    def filled_slopes(self) -> Filled:
        return Filled(self.slopes, self.holes, (1, 2))

    @cached_property
    def tails(self) -> Cases["Tails"]:
        """They have their own cases: which end of log(1 + exp(a x)) is flat depends on a's sign."""
        return Cases(self.parameters, partial(Tails, self))

    @cached_property
    def segments(self) -> list[Segment]:
        """The proximal map (12) of a piecewise quadratic, by inverting y = u + λ ∂f(u)."""
        one, zero = sp.S.One, sp.S.Zero
        images = [
            [s if s.is_infinite else sp.factor(k.at + STEP * s) for s in k[1:3]] for k in self.knots
        ]
        flats = {
            k.at: Segment(ys[0], ys[1], zero, one, k.at)
            for k, ys in zip(self.knots, images, strict=True)
        }
        segments = [flat for flat in flats.values() if flat.lower == -sp.oo]
        for piece in self.pieces:
            _, c1, c2 = coefficients(piece.expr)
            kept = 1 / (1 + 2 * c2 * STEP)
            after = flats.get(piece.upper)
            lower = segments[-1].upper if segments else -sp.oo
            segments.append(
                Segment(
                    lower,
                    after.lower if after else sp.oo,
                    kept,
                    2 * c2 * STEP * kept,
                    -STEP * c1 * kept,
                )
            )
            segments += [after] if after and after.lower != after.upper else []
        return segments

    def _along(self, values: list[sp.Expr]) -> sp.Expr:
        return sp.Piecewise(
            *((v, x <= s.upper) for v, s in zip(values, self.segments, strict=True))
        )

    @cached_property
    def split(self) -> Kernel:
        """The proximal map, what it takes away, and the derivatives of both."""
        rows = [(s.kept * x + s.shift, s.lost * x - s.shift, s.kept, s.lost) for s in self.segments]
        return self.kernel(
            *(self._along(list(row)) for row in zip(*rows, strict=True)), first=(x, STEP)
        )

    @cached_property
    def prox(self) -> Kernel:
        return self.kernel(
            self._along(
                [s.kept * (x + s.shift / s.kept) if s.kept else s.shift for s in self.segments]
            ),
            first=(x, STEP),
        )

    @cached_property
    def envelope(self) -> Kernel:
        """(13): the value at the minimiser."""
        at_knot, pieces, values = {k.at: k.value for k in self.knots}, iter(self.pieces), []
        for s in self.segments:
            own = (
                next(pieces).expr.xreplace({x: s.kept * x + s.shift})
                if s.kept
                else at_knot[s.shift]
            )
            total = own + (s.lost * x - s.shift) ** 2 / (2 * STEP)
            values.append(
                sp.Add(*(c * x**n for n, c in enumerate(coefficients(total)))) if s.kept else total
            )
        return self.kernel(self._along(values), first=(x, STEP))

    @cached_property
    def conjugate(self) -> Kernel:
        """sup (x u − f(u)), at the u whose subdifferential holds x."""
        least, greatest = Tails(self, self.oracle).slopes.outputs
        branches, knots = [(sp.oo, (x < least) | (x > greatest))], {k.at: k for k in self.knots}
        branches += [(x * k.at - k.value, x <= k.right) for k in self.knots if k.left == -sp.oo]
        for piece in self.pieces:
            c0, c1, c2 = coefficients(piece.expr)
            knot = knots.get(piece.upper)
            if c2 or not self.knots:
                branches.append(
                    (
                        (x - c1) ** 2 / (4 * c2) - c0 if c2 else -c0,
                        x <= knot.left if knot else sp.true,
                    )
                )
            if knot:
                branches.append((x * knot.at - knot.value, x <= knot.right))
        return self.kernel(sp.Piecewise(*branches[:-1], (branches[-1][0], True)))

    @cached_property
    def stiffness(self) -> Kernel:
        """A rough curvature of a piecewise quadratic over the scale x."""
        total = sp.Add(
            *(
                (k.right - k.left) / (2 * x + abs(k.at))
                for k in self.knots
                if (k.right - k.left).is_finite
            )
        )
        for lower, upper, expr in self.pieces:
            ends = sum(end.is_infinite is True for end in (lower, upper))
            total += expr.diff(x, 2) * (
                sp.Rational(ends, 2) if ends else (upper - lower) / (upper - lower + x)
            )
        return self.kernel(total)


class Tails:
    """A function far out. `slopes` gives its least and greatest: the conjugate's domain."""

    def __init__(self, layout: Maps, oracle: Oracle) -> None:
        self.layout, self.oracle = layout, oracle
        self.slopes = layout.kernel(self._slope(-1), self._slope(1), first=())

    def _slope(self, side: int) -> sp.Expr:
        piece = self.layout.pieces[-(side > 0)] if self.layout.pieces else None
        if piece is None or not piece[side > 0].is_infinite:
            return side * sp.oo
        first = slope(piece.expr, x)
        if self.layout.quadratic:
            return side * sp.oo if piece.expr.diff(x, 2) != 0 else first
        return self._limit(first, side, self.oracle)

    def conjugate(self, side: int, table: dict) -> sp.Expr:
        """The conjugate at the least (−1) or greatest (1) slope, which is a limit."""
        piece = self.layout.pieces[-(side > 0)]
        gain = plain(x * self.slopes.outputs[side > 0] - piece.expr).xreplace(table)
        return self._limit(gain, side, Oracle(self.oracle.witness))

    def _limit(self, expr: sp.Expr, side: int, oracle: Oracle) -> sp.Expr:
        """It asks for the signs of the parameters, unless the expression is a polynomial."""
        if expr.is_polynomial(x) and expr.has(x):
            lead = sp.LC(expr.xreplace({x: side * x}), x)
            if direction := oracle.sign(lead, "strict"):
                return direction * sp.oo
        # sympy's limit can run for ever on a negative symbol, or on sinh of a long fraction.
        signs = {p: oracle.sign(p, "strict") for p in expr.free_symbols - {x}}
        sizes = {p: sp.Dummy(positive=True) for p in signs}
        expr = plain(expr).xreplace({p: signs[p] * size for p, size in sizes.items()})
        expr = expr.rewrite([sp.sinh, sp.cosh, sp.tanh], sp.exp)
        scratch = Oracle({size: abs(oracle.witness[p]) or sp.S.One for p, size in sizes.items()})
        limit = Piece(-sp.oo, sp.oo, expr).limit(expr, side * sp.oo, scratch)
        return limit.xreplace({size: signs[p] * p for p, size in sizes.items()})
