"""Write an integrand as a sum of terms, each a product of the factors that the rules know."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

import sympy as sp

from hdsym.errors import NoClosedForm
from hdsym.symbolic.algebra import oriented, tidy, too_long
from hdsym.symbolic.gaussian.cells import Power, cells, is_linear
from hdsym.symbolic.gaussian.domain import Domain
from hdsym.symbolic.gaussian.joint import Joint, gradient
from hdsym.symbolic.special import Phi, phi

MAX_PRODUCTS = 400  # of unlike terms, when two sums are multiplied


class Shape(NamedTuple):
    """exp(exponent) × Π θ(step) × Π Φ(sigmoid) × Π δ⁽ᵏ⁾(form) × Π θ(form) formᵖ."""

    exponent: sp.Expr = sp.S.Zero
    steps: tuple[sp.Expr, ...] = ()
    sigmoids: tuple[sp.Expr, ...] = ()
    deltas: tuple[tuple[sp.Expr, sp.Expr], ...] = ()  # (form, k)
    powers: tuple[tuple[sp.Expr, sp.Expr], ...] = ()  # (form, p)

    def times(self, other: "Shape") -> "Shape":
        powers = dict(self.powers)
        for form, exponent in other.powers:
            powers[form] = powers.get(form, 0) + exponent
        return Shape(
            tidy(self.exponent + other.exponent),
            _ordered({*self.steps, *other.steps}),
            _ordered(self.sigmoids + other.sigmoids),
            _ordered(self.deltas + other.deltas),
            _ordered(powers.items()),
        )


Terms = dict[Shape, sp.Expr]  # the polynomial that multiplies each shape


def _ordered(items: Iterable) -> tuple:
    return tuple(sorted(items, key=sp.default_sort_key))


def gathered(pairs: Iterable[tuple[Shape, sp.Expr]]) -> Terms:
    """The terms, with like ones added."""
    total = defaultdict(list)
    for shape, polynomial in pairs:
        total[shape].append(polynomial)
    sums = {shape: sp.Add(*polynomials) for shape, polynomials in total.items()}
    return {shape: polynomial for shape, polynomial in sums.items() if polynomial != 0}


def multiplied(first: Terms, second: Terms) -> Terms:
    if len(first) * len(second) > MAX_PRODUCTS:
        raise too_long()
    return gathered(
        (a.times(b), p * q) for (a, p), (b, q) in product(first.items(), second.items())
    )


def step(form: sp.Expr, side: int) -> Terms:
    """θ(side × form), where θ(−form) is written 1 − θ(form) so that like terms meet."""
    above = Shape(steps=(form,))
    return {above: sp.S.One} if side > 0 else {Shape(): sp.S.One, above: sp.S.NegativeOne}


def terms(expr: sp.Expr, law: Joint, domain: Domain) -> Terms:
    """The integrand's terms. NoClosedForm if it has a factor of another kind."""
    pairs: list[tuple[Shape, sp.Expr]] = []
    for cell, piece in cells(expr, law, domain):
        if piece.has(sp.nan, sp.zoo, sp.oo, -sp.oo) and not piece.has(sp.Piecewise):
            raise NoClosedForm("it is not finite everywhere")
        for shape, polynomial in smooth_terms(
            domain.settled(piece, law.variables), law.variables
        ).items():
            found, implicit = {shape: polynomial}, dict(shape.powers)
            for form, side in cell.items():
                if tidy(side * form) not in implicit:
                    found = multiplied(found, step(form, side))
            pairs += found.items()
    return gathered(pairs)


def smooth_terms(expr: sp.Expr, variables: tuple) -> Terms:
    """The terms of an expression that has no steps or kinks."""

    def of(part: sp.Expr) -> Terms:
        return smooth_terms(part, variables)

    def linear(form: sp.Expr) -> sp.Expr:
        if form.has(sp.I) or not is_linear(form, variables):
            raise NoClosedForm(f"the argument of {expr.func.__name__} is not linear")
        return tidy(form)

    one = sp.S.One
    if not expr.has(*variables) or (not expr.has(sp.exp) and expr.is_polynomial(*variables)):
        return gathered([(Shape(), expr)])
    if expr.is_Add:
        return gathered(pair for arg in expr.args for pair in of(arg).items())
    if expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer and 0 < expr.exp <= MAX_PRODUCTS):
        found = {Shape(): one}
        for factor in expr.args if expr.is_Mul else [expr.base] * int(expr.exp):
            found = multiplied(found, of(factor))
        return found
    if isinstance(expr, sp.exp) or (expr.is_Pow and not expr.base.has(*variables)):
        base, power = expr.as_base_exp()
        if not power.is_polynomial(*variables) or not all(
            is_linear(slope, variables) for slope in gradient(power, variables)
        ):
            raise NoClosedForm("an exponent in it is not quadratic")
        return {Shape(tidy(power * sp.log(base))): one}
    if expr.is_Pow and isinstance(expr.base, sp.exp | phi) and not expr.exp.has(*variables):
        ((shape, height),) = of(expr.base).items()
        return {Shape(tidy(shape.exponent * expr.exp)): height**expr.exp}
    if isinstance(expr, phi):
        return of(sp.exp(-(expr.args[0] ** 2) / 2) / sp.sqrt(2 * sp.pi))
    if isinstance(expr, sp.sin | sp.cos | sp.sinh | sp.cosh):
        return of(expr.rewrite(sp.exp, deep=False))
    if isinstance(expr, Phi):
        side, form = oriented(linear(expr.args[0]))
        below = {Shape(): one} if side < 0 else {}
        return below | {Shape(sigmoids=(form,)): side * one}
    if isinstance(expr, sp.erf | sp.erfc):
        tail = 2 * Phi(-sp.sqrt(2) * linear(expr.args[0]))
        return of(tail if isinstance(expr, sp.erfc) else 1 - tail)
    if isinstance(expr, sp.DiracDelta):
        order = expr.args[1] if len(expr.args) > 1 else sp.S.Zero
        return {Shape(deltas=((linear(expr.args[0]), order),)): one}
    if isinstance(expr, Power):
        form, side, exponent = expr.args
        return {Shape(powers=((tidy(side * form), exponent),)): one}
    raise NoClosedForm(
        "it has no rule for such a power" if expr.is_Pow else f"it has no rule for {expr.func}"
    )
