"""The value of an expression at an exact point, as one of python-flint's real or complex balls."""

import functools
import math
import operator
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import sympy as sp
from flint import acb, arb
from mpmath.libmp import NoConvergence, prec_to_dps
from sympy.core.evalf import PrecisionExhausted, pure_complex
from sympy.core.function import AppliedUndef
from sympy.core.relational import Relational

from hdsym.checking import totals
from hdsym.symbolic import deadline
from hdsym.symbolic.enclosures import CONSTANTS, FUNCTIONS, ZERO, at_point, ball, rational
from hdsym.symbolic.precision import precision

Point = Mapping[sp.Symbol, sp.Expr]
Ball = arb | acb
VISIBLE_BITS = 64  # a term counts as seen if this many of its bits reach the sum
ALGEBRA_SECONDS = 1.0  # for sympy's part in one value
LONGEST_EXACT = 1000  # sympy would write out a power or a factorial of more
_COUNTING = ("factorials", "combinatorial.numbers", "gamma_functions", "zeta_functions")


class Undefined(Exception):
    """The expression has no value at the point."""


class Imprecise(Exception):
    """The working precision does not settle the value."""


def radius(value: Ball) -> arb:
    return value.real.rad() + value.imag.rad()


def size(value: Ball) -> arb:
    """The magnitude of the centre, as an exact ball."""
    return abs(value.mid()).mid()


def nonzero(value: Ball) -> bool:
    """Whether the ball leaves out 0."""
    return bool(value.real != ZERO or value.imag != ZERO)


def infinite(value: Ball) -> bool:
    return isinstance(value, arb) and value.is_exact() and not (value.is_finite() or value.is_nan())


class Zero(sp.Expr):
    """The exact zero of a continuous `Lambda` that lies next to the rational number `near`."""

    is_real = is_number = is_commutative = True
    function = property(lambda self: self.args[0])
    near = property(lambda self: self.args[1])

    def _eval_evalf(self, prec: int) -> sp.Float:
        return sp.Float(rational(Evaluation({}, prec + 160)(self).real), precision=prec)

    def _sympystr(self, printer: Any) -> str:
        return f"Zero({self.function.expr}, near={self.near.evalf(16)})"

    def eliminated(self, expr: sp.Expr, unknown: sp.Dummy) -> sp.Expr:
        """`expr`, in which `unknown` is this zero, without the longest term of its equation."""
        equation = self.function(unknown)
        terms = (term.as_independent(unknown, as_Add=False) for term in sp.Add.make_args(equation))
        weight, core = max(terms, key=lambda term: (term[1].has(unknown), sp.count_ops(term[1])))
        return expr.subs(core, (weight * core - equation) / weight) if weight.is_nonzero else expr


