"""Whether the objective (1) rises in every direction, from the far slopes of its functions.

Let the loss have its slopes between a and b, and the penalty between c and d. The objective rises
in every direction if some w with entries between a and b has Xᵀw between c and d. By Gordon's
theorem the best such w is clip(τ z, a, b) for a Gaussian z, and it succeeds if for some τ

    ⟨distance from t z to [c, d], squared⟩ < α² ⟨z w⟩²,    where t² = α ⟨w²⟩.

Without a penalty that is α > 1 for a loss that rises on both sides, and α > 2 for a one-sided one.

The last three functions tell the search which other degenerate cases a setting can have.
"""

import math
from typing import Any

import numpy as np

from hdsym.convex.curve import Curve
from hdsym.errors import NoSolution
from hdsym.models.regression.mean_field import System
from hdsym.numeric.flint_kit import working
from hdsym.numeric.inputs import difference
from hdsym.numeric.kits import Kit

_DIGITS = 80  # the averages cancel as τ³
_FAR = 100.0  # where slopes are sampled. A wrong guess costs time, and no more
_REACH = 35.0  # of log τ on either side of the slopes' own sizes: there the limit is met to 1e-15
_THRESHOLD = 1e-12  # a ratio this near 1 is taken to be at the threshold
_LOG_REACH, _LOG_STEP, _UNBOUNDED = 200, 500, 1e100  # stand-ins for ∞ that floats can work with
_ONE_POINT = 1e-9  # of a length: minimisers this close differ by the root finder's error
_RIDGELESS = " For the exact fit of least norm, give loss=Box(0, 0) and penalty=Quadratic(1)."


def looks_one_sided(system: System) -> bool:
    """Whether the loss or the penalty is seen not to rise on both sides: a quick reason to ask."""
    for side in filter(None, (system.noise, system.signal)):
        if side.quick and side.quick.layout.even:
            continue
        left, right = side.curve.slopes(np.array([-_FAR, _FAR]))[0]
        if left >= 0 or right <= 0:
            return True
    return False


def require_bounded(system: System) -> None:
    """Raise NoSolution if the objective falls or stays level along some ray."""
    alpha, loss, penalty = system.alpha, system.noise.curve, system.signal and system.signal.curve
    # Within rounding of a threshold the search decides, but α = 1 and 2 can be exactly on one.
    # There only an exact recovery is a solution, and that needs an atom in the noise.
    whole = difference(system.ar.pick(system.setting.alpha), 1) in (0, 1)
    on_threshold = whole and not system.noise.law.atoms
    own, other = (tuple(map(float, f.slope_range())) if f else (0, 0) for f in (loss, penalty))
    if own[0] == own[1]:
        return  # a linear loss has its own message
    if system.setting.features and any(0 < abs(slope) < math.inf for slope in other):
        return  # such a slope acts differently at each variance, so the search decides
    if (
        other == (-math.inf, math.inf)
        or (own[0] <= 0 <= own[1] and other[0] < 0 < other[1])
        or (ratio := _least_ratio(float(alpha), own, other))
        < 1 + (-_THRESHOLD if on_threshold else _THRESHOLD)
    ):
        return
    remedy = f"Raise alpha above {alpha * ratio:.6g}" if other == (0, 0) else "Raise alpha"
    limit = _RIDGELESS if penalty and other == (0, 0) and own[0] < 0 < own[1] else ""
    raise NoSolution(
        "The estimator does not exist or is not unique: at this alpha the loss and the penalty do "
        f"not hold it in every direction. {remedy}, or add a quadratic penalty.{limit}"
    )


def _least_ratio(alpha: float, slopes: tuple, allowed: tuple) -> float:
    """The least over τ of the left side of the inequality divided by the right."""
    if allowed == (0, 0) and slopes[0] <= 0 <= slopes[1]:
        return (1 if slopes[0] < 0 < slopes[1] else 2) / alpha
    with working(_DIGITS) as kit:
        return _searched_ratio(kit, alpha, slopes, allowed)


def _searched_ratio(kit: Kit, alpha: float, slopes: tuple, allowed: tuple) -> float:
    from scipy.optimize import minimize_scalar

    def beyond(end: float, side: int, spread: Any) -> tuple:
        """For y = spread·z past the end: the mass, ⟨y − end⟩ and ⟨(y − end)²⟩, up to the sign."""
        if math.isinf(end):
            return 0, 0, 0
        k = side * kit.number(end) / spread
        mass = kit.Phi(-k)
        excess = kit.phi(k) - k * mass
        return mass, spread * excess, spread**2 * (mass - k * excess)

    def log_ratio(log_tau: float) -> float:
        tau = kit.exp(kit.number(float(log_tau)))
        square, inside = tau**2, 1
        for end, side in zip(slopes, (-1, 1), strict=True):
            mass, excess, excess_square = beyond(end, side, tau)
            inside -= mass
            square -= excess_square + (2 * side * end * excess if mass else 0)
        if not inside > kit.eps**0.5:  # τ z never reaches the slopes
            return -math.log(kit.eps)
        t = kit.sqrt(alpha * square)
        miss = beyond(allowed[0], -1, t)[2] + beyond(allowed[1], 1, t)[2]
        return float(kit.log(kit.eps + miss / (alpha * tau * inside) ** 2))

    sizes = [math.log(abs(v)) for v in (*slopes, *allowed) if 0 < abs(v) < math.inf] or [0]
    grid = np.arange(min(sizes) - _REACH, max(sizes) + _REACH)
    best = min(grid, key=log_ratio)
    return math.exp(minimize_scalar(log_ratio, bounds=(best - 1, best + 1)).fun)


def has_one_minimiser(curve: Curve, log_length: float, log_reach: float, log_step: float) -> bool:
    """Whether the proximal map, at a huge step, takes ±reach to one point on the scale of a length.

    With an endless step that map projects on the minimisers.
    """
    reach = math.exp(min(log_reach, _LOG_REACH))
    ends = curve.split(np.array([-reach, reach]), math.exp(min(log_step, _LOG_STEP)))[0]
    return bool(max(abs(ends)) < reach and ends[1] - ends[0] < _ONE_POINT * math.exp(log_length))


def admits_truth(system: System) -> bool:
    """Whether the penalty is finite at every value of the signal."""
    if not system.signal:
        return True
    (lower, upper), (least, greatest) = system.signal.curve.domain, system.signal.law.support()
    return bool(lower <= least and greatest <= upper)


def may_recover(system: System) -> bool:
    """Exact recovery needs noise on a kink of the loss, or no pull from either function."""
    noise = system.noise
    kinks = [at for at, left, right in noise.curve.knots if left < right]
    if any(np.isin(c.location, kinks).any() for c in noise.law.atoms):
        return True
    return bool(noise.law.atoms) and not any(
        np.any(side.curve.split(np.clip(side.law.support(), -_UNBOUNDED, _UNBOUNDED), 1.0)[1] != 0)
        for side in filter(None, (noise, system.signal))
    )
