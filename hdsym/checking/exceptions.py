"""Values of the symbols at which a limit may differ from its usual formula.

sympy gives the limit for general values. It changes where a leading term drops out: t/(t + y²)
tends to 0, but to 1 at y = 0.
"""

from collections.abc import Iterator

import sympy as sp

from hdsym.checking.balls import Point
from hdsym.checking.points import Domain


def _deciding_parts(limit: sp.Limit) -> Iterator[sp.Expr]:
    """The expressions in the other symbols whose zeros may change the limit."""
    expr, variable, place, direction = limit.args
    small, side = sp.Dummy(positive=True), -1 if str(direction) == "-" else 1
    near = sp.sign(place) / small if place.is_infinite else place + side * small
    for node in sp.preorder_traversal(expr):
        if not (node.has(variable) and node.free_symbols - {variable}):
            continue
        if node.is_Add:
            leading = sp.factor(node.subs(variable, near).as_leading_term(small))
            yield leading.as_independent(small, as_Add=False)[0]
        elif node.is_Mul:
            yield node.as_independent(variable)[0]
        elif node.is_Pow:
            base, power = node.args
            yield from (e for e in (power, base, base**2 - 1) if not e.has(variable))


def exceptional_points(limit: sp.Limit, domain: Domain, bases: list[Point]) -> list[Point] | None:
    """Points of the domain at which such a part vanishes. None if they cannot be listed."""
    try:
        parts = {part for part in _deciding_parts(limit) if part.free_symbols}
    except (NotImplementedError, ValueError, sp.PoleError):
        return None
    found = []
    for part in (f for p in parts for f in sp.Mul.make_args(sp.numer(sp.together(p)))):
        gap = part.as_base_exp()[0]
        symbols = list(sp.ordered(gap.free_symbols))
        if not symbols or gap.xreplace({s: sp.Dummy(real=True) for s in symbols}).is_nonzero:
            continue
        # One symbol is moved at a time, which would miss an isolated zero of several.
        straight = any(gap.is_polynomial(s) and sp.degree(gap, s) == 1 for s in symbols)
        if len(symbols) > 1 and not straight:
            return None
        for base in bases:
            for symbol in symbols:
                along = gap.xreplace({s: v for s, v in base.items() if s != symbol})
                zeros = sp.solveset(along, symbol, sp.S.Reals)
                if not (zeros.is_FiniteSet or zeros.is_empty):
                    return None
                found += [
                    {**base, symbol: at} for at in zeros if at.is_integer or not symbol.is_integer
                ]
    return [point for point in found if domain.contains(point)]
