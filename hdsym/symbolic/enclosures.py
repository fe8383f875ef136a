"""Strict bounds on real formulas, from python-flint's balls: at a point, or over a whole box.

A ball is good for a number, and poor for a wide or infinite range. So a range is a `Span`, a pair
of exact balls. Everything here works at flint's current precision, and is right at any.
"""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import sympy as sp
from flint import arb, fmpq

from hdsym.errors import HdsymError
from hdsym.symbolic.ball_functions import ON_BALLS

Span = tuple[arb, arb]
ZERO, ONE, INF, NEG_INF = arb(0), arb(1), arb.pos_inf(), arb.neg_inf()
LINE: Span = (NEG_INF, INF)
_FAR = arb(2**60)  # flint gives up on exp some way past this


class NoEnclosure(HdsymError):
    """The formula holds something for which no bounds are known."""


def _bessel(kind: str) -> Callable[[Any, Any], Any]:
    return lambda order, z: getattr(z, f"bessel_{kind}")(order)


_SAME_NAME = (
    "exp log sqrt sin cos tan cot sec csc sinc asin acos atan sinh cosh tanh coth sech csch "
    "asinh acosh atanh erf erfc erfi erfinv erfcinv gamma digamma"
)
_OTHER_NAME = {"Log1p": "log1p", "loggamma": "lgamma", "ceiling": "ceil"}
_OTHER_NAME |= {"floor": "floor", "sign": "sgn", "Ei": "ei", "Si": "si", "Ci": "ci"}

# Each function of balls, by the name of its sympy class. Most take complex balls too.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **ON_BALLS,
    **{name: operator.methodcaller(name) for name in _SAME_NAME.split()},
    **{name: operator.methodcaller(method) for name, method in _OTHER_NAME.items()},
    "Abs": abs,
    "zeta": lambda s, *a: s.zeta(*a),
    "factorial": lambda z: (z + 1).gamma(),
    "harmonic": lambda n, k=1: (
        (n + 1).digamma() + arb.const_euler() if k == 1 else k.zeta() - k.zeta(n + 1)
    ),
    "RisingFactorial": lambda z, n: z.rising(n),
    "FallingFactorial": lambda z, n: (z - n + 1).rising(n),
    "binomial": lambda n, k: (n + 1).gamma() * (k + 1).rgamma() * (n - k + 1).rgamma(),
    **{f"bessel{kind}": _bessel(kind) for kind in "jyik"},
    "LogCosh": lambda z: z.cosh().log(),
    "Softplus": lambda z: z.exp().log1p(),
    "Expit": lambda z: 1 / (1 + (-z).exp()),
}
CONSTANTS: dict[sp.Expr, Callable[[], arb]] = {
    sp.pi: arb.pi,
    sp.E: arb.const_e,
    sp.EulerGamma: arb.const_euler,
    sp.Catalan: arb.const_catalan,
    sp.GoldenRatio: lambda: (1 + arb(5).sqrt()) / 2,
    sp.oo: arb.pos_inf,
    -sp.oo: arb.neg_inf,
    sp.nan: arb.nan,
}


def ball(e: sp.Expr) -> arb:
    """An exact real number, enclosed. A Float stands for the fraction that it holds."""
    if e.is_Rational:
        return arb(fmpq(int(e.p), int(e.q)))
    if e.is_Float:
        return ball(sp.Rational(e))
    if e in CONSTANTS:
        return CONSTANTS[e]()
    if isinstance(e, sp.CRootOf) and e.is_real:
        slack = sp.Rational(1, 2 ** (ONE / 3).rel_accuracy_bits())
        near = e.eval_rational(dx=slack)
        return ball(near - slack).union(ball(near + slack))
    return at_point(e)(*map(ball, operands(e)))


def rational(value: arb) -> sp.Rational:
    """The centre of a finite ball, exactly."""
    mantissa, exponent = value.mid().man_exp()
    return sp.Integer(int(mantissa)) * sp.Integer(2) ** int(exponent)


def span(value: arb) -> Span:
    """The ends of a ball."""
    return _below(value), _above(value)


def _below(value: arb) -> arb:
    return NEG_INF if value.is_nan() else value.lower()


