"""Prove that a smooth formula is not negative on an interval, or find a point where it is.

Samples only ever refute. A proof comes from exact root isolation, or from interval arithmetic
on cells that cover the interval, with derivatives where the formula touches zero.
"""

import math
from collections import defaultdict, deque
from collections.abc import Iterator
from functools import reduce
from itertools import pairwise
from typing import Any

import sympy as sp

from hdsym.symbolic.intervals import BITS, Bounds, Undecided, finite, sign
from hdsym.symbolic.precision import precision
from hdsym.symbolic.sign_forms import (
    MAX_TERMS,
    expand,
    exponentials,
    mask,
    sign_core,
    slope_core,
    term_count,
    vanishes,
)
from hdsym.symbolic.special import Phi, x

__all__ = ["Undecided", "negative_point"]

MAX_ROOTS = 80  # the degree up to which roots are isolated exactly
MAX_CONTACT = 10  # the order of a zero that touches


def negative_point(expr: sp.Expr, lower: sp.Expr, upper: sp.Expr) -> sp.Expr | None:
    """A point of (lower, upper) where expr < 0, or None if expr ≥ 0 is proved on all of it.

    expr must be real and smooth in x there. With other symbols, the answer holds for every value
    that their assumptions allow. Anything else raises `Undecided`.
    """
    expr, lower, upper = (sp.sympify(e, strict=True) for e in (expr, lower, upper))
    if (upper - lower).is_extended_nonpositive:
        return None
    try:
        with precision(BITS):
            if sp.Tuple(expr, lower, upper).free_symbols <= {x}:
                return _Prover().search(expr, lower, upper)
            return _Prover().search_with_symbols(expr, lower, upper)
    except Undecided as cause:
        raise Undecided(f"The sign of {expr} on ({lower}, {upper}) is open: {cause}.") from None


