"""Jumps that are written with a division, as in u/|u| and atan(1/u), and not with a step."""

from collections.abc import Iterator

import sympy as sp

from hdsym.symbolic.switches import outside_averages


def with_plain_steps(expr: sp.Expr) -> sp.Expr:
    """The same function, in which each jump is a step or a pole inside a function."""

    def divides_by_size(e: sp.Basic) -> bool:
        return bool(e.is_Pow and isinstance(e.base, sp.Abs) and e.exp.is_odd and e.exp.is_negative)

    def angle(y: sp.Expr, x: sp.Expr) -> sp.Expr:
        return sp.atan(y / x) + sp.pi * sp.Heaviside(-x) * sp.sign(y)

    def size(e: sp.Expr) -> sp.Expr:
        root = e.base.base if e.base.is_Pow and e.base.exp == 2 else None
        return e if root is None else sp.Abs(root, evaluate=False) ** (2 * e.exp)

    expr = expr.replace(
        lambda e: e.is_Pow and e.exp.is_Rational and e.exp < 0 and e.exp.q == 2, size
    )
    expr = expr.replace(divides_by_size, lambda e: sp.sign(*e.base.args) * e.base.args[0] ** e.exp)
    return expr.replace(sp.atan2, angle).replace(sp.acot, lambda u: sp.atan(1 / u))


def _order(term: sp.Expr, gap: sp.Expr) -> int:
    """How often a term divides by the gap."""
    power = sp.S(term.as_powers_dict().get(gap, 0))
    return -int(power) if power.is_Integer else 0


def _unfolded(argument: sp.Expr) -> sp.Expr:
    return argument.replace(sp.tan, lambda u: sp.sin(u) / sp.cos(u))


def pole_jumps(expr: sp.Expr) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """Each gap at whose zero an argument of a function passes through ∞, and the jump there."""
    functions = (e for e in outside_averages(expr) if isinstance(e, sp.Function))
    arguments = [
        f.args[0] for f in functions if len(f.args) == 1 and isinstance(f.args[0], sp.Expr)
    ]
    terms = {argument: sp.Add.make_args(_unfolded(argument)) for argument in arguments}
    factors = (f for each in terms.values() for term in each for f in sp.Mul.make_args(term))
    divisors = (f.base for f in factors if f.is_Pow and f.exp.is_odd and f.exp.is_negative)
    for gap in dict.fromkeys(g for g in divisors if g.free_symbols and not g.is_nonzero):
        residues = {}
        for argument, each in terms.items():
            order, term = max(((_order(t, gap), t) for t in each), key=lambda pair: pair[0])
            if order > 0 and order % 2:
                residues[argument] = term * gap**order
        sides = [_beside(expr, residues, side) for side in (1, -1)]
        # Otherwise it is a true pole, whose derivative has no average.
        if not any(side.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.AccumBounds) for side in sides):
            yield gap, sides[0] - sides[1]


def _beside(expr: sp.Expr, residues: dict[sp.Expr, sp.Expr], side: int) -> sp.Expr:
    """The expression with each of those arguments infinite, with the sign of side × its residue."""
    if not residues:
        return expr
    (argument, residue), *others = residues.items()

    def at(infinity: sp.Expr) -> sp.Expr:
        value = expr.replace(
            lambda e: e.is_Function and e.args == (argument,), lambda e: e.func(infinity)
        )
        return _beside(value, dict(others), side)

    return sp.Piecewise((at(side * sp.oo), residue > 0), (at(-side * sp.oo), True))
