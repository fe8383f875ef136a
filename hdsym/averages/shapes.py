"""A function of x with placeholders for its parameters, and what quadrature must know of it."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import sympy as sp

from hdsym.averages.node import Average
from hdsym.errors import AccuracyError
from hdsym.laws.integrand import piece_marks
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.cases import Cases, placeholders
from hdsym.numeric.features import tail_bound
from hdsym.numeric.growth import diverging_signs, growth
from hdsym.numeric.inputs import exact
from hdsym.numeric.kits import Kit
from hdsym.numeric.quadrature import Mark
from hdsym.symbolic.pieces import COMPLEX, OUTSIDE, Oracle, Piece, cut, is_singular
from hdsym.symbolic.special import x

UNDEFINED = OUTSIDE, COMPLEX, sp.nan, sp.zoo
_REACHES = [2 ** (k / 2) for k in range(4, 40)]  # half-widths that a window may have

# A power this near to diverging has its mass beyond the last node of any quadrature. If its factor
# is small, no error estimate shows that.
SLOWEST = sp.Rational(1, 1000)


class Survey(NamedTuple):
    """What quadrature must know of a shape at some values of its parameters."""

    marks: list[Mark]
    degree: float  # the power with which it grows at most: inf if faster than any
    diverging: frozenset[int]  # the signs with which its integral diverges
    has_hole: bool  # an interval on which it has no real value
    unseen: float = 0  # a bound on the integral over tails whose features are too many to list


class Shape:
    """A `whole` integrand may diverge anywhere. Of a factor of one, only the poles count."""

    def __init__(self, expr: sp.Expr, parameters: tuple[sp.Symbol, ...], whole: bool) -> None:
        self.expr, self.parameters, self.whole = expr, parameters, whole
        self.cases = Cases(parameters, self._pieces)

    def _pieces(self, oracle: Oracle) -> tuple[list[Piece], frozenset[int], bool]:
        pieces = cut(self.expr, oracle)
        defined = [piece for piece in pieces if not piece.expr.has(*UNDEFINED)]
        signs: frozenset[int] = frozenset()
        is_slow = False
        for piece in (piece for piece in defined if piece.expr != 0):
            for end, half in (
                (piece.lower, {"upper": piece.inside}),
                (piece.upper, {"lower": piece.inside}),
            ):
                infinite = piece.expr.has(sp.oo, -sp.oo)
                counts = infinite or (
                    self.whole if end.is_infinite else is_singular(piece.expr, end)
                )
                if counts and diverging_signs(part := piece._replace(**half), oracle, SLOWEST):
                    signs, is_slow = signs | diverging_signs(part, oracle), True
        if is_slow and not signs:
            raise AccuracyError(
                "An integral converges too slowly: a pole or a tail is within a power of "
                f"{float(SLOWEST)} of diverging. Change its power, or do that term by hand."
            )
        finite = [piece for piece in defined if not piece.expr.has(sp.oo, -sp.oo)]
        return finite, signs, len(defined) < len(pieces)

    @lru_cache(maxsize=4096)  # noqa: B019 (shapes live in a cache themselves)
    def survey(self, kit: Kit, numbers: tuple) -> Survey:
        ar = Arithmetic(kit)
        pieces, signs, has_hole = self.cases.select(ar, [_Exact(n) for n in numbers], numbers)
        if signs and self.whole:
            return Survey([], math.inf, signs, has_hole)
        values = dict(zip(self.parameters, numbers, strict=True))
        try:
            marks, unseen = piece_marks(ar, pieces, values), 0.0
        except AccuracyError:  # it may have too many only where it is negligible
            if not (self.whole and (window := _window(pieces, values, float(kit.eps) ** 2))):
                raise
            marks, unseen = piece_marks(ar, pieces, values, window[0]), window[1]
        if all(end.is_infinite for piece in pieces for end in piece[:2]):
            marks = [mark for mark in marks if mark[1] < math.inf]  # none stands in for a break
        tails = (
            (p.expr, end) for p in pieces for end in p[:2] if end.is_infinite and not self.whole
        )
        powers = [
            growth(e, values, float(end), 1 if end > 0 else -1)[0] for e, end in tails if e.has(x)
        ]
        return Survey(marks, max([0.0, *powers]), signs, has_hole, unseen)


def _window(pieces: list[Piece], values: dict, negligible: float) -> tuple[tuple, float] | None:
    """Ends beyond which the integral is negligible, and a bound on what lies there."""
    ends, unseen = [-math.inf, math.inf], 0.0
    for i, side in (0, -1), (-1, 1):
        outer, inner = pieces[i][:2][i], pieces[i][:2][~i]
        if not outer.is_infinite or pieces[i].expr == 0:
            continue
        start = side * float(inner.xreplace(values))
        for reach in (reach for reach in _REACHES if reach > start):
            if (bound := tail_bound(pieces[i].expr, side * reach, values)) <= negligible:
                ends[i], unseen = side * reach, unseen + bound
                break
        else:
            return None
    return (tuple(ends), unseen) if unseen else None


class _Exact:
    """A number that is made exact only if a new case must be derived."""

    def __init__(self, number: Any) -> None:
        self.number = number

    def _sympy_(self) -> sp.Expr:
        return as_exact(self.number)


def as_exact(number: Any) -> sp.Expr:
    """A number of any arithmetic, as a fraction."""
    if hasattr(number, "_mpf_"):
        return sp.Rational(sp.Float._new(number._mpf_, max(53, number._mpf_[3]), zero=False))
    return exact(float(number))


_shape = lru_cache(maxsize=1024)(Shape)


def shape_of(
    expr: sp.Expr, variable: sp.Symbol, whole: bool = False
) -> tuple[Shape, tuple[sp.Expr, ...]]:
    """An expression as a shape in one variable, and what its parameters stand for."""
    found: dict[sp.Expr, sp.Symbol] = {}

    def walk(e: sp.Basic) -> sp.Basic:
        if e == variable:
            return x
        if not (e.free_symbols or e.has(Average)):
            return e
        if isinstance(e, sp.Expr) and variable not in e.free_symbols:
            return found.setdefault(e, *placeholders(["real"], 200 + len(found)))
        if e.is_Add or e.is_Mul:
            constant, rest = e.as_independent(variable, as_Add=e.is_Add)
            return e.func(walk(constant), *map(walk, e.func.make_args(rest)))
        return e.func(*map(walk, e.args))

    return _shape(walk(expr), tuple(found.values()), whole), tuple(found)
