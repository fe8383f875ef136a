"""The posterior of a component with a density, in logarithms, where p(y) would underflow."""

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

_DEEP = 600  # an energy near which floats underflow


@lru_cache(maxsize=256)
def _energy_kernel(density: Density) -> Kernel:
    def derivative(n: int) -> Any:
        def of(piece: sp.Expr) -> sp.Expr:
            constant, rest = piece.as_independent(x, as_Add=False)
            expr = stable_logs(energy(rest)) - sp.log(abs(constant), evaluate=False)
            for _ in range(n):
                expr = slope(expr, x).replace(sp.DiracDelta, lambda *_: 0)  # inside a piece
            return expr

        return density.piecewise(of, 0 if n else sp.oo)

    return Kernel([x, *density.parameters], [derivative(n) for n in range(3)])


def energy_at(ar: Arithmetic, c: Any, u: Any) -> list[np.ndarray]:
    """E, E′ and E″ of a component's density, unsmoothed and in its standard units."""
    if not isinstance(c.density, Density):
        return c.density.energy(u)
    values = _energy_kernel(c.density).on(ar.kit.array)(u, *c.numbers)
    return [value + np.zeros(np.shape(u), ar.kit.dtype) for value in values]


def is_far(ar: Arithmetic, c: Any, y: np.ndarray, variance: Any) -> np.ndarray:
    """Where the density is so small that a convolution about y would miss the posterior."""
    lower, upper = c.density.support(ar, c.numbers)
    u = y / c.scale
    level, gap = energy_at(ar, c, u)[0], np.maximum(np.maximum(lower - u, u - upper), 0) * c.scale
    return (gap * gap > 2 * _DEEP * variance) | ((level > _DEEP) & (level < math.inf))


def mended(
    ar: Arithmetic, c: Any, y: np.ndarray, variance: Any, fields: Sequence, far: Any
) -> list:
    """The fields of a posterior, computed anew where y is `far` or its density underflowed."""
    kit, scale = ar.kit.array, c.scale
    lost = (far | (~(fields[0] > -_DEEP) & bool(kit.tiny))) & kit.finite(y)
    if not lost.any():
        return list(fields)
    fields = [np.array(np.broadcast_to(field, y.shape), kit.dtype) for field in fields]
    new = _far(ar, c, y[lost] / scale, np.broadcast_to(variance, y.shape)[lost] / scale**2)
    new[0] -= kit.log(scale)
    for field, values, power in zip(fields, new, (0, -1, -2, 1, 2, 0, 1), strict=True):
        field[lost] = values * scale**power
    return fields


def _far(ar: Arithmetic, c: Any, y: np.ndarray, v: np.ndarray) -> np.ndarray:
    """Laplace's method about the mode. It is exact where the energy is straight."""
    kit = ar.kit.array
    eps, reach = kit.eps, kit.sqrt(v * (8 * kit.digits))
    lower, upper = c.density.support(ar, c.numbers)
    mode = np.clip(y - v * energy_at(ar, c, y)[1], lower, upper)
    level, first, _ = energy_at(ar, c, np.array([mode - reach, mode + reach, y]))
    straight = (level < math.inf).all(axis=0) & (np.ptp(first, axis=0) <= 4 * eps * abs(first[2]))
    wall = np.zeros(len(y), bool)
    for side, end in (-1, lower), (1, upper):
        if math.isfinite(end):
            level, first, _ = energy_at(ar, c, ar.vector([end]))
            beyond = (side * (y - end - v * first) >= 0) & kit.finite(level)
            mode[beyond], wall = end, wall | beyond
    if len(rows := np.flatnonzero(~straight & ~wall)):

        def excess(u: np.ndarray, index: np.ndarray) -> tuple:
            _, first, second = energy_at(ar, c, u)
            return u + v[rows[index]] * first - y[rows[index]], 1 + v[rows[index]] * second

        inside = (y[rows] > lower) & (y[rows] < upper)
        start = np.where(inside, y[rows], np.clip(0, lower, upper))
        start = np.where(inside | (start > lower), start, min(upper, lower + 2) / 2 + lower / 2)
        start = np.where(inside | (start < upper), start, max(lower, upper - 2) / 2 + upper / 2)
        mode[rows] = invert(kit, excess, start, lower, upper, 2 * eps * abs(y[rows]))
    level, first, second = energy_at(ar, c, mode)
    stiff = 1 + v * second
    noise = 8 * eps + np.where(straight, 0, kit.div(4, abs(level)))
    log_density = -level - v * first * first / 2 - kit.log(stiff) / 2
    slack = 4 * eps * abs(y) / stiff + noise * (abs(mode) * abs(stiff - 1) / stiff + v**0.5)
    fields = np.array([log_density, first, second / stiff, mode, v / stiff, noise, slack])
    # Beyond this energy its differences are less exact than Laplace's method.
    if len(rows := np.flatnonzero(~straight & (wall | (level < eps**-0.66)))):
        width = 1 / (abs((y - mode) / v - first) + kit.sqrt(abs(stiff) / v))
        fields[:, rows] = _about(ar, c, y[rows], v[rows], mode[rows], level[rows], width[rows])
    return fields


