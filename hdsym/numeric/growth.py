"""How an expression grows towards the ends of a piece, and whether its integral diverges."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import sympy as sp

from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.cases import Cases
from hdsym.numeric.inputs import exact
from hdsym.numeric.kernel import Kernel
from hdsym.numeric.kits import FLOATS
from hdsym.symbolic.leading import Asymptotics, enclosed
from hdsym.symbolic.nodes import plain
from hdsym.symbolic.pieces import Oracle, Piece
from hdsym.symbolic.special import x


def growth(
    expr: sp.Expr, values: Mapping[sp.Symbol, Any], end: float, side: int
) -> tuple[float, float]:
    """The power k with which an expression goes as dᵏ towards an end, and its sign there.

    d is the distance from 0 at an infinite end, and the inverse distance from a finite one.
    `side` is 1 for an upper end and −1 for a lower one. k is ±inf for an exponential, and
    logarithms do not count.
    """
    numbers = [float(value) for value in values.values()]
    kernel = _power(expr, tuple(values), end, side).select(Arithmetic(FLOATS), numbers, numbers)
    return kernel.on(FLOATS)(*numbers)


@lru_cache(maxsize=1024)
def _power(
    expr: sp.Expr, parameters: tuple[sp.Symbol, ...], end: float, side: int
) -> Cases[Kernel]:
    def build(oracle: Oracle) -> Kernel:
        rules = Asymptotics(oracle)
        term = rules.towards(_without_constants(expr), exact(end), side)
        if term.coefficient == 0:
            return Kernel(parameters, [-sp.oo, 0])
        power = rules.trend(term) * sp.oo if term.exponent != 0 else term.powers[0]
        return Kernel(parameters, [power, sum(rules.signs(term.coefficient))])

    return Cases(parameters, build)


def _without_constants(expr: sp.Expr) -> sp.Expr:
    """A normalising integral is a positive constant, and dear to evaluate."""
    return expr.replace(
        lambda e: hasattr(e, "piece") or (isinstance(e, sp.Integral) and not e.has(x)),
        lambda _: sp.S.One,
    )


@lru_cache(maxsize=1024)
def divergence(piece: Piece) -> frozenset[int]:
    """The signs with which the integral of a piece without parameters diverges at its ends."""
    return diverging_signs(piece, Oracle({}))


def diverging_signs(piece: Piece, oracle: Oracle, margin: Any = 0) -> frozenset[int]:
    """`divergence`, for a piece whose parameters an oracle knows.

    A power that is within `margin` of diverging counts too.
    """
    expr = _without_constants(piece.expr)
    if expr.has(sp.oo, -sp.oo):
        return frozenset([oracle.sign(expr.xreplace({x: piece.inside}))])
    lower = diverging_at(expr, piece.lower, -1, oracle, margin)
    return lower | diverging_at(expr, piece.upper, 1, oracle, margin)


def diverging_at(
    expr: sp.Expr, end: sp.Expr, side: int, oracle: Oracle, margin: Any = 0
) -> frozenset[int]:
    """The signs with which an integral diverges at its upper (`side` 1) or lower (−1) end."""
    if not end.is_infinite:  # a singular point is an end for all the values of a case, or for none
        place = oracle.witness | {x: end.xreplace(oracle.witness)}
        if enclosed(plain(expr), place).is_finite():
            return frozenset()
    rules = Asymptotics(oracle)
    term = rules.towards(expr, end, side)
    # The slowest divergence is that of 1/(t log t log log t ...), and dx is dt or dt/t².
    border = ((-1 if end.is_infinite else 1) - margin, *[-1] * (len(term.powers) - 1))
    return frozenset(rules.signs(term.coefficient) if rules.trend(term, border) >= 0 else ())
