"""A kit of python-flint's balls, in which every result encloses the true one.

A comparison of balls may be undecided. `where` then encloses both branches, and any other use
of it raises, so that no code takes a branch on a guess.
"""

import math
import operator
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from flint import arb, fmpq

from hdsym.errors import AccuracyError, NoClosedForm
from hdsym.numeric.inputs import exact
from hdsym.numeric.kits import Kit
from hdsym.symbolic.ball_functions import ON_BALLS
from hdsym.symbolic.enclosures import NoEnclosure, ball


class _Undecided:
    """Neither true nor false on the whole ball."""

    def __bool__(self) -> bool:
        raise AccuracyError("A ball lies across a break point, so no branch is certain.")

    def __and__(self, other: Any) -> Any:
        return False if other is False else self

    def __or__(self, other: Any) -> Any:
        return True if other is True else self

    __rand__, __ror__ = __and__, __or__


UNDECIDED = _Undecided()
_new = object.__new__


def _arithmetic(operation: Callable) -> tuple[Callable, Callable]:
    def forward(a: "Ball", b: Any) -> Any:
        if type(b) is not Ball and isinstance(b, np.ndarray):
            return NotImplemented
        result = _new(Ball)  # a call of __init__ would cost as much as the operation
        result.arb = operation(a.arb, b.arb if type(b) is Ball else _arb(b))
        return result

    return forward, lambda a, b: Ball(operation(_arb(b), a.arb))


def _comparison(holds: Callable, fails: Callable) -> Callable:
    """flint's own comparison is true only where it is certain."""

    def compare(a: "Ball", b: Any) -> Any:
        if isinstance(b, np.ndarray):
            return NotImplemented
        first, second = (arb(0), arb(0)) if a is b and a.arb.is_finite() else (a.arb, _arb(b))
        return holds(first, second) or (False if fails(first, second) else UNDECIDED)

    return compare


class Ball:
    """flint's `arb`, with comparisons that own up to being undecided."""

    __slots__ = ("arb",)

    def __init__(self, value: arb) -> None:
        self.arb = value

    __add__, __radd__ = _arithmetic(operator.add)
    __sub__, __rsub__ = _arithmetic(operator.sub)
    __mul__, __rmul__ = _arithmetic(operator.mul)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv)
    __lt__, __ge__ = _comparison(operator.lt, operator.ge), _comparison(operator.ge, operator.lt)
    __gt__, __le__ = _comparison(operator.gt, operator.le), _comparison(operator.le, operator.gt)
    __eq__, __ne__ = _comparison(operator.eq, operator.ne), _comparison(operator.ne, operator.eq)

    def __neg__(self) -> "Ball":
        return Ball(-self.arb)

    def __abs__(self) -> "Ball":
        return Ball(abs(self.arb))

    def __bool__(self) -> bool:
        """Whether it is certainly not zero."""
        return self.arb != 0

    def __repr__(self) -> str:
        return repr(self.arb)


class _Balls(np.ndarray):
    """An array whose comparisons keep undecided entries."""

    def __lt__(self, other: Any) -> Any:
        return np.less(self, other, dtype=object)

    def __le__(self, other: Any) -> Any:
        return np.less_equal(self, other, dtype=object)

    def __gt__(self, other: Any) -> Any:
        return np.greater(self, other, dtype=object)

    def __ge__(self, other: Any) -> Any:
        return np.greater_equal(self, other, dtype=object)


def _arb(value: Any) -> arb:
    if type(value) is Ball:
        return value.arb
    if type(value) is float and math.isfinite(value):  # it means its shortest decimal
        return arb(fmpq(*Decimal(repr(value)).as_integer_ratio()))
    return arb(value) if type(value) is int else _constant(exact(value))


def _constant(e: sp.Expr) -> arb:
    try:
        return ball(e)
    except NoEnclosure:
        raise NoClosedForm(
            f"The constant {e} has no proved enclosure. Give it as a fraction."
        ) from None


def _choose(condition: Any, a: arb, b: arb) -> arb:
    return a.union(b) if condition is UNDECIDED else a if condition else b


@lru_cache(maxsize=32)
def balls(bits: int) -> Kit:
    """Balls, for use inside `flint.ctx.workprec(bits)`. They carry their errors, so eps is 0."""

    def where(condition: Any, a: Any, b: Any) -> Any:
        if condition is UNDECIDED:
            return Ball(_choose(condition, _arb(a), _arb(b)))
        return a if condition else b

    scalar: dict[str, Any] = {
        **{name: lambda *z, f=f: Ball(f(*map(_arb, z))) for name, f in ON_BALLS.items()},
        "number": lambda value: Ball(_arb(value)),
    }
    several: dict[str, tuple[Callable, int]] = {
        "power": (lambda a, b: Ball(_arb(a) ** _arb(b)), 2),
        "div": (operator.truediv, 2),
        "where": (where, 3),
    }
    shared = {"dtype": object, "digits": int(bits * math.log10(2)), "eps": 0, "tiny": 0}
    shared |= {"lazy": False}
    array = Kit(
        **{name: np.vectorize(f, otypes=[object]) for name, f in scalar.items()},
        **{name: np.frompyfunc(f, count, 1) for name, (f, count) in several.items()},
        **shared,
    )
    each = array.number
    array.number = lambda v: each(v).view(_Balls) if isinstance(v, np.ndarray) else Ball(_arb(v))
    kit = Kit(**scalar, **{name: f for name, (f, _) in several.items()}, **shared)
    kit.array = array.array = array.complete()
    return kit.complete()
