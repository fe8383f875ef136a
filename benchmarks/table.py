"""The benchmarks of the mean-field theory. Each yields its rows."""

from __future__ import annotations

import compileall
import json
import resource
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import sympy as sp

import hdsym as hd
from benchmarks import baselines
from benchmarks.timing import Row, Timed, afresh, close, duration, race, rng, timed

DIGITS = 50
LOOP = "a plain-Python fixed-point loop"
NEWTON = "mpmath quadrature inside Newton"
FLOATS, PRECISE = close(2e-11), close(2 * 10.0 ** (1 - DIGITS))  # each side may be off


def _draw(count: int) -> list[float]:
    """α from 0.5 to 5, then parameters from 0.5 to 2."""
    return [rng.uniform(0.5, 5), *rng.uniform(0.5, 2, count).tolist()]


def _sweep(points: int, count: int) -> list:
    return [np.sort(rng.uniform(0.5, 5, points)), *_draw(count)[1:]]


def _huber_ridge(alpha: Any, v: float, w: float, delta: float, gamma: float) -> Any:
    problem = hd.Problem(alpha=alpha, noise=hd.Gaussian(variance=v), signal=hd.Gaussian(variance=w))
    return problem.solve(loss=hd.Huber(delta), penalty=hd.Quadratic(gamma)).q_s


def _laplace(alpha: Any, noise: Any, signal: Any) -> hd.Problem:
    return hd.Problem(alpha=alpha, noise=hd.Laplace(noise), signal=hd.Laplace(signal))


def _absolute(inputs: list, digits: int | None = None) -> hd.Solution:
    return _laplace(*inputs).solve(loss=hd.Absolute(), penalty=hd.Absolute(), digits=digits)


def _looped(function: Callable) -> Callable[[list], list]:
    return lambda inputs: [function(alpha, *inputs[1:]) for alpha in inputs[0].tolist()]


def solve() -> Iterator[Row]:
    batch = 50  # one solve is too short for the clock
    times = race(
        lambda: [_draw(4) for _ in range(batch)],
        lambda draws: [_huber_ridge(*inputs) for inputs in draws],
        lambda draws: [baselines.huber_ridge(*inputs) for inputs in draws],
        FLOATS,
        rounds=41,
    )
    times = times._replace(ours=times.ours / batch, theirs=times.theirs / batch)
    yield times.within("one float solve, `Problem` included", LOOP, 5)


def sweep() -> Iterator[Row]:
    yield race(
        lambda: _sweep(1000, 4),
        lambda inputs: _huber_ridge(*inputs),
        _looped(baselines.huber_ridge),
        FLOATS,
        rounds=41,
    ).faster("a sweep of 1,000 points", LOOP, 4)


def optimal() -> Iterator[Row]:
    yield race(
        lambda: _sweep(200, 2),
        lambda inputs: _laplace(*inputs).optimal().q_s,
        _looped(baselines.optimal_laplace),
        FLOATS,
        rounds=3,
    ).faster("a sweep of `optimal`, 200 points", "scipy's quad inside brentq", 5)


def _started(solver: Callable[[list], hd.Solution]) -> tuple:
    """Decimal inputs, with the float solution, from which the baseline starts for free."""
    inputs = [f"{value:.6f}" for value in _draw(2)]
    solution = solver(inputs)
    return inputs, solution.q_s, solution.lambda_rho


def digits() -> Iterator[Row]:
    yield race(
        lambda: _started(_absolute),
        lambda drawn: _absolute(drawn[0], DIGITS).q_s,
        lambda drawn: baselines.precise_absolute(*drawn[0], drawn[1:], DIGITS),
        PRECISE,
        rounds=7,
    ).faster("50 digits, with a formula", NEWTON, 1000)


def optimal_digits() -> Iterator[Row]:
    yield race(
        lambda: _started(lambda inputs: _laplace(*inputs).optimal()),
        lambda drawn: _laplace(*drawn[0]).optimal(digits=DIGITS).q_s,
        lambda drawn: baselines.precise_optimal(*drawn[0], drawn[1], DIGITS),
        PRECISE,
        rounds=3,
    ).faster("50 digits of `optimal`", NEWTON, 10)


