"""The eigenvalues of a covariance matrix, and a vector's coordinates along its eigenvectors."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from flint import arb, arf
from mpmath.matrices.eigen_symmetric import tridiag_eigen

from hdsym.errors import AccuracyError, InvalidInput
from hdsym.laws.eigenbasis import Basis, Matrix, eigenbasis
from hdsym.numeric.kits import Kit, multi
from hdsym.numeric.real import raw, real
from hdsym.symbolic.precision import precision
from hdsym.symbolic.progress import STEPS

MAX_PRECISE_SIZE = 200  # rows of a matrix that is decomposed in many digits: a few seconds
MAX_DECADES = 36  # between the variances in a matrix: `eigenbasis` loses digits from about 40
MAX_SINGULAR_DECADES = 24  # a product of 28 digits must tell the least eigenvalue from 0
_SAFE_DECADES = 14  # up to here the coordinates of every vector have 11 digits or more
_AGREEMENT = 2e-12  # of two decompositions beyond that, which leaves room in the 1e-11 promised
_ROUNDING = 1e-15  # times √size and the largest eigenvalue: what float arithmetic can move one by
_NARROW_ROUNDINGS = 4  # likewise for float32, in its own roundings. Here no √size is lost
_ASYMMETRY = 1e-5  # of a correlation. A computed inverse, or float32, has less
_LAPACK_ROUNDINGS = 4  # of the largest eigenvalue, in each of the others
_GUARD_DIGITS = 25  # beyond the ratio of the eigenvalues: for a few rises of the precision


def rounding_of(size: int, dtype: Any) -> float:
    """The share of the largest eigenvalue that rounding may add to another, in a float type."""
    return max(_ROUNDING * math.sqrt(size), _NARROW_ROUNDINGS * float(np.finfo(dtype).eps))


class Eigen:
    """A symmetric matrix in its eigenbasis. `values` rise, and the first `nullity` are 0.

    An eigenvalue that the rounding of the entries could have made is taken to be 0. Each entry is
    rounded on the scale of its own two features, so the rank does not depend on their units.
    `slips` bound the errors of the `values`, in roundings.
    """

    def __init__(self, entries: np.ndarray, dtype: Any = float) -> None:
        size, rounding = len(entries), rounding_of(len(entries), dtype)
        self.varying = _varying(entries.astype(float), rounding)
        self.rounding, matrix = rounding, Matrix(entries[np.ix_(self.varying, self.varying)])
        self.basis = basis = eigenbasis(matrix, rounding)
        if basis.decades > MAX_SINGULAR_DECADES and not basis.real.all():
            raise InvalidInput(
                f"The eigenvalues of a singular matrix may span {MAX_SINGULAR_DECADES} decades, "
                f"and these may span {basis.decades:.0f}. Drop the features that are constant or "
                "follow from others, or give all features like units."
            )
        if (least := basis.values[basis.real].min()) < 0:
            raise _indefinite(f"it has the negative eigenvalue {least:.6g}")
        self.order = np.argsort(basis.real, kind="stable")  # rounding may exceed a real eigenvalue
        self.nullity, constant = size - int(basis.real.sum()), size - len(self.order)
        self.values = np.pad(np.where(basis.real, basis.values, 0)[self.order], (constant, 0))
        self.slips = np.pad(_LAPACK_ROUNDINGS * basis.tops[self.order], (constant, 0))
        self.vectors = np.zeros((size, size))
        self.vectors[~self.varying, :constant] = np.eye(constant)
        self.vectors[self.varying, constant:] = basis.vectors[:, self.order]
        self._precise: dict[Any, tuple[int, np.ndarray, np.ndarray]] = {}

    def positive(self, kit: Kit) -> np.ndarray:
        """The eigenvalues that are not 0, in the numbers of a kit."""
        values = self.values
        if not self.is_rounded(kit):
            last = next(iter(self._precise), (1.0,) * len(self.order))  # any vector will do
            values = self._in_digits(np.array(last, object), kit.digits)[0]
        return kit.array.number(values[self.nullity - len(self.values) :])

    def along(self, vector: np.ndarray, kit: Kit) -> tuple[np.ndarray, np.ndarray]:
        """The eigenvalues, and the vector's coordinates along them, in the numbers of a kit."""
        number, constant = kit.array.number, len(vector) - len(self.order)
        own = vector[self.varying]
        if self.is_rounded(kit) and (found := self._in_floats(own)) is not None:
            values = self.values[constant:]
        elif len(vector) > MAX_PRECISE_SIZE:
            raise AccuracyError(
                f"The eigenvalues of this matrix span up to {self.basis.decades:.0f} decades, and "
                "floats do not fix the signal along its eigenvectors. Give the features like "
                "units, or give Covariance.diagonal the eigenvalues and the signal along them."
            )
        else:
            values, found = self._in_digits(own, kit.digits)
        values = np.append(np.zeros(self.nullity), values[self.nullity - constant :])
        return number(values), np.append(number(vector[~self.varying]), number(found))

    def _in_floats(self, vector: np.ndarray) -> np.ndarray | None:
        """The coordinates, unless a second decomposition shows that rounding has moved them."""
        found = self.basis.along(vector)
        if self.basis.decades > _SAFE_DECADES:
            weights = np.geomspace(self.values[self.nullity], self.values[-1], MAX_DECADES)
            ours = _ridge_sums(self.basis, found, weights)
            theirs = _ridge_sums(self.second, self.second.along(vector[self._shuffle]), weights)
            if np.any(abs(ours - theirs) > _AGREEMENT * ours):
                return None
        return found[self.order]

    @cached_property
    def second(self) -> Basis:
        """The decomposition with the features in another order, and so with other roundings."""
        entries = self.basis.matrix.entries[np.ix_(self._shuffle, self._shuffle)]
        return eigenbasis(Matrix(entries), self.rounding)

    @property
    def _shuffle(self) -> np.ndarray:
        return np.r_[1 : len(self.order) : 2, 0 : len(self.order) : 2]

    def is_rounded(self, kit: Kit) -> bool:
        """Whether a kit gets the numbers of floats: a matrix may be too large for many digits."""
        return kit.dtype is float or len(self.values) > MAX_PRECISE_SIZE

    def _in_digits(self, vector: np.ndarray, digits: int) -> tuple[np.ndarray, np.ndarray]:
        key, largest = tuple(vector.tolist()), self.values[-1]
        if self._precise.get(key, (0,))[0] < digits:
            decades = math.ceil(math.log10(largest / self.values[self.nullity]))
            working = digits + 2 * decades + _GUARD_DIGITS
            found = _decomposed(self.basis.matrix.entries, vector, largest, working)
            self._precise = {key: (digits + _GUARD_DIGITS - 5, *found)}
        _, values, along = self._precise[key]
        return values[self.order], along[self.order]


