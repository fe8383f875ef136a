import itertools
import pickle

import mpmath
import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

import hdsym as hd
from hdsym.laws.entropy import entropy
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.kits import FLOATS

Channel = hd.GaussianChannel
BINARY = Channel(hd.Rademacher())
SKEWED = hd.Discrete({-1: 0.7, 2: 0.3})
LAWS = [
    hd.Gaussian(mean=1, variance=2),
    SKEWED,
    hd.BernoulliGaussian(density=0.1),
    hd.Laplace(),
    hd.Uniform(0, 3),
    hd.Logistic(),
    hd.StudentT(5),
    hd.Mixture([(0.8, hd.PointMass(1)), (0.2, hd.Laplace(2))]),
]
QUANTITIES = "mmse", "mutual_information", "free_energy"


def close(value, rel=1e-11):
    return pytest.approx(value, rel=rel, abs=0)


def test_binary_information_against_mpmath():
    with mpmath.workdps(40):
        log_cosh = mpmath.quad(
            lambda z: mpmath.npdf(z) * mpmath.log(mpmath.cosh(1 + z)), mpmath.linspace(-16, 16, 9)
        )
        assert abs(1 - log_cosh - BINARY.mutual_information(snr=1, digits=30)) < 1e-29
    assert BINARY.mutual_information(snr=10**0.0187) / np.log(2) == close(0.5, 1e-4)


@pytest.mark.parametrize("law", LAWS, ids=repr)
def test_identities_in_floats(law):
    channel, snr = Channel(law), np.array([1e-3, 0.7, 50, 1e12])
    total = channel.mutual_information(snr) + channel.free_energy(snr)
    assert total == close(snr * law.moment(2) / 2)
    nodes, weights = np.polynomial.legendre.leggauss(10)
    rise = np.diff(channel.mutual_information([1, 1.5]))[0]
    assert rise == close(channel.mmse(1.25 + nodes / 4) @ weights / 8, 1e-10)


@pytest.mark.parametrize("law", LAWS[:3], ids=repr)
def test_identities_to_30_digits(law):
    channel, step = Channel(law), sp.Rational(1, 10**16)
    below, above = channel.mutual_information([2 - step, 2 + step], digits=49)
    assert abs((above - below) / step / channel.mmse(2, digits=31) - 1) < 1e-30
    total = (above + below) / 2 + channel.free_energy(2, digits=31)
    assert abs(total / law.moment(2, digits=31) - 1) < 1e-30


@pytest.mark.parametrize("law", [hd.Rademacher(), hd.Laplace(), hd.Logistic()], ids=repr)
def test_small_snr_follows_the_series(law):
    channel, v, snr = Channel(law), law.moment(2), np.array([0, 1e-12, 1e-7])
    s = snr * v
    assert channel.free_energy(snr) == close(s**2 / 4 - s**3 / 6)
    assert channel.mutual_information(snr) == close(s / 2 - s**2 / 4)
    assert channel.mmse(snr) == close(v * (1 - s))


def test_large_snr_gives_the_entropy():
    assert Channel(SKEWED).mutual_information(1e12) == close(-0.7 * np.log(0.7) - 0.3 * np.log(0.3))
    expected = 1 + np.log(2) - np.log(2 * np.pi * np.e / 1e12) / 2
    assert Channel(hd.Laplace()).mutual_information(1e12) == close(expected)
    ar = Arithmetic(FLOATS)
    assert entropy(hd.Cauchy().bind(ar), 0.0)[0] == close(np.log(4 * np.pi))
    assert entropy(SKEWED.bind(ar), 0.0)[0] == -np.inf


def test_a_law_without_a_second_moment():
    channel = Channel(hd.Cauchy())
    nodes, weights = np.polynomial.legendre.leggauss(10)
    rise = np.diff(channel.mutual_information([1, 1.5]))[0]
    assert rise == close(channel.mmse(1.25 + nodes / 4) @ weights / 8, 1e-10)
    assert channel.mmse(0) == np.inf
    with pytest.raises(hd.InvalidInput, match="second moment"):
        channel.free_energy(1)
    with pytest.raises(hd.NoSolution, match="no mean"):
        channel.posterior_mean(1, snr=0)


def test_gaussian_formulas_and_both_routes():
    v, m, snr, y = sp.symbols("v m snr y")
    channel = Channel(hd.Gaussian(mean=m, variance=v))
    assert channel.mutual_information(snr) == sp.log(1 + snr * v) / 2
    numbers, at = Channel(hd.Gaussian(mean=-1, variance=3)), {m: -1, v: 3, snr: 2, y: 1}
    for name in QUANTITIES:
        expected = float(getattr(channel, name)(snr).subs(at))
        assert getattr(numbers, name)(2, method="quadrature") == close(expected)
    assert float(channel.posterior_mean(y, snr).subs(at)) == close((3 * 2**0.5 - 1) / 7)
    with pytest.raises(hd.NoClosedForm):
        BINARY.free_energy(snr)


def test_posterior_mean_broadcasts():
    y, snr = np.array([[-2], [0], [0.3]]), np.array([0, 1e-12, 2, 1e12])
    assert BINARY.posterior_mean(y, snr) == close(np.tanh(np.sqrt(snr) * y))
    assert Channel(SKEWED).posterior_mean(5, snr=0) == close(-0.1)


