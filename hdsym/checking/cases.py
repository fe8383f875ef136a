"""A claim taken apart into cases, on each of which its gap is one smooth formula.

A case is a sign for each switch, such as the argument of an `Abs`. Cases that hold no point of the
domain are dropped on the way.
"""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import sympy as sp
from flint import arb

from hdsym.checking.balls import Evaluation, Imprecise, Point, Undefined
from hdsym.checking.boxes import Box
from hdsym.checking.linear import Condition, contradictory
from hdsym.checking.points import Domain
from hdsym.checking.search import Found, Search
from hdsym.checking.switches import exact_roots
from hdsym.checking.zeros import BITS
from hdsym.symbolic.deadline import uncounted
from hdsym.symbolic.enclosures import LINE, Enclosure, NoEnclosure, Span, rational, signs
from hdsym.symbolic.sign_forms import MAX_TERMS, expand, term_count

MAX_STEPS = 40  # of one floor
MAX_SPLITS = 400  # each break can double the cases; past this the claim is undecided
WITNESSES = 4  # points that are sought in each case
_SIGNED = (sp.Abs, sp.sign, sp.Heaviside, sp.DiracDelta)


class Uncovered(Exception):
    """The search cannot cover the claim. The message says why."""


@dataclass(frozen=True)
class Region:
    """The points of a box that meet some conditions. `fixed` gives symbols that were solved for."""

    sides: dict[sp.Symbol, Span]
    conditions: tuple[Condition, ...] = ()
    fixed: dict[sp.Symbol, sp.Expr] = field(default_factory=dict)
    known: tuple[list[arb], ...] = ()  # points of it

    @property
    def symbols(self) -> list[sp.Symbol]:
        return list(self.sides)

    @property
    def box(self) -> Box:
        return tuple(self.sides.values())

    def bounds(self, expr: sp.Expr) -> Span:
        try:
            return Enclosure(self.symbols, [expr]).over(*self.box)[0]
        except NoEnclosure:
            return LINE

    def exact(self, vector: list[arb], longest: int | None = None) -> Point:
        """The point of all symbols, with denominators up to `longest`."""
        values = (rational(v) if abs(v) > arb(2) ** -5000 else sp.S.Zero for v in vector)
        short = (v.limit_denominator(longest) if longest else v for v in values)
        point = dict(zip(self.symbols, short, strict=True))
        return point | {symbol: value.xreplace(point) for symbol, value in self.fixed.items()}

    def meeting(self, condition: Condition) -> "Region":
        """With one more condition. One on a single symbol also narrows the box."""
        sides, expr = dict(self.sides), condition.expr
        if len(expr.free_symbols) == 1 and condition.relation != "==":
            (symbol,) = expr.free_symbols
            if line := _linear(expr, symbol):
                (low, high), (first, last) = sides[symbol], self.bounds(line[1])
                strict = condition.relation == ">"
                if symbol.is_integer:
                    first = (first.floor() + 1 if strict else first.ceil()).lower()
                    last = (last.ceil() - 1 if strict else last.floor()).upper()
                rising = line[0].is_positive
                sides[symbol] = (max(low, first), high) if rising else (low, min(high, last))
        return replace(self, sides=sides, conditions=(*self.conditions, condition))

    def solved(self, symbol: sp.Symbol, value: sp.Expr) -> "Region":
        """With a symbol put out of the way."""
        put = {symbol: value}
        fixed = {s: v.xreplace(put) for s, v in self.fixed.items()} | put
        region = Region({s: side for s, side in self.sides.items() if s != symbol}, (), fixed)
        for expr, relation in self.conditions:
            region = region.meeting(Condition(expr.xreplace(put), relation))
        return region

    def search(self, wanted: int, thorough: bool = True) -> Found:
        """Look for points, steering by the last condition."""
        live = []
        for condition in self.conditions:
            if condition.expr.free_symbols:
                live.append(condition)
            elif not _true(condition):
                return Found(empty=True)
        with uncounted():
            if any(low > high for low, high in self.box) or contradictory(live, self.bounds):
                return Found(empty=True)
        if not self.sides:
            return Found(points=[[]])
        live = live or [Condition(sp.S.One, ">")]
        return Search(self.symbols, self.box, live, self.known).run(wanted, thorough)


