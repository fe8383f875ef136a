"""The numbers of one stage, and its derivatives: from formulas, integrals or differences."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import sympy as sp

from hdsym.averages.closed import closed
from hdsym.averages.derivative import derivative
from hdsym.averages.evaluate import plan_for
from hdsym.averages.node import Average
from hdsym.averages.plan import Plan, Results
from hdsym.equations.stages import Stage
from hdsym.errors import InvalidInput
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.chain import Chain, Formulas
from hdsym.numeric.kits import Kit
from hdsym.plain import anywhere, everywhere, in_floats, stacked, where
from hdsym.symbolic.deadline import within

Symbols = tuple[sp.Symbol, ...]
Numbers = Mapping[sp.Symbol, Any]
# Down to this tolerance a step from a root in floats is so short that slopes in floats serve it.
_FLOAT_SLOPES = 1e-23
_OF_FLOATS, _OF_DIFFERENCES = 1e-11, 1e-6  # the relative errors of such slopes
_CLOSING = 2  # seconds: the closed forms of a loss of three pieces take a fifth of that
_SOUND = 10  # times the tolerance of an integral is what a closed form may lose in its place


class Step(ABC):
    """A stage as a function of its `symbols`. The first of those are the `inputs`, which move."""

    def __init__(self, own: Stage, inputs: Symbols, symbols: Symbols) -> None:
        self.own, self.names, self.inputs, self.symbols = own, own.names, inputs, symbols

    @abstractmethod
    def bounded(self, kit: Kit, ar: Arithmetic, *arguments: Any) -> Sequence:
        """The values, their derivatives and their errors, as the `Routine` of a chain gives them.

        Where there is no value it is nan, with the error inf.
        """

    @property
    @abstractmethod
    def rough(self) -> Formulas | Callable:
        """Formulas, or a routine in floats, for the values and derivatives with no errors."""

    @property
    def dimensions(self) -> int:
        """The most integrals that stand inside each other."""
        return 0

    def slope_error(self, ar: Arithmetic) -> Any:
        """The relative error of its derivatives at many digits."""
        return 0

    def _named(self, arguments: Sequence) -> Numbers:
        return dict(zip(self.symbols, arguments, strict=True))


@lru_cache(maxsize=1024)
def step_for(own: Stage, inputs: Symbols) -> Step:
    """The step that suits a stage, with derivatives by the `inputs`."""
    held = sp.Tuple(*own.values, *_lengths(own, inputs)).free_symbols
    symbols = *inputs, *sp.ordered(held - set(inputs))
    if own.sizes is not None:
        plan = plan_for(own.values, None)
        if plan.formula.averages:
            return _Reduced(own, inputs, symbols)
        return _Closed(own, inputs, symbols, plan)
    formulas = sp.Tuple(*own.values)
    if not formulas.has(Average):
        return _Closed(own, inputs, symbols, plan_for(own.values, None))
    formulas = within(_CLOSING, partial(closed, formulas)) if own.may_close else None
    if formulas is None or formulas.has(Average, sp.nan):
        return _Integrated(own, inputs, symbols)
    return _ClosedFirst(own, inputs, symbols, plan_for(tuple(formulas), None))


class _Closed(Step):
    """A plan without averages."""

    def __init__(self, own: Stage, inputs: Symbols, symbols: Symbols, plan: Plan) -> None:
        super().__init__(own, inputs, symbols)
        self.formulas, self.guards = Formulas(own.names, plan.formula.kernel.outputs), plan.guards
        self.kernel, self.by = Chain(symbols, [self.formulas], own.names), tuple(range(len(inputs)))
        self.is_safe = not self.guards.steps and all(g.is_nonnegative for g in self.guards.ranges)

    @property
    def rough(self) -> Formulas:
        return self.formulas

    def bounded(self, kit: Kit, ar: Arithmetic, *arguments: Any) -> Sequence:
        found = self.kernel.bounded(kit, arguments, True, self.by)
        if self.is_safe:
            return found
        clear, count = self.guards.clear(ar, self._named(arguments)), len(self.names)
        return [*found[:-count], *(where(clear, error, math.inf) for error in found[-count:])]


class _ClosedFirst(_Closed):
    """The closed forms of averages, and their integrals at the points where those cancel."""

    @cached_property
    def integrated(self) -> Step:
        return _Integrated(self.own, self.inputs, self.symbols, borrows=False)

    def bounded(self, kit: Kit, ar: Arithmetic, *arguments: Any) -> Sequence:
        found, count = super().bounded(kit, ar, *arguments), len(self.names)
        sound: Any = True
        most = _SOUND * ar.tolerance / kit.eps
        for value, error in zip(found[:count], found[-count:], strict=True):
            sound = sound & (error <= most * abs(value))
        if everywhere(sound):
            return found
        if not anywhere(sound):
            return self.integrated.bounded(kit, ar, *arguments)
        table, lost = stacked(found, np.shape(sound), kit.dtype), ~sound
        left = (number[lost] if np.ndim(number) else number for number in arguments)
        table[:, lost] = stacked(self.integrated.bounded(kit, ar, *left), (lost.sum(),), kit.dtype)
        return list(table)


class _Integrated(Step):
    """Averages that are integrated as they stand, with those of their derivatives.

    If it `borrows`, many digits may take the derivatives of floats, which saves most integrals.
    """

    def __init__(self, own: Stage, inputs: Symbols, symbols: Symbols, borrows: bool = True) -> None:
        super().__init__(own, inputs, symbols)
        self.borrows = borrows

    @cached_property
    def plain(self) -> Plan:
        return plan_for(self.own.values, None, "quadrature")

    @cached_property
    def plan(self) -> Plan:
        values = self.own.values
        slopes = (derivative(value, symbol) for symbol in self.inputs for value in values)
        return plan_for((*values, *slopes), None, "quadrature")

    @property
    def dimensions(self) -> int:
        return self.plan.dimensions

    def slope_error(self, ar: Arithmetic) -> Any:
        return _OF_FLOATS if self._takes_floats(ar) else 0

    def _takes_floats(self, ar: Arithmetic) -> bool:
        return bool(self.borrows and self.dimensions and ar.tolerance > _FLOAT_SLOPES)

    @property
    def rough(self) -> Callable:
        return lambda _, ar, *arguments: self.plan.formula.roughly(ar, self._named(arguments))

    def _sloped(self, ar: Arithmetic, numbers: Numbers) -> list[list]:
        """The values, their derivatives, and their errors."""
        (rows, errors), count = _bounded(self.plan, ar, numbers), len(self.names)
        return [rows[:count], list(rows[count:]), errors[:count]]

    def bounded(self, kit: Kit, ar: Arithmetic, *arguments: Any) -> Sequence:
        numbers, count = self._named(arguments), len(self.names)
        if not kit.tiny and self._takes_floats(ar):
            values, errors = _bounded(self.plain, ar, numbers)
            floats = self._named(list(map(in_floats, arguments)))
            slopes = list(map(kit.number, self._sloped(ar.at(None), floats)[1]))
        else:
            values, slopes, errors = self._sloped(ar, numbers)
        for i, (value, error) in enumerate(zip(values, errors, strict=True)):
            if anywhere(diverges := (error == 0) & (abs(value) == math.inf)):
                slopes[i::count] = [where(diverges, 0, slope) for slope in slopes[i::count]]
        return [*values, *slopes, *(error / kit.eps for error in errors)]


class _Reduced(_Integrated):
    """Averages that were reduced to fewer integrals. Their derivatives are differences."""

    @cached_property
    def plain(self) -> Plan:
        return plan_for(self.own.values, None)

    @cached_property
    def plan(self) -> Plan:
        return self.plain

    def slope_error(self, ar: Arithmetic) -> Any:
        return _OF_DIFFERENCES if self._takes_floats(ar) else 10 * ar.kit.sqrt(ar.tolerance)

    def _takes_floats(self, ar: Arithmetic) -> bool:
        return bool(self.dimensions)

    @property
    def rough(self) -> Callable:
        def routine(_: Kit, ar: Arithmetic, *arguments: Any) -> list:
            values, slopes = self._differences(
                ar, self._named(arguments), lambda *at: [self.plan.formula.roughly(*at)]
            )
            return values + slopes

        return routine

    def _sloped(self, ar: Arithmetic, numbers: Numbers) -> list[list]:
        return self._differences(ar, numbers, partial(_bounded, self.plan))

    def _differences(self, ar: Arithmetic, numbers: Numbers, evaluate: Callable) -> list[list]:
        """The values and their slopes, then whatever else `evaluate` gives beside the values."""
        kit, inputs, count = ar.kit, self.inputs, len(self.inputs)
        shape = np.broadcast_shapes(*map(np.shape, numbers.values()))
        # Rounding and curvature spoil a difference equally, and leave half of the digits.
        share = kit.sqrt(min(ar.tolerance, ar.at(None).tolerance))
        lengths = _lengths(self.own, inputs)
        sizes = _bounded(plan_for(lengths, None), ar, numbers)[0] if inputs else []
        places = stacked([numbers[s] for s in inputs], shape, kit.dtype)
        steps = share * np.maximum(stacked(sizes, shape, kit.dtype), share * abs(places))
        steps = (places + steps) - places
        moves = np.eye(1 + count, dtype=int)[1:].reshape(count, 1 + count, *[1] * len(shape))
        moved = {s: numbers[s] + m * step for s, m, step in zip(inputs, moves, steps, strict=True)}
        found = evaluate(ar, {**numbers, **moved})
        values, *others = (stacked(rows, (1 + count, *shape), kit.dtype) for rows in found)
        slopes = kit.array.div(values[:, 1:] - values[:, :1], steps).swapaxes(0, 1)
        tables = values[:, 0], slopes.reshape(-1, *shape), *(table[:, 0] for table in others)
        return [list(table) if shape else table.tolist() for table in tables]


def _lengths(own: Stage, inputs: Sequence[sp.Symbol]) -> tuple[sp.Expr, ...]:
    """How far each input of a reduced stage must move to matter."""
    return () if own.sizes is None else tuple(dict(own.sizes).get(s, s) for s in inputs)


def _bounded(plan: Plan, ar: Arithmetic, numbers: Numbers) -> Results:
    """A plan's values and errors. Where it has no value, they are nan and inf."""
    if not any(everywhere(numbers[s] != numbers[s]) for s in plan.symbols):
        with suppress(InvalidInput):
            return plan.generic(ar, numbers)
    return plan.nowhere(ar)
