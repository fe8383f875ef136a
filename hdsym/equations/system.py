"""Residuals in unknowns, compiled with their Jacobian for the solvers."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import sympy as sp

from hdsym.averages.closed import closed
from hdsym.averages.derivative import derivative
from hdsym.averages.evaluate import plan_for
from hdsym.averages.node import Average
from hdsym.averages.plan import Plan, at_values
from hdsym.averages.shapes import as_exact
from hdsym.averages.stein import stein
from hdsym.errors import InvalidInput
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.inputs import Value, exact
from hdsym.numeric.kits import Kit
from hdsym.plain import stacked
from hdsym.solvers.direct import Sloped
from hdsym.solvers.newton import Box, Function, Linearised
from hdsym.symbolic.deadline import within

Given = Mapping[sp.Symbol, Value]  # the parameters, as the user gave them
Ends = tuple[sp.Expr, sp.Expr]

_CANCELLED_FORMULAS, _CANCELLED_INTEGRALS = 1000, 100  # digits that take a fraction of a second
_SIMPLIFYING = 0.5  # seconds: sympy may expand exp(500) as a polynomial, and never return


@lru_cache(maxsize=4096)
def slope(expr: sp.Expr, symbol: sp.Symbol) -> sp.Expr:
    """The derivative in the form that stays finite where a variance vanishes."""
    return stein(derivative(expr, symbol))


@lru_cache(maxsize=1024)
def with_slopes(outputs: tuple[sp.Expr, ...], symbols: tuple[sp.Symbol, ...]) -> Plan:
    """The plan of some expressions, followed by the derivatives of each by the symbols."""
    return plan_for((*outputs, *(slope(e, s) for e in outputs for s in symbols)), None)


@dataclass(frozen=True)
class System:
    """Residuals that are to vanish, at unknowns within their ranges.

    There may be more residuals than unknowns, if they agree. Only the first `wanted` unknowns need
    every digit; the others are aids, such as the entries of a null vector.
    """

    residuals: tuple[sp.Expr, ...]
    unknowns: tuple[sp.Symbol, ...]
    ranges: tuple[Ends, ...]
    wanted: int | None = None

    def box(self, ar: Arithmetic, given: Given) -> Box:
        """The ranges in numbers, as arrays [point of a sweep, unknown] or [unknown]."""
        if not self._has_moving_ends:
            return _fixed_box(ar.kit, self.ranges)
        columns = []
        for end in (end for ends in zip(*self.ranges, strict=True) for end in ends):
            numbers = {s: ar.number(given[s]) for s in end.free_symbols}
            moving = numbers and plan_for((end,), None).generic(ar, numbers)[0]
            columns.append(moving[0] if moving else ar.kit.number(end))
        table = ar.vector(np.broadcast_arrays(*columns) if ar.sweep else columns).T
        return Box(table[..., : len(self.unknowns)], table[..., len(self.unknowns) :])

    @cached_property
    def _has_moving_ends(self) -> bool:
        return any(end.free_symbols for ends in self.ranges for end in ends)

    @cached_property
    def plain_ends(self) -> tuple[frozenset[float], ...]:
        """For each unknown, 0 and those ends that are numbers: where it may have to be pinned."""
        return tuple(
            frozenset([0, *(float(e) for e in ends if e.is_number)]) for ends in self.ranges
        )

    def function(self, given: Given) -> Function:
        """The residuals and their Jacobian at these parameters."""
        return linearisation(self.residuals, self.unknowns, given)

    def in_floats(self, ar: Arithmetic, given: Given) -> Callable[..., Sloped]:
        """The same on a float or an array for each unknown, with errors if it is `checked`."""
        plan, count = with_slopes(self.residuals, self.unknowns), len(self.residuals)
        numbers, size = {s: ar.number(value) for s, value in given.items()}, len(self.unknowns)

        ar = ar.at(None) if ar.sweep else ar

        def function(point: Sequence, checked: bool = False) -> Sloped:
            numbers.update(zip(self.unknowns, point, strict=True))
            rows, errors = (
                plan.generic(ar, numbers) if checked else (plan.formula.roughly(ar, numbers), [])
            )
            return Sloped(
                rows[:count],
                errors[:count],
                [rows[i : i + size] for i in range(count, len(rows), size)],
            )

        return function

    def pinned(
        self, pins: Mapping[sp.Symbol, sp.Expr], values: Mapping[sp.Symbol, sp.Expr]
    ) -> "System | None":
        """The system in the other unknowns, if each pin makes one residual vanish or repeat others.

        `values` are exact parameters. As few of them as need be are put in, so that the result
        serves other values too.
        """
        zeros = {symbol: value for symbol, value in values.items() if value == 0}
        for put_in in {}, zeros, values:
            if found := _pinned(self, tuple(pins.items()), tuple(put_in.items())):
                return found
        return None

    def deflated(self) -> "System":
        """One unknown's system with one more derivative, which makes a multiple root simple."""
        more = slope(self.residuals[-1], self.unknowns[0])
        return System((*self.residuals, more), self.unknowns, self.ranges, self.wanted)


@lru_cache(maxsize=256)
def _fixed_box(kit: Kit, ranges: tuple[Ends, ...]) -> Box:
    table = np.array([[kit.number(end) for end in ends] for ends in ranges], kit.dtype)
    table = table.reshape(-1, 2)
    table.flags.writeable = False
    return Box(*table.T)


