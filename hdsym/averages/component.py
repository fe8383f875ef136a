"""The numbers of `Law.expect`: an expression over one component of a law, as an `Average`."""

import math
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from hdsym.averages.evaluator import Values
from hdsym.averages.lowering import Standard
from hdsym.averages.measure import STANDARD, Measure
from hdsym.averages.node import Average
from hdsym.averages.plan import Formula, compiled
from hdsym.averages.shapes import UNDEFINED
from hdsym.errors import InvalidInput
from hdsym.laws.bound import BoundLaw, Component
from hdsym.laws.integrand import integrand_of, piece_marks, pieces_of
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.inputs import exact
from hdsym.symbolic.nodes import Computed
from hdsym.symbolic.pieces import Piece
from hdsym.symbolic.special import x
from hdsym.symbolic.switches import KINKS, STEPS, gaps_of

_DRAW, _LOCATION = sp.symbols("<u> <location>", real=True)
_SCALE, _BLUR = sp.symbols("<scale> <blur>", positive=True)
_MARGIN = 1e-12  # of the size of a support: far more than rounding moves its ends


def over_component(
    ar: Arithmetic, c: Component, expr: sp.Expr, blurred: bool, given: Values | None = None
) -> tuple[Any, Any]:
    """⟨expr⟩ and its error. Where it diverges it is ±inf, or nan for ∞ − ∞, with no error.

    The expression is in x, and in symbols whose numbers are `given`.
    """
    part, family = c.part, c.part.location if c.sampled else c.part.family
    own = _apart(tuple(c.density.parameters)) if c.density else ()
    # A parameter is held by a symbol, so that a new number needs no sympy.
    centred = c.sampled or (np.ndim(c.location) == 0 and c.location == 0)
    held = [0 if centred else _LOCATION, _SCALE if c.density else 1, _BLUR * int(blurred), *own]
    numbers = dict(zip(held, (c.location, c.scale, c.blur, *c.numbers), strict=True))
    if not _is_plain(expr) or (own and family.typed):
        ar.single()
        if not blurred and (piece := _piece_around(ar, c, expr)):
            return _over_piece(ar, c, piece)
        location, scale, *values = (
            exact(ar.pick(v)) for v in (0 if c.sampled else part.location, part.scale, *part.values)
        )
        held = [location, scale, sp.Add(*(exact(ar.pick(b)) for b in part.blurs)), *values]
    formula = _formula(expr, family, *held)
    (value,), (error,) = formula(ar.at(None) if ar.sweep else ar, {**numbers, **(given or {})})
    return value, error


def _piece_around(ar: Arithmetic, c: Component, expr: sp.Expr) -> Piece | None:
    """The smooth piece of an expression that holds a density's bounded support well within it."""
    if c.density is None or expr.free_symbols != {x} or expr.has(Computed):
        return None
    lower, upper = (c.location + c.scale * end for end in c.density.support(ar, c.numbers))
    if not (margin := _MARGIN * (abs(lower) + abs(upper))) < math.inf:
        return None
    with suppress(InvalidInput):  # the whole line may have too many pieces
        for piece in pieces_of(expr):
            if float(piece.lower) < lower - margin and upper + margin < float(piece.upper):
                return None if piece.expr.has(*UNDEFINED) else piece
    return None


def _over_piece(ar: Arithmetic, c: Component, piece: Piece) -> tuple[Any, Any]:
    """Such an average cannot diverge, so the law's exact numbers need not be surveyed."""
    law, integrand = BoundLaw(ar, [c.part._replace(weights=())]), integrand_of((piece,))
    lower, upper = law.support()
    values, errors = law.average(
        ar.number(0),
        lambda nodes, _: integrand.rows(ar, nodes),
        [mark for mark in piece_marks(ar, [piece], {}, (lower, upper)) if mark[1] < math.inf],
        lower,
        upper,
        scored=False,
        checked=1,
        absolute=True,
        anchored=True,
        bounded=True,
    )
    return values[0, 0], errors[0, 0]


@lru_cache(maxsize=1024)
def _apart(parameters: tuple[sp.Symbol, ...]) -> tuple[sp.Symbol, ...]:
    """Other names for a density's placeholders, as the expression may hold the same ones."""
    return tuple(sp.Symbol(f"<law {p.name}>", **p.assumptions0) for p in parameters)


@lru_cache(maxsize=1024)
def _formula(
    expr: sp.Expr, family: Any, location: Any, scale: Any, blur: sp.Expr, *values: sp.Expr
) -> Formula:
    if family is None:
        scale, measure = sp.sqrt(blur), STANDARD
    else:
        measure = Measure.of(Standard(family, values, blur / scale**2))
    return compiled([Average(expr.xreplace({x: location + scale * _DRAW}), [_DRAW], measure)])


@lru_cache(maxsize=1024)
def _is_plain(expr: sp.Expr) -> bool:
    """Whether it has no singularity and only linear breaks.

    Any other needs the law's exact parameters: a pole may lie just on an edge of the law.
    """
    nodes = [node for node in sp.preorder_traversal(expr) if node.has(x)]
    roots = [n for n in nodes if n.is_Pow and not (n.exp.is_Integer and n.exp > 0)]
    bases = [n.args[0] for n in (*roots, *expr.atoms(sp.log))]
    gaps = [gap for node in nodes if isinstance(node, STEPS | KINKS) for gap in gaps_of(node)]
    return (
        not expr.has(sp.tan, sp.atanh, sp.oo, -sp.oo)
        and all(base.is_positive for base in bases)
        and all(gap.is_polynomial(x) and not gap.diff(x).has(x) for gap in gaps)
    )
