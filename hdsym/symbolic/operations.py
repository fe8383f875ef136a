"""The numbers and operations that a formula may hold, each within limits of size."""

import math
import operator
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache, reduce
from typing import Any

import sympy as sp
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean, BooleanAtom, BooleanFunction

from hdsym.errors import InvalidInput
from hdsym.symbolic.special import Phi, phi, x

MAX_LENGTH = 4000  # characters of a text, or nodes of a sympy expression
MAX_NESTING = 30  # of brackets; twice this for operations
MAX_COMPOSITION = 8  # functions inside functions: sympy's time doubles with each
MAX_DEGREE = 500  # an exponent, multiplied through nested powers
MAX_DIGITS = 1200  # of a numerator or denominator, and of the size of any constant
MAX_ARGUMENTS = 20  # of one Max or Min
MAX_PIECES = 50

# fmt: off
_HEADS = (sp.exp, sp.log, sp.Abs, sp.Max, sp.Min, sp.sign, sp.Heaviside, sp.sinh, sp.cosh, sp.tanh,
          sp.asinh, sp.atanh, sp.sin, sp.cos, sp.tan, sp.atan, sp.erf, sp.erfc, Phi, phi)
_RECIPROCALS = {sp.sech: sp.cosh, sp.coth: sp.tanh, sp.cot: sp.tan}
_ALIASES = {"ln": "log", "fabs": "abs", "maximum": "max", "minimum": "min", "sgn": "sign",
            "arctan": "atan", "arcsinh": "asinh", "arsinh": "asinh", "arctanh": "atanh",
            "artanh": "atanh", "power": "pow", "Φ": "Phi", "φ": "phi", "ϕ": "phi"}
CONSTANTS = {"x": x, "pi": sp.pi, "e": sp.E, "E": sp.E, "oo": sp.oo, "inf": sp.oo, "Inf": sp.oo,
              "infinity": sp.oo, "Infinity": sp.oo, "nan": sp.nan, "NaN": sp.nan,
              "True": sp.true, "true": sp.true, "False": sp.false, "false": sp.false}
# fmt: on
COMMA = "If a comma is meant as a decimal comma, write a point: 0.5, not 0,5."


@lru_cache(maxsize=256)
def decimal(value: float) -> sp.Rational:
    """The shortest decimal that rounds to this float, exactly: 0.1 gives 1/10."""
    if math.isnan(value):
        raise InvalidInput("nan is not a number. Give a real value.")
    if math.isinf(value):
        return sp.oo if value > 0 else -sp.oo
    return exact_number(str(value))


def function_named(name: str) -> Callable[..., Any] | None:
    exact = name in FUNCTIONS or name in _ALIASES or name.lower() == "phi"  # Φ is not φ
    name = name if exact else name.lower()
    return FUNCTIONS.get(_ALIASES.get(name, name))


def limit(size: Any, limit: int, what: str) -> None:
    if size > limit:
        raise InvalidInput(f"{what} is past the limit of {limit}. Simplify or rescale the formula.")


def exact_number(text: str) -> sp.Rational:
    limit(abs(float(text.lower().partition("e")[2] or 0)), MAX_DIGITS, "A number's exponent")
    return checked(sp.Rational(*Decimal(text).as_integer_ratio()))


def as_formula(value: Any) -> sp.Expr:
    if isinstance(value, sp.Expr):
        return value
    if isinstance(value, Boolean):
        raise InvalidInput("A condition is not a formula. Write Piecewise((1, x > 0), (0, True)).")
    if isinstance(value, tuple):
        raise InvalidInput(f"A comma stands where one formula is expected. {COMMA}")
    raise InvalidInput(f"A {type(value).__name__} is not a formula. Group terms with ( and ).")


def as_condition(value: Any) -> Boolean:
    if not isinstance(value, Relational | BooleanFunction | BooleanAtom):
        raise InvalidInput(f"{value} is not a condition. Write a comparison, such as x > 0.")
    return value