@settings(max_examples=12, deadline=None)
@given(st.integers(-6, 6), st.floats(-6, 3), st.floats(0.001, 0.9))
def test_units_change_nothing_else(power, log_snr, density):
    unit, snr = 100.0**power, 10**log_snr
    plain, scaled = (Channel(hd.BernoulliGaussian(density=density, variance=v)) for v in (1, unit))
    for name, factor in zip(QUANTITIES, (unit, 1, 1), strict=True):
        assert getattr(scaled, name)(snr / unit) == close(factor * getattr(plain, name)(snr))


@pytest.mark.parametrize("name", QUANTITIES)
def test_a_rotated_product_is_a_sum_of_scalar_channels(name):
    pairs = list(itertools.product(SKEWED.table, [(-1, 0.5), (1, 0.5)]))
    points = [[3 * a + 4 * b, 4 * a - 3 * b, 0] for (a, _), (b, _) in pairs]
    vector = Channel.vector(points, [p * r for (_, p), (_, r) in pairs])
    snr = np.array([0, 1e-6, 0.01, 0.1, 1, 20, 1e12])
    expected = sum(getattr(c, name)(25 * snr) for c in (Channel(SKEWED), BINARY))
    assert getattr(vector, name)(snr) == close(expected * (25 if name == "mmse" else 1))


def test_vectors_in_three_dimensions_and_many():
    cube = np.array(list(itertools.product([-1, 1], repeat=3))) @ [
        [1, 2, 2],
        [2, 1, -2],
        [2, -2, 1],
    ]
    assert Channel.vector(cube).mmse(0.2) == close(27 * BINARY.mmse(1.8))
    assert Channel.vector(cube).mutual_information(1e-12) == close(27e-12 / 2)
    expected = BINARY.mutual_information(1, digits=30)
    product = Channel.vector(list(itertools.product([-1, 1], repeat=4)))
    assert abs(product.mutual_information(1, digits=30) - 4 * expected) < 1e-29
    line = Channel.vector([[1] * 25, [-1] * 25])
    assert abs(line.mutual_information("1/25", digits=30) - expected) < 1e-29


def test_a_triangle_against_its_definition():
    points, weights = np.array([[0, 0], [2, 0], [0.5, 1.5]]), np.array([0.5, 0.3, 0.2])
    channel, (z, w) = Channel.vector(points, weights), np.polynomial.hermite_e.hermegauss(150)
    y = points[:, None, None] + np.stack(np.meshgrid(z, z), -1)
    energy = y @ points.T - (points**2).sum(1) / 2 + np.log(weights)
    means = softmax(energy, -1) @ points
    errors = ((means - points[:, None, None]) ** 2).sum(-1)
    assert channel.mmse(1) == close(weights @ (errors @ w @ w) / (2 * np.pi))
    log_z = np.log(np.exp(energy).sum(-1))
    assert channel.free_energy(1) == close(weights @ (log_z @ w @ w) / (2 * np.pi))
    assert channel.posterior_mean(y[1, 70, 72:75], 1) == close(means[1, 70, 72:75])


def test_gaussian_vectors():
    rng = np.random.default_rng(0)
    root, y = rng.normal(size=(2, 6, 6))
    covariance = root @ root.T
    channel, output = Channel.gaussian(covariance), np.eye(6) + 4 * covariance
    assert channel.mutual_information(4) == close(np.linalg.slogdet(output)[1] / 2)
    assert channel.mmse(4) == close(np.trace(np.linalg.solve(output, covariance)))
    assert channel.posterior_mean(y, 4) == close(2 * y @ np.linalg.solve(output, covariance))
    singular, snr = Channel.gaussian([[1, 1], [1, 1]]), sp.Symbol("snr")
    assert singular.mmse(1e12) == close(2 / (1 + 2e12))
    assert singular.mutual_information(snr) == sp.log(2 * snr + 1) / 2


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: BINARY.mmse(-1), "snr must be"),
        (lambda: Channel("Gaussian"), "must be a law"),
        (lambda: Channel.vector(np.eye(5)), "span 3 dimensions"),
        (lambda: Channel.vector([[0, 1], [1]]), "different lengths"),
        (lambda: Channel.vector([[0, 1], [1, 0]], [1]), "one probability for each"),
        (lambda: Channel.vector([[0, 1], [1, 0]], [0.5, 0.6]), "add up"),
        (lambda: Channel.vector([[0, np.nan]]), "finite"),
        (lambda: Channel.vector([]), "table of numbers"),
        (lambda: Channel.vector(np.eye(2)).posterior_mean([1, 2, 3], 1), "2 coordinates"),
        (lambda: Channel.gaussian([1, 2]), "square"),
        (lambda: Channel.gaussian([[1, 2], [2, 1]]), "semidefinite"),
        (lambda: Channel.gaussian([[1, 0], [0.5, 1]]), "symmetric"),
    ],
)
def test_bad_input(call, words):
    with pytest.raises(hd.InvalidInput, match=words):
        call()


@pytest.mark.parametrize("channel", [BINARY, Channel.vector(np.eye(2)), Channel.gaussian([[2]])])
def test_channels_pickle(channel):
    copy = pickle.loads(pickle.dumps(channel))
    assert copy == channel and copy.mmse(1) == channel.mmse(1)
    assert repr(copy).startswith("GaussianChannel")


def test_an_mmse_far_below_the_rounding_of_the_posterior_mean():
    channel = hd.GaussianChannel(hd.Rademacher())
    other = channel.mmse(1200, digits=14, method="quadrature")
    assert channel.mmse(1200) == pytest.approx(float(other), rel=1e-11, abs=0)
