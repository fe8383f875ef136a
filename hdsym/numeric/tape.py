"""Stand-ins for numbers and inputs, which write what is done with them as lines of Python.

Whatever a computation looks at to choose its way becomes a guard. A stand-in for a number offers
nothing but recorded operations, so its value cannot slip into the code as a constant.
"""

import operator
from collections.abc import Callable, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from types import MethodType
from typing import Any

from hdsym.numeric.inputs import Frozen
from hdsym.numeric.kits import FLOATS, Kit
from hdsym.numeric.listing import Line, listing
from hdsym.numeric.real import Real

_NUMBERS = frozenset({float, int, Fraction, Decimal})
_MAX_VARIABLES = 5000  # compiling more would not repay
_SIGNS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/"}
_SIGNS |= {"and": " and ", "or": " or "}  # floats have no & or |, so these join truth values
_RELATIONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
_NEUTRAL = {"+": 0, "*": 1}


class _Unrecordable(Exception):
    """The computation asked for more than a tape can follow."""


class Tape:
    """The lines so far. They name variables, attributes and constants, never a user's text."""

    def __init__(self, kit: Kit) -> None:
        self.kit = kit
        self.lines: list[Line] = []
        self.constants: dict[str, Any] = {}
        self.known: dict[str, Any] = {}
        self.count = 0

    def fresh(self) -> str:
        self.count += 1
        if self.count > _MAX_VARIABLES:
            raise _Unrecordable
        return f"v{self.count}"

    def names(self, *values: Any) -> str:
        return ",".join(map(self._name, values))

    def _name(self, value: Any) -> str:
        if type(value) is _Number:
            return value.name
        if type(value) in (float, int) and abs(value) < 2**53:
            # Python is quickest with a float on both sides, and flint with a whole number.
            return f"({float(value) if self.kit is FLOATS else value})"
        value = value.arf if type(value) is Real else getattr(value, "bare", value)
        self.constants[name := f"c{id(value)}"] = value
        return name

    def step(self, source: str, value: Any) -> Any:
        """Note that `source` has just given `value`: a number, or a tuple of them."""
        if source not in self.known:
            if type(value) is tuple:
                self.known[source] = numbers = tuple(_Number(self, self.fresh(), v) for v in value)
                self.lines.append(("", f"{self.names(*numbers)}, = {source}"))
            else:
                self.known[source] = number = _Number(self, self.fresh(), value)
                self.lines.append((number.name, source))
        return self.known[source]

    def guard(self, condition: str) -> None:
        self.lines.append(("", f"if not ({condition}): return"))

    def watch(self, value: Any, name: str) -> Any:
        """A stand-in for the input that the variable `name` holds."""
        kind = type(value)
        if kind in _NUMBERS and value:
            self.guard(f"type({name}) in {self.names(_NUMBERS)} and {name}")
            return self.step(f"number({name})", self.kit.number(value))
        if not (kind in _NUMBERS or isinstance(value, tuple | Frozen)):
            self.guard(f"{name} is {self.names(value)}")
            return value
        self.guard(f"type({name}) is {self.names(kind)}")
        if isinstance(value, Frozen):
            return _Object(self, name, value)
        if not value:  # a zero may choose a formula by its type, so it stays as it is
            self.guard(f"not {name}")
            return value
        names = [self.fresh() for _ in value]
        self.lines.append(("", f"{','.join(names)}, = {name}"))  # another length is a ValueError
        return tuple.__new__(kind, map(self.watch, value, names))

    def function(self, argument: str, results: Sequence) -> Callable:
        """All that was recorded, as a function of the inputs and of what converts a number.

        It returns None where a guard fails. At many digits it works on flint's bare numbers.
        """
        body = listing([*self.lines, ("", f"return [{self.names(*results)}]")])
        exec("\n".join([f"def recording({argument}, number):", *body]), self.constants)
        return self.constants["recording"]


