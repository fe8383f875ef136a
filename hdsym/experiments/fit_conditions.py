"""The optimality conditions of (1), and the linear algebra of a Newton step on them.

With r the residuals, s minimises (1) if and only if, for some u and v,

    X s + r = y,    Xᵀu = v,    u ∈ ∂ρ(r),    v ∈ ∂σ(s).

The same conditions describe the dual problem, so both are held in one form. Of two vectors z and
w, each pair (z_i, w_i) lies on a rising curve, and with the last n entries of z called x,

    z = (shift + A x, x),    Aᵀ w[:m] + w[m:] = target.

If N ≥ P, z = (r, s) and w = (u, v). Otherwise z = (v, u) and w = (s, r). So n = min(N, P).
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cache
from types import ModuleType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hdsym.experiments.fit_terms import Array, Terms
from hdsym.symbolic.precision import released
from hdsym.symbolic.progress import STEPS

TOLERANCE = 1e-10  # the relative miss of the conditions that fit promises
TINY = 1e-300  # added to a divisor that may be 0
_BLOCK = 1024  # rows of A copied at a time
_FEW_WEIGHTS = 4  # a quadratic gives one for each scale of the columns, and an intercept another

Columns = NDArray[np.intp] | slice


class Point(NamedTuple):
    """Pairs (z, w) on their curves, and the slopes dw/dz there, from 0 to ∞."""

    z: Array
    w: Array
    slope: Array


@cache
def _blas() -> ModuleType:
    from scipy.linalg import blas  # `import hdsym` loads no scipy

    return blas


def norm(vector: Array) -> float:
    return np.float64(math.sqrt(vector @ vector))  # unlike a float, it can be divided by 0


def typical(values: Array) -> float:
    """The median size of the non-zero entries, which no outlier moves; 0 if there are none."""
    sizes = np.sort(np.abs(values[values != 0]))
    return float(sizes[sizes.size // 2]) if sizes.size else 0.0


class Conditions:
    """The conditions for one data set, in units of s that give the columns lengths near 1.

    `y_size` is the rough size of the residuals at s = 0, or 0 if nothing tells it.
    """

    def __init__(self, X: Array, y: Array, loss: Terms, penalty: Terms, y_size: float) -> None:
        N, P = X.shape
        self.y, self.loss, self.penalty = y, loss, penalty
        self.dual = N < P
        self.kinked = loss.kinked or penalty.kinked
        self.m, self.n = max(N, P), min(N, P)
        lengths = np.sqrt(np.einsum("ij,ij->j", X, X))
        lengths[lengths == 0] = typical(lengths) or 1.0
        self.scale = np.exp2(np.round(np.log2(lengths)))  # a power of 2 leaves a kink exact
        self.lengths = lengths / self.scale
        first, last = slice(self.m), slice(self.m, None)
        if self.dual:
            self.A = np.divide(X.T, self.scale[:, None], order="C")
            self.shift, self.target = np.zeros(P), y
            self.rows, self.columns = last, first
        else:
            self.A = np.divide(X, -self.scale, order="C")
            self.shift, self.target = y, np.zeros(P)
            self.rows, self.columns = first, last
        self.X = self.A.T if self.dual else self.A  # up to its sign
        self.row_lengths = np.sqrt(np.einsum("ij,ij->i", self.X, self.X))
        self.y_size = y_size
        # Without a cap, huge coefficients that cancel would excuse any miss.
        self.most_terms = 1e8 * np.abs(y).max() or np.inf
        self.first_step = self._first_step()
        # For `_known_product`: the kind of each row, one row of each kind, and their products.
        self._kinds = self._firsts = np.empty(0, np.intp)
        self._products = np.empty((0, self.n**2))

    def _first_step(self) -> float:
        """A ratio z/w of the right order: the size of the data over the slopes that they meet."""
        size = 1.0101 * self.y_size or 1.0101  # off the round numbers where kinks lie
        for terms, scale in (self.loss, 1.0), (self.penalty, typical(self.scale)):
            for reach in size / scale, 1e3 * size / scale, 1e9 * size / scale:
                slope = terms.typical_slope(reach) / scale
                if 0 < slope < np.inf:
                    return float(slope / size if self.dual else size / slope)
        return 1.0

    def orient(self, z: Array, w: Array) -> tuple[Array, Array]:
        """From (z, w) to (positions, slopes) of the loss and penalty, and back."""
        return (w, z) if self.dual else (z, w)

    def start(self) -> tuple[Array, Array]:
        """s = 0 and u = 0, which meet the linear conditions."""
        position = np.zeros(self.m + self.n)
        position[self.rows] = self.y
        return self.orient(position, np.zeros_like(position))

    def times(self, vector: Array, transpose: bool = False) -> Array:
        """A or Aᵀ times a vector, by the BLAS that factorises: numpy's has rival threads."""
        return _blas().dgemv(1.0, self.A.T, vector, trans=not transpose)

    def lift(self, x: Array) -> Array:
        return np.concatenate([self.times(x), x])

    def lower(self, w: Array) -> Array:
        """The transpose of `lift`."""
        return self.times(w[: self.m], transpose=True) + w[self.m :]

    def project(self, z: Array, w: Array, step: Array | float) -> Point:
        """The point of the curves with the same z + step·w: one proximal map of each function."""
        position, slope = self.orient(z, w)
        t = np.full_like(z, 1 / step if self.dual else step)
        y = position + t * slope
        parts = np.empty((4, y.size))
        self.loss.split(y[self.rows], t[self.rows], parts[:, self.rows])
        self.penalty.split(
            y[self.columns] / self.scale, t[self.columns] / self.scale**2, parts[:, self.columns]
        )
        parts[:2, self.columns] *= self.scale
        P, R, dP, dR = parts
        dz, dw = self.orient(dP, dR / t)
        return Point(*self.orient(P, R / t), dw / dz)

    def misses(self, z: Array, w: Array) -> tuple[Array, Array]:
        """By how much the two linear conditions fail."""
        return self.shift + self.times(z[self.m :]) - z[: self.m], self.target - self.lower(w)

    def sizes(self, z: Array, w: Array) -> tuple[Array, float]:
        """What the misses of X s + r = y, and of Xᵀu = v, are measured against."""
        position, slope = self.orient(z, w)
        r = np.abs(position[self.rows])
        terms = np.minimum(self.row_lengths * norm(position[self.columns]), self.most_terms)
        terms += np.abs(self.y)
        floor = typical(r) + 1e-4 * (self.y_size or 1e-12)
        return r + 1e-4 * terms + floor, norm(slope[self.rows])

    def step(self, z: Array, w: Array) -> float:
        """The step at which a projection spoils both linear conditions alike."""
        primal, dual = self.sizes(z, w)
        if not 0 < dual < np.inf:
            return self.first_step
        ratio = typical(primal) * self.y.size**0.5 / dual
        return 1 / ratio if self.dual else ratio

    def balance(self, z: Array, w: Array) -> Array:
        """Factors on the step of each pair, for when the penalty has other units than the loss."""
        position, slope = self.orient(z, w)
        ratio = norm(position[self.columns]) / norm(slope[self.columns])
        ratio = ratio * self.step(z, w) if self.dual else ratio / self.step(z, w)
        factors = np.ones_like(z)
        if 1e3 < ratio < np.inf:
            factors[self.columns] = min(ratio, 1e12) ** (-1 if self.dual else 1)
        return factors

    def error(self, point: Point, misses: tuple[Array, Array]) -> float:
        """The largest relative miss."""
        primal_miss, dual_miss = self.orient(*misses)
        primal_size, dual_size = self.sizes(point.z, point.w)
        primal = (np.abs(primal_miss) / primal_size).max()
        dual = (np.abs(dual_miss) / self.lengths).max() / (dual_size + TINY)
        return float(max(primal, dual)) if primal + dual < np.inf else np.inf

    def at_rest(self, z: Array, w: Array) -> Point | None:
        """The solution with u = v = 0, if every term is at its own minimum, as in a perfect fit.

        `error` cannot see that one: u is then all rounding, and has no size to compare with.
        """
        position = self.orient(z, w)[0]
        point = self.project(*self.orient(position, np.zeros_like(z)), self.first_step)
        margin = TOLERANCE / 2 * self.sizes(point.z, point.w)[0]
        if not (np.abs(self.orient(*self.misses(point.z, point.w))[0]) <= margin).all():
            return None
        position = self.orient(point.z, point.w)[0]
        room = np.full_like(z, margin.min())
        room[self.rows] = margin
        for side in 1, -1:
            moved = self.orient(position + side * room, np.zeros_like(z))
            slope = self.orient(*self.project(*moved, self.first_step)[:2])[1]
            if not (side * slope >= 0).all():
                return None
        return point

    def _known_product(self, weight: Array) -> Array | None:
        """The lower triangle of Aᵀ diag(weight) A, if the weights are few, as a quadratic's are.

        The rows that share a weight are the same at each step, and are multiplied only once.
        """
        if not np.array_equal(weight[self._firsts][self._kinds], weight):
            if not weight.min() > 0 or len(np.unique(weight)) > _FEW_WEIGHTS:
                return None
            _, self._firsts, self._kinds = np.unique(weight, return_index=True, return_inverse=True)
            self._products = np.empty((len(self._firsts), self.n**2))
            for kind, row in enumerate(self._products):
                row[:] = _product(self.A, 1.0 * (self._kinds == kind), slice(None)).T.ravel()
        total = _blas().dgemv(1.0, self._products.T, weight[self._firsts])
        return total.reshape(self.n, self.n).T

    def solve(self, weight: Array, right: Array) -> Array:
        """Solve (Aᵀ diag(weight[:m]) A + diag(weight[m:])) x = right.

        Rows of weight 0 cost nothing, and nor do entries of x that a weight of ∞ holds at 0.
        """
        from scipy.linalg import lapack

        x, free = np.zeros(self.n), np.flatnonzero(weight[self.m :] < np.inf)
        STEPS.advance()
        product = self._known_product(weight[: self.m])
        while free.size:
            own = weight[self.m :][free]
            triangle, lower = factor(self.A, weight[: self.m], own, free, product)
            if not lower:
                lost = triangle.diagonal() ** 2 <= 1e-27 * np.einsum("ij,ij->j", triangle, triangle)
                if (lost := lost & (weight[self.m :][free] == 0)).any():
                    free = free[~lost]  # a dependent column would move by rounding ÷ rounding
                    continue
            x[free] = lapack.dpotrs(triangle, right[free], lower=lower)[0]
            break
        return x


