"""The root of equations that have no solution in closed form, as a sympy node."""

import itertools
import math
from functools import cache, lru_cache
from typing import Any, ClassVar, NamedTuple

import mpmath
import numpy as np
import sympy as sp

from hdsym.averages.derivative import derivative
from hdsym.averages.examples import number_of
from hdsym.averages.node import Average
from hdsym.averages.shapes import as_exact
from hdsym.convex.curve import unboxed
from hdsym.errors import NoSolution
from hdsym.symbolic.nodes import Computed

_SERIAL = itertools.count()
_STEPS = 8  # from the parameters at which a root is known to others, so that it keeps its branch
_LONG = 30  # operations, beyond which a formula in a root gets a name
_PRINTED = 60  # characters of equations that a root prints with
_DIGITS = 20  # a root is solved to a multiple of this, so that one solution serves most calls


class RootSystem(NamedTuple):
    """Residuals in positive unknowns, and their root `start` at the parameters' values `known`.

    `derived` has names for long formulas, each in the unknowns and the names before it.
    """

    residuals: tuple[sp.Expr, ...]
    unknowns: tuple[sp.Symbol, ...]
    parameters: tuple[sp.Symbol, ...]
    known: tuple[sp.Expr, ...]
    start: tuple[float, ...]
    derived: tuple[tuple[sp.Symbol, sp.Expr], ...] = ()

    @property
    def names(self) -> tuple[sp.Symbol, ...]:
        return *self.unknowns, *(name for name, _ in self.derived)

    def nodes(self, *arguments: sp.Expr) -> dict[sp.Symbol, sp.Expr]:
        """Each name as a node of the parameters, or of other values for them."""
        arguments = arguments or self.parameters
        return {u: root_node(self, i, arguments) for i, u in enumerate(self.names)}


@lru_cache(maxsize=64)
def _equations(branch: RootSystem) -> Any:
    from hdsym.equations.equations import Equations  # whose `series` makes these nodes

    stated = [sp.Eq(residual, 0, evaluate=False) for residual in branch.residuals]
    return Equations(stated, dict.fromkeys(branch.unknowns, (0, sp.oo)))


@lru_cache(maxsize=1024)
def _solved(branch: RootSystem, values: tuple[sp.Expr, ...], digits: int) -> tuple[sp.Float, ...]:
    equations, near = _equations(branch), dict(zip(branch.unknowns, branch.start, strict=True))
    steps = _STEPS if values != branch.known else 1
    for step in range(1, steps + 1):
        triples = zip(branch.parameters, branch.known, values, strict=True)
        at = {s: a + (b - a) * sp.Rational(step, steps) for s, a, b in triples}
        at = {s: at[s] for s in equations.parameters}
        point = equations.solve(at, near, digits if step == steps else None)
        near = {u: float(point[u]) for u in branch.unknowns}
        if not all(value > 0 for value in near.values()):
            raise NoSolution(f"The root does not exist at {at}. Expand with these values put in.")
    return tuple(point[u] for u in branch.unknowns)


def _value(branch: RootSystem, index: int, values: tuple, digits: float) -> sp.Float:
    digits = math.ceil((digits + 2) / _DIGITS) * _DIGITS
    if index < len(branch.unknowns):
        return _solved(branch._replace(derived=()), values, digits)[index]
    return _derived(branch, values, digits + _DIGITS)[branch.names[index]]


@lru_cache(maxsize=256)
def _derived(branch: RootSystem, values: tuple, digits: int) -> dict[sp.Symbol, sp.Expr]:
    table = dict(zip(branch.parameters, values, strict=True))
    roots = _solved(branch._replace(derived=()), values, digits)
    table.update(zip(branch.unknowns, map(sp.Rational, roots), strict=True))
    for name, formula in branch.derived:
        table[name] = fraction_at(formula, table, digits)
    return table


def fraction_at(formula: sp.Expr, table: dict, digits: int) -> sp.Rational:
    """A formula at some values, to so many digits."""
    if formula.has(Average, sp.Integral):
        given = {s: table[s] for s in formula.free_symbols}
        return sp.Rational(number_of(sp.Basic.subs(formula, given), digits))
    floats = {s: sp.Float(table[s], digits + _DIGITS) for s in formula.free_symbols}
    return sp.Rational(formula.xreplace(floats).evalf(digits))


