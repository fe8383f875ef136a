"""One root of a system, from a point near it to every digit.

Newton's method cannot reach the end of a range where √q has no derivative, and no precision shows
that an unknown is exactly 0. So such values are put in exactly, and the residuals that then vanish
are dropped.
"""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from hdsym.averages.plan import at_values
from hdsym.averages.shapes import as_exact
from hdsym.equations.system import Given, System, exactly
from hdsym.errors import InvalidInput
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.solvers.direct import MAX_UNKNOWNS, Approach, confirmed, towards_root
from hdsym.solvers.newton import Located, newton, sharpened

_SNAP = 1e-6  # how near Newton's method is sure to get to an end or to a multiple root
_SHARP = 1e-9  # a point with this relative error lies well inside the basin of its root
_SIMPLE = 1000  # the largest denominator of a fraction that is tried as an exact root
_MAX_MULTIPLICITY = 6  # each derivative more makes the formulas several times longer
_DEFLATING_DIGITS = 60  # with fewer, two roots that the search tells apart could pass for one
_UNSURE = 0.7  # a simple root keeps all the digits, and a double one half: this share parts them


class Root(NamedTuple):
    """Exact values of some unknowns, and a point near the root of the system that is left."""

    system: System
    start: tuple
    pins: dict[sp.Symbol, sp.Expr]
    sharp: bool = False  # whether floats have converged at the start
    approach: Approach | None = None  # the rough steps that have led there


def locate(ar: Arithmetic, system: System, given: Given, start: Sequence) -> Located:
    """The root near `start`, as arrays [unknown], or [point, unknown] in a sweep."""
    if ar.sweep:
        starts = np.array([np.broadcast_to(ar.number(v), ar.where[1][0].shape) for v in start]).T  # type: ignore[index]
        return newton(ar, system.function(given), starts, system.box(ar, given), system.wanted)
    key = "root", system
    if key not in ar.memo:
        ar.memo[key] = Root(system, tuple(ar.pick(value) for value in start), {})
        if not ar.kit.tiny:  # floats find the pins, and the first digits
            with suppress(ArithmeticError):
                locate(ar.at(None), system, given, start)
    root, found = _settled(ar, ar.memo[key], given)
    ar.memo[key] = root
    if not root.pins:
        return found
    values = dict(
        zip(root.system.unknowns, zip(found.point, found.errors, strict=True), strict=True)
    )
    for symbol, pin in root.pins.items():
        number = ar.kit.number(pin)
        values[symbol] = number, ar.kit.eps * abs(number)
    point, errors = zip(*(values[symbol] for symbol in system.unknowns), strict=True)
    return Located(ar.vector(point), ar.vector(errors), found.contraction)


def approach(ar: Arithmetic, system: System, given: Given, start: Sequence) -> Approach | None:
    """Take rough steps from `start`, from whose end `locate` goes on, if that is easy."""
    point = [ar.number(value) for value in start]
    is_small = len(system.residuals) == len(point) <= MAX_UNKNOWNS
    if not is_small or any(map(operator.contains, system.plain_ends, point)):
        return None
    lower, upper = (end.tolist() for end in system.box(ar, given))
    with suppress(ArithmeticError, ValueError):
        if near := towards_root(system.in_floats(ar, given), point, lower, upper):
            ar.memo["root", system] = Root(system, tuple(near.point), {}, False, near)
            return near
    return None


def pins_of(ar: Arithmetic, system: System) -> dict[sp.Symbol, sp.Expr]:
    """The unknowns to which `locate` has given exact values."""
    root = ar.memo.get(("root", system))
    return root.pins if root else {}


def _settled(ar: Arithmetic, root: Root, given: Given) -> tuple[Root, Located]:
    """The root with all pins that it needs, and Newton's result for the other unknowns."""
    if any(value in ends for value, ends in zip(root.start, root.system.plain_ends, strict=True)):
        point = ar.vector([ar.kit.number(value) for value in root.start])
        root = next(_pinnings(ar, root, given, point, 0 * point), root)
    found = _newton(ar, root, given)
    if not _is_sharp(root, found):
        for other in _other_readings(ar, root, given, found):
            if _is_sharp(other, result := _newton(ar, other, given)):
                root, found = other, result._replace(contraction=found.contraction)
                break
        else:
            return root, found
    return Root(root.system, tuple(map(as_number(ar), found.point)), root.pins, True), found


