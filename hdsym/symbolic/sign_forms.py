"""Simpler formulas with the same sign, for the proofs of sign.py."""

import math
from functools import lru_cache

import sympy as sp

from hdsym.symbolic.special import Phi, phi, x

MAX_TERMS = 200  # of an expanded numerator
EXPONENTIAL = {
    sp.sinh: lambda z: (sp.exp(z) - sp.exp(-z)) / 2,
    sp.cosh: lambda z: (sp.exp(z) + sp.exp(-z)) / 2,
    sp.tanh: lambda z: 1 - 2 / (sp.exp(2 * z) + 1),
    phi: lambda z: sp.exp(-(z**2) / 2) / sp.sqrt(2 * sp.pi),
}


def term_count(e: sp.Expr) -> int:
    """A bound on the number of terms of e, once expanded."""
    if e.is_Pow and e.exp.is_Rational and e.exp > 1:
        return math.comb(min(term_count(e.base), 10**4) + int(e.exp) - 1, int(e.exp))
    sizes = map(term_count, e.args)
    return sum(sizes) if e.is_Add else math.prod(sizes) if e.is_Mul else 1


def mask(e: sp.Expr, names: dict[sp.Expr, sp.Dummy]) -> sp.Expr:
    """e as a polynomial: whatever is not a sum, a product or a whole power gets a name."""
    if e.is_Add or e.is_Mul or (e.is_Pow and e.exp.is_Integer and e.exp > 0):
        return e.func(*(mask(arg, names) for arg in e.args))
    return e if e.is_Rational or e.is_Symbol else names.setdefault(e, sp.Dummy())


def expand(e: sp.Expr) -> sp.Expr:
    """Multiply out, leaving the arguments of functions as they are."""
    names: dict[sp.Expr, sp.Dummy] = {}
    masked = mask(e, names)
    if term_count(masked) > MAX_TERMS:
        return e
    return masked.expand().xreplace({name: part for part, name in names.items()})


def exponentials(e: sp.Expr) -> sp.Expr:
    return e.replace(lambda f: f.func in EXPONENTIAL, lambda f: EXPONENTIAL[f.func](*f.args))


@lru_cache(maxsize=512)
def sign_core(e: sp.Expr) -> sp.Expr:
    """A formula with the sign of e, but for isolated points: no fractions, no positive factors."""
    kept = []
    for factor in sp.Mul.make_args(sp.together(exponentials(e))):
        base, power = factor.as_base_exp()
        if power.is_even or _evidently_positive(factor):
            continue
        base = expand(expand(base)) if power.is_odd else factor
        tails = [term for term in sp.Add.make_args(base) if term.has(Phi, sp.erfc, sp.erf)]
        if base.is_Add and tails:  # Φ, freed of exponentials, goes away on differentiation
            scale = sp.Mul(*(f for f in sp.Mul.make_args(tails[0]) if f.func is sp.exp))
            base = sp.Add(*(term / scale for term in base.args))
        for part in sp.Mul.make_args(sp.factor_terms(base) if base.is_Add else base):
            if not _evidently_positive(part):
                kept.append(part)
    return sp.Mul(*kept)


def _evidently_positive(e: sp.Expr) -> bool:
    """Whether e > 0 by its form, but for isolated x. A factor that may vanish cannot be dropped."""
    if not e.has(x):
        return bool(e.is_positive)
    if e.is_Add or e.is_Mul:
        return all(map(_evidently_positive, e.args))
    if e.is_Pow:
        return _evidently_positive(e.base) or (e.base == x and bool(e.exp.is_even))
    return e.func in (sp.exp, Phi, sp.erfc)


@lru_cache(maxsize=512)
def slope_core(e: sp.Expr, direction: int) -> sp.Expr:
    return sign_core(direction * e.diff(x))


def vanishes(term: sp.Expr, end: sp.Expr) -> bool:
    """Whether a term is a power of x times factors that fall exponentially at an infinite end."""
    falls = False
    for factor in sp.Mul.make_args(term):
        base, power = (factor, sp.S.One) if factor.func is sp.exp else factor.as_base_exp()
        if not factor.has(x) or (base == x and power.is_Rational):
            continue
        side = {sp.exp: -1, Phi: -1, sp.erfc: 1}.get(base.func)
        if not (side and power.is_Rational and power > 0 and base.args[0].is_polynomial(x)):
            return False
        if term_count(base.args[0]) > MAX_TERMS or (poly := sp.Poly(base.args[0], x)).degree() < 1:
            return False
        if not (falls := bool((side * poly.LC() * sp.sign(end) ** poly.degree()).is_positive)):
            return False
    return falls
