"""The averages of (17)-(18) and (30) as expressions: in Φ and φ, or else as single integrals."""

from collections.abc import Callable
from typing import Any

import sympy as sp

from hdsym.errors import NoClosedForm
from hdsym.laws.bound import BoundLaw, Component, Part
from hdsym.laws.density import SCALE
from hdsym.laws.information import information
from hdsym.laws.pointwise import smoothed_formulas
from hdsym.numeric.arithmetic import Formulas
from hdsym.symbolic import calculus
from hdsym.symbolic.nodes import plain, slope
from hdsym.symbolic.special import Phi, phi, x
from hdsym.theory.averages import Names, Side

_U = sp.Dummy("u", real=True)


def averages(law: BoundLaw, curve: Any, names: Names, q: sp.Expr, step: sp.Expr) -> list[sp.Expr]:
    """The averages that `Side` names, for any function that has an expression."""
    ar: Any = law.ar
    if any(c.sampled for c in law.components) or not hasattr(curve, "layout"):
        raise NoClosedForm(
            f"The averages of {curve.function} over this law have no explicit form. "
            "Call .solve(...) with numbers to get the solution."
        )
    side = Side(law, curve, None)
    if side.method == "formula":
        return [tidy(e, ar) for e in side.formulas(names, q, step)]
    if not curve.quadratic:
        return _over_estimate(law, curve, names, q, step)
    rows = [[c.weight * e for e in _over_law(ar, c, curve, names, q, step)] for c in law.components]
    return [sp.Add(*column) for column in zip(*rows, strict=True)]


def _over_law(ar: Any, c: Component, curve: Any, names: Names, q: Any, step: Any) -> list[sp.Expr]:
    """The averages for a point mass, which have a closed form, integrated over the density."""
    side = Side(BoundLaw(ar, [c.part._replace(weights=())]), curve, None)
    if side.method == "formula" or c.density is None:
        return [tidy(e, ar) for e in side.formulas(names, q, step)]
    _require_finite(law=side.law, curve=curve)
    atom = Side(BoundLaw(ar, [Part(c.location + _U, c.part.blurs)]), curve, None)
    table = {x: _U, SCALE: c.scale} | dict(zip(c.density.parameters, c.numbers, strict=True))
    pieces = [[plain(e).xreplace(table) for e in piece] for piece in c.density.scaled]
    return [
        sp.Add(*(sp.Integral(sp.factor(p) * tidy(e, ar), (_U, a, b)) for a, b, p in pieces))
        for e in atom.formulas(names, q, step)
    ]


def _require_finite(law: BoundLaw, curve: Any) -> None:
    """Where there are numbers to check, let the numeric route refuse an infinite average."""
    if not law.ar.witness:  # type: ignore[attr-defined]
        from hdsym.numeric.arithmetic import Arithmetic
        from hdsym.numeric.kits import FLOATS

        ar = Arithmetic(FLOATS)
        Side(BoundLaw(ar, [c.part for c in law.components]), curve.function.bind(ar), None)


def _over_estimate(law: BoundLaw, curve: Any, names: Names, q: Any, step: Any) -> list[sp.Expr]:
    """Integrals over u = prox(y). The map has no formula, but its inverse y = u + λ f′(u) has."""
    table = dict(zip(curve.layout.parameters, curve.numbers, strict=True)) | {x: _U}
    totals = dict.fromkeys(("lost", "rest", "power"), sp.S.Zero)

    def add(y: sp.Expr, u: sp.Expr, kept: sp.Expr, ends: tuple) -> None:
        density, rate = _smoothed(law, y, q)[0], slope(y, _U)
        weights = {"lost": rate - kept, "rest": (y - u) ** 2 * rate, "power": u**2 * rate}
        for name, weight in weights.items():
            totals[name] += sp.Integral(weight * density, (_U, *ends)) if weight != 0 else 0

    for piece in curve.layout.pieces:
        lower, upper, f = (plain(e).xreplace(table) for e in piece)
        add(_U + step * slope(f, _U), _U, sp.S.One, (lower, upper))
    for knot in curve.layout.knots:
        at, left, right = (plain(e).xreplace(table) for e in knot[:3])
        if left != right:
            add(_U, at, sp.S.Zero, (at + step * left, at + step * right))
    # Stein's lemma gives the cross term ⟨√q z R⟩ = q⟨R′⟩.
    totals |= {"kept": 1 - totals["lost"], "error": totals["rest"] + q * (1 - 2 * totals["lost"])}
    return [totals[name] for name in names]


def _smoothed(law: BoundLaw, y: sp.Expr, q: sp.Expr) -> list[sp.Expr]:
    try:
        return [tidy(e, law.ar) for e in smoothed_formulas(law, y, q)]  # type: ignore[arg-type]
    except NoClosedForm:
        raise NoClosedForm(
            "These equations need the smoothed density of a law, which has no closed form. "
            "Call .solve(...) or .optimal() with numbers to get their solution."
        ) from None


def fisher(law: BoundLaw, q: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """J[u_q] and mmse(q), (7) and (9)."""
    try:
        return information(law, q)[:2]
    except NoClosedForm:
        density, derivative = _smoothed(law, _U, q)
        j = sp.Integral(sp.factor_terms(derivative**2 / density), (_U, -sp.oo, sp.oo))
        return j, q - q**2 * j


def with_signs(ar: Formulas, work: Callable[[sp.Expr], sp.Expr], expr: sp.Expr) -> sp.Expr:
    """`work(expr)`, done while the symbols carry the signs that their roles give them."""
    stand_ins = {s: ar.with_roles(s) for s in sorted(expr.free_symbols, key=str)}
    return work(expr.xreplace(stand_ins)).xreplace({d: s for s, d in stand_ins.items()})


def tidy(expr: sp.Expr, ar: Formulas) -> sp.Expr:
    """Join like terms, with Φ at the same sign of each argument and short coefficients."""

    def work(e: sp.Expr) -> sp.Expr:
        e = e.replace(lambda n: isinstance(n, Phi | phi), lambda n: n.func(sp.factor(n.args[0])))
        e = e.replace(sp.exp, lambda z: sp.exp(sp.expand(z)))
        tails = {n: 1 - Phi(-n.args[0]) for n in e.atoms(Phi) if _is_upper(n, e)}
        return calculus.collect(e.xreplace(tails), shortest)

    return with_signs(ar, work, plain(expr))


def _is_upper(node: Phi, expr: sp.Expr) -> bool:
    """Whether Φ(z) is better written as 1 − Φ(−z), because that is there too."""
    z = node.args[0]
    return not z.could_extract_minus_sign() and expr.has(Phi(sp.factor(-z)))


def shortest(expr: sp.Expr) -> sp.Expr:
    """The shortest of a few forms of an algebraic expression."""
    forms = [sp.factor(expr), sp.factor_terms(expr), expr]
    if not forms[0].is_Atom:
        forms.append(sp.factor_terms(sp.expand(expr)))
    return min(forms, key=sp.count_ops)
