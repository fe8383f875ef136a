"""The formulas of `Law.expect` and `Solution.expect`, which are those of `Average.doit`."""

from collections.abc import Sequence

import sympy as sp

from hdsym.averages.closed import closed
from hdsym.averages.measure import Measure
from hdsym.averages.node import Average, Binding, averaged
from hdsym.errors import NoClosedForm
from hdsym.laws.law import Law
from hdsym.numeric.arithmetic import Formulas


def formula_of(
    ar: Formulas, function: sp.Expr, laws: dict[sp.Symbol, Law], assume: Sequence[sp.Rel] = ()
) -> sp.Expr:
    """The average over independent variables with these laws, at one point of a sweep.

    Symbols lie where their roles in `ar`, and the relations in `assume`, put them.
    """
    own = {variable: sp.Dummy(variable.name, real=True) for variable in laws}
    bindings = [Binding((own[v],), Measure.of(law, ar.number)) for v, law in laws.items()]
    node = averaged(function.xreplace(ar.names | own), bindings)
    result = closed(node, (*ar.roles, *assume))
    if result.has(Average):
        raise NoClosedForm("hdsym knows no closed form for this average.")
    return result
