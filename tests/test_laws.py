import math
import pickle

import mpmath
import numpy as np
import pytest
import sympy as sp
from examples import CLOSED_LAWS, LAWS, assert_digits
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import voigt_profile

import hdsym as hd

b, m, q, v, y = sp.symbols("b m q v y")
TWINS = [
    (hd.Gaussian(mean=1, variance=4), stats.norm(1, 2)),
    (hd.Laplace(2), stats.laplace(0, 2)),
    (hd.Logistic(0.5), stats.logistic(0, 0.5)),
    (hd.Uniform(-1, 3), stats.uniform(-1, 4)),
    (hd.StudentT(5.5, 2), stats.t(5.5, 0, 2)),
    (hd.Cauchy(3), stats.cauchy(0, 3)),
    (hd.Distribution("Piecewise((x^1.5*exp(-x), x > 0), (0, True))"), stats.gamma(2.5)),
    (hd.Distribution("exp(-log(x)^2/2)/x"), stats.lognorm(1)),
]


@pytest.mark.parametrize(("law", "twin"), TWINS, ids=[repr(law) for law, _ in TWINS])
def test_density_moments_and_samples_match_scipy(law, twin):
    at = np.array([-2.5, -0.3, 0.1, 1.7, 12])
    np.testing.assert_allclose(law.pdf(at), twin.pdf(at), rtol=1e-11)
    second = twin.moment(2) if np.isfinite(twin.var()) else math.inf
    for method in None, "quadrature":
        assert law.moment(2, method=method) == pytest.approx(second, rel=1e-11)
    assert stats.kstest(law.sample(20000, seed=1), twin.cdf).pvalue > 0.001


@pytest.mark.parametrize("law", CLOSED_LAWS, ids=repr)
def test_both_routes_give_the_same_average(law):
    text = "max(x - 1/3, 0)^2 + |x|*exp(-x^2/7)"
    assert_digits(
        law.expect(text, digits=30, method="formula"),
        law.expect(text, digits=30, method="quadrature"),
        30,
    )


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda d: hd.Laplace().fisher(0.5, digits=d), "0.4814452977151420670724970372910599"),
        (lambda d: hd.Laplace().fisher(1e-12, digits=d), "0.9999988716216149085026179136934474"),
        (lambda d: hd.Logistic().fisher(1, digits=d), "0.2423102422166983818502477312077672"),
        (
            lambda d: hd.BernoulliGaussian(density=0.1).mmse(0.01, digits=d),
            "0.001723373370297172147181713890293280",
        ),
        (
            lambda d: hd.Uniform(0, 1000).posterior_mean(-100, 1, digits=d),
            "0.009998000999260705184902394575458475",
        ),
        (
            lambda d: hd.Gaussian().expect("max(1, x)", digits=d),
            "1.083315470587686298383062738567599",
        ),
        (lambda d: hd.Gaussian(mean=40).expect("x^2", method="quadrature", digits=d), "1601"),
        (lambda d: hd.StudentT(2.5).moment(2, method="quadrature", digits=d), "5"),
    ],
)
def test_values_from_a_separate_solver(call, expected):
    assert_digits(call(None), expected, 12)
    assert_digits(call(30), expected, 30)


def test_a_tail_that_underflows_before_it_ends():
    assert hd.StudentT(2.1).moment(2, method="quadrature") == pytest.approx(21, rel=1e-11)


@pytest.mark.parametrize("law", [hd.Uniform(0, 1), hd.Uniform(0.1, 1.1)], ids=repr)
def test_both_edges_count_under_smoothing_below_their_rounding(law):
    """Two separate edges give J ∝ 1/√q."""
    assert law.fisher(1e-40) == pytest.approx(law.fisher(1e-4) * 1e18, rel=1e-11)


def test_student_with_many_degrees_of_freedom_keeps_its_digits():
    with mpmath.workdps(40):
        n = mpmath.mpf(10**7)
        expected = (1 + 1 / n) ** (-(n + 1) / 2) / (mpmath.sqrt(n) * mpmath.beta(n / 2, 0.5))
    assert_digits(hd.StudentT(1e7).pdf(1), expected, 12)


