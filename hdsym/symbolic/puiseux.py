"""Series in rational powers of a small positive t, for formulas in powers, exp, Φ and φ.

sympy's own series cannot be told the signs of coefficients, and is too slow for nested roots.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import count, product
from typing import Any, NamedTuple

import sympy as sp

from hdsym.errors import NoClosedForm
from hdsym.symbolic import calculus
from hdsym.symbolic.special import Phi, phi

_Z = sp.Dummy("z", real=True)
_MAX_LIMIT = 40


class Series(NamedTuple):
    """Σ terms[e] tᵉ + O(t^order)."""

    terms: dict[sp.Rational, sp.Expr]
    order: Any = sp.oo

    @property
    def lowest(self) -> Any:
        return min(self.terms, default=self.order)


class _TooShort(Exception):
    """No term is known yet, where the first is needed."""


def _constant(value: Any) -> Series:
    return Series({sp.S.Zero: sp.S(value)} if value != 0 else {})


def _sum(*parts: Series) -> Series:
    order, columns = min(part.order for part in parts), defaultdict(list)
    for part in parts:
        for e, c in part.terms.items():
            columns[e].append(c)
    terms = {e: sp.Add(*column) for e, column in columns.items() if e < order}
    return Series({e: c for e, c in terms.items() if c != 0}, order)


class Expander:
    """Expands formulas in symbols that stand for series.

    `witness` has typical values of all other symbols. A coefficient that vanishes there is taken
    for 0, and `assume` is told each sign that the result depends on.
    """

    def __init__(self, table: dict, witness: dict, assume: Callable[[sp.Rel], None]) -> None:
        self.table, self.witness, self.assume = table, witness, assume
        self.limit: Any = sp.S.Zero
        self.known: dict[sp.Expr, Series] = {}

    def below(self, expr: sp.Expr, order: Any) -> dict[sp.Rational, sp.Expr]:
        """The terms with powers below `order`."""
        series = self._until(expr, lambda s: order - s.order)
        return {e: c for e, c in sorted(series.terms.items()) if e < order}

    def first(self, expr: sp.Expr) -> tuple[Any, sp.Expr]:
        """The leading power and its coefficient: oo and 0 if it is beyond all orders."""
        series = self._trimmed(self._until(expr, lambda s: int(not self._has_first(s))))
        return series.lowest, series.terms.get(series.lowest, sp.S.Zero)

    def _has_first(self, series: Series) -> bool:
        return series.order is sp.oo or bool(self._trimmed(series).terms)

    def _until(self, expr: sp.Expr, missing: Callable[[Series], Any]) -> Series:
        while self.limit <= _MAX_LIMIT:
            try:
                series = self._expand(expr)
                more = missing(series)
            except _TooShort:
                more = 1
            if more <= 0:
                return series
            self.limit, self.known = self.limit + more, {}
        raise NoClosedForm(f"Its terms cancel up to the power {_MAX_LIMIT}.")

    def sign(self, coefficient: sp.Expr, note: bool = True) -> int:
        value = coefficient.xreplace(self.witness).evalf(15, maxn=400)
        if value == 0 or not value.is_comparable:  # evalf found no digit
            return 0
        sign = 1 if value > 0 else -1
        if note:
            self.assume(sign * coefficient > 0)
        return sign

    def _trimmed(self, series: Series) -> Series:
        terms = dict(sorted(series.terms.items()))
        while terms and not self.sign(terms[min(terms)], note=False):
            del terms[min(terms)]
        return Series(terms, series.order)

    def _times(self, a: Series, b: Series) -> Series:
        order = min(a.order + b.lowest, b.order + a.lowest)
        columns: dict[sp.Rational, list] = defaultdict(list)
        for (e, c), (f, d) in product(a.terms.items(), b.terms.items()):
            if e + f >= self.limit and len(a.terms) > 1 < len(b.terms):
                order = min(order, e + f)
            elif e + f < order:
                columns[e + f] += [u * v for u, v in product(*map(sp.Add.make_args, (c, d)))]
        return _sum(Series({e: sp.Add(*column) for e, column in columns.items()}, order))

    def _taylor(self, coefficients: Iterator[sp.Expr], small: Series) -> Series:
        """Σ cₙ smallⁿ."""
        if small.lowest <= 0:
            raise _TooShort
        parts: list[Series] = []
        power = _constant(1)
        while not parts or power.lowest < self.limit:
            parts.append(self._times(_constant(next(coefficients)), power))
            power = self._times(power, small)
        return _sum(*parts, Series({}, power.lowest))

    def _expand(self, expr: sp.Expr) -> Series:
        if expr in self.table:
            return self.table[expr]
        if expr not in self.known:
            constant = not expr.free_symbols & self.table.keys()
            self.known[expr] = _constant(expr) if constant else self._compound(expr)
        return self.known[expr]

    def _compound(self, expr: sp.Expr) -> Series:
        if expr.is_Add:
            return _sum(*map(self._expand, expr.args))
        if expr.is_Mul:
            tail = next((f for f in expr.args if self._diverges(f) and f.func is not sp.exp), None)
            if tail is not None and expr.has(sp.exp):
                return self._tail(tail, expr / tail)
            return reduce(self._times, map(self._expand, expr.args))
        if expr.is_Pow and expr.exp.is_Rational:
            return self._power(self._expand(expr.base), expr.exp)
        if isinstance(expr, sp.Max):
            a, b = expr.args[0], sp.Max(*expr.args[1:])
            return self._expand(a if self._direction(self._expand(a - b)) > 0 else b)
        if isinstance(expr, sp.exp) and self._diverges(expr):
            if self._direction(self._expand(expr.args[0])) > 0:
                raise NoClosedForm("A term grows faster than any power.")
            return _constant(0)
        if self._diverges(expr):
            return self._tail(expr, sp.S.One)
        if isinstance(expr, sp.exp | Phi | phi):
            return self._analytic(expr.func(_Z), self._trimmed(self._expand(expr.args[0])))
        raise NoClosedForm(f"{expr.func.__name__} is not expanded in powers.")

    def _diverges(self, expr: sp.Expr) -> bool:
        """Whether it is exp, Φ or φ of what grows without bound."""
        if not isinstance(expr, sp.exp | Phi | phi):
            return False
        argument = self._trimmed(self._expand(expr.args[0]))
        if not argument.terms and argument.order <= 0:
            raise _TooShort
        return bool(argument.lowest < 0)

    def _direction(self, series: Series) -> int:
        series = self._trimmed(series)
        if not self._has_first(series):
            raise _TooShort
        return self.sign(series.terms[series.lowest]) if series.terms else 0

    def _tail(self, node: sp.Expr, factor: sp.Expr) -> Series:
        """factor × Φ(z) or φ(z) for large |z|. An exponential in the factor may make up for φ."""
        z = node.args[0]
        joined = calculus.collect(factor * sp.exp(-(z**2) / 2), lambda c: c)
        bell = self._times(self._expand(joined), _constant(phi(0)))
        if isinstance(node, phi):
            return bell
        inverse = self._power(self._expand(z), sp.S.NegativeOne)
        mills = (
            (n % 2) * (-1) ** (n // 2 + 1) * sp.factorial2(n - 2 + (n < 1) * 2) for n in count()
        )
        tail = self._times(bell, self._taylor(mills, inverse))
        return _sum(tail, self._expand(factor)) if self._direction(inverse) > 0 else tail

    def _analytic(self, f: sp.Expr, argument: Series) -> Series:
        centre = sp.factor(argument.terms.get(sp.S.Zero, 0))

        def coefficients(derivative: sp.Expr) -> Iterator[sp.Expr]:
            for n in count(1):
                yield sp.Add(*(t.xreplace({_Z: centre}) for t in sp.Add.make_args(derivative)))
                derivative = sp.expand(derivative.diff(_Z) / n)

        small = {e: c for e, c in argument.terms.items() if e > 0}
        return self._taylor(coefficients(f), Series(small, argument.order))

    def _power(self, base: Series, exponent: sp.Rational) -> Series:
        if exponent.is_Integer and exponent > 0:
            return reduce(self._times, [base] * int(exponent))
        base = self._trimmed(base)
        if not base.terms:
            raise (
                NoClosedForm("A term vanishes faster than any power.")
                if base.order is sp.oo
                else _TooShort
            )
        lowest = base.lowest
        number, factors = sp.factor(base.terms[lowest]).as_coeff_mul()
        # Each factor is made positive, so that a root of its square is the factor itself.
        positive = [(self.sign(b) * b, n) for b, n in (f.as_base_exp() for f in factors)]

        def raised(p: sp.Rational) -> sp.Expr:
            return abs(number) ** p * sp.Mul(*(b ** (n * p) for b, n in positive))

        sign = sp.S(self.sign(base.terms[lowest], note=False))
        rest = Series({e: c for e, c in base.terms.items() if e > lowest}, base.order)
        small = self._times(rest, Series({-lowest: sign * raised(sp.S.NegativeOne)}))
        binomial = self._taylor((sp.binomial(exponent, n) for n in count()), small)
        return self._times(binomial, Series({lowest * exponent: sign**exponent * raised(exponent)}))
