"""`Gibbs`: a measure with random weights, and its replica-symmetric solution."""

import math
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import sympy as sp

from hdsym.averages.evaluate import evaluate
from hdsym.averages.measure import Measure
from hdsym.averages.node import Average
from hdsym.averages.reading import by_name, formula, symbol_in, unified
from hdsym.convex.function import substitute
from hdsym.equations.point import Point
from hdsym.equations.potential import Potential
from hdsym.equations.search import Found, search
from hdsym.errors import AccuracyError, InvalidInput, NoSolution
from hdsym.laws.law import Law, as_law
from hdsym.numeric.answer import Digits
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.inputs import NON_NEGATIVE, Frozen, read
from hdsym.numeric.kits import FLOATS
from hdsym.numeric.shapes import witnesses
from hdsym.replicas.calculation import Calculation, V, V_hat, q, q_hat
from hdsym.symbolic.special import x

RESERVED = {"n", "q", "q_hat", "V", "V_hat", "s", "S", "S_2", "u", "w", "z"}


class ReplicaPotential(Potential):
    """A potential whose solutions carry further `observables`, such as the replicon."""

    observables: Mapping[str, sp.Expr]

    def __init__(self, observables: Mapping[str, sp.Expr], **potential: Any) -> None:
        vars(self).update(observables=dict(observables))
        super().__init__(**potential)
        self._given["observables"] = self.observables

    def _stated_observables(self) -> dict[str, sp.Expr]:
        return {**super()._stated_observables(), **self.observables}


class GibbsMeasure(Frozen):
    """What all Gibbs measures offer. A subclass states its `_calculation` and its `potential`."""

    _calculation: Calculation
    potential: Potential

    @cached_property
    def derivation(self) -> Any:
        """The replica calculation as a `Derivation`, which prints and typesets each step."""
        from hdsym.checking.replica_steps import derivation_of

        return derivation_of(self._calculation, self.potential, self._substitution)

    @property
    def _substitution(self) -> Mapping[sp.Symbol, sp.Expr]:
        """The order parameters in the unknowns of the potential, if those are others."""
        return {}

    def solve(
        self, values: Any = None, near: Any = None, digits: Digits = None, *, errors: str = "raise"
    ) -> Point:
        """The stationary point of the potential, as `Equations.solve` gives it."""
        return self.potential.solve(values, near, digits, errors=errors)


class _Saddle(ReplicaPotential):
    """The conjugates are formulas in q and V. With s² fixed and no rows, that leaves one unknown,
    and a search that is exhaustive. Rows would put one average inside another.
    """

    @cached_property
    def reduced(self) -> Any:
        return self.eliminate(*(s for s in self.unknowns if s in (q_hat, V_hat)))

    def _known_solutions(self, values: Mapping[sp.Symbol, sp.Expr]) -> Found | None:
        if len(self.unknowns) > 2 or self.reduced.eliminated[q_hat].has(Average):
            return None
        found, conjugate = (
            search(Arithmetic(FLOATS), self.reduced._system, values),
            self.reduced.eliminated[q_hat],
        )
        starts = [(at, evaluate(conjugate, {**values, q: at})) for (at,) in found.starts]
        return found._replace(starts=starts)


def refuse_reserved(*formulas: sp.Basic) -> None:
    if taken := sorted({s.name for f in formulas for s in f.free_symbols} & RESERVED):
        raise InvalidInput(
            f"{taken[0]} names a quantity of the replica calculation. Write weights in x, and "
            "give this parameter another name."
        )


def _is_bounded(prior: Law) -> bool:
    """Whether the law's support ends on both sides, at some values of its symbols."""
    values = {s.name: v for s, v in next(witnesses(prior._free)).items()}
    law: Any = substitute(prior, values)
    return all(map(math.isfinite, law.bind(Arithmetic(FLOATS)).support()))


def _conditions(covariance: sp.Expr, alpha: sp.Expr) -> list[sp.Rel]:
    """alpha ≥ 0, and Schoenberg's theorem: H exists for all P if no power of x has a minus sign."""
    polynomial = covariance.as_poly(x)
    if polynomial is None:
        raise InvalidInput(f"The covariance must be a polynomial in x, and {covariance} is none.")
    conditions = [c >= 0 for c in (alpha, *polynomial.coeffs())]
    if sp.false in conditions:
        raise InvalidInput(
            f"No Gaussian H has the covariance {covariance}. Give each power a positive factor."
        )
    return [c for c in conditions if c is not sp.true]