def combine(head: Any, values: list[Any]) -> Any:
    """A sum or product of formulas, or of what constructors returned."""
    if all(isinstance(value, sp.Basic | tuple | list | dict) for value in values):
        return apply(head, *values)
    try:
        return reduce(operator.add if head is sp.Add else operator.mul, values)
    except TypeError:
        kinds = " and ".join(type(value).__name__ for value in values)
        raise InvalidInput(f"{kinds} cannot be combined so. For laws, use Mixture.") from None


def apply(head: Any, *args: Any) -> Any:
    """head(*args), refused beforehand where sympy would take too long over it."""
    if head in (sp.And, sp.Or, sp.Not):
        return head(*map(as_condition, args))
    args = tuple(map(as_formula, args))
    if head is sp.Pow and args[0] is sp.E:
        head, args = sp.exp, args[1:]
    if head is sp.Pow:
        _check_power(*args)
    elif head is sp.exp:
        for term in sp.Add.make_args(sp.Add(*args)):  # sympy turns exp(n·log b) into bⁿ
            for logarithm in term.atoms(sp.log) & set(sp.Mul.make_args(term)):
                _check_power(logarithm.args[0], term / logarithm)
    elif head in (sp.Max, sp.Min):
        count = sum(len(arg.args) if arg.func is head else 1 for arg in args)
        limit(count, MAX_ARGUMENTS, f"The number of arguments of {head}")
        if count < 2:
            raise InvalidInput(f"{head} needs two or more arguments, as in {head}(x, 0).")
    elif head is sp.Heaviside and len(args) == 2 and not args[1].is_number:
        raise InvalidInput("The second argument of Heaviside, its value at 0, must be a number.")
    if head in _HEADS:
        limit(1 + max(map(_composition, args)), MAX_COMPOSITION, "The nesting of functions")
    try:
        result = checked(head(*args))
    except InvalidInput:
        raise
    except OverflowError:
        raise InvalidInput(
            f"The argument of {head} is past the limit of size. Rescale it."
        ) from None
    except ValueError as error:
        raise InvalidInput(f"{error} Use real values only.") from None
    if result.has(sp.re, sp.im, sp.arg, sp.conjugate):  # sympy takes a plain symbol as complex
        result = head(*args, evaluate=False)
    if result.has(*_RECIPROCALS):
        result = result.replace(lambda e: e.func in _RECIPROCALS, rebuild)
    return result


def _composition(e: sp.Basic) -> int:
    return (e.func in _HEADS) + max(map(_composition, e.args), default=0)


def _check_power(base: sp.Expr, exponent: sp.Expr) -> None:
    if base.is_zero and exponent.is_negative:
        raise InvalidInput("The formula divides by zero. For an infinite value, write oo.")
    if base.is_number and base.is_negative and not exponent.is_integer:
        raise InvalidInput(f"A power of {base} is complex. Use a positive base.")
    power = exponent.as_coeff_Add()[0]
    if not power.is_Rational:
        return
    if not base.is_number:
        limit(abs(power), MAX_DEGREE, "An exponent")
    for factor in sp.Mul.make_args(base):
        root, inner = factor.as_base_exp()
        if root.is_Rational and inner.is_Rational:
            size = abs(power * inner) * math.log10(max(abs(root.p), root.q))
            limit(size, MAX_DIGITS, "The number of digits of a power")
            # sympy raises the primes of such a base to powers as large as the denominator
            if (power * inner).q > 10**4 and any(
                len(set(sp.factorint(n, limit=2**15).values())) > 1 for n in (abs(root.p), root.q)
            ):
                raise InvalidInput(f"The exponent of {root} has too many decimals. Round it to 4.")


def _degree(e: sp.Basic) -> Any:
    inner = [_degree(arg) for arg in e.args]
    if e.is_Pow and not e.args[0].is_Rational:
        power = abs(e.args[1].as_coeff_Add()[0])
        return max(inner[0] * max(power if power.is_finite else 1, 1), inner[1])
    return max(inner, default=1)


