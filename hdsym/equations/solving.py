"""`solve` and `solutions`: from the starts that a search finds to the solutions that users get."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from hdsym.averages.evaluate import numbers_for, plan_for
from hdsym.averages.reading import by_name
from hdsym.equations.nearest import CONTRACTION, is_nearest
from hdsym.equations.own_solver import OwnSolver
from hdsym.equations.point import Point, Points, at_root, locate_finely, numbers_only, observed
from hdsym.equations.roots import approach, locate
from hdsym.equations.search import Found, search
from hdsym.equations.system import Given, System, exactly
from hdsym.errors import InvalidInput, NoClosedForm, NoSolution
from hdsym.numeric.answer import Digits, answer, wants_formula
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.inputs import REAL, Value, read
from hdsym.numeric.kits import FLOATS

if TYPE_CHECKING:
    from hdsym.equations.equations import Equations

_TIE = 1e-12  # distances that differ by less than this share cannot be told apart
_EQUAL_POTENTIALS = (None, 1e-10), (30, 1e-27)  # digits, and the share that they cannot tell apart
_SURE = 1e-6  # Newton's method has found a root if floats give it to this share
_LISTED = 8  # solutions that a message names


def parameters_from(
    equations: "Equations", values: Any, digits: Digits, free: list, swept: Any = None
) -> dict:
    """A checked value for each parameter, but for the one that is `swept`."""
    numbers_only(digits)
    named, symbols = by_name(values), [s for s in equations.parameters if s != swept]
    if strange := sorted(named.keys() - {s.name for s in symbols}):
        role = (
            "an unknown" if strange[0] in map(str, (*equations.unknowns, swept)) else "no parameter"
        )
        raise InvalidInput(
            f"{strange[0]} is {role} here, so it takes no value. The parameters are: "
            f"{', '.join(s.name for s in symbols) or 'none'}."
        )
    given = numbers_for(symbols, named, free)
    if wants_formula(free, digits):
        raise InvalidInput(
            "Solving needs a number for each parameter. For symbols, use .subs or .series."
        )
    plan_for(equations._system.residuals, digits)
    return given


def solutions(equations: "Equations", values: Any, digits: Digits) -> Points:
    free: list = []
    given = parameters_from(equations, values, digits, free)
    if free:
        raise InvalidInput(
            "solutions takes one number for each parameter. For a range, use follow."
        )
    ar = Arithmetic(FLOATS)
    if solver := equations._own_solver:
        _check_conditions(ar, equations, given)
        known = solver.answered(exactly(ar, given), digits)
        rows = ([*k.values, int(k.stable)] for k in known)
        return Points(
            [_own_point(equations, solver, given, r, digits) for r in rows], solver.searched
        )
    found = found_by_search(ar, equations, given, {})
    points = [
        point_at(equations, equations._system, given, s, digits, found.searched)
        for s in found.starts
    ]
    return Points(points, found.searched)


def point_at(
    equations: "Equations",
    system: System,
    given: Given,
    start: Sequence,
    digits: Digits,
    searched: str,
    outputs: tuple[sp.Expr, ...] | None = None,
) -> Point:
    """The solution near a start. The system may have further unknowns, as at a fold.

    `outputs` are other forms of the observables, which have the same values there.
    """
    outputs = outputs or tuple(equations._observables.values())
    values = answer(lambda ar: _fields(ar, outputs, system, given, start), (), digits)
    return _point(equations, system, given, start, values, digits, searched)


def _fields(
    ar: Arithmetic, outputs: tuple[sp.Expr, ...], system: System, given: Given, start: Sequence
) -> tuple:
    """The unknowns, then the observables, with their errors."""
    if ar.symbolic:
        raise NoClosedForm("Newton's method gives numbers only.")
    root = (locate_finely if outputs else locate)(ar, system, given, start)
    values, errors = (list(table.T[: system.wanted]) for table in root[:2])
    ar.memo["contraction"] = root.contraction
    if outputs:
        more = at_root(ar, system, given, root, outputs)
        return values + more[0], errors + more[1]
    return values, errors


def _point(
    equations: "Equations",
    system: System,
    given: Given,
    start: Sequence,
    values: Sequence,
    digits: Digits,
    searched: str,
    stable: Any = None,
) -> Point:
    names = [*(s.name for s in system.unknowns[: system.wanted]), *equations._observables]
    table = dict(zip(names, values, strict=True)) | {s.name: value for s, value in given.items()}
    order = [
        *(s.name for s in equations.unknowns),
        *equations._observables,
        *(s.name for s in equations.parameters),
    ]
    return Point(
        {name: table[name] for name in order},
        equations=equations,
        searched=searched,
        digits=digits,
        _system=system,
        _parameters=given,
        _start=tuple(start),
        _stable=stable,
    )


def _own_point(
    equations: "Equations", solver: OwnSolver, given: Given, row: Sequence, digits: Digits
) -> Point:
    """A solution of a model's own solver. The row has its values, and last whether it is stable."""
    *values, stable = row
    start = values[: len(equations.unknowns)]
    return _point(
        equations, equations._system, given, start, values, digits, solver.searched, stable
    )


