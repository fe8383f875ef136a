"""The parameters of a GLM's loss and penalty that give the least error."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from hdsym.averages.shapes import as_exact
from hdsym.convex.function import substitute
from hdsym.errors import AccuracyError, HdsymError, InvalidInput, NoClosedForm, NoSolution
from hdsym.models.glm.setting import at_point
from hdsym.models.glm.solution import GLMSolution, fields_of
from hdsym.models.glm.solver import Solving
from hdsym.models.regression.design.parameters import (
    MAX_PARAMETERS,
    Tunable,
    limits,
    ranges,
    symbols_of,
)
from hdsym.models.solution import BestParameters
from hdsym.numeric.answer import Digits, answer
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.solvers.descent import Descent
from hdsym.solvers.samples import Point

_NOISE_SHARE = 5  # values closer than the goal over this are equal
_REACH = 60  # of a coordinate: a weight of e⁶⁰ is at its limit, or never gets there
_MAX_TRIALS = 600  # about a minute


class TunedGLM(BestParameters, GLMSolution):
    """The solution at the best values of an estimator's parameters, from `GLM.tune`.

    Attributes
    ----------
    parameters : mapping
        The best value of each symbol, by name. 0 or inf is a limit: `loss`, `penalty` and the other
        fields are then those of an estimator so near it that its error is the same.
    accuracy : mapping
        An estimate of each value's absolute error. It is inf where other values are as good.
    searched : str
        How far the search went.

    Examples
    --------
    >>> model = hd.GLM(alpha=2, channel=hd.Sign(), signal=hd.Gaussian())
    >>> best = model.tune("(y - x)^2/2", hd.Quadratic("w"), minimize="test_error")
    >>> round(best.parameters["w"], 5)  # π/2 − 1
    0.5708
    """


def tune(
    model: Any, loss: Any, penalty: Any, over: Any, minimize: str, digits: Digits, errors: str
) -> TunedGLM:
    """See `GLM.tune`."""
    loss, penalty, everything = model._estimator(loss, penalty)
    aims = [name for name in ("q_s", "test_error") if name in fields_of(model)]
    if minimize not in aims:
        raise InvalidInput(f"minimize must be {' or '.join(map(repr, aims))}, not {minimize!r}.")
    names = [name for name in symbols_of(loss, penalty) if name not in symbols_of(model)]
    if not 0 < len(names) <= MAX_PARAMETERS:
        raise InvalidInput(
            f"tune needs from 1 to {MAX_PARAMETERS} free symbols in the loss and the penalty that "
            f"the model does not have, as in penalty='w*|x|', not {len(names)}."
        )
    free = model._free + [item for item in everything if isinstance(item, np.ndarray)]
    search = _Search(model, loss, penalty, names, limits(over, names, free), minimize)
    count, n = len(fields_of(model)), len(names)
    values = answer(search.attempt, free, digits, errors, count + 3 * n)
    best, accuracy, usable = (
        dict(zip(names, values[count + k * n :], strict=False)) for k in range(3)
    )
    if not any(np.isnan(np.asarray(value, float)).any() for value in usable.values()):
        penalty = penalty and penalty.subs(usable)
        loss = loss if np.ndim(values[0]) else loss.subs(usable)
    return TunedGLM(
        values[:count],
        problem=model,
        loss=loss,
        penalty=penalty,
        method="quadrature",
        digits=digits,
        searched=search.searched(),
        _parameters=best,
        _accuracy={name: np.asarray(value, float)[()] for name, value in accuracy.items()},
    )


class _Search:
    """A wide search in floats, and then one downhill from its result at each higher precision."""

    def __init__(
        self, model: Any, loss: Any, penalty: Any, names: list[str], over: dict, minimize: str
    ) -> None:
        self.model, self.loss, self.penalty, self.names = model, loss, penalty, names
        self.aim = fields_of(model).index(minimize)
        self.tried: list[list[float]] = []
        functions = [f for f in (loss.at(1), penalty) if f and symbols_of(f)]
        tables = [over, *map(ranges, functions)]
        self.ends = [[table[name] for table in tables if name in table] for name in names]

    def searched(self) -> str:
        spans = zip(self.names, zip(*self.tried, strict=True), strict=False)
        return (
            f"The least of {len(self.tried)} trials, with "
            + ", ".join(f"{name} from {min(v):.3g} to {max(v):.3g}" for name, v in spans)
            + ". A narrow minimum between or beyond them can be missed: give its range in over."
        )

    def _tunables(self, ar: Arithmetic) -> list[Tunable]:
        tunables = []
        for name, pairs in zip(self.names, self.ends, strict=True):
            lower = max((ar.number(pair[0]) for pair in pairs), default=-math.inf)
            upper = min((ar.number(pair[1]) for pair in pairs), default=math.inf)
            if lower > upper:
                raise InvalidInput(f"No value of {name} in its range in over is allowed. Widen it.")
            tunables.append(Tunable(lower, upper, 1.0))
        return tunables

    def _fields(self, ar: Arithmetic, at: Sequence) -> tuple[list, list]:
        """The solution at some coordinates. The last one that was found is its first guess."""
        numbers = (
            k.at(ar.kit, ar.kit.number(t))[0] for k, t in zip(self._tunables(ar), at, strict=True)
        )
        exact = float if ar.kit.tiny else as_exact
        values = dict(zip(self.names, map(exact, numbers), strict=True))
        functions = self.loss, at_point(ar, self.penalty)
        loss, penalty = (substitute(f, values) if f and f._free else f for f in functions)
        own = Arithmetic(ar.kit, ar.goal, ar.tolerance, ar.where, {}, ar.progress)
        solving = Solving(own, self.model, loss, penalty, ar.memo.get("last solution"))
        fields = solving.fields()
        ar.memo["last solution"] = solving.settled
        return fields

    def _point(self, ar: Arithmetic, at: tuple) -> Point:
        """The logarithm of the error, with its slopes by central differences."""
        ar.memo["trials"] = ar.memo.get("trials", 0) + 1
        if ar.memo["trials"] > _MAX_TRIALS:
            raise AccuracyError("The search takes too long. Tune fewer parameters, or use over=.")
        step = ar.kit.power(ar.tolerance, ar.kit.number(1) / 3)

        def log_error(axis: int, move: Any) -> tuple[Any, Any]:
            values, errors = self._fields(ar, [t + move * (i == axis) for i, t in enumerate(at)])
            value, error = values[self.aim], errors[self.aim]
            if value == 0 and error == 0:
                raise AccuracyError("The signal is recovered exactly. Use Problem.tune for that.")
            if not error < value * step**2:
                raise AccuracyError("The equations lose their digits. Bound the search with over=.")
            return ar.kit.log(value), error / value

        try:
            value, error = log_error(0, 0)
            pairs = [(log_error(i, -step), log_error(i, step)) for i in range(len(at))]
        except (InvalidInput, NoSolution, AccuracyError) as failure:
            return Point(at, math.inf, state=failure)
        self.tried.append(
            [float(k.at(ar.kit, t)[0]) for k, t in zip(self._tunables(ar), at, strict=True)]
        )
        slopes = [(right[0] - left[0]) / (2 * step) for left, right in pairs]
        # The third derivative is taken to be as large as the second.
        bend = max(abs(left[0] + right[0] - 2 * value) for left, right in pairs)
        return Point(at, value, error, slopes, error / step + bend)

    def _least(self, ar: Arithmetic, start: tuple, wide: bool) -> Point:
        fixed = [i for i, k in enumerate(self._tunables(ar)) if k.lower == k.upper]
        descent = Descent(
            lambda at, *_: self._point(ar, at),
            noise=ar.goal / _NOISE_SHARE,
            tolerance=ar.kit.sqrt(ar.goal) / 10,
            reach=_REACH,
            fixed=fixed,
        )
        best = descent.minimum(start, wide)
        if best.value == math.inf:
            kind = type(best.state) if isinstance(best.state, HdsymError) else NoSolution
            raise kind(f"No value of {', '.join(self.names)} gives a solution. {best.state}")
        return best

    def attempt(self, ar: Arithmetic) -> tuple[list, list]:
        """The fields, then the parameters, their accuracies, and values that can be used."""
        if ar.symbolic:
            raise NoClosedForm("A GLM is tuned in numbers. Give the model's symbols values.")
        ar.single()
        if "least" not in ar.memo:
            floats = ar if ar.kit.tiny else ar.at(None)
            floats.goal = max(float(floats.goal), Arithmetic(floats.kit).goal)
            ar.memo["least"] = self._least(
                floats, tuple(k.start() for k in self._tunables(floats)), True
            )
        best = ar.memo["least"]
        if best.error > ar.goal / 2:
            best = self._least(ar, tuple(map(ar.kit.number, best.at)), False)
        values, errors = self._fields(ar, best.at)
        errors[self.aim] += values[self.aim] * best.error
        rows = []
        for tunable, t, outcome in zip(self._tunables(ar), best.at, best.outcomes, strict=True):
            value, rate = tunable.at(ar.kit, ar.kit.number(t))
            if outcome.side:
                rows.append((tunable[outcome.side > 0], 0, value))
            else:
                rows.append((value, rate * outcome.width if rate else 0, value))
        extra = [entry for column in zip(*rows, strict=True) for entry in column]
        return [*values, *extra], [*errors, *[0] * len(extra)]
