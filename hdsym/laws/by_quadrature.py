"""The average of a typed expression over one component of a law, by quadrature."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from hdsym.errors import AccuracyError, InvalidInput
from hdsym.laws.bound import BoundLaw, Component
from hdsym.laws.density import LOCATION, SCALE, SIGMA, Density
from hdsym.laws.integrand import at_values, integrand_of, piece_marks
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.cases import Cases
from hdsym.numeric.features import peaks, tail_bound
from hdsym.numeric.growth import diverging_signs
from hdsym.numeric.inputs import Value, exact
from hdsym.numeric.quadrature import Mark
from hdsym.symbolic.pieces import COMPLEX, OUTSIDE, Oracle, Piece, cut
from hdsym.symbolic.special import phi, x

BLUR = sp.Symbol("h", positive=True)
GAUSSIAN = phi(x / SIGMA) / SIGMA
_UNDEFINED = OUTSIDE, COMPLEX, sp.nan
_WINDOWS = 2 ** np.arange(2, 20, 0.5)  # half-widths, in the law's own units
_NEGLIGIBLE = 1e-6  # what the tails beyond a window may hold, in units of the tolerance


class ExactSum:
    """A sum of parameters that is made exact only if a new case must be derived."""

    def __init__(self, terms: Sequence[Value], ar: Arithmetic) -> None:
        self.terms, self.ar = terms, ar

    def _sympy_(self) -> sp.Expr:
        return sp.Add(*(exact(np.ravel(self.ar.pick(term))[0]) for term in self.terms))


@lru_cache(maxsize=256)
def pieces_of(expr: sp.Expr) -> tuple[Piece, ...]:
    return tuple(cut(expr, Oracle({})))


def by_quadrature(ar: Arithmetic, c: Component, expr: sp.Expr) -> tuple[Any, Any]:
    """⟨expr⟩ and its error. Where it diverges it is ±inf, or nan for ∞ − ∞, with no error."""
    raw = [0 if c.sampled else c.part.location, c.part.scale, ExactSum(c.part.blurs, ar)]
    numbers = [0 if c.sampled else c.location, c.scale, c.blur, *c.numbers]
    cases = _divergences(expr, c.density, bool(c.blur != 0))
    if signs := cases.select(ar, [*raw, *c.part.values], numbers):
        return math.nan if len(signs) > 1 else min(signs) * math.inf, 0
    centred = not c.sampled and c.location == 0
    if centred and (c.density is None or c.density.even) and _is_odd(expr):
        return 0, 0
    if not ar.kit.tiny and expr.has(sp.sin, sp.cos):
        floats = ar.at(None)  # they find out far sooner that it oscillates too often
        _integral(floats, BoundLaw(floats, [c.part._replace(weights=())]), expr)
    return _integral(ar, BoundLaw(ar, [c.part._replace(weights=())]), expr)


def _integral(ar: Arithmetic, law: BoundLaw, expr: sp.Expr) -> tuple[Any, Any]:
    (c,), ends, outside = law.components, law.support(), 0
    pieces = _defined(expr)
    marks = _marks(ar, c, pieces, ends)
    if isinstance(marks, AccuracyError):  # it may have too many only where the law has no mass
        if (window := _window(ar, c, pieces, ends)) is None:
            raise marks
        ends, outside = window
        if isinstance(marks := _marks(ar, c, pieces, ends), AccuracyError):
            raise marks
    integrand = integrand_of(pieces)
    places, anchored = _placed(ar, c, integrand.edges, integrand.places(ar))
    moved = dict(zip(integrand.places(ar), places, strict=True))
    values, errors = law.average(
        ar.number(0),
        lambda nodes, _: integrand.rows(ar, nodes, places),
        [(moved.get(at, at), width) for at, width in marks],
        ends[0],
        ends[1],
        scored=False,
        checked=1,
        absolute=True,
        anchored=anchored,
        bounded=True,
    )
    return values[0, 0], errors[0, 0] + outside


@lru_cache(maxsize=256)
def _is_odd(expr: sp.Expr) -> bool:
    return bool(expr + expr.xreplace({x: -x}) == 0)


@lru_cache(maxsize=256)
def _defined(expr: sp.Expr) -> tuple[Piece, ...]:
    """The pieces with a finite real value. The law has been found to have no mass on the others."""
    return tuple(p for p in pieces_of(expr) if not p.expr.has(*_UNDEFINED, sp.oo, -sp.oo))


def _placed(ar: Arithmetic, c: Component, breaks: list, places: list) -> tuple[list, bool]:
    """The expression's breaks as numbers: one at an edge of the law is rounded as that edge is.

    Then whether rounding has left apart all the breaks and edges that differ.
    """
    apart = len(set(places)) == len(places)
    if not (breaks and isinstance(c.density, Density)) or c.blur != 0:
        return places, apart
    places = list(places)
    edges = c.density.edges
    numbers = [0, *edges.on(ar.kit)(*c.numbers)]
    for i, point in enumerate(breaks):
        for k, number in enumerate(numbers):
            at = c.location + c.scale * number
            if abs(at - places[i]) <= 8 * ar.kit.eps * (abs(at) + abs(c.location)):
                raw = c.part.location, c.part.scale, *c.part.values
                location, scale, *values = (exact(ar.pick(value)) for value in raw)
                edge = location + scale * (0, *edges.substituted(*values))[k]
                places[i], apart = at, apart and sp.expand(edge - point) == 0
    return places, apart


def _weights(c: Component) -> list[tuple[Piece, Any, Any, dict]]:
    """Each piece of the core and blur in standard units, its location, scale and parameters."""
    weights: list[tuple[Piece, Any, Any, dict]] = []
    if c.blur != 0:
        for location in {c.location[0], c.location[-1]} if c.sampled else [c.location]:
            weights.append((Piece(-sp.oo, sp.oo, phi(x)), location, c.blur**0.5, {}))
    if isinstance(c.density, Density):
        values = dict(zip(c.density.parameters, c.numbers, strict=True))
        weights += [(piece, c.location, c.scale, values) for piece in c.density.pieces]
    return weights


@lru_cache(maxsize=1024)
def _standard(expr: sp.Expr) -> sp.Expr:
    return expr.xreplace({x: LOCATION + SCALE * x})


def _marks(
    ar: Arithmetic, c: Component, pieces: tuple[Piece, ...], ends: tuple
) -> list[Mark] | AccuracyError:
    """The features of the expression, and the peaks of its product with the density."""
    try:
        marks = piece_marks(ar, pieces, {}, ends)
        for weight, location, scale, values in _weights(c):
            support = at_values(ar, weight[:2], values)
            table = values | {LOCATION: location, SCALE: scale}
            for piece in pieces:
                own = at_values(ar, piece[:2], {})
                lower = max((max(own[0], ends[0]) - location) / scale, support[0])
                upper = min((min(own[1], ends[1]) - location) / scale, support[1])
                found = peaks(_standard(piece.expr), weight.expr, float(lower), float(upper), table)
                marks += [(location + scale * at, scale * width) for at, width in found]
    except AccuracyError as error:
        return error
    return [mark for mark in marks if mark != (0, math.inf) or pieces[0][:2] != (-sp.oo, sp.oo)]


def _window(
    ar: Arithmetic, c: Component, pieces: tuple[Piece, ...], ends: tuple
) -> tuple[tuple, Any] | None:
    """Ends beyond which the integral is negligible, and a bound on what lies there."""
    weights = _weights(c)
    if c.sampled or not weights or (c.density is not None and c.blur != 0):
        return None
    window, outside = list(ends), 0.0
    for side, i in (-1, 0), (1, -1):
        weight, location, scale, values = weights[i]
        if abs(ends[i]) < math.inf:
            continue
        inner = (at_values(ar, pieces[i][:2], {})[~i] - location) / scale
        start = max(side * inner, side * at_values(ar, weight[:2], values)[~i])
        table = values | {LOCATION: location, SCALE: scale}
        for reach in _WINDOWS[float(start) < _WINDOWS].tolist():
            bound = tail_bound(_standard(pieces[i].expr), weight.expr, side * reach, table)
            if bound <= ar.tolerance * _NEGLIGIBLE:
                window[i], outside = location + scale * side * reach, outside + bound
                break
        else:
            return None
    return tuple(window), outside


@lru_cache(maxsize=1024)
def _divergences(expr: sp.Expr, density: Any, blurred: bool) -> Cases[frozenset[int]]:
    """The signs with which the average diverges, under the core or under its blur."""
    own = [Piece(-sp.oo, sp.oo, GAUSSIAN.xreplace({SIGMA: sp.sqrt(BLUR)}))] * blurred
    own += density.outline if density is not None else []

    def build(oracle: Oracle) -> frozenset[int]:
        signs: frozenset[int] = frozenset()
        for piece in pieces_of(expr):
            for lower, upper, weight in own:
                lower, upper = (
                    end if end.is_infinite else end + LOCATION for end in (lower, upper)
                )
                lower = lower if oracle.compare(piece.lower, lower) < 0 else piece.lower
                upper = upper if oracle.compare(piece.upper, upper) > 0 else piece.upper
                if oracle.compare(lower, upper) >= 0:
                    continue
                if piece.expr.has(*_UNDEFINED):
                    raise InvalidInput(
                        f"The expression has no real value between {oracle.show(lower)} and "
                        f"{oracle.show(upper)}, where the law has mass. Define it there with "
                        "Piecewise, or use |x|."
                    )
                product = piece.expr * weight.xreplace({x: x - LOCATION})
                signs |= diverging_signs(Piece(lower, upper, product), oracle)
        return signs

    return Cases((LOCATION, SCALE, BLUR, *(density.parameters if density else ())), build)
