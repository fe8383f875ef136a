"""The quick kit at many digits, on python-flint. It stands in for mpmath's, `multi`.

flint has one precision for the whole process. So this kit is used inside `working`, where that
precision only ever rises: a kit of fewer digits is then more accurate than it claims.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from operator import attrgetter
from typing import Any

import numpy as np
from flint import arb, arf, ctx

from hdsym.numeric.kits import Kit, multi
from hdsym.numeric.real import SPARE_BITS, Real, raw, real
from hdsym.symbolic.ball_functions import ON_BALLS
from hdsym.symbolic.precision import precision

_ARGUMENTS = {"atan2": 2, "OwenT": 2, "MillsTail": 2, "polygamma": 2, "LambertW": 2, "power": 2}
_INFINITY = arf(np.inf)
_SMALL = arf(2**16)  # up to here the spare bits cover what a function's argument costs
_MAX_EXTRA_BITS = 8100  # past this mpmath's kit has the limits of functions at once


@contextmanager
def working(digits: int) -> Iterator[Kit]:
    """The kit of these digits, with flint's precision set for it until the block ends."""
    with precision(_bits(digits)):
        yield _kit(digits)


def _bits(digits: int) -> int:
    return multi(digits).context.prec + SPARE_BITS


def _with_digits(digits: int) -> Kit:
    ctx.prec = max(ctx.prec, _bits(digits))
    return _kit(digits)


def _as_real(value: Any) -> Real:
    number = Real()
    number.arf = value if type(value) is arf else raw(value)
    return number


_inside, _bare = np.frompyfunc(attrgetter("arf"), 1, 1), np.frompyfunc(raw, 1, 1)
_dressed = np.frompyfunc(_as_real, 1, 1)


def _unwrapped(value: Any) -> Any:
    if type(value) is Real:
        return value.arf
    try:
        return _inside(value)
    except AttributeError:  # there are other numbers among them
        return _bare(value)


def _wrapped(value: Any) -> Any:
    return real(value) if type(value) is arf else _dressed(value)


def _on_reals(function: Callable) -> Callable:
    """A function of `arf`s or arrays of them, for any other numbers. It gives `Real`s."""

    def on_reals(*numbers: Any) -> Any:
        return _wrapped(function(*map(_unwrapped, numbers)))

    on_reals.bare = function  # type: ignore[attr-defined]  # for a tape
    return on_reals


def _kernel_on_reals(kernel: Callable) -> Callable:
    def on_reals(*numbers: Any) -> tuple:
        results = kernel(*[z.arf if type(z) is Real else _unwrapped(z) for z in numbers])
        return tuple([real(z) if type(z) is arf else _dressed(z) for z in results])

    on_reals.bare = kernel  # type: ignore[attr-defined]
    return on_reals


def _function(name: str, on_balls: Callable[..., arb], slow: Kit) -> Callable:
    """A function of `arf`s: the centre of flint's ball, where that is narrow enough."""
    bits, fallback = slow.context.prec, getattr(slow, name)

    def call(first: Any, *others: Any) -> Any:
        if type(first) is np.ndarray or (others and type(others[0]) is np.ndarray):
            return on_arrays(first, *others)
        ball = on_balls(arb(first), arb(*others)) if others else on_balls(arb(first))
        if ball.rel_accuracy_bits() >= bits and ball.is_finite():
            return arf(ball.mid().man_exp())
        numbers = first, *others
        if all(z and z.is_finite() for z in map(arf, numbers)):
            size = max(map(abs, numbers))
            if ball.is_nan() and size < _SMALL:  # outside the domain
                return arf(np.nan)
            mantissa, exponent = size.man_exp()
            extra = 2 * max(0, mantissa.bit_length() + int(exponent)) + SPARE_BITS
            if extra < _MAX_EXTRA_BITS:
                with precision(ctx.prec + extra):
                    ball = on_balls(*map(arb, numbers))
                    if ball.rel_accuracy_bits() >= bits and ball.is_finite():
                        return arf(ball.mid().man_exp())
        return raw(fallback(*(slow.context.make_mpf(real(arf(z))._mpf_) for z in numbers)))

    on_arrays = np.frompyfunc(call, _ARGUMENTS.get(name, 1), 1)  # which is slow on single numbers
    return call


def _nearest(numerator: int, denominator: int, bits: int) -> arf:
    """A fraction rounded as mpmath rounds it, in a fifth of the time. flint would cut it short."""
    size = abs(numerator)
    shift = max(0, bits + 2 + denominator.bit_length() - size.bit_length())
    quotient, rest = divmod(size << shift, denominator)
    if not quotient:
        return arf(0)
    spare = quotient.bit_length() - bits
    odd = bool(rest) or quotient >> spare & 1  # an exact half goes to the even neighbour
    mantissa = (quotient + (1 << spare - 1) - 1 + odd) >> spare
    return arf((mantissa if numerator > 0 else -mantissa, spare - shift))


def _divided(a: Any, b: Any) -> Any:
    if type(a) is np.ndarray or type(b) is np.ndarray:
        return _all_divided(a, b)
    return a / b if b else a * _INFINITY


def _no_nan(z: Any) -> Any:
    return _without_nans(z) if type(z) is np.ndarray else arf(0) if z.is_nan() else z


_all_divided, _without_nans = np.frompyfunc(_divided, 2, 1), np.frompyfunc(_no_nan, 1, 1)


@lru_cache(maxsize=64)
def _kit(digits: int) -> Kit:
    """The kit on `Real`s. Its kernels run on bare `arf`s, which are several times quicker."""
    slow = multi(digits)
    bits = slow.context.prec

    def number(value: Any) -> Any:
        if type(value) is Real:
            return value
        if isinstance(value, np.ndarray):
            return np.frompyfunc(number, 1, 1)(value)
        if type(value) is int:
            return real(arf(value))
        if type(value) is float and math.isfinite(value):  # it means its shortest decimal
            value = Decimal(repr(value))
        elif type(value) is not Fraction:
            return real(raw(slow.number(value)))
        numerator, denominator = value.as_integer_ratio()
        return real(_nearest(numerator, denominator, bits))

    functions: dict[str, Callable] = {
        name: _function(name, on_balls, slow)
        for name, on_balls in (ON_BALLS | {"power": pow}).items()
    }
    lambert_w = functions["LambertW"]
    functions["LambertW"] = lambda z, branch=0: lambert_w(z, branch)
    functions |= {
        "div": _divided,
        "dot": lambda values, rules: values @ rules.T,
        "no_nan": _no_nan,
    }
    constants = {"eps": raw(slow.eps), "tiny": arf(0), "flushed": arf(0)}
    bare = Kit(**vars(slow) | functions | constants | {"number": lambda c: number(c).arf})
    kit = Kit(
        **vars(slow)
        | {name: _on_reals(function) for name, function in functions.items()}
        | {name: real(value) for name, value in constants.items()}
        | {"number": number, "with_digits": _with_digits, "inner": (bare, _kernel_on_reals)}
    )
    kit.array = kit
    return kit