def _blocks(A: Array, weight: Array, free: Columns) -> Iterator[Array]:
    """Some columns of the rows of A that have a weight, times its root."""
    rows = np.flatnonzero(weight)
    for first in range(0, rows.size, _BLOCK):
        chunk = rows[first : first + _BLOCK]
        block = A[chunk] if isinstance(free, slice) else A[chunk].take(free, axis=1)
        block *= np.sqrt(weight[chunk])[:, None]
        yield block


@released()
def _product(A: Array, weight: Array, free: Columns) -> Array:
    """The lower triangle of Bᵀ diag(weight) B, where B has the `free` columns of A."""
    matrix = np.zeros((A[0, free].size,) * 2).T
    for block in _blocks(A, weight, free):
        matrix = _blas().dsyrk(1.0, block.T, 1.0, matrix, lower=True, overwrite_c=True)
    return matrix


def factor(
    A: Array, weight: Array, own: Array, free: NDArray[np.intp], product: Array | None = None
) -> tuple[Array, bool]:
    """A triangular factor of Bᵀ diag(weight) B + diag(own), where B has the `free` columns of A.

    With it comes whether it is Cholesky's (lower) or QR's (upper). `product` is the lower triangle
    of Aᵀ diag(weight) A, if that is known.
    """
    from scipy.linalg import lapack

    columns: Columns = free if free.size < A.shape[1] else slice(None)
    if product is None:
        matrix = _product(A, weight, columns)
    else:
        matrix = np.array(product.T[columns][:, columns].T, order="F")
    diagonal = matrix.diagonal() + own
    np.fill_diagonal(matrix, diagonal)
    with released():
        matrix, failed = lapack.dpotrf(matrix, lower=True, clean=False, overwrite_a=True)
        if not failed and (matrix.diagonal() ** 2 > 1e-10 * diagonal).all():
            return matrix, True
        matrix[:] = 0  # the product has lost too many digits; QR never forms it
        np.fill_diagonal(matrix, np.sqrt(own))
        for block in _blocks(A, weight, columns):
            matrix = lapack.dtpqrt(0, min(32, free.size), matrix, block, 1, 1)[0]
    return matrix, False
