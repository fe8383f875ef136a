"""What every law offers."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp

from hdsym.errors import InvalidInput, NoClosedForm
from hdsym.laws.bound import BoundLaw, Part, Samples, is_nonzero
from hdsym.laws.energy import energy_of
from hdsym.laws.expectation import defined, expectation, lifted
from hdsym.laws.information import information
from hdsym.laws.pointwise import density_at, mean_at
from hdsym.laws.sampling import draw, generator
from hdsym.numeric.answer import Digits, answer, route
from hdsym.numeric.arithmetic import Arithmetic, Formulas
from hdsym.numeric.inputs import NON_NEGATIVE, POSITIVE, REAL, Frozen, Value, read, typeset, whole
from hdsym.symbolic.parse import expression
from hdsym.symbolic.special import x

MAX_MOMENT = 200
MAX_SAMPLES = 10**9


class Law(Frozen):
    """A probability law on the real line: the base of `Gaussian`, `Laplace` and the others.

    A parameter of a law may be a number, an array, a sympy expression, or text such as `"1/3"` or
    `"b"`. Numbers give floats, arrays give arrays, and symbols give formulas. Wherever hdsym takes
    a law, it also takes one of `scipy.stats` or `sympy.stats`.

    Examples
    --------
    >>> hd.Laplace(scale=3).moment(2)
    18.0
    >>> hd.Laplace(scale=[1, 2]).moment(2)
    array([2., 8.])
    >>> hd.Laplace(scale="b").moment(2)
    2*b**2
    """

    _parts: tuple[Part, ...]

    def bind(self, ar: Arithmetic) -> BoundLaw:
        """The law in the numbers of an arithmetic.

        :meta private:
        """
        return BoundLaw(ar, self._parts)

    def bind_for(self, ar: Arithmetic, size: Any) -> tuple[BoundLaw, Any]:
        """The law, and a smoothing or an snr. If only that is swept, the law is in plain floats.

        The size is then 0, or an array without a 0. The points that differ are done apart.

        :meta private:
        """
        if not ar.sweep or self._free or not np.ndim(size):
            return self.bind(ar), size
        nonzero = is_nonzero(ar, size)
        return self.bind(ar.at(None)), np.where(size != 0, size, size[0]) if nonzero else 0.0

    def pdf(self, x: Value, *, digits: Digits = None, errors: str = "raise") -> Any:
        """The probability density.

        Parameters
        ----------
        x : number, array or expression
            Where it is taken.
        digits, errors
            As in `evaluate`.

        Returns
        -------
        number, array or expression

        Raises
        ------
        InvalidInput
            If the law has atoms, which are single values of positive probability.

        Examples
        --------
        >>> hd.Uniform(0, 4).pdf([-1, 1])
        array([0.  , 0.25])
        """
        self._needs_density("pdf")
        free = list(self._free)
        y = read(x, "x", REAL, free)
        return answer(lambda ar: density_at(ar, self._parts, self._free, y), free, digits, errors)[
            0
        ]

    def expect(
        self, expr: Any, *, digits: Digits = None, method: str | None = None, errors: str = "raise"
    ) -> Any:
        """The average of an expression, with `x` drawn from this law.

        Parameters
        ----------
        expr : text or sympy expression
            A formula in `x`. Any other name in it is a symbol.
        digits, method, errors
            As in `evaluate`.

        Returns
        -------
        number, array or expression
            An average that diverges is `inf` or `-inf`.

        Raises
        ------
        NoSolution
            If the average is ∞ − ∞.
        NoClosedForm
            If there are symbols, and hdsym knows no formula.
        AccuracyError
            If the accuracy was not reached. That is so for an average that is 0 for no reason seen
            in its formula or its symmetry, since 0 has no relative accuracy.

        Examples
        --------
        >>> hd.Gaussian().expect("|x|", digits=20)
        0.79788456080286535588
        >>> hd.Gaussian().expect("exp(t*x)")
        exp(t**2/2)
        """
        expr, method = expression(expr), route(method)
        shape, parameters, symbols, roles = lifted(expr)

        def attempt(ar: Arithmetic) -> tuple:
            if isinstance(ar, Formulas) and method != "quadrature":
                return defined(self._formula(ar, expr), 0, expr)
            return defined(*expectation(self.bind(ar), shape, parameters, symbols, method), expr)

        free = [*self._free, *symbols, *roles]
        return answer(attempt, free, digits, errors, method=method)[0]

    def _formula(self, ar: Formulas, expr: sp.Expr) -> sp.Expr:
        from hdsym.averages.formulas import formula_of

        try:
            return formula_of(ar, expr, {x: self})
        except NoClosedForm:
            if expr.is_polynomial(x):  # an Average stays open where the moments say ∞ − ∞
                return expectation(self.bind(ar), *lifted(expr)[:3])[0]
            raise NoClosedForm(
                f"hdsym knows no closed form for the average of {expr} over this law. "
                "Give numbers, and leave out method, to get it by quadrature."
            ) from None

    def moment(
        self, n: int, *, digits: Digits = None, method: str | None = None, errors: str = "raise"
    ) -> Any:
        """The average of xⁿ.

        Parameters
        ----------
        n : int
            The order, from 0 to 200.
        digits, method, errors
            As in `evaluate`.

        Returns
        -------
        number, array or expression
            A moment that diverges is `inf`, or `-inf` if only a left tail makes it so.

        Raises
        ------
        InvalidInput
            If `n` is no whole number in that range.

        Examples
        --------
        >>> hd.Gaussian().moment(4), hd.Cauchy().moment(2)
        (3.0, inf)
        """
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
        """This law with Gaussian noise added: that of u + √q z, for a standard Gaussian z.

        Parameters
        ----------
        q : number, array or expression
            The variance of the noise, which may be 0.

        Returns
        -------
        Law

        Examples
        --------
        >>> hd.Rademacher().smoothed(0.5).moment(2)
        1.5
        """
        return Smoothed(self, q)

    def fisher(
        self,
        q: Value = 0,
        *,
        digits: Digits = None,
        method: str | None = None,
        errors: str = "raise",
    ) -> Any:
        """The Fisher information J = ⟨(p′/p)²⟩, where p is the density.

        It says how well a shift of the law can be estimated. A Gaussian has 1/variance.

        Parameters
        ----------
        q : number, array or expression, default 0
            The variance of Gaussian noise that is added first, as by `Law.smoothed`.
        digits, method, errors
            As in `evaluate`.

        Returns
        -------
        number, array or expression
            It is `inf` if the law has an atom, or its density a jump.

        Raises
        ------
        NoClosedForm
            If there are symbols, and hdsym knows no formula.

        Examples
        --------
        >>> hd.Laplace(scale=2).fisher(), hd.Uniform(0, 1).fisher()
        (0.25, inf)
        >>> hd.Gaussian(variance="v").fisher("q")
        1/(q + v)
        """
        return self._information(
            operator.attrgetter("fisher", "fisher_error"), q, digits, method, errors
        )

    def mmse(
        self, q: Value, *, digits: Digits = None, method: str | None = None, errors: str = "raise"
    ) -> Any:
        """The least mean squared error in estimating a draw u from y = u + √q z.

        z is a standard Gaussian. `Law.posterior_mean` is the estimate that has this error.

        Parameters
        ----------
        q : number, array or expression
            The variance of the noise, which may be 0.
        digits, method, errors
            As in `evaluate`.

        Returns
        -------
        number, array or expression

        Raises
        ------
        NoClosedForm
            If there are symbols, and hdsym knows no formula.

        Examples
        --------
        >>> round(hd.Rademacher().mmse(1), 6)
        0.4496
        >>> hd.Gaussian().mmse("q")
        q/(q + 1)
        """
        return self._information(
            operator.attrgetter("mmse", "mmse_error"), q, digits, method, errors
        )

    def _information(
        self, field: Callable, q: Value, digits: Digits, method: str | None, errors: str
    ) -> Any:
        free, method = list(self._free), route(method)
        q = read(q, "q", NON_NEGATIVE, free)

        def attempt(ar: Arithmetic) -> tuple:
            law, smoothing = self.bind_for(ar, ar.number(q))
            value, error = field(information(law, smoothing, method))
            return [_infinite(law) if value is sp.oo else value], [error]

        return answer(attempt, free, digits, errors, method=method)[0]

    def posterior_mean(
        self, y: Value, q: Value, *, digits: Digits = None, errors: str = "raise"
    ) -> Any:
        """The mean of a draw u, given y = u + √q z for a standard Gaussian z.

        Parameters
        ----------
        y : number, array or expression
            What was observed.
        q : number, array or expression
            The variance of the noise, which must be positive.
        digits, errors
            As in `evaluate`.

        Returns
        -------
        number, array or expression

        Raises
        ------
        NoClosedForm
            If there are symbols, and hdsym knows no formula.

        Examples
        --------
        >>> round(hd.Rademacher().posterior_mean(y=1, q=2), 6)  # tanh(y/q)
        0.462117
        """
        free = list(self._free)
        y, q = read(y, "y", REAL, free), read(q, "q", POSITIVE, free)

        def attempt(ar: Arithmetic) -> tuple:
            return mean_at(ar, self._parts, self._free, ar.number(y), ar.number(q))

        return answer(attempt, free, digits, errors)[0]

    def sample(self, n: int, seed: Any = None) -> np.ndarray:
        """Independent random draws.

        Parameters
        ----------
        n : int
            How many, up to 10⁹.
        seed : optional
            Anything that `numpy.random.default_rng` takes.

        Returns
        -------
        array of floats

        Raises
        ------
        InvalidInput
            If a parameter of the law is a symbol or an array.
        AccuracyError
            If the distribution function of a density cannot be inverted to about 1e-6.

        Examples
        --------
        >>> sorted(set(hd.Rademacher().sample(100, seed=0).tolist()))
        [-1.0, 1.0]
        """
        if self._free:
            raise InvalidInput(f"{self} has a symbol or an array. Sampling needs plain numbers.")
        return draw(self, whole(n, "n", 0, MAX_SAMPLES), generator(seed))

    @property
    def energy(self) -> Any:
        """Minus the logarithm of the density, as a `ConvexFunction`.

        The noise's energy is the loss of maximum likelihood. With the signal's energy as the
        penalty, the estimate is the most probable one (MAP).

        Raises
        ------
        InvalidInput
            If the law has atoms.
        NotConvex
            If the logarithm of the density is not concave.

        Examples
        --------
        >>> hd.Laplace(scale=1).energy.prox(3, step=1)
        2.0
        """
        self._needs_density("energy")
        return energy_of(self)

    def plot(self, ax: Any = None, limits: Any = None, label: str | None = None) -> Any:
        """Draw the density, with a stem for each atom as high as its probability.

        Parameters
        ----------
        ax : matplotlib axes, optional
            By default those of a new figure.
        limits : (lower, upper), optional
            The range of x. By default it holds most of the law.
        label : str, optional
            The name in the legend.

        Returns
        -------
        matplotlib axes

        Raises
        ------
        MissingExtra
            If matplotlib is not installed.

        Examples
        --------
        >>> ax = hd.BernoulliGaussian(density=0.3).plot(limits=(-4, 4))
        """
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
