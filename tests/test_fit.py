import dataclasses
import pickle
import tracemalloc
from fractions import Fraction

import cvxpy as cp
import mpmath
import numpy as np
import pandas as pd
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse
from sklearn import datasets, linear_model

import hdsym as hd
from hdsym.errors import AccuracyError, InvalidInput, NoSolution
from hdsym.experiments import fit_conditions, fit_solver, threads

INF = float("inf")


def draw(N, P, seed=0, noise=1.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(N, P)) / np.sqrt(P)
    return X, X @ rng.laplace(size=P) + noise * rng.laplace(size=N)


def log_cosh(e):
    return cp.sum(cp.logistic(2 * e) - e - np.log(2)), []


CATALOGUE = {
    "quadratic": (hd.Quadratic(0.7), lambda e: (0.35 * cp.sum_squares(e), [])),
    "absolute": (hd.Absolute(0.6), lambda e: (0.6 * cp.norm1(e), [])),
    "elastic": (
        hd.ElasticNet(l1=0.5, l2=0.2),
        lambda e: (0.5 * cp.norm1(e) + 0.1 * cp.sum_squares(e), []),
    ),
    "huber": (hd.Huber(0.8), lambda e: (cp.sum(cp.huber(e, 0.8)) / 2, [])),
    "pinball": (hd.Pinball(0.3), lambda e: (cp.sum(cp.maximum(0.3 * e, -0.7 * e)), [])),
    "epsilon": (hd.EpsilonInsensitive(0.2), lambda e: (cp.sum(cp.pos(cp.abs(e) - 0.2)), [])),
    "logcosh": (hd.LogCosh(), log_cosh),
    "power1.5": (hd.Power(1.5), lambda e: (cp.sum(cp.abs(e) ** 1.5) / 1.5, [])),
    "power3": (hd.Power(3), lambda e: (cp.sum(cp.abs(e) ** 3) / 3, [])),
    "box": (hd.Box(-1.5, 2), lambda e: (0, [e >= -1.5, e <= 2])),
    "positive": (hd.Box(0, INF), lambda e: (0, [e >= 0])),
    "zero": (hd.Box(0, 0), lambda e: (0, [e == 0])),
    "none": (None, lambda e: (0, [])),
}


@pytest.mark.parametrize("penalty", CATALOGUE)
@pytest.mark.parametrize("loss", list(CATALOGUE)[:-1])
def test_every_pair_reaches_cvxpys_objective(loss, penalty):
    (rho, cvx_rho), (sigma, cvx_sigma) = CATALOGUE[loss], CATALOGUE[penalty]
    for N, P in [(24, 12), (12, 24)][: 1 if sigma is None else 2]:
        X, y = draw(N, P)
        s = cp.Variable(P)
        (first, these), (second, those) = cvx_rho(y - X @ s), cvx_sigma(s)
        if these and cp.Problem(cp.Minimize(0), these + those).solve(solver=cp.CLARABEL) == INF:
            with pytest.raises(NoSolution, match="infeasible"):
                hd.fit(X, y, loss=rho, penalty=sigma)
            continue
        reference = cp.Problem(cp.Minimize(first + second), these + those)
        reference.solve(solver=cp.CLARABEL)
        result = hd.fit(X, y, loss=rho, penalty=sigma)
        assert result.objective == pytest.approx(reference.value, rel=1e-6, abs=1e-7)
        assert result.residual <= 1e-10
        s.value = result.coef
        assert reference.objective.value == pytest.approx(result.objective, rel=1e-9, abs=1e-9)
        assert all(np.max(constraint.violation()) < 1e-9 for constraint in these + those)


@pytest.fixture(scope="module")
def diabetes():
    X, y = datasets.load_diabetes(return_X_y=True)
    return X, y - y.mean()


def test_ridge_agrees_with_scikit_learn(diabetes):
    expected = linear_model.Ridge(0.3, fit_intercept=False).fit(*diabetes).coef_
    result = hd.fit(*diabetes, loss=hd.Quadratic(), penalty=hd.Quadratic(0.3))
    np.testing.assert_allclose(result.coef, expected, rtol=1e-10)


