"""Interval arithmetic: strict bounds on a real formula over a whole cell, which may be infinite."""

from functools import lru_cache, reduce
from typing import Any

import mpmath
import sympy as sp
from mpmath import libmp as mp
from mpmath.libmp import libmpi as iv

from hdsym.errors import HdsymError
from hdsym.symbolic.sign_forms import EXPONENTIAL
from hdsym.symbolic.special import Phi, phi, x

MAX_WORK = 120_000  # interval operations, about a second

Range = tuple[Any, Any]  # two raw mpmath numbers: their functions take the precision, and no state
BITS = 200
LINE, ONE = (mp.fninf, mp.finf), (mp.fone, mp.fone)
_FAR = mp.from_int(10**18)  # past this, exp and sin are bounded and not evaluated
_SPECIAL = mpmath.MPContext()
_SPECIAL.prec = BITS + 160  # a tail at 10¹⁸ magnifies rounding by 2¹²⁰


class Undecided(HdsymError):
    """The sign was neither proved nor refuted."""


def _clip(value: Any, low: Any, high: Any) -> Any:
    return low if mp.mpf_lt(value, low) else high if mp.mpf_gt(value, high) else value


def _reciprocal(r: Range) -> Range:
    low, high = map(mp.mpf_sign, r)
    if low < 0 < high or low == high == 0:
        return LINE
    return (
        mp.mpf_div(mp.fone, r[1], BITS, "f") if high else mp.fninf,
        mp.mpf_div(mp.fone, r[0], BITS, "c") if low else mp.finf,
    )


def _exp(r: Range) -> Range:
    near = mp.mpf_neg(_FAR)
    low, high = iv.mpi_exp([_clip(end, near, _FAR) for end in r], BITS)
    return mp.fzero if mp.mpf_lt(r[0], near) else low, mp.finf if mp.mpf_gt(r[1], _FAR) else high


def _log(r: Range) -> Range:
    if mp.mpf_sign(r[1]) < 0:
        raise Undecided("it is not real everywhere")
    return iv.mpi_log((_clip(r[0], mp.fzero, mp.finf), r[1]), BITS) if r[1] != mp.fzero else LINE


def _rising(name: str, r: Range, least: Any, most: Any) -> Range:
    """The range of a rising function of mpmath, widened far past its rounding error."""
    near, pad = mp.mpf_neg(_FAR), mp.from_man_exp(1, -BITS)
    slack = iv.mpi_add(ONE, (mp.mpf_neg(pad), pad), BITS + 1)
    values = (getattr(_SPECIAL, name)(_SPECIAL.mpf(_clip(end, near, _FAR)))._mpf_ for end in r)
    low, high = (_clip(end, least, most) for end in iv.mpi_mul(tuple(values), slack, BITS))
    return least if mp.mpf_lt(r[0], near) else low, most if mp.mpf_gt(r[1], _FAR) else high


def _circular(r: Range) -> tuple[Range, Range]:
    far = any(mp.mpf_gt(mp.mpf_abs(end), _FAR) for end in r)
    return ((mp.fnone, mp.fone),) * 2 if far else iv.mpi_cos_sin(r, BITS)


def _cosh(r: Range) -> Range:
    low, high = (_exp((end, end)) for end in iv.mpi_abs(r))
    ends = [iv.mpi_shift(iv.mpi_add(e, _reciprocal(e), BITS), -1) for e in (low, high)]
    return _clip(ends[0][0], mp.fone, mp.finf), ends[1][1]


_RANGES = {
    sp.exp: _exp,
    sp.log: _log,
    sp.cosh: _cosh,
    sp.Abs: iv.mpi_abs,
    sp.cos: lambda r: _circular(r)[0],
    sp.sin: lambda r: _circular(r)[1],
    sp.tan: lambda r: iv.mpi_mul(_circular(r)[1], _reciprocal(_circular(r)[0]), BITS),
    sp.atan: lambda r: iv.mpi_atan(r, BITS),
    sp.sinh: lambda r: _rising("sinh", r, *LINE),
    sp.asinh: lambda r: _rising("asinh", r, *LINE),
    sp.tanh: lambda r: _rising("tanh", r, mp.fnone, mp.fone),
    sp.erf: lambda r: _rising("erf", r, mp.fnone, mp.fone),
    Phi: lambda r: _rising("ncdf", r, mp.fzero, mp.fone),
}
_REWRITES = {
    phi: EXPONENTIAL[phi],
    sp.erfc: lambda z: 2 * Phi(-sp.sqrt(2) * z),
    sp.atanh: lambda z: (sp.log(1 + z) - sp.log(1 - z)) / 2,
}


@lru_cache(maxsize=512)
def _scale(p: sp.Expr, q: sp.Expr, outwards: int) -> tuple[sp.Expr, sp.Expr]:
    """|x|^p·exp q on one side of zero, and the outward slope of its logarithm."""
    return (outwards * x) ** p * sp.exp(q), outwards * (p / x + q.diff(x))


