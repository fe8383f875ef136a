"""Prove that a smooth formula is not negative on an interval, or find a point where it is.

Samples only ever refute. A proof comes from exact root isolation, or from interval arithmetic
on cells that cover the interval, with derivatives where the formula touches zero.
"""

import math
from collections import defaultdict, deque
from collections.abc import Iterator
from functools import lru_cache, reduce
from itertools import pairwise
from typing import Any

import mpmath
import sympy as sp
from mpmath import libmp as mp
from mpmath.libmp import libmpi as iv

from hdsym.errors import HdsymError
from hdsym.symbolic.special import Phi, phi, x

MAX_WORK = 120_000  # interval operations, about a second
MAX_TERMS = 200  # of an expanded numerator
MAX_ROOTS = 80  # the degree up to which roots are isolated exactly
MAX_CONTACT = 10  # the order of a zero that touches

Range = tuple[Any, Any]  # two raw mpmath numbers: their functions take the precision, and no state
_BITS = 200
_LINE, _ONE = (mp.fninf, mp.finf), (mp.fone, mp.fone)
_FAR = mp.from_int(10**18)  # past this, exp and sin are bounded and not evaluated
_SPECIAL = mpmath.MPContext()
_SPECIAL.prec = _BITS + 160  # a tail at 10¹⁸ magnifies rounding by 2¹²⁰
_EXPONENTIAL = {
    sp.sinh: lambda z: (sp.exp(z) - sp.exp(-z)) / 2,
    sp.cosh: lambda z: (sp.exp(z) + sp.exp(-z)) / 2,
    sp.tanh: lambda z: 1 - 2 / (sp.exp(2 * z) + 1),
    phi: lambda z: sp.exp(-(z**2) / 2) / sp.sqrt(2 * sp.pi),
}


class Undecided(HdsymError):
    """The sign was neither proved nor refuted."""


def negative_point(expr: sp.Expr, lower: sp.Expr, upper: sp.Expr) -> sp.Expr | None:
    """A point of (lower, upper) where expr < 0, or None if expr ≥ 0 is proved on all of it.

    expr must be real and smooth in x there. With other symbols, the answer holds for every value
    that their assumptions allow. Anything else raises `Undecided`.
    """
    expr, lower, upper = (sp.sympify(e, strict=True) for e in (expr, lower, upper))
    if (upper - lower).is_extended_nonpositive:
        return None
    try:
        if sp.Tuple(expr, lower, upper).free_symbols <= {x}:
            return _Prover().search(expr, lower, upper)
        return _Prover().search_with_symbols(expr, lower, upper)
    except Undecided as cause:
        raise Undecided(f"The sign of {expr} on ({lower}, {upper}) is open: {cause}.") from None


def _clip(value: Any, low: Any, high: Any) -> Any:
    return low if mp.mpf_lt(value, low) else high if mp.mpf_gt(value, high) else value


def _reciprocal(r: Range) -> Range:
    low, high = map(mp.mpf_sign, r)
    if low < 0 < high or low == high == 0:
        return _LINE
    return (
        mp.mpf_div(mp.fone, r[1], _BITS, "f") if high else mp.fninf,
        mp.mpf_div(mp.fone, r[0], _BITS, "c") if low else mp.finf,
    )


def _exp(r: Range) -> Range:
    near = mp.mpf_neg(_FAR)
    low, high = iv.mpi_exp([_clip(end, near, _FAR) for end in r], _BITS)
    return mp.fzero if mp.mpf_lt(r[0], near) else low, mp.finf if mp.mpf_gt(r[1], _FAR) else high


def _log(r: Range) -> Range:
    if mp.mpf_sign(r[1]) < 0:
        raise Undecided("it is not real everywhere")
    return iv.mpi_log((_clip(r[0], mp.fzero, mp.finf), r[1]), _BITS) if r[1] != mp.fzero else _LINE


def _rising(name: str, r: Range, least: Any, most: Any) -> Range:
    """The range of a rising function of mpmath, widened far past its rounding error."""
    near, pad = mp.mpf_neg(_FAR), mp.from_man_exp(1, -_BITS)
    slack = iv.mpi_add(_ONE, (mp.mpf_neg(pad), pad), _BITS + 1)
    values = (getattr(_SPECIAL, name)(_SPECIAL.mpf(_clip(end, near, _FAR)))._mpf_ for end in r)
    low, high = (_clip(end, least, most) for end in iv.mpi_mul(tuple(values), slack, _BITS))
    return least if mp.mpf_lt(r[0], near) else low, most if mp.mpf_gt(r[1], _FAR) else high