def test_lasso_agrees_with_scikit_learn_and_has_its_exact_zeros(diabetes):
    expected = linear_model.Lasso(0.2, fit_intercept=False, tol=1e-14).fit(*diabetes).coef_
    result = hd.fit(*diabetes, loss=hd.Quadratic(), penalty=hd.Absolute(0.2 * 442))
    assert (expected == 0).any()
    np.testing.assert_allclose(result.coef, expected, rtol=1e-9, atol=0)


@pytest.mark.parametrize("weight", [0, 0.002])
def test_quantile_regression_agrees_with_scikit_learn(diabetes, weight):
    model = linear_model.QuantileRegressor(quantile=0.8, alpha=weight, fit_intercept=False)
    penalty = hd.Absolute(weight * 442) if weight else None
    result = hd.fit(*diabetes, loss=hd.Pinball(0.8), penalty=penalty)
    np.testing.assert_allclose(result.coef, model.fit(*diabetes).coef_, rtol=1e-8, atol=0)


def test_raw_data_frame_with_an_intercept():
    X, y = datasets.load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    expected = linear_model.LinearRegression().fit(X, y)
    result = hd.fit(X.assign(one=True), y, loss="x^2")
    np.testing.assert_allclose(result.coef, [*expected.coef_, expected.intercept_], rtol=1e-9)


def test_basis_pursuit_recovers_a_sparse_signal_with_exact_zeros():
    for seed in range(5):
        X, _ = draw(60, 150, seed)
        signal = np.r_[np.arange(1.0, 9), np.zeros(142)]
        result = hd.fit(X, X @ signal, loss=hd.Box(0, 0), penalty="|x|")
        np.testing.assert_allclose(result.coef, signal, rtol=1e-10, atol=0)
        assert result.objective == pytest.approx(36, rel=1e-10)


def test_coefficients_lie_exactly_on_the_ends_of_a_box():
    X, y = draw(40, 20)
    expected = optimize.lsq_linear(3 * X, y, (-0.1, 0.3), method="bvls", tol=1e-14)
    coef = hd.fit(3 * X, y, loss="x^2", penalty=hd.Box(-0.1, 0.3)).coef
    np.testing.assert_allclose(coef, expected.x, rtol=1e-10)
    assert ((coef == 0.3) * 1 - (coef == -0.1) == expected.active_mask).all()


powers = st.integers(-6, 6).map(lambda k: 10.0**k)
shapes = st.sampled_from([(30, 10), (15, 15), (10, 30)])


@given(shapes, powers, powers, powers, st.integers(0, 99))
def test_a_change_of_units_changes_nothing_else(shape, a, b, c, seed):
    X, y = draw(*shape, seed)
    plain = hd.fit(X, y, loss=hd.Absolute(), penalty=hd.Absolute(0.25))
    scaled = hd.fit(a * X, b * y, loss=hd.Absolute(c), penalty=hd.Absolute(0.25 * a * c))
    np.testing.assert_allclose(scaled.coef * a / b, plain.coef, rtol=1e-8, atol=0)
    assert scaled.objective == pytest.approx(b * c * plain.objective, rel=1e-10)


@given(shapes, powers, powers, st.integers(0, 99))
def test_ridge_with_badly_scaled_columns_matches_many_digits(shape, unit, weight, seed):
    X, y = draw(*shape, seed)
    X, y = X * np.logspace(-4, 4, shape[1]), unit * y
    with mpmath.workdps(60):
        A, b = mpmath.matrix(X.tolist()), mpmath.matrix(y.tolist())
        exact = mpmath.lu_solve(A.T * A + weight * mpmath.eye(shape[1]), A.T * b)
        objective = (mpmath.norm(b - A * exact) ** 2 + weight * mpmath.norm(exact) ** 2) / 2
    result = hd.fit(X, y, loss=hd.Quadratic(), penalty=hd.Quadratic(weight))
    exact = np.array(exact, dtype=float).ravel()
    assert np.linalg.norm(result.coef - exact) <= 1e-8 * np.linalg.norm(exact)
    assert result.objective == pytest.approx(float(objective), rel=1e-9, abs=0)


