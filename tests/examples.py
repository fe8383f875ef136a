"""The catalogue, as the tests run over it, and a comparison at many digits."""

import math

import mpmath

import hdsym as hd

QUADRATIC = [
    hd.Quadratic(0.7),
    hd.Absolute(1.3),
    hd.ElasticNet(l1=0.4, l2=0.2),
    hd.Huber(0.9),
    hd.Pinball(0.3),
    hd.EpsilonInsensitive(0.25),
]
CONSTRAINTS = [hd.Box(-1, 0.5), hd.Box(0, math.inf), hd.Box(0, math.inf) + hd.Absolute(0.5)]
SMOOTH = [hd.LogCosh(), hd.Power(1.5), hd.Power(3), 2 * hd.LogCosh() + hd.Absolute(0.5)]
FUNCTIONS = QUADRATIC + CONSTRAINTS + SMOOTH

CLOSED_LAWS = [
    hd.Gaussian(mean=0.3, variance=0.8),
    hd.Laplace(0.7),
    hd.Uniform(-1, 2),
    hd.PointMass(0.5),
    hd.Rademacher(),
    hd.Discrete({-1: 0.2, 0: 0.5, 3: 0.3}),
    hd.BernoulliGaussian(density=0.3, variance=2),
    hd.Mixture([(0.9, hd.Gaussian()), (0.1, hd.Laplace(5))]),
]
OTHER_LAWS = [hd.Logistic(0.6), hd.StudentT(5, 1.2), hd.Cauchy(0.5)]
LAWS = CLOSED_LAWS + OTHER_LAWS


def assert_digits(got, expected, digits):
    """Relative agreement, to within one unit of the last digit."""
    with mpmath.workdps(digits + 20):
        got, expected = (mpmath.mpf(str(v).replace("oo", "inf")) for v in (got, expected))
        assert got == expected or abs(got - expected) <= abs(expected) * mpmath.mpf(10) ** (
            1 - digits
        ), (got, expected)


def assert_same_solution(got, expected, digits):
    for name, value in expected.to_dict().items():
        if value is not None:
            assert_digits(getattr(got, name), value, digits)
