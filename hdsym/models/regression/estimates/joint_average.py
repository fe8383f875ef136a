"""The average of g(u, û) in numbers, written as an `Average` over u and z.

Each condition on û = P(u + √q z) becomes one on y = u + √q z, as y = û + λ ∂f(û) rises with û.
The function's parameters, q and λ stay symbols, so that a new solution reuses the compiled form.
"""

import math
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from hdsym.averages.component import over_component
from hdsym.averages.lowering import lowered
from hdsym.averages.measure import STANDARD
from hdsym.averages.moments import Moments, moments
from hdsym.averages.node import Average
from hdsym.averages.plan import compiled
from hdsym.averages.shapes import as_exact
from hdsym.averages.solved import Solved, by_formulas
from hdsym.convex.implicit import outline_between_knots
from hdsym.convex.layout import Knot
from hdsym.convex.maps import STEP
from hdsym.convex.nodes import kind
from hdsym.convex.outline import outline_of
from hdsym.convex.split_nodes import Estimate, Rest
from hdsym.errors import InvalidInput
from hdsym.laws.bound import BoundLaw, Component
from hdsym.laws.expectation import over_samples, weighted
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.inputs import Frozen, exact
from hdsym.symbolic.nodes import Computed, plain, slope, stable_logs
from hdsym.symbolic.pieces import COMPLEX, OUTSIDE
from hdsym.symbolic.special import x
from hdsym.symbolic.strips import Strip, U, strips

_SIGMA = sp.Symbol("<sigma>", positive=True)
_Y, _Z = sp.symbols("<y> <z>", real=True)
_ZERO = sp.Symbol("<zero>", real=True)  # keeps sympy from asking a curve for the sign of f′(c)
_FEW_ATOMS = 2  # up to so many, a formula for each is quicker than those for all strips
_UNDEFINED = OUTSIDE, COMPLEX, sp.nan, sp.zoo, sp.oo, -sp.oo


class Map(NamedTuple):
    """A proximal map: the exact places of its knots, and formulas in its parameters and STEP."""

    places: tuple[sp.Expr, ...]
    knots: tuple[Knot, ...]
    slopes: tuple[sp.Expr, ...]  # f′(x) below each knot, and above the last
    estimates: tuple[sp.Expr, ...]  # û at _Y, likewise

    @property
    def kinks(self) -> tuple[sp.Expr, ...]:
        return tuple(at for at, k in zip(self.places, self.knots, strict=True) if k.left != k.right)

    @property
    def ends(self) -> tuple[sp.Expr, ...]:
        below = not self.knots or self.knots[0].left != -sp.oo
        above = not self.knots or self.knots[-1].right != sp.oo
        return (-sp.oo,) * below + self.places + (sp.oo,) * above

    def image(self, end: sp.Expr, side: int, index: int = 0) -> sp.Expr:
        """The y at which û leaves an end to the left (−1) or right (1)."""
        if end in self.places:
            at, left, right, _ = self.knots[self.places.index(end)]
            tilt = right if side > 0 else left
            return tilt if tilt.is_infinite else at + STEP * tilt
        return end if end.is_infinite else end + STEP * self.slopes[index].xreplace({x: end})

    def seen(self, strip: Strip) -> list[tuple[sp.Expr, sp.Expr, sp.Expr]]:
        """The cells that count: the expression in U and _Y, and the ends in y."""
        cells = [
            (g, self.image(at, -1), self.image(at, 1))
            for at, g in zip(self.kinks, strip.on_lines, strict=True)
        ]
        index = int(self.ends[0] != -sp.oo)
        for lower, upper, g in strip.pieces:
            low, high = self.image(lower, 1, index), self.image(upper, -1, index)
            g = without_holes(g).xreplace({x: self.estimates[index]})
            if cells and cells[-1][::2] == (g, low):  # a node marks its own knots
                low = cells.pop()[1]
            cells.append((g, low, high))
            index += upper in self.places
        cells = [c for c in cells if c[0] != 0 and c[1] != sp.oo and c[2] != -sp.oo]
        if any(g.has(*_UNDEFINED) for g, _, _ in cells):
            raise InvalidInput(
                "The expression has no finite real value where the law has mass. "
                "Define it there with Piecewise, or use |...|."
            )
        return cells