class Root(Computed):
    """One name of a `RootSystem`. The arguments are the values of the branch's parameters.

    It prints with its equation if that is short. `equations` and `formula` say what it is.
    """

    branch: ClassVar[RootSystem]
    index: ClassVar[int]
    is_real = True

    def _eval_is_positive(self) -> bool | None:
        return self.index < len(self.branch.unknowns) or None

    @classmethod
    def _compute(cls, kit: Any, *numbers: Any) -> tuple[Any, Any]:
        columns = np.broadcast_arrays(*(np.asarray(n, kit.dtype) for n in (0, *numbers)))
        values, digits = np.empty(columns[0].shape, kit.dtype), len(str(as_exact(kit.eps).q))
        for at in np.ndindex(values.shape):
            given = tuple(as_exact(column[at]) for column in columns[1:])
            found = _value(cls.branch, cls.index, given, 16 if kit.tiny else digits)
            values[at] = kit.number(sp.Rational(found))
        return unboxed(values, np.asarray(2 * abs(values)))

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        if self.free_symbols:
            return None
        given = tuple(sp.Rational(a) if a.is_Float else a for a in self.args)
        value = _value(self.branch, self.index, given, mpmath.libmp.prec_to_dps(prec))
        return sp.Float(value, precision=prec)

    @property
    def equations(self) -> list[sp.Eq]:
        """The equations of the root."""
        table = dict(zip(self.branch.parameters, self.args, strict=True))
        return [sp.Eq(sp.Basic.subs(r, table), 0, evaluate=False) for r in self.branch.residuals]

    @property
    def formula(self) -> sp.Expr | None:
        """For a node that stands for a long formula in other nodes: that formula."""
        found = dict(self.branch.derived).get(self.branch.names[self.index])
        return found if found is None else self._put(found)

    def _put(self, expr: sp.Expr) -> sp.Expr:
        table = dict(zip(self.branch.parameters, self.args, strict=True))
        return expr.xreplace(table | self.branch.nodes(*self.args))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        """By the implicit function theorem."""
        residuals, unknowns, parameters = self.branch[:3]
        by = parameters[argindex - 1]
        if self.formula is not None:
            return self._put(derivative(type(self)(*parameters).formula, by))
        jacobian = sp.Matrix([[derivative(r, u) for u in unknowns] for r in residuals])
        pushed = sp.Matrix([derivative(r, by) for r in residuals])
        change = -(jacobian.adjugate() * pushed)[self.index] / jacobian.det(method="berkowitz")
        return self._put(change)

    def _shown(self, printer: Any) -> str:
        name = printer._print(sp.Symbol(self.branch.names[self.index].name))
        if self.formula is None and len(str(self.branch.residuals)) <= _PRINTED:
            return f"{name}: " + ", ".join(f"{printer._print(e.lhs)} = 0" for e in self.equations)
        return ", ".join([name, *map(printer._print, self.args)])

    def _sympystr(self, printer: Any) -> str:
        return f"Root({self._shown(printer)})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        power = "" if exp is None else f"^{{{exp}}}"
        return rf"\operatorname{{Root}}{power}\left({self._shown(printer)}\right)"

    def _pretty(self, printer: Any) -> Any:
        return printer._print(sp.Symbol(str(self)))

    def __reduce_ex__(self, protocol: Any) -> tuple:
        return root_node, (self.branch, self.index, self.args)


@cache
def _kind(branch: RootSystem, index: int) -> Any:
    """A class for each root, since a kernel tells routines apart by their class."""
    maker: Any = type(Root)
    made = maker(f"Root_{next(_SERIAL)}", (Root,), {"branch": branch, "index": index})
    made.compute = made._compute
    return made


def root_node(branch: RootSystem, index: int, arguments: tuple) -> sp.Expr:
    return _kind(branch, index)(*arguments)


class Naming:
    """Gives names to the long formulas in a root, so that those built on them stay short.

    It keeps each name's value at the witness twice, the second time to half the digits. What
    differs between the two is 0 by the equations of the root.
    """

    def __init__(self, branch: RootSystem, witness: dict) -> None:
        self.branch, self.witness = branch, witness
        self.names: dict[sp.Expr, sp.Expr] = {}
        roots = dict(zip(branch.unknowns, _solved(branch, branch.known, 2 * _DIGITS), strict=True))
        self.values = witness | {c: sp.Rational(root) for c, root in roots.items()}
        self.rough = witness | {c: sp.Rational(root.evalf(_DIGITS)) for c, root in roots.items()}

    def __call__(self, formula: sp.Expr) -> sp.Expr:
        if formula.is_Atom or not formula.free_symbols <= self.values.keys():
            return formula
        if formula not in self.names:
            value = fraction_at(formula, self.values, 2 * _DIGITS)
            rough = fraction_at(formula, self.rough, _DIGITS)
            if abs(value - rough) >= abs(value) / 2:
                self.names[formula] = sp.S.Zero
            elif sp.count_ops(formula) <= _LONG:
                self.names[formula] = formula
            else:
                self.names[formula] = name = sp.Dummy(f"k{len(self.names)}", real=True)
                self.values[name], self.rough[name] = value, rough
        return self.names[formula]

    def nodes(self) -> dict[sp.Symbol, sp.Expr]:
        """The node of each unknown and name."""
        derived = tuple((name, f) for f, name in self.names.items() if name.is_Dummy)
        symbols = sp.Tuple(*self.branch.residuals, *(f for _, f in derived)).free_symbols
        parameters = tuple(sorted(symbols & self.witness.keys(), key=str))
        known = tuple(self.witness[s] for s in parameters)
        whole = self.branch._replace(parameters=parameters, known=known, derived=derived)
        return whole.nodes() | self.branch.nodes()
