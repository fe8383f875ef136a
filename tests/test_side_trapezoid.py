"""The regression's quick rule, against the panels, against more digits, and in sweeps."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hdsym as hd
from benchmarks import quadrature
from hdsym.models.regression.side_integrals import integrals
from hdsym.models.regression.sides import Side
from hdsym.numeric import answer
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.kits import FLOATS

NAMES = "rest", "lost", "error", "power", "kept"
LAWS = [
    lambda s: hd.Gaussian(mean=0.4, variance=s),
    hd.Laplace,
    hd.Cauchy,
    lambda s: hd.StudentT(5, s),
    lambda s: hd.Uniform(-1, s),
    lambda s: hd.Mixture([(0.9, hd.PointMass(0)), (0.1, hd.Logistic(s))]),
]
FUNCTIONS = [
    hd.Huber,
    lambda s: hd.Pinball(0.3),
    lambda s: s * hd.LogCosh(),
    lambda s: hd.LogCosh() + hd.Absolute(s),
    lambda s: hd.Power(1.25),
]
SIZES = st.floats(-2.5, 2.5).map(lambda power: 10**power)


def compared(law, function, q, step):
    """Whether the quick rule answered. Where it does, it must agree with the panels."""
    ar = Arithmetic(FLOATS)
    side = Side(law.bind(ar), function.bind(ar), None)
    with np.errstate(all="ignore"):
        if not (side.quick and (rows := side.quick(NAMES, True, q, step))):
            return False
        values, errors = integrals(side.law, side.curve, NAMES, side.finite, q, step)
    count = len(NAMES)
    gaps = abs(rows[: 3 * count] - values)
    assert np.all(gaps[:count] <= errors + np.array(rows[3 * count :]) * FLOATS.eps)
    assert np.all(gaps <= 1e-8 * (abs(values) + np.tile(values[:count], 3)))
    return True


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.sampled_from(LAWS), st.sampled_from(FUNCTIONS), SIZES, SIZES, SIZES, SIZES)
def test_an_accepted_average_is_within_its_bound(law, function, scale, parameter, q, step):
    compared(law(scale), function(parameter), q, step)


@pytest.mark.parametrize("law", LAWS)
def test_ordinary_settings_are_accepted(law):
    assert compared(law(0.8), hd.LogCosh() + hd.Absolute(0.5), 0.6, 1.3)


def test_a_feature_far_wider_than_the_narrowest_is_resolved_or_refused():
    compared(hd.Cauchy(0.00727), hd.Huber(0.3345), 0.629, 0.00524)
    compared(hd.StudentT(5.34, 0.304), hd.Convex("sqrt(1 + x^2)"), 0.464, 8659.0)


def test_a_narrow_faint_component_is_not_missed():
    law = hd.Mixture([(1 - 1e-9, hd.Gaussian()), (1e-9, hd.PointMass(5.123))])
    compared(law, hd.LogCosh(), 1e-8, 1.0)


@pytest.mark.parametrize("alpha", [1.5, 4])
def test_the_equations_derived_by_hand(alpha):
    smooth = hd.Problem(alpha=alpha, noise=hd.Gaussian()).solve(loss=hd.LogCosh())
    heavy = hd.Problem(alpha=alpha, noise=hd.StudentT(3)).solve(loss=hd.Huber(1))
    assert smooth.q_s == pytest.approx(quadrature.log_cosh(alpha), 1e-11)
    assert heavy.q_s == pytest.approx(quadrature.huber_student(alpha), 1e-11)


def sparse(density):
    return hd.BernoulliGaussian(density=density)


@pytest.mark.parametrize(
    "solve",
    [
        lambda t, **k: hd.Problem(t, hd.Laplace()).solve(hd.Power(1.5), **k),
        lambda t, **k: hd.Problem(2, hd.Laplace(t / 3)).solve(hd.LogCosh(), **k),
        lambda t, **k: hd.Problem(2, hd.Cauchy(t / 2)).solve(hd.Huber(t / 3), **k),
        lambda t, **k: hd.Problem(2, hd.StudentT(t + 1)).solve(hd.Huber(1), **k),
        lambda t, **k: hd.Problem(2, hd.Gaussian()).solve(hd.Power(1 + t / 5), **k),
        lambda t, **k: hd.Problem(0.7, hd.Gaussian(variance=t), sparse(t / 10)).solve(
            hd.Huber(1), t * hd.LogCosh(), **k
        ),
    ],
)
def test_a_sweep_is_solved_on_arrays(solve, monkeypatch):
    values = np.array([1.5, 2.5, 4])
    precise = solve(2.5, digits=16).to_dict()
    monkeypatch.setattr(answer, "_point", None)  # no point may be left to be solved alone
    for name, field in solve(values).to_dict().items():
        if field is not None:
            assert field[1] == pytest.approx(float(precise[name]), 1e-11)


@pytest.mark.parametrize(
    ("law", "function"), [(sparse(0.2), hd.LogCosh()), (hd.StudentT(4), hd.Absolute(0.5))]
)
def test_arrays_at_one_point_give_what_each_number_does(law, function):
    ar = Arithmetic(FLOATS)
    side = Side(law.bind(ar), function.bind(ar), None)
    q, step = np.array([0.05, 1, 30]), np.array([2, 0.1, 5])
    with np.errstate(all="ignore"):
        rows = np.array(side.quick(NAMES, False, q, step))
        for i in range(len(q)):
            values = integrals(side.law, side.curve, NAMES, True, q[i], step[i])[0]
            assert rows[:, i] == pytest.approx(values, 1e-10)


@pytest.mark.parametrize("alpha", [2, [2, 3]])
def test_a_call_in_floats_reports_its_progress(alpha, monkeypatch):
    reports = []
    monkeypatch.setattr(answer.Progress, "advance", lambda _, count=1: reports.append(count))
    hd.Problem(alpha, hd.Gaussian()).solve(hd.LogCosh())
    assert len(reports) > 3  # each step of Newton's method


@pytest.mark.parametrize("function", [hd.Huber(1.2), hd.Pinball(0.3) + hd.Quadratic()])
def test_kinks_far_narrower_than_the_law_are_accepted(function):
    assert compared(hd.StudentT(3), function, 1e-3, 2e-3)
    assert compared(hd.Logistic(0.5), function, 1e-7, 1e-3)


def test_a_sweep_over_decades_is_solved_on_arrays(monkeypatch):
    alphas = np.geomspace(2, 1e6, 5)
    each = [hd.Problem(alpha, hd.Cauchy()).solve(hd.Huber(1)).q_s for alpha in alphas]
    monkeypatch.setattr(answer, "_point", None)
    assert hd.Problem(alphas, hd.Cauchy()).solve(hd.Huber(1)).q_s == pytest.approx(each, 1e-11)
