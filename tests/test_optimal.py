"""The best convex estimator, against definitions, other routes and other estimators."""

import math
import pickle

import mpmath
import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import hdsym as hd
from hdsym.laws.optimal_function import OptimalFunction
from hdsym.laws.projection import projected_information
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.kits import FLOATS

OUTLIERS = hd.Mixture([(0.9, hd.Gaussian()), (0.1, hd.Gaussian(variance=100))])
SPARSE = hd.BernoulliGaussian(density=0.1)
SKEWED = hd.Mixture([(0.8, hd.Gaussian(mean=1)), (0.2, hd.Gaussian(mean=-4, variance=3))])
LAWS = [
    hd.Laplace(1),
    hd.Logistic(1),
    hd.Uniform(-1, 2),
    hd.Cauchy(1),
    hd.Discrete({-2: 0.2, 0: 0.7, 1: 0.1}),
    hd.Mixture([(0.5, hd.Laplace(1)), (0.5, hd.Gaussian(variance=0.01))]),
    OUTLIERS,
    SPARSE,
    SKEWED,
]


def close(value, rel=2e-11):
    return pytest.approx(value, rel=rel, abs=0)


def assert_same(one, other):
    for name, value in one.to_dict().items():
        assert getattr(other, name) == (value if value is None else close(value)), name


@pytest.mark.parametrize(
    ("alpha", "noise", "signal", "q_s"),
    [
        (2, hd.Laplace(1), None, 1.824754077623181698),
        (1.7, hd.Laplace(1), hd.Laplace(1), 0.801181266741041406),
        (0.5, hd.PointMass(0), hd.Laplace(1), 0.912377038811590849),
        (4, OUTLIERS, None, 0.549046286907718),
        (0.5, hd.Gaussian(variance=0.01), SPARSE, 0.0117946746368326),
    ],
)
def test_reference_values(alpha, noise, signal, q_s):
    assert hd.Problem(alpha=alpha, noise=noise, signal=signal).optimal().q_s == close(q_s)


def test_equation_19_holds_in_mpmath():
    q = hd.Problem(alpha=2, noise=hd.Laplace(1)).optimal(digits=25).q_s
    with mpmath.workdps(30):
        q = mpmath.mpf(q)

        def square(y):
            a, b = (mpmath.exp(-t) * mpmath.ncdf((t - q) / mpmath.sqrt(q)) for t in (y, -y))
            return mpmath.exp(q / 2) * (a - b) ** 2 / (a + b)

        assert abs(2 * q * mpmath.quad(square, [0, 2, 5, 10, 30, 90]) - 1) < 1e-24


@pytest.mark.parametrize("method", ["formula", "quadrature"])
@pytest.mark.parametrize("alpha", ["1/1000", "1", "1000000"])
def test_equation_22(alpha, method):
    noise, signal = hd.Gaussian(mean=3, variance="1/5"), hd.Gaussian(mean=-1, variance=2)
    best = hd.Problem(alpha=alpha, noise=noise, signal=signal).optimal(digits=20, method=method)
    a, phi = sp.Rational(alpha), sp.Rational(1, 10)
    assert abs(best.q_s / (1 - a - phi + sp.sqrt((phi + a - 1) ** 2 + 4 * phi)).n(40) - 1) < 1e-19
    assert best.method == method
    assert (best.loss(3), best.loss(4), best.penalty(1)) == close((0, 2.5, 1))


def test_equations_32_to_34():
    noise, signal = hd.Laplace(1), hd.Uniform(0, 3)
    best = hd.Problem(alpha=1.3, noise=noise, signal=signal).optimal()
    y = np.array([-40, -2, 0.1, 1, 5, 900])
    assert best.loss.prox(y, best.q_s) == close(noise.posterior_mean(y, best.q_s))
    assert best.penalty.prox(y, best.q_d) == close(signal.posterior_mean(y, best.q_d))
    assert best.q_eps == close(noise.mmse(best.q_s))
    assert (best.train_error, best.gen_error) == close((2 - best.q_eps, 2 + best.q_s))


def test_loss_is_equation_20():
    law, q = hd.Laplace(1), 0.7
    for u in 0.0, 0.8, -3.0:
        found = optimize.minimize_scalar(
            lambda y, u=u: (y - u) ** 2 / (2 * q) + math.log(law.smoothed(q).pdf(y)), (u - 1, u + 1)
        )
        assert OptimalFunction(law, q)(u) == close(-found.fun)


