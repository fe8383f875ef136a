"""The solutions of (30), the chain of bounds, and the thresholds of exact recovery."""

import math
import pickle
from itertools import pairwise

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, optimize, stats

import hdsym as hd

NONE = hd.PointMass(0)
LAWS = [
    lambda s: hd.Gaussian(mean=s, variance=s * s),
    hd.Laplace,
    hd.Logistic,
    hd.Cauchy,
    lambda s: hd.StudentT(3, s),
    lambda s: hd.Uniform(-s, 2 * s),
    lambda s: NONE,
    lambda s: hd.Discrete({-s: 0.5, s: 0.5}),
    lambda s: hd.BernoulliGaussian(density=0.1, variance=s * s),
    lambda s: hd.Mixture([(0.9, hd.Gaussian(variance=s * s)), (0.1, hd.Laplace(30 * s))]),
]


def sparse(density=0.1):
    return hd.BernoulliGaussian(density=density)


def sensing(alpha, variance=1e-6, signal=None):
    noise = hd.Gaussian(variance=variance)
    return hd.Problem(alpha=alpha, noise=noise, signal=signal or sparse())


def approx(value, rel=1e-11):
    return pytest.approx(value, rel=rel, abs=0)


def test_three_solutions():
    points = sensing(0.18).fixed_points()
    expected = [1.43754978554e-6, 0.00254199522661, 0.0454305825982]
    assert [p.q_s for p in points] == approx(expected)
    assert [p.stable for p in points] == [True, False, True]
    assert (points.bound, points.bayes, points.amp) == (points[0], points[0], points[-1])
    assert list(pickle.loads(pickle.dumps(points))) == list(points)
    assert "unstable" in repr(points)


def test_amp_is_where_state_evolution_stops():
    q_s = 0.1
    for _ in range(80):
        q_s = sparse().mmse((q_s + 1e-6) / 0.16)
    assert sensing(0.16).fixed_points().amp.q_s == approx(q_s, 1e-10)


def test_the_bayes_error_jumps_where_the_areas_are_equal():
    """Maxwell's rule, from the mmse alone: dΦ/dq_d = (α q_d J − 1) mmse′/(2 q_d)."""

    def gap(alpha):
        points = sensing(alpha).fixed_points()
        t = np.linspace(math.log(points[0].q_d), math.log(points[-1].q_d), 65)
        q_s = sparse().mmse(np.exp(t))
        entropies = alpha / 2 * math.log((q_s[-1] + 1e-6) / (q_s[0] + 1e-6))
        ratio = q_s / np.exp(t) / 2
        return entropies - integrate.simpson(ratio, x=t) - ratio[-1] + ratio[0]

    jump = optimize.brentq(gap, 0.15, 0.17, xtol=1e-6)
    below, above = (sensing(jump * f).fixed_points() for f in (0.9999, 1.0001))
    assert below.bayes == below.amp != below.bound
    assert above.bayes == above.bound != above.amp


def test_roots_close_together_and_tiny():
    threshold = hd.recovery_thresholds(sparse()).algorithmic
    zero, middle, upper = sensing(threshold * (1 - 1e-8), 0).fixed_points()
    assert zero.q_s == 0 < upper.q_s - middle.q_s < 1e-4
    assert len(sensing(threshold * (1 + 1e-13), 0).fixed_points()) == 1
    tiny = sensing(0.18, 1e-13).fixed_points().bound
    assert tiny.q_s == approx(1e-13 * 0.1 / 0.08, 1e-3)


def test_a_root_that_floats_cannot_resolve():
    """Far from the atom the Gaussian is alone, so α = ρ/(1 + q_d)."""
    signal = hd.Mixture([(0.75, NONE), (0.25, hd.Gaussian(mean=50))])
    found = sensing("1/4 - 10^-16", 0, signal).bounds().mean_field
    assert found == approx(1e-16)


def test_five_solutions_match_a_dense_scan():
    parts = [(0.8, NONE), (0.1, hd.Gaussian(variance=1e-8)), (0.1, hd.Gaussian(variance=1e4))]
    signal, q_d = hd.Mixture(parts), np.geomspace(1e-17, 1e5, 150)
    crossed = np.flatnonzero(np.diff((signal.mmse(q_d) + 1e-16) / q_d > 0.207))
    found = [p.q_d for p in sensing(0.207, 1e-16, signal).fixed_points()]
    assert len(found) == 5
    assert list(np.searchsorted(q_d, found) - 1) == list(crossed)


