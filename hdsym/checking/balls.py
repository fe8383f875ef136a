"""The value of an expression at an exact point, with a bound on its error.

Sums and products carry a strict bound. A function's is twice its change over the error of its
arguments, which is sound while that error is small; where it is not, more bits are asked for.
"""

import functools
import threading
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import mpmath
import sympy as sp
from mpmath.libmp import NoConvergence, prec_to_dps, to_rational
from sympy.core.evalf import PrecisionExhausted
from sympy.core.function import AppliedUndef
from sympy.core.relational import Relational

Point = Mapping[sp.Symbol, sp.Expr]
LARGEST_ARGUMENT = 2**200  # exp of more has an exponent too long to work with
_SLOW_GROWING = {"log", "power", "atan", "asinh", "acosh", "sqrt"}
_COUNTING = ("factorials", "combinatorial.numbers", "gamma_functions", "zeta_functions")


class Undefined(Exception):
    """The expression has no value at the point."""


class Imprecise(Exception):
    """The working precision does not settle the value."""


class Ball(NamedTuple):
    """The numbers within `radius` of `mid`."""

    mid: Any
    radius: Any

    @property
    def nonzero(self) -> bool:
        return bool(abs(self.mid) > self.radius)

    @property
    def zero(self) -> bool:
        return not self.mid and not self.radius


class Zero(sp.Expr):
    """The exact zero of a continuous `Lambda` that lies next to the rational number `near`."""

    is_real = is_number = is_commutative = True
    function = property(lambda self: self.args[0])
    near = property(lambda self: self.args[1])

    def _eval_evalf(self, prec: int) -> sp.Float:
        return sp.Float(Evaluation({}, prec + 160)(self).mid, precision=prec)

    def _sympystr(self, printer: Any) -> str:
        return f"Zero({self.function.expr}, near={self.near.evalf(16)})"

    def eliminated(self, expr: sp.Expr, unknown: sp.Dummy) -> sp.Expr:
        """`expr`, in which `unknown` is this zero, without the longest term of its equation."""
        equation = self.function(unknown)
        terms = (term.as_independent(unknown, as_Add=False) for term in sp.Add.make_args(equation))
        weight, core = max(terms, key=lambda term: (term[1].has(unknown), sp.count_ops(term[1])))
        return expr.subs(core, (weight * core - equation) / weight) if weight.is_nonzero else expr


@functools.lru_cache(maxsize=64)
def _context(bits: int, thread: int) -> Any:
    return mpmath.MPContext()


def context(bits: int) -> Any:
    """A private mpmath context, so that the global precision is neither read nor changed."""
    ctx = _context(bits, threading.get_ident())
    ctx.prec = bits  # mpmath raises it while it works, and may have been interrupted
    return ctx


