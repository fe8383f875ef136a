"""The interval outside which an integrand is written to be 0, so that no node is spent there."""

import sympy as sp

from hdsym.averages.directions import coefficients

Window = tuple[tuple[sp.Expr, ...], tuple[sp.Expr, ...]]  # lower bounds, and upper bounds


def window(row: sp.Expr, variable: sp.Symbol) -> Window:
    """The bounds that the condition of Piecewise((g, condition), (0, True)) plainly sets."""
    lower: list[sp.Expr] = []
    upper: list[sp.Expr] = []
    if isinstance(row, sp.Piecewise) and row.args[1:] == ((0, sp.true),):
        for when in sp.And.make_args(row.args[0].cond):
            if isinstance(when, sp.Lt | sp.Le | sp.Gt | sp.Ge):
                gap = when.gts - when.lts
                (slope,) = coefficients(gap, [variable]) or (sp.S.Zero,)
                if slope.is_positive or slope.is_negative:
                    end = -gap.xreplace({variable: sp.S.Zero}) / slope
                    (lower if slope.is_positive else upper).append(end)
    return tuple(lower), tuple(upper)
