"""The number of measurements for each unknown that an error needs."""

import math
from typing import Any

from hdsym.convex.roles import as_penalty
from hdsym.errors import InvalidInput, NoClosedForm, NoSolution
from hdsym.laws.bound import BoundLaw
from hdsym.laws.covariance import Covariance, exactly
from hdsym.laws.expectation import expectation, second_moment
from hdsym.laws.projection import projected_information
from hdsym.laws.shape import atom_mass, is_log_concave, scales
from hdsym.models.regression import covariant
from hdsym.models.regression.design.formulas import alpha_formula, alpha_in_symbols
from hdsym.models.regression.design.learning_curve import Tracer
from hdsym.models.regression.design.plane import End, polished
from hdsym.models.regression.mean_field import Setting
from hdsym.models.regression.optimum.alpha_curve import log_alpha
from hdsym.models.regression.optimum.fixed_points import improved, needs_bandwidth
from hdsym.models.regression.problem import Problem
from hdsym.numeric.answer import Digits, answer, route, wants_formula
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.inputs import NON_NEGATIVE, Value, read
from hdsym.solvers import branches
from hdsym.symbolic.precision import exclusive
from hdsym.symbolic.special import x

_BELOW_SCALES = 10  # in log q_d, where the approach to the limit has its final rate
_TARGET_SHARE = 0.01  # of the goal, for the target once the fixed part of the error is taken off
_MAX_STRIDES = 8  # each aims at the goal itself, so more would not help


@exclusive
def required_alpha(
    *,
    q_s: Value = None,
    gen_error: Value = None,
    noise: Any,
    signal: Any = None,
    loss: Any = None,
    penalty: Any = None,
    covariance: Covariance | None = None,
    digits: Digits = None,
    method: str | None = None,
    errors: str = "raise",
) -> Any:
    """How much data an error needs: the least α = N/P beyond which it stays at or below a target.

    Parameters
    ----------
    q_s, gen_error : number, array or symbol
        The target, for the error of a coefficient or for that of a prediction. Give one.
        `q_s=0` asks for exact recovery.
    noise, signal, covariance
        As in `Problem`.
    loss, penalty : optional
        As in `Problem.solve`. Without a loss the answer is for the optimal estimator.
    digits, method, errors
        As in `Problem.solve`.

    Returns
    -------
    float, array or sympy expression
        0 if every α will do.

    Raises
    ------
    NoSolution
        If the error stays above the target as α grows, or the estimator ceases to exist.
    InvalidInput
        If there is a covariance and no loss.

    Examples
    --------
    >>> round(hd.required_alpha(q_s=0.1, noise=hd.Gaussian(), loss="x^2/2"), 9)
    11.0
    """
    if (q_s is None) == (gen_error is None):
        raise InvalidInput("Give one target: q_s for a coefficient, or gen_error for a prediction.")
    field = "q_s" if gen_error is None else "gen_error"
    problem, setting = Problem(2, noise, signal, covariance), None
    if loss is not None:
        setting, free = problem.setting(loss, penalty, method)
        setting = covariant.aiming(setting, field, digits)
    elif as_penalty(penalty):
        raise InvalidInput(
            "A penalty needs a loss. Give both, or neither for the optimal estimator."
        )
    else:
        problem._require_plain_features("The optimal estimator, which no loss stands for,")
        route(method)
        needs_bandwidth(problem)
        free = problem._free
    free = list(free)
    target = read(gen_error if q_s is None else q_s, field, NON_NEGATIVE, free)
    if wants_formula(free, digits):
        if field == "gen_error":
            rest = exactly(target) - problem.noise.moment(2, digits="exact")
            target = read(rest, "gen_error less the noise's mean square", NON_NEGATIVE, free)
        return alpha_in_symbols(problem, setting, target, free)

    def attempt(ar: Any) -> tuple[list, list]:
        if ar.symbolic:
            if field == "gen_error":
                raise NoClosedForm("The search gives numbers only.")
            return [alpha_formula(problem, setting, target, ar)], [0]
        ar.single()
        floor, factor = _floor_and_factor(problem, setting, field, ar)
        if (aim := _above(ar, ar.number(target), floor, factor, field)) is None:
            return [math.nan], [math.inf]
        if setting is None:
            value, error = _for_optimum(problem, ar, aim)
            return [value], [error]
        if End not in ar.memo:
            try:
                ar.memo[End] = Tracer(setting, ar.at(None), float(aim)).run()
            except NoSolution as refusal:
                if "tends to" not in str(refusal) or (floor[0], factor) == (0, 1):
                    raise
                scale = f"{float(floor[0]):.6g} + {float(factor):.6g}"
                raise NoSolution(f"{refusal} Here {field} is {scale} times that error.") from None
        value, error, ar.memo[End] = polished(ar.memo[End], setting, ar, aim)
        share = ar.number(covariance.share) if covariance else 1
        return [value * share], [error * share]

    return answer(attempt, free, digits, errors, method=method)[0]


