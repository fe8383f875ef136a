"""The shape of a convex expression: its pieces, the proof that it is convex, and its formulas."""

from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

import sympy as sp

from hdsym.errors import InvalidInput, NotConvex
from hdsym.numeric.cases import Cases, placeholders
from hdsym.numeric.kernel import Kernel
from hdsym.symbolic.nodes import plain, slope, stable_logs
from hdsym.symbolic.pieces import COMPLEX, OUTSIDE, Oracle, Piece, cut, is_singular, value_at
from hdsym.symbolic.sign import Undecided, negative_point
from hdsym.symbolic.special import x

STEP = sp.Symbol("lambda", positive=True)


class Form:
    """An expression in x and placeholders. A `typed` one must be shown to be convex."""

    def __init__(
        self, expr: sp.Expr, parameters: tuple[sp.Symbol, ...], typed: bool = False
    ) -> None:
        self.expr, self.parameters, self.typed = expr, parameters, typed
        self.cases = Cases(parameters, lambda oracle: Layout(self, oracle))


form_of = lru_cache(maxsize=1024)(Form)


@lru_cache(maxsize=1024)
def combined(*terms: tuple[bool, Form]) -> Form:
    """The sum of forms. One flagged True has a weight, which comes before its parameters."""
    total, parameters = sp.S.Zero, ()
    for weighted, form in terms:
        signs = ["real"] * weighted + [
            "positive" if p.is_positive else "real" for p in form.parameters
        ]
        own = placeholders(signs, len(parameters))
        renamed = form.expr.xreplace(dict(zip(form.parameters, own[weighted:], strict=True)))
        total, parameters = total + (own[0] if weighted else 1) * renamed, parameters + own  # type: ignore[assignment]
    return form_of(total, parameters, any(form.typed and form.parameters for _, form in terms))


class Knot(NamedTuple):
    """Where the formula changes, with the slopes on both sides. Outside the domain they are ∓∞."""

    at: sp.Expr
    left: sp.Expr
    right: sp.Expr
    value: sp.Expr


class Segment(NamedTuple):
    """Between two values of y the proximal map is kept·y + shift, and y − prox is lost·y − shift."""

    lower: sp.Expr
    upper: sp.Expr
    kept: sp.Expr
    lost: sp.Expr
    shift: sp.Expr


