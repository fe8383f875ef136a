"""The shapes that a formula takes as its symbols vary, with the conditions of each.

A shape is derived at one set of values of the symbols, its witness. Where two shapes meet, as at
a = b, no witness falls by chance, so those boundaries are visited on purpose.
"""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import sympy as sp
from sympy.core.assumptions import check_assumptions

from hdsym.errors import HdsymError, InvalidInput
from hdsym.numeric.arithmetic import Formulas, tightest
from hdsym.symbolic.nodes import is_zero, plain

_MAX_BOUNDARIES = 24  # visited for one formula: each costs a derivation


def witnesses(free: Sequence, fixed: dict | None = None) -> Iterator[dict[sp.Symbol, sp.Expr]]:
    """Values of the symbols that fit their assumptions and roles: positive ones first.

    `fixed` gives some of the symbols as formulas in the others.
    """
    setting = Formulas(free)
    formulas = [item.xreplace(setting.names) for item in free if isinstance(item, sp.Basic)]
    symbols = sorted({s for formula in formulas for s in formula.free_symbols}, key=str)
    draw = random.Random(0)
    found = False
    for turn in range(200 if set(symbols) - set(fixed or ()) else 1):
        witness = {}
        for symbol in symbols:
            value = sp.Rational(
                round(10 ** draw.uniform(3, 5) if turn < 100 else 10 ** draw.uniform(0, 8)), 10007
            )
            value = 2 * sp.ceiling(value) + bool(symbol.is_odd) if symbol.is_integer else value
            negative = symbol.is_nonpositive or (
                turn > 7 and not symbol.is_nonnegative and draw.random() < 0.4
            )
            witness[symbol] = -value if negative else value
        tied = {symbol: formula.xreplace(witness) for symbol, formula in (fixed or {}).items()}
        if not all(v.is_real and check_assumptions(v, against=s) for s, v in tied.items()):
            continue
        witness |= tied
        if all(role.xreplace(witness) is sp.true for role in setting.roles):
            found = True
            yield witness
    if not found:
        raise InvalidInput(f"No values seem to satisfy {setting.roles}. Check the parameters.")


def derive(
    attempt: Callable[[Formulas], Any], free: Sequence, where: Any = None, fixed: dict | None = None
) -> Iterator[tuple[Any, Formulas]]:
    """Each shape that a symbolic result takes, with the arithmetic that holds its conditions."""
    done: list[list[sp.Rel]] = []  # the conditions of each try, which are costly to work out
    refusals: list[HdsymError] = []
    found = False
    for witness in witnesses(free, fixed):
        if any(all(c.xreplace(witness) is sp.true for c in tried) for tried in done):
            continue
        ar = Formulas(free, witness, where, fixed)
        try:
            result = attempt(ar)
        except HdsymError as error:
            if isinstance(error, InvalidInput) and witness:
                tried = ", ".join(f"{s} = {value}" for s, value in witness.items())
                error = type(error)(f"{error} (This is with {tried}; other values failed too.)")
            refusals.append(error)
            # Other values of the symbols may do, unless the refusal did not depend on them.
            depends = ar.cases or ar.needs
            if len(refusals) > 12 or not (depends or isinstance(error, InvalidInput)):
                break
            if depends and (found or not isinstance(error, InvalidInput)):
                done.append(ar.roles + ar.cases)
            continue
        found = True
        yield result, ar
        done.append(ar.roles + ar.cases)  # with any that the caller has added
        if not (ar.cases or ar.needs):
            return
    if not found:
        raise refusals[0] from None


class _Branch(NamedTuple):
    """Formulas, the conditions under which they hold, and the symbols that those fix."""

    values: list[sp.Expr]
    conditions: list[sp.Basic]
    fixed: dict[sp.Symbol, sp.Expr]


