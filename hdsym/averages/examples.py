"""Numbers for coefficients, which may hold symbols, averages and undefined functions."""

from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from hdsym.averages.evaluate import evaluate
from hdsym.averages.node import Average
from hdsym.errors import AccuracyError

_ZERO = sp.S.Zero


def example_symbols(expr: sp.Expr) -> list[sp.Symbol]:
    """For each undefined function, the two numbers that pick an example of it."""
    names = sorted({f.func.__name__ for f in expr.atoms(AppliedUndef)})
    return [sp.Symbol(f"<{name} {part}>", real=True) for name in names for part in "ab"]


def with_examples(expr: sp.Expr, witness: dict) -> sp.Expr:
    """With a smooth and bounded function in place of each undefined one."""

    def example(f: sp.Expr) -> sp.Expr:
        height, phase = (witness[s] for s in example_symbols(f.func(_ZERO)))
        wave = sp.sin(phase + sp.Add(*(a / (1 + sp.Rational(i, 3)) for i, a in enumerate(f.args))))
        return height * (2 + wave)

    if not expr.has(AppliedUndef):
        return expr
    expr = expr.replace(lambda e: isinstance(e, AppliedUndef), example)
    return expr.replace(lambda e: isinstance(e, sp.Derivative | sp.Subs), lambda e: e.doit())


def value_at(expr: sp.Expr, witness: dict) -> sp.Expr:
    """The number, which has no digit that can be compared if it is 0 in disguise."""
    expr = with_examples(expr, witness)
    numbers = {}
    for node in expr.atoms(Average, sp.Integral):
        if node.free_symbols <= witness.keys():
            values = {s: witness[s] for s in node.free_symbols}
            numbers[node] = sp.Rational(number_of(sp.Basic.subs(node, values), None))
    return expr.xreplace(witness | numbers).evalf(15, maxn=400)


def number_of(expr: sp.Expr, digits: int | None) -> Any:
    """As `evaluate` gives it, or 0 if it cannot be told from that and adds nothing to 1."""
    try:
        return evaluate(expr, digits=digits)
    except AccuracyError:
        if abs(evaluate(expr + 1, digits=digits) - 1) < sp.Rational(1, 10 ** ((digits or 11) - 1)):
            return 0
        raise