def _circular(r: Range) -> tuple[Range, Range]:
    far = any(mp.mpf_gt(mp.mpf_abs(end), _FAR) for end in r)
    return ((mp.fnone, mp.fone),) * 2 if far else iv.mpi_cos_sin(r, _BITS)


def _cosh(r: Range) -> Range:
    low, high = (_exp((end, end)) for end in iv.mpi_abs(r))
    ends = [iv.mpi_shift(iv.mpi_add(e, _reciprocal(e), _BITS), -1) for e in (low, high)]
    return _clip(ends[0][0], mp.fone, mp.finf), ends[1][1]


_RANGES = {
    sp.exp: _exp,
    sp.log: _log,
    sp.cosh: _cosh,
    sp.Abs: iv.mpi_abs,
    sp.cos: lambda r: _circular(r)[0],
    sp.sin: lambda r: _circular(r)[1],
    sp.tan: lambda r: iv.mpi_mul(_circular(r)[1], _reciprocal(_circular(r)[0]), _BITS),
    sp.atan: lambda r: iv.mpi_atan(r, _BITS),
    sp.sinh: lambda r: _rising("sinh", r, *_LINE),
    sp.asinh: lambda r: _rising("asinh", r, *_LINE),
    sp.tanh: lambda r: _rising("tanh", r, mp.fnone, mp.fone),
    sp.erf: lambda r: _rising("erf", r, mp.fnone, mp.fone),
    Phi: lambda r: _rising("ncdf", r, mp.fzero, mp.fone),
}
_REWRITES = {
    phi: _EXPONENTIAL[phi],
    sp.erfc: lambda z: 2 * Phi(-sp.sqrt(2) * z),
    sp.atanh: lambda z: (sp.log(1 + z) - sp.log(1 - z)) / 2,
}


def _size(e: sp.Expr) -> int:
    """A bound on the number of terms of e, once expanded."""
    if e.is_Pow and e.exp.is_Rational and e.exp > 1:
        return math.comb(min(_size(e.base), 10**4) + int(e.exp) - 1, int(e.exp))
    sizes = map(_size, e.args)
    return sum(sizes) if e.is_Add else math.prod(sizes) if e.is_Mul else 1


def _mask(e: sp.Expr, names: dict[sp.Expr, sp.Dummy]) -> sp.Expr:
    """e as a polynomial: whatever is not a sum, a product or a whole power gets a name."""
    if e.is_Add or e.is_Mul or (e.is_Pow and e.exp.is_Integer and e.exp > 0):
        return e.func(*(_mask(arg, names) for arg in e.args))
    return e if e.is_Rational or e.is_Symbol else names.setdefault(e, sp.Dummy())


def _expand(e: sp.Expr) -> sp.Expr:
    """Multiply out, leaving the arguments of functions as they are."""
    names: dict[sp.Expr, sp.Dummy] = {}
    masked = _mask(e, names)
    if _size(masked) > MAX_TERMS:
        return e
    return masked.expand().xreplace({name: part for part, name in names.items()})


def _exponentials(e: sp.Expr) -> sp.Expr:
    return e.replace(lambda f: f.func in _EXPONENTIAL, lambda f: _EXPONENTIAL[f.func](*f.args))


@lru_cache(maxsize=512)
def _core(e: sp.Expr) -> sp.Expr:
    """A formula with the sign of e, but for isolated points: no fractions, no positive factors."""
    kept = []
    for factor in sp.Mul.make_args(sp.together(_exponentials(e))):
        base, power = factor.as_base_exp()
        if power.is_even or _evidently_positive(factor):
            continue
        base = _expand(_expand(base)) if power.is_odd else factor
        tails = [term for term in sp.Add.make_args(base) if term.has(Phi, sp.erfc, sp.erf)]
        if base.is_Add and tails:  # Φ, freed of exponentials, goes away on differentiation
            scale = sp.Mul(*(f for f in sp.Mul.make_args(tails[0]) if f.func is sp.exp))
            base = sp.Add(*(term / scale for term in base.args))
        for part in sp.Mul.make_args(sp.factor_terms(base) if base.is_Add else base):
            if not _evidently_positive(part):
                kept.append(part)
    return sp.Mul(*kept)


def _evidently_positive(e: sp.Expr) -> bool:
    """Whether e > 0 by its form, but for isolated x. A factor that may vanish cannot be dropped."""
    if not e.has(x):
        return bool(e.is_positive)
    if e.is_Add or e.is_Mul:
        return all(map(_evidently_positive, e.args))
    if e.is_Pow:
        return _evidently_positive(e.base) or (e.base == x and bool(e.exp.is_even))
    return e.func in (sp.exp, Phi, sp.erfc)


@lru_cache(maxsize=512)
def _slope(e: sp.Expr, direction: int) -> sp.Expr:
    return _core(direction * e.diff(x))


