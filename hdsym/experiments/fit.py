"""Fit data: the minimiser of (1) for any convex loss and penalty."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from hdsym.convex.function import as_convex
from hdsym.convex.roles import as_loss, as_penalty
from hdsym.errors import AccuracyError
from hdsym.experiments.fit_conditions import TOLERANCE, Array, Conditions, Point, norm
from hdsym.experiments.fit_data import read
from hdsym.experiments.fit_existence import check_bounded, check_feasible
from hdsym.experiments.fit_solver import Candidate, candidates
from hdsym.experiments.threads import threads_for
from hdsym.symbolic.precision import exclusive

_SUSPICIOUS = 25  # attempts after which an infeasible problem is likelier than a slow one
_FAINT = 1e-200  # a slope this small is about to underflow in a product


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The minimiser `coef` of (1), the minimum `objective`, and how well they were found.

    `residual` is the largest relative miss of the optimality conditions, at most 1e-10. It is one
    number: the residuals of the data are `y - X @ coef`.
    """

    coef: Array
    objective: float
    residual: float

    def __post_init__(self) -> None:
        self.coef.flags.writeable = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Fit, (self.coef, self.objective, self.residual)  # so that coef stays read-only

    def __repr__(self) -> str:
        coef = np.array2string(self.coef, 200, 6, separator=", ", threshold=8)
        return f"Fit(coef={coef}, objective={self.objective:.10g}, residual={self.residual:.1e})"


def fit(X: Any, y: Any, loss: Any, penalty: Any = None) -> Fit:
    """Minimise Σ loss(y − X s) + Σ penalty(s) over s, which is (1), for X as it is.

    No intercept is added, and nothing is centred or divided by N. `X` has shape (N, P) and `y`
    has N entries; either may be a data frame. The answer meets the optimality conditions to a
    relative 1e-10, or AccuracyError is raised. NoSolution means that the problem is infeasible,
    has no minimum, or has no penalty and dependent columns. Of other ties, one is returned.
    """
    curves = as_loss(loss).curve(), (as_penalty(penalty) or as_convex("0")).curve()
    return fit_curves(*read(X, y), *curves)


@exclusive
def fit_curves(X: Array, y: Array, loss: Any, penalty: Any) -> Fit:
    """`fit`, for checked arrays and functions that are already bound to floats."""
    # Slopes of 0 and ∞ are meant; a NaN fails the conditions.
    with np.errstate(all="ignore"), threads_for(*X.shape):
        problem = Conditions(X, y, loss, penalty)
        check_bounded(problem)
        point, error = _snap(problem, _solve(X, problem))
        position, slope = problem.orient(point.z, point.w)
        if np.abs(slope[problem.rows]).max() < _FAINT:
            _check_underflow(problem)
        coef = position[problem.columns] / problem.scale + 0.0
        # y − X coef would leave a constraint by a rounding error, and make the objective ∞.
        objective = loss.value(position[problem.rows]).sum() + penalty.value(coef).sum()
    if not np.isfinite(objective):
        raise AccuracyError("The objective overflows a float. Change the units of the data.")
    return Fit(coef, float(objective), error)


def _solve(X: Array, problem: Conditions) -> Candidate:
    attempts = candidates(problem)
    least, count = np.inf, 0
    for count, candidate in enumerate(attempts):
        if candidate.error <= TOLERANCE:
            spare = 3 if count and candidate.error > TOLERANCE / 100 else 0  # to gain a margin
            return min([candidate, *islice(attempts, spare)], key=lambda found: found.error)
        least = min(least, candidate.error)
        if count == _SUSPICIOUS:
            check_feasible(X, problem)
    if count < _SUSPICIOUS:
        check_feasible(X, problem)
    raise AccuracyError(
        f"The optimality conditions were met to {least:.1e}, short of {TOLERANCE:.0e}. The columns "
        f"of X may be nearly dependent, the constraints barely feasible, or the loss too steep for "
        f"floats. Add a small Quadratic penalty, drop columns, widen the constraints, or rescale y."
    )


def _check_underflow(problem: Conditions) -> None:
    """Tell a loss that is flat at the residuals from one whose slope is too small for a float."""
    reach = problem.y_size * np.exp2(np.arange(-20.0, 200))
    for side in -reach, reach:
        inside = side[(side > problem.loss.domain[0]) & (side < problem.loss.domain[1])]
        slopes = np.abs(problem.loss.slopes(inside)[0])
        if slopes.any() and slopes[slopes != 0][0] < _FAINT:
            raise AccuracyError("The loss underflows a float on these data. Scale y up.")


def _snap(problem: Conditions, found: Candidate) -> Candidate:
    """Put on a kink the coefficients that only rounding keeps off it, as in exact recovery."""
    position, slope = (part.copy() for part in problem.orient(*found.point[:2]))
    s, v = position[problem.columns], slope[problem.columns]
    reach, moved = TOLERANCE * norm(s), False
    for at, left, right in problem.penalty.knots:
        close = (np.abs(s - at * problem.scale) <= reach) & (s != at * problem.scale)
        if left < right and close.any():
            scale = problem.scale[close]
            s[close], v[close] = at * scale, np.clip(v[close], left / scale, right / scale)
            moved = True
    if not moved:
        return found
    point = Point(*problem.orient(position, slope), found.point.slope)
    error = problem.error(point, problem.misses(point.z, point.w))
    return Candidate(point, error) if error <= TOLERANCE else found
