"""The averages of `sides.py` by the trapezoidal rule, at one point or for a whole sweep.

For a piecewise quadratic the average over z has a formula, which leaves an integral over u. Any
other function is followed along its graph: at the estimate P the rest is R = λ f′(P), so y = P + R
is known, and no proximal map is solved for. Where the rule's check fails, `side_integrals.py` has
the slower route.
"""

import math
from collections.abc import Sequence
from functools import lru_cache, reduce
from operator import add, itemgetter
from typing import Any

import numpy as np

from hdsym.convex.curve import Curve
from hdsym.convex.form_curve import FormCurve
from hdsym.convex.maps import Maps
from hdsym.laws.bound import BoundLaw, Component
from hdsym.laws.density import Density
from hdsym.laws.integrand import at_values
from hdsym.models.regression.side_formulas import Names, compiled
from hdsym.models.regression.side_integrals import integrands, misses
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.kits import ARRAYS
from hdsym.numeric.quadrature import Mark, Nodes
from hdsym.numeric.spans import Integrand, Sampled, Span, SpanRule, taken
from hdsym.plain import stacked
from hdsym.symbolic.special import x

_MAX_MARKS = 64  # a law with more features is too ragged for one step to suit it
_MAX_DENSITIES = 8  # with more, one integral over y is cheaper than one over each
# Steps in a unit of t, for each factor e of accuracy, that serve most settings.
_FINENESS_OVER_ATOMS, _FINENESS_ALONG_GRAPH = 0.44, 0.38
_ROUGH = 1e-9  # the tolerance for the steps of a sweep before the last, which corrects them
# Of the power with which a slope grows: the share that is counted on, and the most.
_SURE, _STEEPEST = 0.85, 10
_NEAR = 2  # while q and λ move by less than this factor, the same nodes serve
_INSIDE = 1 / 64  # of a length: next to a knot, but on its side
_ROUNDINGS = 16  # in forming a row from the estimate, the rest and the posterior

Rows = Sequence[Any]  # the averages, q ∂/∂q and λ ∂/∂λ of each, and any errors in roundings


def trapezoid_for(law: BoundLaw, curve: Curve, method: str | None, finite: bool) -> "_Rule | None":
    """The rule that suits a law and a function, if any.

    Unless the law's second moment is `finite`, the power is left out as 0.
    """
    if type(curve) is not FormCurve or curve.layout.holes:
        return None
    densities = [c.density for c in law.components if c.density is not None]
    if any(type(density) is not Density for density in densities):
        return None
    few = len(densities) <= _MAX_DENSITIES and not any(c.sampled for c in law.components)
    kind = _OverAtoms if curve.quadratic and few and not method else _AlongGraph
    return kind(law, curve, finite)


class _Rule:
    """Called with names, whether to bound errors, q and λ, it gives `Rows`.

    Where its check fails it gives None. In floats q and λ may be arrays, as they are in a sweep,
    and a failure is then a column of nan.
    """

    def __init__(self, law: BoundLaw, curve: FormCurve, finite: bool) -> None:
        self.law, self.curve, self.finite = law, curve, finite
        self.decay = min(self._decay(-1), self._decay(1))
        self.ar, self.layout = law.ar, curve.layout
        self.even_function = _is_even(curve.layout)

    def _decay(self, side: int) -> float:
        """To one side, the integrands fall as 1/|variable| to the power 1 + this."""
        return self.law.tail_index(side) - 2 * (
            1 if self.finite else min(1, self.curve.growth(side))
        )

    def __call__(self, names: Names, bounds: bool, q: Any, step: Any) -> Rows | None:
        if self.ar.sweep:
            q, step, _ = np.broadcast_arrays(q, step, self.ar.where[1][0])  # type: ignore[index]
        if (rows := self._rows(names, bounds, q, step)) is None:
            self.ar.single()
            return None
        if "power" in names and not self.finite:
            rows[names.index("power") :: len(names)] *= 0
        return list(rows) if rows.ndim == 2 else rows.tolist()

    def _rows(self, names: Names, bounds: bool, q: Any, step: Any) -> np.ndarray | None:
        raise NotImplementedError

    def _integrated(
        self,
        rule: SpanRule,
        integrand: Integrand,
        spans: list,
        reach: Any,
        count: int,
        bounds: bool,
    ) -> np.ndarray | None:
        """The rows and the errors, given the logarithm of the law's reach in scales."""
        reach = reach + (rule.depth + math.log(rule.depth)) / self.decay
        if type(reach) is np.ndarray:
            found: Any = rule.many(integrand, spans, reach, count, 3 * count)
        elif (found := rule.one(integrand, spans, float(reach), count)) is None:
            return None
        if not bounds:
            return found[0]
        return np.concatenate([found[0], self.ar.vector(found[1]) / self.ar.kit.eps])

    def span_rules(self, name: tuple, fineness: float, even: bool, halved: bool) -> list[SpanRule]:
        """The rule for integrals without bounds, and that for those with them."""
        ar = self.ar
        rule = SpanRule(ar, name, fineness, even, halved)
        if not ar.sweep:
            return [rule, rule]
        rough = Arithmetic(ar.kit, _ROUGH, _ROUGH, ar.where, ar.memo, ar.progress)
        return [SpanRule(rough, name, fineness, even, halved), rule]

    def _rough(self, value: Any) -> Any:
        """Floats are enough to lay out the nodes."""
        return value if self.ar.kit.tiny else float(value)


