"""The evidence of one label whose likelihood is a formula: in closed form, or by convolution."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from hdsym.averages.closed import closed
from hdsym.averages.derivative import derivative
from hdsym.averages.measure import STANDARD
from hdsym.averages.node import Average, Binding, averaged
from hdsym.averages.plan import Formula, compiled
from hdsym.laws.convolution import Source, convolve
from hdsym.laws.integrand import piece_marks, pieces_of
from hdsym.models.glm.bayes.evidence import Evidence, from_moments, reach
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.quadrature import Mark
from hdsym.symbolic.special import x
from hdsym.symbolic.switches import KINKS, STEPS

FIELD, _DRAW = sp.symbols("<field> <w>", real=True)
VARIANCE = sp.Symbol("<field variance>", positive=True)
_KNOWN = 4  # times its error, from which an evidence can be divided by


@lru_cache(maxsize=256)
def closed_evidence(likelihood: sp.Expr) -> sp.Expr | None:
    """Z in `FIELD` and `VARIANCE`, if it has a closed form."""
    moved = likelihood.xreplace({x: FIELD + sp.sqrt(VARIANCE) * _DRAW})
    value = closed(averaged(moved, [Binding((_DRAW,), STANDARD)]))
    return None if value.has(Average) else value


def marks_of(ar: Arithmetic, function: sp.Expr, values: Mapping) -> list[Mark]:
    """Where a function of x has features."""
    return piece_marks(ar, pieces_of(function), dict(values))


class Likelihood:
    """The probability of one label, in the field x and in symbols that have these `values`.

    `stated` is Z in `FIELD` and `VARIANCE`, if the channel has a quick form of it.
    """

    def __init__(
        self, ar: Arithmetic, expr: sp.Expr, values: Mapping, stated: sp.Expr | None = None
    ) -> None:
        self.ar, self.expr, self.values = ar, expr, dict(values)
        self.marks = marks_of(ar, expr, values)
        self.is_continuous = not expr.find(lambda e: isinstance(e, STEPS))
        self.is_smooth = not expr.find(lambda e: isinstance(e, STEPS | KINKS))
        self.formula: Formula | None = None
        self.is_closed = (value := closed_evidence(expr)) is not None
        if (value := value if self.is_closed else stated) is not None:
            slope = derivative(value, FIELD)
            self.formula = compiled([value, slope, derivative(slope, FIELD)])

    def evidence(self, field: np.ndarray, variance: np.ndarray) -> Evidence:
        """At flat arrays of ω and V."""
        if self.formula is None:
            return self._by_convolution(field, variance)
        kit, zero = self.ar.kit.array, 0 * field
        results = self.formula(self.ar, self.values | {FIELD: field, VARIANCE: variance})
        (value, first, second), (slip, first_slip, second_slip) = results
        known = np.asarray(value > _KNOWN * slip + kit.flushed, bool)
        safe = np.where(known, value, zero + 1)
        score, bend, relative = first / safe, second / safe, slip / safe
        score_error = first_slip / safe + abs(score) * relative
        bend_error = second_slip / safe + abs(bend) * relative + 2 * abs(score) * score_error
        # Where Z is lost in rounding, the true field still lies within some deviations of ω.
        steepest = reach(self.ar) / kit.sqrt(variance)
        lost = np.minimum(_KNOWN * slip, (abs(first) + first_slip) / steepest)
        return Evidence(
            np.where(known, value, zero),
            kit.log(safe),
            np.where(known, score, steepest),
            np.where(known, score * score - bend, zero),
            np.where(known, slip, lost),
            relative,
            score_error,
            bend_error,
        )

    def _by_convolution(self, field: np.ndarray, variance: np.ndarray) -> Evidence:
        ar, kit = self.ar, self.ar.kit.array
        slope = derivative(self.expr, x).replace(sp.DiracDelta, lambda *_: sp.S.Zero)
        formula = compiled([self.expr, slope])

        def at(u: np.ndarray) -> tuple[Any, Any]:
            value, first = formula.kernel.on(kit)(
                *({**self.values, x: u}[s] for s in formula.symbols)
            )
            return value + 0 * u, np.where(value > 0, kit.div(first, value), 0 * u)

        widths = [width for _, width in self.marks]
        analytic = self.is_smooth and all(0 < width < math.inf for width in widths)
        source = Source(at, lambda nodes: at(nodes.x), self.marks, (-math.inf, math.inf), analytic)
        sigma, width = kit.sqrt(variance), min((w for w in widths if 0 < w < math.inf), default=1)
        (value, first, second, pull, cross), centre, error = convolve(
            ar, source, field, sigma, width
        )
        ahead, norm = centre - field, sigma * kit.sqrt(2 * ar.pi)
        second, first = second + ahead * (2 * first + ahead * value), first + ahead * value
        rounding = formula(ar, self.values | {x: field})[1][0] * norm
        sums = np.array([value, first, second, pull, cross + ahead * pull, error + rounding]) / norm
        return from_moments(ar, sums, variance, self.is_continuous)
