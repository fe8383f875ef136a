"""A regression problem: the measurement density, the law of the noise and that of the signal."""

from typing import Any

from hdsym.convex.roles import as_loss, as_penalty
from hdsym.errors import InvalidInput
from hdsym.laws.law import as_law
from hdsym.models.gibbs.regression import RegressionGibbs
from hdsym.models.regression import solver
from hdsym.models.regression.design.tuning import tune
from hdsym.models.regression.formulas.closed_form import solve_in_symbols
from hdsym.models.regression.formulas.equations import (
    RegressionEquations,
    RegressionPotential,
    equations,
    optimal_equations,
    with_potential,
)
from hdsym.models.regression.mean_field import Setting
from hdsym.models.regression.optimum.bounds import Bounds
from hdsym.models.regression.optimum.choices import FixedPoints
from hdsym.models.regression.optimum.optimal import optimal
from hdsym.models.regression.solution import Solution
from hdsym.numeric.answer import Digits, route, wants_formula
from hdsym.numeric.inputs import POSITIVE, Frozen, Value, read, typeset


class Problem(Frozen):
    """N = alpha·P measurements y = x·s + ε, with the entries of x independent and N(0, 1/P).

    Without a signal law there is no prior and no penalty. No noise is PointMass(0).
    """

    def __init__(self, alpha: Value, noise: Any, signal: Any = None) -> None:
        free: list = []
        alpha, noise = read(alpha, "alpha", POSITIVE, free), as_law(noise, "noise")
        signal = None if signal is None else as_law(signal, "signal")
        free += noise._free + signal._free if signal else noise._free
        vars(self).update(_given={"alpha": alpha, "noise": noise, "signal": signal}, _free=free)

    def _repr_latex_(self) -> str:
        return f"${typeset(self)}$"

    def setting(
        self, loss: Any, penalty: Any = None, method: str | None = None
    ) -> tuple[Setting, list]:
        """The problem with an estimator, and all that is free in both."""
        alpha, noise, signal = self._given.values()
        loss, penalty = as_loss(loss), as_penalty(penalty)
        if penalty and not signal:
            raise InvalidInput(
                "The error of a penalised estimator depends on the signal. "
                "Give the Problem a signal law."
            )
        free = self._free + loss._free + penalty._free if penalty else self._free + loss._free
        return Setting(alpha, noise, signal, loss, penalty, route(method)), free

    def equations(self, loss: Any, penalty: Any = None) -> RegressionEquations:
        """The mean-field equations (17)-(18) of this estimator, with their averages done."""
        return equations(self, *self.setting(loss, penalty))

    def potential(self, loss: Any, penalty: Any = None) -> RegressionPotential:
        """The `Potential` whose stationary point solves (17)-(18), in averages of envelopes.

        Its value there is the minimum of (11), divided by P.
        """
        return with_potential(self, *self.setting(loss, penalty))

    def gibbs(self, loss: Any, penalty: Any = None, beta: Value = 1) -> RegressionGibbs:
        """The Gibbs measure (11) at the inverse temperature `beta`, as a `Gibbs` model."""
        setting = self.setting(loss, penalty)[0]
        return RegressionGibbs(self, setting.loss, setting.penalty, beta)

    def optimal(
        self, *, digits: Digits = None, method: str | None = None, errors: str = "raise"
    ) -> Solution:
        """The best convex estimator, with its `.loss` and `.penalty`.

        They are (20) or (28)-(29) where those are convex, and their projections elsewhere.
        """
        return optimal(self, digits, method, errors)

    def optimal_equations(self) -> RegressionEquations:
        """The equations of the optimal estimator: (30), or (19) without a signal law."""
        return optimal_equations(self)

    def tune(
        self,
        loss: Any,
        penalty: Any = None,
        *,
        over: Any = None,
        digits: Digits = None,
        method: str | None = None,
        errors: str = "raise",
    ) -> Solution:
        """The solution with the least q_s over the free symbols of the loss and the penalty.

        Their values, which may be 0 or inf, are in `.parameters`, and right to within `.accuracy`.
        `over={name: (lower, upper)}` limits them.
        """
        return tune(self, loss, penalty, over, digits, method, errors)

    def bounds(self, *, digits: Digits = None, errors: str = "raise") -> Bounds:
        """Four lower bounds on the q_s of every convex estimator: (10), (31), (36) and (30)."""
        return Bounds(self, digits, errors)

    def fixed_points(self, *, digits: Digits = None, errors: str = "raise") -> FixedPoints:
        """All solutions of (30), among them the paper's bound, the Bayes error and AMP's."""
        return FixedPoints(self, digits, errors)

    def solve(
        self,
        loss: Any,
        penalty: Any = None,
        *,
        digits: Digits = None,
        method: str | None = None,
        errors: str = "raise",
    ) -> Solution:
        """The errors of the estimator (1) with this loss and penalty, by (17)-(18)."""
        setting, free = self.setting(loss, penalty, method)
        if (free or digits is not None) and wants_formula(free, digits):
            return solve_in_symbols(self, setting, free)
        values, route_taken = solver.answered(setting, free, digits, errors)
        return Solution(
            values,
            problem=self,
            loss=setting.loss,
            penalty=setting.penalty,
            method=route_taken,
            digits=digits,
        )
