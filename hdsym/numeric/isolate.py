"""Every point of an interval at which a smooth formula changes sign, or an error.

A polynomial's roots are isolated by python-flint. For any other formula the interval is cut into
cells, until enclosures show of each that the formula keeps its sign there, or is monotone.
sympy is used once for each formula, whatever values its parameters take.
"""

import operator
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, lru_cache, reduce
from typing import Any

import sympy as sp
from flint import arb, fmpq, fmpq_poly

from hdsym.errors import AccuracyError
from hdsym.symbolic import enclosures
from hdsym.symbolic.enclosures import INF, ONE, ZERO, Enclosure, NoEnclosure, Span
from hdsym.symbolic.nodes import ScaledPhi
from hdsym.symbolic.special import Phi, phi, x

BITS = 192  # the precision that a caller must set
MAX_WORK = 250_000  # operations on spans in one search: about a second
_MAX_DEGREE = 120  # flint isolates the roots of such a polynomial within that time
_NEAREST, _FURTHEST = 2.0**-1022, 2**20000  # a cell at 0, and one at ∞, is cut no further
_FINEST = 2.0**-50  # nor is one whose ends are this close, relatively
_ROOT_BITS = 56  # of a root: a little more than a float holds
_WIDE = 16  # a ratio of a cell's ends, past which terms are compared by their growth


class Formula:
    """A formula in x and some parameters, with what is derived from it when first needed."""

    def __init__(self, expr: sp.Expr) -> None:
        self.expr = expr
        self.parameters = sorted(expr.free_symbols - {x}, key=str)
        self.cost = sum(1 for _ in sp.preorder_traversal(expr)) // 2 + 2
        self.is_polynomial = bool(expr.is_polynomial(x)) and _degree(expr) <= _MAX_DEGREE

    @cached_property
    def enclosure(self) -> Enclosure:
        try:
            return Enclosure([x, *self.parameters], [self.expr])
        except NoEnclosure as error:
            raise AccuracyError(
                "hdsym cannot bound a function in this expression, so a narrow peak could hide in "
                "it. Write it with the usual functions."
            ) from error

    @cached_property
    def slope(self) -> "Formula":
        slope = self.expr.diff(x).replace(sp.DiracDelta, lambda *_: sp.S.Zero)
        return formula(slope.replace(lambda e: e.is_Mul, _with_hazard))

    @cached_property
    def factors(self) -> list["Formula"]:
        """Simpler formulas, whose zeros include this one's."""
        top = _bases(sp.together(self.expr).as_numer_denom()[0])
        return [formula(_without_root(base)) for base in top]

    @cached_property
    def terms(self) -> list["Formula"]:
        return list(map(formula, sp.Add.make_args(self.expr)))

    @cached_property
    def log_slopes(self) -> list["Formula"]:
        """Two ways to write the slope of log|formula|."""
        powers = (factor.as_base_exp() for factor in sp.Mul.make_args(self.expr))
        slope = sp.Add(*((power * sp.log(base)).diff(x) for base, power in powers))
        slope = slope.replace(lambda e: e.is_Mul, _with_hazard)
        return [formula(slope), formula(sp.together(slope))]


formula = lru_cache(maxsize=8192)(Formula)


@lru_cache(maxsize=4096)
def _ratio(term: Formula, unit: Formula) -> Formula:
    return formula(sp.powsimp(term.expr / unit.expr, combine="exp"))


def _degree(e: sp.Expr) -> int:
    """At least the degree of a polynomial, without expanding it."""
    if e.is_Add or e.is_Mul:
        return (max if e.is_Add else sum)(map(_degree, e.args))  # type: ignore[operator]
    return int(e.exp) * _degree(e.base) if e.is_Pow and e.has(x) else int(e == x)


def _bases(product: sp.Expr) -> list[sp.Expr]:
    """The factors that can vanish, without their powers."""
    bases = [factor.as_base_exp()[0] for factor in sp.Mul.make_args(product)]
    return [base for base in bases if base.has(x) and not base.is_positive]


