"""The law of the eigenvalues of XᵀX under a covariance. `spectral_curve.py` has its numbers."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np
import sympy as sp

from hdsym.errors import AccuracyError, NoClosedForm
from hdsym.laws.bound import BoundLaw, Part, Samples
from hdsym.laws.catalogue import Mixture, PointMass
from hdsym.laws.covariance import Covariance, as_covariance, exactly
from hdsym.laws.density import SCALE
from hdsym.laws.expectation import expectation, weighted
from hdsym.laws.law import MAX_MOMENT, Law
from hdsym.laws.sampling import between_edges
from hdsym.laws.spectral_curve import Densities, SpectralCurve
from hdsym.numeric.answer import Digits, answer, route, sweep_shape, wants_formula
from hdsym.numeric.arithmetic import FLOAT_GOAL, Arithmetic
from hdsym.numeric.cases import placeholders
from hdsym.numeric.inputs import POSITIVE, REAL, Value, exact, read, show, whole
from hdsym.numeric.kits import FLOATS, Kit
from hdsym.numeric.quadrature import Mark
from hdsym.symbolic.parse import expression
from hdsym.symbolic.pieces import Piece
from hdsym.symbolic.special import x

_PARAMETERS = tuple(placeholders(["positive", "real"]))  # α, and α − r with all its digits
_NO_FORMULA = "Under a covariance only the moments of the spectrum have formulas. Give numbers."


class _Family:
    """The densities of one covariance, in the place of a `Family`."""

    moment = fisher = expr = None
    typed = False

    def __init__(self, covariance: Covariance) -> None:
        self.covariance, self.cases = covariance, self
        self._remembered = lru_cache(maxsize=16)(self._at)

    @property
    def parameters(self) -> NoReturn:
        raise NoClosedForm(_NO_FORMULA)

    def select(self, ar: Arithmetic, values: Sequence, numbers: Sequence) -> "_Density":
        if ar.symbolic or any(isinstance(item, sp.Basic) for item in self.covariance._free):
            raise NoClosedForm(_NO_FORMULA)
        ar.single()
        where = ar.where if self.covariance._free else None
        return self._remembered(ar.kit, ar.tolerance, where, *numbers)

    def _at(self, kit: Kit, tolerance: Any, where: Any, alpha: Any, surplus: Any) -> "_Density":
        law = self.covariance.bind(Arithmetic(kit, tolerance, tolerance, where))
        return _Density(self, SpectralCurve(law, alpha, surplus))


_family = lru_cache(maxsize=16)(_Family)


class _Density:
    """The interface of `Density`, without the formulas, for the eigenvalues that are not 0."""

    parameters = _PARAMETERS
    scaled = smoothed = smoothed_slopes = placed = None
    oracle = SimpleNamespace(witness={})
    regular = analytic = even = False
    jumps = ()

    def __init__(self, family: _Family, curve: SpectralCurve) -> None:
        self.family, self.curve = family, curve
        self.mass = curve.alpha - max(0, curve.surplus)
        self.size = float(curve.law.size() * (1 + curve.alpha) ** 2)

    @cached_property
    def edges(self) -> list:
        with np.errstate(all="ignore"):
            return self.curve.edges[0]

    def evaluate(self, ar: Arithmetic, u: Any, numbers: Sequence, score: bool) -> tuple:
        u = ar.vector(u)
        inside = np.searchsorted(ar.vector(self.edges), u) % 2 == 1
        table = np.zeros((2, *u.shape), u.dtype)
        with np.errstate(all="ignore"):
            found = self.curve.density(u[inside], between_edges=True)
        table[:, inside] = found.value / self.mass, found.score
        return tuple(table[: 1 + score])

    def energy(self, u: Any) -> list[np.ndarray]:
        """−log density and its slope. Its curvature is not known, and is given as nan."""
        value, score = self.evaluate(self.curve.ar, u, (), True)
        return [-self.curve.kit.log(value), score, score * math.nan]

    def distribution(self) -> tuple[np.ndarray, np.ndarray]:
        """The distribution function and its grid, in floats."""
        return between_edges(
            lambda u: self.evaluate(self.curve.ar, u, (), False)[0], self.edges, self.size**0.5
        )

    def marks(self, ar: Arithmetic, numbers: Sequence) -> list[Mark]:
        edges = [(edge, 0) for edge in self.edges if edge < math.inf]
        return edges + [(edges[-1][0], ar.kit.number(self.size**0.5))] * (len(edges) % 2)

    def support(self, ar: Arithmetic, numbers: Sequence) -> tuple:
        return self.edges[0], self.edges[-1]

    def tail_index(self, values: tuple, side: int) -> float:
        return self.curve.law.tail_index(side)

    def piecewise(self, *_: Any) -> NoReturn:
        raise NoClosedForm(_NO_FORMULA)

    @cached_property
    def outline(self) -> list[Piece]:
        """Stand-ins that go as the density does towards the ends of its intervals."""
        pieces, index = [], self.tail_index((), 1)
        for a, b in zip(self.edges[::2], self.edges[1::2], strict=True):
            a, b = exact(float(a)), exact(float(b))
            hard = a == 0 and self.curve.surplus == 0
            shape = 1 / sp.sqrt(x) if hard else sp.S.One if a == 0 else sp.sqrt(x - a)
            if b < sp.oo:
                shape *= sp.sqrt(b - x)
            else:
                shape *= (
                    sp.exp(-x) if index == math.inf else 1 / (1 + shape * x ** (1 + exact(index)))
                )
            pieces.append(Piece(a * SCALE, b * SCALE, shape.xreplace({x: x / SCALE})))
        return pieces


class SampleBulk(Law):
    """The law of the eigenvalues that are not 0."""

    def __init__(self, alpha: Value, covariance: Covariance) -> None:
        free = list(covariance._free)
        alpha = read(alpha, "alpha", POSITIVE, free)
        surplus = read(exactly(alpha) - exactly(covariance.share), "alpha", REAL, [])
        part = Part(family=_family(covariance), values=(alpha, surplus))
        given = {"alpha": alpha, "covariance": covariance}
        vars(self).update(_given=given, _free=free, _parts=(part,))


class Spectrum(Law):
    """A law of eigenvalues, whose `expect` has its own formulas for the powers."""

    def moment(
        self, n: int, *, digits: Digits = None, method: str | None = None, errors: str = "raise"
    ) -> Any:
        power = x ** whole(n, "n", 0, MAX_MOMENT)
        return self.expect(power, digits=digits, method=method, errors=errors)


class SampleSpectrum(Spectrum, Mixture):
    """What `MarchenkoPastur(alpha, covariance)` gives. It has the same attributes and methods.

    Parameters
    ----------
    alpha, covariance
        As in `MarchenkoPastur`.

    Examples
    --------
    >>> hd.MarchenkoPastur("alpha", hd.Covariance.diagonal([1, 3])).moment(2)
    5*alpha**2 + 4*alpha
    """

    def __init__(self, alpha: Value, covariance: Covariance) -> None:
        bulk = SampleBulk(alpha, as_covariance(covariance))
        mass = np.frompyfunc(sp.Min, 2, 1)(exactly(bulk.alpha), exactly(covariance.share))
        atom, mass = (read(value, "alpha", REAL, []) for value in (1 - mass, mass))
        components = (atom, PointMass(0)), (mass, bulk)
        parts = tuple(law._parts[0]._replace(weights=(weight,)) for weight, law in components)
        vars(self).update(_given=bulk._given, _free=bulk._free, _parts=parts, components=components)

    def __repr__(self) -> str:
        return f"MarchenkoPastur(alpha={show(self.alpha)}, covariance={self.covariance})"

    def _curve(self, ar: Arithmetic) -> SpectralCurve:
        if ar.symbolic:
            raise NoClosedForm(_NO_FORMULA)
        ar.single()
        return SpectralCurve(self.covariance.bind(ar), *map(ar.number, self._parts[1].values))

    def _answer(
        self, attempt: Any, free: Sequence, digits: Digits, errors: str, count: int = 1
    ) -> Any:
        self.covariance.require_digits(digits)
        return answer(attempt, free, digits, errors, count)

    @property
    def atom(self) -> Any:
        """The mass at 0."""
        return answer(lambda ar: ([ar.number(self.components[0][0])], [0]), self._free)[0]

    @cached_property
    def edges(self) -> tuple:
        """Both ends of each interval of the continuous part, rising."""
        return tuple(end for pair in self.intervals() for end in pair)

    def intervals(self, *, digits: Digits = None) -> tuple[tuple, ...]:
        """As `MarchenkoPastur.intervals`.

        :meta private:
        """
        count, shape = 0, sweep_shape(self._free)
        if shape and not wants_formula(self._free, digits):
            with np.errstate(all="ignore"):
                points = (Arithmetic(FLOATS, where=(shape, at)) for at in np.ndindex(shape))
                count = max(len(self._curve(ar).edges[0]) for ar in points)

        def attempt(ar: Arithmetic) -> tuple:
            return tuple(row + row[-1:] * (count - len(row)) for row in self._curve(ar).edges)

        ends = self._answer(attempt, self._free, digits, "raise", count)
        return tuple(zip(ends[::2], ends[1::2], strict=True))

    def density(self, x: Value, *, digits: Digits = None, errors: str = "raise") -> Any:
        """As `MarchenkoPastur.density`.

        :meta private:
        """
        free = list(self._free)
        at = read(x, "x", REAL, free)

        def attempt(ar: Arithmetic) -> tuple:
            if self._free:
                ar.single()
            curve = self._curve(ar.at(None) if ar.sweep else ar)
            points = ar.vector(ar.number(at))
            table = np.zeros((2, *points.shape), points.dtype)
            found = curve.density(points[points > 0])
            drift = self._drift(curve, points[points > 0], found)
            table[:, points > 0] = found.value, found.error + drift
            return table[:1], table[1:]

        return self._answer(attempt, free, digits, errors)[0]

    def _drift(self, curve: SpectralCurve, points: np.ndarray, found: Densities) -> Any:
        """What the rounding of a matrix's eigenvalues does to the density next to an edge."""
        eigen, ar = self.covariance.eigen, curve.ar
        if not (eigen and eigen.is_rounded(ar.kit)):
            return 0
        slip = FLOATS.eps * max(eigen.slips[eigen.nullity :] / eigen.values[eigen.nullity :])
        near, drift = abs(points * found.score) * slip > FLOAT_GOAL, 0 * found.value
        if near.any():
            values = Samples(eigen.second.values[eigen.second.real])
            law = BoundLaw(ar, [Part(values, weights=(self.covariance.share,))])
            other = SpectralCurve(law, curve.alpha, curve.surplus).density(points[near])
            drift[near] = abs(other.value - found.value[near])
        if ar.kit.dtype is float:
            return drift
        if np.any(drift > FLOAT_GOAL * found.value):
            raise AccuracyError(
                "This point is so near an edge that the density rests on the last digits of the "
                "matrix's eigenvalues. Give Covariance.diagonal those to take them as exact."
            )
        return 0

    def pdf(self, x: Value, *, digits: Digits = None, errors: str = "raise") -> Any:
        self._needs_density("pdf")
        return self.density(x, digits=digits, errors=errors)

    def expect(
        self, expr: Any, *, digits: Digits = None, method: str | None = None, errors: str = "raise"
    ) -> Any:
        expr = expression(expr)
        self.covariance.require_digits(digits)
        terms = None if route(method) == "quadrature" else _partial_fractions(expr)
        if terms is None:
            return super().expect(expr, digits=digits, method=method, errors=errors)

        def attempt(ar: Arithmetic) -> tuple:
            parts = [
                (ar.number(abs(c)), *_signed(c, self._term(ar, shift, power)))
                for c, shift, power in terms
            ]
            value, error = weighted(ar, parts)
            return [sp.expand(value) if ar.symbolic else value], [error]

        return answer(attempt, [*self._free, *(expr.free_symbols - {x})], digits, errors)[0]

    def _term(self, ar: Arithmetic, shift: sp.Expr, power: int) -> tuple[Any, Any]:
        """⟨(x + shift)^power⟩ and its error."""
        if power >= 0:
            return _moment(self.covariance, ar, ar.number(self.alpha), power)
        curve, at = self._curve(ar), ar.number(shift)
        value, error = (row[-power - 1] for row in curve.resolvent(at))
        return value + ar.number(1 - exactly(self.covariance.share)) * at**power, error


