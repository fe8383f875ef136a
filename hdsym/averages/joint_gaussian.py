"""Correlated Gaussian variables."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import sympy as sp

from hdsym.errors import InvalidInput
from hdsym.numeric.inputs import REAL, Frozen, exact, read

MAX_SIZE = 12  # variables; a covariance with symbols has 2ⁿ minors to keep track of


class JointGaussian(Frozen):
    """Correlated Gaussian variables, to average over.

    Parameters
    ----------
    covariance : square table of numbers or expressions
        Symmetric and positive semidefinite. It may be singular.
    mean : list of numbers or expressions, optional
        Zero by default.

    Raises
    ------
    InvalidInput
        If the table is no covariance.

    Examples
    --------
    >>> pair = hd.JointGaussian([[1, "rho"], ["rho", 1]])
    >>> hd.Average("u*v", {("u", "v"): pair}).doit()
    rho
    """

    covariance: tuple[tuple[sp.Expr, ...], ...]
    mean: tuple[sp.Expr, ...]

    def __init__(self, covariance: Any, mean: Any = None) -> None:
        rows = tuple(
            _entries(row, "Each row of covariance") for row in _listed(covariance, "covariance")
        )
        size = len(rows)
        if not 0 < size <= MAX_SIZE or any(len(row) != size for row in rows):
            raise InvalidInput(f"covariance must be a square table of 1 to {MAX_SIZE} rows.")
        if isinstance(mean, sp.MatrixBase):
            mean = list(mean)
        mean = (sp.S.Zero,) * size if mean is None else _entries(mean, "mean")
        if len(mean) != size:
            raise InvalidInput(f"mean has {len(mean)} entries, and covariance {size} rows.")
        for i, j in combinations(range(size), 2):
            if sp.expand(rows[i][j] - rows[j][i]) != 0:
                raise InvalidInput(
                    f"covariance is not symmetric: it has {rows[i][j]} at [{i}][{j}], and "
                    f"{rows[j][i]} at [{j}][{i}]."
                )
        symbolic = [e for row in (*rows, mean) for e in row if e.free_symbols]
        conditions = _semidefinite(sp.Matrix(rows))
        vars(self).update(_given={"covariance": rows, "mean": mean}, _free=symbolic + conditions)

    def __repr__(self) -> str:
        mean = f", mean={list(self.mean)}" if any(self.mean) else ""
        return f"JointGaussian({list(map(list, self.covariance))}{mean})"

    def _latex(self, printer: Any) -> str:
        mean = printer._print(sp.Matrix(self.mean)) if any(self.mean) else "0"
        return rf"\mathcal{{N}}\left({mean}, {printer._print(sp.Matrix(self.covariance))}\right)"

    def _repr_latex_(self) -> str:
        return f"${sp.latex(self)}$"


def _listed(items: Any, name: str) -> Sequence:
    if isinstance(items, np.ndarray):
        items = list(items) if items.ndim else None
    elif isinstance(items, sp.MatrixBase):
        items = items.tolist()
    if not isinstance(items, list | tuple | sp.Tuple):
        raise InvalidInput(f"{name} must be a list, as in JointGaussian([[1, 0.5], [0.5, 1]]).")
    return items


def _entries(items: Any, name: str) -> tuple[sp.Expr, ...]:
    values = [read(item, "Each entry", REAL, []) for item in _listed(items, name)]
    if any(isinstance(value, np.ndarray) for value in values):
        raise InvalidInput(f"{name} holds an array. Put a symbol there, and sweep it in evaluate.")
    return tuple(map(exact, values))


def _semidefinite(matrix: sp.Matrix) -> list[sp.Rel]:
    """The conditions on the symbols under which no combination has a negative variance.

    The eigenvalues of a symmetric matrix are all ≥ 0 just if the coefficients of det(t + matrix)
    are. Those of small blocks are added, since they give the shortest conditions.
    """
    pairs = combinations(range(matrix.rows), 2)
    gaps = [*matrix.diagonal(), *(matrix.extract(pair, pair).det() for pair in pairs)]
    gaps += (-matrix).charpoly(simplify=sp.expand).all_coeffs()[3:]
    conditions = [sp.Ge(sp.expand(gap), 0) for gap in gaps]
    if sp.false in conditions:
        raise InvalidInput(
            f"{matrix.tolist()} is no covariance: it gives some combination a negative variance. "
            "If it is singular but for rounding, give its entries exactly."
        )
    return list(dict.fromkeys(c for c in conditions if c is not sp.true))