def piecewise(attempt: Callable[[Formulas], Any], free: Sequence, where: Any) -> list[sp.Expr]:
    """Each value of an attempt as one formula, which also holds where its cases meet."""
    found = list(derive(attempt, free, where))
    branches = []
    for result, ar in found:
        if len(found) == 1:  # a symbol that only makes sense if positive is taken to be so
            needs = [need for need in ar.needs if need != (need.lhs > 0) or need.lhs.args]
        else:  # the cases meet
            needs = [need.gts >= need.lts for need in ar.needs]
        branches.append(_Branch([plain(sp.S(v)) for v in result[0]], [*ar.cases, *needs], {}))
    visited: list[dict] = []
    for branch in branches:  # the list grows, since a boundary may have boundaries too
        for gap, fixed in _open_boundaries(branch):
            if fixed not in visited and len(visited) < _MAX_BOUNDARIES:
                visited.append(fixed)
                equations = [c for c in branch.conditions if isinstance(c, sp.Eq)]
                equations.append(sp.Eq(*_sides(gap)))
                with suppress(HdsymError, ArithmeticError):  # there is no answer on this boundary
                    for result, ar in derive(attempt, free, where, fixed):
                        values = _at([plain(sp.S(v)) for v in result[0]], fixed)
                        _add(branches, _Branch(values, ar.cases + ar.needs, fixed), equations)
    branches.sort(key=lambda branch: -len(branch.fixed))
    rows = [[(v, sp.And(*tightest(b.conditions))) for v in b.values] for b in branches]
    return [sp.Piecewise(*pieces) for pieces in zip(*rows, strict=True)]


def _sides(gap: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    number, rest = gap.as_independent(*gap.free_symbols, as_Add=True)
    return rest, -number


def _at(formulas: Iterable[sp.Basic], fixed: dict) -> list[sp.Basic]:
    """The formulas with some symbols fixed. One that then compares 1/0 with a number is nan."""

    def substituted(formula: sp.Basic) -> sp.Basic:
        try:
            return formula.xreplace(fixed)
        except TypeError:
            return sp.nan

    return list(map(substituted, formulas))


def _finite(values: Sequence[sp.Expr]) -> bool:
    """Whether no formula is nan or infinite. The ends of integrals do not count."""
    return not any(v.has(sp.nan, sp.zoo) or v.is_infinite for v in values)


def _open_boundaries(branch: _Branch) -> Iterator[tuple[sp.Expr, dict]]:
    """Where a branch ends without a value: a formula that is 0 there, and the symbols fixed."""
    for condition in tightest(branch.conditions):
        if not isinstance(condition, sp.Rel) or isinstance(condition, sp.Eq):
            continue
        numerator = sp.together(condition.lhs - condition.rhs).as_numer_denom()[0]
        for gap in (factor.as_base_exp()[0] for factor in sp.Mul.make_args(sp.factor(numerator))):
            for symbol in sp.ordered(gap.free_symbols):
                line = gap.as_poly(symbol)
                if line is None or line.degree() != 1:
                    continue
                root = {symbol: -line.nth(0) / line.nth(1)}
                there = _at(branch.values, root)
                if isinstance(condition, sp.Lt | sp.Gt) or not _finite(there):
                    yield (
                        gap,
                        dict(zip(branch.fixed, _at(branch.fixed.values(), root), strict=True))
                        | root,
                    )
                break


def _add(branches: list[_Branch], boundary: _Branch, equations: list[sp.Eq]) -> None:
    """Add the formulas on a boundary, by closing a neighbour's condition if they are its own."""
    if not _finite(boundary.values):
        return
    for neighbour in branches:
        there = _at(neighbour.values, boundary.fixed)
        if not _finite(there) or not all(
            is_zero(a - b) for a, b in zip(there, boundary.values, strict=True)
        ):
            continue
        conditions = tightest(neighbour.conditions)
        if not all(isinstance(c, sp.Rel) for c in conditions):
            continue
        gaps = _at([c.lhs - c.rhs for c in conditions], boundary.fixed)
        ends = [c for c, gap in zip(conditions, gaps, strict=True) if is_zero(gap)]
        others = tightest(_at([c for c in conditions if c not in ends], boundary.fixed))
        strict = [c for c in ends if isinstance(c, sp.Lt | sp.Gt)]
        same_place = set(others) == set(tightest(boundary.conditions))
        whole_edge = len(boundary.fixed) == len(neighbour.fixed) + 1 and len(strict) == 1
        if same_place and not strict:
            return
        if same_place and whole_edge and _same_gap(strict[0], equations[-1]):
            closed = strict[0].gts >= strict[0].lts
            neighbour.conditions[:] = [closed if c in strict else c for c in conditions]
            return
    branches.append(boundary._replace(conditions=equations + boundary.conditions))


def _same_gap(first: sp.Rel, second: sp.Rel) -> bool:
    return sp.cancel((first.lhs - first.rhs) / (second.lhs - second.rhs)).is_number
