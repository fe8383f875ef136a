"""A convex function as plain sympy data: all that its formulas and its nodes need to know."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import sympy as sp

from hdsym.convex.layout import Knot
from hdsym.convex.maps import STEP, Maps
from hdsym.convex.removable import Hole
from hdsym.numeric.features import features
from hdsym.symbolic.nodes import plain, slope, stable_logs
from hdsym.symbolic.pieces import Piece, is_singular
from hdsym.symbolic.special import x

Landmark = tuple[sp.Expr, sp.Expr]  # a place and a width
_DEPTHS = 50, 200  # powers of ten: between these distances even a logarithm more than doubles
_LEVELLED = 20  # widths from its centre, at which a slope such as tanh has levelled off


class Stretch(NamedTuple):
    """The y up to `upper` whose solution lies inside one piece, or sits on one knot."""

    upper: sp.Expr
    part: Piece | Knot


class Outline(NamedTuple):
    """`expr` is in x and the `parameters`, and so are its pieces and knots.

    `cusps` are the knots with an infinite curvature, and `bends` the places in x where the slope
    changes, with their widths. `function` is given only for a function without an expression.
    """

    expr: sp.Expr
    parameters: tuple[sp.Symbol, ...]
    pieces: tuple[Piece, ...]
    knots: tuple[Knot, ...]
    holes: tuple[Hole, ...] = ()
    cusps: tuple[sp.Expr, ...] = ()
    bends: tuple[tuple[sp.Expr, sp.Expr, Piece], ...] = ()
    function: Any = None

    def has_holes(self, piece: Piece) -> bool:
        return any(hole.expr == piece.expr for hole in self.holes)

    def stretches(self, own: int, step: sp.Expr) -> list[Stretch]:
        """The line of y = own·u + step·∂f(u), cut where u passes a knot."""

        def image(knot: Knot, tilt: sp.Expr) -> sp.Expr:
            return tilt if tilt.is_infinite else own * knot.at + step * tilt

        def on(knot: Knot | None) -> list[Stretch]:
            held = knot and (knot.left != knot.right or knot.at in self.cusps)
            return [Stretch(image(knot, knot.right), knot)] if knot and held else []

        knots = {knot.at: knot for knot in self.knots}
        found = on(knots.get(self.pieces[0].lower))
        for piece in self.pieces:
            end = knots.get(piece.upper)
            if found and found[-1].part[-1] == piece.expr and self.has_holes(piece):
                piece = piece._replace(lower=found.pop().part[0])  # a hole is no break
            if own or piece.expr.diff(x, 2) != 0:
                found.append(Stretch(image(end, end.left) if end else sp.oo, piece))
            found += on(end)
        return found

    def along(self, own: int, step: sp.Expr, y: sp.Expr, values: Sequence[sp.Expr]) -> sp.Expr:
        """One expression from those on the stretches. A knot's stretch has both its ends."""
        stretches = self.stretches(own, step)
        conditions = [
            y <= upper if isinstance(part, Knot) else y < upper for upper, part in stretches[:-1]
        ]
        return sp.Piecewise(*zip(values, [*conditions, True], strict=True))

    def _is_singular(self, at: sp.Expr) -> bool:
        pieces = [p for p in self.pieces if at in p[:2] and not self.has_holes(p)]
        return any(is_singular(piece.expr, at) for piece in pieces)

    def landmarks(self, own: int, step: sp.Expr) -> list[Landmark]:
        """Where the solution u has a kink (width ∞), a cusp (width 0) or a bend, in y."""
        marks = []
        for at, left, right, _ in self.knots:
            for tilt in left, right:
                if not tilt.is_infinite:
                    marks.append(
                        (own * at + step * tilt, sp.S.Zero if self._is_singular(at) else sp.oo)
                    )
            if own and left == right and left.is_infinite:  # a barrier, which y leaves behind here
                marks.append((at, sp.sqrt(step)))
        for at, width, piece in self.bends:
            at, width = (e.xreplace({STEP: step}) for e in (at, width))
            first = slope(stable_logs(piece.expr), x)
            tilt, bend = (plain(e).xreplace({x: at}) for e in (first, slope(first, x)))
            marks.append((own * at + step * tilt, width * (own + step * bend)))
        return [m for m in dict.fromkeys(marks) if not sp.Tuple(*m).has(sp.nan, sp.zoo)]


