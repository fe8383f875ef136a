"""What the two trapezoidal rules of `side_trapezoid.py` share."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import Any, cast

import numpy as np

from hdsym.convex.form_curve import FormCurve
from hdsym.laws.bound import BoundLaw
from hdsym.models.regression.side_formulas import Names
from hdsym.numeric.arithmetic import Arithmetic, PointByPoint
from hdsym.numeric.kits import FLOATS
from hdsym.numeric.quadrature import Mark
from hdsym.numeric.spans import Integrand, SpanRule
from hdsym.plain import stacked

_ROUGH = 1e-9  # the tolerance for the steps of a sweep before the last, which corrects them
INDEX_ROUNDING = 1e-9  # of a tail index or a rate of growth that was found in floats
SLOW_TAIL = 2 + INDEX_ROUNDING  # a tail index below this leaves no second moment

Rows = Sequence[Any]  # the averages, q ∂/∂q and λ ∂/∂λ of each, and any errors in roundings


class Rule:
    """Called with names, whether to bound errors, q and λ, it gives `Rows`.

    Where its check fails it gives None. In floats q and λ may be arrays, as they are in a sweep,
    and a failure is then a column of nan.
    """

    def __init__(self, law: BoundLaw, curve: FormCurve, finite: bool) -> None:
        self.law, self.curve, self.finite = law, curve, finite
        self.decay = min(self._decay(-1), self._decay(1))
        self.ar, self.layout = law.ar, curve.layout

    def _decay(self, side: int) -> float:
        """To one side, the integrands fall as 1/|variable| to the power 1 + this."""
        return least_tail_index(self.law, side) - 2 * (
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

    def integrated(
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

    def rough(self, value: Any) -> Any:
        """Floats are enough to lay out the nodes."""
        return value if self.ar.kit.tiny else float(value)


def _at_each_point(ar: Arithmetic) -> Iterator[Arithmetic]:
    """Floats at each point of a sweep in turn."""
    shape, indices = cast(tuple, ar.where)
    return (Arithmetic(FLOATS, where=(shape, index)) for index in zip(*indices, strict=True))


def smooth_marks(ar: Arithmetic, marks_in: Callable[[Arithmetic], Sequence[Mark]]) -> list[Mark]:
    """The marks that have a width, the narrowest first.

    Where a sweep changes a shape, they are found at each point and joined into arrays.
    """

    def found(own: Arithmetic) -> list[Mark]:
        return sorted((mark for mark in marks_in(own) if 0 < mark[1] < math.inf), key=itemgetter(1))

    with suppress(PointByPoint):
        return found(ar)
    each = list(map(found, _at_each_point(ar)))
    if len(set(map(len, each))) > 1:
        ar.single()
    return [tuple(np.array(marks).T) for marks in zip(*each, strict=True)]


def least_tail_index(law: BoundLaw, side: int) -> float:
    """`law.tail_index`, or the least of a sweep that has a second moment throughout."""
    with suppress(PointByPoint):
        return law.tail_index(side)
    parts = [c.part for c in law.components]
    index = min(BoundLaw(own, parts).tail_index(side) for own in _at_each_point(law.ar))
    if not index > SLOW_TAIL:
        law.ar.single()
    return index


def joined(spans: Sequence[Sequence]) -> list[np.ndarray]:
    """Each quantity as an array [point, node], from its numbers or arrays for each span."""
    if len(spans) == 1 and len({getattr(v, "shape", None) for v in spans[0]}) == 1:
        return list(spans[0])
    shapes = [np.broadcast(*own).shape for own in spans]
    count = max(shape[0] for shape in shapes)
    dtype = next(v.dtype for v in spans[0] if type(v) is np.ndarray)
    tables = [stacked(own, (count, n), dtype) for own, (_, n) in zip(spans, shapes, strict=True)]
    return list(np.concatenate(tables, axis=2) if tables[1:] else tables[0])
