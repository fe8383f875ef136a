"""The leading term of a formula towards an end of a piece, however far out it takes over.

It is derived by rules from the formula's tree, so no value at a fixed place enters. Each end is
first moved to t → ∞.
"""

from collections.abc import Mapping
from contextlib import suppress
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import sympy as sp
from flint import arb

from hdsym.errors import AccuracyError
from hdsym.symbolic.enclosures import INF, ONE, Enclosure, NoEnclosure, ball
from hdsym.symbolic.huge_powers import exponential
from hdsym.symbolic.nodes import plain
from hdsym.symbolic.pieces import Oracle
from hdsym.symbolic.precision import precision
from hdsym.symbolic.special import Phi, phi, x

T = sp.Dummy("t", positive=True)
_SCALES = T, sp.log(T), sp.log(sp.log(T)), sp.log(sp.log(sp.log(T)))
_NONE = (sp.S.Zero,) * len(_SCALES)
_LOG = (sp.S.Zero, sp.S.One, *_NONE[2:])
_BITS = 128
_MAX_SUMS = 400  # that one formula may need, with all that is tried where terms cancel
_SAMPLES = 200  # of an oscillating coefficient, in search of its two signs
_CHECKS = (30, 300), (3000, 40000)  # log₁₀ t and bits, at one of which sympy's series must agree

_REWRITTEN = {
    phi: lambda z: sp.exp(-(z**2) / 2) / sp.sqrt(2 * sp.pi),
    sp.erfc: lambda z: 2 * Phi(-sp.sqrt(2) * z),
    sp.tan: lambda z: sp.sin(z) / sp.cos(z),
    sp.atanh: lambda z: (sp.log(1 + z) - sp.log(1 - z)) / 2,
}
# A function of a large z with the sign s, exactly, in terms that show how it nears its limit.
_FAR_OUT = {
    sp.cosh: lambda z, s: (sp.exp(z) + sp.exp(-z)) / 2,
    sp.sinh: lambda z, s: (sp.exp(z) - sp.exp(-z)) / 2,
    sp.tanh: lambda z, s: s * (1 - 2 / (1 + sp.exp(2 * s * z))),
    sp.atan: lambda z, s: s * sp.pi / 2 - sp.atan(1 / z),
    sp.asinh: lambda z, s: s * sp.log(s * z + sp.sqrt(z * z + 1)),
    sp.erf: lambda z, s: s * (1 - 2 * Phi(-s * sp.sqrt(2) * z)),
    sp.LambertW: lambda z, s: sp.log(z) - sp.log(sp.LambertW(z)),
    Phi: lambda z, s: 1 - Phi(-z) if s > 0 else Phi(z),
}


class Term(NamedTuple):
    """coefficient · exp(exponent) · t^p₀ (log t)^p₁ (log log t)^p₂ ..., for the `powers` p.

    The exponent is 0, or outgrows log t. A coefficient that holds t is bounded and oscillates.
    """

    coefficient: sp.Expr
    exponent: sp.Expr = sp.S.Zero
    powers: tuple[sp.Expr, ...] = _NONE


def _unknown() -> AccuracyError:
    return AccuracyError(
        "hdsym cannot establish how this expression behaves towards an end of its range, so its "
        "integral may diverge. Write it without terms that cancel there."
    )


def enclosed(expr: sp.Expr, table: Mapping[sp.Symbol, sp.Expr] | None = None) -> arb:
    """A ball that holds a formula's value at exact values of its symbols. It may be nan."""
    table = table or {}
    with precision(_BITS), suppress(NoEnclosure):
        return Enclosure(list(table), [expr]).at(*map(ball, table.values()))[0]
    return arb.nan()


