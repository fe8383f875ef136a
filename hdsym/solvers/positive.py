"""Newton's method for a few positive unknowns, in their logarithms, on plain numbers.

It uses no arrays of its own, only the four operations. So one number may be a float, a whole
sweep, many digits, or the stand-in that a tape records. `newton.py` is for larger systems.

A Jacobian is a flat sequence, row by row, of derivatives by the logarithms of the unknowns.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import sympy as sp

from hdsym.numeric.kernel import Kernel
from hdsym.numeric.kits import FLOATS, Kit

# A step of size s is divided by 1 + s²/(16 + 3 s). That keeps the convergence quadratic, halves a
# step of about 6, and lets none change a logarithm by much more than 3.
_FULL_STEP_SQUARED, _LONGEST_STEP = 16, 3


class Reached(NamedTuple):
    """A point, and the size of the last step: the sum of the changes of the logarithms."""

    point: tuple
    size: Any


def plain_function(arguments: Sequence[sp.Symbol], outputs: Sequence[sp.Expr]) -> Callable:
    """Rational formulas with whole constants, compiled once for every kind of number."""
    return Kernel(arguments, outputs).on(FLOATS)


@cache
def _linear_algebra(count: int) -> tuple[Callable, Callable]:
    jacobian = sp.Matrix(count, count, lambda *_: sp.Dummy(real=True))
    right = sp.Matrix(count, 1, lambda *_: sp.Dummy(real=True))
    adjugate, determinant = jacobian.adjugate(), jacobian.det(method="berkowitz")
    moves = [-entry / determinant for entry in adjugate * right]
    spreads = [entry / abs(determinant) for entry in adjugate.applyfunc(abs) * right]
    return plain_function([*jacobian, *right], moves), plain_function([*jacobian, *right], spreads)


def moves(jacobian: Sequence, residuals: Sequence) -> tuple:
    """The changes of the logarithms that cancel the residuals, to first order."""
    return _linear_algebra(len(residuals))[0](*jacobian, *residuals)


def spreads(jacobian: Sequence, errors: Sequence) -> tuple:
    """The errors of the logarithms that those of the residuals can cause."""
    return _linear_algebra(len(errors))[1](*jacobian, *errors)


def damping(size: Any) -> Any:
    """The share to take of a step of that size."""
    return 1 / (1 + size * size / (_FULL_STEP_SQUARED + _LONGEST_STEP * size))


def newton(
    kit: Kit, function: Callable[..., Sequence], start: Sequence, limit: int, close: Any
) -> Reached:
    """Damped steps until one is shorter than `close`, or `limit` of them.

    `function(*point)` gives the residuals and then the Jacobian.
    """

    def advance(*state: Any) -> tuple:
        point = state[:-1]
        residuals, jacobian = function(*point)[:2]
        step = moves(jacobian, residuals)
        size = sum(map(abs, step[1:]), abs(step[0]))
        share = damping(size)
        point = tuple(at * kit.exp(move * share) for at, move in zip(point, step, strict=True))
        return *point, size, kit.all((size < close) | (size != size))

    *point, size = kit.iterate(advance, (*start, 0), limit)
    return Reached(tuple(point), size)
