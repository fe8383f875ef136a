"""The free symbols of a loss and a penalty: the range of each, a start, and quick binding."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import sympy as sp

from hdsym.convex.curve import Curve
from hdsym.convex.form import Form
from hdsym.convex.form_curve import FormCurve
from hdsym.convex.function import ConvexFunction
from hdsym.errors import InvalidInput
from hdsym.numeric.answer import derive, sweep_shape
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.inputs import EXTENDED, Value, read, require, show
from hdsym.numeric.kernel import Kernel
from hdsym.numeric.kits import FLOATS, Kit
from hdsym.symbolic.special import x

MAX_PARAMETERS = 5


class Tunable(NamedTuple):
    """A parameter between two ends, which a coordinate reaches at ∓∞. `size` is a likely size."""

    lower: Any
    upper: Any
    size: float

    def at(self, kit: Kit, t: Any) -> tuple[Any, Any]:
        """The parameter at the coordinate t, and its derivative."""
        lower, upper, size = self
        if lower == upper:
            return lower, 0
        if lower == -math.inf and upper == math.inf:
            return size / 4 * kit.sinh(t), size / 4 * kit.cosh(t)
        if upper == math.inf or lower == -math.inf:
            rise = kit.exp(t if upper == math.inf else -t)
            return lower + rise if upper == math.inf else upper - rise, rise
        below, above = ((upper - lower) * kit.Expit(side * t) for side in (1, -1))
        return lower + below if t < 0 else upper - above, below * above / (upper - lower)

    def place(self, value: float) -> float | None:
        """The coordinate of a value, if that is between the ends."""
        lower, upper, size = map(float, self)
        if not lower < value < upper:
            return None
        if lower == -math.inf and upper == math.inf:
            return math.asinh(4 * value / size)
        below, above = (gap if gap < math.inf else 1 for gap in (value - lower, upper - value))
        return math.log(below / above)

    def start(self) -> float:
        """A coordinate near the likely size, and off the round values at which a shape changes."""
        lower, upper, size = map(float, self)
        if lower == -math.inf and upper == math.inf:
            return 0.61
        if upper == math.inf or lower == -math.inf:
            end, side = (lower, 1) if upper == math.inf else (-upper, -1)
            return side * math.log(0.93 * max(size - end, abs(end)))
        return (
            math.log((size - lower) / (upper - size)) - 0.07
            if 0 <= lower < size < upper / 2 and size > 2 * lower
            else 0.07
        )


def symbols_of(*functions: Any) -> list[str]:
    """The names of the free symbols."""
    return list(dict.fromkeys(name for f in functions if f for name in _names(_formulas(f))))


def _formulas(f: ConvexFunction) -> tuple:
    return tuple(item for item in f._free if isinstance(item, sp.Basic))


@lru_cache(maxsize=1024)
def _names(formulas: tuple) -> tuple[str, ...]:
    return tuple(sorted({s.name for item in formulas for s in item.free_symbols}))


def limits(over: Any, names: Sequence[str], free: list) -> dict[str, tuple[Value, Value]]:
    """Check an `over` argument."""
    if over is None:
        return {}
    if not isinstance(over, Mapping):
        raise InvalidInput("over must map names to ranges, as in over={'w': (0, 10)}.")
    result = {}
    for key, ends in over.items():
        if str(key) not in names:
            raise InvalidInput(
                f"over names {key}, but the symbols to tune are: {', '.join(names)}."
            )
        if isinstance(ends, str) or not isinstance(ends, Collection) or len(ends) != 2:
            raise InvalidInput(f"The range of {key} must be a pair (lower, upper), not {ends!r}.")
        lower, upper = (
            side * math.inf if end is None else read(end, f"An end of {key}", EXTENDED, free)
            for end, side in zip(ends, (-1, 1), strict=True)
        )
        message = f"The range of {key} needs lower ≤ upper, not {show(lower)} and {show(upper)}."
        require(lower <= upper, message, free)
        result[str(key)] = lower, upper
    return result


@lru_cache(maxsize=256)
def ranges(f: ConvexFunction) -> dict[str, tuple[Value, Value]]:
    """For each symbol, the widest interval on which the function is allowed and convex."""
    shape = sweep_shape(f._free)
    _, ar = next(derive(f.bind, f._free, (shape, (0,) * len(shape))))
    witness = {symbol.name: value for symbol, value in ar.witness.items()}

    def allowed(name: str, value: sp.Expr) -> bool:
        own = next(s for s in ar.witness if s.name == name)
        if (own.is_nonnegative and value < 0) or (own.is_nonpositive and value > 0):
            return False
        # The other symbols may have to follow, as the upper end of a Box does the lower.
        for values in witness | {name: value}, {name: value}:
            try:
                f.subs(values)
            except (InvalidInput, ZeroDivisionError):
                continue
            return True
        return False

    result = {}
    for symbol, value in ar.witness.items():
        if symbol.is_integer:
            raise InvalidInput(
                f"{symbol} is an integer symbol. tune takes real ones: use solve on each value."
            )
        gaps = [r.lhs - r.rhs for r in ar.roles + ar.assumed if r.free_symbols == {symbol}]
        polynomials = [gap for gap in gaps if gap.is_polynomial(symbol)]
        cuts = sorted({sp.S.Zero, *(root for gap in polynomials for root in sp.real_roots(gap))})
        ends = []
        for side in (-1, 1):
            ahead = [cut for cut in cuts if side * (cut - value) > 0][::side]
            for cut, then in pairwise([*ahead, ahead[-1] + 2 * side] if ahead else []):
                if not (
                    allowed(symbol.name, (4 * cut + 3 * then) / 7) and allowed(symbol.name, cut)
                ):
                    ends.append(read(cut, symbol.name, EXTENDED, []))
                    break
            else:
                ends.append(side * math.inf)
        result[symbol.name] = ends[0], ends[1]
    return result


class _Bound(ConvexFunction):
    """A form with numbers for its parameters, which are not checked again."""

    def __init__(self, source: ConvexFunction, values: tuple) -> None:
        vars(self).update(_given={"source": source}, _free=[], _form=source._form, _values=values)

    def bind(self, ar: Arithmetic) -> Curve:
        numbers = tuple(map(ar.number, self._values))
        layout = self._form.layout(ar, self._values, numbers, explain=False)  # type: ignore[union-attr]
        return FormCurve(ar, self, layout, numbers)

    def __repr__(self) -> str:
        return repr(self.source)


@lru_cache(maxsize=256)
def _compiled(names: tuple[str, ...], expressions: tuple) -> Kernel:
    symbols = [sp.Dummy(real=True) for _ in names]
    table = {s: symbols[names.index(s.name)] for e in expressions for s in e.free_symbols}
    return Kernel(symbols, [e.xreplace(table) for e in expressions])


@lru_cache(maxsize=256)
def _terms(form: Form) -> tuple[Kernel, list[list[int]]]:
    """The finite terms of a form, and for each the parameters in its weight alone."""
    terms = [term for term in sp.Add.make_args(form.expr) if term.has(x) and not term.has(sp.oo)]
    parts = [term.as_independent(x, as_Add=False) for term in terms]
    weights = [
        [i for i, p in enumerate(form.parameters) if weight.has(p) and not rest.has(p)]
        for weight, rest in parts
    ]
    return Kernel([x, *form.parameters], terms), weights


class Family:
    """A convex function as its symbols vary. `slots` are the parameters of its form that do."""

    def __init__(self, f: ConvexFunction, names: Sequence[str]) -> None:
        self.function, self.names = f, tuple(names)
        self.own = [self.names.index(name) for name in _names(_formulas(f))]
        self.slots = tuple(
            i for i, v in enumerate(f._values) if isinstance(v, sp.Expr) and v.free_symbols
        )
        self.kernel = _compiled(self.names, tuple(f._values[i] for i in self.slots))
        joint = tuple(r for r in _formulas(f) if isinstance(r, sp.Rel) and not _is_simple(r))
        self.roles = _compiled(self.names, joint) if joint else None

    def at(self, kit: Kit, values: Sequence) -> ConvexFunction:
        f = self.function
        if not self.own:
            return f
        if self.roles and not all(self.roles.on(kit)(*values)):
            raise InvalidInput(f"{f} does not allow these values.")
        if f._form is None:
            return f.subs(dict(zip(self.names, values, strict=True)))
        numbers = list(f._values)
        for slot, number in zip(self.slots, self.kernel.on(kit)(*values), strict=True):
            numbers[slot] = number
        return _Bound(f, tuple(numbers))

    def weighs(self) -> dict[int, int]:
        """For each symbol that is a weight, the term that it multiplies."""
        f = self.function
        if f._form is None:
            return {}
        return {
            self.names.index(symbol.name): term
            for term, slots in enumerate(_terms(f._form)[1])
            for slot in slots
            if slot in self.slots
            for symbol in f._values[slot].free_symbols
        }

    def is_sum(self) -> bool:
        """Whether the function has several finite terms."""
        return bool(self.function._form) and len(_terms(self.function._form)[1]) > 1

    def heights(self, number: Any, values: Sequence, length: float) -> list[float]:
        """How much each term changes over that length."""
        f = self.at(FLOATS, values) if self.function._form else None
        if f is None:
            return []
        terms = _terms(f._form)[0].on(FLOATS)
        rows = (terms(at, *map(number, f._values)) for at in (-length, 0.0, length))
        return [abs(a - b) + abs(c - b) for a, b, c in zip(*rows, strict=True)]


def weights_last(names: Sequence[str], *functions: Any) -> list[str]:
    """The names, with the weights last: those must follow when a shape changes."""
    families = [Family(f, symbols_of(f)) for f in functions if f]
    weights = {family.names[i] for family in families for i in family.weighs()}
    return sorted(names, key=lambda name: name in weights)


@lru_cache(maxsize=1024)
def _is_simple(role: sp.Rel) -> bool:
    """Whether `ranges` takes care of the role."""
    return len(role.free_symbols) == 1 and bool((role.lhs - role.rhs).is_polynomial())
