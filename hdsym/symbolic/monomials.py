"""Sums of products multiplied out. sympy's `expand` also opens denominators and arguments."""

from collections.abc import Iterator
from itertools import product

import sympy as sp


def monomials(expr: sp.Expr, variable: sp.Symbol) -> dict[sp.Expr, sp.Expr]:
    """A sum of products multiplied out, as {factor with the variable: its coefficient}.

    Nothing inside a function, a root or a denominator is touched.
    """

    def terms(e: sp.Expr) -> Iterator[sp.Expr]:
        if variable not in e.free_symbols:
            yield e
        elif e.is_Add:
            yield from (term for arg in e.args for term in terms(arg))
        elif e.is_Mul:
            yield from (sp.Mul(*picks) for picks in product(*map(terms, e.args)))
        elif e.is_Pow and e.base.is_Add and e.exp.is_Integer and e.exp > 0:
            yield from terms(sp.expand_multinomial(e, deep=False))
        else:
            yield e

    found: dict[sp.Expr, sp.Expr] = {}
    for term in terms(expr):
        coefficient, kernel = term.as_independent(variable, as_Add=False)
        found[kernel] = found.get(kernel, sp.S.Zero) + coefficient
    return {kernel: c for kernel, c in found.items() if c != 0}


def multiplied_out(expr: sp.Expr, variable: sp.Symbol) -> sp.Expr:
    return sp.Add(*(c * kernel for kernel, c in monomials(expr, variable).items()))
