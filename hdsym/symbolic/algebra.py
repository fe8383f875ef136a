"""Exact algebra on fractions of polynomials with square roots and absolute values.

python-flint multiplies and factors the polynomials. Whatever is not a sum, a product or a power,
such as a symbol or tanh(a), is a generator: a variable of those polynomials.
"""

from collections import defaultdict
from functools import lru_cache
from types import MappingProxyType
from typing import Any, NamedTuple

import flint
import sympy as sp

from hdsym.errors import NoClosedForm

MAX_MONOMIALS = 3000  # of one polynomial. A longer formula is of no use to a reader
MAX_DEGREE = 200


class Factored(NamedTuple):
    """number × Π base^exponent. Bases are irreducible, and exponents whole or halves."""

    number: sp.Rational
    powers: MappingProxyType[sp.Expr, sp.Rational]


def is_root(expr: sp.Basic) -> bool:
    """Whether it is an odd power of a square root."""
    return bool(expr.is_Pow and expr.exp.is_Rational and expr.exp.q == 2)


def _square(generator: sp.Expr) -> sp.Expr | None:
    """The square of a generator, where that is a simpler expression."""
    if isinstance(generator, sp.Abs):
        return generator.args[0] ** 2
    if generator is sp.I:
        return sp.S.NegativeOne
    return generator.base if is_root(generator) else None


@lru_cache(maxsize=16384)
def _generators(expr: sp.Expr) -> frozenset[sp.Expr]:
    if expr.is_Rational:
        return frozenset()
    if expr.is_Add or expr.is_Mul:
        return frozenset().union(*map(_generators, expr.args))
    if expr.is_Pow and expr.exp.is_Integer:
        return _generators(expr.base)
    generator = sp.Pow(expr.base, sp.S.Half, evaluate=False) if is_root(expr) else expr
    square = _square(generator)
    return frozenset([generator]) | (frozenset() if square is None else _generators(square))


@lru_cache(maxsize=4096)
def _rank(generator: sp.Expr) -> tuple:
    """A root comes before all that stands under it, so that division removes its square."""
    return -len(_generators(generator)), _square(generator) is None, generator.sort_key()


def too_long() -> NoClosedForm:
    return NoClosedForm("its formula would be too long")


class _Fractions:
    """Converts between sympy and pairs (numerator, denominator) of flint polynomials."""

    def __init__(self, generators: frozenset[sp.Expr]) -> None:
        self.generators = sorted(generators, key=_rank)
        ring = flint.fmpq_mpoly_ctx.get(("g", len(generators)), "lex")
        self.one = ring.constant(1)
        self.variables = dict(zip(self.generators, ring.gens(), strict=True))
        self.relations = []
        for generator, variable in self.variables.items():
            if (square := _square(generator)) is not None:
                above, below = self.fraction(square)
                self.relations.append(variable**2 * below - above)

    def fraction(self, expr: sp.Expr) -> tuple[Any, Any]:
        if expr.is_Rational:
            return self.one * flint.fmpq(int(expr.p), int(expr.q)), self.one
        if expr.is_Add or expr.is_Mul:
            above, below = self.fraction(expr.args[0])
            for top, bottom in map(self.fraction, expr.args[1:]):
                if expr.is_Mul:
                    above, below = above * top, below * bottom
                else:
                    common = below.gcd(bottom)
                    above = above * (bottom / common) + top * (below / common)
                    below *= bottom / common
                if len(above) + len(below) > MAX_MONOMIALS:
                    raise too_long()
            return above, below
        if is_root(expr):
            root = sp.Pow(expr.base, sp.S.Half, evaluate=False)
            pair, power = (self.variables[root], self.one), int(expr.exp.p)
        elif expr.is_Pow and expr.exp.is_Integer:
            pair, power = self.fraction(expr.base), int(expr.exp)
        else:
            return self.variables[expr], self.one
        size = max(map(len, pair))
        if abs(power) > MAX_DEGREE or sp.binomial(size + abs(power) - 1, size - 1) > 10**6:
            raise too_long()
        above, below = pair if power > 0 else pair[::-1]
        return above ** abs(power), below ** abs(power)

    def reduced(self, polynomial: Any) -> Any:
        for relation in self.relations:
            polynomial %= relation
        return polynomial

    def expression(self, polynomial: Any) -> sp.Expr:
        return sp.Add(
            *(
                sp.Mul(
                    _rational(c),
                    *(g ** int(n) for g, n in zip(self.generators, ns, strict=True) if n),
                )
                for ns, c in polynomial.terms()
            )
        )


_fractions = lru_cache(maxsize=512)(_Fractions)


def _rational(number: Any) -> sp.Rational:
    return sp.Rational(int(number.p), int(number.q))


@lru_cache(maxsize=16384)
def factors(expr: sp.Expr) -> Factored:
    """The irreducible factors. A radicand keeps its sign, so that it cancels against its root."""
    if expr.is_Rational:
        return Factored(expr, MappingProxyType({}))
    field = _fractions(_generators(expr))
    above, below = map(field.reduced, field.fraction(expr))
    if above.is_zero():
        return factors(sp.S.Zero)
    if below.is_zero():
        raise NoClosedForm("it divides by zero")
    if len(above) > MAX_MONOMIALS:
        raise too_long()
    number = sp.S.One
    powers: dict[sp.Expr, sp.Rational] = defaultdict(lambda: sp.S.Zero)
    for polynomial, side in (above, 1), (below, -1):
        content, parts = polynomial.factor()
        number *= _rational(content) ** side
        for part, times in parts:
            base, exponent = field.expression(part), sp.Integer(side * int(times))
            if isinstance(base, sp.Abs):  # |f|ⁿ is |f| or 1, times an even power of f
                inner, even = factors(base.args[0]), exponent - exponent % 2
                number, exponent = number * inner.number**even, exponent - even
                for other, power in inner.powers.items():
                    powers[other] += power * even
            elif is_root(base):
                base, exponent = base.base, exponent * base.exp
            powers[base] += exponent
    for base in [base for base, exponent in powers.items() if not exponent.is_Integer]:
        if base.is_Add and -base in powers and powers[-base].is_Integer:
            number *= (-1) ** powers[-base]
            powers[base] += powers.pop(-base)
    return Factored(number, MappingProxyType({b: e for b, e in powers.items() if e}))


@lru_cache(maxsize=16384)
def tidy(expr: sp.Expr) -> sp.Expr:
    """The expression as a product of its factors. It is 0 if the expression vanishes."""
    number, powers = factors(expr)
    return sp.Mul(number, *(base**exponent for base, exponent in powers.items()))


def oriented(expr: sp.Expr) -> tuple[int, sp.Expr]:
    """A sign and a tidy expression whose product is expr. The latter is the same for −expr."""
    expr = tidy(expr)
    return (-1, tidy(-expr)) if factors(expr).number < 0 else (1, expr)
