"""Whether integrals converge, from a survey of each whole integrand with its weight."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import sympy as sp

from hdsym.averages.anatomy import is_opaque
from hdsym.averages.evaluator import Evaluator, Values
from hdsym.averages.measure import STANDARD
from hdsym.averages.node import Average
from hdsym.averages.shapes import Shape, as_exact, shape_of
from hdsym.errors import InvalidInput
from hdsym.laws.bound import BoundLaw
from hdsym.laws.density import SCALE
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.features import is_steep
from hdsym.numeric.quadrature import Mark
from hdsym.symbolic.special import phi, x


class Verdict(NamedTuple):
    """The features that were found, and the value of each row that diverges, by its number.

    `unseen` bounds for each row the mass that lies beyond the survey.
    """

    marks: list[Mark]
    infinite: dict[int, float]
    unseen: list[float]


class Convergence:
    """For averages over the same variable and law. `own` has the law's blur and parameters."""

    def __init__(
        self, nodes: Sequence[Average], own: Sequence[sp.Expr], compiled: Callable
    ) -> None:
        (self.variable,), self.measure = nodes[0].variables, nodes[0].measure
        self.rows, self.own, self.compiled = [node.function for node in nodes], own, compiled
        self._known: dict[tuple, list[tuple[Shape, Evaluator]]] = {}

    @cached_property
    def opaque(self) -> list[bool]:
        """For each row, whether it has a part that is known by its values alone."""
        return [is_opaque(row, [self.variable]) for row in self.rows]

    @cached_property
    def is_steep(self) -> bool:
        terms = (term for row in self.rows for term in self._transparent(row))
        return any(is_steep(term, self.variable) for term in terms)

    def _transparent(self, row: sp.Expr) -> list[sp.Expr]:
        """The row if it can be analysed, and else those factors of each term that can."""
        if not is_opaque(row, [self.variable]):
            return [row]
        factors = map(sp.Mul.make_args, sp.Add.make_args(row))
        return [sp.Mul(*(f for f in own if not is_opaque(f, [self.variable]))) for own in factors]

    def verdict(
        self, ar: Arithmetic, point: Values, law: BoundLaw | None, refusal: Exception | None
    ) -> Verdict | None:
        """At one point, unless that has no value. `refusal` is why an opaque part has no chart."""
        found = Verdict([], {}, [0.0] * len(self.rows))
        for i, opaque in enumerate(self.opaque):
            signs: set[int] = set()
            if opaque and refusal:
                raise refusal
            if opaque and not self.is_steep:
                continue
            for shape, parameters in self._wholes(i, law):
                values = tuple(map(ar.kit.number, parameters(ar, point)[0]))
                if not all(abs(value) < math.inf for value in values):
                    return None
                survey = shape.survey(ar.kit, values)
                found.marks.extend(survey.marks)
                if opaque:  # its other factors may mend a hole or a tail
                    continue
                if survey.has_hole:
                    raise InvalidInput(
                        "The expression has no real value in a range where its law has mass. "
                        "Define it there with Piecewise, or use |...|."
                    )
                signs |= survey.diverging
                found.unseen[i] += 2 * survey.unseen
            if signs:
                found.infinite[i] = math.nan if len(signs) > 1 else signs.pop() * math.inf
        return found

    def _wholes(self, row: int, law: BoundLaw | None) -> list[tuple[Shape, Evaluator]]:
        """A row times its weight as shapes, each with the evaluator of its parameters."""
        density = law.components[0].density if law else None
        if (row, density) not in self._known:
            v = self.variable
            products = [
                _weighed(f, w)
                for f in self._transparent(self.rows[row])
                for w in self._weights(law)
            ]
            shapes = (shape_of(product, v, whole=True) for product in products)
            self._known[row, density] = [(s, self.compiled(p)) for s, p in shapes]
        return self._known[row, density]

    def _weights(self, law: BoundLaw | None) -> list[sp.Expr]:
        """Functions that have the support of the weight and go as it does: its core and blur."""
        v = self.variable
        if law is None:
            return [phi(v) if self.measure == STANDARD else sp.S.One]
        (c,), blur = law.components, self.own[0]
        centres = {*map(as_exact, c.location[[0, -1]])} if c.sampled else {0}
        weights = [phi((v - centre) / sp.sqrt(blur)) for centre in centres if blur != 0]
        if c.density is not None:
            table = {SCALE: sp.S.One, x: v}
            table |= dict(zip(c.density.parameters, self.own[1:], strict=True))
            pieces = ([sp.S(e).xreplace(table) for e in piece] for piece in c.density.outline)
            weights.append(sp.Piecewise(*((p, (v > a) & (v < b)) for a, b, p in pieces), (0, True)))
        return weights


def _weighed(function: sp.Expr, weight: sp.Expr) -> sp.Expr:
    """Their product. It is 0 outside the weight's pieces, even if the function has no value."""
    if not weight.is_Piecewise:
        return function * weight
    return sp.Piecewise(*((function * p if p != 0 else p, when) for p, when in weight.args))
