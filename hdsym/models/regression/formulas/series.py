"""Expansions of the solution of the mean-field equations in one parameter."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import sympy as sp

from hdsym.equations.display import wrapped
from hdsym.equations.notation import settled, shortest
from hdsym.errors import InvalidInput, NoClosedForm, NoSolution
from hdsym.models.regression.formulas.ansatz import Ansatz, assume
from hdsym.models.regression.formulas.closed_form import optimal_in_symbols
from hdsym.models.regression.formulas.conditions import conditions_of, distinct
from hdsym.models.regression.formulas.equations import RegressionEquations
from hdsym.models.regression.formulas.formula_solution import FormulaSolution, put
from hdsym.numeric.answer import derive
from hdsym.numeric.arithmetic import Formulas
from hdsym.numeric.inputs import EXTENDED, Range, exact, read
from hdsym.symbolic import calculus
from hdsym.symbolic.deadline import within
from hdsym.symbolic.puiseux import Expander, Series

MAX_ORDER = 12
SECONDS = 60  # of work, which `within` counts in calls and not by a clock
_ORDERS = Range(-MAX_ORDER, MAX_ORDER, (-MAX_ORDER, MAX_ORDER), f"between ±{MAX_ORDER}")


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
        base, direction = self.small.as_base_exp()
        return {
            name: [
                *sorted(
                    sp.Add.make_args(value),
                    key=lambda t: direction * t.as_powers_dict().get(base, 0),
                ),
                sp.Function("O")(self.remainder),
            ]
            for name, (value,) in super()._fields().items()
        }

    def __repr__(self) -> str:
        rows = (
            wrapped(f"  {name:<12} = {' + '.join(map(str, terms))}".replace("+ -", "- "))
            for name, terms in self._fields().items()
        )
        return "\n".join([f"Series as {self.symbol} -> {self.point}:", *rows]) + self._provided()


def expand_solution(
    equations: RegressionEquations, symbol: Any, point: Any, order: Any
) -> SeriesSolution:
    """What `Equations.series` gives."""
    given = [
        i for o in (equations.problem, equations.loss, equations.penalty) if o for i in o._free
    ]
    names = Formulas(given).names
    own = {s.name: names.get(s, s) for item in given for s in item.free_symbols}
    if not isinstance(symbol, str | sp.Symbol) or str(symbol) not in own:
        raise InvalidInput(
            f"{symbol} is not a parameter of these equations. "
            + (f"Expand in one of {', '.join(sorted(own))}." if own else "Make one a sympy symbol.")
        )
    symbol = own.pop(str(symbol))
    point, order = read(point, "point", EXTENDED, []), read(order, "order", _ORDERS, [])
    if hasattr(point, "shape") or hasattr(order, "shape") or not exact(order).is_Rational:
        raise InvalidInput("A series takes one point, and an order that is a rational number.")
    point = put(exact(point), own)
    if not point.free_symbols <= set(own.values()):
        raise InvalidInput(f"The point {point} may hold no symbols but the other parameters.")
    problem = _Problem(equations, symbol, point, exact(order), list(own.values()))
    try:
        solution = within(SECONDS, problem.solved)
        if solution is None:
            raise NoClosedForm(
                "None was found within the limit of work. Try a lower order, or fewer symbols."
            )
    except NoClosedForm as error:
        raise NoClosedForm(
            f"The solution has no power series in closed form as {symbol} -> {point}. {error} "
            "Call .solve(...) with numbers near that point."
        ) from None
    return solution


class _Problem:
    """One request for a series."""

    def __init__(
        self,
        equations: RegressionEquations,
        symbol: sp.Symbol,
        point: sp.Expr,
        order: Any,
        others: list,
    ) -> None:
        self.equations, self.symbol, self.point, self.order = equations, symbol, point, order
        self.free = others + [c for c in equations.conditions if not c.has(symbol)]
        self.parts = equations.problem, equations.loss, equations.penalty
        self.formulas: Any = None

    def solved(self) -> SeriesSolution:
        problem, loss, penalty = self.parts
        if any(equation.has(sp.Integral) for equation in self.equations):
            raise NoClosedForm("The equations hold integrals that have no formula.")
        with suppress(NoClosedForm):
            self.formulas = (
                problem.solve(loss=loss, penalty=penalty) if loss else optimal_in_symbols(problem)
            )
            loss, penalty = self.formulas.loss, self.formulas.penalty
        regimes = [(result, conditions_of(ar)) for result, ar in derive(self._regime, self.free)]
        small = regimes[0][0][1]
        shared = [c for c in regimes[0][1] if all(c in conditions for _, conditions in regimes)]
        shared = list(distinct(*self.equations.conditions, *shared))
        cases = [sp.And(*(c for c in conditions if c not in shared)) for _, conditions in regimes]
        columns = zip(*(fields for (fields, _), _ in regimes), strict=True)
        values = [
            column[0] if len(set(column)) == 1 else sp.Piecewise(*zip(column, cases, strict=True))
            for column in columns
        ]
        return SeriesSolution(
            values,
            [c for c in (*shared, sp.Or(*cases)) if c is not sp.true],
            problem,
            loss,
            penalty,
            method="series",
            optimal=self.equations.loss is None,
            symbol=self.symbol,
            point=self.point,
            order=self.order,
            small=small,
        )

    def _regime(self, ar: Formulas) -> tuple[list[sp.Expr], sp.Expr]:
        """The expansions for parameters like the witness, and the small quantity in them."""
        path, small = self._approach(ar)
        if self.formulas:
            expander = Expander({self.symbol: path}, ar.witness, lambda c: assume(ar, c))
            fields = [v for v in self.formulas.to_dict().values() if v is not None]
            series = [expander.below(field, self.order) for field in fields]
        else:
            series = Ansatz(self, ar, path).fields()
        base, direction = small.as_base_exp()
        return [
            sp.Add(*(_short(c, ar.witness, base ** (direction * e)) for e, c in terms.items()))
            for terms in series
        ], small

    def _approach(self, ar: Formulas) -> tuple[Series, sp.Expr]:
        """The parameter as a series in t: from above, unless only the other side is allowed."""
        symbol, point = self.symbol, self.point
        conditions = [c for c in (self.formulas or self.equations).conditions if c.has(symbol)]
        for side in [sp.sign(point)] if point.is_infinite else [sp.S.One, sp.S.NegativeOne]:
            if point.is_infinite:
                path, small = Series({sp.S.NegativeOne: side}), sp.Pow(side * symbol, -1)
            else:
                path = Series(
                    {e: c for e, c in {sp.S.Zero: point, sp.S.One: side}.items() if c != 0}
                )
                small = side * (symbol - point)
            expander = Expander({symbol: path}, ar.witness, lambda c: assume(ar, c))
            gaps = [c.gts - c.lts for c in conditions if not c.is_Equality]
            gaps += [s for s in (symbol, -symbol) if s.is_nonnegative]
            if all(expander.sign(expander.first(gap)[1]) > 0 for gap in gaps):
                return path, small
        raise NoSolution(
            f"There is no solution as {symbol} -> {point}: it needs "
            f"{', '.join(map(str, conditions or ['the sign that the symbol has']))}. "
            "Expand at another point."
        )


def _short(coefficient: sp.Expr, witness: dict, power: sp.Expr) -> sp.Expr:
    """A term as a product, with each sum in it turned so that it is positive."""
    factors: list[sp.Expr] = []
    for base, exponent in (f.as_base_exp() for f in sp.Mul.make_args(sp.factor(coefficient))):
        if base.is_Add and exponent.is_Integer and base.xreplace(witness).is_negative:
            base, factors = -base, [*factors, sp.S.NegativeOne**exponent]
        factors.append((calculus.collect(base, shortest) if base.is_Add else base) ** exponent)
    return settled(sp.Mul(*factors, power))