def without_holes(g: sp.Expr) -> sp.Expr:
    """A cell's expression with |·| under its roots and logarithms: rounding may leave the cell."""

    def is_partial(e: sp.Basic) -> bool:
        is_root = e.is_Pow and not e.exp.is_integer
        return bool(is_root or isinstance(e, sp.log)) and e.args[0].has(x)

    return g.replace(is_partial, lambda e: e.func(abs(e.args[0]), *e.args[1:]))


@lru_cache(maxsize=256)
def _map_of_form(layout: Any, numbers: tuple, places: tuple) -> Map:
    walled = (sp.nan,) * bool(layout.knots and layout.knots[0].left == -sp.oo)
    if layout.quadratic:
        pieces, knots = layout.pieces, tuple(layout.knots)
        estimates = [s.kept * _Y + s.shift for s in layout.segments if s.kept]
    else:
        outline, _ = outline_of(layout, numbers)
        pieces, knots = outline.pieces, outline.knots
        estimates = [kind(Estimate, outline)(_Y, STEP, *outline.parameters)] * len(pieces)
    slopes = (plain(slope(stable_logs(piece.expr), x)) for piece in pieces)
    return Map(places, knots, (*walled, *slopes), (*walled, *estimates))


def _at_point(ar: Arithmetic, item: Any, swept: list) -> Any:
    """A function, a law or a parameter at one point of a sweep."""
    if isinstance(item, Frozen) and item._free:
        return type(item)(**{k: _at_point(ar, v, swept) for k, v in item._given.items()})
    if isinstance(item, tuple):
        return tuple(_at_point(ar, each, swept) for each in item)
    return ar.pick(item) if any(item is each for each in swept) else item


def _map_of(ar: Arithmetic, curve: Any) -> tuple[Map, dict]:
    """The map of a curve, and the numbers of its parameters."""
    if curve.function._form:
        # Equality with a kink is decided exactly, so an expression's knots are taken exactly.
        exactly = curve.function.bind(ar.exactly())
        places = tuple(exactly.layout.knot_table.substituted(*exactly.numbers)[::3])
        layout = curve.layout
        powers = sp.Tuple(*(power.exp for power in layout.form.expr.atoms(sp.Pow)))
        held = (  # an exponent decides the kind of a singularity
            number if layout.pinned or powers.has(symbol) else symbol
            for symbol, number in zip(layout.parameters, exactly.numbers, strict=True)
        )
        return _map_of_form(layout, tuple(held), places), dict(
            zip(layout.parameters, curve.numbers, strict=True)
        )
    outline = outline_between_knots(_at_point(ar, curve.function, curve.function._free))
    rows = ([sp.S(float(v)) if abs(v) == math.inf else as_exact(v) for v in k] for k in curve.knots)
    knots = tuple(Knot(at, left, right, sp.S.Zero) for at, left, right in rows)
    places, count = tuple(sp.Rational(str(k[0])) for k in curve.knots), len(knots) + 1
    estimate = kind(Estimate, outline._replace(knots=knots))(_Y, STEP)
    tilt = outline.expr.diff(x).xreplace({x: x + _ZERO})
    return Map(places, knots, (tilt,) * count, (estimate,) * count), {_ZERO: ar.kit.number(0)}


def _between(g: sp.Expr, y: sp.Expr, low: sp.Expr, high: sp.Expr) -> sp.Expr:
    above = True if low == -sp.oo else sp.Gt(y - low, 0, evaluate=False)
    below = True if high == sp.oo else sp.Lt(y - high, 0, evaluate=False)
    return sp.Piecewise((g, sp.And(above, below)), (0, True))


