"""From a setting to its solution: Newton's method, the search where that fails, and more digits."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from hdsym.errors import HdsymError, NoClosedForm, NoSolution
from hdsym.laws.expectation import second_moment
from hdsym.models.regression.existence import looks_one_sided, require_bounded
from hdsym.models.regression.mean_field import CLOSE, FIELDS, Fields, Setting, System
from hdsym.models.regression.search import Found, Search
from hdsym.numeric.answer import ERRORS, Digits, answer
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.replay import Recordings
from hdsym.solvers.branches import ladder
from hdsym.solvers.positive import moves, spreads

_STEPS = 40  # damped steps cross about 50 orders of magnitude in these
_SWEEP_STEPS = 14  # the few points of a sweep that need more are done one by one
_POLISHING_STEPS = 8  # each doubles the digits, so these go from floats to the most allowed
_SANE = 0.1  # a longer step near the solution comes from rounding
_ANCHORED = 1e-15  # a step that leaves the point as good as floats can hold it
_ANCHOR_PRECISION = 200, 1e-60  # working digits, and the tolerance
_UNDERFLOW = -(2**1000)  # the logarithm below which λ_ρ is 0 at many digits too
_FLOAT_DIGITS = 16.5  # with the rungs' margin: floats give 14 or 15


def answered(setting: Setting, free: list, digits: Digits, errors: str) -> tuple[Sequence, str]:
    """The fields by the rule for answers, and their route. Floats try a recording first."""
    _, noise, signal, loss, penalty, method = setting
    recordings, routes = None, [method or "formula"]
    if digits is None and not free and errors in ERRORS:
        kinds: tuple = type(noise), type(signal), loss._form, penalty and penalty._form
        recordings = _recordings(kinds)
        if replayed := recordings.replay(setting):
            return replayed, "formula"

    def attempt(ar: Arithmetic) -> tuple:
        values, bounds, used = solve(setting, ar)
        if used == "quadrature":
            routes[0] = used
        return values, bounds

    values = answer(attempt, free, digits, errors, len(FIELDS) - (signal is None), method)
    if recordings and routes[0] == "formula":
        recordings.learn(setting, values)
    return values, routes[0]


@lru_cache(maxsize=256)
def _recordings(kinds: tuple) -> Recordings:
    """The kinds only keep unlike settings apart. Each recording checks for itself what it fits."""
    return Recordings(lambda setting, ar: solve(setting, ar)[:2])


def solve(setting: Setting, ar: Arithmetic) -> tuple[list, list, str]:
    """The fields, their errors, and the route that gave them."""
    if ar.symbolic:
        raise NoClosedForm("Newton's method gives numbers only.")
    system = System(setting, ar)
    if ar.sweep:
        q_d, step, _ = system.newton(*system.start(), _SWEEP_STEPS)
        return *system.fields(q_d, step)[:2], system.method
    require_rows(setting, ar)
    start = ar.memo.get("start")
    if start is None:
        rough = system if ar.kit.lazy else System(setting, ar.at(None))
        start = ar.memo["start"] = _start(setting, rough, not ar.kit.lazy)
    if type(start) is Found:
        if start.recovered:
            return *_recovered(system, start), system.method
        start = start.point(ar.kit)
    q_d, step = start if ar.kit.lazy else _climb(system, *map(ar.kit.number, start))
    values, errors, size = _polished(system, q_d, step)
    if size < _SANE and not ar.kit.lazy:
        ar.memo["start"] = values[1], values[3]
    elif not ar.kit.lazy and "found" not in ar.memo:  # floats had converged on their noise
        ar.memo["start"] = _search(setting, ar)
        return solve(setting, ar)
    elif not ar.kit.lazy:  # rounding has led the steps astray, or the search stopped short
        ar.memo["start"] = _anchor(system)
    return values, errors, system.method


def _polished(system: System, q_d: Any, step: Any) -> Fields:
    """The fields, after as many more steps as their errors ask for and rounding allows."""
    ar, previous = system.ar, math.inf
    for _ in range(_POLISHING_STEPS):
        values, errors, size = fields = system.fields(q_d, step)
        close = size * size < ar.goal / 100 and errors[1] / q_d + errors[3] / step < ar.goal / 10
        least = ar.goal * 1e-10
        if system.method == "formula" and not ar.kit.tiny and errors[2] > ar.goal * values[2]:
            # An exponentially small λ_ρ needs as many more digits of q_d as its exponent has.
            if ar.kit.log(abs(values[2]) + errors[2]) < _UNDERFLOW:
                values[2] = errors[2] = 0
            else:
                close, least = False, ar.kit.eps
        if close or not least < size * size < min(_SANE, previous / 4) ** 2:
            break  # done, or rounding has taken over, which more precision will cure
        q_d, step, previous = values[1], values[3], size
    return fields


def require_rows(setting: Setting, ar: Arithmetic) -> None:
    """Refuse α ≤ 1 without a signal law, whatever the loss."""
    if not setting.signal and not ar.pick(setting.alpha) > 1:
        raise NoSolution(
            "Without a penalty the estimator is unique only for alpha > 1. "
            "Raise alpha, or give a signal law and a penalty."
        )


def _start(setting: Setting, system: System, precise: bool) -> Any:
    """A point near the solution, from floats."""
    if system.method == "quadrature" and system.setting.loss._form and looks_one_sided(system):
        require_bounded(system)  # before dear steps that would lead nowhere
    try:
        if (own := _own_point(system)) and (near := system.newton(*own, 1))[2] < CLOSE:
            return near[:2]
        q_d, step, size = system.newton(*system.start(), _STEPS)
        if size < CLOSE:  # `fields` squares the error, and for many digits floats do so first
            return system.newton(q_d, step, 1)[:2] if precise else (q_d, step)
    except HdsymError:
        raise
    except (ArithmeticError, ValueError):
        pass
    return _search(setting, system.ar)


def _search(setting: Setting, ar: Arithmetic) -> Found:
    ar.memo["found"] = found = Search(setting, ar).run()
    return found


def _anchor(system: System) -> Any:
    """The search's point, improved once in many digits if formulas make that cheap.

    The search takes a small residual for 0. At α = 1 with a faint penalty all of them are small.
    """
    memo = system.ar.memo
    if "anchor" not in memo:
        memo["anchor"] = memo["found"]
        if system.method == "formula":
            fine = System(system.setting, system.ar.at(*_ANCHOR_PRECISION))
            with suppress(ArithmeticError, ValueError):
                q_d, step = memo["found"].point(fine.ar.kit)
                q_d, step, size = fine.newton(q_d, step, 5 * _STEPS, _ANCHORED)
                if size < _ANCHORED:
                    memo["anchor"] = q_d, step
    return memo["anchor"]


def _own_point(system: System) -> tuple[Any, Any] | None:
    """q_d and λ_σ of the problem that an optimal loss or penalty was made for, if this is it."""
    if system.signal and (q_d := system.signal.curve.own_step):
        return q_d, q_d
    if q_s := system.noise.curve.own_step:
        q_d = q_s / (system.alpha * system.noise.at(("rest", "lost"))(q_s, q_s)[1])
        return q_d, q_d
    return None


def _climb(system: System, q_d: Any, step: Any) -> tuple[Any, Any]:
    """Double the digits of the start, each time at no more precision than that needs."""
    ar = system.ar
    for lower in ladder(ar, 3, 2, _FLOAT_DIGITS):
        *point, size = System(system.setting, lower).newton(
            lower.kit.number(q_d), lower.kit.number(step), 1
        )
        if size < _SANE:
            q_d, step = map(ar.kit.number, point)
    return q_d, step


def _recovered(system: System, found: Found) -> tuple[list, list]:
    """Exact recovery. The steps are the limits of (18) as q_d goes to 0."""
    ar, kit = system.ar, system.ar.kit
    step = kept = step_error = 0
    if found.log_step > -math.inf:
        q_d, step = found.point(kit)
        q_d *= ar.goal**2
        for _ in range(_STEPS):
            point = system.linearised(q_d, step)
            slope = point.jacobian[3:]  # of (18) by log λ_σ
            (change,), (error,) = (
                moves(slope, point.residuals[1:]),
                spreads(slope, point.errors[1:]),
            )
            step, step_error = step * kit.exp(change), abs(change) + error
            if not abs(change) > step_error / 2:
                break
        kept = system.kept(q_d, step)
    noise, error = second_moment(system.noise.law)
    return system.completed(
        [0, 0, step * kept, step, 0, noise],
        [0, 0, 2 * step * kept * step_error, step * step_error, 0, error],
    )