@pytest.mark.parametrize("seed", range(8))
def test_projection_is_isotonic_regression(seed):
    rng = np.random.default_rng(seed)
    count = 2 + seed
    weights, means = rng.dirichlet(np.ones(count)), rng.normal(0, 3, count)
    blurs, q = rng.choice([0, 0.2, 1, 5], count), 0.3
    parts = [hd.Gaussian(mean=m, variance=v) for m, v in zip(means, blurs, strict=True)]
    law = hd.Mixture(zip(weights, parts, strict=True))
    y, step = np.linspace(-30, 30, 200001, retstep=True)
    each = weights * stats.norm.pdf(y[:, None], means, np.sqrt(blurs + q)) + 1e-300
    p = each.sum(axis=1)
    score = (each * (y[:, None] - means) / (blurs + q)).sum(axis=1) / p
    psi = optimize.isotonic_regression(score, weights=p).x
    found = projected_information(law.bind(Arithmetic(FLOATS)), q)
    assert found.fisher == close((psi**2 * p).sum() * step, 1e-7)
    assert found.mmse == close(q - q * q * found.fisher)
    inner = slice(80000, 120000, 500)
    assert OptimalFunction(law, q).prox(y[inner], q) == pytest.approx(
        (y - q * psi)[inner], abs=1e-6
    )


def test_slopes_of_the_information():
    law, q, h = SKEWED.bind(Arithmetic(FLOATS)), 0.4, 1e-5
    at, above, below = (projected_information(law, q * math.exp(t)) for t in (0, h, -h))
    assert at.fisher_slope == close((above.fisher - below.fisher) / (2 * h), 1e-8)
    assert at.mmse_slope == close((above.mmse - below.mmse) / (2 * h), 1e-8)


@pytest.mark.parametrize("gap", [1e-2, 1e-4])
def test_a_tiny_flat_is_found(gap):
    """The smoothed law stops being log-concave at q = 1, between two nodes of the first grid."""
    curve = OptimalFunction(hd.Discrete({-1: 0.3, 1: 0.7}), 1 - gap).curve()
    assert curve.flats.upper - curve.flats.lower == close([2 * math.sqrt(3 * gap)], 0.02)


def test_a_flat_where_the_density_underflows_is_found():
    law = hd.Mixture([(0.5, hd.Laplace(1)), (0.5, hd.Gaussian(variance=1e4))])
    slopes = OptimalFunction(law, 0.1).curve().slopes(np.geomspace(1, 1e6, 300))[0]
    assert np.all(np.diff(slopes) >= 0)
    assert slopes[-1] == close(2, 2e-3)  # the Gaussian's, where the Laplace tail takes over


components = st.one_of(
    st.builds(hd.Gaussian, mean=st.integers(-3, 3), variance=st.sampled_from([0.05, 1, 30])),
    st.builds(hd.Laplace, st.sampled_from([0.3, 2])),
    st.just(hd.Uniform(-1, 2)),
)


def mixtures(first):
    weights = st.sampled_from([0.01, 0.2, 0.5])
    return st.builds(lambda w, a, b: hd.Mixture([(1 - w, a), (w, b)]), weights, first, components)


@settings(max_examples=10)
@given(
    alpha=st.sampled_from([0.1, 0.7, 2, 30]),
    noise=mixtures(components),
    signal=mixtures(components | st.just(hd.PointMass(0))),
)
def test_optimal_lies_between_the_bound_and_other_estimators(alpha, noise, signal):
    problem = hd.Problem(alpha=alpha, noise=noise, signal=signal)
    best = problem.optimal()
    assert_same(best, problem.solve(loss=best.loss, penalty=best.penalty))
    assert problem.bounds().mean_field <= best.q_s * (1 + 2e-11)
    weights = np.geomspace(0.03, 30, 7)
    for penalty in hd.Quadratic(weights), hd.Absolute(weights):
        others = problem.solve(loss=hd.Huber([[0.3], [1], [30]]), penalty=penalty, errors="nan")
        assert best.q_s <= np.nanmin(others.q_s) * (1 + 2e-11)


@pytest.mark.parametrize(
    ("alpha", "noise", "signal"),
    [
        (1 + 1e-6, OUTLIERS, None),
        (1e6, SKEWED, SPARSE),
        (1e-3, hd.Laplace(1e6), hd.Laplace(1e6)),
        (0.6, hd.Gaussian(variance=1e-12), hd.Rademacher()),
        (288, hd.Uniform(1.09e-9, 5.55e-9), None),
        (2.07, hd.StudentT(3, 2.65e-4), hd.BernoulliGaussian(density=0.884, variance=8.23e-7)),
        (1.5, hd.Cauchy(1), hd.PointMass(2)),
        (8.62, hd.Mixture([(0.999, hd.Laplace(169)), (0.001, hd.Gaussian(variance=452))]), None),
        (1.82, hd.Uniform(1e-6, 7e-6), hd.Discrete({0.005: 0.6, 0.14: 0.4})),
        (0.3, hd.Laplace(1), hd.Gaussian(variance=100)),
    ],
)
def test_solve_returns_the_optimal_error_near_limits(alpha, noise, signal):
    problem = hd.Problem(alpha=alpha, noise=noise, signal=signal)
    best = problem.optimal()
    assert_same(best, problem.solve(loss=best.loss, penalty=best.penalty))


