import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import hdsym as hd
from hdsym.experiments.trials import Statistic, run_trials
from hdsym.numeric.sweeps import at_point, swept

LAPLACE = hd.Laplace(1)
SWEEP = hd.Problem(alpha=[0.7, 2], noise=LAPLACE, signal=LAPLACE)
SMALL = {"loss": "|x|", "penalty": hd.Absolute([1, 2]), "size": 20, "trials": 6, "seed": 3}


def normal(rng):
    return rng.normal(size=2)


@given(st.lists(st.floats(-1e3, 1e3), min_size=2, max_size=30))
def test_statistic_is_scipys(values):
    statistic = Statistic(values)
    assert statistic.mean == pytest.approx(sum(values) / len(values), abs=1e-9)
    assert statistic.stderr == pytest.approx(stats.sem(values), abs=1e-9)


def test_one_trial_has_no_spread():
    assert np.isnan(Statistic([1.0]).std)


@given(st.integers(1, 4), st.integers(1, 150), st.integers(0, 2**64))
def test_trials_do_not_depend_on_how_work_is_divided(points, trials, seed):
    alone = run_trials([normal], 150, seed)[:, :trials]
    with ThreadPoolExecutor(2) as pool:
        shared = run_trials([normal] * points, trials, seed, pool)
    assert shared.shape == (points, trials, 2) and (shared == alone).all()
    assert len(np.unique(alone)) == 2 * trials


def test_least_squares_meets_its_exact_mean_at_a_finite_size():
    """⟨(XᵀX)⁻¹⟩ is that of an inverse Wishart matrix, and the residual has N − P dimensions."""
    problem = hd.Problem(alpha=3, noise=hd.Gaussian(variance=2))
    result = hd.simulate(problem, loss=hd.Quadratic(), size=12, trials=600)
    N, P = result.N, result.P
    assert (N, P) == (21, 7) and result.theory.q_s == result.q_s.theory == pytest.approx(1)
    exact = {"q_s": 2 * P / (N - P - 1), "train_error": 2 * (N - P) / N}
    for name, value in (exact | {"gen_error": 2 + exact["q_s"]}).items():
        measured = getattr(result, name)
        assert abs(measured.mean - value) < 3 * measured.stderr
    assert result.unexplained is None


def test_lands_on_the_theory_with_skew_and_a_sweep():
    signal = hd.Mixture([(0.7, hd.PointMass(0)), (0.3, hd.Uniform(1, 3))])
    problem = hd.Problem(alpha=[0.5, 2], noise=hd.Gaussian(mean=0.5), signal=signal)
    result = hd.simulate(
        problem, loss=hd.Huber(1), penalty=hd.ElasticNet(0.5, 0.2), size=150, trials=30
    )
    for name in "q_s", "train_error", "gen_error", "unexplained":
        measured = getattr(result, name)
        assert (abs(measured.mean - measured.theory) < 3.5 * measured.stderr).all()


def test_each_point_of_a_grid_is_its_own_simulation():
    scales, weights = np.array([[1.0], [3.0]]), [0.5, 1, 2]
    penalty, small = hd.Convex("w*x^2"), {"loss": "x^2", "size": 10, "trials": 3}
    problem = hd.Problem(alpha=2, noise=hd.Laplace(scales), signal=LAPLACE)
    grid = hd.simulate(problem, penalty=penalty.subs({"w": weights}), **small)
    assert grid.q_s.values.shape == (2, 3, 3) and grid.N.shape == (2, 3)
    for i, j in np.ndindex(2, 3):
        problem = hd.Problem(alpha=2, noise=hd.Laplace(scales[i, 0]), signal=LAPLACE)
        one = hd.simulate(problem, penalty=penalty.subs({"w": weights[j]}), **small)
        assert (one.q_s.values == grid.q_s.values[i, j]).all()
        assert one.gen_error.mean == pytest.approx(grid.gen_error.mean[i, j])