class Asymptotics:
    """Leading terms, with the signs of parameters that an oracle gives."""

    def __init__(self, oracle: Oracle) -> None:
        self.oracle, self.sums = oracle, 0
        self.known: dict[sp.Expr, Term] = {}

    def towards(self, expr: sp.Expr, end: sp.Expr, side: int) -> Term:
        """At an upper (`side` 1) or lower (−1) end. t is |x|, or the inverse distance from it."""
        moved = plain(expr).xreplace({x: side * T if end.is_infinite else end - side / T})
        return self.lead(moved)

    def lead(self, e: sp.Expr) -> Term:
        if e not in self.known:
            self.known[e] = self._lead(e)
        return self.known[e]

    def trend(self, term: Term, powers: tuple = _NONE) -> int:
        """Whether the term's size outgrows these powers (1), falls behind (−1) or keeps pace."""
        if term.exponent != 0:
            return self._steady_sign(self.lead(term.exponent).coefficient)
        gaps = (own - other for own, other in zip(term.powers, powers, strict=True))
        return next(filter(None, (self.oracle.sign(gap, "strict") for gap in gaps)), 0)

    def signs(self, coefficient: sp.Expr) -> set[int]:
        """The signs that a coefficient keeps coming back to."""
        if not coefficient.has(T):
            return {self.oracle.sign(coefficient, "strict")} - {0}
        with precision(_BITS):
            enclosure = self._enclosure(coefficient)
            low, high = enclosure.over((ONE, INF))[0]
            values = (enclosure.at(arb(2.1) ** k)[0] for k in range(-_SAMPLES, _SAMPLES))
            seen = {(value > 0) - (value < 0) for value in values} - {0}
        if seen != {sign for sign, reached in ((-1, low < 0), (1, high > 0)) if reached}:
            raise _unknown()
        return seen

    def _enclosure(self, e: sp.Expr) -> Enclosure:
        try:
            return Enclosure([T], [e.xreplace(self.oracle.witness)])
        except NoEnclosure:
            raise _unknown() from None

    def _steady_sign(self, coefficient: sp.Expr) -> int:
        """The sign of a coefficient that stays clear of 0."""
        if not coefficient.has(T):
            sign = self.oracle.sign(coefficient, "strict")
        else:
            with precision(_BITS):
                low, high = self._enclosure(coefficient).over((ONE, INF))[0]
            sign = (low > 0) - (high < 0)
        if not sign:
            raise _unknown()
        return sign

    def _is_zero(self, coefficient: sp.Expr) -> bool:
        if coefficient.has(T):
            return bool(coefficient == 0)
        if not coefficient.free_symbols and enclosed(coefficient) != 0:
            return False
        return not coefficient.is_nonzero and self.oracle.sign(coefficient, "strict") == 0

    def _lead(self, e: sp.Expr) -> Term:
        if not e.has(T):
            return Term(e)
        if e in _SCALES:
            return Term(sp.S.One, powers=tuple(sp.S(int(e == scale)) for scale in _SCALES))
        if e.is_Add:
            return self._sum(e)
        if e.is_Mul:
            return self._product(*map(self.lead, e.args))
        if e.is_Pow and e.exp.has(T):
            return self._exp(e.exp * sp.log(e.base))
        if e.is_Pow:
            return self._power(self.lead(e.base), e.exp)
        if e.func in _REWRITTEN:
            return self.lead(_REWRITTEN[e.func](*e.args))
        if e.func is sp.exp:
            return self._exp(e.args[0])
        if not (e.is_Function and len(e.args) == 1):
            raise _unknown()
        return self._log(e.args[0]) if e.func is sp.log else self._function(e)

    def _power(self, base: Term, power: sp.Expr) -> Term:
        if base.coefficient.has(T) and not power.is_positive:
            self._steady_sign(base.coefficient)
        if base.exponent != 0 and self._is_zero(power):
            return Term(sp.S.One)
        powers = tuple(own * power for own in base.powers)
        return Term(base.coefficient**power, base.exponent * power, powers)

    def _product(self, *factors: Term) -> Term:
        exponents = [factor.exponent for factor in factors if factor.exponent != 0]
        if len(exponents) > 1:  # they may cancel
            joined = self._exp(sp.Add(*exponents))
            return self._product(joined, *(f._replace(exponent=sp.S.Zero) for f in factors))
        coefficients, _, powers = zip(*factors, strict=True)
        return Term(
            sp.Mul(*coefficients), sp.Add(*exponents), tuple(map(sum, zip(*powers, strict=True)))
        )

    def _exp(self, z: sp.Expr) -> Term:
        term = self.lead(z)
        if self._is_zero(term.coefficient) or self.trend(term) < 0:
            return Term(sp.S.One)
        if self.trend(term) == 0:
            return Term(exponential(term.coefficient))
        if self.trend(term, _LOG) > 0:
            return Term(sp.S.One, z)
        for scale, logarithm in pairwise(_SCALES):
            if term == self.lead(logarithm)._replace(coefficient=term.coefficient):
                self._steady_sign(term.coefficient)
                rest = self._exp(z - term.coefficient * logarithm)
                return self._product(self._power(self.lead(scale), term.coefficient), rest)
        raise _unknown()

    def _log(self, z: sp.Expr) -> Term:
        term = self.lead(z)
        self._steady_sign(term.coefficient)
        if term.exponent != 0:
            return self.lead(term.exponent)
        for i, power in enumerate(term.powers):
            if not self._is_zero(power):
                if i + 1 == len(_SCALES):
                    raise _unknown()
                return self.lead(_SCALES[i + 1])._replace(coefficient=power)
        if self._is_zero(term.coefficient - 1):
            return self.lead(z - 1)
        return Term(sp.log(term.coefficient))

    def _function(self, e: sp.Expr) -> Term:
        (z,), term = e.args, self.lead(e.args[0])
        trend = -1 if self._is_zero(term.coefficient) else self.trend(term)
        if trend > 0 and e.func in (sp.sin, sp.cos):
            return Term(e)
        if trend and e.func is sp.LambertW:
            return self.lead(sp.log(z) if trend > 0 else z)
        if trend > 0 and e.func in _FAR_OUT:
            sign = self._steady_sign(term.coefficient)
            lower_tail = e.func is Phi and sign < 0
            return self.lead(-phi(z) / z if lower_tail else _FAR_OUT[e.func](z, sign))
        limit = term.coefficient if trend == 0 else sp.S.Zero
        value = e.func(limit)
        if trend > 0 or value.has(sp.zoo, sp.nan, sp.oo, -sp.oo):
            raise _unknown()
        if not self._is_zero(value):
            return Term(value)
        slope = e.func(x).diff(x).xreplace({x: limit})
        if not slope.is_finite or self._is_zero(slope):
            return self._by_series(e)
        return self._product(Term(slope), self.lead(z - limit))

    def _sum(self, e: sp.Expr) -> Term:
        self.sums += 1
        if self.sums > _MAX_SUMS:
            raise _unknown()

        def larger(first: Term, second: Term) -> Term:
            unit = first._replace(coefficient=sp.S.One)
            ratio = self._product(second, self._power(unit, sp.S.NegativeOne))
            if trend := self.trend(ratio):
                return second if trend > 0 else first
            return first._replace(coefficient=first.coefficient + ratio.coefficient)

        terms = [term for term in map(self.lead, e.args) if not self._is_zero(term.coefficient)]
        total = reduce(larger, terms) if terms else Term(sp.S.Zero)
        if not terms or not self._is_zero(total.coefficient):
            return total
        has_parameters = e.free_symbols != {T}
        if has_parameters and not e.is_rational_function(T):  # a fraction cancels for all values
            return self.lead(self._pinned(e))
        opened = e.replace(lambda node: node.func in {*_FAR_OUT, *_REWRITTEN}, self._opened)
        top, bottom = sp.together(sp.expand_log(opened)).as_numer_denom()
        top = sp.expand(top, power_exp=False)
        if e in (top, top / bottom):
            return self.lead(self._pinned(e)) if has_parameters else self._by_series(e)
        return self._product(self.lead(top), self._power(self.lead(bottom), sp.S.NegativeOne))

    def _opened(self, e: sp.Expr) -> sp.Expr:
        if e.func in _REWRITTEN:
            return _REWRITTEN[e.func](*e.args)
        term = self.lead(e.args[0])
        if self.trend(term) <= 0:
            return e
        return _FAR_OUT[e.func](e.args[0], self._steady_sign(term.coefficient))

    def _pinned(self, e: sp.Expr) -> sp.Expr:
        """The formula at the parameters' values, for which alone the result then holds."""
        for symbol in e.free_symbols - {T}:
            self.oracle.sign(symbol - self.oracle.witness[symbol], "strict")
        return e.xreplace(self.oracle.witness)

    def _by_series(self, e: sp.Expr) -> Term:
        """Where the leading terms cancel: by sympy's series, if enclosures confirm it."""
        e = self._pinned(e)
        try:
            found = e.xreplace({T: 1 / T}).as_leading_term(T).xreplace({T: 1 / T})
        except (sp.PoleError, NotImplementedError, ValueError):
            raise _unknown() from None
        for exponent, bits in _CHECKS if found not in (0, e) else ():
            with precision(bits):
                guess, value = (self._enclosure(f).at(arb(10) ** exponent)[0] for f in (found, e))
                confirmed = abs(guess / value - 1) < 0.01
            if confirmed:
                return self.lead(found)
        raise _unknown()
