"""Decide whether (1) has a minimiser, from the domains of its functions and their far slopes.

Each refusal rests on a certificate: a null vector of X, a ray, or a separating plane.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hdsym.errors import AccuracyError, NoSolution
from hdsym.experiments.fit_conditions import TOLERANCE, Array, Conditions, Curve
from hdsym.experiments.fit_solver import candidates

_REACHES = 1.0, 1e4, 1e8, 1e16  # distances at which a rise is looked for, whatever the units
_OCTAVES = np.exp2(np.arange(-8.0, 300))  # of the last knot: out to beyond any data's size
_LEAST_UNIT = 1e-12  # stands for that knot where it is 0
_SETTLED = 1e-3  # a slope that changes by less over the last octave has reached its limit
_WELL_CONDITIONED = 1e-10  # an inverse condition number of XᵀX above this shows full rank
_RANK_BY_SVD = 1e-13  # of the largest singular value: less is the rounding of X
_RANK_BY_CHOLESKY = 1e-6  # about the root of that, since Cholesky squares X


class Tail(NamedTuple):
    """The limit of f(t)/|t| on one side, and whether f is in the end a straight line there."""

    rate: float
    straight: bool


def _grows(curve: Curve) -> bool:
    """Whether the function is seen to rise on both sides."""
    for reach in _REACHES:
        left, right = curve.split(np.array([-reach, reach]), 1.0)[1]
        if left < 0 < right:
            return True
    return False


def _tail(curve: Curve, side: int) -> Tail:
    if np.isfinite(curve.domain[side > 0]):
        return Tail(np.inf, False)
    edge = max((side * knot[0] for knot in curve.knots), default=0.0)
    at = side * (edge + max(abs(edge), _LEAST_UNIT) * _OCTAVES)
    slope, curvature = curve.slopes(at)
    rates = side * slope[~np.isnan(slope)]
    if not curvature.any():
        return Tail(float(rates[-1]), True)
    if rates[-1] > 0 and rates[-1] > (1 + _SETTLED) * rates[-2]:
        return Tail(np.inf, False)
    return Tail(0.0 if 0 > rates[-1] > (1 - _SETTLED) * rates[-2] else float(rates[-1]), False)


def check_bounded(problem: Conditions) -> None:
    """Raise if the objective is flat along a whole line, or falls for ever along a ray."""
    loss_grows = _grows(problem.loss)
    if loss_grows and _grows(problem.penalty):
        return
    penalty = _tail(problem.penalty, -1), _tail(problem.penalty, 1)
    if penalty[0].rate == penalty[1].rate == np.inf:
        return
    if penalty[0].rate == penalty[1].rate == 0:
        _check_rank(problem)
    if loss_grows and _has_minimum(penalty):
        return
    loss = _tail(problem.loss, -1), _tail(problem.loss, 1)
    if _has_minimum(loss) and _has_minimum(penalty):
        if loss[0].rate == loss[1].rate == penalty[0].rate == penalty[1].rate == 0:
            raise NoSolution("The loss is constant, so every s minimises it. Choose another loss.")
        return
    if _descends(problem, loss, penalty):
        raise NoSolution(
            "The objective has no minimum: it keeps falling as the coefficients run off to "
            "infinity along some direction. Add a penalty that grows faster, such as Quadratic."
        )


def _has_minimum(tails: tuple[Tail, Tail]) -> bool:
    return all(tail.rate > 0 or tail == (0, True) for tail in tails)


def _check_rank(problem: Conditions) -> None:
    from scipy.linalg import lapack, svdvals

    N, P = problem.X.shape
    if N < P:
        cause = f"X has fewer rows ({N}) than columns ({P})"
    else:
        factor, lower = problem.factor(np.repeat([1.0, 0.0], [N, P]), np.arange(P))
        if lower and lapack.dpocon(factor, 1.0, "L")[0] > _WELL_CONDITIONED:
            return
        values = svdvals(np.tril(factor) if lower else factor, overwrite_a=True)
        rank = np.count_nonzero(values > (_RANK_BY_CHOLESKY if lower else _RANK_BY_SVD) * values[0])
        if lower and rank < P:  # Cholesky cannot tell so small a value from 0
            values = svdvals(problem.X)
            rank = np.count_nonzero(values > _RANK_BY_SVD * values[0])
        if rank == P:
            return
        cause = f"the {P} columns of X are linearly dependent (its rank is {rank})"
    raise NoSolution(
        f"The minimiser is not unique: {cause}, and no penalty chooses between the fits. "
        f"Add a penalty, or drop columns."
    )


def _descends(problem: Conditions, loss: tuple[Tail, Tail], penalty: tuple[Tail, Tail]) -> bool:
    """Whether some ray has a far slope below 0, or of 0 with a term that never levels off.

    The unknowns are the falls and rises of r and of s along the ray.
    """
    from scipy import optimize, sparse

    N, P = problem.X.shape
    tails, counts = (*loss, *penalty), [N, N, P, P]
    rate = np.repeat([tail.rate for tail in tails], counts)
    rate[2 * N :] /= np.tile(problem.scale, 2)
    closed = rate == np.inf
    rate[closed] = 0
    rate /= np.abs(rate[rate < 0]).max() if rate.min() < 0 else rate.max() or 1.0
    gain = np.repeat([not tail.straight for tail in tails], counts) - rate
    X, one = sparse.csr_array(problem.X if problem.dual else -problem.X), sparse.eye_array(N)
    rows = sparse.vstack([sparse.hstack([-one, one, -X, X]), rate[None], gain[None]])
    lower, upper = np.r_[np.zeros(N), -np.inf, -np.inf], np.r_[np.zeros(N), 0, 1]
    bounds = optimize.Bounds(0, np.where(closed, 0, np.inf))
    result = optimize.milp(-gain, constraints=(rows, lower, upper), bounds=bounds)
    if not result.success:
        raise AccuracyError(
            "It could not be decided whether the objective has a minimum. Add a penalty that "
            "grows on both sides, such as Quadratic."
        )
    return bool(result.fun < -0.5)  # a cone: the gain is 0 or 1


class _Distance(NamedTuple):
    """Half the squared distance to an interval; or, if `hard`, the constraint to stay in it."""

    lower: float
    upper: float
    hard: bool
    knots: tuple[()] = ()

    @property
    def domain(self) -> tuple[float, float]:
        return (self.lower, self.upper) if self.hard else (-np.inf, np.inf)

    def slopes(self, u: Array) -> tuple[Array, Array]:
        excess = u - np.clip(u, self.lower, self.upper)
        return excess, 1.0 * (excess != 0)

    def split(self, y: Array, step: Array | float) -> tuple[Array, Array, Array, Array]:
        excess, outside = self.slopes(y)
        kept, lost = (0.0, 1.0) if self.hard else (1 / (1 + step), step / (1 + step))
        P = np.clip(y, self.lower, self.upper) + kept * excess
        return P, lost * excess, np.where(outside, kept, 1.0), lost * outside


def check_feasible(X: Array, problem: Conditions) -> None:
    """Raise if no s in the domain of the penalty puts every residual in that of the loss.

    The nearest miss is itself a fit. If that is not 0, its u is Farkas' certificate.
    """
    residuals, coefficients = problem.loss.domain, problem.penalty.domain
    if np.isinf(residuals).all():
        return
    distance = _Distance(*residuals, hard=False)
    nearest = Conditions(X, problem.y, distance, _Distance(*coefficients, hard=True))
    point = next((c.point for c in candidates(nearest) if c.error <= TOLERANCE), None)
    if point is None:
        return
    miss = distance.slopes(nearest.orient(point.z, point.w)[0][nearest.rows])[0]
    if (np.abs(miss) > 2 * TOLERANCE * nearest.sizes(point.z, point.w)[0]).any():
        raise NoSolution(
            f"The problem is infeasible: no coefficients in {list(coefficients)} put every "
            f"residual in {list(residuals)}. The nearest miss by {np.sqrt(np.mean(miss**2)):.3g} "
            f"(root mean square). Widen a constraint, or use a loss that is finite everywhere."
        )