class _OverAtoms(_Rule):
    """Each density as a mixture of atoms: an integral over u of the formulas for an atom at u."""

    def __init__(self, law: BoundLaw, curve: FormCurve, finite: bool) -> None:
        super().__init__(law, curve, finite)
        self.densities = [_Laid(self, c) if c.density else None for c in law.components]
        # Each kink of the proximal map is at y = place + λ·slope.
        self.kinks = [
            (at, slope)
            for knot, (at, *slopes) in zip(self.layout.knots, curve.knots, strict=True)
            for formula, slope in dict(zip(knot[1:3], slopes, strict=True)).items()
            if not formula.is_infinite
        ]

    def _rows(self, names: Names, bounds: bool, q: Any, step: Any) -> np.ndarray | None:
        shape, terms = (self.layout, None, False, names), []
        for c, laid in zip(self.law.components, self.densities, strict=True):
            if laid:
                rows = self._over_density(c, laid, names, bounds, q, step)
                if rows is None:
                    return None
            else:
                many = type(q) is np.ndarray
                formula = compiled(shape, self.ar.kit.array if many else self.ar.kit, bounds)
                rows = formula(c.location, 1, c.blur, *self.curve.numbers, q, step)
                rows = self.ar.vector(np.broadcast_arrays(*rows, q)[:-1] if many else rows)
            terms.append(rows * c.weight)
        return reduce(add, terms)

    def _over_density(
        self, c: Component, laid: "_Laid", names: Names, bounds: bool, q: Any, step: Any
    ) -> np.ndarray | None:
        kit, count, rough = self.ar.kit.array, len(names), self._rough
        formulas = compiled((self.layout, None, False, names, True), kit, bounds)
        arguments = c.location, c.scale, c.blur, *self.curve.numbers, q, step
        width = (q + c.blur) ** 0.5 / c.scale
        kinks = [(at + step * slope - c.location) / c.scale for at, slope in self.kinks]
        left_out = None if self.finite or "power" not in names else names.index("power")

        def integrand(nodes: list, which: Any) -> Sampled:
            u, weights, slips = laid.weighed(nodes)
            location, scale, *others = [taken(value, which) for value in arguments]
            shape = 1 if which is None else len(which), u.shape[1]
            table = stacked((1, *formulas(location + scale * u, 1, *others)), shape, kit.dtype)
            if left_out is not None:
                table[1 + left_out :: count] = 1
            noise = None
            if bounds:
                noise = table[-count:] * weights
                noise = (noise if slips is None else noise + table[1 : count + 1] * slips) * kit.eps
                table = table[:-count]
            marks = laid.marks + [(taken(at, which), taken(width, which)) for at in kinks]
            return Sampled(table * weights, noise, [(u, marks)])

        most = np.maximum if type(q) is np.ndarray else max
        far = [abs(rough(at) - laid.centre) + 4 * rough(width) for at in kinks]
        reach = np.log(4 * reduce(most, far, laid.far + 0 * rough(q)) / laid.scale)
        return self._integrated(laid.rules[bounds], integrand, laid.spans, reach, count, bounds)