class Layout:
    """A form for one order of its break points."""

    def __init__(self, form: Form, oracle: Oracle) -> None:
        self.form, self.parameters, self.oracle = form, form.parameters, oracle
        everywhere = cut(self._specialised(form.expr), oracle)
        self.pieces = [self._trimmed(piece) for piece in everywhere if self._is_finite(piece)]
        for piece in self.pieces if form.typed else ():
            if (point := self._concave_point(piece)) is not None:
                raise self._refusal(
                    f"is not convex near x = {oracle.show(point)}, where its second derivative is negative"
                )
        self.knots = self._knots() if self.pieces else [self._only_point()]
        self.quadratic = all(_is_quadratic(piece.expr) for piece in self.pieces)
        if form.typed:
            self._check_points()

    @property
    def shown(self) -> str:
        return self.oracle.show(self.form.expr, short=False)

    def _specialised(self, expr: sp.Expr) -> sp.Expr:
        """A zero weight removes its term, and an exponent of 1 or 2 gives a polynomial."""
        for term in sp.Add.make_args(expr):
            weight = term.as_independent(x, as_Add=False)[0]
            plain_weight = weight.free_symbols and term.has(x) and not term.has(sp.oo)
            if plain_weight and not self.oracle.sign(weight, "role"):
                expr -= term
        for node in expr.atoms(sp.Pow):
            if node.base.has(x) and node.exp.free_symbols and not node.exp.has(x):
                for n in (1, 2):
                    if not self.oracle.sign(node.exp - n):
                        expr = expr.xreplace({node: node.base**n})
        return expr

    def _is_finite(self, piece: Piece) -> bool:
        if piece.expr == COMPLEX or piece.expr.has(sp.nan, sp.zoo, -sp.oo):
            lower, upper = map(self.oracle.show, piece[:2])
            raise InvalidInput(
                f"{self.shown} has no real value between {lower} and {upper}. Use |x|, or give it "
                "a value there with Piecewise; oo makes a constraint."
            )
        return not piece.expr.has(OUTSIDE, sp.oo)

    def _trimmed(self, piece: Piece) -> Piece:
        """A quadratic with only the terms that it has at these parameters."""
        expr = (
            sp.cancel(piece.expr)
            if piece.expr.is_rational_function(x) and not _is_quadratic(piece.expr)
            else piece.expr
        )
        if _is_quadratic(expr):
            c0, c1, c2 = _coefficients(expr)
            expr = c0 + c1 * x + (c2 * x**2 if self.oracle.sign(c2, "role") else 0)
        return piece._replace(expr=expr)

    def _named(self, *kinds: type) -> list[sp.Expr]:
        """The points at which the conditions of those kinds turn."""
        marks = sp.Add(*(abs(r.lhs - r.rhs) * sp.Dummy() for r in self.form.expr.atoms(*kinds)))
        return [piece.upper for piece in cut(marks, self.oracle)[:-1]]

    def _only_point(self) -> Knot:
        """The domain has no interior, so it is one of the points that the conditions name."""
        values = {end: value_at(self.form.expr, end, self.oracle) for end in self._named(sp.Rel)}
        points = [
            (end, value) for end, value in values.items() if not value.has(sp.oo, sp.nan, sp.zoo)
        ]
        if not points:
            raise InvalidInput(
                f"{self.shown} is infinite everywhere. Check that its constraints can be met."
            )
        if len(points) > 1:
            raise NotConvex(
                f"{self.shown} is finite at {self.oracle.show(points[0][0])} and at {self.oracle.show(points[1][0])}, but not between. Use a Box."
            )
        return Knot(points[0][0], -sp.oo, sp.oo, points[0][1])

    def _knots(self) -> list[Knot]:
        def edge(piece: Piece, end: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
            return piece.limit(piece.expr, end, self.oracle), piece.limit(
                slope(piece.expr, x), end, self.oracle
            )

        first, last, knots = self.pieces[0], self.pieces[-1], []
        if not first.lower.is_infinite:
            value, right = edge(first, first.lower)
            knots.append(Knot(first.lower, -sp.oo, right, value))
        for a, b in pairwise(self.pieces):
            if self.oracle.compare(a.upper, b.lower):
                raise self._refusal(
                    f"is infinite between {self.oracle.show(a.upper)} and {self.oracle.show(b.lower)}, and finite on both sides"
                )
            (value, left), (other, right) = edge(a, a.upper), edge(b, b.lower)
            if self.form.typed and (
                value.is_infinite or other.is_infinite or self.oracle.sign(value - other, "strict")
            ):
                raise self._refusal(
                    f"is not continuous at x = {self.oracle.show(a.upper)}: its pieces reach {self.oracle.show(value)} and {self.oracle.show(other)}"
                )
            kink = left.is_infinite or right.is_infinite or self.oracle.sign(right - left, "role")
            knots.append(Knot(a.upper, left, right if kink else left, value))
        if not last.upper.is_infinite:
            value, left = edge(last, last.upper)
            knots.append(Knot(last.upper, left, sp.oo, value))
        return knots

    def _refusal(self, fault: str) -> NotConvex:
        return NotConvex(
            f"{self.shown} {fault}. The theory holds for convex functions only: change it there."
        )

    def _check_points(self) -> None:
        show = self.oracle.show
        compare = self.oracle.compare
        inside = [
            Knot(at, sp.S.Zero, sp.S.Zero, piece.expr.xreplace({x: at}))
            for at in self._named(sp.Rel)
            for piece in self.pieces
            if compare(piece.lower, at) < 0 < compare(piece.upper, at)
        ]
        for at, left, right, value in self.knots + inside:
            if self.oracle.compare(left, right) > 0:
                raise self._refusal(
                    f"is not convex at x = {show(at)}, where its slope falls from {show(left)} to {show(right)}"
                )
            own = value_at(self.form.expr, at, self.oracle)
            inner = left != -sp.oo and right != sp.oo
            if (
                not own.has(sp.nan, sp.zoo)
                and (inner or not own.is_infinite)
                and own != value
                and self.oracle.compare(own, value)
            ):
                raise self._refusal(
                    f"is not continuous at x = {show(at)}, where it is {show(own)}, not {show(value)}"
                )

    def _concave_point(self, piece: Piece) -> sp.Expr | None:
        if _is_quadratic(piece.expr):
            return piece.inside if self.oracle.sign(piece.expr.diff(x, 2), "role") < 0 else None
        terms = sp.Add.make_args(piece.expr)
        if all(self._always_convex(piece._replace(expr=term)) for term in terms):
            return None
        if self.parameters and len(terms) > 1 and self._always_convex(piece):
            return None
        for parameter in sp.Tuple(*piece).free_symbols - {
            x
        }:  # no proof for all values: these alone
            self.oracle.sign(parameter - self.oracle.witness[parameter])
        here = Piece(*(e.xreplace(self.oracle.witness) for e in piece))
        try:
            return negative_point(here.expr.diff(x, 2), here.lower, here.upper)
        except Undecided as error:
            raise InvalidInput(
                f"hdsym cannot establish that {self.shown} is convex between {here.lower} and {here.upper}. "
                "Simplify it, or add up simpler convex functions, as in Convex(f) + Convex(g)."
            ) from error

    def _always_convex(self, piece: Piece) -> bool:
        weight, rest = sp.factor_terms(slope(slope(piece.expr, x), x)).as_independent(
            x, as_Add=False
        )
        sign = self.oracle.sign(weight, "role")
        claim = sp.Tuple(sign * rest, piece.lower, piece.upper)
        for _ in range(2):
            try:
                return negative_point(*claim) is None
            except Undecided:
                claim = claim.xreplace(self.oracle.signed(claim.free_symbols))
        return False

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
    def slope_range(self) -> Kernel:
        """The least and the greatest slope: the ends of the conjugate's domain."""
        ends = []
        for side in (-1, 1):
            piece = self.pieces[-(side > 0)] if self.pieces else None
            unbounded = piece is not None and piece[side > 0].is_infinite
            ends.append(
                piece.limit(slope(piece.expr, x), side * sp.oo, self.oracle)
                if piece and unbounded
                else side * sp.oo
            )
        return self.kernel(*ends, first=())

    @cached_property
    def segments(self) -> list[Segment]:
        """The proximal map (12) of a piecewise quadratic, by inverting y = u + λ ∂f(u)."""
        one, zero = sp.S.One, sp.S.Zero
        images = [
            [s if s.is_infinite else sp.factor(k.at + STEP * s) for s in k[1:3]] for k in self.knots
        ]
        flats = {
            k.at: Segment(*ys, zero, one, k.at) for k, ys in zip(self.knots, images, strict=True)
        }
        segments = [flat for flat in flats.values() if flat.lower == -sp.oo]
        for piece in self.pieces:
            _, c1, c2 = _coefficients(piece.expr)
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
                sp.Add(*(c * x**n for n, c in enumerate(_coefficients(total)))) if s.kept else total
            )
        return self.kernel(self._along(values), first=(x, STEP))

    @cached_property
    def conjugate(self) -> Kernel:
        """sup (x u − f(u)), at the u whose subdifferential holds x."""
        least, greatest = self.slope_range.outputs
        branches, knots = [(sp.oo, (x < least) | (x > greatest))], {k.at: k for k in self.knots}
        branches += [(x * k.at - k.value, x <= k.right) for k in self.knots if k.left == -sp.oo]
        for piece in self.pieces:
            c0, c1, c2 = _coefficients(piece.expr)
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

    def conjugate_at_edge(self, side: int, table: dict) -> sp.Expr:
        """The conjugate at the least (−1) or greatest (1) slope, which is a limit."""
        gain = x * self.slope_range.outputs[side > 0] - self.pieces[-(side > 0)].expr
        return sp.limit(plain(gain).xreplace(table).rewrite(sp.exp), x, side * sp.oo)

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


def _is_quadratic(expr: sp.Expr) -> bool:
    return bool(expr.is_polynomial(x)) and sp.degree(expr, x) <= 2


def _coefficients(quadratic: sp.Expr) -> list[sp.Expr]:
    return [sp.factor(quadratic.diff(x, n).xreplace({x: 0}) / sp.factorial(n)) for n in range(3)]