@functools.lru_cache(maxsize=256)
def _enclose(zero: Zero, bits: int) -> arb:
    """To half the bits, by secant steps. A change of sign across the ball proves it."""
    (variable,), formula = zero.function.variables, zero.function.expr

    def value(at: arb) -> arb:
        found = Evaluation({variable: rational(at)}, bits)(formula)
        if not isinstance(found, arb):
            raise Imprecise
        return found

    with precision(bits):
        start = ball(zero.near).mid()
        reach, error = abs(start) * 1e-9, abs(start) * arb(2) ** (-bits // 2)
        a, b = (start + reach * 1e-20).mid(), start
        last = value(a).mid()
        for _ in range(20):
            here = value(b).mid()
            if here == last or abs(b - a) < error:
                break
            a, b, last = b, (b - here * (b - a) / (here - last)).mid(), here
            if not abs(b - start) < reach:
                raise Imprecise
        left, right, far = value(b - error), value(b + error), value(b + reach)
        if not (left * right < 0 and abs(right) < abs(far)):
            raise Imprecise
        return (b - error).union(b + error)


class Evaluation:
    """Evaluates expressions at one point and one precision.

    `hidden` holds the parts that were lost in rounding, as Φ's tail is in Φ(100). `branches`
    holds the side of each break point on which the point lies. What has no numerical value at
    all raises NotImplementedError.
    """

    def __init__(self, point: Point, bits: int) -> None:
        self.point, self.bits = point, bits
        self.hidden: set[sp.Expr] = set()
        self.branches: set[tuple[sp.Expr, int]] = set()
        self._known: dict[sp.Expr, Ball] = {}

    def __call__(self, expr: sp.Expr) -> Ball:
        if expr in self._known:
            return self._known[expr]
        with precision(self.bits), deadline.uncounted():
            deadline.check()
            return self._value(expr)

    def _value(self, expr: sp.Expr) -> Ball:
        if (value := self._known.get(expr)) is None:
            value = self._evaluate(expr)
            if isinstance(value, acb) and value.imag.is_zero():
                value = value.real
            if not (value.is_finite() or infinite(value)):
                exact = self._exactly(expr)
                raise Undefined if exact.has(sp.nan, sp.zoo, sp.oo, -sp.oo) else Imprecise
            self._known[expr] = value
        return value

    def _exactly(self, expr: sp.Expr) -> sp.Expr:
        """The expression with the point put in, unless that would be too much work."""
        if expr.has(*totals.TOTALS):
            return expr
        large = [power.exp for power in expr.atoms(sp.Pow)]
        for power in expr.atoms(sp.exp):  # sympy makes exp(n·log b) into bⁿ
            large += [power.exp, *power.exp.atoms(sp.Rational)] if power.has(sp.log) else []
        large += [arg for node in expr.atoms(sp.Function) if _counts(node) for arg in node.args]
        if any(size(self(part)) > LONGEST_EXACT for part in large):
            return expr
        zeros = {s: sp.Dummy(real=True) for s, v in self.point.items() if isinstance(v, Zero)}

        def substituted() -> sp.Expr:
            exact = expr.xreplace({**self.point, **zeros})
            for symbol, unknown in zeros.items():
                exact = self.point[symbol].eliminated(exact, unknown)
            return exact

        try:
            exact = deadline.within(ALGEBRA_SECONDS, substituted)
        except (TypeError, ValueError) as error:  # sympy will not compare what is not real
            raise Undefined from error
        except OverflowError:  # sympy sought the sign of a sum with a number such as exp(10⁴⁰)
            return expr
        return expr if exact is None else exact

    def vanishes(self, expr: sp.Expr) -> bool:
        """Whether algebra shows that the expression is exactly 0 at the point."""
        exact = self._exactly(expr)
        if exact.has(sp.Float, *totals.TOTALS, *self.point):
            return False
        if exact.has(sp.CRootOf) and exact.is_algebraic and not exact.has(sp.Function):
            return bool(
                deadline.within(ALGEBRA_SECONDS, lambda: sp.minimal_polynomial(exact).is_Symbol)
            )
        return exact == 0 or deadline.within(ALGEBRA_SECONDS, lambda: sp.expand(exact)) == 0

    def sign(self, expr: sp.Expr) -> int:
        """−1, 0 or 1, for certain."""
        value = self(expr)
        if value.imag != ZERO:
            raise Undefined
        if value.real != ZERO:
            return 1 if value.real > ZERO else -1
        if value.is_zero() or self.vanishes(expr):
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

    def _evaluate(self, expr: sp.Expr) -> Ball:
        if expr.is_Symbol:
            return self._value(self.point[expr])
        if expr is sp.nan or expr is sp.zoo:
            raise Undefined
        if expr.is_Float:
            return ball(expr) * arb(1, arb(10) ** (1 - prec_to_dps(expr._prec)))
        if expr.is_Rational or expr in CONSTANTS or (isinstance(expr, sp.CRootOf) and expr.is_real):
            return ball(expr)
        if expr is sp.I:
            return acb(0, 1)
        if expr.is_Add:
            return self._sum(expr.args)
        if expr.is_Mul:
            return functools.reduce(operator.mul, map(self._value, expr.args))
        if isinstance(expr, Zero):
            return _enclose(expr, 2 * self.bits)
        if isinstance(expr, totals.TOTALS):
            return self._total(expr)
        if expr.is_Pow:
            return self._power(expr)
        if expr.is_Function and not isinstance(expr, AppliedUndef):
            return self._function(expr)
        if isinstance(expr, AppliedUndef | sp.Derivative | sp.Subs | sp.Limit):
            raise NotImplementedError(f"{expr} has no numerical value")
        return self._by_sympy(expr)

    def _sum(self, terms: tuple[sp.Expr, ...]) -> Ball:
        values = list(map(self._value, terms))
        total = functools.reduce(operator.add, values)
        if total.is_finite():
            largest, error = max(map(size, values)), radius(total)
            least = (error * 2**VISIBLE_BITS).min((error * largest).sqrt())  # a Float has few bits
            self.hidden.update(
                t for t, v in zip(terms, values, strict=True) if size(v) < least and self._there(t)
            )
        return total

    def _there(self, expr: sp.Expr) -> bool:
        """Whether a small value is other than a 0 that rounding has blurred.

        One that holds a hidden part may only seem to be 0, as a difference of two far tanh does.
        """
        value = self._value(expr)
        if nonzero(value) or value.is_zero():
            return nonzero(value)
        return radius(value) < arb(2) ** (-2 * self.bits) or expr.has(*self.hidden)

    def _argument(self, expr: sp.Expr) -> Ball:
        value = self._value(expr)
        return ZERO if not nonzero(value) and (value.is_zero() or self.vanishes(expr)) else value

    def _power(self, expr: sp.Pow) -> Ball:
        whole = expr.exp.is_Integer
        base = self._value(expr.base) if whole and expr.exp > 0 else self._argument(expr.base)
        exponent = self._value(expr.exp)
        if base.is_zero() and exponent.real < 0:
            raise Undefined
        if whole:
            return at_point(expr)(base) if isinstance(base, arb) else base ** int(expr.exp)
        if base == -1 and exponent.is_exact() and exponent.imag.is_zero():
            return acb(exponent).exp_pi_i()
        return self._apply(operator.pow, expr, [base, exponent])

    def _function(self, expr: sp.Function) -> Ball:
        if isinstance(expr, sp.Piecewise):
            for piece, condition in expr.args:
                if self.holds(condition):
                    return self._value(piece)
            raise Undefined
        if isinstance(expr, sp.Max | sp.Min):
            best, *others = expr.args
            for other in others:
                if self._branch(other - best) == (1 if isinstance(expr, sp.Max) else -1):
                    best = other
            return self._value(best)
        if isinstance(expr, sp.sign | sp.Heaviside | sp.DiracDelta):
            value = expr.func(self._branch(expr.args[0]), *expr.args[1:])
            return self._value(sp.nan if value.has(sp.DiracDelta) else value)
        if isinstance(expr, sp.floor | sp.ceiling):
            if not radius(inside := self._value(expr.args[0])) < 0.25:
                raise Imprecise
            nearest = rational((inside.real.mid() + 0.5).mid().floor())
            return ball(expr.func(nearest + self.sign(expr.args[0] - nearest) * sp.S.Half))
        if isinstance(expr, sp.re | sp.im):
            inside = self._value(expr.args[0])
            return inside.real if isinstance(expr, sp.re) else inside.imag
        if (function := FUNCTIONS.get(type(expr).__name__)) is None:
            return self._by_sympy(expr)
        return self._apply(function, expr, list(map(self._argument, expr.args)))

    def _apply(self, function: Callable[..., Ball], expr: sp.Expr, args: list[Ball]) -> Ball:
        """In real balls, and in complex ones where that gives no value."""
        if any(map(infinite, args)):
            return self._by_sympy(expr)
        value = function(*args) if all(isinstance(arg, arb) for arg in args) else arb.nan()
        if not value.is_finite():
            with suppress(AttributeError, TypeError):  # flint has it for real balls only
                value = function(*map(acb, args))
        if value.is_finite() and nonzero(inside := args[-1]):
            # It is flat here, as tanh is far out and cos is near 0, if its argument can change.
            nearby = function(*args[:-1], inside * (1 + arb(2) ** -10))
            if size(nearby - value) < size(value) * arb(2) ** (VISIBLE_BITS - 10 - self.bits):
                self.hidden.add(expr)
        return value

    def _total(self, expr: sp.Expr) -> Ball:
        def inner(part: sp.Expr, at: Point) -> tuple[Ball, set[sp.Expr]]:
            evaluation = Evaluation({**self.point, **at}, self.bits)
            return evaluation(part), evaluation.hidden

        value, hidden = totals.value(expr, self.point, self.bits, inner)
        self.hidden |= hidden
        return value

    def _by_sympy(self, expr: sp.Expr) -> Ball:
        """Functions that flint lacks: the error is judged from two precisions."""

        def values() -> list[acb]:
            if _counts(expr) and any(size(self(arg)) > LONGEST_EXACT for arg in expr.args):
                exact = expr.func(*(arg.subs(self.point) for arg in expr.args), evaluate=False)
            else:
                exact = expr.subs(self.point) if expr.free_symbols else expr
            if exact in (sp.nan, sp.zoo):
                raise Undefined
            digits = math.ceil(self.bits * math.log10(2))
            parts = [
                pure_complex(exact.evalf(n, strict=True), or_real=True)
                for n in (digits, digits + 5)
            ]
            if None in parts:
                raise NotImplementedError(f"{expr} has no numerical value")
            return [acb(*map(ball, pair)) for pair in parts]

        try:
            found = deadline.within(ALGEBRA_SECONDS, values)
        except (NoConvergence, PrecisionExhausted, OverflowError) as failure:
            raise Imprecise from failure
        except (ZeroDivisionError, ValueError) as pole:  # which is how mpmath reports one
            raise Undefined from pole
        if found is None:
            raise Imprecise
        rough, fine = found
        if not fine.is_finite():
            return fine.real
        error = arb(0, 2 * abs(fine - rough) + abs(fine) * arb(2) ** (6 - self.bits))
        return fine + acb(error, 0 if fine.imag.is_zero() else error)


def _counts(expr: sp.Expr) -> bool:
    """Whether sympy writes it out at whole numbers, as it does a factorial."""
    return str(type(expr).__module__).endswith(_COUNTING)
