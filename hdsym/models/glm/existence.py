"""When the data hold an estimator in every direction, and when labels are linearly separable.

A label blocks a side if its loss rises without end there. Along a direction of the coefficients
the predictions move by v = t·u + b + z, for the standardised true field u. By Gordon's theorem
every direction is blocked if α times the least mean square of the blocked part of v exceeds 1.
"""

import math
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from hdsym.averages.closed import closed
from hdsym.averages.derivative import derivative
from hdsym.averages.node import Average
from hdsym.convex.function import ConvexFunction, as_convex
from hdsym.convex.label_loss import LabelLoss, y
from hdsym.equations.staged import staged
from hdsym.equations.stages import Stage, stage
from hdsym.errors import InvalidInput, NoClosedForm, NoSolution
from hdsym.models.glm.channels import OutputChannel
from hdsym.models.glm.means import U, W, Z, over_gaussian
from hdsym.models.glm.setting import Data, Given, data_in_numbers, point_count
from hdsym.numeric.answer import Digits, answer
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.inputs import exact
from hdsym.solvers.newton import Box, applied, newton
from hdsym.symbolic.pieces import Oracle, cut
from hdsym.symbolic.special import x

_SLOPE, _SHIFT, _SHARE = sp.symbols("<slope> <shift> <share>", real=True)
_GRADIENT = sp.symbols("<by slope> <by shift>", real=True)


class Blocked(NamedTuple):
    """The probability that the label blocks the left, and the right, when the field is x."""

    left: sp.Expr
    right: sp.Expr


def _by_margin(channel: OutputChannel) -> Blocked:
    return Blocked(*(channel.likelihood(sp.S(label), x) for label in (1, -1)))


def threshold(
    ar: Arithmetic, data: Data, blocked: Blocked, given: Given, count: int = 1
) -> tuple[Any, Any]:
    """The α above which every direction is blocked, and its error, as arrays [point]."""
    ones = ar.vector([ar.number(1)] * count)
    if blocked == (1, 1) or _is_always_free(blocked, data.offset is not None, data.power == 0):
        return (ones if blocked == (1, 1) else ones * math.inf), 0 * ones
    stages, unknowns = _least_share(data, blocked)
    gradient = staged(stages, _GRADIENT[: len(unknowns)], unknowns).function(given)
    start, which = np.outer(0 * ones, [0] * len(unknowns)), np.arange(count)
    root = newton(ar, gradient, start, Box(start - math.inf, start + math.inf))
    share, error, slopes = staged(stages, (_SHARE,), unknowns).function(given)(
        ar, root.point, which
    )
    error = error + applied(abs(slopes), root.errors)
    return 1 / share[:, 0], (error / share**2)[:, 0]


@lru_cache(maxsize=256)
def _least_share(data: Data, blocked: Blocked) -> tuple[tuple[Stage, ...], tuple[sp.Symbol, ...]]:
    unknowns = (_SLOPE,) if data.offset is None else (_SLOPE, _SHIFT)
    move = _SLOPE * U + _SHIFT * len(unknowns[1:])
    beyond = closed(over_gaussian(sp.Max(W + Z, 0) ** 2, Z))
    field = {x: sp.sqrt(data.power) * U + (data.offset or 0)}
    left, right = (side.xreplace(field) for side in blocked)
    total = left * beyond.xreplace({W: -move}) + right * beyond.xreplace({W: move})
    share = over_gaussian(total, U)
    gradient = {name: derivative(share, s) for name, s in zip(_GRADIENT, unknowns, strict=False)}
    return (stage({_SHARE: share}), stage(gradient)), unknowns


@lru_cache(maxsize=256)
def _is_always_free(blocked: Blocked, shifts: bool, no_signal: bool) -> bool:
    """Whether a cut through the true field leaves one side free above it, and the other below."""
    if no_signal or any(side.has(Average) for side in blocked):
        return False
    left, right = (
        sp.Union(*(sp.Interval(a, b) for a, b, p in cut(side, Oracle({})) if p == 0))
        for side in blocked
    )
    cuts = {-sp.oo, sp.oo, *left.boundary, *right.boundary} if shifts else {sp.S.Zero}
    return any(
        sp.Interval(-sp.oo, at).is_subset(below) and sp.Interval(at, sp.oo).is_subset(above)
        for at in cuts
        for below, above in ((left, right), (right, left))
    )