@lru_cache(maxsize=4096)
def _over_noise(g: sp.Expr, low: sp.Expr, high: sp.Expr) -> sp.Expr:
    """The average of one cell over z, as an expression in U."""
    y = U + _SIGMA * _Z
    node = Average(_between(g.xreplace({_Y: y}), y, low, high), [_Z], STANDARD)
    result = lowered(node, not g.has(Computed), frozenset({U}))
    if result.has(Average) or not any(end.diff(U).has(U) for end in (low, high)):
        return result
    return Solved(result, lowered(node, False, frozenset({U})))  # it shows a curved edge plainly


@lru_cache(maxsize=4096)
def _given_truth(prox: Map, strip: Strip) -> sp.Expr:
    return sp.Add(*(_over_noise(*cell) for cell in prox.seen(strip)))


def _at_mean(g: sp.Expr, truth: Moments) -> sp.Expr:
    """g at u's posterior mean. Where y cancels from it, as from û − u, it is left out."""
    shifted = _by_rests(g).xreplace({U: _Y - truth.pull})
    return g.xreplace({U: truth.mean}) if _has_bare_y(shifted) else shifted


def _by_rests(g: sp.Expr) -> sp.Expr:
    return g.xreplace({p: _Y - kind(Rest, p.outline)(*p.args) for p in g.atoms(Estimate)})


def _has_bare_y(g: sp.Expr) -> bool:
    return g.xreplace({rest: sp.Dummy() for rest in g.atoms(Rest)}).has(_Y)


@lru_cache(maxsize=1024)
def _given_observation(prox: Map, strip: Strip, truth: Moments) -> sp.Expr | None:
    """The average over u given y = x, if it needs only u's posterior mean and variance."""
    cells = prox.seen(strip)
    if any(
        low.has(U) or high.has(U) or not g.is_polynomial(U) or g.diff(U, 3) != 0
        for g, low, high in cells
    ):
        return None
    if all(g.is_polynomial(_Y) for g, _, _ in cells) and any(g.has(U) for g, _, _ in cells):
        return None  # the average over z has a closed form
    return sp.Add(
        *(
            _between(
                _at_mean(g + g.diff(U, 2) / 2 * truth.variance, truth).xreplace({_Y: x}),
                x,
                low,
                high,
            )
            for g, low, high in cells
        )
    )


@lru_cache(maxsize=1024)
def _along(prox: Map, cells: tuple[Strip, ...]) -> list[sp.Expr]:
    """Terms whose sum is the average over z, for any u = x in these strips.

    Each that is an integral stands alone, so that it is done only inside its own cell.
    """
    closed, left = [], []
    for strip in cells:
        terms = [_over_noise(*cell) for cell in prox.seen(strip)]
        hard = [term for term in terms if by_formulas(term).has(Average)]
        closed.append(sp.Add(*(term for term in terms if term not in hard)))
        left += [_between(term, U, strip.lower, strip.upper) for term in hard]
    below = [*(strip.upper > U for strip in cells[:-1]), True]
    total = sp.Piecewise(*zip(closed, below, strict=True))
    return [term.xreplace({U: x}) for term in (total, *left) if term != 0]


