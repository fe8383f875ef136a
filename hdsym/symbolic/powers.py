"""Arithmetic on series in powers of a small positive t: sums, products, powers, exp and log.

A coefficient may hold log(1/t). An exponent is a rational number, or holds symbols, or holds
`FAST`, by which exponentially large and small factors are powers of t too.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cmp_to_key, lru_cache, reduce
from itertools import count, product
from typing import Any, NamedTuple

import sympy as sp

from hdsym.errors import NoClosedForm

FAST = sp.Dummy("fast", positive=True)  # t to the power c·FASTᵏ stands for exp(−c/tᵏ)
FAINT = sp.Integer(1000)  # the order of what is known only to fall faster than any power
_MARGIN = sp.Rational(1, 1009)  # of a bound on an exponent; so odd that two bounds never cancel
_HUGE = sp.Integer(10) ** 20  # log(1/t) where a sign is read: it outweighs ordinary constants


class Series(NamedTuple):
    """Σ terms[e] tᵉ + O(t^order), by rising exponent."""

    terms: dict[sp.Expr, sp.Expr]
    order: Any = sp.oo

    @property
    def lowest(self) -> Any:
        return next(iter(self.terms), self.order)


class TooShort(Exception):
    """No term is known yet, where the first is needed. `order` is how far the series is known."""

    def __init__(self, order: sp.Expr) -> None:
        self.order = order


class NotReal(NoClosedForm):
    """The formula has no real value for small t, at the witness."""


def constant(value: Any) -> Series:
    return Series({sp.S.Zero: sp.S(value)} if value != 0 else {})


@lru_cache(maxsize=4096)
def rates(exponent: sp.Expr) -> dict[sp.Rational, sp.Expr]:
    """The coefficient of each power of FAST in an exponent, fastest first. The last is at 0."""
    found: dict[sp.Rational, sp.Expr] = defaultdict(lambda: sp.S.Zero, {sp.S.Zero: sp.S.Zero})
    for term in sp.Add.make_args(sp.expand_mul(exponent, deep=False)):
        rate, fast = term.as_independent(FAST, as_Add=False)
        found[fast.as_coeff_exponent(FAST)[1]] += rate
    return {k: sp.factor(found[k]) for k in sorted(found, reverse=True)}


def _scaled(exponent: sp.Expr, factor: sp.Expr) -> sp.Expr:
    if exponent.is_Number and factor.is_Number:
        return exponent * factor
    return sp.Add(*(sp.expand(c * factor) * FAST**k for k, c in rates(exponent).items() if k)) + (
        sp.expand(rates(exponent)[sp.S.Zero] * factor)
    )


class Powers:
    """The operations, carried up to the power `limit` and to `depth` exponentially small terms.

    `witness` has typical values of all symbols in the coefficients. A coefficient that vanishes
    there is taken for 0, and `assume` is told each sign that the result depends on.
    """

    def __init__(self, witness: dict, assume: Callable[[sp.Rel], None]) -> None:
        self.log = sp.Dummy("L", positive=True)  # log(1/t)
        self.witness, self.assume = witness, assume
        self.limit: Any = sp.S.Zero
        self.depth = 0

    @property
    def values(self) -> dict:
        """A number for each symbol that a coefficient may hold."""
        return self.witness | {self.log: _HUGE}

    def number(self, coefficient: sp.Expr) -> sp.Expr:
        """The value at the witness."""
        return coefficient.xreplace(self.values).evalf(15, maxn=400)

    def sign(self, coefficient: sp.Expr, note: bool = True) -> int:
        if coefficient.is_Rational:
            return int(sp.sign(coefficient))
        value = self.number(coefficient)
        if value.has(sp.I) and any(part.is_comparable and part for part in [sp.im(value)]):
            raise NotReal(f"{coefficient} is not real.")
        if value == 0 or not value.is_comparable:  # evalf found no digit
            return 0
        sign = 1 if value > 0 else -1
        if note:
            self.assume(sign * coefficient.xreplace({self.log: _HUGE}) > 0)
        return sign

    def relies_on(self, series: Series) -> None:
        """Told of each series whose first term is taken to outweigh the rest."""

    def compare(self, a: sp.Expr, b: sp.Expr) -> int:
        """The sign of a − b, for two exponents."""
        if (a.is_Number and b.is_Number) or sp.oo in (a, b):
            return 0 if a == b else 1 if a is sp.oo or (b is not sp.oo and a > b) else -1
        gap = Series({-k: c for k, c in rates(a - b).items() if self.sign(c, note=False)})
        if not gap.terms:
            return 0
        self.relies_on(Series(gap.terms | {sp.S.Zero: sp.S.One}))
        return self.sign(gap.terms[gap.lowest])

    def least(self, *exponents: sp.Expr) -> sp.Expr:
        return min(exponents, key=cmp_to_key(self.compare))

    def gathered(self, pairs: Iterable[tuple[sp.Expr, sp.Expr]], order: sp.Expr) -> Series:
        """The series of some terms (exponent, coefficient), in any order."""
        columns = defaultdict(list)
        for e, c in pairs:
            columns[e].append(c)
        below = [e for e in columns if self.compare(e, order) < 0]
        kept: list[sp.Expr] = []
        for e in sorted(below, key=cmp_to_key(self.compare)):
            if kept and not self.compare(kept[-1], e):
                columns[kept[-1]] += columns[e]
            else:
                kept.append(e)
        return Series({e: c for e in kept if (c := sp.Add(*columns[e])) != 0}, order)

    def sum(self, *parts: Series) -> Series:
        order = self.least(sp.oo, *(part.order for part in parts))
        return self.gathered((pair for part in parts for pair in part.terms.items()), order)

    def times(self, a: Series, b: Series) -> Series:
        ends = [(a.order, b.lowest), (b.order, a.lowest)]
        order = self.least(*(sp.oo if sp.oo in pair else sp.Add(*pair) for pair in ends))
        pairs = []
        for (e, c), (f, d) in product(a.terms.items(), b.terms.items()):
            if self._is_past_limit(e + f) and len(a.terms) > 1 < len(b.terms):
                order = self.least(order, e + f)
            elif self.compare(e + f, order) < 0:
                pairs += [(e + f, u * v) for u, v in product(*map(sp.Add.make_args, (c, d)))]
        return self.gathered(pairs, order)

    def _is_past_limit(self, exponent: sp.Expr) -> bool:
        return exponent is sp.oo or bool(exponent.as_coeff_Add()[0] >= self.limit)

    def taylor(self, coefficients: Iterator[Series], small: Series) -> Series:
        """Σ cₙ smallⁿ."""
        if self.compare(small.lowest, sp.S.Zero) <= 0:
            raise TooShort(small.order)
        parts: list[Series] = []
        power = constant(1)
        while not parts or (
            power.lowest < self.limit if small.lowest.is_Number else len(parts) <= self.depth
        ):
            parts.append(self.times(next(coefficients), power))
            power = self.times(power, small)
        return self.sum(*parts, Series({}, power.lowest))

    def trimmed(self, series: Series) -> Series:
        """Without the first terms that are 0 in disguise."""
        terms = dict(series.terms)
        while terms and not self.sign(terms[first := next(iter(terms))], note=False):
            del terms[first]
        return Series(terms, series.order)

    def leading(self, series: Series) -> Series:
        """The trimmed series, which then has a first term unless it is exactly 0."""
        series = self.trimmed(series)
        if not series.terms and series.order is not sp.oo:
            if series.order.is_Rational and series.order > FAINT / 2:
                raise NoClosedForm("A term vanishes faster than any power.")
            raise TooShort(series.order)
        self.relies_on(series)
        return series

    def direction(self, series: Series) -> int:
        """The sign for small t."""
        series = self.leading(series)
        return self.sign(series.terms[series.lowest]) if series.terms else 0

    def _split(self, series: Series) -> tuple[sp.Expr, int, list[tuple[sp.Expr, sp.Expr]], Series]:
        """As tᵉ × sign × Π bⁿ × (1 + small). Each b is positive, so a root of b² is b itself."""
        series = self.leading(series)
        if not series.terms:
            raise NoClosedForm("It divides by 0, or takes the logarithm of 0.")
        (lowest, first), *rest = series.terms.items()
        number, factors = sp.factor(first).as_coeff_mul()
        positive = [(self.sign(b) * b, n) for b, n in (f.as_base_exp() for f in factors)]
        positive.append((abs(number), sp.S.One))
        sign = self.sign(first, note=False)
        inverse = Series({-lowest: sign * sp.Mul(*(b**-n for b, n in positive))})
        return lowest, sign, positive, self.times(Series(dict(rest), series.order), inverse)

    def power(self, base: Series, exponent: sp.Expr) -> Series:
        if exponent.is_Integer and exponent > 0:
            return reduce(self.times, [base] * int(exponent))
        if base == constant(0) and self.sign(exponent) > 0:
            return base
        lowest, sign, positive, small = self._split(base)
        if sign < 0 and not exponent.is_integer:
            raise NotReal("It takes a root of a negative number.")
        binomials = (constant(sp.expand(sp.ff(exponent, n) / sp.factorial(n))) for n in count())
        first = sp.S(sign) ** exponent * sp.Mul(*(b ** (n * exponent) for b, n in positive))
        return self.times(self.taylor(binomials, small), Series({_scaled(lowest, exponent): first}))

    def logarithm(self, series: Series) -> Series:
        lowest, sign, positive, small = self._split(series)
        if sign < 0:
            raise NotReal("It takes the logarithm of a negative number.")
        pairs = [(-k, -c if k else -c * self.log) for k, c in rates(lowest).items()]
        pairs += [(sp.S.Zero, n * sp.expand_log(sp.log(b), factor=True)) for b, n in positive]
        steps = (constant(n and -sp.Rational((-1) ** n, n)) for n in count())
        return self.sum(self.gathered(pairs, sp.oo), self.taylor(steps, small))

    def exponential(self, series: Series) -> Series:
        series = self.trimmed(series)
        large = {e: c for e, c in series.terms.items() if self.compare(e, sp.S.Zero) < 0}
        if not all(e.is_Rational for e in large):
            raise NoClosedForm("It holds the exponential of more than a fixed power.")
        if large and not self.depth:  # most often a bound is enough, and far cheaper
            first = large[series.lowest]
            rate = sp.expand(first * (1 + self.direction(series) * _MARGIN))
            return Series({}, -rate * FAST**-series.lowest)
        if large:
            self.direction(series)
        small = Series({e: c for e, c in series.terms.items() if e not in large}, series.order)
        centre = small.terms.pop(sp.S.Zero, sp.S.Zero)
        exponent = -sp.Add(*(sp.expand(c) * FAST**-e for e, c in large.items()))
        if large or centre.has(self.log):
            centre = sp.expand(centre)
            exponent -= (slope := centre.coeff(self.log))
            height = sp.expand(sp.exp(sp.expand(centre - slope * self.log)))
        else:
            height = sp.exp(sp.factor(centre))
        if any(e.has(self.log) for e in (*height.atoms(sp.exp), rates(exponent)[sp.S.Zero])):
            raise NoClosedForm("It holds the exponential of a function of a logarithm.")
        steps = (constant(1 / sp.factorial(n)) for n in count())
        return self.times(self.taylor(steps, small), Series({exponent: height}))
