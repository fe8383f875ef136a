"""Each row of docs/units.md, against scikit-learn's own estimators."""

from math import sqrt
from pathlib import Path

import numpy as np
import pytest
from sklearn import linear_model as sk

import hdsym as hd

N, P, a, r, tau, w, l1, l2 = 240, 120, 0.02, 0.4, 0.3, 0.8, 0.5, 0.7
NOISE, SIGNAL = hd.Laplace(0.7), hd.BernoulliGaussian(density=0.3, variance=2)
PAGE = (Path(__file__).parents[1] / "docs/units.md").read_text(encoding="utf-8")

# The estimator, the loss, the penalty, and the cell that the page must hold.
ROWS = [
    (sk.LinearRegression(), hd.Quadratic(), None, "LinearRegression()"),
    (sk.Ridge(150), hd.Quadratic(), hd.Quadratic(150 / P), "Quadratic(a/P)"),
    (sk.Lasso(a), hd.Quadratic(), hd.Absolute(a * N / sqrt(P)), "Absolute(a*N/sqrt(P))"),
    (
        sk.ElasticNet(0.15, l1_ratio=r),
        hd.Quadratic(),
        hd.ElasticNet(l1=0.15 * r * N / sqrt(P), l2=0.15 * (1 - r) * N / P),
        "ElasticNet(l1=a*r*N/sqrt(P), l2=a*(1-r)*N/P)",
    ),
    (
        sk.QuantileRegressor(quantile=tau, alpha=a),
        hd.Pinball(tau),
        hd.Absolute(a * N / sqrt(P)),
        "QuantileRegressor(quantile=tau, alpha=a)",
    ),
    (sk.Ridge(w * P), hd.Quadratic(), hd.Quadratic(w), "Ridge(w*P)"),
    (sk.Lasso(w * sqrt(P) / N), hd.Quadratic(), hd.Absolute(w), "Lasso(w*sqrt(P)/N)"),
    (
        sk.ElasticNet((l1 * sqrt(P) + l2 * P) / N, l1_ratio=l1 / (l1 + l2 * sqrt(P))),
        hd.Quadratic(),
        hd.ElasticNet(l1, l2),
        "ElasticNet((l1*sqrt(P) + l2*P)/N, l1_ratio=l1/(l1 + l2*sqrt(P)))",
    ),
    (
        sk.QuantileRegressor(quantile=tau, alpha=w * sqrt(P) / N),
        hd.Pinball(tau),
        hd.Absolute(w),
        "QuantileRegressor(quantile=tau, alpha=w*sqrt(P)/N)",
    ),
    (
        sk.QuantileRegressor(quantile=0.5, alpha=w * sqrt(P) / (2 * N)),
        hd.Absolute(),
        hd.Absolute(w),
        "QuantileRegressor(quantile=0.5, alpha=w*sqrt(P)/(2*N))",
    ),
]


def data(seed, variance=1):
    rng = np.random.default_rng(seed)
    beta = rng.normal(size=P) * (rng.permutation(P) < 0.3 * P)
    beta *= sqrt(0.6 / variance) / np.linalg.norm(beta)
    Z = rng.normal(size=(N, P)) * sqrt(variance)
    return Z, beta, Z @ beta + rng.laplace(0, 0.7, N)


def agree(samples, theory):
    error = np.std(samples, ddof=1) / sqrt(len(samples))
    return error < 0.05 * theory and abs(np.mean(samples) - theory) < 3 * error + theory / P


@pytest.mark.parametrize(("estimator", "loss", "penalty", "cell"), ROWS, ids=[x[3] for x in ROWS])
def test_a_row_predicts_the_estimator(estimator, loss, penalty, cell):
    assert f"`{cell}`" in PAGE
    estimator.set_params(fit_intercept=False)
    if "tol" in estimator.get_params():
        estimator.set_params(tol=1e-10)
    theory = hd.Problem(alpha=N / P, noise=NOISE, signal=SIGNAL).solve(loss=loss, penalty=penalty)
    errors, residuals = [], []
    for seed in range(30 if isinstance(estimator, sk.QuantileRegressor) else 60):
        Z, beta, y = data(seed)
        coef = estimator.fit(Z, y).coef_
        errors.append(np.sum((coef - beta) ** 2))
        residuals.append(np.mean((y - Z @ coef) ** 2))
    assert agree(errors, theory.q_s)
    assert agree(residuals, theory.train_error)
    # Sampling could hide a wrong factor. The coefficients cannot.
    assert hd.fit(Z / sqrt(P), y, loss, penalty).coef == pytest.approx(coef * sqrt(P), abs=1e-5)


@pytest.mark.parametrize("v", [25, 1 / N, 1 / P])
def test_columns_of_another_variance(v):
    weight = 0.03 * sqrt(v)
    theory = hd.Problem(alpha=N / P, noise=NOISE, signal=SIGNAL).solve(
        loss=hd.Quadratic(), penalty=hd.Absolute(weight * N / sqrt(P * v))
    )
    errors, fresh, rng = [], [], np.random.default_rng(99)
    for seed in range(60):
        Z, beta, y = data(seed, v)
        miss = sk.Lasso(weight, fit_intercept=False).fit(Z, y).coef_ - beta
        errors.append(v * miss @ miss)
        fresh.append(np.mean((rng.normal(0, sqrt(v), (N, P)) @ miss + rng.laplace(0, 0.7, N)) ** 2))
    assert agree(errors, theory.q_s)
    assert agree(fresh, theory.gen_error)
