"""What a descent should minimise in order to land on a bump, a step or a ridge of a formula."""

from collections.abc import Callable

import sympy as sp
from flint import arb

from hdsym.checking.descent import Vector
from hdsym.symbolic.enclosures import Enclosure


def aims_of(expr: sp.Expr) -> list[tuple[sp.Expr, Callable[[arb], arb]]]:
    """Parts of the expression, each with a function of it that is least on a feature."""
    aims: dict[tuple[sp.Expr, str], Callable[[arb], arb]] = {}
    for node in sp.postorder_traversal(expr):
        if node.is_Relational:
            inner = [node.lhs - node.rhs]
        elif not isinstance(node, sp.Expr) or node.is_Piecewise:
            continue
        elif node.is_Function or isinstance(node, sp.Max | sp.Min):
            inner = node.args
        else:
            inner = node.args if node.is_Pow and not (node.exp.is_Integer and node.exp > 0) else []
        for part in (part for part in inner if part.free_symbols):
            aims[part, "zero"] = lambda value: value * value
            if not plain(part):
                aims[part, "top"] = lambda value: -value
                aims[part, "bottom"] = lambda value: value
        curved = [f for f in node.args if f.free_symbols and not _algebraic(f)] * node.is_Mul
        if len(curved) > 1:  # ridges that cross
            aims[sp.Mul(*curved), "peak"] = lambda value: -abs(value).log()
    return [(part, aim) for (part, _), aim in aims.items()]


def aimed(aim: Callable[[arb], arb], part: Enclosure, point: Vector) -> arb:
    return aim(part.at(*point)[0])


def plain(expr: sp.Expr) -> bool:
    """Whether it is written as a linear form."""
    return all(not term.as_coeff_Mul()[1].args for term in sp.Add.make_args(expr))


def _algebraic(expr: sp.Basic) -> bool:
    return not expr.has(sp.Function) and all(power.exp.is_positive for power in expr.atoms(sp.Pow))
