"""The Gaussian calculus: integrals of polynomial × exp(quadratic) × Φ(linear), in closed form.

This covers piecewise-quadratic functions under Gaussian, Laplace and uniform laws, before and
after smoothing. exp(quadratic) × Φ leads to Owen's T, and is left to quadrature.
"""

from collections import defaultdict
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import sympy as sp

from hdsym.errors import NoClosedForm
from hdsym.symbolic.nodes import Mass, factored
from hdsym.symbolic.pieces import Oracle
from hdsym.symbolic.special import Phi, phi

MAX_TERMS = 200
_ROOT_2PI = sp.sqrt(2 * sp.pi)
_TRANSCENDENTAL = (sp.exp, Phi, phi, Mass)


class _Term(NamedTuple):
    """polynomial × exp(exponent) × Mass(*window), where an empty window stands for 1."""

    polynomial: sp.Expr
    exponent: sp.Expr
    window: tuple[sp.Expr, ...] = ()


def _refusal() -> NoClosedForm:
    """It shows no integrand, since that holds placeholders and not the user's symbols."""
    return NoClosedForm("hdsym knows no closed form for this integral. Ask for floats or digits.")


def _coefficients(polynomial: sp.Expr, y: sp.Symbol) -> list[sp.Expr]:
    """From the constant term up."""
    return [factored(c) for c in reversed(sp.Poly(polynomial, y).all_coeffs())]


def _terms(expr: sp.Expr, y: sp.Symbol) -> list[_Term]:
    zero, one = sp.S.Zero, sp.S.One
    if isinstance(expr, sp.exp) or (expr.is_Pow and expr.exp.has(y) and not expr.base.has(y)):
        base, power = expr.as_base_exp()
        terms = [_Term(one, power * sp.log(base))]
    elif not expr.has(y) or (not expr.has(sp.exp) and expr.is_polynomial(y)):
        return [_Term(expr, zero)]
    elif expr.is_Add:
        terms = [term for arg in expr.args for term in _terms(arg, y)]
    elif expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer and 0 < expr.exp <= MAX_TERMS):
        terms = [_Term(one, zero)]
        for factor in expr.args if expr.is_Mul else [expr.base] * int(expr.exp):
            pairs = list(product(terms, _terms(factor, y)))
            if len(pairs) > MAX_TERMS or any(a.window and b.window for a, b in pairs):
                raise _refusal()
            terms = [_Term(a[0] * b[0], a[1] + b[1], a.window or b.window) for a, b in pairs]
    elif isinstance(expr, phi):
        terms = [_Term(1 / _ROOT_2PI, -(expr.args[0] ** 2) / 2)]
    elif isinstance(expr, Phi | Mass):
        terms = [_Term(one, zero, (-sp.oo, *expr.args)[-2:])]
    elif isinstance(expr, sp.cosh | sp.sinh):
        return _terms(expr.rewrite(sp.exp), y)
    elif isinstance(expr, sp.erf | sp.erfc):
        tail = 2 * Phi(-sp.sqrt(2) * expr.args[0])
        return _terms(tail if isinstance(expr, sp.erfc) else 1 - tail, y)
    else:
        raise _refusal()
    grouped: dict[tuple, sp.Expr] = defaultdict(lambda: zero)
    for polynomial, exponent, window in terms:
        for part, degree in (exponent, 2), *((end, 1) for end in window if end.has(y)):
            if not part.is_polynomial(y) or sp.degree(part, y) > degree:
                raise _refusal()
        grouped[sp.expand(exponent), window] += polynomial
    return [_Term(polynomial, *key) for key, polynomial in grouped.items()]


def integrate(
    expr: sp.Expr, y: sp.Symbol, lower: sp.Expr, upper: sp.Expr, oracle: Oracle
) -> sp.Expr:
    """The integral over (lower, upper). NoClosedForm if it is outside the calculus or diverges."""
    return sp.Add(
        *(_integral(term, y, (lower, upper), oracle) for term in _terms(expr, y) if term[0] != 0)
    )