@pytest.mark.parametrize(
    ("noise", "signal", "alphas"),
    [
        (hd.Gaussian(variance=1e-6), sparse(), np.linspace(0.1, 0.24, 8)),
        (NONE, sparse(0.3), np.arange(0.1, 0.65, 0.1)),
        (hd.Gaussian(variance=1e-3), hd.Rademacher(), [0.1, 0.2, 0.3, 0.45, 0.6]),
        (hd.Laplace(), hd.Laplace(), np.linspace(1, 1.1, 12)),
        (sparse(0.5), None, [1.5, 1.9, 2.05, 3, 9]),
    ],
)
def test_a_sweep_equals_its_points(noise, signal, alphas):
    swept = hd.Problem(alpha=alphas, noise=noise, signal=signal).fixed_points()
    for i, alpha in enumerate(alphas):
        one = hd.Problem(alpha=round(alpha, 12) + 1e-5, noise=noise, signal=signal).fixed_points()
        alone = hd.Problem(alpha=[alpha], noise=noise, signal=signal).fixed_points()
        for pick in "bound", "bayes", "amp":
            assert getattr(swept, pick).q_s[i] == approx(getattr(alone, pick).q_s[0])
            assert getattr(swept, pick).q_s[i] == approx(getattr(one, pick).q_s, 1e-2)
    with pytest.raises(hd.InvalidInput, match="varies along a sweep"):
        len(swept)


def test_where_zero_counts():
    def least(alpha, noise, signal=None):
        return hd.Problem(alpha=alpha, noise=noise, signal=signal).bounds().mean_field

    assert least(0.3, NONE, sparse(0.5)) == approx(0.337772740369885046)
    assert least(0.5, NONE, hd.Uniform(-1, 1)) == approx(0.157890543893478)
    assert least(0.3, NONE, sparse(0.3)) > 0 == least(0.1 + 0.2, NONE, sparse(0.3))
    assert least(2, sparse(0.5)) > 0 == least(2.01, sparse(0.5))
    assert least(1, NONE, hd.Laplace()) == least(0.2, sparse(), NONE) == 0
    assert least(0.1, hd.Uniform(-1, 1), hd.Rademacher()) == 0
    assert least(1, hd.Laplace()) == math.inf


def test_bounded_noise_recovers_signs_only_with_enough_measurements():
    """A measurement carries at most log(√(2πe)/0.02) = 5.3 nats, and a sign takes 0.69."""
    noise, signal = hd.Uniform(-0.01, 0.01), hd.Rademacher()
    few, many = (
        hd.Problem(alpha=a, noise=noise, signal=signal).fixed_points() for a in (0.12, 0.14)
    )
    assert few.bayes.q_s > 0.8
    assert many.bayes.q_s == few.bound.q_s == 0


def laplace_fisher(q):
    """J of the smoothed Laplace law, from its density by mpmath alone."""

    def integrand(y):
        a, b = (mp.exp(q / 2 - u) * mp.ncdf((u - q) / mp.sqrt(q)) / 2 for u in (y, -y))
        return (a - b) ** 2 / (a + b)

    return 2 * mp.quad(integrand, [0, 2, 6, 20, 80], method="gauss-legendre")


def test_31_and_36_in_mpmath():
    laplace = hd.Laplace()
    bounds = hd.Problem(alpha=1.7, noise=laplace, signal=laplace).bounds(digits=25)
    noiseless = hd.Problem(alpha=0.4, noise=NONE, signal=laplace).bounds(digits=25)
    with mp.workdps(30):
        q, alpha = mp.mpf(str(bounds.implicit)), mp.mpf("1.7")
        assert abs(q * (alpha * laplace_fisher(q) + 1) - 1) < 1e-24
        q, alpha = mp.mpf(str(noiseless.mean_field)), mp.mpf("0.4")
        assert abs(alpha * (1 - alpha) / laplace_fisher(q / alpha) / q - 1) < 1e-24
        assert abs(mp.mpf(str(noiseless.explicit)) - (1 - alpha)) < 1e-25
        assert q > 1 - alpha


