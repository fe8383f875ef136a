"""The average of g(u, û) in closed form, for a piecewise quadratic function."""

from typing import Any

import sympy as sp

from hdsym.convex.maps import STEP
from hdsym.errors import NoClosedForm
from hdsym.laws.density import SCALE, SIGMA
from hdsym.laws.expectation import centred_pieces
from hdsym.symbolic import calculus
from hdsym.symbolic.pieces import COMPLEX, OUTSIDE, Oracle, cut
from hdsym.symbolic.special import x
from hdsym.symbolic.strips import U

_REFUSAL = (
    "hdsym knows no closed form for this average. Give numbers for all names but s, s_hat, eps and "
    "eps_hat to get it by quadrature."
)


def joint_formula(
    ar: Any, expr: sp.Expr, law: Any, function: Any, q: sp.Expr, step: sp.Expr
) -> sp.Expr:
    """⟨g(u, P(y))⟩, where u is an atom or g is a polynomial in u."""
    curve, components = function.bind(ar), law.bind(ar).components
    if not curve.quadratic or any(c.sampled for c in components):
        raise NoClosedForm(_REFUSAL)
    # The fields may be long formulas, so the calculus sees symbols in their place.
    sigma, lam = sp.Dummy(positive=True), sp.Dummy(positive=True)
    back = {sigma: sp.sqrt(q), lam: step}
    oracle = Oracle(ar.witness | {s: e.xreplace(ar.witness) for s, e in back.items()})
    table = dict(zip(curve.layout.parameters, curve.numbers, strict=True)) | {STEP: lam}
    segments = [[sp.S(e).xreplace(table) for e in s] for s in curve.layout.segments]
    try:
        total = sp.Add(
            *(c.weight * _over(c, ar.number(expr), segments, sigma, oracle) for c in components)
        )
    except NoClosedForm:
        raise NoClosedForm(_REFUSAL) from None
    finally:
        for g, (sign, _) in oracle.guards.items():
            ar.assume((sp.Eq, sp.Gt, sp.Lt)[sign](g.xreplace(back), 0))
    return calculus.collect(total).xreplace(back)


def _over(c: Any, expr: sp.Expr, segments: list, sigma: sp.Symbol, oracle: Oracle) -> sp.Expr:
    """One component. With u = y − √q z, each power of z follows from ⟨z g⟩ = √q ⟨∂g/∂z⟩."""
    if c.density is None and c.blur == 0:
        expr = expr.xreplace({U: c.location})
    else:  # u meets no single value
        ties = [r for r in expr.atoms(sp.Eq, sp.Ne) if _is_line(r.lhs - r.rhs)]
        expr = expr.xreplace({r: sp.S(isinstance(r, sp.Ne)) for r in ties})
    own = centred_pieces(c.density, True)
    switches = expr.atoms(sp.Rel, sp.Abs, sp.sign, sp.Heaviside, sp.Max, sp.Min)
    if own is None or any(switch.has(U) for switch in switches):
        raise NoClosedForm
    width = sigma if c.blur == 0 else sp.Dummy(positive=True)
    full = sp.sqrt(sigma**2 + c.blur)
    oracle.witness[width] = full.xreplace(oracle.witness)
    table = {SCALE: c.scale, SIGMA: width}
    table |= dict(zip(c.density.parameters, c.numbers, strict=True)) if c.density else {}
    # Entry k is ⟨(u − y)ᵏ | y⟩ p(y), with y and u counted from the location.
    moments, total = [sp.S.Zero, own[0].expr.xreplace(table)], sp.S.Zero
    for lower, upper, kept, _, shift in segments:
        seen = expr.xreplace({x: kept * (x + c.location) + shift})
        for a, b, g in cut(seen, oracle, lower - c.location, upper - c.location):
            g = g.xreplace({U: U + x + c.location})
            if g.has(OUTSIDE, COMPLEX, sp.nan, sp.zoo, sp.oo, -sp.oo) or not g.is_polynomial(U):
                raise NoClosedForm
            for (k,), coefficient in sp.Poly(g, U).terms():
                while len(moments) < k + 2:
                    higher = moments[-1].diff(x) + (len(moments) - 2) * moments[-2]
                    moments.append(calculus.canonical(sigma**2 * higher, x))
                total += calculus.integrate(coefficient * moments[k + 1], x, a, b, oracle)
    oracle.guards = {g.xreplace({width: full}): use for g, use in oracle.guards.items()}
    return calculus.collect(total, lambda e: sp.factor(e.xreplace({width: full}))).xreplace(
        {width: full}
    )


def _is_line(gap: sp.Expr) -> bool:
    return bool(gap.has(U) and gap.is_polynomial(U) and not gap.diff(U).has(x))
