"""Two classifiers, beside the equations that their papers derive by hand."""

from __future__ import annotations

from collections.abc import Iterator
from math import erfc, exp, pi, sqrt
from typing import Any

import numpy as np
from scipy.optimize import root
from scipy.special import expit, roots_hermitenorm

import hdsym as hd
from benchmarks.general import POINTS, at_a_point, in_a_sweep
from benchmarks.quadrature import integral
from benchmarks.timing import Row, close

NODES, WEIGHTS = roots_hermitenorm(100)
WEIGHTS = WEIGHTS / WEIGHTS.sum()
RIDGE = 1.0
AGREE = close(1e-9)  # neither baseline bounds its error


def logistic(alpha: float) -> float:
    """The inflation of Sur and Candès for a signal of variance 1, on a Hermite grid."""
    truth = NODES[:, None]
    weights = 2 * expit(truth) * WEIGHTS[:, None] * WEIGHTS

    def residuals(unknowns: Any) -> tuple[float, float, float]:
        inflation, width, step = unknowns.tolist()
        field = margin = inflation * truth + width * NODES
        for _ in range(50):
            miss = expit(-margin)
            slope = 1 + step * miss * (1 - miss)
            change = (margin - step * miss - field) / slope
            margin = margin - change
            if np.abs(change).max() < 1e-11:
                break
        return (
            (weights * miss * truth).sum(),
            alpha * step**2 * (weights * miss**2).sum() - width**2,
            alpha * (1 - (weights / slope).sum()) - 1,
        )

    return root(residuals, [1.2, 1.1, 1], tol=1e-11).x[0]


def hinge(alpha: float) -> float:
    """The overlap of a support-vector machine under a sign teacher, by undamped iteration."""

    def update(m: float, q: float, v: float) -> tuple[float, float, float]:
        r, rest = sqrt(q), sqrt(1 - m * m / q)
        low, high, tilt = (1 - v) / r, 1 / r, m / r / rest

        def label(z: float) -> float:
            return erfc(-tilt * z / sqrt(2)) * exp(-z * z / 2) / sqrt(2 * pi)

        def slope(z: float) -> float:
            return exp(-z * z / (2 * rest * rest)) / (pi * rest)

        pulled = integral(lambda z: slope(z) * (1 - r * z) / v, low, high)
        squared = integral(lambda z: label(z) * ((1 - r * z) / v) ** 2, low, high)
        m_hat = alpha * (integral(slope, -12, low) + pulled)
        q_hat = alpha * (integral(label, -12, low) + squared)
        v = 1 / (RIDGE + alpha * integral(label, low, high) / v)
        return m_hat * v, (m_hat**2 + q_hat) * v * v, v

    state = 0.5, 0.6, 1.0
    for _ in range(10_000):
        before, state = state, update(*state)
        if abs(state[0] - before[0]) < 1e-12:
            return state[0]
    raise ArithmeticError("the iteration did not converge")


def rows() -> Iterator[Row]:
    def likelihood(alpha: Any) -> Any:
        return hd.GLM(alpha, hd.Logit(), hd.Gaussian()).solve("log(1 + exp(-y*x))").inflation

    def machine(alpha: Any) -> Any:
        model = hd.GLM(alpha, hd.Sign(), hd.Gaussian())
        return model.solve("max(0, 1 - y*x)", hd.Quadratic(RIDGE)).overlap

    for work, baseline, sides, goals in (
        (
            "logistic maximum likelihood",
            "a Hermite grid inside root",
            (6, 12, likelihood, logistic),
            (2, 5),
        ),
        ("the hinge under a sign", "quad inside a loop", (1, 3, machine, hinge), (4, 20)),
    ):
        yield at_a_point(*sides, batch=1, agree=AGREE).faster(work, baseline, goals[0])
        sweep = in_a_sweep(*sides, rounds=2, agree=AGREE)
        yield sweep.faster(f"the same, at {POINTS} α", baseline, goals[1])
