"""Derive a formula for each case of the parameters, and join the cases that one formula serves.

An average is continuous in the mean and covariance, while no step has a variance of 0. So a
formula for ordinary values holds at the degenerate ones too, unless it divides by zero there.
Only those places get a case of their own.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import sympy as sp

from hdsym.errors import NoClosedForm
from hdsym.symbolic.algebra import tidy
from hdsym.symbolic.gaussian.domain import (
    NEGATIVE,
    NONNEGATIVE,
    NONPOSITIVE,
    NONZERO,
    POSITIVE,
    ZERO,
    Domain,
    Empty,
    Signs,
    Split,
)
from hdsym.symbolic.gaussian.joint import Undefined
from hdsym.symbolic.gaussian.writing import collected, shortened

MAX_DERIVATIONS = 120  # for the cases of one average
RELATIONS = {
    POSITIVE: sp.Gt,
    NEGATIVE: sp.Lt,
    NONNEGATIVE: sp.Ge,
    NONPOSITIVE: sp.Le,
    ZERO: sp.Eq,
    NONZERO: sp.Ne,
}


class Leaf(NamedTuple):
    """A formula for a whole domain. It is nan where the average does not exist."""

    domain: Domain
    formula: sp.Expr
    absorbed: tuple["Leaf", ...] = ()  # the cases that were dropped, since this tree serves them


class Fork(NamedTuple):
    """One tree for where `expr` has one of the `signs`, and one for the rest."""

    expr: sp.Expr
    signs: Signs
    inside: "Tree"
    outside: "Tree"


Tree = Leaf | Fork


def by_cases(derive: Callable[[Domain], sp.Expr], domain: Domain) -> sp.Expr:
    """What `derive` gives on the domain: a Piecewise, if no one formula serves all of it."""
    refusals: list[Undefined] = []
    budget = iter(range(MAX_DERIVATIONS))

    def explore(domain: Domain) -> Tree:
        if next(budget, None) is None:
            raise NoClosedForm("it has too many cases. State signs and orders with assume")
        try:
            formula = derive(domain)
        except Undefined as refusal:
            refusals.append(refusal)
            return Leaf(domain, sp.nan)
        except Split as split:
            parts = [_part(domain, split.expr, signs) for signs in split.options]
            trees = [explore(part) for part in parts if part]
            if not trees:
                raise Empty from None
            return _joined(split.expr, split.options[0], *trees) if len(trees) > 1 else trees[0]
        return with_holes(formula, domain, list(domain.generic))

    def with_holes(formula: sp.Expr, domain: Domain, generic: list[sp.Expr]) -> Tree:
        holes = _holes(formula, domain)
        generic = [expr for expr in generic if 0 in domain.signs(expr)]
        if not (holes and generic):
            return Leaf(domain, formula)
        hole = next((expr for expr in generic if expr in holes), generic[0])
        others = [expr for expr in generic if expr != hole]
        inside, outside = _part(domain, hole, ZERO), _part(domain, hole, NONZERO)
        if not (inside and outside):
            return explore(inside) if inside else with_holes(formula, domain, others)
        return _joined(hole, ZERO, explore(inside), with_holes(formula, outside, others))

    pieces = _pieces(explore(domain))
    if all(formula is sp.nan for formula, _ in pieces):
        raise refusals[0]
    while pieces[-1][0] is sp.nan:
        pieces.pop()
    return sp.Piecewise(*pieces)


def _part(domain: Domain, expr: sp.Expr, signs: Signs) -> Domain | None:
    try:
        return domain.given(expr, signs)
    except Empty:
        return None


def _divisors(formula: sp.Basic) -> set[sp.Expr]:
    """What the formula divides by."""
    if isinstance(formula, sp.Piecewise):
        return set()
    found = set().union(*map(_divisors, formula.args))
    if formula.is_Pow and formula.exp.is_negative:
        found.add(formula.args[0])
    return found


def _holes(formula: sp.Expr, domain: Domain) -> set[sp.Expr]:
    """The factors at whose zeros the formula may fail."""
    suspects = _divisors(formula) | {node.args[0] for node in formula.atoms(sp.sign, sp.Heaviside)}
    return {zero for suspect in suspects for zero in domain.zeros(suspect)}


def _joined(expr: sp.Expr, signs: Signs, inside: Tree, outside: Tree) -> Tree:
    """A fork, or one of its sides if that serves both."""
    if _serves(outside, inside):
        return _widened(outside, inside)
    if signs != ZERO and _serves(inside, outside):
        return _widened(inside, outside)
    if signs == NONNEGATIVE and expr.is_Symbol and isinstance(inside, Leaf):
        mirrored = inside.formula.xreplace({expr: sp.Abs(expr)})
        for formula in mirrored, sp.sign(expr) * mirrored:
            if _serves(both := inside._replace(formula=formula), outside):
                return _widened(both, outside)
    return Fork(expr, signs, inside, outside)


def _serves(tree: Tree, other: Tree) -> bool:
    """Whether a tree's formulas are shown to equal those of another, wherever those are meant."""
    return all(_agrees(tree, leaf.formula, leaf.domain) for leaf in _leaves(other))


def _agrees(tree: Tree, formula: sp.Expr, domain: Domain) -> bool:
    if isinstance(tree, Fork):
        sides = (tree.inside, tree.signs), (tree.outside, (NONZERO | ZERO) - tree.signs)
        parts = [(side, _part(domain, tree.expr, signs)) for side, signs in sides]
        return all(_agrees(side, formula, part) for side, part in parts if part)
    if tree.formula == formula or sp.nan in (formula, tree.formula):
        return tree.formula == formula
    with suppress(NoClosedForm, TypeError, ValueError):  # sympy cannot compare what is nan
        divisors = _divisors(tree.formula)
        settled = [domain.settled(divisor) for divisor in divisors - _divisors(formula)]
        if any(d.has(sp.nan, sp.zoo) or 0 in domain.signs(d) for d in settled):
            return False
        gap = domain.settled(tree.formula) - domain.settled(formula)
        return not (gap.has(sp.nan, sp.zoo) or collected(gap))
    return False


def _leaves(tree: Tree) -> list[Leaf]:
    if isinstance(tree, Fork):
        return _leaves(tree.inside) + _leaves(tree.outside)
    return [tree._replace(absorbed=()), *tree.absorbed]


def _widened(tree: Tree, other: Tree) -> Tree:
    """The tree, which now also stands for the domains of another."""
    if isinstance(tree, Fork):
        return tree._replace(outside=_widened(tree.outside, other))
    return tree._replace(absorbed=(*tree.absorbed, *_leaves(other)))


def _pieces(tree: Tree) -> list[tuple[sp.Expr, sp.Basic]]:
    """The formulas with their conditions, of which the first that holds applies."""
    if isinstance(tree, Leaf):
        return [(tree.formula, sp.true)]
    condition = _relation(tree.expr, tree.signs)
    inside = [(formula, condition & inner) for formula, inner in _pieces(tree.inside)]
    return inside + _pieces(tree.outside)


def _relation(expr: sp.Expr, signs: Signs) -> sp.Basic:
    """The condition, with the symbols on its left."""
    number, rest = shortened(tidy(expr)).as_coeff_Add()
    scale, rest = rest.as_coeff_Mul()
    relation = RELATIONS[frozenset(int(s * sp.sign(scale)) for s in signs)]
    return relation(rest, -number / scale)
