"""Folds, bifurcations and crossings, each as a regular root of a larger system.

Its unknowns are the equations' own, then the parameter, then aids such as a null vector.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import sympy as sp

from hdsym.averages.node import Average
from hdsym.averages.plan import at_values
from hdsym.averages.symmetry import is_symmetric
from hdsym.equations.crossings import Crossing
from hdsym.equations.faces import Face
from hdsym.equations.survey import Survey
from hdsym.equations.system import Ends, System, exactly, slope, vanishes
from hdsym.solvers.continuation import Event
from hdsym.symbolic.switches import KINKS, STEPS, gaps_of, outside_averages

_LINE: Ends = -sp.oo, sp.oo
_MAX_NULLITY = 4  # directions in which branches split off at once, as a symmetry may make them
_MIRRORED = 1e-7  # how nearly two solutions must be images of each other for a proof to be tried


class Posed(NamedTuple):
    """A system, a start, and what to put into an observable before it is evaluated there."""

    system: System
    start: tuple[float, ...]
    table: dict[sp.Symbol, sp.Expr]


def _posed(
    survey: Survey, face: Face, point: np.ndarray, residuals: Sequence[sp.Expr], aids: dict
) -> Posed:
    """`aids` has the start of each. A range that moves with the parameter is left open."""
    ranges = [
        tuple(
            no_end if end.has(survey.parameter) else end
            for end, no_end in zip(e, _LINE, strict=True)
        )
        for e in survey.system.ranges
    ]
    system = System(
        tuple(residuals),
        (*survey.symbols, *aids),
        (*ranges, *[_LINE] * (1 + len(aids))),  # type: ignore[arg-type]
        len(survey.symbols),
    )
    return Posed(system, tuple(map(float, (*point, *aids.values()))), dict(face.pins))


def at_event(survey: Survey, face: Face, event: Event) -> Iterator[Posed]:
    """The systems that an event may be the root of, the likeliest first."""
    if event.corner:
        yield from _at_corner(survey, face, event.point)
        return
    if event.kind == "watch":
        matrix = sp.Matrix(face.across)
    elif event.kind == "fold":
        matrix = sp.Matrix([[slope(r, s) for s in face.free] for r in face.left])
    else:  # the residuals' gradients, by the parameter too, are dependent
        matrix = sp.Matrix(
            [[slope(r, s) for r in face.left] for s in (*face.free, survey.parameter)]
        )
    if not matrix.cols:
        return
    numbers = survey.at(list(matrix), event.point[None])[0].reshape(matrix.shape)
    for nullity in range(1, min(matrix.cols, _MAX_NULLITY) + 1):
        vectors, aids = _null_vectors(numbers, nullity)
        yield _posed(survey, face, event.point, (*face.residuals, *(matrix * vectors)), aids)


def _null_vectors(numbers: np.ndarray, count: int) -> tuple[sp.Matrix, dict]:
    """Columns of aids with their starts. The largest entries are fixed, which fixes the columns."""
    from scipy.linalg import qr

    basis = np.linalg.svd(np.nan_to_num(numbers))[2][-count:]
    fixed = qr(basis, pivoting=True)[2][:count].tolist()
    basis = np.linalg.solve(basis[:, fixed], basis)
    vectors, aids = sp.zeros(basis.shape[1], count), {}
    for k, i in np.ndindex(basis.shape):
        if i in fixed:
            vectors[i, k] = int(fixed[k] == i)
        else:
            vectors[i, k] = aid = sp.Symbol(f"<null {i} {k}>", real=True)
            aids[aid] = basis[k, i]
    return vectors, aids


def _at_corner(survey: Survey, face: Face, point: np.ndarray) -> Iterator[Posed]:
    """The smooth piece of the equations that holds at a point, and the switch that ends it."""
    nodes = [e for r in face.left for e in outside_averages(r) if isinstance(e, KINKS | STEPS)]
    numbers = dict(zip(survey.symbols, map(sp.Float, point), strict=True))
    numbers |= exactly(survey.ar, survey.given)

    def piece(e: sp.Basic) -> sp.Basic:
        if isinstance(e, Average) or not e.args:
            return e
        if isinstance(e, sp.Piecewise):
            return piece(next(value for value, when in e.args if when.xreplace(numbers)))
        if isinstance(e, sp.Max | sp.Min | sp.Abs):
            options = (e.args[0], -e.args[0]) if isinstance(e, sp.Abs) else e.args
            pick = min if isinstance(e, sp.Min) else max
            return piece(pick(options, key=lambda option: float(option.xreplace(numbers))))
        return e.xreplace(numbers) if isinstance(e, STEPS) else e.func(*map(piece, e.args))

    gaps = {gap for node in nodes for gap in gaps_of(node)}
    for gap in sorted(gaps, key=lambda gap: abs(float(gap.xreplace(numbers)))):
        yield _posed(survey, face, point, [piece(r) for r in (*face.residuals, gap)], {})


def at_crossing(survey: Survey, crossing: Crossing, potential: sp.Expr) -> Posed:
    """The pick above a crossing, with a copy of the unknowns for the pick below it."""
    (other, start), (face, point) = crossing
    copies = {s: sp.Symbol(f"<other {s}>", **s.assumptions0) for s in other.free}
    table = {**dict(other.pins), **copies}
    tie = at_values(potential, dict(face.pins)) - at_values(potential, table)
    residuals = (*face.residuals, *(r.xreplace(copies) for r in other.left), tie)
    aids = {copy: start[survey.symbols.index(s)] for s, copy in copies.items()}
    posed = _posed(survey, face, point, residuals, aids)
    # The potential is the same on both. Where it is exactly 0, only a pinned branch shows that.
    return posed._replace(table=table) if len(other.pins) > len(face.pins) else posed


def by_symmetry(
    survey: Survey, crossing: Crossing, root: np.ndarray, potential: sp.Expr
) -> Posed | None:
    """A crossing at exactly 0, where a reflection or a swap of unknowns keeps the potential.

    `root` is that of `at_crossing`, in floats. No number of digits could show that it is at 0.
    """
    (other, below), (face, _) = crossing
    unknowns, point = survey.system.unknowns, root[: len(survey.symbols)].copy()
    below, scale = below.copy(), survey.whole.scale(point)
    below[[unknowns.index(s) for s in other.free]] = root[len(point) :]
    if abs(point[-1]) > _MIRRORED * scale[-1]:
        return None
    images: dict[sp.Symbol, sp.Expr] = {}
    sources = dict(zip(unknowns, point, strict=False))
    for i, unknown in enumerate(unknowns):
        middle = sp.Add(*survey.system.ranges[i])
        shifts = [0, *[middle] * bool(middle.is_number and middle.is_finite)]
        options = [(c, sign, s) for s in sources for c in shifts for sign in (1, -1)]
        shift, sign, source = min(
            options, key=lambda o: abs(float(o[0]) + o[1] * sources[o[2]] - below[i])
        )
        if abs(float(shift) + sign * sources.pop(source) - below[i]) > _MIRRORED * scale[i]:
            return None
        images[unknown] = shift + sign * source
    at_zero, point[-1] = {survey.parameter: sp.S.Zero}, 0
    level = at_values(potential, exactly(survey.ar, survey.given) | at_zero)
    if not vanishes(_unmirrored(level) - _unmirrored(level.xreplace(images))):
        return None
    residuals = (*(at_values(r, at_zero) for r in face.residuals), survey.parameter)
    return _posed(survey, face, point, residuals, {})


def _unmirrored(expr: sp.Expr) -> sp.Expr:
    """One form for an average over a symmetric law and for its mirror image."""

    def one_form(node: Average) -> sp.Expr:
        mirrored = node.function.xreplace({v: -v for v in node.variables})
        if not is_symmetric(node.measure):
            return node
        forms = (sp.signsimp(sp.expand(f)) for f in (node.function, mirrored))
        return node.of(min(forms, key=sp.default_sort_key))

    return expr.replace(lambda e: isinstance(e, Average), one_form)