def test_the_chain_for_laplace_laws():
    bounds = hd.Problem(alpha=1.7, noise=hd.Laplace(), signal=hd.Laplace()).bounds()
    expected = [1 / 2.7, 0.462440474840668726, 0.559410494696468853, 0.801181266741041406]
    assert list(bounds.to_dict().values()) == approx(expected)


@pytest.mark.parametrize("i", range(len(LAWS)))
def test_the_chain_over_the_catalogue(i):
    for signal in None, LAWS[(3 * i + 1) % len(LAWS)](2.0):
        problem = hd.Problem(
            alpha=1.5 if signal is None else 0.7, noise=LAWS[i](1.0), signal=signal
        )
        chain = list(problem.bounds().to_dict().values())
        chain.append(problem.solve(loss="|x|", penalty=signal and "|x|").q_s)
        assert all(a <= b * (1 + 1e-11) for a, b in pairwise(chain)), chain


@settings(max_examples=25, deadline=None)
@given(
    st.sampled_from([0, 1, 6, 7, 8]),
    st.sampled_from([0, 1, 7, 8]),
    st.floats(-3, 6),
    st.floats(-6, 1),
    st.integers(-20, 20),
)
def test_solutions_solve_30_in_any_units(i, j, log_alpha, log_noise, power):
    alpha, unit = 10**log_alpha * 1.01, 2.0**power
    noise, signal = LAWS[i](10**log_noise), LAWS[j](1.0)
    points = hd.Problem(alpha=alpha, noise=noise, signal=signal).fixed_points()
    assert [p.stable for p in points] == [k % 2 == 0 for k in range(len(points))]
    for p in points:
        if p.q_s > 1e-100:
            assert alpha * p.q_d * noise.fisher(p.q_s) == approx(1, 1e-10)
            assert signal.mmse(p.q_d) == approx(p.q_s, 1e-9)
    scaled = hd.Problem(alpha=alpha, noise=LAWS[i](unit * 10**log_noise), signal=LAWS[j](unit))
    assert [p.q_d / unit**2 for p in scaled.fixed_points()] == approx([p.q_d for p in points])


def test_alpha_just_above_one():
    """1/J[ε_q] = q + variance + O(1/q²) for a symmetric law."""
    bounds = hd.Problem(alpha=1.000001, noise=hd.Laplace()).bounds()
    assert (bounds.explicit, bounds.mean_field) == approx((1e6, 2e6))


def test_bounds_in_symbols():
    alpha, b, v, w = sp.symbols("alpha b v w")
    bounds = hd.Problem(alpha=alpha, noise=NONE, signal=hd.Laplace(b)).bounds()
    assert bounds.explicit.subs({alpha: sp.Rational(1, 4), b: 2}) == 3
    assert bounds.explicit.subs(alpha, 2) == bounds.classical == 0
    with pytest.raises(hd.NoClosedForm):
        _ = bounds.mean_field
    assert "optimal_equations" in repr(bounds)
    formula = sensing(alpha, v, hd.Gaussian(variance=w)).bounds().mean_field
    number = sensing(0.7, 0.3, hd.Gaussian(variance=2)).fixed_points().bayes.q_s
    assert float(formula.subs({alpha: 0.7, v: 0.3, w: 2})) == approx(number)
    assert hd.Problem(alpha=alpha, noise=hd.Laplace()).bounds().explicit.subs(alpha, 1) == sp.oo


def test_sweeps_of_bounds_hold_infinities():
    bounds = hd.Problem(alpha=[0.5, 1, 2, 2, 2], noise=hd.Laplace()).bounds()
    assert list(bounds.explicit) == [math.inf, math.inf, 1, 1, 1]
    assert list(bounds.mean_field) == approx([math.inf] * 2 + [1.824754077623181698] * 3)