def _above(value: arb) -> arb:
    return INF if value.is_nan() else value.upper()


def add(r: Span, s: Span) -> Span:
    return _below(r[0] + s[0]), _above(r[1] + s[1])


def negate(r: Span) -> Span:
    return r[1].neg(exact=True), r[0].neg(exact=True)


def multiply(r: Span, s: Span) -> Span:
    """The product, in which 0·∞ is 0: an infinite end is not reached."""
    if r[0] >= ZERO and s[0] > ZERO and r[1] > ZERO and s[0] < INF:
        return _below(r[0] * s[0]), _above(r[1] * s[1])
    corners = [ZERO if a.is_zero() or b.is_zero() else a * b for a in r for b in s]
    return min(map(_below, corners)), max(map(_above, corners))


def reciprocal(r: Span) -> Span:
    low, high = r
    if low < ZERO < high or low == high == ZERO:
        return LINE
    return (
        NEG_INF if high.is_zero() else _below(1 / high),
        INF if low.is_zero() else _above(1 / low),
    )


def magnitude(r: Span) -> Span:
    if r[0] >= ZERO:
        return r
    return negate(r) if r[1] <= ZERO else (ZERO, max(negate(r)[1], r[1]))


def hull(r: Span, s: Span) -> Span:
    return min(r[0], s[0]), max(r[1], s[1])


def whole_power(r: Span, n: int) -> Span:
    if n <= 0:
        return reciprocal(whole_power(r, -n)) if n else (ONE, ONE)
    low, high = r if n % 2 else magnitude(r)
    return (
        _below(low**n) if low.is_finite() else low,
        _above(high**n) if high.is_finite() else high,
    )


def power(r: Span, s: Span) -> Span:
    """A power whose exponent may be a whole number, so that a negative base counts."""
    size = _exp(multiply(_log(magnitude(r)), s))
    return size if r[0] >= ZERO else hull(size, negate(size))


def _rising(
    function: Callable[[arb], arb], values: Span = LINE, domain: Span = LINE
) -> Callable[[Span], Span]:
    """Bounds on a function that rises through `values` on its real `domain`."""
    (least, most), (start, stop) = values, domain

    def bounds(r: Span) -> Span:
        if r[1] < start or r[0] > stop:
            return LINE
        low = function(r[0]) if r[0] > start else least
        high = function(r[1]) if r[1] < stop else most
        if r[0] > _FAR and not low.is_finite():
            low = function(_FAR)
        if r[1] < -_FAR and not high.is_finite():
            high = function(-_FAR)
        return max(least, _below(low)), min(most, _above(high))

    return bounds


def _by_ball(function: Callable[..., arb]) -> Callable[..., Span]:
    return lambda *parts: span(function(*(low.union(high) for low, high in parts)))


def _wave(function: Callable[[arb], arb], crest: float) -> Callable[[Span], Span]:
    """Bounds on the sine or cosine, which is 1 at `crest` turns."""

    def bounds(r: Span) -> Span:
        if not r[1] - r[0] < 7:
            return -ONE, ONE
        first, last = (end / (2 * arb.pi()) - crest for end in r)
        low, high = hull(span(function(r[0])), span(function(r[1])))
        top, bottom = (not _below(first + k).ceil() > _above(last + k) for k in (0, 0.5))
        return -ONE if bottom else max(-ONE, low), ONE if top else min(ONE, high)

    return bounds


def _gamma(r: Span) -> Span:
    """Γ falls on (0, 1.46), rises past 1.47, and is above 0.88 between."""
    if r[0] < ZERO:
        return _by_ball(arb.gamma)(r)
    low, high = hull(*(span(end.gamma()) if 0 < end < _FAR else (_FAR, INF) for end in r))
    if r[1] < _FAR and r[0].is_zero():
        low = _below(r[1].gamma())
    return low if r[1] < 1.46 or r[0] > 1.47 else arb(0.88), high