@lru_cache(maxsize=1024)
def _pinned(system: System, pins: tuple, values: tuple) -> System | None:
    table = dict(pins + values)
    try:
        residuals = [at_values(residual, table) for residual in system.residuals]
    except InvalidInput:  # a pole is no root
        return None
    left = tuple(residual for residual in residuals if not vanishes(residual))
    room = max(0, len(residuals) - len(pins))
    if len(left) > room and (not room or len(left := _independent(left)) > room):
        return None
    kept = [i for i, unknown in enumerate(system.unknowns) if unknown not in table]
    wanted = system.wanted and sum(i < system.wanted for i in kept)
    unknowns = tuple(system.unknowns[i] for i in kept)
    return System(left, unknowns, tuple(system.ranges[i] for i in kept), wanted)


def _independent(residuals: tuple[sp.Expr, ...]) -> tuple[sp.Expr, ...]:
    """The residuals without those that are sums of multiples of the ones before."""
    columns = [sp.expand_mul(residual, deep=False).as_coefficients_dict() for residual in residuals]
    terms = dict.fromkeys(term for column in columns for term in column)
    _, pivots = sp.Matrix([[column.get(term, 0) for column in columns] for term in terms]).rref()
    return tuple(residuals[i] for i in pivots)


@lru_cache(maxsize=4096)
def vanishes(expr: sp.Expr) -> bool:
    """Whether an expression is plainly 0 for all values of its symbols."""
    if expr.is_number and _is_nonzero(expr):
        return False
    done = closed(expr)
    if done == 0 or sp.expand(done) == 0:
        return True
    return bool(done.is_number and within(_SIMPLIFYING, partial(sp.simplify, done)) == 0)


@lru_cache(maxsize=256)
def has_value(residual: sp.Expr, places: tuple[tuple[sp.Symbol, sp.Expr], ...]) -> bool:
    """Whether a residual is defined when some symbols are at these places."""
    with suppress(InvalidInput):
        return not at_values(residual, dict(places)).has(sp.zoo)
    return False


def _is_nonzero(number: sp.Expr) -> bool:
    """Whether a number keeps its first digits at a higher precision, as rounding noise does not."""
    limit = _CANCELLED_INTEGRALS if number.has(Average, sp.Integral) else _CANCELLED_FORMULAS
    rough, fine = number.evalf(5, maxn=limit), number.evalf(15, maxn=limit + 20)
    return bool(fine.is_infinite or abs(rough - fine) < abs(fine) / 1000)


def linearisation(
    outputs: tuple[sp.Expr, ...], symbols: tuple[sp.Symbol, ...], given: Given
) -> Function:
    """Expressions, their errors and their derivatives by some symbols, as a function of those."""
    plan, count = with_slopes(outputs, symbols), len(outputs)

    def function(ar: Arithmetic, points: np.ndarray, which: np.ndarray) -> Linearised:
        values, errors = tabulated(ar, plan, symbols, points, given, which)
        jacobian = values[:, count:].reshape(len(points), count, len(symbols))
        return Linearised(values[:, :count], errors[:, :count], jacobian)

    return function


def tabulated(
    ar: Arithmetic,
    plan: Plan,
    symbols: Sequence[sp.Symbol],
    points: np.ndarray,
    given: Given,
    which: Any = ...,
) -> np.ndarray:
    """A plan's values and errors [point, output] at points [point, symbol].

    Where it has no real value, they are nan and inf.
    """
    parameters = {s: given[s] for s in plan.symbols if s not in symbols}
    numbers = {s: ar.number(value) for s, value in parameters.items()}
    if ar.sweep:
        numbers = {s: v[which] if isinstance(v, np.ndarray) else v for s, v in numbers.items()}
    alone = len(points) == 1 and not ar.sweep
    numbers.update(zip(symbols, points[0] if alone else points.T, strict=True))
    table = np.empty((2, len(plan.outputs), len(points)), ar.kit.dtype)
    try:
        results = plan.generic(ar, numbers)
    except InvalidInput:
        if len(points) > 1 and not ar.sweep:  # the other points may have a value
            halves = np.array_split(points, 2)
            return np.concatenate([tabulated(ar, plan, symbols, h, given) for h in halves], axis=1)
        results = plan.nowhere(ar)
    if alone:
        table[..., 0] = results
        has_value = all(error < math.inf for error in results[1])
    else:
        table[:] = [stacked(rows, (len(points),), ar.kit.dtype) for rows in results]
        has_value = (table[1] < math.inf).all(axis=0).any()
    if not (ar.sweep or has_value):  # a special case, perhaps
        with suppress(InvalidInput):
            if parameters:
                return tabulated(ar, plan.at(exactly(ar, parameters)), symbols, points, {})
            if alone and plan.symbols and all(abs(points[0]) < math.inf):
                point = dict(zip(symbols, map(as_exact, points[0]), strict=True))
                return tabulated(ar, plan.at(point), symbols, points, {})
    return table.transpose(0, 2, 1)


def exactly(ar: Arithmetic, given: Given) -> dict[sp.Symbol, sp.Expr]:
    """The parameters at one point, as exact numbers."""
    return {symbol: exact(ar.pick(value)) for symbol, value in given.items()}