def test_refusals():
    problem = hd.Problem(alpha=2, noise=hd.Empirical([1.0, 2.0, 4.0]))
    for call in problem.bounds, problem.fixed_points, problem.optimal:
        with pytest.raises(hd.InvalidInput, match="bandwidth"):
            call()
    with pytest.raises(hd.InvalidInput, match="digits"):
        sensing(1).bounds(digits=0)
    with pytest.raises(hd.NoSolution, match="alpha > 1"):
        hd.Problem(alpha=0.5, noise=hd.Laplace()).fixed_points()


def test_thresholds_of_a_sparse_signal():
    found = hd.recovery_thresholds(sparse([0, 0.1, 1]), penalty="|x|")
    assert list(found.information) == [0, 0.1, 1]
    assert list(found.algorithmic) == approx([0, 0.2075590787, 1], 1e-9)
    assert list(found.convex) == approx([0, 0.3287935055, 1], 1e-9)
    precise = hd.recovery_thresholds(sparse(), digits=20)
    assert float(precise.algorithmic) == approx(found.algorithmic[1])
    assert precise.convex is None


@pytest.mark.parametrize("sides", [1, 2])
@pytest.mark.parametrize("tau", [0.1, 1.0, 4.0])
def test_donoho_tanner_in_parametric_form(sides, tau):
    density, tail = stats.norm.pdf(tau), stats.norm.sf(tau)
    alpha = sides * density / (tau + sides * (density - tau * tail))
    share = alpha * (1 - tau * tail / density)
    signal = hd.Mixture([(1 - share, NONE), (share, hd.Uniform(0, 1))])
    penalty = hd.Absolute() if sides == 2 else hd.Absolute() + hd.Box(0, math.inf)
    assert hd.recovery_thresholds(signal, penalty).convex == approx(alpha)


@pytest.mark.parametrize(
    ("signal", "penalty", "expected"),
    [
        (hd.Rademacher(), hd.Box(-1, 1), 0.5),
        (hd.Rademacher(), "|x|", 1),
        (hd.Laplace(), "|x|", 1),
        (sparse(), "x^2", 1),
        (sparse(), hd.Box(0, math.inf), math.inf),
        (hd.Mixture([(0.9, NONE), (0.1, hd.Uniform(0, 1))]), hd.Box(0, math.inf), 0.55),
        (hd.Mixture([(0.9, NONE), (0.1, hd.Cauchy())]), hd.ElasticNet(l1=1, l2=1), 1),
    ],
)
def test_plain_convex_thresholds(signal, penalty, expected):
    assert hd.recovery_thresholds(signal, penalty).convex == approx(expected)


def test_the_solver_recovers_at_the_convex_threshold():
    penalty = hd.ElasticNet(l1=1, l2=1)
    alpha = hd.recovery_thresholds(sparse(), penalty).convex
    below, above = (
        sensing(alpha * f, 0).solve(loss=hd.Box(0, 0), penalty=penalty).q_s for f in (0.999, 1.001)
    )
    assert below > 0 == above


def test_the_plot_shows_the_curve():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    ax = sensing(0.18).fixed_points().plot(figure.subplots())
    lines = {line.get_label(): line.get_xydata() for line in ax.lines}
    alpha, q_s = lines["unstable"][~np.isnan(lines["unstable"][:, 1])].T
    assert np.interp(0.18, alpha, q_s) == approx(0.00254199522661, 1e-3)
    assert {"stable", "Bayes"} <= set(lines)


def test_the_solution_beside_zero_just_past_a_threshold():
    """Without noise (30) is mmse(q_d) = α q_d."""
    zero, beside, _ = hd.Problem(alpha=0.1 + 0.2, noise=NONE, signal=sparse(0.3)).fixed_points()
    assert (zero.q_s, zero.stable, beside.stable) == (0, True, False)
    with mp.workdps(40):
        q, rho = mp.mpf(beside.q_d), mp.mpf("0.3")

        def doubt(z):  # of whether y = √q z came from the atom
            y = mp.sqrt(q) * z
            atom, rest = (1 - rho) * mp.npdf(z), rho * mp.sqrt(q) * mp.npdf(y, 0, mp.sqrt(1 + q))
            return z * z * atom * rest / (atom + rest)

        excess = 2 * mp.quad(doubt, range(0, 21)) / (1 + q) ** 2 - rho * q / (1 + q)
    assert float(excess) == approx(4e-17)
