"""Samples, and the laws of scipy.stats and sympy.stats."""

import math
import pickle
import subprocess
import sys
import tracemalloc
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import sympy as sp
import sympy.stats as random
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

import hdsym as hd


def law(foreign):
    return hd.Problem(alpha=2, noise=foreign).noise


def close(a, b, tolerance=1e-11):
    return a == pytest.approx(b, rel=tolerance, abs=0)


def q_s(noise, loss, **options):
    return hd.Problem(alpha=3, noise=noise).solve(loss=loss, **options).q_s


def test_samples_give_the_digits_of_a_separate_solver():
    found = q_s(hd.Empirical([-1, 3, 0.5, -1]), hd.Huber(1), digits=35)
    assert abs(found - sp.Float("1.684613933419101863377478420458748865051", 40)) < 1e-34


@settings(max_examples=6)
@given(st.lists(st.integers(-30, 30), min_size=1, max_size=6), st.sampled_from([None, 0.3]))
def test_samples_equal_the_mixture_they_stand_for(tenths, bandwidth):
    values = [n / 10 + 0.05 for n in tenths]
    variance = 0.09 if bandwidth else 0
    parts = [(Fraction(1, len(values)), hd.Gaussian(mean=v, variance=variance)) for v in values]
    ours, theirs = hd.Empirical(values, bandwidth), hd.Mixture(parts)
    for ask in (
        lambda u: q_s(u, hd.Huber(1)),
        lambda u: q_s(u, hd.LogCosh()),
        lambda u: u.fisher(0.2),
        lambda u: u.mmse(0.2),
        lambda u: u.posterior_mean(0.77, 0.4),
        lambda u: u.expect("|x - 1|"),
    ):
        assert close(ask(ours), ask(theirs))


@pytest.mark.parametrize("kind", ["spread", "clusters"])
def test_crowded_samples_match_the_plain_sum(kind):
    rng = np.random.default_rng(0)
    samples = rng.laplace(size=1500)
    if kind == "clusters":
        samples = np.round(samples, 1) + 1e-13 * rng.normal(size=1500)
    y = np.arange(samples.min() - 5, samples.max() + 5, 0.04)
    gap = y[:, None] - samples
    bell = stats.norm.pdf(gap, scale=0.4)
    fisher = ((bell * gap / 0.16).mean(axis=1) ** 2 / bell.mean(axis=1)).sum() * 0.04
    assert close(hd.Empirical(samples, bandwidth=0.4).fisher(), fisher)


def test_many_samples_take_little_memory_and_both_routes_agree():
    noise = hd.Empirical(np.random.default_rng(1).standard_t(3, 100_000))
    by_formula = q_s(noise, hd.Huber(1))
    tracemalloc.start()
    by_quadrature = q_s(noise, hd.Huber(1), method="quadrature")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert close(by_formula, by_quadrature)
    assert peak < 50e6


def test_outliers_single_samples_and_exact_zeros():
    assert close(hd.Empirical([1, 2, 1e12]).mmse(1), hd.Discrete({1: 0.5, 2: 0.5}).mmse(1) * 2 / 3)
    assert close(hd.Empirical([2], bandwidth=0.5).fisher(), 4)
    assert hd.Empirical([2]).mmse(1) == 0
    assert hd.Empirical([2, 3]).fisher() == math.inf
    assert hd.Empirical([0.1, 0.2, -0.3]).moment(1) == 0
    assert close(hd.Empirical([1e16, 1, -1e16]).moment(1), 1 / 3)


def test_samples_in_sweeps_mixtures_and_formulas():
    widths = np.array([0.1, 0.5])
    assert close(hd.Empirical([-1, 2], widths).moment(2), 2.5 + widths**2)
    mixed = hd.Mixture([(0.5, hd.Empirical([-1, 1])), (0.5, hd.Laplace())])
    twin = hd.Mixture([(0.5, hd.Rademacher()), (0.5, hd.Laplace())])
    assert close(q_s(mixed, "|x|"), q_s(twin, "|x|"))
    h = sp.Symbol("h")
    assert hd.Empirical([0.1, 0.2], h).moment(2) == h**2 + sp.Rational(1, 40)
    digits = hd.Empirical([-1, 1]).mmse(1, digits=20)
    assert abs(digits - hd.Rademacher().mmse(1, digits=20)) < 1e-19


def test_a_column_is_a_column_however_it_comes():
    clean, frame = hd.Empirical([1.0, 2.0, 4.0]), pd.DataFrame({"a": [1, 2, 4]}, index=[7, 8, 9])
    for column in frame, frame["a"], frame.to_numpy(), (1, 2, 4), np.float32([1, 2, 4]):
        assert hd.Empirical(column) == clean
    assert pickle.loads(pickle.dumps(clean)) == clean


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (([],), "empty"),
        (([1, math.nan],), "nan"),
        (([1, math.inf],), "finite"),
        (([1, None],), "Drop"),
        ((np.ones((3, 2)),), "table"),
        ((pd.DataFrame({"a": [1], "b": [2]}),), "table"),
        (([[1], [1, 2]],), "column"),
        ((3,), "list"),
        (([1, 2], -1), "positive"),
        (([1, 2], "scott"), "standard deviation"),
    ],
)
def test_bad_samples_are_named(arguments, words):
    with pytest.raises(hd.InvalidInput, match=words):
        hd.Empirical(*arguments)


