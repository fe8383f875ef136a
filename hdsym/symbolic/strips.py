"""Cut an expression in two variables into cells on which it is smooth.

The plane falls into strips in U, and each strip into pieces in x whose ends are formulas in U.
"""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import sympy as sp

from hdsym.errors import InvalidInput
from hdsym.symbolic.pieces import MAX_PIECES, Oracle, Piece, cut, value_at
from hdsym.symbolic.special import x

U = sp.Symbol("u", real=True)
_ASIDE = sp.Rational(4871, 10007)  # a place in an interval where nothing special happens


class Strip(NamedTuple):
    """For U strictly between the ends: the pieces in x, and the expression on each given line."""

    lower: sp.Expr
    upper: sp.Expr
    pieces: tuple[Piece, ...]
    on_lines: tuple[sp.Expr, ...]


@lru_cache(maxsize=4096)
def strips(
    expr: sp.Expr, ends: tuple, lines: tuple, lower: sp.Expr = -sp.oo, upper: sp.Expr = sp.oo
) -> tuple[Strip, ...]:
    """Cells for x between consecutive `ends`, and for x on the `lines`.

    The cut at one U notes each sign that it used. Where none of them turns, it holds for all U.
    """
    done: list[Strip] = []
    waiting = [(lower, upper)]
    while waiting:
        a, b = waiting.pop()
        near = Piece(a, b, expr).inside
        oracle = Oracle({U: near + _ASIDE * (1 if (b - a).is_infinite else (b - a) / 2)})
        pieces = [piece for span in pairwise(ends) for piece in cut(expr, oracle, *span)]
        on_lines = [value_at(expr, at, oracle) for at in lines]
        factors = {f.as_base_exp()[0] for g in oracle.guards for f in sp.Mul.make_args(g)}
        turns = [
            piece.upper
            for factor in factors
            for piece in cut(sp.Abs(factor.xreplace({U: x}), evaluate=False), Oracle({}), a, b)[:-1]
        ]
        if turns:
            waiting += reversed(list(pairwise([a, *Oracle({}).sorted(turns), b])))
        else:
            done.append(Strip(a, b, tuple(pieces), tuple(on_lines)))
        if len(done) + len(waiting) > MAX_PIECES:
            raise InvalidInput(f"The expression has more than {MAX_PIECES} pieces. Simplify it.")
    return tuple(done)
