"""The average of g(u, û) in numbers, for any law and any convex function.

Given u, the estimate û = P(u + √q z) has an atom at each kink of the function, with a Gaussian
mass. The average over z is closed where g does not depend on û, and for a polynomial under a
piecewise quadratic. A g that is quadratic in u needs only u's posterior mean and variance. All
else is a double integral.
"""

import math
from functools import lru_cache, partial
from itertools import zip_longest
from typing import Any

import numpy as np
import sympy as sp

from hdsym.convex.maps import STEP
from hdsym.errors import InvalidInput
from hdsym.laws.bound import BoundLaw, Component
from hdsym.laws.density import SIGMA
from hdsym.laws.expectation import over_samples, weighted
from hdsym.laws.integrand import piece_marks
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.features import arguments, features
from hdsym.numeric.growth import divergence, diverging_at
from hdsym.numeric.inputs import exact
from hdsym.numeric.kernel import Kernel
from hdsym.numeric.quadrature import Mark, Nodes, integrate
from hdsym.numeric.roots import invert
from hdsym.symbolic import calculus
from hdsym.symbolic.nodes import Mass
from hdsym.symbolic.pieces import COMPLEX, OUTSIDE, Oracle, Piece, cut, is_singular
from hdsym.symbolic.special import phi, x
from hdsym.symbolic.strips import Strip, U, strips

_LOW, _HIGH, _KEPT, _LOST, _SHIFT = sp.symbols("low high kept lost shift", real=True)
_MAX_DEGREE = 12
_DENOMINATOR = 1000  # of a power that is measured in numbers
_UNDEFINED = OUTSIDE, COMPLEX, sp.nan, sp.zoo, sp.oo, -sp.oo


@lru_cache(maxsize=4096)
def _kernel(*outputs: sp.Expr) -> Kernel:
    return Kernel([U, x], outputs)


@lru_cache(maxsize=4096)
def _closed(g: sp.Expr, below: bool, above: bool) -> Kernel:
    """The average of g over y between two ends, either of which may be absent.

    If g depends on û, it is a polynomial in û = y − (lost·y − shift).
    """
    z, ends = sp.Dummy(real=True), sp.symbols("a b", cls=sp.Dummy, real=True)
    lower, upper = ends[0] if below else -sp.oo, ends[1] if above else sp.oo
    total = g * Mass(lower, upper)
    if g.has(x):
        d = sp.Dummy(real=True)  # in powers of û − u, so that a large u does not cancel
        miss = _SHIFT - _LOST * U + _KEPT * SIGMA * z
        total = sum(
            c * calculus.collect(calculus.integrate(miss**k * phi(z), z, lower, upper, Oracle({})))
            for (k,), c in sp.Poly(g.xreplace({x: U + d}), d).terms()
        )
    places = {ends[0]: (_LOW - U) / SIGMA, ends[1]: (_HIGH - U) / SIGMA}
    return Kernel([U, _LOW, _HIGH, SIGMA, _KEPT, _LOST, _SHIFT], [sp.S(total).xreplace(places)])


@lru_cache(maxsize=256)
def _lines(layout: Any) -> Kernel:
    """kept, lost and shift of the proximal map between each two knots."""
    return layout.kernel(*(e for s in layout.segments if s.kept for e in s[2:]), first=(STEP,))


def _is_polynomial(g: sp.Expr, variable: sp.Symbol, degree: int) -> bool:
    return bool(g.is_polynomial(variable)) and sp.Poly(g, variable).degree() <= degree


@lru_cache(maxsize=256)
def _ridges(g: sp.Expr) -> list[sp.Expr]:
    """Formulas in both u and û, along whose zeros g may have a narrow feature."""
    mixed = [inner for inner in arguments(g) if inner.has(U)]
    return [ridge for inner in mixed for ridge in (inner, inner.diff(x)) if ridge.has(x)]


def _in_u_alone(g: sp.Expr) -> list[sp.Expr]:
    """The greatest parts of g that do not depend on û."""
    return [part for arg in g.args for part in _in_u_alone(arg)] if g.has(x) else [g]