@pytest.mark.parametrize(
    ("foreign", "square"),
    [
        (lambda: stats.norm(0.1, 0.3), "1/10"),
        (lambda: stats.laplace(loc=0.1, scale=2), "801/100"),
        (lambda: stats.logistic(1), "1 + pi**2/3"),
        (lambda: stats.t(3, 1, scale=2), "13"),
        (lambda: stats.t(math.inf), "1"),
        (lambda: stats.uniform(0.1, 0.2), "13/300"),
        (lambda: 2 * random.Laplace("X", 1, 0.5) + 1, "11"),
        (lambda: -random.Uniform("X", 0, 3), "3"),
        (lambda: 1 - random.Exponential("X", 2), "1/2"),
        (lambda: random.Gamma("X", 3, 0.5), "3"),
        (lambda: random.Die("X"), "91/6"),
    ],
)
def test_foreign_laws_with_formulas_are_exact(foreign, square):
    assert abs(law(foreign()).moment(2, digits=30) - sp.S(square).evalf(40)) < 1e-28


@pytest.mark.skipif(not hasattr(stats, "Mixture"), reason="scipy is older than its new classes")
def test_the_new_classes_of_scipy():
    assert law(stats.Normal(mu=1, sigma=0.1)) == hd.Gaussian(mean=1, variance=Fraction(1, 100))
    assert law(1 - 2 * stats.Uniform(a=0, b=1)) == hd.Uniform(-1, 1)
    assert law(2 * stats.make_distribution(stats.t)(df=3)) == hd.StudentT(3, 2)
    assert close(law(1 - 2 * stats.make_distribution(stats.gamma)(a=3)).moment(1), -5)
    mixed = stats.Mixture([stats.Normal(), stats.Normal(mu=2, sigma=3)], weights=[0.75, 0.25])
    assert close(law(mixed).moment(2), 4)


@pytest.mark.parametrize(
    ("foreign", "density"),
    [
        (stats.gumbel_r(1, 2), "exp(-(x-1)/2 - exp(-(x-1)/2))"),
        (stats.laplace_asymmetric(2), "exp(-max(2*x, -x/2))"),
        (stats.skewnorm(1), "exp(-x^2/2)*erfc(-x/sqrt(2))"),
        (stats.gamma(0.5), "Piecewise((exp(-x)/sqrt(x), x > 0), (0, True))"),
        (stats.triang(0.3, -1, 10), "max(0, min((x + 1)/3, (9 - x)/7))"),
        (stats.pareto(1.5), "Piecewise((x^(-5/2), x > 1), (0, True))"),
    ],
)
def test_a_scipy_family_agrees_with_its_typed_density(foreign, density):
    ours, typed = law(foreign), hd.Distribution(density)
    for ask in (
        lambda u: q_s(u, hd.Huber(1), method="quadrature"),
        lambda u: u.mmse(0.3),
        lambda u: u.fisher(),
        lambda u: u.moment(2),
        lambda u: u.pdf(1.5),
    ):
        assert close(ask(ours), ask(typed))


def test_a_histogram_keeps_its_jumps():
    histogram = stats.rv_histogram(([1, 4, 2], [-1, 0.1, 1 / 3, 2]), density=False)
    smoothed = integrate.quad(
        lambda u: histogram.pdf(u) * stats.norm.pdf(0.3, u, 0.1), -1, 2, points=[0.1, 1 / 3]
    )[0]
    assert close(law(histogram).smoothed(0.01).pdf(0.3), smoothed, 1e-10)


def test_what_floats_cannot_give_is_refused():
    with pytest.raises(hd.InvalidInput, match="leave out digits"):
        q_s(stats.gamma(3), "|x|", digits=20)
    with pytest.raises(hd.NoClosedForm):
        law(stats.gamma(3)).moment(2, digits="exact")
    with pytest.raises(hd.AccuracyError, match="not to 1"):
        law(stats.arcsine()).moment(2)
    with pytest.raises(hd.NoSolution, match="infinite"):
        q_s(stats.levy(), hd.Quadratic())
    assert close(pickle.loads(pickle.dumps(law(stats.gamma(3, 1)))).moment(1), 4)


@pytest.mark.parametrize(
    ("foreign", "words"),
    [
        (lambda: stats.poisson(2), "Discrete"),
        (lambda: stats.norm, "whole family"),
        (lambda: stats.norm(0, -1), "positive"),
        (lambda: stats.gamma(-1), "parameters"),
        (lambda: np.ones(3), "Empirical"),
        (lambda: random.Poisson("X", 1), "Discrete"),
        (lambda: random.Normal("X", 0, 1) ** 2, "Distribution"),
    ],
)
def test_what_is_no_continuous_law_is_named(foreign, words):
    with pytest.raises(hd.InvalidInput, match=words):
        law(foreign())


def test_neither_library_is_imported_for_the_user():
    code = "import sys, hdsym.laws.foreign;"
    code += "sys.exit(bool({'scipy.stats', 'sympy.stats'} & {*sys.modules}))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
