"""The proximal map, envelope and conjugate of a symbol: a formula if there is one, else a node."""

from functools import lru_cache
from typing import Any

import sympy as sp

from hdsym.convex.inverse import inverse
from hdsym.convex.layout import Knot
from hdsym.convex.maps import STEP, Maps, Tails
from hdsym.convex.nodes import Conjugate, Solved, Y, kind
from hdsym.convex.outline import Outline, outline_of
from hdsym.errors import NoClosedForm
from hdsym.symbolic.nodes import plain

_SWITCHES = sp.Piecewise, sp.Abs, sp.Max, sp.Min, sp.sign, sp.Heaviside


def in_symbols(base: Any, curve: Any, *given: sp.Expr) -> sp.Expr:
    """That map of a curve that is not piecewise quadratic, at a point and perhaps a step."""
    ar, layout = curve.ar, curve.layout
    pinned = layout.pinned and any(number.free_symbols for number in curve.numbers)
    tails = curve.tails if base is Conjugate and not pinned else None
    node, template, values = _derived(base, layout, tails, tuple(curve.numbers))
    smooth = len(node.outline.stretches(1, STEP)) == 1 and not layout.form.expr.has(*_SWITCHES)
    if pinned or (smooth and template == node):
        # A smooth function has one shape, and its node itself checks that it is convex.
        del ar.assumed[:], ar.roles[ar.given :]
        template = node
    if pinned and not smooth:
        raise NoClosedForm(
            f"hdsym cannot say for which values of its symbols {curve.function} is convex. "
            "Give them numbers."
        )
    table = dict(zip(node.args, (*given, *values), strict=True))
    if not any(e.free_symbols for e in table.values()):
        exactly = node.xreplace(table)
        if not exactly.has(Solved):
            return exactly
    return template.xreplace(table)


@lru_cache(maxsize=256)
def _derived(
    base: Any, layout: Maps, tails: Tails | None, numbers: tuple
) -> tuple[sp.Expr, sp.Expr, list]:
    """The node, and the answer, both in the node's own variables; and the parameters' values."""
    outline, values = outline_of(layout, numbers)
    node = kind(base, outline).template()
    template = _formula(base, outline._replace(cusps=()), layout.oracle.witness)
    template = node if template is None else template
    if tails:
        known = {p: v for p, v in zip(layout.parameters, numbers, strict=True) if v.is_number}
        template = _with_ends(template, tails, known)
    return node, template, values


def _formula(base: type[Solved], outline: Outline, witness: dict) -> sp.Expr | None:
    values = []
    for _, part in outline.stretches(base.own, base.step):
        if isinstance(part, Knot):
            values.append(base.at(part.at, part.value))
        elif found := inverse(part, base.own, base.step, Y, witness):
            values.append(_shortest(base.at(found.place, found.of(part.expr))))
        else:
            return None
    # Without any stretch f is linear, and its conjugate is finite at its slope alone.
    return outline.along(base.own, base.step, Y, values) if values else sp.oo


def _shortest(expr: sp.Expr) -> sp.Expr:
    return min(expr, sp.factor_terms(expr), sp.expand_mul(expr), key=sp.count_ops)


def _with_ends(inside: sp.Expr, tails: Tails, known: dict) -> sp.Expr:
    """The conjugate is ∞ beyond the range of the slopes, and a limit at its ends."""
    branches = []
    for side, end in zip((-1, 1), tails.slopes.outputs, strict=True):
        if not end.is_infinite:
            end, limit = plain(end).xreplace(known), tails.conjugate(side, known)
            branches += [(sp.oo, end < Y if side > 0 else end > Y), (limit, sp.Eq(Y, end))]
    rest = inside.args if isinstance(inside, sp.Piecewise) else [(inside, True)]
    return sp.Piecewise(*branches, *rest)
