"""Where an expression may break, and the zeros of an expression along one symbol."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import sympy as sp
from sympy.core.relational import Relational

from hdsym.checking.balls import Evaluation, Imprecise, Point, Undefined, Zero, context

BITS = 400  # for placing points; the claim itself is judged at its own precision
JUMPS = (
    *(sp.Piecewise, sp.sign, sp.Heaviside, sp.DiracDelta, sp.KroneckerDelta),
    *(sp.floor, sp.ceiling, sp.arg),
)


def position(value: sp.Expr) -> Any:
    """An exact number as a key to sort by."""
    if value.is_Rational:
        return context(BITS).mpf(value.p) / value.q
    return Evaluation({}, BITS)(value).mid.real


def switches(expr: sp.Basic) -> list[sp.Expr]:
    """The expressions at whose zeros `expr` may break, innermost first."""
    found: list[sp.Expr] = []
    for node in sp.postorder_traversal(expr):
        if isinstance(node, Relational):
            found.append(node.lhs - node.rhs)
        elif isinstance(node, sp.Max | sp.Min):
            found += [a - b for a, b in itertools.combinations(node.args, 2)]
        elif isinstance(node, sp.KroneckerDelta):
            found.append(node.args[0] - node.args[1])
        elif isinstance(node, sp.floor | sp.ceiling):
            found += [node.args[0] - whole for whole in (0, 1, -1)]
        elif isinstance(node, sp.Abs | sp.sign | sp.Heaviside | sp.log) or (
            node.is_Pow and not (node.exp.is_Integer and node.exp > 0)
        ):
            found.append(node.args[0])
    return [s for s in dict.fromkeys(found) if not s.is_positive and s.free_symbols]


def _smooth_forms(expr: sp.Expr) -> Iterator[sp.Expr]:
    """The expression with each choice of branch."""
    for node in sp.preorder_traversal(expr):
        if isinstance(node, sp.Piecewise | sp.Max | sp.Min | sp.Abs):
            choices = [arg[0] if node.is_Piecewise else arg for arg in node.args]
            for choice in [*choices, -choices[0]] if isinstance(node, sp.Abs) else choices:
                yield from _smooth_forms(expr.xreplace({node: choice}))
            return
    yield expr


def exact_roots(expr: sp.Expr, symbol: sp.Symbol) -> list[sp.Expr] | None:
    """The real roots of every branch, or None unless all are small polynomials."""
    roots = []
    for count, form in enumerate(_smooth_forms(expr)):
        numerator = form.as_numer_denom()[0]
        if count > 32 or not numerator.is_polynomial(symbol):
            return None
        if any(power.exp.is_Integer and power.exp > 10 for power in numerator.atoms(sp.Pow)):
            return None
        polynomial = sp.Poly(numerator, symbol)
        if polynomial.degree() == 1:
            roots.append(-polynomial.nth(0) / polynomial.nth(1))
        elif polynomial.degree() == 2:
            a, b, c = polynomial.all_coeffs()
            roots += [(-b + sign * sp.sqrt(b**2 - 4 * a * c)) / (2 * a) for sign in (1, -1)]
        elif polynomial.degree() > 2:
            if polynomial.degree() > 10 or not all(c.is_Rational for c in polynomial.coeffs()):
                return None
            roots += polynomial.real_roots()
    if any(root.is_real is None for root in roots):
        return None
    return [root for root in roots if root.is_real]


def bracketed_roots(
    expr: sp.Expr, symbol: sp.Symbol, point: Point, grid: Iterable[sp.Expr]
) -> list[sp.Expr]:
    """Rational points at the first few changes of sign along the grid, and the exact zeros."""
    ctx = context(160)
    powers = (factor.as_base_exp() for factor in sp.Mul.make_args(expr))
    expr = sp.Mul(*(b if k.is_Integer and k > 0 else b**k for b, k in powers))  # simple zeros

    def rational(number: Any) -> sp.Expr:
        # A secant from a Gaussian tail can land on a number too small to write out.
        return sp.Rational(ctx.nstr(number, 42) if ctx.mag(number) > -10_000 else 0)

    def value(at: sp.Expr) -> Any:
        with suppress(Undefined, Imprecise, NotImplementedError):
            ball = Evaluation({**point, symbol: at}, 160)(expr)
            return ball.mid.real if ball.nonzero and ctx.isfinite(ball.mid) else ctx.zero
        return ctx.zero

    signs = [(position(at), v) for at in sorted(grid, key=position) if (v := value(at))]
    brackets = [(a, b) for a, b in itertools.pairwise(signs) if a[1] * b[1] < 0]
    roots = []
    for (a, left), (b, right) in sorted(brackets, key=lambda pair: abs(pair[0][0]))[:4]:
        for step in range(40):  # secant steps, with bisection to keep both ends moving
            middle = (a + b) / 2 if step % 3 == 0 else (a * right - b * left) / (right - left)
            if not (found := value(rational(middle))):
                break
            if found * left > 0:
                a, left, right = middle, found, right if step % 3 != 1 else right / 2
            else:
                b, right, left = middle, found, left if step % 3 != 1 else left / 2
        best = rational((a * right - b * left) / (right - left) if found else middle)
        roots += [best.limit_denominator(1000), best, *_zero(expr, symbol, point, best)]
    return roots


def _zero(expr: sp.Expr, symbol: sp.Symbol, point: Point, near: sp.Expr) -> list[Zero]:
    """The zero of a factor near a change of sign, unless that is a pole or a jump."""
    for factor in sp.Mul.make_args(expr):
        if factor.has(symbol) and not factor.has(*JUMPS, sp.Sum, sp.Product, sp.Integral):
            function = sp.Lambda(symbol, factor.xreplace(point))
            with suppress(Undefined, Imprecise, NotImplementedError):
                Evaluation({}, 160)(zero := Zero(function, near))
                return [zero]
    return []


def closed_form(value: sp.Expr) -> sp.Expr:
    """A `Zero` as a formula such as log(2), if sympy solves its equation; else the value."""
    if isinstance(value, Zero):
        unknown, place = sp.Dummy(real=True), position(value)
        with suppress(Exception):  # sympy gives up by raising almost anything
            equation = value.function(unknown)
            for root in sp.solve(equation, unknown, check=False, simplify=False):
                turns = round(float((value.near - root.evalf(50)) / sp.pi)) if root.is_real else 0
                for form in root, root + turns * sp.pi:
                    if form.is_real and abs(position(form) - place) <= abs(place) * 1e-100:
                        return form
    return value


def slope(expr: sp.Expr, symbol: sp.Symbol) -> sp.Expr:
    """The derivative along the real line, between the steps of any floor."""
    real = {s: sp.Dummy(real=True) for s in expr.free_symbols | {symbol}}
    real |= {step: sp.Dummy(real=True) for step in expr.atoms(sp.floor, sp.ceiling)}
    return expr.xreplace(real).diff(real[symbol]).xreplace({v: k for k, v in real.items()})
