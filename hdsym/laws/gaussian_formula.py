"""The average over a mixture of Gaussians and atoms, as a formula in the user's symbols."""

from typing import Any

import sympy as sp

from hdsym.errors import NoClosedForm
from hdsym.laws.bound import BoundLaw
from hdsym.symbolic.gaussian.average import gaussian_average
from hdsym.symbolic.special import x


def gaussian_formula(law: BoundLaw, expr: sp.Expr) -> sp.Expr | None:
    """⟨expr⟩ for a law bound in formulas. None for another kind of law, or if no rule applies."""
    ar: Any = law.ar
    components = law.components
    if any(c.sampled or c.density for c in components) or all(c.blur == 0 for c in components):
        return None
    z = sp.Dummy("x")
    expr = expr.xreplace({s: ar.number(s) for s in expr.free_symbols} | {x: z})
    try:
        return sp.Add(
            *(
                c.weight * gaussian_average(expr, [z], [c.location], sp.Matrix([c.blur]), ar.roles)
                for c in components
            )
        )
    except NoClosedForm:
        return None