@pytest.mark.parametrize("loss", ["|x|", hd.Huber(1), hd.LogCosh()], ids=str)
def test_the_size_of_an_outlier_does_not_matter(loss):
    X, y = draw(80, 10)
    near, far = y.copy(), y.copy()
    near[:5], far[:5] = 1e3, [1e6, 1e9, 1e12, 1e15, 1e18]
    np.testing.assert_allclose(hd.fit(X, far, loss).coef, hd.fit(X, near, loss).coef, rtol=1e-8)


@pytest.mark.parametrize("loss", ["x^2", "|x|", hd.Huber(0.1), hd.Pinball(0.9)], ids=str)
def test_correlated_columns_give_the_fit_of_their_orthogonal_basis(loss):
    t = np.linspace(0, 1, 101)
    X, y = np.vander(t, 11), np.sin(6 * t) + np.random.default_rng(0).normal(size=101)
    assert np.linalg.cond(X) > 1e7
    expected = hd.fit(np.linalg.qr(X)[0], y, loss).objective
    assert hd.fit(X, y, loss).objective == pytest.approx(expected, rel=1e-8)


def test_a_large_offset_goes_into_the_intercept():
    X, y = draw(61, 5)
    X[:, 0] = 1
    shifted = hd.fit(X, y + 1e8, loss="|x|").coef - [1e8, 0, 0, 0, 0]
    np.testing.assert_allclose(shifted, hd.fit(X, y, loss="|x|").coef, atol=1e-6)


@pytest.mark.parametrize("loss", ["x^2", "|x|", hd.Box(0, 0), hd.Power(4), hd.LogCosh()], ids=str)
@pytest.mark.parametrize("N", [10, 30])
def test_data_without_noise_are_fitted_exactly(loss, N):
    X, signal = draw(N, 10)[0], np.arange(1.0, 11)
    np.testing.assert_allclose(hd.fit(X, X @ signal, loss).coef, signal, rtol=1e-9)
    np.testing.assert_allclose(hd.fit(X, np.zeros(N), loss).coef, 0, atol=1e-15)


def test_typed_functions_with_domains_and_without_a_minimum():
    X, y = draw(30, 8)
    s = cp.Variable(8)
    for loss, penalty, objective in [
        ("exp(x) - x", "-log(x)", cp.sum(cp.exp(y - X @ s) - y + X @ s) - cp.sum(cp.log(s))),
        ("log(1 + exp(x))", "|x|/10", cp.sum(cp.logistic(y - X @ s)) + cp.norm1(s) / 10),
        ("log(1 + exp(x))", None, cp.sum(cp.logistic(y - X @ s))),
        ("|x|", "x*log(x)", cp.norm1(y - X @ s) - cp.sum(cp.entr(s))),
        ("x^2", "x", cp.sum_squares(y - X @ s) + cp.sum(s)),
    ]:
        expected = cp.Problem(cp.Minimize(objective)).solve(solver=cp.CLARABEL)
        assert hd.fit(X, y, loss, penalty).objective == pytest.approx(expected, rel=1e-6)


OUTLIERS = hd.Mixture([(0.9, hd.Gaussian()), (0.1, hd.Gaussian(variance=100))])


@pytest.mark.parametrize(
    ("alpha", "noise"), [(2, hd.Laplace()), (0.5, hd.Laplace()), (2, OUTLIERS)]
)
def test_the_optimal_pair_matches_a_search_on_its_values(alpha, noise):
    best = hd.Problem(alpha=alpha, noise=noise, signal=hd.Laplace()).optimal()
    X, y = draw(int(6 * alpha), 6)
    expected = optimize.minimize(
        lambda s: best.loss(y - X @ s).sum() + best.penalty(s).sum(), np.zeros(6)
    )
    result = hd.fit(X, y, best.loss, best.penalty)
    assert result.objective == pytest.approx(expected.fun, rel=1e-8)
    np.testing.assert_allclose(result.coef, expected.x, atol=1e-3)


