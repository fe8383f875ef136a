"""Seeded systems whose solutions are known by construction.

One unknown's equation is a product of factors, each with known roots or none. Several unknowns get
a triangular system, whose equations are then mixed. Every constant is a parameter, so that the
same shapes recur and are compiled once.

    python tests/planted_systems.py 0 1000
"""

import random
import sys
from fractions import Fraction
from typing import NamedTuple

import sympy as sp

import hdsym as hd

# Each is 0 only at u = 0, and its sign is that of u.
RISING = (
    "({u})",
    "tanh({u})",
    "(({u})^3 + ({u}))",
    "Average(tanh({u} + z), z)",
    "Average(erf({u} + 2*z), z)",
)
NO_ROOT = "1", "exp(-x^2)", "1/(x - pole)", "1/(x - pole)^2", "Average(1/cosh(x*z + 1), z)"
FAMILIES = "spread", "end", "zero", "twins", "pole", "bump", "double", "several"


class Planted(NamedTuple):
    equations: list[str]
    ranges: dict
    values: dict
    roots: list[tuple]


def planted(seed):
    draw, family = random.Random(seed), FAMILIES[seed % len(FAMILIES)]
    if family == "several":
        return _several(draw)
    size = Fraction(10) ** draw.choice([0, 0, 0, -3, 1])
    a, b = (size * Fraction(n, 1009) for n in draw.sample(range(1, 3000), 2))
    lower, upper = draw.choice([(-4 * size, 4 * size), (0, sp.oo), (-sp.oo, sp.oo)])
    other, pole = draw.choice(NO_ROOT), size * Fraction(draw.randrange(1, 3000), 1013)
    first, second = draw.choice(RISING).format(u="x - a"), "(x - b)"
    roots = None
    if family == "spread":
        a = -a
    elif family == "end":
        lower, upper, b = a, a + b, a + b
        first = draw.choice([first, "sqrt(x - a)", "Average(tanh(sqrt(x - a)*z)^2, z)"])
    elif family == "zero":
        a, b = 0, b / 10 ** draw.choice([0, 6])
    elif family == "twins":
        b = a + Fraction(1, 10**6)
    elif family == "pole":
        other, pole = draw.choice(NO_ROOT[2:4]), a + Fraction(draw.choice([-1, 1]), 10**6)
    elif family == "bump":  # of width b, and only its tip is above 0
        first, second = (
            draw.choice(["(2^(1 - ((x - a)/b)^2) - 1)", "(2/(1 + ((x - a)/b)^2) - 1)"]),
            "1",
        )
        b = size / 10 ** draw.randrange(2, 8)
        roots = [a - b, a + b]
    elif family == "double":
        second = "(x - b)^2"
    inside = sorted(sp.S(r) for r in roots or [a, b] if lower <= r <= upper)
    values = {"a": a, "b": b} | ({"pole": pole} if "pole" in other else {})
    text = f"{first}*{second}*{other} = 0"
    return Planted([text], {"x": (lower, upper)}, values, [(r,) for r in inside])


def _several(draw):
    count = draw.choice([2, 2, 3, 4])
    a = draw.choice([0, Fraction(draw.randrange(-1500, 1500), 1009)])
    b = a + draw.choice([Fraction(1, 10**6), Fraction(draw.randrange(100, 400), 1009)])
    values = {"a": a, "b": b} | {
        f"c{i}": Fraction(draw.randrange(-900, 900), 1013) for i in range(1, count)
    }
    rising = draw.choice(RISING)
    plain = ["(x0 - a)*(x0 - b)"]
    plain += [rising.format(u=f"x{i} - x{i - 1}^2/4 - c{i}") for i in range(1, count)]
    mixed = [f"{plain[i]} + {plain[(i + 1) % count]}/3 = 0" for i in range(count)]
    roots = []
    for first in a, b:
        root = [sp.S(first)]
        for i in range(1, count):
            root.append(root[-1] ** 2 / 4 + values[f"c{i}"])
        roots.append(tuple(root))
    return Planted(mixed, {f"x{i}": (-2, 2) for i in range(count)}, values, roots)


def compared(seed, digits=None):
    """The solutions that are wrong, and the planted ones that are missed."""
    equations, ranges, values, roots = planted(seed)
    found = hd.Equations(equations, ranges).solutions(values, digits)
    wrong, missed = [], list(roots)
    for point in ([sp.Rational(s[name]) for name in ranges] for s in found):
        share = sp.Rational(1, 10 ** (digits - 1 if digits else 11))
        same = (
            r
            for r in missed
            if all(abs(u - v) <= share * abs(v) for u, v in zip(point, r, strict=True))
        )
        if (root := next(same, None)) is None:
            wrong.append([float(v) for v in point])
        else:
            missed.remove(root)
    return wrong, missed


if __name__ == "__main__":
    for seed in range(*map(int, sys.argv[1:])):
        try:
            if any(faults := compared(seed)):
                print(seed, planted(seed), "wrong and missed:", *faults, flush=True)
        except hd.HdsymError as error:
            print(seed, planted(seed), repr(error), flush=True)
