"""Claims in one to three symbols that are true but for a narrow place, which is planted in them.

`python tests/narrow_claims.py 0 2000` tries that range of seeds, and counts the verdicts.
"""

import random
import sys
import time
from collections import Counter

import sympy as sp
from sympy import Rational as R

import hdsym as hd
from hdsym.symbolic.special import Phi

SYMBOLS = sp.symbols("x y z", real=True)


def _offsets(rng, centre):
    """One formula for each symbol, all of which vanish at the centre."""
    symbols, offsets = list(centre), []
    for index, symbol in enumerate(symbols):
        form = symbol + sum(rng.randint(-2, 2) * other for other in symbols[:index])
        if rng.random() < 0.3:
            other = rng.choice(symbols)
            form += rng.choice(
                [other**3 / 10, sp.atan(other), sp.exp(other / 10), symbol * other**2]
            )
        offsets.append(form - form.subs(centre))
    return offsets


def _spike(rng, offsets, width):
    """A formula that is at least 1 at the centre, and about 0 a few widths away."""
    square = sum(u**2 for u in offsets) / width**2
    if rng.random() < 0.3:
        square = sp.expand(square)
    steps = [(u + width, width - u) for u in offsets]
    return rng.choice(
        [
            lambda: sp.exp(-square),
            lambda: sp.Mul(*(sp.exp(-((u / width) ** 2)) for u in offsets)),
            lambda: 1 / (1 + square) ** rng.choice([1, 2, R(3, 2)]),
            lambda: 1 / sp.cosh(square),
            lambda: 2 * Phi(-square),
            lambda: sp.exp(-sum(map(abs, offsets)) / width),
            lambda: sp.Max(0, 1 - square),
            lambda: sp.Max(0, 1 - sum(map(abs, offsets)) / width),
            lambda: sp.Heaviside(1 - square),
            lambda: sp.Piecewise((1, sp.And(*(abs(u) < width for u in offsets))), (0, True)),
            lambda: sp.Mul(*(sp.tanh(a / width) + sp.tanh(b / width) for a, b in steps)),
            lambda: sp.floor(R(3, 2) / (1 + square)),
            lambda: sp.sqrt((1 - square) ** 2) + 1 - square,
        ]
    )()


def false_claim(seed):
    """A claim, its domain, and a point of the domain at which it fails."""
    rng = random.Random(seed)
    symbols = SYMBOLS[: 1 + seed % 3]
    centre = {s: R(rng.randint(-900, 900), rng.choice([97, 100, 30])) for s in symbols}
    if rng.random() < 0.2:
        centre[symbols[0]] += sp.sqrt(2)
    offsets, width = _offsets(rng, centre), R(1, 10 ** rng.randint(0, 9))
    domain = {
        s: (
            sp.floor(at) - rng.randint(1, 30),
            rng.choice([sp.oo, sp.floor(at) + rng.randint(2, 30)]),
        )
        for s, at in centre.items()
        if rng.random() < 0.5
    }
    u, v = rng.choice(symbols), sum(symbols)
    kind = rng.choice(["equation", "equation", "spike", "spike", "spike", "touch", "dip"])
    if kind == "equation":
        lhs, rhs = rng.choice(
            [
                (sp.sin(v) ** 2 + sp.cos(v) ** 2, 1),
                (sp.Max(u, 0) + sp.Max(-u, 0), abs(u)),
                (sp.log(1 + sp.exp(v)) - sp.log(1 + sp.exp(-v)), v),
                (u, u),
            ]
        )
        height = R(rng.choice([1, -1]), 10 ** rng.randint(0, 20))
        return (
            sp.Eq(lhs + height * _spike(rng, offsets, width), rhs, evaluate=False),
            domain,
            centre,
        )
    if kind == "spike":
        slack = rng.choice(
            [sp.S.One, 1 + v**2, sp.exp(u) - u, sp.cosh(v / 5) - 1, 2 + sp.sin(u), abs(v) + u**2]
        )
        height = sp.floor(slack.subs(centre)) + 2
        return sp.Ge(slack, height * _spike(rng, offsets, width), evaluate=False), domain, centre
    wells = [lambda t: t**2, lambda t: t**4, abs, lambda t: sp.log(1 + t**2)]
    wells += [lambda t: sp.cosh(t) - 1, lambda t: sp.exp(t) - 1 - t, lambda t: sp.tanh(t) ** 2]
    bowl = sum(rng.choice(wells)(offset) for offset in offsets)
    bowl = sp.expand(bowl, power_exp=False) if rng.random() < 0.3 else bowl
    claim = (
        sp.Gt(bowl, 0, evaluate=False)
        if kind == "touch"
        else sp.Ge(bowl, width**2 / 2, evaluate=False)
    )
    return claim, domain, centre


if __name__ == "__main__":
    count = Counter()
    for seed in range(*map(int, sys.argv[1:])):
        claim, domain, _ = false_claim(seed)
        verdict = hd.verify(claim, domain)
        count[verdict.status] += 1
        if verdict:
            print("BELIEVED", seed, verdict, claim, domain, flush=True)
        if count.total() % 25 == 0:
            print(seed, dict(count), f"{time.process_time():.0f} s", flush=True)
    sys.exit(count["proved"] + count["checked"] > 0)
