"""The digits of an exact constant.

sympy's `evalf` gives 0 for log Φ(30), and noise for Φ(1) + Φ(−1) − 1. Balls know what they lose.
"""

import math
from contextlib import suppress
from functools import lru_cache

import sympy as sp
from flint import arb

from hdsym.errors import AccuracyError
from hdsym.symbolic.enclosures import NoEnclosure, ball
from hdsym.symbolic.nodes import is_zero
from hdsym.symbolic.precision import exclusive, precision

_EXTRA_DIGITS = 10, 100, 700, 2000  # in each try, for what cancels


@lru_cache(maxsize=4096)
@exclusive
def evaluated(constant: sp.Expr, digits: int) -> sp.Expr:
    """A constant to these digits. AccuracyError means that it cannot be told from zero."""
    if constant.is_Atom:
        return constant.evalf(digits)
    with suppress(NoEnclosure):
        found = _enclosed(constant, digits)
        if found.is_finite():
            if found.rel_accuracy_bits() < _bits(digits):
                return _zero(constant)
            mantissa, exponent = map(int, found.mid().man_exp())
            return sp.Float((int(mantissa < 0), abs(mantissa), exponent), digits)
    most = digits + _EXTRA_DIGITS[-1]
    try:
        for total in constant.atoms(sp.Add):
            if total.is_number:
                total.evalf(2, maxn=most, strict=True)
    except sp.PrecisionExhausted:
        return _zero(constant)
    return constant.evalf(digits, maxn=most)


def _bits(digits: int) -> int:
    return math.ceil(digits * math.log2(10))


def _enclosed(constant: sp.Expr, digits: int) -> arb:
    """The first ball that has the digits, or else the last."""
    for extra in _EXTRA_DIGITS:
        with precision(_bits(digits + extra)):
            found = ball(constant)
        if found.is_finite() and found.rel_accuracy_bits() >= _bits(digits):
            break
    return found


def _zero(constant: sp.Expr) -> sp.Expr:
    if is_zero(constant):
        return sp.S.Zero
    raise AccuracyError(f"The constant {constant} cannot be told from zero. Simplify it.")
