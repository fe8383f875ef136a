"""(17)-(18) in ball arithmetic, for a proof that they have exactly one solution in a box."""

import math
from functools import partial
from typing import Any

import sympy as sp
from flint import arb_mat

from hdsym.equations.certificate import Certificate, certificate
from hdsym.errors import InvalidInput, NoClosedForm, NoSolution
from hdsym.laws.expectation import expectation
from hdsym.models.regression.mean_field import FIELDS, Setting
from hdsym.models.regression.sides import Side
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.balls import Ball, balls
from hdsym.numeric.inputs import POSITIVE
from hdsym.numeric.kits import FLOATS
from hdsym.symbolic.special import x

UNKNOWNS = "q_d", "lambda_sigma"
_NO_FORMULA = (
    "A certificate needs the equations in closed form: piecewise quadratic functions, under "
    "Gaussian, Laplace, uniform, discrete or empirical laws and their mixtures. "
    "Here, compare solve(digits=...) at two precisions instead."
)


def certify(solution: Any, digits: int | None, box: Any) -> Certificate:
    """`Solution.certify`."""
    proof = partial(_Proof, _setting(solution))
    start = {name: getattr(solution, name) for name in UNKNOWNS}
    return certificate(proof, start, solution.digits, digits, box, POSITIVE)


def _setting(solution: Any) -> Setting:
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
        self._noise = self.noise.at(("rest", "lost"))
        self._signal = self.signal.at(("error", "kept")) if self.signal else _unpenalised

    def linearised(self, point: list) -> tuple[Any, Any]:
        """F and J at balls of q_d and λ_σ. Each average comes with q ∂/∂q and λ ∂/∂λ of it."""
        (q, step), alpha = map(Ball, point), self.alpha
        q_s, a, e_q, a_q, e_l, a_l = self._signal(q, step)
        r, b, r_q, b_q, r_l, b_l = self._noise(q_s, step * a)
        pull = alpha * b * b * q
        columns = []
        for by, own, d_e, d_rho, d_a in (q, pull, e_q, a_q, a_q), (step, 0, e_l, a + a_l, a_l):
            d_r, d_b = (u * d_e / q_s + v * d_rho / a for u, v in ((r_q, r_l), (b_q, b_l)))
            columns.append([(d_r - 2 * alpha * b * d_b * q - own) / by, (d_a - alpha * d_b) / by])
        residuals = r - pull, a - alpha * b  # (17) and (18)
        jacobian = arb_mat([[entry.arb for entry in column] for column in columns]).transpose()
        return arb_mat([[f.arb] for f in residuals]), jacobian

    def fields(self, point: list) -> dict:
        """Every field, over balls of q_d and λ_σ."""
        q, step = map(Ball, point)
        q_s, kept = self._signal(q, step)[:2]
        q_eps, power = self.noise.at(("rest", "lost", "error", "power"))(q_s, step * kept)[2:4]
        noise, *signal = (
            expectation(law.bind(self.ar), x**2, method="formula")[0]
            for law in (self.setting.noise, self.setting.signal)
            if law
        )
        fields = [q_s, q, step * kept, step, q_eps, power, q_s + noise]
        fields += [math.inf if square == 0 else q_s / square for square in signal]
        return {
            name: self.ar.number(field).arb for name, field in zip(FIELDS, fields, strict=False)
        }


def _unpenalised(q: Any, step: Any) -> tuple:
    return q, 1, q, 0, 0, 0
