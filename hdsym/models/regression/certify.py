"""(17)-(18) in ball arithmetic, for a proof that they have exactly one solution in a box."""

import math
from functools import partial
from typing import TYPE_CHECKING, Any

import sympy as sp
from flint import arb_mat

from hdsym.equations.certificate import Certificate, certificate
from hdsym.errors import InvalidInput, NoClosedForm, NoSolution
from hdsym.laws.expectation import expectation
from hdsym.models.regression.linearisation import in_differences, in_logarithms
from hdsym.models.regression.mean_field import FIELDS, Setting
from hdsym.models.regression.sides import NOISE_MEANS, SIGNAL_MEANS, Side, no_penalty
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.balls import Ball, balls
from hdsym.numeric.inputs import POSITIVE
from hdsym.numeric.kits import FLOATS
from hdsym.symbolic.special import x

if TYPE_CHECKING:
    from hdsym.models.regression.solution import Solution

UNKNOWNS = "q_d", "lambda_sigma"
_SQUARE = x**2
_NO_FORMULA = (
    "A certificate needs the equations in closed form: piecewise quadratic functions, under "
    "Gaussian, Laplace, uniform, discrete or empirical laws and their mixtures. "
    "Here, compare solve(digits=...) at two precisions instead."
)


def certify(solution: "Solution", digits: int | None, box: Any) -> Certificate:
    """`Solution.certify`."""
    proof = partial(_Proof, _setting(solution))
    start = {name: getattr(solution, name) for name in UNKNOWNS}
    return certificate(proof, start, solution.digits, digits, box, POSITIVE)


def _setting(solution: "Solution") -> Setting:
    if getattr(solution, "loss", None) is None:
        raise NoClosedForm(_NO_FORMULA)
    setting, free = solution.problem.setting(solution.loss, solution.penalty)
    if free:
        raise InvalidInput(
            "A certificate is for one point. Solve with plain numbers, not arrays or symbols."
        )
    if solution.q_s != solution.q_s or solution.q_s is sp.nan:
        raise NoSolution("This solution is nan, so there is nothing to certify.")
    if not solution.q_s > 0:
        raise NoClosedForm(
            "Exact recovery lies on the edge of the equations' domain, where no box can surround "
            "it. Add a little noise to certify a solution near it."
        )
    if not all(f._form for f in (setting.loss, setting.penalty) if f):
        raise NoClosedForm(_NO_FORMULA)
    return setting


class _Proof:
    """The equations in balls, from the kernels that every other route compiles."""

    def __init__(self, setting: Setting, bits: int) -> None:
        ar = Arithmetic(balls(bits), 0, 0)
        self.ar, self.setting, self.alpha = ar, setting, ar.number(setting.alpha)
        pairs = (setting.noise, setting.loss), (setting.signal, setting.penalty)
        try:  # floats tell quickly whether there are formulas
            for each in Arithmetic(FLOATS), ar:
                self.noise, self.signal = (
                    f and Side(law.bind(each), f.bind(each), "formula") for law, f in pairs
                )
        except NoClosedForm:
            raise NoClosedForm(_NO_FORMULA) from None
        self._noise = self.noise.at(NOISE_MEANS)
        self._signal = self.signal.at(SIGNAL_MEANS) if self.signal else no_penalty

    def linearised(self, point: list) -> tuple[arb_mat, arb_mat]:
        """The residuals and the Jacobian, at balls of q_d and λ_σ."""
        q, step = map(Ball, point)
        error, kept = self._signal(q, step)
        rest, lost = self._noise(*in_logarithms().handed_on(step, error.value, kept.value))
        means = (entry for m in (error, kept, rest, lost) for entry in (m.value, m.by_q, m.by_step))
        results = [
            r.arb
            for r in in_differences().on(self.ar.kit)(
                self.alpha, q, step, *map(self.ar.number, means)
            )
        ]
        return arb_mat(2, 1, results[:2]), arb_mat(2, 2, results[2:])

    def fields(self, point: list) -> dict:
        """Every field, over balls of q_d and λ_σ."""
        q, step = map(Ball, point)
        error, kept = self._signal(q, step)
        q_s, rho = in_logarithms().handed_on(step, error.value, kept.value)
        _, _, q_eps, power = self.noise.at((*NOISE_MEANS, "error", "power"))(q_s, rho)
        prior = self.setting.signal
        prior = self.signal.law if self.signal else prior and prior.bind(self.ar)
        noise, *signal = (
            expectation(law, _SQUARE, method="formula")[0] for law in (self.noise.law, prior) if law
        )
        fields = [q_s, q, rho, step, q_eps.value, power.value, q_s + noise]
        fields += [math.inf if square == 0 else q_s / square for square in signal]
        return {
            name: self.ar.number(field).arb for name, field in zip(FIELDS, fields, strict=False)
        }
