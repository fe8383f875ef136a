"""python-flint's floating-point numbers, with the manners of Python's floats and mpmath's.

flint's `arf` has no powers and no hash, takes nan for equal to itself, and does not mix with
mpmath's numbers. `Real` mends that. It works at `flint.ctx.prec`, so use it inside `precision`.
"""

import math
import operator
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from flint import arb, arf, ctx
from mpmath import libmp

_SPECIAL = {libmp.finf: math.inf, libmp.fninf: -math.inf, libmp.fnan: math.nan, libmp.fzero: 0.0}
_NATIVE = int, float  # flint takes these as they are
SPARE_BITS = 24  # beyond those of a kit, for what flint's functions lose
_FLOAT_RANGE = 1e-300, 1e300  # inside it flint rounds to floats as Python does


def raw(value: Any) -> Any:
    """A number of Python, numpy or mpmath as an `arf`, exactly. Anything else gives None."""
    if type(value) is Real:
        return value.arf
    if isinstance(value, float | np.floating):
        return arf(float(value))
    if isinstance(value, Integral | np.bool_):
        return arf(int(value))
    parts = getattr(value, "_mpf_", None)
    return None if parts is None else _from_parts(parts)


def _from_parts(parts: tuple) -> arf:
    """A number in mpmath's raw form as an `arf`, exactly."""
    sign, mantissa, exponent, _ = parts
    if not mantissa:
        return arf(_SPECIAL[parts])
    return arf((int(-mantissa if sign else mantissa), int(exponent)))


def real(value: arf) -> "Real":
    number = Real()
    number.arf = value
    return number


def _mixed(operation: Callable, number: "Real", other: Any, reflected: bool = False) -> Any:
    """An operation with something that is not a `Real`."""
    second = other if type(other) in _NATIVE else raw(other)
    if second is None:
        return NotImplemented
    return real(operation(second, number.arf) if reflected else operation(number.arf, second))


def _divide(a: Any, b: Any) -> arf:
    if not b:
        raise ZeroDivisionError
    return a / b


def _comparison(holds: Callable, with_nan: bool = False) -> Callable:
    def compare(number: "Real", other: Any) -> bool:
        first = number.arf
        if type(other) is int or (type(other) is float and other == other):
            return with_nan if first.is_nan() else holds(first, other)
        second = other.arf if type(other) is Real else raw(other)
        if second is None:
            return NotImplemented
        return with_nan if first.is_nan() or second.is_nan() else holds(first, second)

    return compare


class Real:
    """One number, made by `real`. The four operations are written out, since calls are slow."""

    __slots__ = ("arf",)
    arf: arf

    def __add__(self, other: Any) -> "Real":
        if type(other) is Real:
            other = other.arf
        elif type(other) not in _NATIVE:
            return _mixed(operator.add, self, other)
        result = Real()
        result.arf = self.arf + other
        return result

    def __sub__(self, other: Any) -> "Real":
        if type(other) is Real:
            other = other.arf
        elif type(other) not in _NATIVE:
            return _mixed(operator.sub, self, other)
        result = Real()
        result.arf = self.arf - other
        return result

    def __mul__(self, other: Any) -> "Real":
        if type(other) is Real:
            other = other.arf
        elif type(other) not in _NATIVE:
            return _mixed(operator.mul, self, other)
        result = Real()
        result.arf = self.arf * other
        return result

    def __truediv__(self, other: Any) -> "Real":
        if type(other) is not Real or not other.arf:
            return _mixed(_divide, self, other)
        result = Real()
        result.arf = self.arf / other.arf
        return result

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: Any) -> "Real":
        return _mixed(operator.sub, self, other, reflected=True)

    def __rtruediv__(self, other: Any) -> "Real":
        return _mixed(_divide, self, other, reflected=True)

    def __pow__(self, other: Any) -> "Real":
        return self * self if type(other) is int and other == 2 else _mixed(_power, self, other)

    def __rpow__(self, other: Any) -> "Real":
        return _mixed(_power, self, other, reflected=True)

    def __neg__(self) -> "Real":
        return real(-self.arf)

    def __pos__(self) -> "Real":
        return self

    def __abs__(self) -> "Real":
        return real(-self.arf) if self.arf < 0 else self

    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne, with_nan=True)

    def __hash__(self) -> int:
        return libmp.mpf_hash(self._mpf_)

    def __bool__(self) -> bool:
        return not self.arf.is_zero()

    def __float__(self) -> float:
        value = float(arb(self.arf))
        ordinary = _FLOAT_RANGE[0] < abs(value) < _FLOAT_RANGE[1]
        return value if ordinary else libmp.to_float(self._mpf_, rnd="n")

    def __int__(self) -> int:
        return int(libmp.to_int(self._mpf_))

    def __repr__(self) -> str:
        return libmp.to_str(self._mpf_, libmp.prec_to_dps(ctx.prec))

    @property
    def _mpf_(self) -> tuple:
        """The number in mpmath's raw form, by which mpmath and sympy read it."""
        if not self.arf.is_finite():
            return libmp.fnan if self.arf.is_nan() else libmp.from_float(float(self.arf))
        mantissa, exponent = map(int, self.arf.man_exp())  # odd, as mpmath has it, or both 0
        return int(mantissa < 0), libmp.MPZ(abs(mantissa)), exponent, mantissa.bit_length()


def _power(base: Any, exponent: Any) -> arf:
    """By flint, or by mpmath where that is not sure of the last bits. A complex power is nan."""
    ball = arb(base) ** arb(exponent)
    if ball.is_finite() and ball.rel_accuracy_bits() >= ctx.prec - SPARE_BITS:
        return arf(ball.mid().man_exp())
    try:
        return _from_parts(
            libmp.mpf_pow(real(arf(base))._mpf_, real(arf(exponent))._mpf_, ctx.prec)
        )
    except libmp.ComplexResult:
        return arf(math.nan)