def _about(ar: Arithmetic, c: Any, y: Any, v: Any, mode: Any, level: Any, width: Any) -> list:
    """The convolution, with its integrand divided by the value at the mode."""
    kit, pull = ar.kit.array, (y - mode) / v
    rounding = 8 * kit.eps * (1 + abs(level))

    def integrand(nodes: Nodes) -> tuple[list, Any]:
        own = nodes.owner
        t = nodes.beyond(mode[own])
        rise = energy_at(ar, c, nodes.x)[0] - level[own]
        weight = kit.exp(t * (pull[own] - t / (2 * v[own])) - rise)
        return [weight, weight * t, weight * t * t], rounding[own] + 0 * t

    reach = kit.sqrt(v * (8 * kit.digits + 2 * _DEEP)) + 64 * kit.eps * abs(mode)
    lower, upper = c.density.support(ar, c.numbers)
    marks = [*c.density.marks(ar, c.numbers), (mode, width)]
    ends = np.maximum(lower, mode - reach), np.minimum(upper, mode + reach)
    sums, errors = integrate(ar, integrand, marks, *ends, checked=1)
    shift, square = kit.div(sums[1:], sums[0])
    spread, noise = square - shift * shift, kit.div(errors[0], sums[0])
    log_density = kit.log(sums[0] / kit.sqrt(2 * ar.pi * v)) - level - v * pull * pull / 2
    slack = 4 * noise * kit.sqrt(square) + 4 * kit.eps * abs(mode)
    return [log_density, pull - shift / v, (1 - spread / v) / v, mode + shift, spread, noise, slack]


def tail_slope(law: Any, side: int) -> tuple[Any, float]:
    """The limit to one side of the slope of a law's energy, and the power with which that grows.

    The heaviest tail decides. A wall has the power inf.
    """
    ar, tails = law.ar, []
    for c in law.components:
        size = power = math.inf
        if c.density is not None and abs(c.density.support(ar, c.numbers)[side > 0]) == math.inf:
            far, ratio = ar, 1e4 * math.sqrt(c.density.size)
            if isinstance(c.density, Density):
                far = ar.at(max(60, ar.kit.digits), 1e-60)
                ratio = far.kit.number(10) ** far.kit.digits
            precise = c._replace(numbers=tuple(map(far.number, c.part.values)))
            near, size = side * energy_at(far, precise, side * far.vector([ratio, ratio**2]))[1]
            power = round(float(far.kit.log(size / near) / far.kit.log(ratio)), 3) if size else 1
            size = ar.kit.number(size) / c.scale if 0 < size < near * 1.001 else math.inf
        tails.append((size, min(power, 1) if c.blur != 0 else power))
    size, power = min(tails)
    return side * size, max(0, power)
