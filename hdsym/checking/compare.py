"""Judging one relation at one point, with as many bits as that takes."""

from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import Any

import sympy as sp
from mpmath.libmp import dps_to_prec

from hdsym.checking.balls import Ball, Evaluation, Imprecise, Point, Undefined
from hdsym.symbolic.special import Phi
from hdsym.symbolic.strict import sympified

EXTRA_BITS = (0, 300, 1200)
LAST_RESORT_BITS = (0, 4000)

Outcome = Enum("Outcome", "HOLDS FAILS UNDEFINED COMPLEX IMPRECISE TIED")


@dataclass(frozen=True)
class Comparison:
    """`lhs = rhs`, `lhs >= rhs` or `lhs > rhs`. Each Float is a symbol of `floats`."""

    lhs: sp.Expr
    relation: str
    rhs: sp.Expr
    floats: Point
    digits: int

    @cached_property
    def gap(self) -> sp.Expr:
        return self.lhs - self.rhs

    @cached_property
    def costly(self) -> bool:
        """Whether each value takes a quadrature or an infinite sum."""
        endless = any(total.has(sp.oo) for total in self.gap.atoms(sp.Sum, sp.Product))
        return endless or self.gap.has(sp.Integral)

    def at(self, point: Point, extras: tuple[int, ...]) -> tuple[Outcome, set[Any]]:
        """The outcome at the point, and the branches that the point lies on."""
        outcome, guard = Outcome.IMPRECISE, 8 if self.costly else 20
        for extra in extras[: 1 if self.costly else None]:
            value = Evaluation({**point, **self.floats}, dps_to_prec(self.digits + guard) + extra)
            try:
                outcome, final = self._judge(value)
            except Undefined:
                return Outcome.UNDEFINED, value.branches
            except Imprecise:
                continue
            if final:
                break
        return outcome, value.branches

    def by_tails(self, point: Point) -> "Comparison":
        """The same relation with each Φ that is near 1 at the point written as 1 − its tail."""
        value = Evaluation({**point, **self.floats}, 200)

        def reflected(z: sp.Expr) -> sp.Expr:
            with suppress(Undefined, Imprecise):
                return 1 - Phi(-z) if value(z).mid.real > 0 else Phi(z)
            return Phi(z)

        def rewritten(side: sp.Expr) -> sp.Expr:
            side = side.replace(sp.erf, lambda z: 2 * Phi(sp.sqrt(2) * z) - 1)
            side = side.replace(sp.erfc, lambda z: 2 * Phi(-sp.sqrt(2) * z))
            return sp.expand_mul(side.replace(Phi, reflected))

        if self.costly or self.gap.has(sp.Sum) or not self.gap.has(Phi, sp.erf, sp.erfc):
            return self
        return replace(self, lhs=rewritten(self.lhs), rhs=rewritten(self.rhs))

    def _judge(self, value: Evaluation) -> tuple[Outcome, bool]:
        """The outcome, and whether more bits could not change it."""
        left, right, ctx = value(self.lhs), value(self.rhs), value.ctx
        equal = Outcome.FAILS if self.relation == ">" else Outcome.HOLDS
        if self.relation != "==" and any(abs(s.mid.imag) > s.radius for s in (left, right)):
            return Outcome.COMPLEX, True
        if ctx.isinf(left.mid) or ctx.isinf(right.mid):
            if left.mid == right.mid:
                return equal, True
            gap = Ball(left.mid - right.mid, 0)
        else:
            gap = value(self.gap)
        if gap.zero:
            return equal, True

        size = max((abs(side.mid) for side in (left, right) if side.nonzero), default=0)
        tolerance = ctx.mpf(10) ** -self.digits
        if not size and (left.zero or right.zero):  # "this sum is 0" is relative to its terms
            size = _largest_term(self.gap, value)
            if value.absorbed and not self.floats:
                size = 0
        slack = 10 * tolerance * size if self.floats and ctx.isfinite(size) else 0
        if abs(gap.mid) > gap.radius + slack:
            holds = self.relation != "==" and gap.mid.real > 0
            return Outcome.HOLDS if holds else Outcome.FAILS, True

        agrees = gap.radius <= tolerance * size * (1000 if self.floats else 1)
        if (not agrees or self.relation == ">") and value.vanishes(self.gap):
            return equal, True
        if not agrees:
            return Outcome.IMPRECISE, False
        if self.relation == ">":
            return Outcome.IMPRECISE if value.absorbed else Outcome.TIED, False
        return Outcome.HOLDS, bool(self.floats or not (value.absorbed or gap.radius > tolerance))


def _largest_term(expr: sp.Expr, value: Evaluation) -> Any:
    """The size that the expression would have if nothing in it cancelled."""
    ball = value(expr)
    if ball.nonzero or ball.zero:
        return abs(ball.mid)
    if expr.is_Add:
        return max(_largest_term(term, value) for term in expr.args)
    if expr.is_Mul:
        return value.ctx.fprod(_largest_term(factor, value) for factor in expr.args)
    if expr.is_Piecewise:
        return _largest_term(next(e for e, where in expr.args if value.holds(where)), value)
    if expr.is_Pow and expr.exp.is_Integer and expr.exp > 0:
        return _largest_term(expr.base, value) ** int(expr.exp)
    return _largest_term(expr.args[0], value) if isinstance(expr, sp.Abs) else 1


def exact(value: Any) -> sp.Basic:
    """A number or formula as sympy's. A short float, such as 0.1, means its decimal."""
    expr = sympified(value)
    typed = {f: f"{float(f):.9g}" for f in expr.atoms(sp.Float) if f._prec == 53}
    short = {
        f: sp.Rational(t) for f, t in typed.items() if "inf" not in t and sp.Float(float(t)) == f
    }
    if isinstance(expr, sp.Rel):
        return expr.func(*(side.xreplace(short) for side in expr.args), evaluate=False)
    return expr.xreplace(short)
