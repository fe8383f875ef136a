"""The potentials of Gibbs measures, and the search for their saddle points."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress, product
from typing import Any

import numpy as np
import sympy as sp

from hdsym.averages.evaluate import evaluate, plan_for
from hdsym.averages.node import Average
from hdsym.averages.plan import at_values
from hdsym.equations.equations import Equations
from hdsym.equations.point import Point
from hdsym.equations.potential import Potential
from hdsym.equations.search import Found, search
from hdsym.equations.sketch import sketch, sketched
from hdsym.equations.system import System, tabulated
from hdsym.errors import InvalidInput
from hdsym.models.gibbs.existence import Weight
from hdsym.numeric.answer import Digits
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.kits import FLOATS
from hdsym.replicas.calculation import V, V_hat, q, q_hat
from hdsym.replicas.sites import site_weight
from hdsym.solvers.multistart import settle

Values = Mapping[sp.Symbol, sp.Expr]

_SHARES = 0.02, 0.3, 0.7, 0.95, 0.999  # of the self-overlap, which q has at the starts
_SPREAD = 30  # how many times its own mean square an unbounded component reaches at the starts
_ALIKE = 0.1  # iterates whose logarithms are this near lead to one solution
_ITERATIONS = 20  # of the equations, which bring a start near a stable solution
_ON_FACE = 1e-9  # a q below this share of the self-overlap is on its way to the solution q = 0
_TIE = 1e-9  # potentials that floats cannot be trusted to tell apart


class ReplicaPotential(Potential):
    """A potential whose solutions carry further `observables`, such as the replicon.

    `equations`, if given, are those of its stationary points in a form of the model's choice.
    """

    observables: Mapping[str, sp.Expr]

    def __init__(
        self,
        observables: Mapping[str, sp.Expr],
        expression: sp.Expr,
        unknowns: Any,
        prefer: str | None = None,
        conditions: Any = (),
        equations: Sequence[sp.Eq] | None = None,
        measure: Any = None,
    ) -> None:
        vars(self).update(observables=dict(observables), expression=expression, prefer=prefer)
        if equations is None:
            super().__init__(expression, unknowns, prefer, conditions)
        else:
            Equations.__init__(self, equations, unknowns, conditions)
            self._given.update(expression=expression, prefer=prefer)
        self._given.update(observables=self.observables, measure=measure)

    def _stated_observables(self) -> dict[str, sp.Expr]:
        return {**super()._stated_observables(), **self.observables}

    def _unmet(self, condition: sp.Rel) -> Exception:
        return InvalidInput(f"The measure is defined provided {condition}. Give such values.")

    def _tabulated(self, outputs: Sequence[sp.Expr], points: Any, values: Values) -> np.ndarray:
        """Expressions in floats, as an array [point, output]. What has no value is nan."""
        if not len(points):
            return np.empty((0, len(outputs)))
        plan = plan_for(tuple(map(self._internal, outputs)), None)
        with np.errstate(all="ignore"):
            found, errors = tabulated(
                Arithmetic(FLOATS), plan, self._system.unknowns, np.array(points, float), values
            )
        return np.where(errors < math.inf, found, math.nan)

    def _updated(self, points: np.ndarray, formulas: Values, values: Values) -> np.ndarray:
        """The points with rough new values of some unknowns, but for those that have none."""
        points, columns = points.astype(float), [self.unknowns.index(u) for u in formulas]
        if len(points):
            plan = plan_for(tuple(map(self._internal, formulas.values())), None)
            with np.errstate(all="ignore"):
                new = sketched(Arithmetic(FLOATS), plan, self._system.unknowns, points, values)
            points[:, columns] = new
        return points[np.isfinite(points).all(axis=1)]


def settled(system: System, starts: Any, values: Values) -> np.ndarray:
    """The distinct roots that Newton's method reaches from some starts."""
    ar, rough = Arithmetic(FLOATS), sketch(system.residuals, system.unknowns, values)
    with np.errstate(all="ignore"):
        points = np.array(starts, float)
        return settle(ar, system.function(values), points, system.box(ar, values), rough)


