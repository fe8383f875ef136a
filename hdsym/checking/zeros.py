"""The zeros of an expression along one symbol."""

import itertools
from collections.abc import Iterable
from contextlib import suppress

import sympy as sp
from flint import arb

from hdsym.checking.balls import Evaluation, Imprecise, Point, Undefined, Zero
from hdsym.checking.switches import JUMPS
from hdsym.checking.totals import TOTALS
from hdsym.symbolic.enclosures import ZERO, ball

BITS = 400  # for placing points; the claim itself is judged at its own precision
_TINY = arb(2) ** -10_000


def position(value: sp.Expr) -> arb:
    """An exact number as a key to sort by."""
    return (ball(value) if value.is_Rational else Evaluation({}, BITS)(value).real).mid()


def bracketed_roots(
    expr: sp.Expr, symbol: sp.Symbol, point: Point, grid: Iterable[sp.Expr]
) -> list[sp.Expr]:
    """Rational points at the first few changes of sign along the grid, and the exact zeros."""
    powers = (factor.as_base_exp() for factor in sp.Mul.make_args(expr))
    expr = sp.Mul(*(b if k.is_Integer and k > 0 else b**k for b, k in powers))  # simple zeros

    def exact(number: arb) -> sp.Expr:
        # A secant from a Gaussian tail can land on a number too small to write out.
        return sp.Rational(number.mid().str(42, radius=False)) if abs(number) > _TINY else sp.S.Zero

    def value(at: sp.Expr) -> arb:
        with suppress(Undefined, Imprecise, NotImplementedError):  # no sign, so no bracket
            found = Evaluation({**point, symbol: at}, 160)(expr).real
            return found.mid() if found != 0 and found.is_finite() else ZERO
        return ZERO

    signs = [(position(at), v) for at in sorted(grid, key=position) if (v := value(at)) != 0]
    brackets = [(a, b) for a, b in itertools.pairwise(signs) if a[1] * b[1] < 0]
    roots = []
    for (a, left), (b, right) in sorted(brackets, key=lambda pair: abs(pair[0][0]).mid())[:4]:
        for step in range(40):  # secant steps, with bisection to keep both ends moving
            middle = (a + b) / 2 if step % 3 == 0 else (a * right - b * left) / (right - left)
            if (found := value(exact(middle))) == 0:
                break
            if found * left > 0:
                a, left, right = middle, found, right if step % 3 != 1 else right / 2
            else:
                b, right, left = middle, found, left if step % 3 != 1 else left / 2
        best = exact((a * right - b * left) / (right - left) if found != 0 else middle)
        roots += [best.limit_denominator(1000), best, *_zero(expr, symbol, point, best)]
    return roots


def _zero(expr: sp.Expr, symbol: sp.Symbol, point: Point, near: sp.Expr) -> list[Zero]:
    """The zero of a factor near a change of sign, unless that is a pole or a jump."""
    for factor in sp.Mul.make_args(expr):
        if factor.has(symbol) and not factor.has(*JUMPS, *TOTALS):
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
