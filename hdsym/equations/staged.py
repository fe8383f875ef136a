"""The numbers of equations in stages, with the chain rule between those in generated code."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp

from hdsym.equations.stage_steps import Step, step_for
from hdsym.equations.stages import Stage
from hdsym.equations.system import Given
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.chain import Chain, Formulas, Routine
from hdsym.plain import stacked, where
from hdsym.solvers.direct import Sloped
from hdsym.solvers.newton import Function, Linearised, Located, applied, inverse

_ARITHMETIC = sp.Symbol("<arithmetic>")  # the argument of a chain that its routines work in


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
        self.steps: list[Step] = []
        for each in reversed(stages):
            if not needed.isdisjoint(each.names):
                inputs = tuple(sp.ordered(sp.Tuple(*each.values).free_symbols & moving))
                self.steps.insert(0, step_for(each, inputs))
                needed.update(self.steps[0].symbols)
        self.parameters = tuple(sp.ordered(needed - moving))
        self._by = tuple(range(len(unknowns)))

    @property
    def dimensions(self) -> int:
        """The most integrals that stand inside each other on the way to the outputs."""
        return max(step.dimensions for step in self.steps)

    def slope_error(self, ar: Arithmetic) -> Any:
        """The relative error of the derivatives at many digits."""
        return max(step.slope_error(ar) for step in self.steps)

    def _chain(self, link: Callable[[Step], Formulas | Callable]) -> Chain:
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
        return self._chain(lambda step: step.rough)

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
