"""`fit` against cvxpy's default solver, at √(NP) = 250."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import hdsym as hd
from benchmarks.timing import Race, Row, race, rng

SHAPES = (354, 177), (250, 250), (177, 354)


def _race(N: int, P: int, loss: Any, penalty: Any, model: Callable[[Any, Any], Any]) -> Race:
    """Both sides include building the problem."""
    import cvxpy as cp

    def draw() -> tuple:
        X = rng.normal(size=(N, P)) / np.sqrt(P)
        return X, X @ rng.laplace(size=P) + rng.laplace(size=N)

    def theirs(data: tuple) -> float:
        (X, y), s = data, cp.Variable(P)
        return cp.Problem(cp.Minimize(model(y - X @ s, s))).solve()

    return race(
        draw,
        lambda data: hd.fit(*data, loss=loss, penalty=penalty).objective,
        theirs,
        # OSQP, the default for a quadratic program, promises 1e-5 at best.
        lambda ours, reference: -1e-4 < (ours - reference) / reference < 1e-6,
        rounds=3,
    )


def rows() -> Iterator[Row]:
    import cvxpy as cp

    cases = [
        ("absolute loss", hd.Absolute(), None, lambda r, s: cp.norm1(r)),
        (
            "absolute loss and penalty",
            hd.Absolute(),
            hd.Absolute(),
            lambda r, s: cp.norm1(r) + cp.norm1(s),
        ),
        (
            "Huber with lasso",
            hd.Huber(1),
            hd.Absolute(),
            lambda r, s: cp.sum(cp.huber(r, 1)) / 2 + cp.norm1(s),
        ),
    ]
    for name, loss, penalty, model in cases:
        for N, P in SHAPES:
            if penalty is not None or N > P:
                times = _race(N, P, loss, penalty, model)
                yield times.faster(f"`fit`, {name}, {N} × {P}", "cvxpy's default solver", 5)
