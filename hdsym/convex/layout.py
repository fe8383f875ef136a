"""The shape of a convex expression: its pieces and knots, and the proof that it is convex."""

from itertools import pairwise
from typing import Any, NamedTuple

import sympy as sp

from hdsym.convex.removable import Hole, tangent
from hdsym.errors import InvalidInput, NotConvex
from hdsym.symbolic.nodes import slope
from hdsym.symbolic.pieces import COMPLEX, OUTSIDE, Oracle, Piece, cut, value_at
from hdsym.symbolic.sign import Undecided, negative_point
from hdsym.symbolic.special import x
from hdsym.symbolic.switches import gaps_of


class Knot(NamedTuple):
    """Where the formula changes, with the slopes on both sides. Outside the domain they are ∓∞."""

    at: sp.Expr
    left: sp.Expr
    right: sp.Expr
    value: sp.Expr


class Layout:
    """A form for one order of its break points."""

    pinned = False  # whether it is proved convex for the witness's parameters alone

    def __init__(self, form: Any, oracle: Oracle) -> None:
        self.form, self.parameters, self.oracle = form, form.parameters, oracle
        everywhere = cut(self._specialised(form.expr), oracle)
        self.pieces = [self._trimmed(piece) for piece in everywhere if self._is_finite(piece)]
        for piece in self.pieces if form.typed else ():
            if (point := self._concave_point(piece)) is not None:
                raise self._refusal(
                    f"is not convex near x = {oracle.show(point)}, where its second derivative is "
                    "negative"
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
            if piece.expr.is_rational_function(x) and not piece.expr.is_polynomial(x)
            else piece.expr
        )
        if _is_quadratic(expr):
            c0, c1, c2 = coefficients(expr)
            expr = c0 + c1 * x + (c2 * x**2 if self.oracle.sign(c2, "role") else 0)
        return piece._replace(expr=expr)

    def _named(self, *kinds: type) -> list[sp.Expr]:
        """The points at which the steps of those kinds turn."""
        marks = sp.Add(*(abs(gaps_of(e)[0]) * sp.Dummy() for e in self.form.expr.atoms(*kinds)))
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
                f"{self.shown} is finite at {self.oracle.show(points[0][0])} and at "
                f"{self.oracle.show(points[1][0])}, but not between. Use a Box."
            )
        return Knot(points[0][0], -sp.oo, sp.oo, points[0][1])

    def _knots(self) -> list[Knot]:
        def edge(piece: Piece, end: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
            side = 1 if end == piece.lower else -1
            return tangent(Hole(end, side, piece.expr)) or (
                piece.limit(piece.expr, end, self.oracle),
                piece.limit(slope(piece.expr, x), end, self.oracle),
            )

        first, last, knots = self.pieces[0], self.pieces[-1], []
        if not first.lower.is_infinite:
            value, right = edge(first, first.lower)
            knots.append(Knot(first.lower, -sp.oo, right, value))
        for a, b in pairwise(self.pieces):
            if self.oracle.compare(a.upper, b.lower):
                raise self._refusal(
                    f"is infinite between {self.oracle.show(a.upper)} and "
                    f"{self.oracle.show(b.lower)}, and finite on both sides"
                )
            (value, left), (other, right) = edge(a, a.upper), edge(b, b.lower)
            if self.form.typed and (
                value.is_infinite or other.is_infinite or self.oracle.sign(value - other, "strict")
            ):
                raise self._refusal(
                    f"is not continuous at x = {self.oracle.show(a.upper)}: its pieces reach "
                    f"{self.oracle.show(value)} and {self.oracle.show(other)}"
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
            for at in self._named(sp.Rel, sp.sign, sp.Heaviside)
            for piece in self.pieces
            if compare(piece.lower, at) < 0 < compare(piece.upper, at)
        ]
        for at, left, right, value in self.knots + inside:
            if self.oracle.compare(left, right) > 0:
                raise self._refusal(
                    f"is not convex at x = {show(at)}, where its slope falls from {show(left)} to "
                    f"{show(right)}"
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
                    f"is not continuous at x = {show(at)}, where it is {show(own)}, not "
                    f"{show(value)}"
                )

    def _concave_point(self, piece: Piece) -> sp.Expr | None:
        if _is_quadratic(piece.expr):
            return piece.inside if self.oracle.sign(piece.expr.diff(x, 2), "role") < 0 else None
        terms = sp.Add.make_args(piece.expr)
        if all(self._always_convex(piece._replace(expr=term)) for term in terms):
            return None
        if self.parameters and len(terms) > 1 and self._always_convex(piece):
            return None
        for parameter in sp.Tuple(*piece).free_symbols - {x}:
            self.pinned = True
            self.oracle.sign(parameter - self.oracle.witness[parameter])
        here = Piece(*(e.xreplace(self.oracle.witness) for e in piece))
        try:
            return negative_point(here.expr.diff(x, 2), here.lower, here.upper)
        except Undecided as error:
            raise InvalidInput(
                f"hdsym cannot establish that {self.shown} is convex between {here.lower} and "
                f"{here.upper}. "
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


def _is_quadratic(expr: sp.Expr) -> bool:
    return bool(expr.is_polynomial(x)) and sp.degree(expr, x) <= 2


def coefficients(quadratic: sp.Expr) -> list[sp.Expr]:
    return [sp.factor(quadratic.diff(x, n).xreplace({x: 0}) / sp.factorial(n)) for n in range(3)]