@lru_cache(maxsize=512)
def _scale(p: sp.Expr, q: sp.Expr, outwards: int) -> tuple[sp.Expr, sp.Expr]:
    """|x|^p·exp q on one side of zero, and the outward slope of its logarithm."""
    return (outwards * x) ** p * sp.exp(q), outwards * (p / x + q.diff(x))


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


def _vanishes(term: sp.Expr, end: sp.Expr) -> bool:
    """Whether a term is a power of x times factors that fall exponentially at an infinite end."""
    falls = False
    for factor in sp.Mul.make_args(term):
        base, power = (factor, sp.S.One) if factor.func is sp.exp else factor.as_base_exp()
        if not factor.has(x) or (base == x and power.is_Rational):
            continue
        side = {sp.exp: -1, Phi: -1, sp.erfc: 1}.get(base.func)
        if not (side and power.is_Rational and power > 0 and base.args[0].is_polynomial(x)):
            return False
        if _size(base.args[0]) > MAX_TERMS or (poly := sp.Poly(base.args[0], x)).degree() < 1:
            return False
        if not (falls := bool((side * poly.LC() * sp.sign(end) ** poly.degree()).is_positive)):
            return False
    return falls


class _Prover:
    """One search, with its count of work."""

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

    def range(self, e: sp.Expr, cell: Range = _LINE) -> Range:
        """Bounds on e over the cell, and over all values of its other symbols."""
        key = (e, _LINE if e.is_Atom and e != x else cell)
        if key not in self.ranges:
            self.spend(4 if e.is_Function else 1)
            self.ranges[key] = self._range(e, cell)
        return self.ranges[key]

    def _range(self, e: sp.Expr, cell: Range) -> Range:
        if e == x:
            return cell
        if e.is_Rational:
            return mp.from_rational(e.p, e.q, _BITS, "f"), mp.from_rational(e.p, e.q, _BITS, "c")
        if e is sp.pi or e is sp.E:
            return iv.mpi_pi(_BITS) if e is sp.pi else _exp(_ONE)
        if e.is_Symbol and e.is_real:
            return (
                mp.fzero if e.is_nonnegative else mp.fninf,
                mp.fzero if e.is_nonpositive else mp.finf,
            )
        if e.is_Add or e.is_Mul:
            join = iv.mpi_add if e.is_Add else iv.mpi_mul
            return reduce(lambda r, s: join(r, s, _BITS), (self.range(a, cell) for a in e.args))
        if e.is_Pow and e.exp.is_Integer:
            power = iv.mpi_pow_int(self.range(e.base, cell), abs(int(e.exp)), _BITS)
            return power if e.exp > 0 else _reciprocal(power)
        if e.is_Pow:
            self.spend(8)
            base = self.range(e.base, cell)
            if base == (mp.fzero, mp.fzero) and e.exp.is_positive:
                return base
            if mp.mpf_sign(base[0]) < 0 and not (e.exp.is_Rational or e.base.is_nonnegative):
                return _LINE  # the exponent may be an odd number
            return _exp(iv.mpi_mul(_log(base), self.range(e.exp, cell), _BITS))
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
        if end in _LINE or abs(end[2]) > 10**4:
            raise Undecided(f"{e} is too large or too small")
        return sp.Rational(*mp.to_rational(end))

    def negative_at(self, e: sp.Expr, point: sp.Expr) -> bool:
        return mp.mpf_sign(self.range(e, self.range(point))[1]) < 0

    def search(self, expr: sp.Expr, lower: sp.Expr, upper: sp.Expr) -> sp.Expr | None:
        a, b = self.bound(lower, 1), self.bound(upper, 0)
        if not a < b:
            raise Undecided("its ends are too close")
        for point in (_short(a, b), *map(sp.S, (1, -1, 2, -2, 10, -10))):
            if a < point < b and self.negative_at(expr, point):
                return point
        if mp.mpf_sign(self.range(expr, self.cell(lower, upper))[0]) >= 0:
            return None
        core = _core(self.charge(expr))

        def refutes(point: sp.Expr) -> bool:
            if not a < point < b:
                return False
            finite = not set(self.range(expr, self.range(point))) & set(_LINE)
            return self.negative_at(expr, point) or (
                finite and self.negative_at(core, point) and self.differs_from_zero(expr, point)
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
        spread, cells = _expand(_exponentials(expr)), deque([(lower, upper)])
        while cells:
            left, right = cells.popleft()
            self.spend(30)
            if mp.mpf_sign(self.range(expr, self.cell(left, right))[0]) >= 0:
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
        """Whether no factor that `_core` drops from expr vanishes at the point."""
        factors = sp.Mul.make_args(sp.together(_exponentials(expr)))
        bases = (_expand(_expand(f.base if f.is_Pow else f)) for f in factors)
        signs = (map(mp.mpf_sign, self.range(base, self.range(point))) for base in bases)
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
        if e.free_symbols - {t} or _size(e) > 10 * MAX_TERMS or not e.is_polynomial(t):
            return []
        names: dict[sp.Expr, sp.Dummy] = {}
        _mask(e, names)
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
        low, high = map(mp.mpf_sign, self.range(e, cell))
        if low >= 0 or high < 0:
            return low >= 0
        if e.is_Mul:
            for factor in e.args:
                for side in (1, -1):
                    if mp.mpf_sign(self.range(side * factor, cell)[0]) >= 0 and factor.has(x):
                        return self.holds(side * e / factor, a, b, order)
        if self.dominated(e, a, b):
            return True
        for end, direction in ((a, 1), (b, -1)) if order < MAX_CONTACT else ():
            sign = self.sign_at(e, end)
            worthwhile = sign == 0 or (sign == 1 and order == 0)
            if worthwhile and self.holds(_slope(self.charge(e), direction), a, b, order + 1):
                return True
        return False

    def holds_by_parts(self, e: sp.Expr, a: sp.Expr, b: sp.Expr) -> bool:
        """A quick try at the terms that share a function: most sums are of convex parts."""
        ends = (a, sp.S.Zero, b) if a.is_extended_negative and b.is_extended_positive else (a, b)

        def holds(part: sp.Expr) -> bool:
            return all(self.holds(_core(self.charge(part)), *cell) for cell in pairwise(ends))

        parts: dict[Any, sp.Expr] = defaultdict(lambda: sp.S.Zero)
        for term in e.args:
            parts[frozenset(term.atoms(Phi, sp.erfc)) or term] += term
        return holds(sp.Add(*(p for p in parts.values() if not (p.has(x) and holds(p)))))

    def sign_at(self, e: sp.Expr, end: sp.Expr) -> int | None:
        """1 or 0 where e is proved to tend to a positive value, or to zero, at this end."""
        if end.is_infinite:
            terms = sp.Add.make_args(_expand(self.charge(e)))
            self.spend(30 * len(terms))
            return 0 if all(_vanishes(term, end) for term in terms) else None
        low, high = self.range(e, self.range(end))
        if mp.mpf_sign(low) >= 0:
            return mp.mpf_sign(low)
        short = all(max(abs(n.p), n.q) < 10**4 for n in end.atoms(sp.Rational))
        if short and mp.mpf_sign(high) >= 0 and low != mp.fninf and high != mp.finf:
            self.spend(100)
            return 0 if e.xreplace({x: end}) == 0 else None
        return None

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
            return sp.S.One, zero, _ONE if tail[1] == mp.finf else iv.mpi_neg(_ONE)
        if e.func is sp.exp and e.has(x):
            return zero, e.args[0], _ONE
        if e.is_Pow and e.exp.is_Rational:
            p, q, bounds = self.growth(e.base, tail)
            return p * e.exp, q * e.exp, self.range(x**e.exp, bounds)
        if e.is_Mul:
            ps, qs, factors = zip(*(self.growth(arg, tail) for arg in e.args), strict=True)
            return sp.Add(*ps), sp.Add(*qs), reduce(lambda r, s: iv.mpi_mul(r, s, _BITS), factors)
        if e.is_Add:
            terms, choices = [self.growth(arg, tail) for arg in e.args], []
            for p, q in dict.fromkeys(term[:2] for term in terms):
                total = (mp.fzero, mp.fzero)
                for own_p, own_q, bounds in terms:
                    ratio = self.ratio(own_p - p, own_q - q, tail)
                    total = iv.mpi_add(total, iv.mpi_mul(bounds, ratio, _BITS), _BITS)
                choices.append((p, q, total))
                if not set(total) & set(_LINE):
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

    def search_with_symbols(self, expr: sp.Expr, lower: sp.Expr, upper: sp.Expr) -> sp.Expr | None:
        finite = [end for end in (lower, upper) if not end.is_infinite]
        points = [sum(finite) / 2] if len(finite) == 2 else [lower + 1, upper - 1]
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
        if mp.mpf_sign(self.range(e, self.cell(a, b))[0]) >= 0:
            return True
        weight, core = _core(self.charge(e)).as_independent(x, as_Add=False)
        if weight.is_nonnegative or weight.is_nonpositive:
            core, weight = core if weight.is_nonnegative else -core, sp.S.One
        if (weight * core).free_symbols <= {x}:
            return self.search(weight * core, a, b) is None
        return mp.mpf_sign(self.range(weight * core, self.cell(a, b))[0]) >= 0
