"""Judging one relation at one point, with as many bits as that takes."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import Any, NamedTuple

import sympy as sp
from flint import arb
from mpmath.libmp import dps_to_prec

from hdsym.checking.balls import (
    Evaluation,
    Imprecise,
    Point,
    Undefined,
    infinite,
    nonzero,
    radius,
    size,
)
from hdsym.checking.totals import TOTALS
from hdsym.symbolic.precision import precision
from hdsym.symbolic.special import Phi
from hdsym.symbolic.strict import sympified

EXTRA_BITS = (0, 300, 1200)  # tried in turn, until cancellation is overcome
LAST_RESORT_BITS = (0, 4000)  # slow, so only where the verdict is still in doubt

Outcome = Enum("Outcome", "HOLDS FAILS UNDEFINED COMPLEX IMPRECISE TIED")


class Result(NamedTuple):
    """An outcome, with the branches that the point lies on and the parts that rounding hid."""

    point: Point
    outcome: Outcome
    branches: set[tuple[sp.Expr, int]]
    hidden: set[sp.Expr]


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
        return endless or any(
            not isinstance(total, sp.Sum | sp.Product) for total in self.gap.atoms(*TOTALS)
        )

    def at(self, point: Point, extras: tuple[int, ...]) -> Result:
        """The result at the point, with each number of extra bits in turn until it is final."""
        outcome, guard = Outcome.IMPRECISE, 10 if self.costly else 20
        for extra in extras[: 1 if self.costly else None]:
            value = Evaluation({**point, **self.floats}, dps_to_prec(self.digits + guard) + extra)
            try:
                with precision(value.bits):
                    outcome, final = self._judge(value)
            except Undefined:
                outcome, final = Outcome.UNDEFINED, True
            except Imprecise:
                continue
            if final:
                break
        hidden = {part for part in value.hidden if part.free_symbols - set(self.floats)}
        return Result(point, outcome, value.branches, hidden)

    def by_tails(self, point: Point) -> "Comparison":
        """The same relation with each Φ that is near 1 at the point written as 1 − its tail."""
        value = Evaluation({**point, **self.floats}, 200)

        def reflected(z: sp.Expr) -> sp.Expr:
            with suppress(Undefined, Imprecise):
                return 1 - Phi(-z) if value(z).real > 0 else Phi(z)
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
        left, right = value(self.lhs), value(self.rhs)
        equal = Outcome.FAILS if self.relation == ">" else Outcome.HOLDS
        if self.relation != "==" and (left.imag != 0 or right.imag != 0):
            return Outcome.COMPLEX, True
        if infinite(left) or infinite(right):
            holds = self.relation != "==" and left.real > right.real
            return equal if left == right else Outcome.HOLDS if holds else Outcome.FAILS, True
        gap = value(self.gap)
        if gap.is_zero():
            return equal, True

        scale = max((size(side) for side in (left, right) if nonzero(side)), default=arb(0))
        tolerance, error = arb(10) ** -self.digits, radius(gap)
        if scale == 0 and (left.is_zero() or right.is_zero()) and (self.floats or not value.hidden):
            scale = _largest_term(self.gap, value)  # "this sum is 0" is relative to its terms
        if nonzero(gap) and (not self.floats or size(gap) > error + 10 * tolerance * scale):
            holds = self.relation != "==" and gap.real > 0
            return Outcome.HOLDS if holds else Outcome.FAILS, True

        agrees = error <= tolerance * scale * (1000 if self.floats else 1)
        if (not agrees or self.relation == ">") and value.vanishes(self.gap):
            return equal, True
        if not agrees:
            return Outcome.IMPRECISE, False
        if self.relation == ">":
            return Outcome.IMPRECISE if value.hidden else Outcome.TIED, False
        return Outcome.HOLDS, bool(self.floats or not (value.hidden or error > tolerance))


def _largest_term(expr: sp.Expr, value: Evaluation) -> arb:
    """The size that the expression would have if nothing in it cancelled."""
    ball = value(expr)
    if nonzero(ball) or ball.is_zero():
        return size(ball)
    if expr.is_Add:
        return max(_largest_term(term, value) for term in expr.args)
    if expr.is_Mul:
        return size(math.prod((_largest_term(factor, value) for factor in expr.args), start=arb(1)))
    if expr.is_Piecewise:
        return _largest_term(next(e for e, where in expr.args if value.holds(where)), value)
    if expr.is_Pow and expr.exp.is_Integer and expr.exp > 0:
        return size(_largest_term(expr.base, value) ** int(expr.exp))
    return _largest_term(expr.args[0], value) if isinstance(expr, sp.Abs) else arb(1)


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