class _Saddle(ReplicaPotential):
    """That of a `Gibbs`. The conjugates are formulas in q and V, so only those need starts."""

    _remedy = (
        "Z may be 0, as past a capacity, or the measure may condense on one component or row, "
        "which no saddle point describes. If you expect a solution, give near=."
    )

    @property
    def _check(self) -> Any:  # type: ignore[override]
        return self.measure and self.measure._check

    def _updates(self, *unknowns: sp.Symbol) -> dict[sp.Symbol, sp.Expr]:
        return {u: e for u, e in self.measure._calculation.updates.items() if u in unknowns}

    @property
    def conjugates(self) -> dict[sp.Symbol, sp.Expr]:
        """Each conjugate, as a formula in the overlaps."""
        return self._updates(q_hat, V_hat)

    @cached_property
    def _reduced(self) -> Any:
        return self.eliminate(q_hat)

    def solve(
        self, values: Any = None, near: Any = None, digits: Digits = None, *, errors: str = "raise"
    ) -> Point:
        if near is None and self.prefer is None and self.measure:
            return self._dominant.solve(values, near, digits, errors=errors)
        return super().solve(values, near, digits, errors=errors)

    @cached_property
    def _dominant(self) -> "_Dominant":
        given: dict[str, Any] = {**self._given, "prefer": "max"}
        return _Dominant(**given)

    def _known_solutions(self, values: Values) -> Found | None:
        if not self.measure:
            return None
        if V not in self.unknowns and not self.conjugates[q_hat].has(Average):
            found = search(Arithmetic(FLOATS), self._in_q_alone(values), values)  # exhaustively
            conjugate = self.conjugates[q_hat]
            pairs = [(at, evaluate(conjugate, {**values, q: at})) for (at,) in found.starts]
            return found._replace(starts=self._real(pairs, values))
        starts = self._starts(values, self._sizes(values))
        roots = self._roots(self._launched(starts, values), values)
        words = f"by Newton's method from {len(starts)} overlaps and at q = 0; others may exist"
        return Found(self._real(roots.tolist(), values), words)

    def _in_q_alone(self, values: Values) -> System:
        """The one equation. An atom without mass drops out of it once the values are put in."""
        system, calculation = self._reduced._system, self.measure._calculation
        terms = sp.Add.make_args(site_weight(calculation.prior, calculation.site))
        if all(term.xreplace(values) != 0 for term in terms):
            return system
        return replace(system, residuals=(at_values(system.residuals[0], dict(values)),))

    def _launched(self, starts: np.ndarray, values: Values) -> np.ndarray:
        """Where Newton's method sets out: at the starts, and where iterating them leads."""
        return np.vstack([starts, self._iterated(starts, values)])

    def _sizes(self, values: Values) -> list[float]:
        """Self-overlaps to start from: from below the site weight's own, up to its reach."""
        calculation = self.measure._calculation
        if V not in self.unknowns:
            return [evaluate(calculation.fixed_norm, values)]
        mean, variance = (e.xreplace({q_hat: 0}) for e in calculation.site_moments())
        moments = self._tabulated([mean**2 + variance], [[0, 0, 0, 0], [0, 0, 0, 1]], values)[:, 0]
        own = next(iter(moments[np.isfinite(moments)]), 1)  # a heavy tail needs a stiffness
        site = site_weight(
            *(at_values(e, dict(values)) for e in (calculation.prior, calculation.site))
        )
        largest = float(reach) if (reach := Weight(site, "").reach).is_finite else own * _SPREAD
        return [own / 4, math.sqrt(own * largest) / 2, largest / 2, largest]

    def _starts(self, values: Values, sizes: Sequence[float]) -> np.ndarray:
        """Overlaps of each share of these self-overlaps, with their conjugates."""
        rows = ({q: t * size, V: (1 - t) * size} for size, t in product(sizes, _SHARES))
        points = np.array([[row.get(u, 0) for u in self.unknowns] for row in rows])
        return self._updated(points, self.conjugates, values)

    def _iterated(self, points: np.ndarray, values: Values) -> np.ndarray:
        """Where half steps of the equations lead, which cannot leave the ranges."""
        halfway_to = {u: (u + e) / 2 for u, e in self._updates(q, V).items()}
        for _ in range(_ITERATIONS):
            points = self._updated(
                self._updated(points, halfway_to, values), self.conjugates, values
            )
            rounded = np.round(np.arcsinh(points / _ON_FACE) / _ALIKE)
            points = points[np.unique(rounded, axis=0, return_index=True)[1]]
        if V not in self.unknowns:
            return points
        growth = self._tabulated([sum(halfway_to.values()) / (q + V)], points, values)[:, 0]
        growth[points[:, 0] + points[:, 2] == 0] = 1  # all of the mass is at s = 0
        return points[growth <= max(1 + _ALIKE, min(growth, default=1))]  # the others run away

    def _roots(self, starts: np.ndarray, values: Values) -> np.ndarray:
        """Where a symmetry allows q = 0, Newton's method only nears it, so it is put in exactly."""
        system = self._system
        found = settled(system, starts, values)
        face = system.pinned(dict.fromkeys(system.unknowns[:2], sp.S.Zero), values)
        if face is None or len(face.residuals) != len(face.unknowns):
            return found
        found = found[found[:, 0] > _ON_FACE * (found[:, 2] if face.unknowns else 1)]
        rest = settled(face, starts[:, 2:], values) if face.unknowns else np.empty((1, 0))
        return np.vstack([np.hstack([np.zeros((len(rest), 2)), rest]), found])

    def _real(self, points: Sequence, values: Values) -> list[tuple]:
        """The roots at which the integrals converge. Their formulas can have roots elsewhere."""
        heights = self._tabulated([self.expression], points, values)[:, 0]
        return sorted(map(tuple, compress(points, np.isfinite(heights))))


class _Dominant(_Saddle):
    """E log Z/P is the greatest over the self-overlap Q of the least over q.

    So these are the solutions that no other q undercuts at their own Q.
    """

    _remedy = "None of the solutions is least over q at its own self-overlap. " + _Saddle._remedy

    @cached_property
    def _at_fixed_size(self) -> tuple[System, sp.Symbol]:
        """The equations where q + V is given. V̂ is then free to hold it there."""
        size, system = sp.Dummy("Q", positive=True), self._system
        pairs = zip(self, system.residuals, strict=True)
        residuals = (self._internal(q + V) - size if e.lhs == V_hat else r for e, r in pairs)
        return System(tuple(residuals), system.unknowns, system.ranges), size

    def _known_solutions(self, values: Values) -> Found | None:
        found: Any = super()._known_solutions(values)
        if len(found.starts) < 2:
            return found
        return found._replace(starts=[p for p in found.starts if self._is_least(p, values)])

    def _launched(self, starts: np.ndarray, values: Values) -> np.ndarray:
        """Iteration climbs in Q and descends in q, so the saddles that repel it do not dominate."""
        return self._iterated(starts, values)

    def _is_least(self, point: tuple, values: Values) -> bool:
        system, symbol = self._at_fixed_size
        size = point[0] + point[2]
        starts = self._starts(values, [size])
        rivals = np.vstack([point, settled(system, starts, {**values, symbol: size})])
        own, *others = self._tabulated([self.expression], rivals, values)[:, 0]
        return not any(other < own - _TIE * abs(own) for other in others)
