"""Equations whose terms are named in stages, with the chain rule between those done in numbers.

Each stage is differentiated and compiled alone, in plain symbols. So it stays small, and models
that share a stage compile it once.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from hdsym.averages.closed import closed
from hdsym.averages.derivative import derivative
from hdsym.averages.evaluate import plan_for
from hdsym.averages.node import Average
from hdsym.averages.plan import Plan, Results
from hdsym.equations.system import Given
from hdsym.errors import InvalidInput
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.chain import Chain, Formulas, Routine
from hdsym.numeric.kits import Kit
from hdsym.plain import anywhere, everywhere, in_floats, stacked, where
from hdsym.solvers.direct import Sloped
from hdsym.solvers.newton import Function, Linearised, Located, applied, inverse
from hdsym.symbolic.deadline import within

Symbols = tuple[sp.Symbol, ...]
Numbers = Mapping[sp.Symbol, Any]
# Down to this tolerance a step from a root in floats is so short that slopes in floats serve it.
_FLOAT_SLOPES = 1e-23
_OF_FLOATS, _OF_DIFFERENCES = 1e-11, 1e-6  # the relative errors of such slopes
_CLOSING = 2  # seconds: the closed forms of a loss of three pieces take a fifth of that
_SOUND = 10  # times the tolerance of an integral is what a closed form may lose in its place
_ARITHMETIC = sp.Symbol("<arithmetic>")  # the argument of a chain that its routines work in


class Stage(NamedTuple):
    """Names, and their values in the unknowns, the parameters and the names of earlier stages.

    Without `sizes`, its averages are integrated as they stand, and so are their derivatives. With
    them, its averages are first reduced to closed forms or to fewer integrals. That would take
    many seconds for a whole Jacobian, so if an integral is left, its derivatives are differences.
    The `sizes` then say, for each input of either sign, how far it must move to matter.

    A stage that `may_close` first tries the closed forms of its averages, and integrates them only
    where those lose their digits.
    """

    names: tuple[sp.Symbol, ...]
    values: tuple[sp.Expr, ...]
    sizes: tuple[tuple[sp.Symbol, sp.Expr], ...] | None = None
    may_close: bool = False


def stage(
    table: Mapping[sp.Symbol, sp.Expr], sizes: Mapping[sp.Symbol, sp.Expr] | None = None
) -> Stage:
    """The stage that gives each name its value."""
    values = tuple(map(sp.S, table.values()))
    return Stage(tuple(table), values, None if sizes is None else tuple(sizes.items()))


def written_out(stages: Sequence[Stage], expr: sp.Basic) -> sp.Basic:
    """An expression with the value of each name put in."""
    for each in reversed(stages):
        expr = expr.xreplace(dict(zip(each.names, each.values, strict=True)))
    return expr


class _Step:
    """A stage in numbers, with its derivatives by the `inputs`. It is a `Routine` of a chain."""

    def __init__(self, own: Stage, inputs: Symbols, symbols: Symbols = ()) -> None:
        self.names, self.values, self.inputs = own.names, own.values, inputs
        self.lengths = _lengths(own, inputs)
        held = sp.Tuple(*self.values, *self.lengths).free_symbols
        self.symbols = symbols or (*inputs, *sp.ordered(held - set(inputs)))
        self._by = tuple(range(len(inputs)))
        self.is_reduced = own.sizes is not None
        self.shortcut = _in_closed_form(own, inputs, self.symbols) if own.may_close else None
        self.is_closed = (
            not self.plain.formula.averages
            if self.is_reduced
            else not sp.Tuple(*self.values).has(Average)
        )

    @cached_property
    def plain(self) -> Plan:
        return plan_for(self.values, None, None if self.is_reduced else "quadrature")

    @cached_property
    def plan(self) -> Plan:
        """The values, followed by their derivatives where those are integrals too."""
        if self.is_reduced or self.is_closed:
            return self.plain
        slopes = (derivative(value, symbol) for symbol in self.inputs for value in self.values)
        return plan_for((*self.values, *slopes), None, "quadrature")

    @cached_property
    def formulas(self) -> Formulas:
        return Formulas(self.names, self.plain.formula.kernel.outputs)

    @property
    def rough_link(self) -> Formulas | Callable:
        return (self.shortcut or self).formulas if self.shortcut or self.is_closed else self.roughly

    @cached_property
    def _kernel(self) -> Chain:
        return Chain(self.symbols, [self.formulas], self.names)

    def borrows_slopes(self, ar: Arithmetic) -> bool:
        """Whether many digits take the slopes of floats, which saves most of their integrals."""
        suffice = self.is_reduced or ar.tolerance > _FLOAT_SLOPES
        return bool(not (ar.kit.tiny or self.shortcut) and self.plan.dimensions and suffice)

    def slope_error(self, ar: Arithmetic) -> Any:
        """The relative error of its slopes at many digits."""
        if self.borrows_slopes(ar):
            return _OF_DIFFERENCES if self.is_reduced else _OF_FLOATS
        return 10 * ar.kit.sqrt(ar.tolerance) if self.is_reduced and not self.is_closed else 0

    @cached_property
    def _is_guarded(self) -> bool:
        guards = self.plain.guards
        return bool(guards.steps) or not all(gap.is_nonnegative for gap in guards.ranges)

    def bounded(self, kit: Kit, ar: Arithmetic, *arguments: Any) -> Sequence:
        """The values, their derivatives and their errors. No value is nan, with the error inf."""
        count = len(self.names)
        if self.is_closed:
            found: Sequence = self._kernel.bounded(kit, arguments, True, self._by)
            if not self._is_guarded:
                return found
            clear = self.plain.guards.clear(ar, dict(zip(self.symbols, arguments, strict=True)))
            return [*found[:-count], *(where(clear, error, math.inf) for error in found[-count:])]
        if not self.shortcut:
            return self._integrated(ar, arguments)
        found = self.shortcut.bounded(kit, ar, *arguments)
        sound: Any = True
        most = _SOUND * ar.tolerance / kit.eps
        for value, error in zip(found[:count], found[-count:], strict=True):
            sound = sound & (error <= most * abs(value))
        if everywhere(sound):
            return found
        if not anywhere(sound):
            return self._integrated(ar, arguments)
        table = stacked(found, np.shape(sound), kit.dtype)
        left = [number[~sound] if np.ndim(number) else number for number in arguments]
        table[:, ~sound] = stacked(self._integrated(ar, left), ((~sound).sum(),), kit.dtype)
        return list(table)

    def _integrated(self, ar: Arithmetic, arguments: Sequence) -> list:
        numbers, count = dict(zip(self.symbols, arguments, strict=True)), len(self.names)
        if self.borrows_slopes(ar):
            values, errors = _bounded(self.plain, ar, numbers)
            floats = self._integrated(ar.at(None), list(map(in_floats, arguments)))
            slopes = list(map(ar.kit.number, floats[count:-count]))
        elif self.is_reduced:
            values, slopes, errors = self._differences(ar, numbers, partial(_bounded, self.plan))
        else:
            rows, errors = _bounded(self.plan, ar, numbers)
            values, slopes = rows[:count], list(rows[count:])
        for i, (value, error) in enumerate(zip(values, errors, strict=False)):
            if anywhere(diverges := (error == 0) & (abs(value) == math.inf)):
                slopes[i::count] = [where(diverges, 0, slope) for slope in slopes[i::count]]
        return [*values, *slopes, *(error / ar.kit.eps for error in errors[:count])]

    def roughly(self, _: Kit, ar: Arithmetic, *arguments: Any) -> Sequence:
        """The values and their derivatives."""
        numbers, rough = dict(zip(self.symbols, arguments, strict=True)), self.plan.formula.roughly
        if not self.is_reduced:
            return rough(ar, numbers)
        values, slopes = self._differences(ar, numbers, lambda *at: [rough(*at)])
        return [*values, *slopes]

    def _differences(self, ar: Arithmetic, numbers: Numbers, evaluate: Callable) -> list[list]:
        """The values and their slopes, then whatever else `evaluate` gives beside the values."""
        kit, inputs = ar.kit, self.inputs
        shape = np.broadcast_shapes(*map(np.shape, numbers.values()))
        # Rounding and curvature spoil a difference equally, and leave half of the digits.
        share = kit.sqrt(min(ar.tolerance, ar.at(None).tolerance))
        lengths = _bounded(plan_for(self.lengths, None), ar, numbers)[0] if inputs else []
        places = stacked([numbers[s] for s in inputs], shape, kit.dtype)
        steps = share * np.maximum(stacked(lengths, shape, kit.dtype), share * abs(places))
        steps = (places + steps) - places
        moves = np.eye(1 + len(inputs), dtype=int)[1:].reshape(
            len(inputs), 1 + len(inputs), *[1] * len(shape)
        )
        moved = {s: numbers[s] + m * step for s, m, step in zip(inputs, moves, steps, strict=True)}
        values, *others = (
            stacked(rows, (1 + len(inputs), *shape), kit.dtype)
            for rows in evaluate(ar, {**numbers, **moved})
        )
        slopes = (
            kit.array.div(values[:, 1:] - values[:, :1], steps).swapaxes(0, 1).reshape(-1, *shape)
        )
        tables = values[:, 0], slopes, *(table[:, 0] for table in others)
        return [list(table) if shape else table.tolist() for table in tables]


def _in_closed_form(own: Stage, inputs: Symbols, symbols: Symbols) -> _Step | None:
    formulas = within(_CLOSING, lambda: closed(sp.Tuple(*own.values)))
    if formulas is None or formulas.has(Average, sp.nan):
        return None
    return _Step(Stage(own.names, tuple(formulas)), inputs, symbols)


def _lengths(own: Stage, inputs: Sequence[sp.Symbol]) -> tuple[sp.Expr, ...]:
    """How far each input of a reduced stage must move to matter."""
    return () if own.sizes is None else tuple(dict(own.sizes).get(s, s) for s in inputs)


def _bounded(plan: Plan, ar: Arithmetic, numbers: Numbers) -> Results:
    """A plan's values and errors. Where it has no value, they are nan and inf."""
    if not any(everywhere(numbers[s] != numbers[s]) for s in plan.symbols):
        with suppress(InvalidInput):
            return plan.generic(ar, numbers)
    return plan.nowhere(ar)


