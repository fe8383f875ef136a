"""Random integrands with closed forms, each beside a quadrature that shares no code with hdsym.

Variable i is mᵢ + √qᵢ (lᵢ z + √(1 − lᵢ²) wᵢ). Given z the variables are independent, so the average
is one integral over z. Variable 0 has l = 1 and any number of factors. Each other variable has one
factor, whose average over w is written out in `KINDS`.

`python tests/random_integrands.py 2000` runs that many.
"""

import random
import sys
import time
from collections import Counter
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import sympy as sp
from flint import acb, arb

from hdsym.errors import NoClosedForm
from hdsym.symbolic.gaussian.average import gaussian_average
from hdsym.symbolic.precision import precision
from hdsym.symbolic.special import Phi, phi

DIGITS = 30
BITS = 160
REACH = 26  # of z. Beyond it the density times any factor is below 1e-60
R = sp.Rational


def cdf(t):
    return (-t / acb(2).sqrt()).erfc() / 2


def pdf(t):
    return (-t * t / 2).exp() / (2 * acb.pi()).sqrt()


def ramp(m, s):
    return m * cdf(m / s) + s * pdf(m / s)


def widened(s):
    return (1 + s * s).sqrt()


class Kind(NamedTuple):
    """A function of t: in sympy; in numbers, where `side(c)` is the sign of t − c; and smoothed."""

    symbolic: Callable
    numeric: Callable | None
    smoothed: Callable | None = None
    steps: int = 0  # the half-spaces that it adds to a product


KINDS = {
    "line": Kind(lambda t: t, lambda t, side: t, lambda m, s: m),
    "cube": Kind(lambda t: t**3, lambda t, side: t**3, lambda m, s: m**3 + 3 * m * s * s),
    "exp": Kind(sp.exp, lambda t, side: t.exp(), lambda m, s: (m + s * s / 2).exp()),
    "cosh": Kind(sp.cosh, lambda t, side: t.cosh(), lambda m, s: m.cosh() * (s * s / 2).exp()),
    "sinh": Kind(sp.sinh, lambda t, side: t.sinh(), lambda m, s: m.sinh() * (s * s / 2).exp()),
    "cos": Kind(sp.cos, lambda t, side: t.cos(), lambda m, s: m.cos() * (-s * s / 2).exp()),
    "sin": Kind(sp.sin, lambda t, side: t.sin(), lambda m, s: m.sin() * (-s * s / 2).exp()),
    "phi": Kind(phi, lambda t, side: pdf(t), lambda m, s: pdf(m / widened(s)) / widened(s)),
    "bell": Kind(lambda t: sp.exp(-(t**2)), lambda t, side: (-t * t).exp()),
    "Phi": Kind(Phi, lambda t, side: cdf(t), lambda m, s: cdf(m / widened(s)), 1),
    "erf": Kind(
        sp.erf, lambda t, side: t.erf(), lambda m, s: (m / (1 + 2 * s * s).sqrt()).erf(), 1
    ),
    "erfc": Kind(sp.erfc, lambda t, side: t.erfc(), steps=1),
    "step": Kind(sp.Heaviside, lambda t, side: acb(1 + side(0)) / 2, lambda m, s: cdf(m / s), 1),
    "sign": Kind(sp.sign, lambda t, side: acb(side(0)), lambda m, s: 2 * cdf(m / s) - 1, 1),
    "ramp": Kind(lambda t: sp.Max(t, 0), lambda t, side: t * (side(0) > 0), ramp, 1),
    "abs": Kind(sp.Abs, lambda t, side: t * side(0), lambda m, s: ramp(m, s) + ramp(-m, s), 1),
    "clip": Kind(
        lambda t: sp.Min(sp.Max(t, -1), 1),
        lambda t, side: acb(1) if side(1) > 0 else acb(-1) if side(-1) < 0 else t,
        lambda m, s: ramp(m + 1, s) - ramp(m - 1, s) - 1,
        1,
    ),
    "window": Kind(
        lambda t: sp.Piecewise((1, (t > 0) & (t <= 1)), (0, True)),
        lambda t, side: acb(int(side(0) > 0 >= side(1))),
        lambda m, s: cdf(m / s) - cdf((m - 1) / s),
        1,
    ),
    "outside": Kind(
        lambda t: sp.Piecewise((t, (t < -1) | (t >= 1)), (2, True)),
        lambda t, side: t if side(-1) < 0 or side(1) >= 0 else acb(2),
        steps=1,
    ),
    "tube": Kind(
        lambda t: sp.Max(abs(t) - 1, 0),
        lambda t, side: (t - 1) * (side(1) > 0) - (t + 1) * (side(-1) < 0),
        lambda m, s: ramp(m - 1, s) + ramp(-m - 1, s),
        1,
    ),
    "cusp": Kind(lambda t: sp.exp(-abs(t)), lambda t, side: (-t * side(0)).exp(), steps=1),
    "folded": Kind(lambda t: Phi(abs(t)), lambda t, side: cdf(t * side(0)), steps=2),
    "delta": Kind(sp.DiracDelta, None, lambda m, s: pdf(m / s) / s),
    "dipole": Kind(lambda t: sp.DiracDelta(t, 1), None, lambda m, s: -m * pdf(m / s) / s**3),
}
WAVES = ["cos", "sin"]
NUMBERS = [R(n, d) for n in (-3, -2, -1, 1, 2, 3) for d in (2, 3, 4)]
ORDINARY = {
    "real": NUMBERS,
    "variance": [R(1, 4), R(1, 2), R(9, 4), R(2)],
    "loading": [R(3, 5), R(-4, 5), R(1, 3), R(-1, 2)],
}
DEGENERATE = {"real": [0, 0, 0, 1, -1], "variance": [0, 0, 1], "loading": [1, -1, 1, -1, 0]}


