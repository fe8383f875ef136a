"""The numbers of a GLM: its start or its degenerate case, and then the general solvers."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from operator import truediv
from typing import Any

import numpy as np
import sympy as sp

from hdsym.convex.function import ConvexFunction
from hdsym.convex.label_loss import LabelLoss
from hdsym.equations.staged import Observed, Staged, staged
from hdsym.equations.stages import Stage, stage
from hdsym.errors import AccuracyError, InvalidInput, NoClosedForm, NoSolution
from hdsym.models.glm import degenerate
from hdsym.models.glm.channels import Output
from hdsym.models.glm.existence import possible
from hdsym.models.glm.setting import Setting, in_numbers, point_count
from hdsym.models.glm.start import (
    FIRST_STEPS,
    FURTHER_STEPS,
    MOST_STEPS,
    ROUGH,
    USUAL_STEPS,
    Evolution,
    by_newton,
    rough,
)
from hdsym.models.glm.statement import POWER, UNKNOWNS
from hdsym.models.glm.system import FIELDS, field_names, field_stages, iteration
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.plain import most, stacked, where
from hdsym.solvers.direct import NEAR, Approach, confirmed
from hdsym.solvers.newton import Box, Function, newton, sharpened
from hdsym.solvers.relaxation import Relaxed

_MARGIN = 10  # of the root's accuracy over the goal, and of an integral's over the root's
# Where errors are magnified less than this, one step from the root in floats reaches that goal.
_WELL_POSED, _ONE_STEP = 3000, 1e-13


class Degenerate(NoClosedForm):
    """The solution is a limit of the equations. `fields` gives its values and their errors."""

    def __init__(self, cause: str, fields: Callable | None = None) -> None:
        super().__init__(cause)
        self.fields = fields


class _Compiled:
    """What all numbers of one setting share."""

    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.stages, self.unknowns, self.updates = iteration(setting)
        self.update = staged(self.stages, self.updates, self.unknowns)
        self.power = staged((stage({POWER: setting.data.power}),), (POWER,), ())
        self.has_signal = setting.data.power != 0
        self.places = list(map(UNKNOWNS.index, self.unknowns))
        self.positive = [bool(s.is_positive) for s in self.unknowns]
        self.box = Box(np.where(self.positive, 0, -math.inf), np.full(len(self.places), math.inf))

    def with_updates(self, stages: Sequence[Stage], names: Sequence[sp.Symbol]) -> Staged:
        return staged(tuple(stages), (*self.updates, *names), self.unknowns)

    @cached_property
    def fields(self) -> Staged:
        return self.with_updates(field_stages(self.setting), field_names(self.setting))


_compiled = lru_cache(maxsize=256)(_Compiled)


class Solving:
    """One estimator of a GLM, in one arithmetic. `near` is where another one has `settled`."""

    def __init__(
        self,
        ar: Arithmetic,
        model: Any,
        loss: LabelLoss,
        penalty: ConvexFunction | None,
        near: Mapping[sp.Symbol, float] | None = None,
        exact_kinks: bool = False,
    ) -> None:
        if ar.symbolic:
            raise NoClosedForm("Newton's method gives numbers only.")
        self.ar, self.model, self.loss, self.penalty = ar, model, loss, penalty
        self.near = near or {}
        self.settled: dict[sp.Symbol, float] = {}
        self.setting, self.given = in_numbers(ar, model, loss, penalty, exact_kinks)
        self.compiled = _compiled(self.setting)
        self.stages, self.unknowns = self.compiled.stages, self.compiled.unknowns
        self.alive = np.arange(point_count(ar))  # the points of a sweep that may have a solution

    def _function(self, names: Staged) -> Function:
        """Some names as a function of the unknowns, at the points that are `alive`."""
        whole = names.function(self.given)
        return lambda ar, points, which: whole(ar, points, self.alive[which])

    def constants(self, own: Stage) -> tuple[np.ndarray, np.ndarray]:
        """The values and errors [point, name] of a stage that holds no unknown."""
        points = self.ar.vector(np.ones((len(self.alive), len(self.unknowns))))
        function = self._function(staged((own,), own.names, self.unknowns))
        return function(self.ar, points, np.arange(len(points)))[:2]

    def fields(self) -> tuple[list, list]:
        """The fields that the model has, and their errors."""
        try:
            return self._at_root(self.compiled.fields)
        except NoSolution:
            if (interpolator := degenerate.interpolator(self)) is None:
                raise
            values, errors = Solving(self.ar, self.model, *interpolator).fields()
            for i in map(field_names(self.setting).index, (FIELDS.lambda_rho, FIELDS.lambda_sigma)):
                values[i], errors[i] = self.ar.number(math.inf), 0
            return values, errors
        except Degenerate as limit:
            values, errors = limit.fields(self)  # type: ignore[misc]
            wanted = list(map(FIELDS.index, field_names(self.setting)))
            return [values[i] for i in wanted], [errors[i] for i in wanted]

    def at_root(self, stages: Sequence[Stage], names: Sequence[sp.Symbol]) -> tuple[list, list]:
        """Some names at the solution, and their errors. The stages start with the iteration's."""
        return self._at_root(self.compiled.with_updates(stages, names))

    def _at_root(self, names: Staged) -> tuple[list, list]:
        ar = self.ar
        if not ar.kit.tiny:
            return self._in_digits(names)
        power, guess = self._guess()
        numbers = self.compiled.update.numbers(ar, self.given)
        update = partial(self.compiled.update.roughly, rough(ar), numbers=numbers)
        reached = by_newton(ar, update, self.compiled.places, guess, power, FIRST_STEPS)
        if not (ar.sweep or reached.size < NEAR):
            known = self._from_regression()
            if self._possible[0] and (known or reached.size < math.inf):
                guess, start = known or guess, known or reached.point
                reached = by_newton(ar, update, self.compiled.places, start, power, FURTHER_STEPS)
        if not ar.sweep and reached.size < NEAR:
            there = names(ar, reached.point, names.numbers(ar, self.given))
            with suppress(ArithmeticError):
                values, errors = confirmed(ar.kit, reached, there, is_update=True)
                count = len(self.unknowns)
                if self._noted(values[:count], errors[:count]) <= ar.goal / _MARGIN:
                    return values[count:], errors[count:]
        return self._by_newton(names, *self._start(reached, guess, power), ar.tolerance)

    def _noted(self, point: Sequence[float], errors: Sequence[float]) -> float:
        """Keep a root in floats for more digits and for the next solve, and give its error."""
        sizes = (abs(at) + (not p) for at, p in zip(point, self.compiled.positive, strict=True))
        share = max(map(truediv, errors, sizes))
        magnified = max(1.0, share / self.ar.tolerance) if share < math.inf else 1.0
        self.ar.memo["root", self.unknowns] = np.array([point]), magnified
        self.settled = dict(zip(self.unknowns, point, strict=True))
        return share

    def _in_digits(self, names: Staged) -> tuple[list, list]:
        ar, key = self.ar, ("root", self.unknowns)
        if self.compiled.update.dimensions > 2:
            raise AccuracyError(
                "This model needs three integrals inside each other, which hdsym solves in "
                "floats only. Leave out digits, or try parameters further from a limit."
            )
        if key not in ar.memo:
            floats = Solving(ar.at(None), self.model, self.loss, self.penalty, self.near)
            floats._at_root(floats.compiled.update)
        (start, magnified), previous = ar.memo[key], math.nan
        # Floats have shown how much the equations magnify the errors of their integrals.
        needed = max(ar.goal / (_MARGIN**2 * magnified), _MARGIN * ar.kit.eps)
        if magnified < _WELL_POSED and ar.goal > _ONE_STEP:
            start, previous = ar.kit.number(start), 1
        return self._by_newton(names, start, previous, min(ar.tolerance, needed))

    def _by_newton(
        self, names: Staged, start: np.ndarray, previous: Any, tolerance: Any
    ) -> tuple[list, list]:
        """From a start [point, unknown], to which a step of the length `previous` has led."""
        ar, key = self.ar, ("root", self.unknowns)
        fine = Arithmetic(ar.kit, ar.goal / _MARGIN, tolerance, ar.where, ar.memo, ar.progress)
        observed = Observed(self._function(names), len(start), self.compiled.update.slope_error)
        if ar.kit.tiny or start.dtype == object:
            root = newton(fine, observed, ar.kit.array.number(start), self._box(ar), None, previous)
        else:
            root = sharpened(fine, observed, ar.kit.number(start), self._box, None)
        point = root.point if (root.errors < math.inf).all() else start
        values, errors = observed.at(root)
        if ar.sweep:
            table = np.full((2, point_count(ar), values.shape[1]), math.inf)
            table[:, self.alive] = values, errors
            return list(table[0].T), list(table[1].T)
        if ar.kit.tiny:
            self._noted(point[0].tolist(), root.errors[0].tolist())
        else:
            ar.memo[key] = point, ar.memo[key][1]
            self.settled = dict(zip(self.unknowns, map(float, point[0]), strict=True))
        return values[0].tolist(), errors[0].tolist()

    def _box(self, ar: Arithmetic) -> Box:
        return self.compiled.box if ar.kit.tiny else Box(*map(ar.vector, self.compiled.box))

    def _start(self, reached: Approach, guess: list, power: Any) -> tuple[np.ndarray, np.ndarray]:
        """Where the solution lies, and the lengths of the last steps that led there.

        The estimator is convex, so a root that has been `reached` shows that it exists, and is the
        only one. The other points are left to state evolution.
        """
        count, exists = len(self.alive), self._has_field(power)
        table = stacked([*reached.point, where(exists, reached.size, math.inf)], (count,)).T
        points, steps = table[:, :-1], table[:, -1]
        if not (found := steps < NEAR).all():
            left = exists & ~found & self._possible
            if not (left | found).any():
                self.ar.single()
            if left.any():
                self.alive, first = np.flatnonzero(left), stacked([*guess, power], (count,)).T[left]
                evolved = self._evolved(first[:, :-1], first[:, -1], bool(found.any()))
                points[left], found[left], steps[left] = evolved
            self.alive = np.flatnonzero(found)
        return points[found], np.maximum(steps[found], ROUGH)

    def _has_field(self, power: Any) -> Any:
        return ((power > 0) | (not self.compiled.has_signal)) & (power < math.inf)

    @cached_property
    def _possible(self) -> np.ndarray:
        """Where the estimator is not known to be missing. At a single point that raises."""
        setting = self.setting
        return possible(
            self.ar, self.model, self.loss, bool(setting.penalty), setting.data, self.given
        )

    def _evolved(self, first: np.ndarray, power: np.ndarray, has_others: bool) -> Relaxed:
        """Where state evolution settles, from `first` guesses at the points that are `alive`."""
        ar = self.ar
        evolution = Evolution(ar, self._function(self.compiled.update), self.unknowns, power)
        points, settled, steps = evolution.run(first, MOST_STEPS if ar.sweep else USUAL_STEPS)
        if not (settled.any() or has_others):
            ar.single()
            last = dict(zip(self.unknowns, points[0], strict=True))
            kink = degenerate.nearest_kink(self, last.get(UNKNOWNS.intercept, 0))
            if kink is not None and evolution.collapses(kink):
                raise Degenerate(
                    "Every coefficient is estimated as 0 here, and every prediction is the "
                    "intercept. That is a limit of the equations: read the fields of solve.",
                    partial(degenerate.constant, near=kink),
                )
            points, settled, steps = evolution.run(points, MOST_STEPS)
            if not settled[0]:
                raise evolution.failure(first, points)
        return Relaxed(points, settled, steps)

    def _guess(self) -> tuple[Any, list]:
        """The variance of the true field, and a first guess.

        That is a solution near by, or a fitted field of the size of the labels.
        """
        ar, square = self.ar, self.compiled.power
        (power,) = square.roughly(ar, (), square.numbers(ar, self.given)).values
        if not (ar.sweep or self._has_field(power)):
            raise InvalidInput(
                "The true field needs a finite variance ⟨s²⟩. Give a signal law with lighter tails."
                if power
                else "The true field is 0. For no signal, give the law PointMass(0)."
            )
        if self.near and self.near.keys() == set(self.unknowns):
            return power, [self.near[unknown] for unknown in self.unknowns]
        channel, one = self.model.channel, np.ones(len(self.alive)) if ar.sweep else 1.0
        inflation = most(power, 1) ** -0.5 if channel.binary else 1
        spread = where(power > 0, power, 1) if isinstance(channel, Output) else 1
        guess = inflation, spread, 1, 0
        return power, [one * guess[place] for place in self.compiled.places]

    def _from_regression(self) -> list[float] | None:
        """The solution of the regression that this is, if it is one. That knows its own limits."""
        if not (known := degenerate.as_regression(self)):
            return None
        if known.q_s == 0:
            raise Degenerate(
                "The signal is recovered exactly here, which is a limit of the equations. Ask "
                "the solution of a Problem.",
                degenerate.recovered,
            )
        guess = 1.0, known.q_p, known.lambda_rho, 0.0
        return [guess[place] for place in self.compiled.places]
