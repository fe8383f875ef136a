"""The mean-field equations (17)-(18), and those of the optimal estimator (19) and (30)."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from hdsym.convex.function import substitute
from hdsym.equations.equations import Equations
from hdsym.equations.notation import Notation
from hdsym.equations.search import Found
from hdsym.errors import InvalidInput, NoSolution
from hdsym.models.regression.formulas.conditions import (
    are_sufficient,
    conditions_of,
    require_enough_data,
)
from hdsym.models.regression.formulas.explicit import Channel
from hdsym.models.regression.mean_field import FIELDS, Setting
from hdsym.numeric.answer import derive
from hdsym.numeric.arithmetic import Formulas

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
    def _note(self) -> str:
        return "" if are_sufficient(self) else _NECESSARY

    def _known_solutions(self, values: Mapping[sp.Symbol, sp.Expr]) -> Found | None:
        """The estimator is convex, so (17)-(18) have one solution, which the model finds."""
        if self.loss is None:
            return None
        named = {symbol.name: value for symbol, value in values.items()}
        problem, loss, penalty = substitute((self.problem, self.loss, self.penalty), named)
        solution = problem.solve(loss, penalty)
        if solution.q_s == 0:
            raise NoSolution(
                "The signal is recovered exactly here, which is a limit of these equations and no "
                "solution of them. Problem.solve gives it."
            )
        names = FIELDS[:4] if penalty else FIELDS[0:3:2]
        start = tuple(getattr(solution, name) for name in names)
        return Found([start], "by the regression's own solver; convexity leaves one solution")

    def subs(self, *values: Any) -> "RegressionEquations":
        """The equations of the problem with values for some parameters."""
        named = {symbol.name: value for symbol, value in self._substitutions(values).items()}
        problem, loss, penalty = substitute((self.problem, self.loss, self.penalty), named)
        return problem.equations(loss, penalty) if loss else problem.optimal_equations()

    def series(self, symbol: Any, point: Any = 0, order: Any = 2) -> Any:
        """The solution, expanded as a parameter falls to `point` or grows to `oo`.

        As in sympy, the powers of (symbol − point), or of 1/symbol, stop short of `order`.
        """
        from hdsym.models.regression.formulas.series import expand_solution

        return expand_solution(self, symbol, point, order)


def unknowns_for(free: Sequence) -> tuple[sp.Symbol, ...]:
    """q_s, q_d, λ_ρ and λ_σ, under names that no parameter has."""
    return tuple(Notation(free).symbol(name, nonnegative=True) for name in FIELDS[:4])


def balance(alpha: sp.Expr, unknowns: Sequence, noise: Sequence, signal: Sequence | None) -> list:
    """(17)-(18) as pairs of sides, from ⟨R²⟩ and ⟨R′⟩ of the noise, and the signal's averages."""
    (q_s, q_d, rho, sigma), (rest, lost) = unknowns, noise
    if signal is None:
        return [(q_s, alpha * rest), (sp.S.One, alpha * lost)]
    ratio = rho if rho in sp.Mul.make_args(lost) else 1
    return [
        (q_s, signal[0]),
        (q_d, alpha * sigma**2 / rho**2 * rest),
        (rho / sigma, signal[1]),
        (rho / sigma / ratio, alpha * lost / ratio),
    ]


def equations(problem: Any, setting: Setting, free: Sequence) -> RegressionEquations:
    """(17)-(18). Without a penalty q_d = q_s and λ_σ = λ_ρ, which leaves two unknowns."""
    alpha, noise, signal, loss, penalty, _ = setting
    q_s, q_d, rho, sigma = unknowns = unknowns_for(free)

    def sides(ar: Formulas, notation: Notation) -> list:
        if not penalty:
            require_enough_data(ar, alpha, loss)
        first = Channel(noise.bind(ar), q_s, notation).averages(
            loss.bind(ar), ("rest", "lost"), rho
        )
        second = penalty and Channel(signal.bind(ar), q_d, notation).averages(
            penalty.bind(ar), ("error", "kept"), sigma
        )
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
