"""Conditions on signs, and whether some of them contradict each other as linear ones would."""

import functools
import itertools
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import NamedTuple

import sympy as sp

from hdsym.symbolic.enclosures import Span, rational
from hdsym.symbolic.sign_forms import expand, term_count

MAX_TERMS = 12  # each is one step of elimination
MAX_ROWS = 100  # elimination can square their number at each step

Row = tuple[dict[sp.Expr, Fraction], bool]  # the weight of each term, and whether the sum is > 0


class Condition(NamedTuple):
    """`expr > 0`, `expr >= 0` or `expr == 0`."""

    expr: sp.Expr
    relation: str


@functools.lru_cache(maxsize=1024)
def _weights(expr: sp.Expr) -> dict[sp.Expr, Fraction]:
    weights: dict[sp.Expr, Fraction] = {}
    for term in sp.Add.make_args(expand(expr) if term_count(expr) < 4 * MAX_TERMS else expr):
        number, rest = term.as_coeff_Mul(rational=True)
        weights[rest] = weights.get(rest, 0) + Fraction(int(number.p), int(number.q))
    return weights


def contradictory(conditions: Iterable[Condition], bounds: Callable[[sp.Expr], Span]) -> bool:
    """Whether Fourier–Motzkin elimination shows that the conditions cannot all hold.

    Each distinct term, such as x·y or exp(x), is an unknown of its own within its `bounds`.
    """
    rows: list[Row] = []
    for expr, relation in conditions:
        rows.append((_weights(expr), relation == ">"))
        rows += [(_weights(-expr), False)] * (relation == "==")
    terms = list(dict.fromkeys(term for row, _ in rows for term in row if term != 1))
    if len(terms) > MAX_TERMS:
        return False
    for term in terms:
        for side, end in zip((1, -1), bounds(term), strict=True):
            if end.is_zero() or 1e-100 < abs(end) < 1e100:
                limit = rational(end)
                weights = {
                    term: Fraction(side),
                    sp.S.One: -side * Fraction(int(limit.p), int(limit.q)),
                }
                rows.append((weights, False))
    while terms and len(rows) < MAX_ROWS:
        term = min(terms, key=lambda term: sum(term in row for row, _ in rows))
        terms.remove(term)
        above, below = ([r for r in rows if side * r[0].get(term, 0) > 0] for side in (1, -1))
        rows = [row for row in rows if not row[0].get(term)]
        for (a, strict_a), (b, strict_b) in itertools.product(above, below):
            mixed = {t: a.get(t, 0) / a[term] - b.get(t, 0) / b[term] for t in a | b}
            rows.append(({t: w for t, w in mixed.items() if w}, strict_a or strict_b))
    constants = ((row.get(sp.S.One, 0), strict) for row, strict in rows if set(row) <= {sp.S.One})
    return any(value < 0 or (strict and value == 0) for value, strict in constants)
