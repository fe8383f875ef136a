"""The conditions that are printed with equations and formulas, and whether they are enough."""

from typing import Any

import sympy as sp

from hdsym.errors import NoSolution
from hdsym.numeric.answer import derive
from hdsym.numeric.arithmetic import Formulas
from hdsym.symbolic.nodes import plain
from hdsym.symbolic.special import x


def conditions_of(ar: Formulas) -> tuple[sp.Rel, ...]:
    """The cases and roles of an arithmetic, without those that follow from the others."""
    return distinct(*(_as_bound(c) for c in ar.cases + ar.roles if c.lhs != c.rhs))


def distinct(*conditions: sp.Basic) -> tuple[sp.Rel, ...]:
    """The conditions in order, without those that follow from the others."""
    kept = sorted(set(conditions), key=str)
    for condition in sorted(kept, key=lambda c: -sp.count_ops(c)):
        others = [c for c in kept if c != condition]
        if _is_order(condition) and _follows(condition, list(filter(_is_order, others))):
            kept = others
    return tuple(kept)


def _as_bound(c: sp.Rel) -> sp.Rel:
    """τ < 1 for 1 − τ > 0."""
    number, rest = sp.expand(c.lhs - c.rhs).primitive()[1].as_coeff_Add()
    scale, rest = rest.as_coeff_Mul()
    return (c.func if scale > 0 else c.reversed.func)(rest, -number / scale).canonical


def _is_order(condition: sp.Basic) -> bool:
    return isinstance(condition, sp.Gt | sp.Ge | sp.Lt | sp.Le)


def _follows(condition: sp.Rel, others: list[sp.Rel]) -> bool:
    """Each other condition that is linear in a symbol puts a positive stand-in for its gap."""
    claim, gaps = condition.gts - condition.lts, [(c.gts - c.lts, c) for c in others]
    strict = isinstance(condition, sp.Gt | sp.Lt)

    def holds(gap: sp.Expr) -> bool:
        forms = sp.factor(gap), sp.expand(gap)
        return any(e.is_positive if strict else e.is_nonnegative for e in forms)

    def stand_in(c: sp.Rel) -> sp.Dummy:
        return sp.Dummy(**{"positive" if isinstance(c, sp.Gt | sp.Lt) else "nonnegative": True})

    if any(holds(claim - gap + stand_in(c)) for gap, c in gaps):
        return True
    symbols = claim.free_symbols | {s for gap, _ in gaps for s in gap.free_symbols}
    table: dict[sp.Symbol, sp.Expr] = {}
    for gap, c in gaps:
        gap = sp.expand(gap.xreplace(table))
        for s in sorted(gap.free_symbols & symbols, key=str):
            if (rate := gap.diff(s)).is_number:
                value = s + (stand_in(c) - gap) / rate
                table = {k: v.xreplace({s: value}) for k, v in table.items()} | {s: value.expand()}
                break
    return holds(claim.xreplace(table))


def require_enough_data(ar: Formulas, alpha: Any, loss: Any = None) -> None:
    """Without a penalty the estimator needs α > 1, and α > 2 if the loss is one-sided."""
    least = 1
    if loss is not None:
        lower, upper = _slope_range(ar, loss)
        least += lower != upper and bool(ar.implied(lower >= 0) or ar.implied(upper <= 0))
    remedy = f"Raise alpha above {least}, or give a signal law and a penalty."
    require(ar, ar.number(alpha) - least, remedy)


def require(ar: Formulas, gap: sp.Expr, remedy: str) -> None:
    """Make gap > 0 a condition, unless it is false."""
    if ar.with_roles(sp.factor(gap)).is_nonpositive:
        raise NoSolution(f"The estimator does not exist or is not unique at this alpha. {remedy}")
    ar.assume(gap > 0, role=True)


def _slope_range(ar: Formulas, f: Any) -> list[sp.Expr]:
    return [plain(sp.S(end)) for end in f.bind(ar).slope_range()]


def are_sufficient(equations: Any) -> bool:
    """Whether the printed conditions are known to give the estimator, whatever the laws.

    They do if the loss sets no constraint, and the last function has a single minimiser that the
    loss cannot pull away to infinity. Otherwise existence can depend on α and on the laws.
    """
    problem, loss, penalty = equations.problem, equations.loss, equations.penalty
    if loss is None:
        return True
    holder = penalty or loss

    def attempt(ar: Formulas) -> bool:
        if not (loss._form and holder._form):
            return False
        (a, b), (c, d) = _slope_range(ar, loss), _slope_range(ar, holder)
        walls = any(s.is_infinite for knot in loss.bind(ar).layout.knots for s in knot[1:3])
        flat = any(not piece.expr.has(x) for piece in holder.bind(ar).layout.pieces)
        held = ar.implied(c < 0) and ar.implied(d > 0)
        pulls = not (ar.implied(a <= 0) and ar.implied(b >= 0))
        steep = c.is_infinite and d.is_infinite
        return bool(held and a != b and not (walls or flat) and (steep or not pulls))

    return next(derive(attempt, problem._free + loss._free + holder._free))[0]