class Integrand(NamedTuple):
    laws: list[tuple]  # each variable's mean, variance and loading
    factors: list[tuple]  # kind, variable, slope and offset
    roles: dict[sp.Symbol, str]


def draw(seed: int) -> Integrand:
    rng = random.Random(seed)
    roles: dict[sp.Symbol, str] = {}

    def parameter(role, usual):
        if rng.random() < 0.25 and len(roles) < 3:
            roles[symbol := sp.Symbol(f"{role[0]}{len(roles)}")] = role
            return symbol
        earlier = [symbol for symbol in roles if roles[symbol] == role]
        if earlier and rng.random() < 0.2:
            return rng.choice(earlier)
        return sp.S(usual) if rng.random() < 0.5 else rng.choice(ORDINARY[role])

    count = rng.choice([1, 1, 2, 2, 3])
    centred = rng.random() < (0.6 if count == 3 else 0.15)
    waves = not centred and rng.random() < 0.12
    if centred:
        names = ["line", "cube", "phi", "bell", "Phi", "erf", "step", "sign", "ramp", "abs"]
    else:
        names = [n for n, kind in KINDS.items() if (not kind.steps if waves else n not in WAVES)]
    laws, factors, room = [], [], 3 if centred else 2
    for i in range(count):
        loading = parameter("loading", R(1, 2)) if i else sp.S.One
        laws.append((0 if centred else parameter("real", 0), parameter("variance", 1), loading))
        for _ in range(1 if i else rng.randint(1, 4 - count)):
            usable = [n for n in names if (KINDS[n].smoothed if i else KINDS[n].numeric)]
            name = rng.choice([n for n in usable if KINDS[n].steps <= room])
            room -= KINDS[name].steps
            factors.append((name, i, parameter("real", 1), 0 if centred else parameter("real", 0)))
    return Integrand(laws, factors, roles)


