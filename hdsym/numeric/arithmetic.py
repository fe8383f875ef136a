"""An arithmetic is one way to compute an answer: in floats, arrays, many digits or formulas.

Each computation is written once, as a function of an arithmetic `ar`.
"""

import math
import sys
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from mpmath.libmp import to_rational

from hdsym.errors import InvalidInput
from hdsym.numeric.inputs import Value, exact
from hdsym.numeric.kernel import Kernel
from hdsym.numeric.kits import ARRAYS, FLOATS, Kit
from hdsym.symbolic.constants import evaluated
from hdsym.symbolic.pieces import ranges
from hdsym.symbolic.progress import STEPS, Progress

FLOAT_GOAL = 5e-12  # half of the promise
_FLOAT_TOLERANCE = 2e-14
_RATIONALS = int, Fraction, sp.Rational


class PointByPoint(Exception):
    """Raised by a computation that cannot take a whole sweep at once."""


class Arithmetic:
    """Numbers of one kit, at one point of a sweep or at many.

    `goal` is the relative error that the answer may have, and `tolerance` the one that each
    integral aims at. `memo` lasts while one point is tried at rising precisions.
    """

    symbolic = False

    def __init__(
        self,
        kit: Kit,
        goal: Any = FLOAT_GOAL,
        tolerance: Any = _FLOAT_TOLERANCE,
        where: tuple[tuple[int, ...], Any] | None = None,
        memo: dict | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.kit, self.goal, self.tolerance, self.where = kit, goal, tolerance, where
        self.memo = {} if memo is None else memo
        self.progress: Progress | None = progress or STEPS
        self.sweep = kit is ARRAYS
        self.valid: Any = True  # in a sweep, the points that have the shape of the first
        self.shift = 0  # ±1 to move each long input a little up or down

    def number(self, value: Value) -> Any:
        """A parameter at this arithmetic's points, in its numbers."""
        if type(value) is not float:
            value = self.pick(value)
            if self.kit.tiny and isinstance(value, sp.Expr) and value.args:
                value = evaluated(value, self.kit.digits + 5)
            elif (length := _length(value)) and not _holds(self.kit, value):
                self.memo["longest input"] = max(self.longest_input, length)
                if self.shift:
                    return self._shifted(value)
        return self.kit.number(value)

    def _shifted(self, value: Value) -> Any:
        """Each long input moves by its own few roundings, so that their differences move too."""
        seen = self.memo.setdefault("shifted", {})
        place = seen.setdefault(tuple(np.ravel(np.array(value, object))), len(seen) + 1)
        return self.kit.number(value) * (1 + 4 * place * self.shift * self.kit.eps)

    @property
    def longest_input(self) -> int:
        """The digits of the longest exact input so far, or 0 if floats tell them all apart."""
        return self.memo.get("longest input", 0)

    def pick(self, value: Value) -> Value:
        """A parameter at this arithmetic's points."""
        if self.where is None or not isinstance(value, np.ndarray):
            return value
        shape, index = self.where
        return np.broadcast_to(value, shape)[index]

    def evaluate(self, kernel: Kernel, *arguments: Any) -> tuple[Sequence, Sequence]:
        """The outputs of a kernel, and bounds on their errors."""
        kit = self.kit
        if kit.lazy and np.ndarray in map(type, arguments):
            kit = kit.array
        results, count = kernel.on(kit, bounds=True)(*arguments), len(kernel.outputs)
        return results[:count], [kit.eps * error for error in results[count:]]

    def at(self, digits: int | None, tolerance: Any = None) -> "Arithmetic":
        """The same point with other working digits, or in floats."""
        kit = FLOATS if digits is None else self.kit.with_digits(digits)
        tolerance = _FLOAT_TOLERANCE if digits is None else kit.number(tolerance)
        goal = max(kit.number(self.goal), tolerance)
        return Arithmetic(kit, goal, tolerance, self.where, self.memo, self.progress)

    def exactly(self) -> "Formulas":
        """The same point in exact numbers."""
        self.single()
        return Formulas((), where=self.where)

    def single(self) -> None:
        """Ask to be run at one point at a time."""
        if self.sweep:
            raise PointByPoint

    def tick(self) -> None:
        """Show that work goes on. A bar that counts points only moves its clock."""
        if self.progress:
            self.progress.advance(0 if self.progress.total else 1)

    def vector(self, values: Any) -> np.ndarray:
        """An array of this arithmetic's numbers."""
        return np.array(values, self.kit.dtype)

    @property
    def pi(self) -> Any:
        return math.pi if self.kit.tiny else 4 * self.kit.atan(self.kit.number(1))


def _holds(kit: Kit, value: Any) -> bool:
    """Whether many digits hold a fraction without rounding, as they do one that they computed."""
    binary = None if kit.tiny or np.ndim(value) else kit.number(value)._mpf_
    return binary is not None and to_rational(binary) == (value.numerator, value.denominator)


def _length(value: Value) -> int:
    """The digits of a whole number or a fraction that is too long for a float, or else 0."""
    if isinstance(value, np.ndarray):
        return max(map(_length, value.flat), default=0) if value.dtype == object else 0
    if not isinstance(value, _RATIONALS):
        return 0
    bits = max(int(value.numerator).bit_length(), int(value.denominator).bit_length())
    return math.ceil(bits * math.log10(2)) if bits > sys.float_info.mant_dig else 0


class Formulas(Arithmetic):
    """Exact sympy expressions.

    Where a formula's shape depends on the symbols, it is the shape at the `witness` values, and
    `assumed` collects the inequalities under which it holds. `roles` are those that the
    parameters must satisfy anyway. `fixed` gives some symbols as formulas in the others.
    """

    symbolic = True

    def __init__(
        self,
        free: Sequence,
        witness: dict | None = None,
        where: Any = None,
        fixed: dict | None = None,
    ) -> None:
        self.where, self.memo, self.sweep, self.valid, self.progress = where, {}, False, True, None
        formulas = [item for item in free if isinstance(item, sp.Basic)]
        self.names = namesakes(formulas)
        # Inner roots come first, so that no role is tested where its sides are not real.
        formulas = [*(need for f in formulas for need in ranges(f, ())), *formulas]
        roles = [f.xreplace(self.names) for f in formulas if isinstance(f, sp.Rel)]
        if sp.false in roles:
            raise InvalidInput("A symbol's assumptions contradict its role. Check its sign.")
        self.roles = [role for role in roles if role is not sp.true]
        self.given = len(self.roles)
        self.witness = witness or {}
        self.assumed: list[sp.Rel] = []
        self.fixed = fixed or {}

    def number(self, value: Value) -> sp.Expr:
        return exact(self.pick(value)).xreplace(self.names).xreplace(self.fixed)

    def evaluate(self, kernel: Kernel, *arguments: Any) -> tuple[Sequence, Sequence]:
        return kernel.substituted(*arguments), [0] * len(kernel.outputs)

    def assume(self, condition: Any, role: bool = False) -> None:
        """Note a condition of the result, without the factors that the roles make positive."""
        if isinstance(condition, sp.Rel):
            gap = sp.factor(condition.lhs - condition.rhs)
            factors = [
                f if f.is_Add or not f.is_Pow or f.exp != -1 else f.base
                for f in sp.Mul.make_args(gap)
            ]
            gap = sp.Mul(*(f for f in factors if not self.with_roles(f).is_positive))
            number, rest = (
                sp.expand(gap).primitive()[1].as_independent(*gap.free_symbols, as_Add=True)
            )
            condition = (
                condition.func(rest, -number).canonical
                if gap.free_symbols
                else condition.func(gap, 0)
            )
        if condition is not sp.true and condition not in self.roles + self.assumed:
            (self.roles if role else self.assumed).append(condition)

    def with_roles(self, expr: sp.Basic) -> sp.Basic:
        """The expression in stand-ins that are positive where the roles say so, and else real."""
        gaps = [role.gts - role.lts for role in self.roles if not isinstance(role, sp.Eq)]
        plain = [s for s in expr.free_symbols if s in gaps or s.is_real is None]
        return expr.xreplace(
            {s: sp.Dummy(**{"positive" if s in gaps else "real": True}) for s in plain}
        )

    def implied(self, condition: sp.Rel) -> bool:
        """Whether the roles alone give the condition."""
        if self.with_roles(condition) is sp.true:
            return True
        if not isinstance(condition, sp.Rel) or isinstance(condition, sp.Eq):
            return False
        gaps = (role.gts - role.lts for role in self.roles if not isinstance(role, sp.Eq))
        return any(
            self.with_roles(sp.cancel((condition.gts - condition.lts) / gap)).is_positive
            for gap in gaps
        )

    @property
    def needs(self) -> list[sp.Rel]:
        """The roles that were not given but found, such as that a typed weight is positive."""
        return self.roles[self.given :]

    @property
    def cases(self) -> list[sp.Rel]:
        """What was assumed beyond the roles."""
        needed = tightest(self.roles + self.assumed)
        return [c for c in self.assumed if c in needed and not self.implied(c)]


def tightest(conditions: Sequence[sp.Basic]) -> list[sp.Basic]:
    """The conditions, without those that a tighter bound on the same formula repeats."""
    best: dict[Any, tuple] = {}
    for condition in conditions:
        if condition is not sp.true:
            bounded, strength = _as_bound(condition)
            if bounded not in best or strength > best[bounded][0]:
                best[bounded] = strength, condition
    for formula, (strength, _) in list(best.items()):
        if formula.is_Pow and formula.exp == sp.S.Half and strength == (0, False):
            inside, bound = _as_bound(sp.Ge(formula.base, 0, evaluate=False))
            if inside in best and best[inside][0] >= bound:  # a real root is not negative
                del best[formula]
    return [condition for _, condition in best.values()]


@lru_cache(maxsize=4096)
def _as_bound(condition: sp.Basic) -> tuple[sp.Basic, tuple]:
    """An inequality as a formula, and its lower bound with whether that is strict."""
    if not isinstance(condition, sp.Lt | sp.Le | sp.Gt | sp.Ge) or not condition.free_symbols:
        return condition, ()
    gap = sp.expand(condition.gts - condition.lts)
    number, rest = gap.as_independent(*gap.free_symbols, as_Add=True)
    factor, formula = rest.primitive()
    return formula, (-number / factor, isinstance(condition, sp.Lt | sp.Gt))


def namesakes(formulas: Sequence[sp.Basic]) -> dict[sp.Symbol, sp.Symbol]:
    """Map each plain symbol, as typed text gives it, to the user's own symbol of that name."""
    symbols = {s for formula in formulas for s in formula.free_symbols}
    own: dict[sp.Symbol, sp.Symbol] = {}
    for symbol in symbols:
        plain = sp.Symbol(symbol.name)
        if symbol != plain and own.setdefault(plain, symbol) != symbol:
            raise InvalidInput(f"Two different symbols are named {symbol}. Use one, or rename one.")
    return {
        plain: symbol for plain, symbol in own.items() if plain in symbols and plain.name != "x"
    }
