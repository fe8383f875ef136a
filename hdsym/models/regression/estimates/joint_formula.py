"""The average of g(u, û) in closed form, for a piecewise quadratic function."""

import sympy as sp

from hdsym.averages.formulas import formula_of
from hdsym.convex.form_curve import FormCurve
from hdsym.convex.function import ConvexFunction
from hdsym.convex.maps import STEP
from hdsym.errors import NoClosedForm
from hdsym.laws.catalogue import Gaussian
from hdsym.laws.law import Law
from hdsym.numeric.arithmetic import Formulas
from hdsym.symbolic.special import x
from hdsym.symbolic.strips import U

_REFUSAL = (
    "hdsym knows no closed form for this average. Give numbers for all names but s, s_hat, eps and "
    "eps_hat to get it by quadrature."
)
# The fields may be long formulas, so the rules see symbols in their place.
_WIDTH, _STEP = sp.Dummy("sigma", positive=True), sp.Dummy("step", positive=True)
_Z = sp.Dummy("z", real=True)


def joint_formula(
    ar: Formulas, expr: sp.Expr, law: Law, function: ConvexFunction, q: sp.Expr, step: sp.Expr
) -> sp.Expr:
    """⟨g(u, prox(u + √q z))⟩, for g = expr in U and its estimate x."""
    curve = function.bind(ar)
    if not (isinstance(curve, FormCurve) and curve.quadratic):
        raise NoClosedForm(_REFUSAL)
    table = dict(zip(curve.layout.parameters, curve.numbers, strict=True)) | {STEP: _STEP}
    segments = [[sp.S(e).xreplace(table) for e in segment] for segment in curve.layout.segments]
    y = U + _WIDTH * _Z
    seen = sp.Piecewise(
        *(
            (expr.xreplace({x: kept * y + shift}), y < upper)
            for _, upper, kept, _, shift in segments
        )
    )
    try:
        total = formula_of(ar, seen, {U: law, _Z: Gaussian()}, ar.cases)
    except NoClosedForm:
        raise NoClosedForm(_REFUSAL) from None
    return total.xreplace({_WIDTH: sp.sqrt(q), _STEP: step})
