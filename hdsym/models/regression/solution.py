"""The solution of a problem: its order parameters and errors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp

from hdsym.models.regression.certify import certify
from hdsym.models.regression.estimates.joint import expect
from hdsym.models.regression.mean_field import FIELDS
from hdsym.numeric.inputs import Frozen, show

LATEX = dict(
    zip(
        FIELDS,
        (
            r"q_s",
            r"q_d",
            r"\lambda_\rho",
            r"\lambda_\sigma",
            r"q_\epsilon",
            r"\mathcal{E}^{\mathrm{train}}",
            r"\mathcal{E}^{\mathrm{gen}}",
            r"\bar{q}_s",
        ),
        strict=True,
    )
)


class Solution(Frozen):
    """Order parameters and errors, with the problem and the estimator that they belong to.

    q_s is the mean squared error of the signal and q_eps that of the noise. q_d is the variance
    of the effective noise on the signal, and the lambdas are the steps in (16). `unexplained` is
    q_s/⟨s²⟩, or None without a signal law.
    """

    q_s: Any
    q_d: Any
    lambda_rho: Any
    lambda_sigma: Any
    q_eps: Any
    train_error: Any
    gen_error: Any
    unexplained: Any = None
    problem: Any
    loss: Any
    penalty: Any
    method: str
    digits: Any

    def __init__(self, values: Sequence, **context: Any) -> None:
        """`values` are the fields in order, and `context` the other attributes."""
        vars(self).update(zip(FIELDS, values), **context)  # noqa: B905 (the last may be absent)

    @property
    def _given(self) -> dict[str, Any]:  # type: ignore[override]
        return self.to_dict()

    def __reduce__(self) -> tuple:
        return object.__new__, (type(self),), vars(self)

    def to_dict(self) -> dict[str, Any]:
        """The fields by name. Those of a sweep of one axis make a data frame."""
        return {name: getattr(self, name) for name in FIELDS}

    def plot(self, ax: Any = None, field: str = "q_s", label: str | None = None) -> Any:
        """Draw a field against the swept parameter, and return the axes."""
        from hdsym.plots.sweeps import plot_solution

        return plot_solution(self, ax, field, label)

    def expect(self, expr: Any, *, digits: Any = ..., errors: str = "raise") -> Any:
        """The average of an expression in s and s_hat, or in eps and eps_hat, over their law (16).

        It has the solution's digits unless others are given.
        """
        return expect(self, expr, False, digits, errors)

    def probability(self, condition: Any, *, digits: Any = ..., errors: str = "raise") -> Any:
        """The share of components that meet a condition such as "s_hat != 0 and s == 0"."""
        return expect(self, condition, True, digits, errors)

    def certify(self, digits: int | None = None, *, box: Any = None) -> Any:
        """Prove that the equations have exactly one solution near this one, and enclose its fields.

        `box={"q_d": (lower, upper), "lambda_sigma": (lower, upper)}` names the box to test.
        """
        return certify(self, digits, box)

    def __repr__(self) -> str:
        rows = (
            f"  {name:<12} = {show(value)}"
            for name, value in self.to_dict().items()
            if value is not None
        )
        return "\n".join([f"{type(self).__name__} by {self.method}:", *rows])

    def _repr_latex_(self) -> str | None:
        if isinstance(self.q_s, np.ndarray):
            return None
        rows = (
            f"{LATEX[name]} &= {sp.latex(sp.N(v, 12) if isinstance(v, float) else v)}"
            for name, v in self.to_dict().items()
            if v is not None
        )
        return "$$\\begin{aligned}" + r" \\ ".join(rows) + "\\end{aligned}$$"
