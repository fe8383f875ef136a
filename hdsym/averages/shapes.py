"""A function of x with placeholders for its parameters, and what quadrature must know of it."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from hdsym.averages.node import Average
from hdsym.errors import AccuracyError
from hdsym.laws.integrand import piece_marks
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.cases import Cases, placeholders
from hdsym.numeric.features import tail_bound
from hdsym.numeric.growth import diverging_signs, growth
from hdsym.numeric.inputs import exact
from hdsym.numeric.kernel import Kernel
from hdsym.numeric.kits import Kit
from hdsym.numeric.quadrature import Mark
from hdsym.plain import stacked
from hdsym.symbolic.pieces import COMPLEX, OUTSIDE, Oracle, Piece, cut, is_singular
from hdsym.symbolic.special import x
from hdsym.symbolic.switches import KINKS, STEPS, gaps_of

UNDEFINED = OUTSIDE, COMPLEX, sp.nan, sp.zoo
_REACHES = [2 ** (k / 2) for k in range(4, 40)]  # half-widths that a window may have

_SHARP = 32  # roundings of its place, within which any break is blurred
_RUNGS = 32  # distances at which a gap is tried: in floats each is about 3 times the last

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
    breaks: Kernel | None = None  # the kinks and jumps that move with the parameters, if any
    blurred: Sequence[tuple[Any, Any]] = ()  # those that rounding blurs, and over what distance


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
        breaks = _moving_breaks(tuple(pieces), self.parameters)
        plain = dict.fromkeys(at for at, width in marks if width == math.inf and self._gaps)
        blurred = [(at, off) for at in plain if (off := self._blur(kit.array, at, numbers))]
        return Survey(marks, max([0.0, *powers]), signs, has_hole, unseen, breaks, blurred)

    @cached_property
    def _gaps(self) -> Kernel | None:
        """What a factor's steps and kinks take the sign of, unless that is a plain line."""
        nodes = (e for e in sp.preorder_traversal(self.expr) if isinstance(e, STEPS | KINKS))
        gaps = [gap for node in nodes for gap in gaps_of(node) if not gap.has(sp.oo, -sp.oo)]
        gaps = [
            gap
            for gap in gaps
            if gap.has(x) and not (gap.is_polynomial(x) and sp.degree(gap, x) < 2)
        ]
        return Kernel([x, *self.parameters], gaps) if gaps and not self.whole else None

    def _blur(self, kit: Kit, at: Any, numbers: tuple) -> Any:
        """How far from a break the sign of a gap is lost in its rounding, or 0 if hardly at all."""
        first = _SHARP * kit.eps * (abs(at) or kit.eps)
        shares = kit.number(np.linspace(0, 1, _RUNGS))
        distances = first * kit.exp(shares * kit.log((1 + abs(at)) / first))
        places = at + np.multiply.outer([-1, 1], distances)
        with np.errstate(all="ignore"):
            found = self._gaps.on(kit, bounds=True)(places, *numbers)  # type: ignore[union-attr]
        gaps, errors = np.split(stacked(found, places.shape, kit.dtype), 2)
        # The first sure rung. A gap that is 0 on a whole side has none, and counts as sharp.
        sure = ~np.asarray((abs(gaps) < kit.eps * errors) & (errors < math.inf), bool)
        rung = sure.argmax(axis=-1).max()
        return distances[rung] if rung else 0


@lru_cache(maxsize=1024)
def _moving_breaks(pieces: tuple[Piece, ...], parameters: tuple[sp.Symbol, ...]) -> Kernel | None:
    """Their places, from parameters that have errors. Quadrature counts those of a pole itself."""
    ends = [(end, piece.expr) for piece in pieces for end in piece[:2] if end.free_symbols]
    poles = {end for end, expr in ends if is_singular(expr, end)}
    places = [end for end in dict.fromkeys(end for end, _ in ends) if end not in poles]
    return Kernel(parameters, places, inexact=len(parameters)) if places else None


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