def found_by_search(ar: Arithmetic, equations: "Equations", given: Given, near: Mapping) -> Found:
    _check_conditions(ar, equations, given)
    values = exactly(ar, given)
    found = equations._known_solutions(values) or search(ar, equations._system, given, near)
    points = (dict(zip(equations.unknowns, start, strict=True)) for start in found.starts)
    admitted = (equations._admits(values | point) for point in points)
    return found._replace(starts=list(compress(found.starts, admitted)))


def _check_conditions(ar: Arithmetic, equations: "Equations", given: Given) -> None:
    if equations._check:
        equations._check(exactly(ar, given))
    for condition in equations.conditions:
        if condition.free_symbols <= given.keys() and not condition.xreplace(exactly(ar, given)):
            raise equations._unmet(condition)


def solve(equations: "Equations", values: Any, near: Any, digits: Digits, errors: str) -> Point:
    free: list = []
    given = parameters_from(equations, values, digits, free)
    system, target = equations._system, _read_near(equations, near, free)
    count = len(system.unknowns) + len(equations._observables)
    if solver := equations._own_solver:
        row = answer(
            partial(_own_choice, equations, solver, given, target), free, digits, errors, count + 1
        )
        return _own_point(equations, solver, given, row, digits)
    checked = equations.conditions or equations._check  # one point at a time
    direct = len(target) == len(system.unknowns) and not (free and checked)
    searched, outputs = ["only around the point given"], tuple(equations._observables.values())

    def attempt(ar: Arithmetic) -> tuple:
        if ar.symbolic:
            raise NoClosedForm("Newton's method gives numbers only.")
        if ar.sweep and direct:
            start = [target[s] for s in system.unknowns]
            values, bounds = _fields(ar, outputs, system, given, start)
            nearest = is_nearest(ar, system, given, start, values, ar.memo["contraction"])
            return values, [np.where(nearest, error, math.inf) for error in bounds]
        ar.single()
        if "start" not in ar.memo:
            if direct and (result := from_target(ar)) and ar.kit.tiny:
                return result
            if "start" not in ar.memo:
                at = _in_floats(ar, target)
                found = found_by_search(ar, equations, given, at)
                preferred = partial(_preferred, equations, exactly(ar, given))
                ar.memo["start"] = found.starts[_chosen(equations, found, at, preferred)]
                searched[0] = found.searched
        return _fields(ar, outputs, system, given, ar.memo["start"])

    def from_target(ar: Arithmetic) -> tuple | None:
        _check_conditions(ar, equations, given)
        floats, start = Arithmetic(FLOATS, where=ar.where), [target[s] for s in system.unknowns]
        near = approach(floats, system, given, start)
        if near and near.contraction >= CONTRACTION:
            return None
        values, bounds = _fields(floats, outputs, system, given, start)
        sure = all(e <= _SURE * abs(v) for v, e in zip(values, bounds, strict=True))
        contraction = max(floats.memo["contraction"], near.contraction if near else 0)
        if sure and is_nearest(
            floats, system, given, start, values, contraction, near and near.first
        ):
            ar.memo.update(floats.memo, start=start)
            return values, bounds
        return None

    results = answer(attempt, free, digits, errors, count)
    return _point(
        equations, system, given, results[: len(system.unknowns)], results, digits, searched[0]
    )