def checked(e: Any) -> Any:
    if e.has(sp.nan, sp.zoo, sp.AccumBounds):
        raise InvalidInput("Part of the formula is undefined, as log(0) or oo - oo is. Remove it.")
    if e.has(sp.I) or (isinstance(e, sp.Expr) and e.is_number and e.is_extended_real is False):
        raise InvalidInput("Part of the formula is complex, as log(-1) is. Use real values only.")
    for number in e.atoms(sp.Rational):
        limit(math.log10(max(abs(number.p), number.q)), MAX_DIGITS, "A number's count of digits")
    limit(_degree(e), MAX_DEGREE, "An exponent, multiplied through nested powers,")
    for part in sp.Mul.make_args(e):
        if part.func in (sp.exp, sp.sinh, sp.cosh, sp.Pow, sp.erfc, Phi, phi) and part.is_number:
            size = abs(part.evalf(5))
            if size.is_Float and size:
                limit(abs(sp.log(size)) / math.log(10), MAX_DIGITS, "A constant's power of ten")
    return e


def piecewise(*pieces: Any) -> sp.Expr:
    if not pieces or not all(isinstance(p, tuple | list) and len(p) == 2 for p in pieces):
        raise InvalidInput(
            "Piecewise takes pairs (value, condition), as in Piecewise((x, x > 0), (0, True)). "
            + COMMA
        )
    limit(len(pieces), MAX_PIECES, "The number of pieces")
    return checked(
        sp.Piecewise(*((as_formula(value), as_condition(when)) for value, when in pieces))
    )


def _log(value: sp.Expr, base: sp.Expr | None = None) -> sp.Expr:
    result = apply(sp.log, value)
    if base is None:
        return result
    if value.is_Rational and as_formula(base).is_Rational and base > 1:
        return apply(sp.log, value, base)
    return apply(sp.Mul, result, apply(sp.Pow, apply(sp.log, base), sp.S(-1)))


def _caller(head: Any) -> Callable[..., Any]:
    return lambda first, *rest: apply(head, first, *rest)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{head.__name__.lower(): _caller(head) for head in _HEADS if head is not Phi},
    "Phi": _caller(Phi),
    **{head.__name__: _caller(head) for head in (sp.And, sp.Or, sp.Not)},
    "log": _log,
    "log2": lambda z: _log(z, sp.S(2)),
    "log10": lambda z: _log(z, sp.S(10)),
    "log1p": lambda z: _log(1 + as_formula(z)),
    "expm1": lambda z: apply(sp.exp, z) - 1,
    "sqrt": lambda z: apply(sp.Pow, z, sp.S.Half),
    "pow": lambda z, p: apply(sp.Pow, z, p),
    "sech": lambda z: 1 / apply(sp.cosh, z),
    "piecewise": piecewise,
    "where": lambda when, then, otherwise: piecewise((then, when), (otherwise, sp.true)),
    **{n: lambda a, b, h=h: apply(h, a, b) for n, h in (("Eq", sp.Eq), ("Ne", sp.Ne))},
    "rational": lambda p, q: apply(sp.Mul, p, apply(sp.Pow, q, sp.S(-1))),
}


def rebuild(e: Any) -> Any:
    """A sympy expression, made again from its leaves under the checks that text gets."""
    if e.is_Symbol:
        return x if e.name == "x" else e
    if e.is_Float:
        limit(abs(e._mpf_[2] + e._mpf_[3]) * math.log10(2), MAX_DIGITS, "A number's exponent")
        return (
            decimal(float(e)) if e._prec <= 53 and 1e-307 < abs(e) < 1e308 else exact_number(str(e))
        )
    if e.is_Atom:
        return checked(e)
    if e.func is sp.Piecewise:
        return piecewise(*((rebuild(value), rebuild(when)) for value, when in e.args))
    if e.func is sp.ITE:
        return rebuild(e.to_nnf())
    if e.func in _RECIPROCALS:
        return 1 / apply(_RECIPROCALS[e.func], rebuild(e.args[0]))
    if e.is_Relational or e.func in (*_HEADS, sp.Add, sp.Mul, sp.Pow, sp.And, sp.Or, sp.Not):
        return apply(e.func, *map(rebuild, e.args))
    names = ", ".join(head.__name__ for head in _HEADS)
    raise InvalidInput(f"{e.func.__name__} is not supported. Use powers, Piecewise, {names}.")
