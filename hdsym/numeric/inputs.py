"""Read the numbers, arrays and symbols that users give, and hold them in immutable objects."""

import math
import re
import sys
from decimal import Context, Decimal
from fractions import Fraction
from numbers import Real
from typing import Any, NamedTuple

import mpmath
import numpy as np
import sympy as sp

from hdsym.errors import InvalidInput
from hdsym.symbolic.parse import decimal, parse
from hdsym.symbolic.precision import exclusive, exclusive_methods

Value = Any  # a number, text for one, an array of them, or a sympy expression
_EXACT = Context(prec=1000, traps=[])
_WHOLE_FLOATS = 2**53  # below this, every integer is a float and its own shortest decimal
_SMALLEST, _LARGEST = sys.float_info.min, sys.float_info.max
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]{1,200})?")  # needs no parser


class Range(NamedTuple):
    """The values that a parameter may take: those between the ends, and the `closed` ends."""

    lower: float
    upper: float
    closed: tuple[float, ...]
    words: str


REAL = Range(-math.inf, math.inf, (), "a finite number")
EXTENDED = Range(-math.inf, math.inf, (-math.inf, math.inf), "a number or ±inf")
POSITIVE = Range(0, math.inf, (), "positive and finite")
NON_NEGATIVE = Range(0, math.inf, (0,), "finite and not negative")
PROBABILITY = Range(0, 1, (0, 1), "between 0 and 1")


def read(value: Value, name: str, allowed: Range, free: list) -> Value:
    """Check a parameter, and return it in a form that every arithmetic takes.

    What makes an answer an array or a formula is added to `free`: the array, or the expression
    and the inequalities that its role needs.
    """
    if type(value) in (float, int) and allowed[0] < value < allowed[1] and -1e308 < value < 1e308:
        return value
    if type(value) in (float, int) and value in allowed.closed:
        return value
    value = _standard(value, name)
    if type(value) is Fraction and allowed.lower < float(value) < allowed.upper:
        return value
    if isinstance(value, sp.Expr) and value.free_symbols:
        free.append(value)
        for end, gap in (allowed.lower, 1), (allowed.upper, -1):
            if math.isfinite(end):
                require(
                    gap * (value - int(end)) > 0,
                    f"{name} must be {allowed.words}, not {value}.",
                    free,
                )
        return value
    with np.errstate(invalid="ignore"):
        good = np.asarray(value > allowed.lower, bool) & np.asarray(value < allowed.upper, bool)
    for end in allowed.closed:
        good = good | (value == (decimal(float(end)) if isinstance(value, sp.Expr) else end))
    if not good.all():
        bad = value[~good][0] if isinstance(value, np.ndarray) else value
        raise InvalidInput(f"{name} must be {allowed.words}, not {bad}.")
    if isinstance(value, np.ndarray):
        free.append(value)
    return value


def whole(value: Any, name: str, lower: int, upper: int) -> int:
    """Check a count. 1e4 is as good as 10000."""
    number: Any = value if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not lower <= number <= upper or number != int(number):
        raise InvalidInput(
            f"{name} must be a whole number from {lower} to {upper:,}, not {value!r}."
        )
    return int(number)


def require(condition: Any, message: str, free: list) -> None:
    """Refuse a condition that is false, and keep one that depends on symbols."""
    if isinstance(condition, sp.Rel):
        free.append(condition)
    elif not np.asarray(condition, bool).all():
        raise InvalidInput(message)


def has_mask(data: Any, axes: int = 2) -> bool:
    """Whether any entry of a table is masked. numpy drops the masks inside a list."""
    if not (axes and isinstance(data, list | tuple)):
        return np.ma.is_masked(data)
    plain = set(map(type, data)) <= {float, int}
    return not plain and any(has_mask(item, axes - 1) for item in data)


def _standard(value: Value, name: str) -> Value:
    """A parameter as an int, a float, a Fraction, a sympy expression or a read-only array."""
    value = _converted(value, name)
    if isinstance(value, int | Fraction) and not _in_range(*value.as_integer_ratio()):
        raise InvalidInput(f"{name} is outside the range of floats. Change the units.")
    return value


