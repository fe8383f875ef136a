"""Expansions of the solution of the mean-field equations in one parameter."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import sympy as sp

from hdsym.averages.node import Average
from hdsym.convex.function import substitute
from hdsym.equations.notation import Notation
from hdsym.equations.series import Expanding, by_rising_power, shown
from hdsym.errors import AccuracyError, NoClosedForm, NoSolution
from hdsym.laws.bound import BoundLaw
from hdsym.models.regression.formulas.closed_form import completed, optimal_in_symbols
from hdsym.models.regression.formulas.conditions import conditions_of, distinct
from hdsym.models.regression.formulas.equations import RegressionEquations
from hdsym.models.regression.formulas.explicit import Channel
from hdsym.models.regression.formulas.formula_solution import FormulaSolution, put
from hdsym.numeric.answer import derive
from hdsym.numeric.arithmetic import Formulas
from hdsym.symbolic.powers import Series


class SeriesSolution(FormulaSolution):
    """A solution whose fields are expansions. Each is right up to the `remainder`."""

    symbol: sp.Symbol
    point: sp.Expr
    order: sp.Rational
    small: sp.Expr

    @property
    def remainder(self) -> sp.Expr:
        """The first power that is left out."""
        return self.small**self.order

    def _kept(self, values: Mapping[str, sp.Expr]) -> dict[str, Any]:
        kept = {name: getattr(self, name) for name in ("method", "optimal", "symbol", "order")}
        return kept | {"point": put(self.point, values), "small": put(self.small, values)}

    def _outside(self, condition: sp.Rel, problem: Any, values: Mapping) -> Any:
        raise NoSolution(
            f"The condition {condition} of this expansion fails. Give the problem these values "
            "first, and then expand its equations."
        )

    def _fields(self) -> dict[str, list[sp.Expr]]:
        fields = {name: value for name, (value,) in super()._fields().items()}
        return by_rising_power(fields, self.small, self.order)

    def __repr__(self) -> str:
        return shown(self, self._fields()) + self._provided()


def expand_solution(
    equations: RegressionEquations, symbol: Any, point: Any, order: Any, near: Any = None
) -> SeriesSolution:
    """What the regression's `series` gives."""
    return _Expanding(equations, symbol, point, order, near).result()


class _Expanding(Expanding):
    """The regression has its own solver, more fields than unknowns, and at times a formula."""

    solves_alone = True

    @property
    def parts(self) -> tuple:
        return self.equations.problem, self.equations.loss, self.equations.penalty

    @cached_property
    def closed_form(self) -> Any:
        problem, loss, penalty = self.parts
        if not any(equation.has(sp.Integral, Average) for equation in self.equations):
            with suppress(NoClosedForm):
                return problem.solve(loss, penalty) if loss else optimal_in_symbols(problem)
        return None

    def parameters(self) -> list[sp.Symbol]:
        given = [item for part in self.parts if part for item in part._free]
        names = Formulas(given).names
        return list(dict.fromkeys(names.get(s, s) for item in given for s in item.free_symbols))

    def conditions(self) -> list[sp.Rel]:
        own = [c for c in self.equations.conditions if not c.has(self.symbol)]
        moving = (self.closed_form or self.equations).conditions
        return own + [c for c in moving if c.has(self.symbol)]

    def conditions_in(self, ar: Formulas) -> Sequence[sp.Rel]:
        return conditions_of(ar)

    def shared_conditions(self, shared: list[sp.Rel]) -> list[sp.Rel]:
        return list(distinct(*self.equations.conditions, *shared))

    def terms(self, ar: Formulas, path: Series) -> tuple[list[dict], sp.Symbol]:
        if not self.closed_form:
            return super().terms(ar, path)
        expander, fields = self.expander(ar, path), self.closed_form.to_dict().values()
        return [expander.below(f, self.order) for f in fields if f is not None], expander.log

    def solve(self, values: dict, near: Any, digits: int | None) -> Sequence:
        problem, loss, penalty = substitute(self.parts, {s.name: v for s, v in values.items()})
        try:
            found = problem.solve(loss, penalty, digits=digits)
        except (AccuracyError, NoSolution):
            raise NoClosedForm("The solver finds no solution very near that point.") from None
        return [getattr(found, u.name.replace("hat", "")) for u in self.equations.unknowns]

    def formulas(self) -> list[sp.Expr]:
        """The fields of a solution in terms of the unknowns."""
        (problem, loss, _), unknowns = self.parts, self.equations.unknowns
        if not loss:
            raise NoClosedForm("The optimal estimator is expanded only where it has a formula.")
        free = problem._free + loss._free
        q_s, q_d, rho, sigma = (
            unknowns if len(unknowns) == 4 else [u for u in unknowns for _ in "sd"]
        )

        def fields(ar: Formulas) -> list:
            notation, noise = Notation(free), problem.noise.bind(ar)
            errors = Channel(noise, q_s, notation).averages(loss.bind(ar), ("error", "power"), rho)
            prior: BoundLaw | None = problem.signal and problem.signal.bind(ar)
            return completed(
                [q_s, q_d, rho, sigma, *map(notation.written_out, errors)], noise, prior
            )

        return next(derive(fields, free + list(self.equations.conditions)))[0]

    def assembled(self, fields: list[sp.Expr], **context: Any) -> SeriesSolution:
        problem, loss, penalty = self.parts
        if self.closed_form:
            loss, penalty = self.closed_form.loss, self.closed_form.penalty
        conditions, optimal = context.pop("conditions"), self.equations.loss is None
        return SeriesSolution(
            fields, conditions, problem, loss, penalty, method="series", optimal=optimal, **context
        )