def test_of_several_minimisers_one_is_returned():
    median = hd.fit(np.ones((4, 1)), [1, 2, 4, 8], loss="|x|")
    assert 2 <= median.coef[0] <= 4
    assert median.objective == pytest.approx(9)
    X, y = draw(30, 5)
    for penalty in hd.Absolute(), hd.Box(0, INF):
        once, twice = (hd.fit(A, y, "x^2", penalty) for A in (X, np.c_[X, X, 0 * y]))
        assert twice.objective == pytest.approx(once.objective, rel=1e-10)
    both_signs = hd.fit(np.c_[X, -X], y, "x^2", hd.Box(0, INF))
    np.testing.assert_allclose(both_signs.coef[:5] - both_signs.coef[5:], hd.fit(X, y, "x^2").coef)


@pytest.mark.parametrize("penalty", [None, hd.Box(-INF, INF), "0"], ids=str)
def test_a_line_of_minimisers_is_refused(penalty):
    X, y = draw(20, 5)
    with pytest.raises(NoSolution, match=r"fewer rows \(4\) than columns \(5\)"):
        hd.fit(X[:4], y[:4], "x^2", penalty)
    for extra in X[:, 0] / 3 - X[:, 1], np.zeros(20):
        with pytest.raises(NoSolution, match="rank is 5"):
            hd.fit(np.c_[X, extra], y, "|x|", penalty)


@pytest.mark.parametrize(
    ("loss", "penalty"),
    [
        ("x", None),
        ("x", "|x|/100"),
        ("exp(x)", None),
        ("log(1 + exp(x))", hd.Box(0, INF)),
        ("-log(x)", None),
        ("|x|", "100*x"),
    ],
    ids=str,
)
def test_an_objective_with_no_minimum_is_refused(loss, penalty):
    X, y = draw(20, 3)
    X[:, 0] = 1
    with pytest.raises(NoSolution, match="no minimum"):
        hd.fit(X, y, loss, penalty)


def test_logistic_regression_that_separates_one_group_has_no_minimum():
    X, _ = draw(40, 3)
    X[:, 0] = np.arange(40) < 3
    with pytest.raises(NoSolution, match="no minimum"):
        hd.fit(X, np.zeros(40), "log(1 + exp(x))")


def test_infeasibility_is_found_however_slight():
    X, y = draw(20, 5, noise=1e-9)
    with pytest.raises(NoSolution, match="infeasible"):
        hd.fit(X, y, hd.Box(0, 0))
    assert hd.fit(X, y, hd.Box(-1e-8, 1e-8)).objective == 0


def test_running_out_of_steps_raises(monkeypatch):
    monkeypatch.setattr(fit_solver, "MAX_STEPS", 3)
    with pytest.raises(AccuracyError, match="short of 1e-10"):
        hd.fit(*draw(60, 30), loss="|x|")


def test_a_loss_that_underflows_raises():
    X, y = draw(20, 3)
    with pytest.raises(AccuracyError, match="underflows"):
        hd.fit(X, 1e-8 * y, loss=hd.Power(60))


def test_a_number_is_not_taken_for_a_constant_penalty():
    with pytest.raises(InvalidInput, match=r"Quadratic\(0.5\)"):
        hd.fit(*draw(20, 3), loss="x^2", penalty=0.5)


def test_constrained_residuals_with_nearly_equal_columns():
    X, y = draw(40, 60)
    X = 1e-4 * X + X[:, :1]
    ones = np.ones(120)
    expected = optimize.linprog(ones, np.block([[X, -X], [-X, X]]), np.r_[y + 1, 1 - y]).fun
    assert hd.fit(X, y, hd.Box(-1, 1), "|x|").objective == pytest.approx(expected, rel=1e-7)


def test_every_form_of_the_same_data_gives_the_same_fit():
    X, y = np.array([[1, 0], [1, 1], [1, 1], [2, 0]]), np.array([1, 2, 4, 3])
    expected, index = np.linalg.lstsq(X, y)[0], list("dcba")
    mixed = pd.DataFrame({"a": pd.array(X[:, 0], "Int64"), "b": X[:, 1] == 1}, index)
    for data in [
        (X.tolist(), tuple(y)),
        (X.astype(np.float32), y[:, None]),
        (np.asfortranarray(X), [Fraction(int(value)) for value in y]),
        (mixed, pd.Series(y, index)),
        (mixed, pd.DataFrame(y, index)),
        (mixed, list(y)),
    ]:
        np.testing.assert_allclose(hd.fit(*data, loss="x^2").coef, expected)