def _short(a: sp.Expr, b: sp.Expr) -> sp.Rational:
    """A short number well inside (a, b), whose ends are rational or infinite."""
    if a < 0 < b:
        return sp.S.Zero
    if b <= 0:
        return -_short(-b, -a)
    if b is sp.oo:
        return sp.floor(max(2 * a, a * a)) + 1
    if a == 0 and b > 1:
        return sp.S.One
    if a > 0 and b > 1000 * a:
        return sp.S(10) ** round(sum(math.log10(e.p) - math.log10(e.q) for e in (a, b)) / 2)
    low, high = (3 * a + b) / 4, (a + 3 * b) / 4
    # The simplest fraction in [low, high], so that a zero at 1/3 becomes the end of a cell.
    p, q, last_p, last_q = 1, 0, 0, 1
    while (whole := -(-low.p // low.q)) > high:
        p, q, last_p, last_q = (whole - 1) * p + last_p, (whole - 1) * q + last_q, p, q
        low, high = 1 / (high - whole + 1), 1 / (low - whole + 1)
    return sp.Rational(whole * p + last_p, whole * q + last_q)


class _Prover(Bounds):
    """One search."""

    def search(self, expr: sp.Expr, lower: sp.Expr, upper: sp.Expr) -> sp.Expr | None:
        a, b = self.bound(lower, 1), self.bound(upper, 0)
        if not a < b:
            raise Undecided("its ends are too close")
        for point in (_short(a, b), *map(sp.S, (1, -1, 2, -2, 10, -10))):
            if a < point < b and self.negative_at(expr, point):
                return point
        if sign(self.range(expr, self.cell(lower, upper))[0]) >= 0:
            return None
        core = sign_core(self.charge(expr))

        def refutes(point: sp.Expr) -> bool:
            if not a < point < b:
                return False
            defined = finite(self.range(expr, self.range(point)))
            return self.negative_at(expr, point) or (
                defined and self.negative_at(core, point) and self.differs_from_zero(expr, point)
            )

        try:
            candidates = self.by_roots(core, lower, upper)
        except Undecided:  # exp(kx) is out of range at an end
            candidates = []
        if candidates is None:
            return None
        far = (s * sp.S(10) ** k for k in (-1, 2, -3, 4, -8, 8, -20, 20) for s in (1, -1))
        for point in (*candidates, *far):
            if refutes(point):
                return point
        if expr.is_Add and self.holds_by_parts(expr, lower, upper):
            return None
        spread, cells = expand(exponentials(expr)), deque([(lower, upper)])
        while cells:
            left, right = cells.popleft()
            self.spend(30)
            if sign(self.range(expr, self.cell(left, right))[0]) >= 0:
                continue
            if self.dominated(spread, left, right) or self.holds(core, left, right):
                continue
            inner = self.bound(left, 1), self.bound(right, 0)
            if (
                not inner[0] < inner[1]
                or max((abs(e.p) for e in inner if e.is_finite), default=0) > 10**2000
            ):
                raise Undecided("it comes too close to zero")
            point = _short(*inner)
            if refutes(point):
                return point
            cells += [(left, point), (point, right)]
        return None

    def differs_from_zero(self, expr: sp.Expr, point: sp.Expr) -> bool:
        """Whether no factor that `sign_core` drops from expr vanishes at the point."""
        factors = sp.Mul.make_args(sp.together(exponentials(expr)))
        bases = (expand(expand(f.base if f.is_Pow else f)) for f in factors)
        signs = (map(sign, self.range(base, self.range(point))) for base in bases)
        return all(math.prod(pair) > 0 for pair in signs)

    def by_roots(self, core: sp.Expr, lower: sp.Expr, upper: sp.Expr) -> list[sp.Expr] | None:
        """None if core, as a polynomial in x, x^k or exp(kx), is ≥ 0; else points to try."""
        t, e = sp.Dummy(positive=True), core
        rates = [atom.args[0] / x for atom in core.atoms(sp.exp) if atom.has(x)]
        roots = [p.exp.q for p in core.atoms(sp.Pow) if p.base == x and p.exp.is_Rational]
        forward, back = x, t
        if rates and all(rate.is_Rational for rate in rates):
            k = abs(reduce(sp.gcd, rates))
            forward, back = sp.exp(k * x), sp.log(t) / k
            e = core.xreplace({sp.exp(rate * x): t ** (rate / k) for rate in rates})
        elif lower.is_nonnegative and (n := math.lcm(*roots)) > 1:
            forward, back = x ** sp.Rational(1, n), t**n
            e = core.xreplace({x: back})
        else:
            t = back = x
        if any(p.exp.is_Rational and abs(p.exp) > MAX_ROOTS for p in e.atoms(sp.Pow)):
            return []
        e = sp.Mul(*e.as_numer_denom())
        if e.free_symbols - {t} or term_count(e) > 10 * MAX_TERMS or not e.is_polynomial(t):
            return []
        names: dict[sp.Expr, sp.Dummy] = {}
        mask(e, names)
        if names or (poly := sp.Poly(e, t, domain=sp.QQ)).degree() > MAX_ROOTS:
            return []
        if poly.is_zero:
            return None
        a, b = self.bound(forward.subs(x, lower), 0), self.bound(forward.subs(x, upper), 1)
        content, factors = poly.sqf_list()
        odd = math.prod((f for f, n in factors if n % 2), start=sp.Poly(content, t, domain=sp.QQ))
        for end, side in ((a, 1), (b, -1)):
            if end.is_finite and odd.eval(end) == 0:
                odd = odd.quo(sp.Poly(side * (t - end), t))
        limits = {name: end for name, end in (("inf", a), ("sup", b)) if end.is_finite}
        if not odd.intervals(fast=True, sqf=True, **limits):
            return None if odd.eval(_short(a, b)) > 0 else []
        cuts = {self.bound(lower, 1), self.bound(upper, 0)}
        for ends in odd.intervals(eps=sp.S(10) ** -50, fast=True, sqf=True, **limits):
            cuts |= {self.bound(back.subs(t, end), 0) for end in ends}
        return sorted((_short(*pair) for pair in pairwise(sorted(cuts))), key=lambda p: p.q)

    def holds(self, e: sp.Expr, a: sp.Expr, b: sp.Expr, order: int = 0) -> bool:
        """Whether e ≥ 0 on a cell: by its bounds, or since it rises from an end where it is ≥ 0."""
        cell = self.cell(a, b)
        low, high = map(sign, self.range(e, cell))
        if low >= 0 or high < 0:
            return low >= 0
        if e.is_Mul:
            for factor in e.args:
                for side in (1, -1):
                    if sign(self.range(side * factor, cell)[0]) >= 0 and factor.has(x):
                        return self.holds(side * e / factor, a, b, order)
        if self.dominated(e, a, b):
            return True
        for end, direction in ((a, 1), (b, -1)) if order < MAX_CONTACT else ():
            start = self.sign_at(e, end)
            worthwhile = start == 0 or (start == 1 and order == 0)
            if worthwhile and self.holds(slope_core(self.charge(e), direction), a, b, order + 1):
                return True
        return False

    def holds_by_parts(self, e: sp.Expr, a: sp.Expr, b: sp.Expr) -> bool:
        """A quick try at the terms that share a function: most sums are of convex parts."""
        ends = (a, sp.S.Zero, b) if a.is_extended_negative and b.is_extended_positive else (a, b)

        def holds(part: sp.Expr) -> bool:
            return all(self.holds(sign_core(self.charge(part)), *cell) for cell in pairwise(ends))

        parts: dict[Any, sp.Expr] = defaultdict(lambda: sp.S.Zero)
        for term in e.args:
            parts[frozenset(term.atoms(Phi, sp.erfc)) or term] += term
        return holds(sp.Add(*(p for p in parts.values() if not (p.has(x) and holds(p)))))

    def sign_at(self, e: sp.Expr, end: sp.Expr) -> int | None:
        """1 or 0 where e is proved to tend to a positive value, or to zero, at this end."""
        if end.is_infinite:
            terms = sp.Add.make_args(expand(self.charge(e)))
            self.spend(30 * len(terms))
            return 0 if all(vanishes(term, end) for term in terms) else None
        low, high = self.range(e, self.range(end))
        if sign(low) >= 0:
            return sign(low)
        short = all(max(abs(n.p), n.q) < 10**4 for n in end.atoms(sp.Rational))
        if short and sign(high) >= 0 and finite((low, high)):
            self.spend(100)
            return 0 if e.xreplace({x: end}) == 0 else None
        return None

    def search_with_symbols(self, expr: sp.Expr, lower: sp.Expr, upper: sp.Expr) -> sp.Expr | None:
        ends = [end for end in (lower, upper) if not end.is_infinite]
        points = [sum(ends) / 2] if len(ends) == 2 else [lower + 1, upper - 1]
        for point in (*map(sp.S, (0, 1, -1)), *points):
            inside = (point - lower).is_extended_positive and (upper - point).is_extended_positive
            if inside and self.charge(expr).xreplace({x: point}).is_negative:
                return point
        for e, a, b in self.rescalings(expr, lower, upper):
            if self.proves(e, a, b):
                return None
            groups = defaultdict(list)
            for term in sp.Add.make_args(e):
                weight, rest = term.as_independent(x, as_Add=False)
                number, weight = weight.as_coeff_Mul()
                groups[weight].append(number * rest)
            parts = [weight * sp.Add(*terms) for weight, terms in groups.items()]
            if len(parts) > 1 and all(self.proves(part, a, b) for part in parts):
                return None
        raise Undecided("it may depend on the symbols, so give them assumptions or values")

    def rescalings(self, e: sp.Expr, a: sp.Expr, b: sp.Expr) -> Iterator[tuple[sp.Expr, ...]]:
        """Changes of variable to an interval with numbers for ends. A proof for one is enough."""
        if a.is_number and b.is_number:
            yield e, a, b
        else:
            if a.is_infinite or b.is_infinite:
                yield e.xreplace({x: b - x if a.is_infinite else a + x}), sp.S.Zero, sp.oo
            else:
                yield e.xreplace({x: (a + b * x) / (1 + x)}), sp.S.Zero, sp.oo
            a, b = (
                sp.S.Zero if a.is_nonnegative else -sp.oo,
                sp.S.Zero if b.is_nonpositive else sp.oo,
            )
            yield e, a, b
        if all(end.is_infinite or end == 0 for end in (a, b)):
            for scale in sp.ordered(s for s in e.free_symbols if s.is_positive):
                yield from ((e.xreplace({x: x * scale**n}), a, b) for n in (1, -1))

    def proves(self, e: sp.Expr, a: sp.Expr, b: sp.Expr) -> bool:
        if not e.has(x) and e.is_nonnegative:
            return True
        if sign(self.range(e, self.cell(a, b))[0]) >= 0:
            return True
        weight, core = sign_core(self.charge(e)).as_independent(x, as_Add=False)
        if weight.is_nonnegative or weight.is_nonpositive:
            core, weight = core if weight.is_nonnegative else -core, sp.S.One
        if (weight * core).free_symbols <= {x}:
            return self.search(weight * core, a, b) is None
        return sign(self.range(weight * core, self.cell(a, b))[0]) >= 0
