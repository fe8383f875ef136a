"""Thirty Gaussian averages with symbols: `Average.doit` beside sympy.integrate and sympy.stats.E.

Run `python -m benchmarks.closed_forms`. An answer is right if it holds no integral, and agrees with
scipy's quadrature at two sets of values. Times are CPU seconds, with sympy's cache cleared.
"""

from __future__ import annotations

import signal
import time
from collections.abc import Callable
from statistics import median

import numpy as np
import sympy as sp
from scipy.integrate import quad
from sympy import Heaviside, Max, cos, cosh, erf, exp, sign, sin, sqrt, stats

import hdsym as hd
from hdsym import Phi, phi

SECONDS = 3  # for each attempt
a, b, rho, u, v, w = sp.symbols("a b rho u v w", real=True)
q, p = sp.symbols("q p", positive=True)
VALUES = [
    {a: 0.7, b: -0.4, q: 1.3, p: 1.5, rho: 0.6},
    {a: -1.2, b: 0.9, q: 0.4, p: 2.5, rho: -0.3},
]
FIELD = b + sqrt(q) * u
# u and v are standard Gaussians with the correlation rho.
INTEGRANDS = [
    FIELD**6,
    exp(a * u + b),
    u**2 * exp(-q * u**2 + b * u),
    cos(a * u + b),
    u * sin(a * u),
    cosh(FIELD),
    Heaviside(FIELD),
    sign(FIELD),
    abs(FIELD),
    Max(FIELD, 0) ** 2,
    Max(abs(u) - q, 0) ** 2,
    sp.Piecewise((u**2 / 2, abs(u) < q), (q * abs(u) - q**2 / 2, True)),
    exp(-q * abs(u)),
    abs(u) ** p,
    sign(u) * sign(u + b),
    phi(a * u + b),
    Phi(a * u + b),
    u * Phi(a * u + b),
    erf(a * u) ** 2,
    Phi(a * u + b) ** 2,
    Phi(a * u) ** 3,
    Phi(a * u + b) * phi(u),
    u**2 * v**2,
    cos(u) * cos(v),
    sign(u) * sign(v),
    Max(u, 0) * Max(v, 0),
    abs(u * v),
    Max(u, v),
    erf(a * u) * erf(b * v),
    Heaviside(u - b) * Heaviside(v - b),
]


def by_hdsym(f: sp.Expr) -> sp.Expr:
    pair = {(u, v): hd.JointGaussian([[1, rho], [rho, 1]])}
    return hd.Average(f, pair if f.has(v) else {u: hd.Gaussian()}).doit()


def _rewritten(f: sp.Expr) -> sp.Expr:
    """The integrand in sympy's own functions."""
    return f.xreplace({node: node.rewrite(erf) for node in f.atoms(Phi, phi)})


def _independent(f: sp.Expr) -> sp.Expr:
    return _rewritten(f).subs(v, rho * u + sqrt(1 - rho**2) * w)


def by_integrate(f: sp.Expr) -> sp.Expr:
    f = _independent(f)
    for z in [z for z in (w, u) if f.has(z)]:
        f = sp.integrate(f * exp(-(z**2) / 2) / sqrt(2 * sp.pi), (z, -sp.oo, sp.oo))
    return f


def by_stats(f: sp.Expr) -> sp.Expr:
    return stats.E(_independent(f).subs({z: stats.Normal(z.name.upper(), 0, 1) for z in (u, w)}))


def reference(f: sp.Expr, values: dict) -> float:
    """By quadrature, cut where the integrands above have their kinks."""
    function = sp.lambdify((u, v), _rewritten(f).subs(values), "math")
    shift, width, link = values[b], values[q], values[rho]
    kinks = [0, shift, -shift, width, -width, -shift / width**0.5]

    def mean(g: Callable, centre: float, spread: float, cuts: list) -> float:
        def weighted(t: float) -> float:
            return g(t) * np.exp(-(((t - centre) / spread) ** 2) / 2)

        total = quad(weighted, -12, 12, points=cuts, epsabs=1e-10, limit=200)[0]
        return total / (spread * np.sqrt(2 * np.pi))

    def given(s: float) -> float:
        if not f.has(v):
            return function(s, 0)
        return mean(lambda t: function(s, t), link * s, np.sqrt(1 - link**2), [0, shift, s])

    return mean(given, 0, 1, kinks)


class _OutOfTime(BaseException):
    """Not an Exception, which sympy would catch."""


def _stop(*_: object) -> None:
    raise _OutOfTime


def attempt(method: Callable, f: sp.Expr, expected: list[float]) -> tuple[str, float]:
    """The verdict on one method's answer, and the seconds that it took."""
    sp.core.cache.clear_cache()
    signal.signal(signal.SIGPROF, _stop)
    start = time.process_time()
    signal.setitimer(signal.ITIMER_PROF, SECONDS, 0.1)
    try:
        formula = method(f)
    except _OutOfTime:
        return "timeout", SECONDS
    except Exception:
        return "error", time.process_time() - start
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    seconds = time.process_time() - start
    if formula.has(sp.Integral, hd.Average, stats.Expectation):
        return "open", seconds
    got = [complex(formula.subs(values).evalf()) for values in VALUES]
    return "right" if np.allclose(got, expected, rtol=1e-7, atol=1e-9) else "wrong", seconds


def main() -> None:
    methods = {"hdsym": by_hdsym, "sympy.integrate": by_integrate, "sympy.stats.E": by_stats}
    results: dict[str, list] = {name: [] for name in methods}
    print("| integrand |", " | ".join(methods), "|\n|---|---|---|---|")
    for f in INTEGRANDS:
        expected = [reference(f, values) for values in VALUES]
        for name, method in methods.items():
            results[name].append(attempt(method, f, expected))
        cells = ("{}, {:.2f} s".format(*rows[-1]) for rows in results.values())
        print(f"| `{f}` |", " | ".join(cells), "|", flush=True)
    print()
    for name, rows in results.items():
        times = [seconds for verdict, seconds in rows if verdict == "right"]
        wrong = sum(verdict == "wrong" for verdict, _ in rows)
        print(
            f"{name}: {len(times)} of {len(rows)} right, in a median of {median(times):.3f} s "
            f"and at most {max(times):.2f} s; {wrong} wrong."
        )


if __name__ == "__main__":
    main()