@functools.lru_cache(maxsize=256)
def _enclose(zero: Zero, bits: int) -> Ball:
    """To half the bits, by secant steps. A change of sign across the ball proves it."""
    (variable,), formula = zero.function.args
    ctx = context(bits)

    def value(at: Any) -> Ball:
        return Evaluation({variable: sp.Rational(*to_rational(at._mpf_))}, bits)(formula)

    start = ctx.mpf(zero.near.p) / zero.near.q
    reach, radius = abs(start) * 1e-9, abs(start) * ctx.ldexp(1, -bits // 2)
    a, b = start + reach * 1e-20, start
    last = value(a).mid
    for _ in range(20):
        here = value(b).mid
        if here == last or here.imag or abs(b - a) < radius:
            break
        a, b, last = b, b - here * (b - a) / (here - last), here
        if abs(b - start) > reach:
            raise Imprecise
    left, right, far = value(b - radius), value(b + radius), value(b + reach)
    crosses = left.nonzero and right.nonzero and (left.mid * right.mid).real < 0
    if not (crosses and abs(right.mid) < abs(far.mid)):
        raise Imprecise
    return Ball(b, radius)


class Evaluation:
    """Evaluates expressions at one point and one precision.

    `absorbed` tells that something nonzero was lost in rounding, as Φ's tail is in Φ(100).
    `branches` holds the side of each break point on which the point lies.
    """

    def __init__(self, point: Point, bits: int) -> None:
        self.point, self.ctx = point, context(bits)
        self.unit = self.ctx.ldexp(1, 6 - bits)
        self.absorbed = False
        self.branches: set[tuple[sp.Expr, int]] = set()
        self._known: dict[sp.Expr, Ball] = {}

    def __call__(self, expr: sp.Expr) -> Ball:
        if expr not in self._known:
            try:
                ball = self._evaluate(expr)
            except (ZeroDivisionError, ValueError, TypeError) as pole:  # or Φ of a complex number
                raise Undefined from pole
            except (NoConvergence, PrecisionExhausted, OverflowError) as failure:
                raise Imprecise from failure
            if self.ctx.isnan(ball.mid):
                raise Undefined
            self._known[expr] = ball
        return self._known[expr]

    def vanishes(self, expr: sp.Expr) -> bool:
        """Whether algebra shows that the expression is exactly 0 at the point."""
        if expr.has(sp.Integral, sp.Sum, sp.Product):
            return False
        for power in expr.atoms(sp.Pow):
            if abs(self(power.exp).mid) > 1000:  # sympy would write the number out
                return False
        for z in (power.exp for power in expr.atoms(sp.exp) if power.has(sp.log)):
            if any(abs(self(part).mid) > 1000 for part in (z, *z.atoms(sp.Rational))):
                return False  # and it makes exp(n·log b) into bⁿ
        if any(map(self._too_long, expr.atoms(sp.Function))):
            return False
        zeros = {s: sp.Dummy(real=True) for s, v in self.point.items() if isinstance(v, Zero)}
        exact = expr.xreplace({**self.point, **zeros})
        for symbol, unknown in zeros.items():
            exact = self.point[symbol].eliminated(exact, unknown)
        other = exact.has(sp.Float, sp.Function, sp.NumberSymbol, *zeros.values())
        if exact.has(sp.CRootOf) and not other:
            return bool(sp.minimal_polynomial(exact).is_Symbol)
        return not exact.has(sp.Float) and (exact == 0 or sp.expand(exact) == 0)

    def _too_long(self, expr: sp.Expr) -> bool:
        """Whether sympy would write out a factorial or the like of a large number."""
        counts = str(type(expr).__module__).endswith(_COUNTING)
        return counts and any(abs(self(arg).mid) > 1000 for arg in expr.args)

    def sign(self, expr: sp.Expr) -> int:
        """−1, 0 or 1, for certain."""
        ball = self(expr)
        if abs(ball.mid.imag) > ball.radius:
            raise Undefined
        if abs(ball.mid.real) > ball.radius:
            return 1 if ball.mid.real > 0 else -1
        if ball.zero or self.vanishes(expr):
            return 0
        raise Imprecise

    def holds(self, condition: sp.Basic) -> bool:
        """The truth of a Piecewise's condition."""
        if isinstance(condition, Relational):
            return bool(condition.func(self._branch(condition.lhs - condition.rhs), 0))
        if isinstance(condition, sp.logic.boolalg.BooleanFunction):
            return bool(condition.func(*map(self.holds, condition.args)))
        return bool(condition.xreplace(self.point))

    def _branch(self, switch: sp.Expr) -> int:
        sign = self.sign(switch)
        if sign:
            self.branches.add((switch, sign))
        return sign

    def _rounded(self, mid: Any, radius: Any = 0) -> Ball:
        return Ball(mid, 0 if self.ctx.isinf(mid) else radius + abs(mid) * self.unit)

    def _evaluate(self, expr: sp.Expr) -> Ball:
        ctx = self.ctx
        if expr.is_Symbol:
            return self(self.point[expr])
        if expr.is_Rational:
            mid = ctx.mpf(expr.p) / expr.q
            return Ball(mid, 0) if expr.q == 1 and abs(expr.p) < 2**53 else self._rounded(mid)
        if expr.is_Float:
            mid = ctx.mpf(expr._mpf_)
            return self._rounded(mid, abs(mid) * ctx.mpf(10) ** (1 - prec_to_dps(expr._prec)))
        if expr in (sp.oo, -sp.oo):
            return Ball(ctx.mpf(float(expr)), 0)
        if expr in (sp.nan, sp.zoo):
            raise Undefined
        if expr.is_Add:
            return self._sum([self(term) for term in expr.args])
        if expr.is_Mul:
            return functools.reduce(self._product, map(self, expr.args))
        if expr.is_Pow:
            return self._power(expr)
        if expr.is_Function:
            return self._function(expr)
        if isinstance(expr, sp.Integral):
            return self._integral(expr)
        if isinstance(expr, Zero):
            return self._rounded(*map(ctx.mpf, _enclose(expr, 2 * ctx.prec)))
        if isinstance(expr, sp.Derivative | sp.Subs):
            raise NotImplementedError(f"{expr} has no numerical value")
        return self._by_sympy(expr)

    def _sum(self, terms: list[Ball]) -> Ball:
        total = self._rounded(self.ctx.fsum(t.mid for t in terms), sum(t.radius for t in terms))
        self.absorbed |= any(t.radius < abs(t.mid) < total.radius * 2**64 for t in terms)
        return total

    def _product(self, a: Ball, b: Ball) -> Ball:
        radius = abs(a.mid) * b.radius + (abs(b.mid) + b.radius) * a.radius
        return self._rounded(a.mid * b.mid, radius)

    def _power(self, expr: sp.Pow) -> Ball:
        base, exponent = self(expr.base), self(expr.exp)
        if not base.nonzero and exponent.mid.real > exponent.radius:
            return Ball(self.ctx.zero, 2 * self.ctx.power(2 * base.radius, exponent.mid.real))
        if abs(exponent.mid) > LARGEST_ARGUMENT:
            raise Imprecise
        return self._apply(self.ctx.power, expr.args)

    def _function(self, expr: sp.Function) -> Ball:
        ctx, name = self.ctx, getattr(expr, "mpmath_name", type(expr).__name__)
        if isinstance(expr, sp.Piecewise):
            for piece, condition in expr.args:
                if self.holds(condition):
                    return self(piece)
            raise Undefined
        if isinstance(expr, sp.Abs):
            return Ball(abs(self(expr.args[0]).mid), self(expr.args[0]).radius)
        if isinstance(expr, sp.Max | sp.Min):
            best, *others = expr.args
            for other in others:
                if self._branch(other - best) == (1 if isinstance(expr, sp.Max) else -1):
                    best = other
            return self(best)
        if isinstance(expr, sp.sign | sp.Heaviside | sp.DiracDelta):
            value = expr.func(self._branch(expr.args[0]), *expr.args[1:])
            return self(sp.nan if value.has(sp.DiracDelta) else value)
        if isinstance(expr, sp.floor | sp.ceiling):
            nearest = sp.Integer(int(ctx.nint(self(expr.args[0]).mid.real)))
            if self(expr.args[0]).radius > 0.25:
                raise Imprecise
            return self(expr.func(nearest + self.sign(expr.args[0] - nearest) * sp.S.Half))
        if len(expr.args) > 1 or isinstance(expr, AppliedUndef) or not hasattr(ctx, name):
            return self._by_sympy(expr)
        argument = self(expr.args[0])
        if name not in _SLOW_GROWING and abs(argument.mid) > LARGEST_ARGUMENT:
            raise Imprecise
        value = self._apply(getattr(ctx, name), expr.args)
        self.absorbed |= argument.nonzero and abs(value.mid) in (1, 2)
        return value

    def _apply(self, function: Callable[..., Any], args: tuple[sp.Expr, ...]) -> Ball:
        balls = [self(arg) for arg in args]
        for i, ball in enumerate(balls):
            if ball.radius and not ball.nonzero and self.vanishes(args[i]):
                balls[i] = Ball(self.ctx.zero, 0)
        mids = [ball.mid for ball in balls]
        value, radius = function(*mids), 0
        if self.ctx.isinf(value) and not any(map(self.ctx.isinf, mids)):
            raise Undefined
        for i, ball in enumerate(balls):
            if not ball.radius:
                continue
            relative = function.__name__ in _SLOW_GROWING
            if ball.radius * 1024 > (abs(ball.mid) if relative else 1):
                raise Imprecise
            steps = [1, -1, 1j, -1j] if ball.mid.imag else [1, -1]  # a branch cut may lie near
            moved = (function(*mids[:i], ball.mid + s * ball.radius, *mids[i + 1 :]) for s in steps)
            radius += 2 * max(abs(other - value) for other in moved)
        return self._rounded(value, radius)

    def _integral(self, expr: sp.Integral) -> Ball:
        """By quadrature, whose error is only estimated."""
        ctx, (variable, *ends), integrand = self.ctx, expr.limits[0], expr.function
        if integrand.has(sp.Piecewise, sp.Abs, sp.Max, sp.Min, sp.Heaviside, sp.sign, sp.floor):
            raise NotImplementedError(f"quadrature may miss a kink of {expr}: split the integral")
        names = {getattr(f, "mpmath_name", type(f).__name__) for f in integrand.atoms(sp.Function)}
        plain = all(hasattr(ctx, name) for name in names) and not integrand.has(sp.Integral, sp.Sum)
        if len(expr.limits) > 1 or len(ends) != 2 or not plain:
            raise NotImplementedError(
                f"{expr} is not a single definite integral of known functions"
            )
        others = list(integrand.free_symbols - {variable})
        space = {name: getattr(ctx, name) for name in dir(ctx) if not name.startswith("_")}
        f = sp.lambdify([variable, *others], integrand, [space, "mpmath"], dummify=True, cse=True)
        values = [self(symbol).mid for symbol in others]
        a, b = (self(end).mid for end in ends)
        cuts = sorted({a, b, *(c for c in (-8, 0, 8) if min(a, b) < c < max(a, b))}, reverse=a > b)
        # mpmath's tolerance is absolute, so the integrand is scaled to size 1 first.
        size = ctx.quad(lambda t: abs(f(t, *values)), cuts, maxdegree=2) or 1
        value, error = ctx.quad(lambda t: f(t, *values) / size, cuts, error=True)
        if not error < ctx.sqrt(self.unit):
            raise NotImplementedError(f"quadrature of {expr} does not converge: split the integral")
        return Ball(value * size, 100 * (error + self.unit) * size)

    def _by_sympy(self, expr: sp.Expr) -> Ball:
        """Constants, sums and rarer functions: the error is judged from two precisions."""
        values = []
        if self._too_long(expr):
            exact = expr.func(*(arg.subs(self.point) for arg in expr.args), evaluate=False)
        else:
            exact = expr.subs(self.point) if expr.free_symbols else expr
        if exact in (sp.nan, sp.zoo):
            raise Undefined
        for digits in (self.ctx.dps, self.ctx.dps + 5):
            real, imaginary = exact.evalf(digits, strict=True).as_real_imag()
            if not (real.is_Number and imaginary.is_Number):
                raise NotImplementedError(f"{expr} has no numerical value")
            value = self(real).mid
            values.append(value + 1j * self(imaginary).mid if imaginary else value)
        return self._rounded(values[1], 2 * abs(values[1] - values[0]))