class Bounds:
    """Ranges of formulas, with a count of the work that they took."""

    def __init__(self) -> None:
        self.work = 0
        self.ranges: dict[tuple[sp.Expr, Range], Range] = {}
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

    def range(self, e: sp.Expr, cell: Range = LINE) -> Range:
        """Bounds on e over the cell, and over all values of its other symbols."""
        key = (e, LINE if e.is_Atom and e != x else cell)
        if key not in self.ranges:
            self.spend(4 if e.is_Function else 1)
            self.ranges[key] = self._range(e, cell)
        return self.ranges[key]

    def _range(self, e: sp.Expr, cell: Range) -> Range:
        if e == x:
            return cell
        if e.is_Rational:
            return mp.from_rational(e.p, e.q, BITS, "f"), mp.from_rational(e.p, e.q, BITS, "c")
        if e is sp.pi or e is sp.E:
            return iv.mpi_pi(BITS) if e is sp.pi else _exp(ONE)
        if e.is_Symbol and e.is_real:
            return (
                mp.fzero if e.is_nonnegative else mp.fninf,
                mp.fzero if e.is_nonpositive else mp.finf,
            )
        if e.is_Add or e.is_Mul:
            join = iv.mpi_add if e.is_Add else iv.mpi_mul
            return reduce(lambda r, s: join(r, s, BITS), (self.range(a, cell) for a in e.args))
        if e.is_Pow and e.exp.is_Integer:
            power = iv.mpi_pow_int(self.range(e.base, cell), abs(int(e.exp)), BITS)
            return power if e.exp > 0 else _reciprocal(power)
        if e.is_Pow:
            self.spend(8)
            base = self.range(e.base, cell)
            if base == (mp.fzero, mp.fzero) and e.exp.is_positive:
                return base
            if mp.mpf_sign(base[0]) < 0 and not (e.exp.is_Rational or e.base.is_nonnegative):
                return LINE  # the exponent may be an odd number
            return _exp(iv.mpi_mul(_log(base), self.range(e.exp, cell), BITS))
        if e.func in _REWRITES:
            return self.range(_REWRITES[e.func](*e.args), cell)
        if e.func in _RANGES:
            self.spend(30 if e.func in (sp.erf, Phi) else 0)
            return _RANGES[e.func](self.range(e.args[0], cell))
        raise Undecided(f"{e} has no known real bounds")

    def cell(self, a: sp.Expr, b: sp.Expr) -> Range:
        return (
            mp.fninf if a.is_infinite else self.range(a)[0],
            mp.finf if b.is_infinite else self.range(b)[1],
        )

    def bound(self, e: sp.Expr, side: int) -> sp.Expr:
        """A rational just below (side 0) or above (side 1) a constant."""
        if e.is_Rational or e.is_infinite:
            return e
        end = self.range(e)[side]
        if end in LINE or abs(end[2]) > 10**4:
            raise Undecided(f"{e} is too large or too small")
        return sp.Rational(*mp.to_rational(end))

    def negative_at(self, e: sp.Expr, point: sp.Expr) -> bool:
        return mp.mpf_sign(self.range(e, self.range(point))[1]) < 0

    def dominated(self, e: sp.Expr, a: sp.Expr, b: sp.Expr) -> bool:
        """Whether the leading term shows that e ≥ 0 on a half-line that is clear of zero."""
        if not ((b is sp.oo and a.is_positive) or (a is -sp.oo and b.is_negative)):
            return False
        return mp.mpf_sign(self.growth(e, self.cell(a, b))[2][0]) >= 0

    def growth(self, e: sp.Expr, tail: Range) -> tuple[sp.Expr, sp.Expr, Range]:
        """p, q and bounds on e / (|x|^p·exp q) over a half-line, where plain bounds give ∞·0."""
        self.spend(5)
        zero = sp.S.Zero
        if e == x:
            return sp.S.One, zero, ONE if tail[1] == mp.finf else iv.mpi_neg(ONE)
        if e.func is sp.exp and e.has(x):
            return zero, e.args[0], ONE
        if e.is_Pow and e.exp.is_Rational:
            p, q, bounds = self.growth(e.base, tail)
            return p * e.exp, q * e.exp, self.range(x**e.exp, bounds)
        if e.is_Mul:
            ps, qs, factors = zip(*(self.growth(arg, tail) for arg in e.args), strict=True)
            return sp.Add(*ps), sp.Add(*qs), reduce(lambda r, s: iv.mpi_mul(r, s, BITS), factors)
        if e.is_Add:
            terms, choices = [self.growth(arg, tail) for arg in e.args], []
            for p, q in dict.fromkeys(term[:2] for term in terms):
                total = (mp.fzero, mp.fzero)
                for own_p, own_q, bounds in terms:
                    ratio = self.ratio(own_p - p, own_q - q, tail)
                    total = iv.mpi_add(total, iv.mpi_mul(bounds, ratio, BITS), BITS)
                choices.append((p, q, total))
                if not set(total) & set(LINE):
                    return choices[-1]
            return max(choices, key=lambda choice: mp.mpf_sign(choice[2][0]))
        return zero, zero, self.range(e, tail)

    def ratio(self, p: sp.Expr, q: sp.Expr, tail: Range) -> Range:
        """Bounds on |x|^p·exp q over a half-line: by its first value, if it falls from there."""
        self.spend(5)
        outwards, start = (1, tail[0]) if tail[1] == mp.finf else (-1, tail[1])
        size, rate = _scale(p, q, outwards)
        if size.has(x) and mp.mpf_sign(self.range(rate, tail)[1]) <= 0:
            return mp.fzero, self.range(size, (start, start))[1]
        return self.range(size, tail)