def as_number(ar: Arithmetic) -> Callable[[Any], float | sp.Rational]:
    """What turns a number of this arithmetic into one that every arithmetic takes."""
    return float if ar.kit.tiny else as_exact


def _newton(ar: Arithmetic, root: Root, given: Given) -> Located:
    system = root.system
    if not system.unknowns:
        return Located(ar.vector([]), ar.vector([]), 0)
    if ar.kit.tiny and root.approach and (found := _in_one_step(ar, system, given, root.approach)):
        return found
    start = ar.vector([[ar.kit.number(value) for value in root.start]])
    function = system.function(given)
    if root.sharp and not ar.kit.tiny and all(isinstance(v, float) for v in root.start):
        found = sharpened(ar, function, start, lambda at: system.box(at, given), system.wanted)
    else:
        found = newton(ar, function, start, system.box(ar, given), system.wanted)
    return Located(*(column[0] for column in found))


def _in_one_step(ar: Arithmetic, system: System, given: Given, near: Approach) -> Located | None:
    """The root from where `approach` has ended, if one step meets the goal inside the ranges."""
    with suppress(ArithmeticError, InvalidInput):
        there = system.in_floats(ar, given)(near.point, checked=True)
        point, errors = confirmed(ar.kit, near, there)
        ends = (end.tolist() for end in system.box(ar, given))
        if all(
            error <= abs(at) * ar.goal / 4 and lower + error < at < upper - error
            for at, error, lower, upper in zip(point, errors, *ends, strict=True)
        ):
            return Located(ar.vector(point), ar.vector(errors), 0)
    return None


def _is_sharp(root: Root, found: Located) -> bool:
    pairs = list(zip(found.point.tolist(), found.errors.tolist(), strict=True))
    within = all(error <= abs(value) * _SHARP for value, error in pairs[: root.system.wanted])
    return within and all(error < math.inf for _, error in pairs)


def _other_readings(ar: Arithmetic, root: Root, given: Given, found: Located) -> Iterator[Root]:
    """What a root may be that Newton's method leaves unsure: pinned, a fraction, or multiple."""
    system, lost = root.system, not (found.errors < math.inf).all()
    point = found.point
    if lost and len(point) == 1:  # one unknown starts nearer than a failed iteration ends
        point = ar.vector([ar.kit.number(root.start[0])])
    reach = 4 * found.errors if not lost else 0 * point + _SNAP * (len(point) > 1 or ar.kit.eps)
    yield from _pinnings(ar, root, given, point, reach)
    fractions = [as_exact(value).limit_denominator(_SIMPLE) for value in point]
    if all(abs(ar.kit.number(f) - v) <= r for f, v, r in zip(fractions, point, reach, strict=True)):
        yield from _with_pins(
            ar, root, given, dict(zip(system.unknowns, fractions, strict=True)), point
        )
    # Floats may be unsure of a simple root too. A multiple one must hold in many more digits.
    if (
        len(point) == 1
        and ar.kit.digits > _DEFLATING_DIGITS
        and (lost or found.errors[0] > ar.tolerance**_UNSURE * abs(point[0]))
    ):
        for _ in range(len(system.residuals), _MAX_MULTIPLICITY):
            system = system.deflated()
            yield Root(system, root.start, root.pins)


def _pinnings(ar: Arithmetic, root: Root, given: Given, point: Any, reach: Any) -> Iterator[Root]:
    """The root with the unknowns that lie within reach of 0 or of an end put there: all, or one."""
    system, near = root.system, {}
    values = exactly(ar, given)
    for i, unknown in enumerate(system.unknowns[: system.wanted]):
        for end in (*system.ranges[i], sp.S.Zero):
            with suppress(InvalidInput):
                end = at_values(end, values)
                if end.is_finite and abs(point[i] - ar.kit.number(end)) <= reach[i]:
                    near[unknown] = end
    choices = [near] + [
        {s: v for s, v in near.items() if s != out} for out in near if len(near) > 1
    ]
    for pins in filter(None, choices):
        yield from _with_pins(ar, root, given, pins, point)


def _with_pins(ar: Arithmetic, root: Root, given: Given, pins: dict, point: Any) -> Iterator[Root]:
    left = root.system.pinned(pins, exactly(ar, given))
    if left is None or (left.residuals and not left.unknowns):  # then one of them is not 0
        return
    if len(left.residuals) >= len(left.unknowns):
        start = (
            as_number(ar)(v)
            for s, v in zip(root.system.unknowns, point, strict=True)
            if s not in pins
        )
        yield Root(left, tuple(start), root.pins | pins)