def _floor_and_factor(
    problem: Problem, setting: Setting | None, field: str, ar: Arithmetic
) -> tuple[tuple[Any, Any], Any]:
    """The field is floor + factor × the error that the search follows. The floor has its error."""
    if field == "gen_error":
        return second_moment(problem.noise.bind(ar)), 1
    if not (setting and setting.features):
        return (0, 0), 1
    floor, share = covariant.unseen_error(setting, ar), setting.features.covariance.share
    return floor, ar.number(share) if setting.penalty else covariant.inverse_variance(setting, ar)[
        0
    ]


def _above(ar: Arithmetic, target: Any, floor: tuple[Any, Any], factor: Any, field: str) -> Any:
    """The target for the search, or None if it needs more digits."""
    least, error = floor
    rest, error = target - least, error + 2 * ar.kit.eps * least
    if rest < -error or math.inf in (least, factor):
        raise NoSolution(
            f"No alpha reaches the target: {field} is at least "
            f"{float(least if factor < math.inf else factor):.6g} at every alpha, from the noise "
            "or from features that hardly vary. Raise the target."
        )
    if error <= _TARGET_SHARE * ar.goal * rest:
        return rest / factor
    return 0 * rest if abs(rest) <= error and ar.kit.dtype is not float else None


def _for_optimum(problem: Problem, ar: Arithmetic, target: Any) -> tuple[Any, Any]:
    """The optimal error falls as α grows, and (30) gives α from q_d, which the target fixes."""

    def curve(ar: Arithmetic) -> branches.Function:
        noise, signal = (law and law.bind(ar) for law in (problem.noise, problem.signal))
        return log_alpha(ar, noise, signal, projected_information)

    def log_error(ar: Arithmetic) -> branches.Function:
        g = curve(ar)

        def point(t: Any) -> branches.Point:
            p = g(t)
            q, slope, error = p.carried[0]
            return branches.Point(ar.kit.log(q), slope / q, error / q, p.pace, [p[:3]])

        return point

    kit, floats, variance = ar.kit, ar.at(None), math.inf
    if problem.signal:
        variance, variance_error = _variance(problem.signal.bind(ar))
        if target >= variance - variance_error:
            return 0, math.inf if kit.dtype is float and target < variance + variance_error else 0
    if target == 0:
        value, error = _threshold(problem, ar, curve(ar))
    else:
        t = float(kit.log(target / (1 - target / variance)))  # as for a Gaussian signal
        start = branches.Start(t, -math.inf, math.inf, False)
        if problem.signal and not is_log_concave(problem.signal.bind(floats)):
            start = start._replace(lower=t - 1)  # no law is harder to estimate than a Gaussian
        start = improved(log_error, ar, start, kit.log(target))
        root = branches.root(log_error, ar, start, kit.log(target))
        (value,), (error,) = root.values, root.errors
    return kit.exp(value), kit.exp(value) * error


def _variance(law: BoundLaw) -> tuple[Any, Any]:
    """The variance, which may be infinite, and its error."""
    square, square_error = second_moment(law)
    if square == math.inf:
        return math.inf, 0
    mean, error = expectation(law, x)
    return square - mean * mean, square_error + 2 * abs(mean) * error + 8 * law.ar.kit.eps * square


def _threshold(problem: Problem, ar: Arithmetic, g: branches.Function) -> tuple[Any, Any]:
    """The limit of log α as q_d goes to 0, which it nears at least as fast as √q_d."""
    laws = [law.bind(ar.at(None)) for law in (problem.noise, problem.signal) if law]
    if not atom_mass(laws[0])[0]:
        raise NoSolution(
            "No alpha reaches the target: the error is exactly 0 only if the noise has an atom. "
            "Raise the target."
        )
    finest = min((pair[0] for law in laws if (pair := scales(law))), default=0)
    t = ar.kit.number(finest) - _BELOW_SCALES
    for _ in range(_MAX_STRIDES):
        p = g(t)
        if abs(p.slope) < ar.goal / 10 + p.error:
            break
        t -= 2 + 2 * ar.kit.log(10 * abs(p.slope) / ar.goal)
    return p.value, p.error + 4 * abs(p.slope)
