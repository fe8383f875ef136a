"""Searches in floats for places where a claim may fail. They only propose points."""

import random
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
import sympy as sp

from hdsym.checking.balls import Evaluation, Imprecise, Point, Undefined
from hdsym.checking.points import Domain, breaks
from hdsym.checking.zeros import JUMPS
from hdsym.errors import InvalidInput
from hdsym.numeric.features import features
from hdsym.numeric.kernel import Kernel
from hdsym.numeric.kits import ARRAYS
from hdsym.symbolic.special import x

SCANNED = 100_000  # values of one symbol
_NARROW = 0.05  # of a feature's distance from 0; the fixed points meet a wider one
_ROUNDS = 30
_NO_FLOATS = (InvalidInput, ArithmeticError, TypeError, ValueError, NotImplementedError)


class _Line:
    """The gap along one symbol, in floats, with the other symbols as parameters."""

    def __init__(self, gap: sp.Expr, symbol: sp.Symbol, domain: Domain) -> None:
        self.symbol, self.ends = symbol, domain.ranges[symbol][:2]
        self.others = {s: sp.Dummy(real=True) for s in domain.ranges if s != symbol}
        self.expr = gap.xreplace({**self.others, symbol: x})

    def _numbers(self, point: Point) -> tuple[float, float, dict[sp.Symbol, float]]:
        lower, upper = (float(end.xreplace(point)) for end in self.ends)
        return lower, upper, {name: float(point[s]) for s, name in self.others.items()}

    def _exact(self, value: float) -> sp.Expr:
        if self.symbol.is_integer:
            return sp.Integer(round(value))
        short = sp.Rational(value).limit_denominator(10**6)
        return short if abs(float(short) - value) <= 1e-15 * abs(value) else sp.Rational(value)

    def bumps(self, point: Point) -> list[list[sp.Expr]]:
        """Values across each narrow feature, the narrowest first and its centre first."""
        found: list[tuple[float, float]] = []
        for part in _smooth_parts(self.expr):
            with suppress(*_NO_FLOATS):
                found += features(part, *self._numbers(point))
        narrow = sorted((width, at) for at, width in found if width < _NARROW * abs(at))
        steps = (0, 0.5, -0.5, 1, -1, 3, -3)
        return [[self._exact(at + k * width) for k in steps] for width, at in narrow[:5]]

    def dips(self, point: Point) -> list[list[sp.Expr]]:
        """The lowest few local minima of a fine scan, each with its two neighbours."""
        with suppress(*_NO_FLOATS), np.errstate(all="ignore"):
            lower, upper, values = self._numbers(point)
            reach = SCANNED / 2 if self.symbol.is_integer else 1000
            if self.symbol.is_integer or upper - lower == np.inf:
                centre = np.clip(0, lower, upper)
                lower, upper = max(lower, centre - reach), min(upper, centre + reach)
            grid = np.linspace(lower, upper, SCANNED + 1)
            grid = np.unique(grid.round()) if self.symbol.is_integer else grid
            kernel = Kernel([x, *values], [self.expr]).on(ARRAYS)
            gap = kernel(grid, *values.values())[0] + 0 * grid
            inner = np.flatnonzero((gap[1:-1] < gap[:-2]) & (gap[1:-1] < gap[2:])) + 1
            best = inner[np.argsort(gap[inner], kind="stable")[:3]]
            return [[self._exact(grid[i + k]) for k in (0, -1, 1)] for i in best]
        return []


def _smooth_parts(expr: sp.Basic) -> Iterator[sp.Expr]:
    """The terms in x, taken apart wherever they hold a kink or a jump."""
    if expr.has(x) and not isinstance(expr, sp.Sum | sp.Product):
        if expr.is_Add or expr.has(*JUMPS, sp.Abs, sp.Max, sp.Min) or not isinstance(expr, sp.Expr):
            for arg in expr.args:
                yield from _smooth_parts(arg)
        else:
            yield expr


def suspects(gap: sp.Expr, domain: Domain, slopes: dict[sp.Symbol, sp.Expr]) -> Iterator[Point]:
    """Points on narrow bumps and, given the `slopes` of an inequality, in its deepest dips."""
    rng = random.Random(2)
    point = next(filter(None, (domain.draw(rng, tame=True) for _ in range(10))), None)
    lines = [_Line(gap, symbol, domain) for symbol in domain.ranges]
    for sweep in range(_ROUNDS if point else 0):  # a bump in several symbols is neared by turns
        start = point = dict(point or {})
        for line in lines:
            symbol, bumps = line.symbol, line.bumps(point)
            for values in bumps + (line.dips(point) if slopes else []) if not sweep else ():
                values = values + breaks(symbol, point, values, [slopes.get(symbol, sp.S.One)])
                yield from filter(domain.contains, ({**point, symbol: v} for v in values))
            if bumps and domain.contains(moved := {**point, symbol: bumps[0][0]}):
                point = moved
        if point == start or len(lines) == 1:
            return
        yield point


def lowest(gap: sp.Expr, domain: Domain) -> Iterator[Point]:
    """Where a descent in all symbols at once ends: a dip that no line of points may cross."""
    from scipy.optimize import minimize

    def exact(values: Iterable[float]) -> Point:
        return dict(zip(domain.ranges, (sp.Rational(float(v)) for v in values), strict=True))

    def height(values: Iterable[float]) -> float:
        with suppress(Undefined, Imprecise):
            if domain.contains(point := exact(values)):
                return max(-1e300, min(1e300, float(Evaluation(point, 120)(gap).mid.real)))
        return 1e300

    rng = random.Random(1)
    draws = filter(None, (domain.draw(rng, tame=True) for _ in range(10)))
    starts = [[float(v) for v in point.values()] for point in draws]
    if starts := [start for start in starts if max(map(abs, start)) < 1e100]:
        options = {"maxfev": min(400, 100 * len(domain.ranges)), "xatol": 1e-9, "fatol": 1e300}
        found = minimize(height, min(starts, key=height), method="Nelder-Mead", options=options)
        yield from filter(domain.contains, [exact(found.x)])