def _true(condition: Condition) -> bool:
    try:
        sign = Evaluation({}, BITS).sign(condition.expr)
    except Undefined:
        return False
    except Imprecise:
        raise Uncovered(f"the sign of {condition.expr} cannot be told") from None
    return bool(sp.Rel(sign, 0, condition.relation))


def _linear(expr: sp.Expr, symbol: sp.Symbol) -> tuple[sp.Expr, sp.Expr] | None:
    """The slope and the root, if the expression is linear in the symbol and is never level."""
    rest, part = expand(expr).as_independent(symbol, as_Add=True)
    slope = expand(part / symbol)
    if slope.has(symbol) or not (slope.is_positive or slope.is_negative):
        return None
    return slope, -rest / slope


def whole_region(domain: Domain, strict: bool) -> Region:
    """The domain. `strict` leaves out the ends of plain pairs."""
    region = Region({})
    for symbol, (lower, upper, closed) in domain.ranges.items():
        lower, upper = lower.xreplace(region.fixed), upper.xreplace(region.fixed)
        low, high = region.bounds(lower)[0], region.bounds(upper)[1]
        if symbol.is_integer:
            low, high = (
                low.ceil() if low.is_finite() else low,
                high.floor() if high.is_finite() else high,
            )
        region = replace(region, sides=region.sides | {symbol: (low, high)})
        if lower == upper:
            region = region.solved(symbol, lower)
            continue
        rooms = [(symbol - lower, closed[0])] * (lower is not -sp.oo)
        rooms += [(upper - symbol, closed[1])] * (upper is not sp.oo)
        if symbol.is_nonnegative or symbol.is_nonpositive:
            rooms.append((symbol if symbol.is_nonnegative else -symbol, not symbol.is_nonzero))
        for room, shut in rooms:
            inclusive = shut or (shut is None and not strict)
            region = region.meeting(Condition(room, ">=" if inclusive else ">"))
    return region


@functools.lru_cache(maxsize=512)
def factors(expr: sp.Expr) -> tuple[list[sp.Expr], list[sp.Expr]]:
    """Those factors of the numerator, and of the denominator, that hold a symbol."""
    expr = expr.replace(sp.tan, lambda z: sp.sin(z) / sp.cos(z))
    found = []
    for part in expr.as_numer_denom():
        small = part.is_polynomial() and term_count(part) < MAX_TERMS
        bases = (
            f.base if f.is_Pow else f for f in sp.Mul.make_args(sp.factor(part) if small else part)
        )
        found.append([base for base in bases if base.free_symbols and not base.is_positive])
    return found[0], found[1]


def _next_switch(e: sp.Basic, free: set[sp.Symbol]) -> tuple[sp.Basic, sp.Expr] | None:
    """An innermost node that branches, with its switch. A piece waits for its condition."""
    for part in [e.args[0].cond, *e.args] if e.is_Piecewise else e.args:
        if found := _next_switch(part, free):
            return found
    if e.is_Relational or isinstance(e, sp.Max | sp.Min | sp.KroneckerDelta):
        switch = e.args[0] - e.args[1]
    elif isinstance(e, (*_SIGNED, sp.floor, sp.ceiling)):
        switch = e.args[0]
    else:
        return None
    return (e, switch) if switch.free_symbols <= free and not switch.has(sp.I) else None


def _resolved(node: sp.Basic, sign: int) -> sp.Basic:
    """What a node is where its switch has that sign."""
    if node.is_Relational:
        return node.func(sign, 0)
    if isinstance(node, sp.Max | sp.Min):
        first = (sign > 0) == isinstance(node, sp.Max)
        return node.func(node.args[0 if first else 1], *node.args[2:])
    if isinstance(node, sp.KroneckerDelta):
        return sp.S(int(sign == 0))
    if isinstance(node, sp.DiracDelta):
        return sp.S.Zero if sign else sp.nan
    return sign * node.args[0] if isinstance(node, sp.Abs) else node.func(sign, *node.args[1:])


