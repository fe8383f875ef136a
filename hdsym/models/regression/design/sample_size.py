"""The number of measurements for each unknown that an error needs."""

import math
from typing import Any

from hdsym.convex.roles import as_penalty
from hdsym.errors import InvalidInput, NoSolution
from hdsym.laws.bound import BoundLaw
from hdsym.laws.expectation import expectation, second_moment
from hdsym.laws.projection import projected_information
from hdsym.laws.shape import atom_mass, is_log_concave, scales
from hdsym.models.regression.design.formulas import alpha_formula, alpha_in_symbols
from hdsym.models.regression.design.learning_curve import Tracer
from hdsym.models.regression.design.plane import End, polished
from hdsym.models.regression.optimum.alpha_curve import log_alpha
from hdsym.models.regression.optimum.fixed_points import needs_bandwidth
from hdsym.models.regression.problem import Problem
from hdsym.numeric.answer import Digits, answer, route, wants_formula
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.inputs import NON_NEGATIVE, Value, read
from hdsym.solvers import branches
from hdsym.symbolic.precision import exclusive
from hdsym.symbolic.special import x

_BELOW_SCALES = 10  # in log q_d, where the approach to the limit has its final rate
_MAX_STRIDES = 8  # each aims at the goal itself, so more would not help


@exclusive
def required_alpha(
    *,
    q_s: Value,
    noise: Any,
    signal: Any = None,
    loss: Any = None,
    penalty: Any = None,
    digits: Digits = None,
    method: str | None = None,
    errors: str = "raise",
) -> Any:
    """The least α beyond which the estimator exists and its error stays at or below `q_s`.

    Without a loss it is for the optimal estimator. It is 0 if every α will do, and NoSolution is
    raised if the error stays above the target as α grows. `q_s=0` asks for exact recovery.
    """
    problem, setting = Problem(alpha=2, noise=noise, signal=signal), None
    if loss is not None:
        setting, free = problem.setting(loss, penalty, method)
    elif as_penalty(penalty):
        raise InvalidInput(
            "A penalty needs a loss. Give both, or neither for the optimal estimator."
        )
    else:
        route(method)
        needs_bandwidth(problem)
        free = problem._free
    free = list(free)
    target = read(q_s, "q_s", NON_NEGATIVE, free)
    if wants_formula(free, digits):
        return alpha_in_symbols(problem, setting, target, free)

    def attempt(ar: Any) -> tuple[list, list]:
        if ar.symbolic:
            return [alpha_formula(problem, setting, target, ar)], [0]
        ar.single()
        if setting is None:
            value, error = _for_optimum(problem, ar, ar.number(target))
            return [value], [error]
        if End not in ar.memo:
            floats = ar.at(None)
            ar.memo[End] = Tracer(setting, floats, floats.number(target)).run()
        value, error, ar.memo[End] = polished(ar.memo[End], setting, ar, ar.number(target))
        return [value], [error]

    return answer(attempt, free, digits, errors, method=method)[0]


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
