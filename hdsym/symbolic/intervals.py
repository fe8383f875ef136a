"""Bounds on a formula in x over a cell, also where it grows, with a count of the work."""

from functools import lru_cache, reduce

import sympy as sp
from flint import arb

from hdsym.errors import HdsymError
from hdsym.symbolic import enclosures
from hdsym.symbolic.enclosures import INF, LINE, NEG_INF, ONE, ZERO, Span, add, multiply
from hdsym.symbolic.special import Phi, x

MAX_WORK = 120_000  # interval operations, about a second
BITS = 200
_LONGEST = 10**4  # bits in the exponent of a number that is written out


class Undecided(HdsymError):
    """The sign was neither proved nor refuted."""


def finite(r: Span) -> bool:
    return bool(r[0].is_finite() and r[1].is_finite())


def sign(end: arb) -> int:
    return (end > ZERO) - (end < ZERO)


@lru_cache(maxsize=512)
def _scale(p: sp.Expr, q: sp.Expr, outwards: int) -> tuple[sp.Expr, sp.Expr]:
    """|x|^p·exp q on one side of zero, and the outward slope of its logarithm."""
    return (outwards * x) ** p * sp.exp(q), outwards * (p / x + q.diff(x))


class Bounds:
    """Ranges of formulas, with a count of the work that they took."""

    def __init__(self) -> None:
        self.work = 0
        self.ranges: dict[tuple[object, ...], Span] = {}
        self.charged: set[sp.Expr] = set()

    def spend(self, amount: int) -> None:
        self.work += amount
        if self.work > MAX_WORK:
            raise Undecided("no proof was found within the limit of work")

    def charge(self, e: sp.Expr) -> sp.Expr:
        """Count the algebra on e, cached or not, so that no answer depends on earlier calls."""
        if e not in self.charged:
            self.charged.add(e)
            for _ in sp.preorder_traversal(e):
                self.spend(25)
        return e

    def range(self, e: sp.Expr, cell: Span = LINE) -> Span:
        """Bounds on e over the cell, and over all values of its other symbols."""
        ends = LINE if e.is_Atom and e != x else cell
        key = (e, *(end.man_exp() if end.is_finite() else sign(end) for end in ends))
        if key not in self.ranges:
            self.spend(4 if e.is_Function else 1)
            self.ranges[key] = self._range(e, cell)
        return self.ranges[key]

    def _range(self, e: sp.Expr, cell: Span) -> Span:
        if e == x:
            return cell
        if e.is_Rational or e.is_NumberSymbol:
            return enclosures.span(enclosures.ball(e))
        if e.is_Symbol and e.is_real:
            return ZERO if e.is_nonnegative else NEG_INF, ZERO if e.is_nonpositive else INF
        try:
            bounds = enclosures.over_spans(e)
        except enclosures.NoEnclosure as cause:
            raise Undecided(str(cause)) from None
        self.spend(
            30 if e.func in (sp.erf, sp.erfc, Phi) else 8 * (e.is_Pow and not e.exp.is_Integer)
        )
        parts = [self.range(part, cell) for part in enclosures.operands(e)]
        if (e.func is sp.log or (e.is_Pow and not e.exp.is_Integer)) and parts[0][1] < ZERO:
            raise Undecided("it is not real everywhere")
        if e.is_Pow and e.base.is_nonnegative:  # whatever its bounds say
            parts[0] = max(parts[0][0], ZERO), parts[0][1]
        return bounds(*parts)

    def cell(self, a: sp.Expr, b: sp.Expr) -> Span:
        return (
            NEG_INF if a.is_infinite else self.range(a)[0],
            INF if b.is_infinite else self.range(b)[1],
        )

    def bound(self, e: sp.Expr, side: int) -> sp.Expr:
        """A rational just below (side 0) or above (side 1) a constant."""
        if e.is_Rational or e.is_infinite:
            return e
        end = self.range(e)[side]
        if not end.is_finite() or abs(end.man_exp()[1]) > _LONGEST:
            raise Undecided(f"{e} is too large or too small")
        return enclosures.rational(end)

    def negative_at(self, e: sp.Expr, point: sp.Expr) -> bool:
        return sign(self.range(e, self.range(point))[1]) < 0

    def dominated(self, e: sp.Expr, a: sp.Expr, b: sp.Expr) -> bool:
        """Whether the leading term shows that e ≥ 0 on a half-line that is clear of zero."""
        if not ((b is sp.oo and a.is_positive) or (a is -sp.oo and b.is_negative)):
            return False
        return sign(self.growth(e, self.cell(a, b))[2][0]) >= 0

    def growth(self, e: sp.Expr, tail: Span) -> tuple[sp.Expr, sp.Expr, Span]:
        """p, q and bounds on e / (|x|^p·exp q) over a half-line, where plain bounds give ∞·0."""
        self.spend(5)
        zero = sp.S.Zero
        if e == x:
            return sp.S.One, zero, (ONE, ONE) if tail[1] == INF else (-ONE, -ONE)
        if e.func is sp.exp and e.has(x):
            return zero, e.args[0], (ONE, ONE)
        if e.is_Pow and e.exp.is_Rational:
            p, q, bounds = self.growth(e.base, tail)
            return p * e.exp, q * e.exp, self.range(x**e.exp, bounds)
        if e.is_Mul:
            ps, qs, factors = zip(*(self.growth(arg, tail) for arg in e.args), strict=True)
            return sp.Add(*ps), sp.Add(*qs), reduce(multiply, factors)
        if e.is_Add:
            terms, choices = [self.growth(arg, tail) for arg in e.args], []
            for p, q in dict.fromkeys(term[:2] for term in terms):
                total = (ZERO, ZERO)
                for own_p, own_q, bounds in terms:
                    ratio = self.ratio(own_p - p, own_q - q, tail)
                    total = add(total, multiply(bounds, ratio))
                choices.append((p, q, total))
                if finite(total):
                    return choices[-1]
            return max(choices, key=lambda choice: sign(choice[2][0]))
        return zero, zero, self.range(e, tail)

    def ratio(self, p: sp.Expr, q: sp.Expr, tail: Span) -> Span:
        """Bounds on |x|^p·exp q over a half-line: by its first value, if it falls from there."""
        self.spend(5)
        outwards, start = (1, tail[0]) if tail[1] == INF else (-1, tail[1])
        size, rate = _scale(p, q, outwards)
        if size.has(x) and sign(self.range(rate, tail)[1]) <= 0:
            return ZERO, self.range(size, (start, start))[1]
        return self.range(size, tail)
