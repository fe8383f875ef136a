"""The posterior of a component with a density, in logarithms: for y so far out that p(y) underflows."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from hdsym.laws.density import Density, energy
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.kernel import Kernel
from hdsym.numeric.quadrature import Nodes, integrate
from hdsym.numeric.roots import invert
from hdsym.symbolic.nodes import slope, stable_logs
from hdsym.symbolic.special import x

_UNDERFLOW = -600  # a log density
_SADDLE = 1e10  # an energy beyond which its differences are worse than Laplace's method


@lru_cache(maxsize=256)
def _energy_kernel(density: Density) -> Kernel:
    def derivative(n: int) -> Any:
        def of(piece: sp.Expr) -> sp.Expr:
            expr = stable_logs(energy(piece))
            for _ in range(n):
                expr = slope(expr, x)
            return expr

        return density.piecewise(of, 0 if n else sp.oo)

    return Kernel([x, *density.parameters], [derivative(n) for n in range(3)])


def energy_at(ar: Arithmetic, c: Any, u: Any) -> list[np.ndarray]:
    """E, E′ and E″ of a component's density, unsmoothed and in its standard units."""
    values = _energy_kernel(c.density).on(ar.kit.array)(u, *c.numbers)
    return [value + np.zeros(np.shape(u), ar.kit.dtype) for value in values]


def mended(ar: Arithmetic, c: Any, y: np.ndarray, variance: Any, fields: Sequence) -> Sequence:
    """The fields of a posterior in floats, computed anew where its density underflowed."""
    lost = ~(fields[0] > _UNDERFLOW) & np.isfinite(y)
    if not lost.any():
        return fields
    fields = [np.array(np.broadcast_to(field, y.shape), float) for field in fields]
    scale = c.scale
    far = _far(ar, c, y[lost] / scale, np.broadcast_to(variance, y.shape)[lost] / scale**2)
    far[0] -= math.log(scale)
    for field, values, power in zip(fields, far, (0, -1, -2, 1, 2, 0, 1), strict=True):
        field[lost] = values * scale**power
    return fields


def _far(ar: Arithmetic, c: Any, y: np.ndarray, v: np.ndarray) -> np.ndarray:
    """Laplace's method about the mode. It is exact where the energy is straight."""
    eps, sigma = ar.kit.eps, np.sqrt(v)
    lower, upper = c.density.support(ar, c.numbers)
    mode = np.clip(y - v * energy_at(ar, c, y)[1], lower, upper)
    level, first, _ = energy_at(ar, c, np.array([mode - 12 * sigma, mode + 12 * sigma, y]))
    straight = (level < math.inf).all(axis=0) & (np.ptp(first, axis=0) <= 4 * eps * abs(first[2]))
    wall = np.zeros(len(y), bool)
    for side, end in (-1, lower), (1, upper):
        if math.isfinite(end):
            beyond = side * (y - end - v * energy_at(ar, c, np.array([end]))[1]) >= 0
            mode[beyond], wall = end, wall | beyond
    if len(rows := np.flatnonzero(~straight & ~wall)):

        def excess(u: np.ndarray, index: np.ndarray) -> tuple:
            _, first, second = energy_at(ar, c, u)
            return u + v[rows[index]] * first - y[rows[index]], 1 + v[rows[index]] * second

        inside = (y[rows] > lower) & (y[rows] < upper)
        start = np.where(inside, y[rows], (max(lower, -1e9) + min(upper, 1e9)) / 2)
        mode[rows] = invert(ar.kit.array, excess, start, lower, upper, 2 * eps * abs(y[rows]))
    level, first, second = energy_at(ar, c, mode)
    stiff = 1 + v * second
    noise = 8 * eps + np.where(straight, 0, 4 / abs(level))
    log_density = -level - v * first * first / 2 - np.log(stiff) / 2
    slack = 4 * eps * abs(y) + noise * np.minimum(abs(mode), v * abs(first))
    fields = np.array([log_density, first, second / stiff, mode, v / stiff, noise, slack])
    if len(rows := np.flatnonzero(~straight & (wall | (level < _SADDLE)))):
        width = 1 / (abs((y - mode) / v - first) + np.sqrt(abs(stiff) / v))
        fields[:, rows] = _about(ar, c, y[rows], v[rows], mode[rows], level[rows], width[rows])
    return fields


def _about(ar: Arithmetic, c: Any, y: Any, v: Any, mode: Any, level: Any, width: Any) -> list:
    """The convolution, with its integrand divided by the value at the mode."""
    eps, pull = ar.kit.eps, (y - mode) / v
    rounding = 8 * eps * (1 + abs(level))

    def integrand(nodes: Nodes) -> tuple[list, Any]:
        own = nodes.owner
        t = nodes.beyond(mode[own])
        rise = energy_at(ar, c, nodes.x)[0] - level[own]
        weight = np.exp(t * (pull[own] - t / (2 * v[own])) - rise)
        return [weight, weight * t, weight * t * t], rounding[own] + 0 * t

    reach = 40 * np.sqrt(v) + 64 * eps * abs(mode)
    lower, upper = c.density.support(ar, c.numbers)
    marks = [*c.density.marks(ar, c.numbers), (mode, width)]
    ends = np.maximum(lower, mode - reach), np.minimum(upper, mode + reach)
    sums, errors = integrate(ar, integrand, marks, *ends, checked=1)
    shift, square = sums[1:] / sums[0]
    spread, noise = square - shift * shift, errors[0] / sums[0]
    log_density = np.log(sums[0] / np.sqrt(2 * math.pi * v)) - level - v * pull * pull / 2
    slack = 4 * noise * np.sqrt(square) + 4 * eps * abs(mode)
    return [log_density, pull - shift / v, (1 - spread / v) / v, mode + shift, spread, noise, slack]


def tail_slope(law: Any, side: int) -> tuple[Any, float]:
    """The limit to one side of the slope of a law's energy, and the power with which that grows.

    The heaviest tail decides. A wall has the power inf.
    """
    ar, tails = law.ar, []
    far = ar.at(max(60, ar.kit.digits), 1e-60)
    distances = far.vector([far.kit.number(10) ** (n * far.kit.digits // 12) for n in (1, 2)])
    for c in law.components:
        size = power = math.inf
        if c.density is not None and abs(c.density.support(ar, c.numbers)[side > 0]) == math.inf:
            precise = c._replace(numbers=tuple(map(far.number, c.part.values)))
            near, size = side * energy_at(far, precise, side * distances)[1]
            power = max(0, round(float(far.kit.log(size / near) / far.kit.log(distances[0])), 3))
            size = math.inf if size > near * 1.001 else ar.kit.number(size) / c.scale
        tails.append((size, min(power, 1) if c.blur != 0 else power))
    size, power = min(tails)
    return side * size, power