@pytest.mark.parametrize("variance", [1e-8, 0.3, 50, 1e6])
def test_smoothed_cauchy_is_the_voigt_profile(variance):
    at = np.array([0, 0.7, 30, 1e5])
    np.testing.assert_allclose(
        hd.Cauchy(2).smoothed(variance).pdf(at), voigt_profile(at, variance**0.5, 2), rtol=1e-11
    )


@pytest.mark.parametrize("law", [hd.Laplace(0.7), hd.Uniform(-1, 2)], ids=repr)
def test_closed_form_smoothing_is_the_convolution(law):
    formula = law.smoothed(q).pdf(y).subs({q: sp.Rational(3, 5), y: sp.Rational(3, 2)})
    kernel = "exp(-(x - 3/2)^2/(6/5))/sqrt(6*pi/5)"
    assert_digits(formula.evalf(55), law.expect(kernel, method="quadrature", digits=50), 50)


@pytest.mark.parametrize("law", LAWS, ids=repr)
@given(q=st.sampled_from([1e-3, 0.05, 0.7, 9.0, 200.0]))
def test_mmse_and_fisher_information_add_up(law, q):
    assert law.mmse(q) + q * q * law.fisher(q) == pytest.approx(q, rel=1e-11)


@pytest.mark.parametrize("law", LAWS, ids=repr)
def test_posterior_mean_is_bayes_rule(law):
    kernel = "exp(-(x - 1.3)^2/0.8)"
    expected = law.expect(f"x*{kernel}") / law.expect(kernel)
    assert law.posterior_mean(1.3, 0.4) == pytest.approx(expected, rel=2e-11)


@pytest.mark.parametrize(
    "law", [hd.Logistic(2), hd.StudentT(3.5, 2), hd.Cauchy(2), hd.Laplace(2)], ids=repr
)
def test_stated_fisher_information_is_the_integral(law):
    assert law.fisher() == pytest.approx(law.fisher(method="quadrature"), rel=1e-11)


@pytest.mark.parametrize("law", [hd.Logistic(2), hd.StudentT(9.5, 2).smoothed(1)], ids=repr)
@pytest.mark.parametrize("n", [4, 6])
def test_stated_moments_are_the_integrals(law, n):
    assert law.moment(n) == pytest.approx(law.moment(n, method="quadrature"), rel=1e-11)


def test_what_diverges_is_infinite():
    triangle = hd.Distribution("max(1 - |x|, 0)")
    assert {law.fisher() for law in (hd.Uniform(0, 1), hd.Rademacher(), triangle)} == {math.inf}
    assert hd.StudentT(2).moment(2) == hd.Cauchy().moment(1) == math.inf
    assert hd.Laplace().expect("exp(2*x)") == hd.Gaussian().expect("1/x^2") == math.inf
    with pytest.raises(hd.NoSolution):
        hd.Cauchy().expect("x")


def test_narrow_features_far_from_the_origin_are_found():
    law = hd.Distribution("exp(-16*(x - 100)^4) + exp(-x^4)")
    assert law.moment(1) == pytest.approx(100 / 3, rel=1e-11)
    bump = hd.Gaussian().expect("exp(-1e8*(x - 3)^2)", method="quadrature")
    assert bump == pytest.approx(hd.Gaussian().expect("exp(-1e8*(x - 3)^2)"), rel=1e-11)


def test_exact_zeros():
    assert hd.Rademacher().moment(1) == 0 == hd.Uniform(-1, 1).moment(3, digits=20)
    assert hd.Logistic().posterior_mean(0, 1) == hd.Logistic().expect("tanh(x)") == 0


def test_formulas_hold_for_either_sign_of_a_location():
    gaussian, laplace = hd.Gaussian(mean=m).expect("|x|"), hd.Laplace(b).expect("|x - m|")
    for value in -1, 0, 2:
        folded = value * math.erf(value / 2**0.5) + (2 / math.pi) ** 0.5 * math.exp(-(value**2) / 2)
        assert float(gaussian.subs(m, value)) == pytest.approx(folded)
        assert float(laplace.subs({m: value, b: 2})) == pytest.approx(
            abs(value) + 2 * math.exp(-abs(value) / 2)
        )