def separability(model: Any, digits: Digits, errors: str) -> Any:
    """See `separability_threshold`."""
    if not model.channel.binary:
        raise InvalidInput(
            f"Separability needs a channel of two classes, such as Sign() or Labels(...), and "
            f"{model.channel} is none."
        )

    def attempt(ar: Arithmetic) -> tuple:
        if ar.symbolic:
            raise NoClosedForm("hdsym knows no closed form for the threshold. Give numbers.")
        given: Given = {}
        data = data_in_numbers(ar, model, None, given)
        alpha, error = _of_model(ar, model, data, _by_margin(data.channel), given)
        return ([alpha], [error]) if ar.sweep else (alpha, error)

    return answer(attempt, model._free, digits, errors)[0]


def _of_model(ar: Arithmetic, model: Any, data: Data, blocked: Blocked, given: Given) -> tuple:
    """The threshold. Features of variance 0 need no data."""
    share = ar.number(model.covariance.share) if model.covariance else 1
    return tuple(share * v for v in threshold(ar, data, blocked, given, point_count(ar)))


def _walls(f: ConvexFunction) -> tuple[float, float]:
    return tuple(map(float, f.curve().domain))  # type: ignore[return-value]


@lru_cache(maxsize=256)
def _by_slopes(channel: OutputChannel, loss: LabelLoss) -> Blocked:
    """A side is taken to be blocked unless it is seen not to be."""

    def blocks(side: int, label: sp.Expr) -> sp.Expr:
        if channel.binary:
            f, tilt = loss.at(label), sp.S.Zero
        elif moved := loss.moved:
            f, tilt = as_convex(moved.core), moved.tilt.xreplace({y: label})
        else:
            return sp.S.One
        slope = exact(float(f.curve().slope_range()[side > 0]))
        return sp.Piecewise((1, side * (slope + tilt) > 0), (0, True))

    sides = []
    for side in -1, 1:
        always = all(blocks(side, sp.S(k)) == 1 for k in ((1, -1) if channel.binary else [y]))
        sides.append(sp.S.One if always else sp.S(channel.average(partial(blocks, side), x)))
    return Blocked(*sides)


def possible(
    ar: Arithmetic, model: Any, loss: LabelLoss, penalised: bool, data: Data, given: Given
) -> np.ndarray:
    """Where the estimator is not known to be missing. At a single point that is NoSolution."""
    alpha, result = ar.number(model.alpha), np.ones(point_count(ar), bool)

    def require(holds: np.ndarray, message: str) -> None:
        if not (ar.sweep or holds[0]):
            raise NoSolution(message)
        result[:] &= holds

    if data.channel.binary:
        lower, upper = zip(*(_walls(loss.at(label)) for label in (1, -1)), strict=True)
        if max(lower) > min(upper):  # no one prediction suits both labels
            most, error = _of_model(ar, model, data, _by_margin(data.channel), given)
            require(
                alpha < most - error,
                "No coefficients meet the constraints: the labels are linearly separable only for "
                f"alpha below {most[0]:.10g}. Lower alpha, or use a soft loss such as the hinge.",
            )
    if data.offset is not None and data.channel.binary and 0 in _by_margin(data.channel):
        require(
            np.array([0 not in _by_slopes(data.channel, loss)]),
            "There is only one class, so no intercept is the best. Give a channel with both.",
        )
    if not penalised:
        blocked = _by_slopes(data.channel, loss)
        least, error = _of_model(ar, model, data, blocked, given)
        cause = (
            "the labels are linearly separable"
            if data.channel.binary and blocked != (1, 1)
            else "the data do not hold it in every direction"
        )
        require(
            alpha > least + error,
            f"Without a penalty the estimator does not exist or is not unique: {cause} "
            + (
                f"for alpha up to {least[0]:.10g}. Raise alpha, or add a penalty."
                if least[0] < math.inf
                else "at every alpha. Add a penalty."
            ),
        )
    return result
