"""The integrals that stay in a series because they have no closed form."""

from functools import lru_cache
from typing import Any

import mpmath
import sympy as sp
from mpmath.libmp import dps_to_prec, prec_to_dps

from hdsym.averages.evaluate import evaluate
from hdsym.averages.half_line import HYPERBOLIC, W, power_log
from hdsym.averages.node import Average
from hdsym.errors import AccuracyError
from hdsym.symbolic.asymptotes import far_out
from hdsym.symbolic.precision import precision

_TAIL_ORDER = 14  # of the series that stands for an integrand far out
_TRIES = 8  # of places from which it does
_GUARD = 16  # bits for each factor e of the distance, enough for terms up to its tenth power
_SPARE = 5  # digits
_DIGITS = 25  # a constant is worked out to a multiple of this, so that one value serves most calls


def with_limits_apart(expr: sp.Expr, u: sp.Symbol, far: Any) -> sp.Expr:
    """With each function of exponentials as its asymptote plus what vanishes, for large u.

    Multiplied out, the asymptotes then cancel in symbols. `far` is the expander for u → ∞.
    """
    if isinstance(expr, Average) or not expr.has(u) or not expr.has(*HYPERBOLIC):
        return expr
    if isinstance(expr, HYPERBOLIC[1:]) and expr.args[0].is_polynomial(u):
        side = far.sign(far.dominant(expr.args[0])[1])
        return with_limits_apart(far_out(expr, side, 0), u, far)
    divides = expr.is_Pow and expr.exp.is_Integer and expr.exp < 0
    if not (divides or isinstance(expr, sp.log)):
        return expr.func(*(with_limits_apart(arg, u, far) for arg in expr.args))
    terms = sp.Add.make_args(sp.expand_mul(expr.args[0].rewrite(sp.cosh, sp.sinh, sp.exp)))
    sizes = {far.dominant(term)[0]: term for term in terms}
    largest = sizes[far.least(*sizes)]
    small = sp.Add(*(sp.powsimp(term / largest) for term in terms if term != largest))
    if divides:
        return largest**expr.exp * (1 - small / (1 + small)) ** -expr.exp
    factor, growth = largest.as_independent(u, as_Add=False)
    return sp.expand_log(sp.log(factor) + sp.log(growth)) + sp.log(1 + small)


class Integral(sp.Integral):
    """An integral whose number comes from hdsym's quadrature, and only when it is asked for."""

    is_number = False  # else sympy would integrate whenever it sorts terms, as printing does

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        return None if self.free_symbols else evaluate(self, digits=prec_to_dps(prec) + 1)


class Constant(sp.AtomicExpr):
    """The number of an `integral` up to ∞ whose terms cancel far out, which quadrature cannot
    follow. It prints as that integral."""

    __slots__ = ("integral",)
    is_number = is_real = is_commutative = True

    def __new__(cls, integral: sp.Integral) -> "Constant":
        self = super().__new__(cls)
        self.integral = integral
        return self

    def __getnewargs__(self) -> tuple:
        return (self.integral,)

    def _hashable_content(self) -> tuple:
        return (self.integral,)

    def _eval_evalf(self, prec: int) -> sp.Expr:
        return _value(self.integral, -(-prec_to_dps(prec) // _DIGITS) * _DIGITS + 2)

    def _sympystr(self, printer: Any) -> Any:
        return printer._print(self.integral)

    _pretty = _sympystr

    def _latex(self, printer: Any) -> str:
        return rf"\left({printer._print(self.integral)}\right)"

    def _pythoncode(self, printer: Any) -> str:
        return printer._print(self.evalf(2 * _DIGITS))

    _numpycode = _mpmathcode = _pythoncode


@lru_cache(maxsize=256)
def _value(integral: sp.Integral, digits: int) -> sp.Float:
    """Quadrature up to some place and the integrand's series from there, until two places agree."""
    from hdsym.averages.matched import AverageExpander  # which imports this module

    ((u, start, _),), g = integral.limits, integral.function
    far = AverageExpander({}, {}, lambda _: None).near(u, sp.oo, -1)
    terms = far.below(g, _TAIL_ORDER).items()
    tail = power_log(sp.Add(*(c.xreplace({far.log: sp.log(W)}) * W**-e for e, c in terms)))
    integrand, beyond = (sp.lambdify(v, f, "mpmath") for v, f in ((u, g), (W, tail)))

    def over_log(s: Any) -> Any:  # s = log(1 + u − start)
        with mpmath.extraprec(_GUARD * int(2 + s)):
            return integrand(lower + mpmath.expm1(s)) * mpmath.exp(s)

    with precision(dps_to_prec(digits + _SPARE)):
        lower = mpmath.mpf(start.evalf(2 * digits))
        stop = mpmath.log(abs(lower) + 4) + mpmath.log(10) * digits / (_TAIL_ORDER - 2)
        near, error = mpmath.quad(over_log, [0, 1], error=True)  # it may be singular at the start
        reached, before = 1, mpmath.inf
        for _ in range(_TRIES):
            more, slip = mpmath.quad(over_log, [reached, stop], error=True)
            near, error = near + more, error + slip
            value = near - beyond(lower + mpmath.expm1(stop))
            if abs(value - before) + error <= abs(value) / 10**digits:
                return sp.Float(value, digits)
            before, reached, stop = value, stop, stop + 1
    raise AccuracyError(f"{integral} was not reached to {digits} digits. Ask for fewer.")