_POSITIVE, _UNIT, _SHARE = (ZERO, INF), (-ONE, ONE), (ZERO, ONE)
_exp, _log = _rising(arb.exp, _POSITIVE), _rising(arb.log, LINE, _POSITIVE)
_sin, _cos = _wave(arb.sin, 0.25), _wave(arb.cos, 0)
_cosh = _rising(arb.cosh, (ONE, INF), _POSITIVE)
_erfc = _rising(lambda z: (-z).erfc(), (ZERO, arb(2)))
_phi = _rising(FUNCTIONS["phi"], _SHARE)  # on the negative half-line
_acos = _rising(lambda z: (-z).acos(), (ZERO, arb.pi().upper()), _UNIT)
_RIGHT_ANGLES = span(arb.pi() / 2 * arb(0, 1))
_RISING: dict[str, tuple[Span, ...]] = {
    **dict.fromkeys(["sinh", "asinh", "erfi", "floor", "ceiling", "Expm1", "WrightOmega"], ()),
    **dict.fromkeys(["tanh", "erf", "sign"], (_UNIT,)),
    **dict.fromkeys(["Phi", "ScaledPhi", "Expit"], (_SHARE,)),
    **dict.fromkeys(["atanh", "erfinv"], (LINE, _UNIT)),
    "Softplus": (_POSITIVE,),
    "Log1p": (LINE, (-ONE, INF)),
    "atan": (_RIGHT_ANGLES,),
    "asin": (_RIGHT_ANGLES, _UNIT),
    "acosh": (_POSITIVE, (ONE, INF)),
    "LambertW": ((-ONE, INF), (_below(-1 / arb.const_e()), INF)),
}
SPANS: dict[str, Callable[..., Span]] = {
    **{name: _by_ball(function) for name, function in FUNCTIONS.items()},
    **{name: _rising(FUNCTIONS[name], *limits) for name, limits in _RISING.items()},
    "exp": _exp,
    "log": _log,
    "sin": _sin,
    "cos": _cos,
    "Abs": magnitude,
    "gamma": _gamma,
    "factorial": lambda r: _gamma(add(r, (ONE, ONE))),
    "tan": lambda r: multiply(_sin(r), reciprocal(_cos(r))),
    "cot": lambda r: multiply(_cos(r), reciprocal(_sin(r))),
    "acos": lambda r: _acos(negate(r)),
    "erfc": lambda r: _erfc(negate(r)),
    "phi": lambda r: _phi(negate(magnitude(r))),
    "cosh": lambda r: _cosh(magnitude(r)),
    "sech": lambda r: reciprocal(_cosh(magnitude(r))),
    "LogCosh": lambda r: _log(_cosh(magnitude(r))),
}


def operands(e: sp.Basic) -> tuple[sp.Basic, ...]:
    """The parts whose values `at_point(e)` and `over_spans(e)` take."""
    if e.is_Piecewise:
        return tuple(part for pair in e.args for part in pair)
    if e.is_Relational:
        return (e.lhs - e.rhs,)
    return e.args[:1] if e.is_Pow and e.exp.is_Rational else e.args


def over_spans(e: sp.Basic) -> Callable[..., Any]:
    """The function from the spans of e's operands to a span that holds its real values.

    For a condition it gives the set of truth values that it may have.
    """
    if e.is_Add or e.is_Mul:
        join = add if e.is_Add else multiply
        return join if len(e.args) == 2 else lambda *parts: reduce(join, parts)
    if e.is_Pow and e.exp.is_Integer:
        return lambda r, n=int(e.exp): whole_power(r, n)
    if e.is_Pow and e.exp.is_Rational:
        exponent = fmpq(abs(int(e.exp.p)), int(e.exp.q))
        root = _rising(lambda z: z ** arb(exponent), _POSITIVE, _POSITIVE)
        return root if e.exp > 0 else lambda r: reciprocal(root(r))
    if e.is_Pow:
        return power
    if isinstance(e, sp.Max | sp.Min):
        pick = max if isinstance(e, sp.Max) else min
        return lambda *parts: tuple(map(pick, zip(*parts, strict=True)))
    if isinstance(e, sp.Heaviside):
        return lambda r, middle: reduce(hull, ([(ZERO, ZERO), middle, (ONE, ONE)][k + 1]
                                               for k in signs(r)))  # fmt: skip
    if e.is_Piecewise:
        return _pieces
    if e.is_Relational:
        truth = {k: bool(e.func(k, 0)) for k in (-1, 0, 1)}
        return lambda r: {truth[k] for k in signs(r)}
    if isinstance(e, sp.And | sp.Or):
        both = operator.and_ if isinstance(e, sp.And) else operator.or_
        return lambda *parts: reduce(lambda p, q: {both(a, b) for a in p for b in q}, parts)
    if isinstance(e, sp.Not):
        return lambda truths: {not truth for truth in truths}
    if e is sp.true or e is sp.false:
        return lambda: {bool(e)}
    if isinstance(e, sp.LambertW) and len(e.args) > 1:
        return _by_ball(FUNCTIONS["LambertW"])
    return _named(e, SPANS)


