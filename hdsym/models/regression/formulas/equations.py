"""The mean-field equations (17)-(18), and those of the optimal estimator (19) and (30)."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from hdsym.convex.curve import Curve
from hdsym.convex.function import substitute
from hdsym.equations.equations import Equations
from hdsym.equations.notation import Notation
from hdsym.equations.potential import Potential
from hdsym.equations.search import Found
from hdsym.errors import InvalidInput, NoClosedForm, NoSolution
from hdsym.laws.bound import BoundLaw
from hdsym.models.regression.formulas.conditions import (
    are_sufficient,
    conditions_of,
    require_enough_data,
)
from hdsym.models.regression.formulas.explicit import Channel
from hdsym.models.regression.in_nodes import sides_in_nodes, unknowns_for
from hdsym.models.regression.mean_field import Setting
from hdsym.models.regression.statement import Unknowns, balance, potential
from hdsym.numeric.answer import derive
from hdsym.numeric.arithmetic import Arithmetic, Formulas
from hdsym.numeric.inputs import exact
from hdsym.numeric.kits import FLOATS

_NECESSARY = "Any conditions here are only necessary: solve tells if there is a solution."


class RegressionEquations(Equations):
    """(17)-(18) or (30), with the `problem`, `loss` and `penalty` that they belong to.

    `unknowns` are named as the fields of a solution. One whose name a parameter has taken gets a
    hat, as in qhat_s. `loss` is None in the equations of the optimal estimator.
    """

    problem: Any
    loss: Any
    penalty: Any

    def __init__(self, **given: Any) -> None:
        ranges = dict.fromkeys(given["unknowns"], (sp.S.Zero, sp.oo))
        vars(self).update(_given=given, ranges=ranges)

    @property
    def _note(self) -> str:  # type: ignore[override]
        return "" if are_sufficient(self) else _NECESSARY

    def _known_solutions(self, values: Mapping[sp.Symbol, sp.Expr]) -> Found | None:
        """The estimator is convex, so (17)-(18) have one solution, which the model finds."""
        if self.loss is None:
            return None
        problem, loss, penalty = self._parts_at(values)
        solution = problem.solve(loss, penalty)
        if solution.q_s == 0:
            raise NoSolution(
                "The signal is recovered exactly here, which is a limit of these equations and no "
                "solution of them. Problem.solve gives it."
            )
        names = Unknowns._fields if penalty else ("q_s", "lambda_rho")
        start = tuple(getattr(solution, name) for name in names)
        return Found([start], "by the regression's own solver; convexity leaves one solution")

    def _parts_at(self, values: Mapping[sp.Symbol, sp.Expr]) -> tuple:
        """The problem, the loss and the penalty, with values for their symbols."""
        named = {symbol.name: value for symbol, value in values.items()}
        return substitute((self.problem, self.loss, self.penalty), named)

    def subs(self, *values: Any) -> "RegressionEquations":
        """The equations of the problem with values for some parameters."""
        problem, loss, penalty = self._parts_at(self._substitutions(values))
        return problem.equations(loss, penalty) if loss else problem.optimal_equations()

    def series(self, symbol: Any, point: Any = 0, order: Any = 2, near: Any = None) -> Any:
        """The solution, expanded as a parameter falls to `point` or grows to `oo`.

        As in sympy, the powers of (symbol − point), or of 1/symbol, stop short of `order`.
        """
        from hdsym.models.regression.formulas.series import expand_solution

        return expand_solution(self, symbol, point, order, near)


class RegressionPotential(RegressionEquations, Potential):
    """(17)-(18), with the `expression` whose stationary point they are.

    `statement.py` has differentiated it once for all estimators, so that is not done again.
    """

    prefer = None

    def _known_solutions(self, values: Mapping[sp.Symbol, sp.Expr]) -> Found | None:
        problem, loss, penalty = self._parts_at(values)
        for law, f in (problem.noise, loss), (problem.signal, penalty):
            if f and _has_no_mean(law.bind(Arithmetic(FLOATS)), f.curve()):
                raise NoSolution(
                    f"The potential is infinite: the tails of {law} are too heavy for {f}. "
                    "Its derivatives may be finite: call .equations(...) or .solve(...) instead."
                )
        return super()._known_solutions(values)

    def subs(self, *values: Any) -> "RegressionPotential":
        """The potential of the problem with values for some parameters."""
        problem, loss, penalty = self._parts_at(self._substitutions(values))
        return problem.potential(loss, penalty)


def _has_no_mean(law: BoundLaw, f: Curve) -> bool:
    """An envelope grows as its function does, but at most as a square."""
    return any(
        law.tail_index(side) <= 1 + min(1, f.growth(side)) and f.slope_range()[side > 0] != 0
        for side in (-1, 1)
    )


def with_potential(problem: Any, setting: Setting, free: Sequence) -> RegressionPotential:
    """The equations of a setting, and its potential in averages of envelopes."""
    stated = equations(problem, setting, free)
    noise, signal = sides_in_nodes(problem, setting.loss, setting.penalty, free)
    at = unknowns_for(free) if signal else unknowns_for(free).unpenalised()
    means = noise.envelope(), signal.envelope() if signal else sp.S.Zero
    expression = potential(exact(setting.alpha), at, *means).xreplace(Formulas(free).names)
    return RegressionPotential(**stated._given, expression=expression)


def equations(problem: Any, setting: Setting, free: Sequence) -> RegressionEquations:
    """(17)-(18). Without a penalty q_d = q_s and λ_σ = λ_ρ, which leaves two unknowns."""
    alpha, noise, signal, loss, penalty, _ = setting
    q_s, q_d, rho, sigma = unknowns = unknowns_for(free)

    def sides(ar: Formulas, notation: Notation) -> list:
        if not penalty:
            require_enough_data(ar, alpha, loss)
        nodes = sides_in_nodes(problem, loss, penalty, free)

        def averages(which: int, law: Any, f: Any, names: tuple, q: Any, step: Any) -> list:
            try:
                return Channel(law.bind(ar), q, notation).averages(f.bind(ar), names, step)
            except NoClosedForm:  # not even as single integrals
                return nodes[which].averages(names)  # type: ignore[union-attr]

        first = averages(0, noise, loss, ("rest", "lost"), q_s, rho)
        second = penalty and averages(1, signal, penalty, ("error", "kept"), q_d, sigma)
        return balance(ar.number(alpha), unknowns, first, second)

    return _derived(sides, free, unknowns if penalty else (q_s, rho), problem, loss, penalty)


def optimal_equations(problem: Any) -> RegressionEquations:
    """(30), or (19) without a prior. The steps are λ_ρ = q_s and λ_σ = q_d."""
    q_s, q_d, _, _ = unknowns_for(problem._free)

    def sides(ar: Formulas, notation: Notation) -> list:
        fisher = Channel(problem.noise.bind(ar), q_s, notation).information()[0]
        effective = 1 / (ar.number(problem.alpha) * fisher)
        if not problem.signal:
            require_enough_data(ar, problem.alpha)
            return [(q_s, effective)]
        mmse = Channel(problem.signal.bind(ar), q_d, notation).information()[1]
        return [(q_s, mmse), (q_d, effective)]

    return _derived(sides, problem._free, (q_s, q_d) if problem.signal else (q_s,), problem)


_equation = partial(sp.Eq, evaluate=False)


def _derived(
    sides: Callable,
    free: Sequence,
    unknowns: Sequence,
    problem: Any,
    loss: Any = None,
    penalty: Any = None,
) -> RegressionEquations:
    if any(isinstance(item, np.ndarray) for item in free):
        raise InvalidInput("Equations take no arrays. Give one number, or a symbol in its place.")

    def attempt(ar: Formulas) -> tuple:
        notation = Notation(free)
        return sides(ar, notation), notation

    (pairs, notation), ar = next(derive(attempt, free))
    lefts, rights = zip(*pairs, strict=True)
    short, definitions = notation.shown(rights)
    return RegressionEquations(
        equations=tuple(map(_equation, lefts, map(notation.written_out, rights))),
        short=tuple(map(_equation, lefts, short)),
        definitions=definitions,
        unknowns=tuple(unknowns),
        conditions=conditions_of(ar),
        problem=problem,
        loss=loss,
        penalty=penalty,
    )
