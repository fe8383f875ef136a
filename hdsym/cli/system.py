"""The command `hdsym system`: typed equations, or the stationary points of a typed potential."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

import hdsym as hd
from hdsym.cli import output, values
from hdsym.cli.commands import Request
from hdsym.equations.point import Point
from hdsym.errors import InvalidInput

T = TypeVar("T")

# The options that each mode has no use for. To ignore one silently would mislead.
_UNUSED = {
    "show": ("all", "follow", "near", "evaluate", "certify", "digits"),
    "follow": ("all", "near", "certify"),
    "all": ("near",),
}


def system(request: Request) -> None:
    """Solve typed equations, or find the stationary points of a typed potential."""
    for mode, others in _UNUSED.items():
        for other in others:
            if request.text[mode] and request.text[other]:
                raise InvalidInput(f"--{other} does not go with --{mode}. Give one of them.")
    equations = _equations(request)
    given = _named(request, "set", partial(values.assignment, exact=request.digits is not None))
    style, digits = request.text["style"], request.digits
    if request.text["show"]:
        if style in ("json", "csv"):
            raise InvalidInput("--show prints text, or LaTeX with --latex.")
        if any(isinstance(value, list) for value in given.values()):
            raise InvalidInput("--show takes one value for each --set, not a sweep.")
        equations = equations.subs(given) if given else equations
        print(equations.latex() if style else equations)
    elif request.text["follow"]:
        name, span = request.get("follow", values.limits)
        if None in span:
            raise InvalidInput("--follow needs both ends, as in h=-1:1.")
        diagram = equations.follow(name, span, given, digits)
        kinds = {"fold": diagram.folds, "bifurcation": diagram.bifurcations}
        kinds["crossing"] = diagram.crossings
        found = [(point, kind) for kind, points in kinds.items() for point in points]
        found.sort(key=lambda pair: pair[0][name])
        rows = [_with(_fields(request, point, given), "kind", kind) for point, kind in found]
        output.write({}, _columns(rows, [name, *diagram.unknowns]), style, digits, diagram.searched)
    elif request.text["all"]:
        points = equations.solutions(given, digits)
        rows = [_with(_fields(request, point, given), "stable", point.stable) for point in points]
        names = list(map(str, equations.unknowns))
        output.write({}, _columns(rows, names), style, digits, points.searched)
    else:
        near = _named(request, "near", values.assignment) or None
        point = equations.solve(given, near, digits, errors=request.text["errors"])
        swept = {name: point[name] for name in given if isinstance(given[name], list)}
        results = _with(_fields(request, point, given), "stable", point.stable)
        output.write(swept, results, style, digits, point.searched)


def _equations(request: Request) -> hd.Equations:
    unknowns = _named(request, "unknown", values.unknown, needed=True)
    typed, potential, prefer = (request.text[name] for name in ("equation", "potential", "prefer"))
    if bool(typed) == bool(potential):
        raise InvalidInput("Give either an --equation for each unknown, or one --potential.")
    if potential:
        return hd.Potential(potential, unknowns, prefer)
    if prefer:
        raise InvalidInput("--prefer picks by the value of a --potential. Use --near or --all.")
    return hd.Equations(typed, unknowns)


def _named(
    request: Request, option: str, reader: Callable[[str], tuple[str, T]], needed: bool = False
) -> dict[str, T]:
    """The pairs (name, value) of a repeated option."""
    pairs = request.get(option, reader, needed) or []
    if len(dict(pairs)) < len(pairs):
        raise InvalidInput(f"--{option} has one name twice. Give each once.")
    return dict(pairs)


def _fields(request: Request, point: Point, given: dict) -> output.Columns:
    """What a solution adds to the values given: its unknowns, and what was asked of it."""
    fields = {name: value for name, value in point.to_dict().items() if name not in given}
    for text in request.text["evaluate"] or ():
        name = f"evaluate({' '.join(text.split())})"
        fields[name] = point.evaluate(text, errors=request.text["errors"])
    return fields | request.enclosures(point)


def _with(fields: output.Columns, name: str, value: object) -> output.Columns:
    """The fields and one more, under a name that none of the user's has taken."""
    while name in fields:
        name += "_"
    return fields | {name: value}


def _columns(rows: Sequence[output.Columns], names: Sequence[str]) -> output.Columns:
    """A table by columns. One without rows still has these names."""
    return {n: np.array([row[n] for row in rows], object) for n in (rows[0] if rows else names)}
