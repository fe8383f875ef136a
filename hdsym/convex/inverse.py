"""Solve own·u + step·f′(u) = y in closed form, where a quadratic root or Lambert's W does it.

With own = 1 that u is the proximal map, and with own = 0 it is where the conjugate is attained.
The left side rises with u, which tells the root to take.
"""

from collections.abc import Callable
from typing import NamedTuple

import sympy as sp

from hdsym.symbolic.pieces import Piece
from hdsym.symbolic.special import x

Sign = Callable[[sp.Expr], int]  # inside the piece, at the witness
_CHECK_DIGITS = 30


class Inverse(NamedTuple):
    """The solution u, and shorter forms for some functions of x at x = u."""

    place: sp.Expr
    known: dict[sp.Expr, sp.Expr]

    def of(self, expr: sp.Expr) -> sp.Expr:
        """An expression in x, at the solution."""
        return expr.xreplace(self.known | {x: self.place})


def inverse(piece: Piece, own: int, step: sp.Expr, y: sp.Symbol, witness: dict) -> Inverse | None:
    """The solution inside one piece of f, or None if no rule gives it.

    `witness` has values of the parameters, at which signs are read and the result is checked.
    """
    left = own * x + step * piece.expr.diff(x)
    values = dict.fromkeys(step.free_symbols, sp.Rational(7, 5)) | witness

    def sign(expr: sp.Expr) -> int:
        return int(sp.sign(expr.xreplace({x: piece.inside}).xreplace(values).evalf()))

    line, others = _terms(left)
    if not others:
        found = _polynomial(line, y, piece, sign)
    elif len(others) == 1 and sp.degree(line, x) <= 1:
        ((g, weight),) = others.items()
        found = _one_term(line, weight, g, y, sign)
    else:
        return None
    return found if found and _holds(found.place, left, y, piece, values) else None


def _terms(expr: sp.Expr) -> tuple[sp.Expr, dict[sp.Expr, sp.Expr]]:
    """The polynomial part of a sum, and the weight of each other function of x in it."""
    expr = expr.replace(
        lambda e: e.is_Pow and not e.base.has(x) and e.exp.has(x),
        lambda e: sp.exp(e.exp * sp.log(e.base), evaluate=False),
    )
    fraction = sp.S.Zero
    others: dict[sp.Expr, sp.Expr] = {}
    for term in _summands(expr):
        if term.is_rational_function(x):
            fraction += term
        else:
            weight, g = _gathered(term).as_independent(x, as_Add=False)
            others[g] = others.get(g, 0) + weight
    numerator, denominator = sp.cancel(fraction).as_numer_denom()
    line, rest = sp.div(numerator, denominator, x)
    if rest != 0:
        weight, g = sp.factor(rest / denominator).as_independent(x, as_Add=False)
        others[g] = weight
    return line, others


def _summands(expr: sp.Expr) -> list[sp.Expr]:
    """The terms, with weights multiplied in but no power expanded."""
    if expr.is_Add:
        return [term for arg in expr.args for term in _summands(arg)]
    weight, rest = expr.as_independent(x, as_Add=False)
    return [weight * term for term in _summands(rest)] if rest.is_Add else [expr]


def _gathered(term: sp.Expr) -> sp.Expr:
    """(−x)ᵖ/x as −(−x)ᵖ⁻¹: powers of one base, up to a factor, become one."""
    roots = [f for f in sp.Mul.make_args(term) if f.is_Pow and f.has(x) and not f.exp.is_Integer]
    if len(roots) == 1:
        base, power = roots[0].args
        for shift in (-1, 1):
            if not (weight := sp.cancel(term / roots[0] / base**shift)).has(x):
                return weight * base ** (power + shift)
    return sp.powsimp(term, combine="exp")


def _rising_root(a: sp.Expr, b: sp.Expr, c: sp.Expr, side: int, sign: Sign) -> sp.Expr:
    """The r with a·r² + b·r = c at which side·(2a·r + b) > 0, in the form that does not cancel."""
    if b == 0:
        return side * sign(a) * sp.sqrt(c / a)
    root = side * sp.sqrt(b**2 + 4 * a * c)
    return 2 * c / (b + root) if sign(b) == side else (root - b) / (2 * a)


def _polynomial(left: sp.Expr, y: sp.Symbol, piece: Piece, sign: Sign) -> Inverse | None:
    """Powers are taken about an end of the piece, where a formula most often has its centre."""
    centre = next((end for end in piece[:2] if not end.is_infinite), sp.S.Zero)
    terms = sp.Poly(left.xreplace({x: x + centre}), x).all_coeffs()
    c, b, *higher = [sp.factor(term) for term in reversed(terms)] + [0] * (len(terms) < 2)
    if not higher:
        return Inverse(centre + (y - c) / b, {}) if b != 0 else None
    if len(higher) == 1:
        return Inverse(centre + _rising_root(higher[0], b, y - c, 1, sign), {})
    side, power = sign(x - centre), len(higher) + 1
    if b == 0 and not any(higher[:-1]):
        size = ((y - c) / (higher[-1] * side**power)) ** sp.Rational(1, power)
        return Inverse(centre + side * size, {})
    return None


def _one_term(line: sp.Expr, b: sp.Expr, g: sp.Expr, y: sp.Symbol, sign: Sign) -> Inverse | None:
    """line + b·g = y, where g is exp(t), log(t) or a power of t, and t is linear in x."""
    if not (g.is_Pow or isinstance(g, sp.exp | sp.log)):
        return None
    t = g.args[0]
    rate, origin = t.diff(x), t.xreplace({x: 0})
    if rate.has(x) or any(arg.has(x) for arg in g.args[1:]):
        return None
    a = line.diff(x) / rate
    z = y - line.xreplace({x: 0}) + a * origin  # now a·t + b·g = z
    side, known = sign(rate), {}
    if a == 0:
        known = {g: z / b}
        if g.is_Pow:
            turn = sign(t)  # a whole power may have a negative base
            value = turn * (z / b / turn**g.exp) ** (1 / g.exp)
            known[t ** (g.exp + 1)] = value * z / b
        else:
            value = g.inverse()(z / b)
    elif isinstance(g, sp.exp):
        start = (y - line.xreplace({x: 0})) / line.diff(x)  # the solution without the term
        w = sp.LambertW(b / a * g.xreplace({x: start}))
        return Inverse(start - w / rate, {g: a * w / b})
    elif isinstance(g, sp.log):
        w = sp.LambertW(a / b * sp.exp(sp.expand_mul(z / b)))
        value, known = b / a * w, {g: z / b - w}
    elif g.exp == sp.S.Half:
        r = _rising_root(a, b, z, side, sign)
        value, known = r**2, {t ** sp.Rational(3, 2): r**3}
    elif g.exp == -1:
        value = _rising_root(a, -z, -b, side * sign(t), lambda _: 0)  # z has both signs
    else:
        return None
    return Inverse((value - origin) / rate, known)


def _holds(place: sp.Expr, left: sp.Expr, y: sp.Symbol, piece: Piece, values: dict) -> bool:
    """Whether the formula gives back three points of the piece from their images."""
    middle = piece.inside
    for u in piece._replace(upper=middle).inside, middle, piece._replace(lower=middle).inside:
        u = u.xreplace(values)
        image = left.xreplace(values | {x: u}).evalf(3 * _CHECK_DIGITS)
        back = place.xreplace(values | {y: image}).evalf(2 * _CHECK_DIGITS)
        if not back.is_finite or abs(back - u) > (1 + abs(u)) / 10**_CHECK_DIGITS:
            return False
    return True