def _signed(coefficient: sp.Expr, term: tuple[Any, Any]) -> tuple[Any, Any]:
    return -term[0] if coefficient.is_negative else term[0], term[1]


@lru_cache(maxsize=256)
def _partial_fractions(expr: sp.Expr) -> list[tuple[sp.Expr, sp.Expr, int]] | None:
    """Terms c (x + shift)^power: powers of x, and negative poles of up to the second order."""
    if expr.free_symbols - {x} or not expr.is_rational_function(x):
        return None
    terms = []
    for term in sp.Add.make_args(sp.expand(expr) if expr.is_polynomial(x) else sp.apart(expr, x)):
        c, rest = term.as_independent(x, as_Add=False)
        base, power = rest.as_base_exp() if rest.has(x) else (x, sp.S.Zero)
        slope = base.diff(x)
        if slope.has(x):
            return None
        shift = base.xreplace({x: 0}) / slope
        if not (shift == 0 if power >= 0 else power >= -2 and shift > 0):
            return None
        terms.append((c * slope**power, shift, int(power)))
    return terms


def _moment(covariance: Covariance, ar: Arithmetic, alpha: Any, n: int) -> tuple[Any, Any]:
    """⟨xⁿ⟩ and its error. By Lagrange's inversion it is [yⁿ] (α + Σ ⟨tᵏ⟩ yᵏ)ⁿ⁺¹/(n + 1)."""
    law = covariance.bind(ar)
    moments = [expectation(law, x**k) for k in range(1, n + 1)]
    if n and not ar.sweep and moments[-1][0] in (math.inf, sp.oo):
        return moments[-1][0], 0
    series = [ar.number(1)]  # of (1 + Σ ⟨tᵏ⟩ yᵏ/α)ⁿ⁺¹, by Miller's rule, whose terms are positive
    for j in range(1, n + 1):
        terms = ((k * (n + 2) - j) * moments[k - 1][0] * series[j - k] for k in range(1, j + 1))
        series.append(sum(terms) / (j * alpha))
        series[j] = sp.expand(series[j]) if ar.symbolic else series[j]
    value = series[n] * alpha ** (n + 1) / (n + 1) if n else series[0]
    if ar.symbolic:
        return value, 0
    slips = sum(error / mean * (n // k) for k, (mean, error) in enumerate(moments, 1))
    return value, value * (slips + 8 * n * ar.kit.eps)
