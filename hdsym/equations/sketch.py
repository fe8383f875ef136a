"""Expressions in floats with no error bounds, for the first steps of a search."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import sympy as sp

from hdsym.averages.plan import Plan
from hdsym.equations.system import Given, tabulated, with_slopes
from hdsym.errors import InvalidInput
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.plain import stacked
from hdsym.solvers.newton import Function, Linearised


def sketched(
    ar: Arithmetic, plan: Plan, symbols: Sequence[sp.Symbol], points: np.ndarray, given: Given
) -> np.ndarray:
    """A plan's values [point, output] at points [point, symbol], or nan where it has none."""
    numbers = {s: ar.number(given[s]) for s in plan.symbols if s not in symbols}
    numbers.update(zip(symbols, points[0] if len(points) == 1 else points.T, strict=True))
    with suppress(InvalidInput):
        if np.all(plan.guards.clear(ar, numbers)):
            values = stacked(plan.formula.roughly(ar, numbers), (len(points),)).T
            if np.isfinite(values).all(axis=1).any():
                return values
    values, errors = tabulated(ar, plan, symbols, points, given)  # it knows the special cases
    return np.where(errors < math.inf, values, math.nan)


def sketch(
    outputs: tuple[sp.Expr, ...], symbols: tuple[sp.Symbol, ...], given: Given
) -> Function | None:
    """As `linearisation`, with errors of 0. It is None where no integral makes that cheaper."""
    plan, count = with_slopes(outputs, symbols), len(outputs)

    def function(ar: Arithmetic, points: np.ndarray, _: np.ndarray) -> Linearised:
        values = sketched(ar, plan, symbols, points, given)
        jacobian = values[:, count:].reshape(len(points), count, len(symbols))
        return Linearised(values[:, :count], 0 * values[:, :count], jacobian)

    return function if plan.formula.averages else None
