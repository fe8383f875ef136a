"""`fit` against cvxpy's default solver, at √(NP) = 250."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np

import hdsym as hd

SHAPES = (354, 177), (250, 250), (177, 354)
DRAWS = 3


def _ratio(N: int, P: int, loss: Any, penalty: Any, model: Callable[[Any, Any], Any]) -> float:
    """cvxpy's time over ours. Both include building the problem, and neither the first call."""
    rng, ratios = np.random.default_rng(), []
    for _ in range(1 + DRAWS):
        X = rng.normal(size=(N, P)) / np.sqrt(P)
        y = X @ rng.laplace(size=P) + rng.laplace(size=N)
        start = time.process_time()
        ours = hd.fit(X, y, loss=loss, penalty=penalty).objective
        middle = time.process_time()
        s = cp.Variable(P)
        theirs = cp.Problem(cp.Minimize(model(y - X @ s, s))).solve()
        ratios.append((time.process_time() - middle) / (middle - start))
        # OSQP, the default for a quadratic program, promises 1e-5 at best.
        if not -1e-4 < (ours - theirs) / theirs < 1e-6:
            raise AssertionError(f"fit reached {ours}, and cvxpy {theirs}")
    return float(np.median(ratios[1:]))


def rows() -> list[tuple[str, str, str, float]]:
    """The work, the baseline, the goal, and how many times faster `fit` is."""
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
    return [
        (
            f"`fit`, {name}, N = {N}, P = {P}",
            "cvxpy's default solver",
            "5 times faster",
            _ratio(N, P, loss, penalty, model),
        )
        for name, loss, penalty, model in cases
        for N, P in SHAPES
        if penalty is not None or N > P
    ]
