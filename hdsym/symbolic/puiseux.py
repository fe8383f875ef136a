"""Formulas expanded in rational powers of a small positive t, its logarithm, and exponentials.

sympy's own series cannot be told the signs of coefficients, and is too slow for nested roots.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache, reduce
from itertools import count
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.logic.boolalg import BooleanAtom

from hdsym.errors import NoClosedForm
from hdsym.symbolic import asymptotes
from hdsym.symbolic.monomials import multiplied_out
from hdsym.symbolic.powers import FAST, NotReal, Powers, Series, TooShort, constant
from hdsym.symbolic.special import OwenT, Phi

__all__ = ["Expander", "Series"]

_MAX_LIMIT = 40
_ZERO = sp.S.Zero
_STEPS = sp.floor | sp.ceiling | sp.frac | sp.Mod  # sympy's derivatives do not show their jumps


@lru_cache
def _slot(index: int) -> sp.Dummy:
    """The stand-in for one argument of a function."""
    return sp.Dummy("z", real=True)


@lru_cache(maxsize=4096)
def _taylor_coefficient(f: sp.Expr, z: sp.Symbol, n: int) -> sp.Expr:
    return multiplied_out(_taylor_coefficient(f, z, n - 1).diff(z) / n, z) if n else f


class Expander(Powers):
    """Expands formulas in symbols that stand for series: `table` has the series of each."""

    def __init__(self, table: dict, witness: dict, assume: Callable[[sp.Rel], None]) -> None:
        super().__init__(witness, assume)
        self.table = {s: self.sum(series) for s, series in table.items()}
        self.known: dict[sp.Expr, Series] = {}

    def below(self, expr: sp.Expr, order: Any) -> dict[sp.Expr, sp.Expr]:
        """The terms with powers below `order`. What is exponentially small is left out."""
        series = self.until(expr, lambda s: self.shortfall(s, sp.S(order)))
        if any(e.has(FAST) and self.compare(e, _ZERO) < 0 for e in series.terms):
            raise NoClosedForm("A term grows faster than any power.")
        return self.gathered(series.terms.items(), sp.S(order)).terms

    def first(self, expr: sp.Expr) -> tuple[Any, sp.Expr]:
        """The leading power and its coefficient: oo and 0 if it is beyond all orders."""

        def is_faint(series: Series) -> bool:
            return series.lowest.has(FAST) and self.compare(series.lowest, _ZERO) > 0

        series = self.trimmed(
            self.until(expr, lambda s: 0 if is_faint(s) else self._lacks_first(s))
        )
        if is_faint(series) or not series.terms:
            return sp.oo, _ZERO
        if series.lowest.has(FAST):
            raise NoClosedForm("A term grows faster than any power.")
        return series.lowest, series.terms[series.lowest]

    def dominant(self, expr: sp.Expr) -> tuple[Any, sp.Expr]:
        """The leading exponent and its coefficient, even if it is exponentially large or small."""
        series = self.trimmed(self.until(expr, self._lacks_first))
        return series.lowest, series.terms.get(series.lowest, _ZERO)

    def _lacks_first(self, series: Series) -> int:
        return int(not self.trimmed(series).terms and series.order is not sp.oo)

    def shortfall(self, series: Series, order: sp.Expr) -> Any:
        """By how much the limit should rise for the series to reach that order."""
        if self.compare(series.order, order) >= 0:
            return 0
        return gap if (gap := sp.expand(order - series.order)).is_Rational else 1

    def until(self, expr: sp.Expr, missing: Callable[[Series], Any]) -> Series:
        """The series, worked out further and further until nothing is `missing` of it."""
        while self.limit <= _MAX_LIMIT:
            try:
                series = self.expand(expr)
                more, reached = missing(series), series.order
            except TooShort as short:
                more, reached = 1, short.order
            if more <= 0:
                return series
            self.limit, self.known = self.limit + more, {}
            self.depth += not reached.is_Number
        raise NoClosedForm(f"Its terms cancel up to the power {_MAX_LIMIT}.")

    def is_constant(self, expr: sp.Basic) -> bool:
        return not expr.free_symbols & self.table.keys()

    def enters_function(self, argument: Series) -> None:
        """Told of each argument of a function that behaves differently when that is large."""

    def expand(self, expr: sp.Expr) -> Series:
        """The series as far as the present limit takes it. It may raise TooShort."""
        if expr in self.table:
            return self.table[expr]
        if expr not in self.known:
            self.known[expr] = constant(expr) if self.is_constant(expr) else self.compound(expr)
        return self.known[expr]

    def compound(self, expr: sp.Expr) -> Series:
        """The series of one operation, from those of its arguments."""
        first = expr.args[0]
        match expr:
            case sp.Add():
                return self.sum(*map(self.expand, expr.args))
            case sp.Mul():
                return self._product(expr)
            case sp.Pow() if not expr.exp.free_symbols & self.table.keys():
                return self.power(self.expand(expr.base), expr.exp)
            case sp.Pow():
                logarithm = self.logarithm(self.expand(expr.base))
                return self.exponential(
                    self._argument(self.times(self.expand(expr.exp), logarithm))
                )
            case sp.exp():
                return self.exponential(self._argument(self.expand(first)))
            case sp.log():
                return self.logarithm(self.expand(first))
            case sp.Max() | sp.Min():
                rest = expr.func(*expr.args[1:])
                wins = (self._side(first - rest) > 0) == isinstance(expr, sp.Max)
                return self.expand(first if wins else rest)
            case sp.Abs():
                return self.times(constant(self._side(first)), self.expand(first))
            case sp.sign() | sp.Heaviside() | sp.DiracDelta():
                return constant(expr.func(self._side(first), *expr.args[1:]))
            case sp.Piecewise():
                for value, condition in expr.args:
                    if self._holds(condition):
                        return self.expand(value)
                raise NotReal("None of its cases applies.")
            case asymptotes.Remainder():
                return Series({}, self.leading(self.expand(first)).lowest)
            case sp.Derivative() if all(isinstance(a, sp.Symbol) for a in first.args):
                table = {s: _slot(i) for i, s in enumerate(first.args)}
                return self._analytic(expr.xreplace(table), first.args)
            case sp.Subs() if not first.free_symbols - set(expr.variables) & self.table.keys():
                table = {s: _slot(i) for i, s in enumerate(expr.variables)}
                return self._analytic(first.xreplace(table), expr.point)
            case sp.Function() if not isinstance(expr, _STEPS):
                return self._function(expr)
        raise NoClosedForm(f"{expr.func.__name__} is not expanded in powers.")

    def _product(self, expr: sp.Expr) -> Series:
        """A step that is off comes first: the other factors may have no value there."""
        steps = [f for f in expr.args if isinstance(f, sp.Heaviside | sp.Piecewise)]
        if any(self.expand(step) == constant(0) for step in steps):
            return constant(0)
        return reduce(self.times, map(self.expand, expr.args))

    def _side(self, expr: sp.Expr) -> int:
        return int(sp.sign(expr)) if expr.is_infinite else self.direction(self.expand(expr))

    def _holds(self, condition: sp.Basic) -> bool:
        if isinstance(condition, BooleanAtom):
            return bool(condition)
        if isinstance(condition, sp.Rel):
            return bool(condition.func(self._side(condition.lhs - condition.rhs), 0))
        return bool(condition.func(*map(self._holds, condition.args)))

    def _argument(self, series: Series) -> Series:
        series = self.trimmed(series)
        if not series.terms and self.compare(series.order, _ZERO) <= 0:
            raise TooShort(series.order)
        self.enters_function(series)
        return series

    def _function(self, node: sp.Expr) -> Series:
        if (simpler := asymptotes.in_simpler_functions(node)) is not None:
            return self.expand(simpler)
        arguments = [self._argument(self.expand(arg)) for arg in node.args]
        large = [self.compare(series.lowest, _ZERO) < 0 for series in arguments]
        if isinstance(node, OwenT) and large[1]:
            return self.expand(asymptotes.owen_reflected(node, self.direction(arguments[1])))
        if large[0] and not any(large[1:]):
            lowest = arguments[0].lowest  # the series go in 1/z², and must reach the limit
            length = sp.ceiling(self.limit / (-2 * lowest)) if lowest.is_Rational else self.depth
            side = self.direction(arguments[0])
            is_bounded_only = not self.depth and isinstance(node, Phi | OwenT)  # as their φ is
            return self.expand(asymptotes.far_out(node, side, 0 if is_bounded_only else length + 1))
        centre = arguments[0].terms.get(_ZERO, _ZERO)
        if node.func in asymptotes.SINGULAR_WHERE:
            room = self.leading(self.expand(asymptotes.SINGULAR_WHERE[node.func](node.args[0])))
            if self.direction(room) < 0:
                raise NotReal(f"The argument of {node.func.__name__} is outside its range.")
            if room.lowest != 0:
                return self.expand(asymptotes.at_branch_point(node, self.sign(centre)))
        if isinstance(node, sp.gamma | sp.loggamma) and centre.is_Integer and centre <= 0:
            return self.expand(asymptotes.one_step_up(node))
        return self._analytic(node.func(*map(_slot, range(len(node.args)))), node.args)

    def _analytic(self, f: sp.Expr, arguments: tuple[sp.Expr, ...]) -> Series:
        """Taylor's series of an f whose slots take these arguments."""
        centres, smalls = {}, {}
        for index, argument in enumerate(arguments):
            series = self._argument(self.expand(argument))
            centre = series.terms.get(_ZERO, _ZERO)
            if self.compare(series.lowest, _ZERO) < 0 or centre.has(self.log):
                raise NoClosedForm(f"{argument} grows, and {f.func.__name__} is not known there.")
            centres[_slot(index)] = sp.factor(centre)
            small = {e: c for e, c in series.terms.items() if e != 0}
            smalls[_slot(index)] = Series(small, series.order)

        def along(g: sp.Expr, slots: list[sp.Symbol]) -> Series:
            if not slots:
                return constant(_value_at(g, centres))
            steps: Iterator[sp.Expr] = (_taylor_coefficient(g, slots[0], n) for n in count())
            return self.taylor((along(step, slots[1:]) for step in steps), smalls[slots[0]])

        return along(f, list(centres))


def _value_at(derivative: sp.Expr, centres: dict[sp.Symbol, sp.Expr]) -> sp.Expr:
    if derivative.has(AppliedUndef):
        return derivative.subs(centres, simultaneous=False)
    value = derivative.xreplace(centres)
    if value.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.Derivative):
        raise NoClosedForm(
            f"A function has no Taylor series at {', '.join(map(str, centres.values()))}."
        )
    return value
