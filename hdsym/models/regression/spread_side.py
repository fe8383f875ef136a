"""The signal's side of (17)-(18) under a covariance: one more average, over the variance t.

A feature of variance t sees the scalar problem with the smoothing q/t and the step λ/t. Its squares
count t times, so that `error` is that of a prediction, ⟨t (P − u)²⟩. The name `miss` stands for
the plain ⟨(P − u)²⟩.

Features of variance 0 are left out, as if P were smaller by the factor r = `covariance.share`. The
others then have the variances r·t, and α, q_d and λ_σ become α/r, r·q_d and r·λ_σ. `covariant.py`
undoes that.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from hdsym.errors import InvalidInput
from hdsym.laws.bound import BoundLaw, Component, Part, Samples
from hdsym.laws.expectation import expectation, second_moment
from hdsym.laws.features import Features
from hdsym.laws.variances import Variances, weighted_sum
from hdsym.models.regression.side_formulas import Names
from hdsym.models.regression.sides import Side, infinite
from hdsym.symbolic.special import x

MAX_INTEGRALS = 5000  # distinct variances of given coefficients, where each needs a quadrature
_SQUARES = "error", "rest", "power"
_FEW = 12  # variances, which are quicker one by one than as an array
_ROUNDINGS = 4  # of q/t and λ/t


class SpreadSide(Side):
    """A `Side` for features of unequal variance. `law` is the signal's own."""

    slips: Any = None  # the relative error of each eigenvalue of a matrix, in roundings

    def __init__(self, features: Features, law: BoundLaw, curve: Any, method: str | None) -> None:
        law.ar.single()
        super().__init__(law, curve, method)
        self.features, self.asked = features, method
        self.share = self.ar.number(features.covariance.share)
        if features.paired:
            self.variances, coordinates, _ = features.columns(self.ar.kit)
            if (eigen := features.covariance.eigen) and self.ar.kit.dtype is float:
                self.slips = eigen.slips[eigen.nullity :] / self.variances
            self.centres, self.blurs = along_features(features, law, coordinates)
            if self.blurs[0] == math.inf:
                raise infinite(curve)
            least, greatest = float(self.variances.min()), float(self.variances.max())
            self.typical = float(self.variances.mean())
        else:
            self.spectrum = Variances(features.covariance.bind(self.ar))
            rough = self.spectrum
            if self.ar.kit.dtype is not float:
                rough = Variances(features.covariance.bind(self.ar.at(None)))
            (least, greatest), self.typical = rough.extremes, math.sqrt(rough.law.size())
        self.extremes = least * float(self.share), greatest * float(self.share)

    def widen(self) -> None:
        """Formulas that cancel are left to the next precision, where arrays do them together."""

    def whitened(self) -> Any:
        """What a first guess reads of a side, for features that all had the typical variance."""
        t = self.typical * float(self.share)
        return SimpleNamespace(
            law=SimpleNamespace(size=lambda: t * self.law.size()),
            curve=SimpleNamespace(
                stiffness=lambda length: self.curve.stiffness(length / t**0.5) / t
            ),
        )

    def _flat(self, names: Names, bounds: bool, by: tuple) -> Callable[[Any, Any], tuple]:
        plain, count = tuple("error" if name == "miss" else name for name in names), len(names)

        def weighted(
            rows: np.ndarray, t: np.ndarray, bounded: bool, slips: Any = None
        ) -> np.ndarray:
            for i, name in enumerate(names):
                if bounded:
                    by_q, by_step = rows[count + i], rows[2 * count + i]
                    rows[i - count] += _ROUNDINGS * (abs(by_q) + abs(by_step))
                    if slips is not None:
                        by_t = rows[i] * (name in _SQUARES) - by_q - by_step
                        rows[i - count] += abs(by_t) * slips
                if name in _SQUARES:
                    rows[i::count] *= t
            return rows

        def over_pairs(q: Any, step: Any) -> np.ndarray:
            variances, weights, at = self._pairs(plain, bounds, by)
            places = np.searchsorted(self.variances, variances) if self.slips is not None else None

            def rows(part: slice) -> np.ndarray:
                t = variances[part] * self.share
                slips = None if places is None else self.slips[places[part]]
                return weighted(at(part, q / t, step / t), t, bounds, slips)

            return weighted_sum(rows, weights, count * bounds)

        def over_law(q: Any, step: Any) -> np.ndarray:
            def rows(bounded: bool, variances: np.ndarray) -> np.ndarray:
                t = variances * self.share
                return weighted(self._each(plain, bounded, by, q / t, step / t), t, bounded)

            return self.spectrum.mean(partial(partial, rows), count, bounds) / self.share

        def averages(q: Any, step: Any) -> tuple:
            with np.errstate(all="ignore"):
                return tuple((over_pairs if self.features.paired else over_law)(q, step).tolist())

        return averages

    def _each(
        self, names: Names, bounds: bool, by: tuple, q: np.ndarray, step: np.ndarray
    ) -> np.ndarray:
        """The rows of the signal's law, with a column for each q and λ."""
        in_floats = self.ar.kit.dtype is float
        plain = all(not c.sampled and (in_floats or c.density is None) for c in self.components)
        if self.method == "formula" and plain and len(q) > _FEW:
            return sum(  # type: ignore[return-value]
                c.weight * self._on_arrays(c, names, bounds, by, q, step) for c in self.components
            )
        function = super()._flat(names, bounds, by)
        if in_floats and self.quick and (found := self.quick(names, bounds, q, step)):
            rows = np.array(found)
            for i in np.flatnonzero(np.isnan(rows[0])).tolist():
                rows[:, i] = function(q[i].item(), step[i].item())
            return rows
        return self.ar.vector(list(map(function, q.tolist(), step.tolist()))).T

    def _on_arrays(
        self, c: Component, names: Names, bounds: bool, by: tuple, q: np.ndarray, step: np.ndarray
    ) -> np.ndarray:
        results = self._by_formula(c, names, bounds, by, arrays=True)(q, step)
        rows = np.empty((len(results), len(q)), self.ar.kit.dtype)
        for row, result in zip(rows, results, strict=True):
            row[:] = result
        return rows

    def _pairs(self, names: Names, bounds: bool, by: tuple) -> tuple[Any, Any, Callable]:
        """Variances, their weights, and the rows for a slice of them at arrays of q and λ."""
        if self.curve.quadratic and self.asked != "quadrature":

            def by_formula(part: slice, q: np.ndarray, step: np.ndarray) -> np.ndarray:
                atoms = Component(1, self.centres[part], self.blurs[part], None, 1, (), Part(1))
                return self._on_arrays(atoms, names, bounds, by, q, step)

            return self.variances, self._equal_weights, by_formula
        variances, weights, sides = self._groups

        def by_quadrature(part: slice, q: np.ndarray, step: np.ndarray) -> np.ndarray:
            each = zip(sides[part], q.tolist(), step.tolist(), strict=True)
            return self.ar.vector([side._flat(names, bounds, by)(*at) for side, *at in each]).T

        return variances, weights, by_quadrature

    @cached_property
    def _equal_weights(self) -> np.ndarray:
        count = len(self.variances)
        return np.full(count, 1 / self.ar.number(count), self.ar.kit.dtype)

    @cached_property
    def _groups(self) -> tuple[np.ndarray, np.ndarray, Sequence[Side]]:
        """The distinct variances, their shares, and a side for the coefficients of each."""
        variances, which, counts = np.unique(self.variances, False, True, True)
        if len(variances) > MAX_INTEGRALS:
            raise InvalidInput(
                f"With given coefficients, {self.curve.function} needs an integral for each of "
                f"{len(variances):,} variances, and hdsym does {MAX_INTEGRALS:,}. Use a piecewise "
                "quadratic penalty, round the variances, or give the signal as a law."
            )
        sides = []
        for rows in np.split(np.argsort(which), np.cumsum(counts)[:-1]):
            centre = Samples(self.centres[rows]) if len(rows) > 1 else self.centres[rows][0]
            part = Part(centre, (self.blurs[rows].mean(),))
            sides.append(Side(BoundLaw(self.ar, [part]), self.curve, self.asked))
        return variances, self.ar.kit.array.number(counts) / len(which), sides


def along_features(
    features: Features, law: BoundLaw, coordinates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The centre and the variance of a Gaussian that stands for the coefficient of each feature.

    Under a matrix the penalty is a ridge, which sees the mean square alone.
    """
    zero = 0 * coordinates
    if features.given:
        return coordinates, zero
    square = second_moment(law)[0]
    mean = expectation(law, x)[0] if square < math.inf else 0
    return zero, np.maximum(square - mean * mean, 0 * mean) + (mean * coordinates) ** 2


def signal_side(features: Features | None, law: BoundLaw, curve: Any, method: str | None) -> Side:
    """The signal's side, with or without a covariance."""
    return SpreadSide(features, law, curve, method) if features else Side(law, curve, method)