def at_point(e: sp.Basic) -> Callable[..., Any]:
    """The function from the balls of e's operands to its ball, which is nan if it is not real."""
    if e.is_Add or e.is_Mul:
        join = operator.add if e.is_Add else operator.mul
        return join if len(e.args) == 2 else lambda *parts: reduce(join, parts)
    if e.is_Pow and e.exp.is_Integer:  # flint's own power of a ball around 0 is nan
        n = int(e.exp)
        return lambda z: z**n if z != 0 else arb.union(*whole_power(span(z), n))
    if e.is_Pow and e.exp.is_Rational:
        exponent = fmpq(int(e.exp.p), int(e.exp.q))
        return lambda z: z ** arb(exponent)
    if e.is_Pow:
        return operator.pow
    if type(e).__name__ in FUNCTIONS:
        return _named(e, FUNCTIONS)
    wide = over_spans(e)

    def through_spans(*parts: Any) -> Any:
        value = wide(*(span(part) if isinstance(part, arb) else part for part in parts))
        return value if isinstance(value, set) else value[0].union(value[1])

    return through_spans


def _named(e: sp.Basic, table: dict[str, Callable]) -> Callable:
    name = type(e).__name__
    if name not in table or isinstance(e, sp.core.function.AppliedUndef):
        raise NoEnclosure(f"{e} has no known real bounds")
    return table[name]


def signs(r: Span) -> list[int]:
    """Those of −1, 0 and 1 that a number of the span may have as its sign."""
    return [-1] * (r[0] < ZERO) + [0] * (r[0] <= ZERO <= r[1]) + [1] * (r[1] > ZERO)


def _pieces(*parts: Any) -> Span:
    reached = []
    for value, truths in zip(parts[::2], parts[1::2], strict=True):
        reached += [value] * (True in truths)
        if False not in truths:
            break
    return reduce(hull, reached) if reached else LINE


class Enclosure:
    """Formulas of some symbols, prepared once for many evaluations. Raises `NoEnclosure`.

    Their constants are enclosed at the precision in force when this is made.
    """

    def __init__(self, symbols: Sequence[sp.Symbol], formulas: Sequence[sp.Basic]) -> None:
        slots: dict[sp.Basic, int] = {symbol: i for i, symbol in enumerate(symbols)}
        self._point_steps: list[tuple[Callable, list[int]]] = []
        self._span_steps: list[tuple[Callable, list[int]]] = []

        def slot(e: sp.Basic) -> int:
            if e not in slots:
                if e.is_Number or e in CONSTANTS or isinstance(e, sp.CRootOf):
                    ends = span(value := ball(e))
                    self._point_steps.append((lambda: value, []))
                    self._span_steps.append((lambda: ends, []))
                else:
                    narrow, wide = at_point(e), over_spans(e)
                    inputs = [slot(part) for part in operands(e)]
                    self._point_steps.append((narrow, inputs))
                    self._span_steps.append((wide, inputs))
                slots[e] = len(slots)
            return slots[e]

        self._outputs = [slot(formula) for formula in formulas]

    def at(self, *point: arb) -> list[arb]:
        """A ball for each formula, given one for each symbol."""
        return self._run(self._point_steps, list(point))

    def over(self, *box: Span) -> list[Span]:
        """A span for each formula, which holds every real value that it takes on the box."""
        return self._run(self._span_steps, list(box))

    def _run(self, steps: list[tuple[Callable, list[int]]], values: list[Any]) -> list[Any]:
        get = values.__getitem__
        for function, inputs in steps:
            values.append(function(*map(get, inputs)))
        return list(map(get, self._outputs))
