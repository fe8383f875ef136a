"""The averages of any function by the trapezoidal rule, along the graph of its slope.

At the estimate P the rest is R = λ f′(P), so y = P + R is known, and no proximal map is solved for.
"""

import math
from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from hdsym.convex.form_curve import FormCurve
from hdsym.convex.maps import Maps
from hdsym.laws.bound import BoundLaw
from hdsym.models.regression.side_formulas import Names
from hdsym.models.regression.side_integrals import integrands, misses
from hdsym.models.regression.side_rule import Rule, joined, smooth_marks
from hdsym.numeric.kits import FLOATS
from hdsym.numeric.quadrature import Mark, Nodes
from hdsym.numeric.spans import Sampled, Span, taken
from hdsym.plain import least, most

_FINENESS = 0.38  # steps in a unit of t, for each factor e of accuracy, that serve most settings
_MAX_MARKS = 64  # a law with more features is too ragged for one step to suit it
# Of the power with which a slope grows: the share that is counted on, and the most.
_SURE, _STEEPEST = 0.85, 10
_NEAR = 2  # while q and λ move by less than this factor, the same nodes serve
_INSIDE = 1 / 64  # of a length: next to a knot, but on its side
_ROUNDINGS = 16  # in forming a row from the estimate, the rest and the posterior


class AlongGraph(Rule):
    """An integral over the estimate along each smooth piece, and over the slope at each kink."""

    def __init__(self, law: BoundLaw, curve: FormCurve, finite: bool) -> None:
        super().__init__(law, curve, finite)
        components, layout = law.components, self.layout
        self.even = layout.even and all(
            c.centred and (c.density is None or c.density.even) for c in components
        )
        self.features = smooth_marks(
            self.ar, lambda ar: (curve if ar is self.ar else curve.function.bind(ar)).features()
        )
        self.parts = _parts(layout)
        halved = self.even and len(self.parts) % 2 == 1
        self.parts = self.parts[self.even * len(self.parts) // 2 :]
        name = layout, components[0].density, len(components)
        self.rules = self.span_rules(name, _FINENESS, self.even, halved)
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
            return self._sampled(
                names, bounds, nodes, which, taken(q, which), taken(step, which), marks
            )

        near = type(q) is not np.ndarray and self.laid_for
        if not (near and 1 / _NEAR < q / near[0] < _NEAR and 1 / _NEAR < step / near[1] < _NEAR):
            self.laid_for = type(q) is not np.ndarray and q > 0 < step and (q, step)
            self.laid = self._spans(marks, step)
        spans, reach = self.laid
        return self.integrated(self.rules[bounds], integrand, spans, reach, len(names), bounds)

    def _spans(self, marks: list[Mark], step: Any) -> tuple[list[Span], Any]:
        """A span for each part of the graph, and the logarithm of how many scales they reach."""
        rough, knots, layout = self.rough, self.curve.knots, self.layout
        width = reduce(least, (rough(size) for _, size in marks))
        finest_feature: Any = map(rough, self.features[0]) if self.features else (0, math.inf)
        centre, own = finest_feature
        centre = 0 if self.even else centre
        far = [abs(rough(at)) + self.widths * rough(size) for at, size in marks]
        far += [abs(rough(at)) + 4 * rough(size) for at, size in self.features]
        spans, finest = [], width
        for piece, left, right in self.parts:
            if piece is None:  # a kink, along which the slope runs between its two ends
                lower, upper = (
                    None if formula.is_infinite else slope
                    for formula, slope in zip(layout.knots[left][1:3], knots[left][1:], strict=True)
                )
                spans.append(Span(lower, upper, width / step))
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
        numbers = list(map(self.rough, self.curve.numbers))
        near, far = (
            self.layout.slopes.bounded(FLOATS, (start + share * length, *numbers), False)[0]
            for share in (_INSIDE, 1)
        )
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
        self.last = nodes, joined(graph)
        return self.last[1]

    def _sampled(
        self, names: Names, bounds: bool, nodes: list, which: Any, q: Any, step: Any, marks: list
    ) -> Sampled:
        kit = self.ar.kit.array
        p, slope, dp, bend, *slips = self._graph(nodes, which, bounds)
        r, dr = step * slope, step * bend
        law, y, dy = self.law.at_points(which), p + r, dp + dr
        at = law.posterior(Nodes(p, r, np.arange(len(y))[:, None]), q, bulk=True)
        density, split = kit.exp(at.log_density), (p, r, kit.div(dp, dy), kit.div(dr, dy))
        miss, slip = misses(q, at, p, r) if "error" in names else (0, 0)
        rows = np.array([dy, *integrands(names, self.finite, q, at, split, miss)])
        if "power" in names and not self.finite:
            rows[1 + names.index("power")] = 1
        weight = dy * density
        rows *= weight
        rows[0] = weight
        present, noise = (density > 0) & (dy > 0), None
        if gaps := np.count_nonzero(present) < present.size:
            rows = np.where(present, rows, 0)
        if bounds:
            slips = [step * slip for slip in slips]
            shift = slips[0] + abs(p) + abs(r)  # of y, in roundings
            share = _ROUNDINGS + abs(at.log_density) + shift * abs(at.score) + kit.div(slips[1], dy)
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
        return Sampled(rows, noise, [(y, marks), (p, self.features)])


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