def _in_range(numerator: int, denominator: int) -> bool:
    """Whether a fraction is 0, or has a size that normal floats hold."""
    try:
        return not numerator or _SMALLEST < abs(numerator) / denominator < _LARGEST
    except OverflowError:
        return False


def _converted(value: Value, name: str) -> Value:
    if isinstance(value, str):
        if _DECIMAL.fullmatch(value):
            return Fraction(*Decimal(value).as_integer_ratio())
        value = parse(value)
    if isinstance(value, bool | np.bool_ | np.datetime64 | np.timedelta64):
        raise InvalidInput(f"{name} must be a number, not {value}.")
    if isinstance(value, int | np.integer):
        return int(value)
    if isinstance(value, np.longdouble):  # it may have more digits than a float
        value = Decimal(str(value))
    if isinstance(value, float | np.floating):
        return float(str(value))
    if isinstance(value, Fraction):
        return value
    if isinstance(value, Decimal):
        return Fraction(value) if value.is_finite() else float(value)
    if isinstance(value, mpmath.ctx_mp_python._mpf):  # made, perhaps, at a higher precision
        value = sp.Float(value, precision=max(value.context.prec, value.bc))
    if isinstance(value, mpmath.ctx_mp_python.mpnumeric):
        value = sp.sympify(value)
    if isinstance(value, sp.Expr):
        value = value.xreplace({f: exact(f) for f in value.atoms(sp.Float)})
        if value is sp.nan or value.is_extended_real is False:
            raise InvalidInput(f"{name} must be a real number, not {value}.")
        if value.is_Rational:
            return Fraction(int(value.p), int(value.q))
        return float(value) if value.is_infinite else value
    if isinstance(value, list | tuple | range) or hasattr(value, "__array__"):
        return _array(value, name)
    raise InvalidInput(
        f"{name} must be a number, an array of numbers or a sympy expression, "
        f"not a {type(value).__name__}."
    )


def _array(value: Value, name: str) -> Value:
    """Each entry read as it would be alone: an array of floats if that loses nothing, else objects.

    numpy would cast a list or a table to one type, which changes a float32 or a large integer
    and drops a mask. So their parts are read first, and joined afterwards.
    """
    if np.ma.is_masked(value):
        raise InvalidInput(f"{name} has masked entries. Drop or fill them.")
    if isinstance(value, list | tuple):
        array = _joined(value, name)
    elif hasattr(value, "iloc") and value.ndim == 2 and value.size:  # a data frame
        array = _joined([column for _, column in value.items()], name).T
    else:
        array = np.array(value)
        if array.ndim == 0:
            return _standard(array[()], name)
        if array.dtype == float or (array.dtype.kind in "iu" and _fits_floats(array)):
            array = array.astype(float, copy=False)
        elif array.dtype in (np.float16, np.float32):
            array = array.astype(str).astype(float)
        else:
            array = _joined(list(array.flat), name, nested=False).reshape(array.shape)
    array.flags.writeable = False
    return array


def _joined(items: list | tuple, name: str, nested: bool = True) -> np.ndarray:
    """One array of numbers or, if they may be `nested`, of rows of numbers."""
    kinds = set(map(type, items))
    if kinds <= {float, np.float64} or (kinds <= {float, int} and _fits_floats(np.array(items))):
        return np.array(items, float)
    if nested and kinds <= {list, tuple} and len(set(map(len, items))) == 1:  # all rows at once
        entries = _joined([entry for row in items for entry in row], name)
        return entries.reshape(len(items), len(items[0]), *entries.shape[1:])
    parts = [_standard(item, name) for item in items]
    shapes = {part.shape if isinstance(part, np.ndarray) else () for part in parts}
    if len(shapes) > 1:
        raise InvalidInput(f"{name} has rows of different lengths. Give a regular array.")
    if (shapes != {()} and not nested) or any(getattr(p, "free_symbols", None) for p in parts):
        raise InvalidInput(f"The entries of {name} must be numbers. Give a symbol by itself.")
    return np.array(parts, float if all(map(_is_floats, parts)) else object)