def outline_of(layout: Maps, values: Sequence[sp.Expr]) -> tuple[Outline, list[sp.Expr]]:
    """The outline with numbers in place of their parameters, and the values of those left."""
    table = dict(zip(layout.parameters, values, strict=True))
    numbers = {p: v for p, v in table.items() if not v.free_symbols}
    parameters = tuple(p for p in table if p not in numbers)

    def filled(rows: Sequence) -> tuple:
        return tuple(type(row)(*(plain(sp.S(e)).xreplace(numbers) for e in row)) for row in rows)

    witness, pieces, knots = layout.oracle.witness, filled(layout.pieces), filled(layout.knots)
    holes = filled(layout.holes)
    cusps = tuple(
        knot.at
        for knot, singular in zip(knots, layout.singular, strict=True)
        if singular
        and knot.left == knot.right
        and all(hole.at != knot.at for hole in holes)
        and any(_is_cusp(piece, knot.at) for piece in pieces)
    )
    bends = tuple((*mark, piece) for piece in pieces for mark in _bends(piece, witness))
    expr = layout.form.expr.xreplace(numbers)
    outline = Outline(expr, parameters, pieces, knots, holes, cusps, bends)
    return outline, [table[p] for p in parameters]


def _is_cusp(piece: Piece, at: sp.Expr) -> bool:
    """Whether f″ grows without bound at that end. A symbolic power leaves that open."""
    side = {piece.lower: 1, piece.upper: -1}.get(at)
    if side is None:
        return False
    second = piece.expr.diff(x, 2).xreplace({x: at + side * x})
    if any(power.exp.free_symbols for power in second.atoms(sp.Pow)):
        return False
    second = second.xreplace(dict.fromkeys(second.free_symbols - {x}, sp.S.One))
    near, nearer = (abs(second.subs(x, sp.S(10) ** -n).evalf(maxn=4000)) for n in _DEPTHS)
    return bool(nearer.is_finite and nearer > 2 * near)


def _bends(piece: Piece, witness: dict) -> list[Landmark]:
    """The bends of a piece that lie inside it, each with points where it has died away."""
    lower, upper = (end.xreplace(witness) for end in piece[:2])
    around = [
        (centre + k * width, width)
        for centre, width in dict.fromkeys(_centres(piece))
        for k in (-_LEVELLED, -1, 0, 1, _LEVELLED)
    ]
    return [m for m in around if lower < m[0].xreplace(witness | {STEP: sp.S.One}) < upper]


def _centres(piece: Piece) -> Iterator[Landmark]:
    """Read from what stands inside each function and root: exactly, up to a quadratic."""
    for node in sp.ordered(piece.expr.atoms(sp.Function, sp.Pow)):
        root = node.is_Pow and node.base.has(x)
        inner = node.args[0] if root or not node.is_Pow else node.exp * sp.log(node.base)
        if not inner.has(x):
            continue
        if not (inner.is_polynomial(x) and sp.degree(inner, x) <= 2):
            if not (root and node.exp.is_Integer) and node.free_symbols == {x}:
                found = features(node, -float("inf"), float("inf"), {})
                yield from (tuple(sp.Rational(f"{v:.15g}") for v in mark) for mark in found)
            continue
        *higher, _ = sp.Poly(inner, x).all_coeffs()
        centre = -higher[1] / (2 * higher[0]) if higher[1:] else -inner.subs(x, 0) / higher[0]
        level, scale = inner.subs(x, centre), abs(higher[0]) ** sp.Rational(-1, len(higher))
        if not (root or isinstance(node, sp.log)):
            yield centre, scale
        elif sp.expand(level) != 0:
            yield centre, scale * sp.sqrt(abs(level))
        elif root and node.exp.is_number and (power := node.exp * len(higher)) != 2:
            # A power has no scale of its own. It bends the map where step·f″ is near 1.
            weight = abs(piece.expr.coeff(node) or 1) / scale**power
            yield centre, (STEP * weight) ** (1 / (2 - power))