GOOD, ONES = np.arange(6.0).reshape(3, 2), np.ones(3)
FRAME = pd.DataFrame(GOOD, columns=["a", "b"])


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (GOOD, np.ones(4), "3 rows and 2 columns, but y has length 4"),
        (GOOD.T, ONES, r"Pass X\.T"),
        (ONES, ONES, "single column"),
        (GOOD, GOOD, "one response at a time"),
        (np.ones((0, 2)), [], "empty"),
        ([[1, 2], [3], [4, 5]], ONES, "differ in length"),
        (GOOD, [1, np.nan, 2], "y has nan in row 1"),
        (GOOD, [1, None, 2], "y has nan in row 1"),
        (FRAME.assign(b=[1, 2, -np.inf]), ONES, "-inf in row 2, column 'b'"),
        (FRAME.assign(city=["x", "y", "z"]), ONES, "'x' in row 0, column 'city'"),
        (FRAME.assign(n=pd.array([1, None, 2], "Int64")), ONES, "row 1, column 'n'"),
        (FRAME.assign(day=pd.date_range("2020", periods=3)), ONES, "column 'day'"),
        ([[1, 2], [3, "4"], [5, 6]], ONES, "'4' in row 1, column 1"),
        (GOOD * 1j, ONES, "not a real number"),
        (GOOD * 1e200, ONES, "Change its units"),
        (np.ma.masked_equal(GOOD, 2), ONES, "masked"),
        (sparse.csr_array(GOOD), ONES, "toarray"),
        ("data.csv", ONES, "not this str"),
        (FRAME, pd.Series(ONES, [2, 1, 0]), "different indexes"),
    ],
)
def test_bad_data_get_a_message_that_names_the_cause(X, y, message):
    with pytest.raises(InvalidInput, match=message):
        hd.fit(X, y, loss="x^2")


@pytest.mark.parametrize("weight", [sympy.Symbol("gamma"), [1, 2]], ids=str)
def test_a_weight_must_be_one_number(weight):
    with pytest.raises(InvalidInput):
        hd.fit(GOOD, ONES, loss="x^2", penalty=hd.Quadratic(weight))


def test_the_result_is_immutable_and_pickles_and_the_data_are_untouched():
    X, y = draw(20, 3)
    X.flags.writeable = y.flags.writeable = False
    result = hd.fit(X, y, loss="|x|")
    copy = pickle.loads(pickle.dumps(result))
    assert repr(copy) == repr(result)
    assert repr(result).startswith("Fit(coef=[")
    for one in result, copy:
        with pytest.raises(ValueError, match="read-only"):
            one.coef[0] = 0
        with pytest.raises(dataclasses.FrozenInstanceError):
            one.objective = 0


@pytest.mark.parametrize("shape", [(6000, 60), (60, 6000)])
def test_memory_is_a_small_multiple_of_the_data(shape):
    X, y = draw(*shape)
    hd.fit(X[:9, :9], y[:9], hd.Huber(1), hd.Absolute(0.1))
    tracemalloc.start()
    hd.fit(X, y, hd.Huber(1), hd.Absolute(0.1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * X.nbytes


def test_small_fits_take_one_blas_thread_and_give_the_others_back(monkeypatch):
    def counts():
        return {pool["num_threads"] for pool in blas.info()}

    def solve(self, *args, original=fit_conditions.Conditions.solve):
        seen.update(counts())
        return original(self, *args)

    blas, seen = threads._controller(), set()
    monkeypatch.setattr(fit_conditions.Conditions, "solve", solve)
    with blas.limit(limits=2):
        before = counts()
        hd.fit([[1, 0], [1, 1], [1, 2]], [1, 2, 4], "x^2")
        assert seen == {1}
        first, second = threads.threads_for(9, 9), threads.threads_for(9, 9)
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert counts() == {1}  # fits in two threads overlap so
        second.__exit__(None, None, None)
        with threads.threads_for(5000, 5000):
            assert counts() == before
