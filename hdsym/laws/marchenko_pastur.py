"""The Marchenko-Pastur law (26): the eigenvalues of XᵀX, for the design of a Problem."""

from functools import cache
from typing import Any

import numpy as np
import sympy as sp

from hdsym.laws.bound import Part
from hdsym.laws.catalogue import PointMass
from hdsym.laws.covariance import Covariance, as_covariance
from hdsym.laws.density import Family
from hdsym.laws.law import Law
from hdsym.laws.resolvent import spectral_kernel
from hdsym.laws.sample_spectrum import SampleSpectrum, Spectrum
from hdsym.numeric.answer import Digits, answer, route, wants_formula
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.cases import placeholders
from hdsym.numeric.inputs import POSITIVE, REAL, Value, difference, read
from hdsym.numeric.kernel import Kernel
from hdsym.symbolic.parse import expression
from hdsym.symbolic.special import x

_ALPHA, _EXCESS = placeholders(["positive", "real"])  # α, and α − 1 with all its digits
_UPPER = (sp.sqrt(_ALPHA) + 1) ** 2
_LOWER = _EXCESS**2 / _UPPER  # (√α − 1)², which would lose digits near α = 1
_BULK = sp.sqrt(_UPPER - x) * sp.sqrt(x - _LOWER) / (2 * sp.pi * x * sp.Min(1, _ALPHA))
_GAP = 4 * _ALPHA - (x - 1 - _ALPHA) ** 2  # (λ₊ − x)(x − λ₋)


@cache
def _kernels() -> dict[str, Kernel]:
    density = sp.Piecewise((sp.sqrt(_GAP) / (2 * sp.pi * x), _GAP > 0), (0, True))
    return {
        "edges": Kernel([_ALPHA], [(sp.sqrt(_ALPHA) - 1) ** 2, _UPPER]),
        "atom": Kernel([_ALPHA], [sp.Max(0, 1 - _ALPHA)]),
        "density": Kernel([x, _ALPHA], [_GAP, density]),
    }


class Bulk(Law):
    """The law of the eigenvalues that are not 0."""

    family = Family(
        sp.Piecewise((_BULK, (x > _LOWER) & (x < _UPPER)), (0, True)), [_ALPHA, _EXCESS]
    )

    def __init__(self, alpha: Value) -> None:
        free: list = []
        alpha = read(alpha, "alpha", POSITIVE, free)
        part = Part(family=self.family, values=(alpha, difference(alpha, 1)))
        vars(self).update(_given={"alpha": alpha}, _free=free, _parts=(part,))


class MarchenkoPastur(Spectrum):
    """The law of the eigenvalues of XᵀX, for the large matrix X of a `Problem`.

    X has alpha·P rows and P columns. Its entries are independent and of variance 1/P, so that the
    mean is alpha, or else each row has the given covariance, divided by P.

    Parameters
    ----------
    alpha : number, array or symbol
        The rows for each column.
    covariance : Covariance, optional
        With one, the spectrum may have gaps, and only its moments have formulas.

    Examples
    --------
    >>> hd.MarchenkoPastur(0.25).edges
    (0.25, 2.25)
    >>> two = hd.Covariance.diagonal([1, 4])
    >>> [round(edge, 2) for edge in hd.MarchenkoPastur(10, covariance=two).edges]
    [5.55, 14.08, 24.85, 60.52]
    """

    covariance = None

    def __new__(cls, alpha: Value = None, covariance: Covariance | None = None) -> Any:
        if covariance is None or as_covariance(covariance).is_identity:
            return super().__new__(cls)
        return SampleSpectrum(alpha, covariance)  # no subclass, since no formula here holds for it

    def __init__(self, alpha: Value, covariance: Covariance | None = None) -> None:
        bulk = Bulk(alpha)
        lack = difference(1, bulk.alpha)
        atom = sp.Max(0, lack) if isinstance(lack, sp.Expr) else np.maximum(lack, 0)
        components = (atom, PointMass(0)), (difference(1, atom), bulk)
        parts = tuple(law._parts[0]._replace(weights=(weight,)) for weight, law in components)
        vars(self).update(_given=bulk._given, _free=bulk._free, _parts=parts, components=components)

    def _of_alpha(self, kernel: Kernel, digits: Digits = None, errors: str = "raise") -> Any:
        def attempt(ar: Arithmetic) -> tuple:
            return ar.evaluate(kernel, ar.number(self.alpha))

        return answer(attempt, self._free, digits, errors, len(kernel.outputs))

    @property
    def atom(self) -> Any:
        """The mass at 0."""
        return self._of_alpha(_kernels()["atom"])[0]

    @property
    def edges(self) -> tuple:
        """Both ends of each interval of the continuous part, rising."""
        return self.intervals()[0]

    def intervals(self, *, digits: Digits = None) -> tuple[tuple, ...]:
        """The intervals of the continuous part: its `edges` in pairs, to any digits.

        Parameters
        ----------
        digits : int, optional
            As in `evaluate`.

        Returns
        -------
        tuple of (lower, upper)
            In a sweep, a point with fewer intervals than another ends with empty ones.

        Examples
        --------
        >>> hd.MarchenkoPastur(2).intervals(digits=20)
        ((0.17157287525380990240, 5.8284271247461900976),)
        """
        return (tuple(self._of_alpha(_kernels()["edges"], digits)),)

    def density(self, x: Value, *, digits: Digits = None, errors: str = "raise") -> Any:
        """The density of the continuous part, whose mass is 1 − `atom`.

        Parameters
        ----------
        x : number, array or symbol
            The eigenvalue.
        digits, errors
            As in `evaluate`.

        Returns
        -------
        float, array or sympy expression

        Examples
        --------
        >>> hd.MarchenkoPastur(1).density(2, digits="exact")
        1/(2*pi)
        """
        free = list(self._free)
        at = read(x, "x", REAL, free)

        def attempt(ar: Arithmetic) -> tuple:
            return _density(ar, ar.number(at), ar.number(self.alpha))

        return answer(attempt, free, digits, errors)[0]

    def expect(
        self, expr: Any, *, digits: Digits = None, method: str | None = None, errors: str = "raise"
    ) -> Any:
        expr = expression(expr)
        in_numbers = not wants_formula([*self._free, *(expr.free_symbols - {x})], digits)
        if in_numbers and route(method) != "quadrature" and (kernel := spectral_kernel(expr)):
            return self._of_alpha(kernel, digits, errors)[0]
        return super().expect(expr, digits=digits, method=method, errors=errors)


def _density(ar: Arithmetic, at: Any, alpha: Any) -> tuple:
    (gap, value), (slip, error) = ar.evaluate(_kernels()["density"], at, alpha)
    if ar.symbolic:
        return [value], [0]
    # Rounding may have put x on the wrong side of an edge.
    return [value], [ar.kit.where(abs(gap) <= slip, error + abs(value) + ar.kit.sqrt(slip), error)]