def test_digits_through_the_flats():
    problem = hd.Problem(alpha=4, noise=SKEWED)
    best = problem.optimal(digits=22)
    again = problem.solve(loss=best.loss, digits=22)
    for name in "q_s", "lambda_rho", "q_eps", "train_error":
        assert abs(getattr(again, name) / getattr(best, name) - 1) < 1e-20


def test_another_problem_gains_nothing_from_the_loss():
    loss = hd.Problem(alpha=4, noise=OUTLIERS).optimal().loss
    other = hd.Problem(alpha=3, noise=hd.Laplace(1))
    q_s = other.solve(loss=loss).q_s
    assert other.optimal().q_s < q_s == close(other.solve(loss=7 * loss).q_s)


def test_efficiency_under_cauchy_noise():
    """Feng, Kao, Xu and Samworth (arXiv:2403.16688) report more than 0.87."""
    best = hd.Problem(alpha=1e6, noise=hd.Cauchy(1)).optimal()
    assert 0.87 < 1 / (1e6 * best.q_s * hd.Cauchy(1).fisher()) < 0.88
    assert best.train_error == best.gen_error == math.inf


@pytest.mark.parametrize("law", LAWS, ids=str)
def test_prox_envelope_and_conjugate_agree(law):
    f, step = OptimalFunction(law, 0.5), 1.7
    y = np.array([-6, -2.2, -0.3, 0.45, 1.1, 4])
    u = f.prox(y, step)
    slope = (y - u) / step
    assert f.envelope(y, step) == close(f(u) + step * slope**2 / 2, 1e-9)
    nudged = f.curve().value(u[:, None] + np.array([-1e-3, 1e-3]))
    assert np.all(nudged >= f(u)[:, None] + slope[:, None] * [-1e-3, 1e-3] - 1e-12)
    assert f.conjugate(slope[2:4] * 0.5) == close(
        [
            -optimize.minimize_scalar(
                lambda t, v=v: f.curve().value(t) - v * t,
                bounds=(-0.99, 0.99) if law in LAWS[:5] else (-9, 9),
                options={"xatol": 1e-9},
            ).fun
            for v in slope[2:4] * 0.5
        ],
        1e-8,
    )
    assert float(f.prox(1.1, step, digits=16)) == close(u[4])


@pytest.mark.parametrize("law", LAWS, ids=str)
def test_far_tails(law):
    y = np.geomspace(1e-3, 1e15, 60)
    y = np.concatenate([-y[::-1], y])
    u, rest, kept, lost = OptimalFunction(law, 0.5).curve().split(y, 2.0)
    assert u + rest == pytest.approx(y, rel=1e-9)
    assert np.all(np.diff(u) >= 0) and np.all(np.diff(rest) >= -1e-12)
    assert kept + lost == close(np.ones(len(y)))


def test_edges_of_domain_and_slopes():
    f = OptimalFunction(hd.Laplace(1), 0.5)
    assert (f.conjugate(1), f.conjugate(1.01), f.prox(0)) == (close(-math.log(2)), math.inf, 0)
    g = OptimalFunction(hd.Rademacher(), 0.5)
    assert (g(1), g(1.01)) == (close(math.log(4 * math.pi) / 2), math.inf)
    assert g(1 - 1e-10) == close(g(1), 1e-8)


def test_functions_pickle_scale_and_add():
    loss = hd.Problem(alpha=2, noise=hd.Laplace(1)).optimal().loss
    assert pickle.loads(pickle.dumps(loss)) == loss
    assert (3 * loss + hd.Absolute())(2) == close(3 * loss(2) + 2)
    assert (loss + hd.Quadratic()).prox(3, 1) == close(loss.prox(1.5, 0.5))
    with pytest.raises(hd.NoClosedForm):
        loss(sp.Symbol("t"))


@pytest.mark.parametrize(
    ("alpha", "noise", "signal"),
    [
        (0.34, hd.PointMass(0), SPARSE),
        (2.1, hd.Rademacher(), None),
        (0.8, hd.BernoulliGaussian(density=0.05), SPARSE),
        (5, hd.Discrete({0: 0.7, 4: 0.2, -17: 0.1}), hd.Discrete({0: 0.7, 45: 0.2, -20: 0.1})),
    ],
)
def test_exact_recovery(alpha, noise, signal):
    problem = hd.Problem(alpha=alpha, noise=noise, signal=signal)
    best = problem.optimal()
    assert best.q_s == best.q_d == problem.solve(loss=best.loss, penalty=best.penalty).q_s == 0


