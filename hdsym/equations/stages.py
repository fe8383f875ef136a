"""Equations whose terms are named in stages. `staged.py` has their numbers.

Each stage is differentiated and compiled alone, in plain symbols. So it stays small, and models
that share a stage compile it once.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import sympy as sp


class Stage(NamedTuple):
    """Names, and their values in the unknowns, the parameters and the names of earlier stages.

    Without `sizes`, its averages are integrated as they stand, and so are their derivatives. With
    them, its averages are first reduced to closed forms or to fewer integrals. That would take
    many seconds for a whole Jacobian, so if an integral is left, its derivatives are differences.
    The `sizes` then say, for each input of either sign, how far it must move to matter.

    A stage that `may_close` first tries the closed forms of its averages, and integrates them only
    where those lose their digits.
    """

    names: tuple[sp.Symbol, ...]
    values: tuple[sp.Expr, ...]
    sizes: tuple[tuple[sp.Symbol, sp.Expr], ...] | None = None
    may_close: bool = False


def stage(
    table: Mapping[sp.Symbol, sp.Expr], sizes: Mapping[sp.Symbol, sp.Expr] | None = None
) -> Stage:
    """The stage that gives each name its value."""
    values = tuple(map(sp.S, table.values()))
    return Stage(tuple(table), values, None if sizes is None else tuple(sizes.items()))


def written_out(stages: Sequence[Stage], expr: sp.Basic) -> sp.Basic:
    """An expression with the value of each name put in."""
    for each in reversed(stages):
        expr = expr.xreplace(dict(zip(each.names, each.values, strict=True)))
    return expr