class _Laid:
    """What the integrals over one density share, whatever q and λ are. It is in its own units."""

    def __init__(self, owner: _Rule, c: Component) -> None:
        ar = owner.ar
        density: Any = c.density
        self.pdf, self.numbers = (
            density.pdf.on(ar.kit.array, bounds=density.family.typed),
            c.numbers,
        )
        self.marks = [mark for mark in density.marks(ar, c.numbers) if 0 < mark[1] < math.inf]
        self.centre, self.scale = map(float, min(self.marks, key=itemgetter(1), default=(0, 1)))
        even = owner.even_function and density.even and c.centred
        ends = at_values(ar, density.ends, dict(zip(density.parameters, c.numbers, strict=True)))
        spans = [
            Span(
                None if piece.lower.is_infinite else lower,
                None if piece.upper.is_infinite else upper,
                self.scale,
                0 if even else self.centre,
                singular,
            )
            for piece, singular, lower, upper in zip(
                density.pieces, density.singular, ends[::2], ends[1::2], strict=True
            )
        ]
        self.spans, halved = spans[even * len(spans) // 2 :], even and len(spans) % 2 == 1
        self.rules = owner.span_rules((density, owner.layout), _FINENESS_OVER_ATOMS, even, halved)
        widths = self.rules[True].depth + 10
        far = (abs(float(at) - self.centre) + widths * float(size) for at, size in self.marks)
        self.far = max([1, *far])
        self.last: tuple = None, None

    def weighed(self, nodes: list) -> tuple:
        """The places, the density times du/dt, and for a typed density its error in roundings."""
        if nodes is not self.last[0]:
            u, du = _joined(nodes, nodes, None)
            height, *slip = self.pdf(u, *self.numbers)
            self.last = nodes, (u, height * du, slip[0] * du if slip else None)
        return self.last[1]


class _AlongGraph(_Rule):
    """An integral over the estimate along each smooth piece, and over the slope at each kink."""

    def __init__(self, law: BoundLaw, curve: FormCurve, finite: bool) -> None:
        super().__init__(law, curve, finite)
        components, layout = law.components, self.layout
        self.even = self.even_function and all(
            c.centred and (c.density is None or c.density.even) for c in components
        )
        self.features = [mark for mark in curve.features() if 0 < mark[1] < math.inf]
        self.parts = _parts(layout)
        halved = self.even and len(self.parts) % 2 == 1
        self.parts = self.parts[self.even * len(self.parts) // 2 :]
        name = layout, components[0].density, len(components)
        self.rules = self.span_rules(name, _FINENESS_ALONG_GRAPH, self.even, halved)
        # How many widths from its marks the law is negligible, unless its tail is heavy.
        bells = all(c.density is None for c in components)
        depth = self.rules[True].depth
        self.widths = math.sqrt(2 * depth) + 3 if bells else depth + 10
        self.last: tuple = None, None  # nodes, and `_graph` there
        self.laid_for: Any = None  # the q and λ of the last spans, if those may serve again

    def _decay(self, side: int) -> float:
        """Where the slope grows faster than P, so does y."""
        decay = super()._decay(side)
        if decay == math.inf or self.curve.shape:
            return decay
        return decay * min(max(1, _SURE * self.curve.growth(side)), _STEEPEST)

    def _rows(self, names: Names, bounds: bool, q: Any, step: Any) -> np.ndarray | None:
        marks = self.law.marks(q, turns=False)
        if not 0 < len(marks) <= _MAX_MARKS:
            return None

        def integrand(nodes: list, which: Any) -> Sampled:
            at_points = [(taken(at, which), taken(width, which)) for at, width in marks]
            return self._sampled(
                names, bounds, nodes, which, taken(q, which), taken(step, which), at_points
            )

        near = type(q) is not np.ndarray and self.laid_for
        if not (near and 1 / _NEAR < q / near[0] < _NEAR and 1 / _NEAR < step / near[1] < _NEAR):
            self.laid_for = type(q) is not np.ndarray and q > 0 < step and (q, step)
            self.laid = self._spans(marks, step)
        spans, reach = self.laid
        return self._integrated(self.rules[bounds], integrand, spans, reach, len(names), bounds)

    def _spans(self, marks: list[Mark], step: Any) -> tuple[list[Span], Any]:
        """A span for each part of the graph, and the logarithm of how many scales they reach."""
        rough, knots, layout = self._rough, self.curve.knots, self.layout
        least, most = (np.minimum, np.maximum) if type(step) is np.ndarray else (min, max)
        width = reduce(least, (rough(size) for _, size in marks))
        centre, own = map(float, min(self.features, key=lambda m: m[1], default=(0, math.inf)))
        centre = 0 if self.even else centre
        far = [abs(rough(at)) + self.widths * rough(size) for at, size in marks]
        far += [abs(float(at)) + 4 * float(size) for at, size in self.features]
        spans, finest = [], width
        for piece, left, right in self.parts:
            if piece is None:  # a kink, along which the slope runs between its two ends
                lower, upper = (
                    None if formula.is_infinite else slope
                    for formula, slope in zip(layout.knots[left][1:3], knots[left][1:], strict=True)
                )
                spans.append(Span(lower, upper, width / rough(step)))
                continue
            lower, upper = (None if k is None else knots[k][0] for k in (left, right))
            scale = least(width, own)
            if left is None or right is None:  # y moves faster than P, by the curvature
                start = lower if left is not None else upper if right is not None else centre
                side = -1 if right is not None else 1
                bend = self._bend(rough(start), side * scale)
                scale = least(scale, width / (1 + rough(step) * bend))
                finest = least(finest, scale)
            singular = any(layout.singular[k] for k in (left, right) if k is not None)
            spans.append(Span(lower, upper, scale, centre, singular))
        offset = reduce(most, (abs(rough(knot[0])) for knot in knots), abs(centre))
        return spans, np.log(2 * (reduce(most, far) + offset) / finest)

    def _bend(self, start: Any, length: Any) -> Any:
        """The mean of f″ over a length from a point, which may be a knot."""
        slopes = self.layout.slopes.on(ARRAYS)
        numbers = list(map(self._rough, self.curve.numbers))
        near, far = (slopes(start + share * length, *numbers)[0] for share in (_INSIDE, 1))
        return abs((far - near) / length)

    def _graph(self, nodes: list, which: Any, bounds: bool) -> Sequence:
        """P, f′ and their rates along t. With `bounds`, the errors of f′ and of its rate too."""
        if nodes is self.last[0]:
            return self.last[1]
        bounds = bounds or which is None  # the nodes of one integral may serve again, with bounds
        numbers = [taken(number, which) for number in self.curve.numbers]
        slopes, graph = self.layout.slopes.on(self.ar.kit.array, bounds=bounds), []
        for (piece, knot, _), (place, speed) in zip(self.parts, nodes, strict=True):
            if piece is None:
                own = [taken(self.curve.knots[knot][0], which), place, 0, speed] + [0, 0] * bounds
            else:
                first, second, *slips = slopes(place, *numbers)
                own = [place, first, speed, second * speed]
                own += [slips[0], slips[1] * speed] if bounds else []
            graph.append(own)
        self.last = nodes, _joined(graph, nodes, which)
        return self.last[1]

    def _sampled(
        self, names: Names, bounds: bool, nodes: list, which: Any, q: Any, step: Any, marks: list
    ) -> Sampled:
        kit = self.ar.kit.array
        p, slope, dp, bend, *slips = self._graph(nodes, which, bounds)
        r, dr = step * slope, step * bend
        law, y, dy = self.law.at_points(which), p + r, dp + dr
        at = law.posterior(Nodes(p, r, np.arange(len(y))[:, None]), q)
        density, split = kit.exp(at.log_density), (p, r, kit.div(dp, dy), kit.div(dr, dy))
        rows = np.array([dy, *integrands(names, self.finite, q, at, split)])
        if "power" in names and not self.finite:
            rows[1 + names.index("power")] = 1
        rows[1:] *= dy
        rows *= density
        present, noise = (density > 0) & (dy > 0), None
        if gaps := np.count_nonzero(present) < present.size:
            rows = np.where(present, rows, 0)
        if bounds:
            slips = [step * slip for slip in slips]
            shift = slips[0] + abs(p) + abs(r)  # of y, in roundings
            share = _ROUNDINGS + abs(at.log_density) + shift * abs(at.score) + kit.div(slips[1], dy)
            miss, slip = misses(q, at, p, r)
            more = {
                "rest": lambda: 2 * abs(r) * slips[0] * dy,
                "lost": lambda: slips[1],
                "error": lambda: 2 * abs(miss) * (slip + slips[0]) * dy,
            }
            noise = abs(rows[1 : len(names) + 1]) * (share * kit.eps + at.noise)
            unit = density * kit.eps
            for row, name in zip(noise, names, strict=True):
                if name in more:
                    row += more[name]() * unit
            noise = np.where(present, noise, 0) if gaps else noise
        features = [(y, marks), (p, self.features)]
        return Sampled(rows, noise, features)


def _joined(spans: list, nodes: list, which: Any) -> Sequence:
    """Each quantity at all nodes, from the quantities at the nodes of each span."""
    count, pairs = 1 if which is None else len(which), zip(spans, nodes, strict=True)
    tables = [stacked(own, (count, at.shape[1]), at.dtype) for own, (at, _) in pairs]
    return list(np.concatenate(tables, axis=2) if tables[1:] else tables[0])


@lru_cache(maxsize=256)
def _parts(layout: Maps) -> list[tuple]:
    """The graph of ∂f from left to right: each piece with the numbers of the knots at its ends.

    A kink is None with its own number, and an infinite end has the number None.
    """
    numbers = {knot.at: i for i, knot in enumerate(layout.knots)}
    parts = [(p, numbers.get(p.lower), numbers.get(p.upper)) for p in layout.pieces]
    order: dict[tuple, float] = {part: -0.5 if part[1] is None else part[1] + 0.5 for part in parts}
    order |= {(None, i, i): i for i, knot in enumerate(layout.knots) if knot.left != knot.right}
    return sorted(order, key=order.__getitem__)


@lru_cache(maxsize=256)
def _is_even(layout: Maps) -> bool:
    """Whether the function is seen to be even, whatever its parameters."""
    mirror = [(-p.upper, -p.lower, p.expr.xreplace({x: -x})) for p in reversed(layout.pieces)]
    return bool(mirror) and mirror == list(map(tuple, layout.pieces))