def test_recovery_starts_where_basis_pursuit_does():
    problem = hd.Problem(alpha=[0.32, 0.34], noise=hd.PointMass(0), signal=SPARSE)
    best, pursuit = problem.optimal(), problem.solve(loss=hd.Box(0, 0), penalty=hd.Absolute())
    assert best.loss == hd.Box(0, 0)
    assert 0 == best.q_s[1] == pursuit.q_s[1] < best.q_s[0] < pursuit.q_s[0]
    assert best.penalty(2)[1] == close(2 * best.penalty(-1)[1])


@pytest.mark.parametrize("noise", [hd.Laplace(1), OUTLIERS, hd.Gaussian(mean=1)], ids=str)
def test_sweeps(noise):
    alphas = [0.5, 1.0001, 1.5, 3, 20, 1e4]
    swept = hd.Problem(alpha=alphas, noise=noise).optimal(errors="nan")
    values = swept.loss(0.7, errors="nan") + 0 * swept.q_s
    assert np.isnan(swept.q_s[0]) and np.isnan(values[0])
    for i, alpha in enumerate(alphas[1:], 1):
        one = hd.Problem(alpha=alpha, noise=noise).optimal()
        assert (swept.q_s[i], swept.train_error[i]) == close((one.q_s, one.train_error))
        assert values[i] == close(one.loss(0.7))


def test_a_sweep_of_a_law():
    swept = hd.Problem(alpha=2, noise=hd.Laplace([1, 10])).optimal()
    assert swept.q_s[1] == close(100 * swept.q_s[0])
    assert swept.loss.prox([1, 10], swept.q_s) / [1, 10] == close(
        [hd.Laplace(1).posterior_mean(1, swept.q_s[0])] * 2
    )


def test_a_sweep_down_to_no_noise():
    problem = hd.Problem(alpha=0.5, noise=hd.Gaussian(variance=[0, 2]), signal=hd.Gaussian())
    assert list(problem.optimal().loss(3)) == [math.inf, close(2.25)]


def test_simulation():
    problem = hd.Problem(alpha=0.7, noise=OUTLIERS, signal=hd.Laplace(3))
    best = problem.optimal()
    run = hd.simulate(problem, loss=best.loss, penalty=best.penalty, size=150, trials=12)
    assert abs(run.q_s.mean - best.q_s) < 4 * run.q_s.stderr


def test_samples_and_scipy_laws():
    values = hd.Laplace(1).sample(12, seed=0)
    mixture = hd.Mixture([("1/12", hd.Gaussian(mean=v, variance=0.04)) for v in values])
    typed = hd.Distribution("exp(-x - exp(-x))")
    for law, twin in (hd.Empirical(values, bandwidth=0.2), mixture), (stats.gumbel_r(), typed):
        best, other = (hd.Problem(alpha=5, noise=each).optimal() for each in (law, twin))
        assert_same(best, other)
        assert best.loss([-1, 0.5, 3]) == close(other.loss([-1, 0.5, 3]))


def test_refusals():
    with pytest.raises(hd.NoSolution, match="alpha > 1"):
        hd.Problem(alpha=1, noise=OUTLIERS).optimal()
    with pytest.raises(hd.NoClosedForm):
        hd.Problem(alpha=2, noise=OUTLIERS).optimal(method="formula")
    with pytest.raises(hd.InvalidInput, match="bandwidth"):
        hd.Problem(alpha=2, noise=hd.Empirical([0, 1, 3])).optimal()


@pytest.mark.parametrize("law", [hd.Laplace(1), hd.Logistic(1), hd.Uniform(0, 1)], ids=str)
def test_energy_of_a_smoothed_law(law):
    smoothed, y = law.smoothed(0.5), np.array([-4, 0.2, 7])
    assert smoothed.energy(y) == close(-np.log(smoothed.pdf(y)))


def test_energy_of_a_mixture():
    near = hd.Mixture([(0.5, hd.Uniform(0, 1)), (0.5, hd.Uniform(0.5, 1.5))]).smoothed(1)
    assert near.energy(2) == close(-math.log(near.pdf(2)))
    with pytest.raises(hd.NotConvex, match="falls near"):
        hd.Cauchy(1).smoothed(1).energy  # noqa: B018


def test_at_the_threshold_of_binary_noise():
    """A box that just holds the noise leaves half of the rows active, so α = 2 is the threshold."""
    errors = hd.Problem(alpha=[1.99, 2, 2.01], noise=hd.Rademacher()).optimal().q_s
    assert errors[0] > 0 and list(errors[1:]) == [0, 0]