class Splitter:
    """Takes a gap apart. `exhaustive` stays true while every dropped case is proved empty."""

    def __init__(self, zeros: bool) -> None:
        self.zeros = zeros  # whether the cases in which a switch is 0 matter
        self.exhaustive, self.splits, self.boxes, self.descents = True, 0, 0, 0

    def search(self, region: Region, wanted: int = WITNESSES) -> Found:
        found = region.search(wanted)
        self.boxes, self.descents = self.boxes + found.boxes, self.descents + found.descents
        return found

    def cases(self, gap: sp.Expr, region: Region) -> Iterator[tuple[sp.Expr, Region]]:
        """Each smooth formula of the gap, with the region in which it holds."""
        if (found := _next_switch(gap, set(region.sides))) is None:
            yield gap, region
            return
        node, switch = found
        if isinstance(node, sp.floor | sp.ceiling):
            for step, part in self._steps(node, region):
                yield from self.cases(gap.xreplace({node: step}).xreplace(part.fixed), part)
            return
        for sign, part in self.by_sign(switch, region):
            formula = gap.xreplace({node: _resolved(node, sign)})
            yield from self.cases(formula.xreplace(part.fixed), part)

    def by_sign(self, switch: sp.Expr, region: Region) -> Iterator[tuple[int, Region]]:
        """The parts of the region in which the switch has each sign."""
        if not switch.free_symbols:
            sign = next((k for k in (1, -1) if _true(Condition(k * switch, ">"))), 0)
            yield sign, region
            return
        possible, kept = signs(region.bounds(switch)), False
        for sign in (k for k in (1, -1) if k in possible):
            for part in self._inhabited(region.meeting(Condition(sign * switch, ">"))):
                kept = True
                yield sign, part
        if 0 in possible and (self.zeros or not kept):
            yield from ((0, part) for part in self._level(switch, region))

    def _level(self, switch: sp.Expr, region: Region) -> Iterator[Region]:
        """The parts in which the switch is 0, with a symbol solved for where it can be."""
        if expand(switch) == 0:
            yield region
            return
        for factor in factors(switch)[0]:
            symbols = sorted(factor.free_symbols, key=lambda s: (bool(s.is_integer), str(s)))
            solvable = [s for s in symbols if not s.is_integer or symbols[0].is_integer]
            line = next(((s, found[1]) for s in solvable if (found := _linear(factor, s))), None)
            roots = exact_roots(factor, symbols[0]) if len(symbols) == 1 and not line else None
            if line or roots is not None:
                for symbol, value in (
                    [line] if line else [(symbols[0], root) for root in roots or ()]
                ):
                    if not (symbol.is_integer and value.is_integer is False):
                        yield from self._inhabited(region.solved(symbol, value))
            else:
                yield from self._inhabited(region.meeting(Condition(factor, "==")))

    def _steps(self, node: sp.Expr, region: Region) -> Iterator[tuple[sp.Expr, Region]]:
        side = 1 if isinstance(node, sp.floor) else -1
        inner = side * node.args[0]
        low, high = region.bounds(inner)
        if not high - low < MAX_STEPS:
            raise Uncovered(f"{node} has more than {MAX_STEPS} steps to try: narrow the domain")
        for k in range(math.floor(rational(low)), math.floor(rational(high)) + 1):
            for below in self._inhabited(region.meeting(Condition(k + 1 - inner, ">"))):
                parts = self.by_sign(inner - k, below)
                yield from ((sp.Integer(side * k), part) for sign, part in parts if sign >= 0)

    def _inhabited(self, region: Region) -> Iterator[Region]:
        """The region with points of it, unless a search finds that it has none."""
        self.splits += 1
        if self.splits > MAX_SPLITS:
            raise Uncovered("it has too many cases to try: split the claim")
        found = self.search(region)
        # A search is steered by one condition, so it is trusted only from points of the others.
        blind = not region.known and any(len(c.expr.free_symbols) > 1 for c in region.conditions)
        level = any(condition.relation == "==" for condition in region.conditions[:-1])
        if found.points or found.doubt or (not found.empty and (blind or level)):
            yield replace(region, known=tuple(found.points[: 2 * WITNESSES]))
        else:
            self.exhaustive &= found.empty
