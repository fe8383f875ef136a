"""A convex function at its proximal point, as expressions for a model to average."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from hdsym.convex import maps, nodes
from hdsym.convex.function import ConvexFunction
from hdsym.convex.layout import Knot
from hdsym.convex.maps import Maps
from hdsym.convex.nodes import Envelope, kind
from hdsym.convex.outline import outline_of
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.inputs import Value, exact
from hdsym.numeric.kits import FLOATS
from hdsym.plain import everywhere
from hdsym.symbolic.nodes import stable_logs
from hdsym.symbolic.special import x

Y, STEP = sp.Symbol("<point>", real=True), sp.Symbol("<step>", positive=True)


class Proximal(NamedTuple):
    """The proximal map P, the slope (Y − P)/STEP of the envelope, and the value f(P).

    Each is in the point `Y`, the `STEP`, and the function's parameters. P is a Piecewise that shows
    where it sits on a kink, if that is known.
    """

    place: sp.Expr
    slope: sp.Expr
    value: sp.Expr

    def at(self, point: sp.Expr, step: sp.Expr) -> "Proximal":
        return Proximal(*(e.xreplace({Y: point, STEP: step}) for e in self))


NO_FUNCTION = Proximal(Y, sp.S.Zero, sp.S.Zero)


@lru_cache(maxsize=256)
def as_stated(f: ConvexFunction) -> Proximal:
    """In the function's own numbers and symbols, and in formulas wherever it has them."""
    place = f.prox(Y, STEP)
    slope = _by_cases((Y - place) / STEP)
    return Proximal(place, slope, _by_cases(f.envelope(Y, STEP) - STEP * slope**2 / 2))


def _by_cases(expr: sp.Expr) -> sp.Expr:
    folded = sp.piecewise_fold(expr)
    cases = folded.args if folded.is_Piecewise else [(folded, True)]
    return sp.Piecewise(*((sp.factor_terms(sp.together(e)), when) for e, when in cases))


def for_numbers(
    ar: Arithmetic, f: ConvexFunction, role: str, given: dict[sp.Symbol, Value] | None
) -> Proximal:
    """With symbols for the parameters, so that new values need no sympy. They join `given`.

    A value that shapes the formulas stays a number: 0, 1 or an exponent. Without `given`, all do.
    """
    if f._form is None:
        if f._free:
            ar.single()
        return as_stated(f)
    layout = f.bind(ar).layout  # type: ignore[attr-defined]
    held = []
    for parameter, value in zip(layout.parameters, f._values, strict=True):
        swept, value = ar.sweep and isinstance(value, np.ndarray), ar.pick(value)
        sign = 1 if everywhere(value > 0) else -1 if everywhere(value < 0) else 0
        shapes = parameter in _shaping(layout) or not sign or not (swept or value != 1)
        if given is None or shapes:
            if swept:
                ar.single()
            held.append(exact(value))
        else:
            symbol = _size(role, parameter)
            given[symbol] = sign * f._values[layout.parameters.index(parameter)]
            held.append(symbol if sign > 0 else -symbol)
    return _of_layout(layout, tuple(held))


@lru_cache(maxsize=256)
def with_variable(f: ConvexFunction, variable: sp.Symbol) -> Proximal:
    """For a function whose one symbol is to be averaged over.

    A smooth one stays a node, which checks at each value that it is convex.
    """
    layout = f.subs({variable: 1}).bind(Arithmetic(FLOATS)).layout  # type: ignore[attr-defined]
    if layout.quadratic or layout.knots or layout.pinned:
        return as_stated(f)
    return _of_layout(layout, tuple(map(exact, f._values)))


@lru_cache(maxsize=256)
def _size(role: str, parameter: sp.Symbol) -> sp.Symbol:
    return sp.Symbol(f"<{role} {parameter}>", positive=True)


@lru_cache(maxsize=256)
def _shaping(layout: Maps) -> set[sp.Symbol]:
    """The parameters whose values the formulas depend on."""
    exponents = (power.exp for power in layout.form.expr.atoms(sp.Pow) if power.base.has(x))
    return set(layout.parameters) if layout.pinned else sp.Tuple(*exponents).free_symbols


@lru_cache(maxsize=256)
def _of_layout(layout: Maps, values: tuple[sp.Expr, ...]) -> Proximal:
    outline, left = outline_of(layout, values)
    table = dict(zip(outline.parameters, left, strict=True)) | {nodes.Y: Y, maps.STEP: STEP}
    if not outline.pieces:  # it is finite at one point
        at, *_, value = outline.knots[0]
        return Proximal(*(e.xreplace(table) for e in (at, (Y - at) / STEP, value)))
    node: Any = kind(Envelope, outline)
    rows = []
    for _, part in outline.stretches(1, STEP):
        if isinstance(part, Knot):
            rows.append((part.at, (Y - part.at) / STEP, part.value))
        elif layout.quadratic:
            tilt, bend = part.expr.diff(x).xreplace({x: 0}), part.expr.diff(x, 2)
            place = (Y - STEP * tilt) / (1 + STEP * bend)
            slope = (tilt + bend * Y) / (1 + STEP * bend)
            rows.append((place, slope, part.expr.xreplace({x: place})))
        else:
            value = node.inside(part, stable_logs(part.expr))
            rows.append((node.place_inside(part), node.slope_inside(part, nodes.Y), value))
    columns = zip(*rows, strict=True)
    return Proximal(*(outline.along(1, STEP, Y, column).xreplace(table) for column in columns))
