"""A joint Gaussian law, and what can be done to it: extend, condition and tilt."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import sympy as sp

from hdsym.errors import NoClosedForm
from hdsym.symbolic.algebra import tidy
from hdsym.symbolic.gaussian.domain import Domain

Vector = tuple[sp.Expr, ...]
Matrix = tuple[Vector, ...]


class Undefined(NoClosedForm):
    """The average diverges, or has no meaning, at these values of the parameters."""


def dot(first: Sequence[sp.Expr], second: Sequence[sp.Expr]) -> sp.Expr:
    return tidy(sp.Add(*(a * b for a, b in zip(first, second, strict=True))))


def _product(first: Matrix, second: Matrix) -> Matrix:
    return tuple(tuple(dot(row, column) for column in zip(*second, strict=True)) for row in first)


def _plus_identity(matrix: Matrix, times: sp.Expr) -> Matrix:
    return tuple(
        tuple(entry + times if i == j else entry for j, entry in enumerate(row))
        for i, row in enumerate(matrix)
    )


@lru_cache(maxsize=1024)
def invariants(matrix: Matrix) -> tuple[Vector, Matrix]:
    """The sums of principal minors, from the trace to the determinant, and the adjugate.

    This is the method of Faddeev and LeVerrier. Real eigenvalues are positive if the sums are.
    """
    sums: list[sp.Expr] = []
    step = adjugate = _plus_identity(((sp.S.Zero,) * len(matrix),) * len(matrix), sp.S.One)
    for k in range(1, len(matrix) + 1):
        adjugate, product = step, _product(matrix, step)
        sums.append(tidy(sp.Add(*(row[i] for i, row in enumerate(product))) / k))
        step = _plus_identity(tuple(tuple(-entry for entry in row) for row in product), sums[-1])
    return tuple(sums), adjugate


@lru_cache(maxsize=4096)
def gradient(expr: sp.Expr, variables: Vector) -> Vector:
    return tuple(tidy(expr.diff(z)) if expr.has(z) else sp.S.Zero for z in variables)


class Joint(NamedTuple):
    """The law of the variables, which come first, and of further linear forms in them."""

    variables: Vector
    mean: Vector
    covariance: Matrix

    def mean_of(self, form: sp.Expr) -> sp.Expr:
        return tidy(form.xreplace(dict(zip(self.variables, self.mean, strict=False))))

    def covariances(self, form: sp.Expr) -> Vector:
        """The covariance of a linear form with each member."""
        slopes = gradient(form, self.variables)
        return tuple(dot(slopes, row[: len(slopes)]) for row in self.covariance)

    def between(self, first: sp.Expr, second: sp.Expr) -> sp.Expr:
        """The covariance of two linear forms."""
        slopes = gradient(first, self.variables)
        return dot(slopes, self.covariances(second)[: len(slopes)])

    def extended(self, form: sp.Expr, noise: int = 0) -> "Joint":
        """With one more member: a linear form plus independent noise of that variance."""
        column = self.covariances(form)
        rows = tuple((*row, entry) for row, entry in zip(self.covariance, column, strict=True))
        last = (*column, tidy(self.between(form, form) + noise))
        return Joint(self.variables, (*self.mean, self.mean_of(form)), (*rows, last))

    def given(self, index: int, value: sp.Expr = sp.S.Zero) -> "Joint":
        """The law where one member, of positive variance, has that value."""
        column = self.covariance[index]
        slopes = [tidy(entry / column[index]) for entry in column]
        gap = value - self.mean[index]
        return Joint(
            self.variables,
            tuple(tidy(m + slope * gap) for m, slope in zip(self.mean, slopes, strict=True)),
            tuple(
                tuple(tidy(entry - slope * c) for entry, c in zip(row, column, strict=True))
                for row, slope in zip(self.covariance, slopes, strict=True)
            ),
        )

    def only_variables(self) -> "Joint":
        n = len(self.variables)
        return Joint(self.variables, self.mean[:n], tuple(row[:n] for row in self.covariance[:n]))

    def density_at_zero(self, index: int, domain: Domain) -> sp.Expr:
        mean, variance = self.mean[index], self.covariance[index][index]
        bell = sp.exp(tidy(-(mean**2) / (2 * variance)))
        return bell / (sp.sqrt(2 * sp.pi) * domain.root(variance))

    def tilted(self, exponent: sp.Expr, domain: Domain) -> tuple[sp.Expr, "Joint"]:
        """Complete the square: ⟨exp(exponent)⟩, and the law that this factor weights.

        With A minus the exponent's Hessian, the covariance C becomes (1 + C A)⁻¹ C.
        """
        slopes = gradient(exponent, self.variables)
        curvature = tuple(gradient(-slope, self.variables) for slope in slopes)
        covariance, determinant = self.covariance, sp.S.One
        if any(entry != 0 for row in curvature for entry in row):
            if sp.Tuple(*curvature).has(sp.I):
                raise NoClosedForm("it has a sine or cosine of a square")
            sums, adjugate = invariants(_plus_identity(_product(covariance, curvature), sp.S.One))
            decays = all(-1 not in domain.signs(s) for s in invariants(curvature)[0])
            if not (decays or all(map(domain.is_positive, sums))):
                raise Undefined("an exponential in it grows as fast as the density falls")
            determinant = sums[-1]
            inverse = tuple(tuple(entry / determinant for entry in row) for row in adjugate)
            covariance = _product(inverse, covariance)
        pull = [self.mean_of(slope) for slope in slopes]
        shift = [dot(row, pull) for row in covariance]
        mean = tuple(tidy(m + s) for m, s in zip(self.mean, shift, strict=True))
        height = sp.exp(tidy(self.mean_of(exponent) + dot(pull, shift) / 2))
        return height / domain.root(determinant), Joint(self.variables, mean, covariance)
