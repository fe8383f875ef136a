"""`evaluate`: the number of any formula, at the accuracy promised."""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from hdsym.averages.closed import closed
from hdsym.averages.derivative import taken_inside
from hdsym.averages.node import Average
from hdsym.averages.plan import Plan, at_values, planned
from hdsym.averages.reading import by_name, formula
from hdsym.errors import InvalidInput, NoClosedForm, NoSolution
from hdsym.numeric.answer import Digits, answer, route, wants_formula
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.inputs import NON_NEGATIVE, REAL, Range, Value, exact, read
from hdsym.symbolic.precision import exclusive

# The most digits for so many integrals inside each other: more would take over some minutes.
MAX_DIGITS = {2: 100, 3: 20}
_NOT_POSITIVE = Range(-math.inf, 0, (0,), "finite and not positive")


@exclusive
def evaluate(
    expression: Any,
    values: Any = None,
    digits: Digits = None,
    *,
    method: str | None = None,
    errors: str = "raise",
) -> Any:
    """The value of a formula, which may hold averages and integrals.

    Parameters
    ----------
    expression : text or sympy expression
    values : dict, optional
        A number or an array for each symbol, by name or by symbol. Arrays broadcast.
    digits : int, optional
        Right digits to give, as a `sympy.Float`. By default a float, right to 1e-11.
    method : {None, "formula", "quadrature"}
        By default each average is done in closed form where it can be.
    errors : {"raise", "nan"}
        What to do at the points of a sweep that have no answer.

    Returns
    -------
    float, sympy.Float or array
        An average that diverges is `inf` or `-inf`.

    Raises
    ------
    InvalidInput
        If a symbol has no value, the formula has no real value there, or it needs more than
        three integrals inside each other.
    NoSolution
        If an average is ∞ − ∞.
    AccuracyError
        If the accuracy was not reached.

    Examples
    --------
    >>> F = hd.Average("log(cosh(h + b*z))", "z")
    >>> hd.evaluate(F, {"h": 0.3, "b": 2}, digits=30)
    1.07304695775324355448315921628
    >>> hd.evaluate(F, {"h": 0, "b": [1, 2]})
    array([0.37456721, 1.05665957])
    """
    expr, method = formula(expression), route(method)
    free: list = []
    given = numbers_for(_symbols(expr), values, free)
    plan = None if wants_formula(free, digits) else plan_for((expr,), digits, method)

    def attempt(ar: Arithmetic) -> tuple:
        if ar.symbolic or plan is None:
            return [in_closed_form(at_values(expr, {s: ar.number(v) for s, v in given.items()}))], [
                0
            ]
        if "special case" not in ar.memo:
            try:
                results, bounds = plan.generic(ar, {s: ar.number(v) for s, v in given.items()})
            except InvalidInput:  # exact values may have roots where symbols have no formula
                if not given:
                    raise
                ar.single()
                results, bounds = plan.nowhere(ar)
            # A closed form is nan where it does not hold, which is a special case too.
            if ar.sweep or not given or bounds[0] < abs(results[0]) or bounds[0] == results[0] == 0:
                return defined(ar, results, bounds)
            ar.memo["special case"] = plan.at({s: exact(ar.pick(v)) for s, v in given.items()})
        return defined(ar, *ar.memo["special case"].generic(ar, {}))

    return answer(attempt, free, digits, errors, method=method)[0]


@lru_cache(maxsize=512)
def _symbols(expr: sp.Expr) -> set[sp.Symbol]:
    return expr.free_symbols


def numbers_for(symbols: Iterable[sp.Symbol], values: Any, free: list) -> dict[sp.Symbol, Value]:
    """A checked value for each symbol. Values for other names only shape a sweep."""
    named = by_name(values)
    if missing := sorted(s.name for s in symbols if s.name not in named):
        raise InvalidInput(
            f"No value is given for {', '.join(missing)}. Pass one, as in {{{missing[0]!r}: 1}}."
        )
    table = {}
    for symbol in symbols:
        allowed = NON_NEGATIVE if symbol.is_nonnegative else REAL
        allowed = _NOT_POSITIVE if symbol.is_nonpositive else allowed
        value = table[symbol] = read(named[symbol.name], symbol.name, allowed, free)
        if symbol.is_integer and not isinstance(value, sp.Expr) and np.any(value % 1 != 0):
            raise InvalidInput(f"{symbol} is declared an integer, so it cannot be {value}.")
    for name in named.keys() - {symbol.name for symbol in table}:
        read(named[name], name, REAL, free)
    return table


def plan_for(outputs: tuple[sp.Expr, ...], digits: Digits, method: str | None = None) -> Plan:
    """The plan of some expressions, unless it is out of reach."""
    plan = _checked_plan(outputs, method)
    if digits is not None and int(digits) > MAX_DIGITS.get(plan.dimensions, math.inf):
        raise InvalidInput(
            f"With {plan.dimensions} integrals inside each other, hdsym gives up to "
            f"{MAX_DIGITS[plan.dimensions]} digits, not {digits}. Ask for fewer."
        )
    return plan


@lru_cache(maxsize=512)
def _checked_plan(outputs: tuple[sp.Expr, ...], method: str | None) -> Plan:
    if unknown := set().union(*(output.atoms(AppliedUndef) for output in outputs)):
        name = min(f.name for f in unknown)
        raise InvalidInput(f"The function {name} has no definition. Put one in with .replace.")
    outputs = tuple(map(taken_inside, outputs))
    if method == "formula":
        in_closed_form(sp.Tuple(*outputs))
    return planned(outputs, method)


def in_closed_form(expr: sp.Basic) -> sp.Basic:
    result = closed(taken_inside(expr))
    if left := result.atoms(Average, sp.Integral):
        raise NoClosedForm(
            f"hdsym knows no closed form for {min(left, key=sp.count_ops)}. "
            "Give numbers, and leave out method, to get it by quadrature."
        )
    return result


def defined(ar: Arithmetic, values: list, errors: list) -> tuple[list, list]:
    """Refuse a value that is ∞ − ∞."""
    if not ar.sweep and any(v != v and e == 0 for v, e in zip(values, errors, strict=True)):
        raise NoSolution("The average is ∞ − ∞. Average its positive and negative parts apart.")
    where = ar.kit.where
    return values, [where(v != v, math.inf, e) for v, e in zip(values, errors, strict=True)]