_step = lru_cache(maxsize=1024)(_Step)


class Staged:
    """Some names of some stages, as functions of the unknowns.

    A point has a number for each unknown, or an array over a sweep. `numbers` has the parameters.
    """

    def __init__(
        self,
        stages: tuple[Stage, ...],
        outputs: tuple[sp.Symbol, ...],
        unknowns: tuple[sp.Symbol, ...],
    ) -> None:
        moving = {*unknowns, *(name for each in stages for name in each.names)}
        self.outputs, self.unknowns, needed = outputs, unknowns, set(outputs)
        self.steps: list[_Step] = []
        for each in reversed(stages):
            if not needed.isdisjoint(each.names):
                inputs = tuple(sp.ordered(sp.Tuple(*each.values).free_symbols & moving))
                self.steps.insert(0, _step(each, inputs))
                needed.update(self.steps[0].symbols)
        self.parameters = tuple(sp.ordered(needed - moving))
        self._by = tuple(range(len(unknowns)))

    @property
    def dimensions(self) -> int:
        """The most integrals that stand inside each other on the way to the outputs."""
        return max((step.shortcut or step).plan.dimensions for step in self.steps)

    def slope_error(self, ar: Arithmetic) -> Any:
        """The relative error of the derivatives at many digits."""
        return max(step.slope_error(ar) for step in self.steps)

    def _chain(self, link: Callable[[_Step], Formulas | Callable]) -> Chain:
        links = [
            own
            if isinstance(own := link(step), Formulas)
            else Routine(step.names, (_ARITHMETIC, *step.symbols), step.inputs, own)
            for step in self.steps
        ]
        return Chain((*self.unknowns, _ARITHMETIC, *self.parameters), links, self.outputs)

    @cached_property
    def _bounded(self) -> Chain:
        """A stage passes errors on by its own derivatives, which is sharper than step by step."""
        return self._chain(lambda step: step.bounded)

    @cached_property
    def _rough(self) -> Chain:
        return self._chain(lambda step: step.rough_link)

    def numbers(self, ar: Arithmetic, given: Given, which: Any = ...) -> list:
        """The parameters in an arithmetic, at the points `which` of a sweep."""
        numbers = [ar.number(given[symbol]) for symbol in self.parameters]
        return [v[which] if np.ndim(v) else v for v in numbers] if ar.sweep else numbers

    def __call__(self, ar: Arithmetic, point: Sequence, numbers: Sequence) -> Sloped:
        count, eps = len(self.outputs), ar.kit.eps
        found = self._bounded.on(ar.kit, self._by, True)(*point, ar, *numbers)
        errors = [where(error == error, eps * error, math.inf) for error in found[-count:]]
        return Sloped(
            found[:count], errors, [found[count + i : -count : count] for i in range(count)]
        )

    def roughly(self, ar: Arithmetic, point: Sequence, numbers: Sequence) -> Sloped:
        """In floats, with no errors."""
        count = len(self.outputs)
        found = self._rough.bounded(ar.kit, (*point, ar, *numbers), False, self._by)
        return Sloped(found[:count], (), [found[count + i :: count] for i in range(count)])

    def function(self, given: Given) -> Function:
        """For the solvers that work on arrays [point, unknown]."""

        def function(ar: Arithmetic, points: np.ndarray, which: np.ndarray) -> Linearised:
            shape = () if len(points) == 1 and not ar.sweep else (len(points),)
            point = list(points.T) if shape else points[0].tolist()
            values, errors, slopes = self(ar, point, self.numbers(ar, given, which))
            rows = [*values, *errors, *(slope for row in slopes for slope in row)]
            table = stacked(rows, shape, ar.kit.dtype).T if shape else ar.vector([rows])
            count = len(values)
            jacobian = table[:, 2 * count :].reshape(len(points), count, len(point))
            return Linearised(table[:, :count], table[:, count : 2 * count], jacobian)

        return function


