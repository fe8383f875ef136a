"""Nothing hides from quadrature: narrow modes, far tails, poles, and a mixture's switches."""

import math
import tracemalloc

import numpy as np
import pytest
import scipy.integrate
import scipy.stats
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from typed_integrals import SEVERAL, outcome

import hdsym as hd
from hdsym import x
from hdsym.laws.posterior import points
from hdsym.laws.projection import Projection
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.features import features
from hdsym.numeric.kits import FLOATS

ARCSINE = "Piecewise((1/sqrt((x - 1)*(3 - x)), (x > 1) & (x < 3)), (0, True))"


@pytest.mark.parametrize("seed", range(1, 17))
def test_typed_integrals_with_known_answers(seed):
    assert outcome(seed)[1] == "right"


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.floats(-30, 30), st.floats(1, 1e9))
def test_a_peak_is_found_for_any_values_of_its_parameters(level, slope):
    a, b = sp.symbols("a b", real=True)
    found = features(sp.exp(-((a * (sp.log(x) - b)) ** 2)), 0, math.inf, {a: slope, b: level})
    at, width = min(found, key=lambda feature: abs(feature[0] - math.exp(level)))
    assert at == pytest.approx(math.exp(level), rel=1e-13)
    assert 0.5 < width / (at / slope) < 1.2


def test_every_bump_is_a_feature_and_endless_bumps_are_refused():
    bumps = sp.exp(-1000 * sp.sin(sp.pi * x) ** 2)
    assert set(range(1, 101)) <= {round(at, 9) for at, _ in features(bumps, 0.5, 100.5, {})}
    with pytest.raises(hd.AccuracyError, match="too many"):
        features(bumps, -math.inf, math.inf, {})


def test_endless_bumps_count_only_where_the_law_has_mass():
    # The Poisson kernel's Fourier series.
    r = 0.999
    series = 1 + 2 * sum(r**k * math.exp(-k * k / 2) for k in range(1, 12))
    average = hd.Gaussian().expect("(1 - 0.999^2)/(1 + 0.999^2 - 2*0.999*cos(x))")
    assert average == pytest.approx(series, rel=1e-11)


def test_a_faint_wide_term_is_not_cut_off():
    # Under Cauchy(1), x²/(1 + x²/L²) averages to L²/(1 + L).
    average = hd.Cauchy().expect("1/(1 + x^2)^3 + x^2/(1 + x^2/10^120)/10^60")
    assert average == pytest.approx(5 / 16 + 1, rel=1e-11)


@pytest.mark.parametrize(
    ("law", "expr", "expected"),
    [
        (hd.Cauchy(), "x^2/(1 + x^2/10^260)", 1e130),
        (hd.Cauchy(), "tanh(x)^2 + x^2/10^300", math.inf),
        (hd.Cauchy(), "sqrt(1 + x^2)/log(2 + x^2)", math.inf),
        (hd.Cauchy(), "-x^2*sin(x)^2", -math.inf),
        (hd.Gaussian(), "exp(x^2/2)/(1 + x^2)", math.sqrt(math.pi / 2)),
        (hd.Gaussian(), "exp(x^2/2)/sqrt(1 + x^2)", math.inf),
        (hd.Gaussian(), "(1 - cos(x))/x^4", math.inf),
        (hd.Gaussian(), "sin(x)/x", math.sqrt(math.pi / 2) * math.erf(0.5**0.5)),
        (hd.Uniform(0.1, 0.4), "(0.4 - x)^(-3/4)", 4 * 0.3**-0.75),
        (hd.Gaussian(mean=300), "1 - tanh(x)^2", 4 * math.exp(-598)),
    ],
)
def test_tails_and_poles(law, expr, expected):
    assert law.expect(expr) == pytest.approx(expected, rel=1e-11, abs=0)


@pytest.mark.parametrize("shape", ["1/4", "1/100"])
def test_a_gamma_law_with_a_strong_pole_has_its_shape_as_mean(shape):
    law = hd.Distribution(f"Piecewise((x^({shape} - 1)*exp(-x), x > 0), (0, True))")
    assert law.moment(1) == pytest.approx(float(sp.Rational(shape)), rel=1e-11)


def test_the_arcsine_law_away_from_zero():
    assert abs(hd.Distribution(ARCSINE).moment(2, digits=20) - sp.Rational(9, 2)) < 1e-19


@pytest.mark.parametrize("digits", [None, 30])
def test_an_oscillation_under_a_heavy_tail_is_refused(digits):
    with pytest.raises(hd.AccuracyError, match="oscillates"):
        hd.Cauchy().expect("cos(x)", digits=digits)


