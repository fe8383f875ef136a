"""Calls from several threads at once give what they give alone, and leave the precisions alone."""

import random
import sys
from concurrent.futures import ThreadPoolExecutor

import flint
import mpmath
import numpy as np
import pytest

import hdsym as hd
from hdsym.symbolic.precision import precision


def noisy(k):
    return hd.Problem(2, hd.Gaussian(variance=f"Phi({k + 100}/97)"))


def certified(k):
    solution = hd.Problem(2 + k / 64, hd.Laplace()).solve("|x|")
    return dict(solution.certify(digits=(300, 12)[k % 2]).enclosures)


def fitted(k):
    rng = np.random.default_rng(k)
    return hd.fit(rng.normal(size=(30, 4)), rng.normal(size=30), f"cosh(x*{k + 1}/erf(7))").coef


CALLS = [
    lambda k: noisy(k).solve(hd.Quadratic(), digits=(500, 20)[k % 2]).q_s,
    lambda k: noisy(k).solve(hd.Huber(1 + k / 8)).q_s,
    lambda k: hd.Problem(2 + k / 8, hd.Laplace()).solve(hd.Huber(1), digits=20 + 7 * k).q_s,
    lambda k: hd.Laplace(f"erf({k + 1}/7)").expect("|x - 1|", digits=40, method="quadrature"),
    lambda k: hd.Gaussian().expect(f"x^2*Phi({k}/9)*Max(x, a)"),
    lambda k: hd.Huber(f"Phi({k}/5)").prox([-3, 0.5, 2], 1, digits=100),
    lambda k: hd.Phi(hd.x / 3).subs(hd.x, k + 1).evalf(300),
    lambda k: bool(hd.verify((hd.x - k) ** 2 + hd.Phi(k + 1) > 2 * (hd.x - k) - 1)),
    certified,
    fitted,
]


def threaded_and_serial(count, seed=0):
    """The threads run first, so that they are the ones to fill the caches."""
    jobs = [(call, k) for call in CALLS for k in range(count)]
    random.Random(seed).shuffle(jobs)

    def run(job):
        return repr(job[0](job[1]))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            threaded = list(pool.map(run, jobs))
    finally:
        sys.setswitchinterval(interval)
    return threaded, list(map(run, jobs))


def test_threads_agree_with_a_serial_run():
    before = mpmath.mp.prec, flint.ctx.prec
    threaded, serial = threaded_and_serial(4)
    assert threaded == serial
    assert (mpmath.mp.prec, flint.ctx.prec) == before


def test_a_failure_puts_the_precisions_back():
    before = mpmath.mp.prec, flint.ctx.prec
    with pytest.raises(KeyboardInterrupt), precision(999):
        mpmath.mp.prec = flint.ctx.prec = 77
        raise KeyboardInterrupt
    assert (mpmath.mp.prec, flint.ctx.prec) == before


def test_a_simulation_may_wait_for_threads():
    problem = hd.Problem(2, hd.Laplace())
    with ThreadPoolExecutor(2) as pool:
        threaded = hd.simulate(problem, "cosh(x/3)", size=12, trials=4, executor=pool)
    assert threaded.q_s.mean == hd.simulate(problem, "cosh(x/3)", size=12, trials=4).q_s.mean