def _integral(term: _Term, y: sp.Symbol, ends: tuple[sp.Expr, sp.Expr], oracle: Oracle) -> sp.Expr:
    constant, rate, curvature = (*_coefficients(term.exponent, y), sp.S.Zero, sp.S.Zero)[:3]
    if oracle.sign(curvature, "strict"):
        if term.window or oracle.sign(curvature, "strict") > 0:
            raise _refusal()
        return _gaussian(term.polynomial, y, ends, constant, rate, curvature)
    direction = oracle.sign(rate, "strict")
    if direction:  # by parts, until the polynomial is used up
        primitive, rest = sp.S.Zero, term.polynomial / rate
        while sp.expand(rest) != 0:
            primitive, rest = primitive + rest, -rest.diff(y) / rate
    else:
        primitive = sp.Poly(term.polynomial, y).integrate().as_expr()
    total = sp.S.Zero
    for side, end in zip((-1, 1), ends, strict=True):
        if end.is_infinite:
            if side * direction >= 0 and not _closes(term.window, y, side, oracle):
                raise _refusal()
            continue
        window = Mass(*(factored(z.xreplace({y: end})) for z in term.window)) if term.window else 1
        total += (
            side * primitive.xreplace({y: end}) * sp.exp(sp.expand(constant + rate * end)) * window
        )
    for side, z in zip((-1, 1), term.window, strict=False):
        if z.has(y):
            edge = _Term(primitive * z.diff(y) / _ROOT_2PI, constant + rate * y - z**2 / 2)
            total -= side * _integral(edge, y, ends, oracle)
    return total


def _closes(window: tuple[sp.Expr, ...], y: sp.Symbol, side: int, oracle: Oracle) -> bool:
    """Whether the window vanishes, as a Gaussian tail does, as y goes to side × ∞."""
    edges = zip((1, -1), window, strict=False)
    return any(z.has(y) and oracle.sign(z.diff(y), "strict") == edge * side for edge, z in edges)


def _gaussian(
    polynomial: sp.Expr,
    y: sp.Symbol,
    ends: tuple,
    constant: sp.Expr,
    rate: sp.Expr,
    curvature: sp.Expr,
) -> sp.Expr:
    """Complete the square, then lower the degree by ∫ zⁿ φ = −zⁿ⁻¹ φ + (n − 1) ∫ zⁿ⁻² φ."""
    variance = factored(-1 / (2 * curvature))
    mean, width = factored(rate * variance), sp.sqrt(variance)
    moments = _coefficients(polynomial.xreplace({y: mean + width * y}), y)
    edge = sp.S.Zero
    for n in range(len(moments) - 1, 0, -1):
        edge += moments[n] * y ** (n - 1)
        if n > 1:
            moments[n - 2] += (n - 1) * moments[n]
    zs = [end if end.is_infinite else factored((end - mean) / width) for end in ends]
    edges = [0 if z.is_infinite else edge.xreplace({y: z}) * phi(z) for z in zs]
    height = sp.exp(sp.expand(constant + rate * mean / 2)) * width * _ROOT_2PI
    return height * (moments[0] * Mass(*zs) + edges[0] - edges[1])


def canonical(expr: sp.Expr, y: sp.Symbol) -> sp.Expr:
    """The sum of terms with like ones joined, and each Gaussian factor written with φ."""
    total = sp.S.Zero
    for polynomial, exponent, window in _terms(expr, y):
        constant, rate, curvature = (*_coefficients(exponent, y), sp.S.Zero, sp.S.Zero)[:3]
        factor = sp.exp(exponent)
        if curvature.is_negative:
            mean = factored(-rate / (2 * curvature))
            bell = phi(factored((y - mean) * sp.sqrt(factored(-2 * curvature))))
            factor = sp.exp(sp.expand(constant + rate * mean / 2)) * bell * _ROOT_2PI
        total += polynomial * factor * (Mass(*window) if window else 1)
    return collect(total)


def collect(expr: sp.Expr, tidy: Callable[[sp.Expr], sp.Expr] = factored) -> sp.Expr:
    """Group by the products of exp, Φ and φ, and apply `tidy` to each coefficient."""
    return sp.Add(*(tidy(c) * factor for factor, c in coefficients(expr).items()))


def coefficients(expr: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    """The coefficient of each product of exp, Φ and φ. Nothing else is expanded."""
    if not expr.has(*_TRANSCENDENTAL):
        return {sp.S.One: expr}
    if not (expr.is_Add or expr.is_Mul):
        return {expr: sp.S.One}
    parts = [list(coefficients(arg).items()) for arg in expr.args]
    pairs = [pair for part in parts for pair in part]
    if expr.is_Mul:
        pairs = [
            (
                sp.powsimp(sp.Mul(*(f for f, _ in picks)), combine="exp"),
                sp.Mul(*(c for _, c in picks)),
            )
            for picks in product(*parts)
        ]
    total: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for factor, coefficient in pairs:
        total[factor] += coefficient
    return dict(total)
