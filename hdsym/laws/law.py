"""What every law offers."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp

from hdsym.errors import InvalidInput, NoClosedForm
from hdsym.laws.bound import BoundLaw, Part, Samples
from hdsym.laws.energy import energy_of
from hdsym.laws.expectation import defined, expectation
from hdsym.laws.information import information
from hdsym.laws.pointwise import density_at, mean_at
from hdsym.laws.sampling import draw, generator
from hdsym.numeric.answer import Digits, answer, route
from hdsym.numeric.arithmetic import Arithmetic, Formulas
from hdsym.numeric.cases import lift
from hdsym.numeric.inputs import NON_NEGATIVE, POSITIVE, REAL, Frozen, Value, read, typeset, whole
from hdsym.symbolic.parse import expression
from hdsym.symbolic.pieces import ranges
from hdsym.symbolic.special import x

MAX_MOMENT = 200
MAX_SAMPLES = 10**9


class Law(Frozen):
    """A probability law on the line. Every answer follows hdsym's one rule for answers."""

    _parts: tuple[Part, ...]

    def bind(self, ar: Arithmetic) -> BoundLaw:
        return BoundLaw(ar, self._parts)

    def pdf(self, x: Value, *, digits: Digits = None, errors: str = "raise") -> Any:
        """The density at x."""
        self._needs_density("pdf")
        free = list(self._free)
        y = read(x, "x", REAL, free)
        return answer(lambda ar: density_at(ar, self._parts, self._free, y), free, digits, errors)[
            0
        ]

    def expect(
        self, expr: Any, *, digits: Digits = None, method: str | None = None, errors: str = "raise"
    ) -> Any:
        """The average of an expression in x: ±inf where it diverges."""
        expr, method = expression(expr), route(method)
        shape, parameters, symbols = lift(expr, start=100)

        def attempt(ar: Arithmetic) -> tuple:
            if isinstance(ar, Formulas) and method != "quadrature":
                return defined(self._formula(ar, expr), 0, expr)
            return defined(*expectation(self.bind(ar), shape, parameters, symbols, method), expr)

        free = [*self._free, *symbols, *ranges(expr)]
        return answer(attempt, free, digits, errors, method=method)[0]

    def _formula(self, ar: Formulas, expr: sp.Expr) -> sp.Expr:
        from hdsym.averages.formulas import formula_of

        try:
            return formula_of(ar, expr, {x: self})
        except NoClosedForm:
            if expr.is_polynomial(x):  # an Average stays open where the moments say ∞ − ∞
                return expectation(self.bind(ar), *lift(expr, start=100))[0]
            raise NoClosedForm(
                f"hdsym knows no closed form for the average of {expr} over this law. "
                "Give numbers, and leave out method, to get it by quadrature."
            ) from None

    def moment(
        self, n: int, *, digits: Digits = None, method: str | None = None, errors: str = "raise"
    ) -> Any:
        """⟨xⁿ⟩. One that diverges is inf, or −inf if only a left tail makes it so."""
        power, method = x ** whole(n, "n", 0, MAX_MOMENT), route(method)

        def attempt(ar: Arithmetic) -> tuple:
            law = self.bind(ar)
            value, error = expectation(law, power, method=method)
            if ar.symbolic:
                return [_infinite(law) if value.has(sp.nan, sp.oo) else value], [0]
            diverges = (value != value) & (error == 0)
            return [ar.kit.where(diverges, math.inf, value)], [error]

        return answer(attempt, self._free, digits, errors, method=method)[0]

    def smoothed(self, q: Value) -> "Law":
        """The law of u + √q z, as in (15)."""
        return Smoothed(self, q)

    def fisher(
        self,
        q: Value = 0,
        *,
        digits: Digits = None,
        method: str | None = None,
        errors: str = "raise",
    ) -> Any:
        """The Fisher information (7) of the law smoothed by q. An atom or a jump makes it inf."""
        return self._information(
            operator.attrgetter("fisher", "fisher_error"), q, digits, method, errors
        )

    def mmse(
        self, q: Value, *, digits: Digits = None, method: str | None = None, errors: str = "raise"
    ) -> Any:
        """The least mean squared error (9) in estimating u from u + √q z."""
        return self._information(
            operator.attrgetter("mmse", "mmse_error"), q, digits, method, errors
        )

    def _information(
        self, field: Callable, q: Value, digits: Digits, method: str | None, errors: str
    ) -> Any:
        free, method = list(self._free), route(method)
        q = read(q, "q", NON_NEGATIVE, free)

        def attempt(ar: Arithmetic) -> tuple:
            law = self.bind(ar)
            value, error = field(information(law, ar.number(q), method))
            return [_infinite(law) if value is sp.oo else value], [error]

        return answer(attempt, free, digits, errors, method=method)[0]

    def posterior_mean(
        self, y: Value, q: Value, *, digits: Digits = None, errors: str = "raise"
    ) -> Any:
        """⟨u | u + √q z = y⟩."""
        free = list(self._free)
        y, q = read(y, "y", REAL, free), read(q, "q", POSITIVE, free)

        def attempt(ar: Arithmetic) -> tuple:
            return mean_at(ar, self._parts, self._free, ar.number(y), ar.number(q))

        return answer(attempt, free, digits, errors)[0]

    def sample(self, n: int, seed: Any = None) -> np.ndarray:
        """n independent draws. `seed` is anything that numpy.random.default_rng takes."""
        if self._free:
            raise InvalidInput(f"{self} has a symbol or an array. Sampling needs plain numbers.")
        return draw(self, whole(n, "n", 0, MAX_SAMPLES), generator(seed))

    @property
    def energy(self) -> Any:
        """−log pdf as a convex function: the loss of maximum likelihood, (2)."""
        self._needs_density("energy")
        return energy_of(self)

    def plot(self, ax: Any = None, limits: Any = None, label: str | None = None) -> Any:
        """Draw the density and the atoms between `limits=(lower, upper)`, and return the axes."""
        from hdsym.plots.shapes import plot_law

        return plot_law(self, ax, limits, label)

    def _repr_latex_(self) -> str:
        return f"${typeset(self)}$"

    def _needs_density(self, what: str) -> None:
        for part in self._parts:
            present = all(np.any(weight != 0) for weight in part.weights)
            if (
                part.family is None
                and present
                and not any(np.all(blur != 0) for blur in part.blurs)
            ):
                remedy = (
                    "Give it a bandwidth"
                    if isinstance(part.location, Samples)
                    else "Use .smoothed(q)"
                )
                raise InvalidInput(f"{self} has atoms, so it has no {what}. {remedy}.")


class Smoothed(Law):
    """A law plus independent Gaussian noise of variance q."""

    def __init__(self, law: Law, q: Value) -> None:
        free = list(law._free)
        q = read(q, "q", NON_NEGATIVE, free)
        parts = tuple(part._replace(blurs=(*part.blurs, q)) for part in law._parts)
        vars(self).update(_given={"law": law, "q": q}, _free=free, _parts=parts)

    def __repr__(self) -> str:
        return f"{self.law}.smoothed({self.q})"


def _infinite(law: BoundLaw) -> sp.Expr:
    """∞ as a formula. It needs every component, since the one that diverges may have weight 0."""
    return sp.Piecewise((sp.oo, sp.And(*(c.weight > 0 for c in law.components))))


def as_law(law: Any, name: str) -> Law:
    """A law of hdsym, from whatever stands for one."""
    if isinstance(law, Law):
        return law
    from hdsym.laws.foreign import adopted

    return adopted(law, name)