def _ridge_sums(basis: Basis, coordinates: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """What ridges of some weights see of a signal: the sums of c² tᵏ/(t + weight)², for k ≤ 2."""
    t = basis.values * basis.real
    return np.array([t**k / (t + weights[:, None]) ** 2 @ coordinates**2 for k in range(3)])


def _varying(floats: np.ndarray, rounding: float) -> np.ndarray:
    """Which features have a positive variance. It refuses entries that no covariance has."""
    variances = floats.diagonal()
    varying = variances > 0
    if not varying.any() or np.any(abs(floats[~varying]) > rounding * variances.max()):
        raise _indefinite("a variance is negative, or is 0 beside a covariance that is not")
    if math.log10(variances.max()) - math.log10(least := variances[varying].min()) > MAX_DECADES:
        raise InvalidInput(
            f"The variances in a matrix may span {MAX_DECADES} decades, and these run from "
            f"{least:.3g} to {variances.max():.3g}. Drop the features that are constant, or "
            "change the units."
        )
    deviations = np.sqrt(np.where(varying, variances, variances.max()))
    gaps = abs(floats - floats.T) / deviations / deviations[:, None]
    i, j = np.unravel_index(gaps.argmax(), gaps.shape)
    if gaps[i, j] > max(_ASYMMETRY, rounding):
        raise InvalidInput(
            f"A covariance matrix is symmetric, and this one has {floats[i, j]:.8g} at [{i}, {j}] "
            f"but {floats[j, i]:.8g} at [{j}, {i}]. If that is rounding, give (C + C.T)/2."
        )
    return varying


def _indefinite(cause: str) -> InvalidInput:
    return InvalidInput(
        f"This matrix is no covariance: {cause}. Check its entries, or clip its eigenvalues at 0. "
        "If it was computed in float32, give it in that type, whose rounding is then allowed for."
    )


def _decomposed(
    matrix: np.ndarray, vector: np.ndarray, largest: float, digits: int
) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues and coordinates in mpmath. Its `eigsy` would spend its time on all vectors."""
    kit, inside = multi(digits), np.frompyfunc(raw, 1, 1)
    context, outside = kit.context, np.frompyfunc(lambda z: kit.number(real(arf(z))), 1, 1)
    with precision(context.prec):
        entries = inside(kit.number(matrix))
        parts = _tridiagonal((entries + entries.T) / 2, inside(kit.number(vector)))
        diagonal, beside, turned = map(outside, parts)
    shift = kit.number(float(largest))  # the iteration stops slowly at an eigenvalue of 0
    values, row = list(diagonal + shift), context.matrix([list(turned)])
    tridiag_eigen(context, values, [*beside, 0], row)
    return np.array(values, object) - shift, np.array(list(row), object)


def _tridiagonal(a: np.ndarray, vector: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Householder's reflections: the diagonal, the entries beside it, and the reflected vector."""
    for k in range(1, len(a) - 1):
        STEPS.advance()
        normal = a[k:, k - 1].copy()
        if square := normal @ normal:
            length = arf(arb(square).sqrt().mid().man_exp()) * (-1 if normal[0] < 0 else 1)
            normal[0] += length
            scale = 1 / (length * normal[0])
            image = (a[k:, k:] @ normal) * scale
            change = np.outer(normal, image - normal * (scale * (normal @ image) / 2))
            a[k:, k:] -= change + change.T
            a[k, k - 1] = -length
            vector[k:] -= normal * (scale * (normal @ vector[k:]))
    return a.diagonal(), a.diagonal(-1), vector
