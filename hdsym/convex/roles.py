"""Read what a call is given as its loss or its penalty.

A constant is a convex function, but a number given in either role is a mistake: a weight, say.
"""

from typing import Any

import sympy as sp

from hdsym.convex.function import Convex, ConvexFunction, as_convex
from hdsym.errors import InvalidInput


def as_loss(f: Any) -> ConvexFunction:
    """The loss that `f` stands for. A number is refused."""
    loss = as_convex(f)
    if (number := _constant(loss)) is not None:
        raise InvalidInput(
            f"The loss is a function of the residual x, not a number such as {number}. "
            "Write x^2/2 for least squares, or an entry of the catalogue such as Huber(1)."
        )
    return loss


def as_penalty(f: Any) -> ConvexFunction | None:
    """The penalty that `f` stands for: None for None or 0. Any other number is refused."""
    if f is None:
        return None
    penalty = as_convex(f)
    number = _constant(penalty)
    if number is None:
        return penalty
    if number == 0:
        return None
    weight = f"{float(number):.15g}" if number.is_Rational else number
    raise InvalidInput(
        f"The penalty is a function, not a weight. Write Quadratic({weight}) for ridge, or "
        f"Absolute({weight}) for the lasso."
    )


def _constant(f: ConvexFunction) -> sp.Expr | None:
    """The number that was typed in place of a formula in x, if one was."""
    typed = f._given["expression"] if type(f) is Convex else None
    return typed if typed is not None and typed.is_number else None
