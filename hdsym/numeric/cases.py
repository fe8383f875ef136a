"""Derive once for each shape of a problem, and pick the shape that fits new numbers."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Generic, TypeVar

import numpy as np
import sympy as sp

from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.inputs import Value, exact
from hdsym.numeric.kernel import Kernel
from hdsym.symbolic.pieces import Oracle, ranges
from hdsym.symbolic.special import x

T = TypeVar("T")
# The guard of one case may have no real value at the numbers of another. It then does not fit.
_NO_VALUE = ZeroDivisionError, ValueError
_RELATIONS = {1: (sp.Ge, sp.Gt), 0: (sp.Eq, sp.Eq), -1: (sp.Le, sp.Lt)}


def placeholders(signs: Sequence[str], start: int = 0) -> tuple[sp.Symbol, ...]:
    """Symbols for the parameters of a shape. Each sign is "real", "positive" or "negative"."""
    return tuple(sp.Symbol(f"p{start + i}", **{sign: True}) for i, sign in enumerate(signs))


def lift(
    expr: sp.Expr, start: int = 0, positive: Sequence[sp.Expr] = ()
) -> tuple[sp.Expr, tuple[sp.Symbol, ...], tuple[sp.Symbol, ...]]:
    """An expression with placeholders for its free symbols, the placeholders, and those symbols."""
    symbols = tuple(sorted(expr.free_symbols - {x}, key=str))
    parameters = placeholders(["positive" if s in positive else "real" for s in symbols], start)
    return expr.xreplace(dict(zip(symbols, parameters, strict=True))), parameters, symbols


class Cases(Generic[T]):
    """The results of `build`, each kept with the signs of the parameters under which it holds."""

    def __init__(self, parameters: Sequence[sp.Symbol], build: Callable[[Oracle], T]) -> None:
        self.parameters, self.build = tuple(parameters), build
        self.known: list[tuple[Kernel | None, dict, T]] = []

    def select(self, ar: Arithmetic, values: Sequence[Value], numbers: Sequence) -> T:
        """The case for the parameters `values`, which are `numbers` in the arithmetic."""
        if not (ar.symbolic or ar.sweep):
            for kernel, _, result in self.known:
                with suppress(*_NO_VALUE):
                    if kernel is None or kernel.on(ar.kit)(*numbers)[0]:
                        return result
        if ar.symbolic:
            return self._formula(ar, numbers)
        picked = [ar.pick(value) for value in values]
        first = [v.flat[0] if isinstance(v, np.ndarray) else v for v in picked]
        for kernel, _, result in self.known if ar.sweep else ():
            fits = kernel is None or kernel.on(ar.kit)(*numbers)[0] > 0
            if np.ravel(fits)[0]:
                ar.valid = ar.valid & fits
                return result
        kernel, _, result = self._derive(
            Oracle(dict(zip(self.parameters, map(exact, first), strict=True)))
        )
        if ar.sweep and kernel:
            ar.valid = ar.valid & (kernel.on(ar.kit)(*numbers)[0] > 0)
        return result

    def _derive(self, oracle: Oracle) -> tuple[Kernel | None, dict, T]:
        for case in self.known:
            with suppress(*_NO_VALUE):
                if all(oracle.sign(g, use) == sign for g, (sign, use) in case[1].items()):
                    oracle.guards = dict(case[1])
                    return case
        oracle.guards = {}
        result = self.build(oracle)
        holds: Any = sp.S.One
        for g, (sign, _) in oracle.guards.items():
            holds *= sp.Piecewise((1, _RELATIONS[sign][1](g, 0)), (0, True))
        case = Kernel(self.parameters, [holds]) if oracle.guards else None, oracle.guards, result
        self.known = [*self.known[-255:], case]
        return case

    def _formula(self, ar: Any, formulas: Sequence[sp.Expr]) -> T:
        table = dict(zip(self.parameters, formulas, strict=True))
        oracle = Oracle({p: formula.xreplace(ar.witness) for p, formula in table.items()})
        try:
            return self._derive(oracle)[2]
        finally:  # a refusal holds under these conditions too
            for g, (sign, use) in oracle.guards.items():
                for need in ranges(g.xreplace(table), ()):  # elsewhere g has no sign
                    ar.assume(need, role=True)
                relation = _RELATIONS[sign][use != "order"](g.xreplace(table), 0)
                ar.assume(relation, role=use == "role" and sign != 0)
