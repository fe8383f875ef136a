"""Values at and near a removable singularity, such as that of log(sinh(x)/x) at 0.

There the expression is 0/0, and nearby its derivatives are differences that lose every digit. So
Taylor's series takes its place, as far out as the two agree to the last digit.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, reduce
from operator import add, mul
from typing import Any, NamedTuple

import flint
import numpy as np
import sympy as sp
from flint import arb, arb_series

from hdsym.numeric.kernel import Kernel
from hdsym.numeric.kits import Kit, multi
from hdsym.plain import stacked
from hdsym.symbolic.nodes import plain
from hdsym.symbolic.precision import precision
from hdsym.symbolic.special import Phi, x

_MORE_TERMS = 16  # beyond one for each digit: the series then covers 1/10 to 1/3 of its radius
_SPARE_TERMS = 24  # for those that divisions by a zero use up
_SPARE_DIGITS = 100  # for what cancels, in the coefficients and in the check
_OVERFLOW_DIGITS = 30  # mpmath has no largest number
_TRIES = 12  # of a radius, each a sixteenth of the last
_NATIVE = (sp.exp, sp.sin, sp.cos, sp.tan, sp.atan, sp.erf, sp.erfc)  # flint has their series


class Hole(NamedTuple):
    """A place where `expr`, which holds on that side (−1 or 1) of it, may be 0/0."""

    at: sp.Expr
    side: int
    expr: sp.Expr

    def is_undefined(self) -> bool:
        return bool(self.expr.xreplace({x: self.at}).expand().has(sp.nan, sp.zoo))


def tangent(hole: Hole) -> tuple[sp.Expr, sp.Expr] | None:
    """The exact value and slope at a 0/0, by l'Hôpital's rule, or None if that does not apply.

    sympy's limit and series can run for ever on these when they hold parameters.
    """
    if not hole.is_undefined():
        return None
    try:
        value, slope = _line(plain(hole.expr).xreplace({x: hole.at + x}))
    except NotImplementedError:
        return None
    found = sp.cancel(value), sp.cancel(slope)
    return None if sp.Tuple(*found).has(sp.nan, sp.zoo, sp.oo, -sp.oo) else found


def _line(e: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """The value and the slope at x = 0."""
    if not Hole(sp.S.Zero, 1, e).is_undefined():
        return e.subs(x, 0), e.diff(x).subs(x, 0)
    if not (e.is_Pow and e.exp.is_negative):
        with suppress(NotImplementedError):  # the chain rule, if each part has a limit
            simpler = e.func(*(value + slope * x for value, slope in map(_line, e.args)))
            if not Hole(sp.S.Zero, 1, simpler).is_undefined():
                return _line(simpler)
    (m, a, b), (n, c, d) = map(_first_terms, sp.together(e).as_numer_denom())
    if m < n:
        raise NotImplementedError
    zeros = [sp.S.Zero] * (m - n)
    value, slope, *_ = *zeros, a / c, (b * c - a * d) / c**2
    return value, slope


def _first_terms(e: sp.Expr) -> tuple[int, sp.Expr, sp.Expr]:
    """n, a and b with e = xⁿ(a + b x + …), for an e that is smooth at 0."""
    for n in range(_SPARE_TERMS):
        first, e = sp.expand(e.subs(x, 0)), e.diff(x) / (n + 1)
        if first.has(sp.nan, sp.zoo):
            break
        if first != 0:
            return n, first, e.subs(x, 0)
    raise NotImplementedError


class _Polynomial(NamedTuple):
    """Σ coefficients[k]·tᵏ with t = (u − centre)/reach, for t from 0 to 1."""

    centre: Any
    reach: Any
    coefficients: list


class Filled:
    """A kernel of x and parameters, with its holes filled.

    Its outputs are derivatives of the holes' expressions, of the given `orders`.
    """

    def __init__(self, kernel: Kernel, holes: Sequence[Hole], orders: Sequence[int]) -> None:
        self.kernel, self.holes, self.orders = kernel, holes, orders

    def __call__(self, kit: Kit, u: Any, numbers: Sequence, bounds: bool = False) -> list:
        """The outputs as arrays, and with `bounds` their errors in units of `kit.eps`."""
        kit, count = kit.array, len(self.orders)
        u = np.asarray(u, kit.dtype)
        if np.ndarray in map(type, numbers):
            u = np.broadcast_arrays(u, *numbers)[0]
        with np.errstate(all="ignore"):
            results = self.kernel.on(kit, bounds=bounds)(u[()], *numbers)
        table = stacked(results, u.shape, kit.dtype)
        rows = [table[i, ...] for i in range(len(table))]
        if kit.tiny and not self.holes and not math.isnan(np.add.reduce(table[:count], None)):
            return rows
        polynomials = _polynomials(self, kit, tuple(numbers)) if self.holes else []
        for output, (centre, reach, coefficients) in polynomials:
            t = np.asarray((u - centre) / reach)
            near = (t >= 0) & (t <= 1)
            if not near.any():
                continue
            t = t[near]
            rows[output][near] = np.polyval(coefficients[::-1], t)
            if bounds:  # the rounding of each term, then that of u and of the centre
                sizes = np.array([abs(c) for c in coefficients[::-1]], kit.dtype)
                slope = np.polyval(np.polyder(sizes), t)
                moved = t + (abs(u[near]) + abs(centre)) / abs(reach)
                rows[count + output][near] = 4 * (np.polyval(sizes, t) + slope * moved)
        if kit.tiny and (lost := self._overflows(rows[:count]) & np.isfinite(u)).any():
            fine = multi(_OVERFLOW_DIGITS)
            own = [fine.number(v[lost] if np.ndim(v) else v) for v in numbers]
            at = fine.number(u[lost])
            for row, again in zip(rows, self(fine, at, own, bounds), strict=True):
                row[lost] = again
        return rows

    def _overflows(self, rows: list) -> Any:
        """exp(u)/(exp(u) + 2) and log(sinh(u)/u) overflow where their values are plain."""
        total = sum(map(abs, rows))
        return ~np.isfinite(total) if self.holes else np.isnan(total)


@lru_cache(maxsize=256)
def _polynomials(filled: Filled, kit: Kit, numbers: tuple) -> list[tuple[int, _Polynomial]]:
    """For each output and each hole that is removable, the polynomial that stands in there."""
    fine, terms = multi(2 * kit.digits + _SPARE_DIGITS), kit.digits + _MORE_TERMS
    values = [fine.number(number) for number in numbers]
    parameters, direct = filled.kernel.arguments[1:], filled.kernel.on(fine)
    table = dict(zip(parameters, map(_rational, values), strict=True))
    found = []
    for at, side, expr in filled.holes:
        centre = fine.number(at.xreplace(table))
        series = taylor(expr.xreplace(table), at.xreplace(table), side, terms, fine)
        for output, order in enumerate(filled.orders if series else ()):
            own = series
            for _ in range(order):
                own = [side * k * c for k, c in enumerate(own)][1:]
            radius = _radius(own, fine.number(kit.eps))
            for _ in range(_TRIES):
                scaled = [c * radius**k for k, c in enumerate(own)]
                miss = direct(centre + side * radius, *values)[output] - sum(scaled)
                if abs(miss) <= kit.eps * abs(sum(scaled)):
                    reach, scaled = kit.number(side * radius), list(map(kit.number, scaled))
                    found.append((output, _Polynomial(kit.number(centre), reach, scaled)))
                    break
                radius /= 16
    return found


def _rational(value: Any) -> sp.Rational:
    sign, mantissa, exponent, _ = value._mpf_
    return (-1) ** sign * int(mantissa) * sp.S(2) ** exponent


def _radius(coefficients: list, eps: Any) -> Any:
    """How far out the last terms of a series are lost in the rounding of the first."""
    (first, size), *rest = [(k, abs(c)) for k, c in enumerate(coefficients) if c] or [(0, 0)]
    last = [(k, c) for k, c in rest if 2 * k > len(coefficients)][-2:]
    return min(((eps * size / c) ** (1 / (k - first)) for k, c in last), default=eps / eps)


def taylor(expr: sp.Expr, at: sp.Expr, side: int, terms: int, kit: Kit) -> list:
    """The first coefficients of expr(at + side·t) in a small t > 0. Empty if it has no series."""
    with precision(4 * kit.digits):
        cap, flint.ctx.cap = flint.ctx.cap, terms + _SPARE_TERMS
        try:
            lowest, series = _laurent(plain(expr).xreplace({x: at + side * x}), kit.digits)
            balls = [arb(0)] * lowest + [series[k] for k in range(series.prec)]
            if lowest < 0 or not all(ball.is_finite() for ball in balls):
                return []
            texts = [0 if 0 in ball else ball.mid().str(kit.digits, radius=False) for ball in balls]
        except (NotImplementedError, ValueError, ZeroDivisionError):  # a branch point, or a pole
            return []
        finally:
            flint.ctx.cap = cap
    return [kit.number(text) for text in texts[:terms]]


def _laurent(e: sp.Expr, digits: int) -> tuple[int, arb_series]:
    """n and a series s with e = xⁿ·s(x), in which s(0) is not 0."""

    def whole(part: sp.Expr) -> arb_series:
        return _shifted(*_laurent(part, digits))

    if not e.has(x):
        value = arb(str(e.evalf(digits + 10)))
        return 0, arb_series([value * arb(1, arb(10) ** -digits)])
    if e == x:
        return 1, arb_series([1])
    if e.is_Mul or e.is_Add:
        powers, parts = zip(*(_laurent(arg, digits) for arg in e.args), strict=True)
        if e.is_Mul:
            return sum(powers), reduce(mul, parts)
        terms = (_shifted(n - min(powers), s) for n, s in zip(powers, parts, strict=True))
        return _leading(min(powers), reduce(add, terms))
    if e.is_Pow and e.exp.is_Rational:
        n, series = _laurent(e.base, digits)
        if not (n * e.exp).is_Integer:
            raise NotImplementedError
        root = series if e.exp.is_Integer else (series.log() / e.exp.q).exp()
        return int(n * e.exp), (root if e.exp > 0 else 1 / root) ** abs(e.exp.p)
    if e.is_Pow:
        return _leading(0, (whole(e.exp) * whole(sp.log(e.base))).exp())
    if isinstance(e, sp.log):  # n·log x is left out: unless it cancels, the check in numbers fails
        return _leading(0, _laurent(e.args[0], digits)[1].log())
    if isinstance(e, _NATIVE):
        return _leading(0, getattr(whole(e.args[0]), type(e).__name__)())
    target = sp.erf if isinstance(e, Phi) else sp.log if e.func in (sp.asinh, sp.atanh) else sp.exp
    if (rewritten := e.rewrite(target, deep=False)) == e:
        raise NotImplementedError
    return _laurent(rewritten, digits)


def _shifted(n: int, series: arb_series) -> arb_series:
    if n < 0:
        raise NotImplementedError
    return arb_series([0] * n + series.coeffs(), prec=series.prec + n)


def _leading(n: int, series: arb_series) -> tuple[int, arb_series]:
    """Take out the first coefficients that cannot be told from 0."""
    zeros = next((k for k in range(series.prec) if 0 not in series[k]), 0)
    return n + zeros, arb_series(series.coeffs()[zeros:], prec=series.prec - zeros)