def _own_choice(
    equations: "Equations", solver: OwnSolver, given: Given, near: Given, ar: Arithmetic
) -> tuple[list, list]:
    """The one solution among those of a model's own solver, and last whether it is stable."""
    ar.single()
    _check_conditions(ar, equations, given)
    known = solver.at(ar, exactly(ar, given))
    found = Found([tuple(k.values[: len(equations.unknowns)]) for k in known], solver.searched)

    def preferred(starts: Mapping[int, tuple]) -> list[int]:
        return [i for i in starts if known[i].preferred] or list(starts)

    choice = known[_chosen(equations, found, _in_floats(ar, near), preferred)]
    return [*choice.values, int(choice.stable)], [*choice.errors, 0]


def _in_floats(ar: Arithmetic, near: Given) -> dict[sp.Symbol, float]:
    return {symbol: float(ar.kit.number(ar.pick(value))) for symbol, value in near.items()}


def _read_near(equations: "Equations", near: Any, free: list) -> dict[sp.Symbol, Value]:
    named = near.to_dict() if isinstance(near, Point) else by_name(near, "near")
    own = {s.name: s for s in equations._system.unknowns}
    if not isinstance(near, Point) and (strange := sorted(named.keys() - own.keys())):
        raise InvalidInput(f"near takes the unknowns {', '.join(own)}, and not {strange[0]}.")
    target = {
        s: read(named[name], f"near[{name!r}]", REAL, free)
        for name, s in own.items()
        if name in named
    }
    if any(isinstance(item, sp.Basic) for item in free):
        raise InvalidInput("near takes numbers.")
    return target


def _chosen(
    equations: "Equations",
    found: Found,
    near: Mapping[sp.Symbol, float],
    preferred: Callable[[Mapping[int, tuple]], list[int]],
) -> int:
    """The index of the one start: the only one, the closest to `near`, or the one preferred."""
    unknowns, starts = equations._system.unknowns, dict(enumerate(found.starts))
    if not starts:
        raise NoSolution(f"No solution was found. Searched: {found.searched}. {equations._remedy}")
    if near:
        places = [unknowns.index(symbol) for symbol in near]
        gaps = [math.dist([float(s[i]) for i in places], near.values()) for s in found.starts]
        starts = {i: start for i, start in starts.items() if gaps[i] <= min(gaps) * (1 + _TIE)}
    remedy = "Pick one with near=, narrow the ranges, or call .solutions()."
    if len(starts) > 1 and equations._preference is not None:
        starts = {i: starts[i] for i in preferred(starts)}
        remedy = "Their potentials are equal. Pick one with near=, or narrow the ranges."
    if len(starts) > 1:
        shown = "; ".join(
            ", ".join(f"{s} = {float(v):.10g}" for s, v in zip(unknowns, start, strict=True))
            for start in list(starts.values())[:_LISTED]
        )
        raise NoSolution(
            f"There are {len(starts)} solutions: {shown}{'; …' * (len(starts) > _LISTED)}. {remedy}"
        )
    return next(iter(starts))


def _preferred(equations: "Equations", values: Given, starts: Mapping[int, tuple]) -> list[int]:
    """The starts at whose roots the equations' preference is least. Ties get more digits."""
    tied, outputs = list(starts), (equations._preference,)
    for digits, share in _EQUAL_POTENTIALS:
        scores = [
            observed(equations._system, values, starts[i], outputs, digits, "raise")[0]
            for i in tied
        ]
        lowest = min(scores)
        tied = [i for i, s in zip(tied, scores, strict=True) if s - lowest <= abs(lowest) * share]
        if len(tied) == 1:
            break
    return tied