def closed_form(integrand: Integrand) -> sp.Expr:
    means, variances, loadings = zip(*integrand.laws, strict=True)
    u = sp.symbols(f"u:{len(means)}")
    links = [sp.sqrt(q) * loading for q, loading in zip(variances, loadings, strict=True)]
    covariance = sp.Matrix(
        len(u), len(u), lambda i, j: variances[i] if i == j else links[i] * links[j]
    )
    expr = sp.Mul(*(KINDS[n].symbolic(a * u[i] + b) for n, i, a, b in integrand.factors))
    return gaussian_average(expr, u, means, covariance)


def ball(number: sp.Expr) -> acb:
    return acb(arb(str(sp.N(number, 60))))


def quadrature(integrand: Integrand, values: dict) -> acb | None:
    """The average, or None where a delta has lost the noise that smooths it."""
    lines, cuts = [], {-sp.S(REACH), sp.S(REACH)}
    for name, i, *line in integrand.factors:
        mean, variance, loading, a, b = (
            sp.S(e).xreplace(values) for e in (*integrand.laws[i], *line)
        )
        slope, offset = a * sp.sqrt(variance) * loading, a * mean + b
        noise = abs(a) * sp.sqrt(variance * (1 - loading**2))
        if noise == 0 and not KINDS[name].numeric:
            return None
        if noise == 0 and slope != 0 and KINDS[name].steps:
            cuts |= {z for c in (-1, 0, 1) if abs(z := (c - offset) / slope) < REACH}
        lines.append((KINDS[name], slope, offset, noise))
    total = acb(0)
    for lower, upper in pairwise(sorted(cuts, key=float)):
        parts = []
        for kind, slope, offset, noise in lines:
            middle = slope * (lower + upper) / 2 + offset
            sides = {c: int(sp.sign(sp.expand(middle - c))) for c in (-1, 0, 1)}
            function, second = (kind.smoothed, ball(noise)) if noise else (kind.numeric, sides.get)
            parts.append((function, ball(slope), ball(offset), second))

        def weighted(z, _, parts=parts):
            product = pdf(z)
            for function, slope, offset, second in parts:
                product *= function(slope * z + offset, second)
            return product

        tolerance = 2.0 ** (10 - BITS)
        total += acb.integral(weighted, ball(lower), ball(upper), tolerance, tolerance)
    return total


def at(formula: sp.Expr, values: dict) -> sp.Expr:
    """What `subs` gives, at a tenth of its cost."""
    if isinstance(formula, sp.Piecewise):
        formula = next((f for f, holds in formula.args if holds.xreplace(values)), sp.nan)
    return formula.xreplace(values)


def check(seed: int) -> Counter:
    """Compare one integrand's formula with quadrature, at ordinary and at degenerate values."""
    integrand, rng = draw(seed), random.Random(-seed)
    start = time.process_time()
    formula = closed_form(integrand)
    tally = Counter(formulas=1, slow=int(time.process_time() - start > 1))
    for share in (0, 0.5, 1) if integrand.roles else (0,):
        values = {
            symbol: sp.S(rng.choice((DEGENERATE if rng.random() < share else ORDINARY)[role]))
            for symbol, role in integrand.roles.items()
        }
        with precision(BITS):
            if (expected := quadrature(integrand, values)) is None:
                continue
            got = at(formula, values).evalf(DIGITS + 10)
            assert got.is_real, (seed, values, got)
            gap = abs(ball(got) - expected)
            assert gap < abs(expected) / 10**DIGITS + arb("1e-38"), (seed, values, got, expected)
        tally["degenerate" if share else "ordinary"] += 1
    return tally


if __name__ == "__main__":
    results: Counter = Counter()
    for seed in range(*map(int, sys.argv[1:])):
        try:
            results += (tally := check(seed))
            if tally["slow"]:
                print(seed, "slow", flush=True)
        except Exception as error:
            results["refused" if isinstance(error, NoClosedForm) else "failed"] += 1
            print(seed, type(error).__name__, str(error)[:300], draw(seed)[:2], flush=True)
        if seed % 100 == 99:
            print(seed, dict(results), flush=True)
    print(dict(results))
