"""A recording must give the bits of the computation that it came from, or nothing."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hdsym as hd
from hdsym.models.regression import solver
from hdsym.numeric.answer import answer
from hdsym.numeric.replay import Recordings


def learnt(compute, inputs):
    recordings = Recordings(compute)
    answer(lambda ar: compute(inputs, ar), [])  # stand-ins cannot derive formulas
    recordings.learn(inputs)
    return recordings


def solve(setting, ar):
    return solver.solve(setting, ar)[:2]


SHAPES = [
    lambda a, b, c: (
        hd.Gaussian(variance=a),
        hd.Gaussian(variance=b),
        hd.Huber(c),
        hd.Quadratic(a),
    ),
    lambda a, b, c: (hd.Laplace(a), None, hd.Pinball(b / (b + c)), None),
    lambda a, b, c: (hd.Laplace(a), hd.Uniform(-b, c), hd.Absolute(), hd.ElasticNet(b, c)),
    lambda a, b, c: (
        hd.Mixture([(0.9, hd.Gaussian(mean=c / 5)), (0.1, hd.Laplace(5 * a))]),
        hd.BernoulliGaussian(density=b / 3),
        hd.Huber(a) + hd.Quadratic(b),
        c * hd.Convex("|x|"),
    ),
    lambda a, b, c: (hd.Logistic(a), hd.Rademacher(), hd.Quadratic(), hd.Box(-b, c)),
]


@pytest.mark.parametrize("shape", SHAPES)
def test_one_recorded_solve_serves_other_numbers(shape):
    def setting(alpha, *numbers):
        noise, signal, loss, penalty = shape(*numbers)
        return hd.Problem(alpha, noise, signal).setting(loss, penalty)[0]

    recordings, draw, fitted = learnt(solve, setting(2, 0.7, 1.1, 1.3)), random.Random(0), 0
    for _ in range(60):
        other = setting(draw.uniform(1.5, 5), *(draw.uniform(0.5, 2) for _ in range(3)))
        if values := recordings.replay(other):
            assert values == answer(lambda ar, other=other: solve(other, ar), [])
            fitted += 1
    assert fitted > 40


# One kind of setting, whose numbers change the formulas, the method or the precision needed.
number = st.sampled_from([0, 0.0, 1, 1e-9, 0.4, Fraction(5, 3), "sqrt(2)", 1e7])


@given(st.sampled_from([0.3, 1, 1.01, 3, 1e6]), number, number, number, number)
def test_earlier_solves_do_not_change_an_answer(alpha, mean, variance, l1, l2):
    problem = hd.Problem(alpha, hd.Gaussian(mean=mean, variance=variance), hd.Laplace())
    setting = problem.setting(hd.Huber(1), hd.ElasticNet(l1, l2))[0]
    try:
        expected = answer(lambda ar: solve(setting, ar), [])
    except hd.HdsymError as error:
        with pytest.raises(type(error)):
            problem.solve(*setting[3:5])
    else:
        assert list(problem.solve(*setting[3:5]).to_dict().values()) == expected


def test_a_choice_becomes_a_guard():
    def compute(inputs, ar):
        u = ar.number(inputs[0])
        return [ar.kit.sqrt(u) if u > 1 else u], [0]

    recordings = learnt(compute, (4,))
    assert recordings.replay((Fraction(9),)) == [3]
    for other in (0.25,), (0,), (np.ones(2),), (9, 9), [9]:
        assert recordings.replay(other) is None


def test_a_replay_checks_its_accuracy():
    def compute(inputs, ar):
        a, b = map(ar.number, inputs)
        return [a - b], [ar.kit.eps * (a + b)]

    recordings = learnt(compute, (3, 1))
    assert recordings.replay((7, 2)) == [5]
    assert recordings.replay((1 + 1e-9, 1)) is None


def test_a_loop_takes_the_turns_that_it_needs():
    def compute(inputs, ar):
        u = ar.number(inputs[0])

        def heron(root):
            return (root + u / root) / 2, ar.kit.all(abs(root * root / u - 1) < 1e-9)

        return ar.kit.iterate(heron, (u,), 50), [0]

    assert learnt(compute, (2,)).replay((1e10,)) == [pytest.approx(1e5, rel=1e-15)]


@pytest.mark.parametrize("leak", [float, math.exp, np.exp, round, hash, lambda u: len(str(u))])
def test_a_value_cannot_enter_as_a_constant(leak):
    recordings = learnt(lambda inputs, ar: ([inputs[0] * leak(inputs[0])], [0]), (1.5,))
    assert recordings.replay((1.5,)) is None


@pytest.mark.parametrize("shape", SHAPES[:2])
def test_a_recording_at_many_digits_gives_the_digits_of_the_solve(shape, monkeypatch):
    def solved(alpha, *numbers, digits=40):
        noise, signal, loss, penalty = shape(*numbers)
        return hd.Problem(alpha, noise, signal).solve(loss, penalty, digits=digits).to_dict()

    inputs = Fraction(7, 3), 0.9, Fraction(4, 3), 1.2
    solver._recordings.cache_clear()
    plain = solved(*inputs)
    for digits in None, 40:
        solved(2.4, 0.8, 1.3, 1.1, digits=digits)
    monkeypatch.setattr(solver, "solve", None)  # only a replay can answer now
    assert solved(*inputs) == plain