def test_typed_densities_get_the_closed_forms_of_their_twins():
    assert hd.Distribution("exp(-|x|/b)").moment(2) == hd.Laplace(b).moment(2) == 2 * b**2
    assert (
        hd.Distribution("exp(-x^2/(2*v))").mmse(q)
        == hd.Gaussian(variance=v).mmse(q)
        == q * v / (q + v)
    )


@pytest.mark.parametrize(
    "law",
    [hd.Gaussian(mean=1, variance=3), hd.Laplace(2), hd.Logistic(2), hd.Uniform(0, 4)],
    ids=repr,
)
def test_energy_is_minus_the_log_density(law):
    assert law.energy([0.5, 3]) == pytest.approx(-np.log(law.pdf([0.5, 3])), rel=1e-11)


@pytest.mark.parametrize(
    "call",
    [
        lambda: hd.Gaussian(variance=-1),
        lambda: hd.Uniform(1, 1),
        lambda: hd.BernoulliGaussian(density=1.5),
        lambda: hd.Mixture([(0.5, hd.Gaussian()), (0.4, hd.Laplace())]),
        lambda: hd.Mixture([(hd.Gaussian(), 1)]),
        lambda: hd.Discrete({}),
        lambda: hd.Distribution("1/(1 + |x|)"),
        lambda: hd.Distribution("x*exp(-x^2)"),
        lambda: hd.Rademacher().pdf(0),
        lambda: hd.Rademacher().energy,
        lambda: hd.Cauchy().energy,
        lambda: hd.Gaussian().expect("log(x)"),
        lambda: hd.Gaussian().moment(-1),
        lambda: hd.Gaussian().mmse(1, digits=10**6),
        lambda: hd.Gaussian().mmse(1, method="simpson"),
    ],
)
def test_bad_input_is_refused(call):
    with pytest.raises(hd.InvalidInput):
        call()


@pytest.mark.parametrize(
    "law", [*LAWS, hd.Distribution("exp(-x^4)"), hd.Laplace().smoothed(1)], ids=repr
)
def test_laws_pickle(law):
    copy = pickle.loads(pickle.dumps(law))
    assert copy == law and copy.expect("exp(-x^2)") == law.expect("exp(-x^2)")


def test_typed_parameters_keep_their_signs_and_ranges():
    t = sp.Symbol("t")
    assert hd.Distribution("exp(-|t*x|)").expect("|x|").subs(t, -2) == sp.S.Half
    assert hd.Distribution("exp(-x^2/(2*(1 - t^2)))").moment(2).subs(t, sp.S.Half) == sp.Rational(
        3, 4
    )
    assert hd.Gaussian(mean=1).expect("Heaviside(t*x)").subs(t, 0) == sp.S.Half


def test_a_step_gives_a_density_its_support():
    assert hd.Distribution("x^1.5*exp(-x)*Heaviside(x)").moment(1) == pytest.approx(2.5, rel=1e-11)
    assert hd.Distribution("Heaviside(-x)/(1 + x^2)").moment(1) == -math.inf


def test_slow_exponentials_are_not_taken_for_powers():
    assert hd.StudentT(5).expect("exp(|x|^0.02)") == math.inf
    lognormal = hd.Distribution("exp(-log(x)^2/18)/x")
    assert_digits(lognormal.moment(30, digits=12), sp.exp(4050).evalf(20), 12)


def test_an_infinite_formula_does_not_claim_the_weight_zero():
    w = sp.Symbol("w")
    heavy = hd.Mixture([(w, hd.Cauchy()), (1 - w, hd.Gaussian())]).moment(2)
    sparse = hd.BernoulliGaussian(density=1 - w).fisher()
    for formula in heavy, sparse:
        assert formula.subs(w, sp.S.Half) == sp.oo
        assert formula.subs(w, 0) is sp.nan