class Gibbs(GibbsMeasure):
    """The measure Z = ∫ Π dP(sᵢ) site(sᵢ) · Π row(x_μ·s) · exp(H(s)), with P → ∞ components.

    Parameters
    ----------
    prior : law
        The law P of one component.
    site : expression in x
        A further weight for each component, such as `exp(h*x)`.
    covariance : polynomial in x, without negative coefficients
        H is Gaussian, with E H(s) H(s′) = P·covariance(s·s′/P).
    alpha : number or expression
        There are alpha·P rows x_μ, with independent N(0, 1/P) entries.
    row : expression in x
        The weight of one row, such as `Heaviside(x)`.

    Attributes
    ----------
    derivation : Derivation
        The replica calculation, step by step.
    potential : Potential
        Its result, E log Z/P. Where the prior fixes s², `solve` takes the least stationary value.

    Examples
    --------
    >>> sk = hd.Gibbs(hd.Rademacher(), site="exp(beta*h*x)", covariance="beta^2*x^2/2")
    >>> solution = sk.solve({"beta": 2, "h": 0.5})
    >>> round(solution.q, 6), round(solution.replicon, 6)
    (0.621523, -0.062891)
    """

    def __init__(
        self, prior: Any, site: Any = 1, covariance: Any = 0, alpha: Any = 0, row: Any = 1
    ) -> None:
        prior = as_law(prior, "prior")
        if hasattr(read(alpha, "alpha", NON_NEGATIVE, []), "shape"):
            raise InvalidInput("alpha is an array. Give a symbol, and the array to .solve.")
        weights = [formula(e) for e in (site, covariance, alpha, row)]
        weights = [e.xreplace({symbol_in(e, "x"): x}) for e in weights]
        measure, site, covariance, alpha, row = unified([Measure.of(prior), *weights])
        refuse_reserved(measure, site, covariance, alpha, row)
        if (alpha != 0) != row.has(x):
            raise InvalidInput(
                "Rows need both alpha > 0 and a weight row, in x. Give both, or neither."
            )
        if not (covariance.has(x) or row.has(x)):
            raise InvalidInput("Nothing is random here. Give a covariance in x, or rows.")
        if covariance.has(x) and not _is_bounded(prior):
            raise InvalidInput(
                "With a covariance the prior must be bounded, or Z can be infinite while a saddle "
                "point exists. Use a law such as Rademacher, Discrete or Uniform."
            )
        given = {"prior": prior, "site": site, "covariance": covariance, "alpha": alpha, "row": row}
        calculation = Calculation(measure, site, covariance, alpha, row)
        vars(self).update(_given=given, _free=[], _calculation=calculation)
        vars(self).update(_conditions=_conditions(covariance, alpha))

    @cached_property
    def potential(self) -> _Saddle:  # type: ignore[override]
        calculation = self._calculation
        norm = calculation.fixed_norm
        ranges = {q: (0, sp.oo if norm is None else norm), q_hat: (0, sp.oo)}
        ranges |= {V: (0, sp.oo), V_hat: (-sp.oo, sp.oo)} if norm is None else {}
        return _Saddle(
            {"replicon": calculation.replicon},
            expression=calculation.potential,
            unknowns=ranges,
            prefer=None if norm is None else "min",
            conditions=self._conditions,
        )

    def solve(
        self, values: Any = None, near: Any = None, digits: Digits = None, *, errors: str = "raise"
    ) -> Point:
        """The replica-symmetric solution, as `Equations.solve` gives it.

        It has `q`, the overlap of two replicas; `potential`, which is E log Z/P; and `replicon`,
        which is positive where replica symmetry is locally stable. `near` needs no conjugates.
        """
        if isinstance(near, Mapping):
            near, conjugates = by_name(near, "near"), self.potential.reduced.eliminated
            point = by_name(values) | near
            with suppress(InvalidInput):  # a value is missing, which solve will tell if it matters
                near = {s.name: evaluate(e, point) for s, e in conjugates.items()} | near
        try:
            return super().solve(values, near, digits, errors=errors)
        except NoSolution as error:
            raise NoSolution(
                str(error).replace("Widen the ranges.", "Z may be 0, as past a capacity, or ∞.")
            ) from None
        except AccuracyError as error:
            if near is not None:
                raise
            raise AccuracyError(
                "The search over all overlaps failed. Start from a guess, as in "
                f"near={{'q': 0.3}}, with V too if that is an unknown. The cause: {error}"
            ) from None
