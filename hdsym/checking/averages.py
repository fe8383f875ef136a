"""What `verify` needs of an `Average`: its value, where it is smooth, and a bound from inside."""

import math
from collections.abc import Mapping

import sympy as sp
from flint import arb

from hdsym.averages.evaluate import evaluate
from hdsym.averages.measure import FLAT
from hdsym.averages.node import Average
from hdsym.errors import AccuracyError
from hdsym.symbolic.enclosures import NoEnclosure, ball

FLOAT_DIGITS = 11  # what `evaluate` promises of a float


def value(node: Average, point: Mapping[sp.Symbol, sp.Expr], bits: int | None) -> arb:
    """The ball of an average. Without `bits` it is by quadrature in floats, free of any formula."""
    digits = None if bits is None else math.floor(bits * math.log10(2)) - 1
    values = {symbol: point[symbol] for symbol in node.free_symbols}
    method = "quadrature" if digits is None else None

    def enclosed(shift: int) -> arb:
        found = ball(sp.S(evaluate(node + shift, values, digits, method=method)))
        error = arb(1, arb(10) ** (1 - (digits or FLOAT_DIGITS)))
        return found * error - shift if found.is_finite() else found

    try:
        return enclosed(0)
    except AccuracyError:  # an average that is 0 has no relative accuracy
        return enclosed(1)


def slopes(node: Average, kinks: list[sp.Expr]) -> list[sp.Expr]:
    """Formulas of the free symbols at whose zeros alone kinks of the integrand are not smoothed.

    A Gaussian smooths one kink along a linear form, wherever the form depends on it.
    """
    _, bindings = node.chain()
    variables = [variable for binding in bindings for variable in binding.variables]
    own_laws = any(binding.measure.free_symbols for binding in bindings)
    if not own_laws and not any(kink.free_symbols & node.free_symbols for kink in kinks):
        return []
    found = [kink.diff(variable) for kink in kinks for variable in variables]
    gaussians = [binding.measure.gaussian for binding in bindings]
    if kinks and (len(kinks) > 1 or not all(gaussians) or sp.Tuple(*found).has(*variables)):
        raise NoEnclosure(f"{node} has kinks that move with its symbols")
    return found + [
        variance for law in gaussians if law and kinks for variance in law[1].diagonal()
    ]


def pointwise(gap: sp.Expr) -> tuple[sp.Expr, list[sp.Symbol]] | None:
    """A formula whose average is the gap, with its variables, if the gap is linear in averages."""
    variables: dict[str, sp.Symbol] = {}
    terms = []
    for term in sp.Add.make_args(sp.expand_mul(gap, deep=False)):
        weight, node = term.as_independent(Average, as_Add=False)
        if isinstance(node, Average):
            node, bindings = node.chain()
            if any(binding.measure == FLAT for binding in bindings):
                return None
            own = (variable for binding in bindings for variable in binding.variables)
            node = node.xreplace(
                {v: variables.setdefault(v.name, sp.Dummy(v.name, real=True)) for v in own}
            )
        terms.append(weight * node)
    inside = sp.Add(*terms)
    return (inside, list(variables.values())) if variables and not inside.has(Average) else None