def _fits_floats(integers: np.ndarray) -> bool:
    return bool(np.all((integers > -_WHOLE_FLOATS) & (integers < _WHOLE_FLOATS)))


def _is_floats(part: Value) -> bool:
    """Whether a number or an array that has been read loses nothing as floats."""
    if isinstance(part, np.ndarray):
        return part.dtype == float
    return isinstance(part, float) or (isinstance(part, int) and abs(part) < _WHOLE_FLOATS)


def exact(value: Value) -> sp.Expr:
    """A parameter as a sympy expression. A float means its shortest decimal."""
    if isinstance(value, sp.Float):
        return decimal(float(value)) if value._prec == 53 else sp.Rational(str(value))
    if isinstance(value, float):
        return decimal(float(value))
    if isinstance(value, Decimal):
        return sp.Rational(*value.as_integer_ratio()) if value.is_finite() else sp.S(float(value))
    return sp.sympify(value, strict=True)


def difference(a: Value, b: Value) -> Value:
    """a − b for parameters, exactly: floats are subtracted as the decimals that they mean."""
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        return np.frompyfunc(difference, 2, 1)(a, b)
    if isinstance(a, sp.Expr | Fraction) or isinstance(b, sp.Expr | Fraction):
        return exact(a) - exact(b)
    return _EXACT.subtract(Decimal(str(a)), Decimal(str(b)))


class Frozen:
    """An immutable object that shows itself as the call that made it.

    `_free` holds the arrays, expressions and role inequalities of all its parameters.
    """

    _free: list
    _given: dict[str, Any]

    def __init_subclass__(cls) -> None:
        exclusive_methods(cls)  # threads take turns in sympy and mpmath

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable. Make a new one.")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    def __getattr__(self, name: str) -> Any:
        if hasattr(type(self), name):  # a property failed: let its own error through
            return object.__getattribute__(self, name)
        try:
            return vars(self)["_given"][name]
        except KeyError:
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}") from None

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self._given})

    def __reduce__(self) -> tuple:
        return _rebuild, (type(self), self._given)

    @exclusive
    def __repr__(self) -> str:
        given = (f"{name}={show(v)}" for name, v in self._given.items() if v is not None)
        return f"{type(self).__name__}({', '.join(given)})"

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and _key(self) == _key(other)

    def __hash__(self) -> int:
        return hash(_key(self))


def _rebuild(kind: type, given: dict[str, Any]) -> Any:
    return kind(**given)


def _key(value: Any) -> Any:
    if isinstance(value, Frozen):
        return type(value), _key(value._given)
    if isinstance(value, np.ndarray):
        return value.shape, tuple(value.flat)
    if hasattr(value, "items"):
        return _key(list(value.items()))
    return tuple(map(_key, value)) if isinstance(value, list | tuple) else value


def show(value: Any) -> str:
    """A parameter as a person would type it."""
    if isinstance(value, np.ndarray):
        return np.array2string(value, separator=", ", threshold=8, formatter={"object": str})
    return str(value) if isinstance(value, Fraction | np.generic) else repr(value)


def typeset(value: Any) -> str:
    """A parameter, or an object with its parameters, as LaTeX."""
    if isinstance(value, Frozen) and "name" in value._given:  # it wraps another library's object
        return sp.latex(repr(value))
    if isinstance(value, Frozen):
        given = (
            rf"\text{{{name}}} = {typeset(v)}" for name, v in value._given.items() if v is not None
        )
        return rf"\operatorname{{{type(value).__name__}}}\left({', '.join(given)}\right)"
    if isinstance(value, tuple):
        return rf"\left({', '.join(map(typeset, value))}\right)"
    if isinstance(value, np.ndarray):
        return rf"\text{{{value.size} values}}"
    return sp.latex(exact(value) if isinstance(value, Fraction) else value)
