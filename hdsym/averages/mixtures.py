"""An average over a composite law, as averages over simple ones."""

import sympy as sp

from hdsym.averages.measure import FLAT, STANDARD, Measure, Term, terms
from hdsym.averages.node import Average, Binding, averaged, fresh
from hdsym.errors import InvalidInput
from hdsym.laws.catalogue import Gaussian
from hdsym.numeric.inputs import exact
from hdsym.symbolic.special import x


def over_term(function: sp.Expr, variable: sp.Symbol, term: Term) -> sp.Expr:
    """The average over one term of a mixture, without its weight."""
    _, location, blur, core = term
    if core is None and blur == 0:
        return function.subs(variable, location)
    if core is None:
        law = Gaussian(mean=location, variance=blur)
        return averaged(function, [Binding((variable,), Measure.of(law))])
    z = fresh("z", function, location, blur, core)
    moved = function.subs(variable, location + variable + sp.sqrt(blur) * z)
    return averaged(moved, [Binding((variable,), core), Binding((z,), STANDARD)])


def unmixed(node: Average) -> sp.Expr:
    """The weighted sum over the terms of the node's law. A term of weight 0 plays no part."""
    (variable,) = node.variables
    present = [term for term in terms(node.measure.law) if term.weight != 0]
    return sp.Add(*(t.weight * over_term(node.function, variable, t) for t in present))


def as_integrals(node: Average | sp.Integral) -> sp.Expr:
    """An integral, or an average over a typed density, in averages with the flat weight."""
    if isinstance(node, Average):
        (s,), part = node.variables, node.measure.part
        assert part is not None
        table = dict(zip(part.family.parameters, map(exact, part.values), strict=True))
        density = part.family.expr.xreplace(table | {x: s})
        return Average(node.function * density, [s], FLAT) / Average(density, [s], FLAT)
    result = node.function
    for variable, *ends in node.limits:
        if len(ends) != 2:
            raise InvalidInput(f"The integral over {variable} has no ends. Give both.")
        t, (lower, upper) = fresh("t", node, result), ends
        inside = result.subs(variable, t)
        result = Average(
            sp.Piecewise(
                (inside, (t > lower) & (t < upper)), (-inside, (t < lower) & (t > upper)), (0, True)
            ),
            [t],
            FLAT,
        )
    return result