def _moment(mean: sp.Symbol, deviation: sp.Symbol, lower: sp.Symbol) -> sp.Expr:
    law = hd.Gaussian(mean=mean, variance=deviation**2)
    return law.expect(sp.Piecewise((hd.x**2, hd.x > lower), (0, True)))


def _first_call(function: Callable, values: list[float]) -> Timed:
    symbols = sp.Symbol("m", real=True), sp.Symbol("s", positive=True), sp.Symbol("a", real=True)
    seconds, formula = timed(function, *symbols)
    return seconds, float(formula.subs(dict(zip(symbols, values, strict=True))))


def moment() -> Iterator[Row]:
    yield race(
        lambda: _draw(2),
        _moment,
        baselines.truncated_moment,
        FLOATS,
        rounds=3,
        clock=lambda side, values: afresh(_first_call, side, values),
        warm=False,
    ).faster("a truncated Gaussian moment with symbols, first call", "`sympy.integrate`", 10)


def command() -> Iterator[Row]:
    def ours(inputs: list[float]) -> list[str]:
        alpha, v, w, delta, gamma = inputs
        laws = ["--noise", f"Gaussian(variance={v})", "--signal", f"Gaussian(variance={w})"]
        functions = ["--loss", f"Huber({delta})", "--penalty", f"Quadratic({gamma})"]
        return ["-m", "hdsym", "solve", "--json", "--alpha", str(alpha), *laws, *functions]

    def theirs(inputs: list[float]) -> list[str]:
        return ["-c", "import sympy, scipy.special"]

    def children() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    def clock(side: Callable, inputs: list[float]) -> Timed:
        start = children()
        printed = subprocess.check_output([sys.executable, *side(inputs)], cwd=folder)
        q_s = json.loads(printed)["q_s"] if side is ours else baselines.huber_ridge(*inputs)
        return children() - start, q_s

    with tempfile.TemporaryDirectory() as folder:
        # pip compiles what it installs, whereas a checkout may have no bytecode.
        shutil.copytree(Path(hd.__file__).parent, Path(folder, "hdsym"))
        compileall.compile_dir(folder, quiet=1)
        times = race(lambda: _draw(4), ours, theirs, FLOATS, rounds=7, clock=clock)
    yield times.within("`hdsym solve`, as a process", "`import sympy, scipy.special`", 2)


def certify() -> Iterator[Row]:
    def draw() -> tuple:
        inputs = _draw(2)
        return inputs, _absolute(inputs)

    yield race(
        draw,
        lambda drawn: drawn[1].certify(digits=DIGITS).enclosures["q_s"],
        lambda drawn: _absolute(drawn[0], DIGITS).q_s,
        lambda ends, q_s: bool(ends[0] <= q_s <= ends[1]),
        rounds=21,
    ).within("a 50-digit certificate", "a 50-digit solve", 3)


def tune() -> Iterator[Row]:
    def tuned(problem: hd.Problem) -> hd.Solution:
        return problem.tune(loss=hd.Huber("delta"), penalty=hd.Absolute("weight"))

    def draw() -> tuple:
        problem = _laplace(*_draw(2))
        return problem, tuned(problem).parameters

    def once(problem: hd.Problem, best: dict) -> hd.Solution:
        return problem.solve(loss=hd.Huber(best["delta"]), penalty=hd.Absolute(best["weight"]))

    yield race(
        draw, lambda drawn: tuned(drawn[0]).q_s, lambda drawn: once(*drawn).q_s, FLOATS, rounds=21
    ).within("tuning two parameters", "one solve at the best values", 40)


def _million() -> tuple[float, int]:
    inputs = _sweep(10**6, 4)
    seconds, q_s = timed(_huber_ridge, *inputs)
    sample = [inputs[0][::1000], *inputs[1:]]
    if not FLOATS(q_s[::1000], _looped(baselines.huber_ridge)(sample)):
        raise AssertionError(f"The sweep and the loop differ for {inputs[1:]}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak * (1 if sys.platform == "darwin" else 1024)


def memory() -> Iterator[Row]:
    seconds, peak = afresh(_million)
    work, measured = "a sweep of a million points", f"{peak / 1e6:.0f} MB at peak"
    yield Row(work, "", duration(seconds), "", measured, "under 1 GB", peak < 1e9)
