"""An inner average that has a closed form, kept beside it."""

import sympy as sp


class Solved(sp.Function):
    """Solved(formula, average). Numbers come from the formula, and features from the average.

    The average shows them as a few linear forms, where the terms of the formula nearly cancel.
    """

    nargs = 2


def by_formulas(expr: sp.Expr, everywhere: bool = True) -> sp.Expr:
    """The expression with the formulas alone: everywhere, or only outside its averages."""
    if isinstance(expr, Solved):
        return by_formulas(expr.args[0], everywhere)
    if not expr.has(Solved) or (hasattr(expr, "bound_symbols") and not everywhere):
        return expr
    return expr.func(*(by_formulas(arg, everywhere) for arg in expr.args))
