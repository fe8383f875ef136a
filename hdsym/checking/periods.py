"""A claim that repeats itself need only be covered on one period."""

import math

import sympy as sp

from hdsym.checking.cases import Region
from hdsym.checking.linear import Condition
from hdsym.symbolic.enclosures import LINE, rational
from hdsym.symbolic.sign_forms import expand

_WAVES = (sp.sin, sp.cos, sp.tan, sp.cot, sp.sec, sp.csc)


def one_period(gap: sp.Expr, region: Region) -> Region:
    """The region, with each symbol in which the gap repeats kept to a little over one period.

    A gap may also repeat when all symbols move together, as |x − y| − |sin x − sin y| does.
    """
    tied = [c.expr.free_symbols for c in region.conditions if len(c.expr.free_symbols) > 1]
    free = [symbol for symbol in region.sides if not any(symbol in group for group in tied)]
    for symbol in free:
        together = [s for s in free if region.sides[s] == LINE]
        for group in [[symbol], *[together] * (symbol in together and len(together) > 1)]:
            if (period := _period(gap, symbol, group)) is None:
                continue
            low, high = region.sides[symbol]
            length = period + (1 if symbol.is_integer else period / 8)  # an end may be left out
            if low.is_finite() or high.is_finite():
                start = rational(low) if low.is_finite() else rational(high) - length
            else:
                start = -length / 2
            region = region.meeting(Condition(symbol - start, ">="))
            region = region.meeting(Condition(start + length - symbol, ">="))
            break
    return region


def _period(gap: sp.Expr, symbol: sp.Symbol, group: list[sp.Symbol]) -> sp.Expr | None:
    """A common period of the symbol's waves and steps, if moving the group by it does nothing."""
    periods, waves = [], gap.atoms(*_WAVES, sp.floor, sp.ceiling)
    for node in sp.preorder_traversal(gap):
        turn = 2 * sp.pi if isinstance(node, _WAVES) else isinstance(node, sp.floor | sp.ceiling)
        if (turn := 2 if node.is_Pow and node.base == -1 else turn) and node.has(symbol):
            rate = expand(node.args[-1]).coeff(symbol)
            if not (rate.is_number and rate.is_nonzero):
                return None
            periods.append((1 if turn is True else turn) / abs(rate))
    steady = gap.xreplace({node: sp.Dummy() for node in waves})
    if (
        len(group) == 1
        and not gap.has(sp.floor, sp.ceiling)
        and not symbol.is_integer
        and steady.has(symbol)
    ):
        return None
    whole = [sp.S.One] * any(s.is_integer for s in group)
    ratios = [period / periods[0] for period in periods + whole] if periods else []
    if not ratios or not all(ratio.is_Rational for ratio in ratios):
        return None
    period = periods[0] * math.lcm(*(int(ratio.p) for ratio in ratios))
    before, after = (_opened(gap.xreplace({s: s + k * period for s in group})) for k in (0, 1))
    return period if expand(after - before) == 0 else None


def _opened(expr: sp.Expr) -> sp.Expr:
    """With the arguments of functions multiplied out, so that sympy drops whole turns."""
    expr = expr.replace(lambda e: e.is_Pow and e.base == -1, sp.expand_power_exp)
    expr = expr.replace(lambda e: isinstance(e, _WAVES), lambda e: e.func(expand(e.args[0])))

    def without_wholes(step: sp.Expr) -> sp.Expr:
        constant, rest = expand(step.args[0]).as_coeff_Add()
        return sp.floor(constant) + step.func(rest + constant % 1)

    return expr.replace(lambda e: isinstance(e, sp.floor | sp.ceiling), without_wholes)