class Joint:
    """An expression in U and its estimate x, under a law and a function, at one point."""

    def __init__(self, ar: Arithmetic, expr: sp.Expr, law: Any, function: Any) -> None:
        self.ar, self.expr, self.law, self.curve = ar, expr, law.bind(ar), function.bind(ar)
        knots = self.curve.knots
        # Equality with a kink is decided exactly, so an expression's knots are taken exactly.
        if function._form:
            curve = function.bind(ar.exactly())
            places = list(curve.layout.knot_table.substituted(*curve.numbers)[::3])
        else:
            places = [sp.Rational(str(k[0])) for k in knots]
        self.knots = dict(zip(places, knots, strict=True))
        self.kinks = tuple(at for at, k in self.knots.items() if k[1] < k[2])
        lower, upper = self.curve.domain
        self.ends = (-sp.oo,) * int(lower == -math.inf) + tuple(places)
        self.ends += (sp.oo,) * int(upper == math.inf)

    def average(self, q: Any, step: Any) -> tuple[Any, Any]:
        """The average and its error."""
        self.q, self.sigma, self.step = q, self.ar.kit.sqrt(q), step
        self.marks = self.curve.marks(step)
        return weighted(self.ar, [(c.weight, *self._over(c)) for c in self.law.components])

    def _at(self, place: Any) -> Strip:
        return strips(self.expr.xreplace({U: exact(place)}), self.ends, self.kinks)[0]

    def _over(self, c: Component) -> Any:
        ar, part = self.ar, c.part._replace(weights=())
        if c.density is None and c.blur == 0 and not c.sampled:
            rows = self._given(self._at(ar.pick(part.location)), ar.vector([c.location]))
            return rows[0][0], rows[1][0]
        law, sharp = BoundLaw(ar, [part]), c.density is None and c.blur == 0
        cells = strips(self.expr, self.ends, self.kinks)
        alike = len(cells) == 1 or (not sharp and len({strip[2:] for strip in cells}) == 1)
        if alike and self._suits_posterior(cells[0]):
            return self._by_posterior(law, cells[0])
        if sharp:
            return self._over_samples(c)
        (lower, upper), total = law.support(), np.zeros(2, ar.kit.dtype)
        for strip in cells:
            a, b = max(lower, ar.kit.number(strip.lower)), min(upper, ar.kit.number(strip.upper))
            if a < b and any([*strip.on_lines, *(p.expr for p in strip.pieces)]):
                total += self._over_strip(law, strip, a, b)
        return total

    def _is_closed(self, g: sp.Expr) -> bool:
        return not g.has(x) or (self.curve.quadratic and _is_polynomial(g, x, _MAX_DEGREE))

    def _suits_posterior(self, strip: Strip) -> bool:
        values = [*strip.on_lines, *(piece.expr for piece in strip.pieces)]
        return (
            not all(map(self._is_closed, values))
            and not any(end.has(U) for piece in strip.pieces for end in piece[:2])
            and all(_is_polynomial(g, U, 2) for g in values)
        )

    def _by_posterior(self, law: BoundLaw, strip: Strip) -> np.ndarray:
        total = np.zeros(2, self.ar.kit.dtype)
        for g, low, high, piece in self._cells(strip, self.ar.vector([0])):

            def rows(nodes: Nodes, at: Any, g: sp.Expr = g, piece: Any = piece) -> list:
                value, slip = self._value(g, at.mean + 0 * nodes.x, nodes.x, piece)
                if bend := g.diff(U, 2):
                    value = value + self._value(bend / 2, 0, nodes.x, piece)[0] * at.variance
                return [value, slip]

            marks = self._inner_marks(piece, low, high) if piece else []
            values, errors = law.average(self.q, rows, marks, low, high, checked=1, absolute=True)
            total += [values[0, 0], errors[0, 0] + values[1, 0]]
        return total

    def _over_samples(self, c: Component) -> np.ndarray:
        """A sample on the edge of a strip is an atom of its own."""
        ar, raw = self.ar, c.part.location.values
        rough, total = raw.astype(float), np.zeros(2, ar.kit.dtype)
        cells = strips(self.expr, self.ends, self.kinks)
        edges = np.array([float(strip.upper) for strip in cells[:-1]])
        on_edge = np.isclose(rough[:, None], edges, 1e-14, 0).any(axis=1)
        which = np.where(on_edge, -1, np.searchsorted(edges, rough))
        groups = [(strip, which == i) for i, strip in enumerate(cells)]
        groups += [(self._at(at), raw == at) for at in np.unique(raw[on_edge]).tolist()]
        for strip, rows in groups:
            if count := int(rows.sum()):
                mean = over_samples(c.location[rows], partial(self._given, strip), 1, ar.kit.eps)
                total += ar.vector(mean) * count / len(raw)
        return total

    def _over_strip(self, law: BoundLaw, strip: Strip, lower: Any, upper: Any) -> list:
        def rows(nodes: Nodes, _: Any) -> list:
            return [row.reshape(nodes.x.shape) for row in self._given(strip, nodes.x.ravel())]

        values, errors = law.average(
            self.ar.number(0),
            rows,
            self._outer_marks(strip),
            lower,
            upper,
            checked=1,
            absolute=True,
        )
        return [values[0, 0], errors[0, 0] + values[1, 0]]

    def _outer_marks(self, strip: Strip) -> list[Mark]:
        """Where the average given u has features."""
        ar, sigma = self.ar, self.sigma
        marks = [(at, sigma + (width if width < math.inf else 0)) for at, width in self.marks]
        ends = {end for p in strip.pieces for end in p[:2] if not end.is_infinite} - {*self.knots}
        for end in ends:
            places = (
                self._crossings(end - x, strip)
                if end.has(U)
                else self._image(end, 0, ar.vector([0]))
            )
            marks += [(at, sigma) for at in places]
        for expr in {*strip.on_lines, *(p.expr for p in strip.pieces), *ends}:
            if not expr.is_polynomial(U, x) and not expr.has(*_UNDEFINED):
                along = [Piece(*strip[:2], e.xreplace({U: x})) for e in (expr, *_in_u_alone(expr))]
                marks += piece_marks(ar, [piece for piece in along if piece.expr.has(x)], {})
                marks += [(at, sigma) for g in _ridges(expr) for at in self._crossings(g, strip)]
        return marks

    def _crossings(self, g: sp.Expr, strip: Strip) -> list:
        """The u at which the curve g(u, û) = 0 passes through the middle of the noise."""
        curve, floats = self.curve.rough, self.ar.at(None).kit.array

        def gap(u: np.ndarray) -> np.ndarray:
            return _kernel(g).on(floats)(u, curve.split(u, float(self.step))[0])[0] + 0 * u

        steps = float(self.sigma) * np.geomspace(0.1, 1e15, 33)
        centres = [0, *(float(at) for at, _ in self.marks)]
        grid = np.unique([c + side * steps for c in centres for side in (-1, 1)])
        grid = grid[(grid > float(strip.lower)) & (grid < float(strip.upper))]
        values = gap(grid)
        clear = abs(values) > 1e-13 * abs(grid)
        grid, signs = grid[clear], np.sign(values[clear])
        turn = np.flatnonzero(signs[:-1] != signs[1:])
        left, right = grid[turn], grid[turn + 1]

        def rising(u: np.ndarray, i: np.ndarray) -> tuple:
            return signs[turn + 1][i] * gap(u), u * math.nan

        roots = invert(floats, rising, (left + right) / 2, left, right, float(self.sigma) / 10)
        return [self.ar.kit.number(float(root)) for root in roots]

    def _image(self, end: sp.Expr, side: int, u: np.ndarray) -> Any:
        """The y at which û leaves an end to the left (−1) or right (1): y = û + λ f′(û)."""
        if end in self.knots:
            at, left, right = self.knots[end]
            slope = right if side > 0 else left
            return at + self.step * slope if abs(slope) < math.inf else slope
        if end.is_infinite:
            return float(end)
        at = _kernel(end).on(self.ar.kit.array)(u, 0)[0] + self.ar.vector([0])
        return at + self.step * self.curve.slopes(at)[0]

    def _cells(self, strip: Strip, u: np.ndarray) -> list[tuple]:
        """The expression, the ends in y and the piece of each cell that counts."""
        cells: list[tuple] = [
            (g, self._image(at, -1, u), self._image(at, 1, u), None)
            for at, g in zip(self.kinks, strip.on_lines, strict=True)
            if g != 0
        ]
        cells += [
            (p.expr, self._image(p.lower, 1, u), self._image(p.upper, -1, u), p)
            for p in strip.pieces
            if p.expr != 0
        ]
        cells = [c for c in cells if np.any(c[1] != math.inf) and np.any(c[2] != -math.inf)]
        if any(cell[0].has(*_UNDEFINED) for cell in cells):
            raise InvalidInput(
                "The expression has no finite real value where the law has mass. "
                "Define it there with Piecewise, or use |...|."
            )
        return cells

    def _given(self, strip: Strip, u: np.ndarray) -> list[np.ndarray]:
        """The average over z at each u, and its error."""
        total, error = np.zeros((2, len(u)), self.ar.kit.dtype)
        for g, low, high, piece in self._cells(strip, u):
            if self._is_closed(g):
                kernel = _closed(g, bool(np.any(low != -math.inf)), bool(np.any(high != math.inf)))
                line = self._line(strip, piece) if g.has(x) else (0, 0, 0)
                (value,), (slip,) = self.ar.evaluate(kernel, u, low, high, self.sigma, *line)
            else:
                value, slip = self._inner(piece, u, low, high)
            total, error = total + value, error + slip + 2 * self.ar.kit.eps * abs(value)
        return [total, error]

    def _line(self, strip: Strip, piece: Piece) -> tuple:
        passed = sum(p.upper in self.knots for p in strip.pieces[: strip.pieces.index(piece)])
        table = _lines(self.curve.layout).on(self.ar.kit)(self.step, *self.curve.numbers)
        return table[3 * passed : 3 * passed + 3]

    def _value(self, g: sp.Expr, u: Any, y: Any, piece: Piece | None) -> tuple[Any, Any]:
        """g(u, P(y)) and its error. Within rounding of a singular end it counts as 0."""
        kit = self.ar.kit.array
        estimate, rest, kept, _ = self.curve.split(y, self.step)
        (value,), (slip,) = self.ar.evaluate(_kernel(g), u, estimate)
        slope = _kernel(g.diff(x)).on(kit)(u, estimate)[0]
        reach, lost = 4 * kit.eps * (abs(y) + abs(rest)), np.zeros(y.shape, bool)
        for end in piece[:2] if piece else ():
            if not end.is_infinite and is_singular(g, end):
                lost |= abs(estimate - _kernel(end).on(kit)(u, 0)[0]) <= reach
        return np.where(lost, 0, value), np.where(lost, 0, slip + abs(slope) * kept * reach)

    def _inner_marks(self, piece: Any, low: Any, high: Any) -> list[Mark]:
        """Where a cell's expression or the proximal map has features, in y."""
        marks = [mark for mark in self.marks if mark[1] < math.inf]
        for end, y in zip(piece[:2], (low, high), strict=True):
            marks += [(y, 0)] * (not end.is_infinite and is_singular(piece.expr, end))
        for at, width in self._features(piece):
            around = self.ar.vector([at])
            y = (around + self.step * self.curve.slopes(around)[0])[0]
            marks += [(y, width)] * bool(abs(y) < math.inf)
        return marks

    def _inner(self, piece: Any, u: np.ndarray, low: Any, high: Any) -> tuple[Any, Any]:
        """The integral over y of one cell, for each u. It runs in z, which a large u can't blur."""
        ar, kit, sigma = self.ar, self.ar.kit.array, self.sigma

        def integrand(nodes: Nodes) -> tuple[list, Any]:
            given, bell = u[nodes.owner], kit.phi(nodes.x)
            value, slip = self._value(piece.expr, given, given + sigma * nodes.x, piece)
            noise = np.where((bell > 0) & (value != 0), kit.div(slip, abs(value)), 0)
            return [np.where(bell > 0, value * bell, 0)], noise

        marks = [*self._inner_marks(piece, low, high), *self._moving_marks(piece, u)]
        # Beyond this the bell is below all that counts, unless the whole cell lies out there.
        a, b = (low - u) / sigma, (high - u) / sigma
        reach = np.maximum(np.maximum(a, -b), 0) + 40 + kit.digits
        marks = [(np.clip((at - u) / sigma, -reach, reach), width / sigma) for at, width in marks]
        steep = 1 / (1 + np.maximum(np.maximum(a, -b), 0))
        marks.append((np.minimum(np.maximum(a, 0), b), steep))
        a, b = (
            np.where(abs(end) < reach, end, np.where(end > 0, 1, -1) * math.inf) for end in (a, b)
        )
        values, errors = integrate(ar, integrand, marks, a, np.maximum(a, b))
        shift = 4 * kit.eps * abs(values[0]) * (1 + abs(u) / sigma * (abs(a) + abs(b) < math.inf))
        return values[0], errors[0] + shift

    def _features(self, piece: Piece) -> list[Mark]:
        """Those of each factor that depends on û alone."""
        terms = (term.as_independent(U, as_Add=False)[0] for term in sp.Add.make_args(piece.expr))
        ends = [
            side * sp.oo if end.has(U) else end for side, end in ((-1, piece[0]), (1, piece[1]))
        ]
        own = [Piece(ends[0], ends[1], term) for term in terms if not term.is_polynomial(x)]
        return [mark for mark in piece_marks(self.ar, own, {}) if 0 < mark[1] < math.inf]

    def _moving_marks(self, piece: Piece, u: np.ndarray) -> list[Mark]:
        """The features in y that move with u, with an entry for each u."""
        if not _ridges(piece.expr):
            return []
        ends = _kernel(*piece[:2]).on(self.ar.kit.array)(u, 0)
        found = [
            features(piece.expr, float(lower), float(upper), {U: given})
            for given, lower, upper in zip(*np.broadcast_arrays(u, *ends), strict=True)
        ]
        marks = []
        for row in zip_longest(*found, fillvalue=(math.nan, math.nan)):
            at, width = self.ar.kit.array.number(np.array(row).T)
            y = at + self.step * self.curve.slopes(np.where(at == at, at, u))[0]
            present = self.ar.kit.array.finite(y)
            marks.append((np.where(present, y, u), np.where(present, width, self.sigma)))
        return marks

    def divergence(self, q: Any, step: Any) -> set[int]:
        """The signs with which the average diverges in heavy tails, or at a pole in û."""
        signs: set[int] = set()
        if not self.expr.has(U):
            for piece in self._at(0).pieces:
                for side, end in (-1, piece.lower), (1, piece.upper):
                    reached = (
                        end not in self.knots or abs(self.knots[end][1 + (side < 0)]) < math.inf
                    )
                    if not end.is_infinite and reached and is_singular(piece.expr, end):
                        lower, upper = sorted([end, piece.inside])
                        signs |= divergence(Piece(lower, upper, piece.expr))
        for side in (-1, 1):
            index = self.law.tail_index(side)
            if index < math.inf:
                far = self.expr.xreplace({U: side * x, x: self._asymptote(side, q, step)})
                tail = cut(far, Oracle({}), sp.S.One)[-1].expr
                law = x ** (-1 - sp.Rational(index).limit_denominator(_DENOMINATOR**3))
                signs |= diverging_at(tail * law, sp.oo, 1, Oracle({}))
        return signs

    def _asymptote(self, side: int, q: Any, step: Any) -> sp.Expr:
        """û at u = side·x for large x, with the lesser of û and u − û as a power of x."""
        fine = self.ar.at(150, 1e-140)
        kit, number = fine.kit, fine.kit.number
        u = side * fine.vector([number(10**20), number(10**40)])
        estimate = self._far(fine, u + kit.sqrt(number(q)) * 0.7, number(step))
        follows = bool(abs(u[1] - estimate[1]) < abs(estimate[1]))
        near, far = estimate - u * int(follows)
        power = float(kit.log(abs(far / near))) / math.log(1e20) if near and far else 0
        power = sp.Rational(power).limit_denominator(_DENOMINATOR)
        size = exact(float(far / abs(u[1]) ** number(power)))
        return side * x * int(follows) + size * x**power

    def _far(self, fine: Arithmetic, y: np.ndarray, step: Any) -> np.ndarray:
        """P(y). Without a formula, floats give the lesser of P(y) and y − P(y)."""
        if self.curve.function._form:
            return self.curve.function.bind(fine).split(y, step)[0]
        estimate, rest = self.curve.rough.split(y.astype(float), float(step))[:2]
        return np.where(abs(rest) < abs(estimate), y - rest, estimate + 0 * y)
