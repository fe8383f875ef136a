"""From a setting to its solution: Newton's method, the search where that fails, and more digits."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from hdsym.errors import HdsymError, NoClosedForm, NoSolution
from hdsym.laws.expectation import second_moment
from hdsym.models.regression.existence import looks_one_sided, require_bounded
from hdsym.models.regression.mean_field import CLOSE, FIELDS, Fields, Setting, System
from hdsym.models.regression.search import Found, Search
from hdsym.models.regression.sides import NOISE_MEANS
from hdsym.numeric.answer import ERRORS, Digits, answer
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.kits import Kit
from hdsym.numeric.replay import Recordings
from hdsym.solvers.positive import NEAR, Linearised, settled, steps
from hdsym.solvers.precisions import ladder

_STEPS = 40  # damped steps cross about 50 orders of magnitude in these
_SWEEP_STEPS = 14  # the few points of a sweep that need more are done one by one
# After a step this small, one with bounds mostly ends the solve. If not, a second follows.
_LIKELY_CLOSE = 5e-4
_POLISHING_STEPS = 8  # each doubles the digits, so these go from floats to the most allowed
# Shares of the goal. The step's own error and those of q_d and λ_σ leave room for the other
# fields. Below the last, another step could gain nothing.
_STEP_SHARE, _UNKNOWNS_SHARE, _NEGLIGIBLE = 0.01, 0.1, 1e-10
_ANCHORED = 1e-15  # a step that leaves the point as good as floats can hold it
_ANCHOR_PRECISION = 200, 1e-60  # working digits, and the tolerance: room for much cancellation
_ANCHOR_STEPS = 200  # where all residuals are small, the search may have stopped far away
_UNDERFLOW = -(2**1000)  # the logarithm below which λ_ρ is 0 at many digits too
_PATIENCE = 16  # solves at many digits, which a recording in floats takes to repay its cost
_FLOAT_DIGITS = 16.5  # with the rungs' margin: floats give 14 or 15
_SHORT_DIGITS = 100  # a formula costs no less with fewer, so its system is not made again
_RUNG_MARGINS = 3, 2  # digits to spare on the last rung and on the others, for the curvature
_Q_D, _RHO, _SIGMA = map(FIELDS.index, ("q_d", "lambda_rho", "lambda_sigma"))

Start = Found | tuple[Any, Any]  # what the search found, or q_d and λ_σ


@dataclass
class _Known:
    """What the attempts at one point have found out, for those at a higher precision."""

    start: Start | None = None
    found: Found | None = None  # by the search, if it has run
    anchor: Start | None = None  # that point, improved
    usual_step: float | None = None  # see `System`


def _known(ar: Arithmetic) -> _Known:
    return ar.memo.setdefault(_Known, _Known())


def answered(setting: Setting, free: list, digits: Digits, errors: str) -> tuple[Sequence, str]:
    """The fields by the rule for answers, and their route.

    A single point tries a recording first. That gives the answer in floats, or a start for digits.
    """
    _, noise, signal, loss, penalty, method, _, _ = setting
    recordings = replayed = None
    if not free and errors in ERRORS:
        kinds: tuple = type(noise), type(signal), loss._form, penalty and penalty._form
        recordings = _recordings(kinds)
        replayed = recordings.replay(setting)
        if replayed and digits is None:
            return replayed, "formula"
    routes = [method or "formula"]

    def attempt(ar: Arithmetic) -> tuple:
        if replayed and not ar.symbolic and _known(ar).start is None:
            precise = _precise_recordings(kinds, ar.kit, digits)
            inputs = setting, replayed[_Q_D], replayed[_SIGMA], replayed[_RHO]
            if values := precise.replay(inputs, ar):
                return values, [0] * len(values)  # the recording has checked the errors
            precise.learn(inputs, ar)
            return _resumed(inputs, ar)
        values, bounds, used = solve(setting, ar)
        if used == "quadrature":
            routes[0] = used
        return values, bounds

    values = answer(attempt, free, digits, errors, len(FIELDS) - (signal is None), method)
    if recordings and not replayed and routes[0] == "formula":
        recordings.learn(setting, patience=1 if digits is None else _PATIENCE)
    return values, routes[0]


@lru_cache(maxsize=256)
def _recordings(kinds: tuple) -> Recordings:
    """The kinds only keep unlike settings apart. Each recording checks for itself what it fits."""
    return Recordings(lambda setting, ar: solve(setting, ar)[:2])


@lru_cache(maxsize=256)
def _precise_recordings(kinds: tuple, kit: Kit, digits: Digits) -> Recordings:
    return Recordings(_resumed)


def _resumed(inputs: tuple, ar: Arithmetic) -> tuple[list, list]:
    """`solve` at many digits, from a setting and its q_d, λ_σ and λ_ρ in floats."""
    known = _known(ar)
    setting, *start, known.usual_step = inputs
    known.start = tuple(start)
    return solve(setting, ar)[:2]


def solve(setting: Setting, ar: Arithmetic) -> tuple[list, list, str]:
    """The fields, their errors, and the route that gave them."""
    if ar.symbolic:
        raise NoClosedForm("Newton's method gives numbers only.")
    if ar.sweep:
        system = System(setting, ar)
        q_d, step, _ = system.newton(*system.start(), _SWEEP_STEPS)
        last = next(steps(ar.kit, system.evaluated, (q_d, step), 1))
        return *system.fields(last), system.method
    known = _known(ar)
    system = System(setting, ar, usual_step=known.usual_step)
    require_rows(setting, ar)
    in_floats = system.in_floats
    if known.start is None:
        rough = system if in_floats else System(setting, ar.at(None))
        known.start = _start(rough, not in_floats)
    start = known.start
    if isinstance(start, Found):
        if start.recovered:
            return *_recovered(system, start), system.method
        start = start.point(ar.kit)
    if in_floats:
        return *_polished(system, start)[0], system.method
    fields, size = _polished(system, _climb(system, *map(ar.kit.number, start)))
    if size < NEAR:
        known.start = fields.values[_Q_D], fields.values[_SIGMA]
    elif known.found is None:  # floats had converged on their noise
        known.start = _search(setting, ar)
        return solve(setting, ar)
    else:  # rounding has led the steps astray, or the search stopped short
        known.start = known.anchor = known.anchor or _anchor(system, known.found)
    return *fields, system.method


def solve_from(start: Start | None, setting: Setting, ar: Arithmetic) -> tuple[list, list, str]:
    """`solve` from this start, or from none, in place of that of the last attempt."""
    _known(ar).start = start
    return solve(setting, ar)


def _polished(system: System, start: tuple) -> tuple[Fields, Any]:
    """The fields, after as many steps as their errors ask for, and the size of the last step."""
    kit, goal = system.ar.kit, system.ar.goal
    for step in steps(kit, system.evaluated, start, _POLISHING_STEPS):
        values, errors = fields = system.fields(step)
        (q_d, sigma), square, least = step.point, step.size * step.size, _NEGLIGIBLE * goal
        close = (
            square < _STEP_SHARE * goal
            and errors[_Q_D] / q_d + errors[_SIGMA] / sigma < _UNKNOWNS_SHARE * goal
        )
        if (
            system.method == "formula"
            and not system.in_floats
            and errors[_RHO] > goal * values[_RHO]
        ):
            # An exponentially small λ_ρ needs as many more digits of q_d as its exponent has.
            if kit.log(abs(values[_RHO]) + errors[_RHO]) < _UNDERFLOW:
                values[_RHO] = errors[_RHO] = 0
            else:
                close, least = False, kit.eps
        if close or not (square > least and step.converging()):
            break  # done, or rounding has taken over, which more precision will cure
    return fields, step.size


def require_rows(setting: Setting, ar: Arithmetic) -> None:
    """Refuse α ≤ 1 without a signal law, whatever the loss."""
    if not setting.signal and not ar.pick(setting.alpha) > 1:
        raise NoSolution(
            "Without a penalty the estimator is unique only for alpha > 1. "
            "Raise alpha, or give a signal law and a penalty."
        )


def _start(system: System, precise: bool) -> Start:
    """A point near the solution, from floats. A `precise` one has all their digits."""
    if system.method == "quadrature" and system.setting.loss._form and looks_one_sided(system):
        require_bounded(system)  # before dear steps that would lead nowhere
    try:
        if (own := _own_point(system)) and (near := system.newton(*own, 1))[2] < CLOSE:
            return near[:2]
        q_d, step, size = system.newton(*system.start(), _STEPS, _LIKELY_CLOSE)
        if (
            size < _LIKELY_CLOSE
        ):  # `fields` squares the error, and for many digits floats do so first
            return system.newton(q_d, step, 1)[:2] if precise else (q_d, step)
    except HdsymError:
        raise
    except (ArithmeticError, ValueError):
        pass
    return _search(system.setting, system.ar)


def _search(setting: Setting, ar: Arithmetic) -> Found:
    _known(ar).found = found = Search(setting, ar).run()
    return found


def _anchor(system: System, found: Found) -> Start:
    """The search's point, improved once in many digits if formulas make that cheap.

    The search takes a small residual for 0. At α = 1 with a faint penalty all of them are small.
    """
    if system.method == "formula":
        fine = System(system.setting, system.ar.at(*_ANCHOR_PRECISION))
        with suppress(ArithmeticError, ValueError):
            q_d, step, size = fine.newton(*found.point(fine.ar.kit), _ANCHOR_STEPS, _ANCHORED)
            if size < _ANCHORED:
                return q_d, step
    return found


def _own_point(system: System) -> tuple[Any, Any] | None:
    """q_d and λ_σ of the problem that an optimal loss or penalty was made for, if this is it."""
    if system.signal and (q_d := system.signal.curve.own_step):
        return q_d, q_d
    if q_s := system.noise.curve.own_step:
        _, lost = system.noise.at(NOISE_MEANS)(q_s, q_s)
        q_d = q_s / (system.alpha * lost.value)
        return q_d, q_d
    return None


def _climb(system: System, q_d: Any, step: Any) -> tuple[Any, Any]:
    """Double the digits of the start, each time at no more precision than that needs."""
    ar = system.ar
    for lower in ladder(ar, *_RUNG_MARGINS, _FLOAT_DIGITS):
        short = system.method == "formula" and ar.kit.digits < _SHORT_DIGITS
        rung = system if short else System(system.setting, lower)
        *point, size = rung.newton(rung.ar.kit.number(q_d), rung.ar.kit.number(step), 1)
        if size < NEAR:
            q_d, step = map(ar.kit.number, point)
    return q_d, step


def _recovered(system: System, found: Found) -> Fields:
    """Exact recovery. The steps are the limits of (18) as q_d goes to 0."""
    ar, kit = system.ar, system.ar.kit
    step = kept = step_error = 0
    if found.log_step > -math.inf:
        q_d, step = found.point(kit)
        q_d *= ar.goal**2

        def second_equation(step: Any) -> Linearised:
            residuals, errors, jacobian = system.linearised(q_d, step)
            return Linearised(residuals[-1:], errors[-1:], jacobian[-1:])

        (step,), (step_error,) = settled(kit, second_equation, (step,), _STEPS)
        _, slope = system.signal_means()(q_d, step)
        kept = slope.value
    noise, error = second_moment(system.noise.law)
    return system.completed(
        [0, 0, step * kept, step, 0, noise],
        [0, 0, 2 * step * kept * step_error, step * step_error, 0, error],
    )
