"""A typed expression as an integrand: its values with their rounding, and its marks."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import sympy as sp

from hdsym.laws.edges import anchored, gaps_of
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.features import features
from hdsym.numeric.kernel import Kernel
from hdsym.numeric.quadrature import Mark, Nodes
from hdsym.symbolic.pieces import Oracle, Piece, cut, is_singular
from hdsym.symbolic.special import x

_is_singular = lru_cache(maxsize=4096)(is_singular)


class Integrand:
    """Smooth pieces without parameters. It is 0 outside them."""

    def __init__(self, pieces: tuple[Piece, ...]) -> None:
        gaps = gaps_of(pieces)
        self.edges = list(gaps)
        self.kernel = Kernel([x, *gaps.values()], [anchored(pieces, gaps)])

    def rows(self, ar: Arithmetic, nodes: Nodes) -> list:
        """The values at the nodes and bounds on their rounding."""
        places = at_values(ar, tuple(self.edges), {})
        (value,), (error,) = ar.evaluate(self.kernel, y := nodes.x, *map(nodes.beyond, places))
        return [value + 0 * y, error + 0 * y]


integrand_of = lru_cache(maxsize=256)(Integrand)


@lru_cache(maxsize=256)
def pieces_of(expr: sp.Expr) -> tuple[Piece, ...]:
    """The smooth pieces of an expression without parameters."""
    return tuple(cut(expr, Oracle({})))


def at_values(ar: Arithmetic, formulas: tuple, values: dict) -> tuple:
    """Formulas in parameters, such as the ends of a piece, as numbers."""
    return _kernel(formulas, tuple(values)).on(ar.kit)(*values.values())


@lru_cache(maxsize=1024)
def _kernel(formulas: tuple, parameters: tuple) -> Kernel:
    return Kernel(parameters, formulas)


def piece_marks(
    ar: Arithmetic,
    pieces: Sequence[Piece],
    values: dict,
    window: tuple[Any, Any] = (-math.inf, math.inf),
) -> list[Mark]:
    """The ends of smooth pieces, and their features within a window."""
    marks = []
    for piece in pieces:
        ends = at_values(ar, piece[:2], values)
        for end, number in zip(piece[:2], ends, strict=True):
            if not end.is_infinite:
                marks.append((number, 0 if _is_singular(piece.expr, end) else math.inf))
        ends = max(ends[0], window[0]), min(ends[1], window[1])
        found = features(piece.expr, float(ends[0]), float(ends[1]), values)
        # A feature at an end must be at exactly that end.
        exactly = {float(end): end for end in ends}
        marks += [(exactly.get(at, ar.kit.number(at)), ar.kit.number(width)) for at, width in found]
    return marks or [(ar.kit.number(0), math.inf)]
