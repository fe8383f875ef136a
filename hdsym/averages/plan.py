"""Expressions with averages, compiled for numbers. New values need no sympy.

The exception is a value at which an expression changes its nature: a variance of 0, or a step that
is hit exactly. There the exact values are put in, and what is left is compiled anew.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp

from hdsym.averages.closed import closed
from hdsym.averages.counts import Counts, CountSums
from hdsym.averages.evaluator import Evaluator, Values
from hdsym.averages.integral import Integrals
from hdsym.averages.lowering import Table, dimensions, is_sum, lowered
from hdsym.averages.node import Average
from hdsym.averages.solved import by_formulas
from hdsym.averages.stein import stein
from hdsym.errors import InvalidInput
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.inputs import exact
from hdsym.numeric.kernel import Kernel
from hdsym.plain import stacked
from hdsym.symbolic.huge_powers import power
from hdsym.symbolic.switches import STEPS, gaps_of, outside_averages

MAX_DIMENSIONS = 3  # integrals inside each other; each costs a hundred times the work or more
_ROWS_AT_A_TIME = 2**14  # of a table, times the number of points

Results = tuple[list, list]


class Formula(Evaluator):
    """Lowered expressions: their averages are done first, and a kernel does the rest."""

    def __init__(self, outputs: Sequence[sp.Expr]) -> None:
        outputs = [by_formulas(output, everywhere=False) for output in outputs]
        nodes = (
            e for output in outputs for e in outside_averages(output) if isinstance(e, Average)
        )
        alike: dict[tuple, dict[Average, sp.Symbol]] = defaultdict(dict)
        for node in nodes:
            alike[node.variables, node.measure].setdefault(node, sp.Dummy(real=True))
        self.averages = [_evaluator(list(group)) for group in alike.values()]
        stand_ins = {node: dummy for group in alike.values() for node, dummy in group.items()}
        plain = [output.xreplace(stand_ins) for output in outputs]
        symbols = set().union(*(output.free_symbols for output in plain)) - {*stand_ins.values()}
        self.symbols, self.count = list(sp.ordered(symbols)), len(plain)
        self.kernel = Kernel([*self.symbols, *stand_ins.values()], plain, inexact=len(stand_ins))

    def __call__(self, ar: Arithmetic, values: Values) -> Results:
        eps, inner, slips = ar.kit.eps, [], []
        for average in self.averages:
            rows, bounds = average(ar, values)
            inner.extend(rows)
            slips.extend(bounds)
        arguments = [values[s] for s in self.symbols] + inner + [slip / eps for slip in slips]
        results = self.kernel.bounded(ar.kit, arguments)
        outputs, errors = list(results[: self.count]), [eps * e for e in results[self.count :]]
        if not all(map(_is_finite, inner)):
            errors = _beside_infinities(outputs, errors, inner, slips)
        return outputs, errors

    def roughly(self, ar: Arithmetic, values: Values) -> Any:
        arguments = [values[s] for s in self.symbols]
        for average in self.averages:
            arguments.extend(average.roughly(ar, values))
        return self.kernel.bounded(ar.kit, arguments, False)


def _evaluator(nodes: list[Average]) -> Evaluator:
    """For averages over the same variable and law."""
    if isinstance(nodes[0].measure.law, Counts):
        return CountSums(nodes, compiled)
    return Sums(nodes) if is_sum(nodes[0].measure) else Integrals(nodes, compiled)


def _is_finite(value: Any) -> bool:
    finite = abs(value) < math.inf
    return finite.all() if isinstance(value, np.ndarray) else finite


def _beside_infinities(outputs: list, errors: list, inner: list, slips: list) -> list:
    """What is infinite, or ∞ − ∞, because an average diverges is exactly so."""
    diverges: Any = False
    sound: Any = True
    for value, slip in zip(inner, slips, strict=True):
        diverges, sound = (
            diverges | np.logical_not(abs(value) < math.inf),
            sound & (slip < math.inf),
        )
    pairs = zip(outputs, errors, strict=True)
    return [
        np.where(diverges & sound & np.logical_not(abs(v) < math.inf), 0, e)[()] for v, e in pairs
    ]


@lru_cache(maxsize=1024)
def _compiled(outputs: tuple[sp.Expr, ...]) -> Formula:
    return Formula(outputs)


def compiled(outputs: Sequence[sp.Expr]) -> Formula:
    return _compiled(tuple(map(sp.S, outputs)))


class Sums(Evaluator):
    """Averages over the same samples, or sums over the same table."""

    def __init__(self, nodes: Sequence[Average]) -> None:
        self.variables, self.measure = nodes[0].variables, nodes[0].measure
        self.symbols = set().union(*(node.free_symbols for node in nodes))
        self.rows = [node.function for node in nodes]
        self.terms, self.guards = compiled(self.rows), Guards(self.rows)

    def _columns(self, ar: Arithmetic, given: Values) -> tuple[list[np.ndarray], int]:
        """The values of each variable along the last axis, and what to divide the sum by."""
        if not isinstance(self.measure.law, Table):
            samples = self.measure.part.location.numbers(ar.kit)  # type: ignore[union-attr]
            return [samples], len(samples)
        columns = zip(*self.measure.law.rows, strict=True)
        entries = (np.broadcast_arrays(*map(ar.vector, compiled(c)(ar, given)[0])) for c in columns)
        return [np.stack(column, axis=-1) for column in entries], 1

    def _exact_row(self, index: int) -> Sequence[sp.Expr]:
        if isinstance(self.measure.law, Table):
            return self.measure.law.rows[index]
        return [exact(self.measure.part.location.values[index])]  # type: ignore[union-attr]

    def __call__(self, ar: Arithmetic, values: Values) -> Results:
        given = {symbol: values[symbol] for symbol in self.symbols}
        columns, divisor = self._columns(ar, given)
        shape = np.broadcast_shapes(*map(np.shape, given.values()))
        given = {s: v[..., None] if isinstance(v, np.ndarray) else v for s, v in given.items()}
        length, step = columns[0].shape[-1], max(1, _ROWS_AT_A_TIME // math.prod(shape))
        parts = []
        for start in range(0, length, step):
            some = [column[..., start : start + step] for column in columns]
            at = given | dict(zip(self.variables, some, strict=True))
            size = *shape, some[0].shape[-1]
            table = np.array([stacked(rows, size, ar.kit.dtype) for rows in self.terms(ar, at)])
            table[1] = np.where(self.guards.clear(ar, at), table[1], math.inf)
            if not self.symbols:  # no rounded parameter is left, so a row can be done exactly
                for i in np.flatnonzero(~(table[1] < math.inf).all(axis=0)).tolist():
                    row = dict(zip(self.variables, self._exact_row(start + i), strict=True))
                    table[:, :, i] = compiled(_settled(tuple(self.rows), tuple(row.items())))(
                        ar, {}
                    )
            # numpy adds floats pairwise, and other numbers in turn
            table[1] += abs(table[0]) * (ar.kit.eps * (32 if ar.kit.tiny else length))
            parts.append(table.sum(axis=-1))
        total = np.stack(parts, axis=-1).sum(axis=-1) / divisor
        return list(total[0]), list(np.where(abs(total[0]) < math.inf, total[1], 0 * total[1] + 0))


class Guards:
    """Whether the parameters are clear of every place where some expressions change their nature.

    Those are the steps that no variable of an integral runs across, and the ends of the `ranges`.
    """

    def __init__(self, outputs: Sequence[sp.Expr], ranges: Sequence[sp.Expr] = ()) -> None:
        switches = (e for output in outputs for e in _constant_parts(by_formulas(output)))
        steps = [gaps_of(e)[0] for e in switches if isinstance(e, STEPS | sp.DiracDelta)]
        self.steps = [
            g for g in dict.fromkeys(steps) if g.free_symbols and not g.has(sp.oo, -sp.oo)
        ]
        self.ranges = list(ranges)

    @cached_property
    def _formula(self) -> Formula:
        return compiled([*self.steps, *self.ranges])

    def _gaps(self, ar: Arithmetic, values: Values) -> tuple[list, list]:
        """The value and the error of each step's gap, and of each range's."""
        if not (self.steps or self.ranges):
            return [], []
        gaps = list(zip(*self._formula(ar, values), strict=True))
        return gaps[: len(self.steps)], gaps[len(self.steps) :]

    def clear(self, ar: Arithmetic, values: Values) -> Any:
        clear: Any = True
        steps, ranges = self._gaps(ar, values)
        for gap, error in steps:  # nan is in a branch not taken
            clear = clear & ((abs(gap) > error) | (error == 0) | (gap != gap))
        for gap, error in ranges:
            clear = clear & (gap >= error)
        return clear

    def outside(self, ar: Arithmetic, values: Values) -> Any:
        """Where the parameters are surely out of range."""
        outside: Any = False
        for gap, error in self._gaps(ar, values)[1]:
            outside = outside | (gap < -error)
        return outside


def _constant_parts(expr: sp.Basic, hidden: frozenset = frozenset()) -> Iterator[sp.Basic]:
    """The nodes that hold no variable of an average around them."""
    if hidden.isdisjoint(expr.free_symbols):
        yield expr
    for arg in expr.args:
        yield from _constant_parts(arg, hidden.union(getattr(expr, "bound_symbols", ())))


def _ranges(expr: sp.Expr) -> Iterator[sp.Expr]:
    """What must not be negative: for an average's law to exist, or its integrand to be real.

    A closed form may well have a value elsewhere, which would mean nothing.
    """
    free = expr.free_symbols
    for node in expr.atoms(Average, sp.Integral):
        gaps = [c.gts - c.lts for c in node.measure.conditions] if isinstance(node, Average) else []
        for e in _constant_parts(node):
            if isinstance(e, sp.log) or (e.is_Pow and not e.exp.is_integer):
                gaps.append(e.args[0])
        yield from (
            g for g in gaps if g.free_symbols and g.free_symbols <= free and not g.has(Average)
        )


class Plan:
    """Any expressions, ready for numbers. `method` may force closed forms or quadrature."""

    def __init__(self, outputs: tuple[sp.Expr, ...], method: str | None = None) -> None:
        self.outputs, self.method = outputs, method
        self.symbols = list(sp.ordered(set().union(*(e.free_symbols for e in outputs))))
        forms = map(closed, outputs) if method == "formula" else outputs
        self.lowered = [lowered(form, method != "quadrature") for form in forms]
        self.dimensions = max(dimensions(by_formulas(output)) for output in self.lowered)
        if self.dimensions > MAX_DIMENSIONS:
            raise InvalidInput(
                f"This needs {self.dimensions} integrals inside each other, and hdsym does "
                f"{MAX_DIMENSIONS}. Write it in fewer combinations of its variables, or sample it."
            )
        self.formula = compiled(self.lowered)

    @cached_property
    def guards(self) -> Guards:
        ranges = dict.fromkeys(gap for output in self.outputs for gap in _ranges(output))
        return Guards(self.lowered, list(ranges))

    def nowhere(self, ar: Arithmetic) -> Results:
        """No value, for each output."""
        return tuple([ar.kit.number(v)] * len(self.outputs) for v in (math.nan, math.inf))  # type: ignore[return-value]

    def generic(self, ar: Arithmetic, values: Values) -> Results:
        """Values and errors, for arrays too. The error is not finite at a special case."""
        if ar.sweep:
            ar = ar.at(None)
        clear = self.guards.clear(ar, values)
        if clear is True or clear is np.True_:
            return self.formula(ar, values)
        if not np.any(clear):
            return self.nowhere(ar)
        outputs, errors = self.formula(ar, values)
        return outputs, [np.where(clear, error, math.inf)[()] for error in errors]

    def at(self, table: dict[sp.Symbol, sp.Expr]) -> "Plan":
        """The plan that is left when some symbols have exact values."""
        return planned(_settled(self.outputs, tuple(table.items())), self.method)


planned = lru_cache(maxsize=512)(Plan)


@lru_cache(maxsize=512)
def _settled(outputs: tuple[sp.Expr, ...], table: tuple) -> tuple[sp.Expr, ...]:
    return tuple(at_values(output, dict(table)) for output in outputs)


def at_values(expr: sp.Expr, table: dict[sp.Symbol, sp.Expr]) -> sp.Expr:
    """An expression at exact values. Where it is 0/0 as written, Stein's lemma may mend it."""
    for form in (lambda: expr, lambda: stein(expr)):
        with suppress(TypeError):  # a comparison with nan
            result = _substituted(form(), table)
            numbers = (e for e in sp.preorder_traversal(result) if getattr(e, "is_number", False))
            if not any(
                e is sp.nan or e.is_extended_real is False or e.has(sp.DiracDelta) for e in numbers
            ):
                return result
    values = ", ".join(f"{s} = {v}" for s, v in table.items() if not s.name.startswith("<"))
    raise InvalidInput(
        f"The expression has no real value at {values or 'an atom of its law'}: it divides by "
        "zero, or takes a root or a logarithm of a negative number. Give other values, or define "
        "it there with Piecewise."
    )


def _substituted(expr: sp.Basic, table: dict[sp.Symbol, sp.Expr]) -> sp.Basic:
    """As xreplace, but a Piecewise leaves the branches alone that it does not take."""
    if not expr.free_symbols & table.keys():
        return expr
    if isinstance(expr, sp.Piecewise):
        pairs = []
        for value, condition in expr.args:
            if (when := _substituted(condition, table)) is not sp.false:
                pairs.append((_substituted(value, table), when))
            if when is sp.true:
                break
        return sp.Piecewise(*pairs) if pairs else sp.nan
    if isinstance(expr, Average | sp.Integral) and table.keys() & set(expr.variables):
        return expr.subs(table)
    build = power if expr.is_Pow else expr.func
    return table[expr] if expr in table else build(*(_substituted(a, table) for a in expr.args))