def test_a_swept_optimal_pair_is_that_of_each_point():
    best, small = SWEEP.optimal(), {"size": 20, "trials": 2}
    both = hd.simulate(SWEEP, loss=best.loss, penalty=best.penalty, **small)
    problem = hd.Problem(alpha=2, noise=LAPLACE, signal=LAPLACE)
    best = problem.optimal()
    one = hd.simulate(problem, loss=best.loss, penalty=best.penalty, **small)
    assert both.q_s.values[1] == pytest.approx(one.q_s.values, rel=1e-7)
    assert both.q_s.theory[1] == pytest.approx(best.q_s, rel=1e-10)


@pytest.mark.parametrize(
    "make",
    [
        lambda v: hd.Mixture([(v, hd.Gaussian(mean=v)), (1 - v, hd.Laplace(v).smoothed(v))]),
        lambda v: hd.BernoulliGaussian(density=v, variance=v),
        lambda v: hd.Discrete({0: v, 1: 1 - v}),
        lambda v: v * hd.Huber(v) + hd.Box(-v, v),
        lambda v: hd.Laplace(v).energy,
        lambda v: hd.Empirical([1, 2], bandwidth=v),
        lambda v: hd.Problem(alpha=v, noise=hd.Uniform(0, v), signal=hd.Rademacher()),
    ],
)
def test_an_object_at_one_point_of_its_sweep(make):
    values = np.array([0.25, 0.5])
    assert at_point(make(values), (3, 2), (2, 1)) == make(0.5)
    assert all(array.shape == (2,) for array in swept(item=make(values)).values())


def test_a_process_pool_gives_the_same_numbers():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert hd.simulate(SWEEP, **SMALL, executor=pool) == hd.simulate(SWEEP, **SMALL)


def test_dask_gives_the_same_numbers():
    from dask.distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    options["scheduler_kwargs"] = {"dashboard": False}
    with LocalCluster(n_workers=1, **options) as cluster, Client(cluster) as client:
        remote = hd.simulate(SWEEP, **SMALL, executor=client.get_executor())
        with pytest.raises(hd.InvalidInput, match="get_executor"):
            hd.simulate(SWEEP, **SMALL, executor=client)
    assert remote == hd.simulate(SWEEP, **SMALL)


def test_a_simulation_is_a_value():
    result = hd.simulate(SWEEP, **SMALL)
    assert pickle.loads(pickle.dumps(result)) == result != hd.simulate(SWEEP, **SMALL | {"seed": 4})
    assert "6 trials" in repr(result) and list(result.to_dict()["P"]) == [24, 14]
    with pytest.raises(AttributeError):
        result.N = 1
    for array in result.q_s.values, result.q_s.mean, result.N:
        assert not array.flags.writeable


def test_failed_points_are_named_or_marked():
    problem, small = hd.Problem(alpha=[0.5, 2], noise=hd.Cauchy()), {"size": 20, "trials": 3}
    with pytest.raises(hd.NoSolution, match=r"\(0.5\)"):
        hd.simulate(problem, loss="|x|", **small)
    result = hd.simulate(problem, loss="|x|", errors="nan", **small)
    assert np.isnan(result.q_s.mean[0]) and result.q_s.mean[1] > 0
    assert result.gen_error.mean[1] == np.inf


@pytest.mark.parametrize(
    ("alpha", "options", "words"),
    [
        (sp.Symbol("a"), {}, "value for a"),
        (1.001, {}, "N must exceed P"),
        (1e6, {}, "at least 1"),
        ([], {}, "no points"),
        (2, {"size": 10**6}, "size must"),
        (2, {"trials": 0}, "trials must"),
        (2, {"seed": -1}, "seed must"),
    ],
)
def test_bad_input(alpha, options, words):
    with pytest.raises(hd.InvalidInput, match=words):
        hd.simulate(hd.Problem(alpha=alpha, noise=hd.Gaussian()), loss="x^2", **options)
