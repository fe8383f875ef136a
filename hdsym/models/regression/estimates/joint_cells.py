"""The cells of g(u, û) as kernels, where g is plain enough for the rule of `joint_rule.py`."""

import math
from functools import lru_cache
from typing import NamedTuple

import sympy as sp

from hdsym.models.regression.estimates.joint_average import without_holes
from hdsym.numeric.kernel import Kernel
from hdsym.symbolic.special import x
from hdsym.symbolic.strips import Strip, U

_LEAST_POWER = 0.1  # a flatter root needs nodes nearer to its zero than floats hold


class Cell(NamedTuple):
    """Kernels for g, its derivative and its Taylor coefficients, and the ends in x.

    Their variable v is x, or x − u if g is `shifted`: a function of that alone. The difference then
    keeps its digits far out in a tail. Only a polynomial has `taylor`, and the `power` is that of
    the flattest root in g, or else 1.
    """

    value: Kernel
    rate: Kernel
    taylor: Kernel | None
    power: float
    shifted: bool
    lower: sp.Expr
    upper: sp.Expr


@lru_cache(maxsize=4096)
def cells_of(strip: Strip, kinks: tuple) -> list[Cell] | None:
    """The cells where g is not 0, if the rule suits all. A kink is a cell without width."""
    parts = [*strip.pieces, *((at, at, g) for at, g in zip(kinks, strip.on_lines, strict=True))]
    cells = [_cell(*part) for part in parts if part[2] != 0]
    return None if None in cells else cells  # type: ignore[return-value]


def _cell(lower: sp.Expr, upper: sp.Expr, g: sp.Expr) -> Cell | None:
    """None unless g is a real polynomial in U, x and roots of lines, which hides no feature."""
    roots = [p for p in g.atoms(sp.Pow) if p.has(U, x) and not p.exp.is_integer]
    names = {root: sp.Dummy(real=True) for root in roots}
    plain, lines = g.xreplace(names), [root.base.as_poly(U, x) for root in roots]
    if not (
        g.free_symbols <= {U, x}
        and plain.is_polynomial(U, x, *names.values())
        and plain.is_real
        and all(line is not None and line.is_linear for line in lines)
        and all(root.exp.is_number and root.exp >= _LEAST_POWER for root in roots)
    ):
        return None
    if shifted := g.has(x) and not sp.expand(g.xreplace({x: U + x})).has(U):
        g = g.xreplace({U: sp.S.Zero})
    power, taylor = min([1, *(float(root.exp) for root in roots if root.has(x))]), None
    if g.is_polynomial(x):
        degree = sp.degree(g, x)
        taylor = Kernel([U, x], [g.diff(x, k) / math.factorial(k) for k in range(degree + 1)])
    value, rate = (Kernel([U, x], [without_holes(e)]) for e in (g, g.diff(x)))
    return Cell(value, rate, taylor, power, shifted, lower, upper)