class _Object:
    """An immutable object, whose attributes are watched as they are read."""

    def __init__(self, tape: Tape, name: str, real: Frozen) -> None:
        self.__watched = tape, name, real

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # for isinstance and super
        return type(self.__watched[2])

    def __getattr__(self, attribute: str) -> Any:
        tape, name, real = self.__watched
        value = getattr(real, attribute)
        if isinstance(value, MethodType):
            return MethodType(value.__func__, self)
        tape.lines.append((own := tape.fresh(), f"{name}.{attribute}"))
        setattr(self, attribute, watched := tape.watch(value, own))
        return watched


class _Number:
    """A number or a truth value, with the variable that holds it."""

    ndim = 0
    __array_ufunc__ = None

    def __init__(self, tape: Tape, name: str, value: Any) -> None:
        self.tape, self.name, self.value = tape, name, value

    def __bool__(self) -> bool:
        self.tape.guard(self.name if self.value else f"not {self.name}")
        return bool(self.value)

    def __neg__(self) -> Any:
        return self.tape.step(f"-{self.name}", -self.value)

    def __abs__(self) -> Any:
        return self.tape.step(f"abs({self.name})", abs(self.value))

    def __pow__(self, exponent: Any) -> Any:
        if self.tape.kit is FLOATS:
            return _recorded(operator.pow, "{}**{}")(self, exponent)
        if exponent != 2:  # flint's numbers have no powers
            raise _Unrecordable
        return operator.mul(self, self)

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise _Unrecordable

    __float__ = __hash__ = __repr__ = __array__ = _refuse


def _value(number: Any) -> Any:
    return number.value if type(number) is _Number else number


def _recorded(function: Callable, template: str = "") -> Callable:
    """The function, which is written by the template, or as a call, where it meets a stand-in."""

    def call(*operands: Any) -> Any:
        value = function(*map(_value, operands))
        tape = next((v.tape for v in operands if type(v) is _Number), None)
        if tape is None:
            return value
        source = template.format(*map(tape.names, operands))
        return tape.step(source or f"{tape.names(function)}({tape.names(*operands)})", value)

    return call


def _define(name: str, sign: str) -> None:
    operation = _recorded(getattr(operator, f"__{name}__"), f"{{}}{sign}{{}}")

    def idle(other: Any) -> bool:
        return type(other) is not _Number and sign in _NEUTRAL and other == _NEUTRAL[sign]

    setattr(_Number, f"__{name}__", lambda a, b: a if idle(b) else operation(a, b))
    if name in _SIGNS:
        setattr(_Number, f"__r{name}__", lambda b, a: b if idle(a) else operation(a, b))


for _operator in (_SIGNS | _RELATIONS).items():
    _define(*_operator)


def _iterate(advance: Callable, state: Sequence, limit: int) -> Sequence:
    """A loop stays a loop: its first turn is recorded, and the others only give their values."""
    tape = state[0].tape
    own = [_Number(tape, tape.fresh(), _value(number)) for number in state]
    before, known = tape.lines, dict(tape.known)
    before.append(("", f"{tape.names(*own)} = {tape.names(*state)}"))
    tape.lines = []
    *state, done = advance(*own)
    body = listing([*tape.lines, ("", f"{tape.names(*own)},done = {tape.names(*state, done)}")])
    if limit > 1 and not done.value:
        state = FLOATS.iterate(advance, state, limit - 1)
    before += [("", line) for line in (f"for _ in range({limit}):", *body, " if done: break")]
    tape.lines, tape.known = before, known
    return [_Number(tape, number.name, _value(v)) for number, v in zip(own, state, strict=True)]


@lru_cache(maxsize=64)
def recorded(kit: Kit) -> Kit:
    """A kit for single numbers, made to take stand-ins too."""
    functions = {name: _recorded(v) for name, v in vars(kit).items() if callable(v)}
    return Kit(
        **vars(kit)
        | functions
        | {
            "where": _recorded(kit.where, "{1} if {0} else {2}"),
            "number": lambda value: value if type(value) is _Number else kit.number(value),
            "all": lambda truth: truth,
            "dtype": kit.dtype,
            "iterate": _iterate,
            "inner": (kit, _recorded),
        }
    )
