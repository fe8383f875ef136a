"""Find the solutions of a system at one point of its parameters, without a start."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import compress
from typing import NamedTuple

import numpy as np
import sympy as sp

from hdsym.averages.evaluate import plan_for
from hdsym.averages.plan import at_values
from hdsym.equations.one_unknown import along_line, open_ends
from hdsym.equations.roots import locate
from hdsym.equations.sketch import sketch
from hdsym.equations.system import Given, System, exactly, has_value, tabulated
from hdsym.errors import AccuracyError, InvalidInput, NoSolution
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.solvers.multistart import distinct, neighbours, scales, settle, spread, start_count
from hdsym.solvers.newton import Box, applied, inverse
from hdsym.solvers.precisions import with_digits

_MAX_FACES = 24  # systems with unknowns pinned at 0 or at an end, which are searched as well
_BLURRED = 1e-6  # a point that rounding may move by more is told from others in more digits
_FINER = 40, "1e-32"  # the digits and the tolerance for that: twice those of floats
_CONFIRMED = 1e-10  # the error of a root that is sure, against its size
_DEEP = 1e-24  # the nearest to a point without a value that 32 digits can still look for a root
_CHEAP_STARTS, _CHEAP_DECADES = 512, 7  # more and wider, where no integral makes a start dear
_MAX_FOUND = 200  # solutions of several unknowns; more suggest a line, or a periodic equation
_SAME, _TINY = 1e-8, 1e-4  # roots this near are one; below the second, sizes count as equal
_LINE_STEPS = 1e-2, 1e-3  # a line of solutions has other points at both these relative distances
_ON_LINE = 1e3  # a point that has come to rest on a line has residuals within this many errors


class Found(NamedTuple):
    """A start for each solution, by rising first unknown, and what was searched, in words."""

    starts: list[tuple]
    searched: str


def search(
    ar: Arithmetic, system: System, given: Given, near: Mapping[sp.Symbol, float] = {}
) -> Found:
    """All solutions of one unknown, or those that many starts lead to. `near` adds starts."""
    ar = ar.at(None)
    box = system.box(ar, given)
    for symbol, lower, upper in zip(system.unknowns, *box, strict=True):
        if not lower < upper:
            raise InvalidInput(f"The range of {symbol} is empty here: ({lower}, {upper}).")
    ranges = ", ".join(
        f"{a:g} ≤ {s} ≤ {b:g}" for s, a, b in zip(system.unknowns, *box, strict=True)
    )
    with np.errstate(all="ignore"):
        try:
            if len(system.unknowns) == 1:
                starts: list[tuple] = [(at,) for at in along_line(ar, system, given)]
            else:
                starts = _from_many_starts(ar, system, given, box, near)
        except AccuracyError:
            for residual in system.residuals:  # this names a parameter that divides by zero
                at_values(residual, exactly(ar, given))
            raise
        if not starts and _is_nowhere_real(ar, system, given, box):
            return Found([], f"{ranges}, where no point was met at which the equations are real")
    if len(system.unknowns) == 1:
        return Found(starts, f"all of {ranges}{open_ends(ar, system, given)}")
    count = start_count(len(system.unknowns))
    words = f"{ranges}, by Newton's method from {count} starts and at the ends; others may exist"
    return Found(sorted(starts, key=lambda start: [float(f"{v:.9g}") for v in start]), words)


def _is_nowhere_real(ar: Arithmetic, system: System, given: Given, box: Box) -> bool:
    points = spread(box, start_count(1))
    values, _ = tabulated(ar, plan_for(system.residuals, None), system.unknowns, points, given)
    return bool(np.isnan(values).any(axis=1).all())


def _from_many_starts(
    ar: Arithmetic, system: System, given: Given, box: Box, near: Mapping
) -> list[tuple]:
    found: list[tuple] = []
    for face, pins in _faces(ar, system, given):
        for start in _on_face(ar, face, given, near, len(system.unknowns) - len(pins)):
            point = dict(zip(face.unknowns, start, strict=True)) | {
                s: float(v) for s, v in pins.items()
            }
            found.append(tuple(float(point[symbol]) for symbol in system.unknowns))
    if not found:
        return []
    return [found[i] for i in distinct(np.array(found), scales(box))]


def _faces(ar: Arithmetic, system: System, given: Given) -> Iterator[tuple[System, dict]]:
    """The system with unknowns pinned wherever an equation then holds, and last as it is."""
    values = exactly(ar, given)
    faces: dict[frozenset, tuple[System, dict]] = {frozenset(): (system, {})}
    places = {}
    for symbol, ends in zip(system.unknowns, system.ranges, strict=True):
        lower, upper = (at_values(end, values) for end in ends)
        places[symbol] = [
            v
            for v in dict.fromkeys([sp.S.Zero, lower, upper])
            if v.is_finite and lower <= v <= upper
        ]
    waiting: list[dict] = [{}, {s: own[0] for s, own in places.items() if own}]
    while waiting and len(faces) < _MAX_FACES:
        pins = waiting.pop(0)
        face = system.pinned(pins, values) if pins else system
        if face is not None:
            faces[frozenset(pins.items())] = face, pins
            more = (
                pins | {s: v}
                for s in face.unknowns
                for v in places[s]
                if _may_vanish(ar, face, given, s, v)
            )
            waiting += [p for p in more if frozenset(p.items()) not in faces and p not in waiting]
    yield from sorted(faces.values(), key=lambda pair: -len(pair[1]))


def _may_vanish(
    ar: Arithmetic, system: System, given: Given, symbol: sp.Symbol, value: sp.Expr
) -> bool:
    """A test in floats at one point of a face, which spares most of the algebra."""
    point = spread(system.box(ar, given), 2)[:1]
    point[0, system.unknowns.index(symbol)] = float(value)
    numbers = {s: ar.number(v) for s, v in given.items()} | dict(
        zip(system.unknowns, point[0], strict=True)
    )
    with suppress(InvalidInput, AccuracyError):
        residuals, errors = plan_for(system.residuals, None).generic(ar, numbers)
        return not all(
            abs(residual) > error for residual, error in zip(residuals, errors, strict=True)
        )
    return True


def _on_face(ar: Arithmetic, system: System, given: Given, near: Mapping, size: int) -> list[tuple]:
    if len(system.residuals) < size:
        free = ", ".join(map(str, system.unknowns))
        if not system.residuals:
            raise NoSolution(
                f"The solutions form a line: every value of {free} is one. Add an equation."
            )
        return []  # the search of the whole system meets such a line too, and names it
    if not size:
        return [()]
    if size == 1:
        with suppress(AccuracyError):
            return [(at,) for at in along_line(ar, system, given)]
    box, function = system.box(ar, given), system.function(given)
    starts, rough = spread(box, start_count(size)), sketch(system.residuals, system.unknowns, given)
    if not rough:
        starts = np.vstack([starts, spread(box, _CHEAP_STARTS, reach=_CHEAP_DECADES)])
    for i, symbol in enumerate(system.unknowns):
        starts[::4, i] = near.get(symbol, starts[::4, i])
    waiting = [(point, True) for point in settle(ar, function, starts, box, rough)]
    found = limits = np.empty((0, size))
    while waiting:
        point, from_start = waiting.pop(0)
        _, errors, jacobian = function(ar, point[None], np.zeros(1, int))
        noise = applied(abs(inverse(ar.kit, jacobian)), errors)[0]
        if not _is_new(point, found, box, np.where(noise < _BLURRED * scales(box), 4 * noise, 0)):
            continue
        memo: dict = {}
        if (root := _confirmed(ar.at(None), system, given, point, memo)) is None:
            snapped = np.where(abs(point) < _BLURRED * scales(box), 0, point)
            if not _is_new(snapped, limits, box):
                continue
            if _is_limit(ar, system, given, point, snapped == 0):
                limits = np.vstack([limits, snapped])
                continue
            with with_digits(ar, *_FINER) as fine:
                root = _confirmed(fine, system, given, point, memo)
        if root is not None and not _is_new(root, found, box):
            continue
        if (root is not None or from_start) and np.isfinite(jacobian).all():
            twins = settle(ar, function, neighbours(point, jacobian[0], box), box)
            _refuse_line(ar, system, given, point, twins, box)
            waiting += [(twin, False) for twin in twins]
        if root is not None:
            found = np.vstack([found, root])
        if len(found) > _MAX_FOUND:
            raise NoSolution(
                f"There are more than {_MAX_FOUND} solutions. Narrow the ranges, or give near=."
            )
    return [tuple(point) for point in found]


def _is_new(point: np.ndarray, found: np.ndarray, box: Box, noise: np.ndarray | float = 0) -> bool:
    reach = noise + _SAME * (abs(point) + _TINY * scales(box))
    return not (abs(found - point) <= reach).all(axis=1).any()


def _confirmed(
    ar: Arithmetic, system: System, given: Given, point: np.ndarray, memo: dict
) -> np.ndarray | None:
    """The root at a resting point, or None if this arithmetic is unsure of one."""
    ar.memo = memo
    found = locate(ar, system, given, tuple(map(float, point)))
    size = abs(found.point) + (0 if ar.kit.tiny else scales(system.box(ar.at(None), given)))
    return np.asarray(found.point, float) if (found.errors <= _CONFIRMED * size).all() else None


def _is_limit(
    ar: Arithmetic, system: System, given: Given, point: np.ndarray, small: np.ndarray
) -> bool:
    """Whether Newton's method only takes the `small` unknowns on to 0, where there is no value.

    Noiseless state evolution does so. One step from far nearer to 0 tells it from a tiny root.
    """
    zeros = tuple((s, sp.S.Zero) for s in compress(system.unknowns, small))
    if not point[small].any() or all(has_value(r, zeros) for r in system.residuals):
        return False
    with with_digits(ar, *_FINER) as fine:
        nearer = fine.kit.number(np.where(small, point * (_DEEP / abs(point[small]).max()), point))
        residuals, _, jacobian = system.function(given)(fine, nearer[None], np.zeros(1, int))
        after = nearer - applied(inverse(fine.kit, jacobian), residuals)[0]
        return bool((abs(after) <= abs(nearer) / 2)[small].all())


def _refuse_line(
    ar: Arithmetic, system: System, given: Given, point: np.ndarray, twins: np.ndarray, box: Box
) -> None:
    """Starts along a line of solutions all stay where they are, and the Jacobian is singular."""
    distances = (abs(twins - point) / (abs(point) + scales(box))).max(axis=1)
    if all(((distances > step / 3) & (distances < 3 * step)).any() for step in _LINE_STEPS):
        residuals, errors, _ = system.function(given)(ar, twins, np.zeros(len(twins), int))
        far = distances > _LINE_STEPS[1] / 3
        if far.sum() > 2 and (abs(residuals) <= _ON_LINE * errors)[far].all():
            where = ", ".join(f"{s} = {v:.6g}" for s, v in zip(system.unknowns, point, strict=True))
            raise NoSolution(
                f"The solutions form a line, through {where}: the equations are not independent. "
                "Fix one unknown, or add an equation."
            )