staged = lru_cache(maxsize=1024)(Staged)


class Observed:
    """The residuals of a fixed point, which also note some names wherever they are evaluated.

    Newton's last step is tiny, so the names at the root follow from those notes to first order.
    `function` gives the updated unknowns, and then the names. A step at many digits misses by the
    `slope_error` of its length, which counts as an error of the residuals.
    """

    def __init__(self, function: Function, count: int, slope_error: Callable) -> None:
        self.function, self.count, self.slope_error = function, count, slope_error
        self.notes: list[np.ndarray] = []  # where each point was last, and the names there

    def __call__(self, ar: Arithmetic, points: np.ndarray, which: np.ndarray) -> Linearised:
        found, size = self.function(ar, points, which), points.shape[1]
        notes = [points.copy(), *(part[:, size:] for part in found)]
        if len(which) == self.count:
            self.notes = notes
        else:
            for old, note in zip(self.notes, notes, strict=True):
                old[which] = note
        new, errors, jacobian = (part[:, :size] for part in found)
        residuals, jacobian = points - new, np.eye(size, dtype=int) - jacobian
        if not ar.kit.tiny:
            step = applied(inverse(ar.kit, jacobian), residuals)
            sizes = np.maximum(abs(points), abs(new))
            length = np.where(step == 0, 0, ar.kit.div(abs(step), sizes)).max(axis=1, keepdims=True)
            errors = errors + self.slope_error(ar) * length * sizes
        return Linearised(residuals, errors, jacobian)

    def at(self, root: Located) -> tuple[np.ndarray, np.ndarray]:
        """The names and their errors [point, name]."""
        last, values, errors, slopes = self.notes
        errors = errors + applied(abs(slopes), root.errors)
        values = values + applied(slopes, root.point - last)
        return values, np.where(errors == errors, errors, math.inf)