class Joint:
    """An expression in U and its estimate x, under a law and a function, at one point."""

    def __init__(self, ar: Arithmetic, expr: sp.Expr, law: Any, function: Any) -> None:
        self.ar, self.expr, self.law, self.curve = ar, expr, law.bind(ar), function.bind(ar)
        self.map, self.numbers = _map_of(ar, self.curve)
        self.knots = dict(zip(self.map.places, self.curve.knots, strict=True))

    def average(self, q: Any, step: Any) -> tuple[Any, Any]:
        """The average and its error."""
        given = self.numbers | {_SIGMA: self.ar.kit.sqrt(q), STEP: step}
        return weighted(
            self.ar, [(c.weight, *self._over(c, q, given)) for c in self.law.components]
        )

    def strip_at(self, place: Any) -> Strip:
        """The cells in û for that u exactly."""
        return strips(self.expr.xreplace({U: exact(place)}), self.map.ends, self.map.kinks)[0]

    def around(self, atom: Any) -> Strip:
        """The strip of an atom. Many atoms share those of the whole line, and their formulas."""
        at = exact(atom)
        if len(self.law.components) > _FEW_ATOMS and not self.expr.xreplace({U: at}).has(
            sp.zoo, sp.nan
        ):
            with suppress(InvalidInput):  # the line may have too many
                for strip in strips(self.expr, self.map.ends, self.map.kinks):
                    if strip.lower < at < strip.upper:
                        return strip
        return self.strip_at(at)

    def _over(self, c: Component, q: Any, given: dict) -> tuple[Any, Any]:
        ar, blurred = self.ar, bool(c.blur != 0)
        sharp = c.density is None and not blurred
        if sharp and not c.sampled:
            return self._at_atoms(self.around(ar.pick(c.part.location)), given, c.location)
        cells = strips(self.expr, self.map.ends, self.map.kinks)
        if len(cells) == 1 or (not sharp and len({strip[2:] for strip in cells}) == 1):
            truth, prior = moments(c, x, _SIGMA**2)
            if (seen := _given_observation(self.map, cells[0], truth)) is not None:
                part = c.part._replace(blurs=(*c.part.blurs, as_exact(q)))
                noisy = c._replace(blur=c.blur + q, part=part)
                return over_component(ar, noisy, seen, True, given | prior)
        if sharp:
            return self._over_samples(c.part.location.values, c.location, given)
        lower, upper = BoundLaw(ar, [c.part._replace(weights=())]).support()
        met = (
            s for s in cells if ar.kit.number(s.lower) < upper and ar.kit.number(s.upper) > lower
        )
        terms = _along(self.map, tuple(met))
        return weighted(ar, [(1, *over_component(ar, c, t, blurred, given)) for t in terms])

    def _at_atoms(self, strip: Strip, given: dict, u: Any) -> tuple[Any, Any]:
        (value,), (error,) = compiled([_given_truth(self.map, strip)])(self.ar, given | {U: u})
        return value, error

    def at_pairs(self, raw: np.ndarray, numbers: np.ndarray, q: Any, step: Any) -> Any:
        """The mean over listed values of u, each with its own q and λ, and its error."""
        own = {_SIGMA: self.ar.kit.array.sqrt(q), STEP: step}
        return self._over_samples(raw, numbers, self.numbers, own)

    def _over_samples(
        self, raw: np.ndarray, numbers: np.ndarray, given: dict, own: dict | None = None
    ) -> Any:
        """A sample on the edge of a strip is an atom of its own. `own` has a value for each."""
        ar, cells = self.ar, strips(self.expr, self.map.ends, self.map.kinks)
        rough, total = raw.astype(float), np.zeros(2, ar.kit.dtype)
        edges = np.array([float(strip.upper) for strip in cells[:-1]])
        on_edge = np.isclose(rough[:, None], edges, 1e-14, 0).any(axis=1)
        which = np.where(on_edge, -1, np.searchsorted(edges, rough))
        groups = [(strip, which == i) for i, strip in enumerate(cells)]
        groups += [(self.strip_at(at), raw == at) for at in np.unique(raw[on_edge]).tolist()]

        def each(strip: Strip, index: np.ndarray) -> tuple[Any, Any]:
            columns = {symbol: column[index] for symbol, column in (own or {}).items()}
            return self._at_atoms(strip, given | columns, numbers[index])

        for strip, rows in groups:
            if count := int(rows.sum()):
                mean = over_samples(np.flatnonzero(rows), partial(each, strip), 1, ar.kit.eps)
                total += ar.vector(mean) * count / len(raw)
        return total
