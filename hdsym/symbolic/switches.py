"""The steps and kinks of an expression, and its form on either side of one."""

from collections.abc import Iterator

import sympy as sp

STEPS = sp.sign | sp.Heaviside | sp.Rel
KINKS = sp.Abs | sp.Max | sp.Min


def outside_averages(expr: sp.Basic) -> Iterator[sp.Basic]:
    """Every node of an expression, but for those inside a node that binds a variable."""
    yield expr
    if not hasattr(expr, "bound_symbols"):
        for arg in expr.args:
            yield from outside_averages(arg)


def gaps_of(node: sp.Basic) -> list[sp.Expr]:
    """What changes sign where a step or a kink switches."""
    if isinstance(node, sp.Max | sp.Min | sp.Rel):
        return [a - b for i, a in enumerate(node.args) for b in node.args[i + 1 :]]
    return [node.args[0]]


def jumps(expr: sp.Expr) -> list[sp.Expr]:
    """The gaps of the steps outside averages, in their simplest factors, each once."""
    found: list[sp.Expr] = []
    for node in outside_averages(expr):
        if isinstance(node, STEPS):
            for gap in _factors(gaps_of(node)[0]):
                if not any(sp.cancel(gap / other).is_number for other in found):
                    found.append(gap)
    return found


def _factors(gap: sp.Expr) -> list[sp.Expr]:
    """The factors that can vanish: a product switches where one of them does."""
    if not gap.free_symbols or gap.has(sp.oo, -sp.oo):
        return []
    bases = (factor.as_base_exp() for factor in sp.Mul.make_args(sp.factor_terms(gap)))
    return [b for b, n in bases if b.free_symbols and n.is_Integer and not b.is_positive]


def resolved(expr: sp.Expr, gap: sp.Expr, side: int) -> sp.Expr:
    """The expression just above (1) or below (−1) the zero of a gap, without the switches there."""

    def signed(other: sp.Expr) -> sp.Expr | None:
        """Something with the sign of `other`, if that has the gap as a factor."""
        factors = [f.as_base_exp() for f in sp.Mul.make_args(sp.factor_terms(other))]
        ratios = [sp.cancel(b / gap) if n.is_Integer else b for b, n in factors]
        hits = [r.is_number and b.free_symbols for r, (b, _) in zip(ratios, factors, strict=True)]
        if not any(hits):
            return None
        pairs = zip(factors, ratios, hits, strict=True)
        return sp.Mul(*((side * r if hit else b) ** n for (b, n), r, hit in pairs))

    def walk(e: sp.Basic) -> sp.Basic:
        if not e.args or hasattr(e, "bound_symbols"):
            return e
        if isinstance(e, STEPS) and (sign := signed(gaps_of(e)[0])) is not None:
            return e.func(walk(sign), *((0,) if isinstance(e, sp.Rel) else e.args[1:]))
        if isinstance(e, sp.DiracDelta) and signed(e.args[0]) is not None:
            return sp.S.Zero
        if isinstance(e, sp.Abs) and (sign := signed(e.args[0])) is not None:
            return sp.sign(walk(sign)) * walk(e.args[0])
        if isinstance(e, sp.Max | sp.Min) and len(e.args) == 2:
            sign = signed(gaps_of(e)[0])
            if sign is not None and sign.is_number:
                return walk(e.args[bool(sign < 0) == isinstance(e, sp.Max)])
        return e.func(*map(walk, e.args))

    return walk(expr)
