"""Regressions whose averages have no formula, beside scipy and beside the first release."""

from __future__ import annotations

import io
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from math import cosh, erf, exp, pi, sqrt, tan, tanh
from pathlib import Path
from typing import Any

import sympy as sp
from scipy.integrate import quad
from scipy.optimize import root

import hdsym as hd
from benchmarks.general import POINTS, at_a_point, in_a_sweep
from benchmarks.timing import Row, Timed, close, race, rng

ROOT = "quad inside root"
ALPHAS = 1.5, 5
DIGITS = 50
FIRST_RELEASE = "8386890"
ROOT_2PI, ROOT_3 = sqrt(2 * pi), sqrt(3)
_PRECISE = """
import time, scipy.special, hdsym as hd
start = time.process_time()
q_s = hd.Problem(alpha="{alpha}", noise=hd.{noise}).solve(loss=hd.{loss}, digits={digits}).q_s
print(time.process_time() - start, q_s)
"""


def integral(function: Callable[[float], float], lower: float, upper: float) -> float:
    return quad(function, lower, upper, epsabs=0, epsrel=1e-11)[0]


def log_cosh(alpha: float) -> float:
    """q_s under unit Gaussian noise. Integrals over the estimate u need no proximal map."""

    def residuals(unknowns: Any) -> tuple[float, float]:
        q, step = unknowns.tolist()
        width = sqrt(1 + q)
        rate, weight = -0.5 / (1 + q), 2 * alpha / (width * ROOT_2PI)

        def square(u: float) -> float:
            rest = step * tanh(u)
            return rest * rest * (1 + step / cosh(u) ** 2) * exp(rate * (u + rest) ** 2)

        def slope(u: float) -> float:
            return step / cosh(u) ** 2 * exp(rate * (u + step * tanh(u)) ** 2)

        reach = 9 * width
        return weight * integral(square, 0, reach) - q, weight * integral(slope, 0, reach) - 1

    return root(residuals, [1 / (alpha - 1), 2 / (alpha - 1)], tol=1e-12).x[0]


def huber_student(alpha: float) -> float:
    """q_s of Huber(1) under Student noise of 3 degrees, with the average over z done by hand.

    The noise is √3 tan t. Over an infinite range quad is slower, and can miss its tolerance.
    """
    weight = 4 * alpha / pi

    def residuals(unknowns: Any) -> tuple[float, float]:
        q, step = unknowns.tolist()
        width, edge = sqrt(2 * q), 1 + step

        def inside(t: float) -> float:
            e = ROOT_3 * tan(t)
            return (erf((edge - e) / width) + erf((edge + e) / width)) / (2 * (1 + e * e / 3))

        def square(t: float) -> float:
            e = ROOT_3 * tan(t)
            near, far = (edge - e) / width, (edge + e) / width
            edges = (far * exp(-near * near) + near * exp(-far * far)) * q / sqrt(pi)
            core = (e * e + q - edge * edge) * (erf(near) + erf(far)) / 2
            return (edge * edge + core - edges) / (1 + e * e / 3)

        share = step / edge
        return (
            weight * share * share * integral(square, 0, pi / 2) - q,
            weight * share * integral(inside, 0, pi / 2) - 1,
        )

    return root(residuals, [2 / (alpha - 1), 2 / (alpha - 1)], tol=1e-12).x[0]


def floats() -> Iterator[Row]:
    def smooth(alpha: Any) -> Any:
        return hd.Problem(alpha=alpha, noise=hd.Gaussian()).solve(loss=hd.LogCosh()).q_s

    def heavy(alpha: Any) -> Any:
        return hd.Problem(alpha=alpha, noise=hd.StudentT(3)).solve(loss=hd.Huber(1)).q_s

    for work, sides in {
        "`LogCosh` under Gaussian noise": (smooth, log_cosh),
        "Huber under `StudentT(3)`": (heavy, huber_student),
    }.items():
        yield at_a_point(*ALPHAS, *sides, batch=4).faster(work, ROOT, 2)
        swept = in_a_sweep(*ALPHAS, *sides, rounds=2)
        yield swept.faster(f"the same, at {POINTS} α", ROOT, 10)


def digits() -> Iterator[Row]:
    """First calls in new processes. The first release comes from the clone's history."""
    here = Path(hd.__file__).parent.parent
    archive = subprocess.check_output(["git", "archive", FIRST_RELEASE, "hdsym"], cwd=here)

    def clock(folder: Callable[[], Path | str], script: str) -> Timed:
        seconds, q_s = subprocess.check_output([sys.executable, "-c", script], cwd=folder()).split()
        return float(seconds), sp.Float(q_s.decode(), DIGITS)

    cases = ("Huber(1)", "StudentT(3)"), ("LogCosh()", "StudentT(3)"), ("Power(1.5)", "Laplace()")
    with tempfile.TemporaryDirectory() as old:
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(old, filter="data")
        for loss, noise in cases:
            alpha = f"{rng.uniform(*ALPHAS):.6f}"
            script = _PRECISE.format(alpha=alpha, noise=noise, loss=loss, digits=DIGITS)
            agree = close(2 * 10.0 ** (1 - DIGITS))
            times = race(script.strip, lambda: here, lambda: old, agree, 1, clock, warm=False)
            yield times.faster(f"50 digits, `{loss}` under `{noise}`", "hdsym 0.1.0", 10)
