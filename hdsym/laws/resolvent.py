"""Averages of rational functions over the Marchenko-Pastur law, in closed form."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import sympy as sp

from hdsym.errors import NoClosedForm
from hdsym.numeric.arithmetic import Formulas
from hdsym.numeric.kernel import Kernel
from hdsym.symbolic.algebra import tidy
from hdsym.symbolic.special import x

MAX_POLES = 8  # counted by their orders; the formula grows as their square
_ALPHA = sp.Dummy("alpha", positive=True)
_NO_FORMULA = "hdsym knows no closed form but for rational functions with real poles."


class _Pole(NamedTuple):
    """The factor (slope·x + offset) of a denominator, and how often it stands there."""

    slope: sp.Expr
    offset: sp.Expr
    order: int

    @property
    def centre(self) -> sp.Expr:
        """Its value in the middle of the spectrum."""
        return self.slope * (1 + _ALPHA) + self.offset

    @property
    def gap(self) -> sp.Expr:
        """The product of its values at the two edges, written so that no terms cancel."""
        return (self.slope * (_ALPHA - 1) + self.offset) ** 2 + 4 * self.slope * self.offset


@lru_cache(maxsize=256)
def spectral_kernel(expr: sp.Expr) -> Kernel | None:
    """The closed form as code in alpha, where it holds for every alpha."""
    try:
        formula, poles = _rational_average(expr)
    except NoClosedForm:
        return None
    if not all((pole.slope * pole.offset).is_positive for pole in poles.values()):
        return None
    roots = {d: p.centre + sp.sign(p.offset) * sp.sqrt(p.gap) for d, p in poles.items()}
    return Kernel([_ALPHA], [formula.xreplace(roots)])


def spectral_average(
    expr: sp.Expr, variable: sp.Symbol, alpha: sp.Expr, assume: Sequence[sp.Rel] = ()
) -> sp.Expr:
    """The formula, with the condition that each pole lies outside the spectrum."""
    spare = sp.Dummy(real=True)  # x is the variable below, and may be a parameter here
    formula, poles = _rational_average(expr.xreplace({x: spare} | {variable: x}))
    inequalities = [r for r in (*assume, alpha > 0) if isinstance(r, sp.Ge | sp.Gt | sp.Le | sp.Lt)]
    known = Formulas([r.xreplace({x: spare}) for r in inequalities])
    alpha = alpha.xreplace({x: spare})
    table, outside = {_ALPHA: alpha}, []
    for unknown, pole in poles.items():
        centre, gap = pole.centre.xreplace(table), pole.gap.xreplace(table)
        if pole.offset == 0:
            table[unknown] = 2 * alpha * pole.slope
            outside.append(alpha > 1)
        elif known.with_roles(pole.slope * pole.offset).is_positive:
            table[unknown] = centre + _sign(known, pole.offset) * sp.sqrt(gap)
        elif pole.offset.is_number or pole.offset.is_rational_function():
            table[unknown] = centre + _sign(known, centre) * sp.sqrt(gap)
            outside += [] if known.with_roles(gap).is_nonnegative else [gap >= 0]
        else:  # one of a pair that may be complex
            table[unknown] = centre * (1 + sp.sqrt(gap / centre**2))
    value = formula.xreplace(table)
    if sp.false in outside or value.has(sp.zoo, sp.nan):
        raise NoClosedForm("hdsym knows no closed form where a pole lies in the spectrum.")
    if value.is_rational_function() and poles:
        value = sp.factor(value)
    condition = sp.And(*(c for c in outside if not known.implied(c)))
    return sp.Piecewise((value, condition)).xreplace({spare: x})


def _sign(known: Formulas, expr: sp.Expr) -> sp.Expr:
    sign = sp.sign(known.with_roles(expr))
    return sign if sign.is_number else sp.sign(expr)


@lru_cache(maxsize=256)
def _rational_average(expr: sp.Expr) -> tuple[sp.Expr, dict[sp.Dummy, _Pole]]:
    """The average of a rational function, in one unknown D = centre ± √gap for each pole.

    Partial fractions leave moments, and the resolvent G(z) = ⟨1/(x − z)⟩ at each pole. Its inverse
    is rational, z = α/(1 + G) − 1/G, and G = 2·slope/(D − 2·slope). So in the D's the sum is one
    fraction, which cancels: it has no hole where poles meet, or reach 0 or infinity.
    """
    if not expr.is_rational_function(x):
        raise NoClosedForm(_NO_FORMULA)
    above, below = (sp.Poly(e, x) for e in sp.fraction(sp.cancel(expr)))
    roots = sp.roots(below, cubics=False, quartics=False) if below.degree() <= MAX_POLES else {}
    if sum(roots.values()) < below.degree() or any(root.has(sp.I) for root in roots):
        raise NoClosedForm(_NO_FORMULA)
    poles = {sp.Dummy(): _Pole(sp.denom(r), -sp.numer(r), n) for r, n in roots.items()}
    resolvents = {d: 2 * pole.slope / (d - 2 * pole.slope) for d, pole in poles.items()}
    places = {d: tidy(_ALPHA / (1 + g) - 1 / g) for d, g in resolvents.items()}
    # The quotient by Π(x − z), by Horner's rule, from the highest coefficient down.
    quotient = above.all_coeffs()
    for z in (places[d] for d, pole in poles.items() for _ in range(pole.order)):
        quotient = list(accumulate(quotient[:-1], lambda high, c, z=z: tidy(c + z * high)))  # type: ignore[misc]
    total = sp.Add(*(c * _moment(n) for n, c in enumerate(reversed(quotient)) if c != 0))
    if not poles:
        return sp.expand(total / below.LC()), poles
    for d, pole in poles.items():
        others = sp.Mul(*((x - places[e]) ** poles[e].order for e in poles if e != d))
        residue = tidy((above.as_expr() / others).xreplace({x: places[d]}) * resolvents[d])
        for k in range(1, pole.order):
            residue = tidy(residue.diff(d) / (k * places[d].diff(d)))
        total += residue
    return tidy(total / below.LC()), poles


def _moment(n: int) -> sp.Expr:
    """⟨xⁿ⟩. x times (26) is alpha times a semicircle about 1 + alpha, of variance alpha."""
    if n == 0:
        return sp.S.One
    terms = (
        sp.binomial(n - 1, 2 * k)
        * sp.catalan(k)
        * sp.Poly(_ALPHA, _ALPHA) ** (k + 1)
        * sp.Poly(1 + _ALPHA, _ALPHA) ** (n - 1 - 2 * k)
        for k in range((n + 1) // 2)
    )
    return sum(terms, sp.Poly(0, _ALPHA)).as_expr()