def test_a_peak_that_floats_cannot_place():
    peak = "10^30*exp(-10^60*(x - 1/3)^2)"
    average = hd.Uniform(0, 1).expect(f"1 + {peak}", method="quadrature")
    assert average == pytest.approx(1 + math.sqrt(math.pi), rel=1e-11)
    with pytest.raises(hd.AccuracyError, match="too narrow"):
        hd.Distribution(f"{peak} + 1/cosh(x)").moment(1)


@pytest.mark.parametrize("seed", [0, 2, 4, 5, 6])  # the other kinds need more digits, and long
def test_typed_integrals_in_several_variables(seed):
    assert outcome(seed, SEVERAL)[1] == "right"


def test_a_small_disc_is_seen_between_two_variables():
    disc = "Piecewise((1, (y - 0.73)^2 + (z - 0.41)^2 < 10^-4), (0, True))"
    chance = scipy.stats.ncx2(2, 0.73**2 + 0.41**2).cdf(1e-4)
    average = hd.evaluate(hd.Average(f"1 + {disc}", ["y", "z"]), {})
    assert average == pytest.approx(1 + chance, rel=1e-11)


def test_a_missing_formula_is_named_as_it_was_typed():
    with pytest.raises(hd.NoClosedForm, match=r"knows no closed form.*tanh\(a\*x\)"):
        hd.Laplace().expect("tanh(a*x)^2")


def test_a_narrow_bump_in_the_error_of_an_estimate():
    # Without a penalty, s_hat − s is Gaussian with the variance q_s.
    problem = hd.Problem(alpha=2, noise=hd.Gaussian(), signal=hd.Gaussian())
    solution = problem.solve(loss="x^2")
    spread = 1 + 2 * 90000 * solution.q_s
    expected = 1 + math.exp(-90000 * 1.7**2 / spread) / math.sqrt(spread)
    average = solution.expect("1 + exp(-90000*(s_hat - s - 1.7)^2)")
    assert average == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize("law", [hd.StudentT(10000), hd.StudentT(1e12).smoothed(1)])
def test_a_power_tail_is_not_log_concave_however_far_out_it_starts(law):
    with pytest.raises(hd.NotConvex):
        _ = law.energy


def test_a_switch_between_nearly_equal_gaussians_is_found_far_out():
    pairs = [(0.5, hd.Gaussian()), (0.5, hd.Gaussian(mean=1, variance=1.00001))]
    law = hd.Mixture(pairs).bind(Arithmetic(FLOATS))
    # Far to the left the two densities are equal where y² = (y − 1)²/variance.
    switch = 1 / (1 - math.sqrt(1.00001))
    projection = Projection(law, 0.0, far=True)
    falls = projection.nodes.y[projection.nodes.curvature < 0.9]
    assert abs(falls - switch).min() < 2


def test_many_components_take_little_memory_and_give_their_sum():
    means = np.linspace(-3, 3, 500)
    law = hd.Mixture([(1 / 500, hd.Gaussian(mean=m)) for m in means]).bind(Arithmetic(FLOATS))
    y = np.linspace(-5, 5, 12000)
    tracemalloc.start()
    at = law.posterior(points(law.ar, y), 0.0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 250e6
    direct = np.exp(-((y[::100, None] - means) ** 2) / 2).mean(axis=1) / math.sqrt(2 * math.pi)
    np.testing.assert_allclose(np.exp(at.log_density[::100, 0]), direct, rtol=1e-12)


def test_the_square_of_a_posterior_mean_gives_back_the_mmse():
    law, q = hd.Laplace(1), sp.Rational(6, 5)
    square = law.posterior_mean(x, q, digits="exact") ** 2
    power = law.smoothed(q).expect(square, method="quadrature")
    assert power == pytest.approx(law.moment(2) - law.mmse(q), rel=1e-11)


@pytest.mark.parametrize(("d", "a"), [(1, 1.5), (30, 20), (-5, 1000)])
def test_a_sum_of_exponentials_with_a_weight_bends_where_its_terms_cross(d, a):
    free = "log(1 + 2*exp(-d)*cosh(a*z))"

    def integrand(z):
        return np.logaddexp(0, np.logaddexp(a * z, -a * z) - d) * scipy.stats.norm.pdf(z)

    breaks = [abs(d) / a, (abs(d) + 40) / a]
    half = scipy.integrate.quad(integrand, 0, 40, points=breaks, epsabs=0, epsrel=1e-13)[0]
    average = hd.evaluate(hd.Average(free, "z"), {"d": d, "a": a})
    assert average == pytest.approx(2 * half, rel=1e-11)


@pytest.mark.parametrize(
    ("law", "faint"), [(hd.Uniform(0, 1), "x^(-0.9999999)"), (hd.Cauchy(), "|x|^0.9999999")]
)
def test_a_faint_term_that_nearly_diverges_is_not_dropped(law, faint):
    with pytest.raises(hd.AccuracyError, match="converges too slowly"):
        law.expect(f"tanh(x)^2 + 1e-17*{faint}")
