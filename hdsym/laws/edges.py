"""Smooth pieces as one expression that keeps its digits next to their edges.

Floats cannot tell 1 − 1e-30 from 1, yet 1/√(1 − x) has mass there. So near an edge the expression
is written in the gap to that edge, which quadrature knows exactly.
"""

from collections.abc import Callable, Sequence

import sympy as sp

from hdsym.symbolic.nodes import Where
from hdsym.symbolic.pieces import Piece, is_singular
from hdsym.symbolic.special import x


def gaps_of(pieces: Sequence[Piece]) -> dict[sp.Expr, sp.Symbol]:
    """The finite ends other than 0, each with a symbol that stands for x − end."""
    ends = (end for piece in pieces for end in piece[:2] if end != 0 and not end.is_infinite)
    return {end: sp.Dummy("gap", real=True) for end in ends}


def anchored(
    pieces: Sequence[Piece],
    gaps: dict[sp.Expr, sp.Symbol],
    of: Callable[[sp.Expr], sp.Expr] = lambda expr: expr,
) -> sp.Expr:
    """`of` each piece's expression, and 0 outside the pieces, in x and the gaps."""
    branches = []
    for lower, upper, expr in pieces:
        value = of(expr)
        for side, end in (1, lower), (-1, upper):
            if end in gaps and is_singular(expr, end):
                near = sp.Min(abs(end), upper - lower) / 2
                value = Where(side * gaps[end] - near, _shifted(of(expr), end, gaps[end]), value)
        above = gaps[lower] >= 0 if lower in gaps else x >= lower
        below = gaps[upper] <= 0 if upper in gaps else x <= upper
        branches.append((value, above & below))
    return sp.Piecewise(*branches, (0, True))


def _shifted(expr: sp.Expr, end: sp.Expr, gap: sp.Symbol) -> sp.Expr:
    """The expression at end + gap. In each polynomial that vanishes there, the constants cancel."""

    def vanishes(e: sp.Expr) -> bool:
        return bool(e.is_Add and e.is_polynomial(gap) and sp.expand(e.xreplace({gap: 0})) == 0)

    return expr.xreplace({x: end + gap}).replace(vanishes, sp.expand)