def _with_hazard(product: sp.Expr) -> sp.Expr:
    """With φ(z)/Φ(z) in a form whose bounds are tight where both vanish."""
    for factor in product.args:
        if factor.is_Pow and factor.exp == -1 and isinstance(factor.base, Phi):
            (z,) = factor.base.args
            if phi(z) in product.args:
                hazard = phi(sp.Max(z, 0, evaluate=False)) / ScaledPhi(z)
                return sp.Mul(*(f for f in product.args if f not in (factor, phi(z))), hazard)
    return product


def _without_root(e: sp.Expr) -> sp.Expr:
    """For polynomials a, b and c, a² − b² c vanishes wherever a + b √c does."""
    roots = [p for p in e.atoms(sp.Pow) if p.has(x) and p.exp.is_Rational and p.exp.q == 2]
    if len({root.base for root in roots}) != 1:
        return e
    c, r = roots[0].base, sp.Dummy()
    linear = e.xreplace({root: c ** (root.exp.p // 2) * r for root in roots})
    if not (c.is_polynomial(x) and linear.is_polynomial(x, r) and linear.diff(r, 2) == 0):
        return e
    return linear.xreplace({r: 0}) ** 2 - linear.diff(r) ** 2 * c


def _sign(values: Span) -> int:
    """1 if no value is negative, −1 if none is positive, and else 0."""
    return 1 if values[0] >= 0 else -1 if values[1] <= 0 else 0


def _middle(a: arb, b: arb) -> arb:
    """A point between two ends. Where these differ in scale, it is midway in the exponent."""
    if a < 0 < b:
        return ZERO
    if b <= 0:
        return -_middle(-b, -a)
    if a < 1 < b and b > 4 * a:
        return ONE
    if a == 0 or b == INF:
        return (b * b / 2 if a == 0 else a * a * 2).mid()
    return ((a * b).sqrt() if b > 4 * a else (a + b) / 2).mid()


class Search:
    """Formulas on one interval, at given values of their parameters, within a budget of work."""

    def __init__(
        self, lower: float | arb, upper: float | arb, values: Mapping[sp.Symbol, float]
    ) -> None:
        self.interval: Span = arb(lower), arb(upper)
        self.values = {symbol: arb(value) for symbol, value in values.items()}
        self.work = 0

    def _spend(self, work: int) -> None:
        self.work += work
        if self.work > MAX_WORK:
            raise AccuracyError(
                "hdsym cannot locate all the peaks and steps of this expression: they are too "
                "many, or its terms cancel too closely. Simplify it, or limit it with Piecewise."
            )

    def at(self, f: Formula, point: arb) -> arb:
        self._spend(f.cost // 3 + 1)
        return f.enclosure.at(point, *(self.values[p] for p in f.parameters))[0]

    def over(self, f: Formula, cell: Span) -> Span:
        self._spend(f.cost)
        return f.enclosure.over(cell, *((self.values[p],) * 2 for p in f.parameters))[0]

    def zeros(self, f: Formula, is_dull: Callable[[Span], bool]) -> list[arb]:
        """The points inside the interval at which f changes sign, and perhaps where it touches 0.

        In a cell that `is_dull`, at most one is sought.
        """
        lower, upper = self.interval
        found: list[arb] = []
        for factor in [f] if f.is_polynomial else f.factors:
            found += self._roots(factor) if factor.is_polynomial else self._changes(factor, is_dull)
        return sorted(root for root in found if lower < root < upper)

    def _roots(self, f: Formula) -> list[arb]:
        polynomial = self._polynomial(f.expr)
        if polynomial.degree() == 1:
            return [arb(-polynomial[0] / polynomial[1]).mid()]
        self._spend(polynomial.degree() ** 2)
        roots: Any = polynomial.complex_roots()
        return [root.real.mid() for root, _ in roots if root.imag.is_zero()]

    def _polynomial(self, e: sp.Expr) -> fmpq_poly:
        if e == x:
            return fmpq_poly([0, 1])
        if e.is_Rational:
            return fmpq_poly([fmpq(int(e.p), int(e.q))])
        if e.is_Add or e.is_Mul:
            return reduce(operator.add if e.is_Add else operator.mul, map(self._polynomial, e.args))
        if e.is_Pow and e.has(x):
            return self._polynomial(e.base) ** int(e.exp)
        value = self.at(formula(e), ZERO)
        return fmpq_poly([value.mid().fmpq() if value.is_finite() else 0])

    def _changes(self, f: Formula, is_dull: Callable[[Span], bool]) -> Iterator[arb]:
        cells, before = [self.interval], 0  # the sign just left of the next cell, 0 if unknown
        while cells:
            a, b = cell = cells.pop()
            sides = self._sides(f, cell, is_dull)
            if sides is None:
                if not self._is_last(cell):
                    middle = _middle(a, b)
                    cells += [(middle, b), (a, middle)]
                    continue
                sides = 0, 0
            if a > self.interval[0] and before * sides[0] <= 0 and self.at(f, a).contains(0):
                yield a
            if sides[0] * sides[1] < 0:
                yield self._bisect(f, a, b, sides[0])
            before = sides[1]

    def _sides(
        self, f: Formula, cell: Span, is_dull: Callable[[Span], bool]
    ) -> tuple[int, int] | None:
        """The signs of f at both ends of a cell, if they tell all that matters inside it."""
        if sign := self._sign_over(f, cell):
            return sign, sign
        a, b = cell
        ends = [self.at(f, end) if end.is_finite() else arb.nan() for end in cell]
        left, right = ((value > 0) - (value < 0) for value in ends)
        slopes = self.over(f.slope, cell)
        rising = _sign(slopes) or self._sign_by_growth(f.slope, cell)
        if rising and (left == rising or right == -rising):  # it moves away from 0
            return (rising,) * 2 if left == rising else (-rising,) * 2
        if rising and ends[0].is_finite() and ends[1].is_finite():
            return left, right
        if left * right > 0:  # the mean value theorem, which terms that cancel blur less
            centre = ((a + b) / 2).mid()
            change = enclosures.multiply(slopes, enclosures.span((a - centre).union(b - centre)))
            if _sign(enclosures.add(enclosures.span(self.at(f, centre)), change)):
                return left, right
        return (left, right) if is_dull(cell) else None

    def _sign_over(self, f: Formula, cell: Span) -> int:
        return _sign(self.over(f, cell)) or self._sign_by_growth(f, cell)

    def _sign_by_growth(self, f: Formula, cell: Span) -> int:
        """The sign of a sum on a wide cell, from the ratio of each term to the greatest."""
        near, far = enclosures.magnitude(cell)
        if not (near >= 1 and far > _WIDE * near and f.expr.is_Add):
            return 0
        start = near * _sign(cell)
        unit = max(f.terms, key=lambda term: abs(self.at(term, start)).mid())
        if not (sign := _sign(self.over(unit, cell))):
            return 0
        ratios = (self.tightly(_ratio(term, unit), cell, start) for term in f.terms)
        return sign * _sign(reduce(enclosures.add, ratios))

    def tightly(self, product: Formula, cell: Span, start: arb) -> Span:
        """Bounds on a product: by its first value, if its size moves one way from there."""
        low, high = self.over(product, cell)
        first = self.at(product, start)
        if product.expr.is_Mul and first.is_finite() and _sign((low, high)):
            trend = next(filter(None, (_sign(self.over(s, cell)) for s in product.log_slopes)), 0)
            trend *= _sign(cell) * _sign((low, high))
            low = max(low, first.lower()) if trend > 0 else low
            high = min(high, first.upper()) if trend < 0 else high
        return low, high

    def _is_last(self, cell: Span) -> bool:
        """Whether a cell is too small to cut, and lies at an end or at 0. Elsewhere, refuse."""
        near, far = enclosures.magnitude(cell)
        if near > _FURTHEST:
            self._spend(MAX_WORK)
        if far > _NEAREST and cell[1] - cell[0] > _FINEST * near:
            return False
        ends = [end for end in self.interval if end.is_finite()]
        if far > _NEAREST and not any(abs(near - abs(end)) <= 8 * _FINEST * near for end in ends):
            self._spend(MAX_WORK)
        return True

    def _bisect(self, f: Formula, a: arb, b: arb, left: int) -> arb:
        """The root in a cell at whose ends f has opposite signs."""
        while b - a > 2.0**-_ROOT_BITS * abs(a) + _NEAREST:
            middle = _middle(a, b)
            value = self.at(f, middle)
            if value.contains(0):
                return middle
            a, b = (middle, b) if left * value > 0 else (a, middle)
        return a
