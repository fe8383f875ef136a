"""Gaussian smoothing of a density that has no formula for it, in the density's own units."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from flint import arb, arb_poly, arf

from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.gauss import hermite
from hdsym.numeric.kits import Kit
from hdsym.numeric.quadrature import Mark, Nodes, integrate
from hdsym.numeric.real import raw, real
from hdsym.numeric.trapezoid import accuracy
from hdsym.symbolic.precision import precision

_MARGIN = 8  # factors e beyond the tolerance, to which the Gaussian is followed
_ORDERS = 8, 16, 32, 64  # of Hermite rules; a longer one would gain little on a lattice
_SPARE_BITS = 96  # for the squares of a long lattice's indices in an exponent, and their moments


class Source(NamedTuple):
    """What is smoothed. `at(u)` gives the density, and its score if that is wanted too.

    `on(nodes)` gives the same at the nodes of a quadrature.
    """

    at: Callable[[Any], tuple]
    on: Callable[[Nodes], tuple]
    marks: list[Mark]
    support: tuple
    analytic: bool


def convolve(
    ar: Arithmetic, source: Source, y: np.ndarray, sigma: np.ndarray, width: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sums ∫ w tᵏ du for k ≤ 2, then ∫ w E′ tᵏ du for k ≤ 1; the centres; the first sum's error.

    Here w = p(u) exp(−(y − u)²/2σ²) and t = u − centre. The centre is near the posterior's bulk.
    """
    kit = ar.kit.array
    below, above = source.at(y - sigma), source.at(y + sigma)
    local = np.minimum(below[0], above[0]) * sigma + 0 * y
    # Where the Gaussian is below exp(−depth) it leaves less than the tolerance, whatever p does.
    # σ p_σ(y) is at least about `local`, and at least what the bulk sends to y.
    bulk = min(source.marks, key=lambda mark: abs(mark[0]))[0]
    rarity = np.asarray([-kit.log(local), ((abs(y - bulk) + width) / sigma) ** 2 / 2 + 2], float)
    depth = np.maximum(np.fmin(*rarity), 0) + _MARGIN + accuracy(ar)
    near_y = (sigma < width) | (local > kit.exp(((y - bulk) / sigma) ** 2 / -2))
    centre = np.where(near_y, y, bulk)
    sums, errors = np.zeros((2 * len(below) + 1, len(y)), kit.dtype), 0 * y + math.inf
    if source.analytic:
        flat = np.asarray(np.maximum(below[0], above[0]) * sigma < 2 * local, bool)

        def keep(rows: np.ndarray, found: tuple) -> None:
            good = found[2] <= found[0][0] * ar.tolerance
            sums[:, rows[good]], centre[rows[good]], errors[rows[good]] = (
                f[..., good] for f in found
            )

        for rows, order in _far_out(ar, source.marks, y, sigma, depth, flat):
            keep(rows, _by_hermite(ar, source, y[rows], sigma[rows], order))
        left = np.flatnonzero(errors == math.inf)
        given = (column[left] for column in (y, sigma, depth, flat))
        for rows, step, count in _lattices(ar, source.marks, *given):
            rows = left[rows]
            keep(rows, _on_lattice(ar, source, y[rows], sigma[rows[0]], step, count))
    if len(rows := np.flatnonzero(errors == math.inf)):
        sums[:, rows], errors[rows] = _adaptively(
            ar, source, y[rows], sigma[rows], depth[rows], centre[rows]
        )
    return sums, centre, errors + kit.exp(-depth)


def _far_out(
    ar: Arithmetic,
    marks: list[Mark],
    y: np.ndarray,
    sigma: np.ndarray,
    depth: np.ndarray,
    flat: Any,
) -> list[tuple[np.ndarray, int]]:
    """Groups of points in a flat tail that feel no feature, each with the order that should do.

    At a distance of d widths from all features, the n-th Hermite coefficient is about (√n/d)ⁿ.
    """
    if ar.kit.tiny:  # in floats a lattice is nearly as short
        return []
    needed = _MARGIN + accuracy(ar)
    distance = np.min([np.asarray(abs(y - at) / sigma, float) for at, _ in marks], axis=0)
    waiting, groups = flat & (distance > np.sqrt(2 * depth)), []
    for order in _ORDERS:
        served = waiting & ((order - 2) * np.log(distance / order**0.5) > needed)
        waiting &= ~served
        groups += [(np.flatnonzero(served), order)] if served.any() else []
    return groups


def _by_hermite(
    ar: Arithmetic, source: Source, y: np.ndarray, sigma: np.ndarray, order: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A Gauss-Hermite rule. At many digits it spares a heavy tail nine tenths of a lattice."""
    kit = ar.kit.array
    z, (weights, *nulls) = hermite(kit, order)
    rules = np.array([weights, weights * z, weights * z * z, *nulls])
    density, *score = source.at(y[:, None] + sigma[:, None] * z)
    mass = sigma * kit.sqrt(2 * ar.pi)
    *sums, last, before = kit.dot(density, rules).T * mass
    moments = [sums[0], sums[1] * sigma, sums[2] * sigma * sigma]
    for s in score:
        level, tilt = kit.dot(density * s, rules[:2]).T * mass
        moments += [level, tilt * sigma]
    return np.array(moments), y, abs(last) + abs(before) + 4 * kit.eps * moments[0]


def _lattices(
    ar: Arithmetic,
    marks: list[Mark],
    y: np.ndarray,
    sigma: np.ndarray,
    depth: np.ndarray,
    flat: Any,
) -> list[tuple[np.ndarray, Any, int]]:
    """Groups of points that one trapezoidal rule serves, each with its step and half its length.

    The rule's error falls as exp(−2π width/step) for a feature of some width. The step is half
    of what that needs, so that every other point gives an estimate. Where the density is `flat`,
    its being small asks for a longer rule, but for no finer one.
    """
    spread = np.asarray(sigma, float)
    step = spread * math.pi / np.sqrt(2 * np.where(flat, _MARGIN + accuracy(ar), depth))
    for at, width in marks:
        felt = depth - np.minimum(np.asarray(abs(y - at) / sigma, float), 1e9) ** 2 / 2
        step = np.minimum(step, math.pi * float(width) / np.maximum(felt, 1e-9))
    level = np.floor(3 * np.log2(step / spread))
    count = np.sqrt(2 * depth) / 2 ** (level / 3) + 2
    usable = np.flatnonzero(count < (400 if ar.kit.lazy else 3000))
    _, alike = np.unique(sigma[usable], return_inverse=True)  # floats would join close ones
    keys, group = np.unique(alike + 1j * level[usable], return_inverse=True)
    groups = []
    for i, key in enumerate(keys):
        rows = usable[group == i]
        half = 2 * math.ceil(count[rows].max() / 2)
        for part in np.array_split(rows, -(-len(rows) * half // 2**16)):
            groups.append((part, sigma[rows[0]] * 2 ** (float(key.imag) / 3), half))
    return groups


def _on_lattice(
    ar: Arithmetic, source: Source, y: np.ndarray, sigma: Any, step: Any, half: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The trapezoidal rule. Points that lie close together share their values of the density."""
    kit = ar.kit.array
    j = np.arange(-half, half + 1)
    shared = max(abs(y)) < step * 2**40 and max(y) - min(y) < step * half * len(y)
    centre = y
    if shared:
        nearest = np.asarray(y / step, float).round().astype(int)
        centre, starts = ar.vector(nearest.tolist()) * step, nearest - nearest.min()
        lattice = ar.vector(range(nearest.min() - half, nearest.max() + half + 1)) * step
        density, *score = source.at(lattice)
    if shared and not kit.tiny:
        tables = [density, *(density * s for s in score)]
        sums: Any = _by_polynomials(kit, tables, starts, (y - centre) / step, step / sigma, half)
        sums = sums * ar.vector([step, step**2, step**3, step])[:, None]
    else:
        t = ar.vector(j.tolist()) * step
        bell = kit.exp((t / sigma) ** 2 / -2) * step
        # The last rule gives the difference from the rule on every other point.
        rules = np.array([bell, bell * t, bell * t * t, bell * (1 - 2 * (j % 2))])
        if shared:
            index, gap = starts[:, None] + half + j, (y - centre)[:, None]
            density = density[index] * np.exp(gap * (t - gap / 2) / sigma**2)
            score = [s[index] for s in score]
        else:
            density, *score = source.at(y[:, None] + t)
        sums = [kit.dot(density, rules).T, *(kit.dot(density * s, rules[:2]).T for s in score)]
    (*moments, gap), *scores = sums
    moments += [row for rows in scores for row in rows[:2]]
    # Half the step squares the relative error. A quarter of that gain is counted on.
    missed = abs(gap) * kit.sqrt(kit.sqrt(kit.div(abs(gap), abs(moments[0]))))
    return np.array(moments), centre, missed + 4 * kit.eps * moments[0]


def _by_polynomials(
    kit: Kit, tables: list, starts: np.ndarray, offsets: np.ndarray, ratio: Any, half: int
) -> np.ndarray:
    """Σ v(j) w(j) times 1, j, j² and (−1)ʲ for |j| ≤ half, as an array [table, sum, start].

    Here v(j) = table[start + half + j] and w(j) = exp(−ratio² (j − offset)²/2). With the square
    multiplied out, the first is a polynomial in exp(ratio² offset), which flint sums quickly.
    """
    found = np.empty((len(tables), 4, len(starts)), object)
    with precision(math.ceil(kit.digits * math.log2(10)) + _SPARE_BITS):
        rate = arb(raw(ratio)) ** 2
        bell = [(rate * m * m / -2).exp() for m in range(len(tables[0]))]
        rows = [[arb(raw(v)) * b for v, b in zip(table, bell, strict=True)] for table in tables]
        for i, (start, offset) in enumerate(zip(starts.tolist(), offsets, strict=True)):
            place = arb(raw(offset)) + (start + half)
            r, size = (rate * place).exp(), (rate * place * (start - place / 2)).exp()
            for k, row in enumerate(rows):
                polynomial = arb_poly(row[start : start + 2 * half + 1])
                slope = polynomial.derivative()
                total, first = polynomial(r), slope(r) * r
                second, other = (
                    (slope.derivative()(r) * r * r, polynomial(-r)) if k == 0 else (0, 0)
                )
                second += first * (1 - 2 * half) + total * half**2
                for n, value in enumerate((total, first - total * half, second, other)):
                    found[k, n, i] = _centre(value * size)
    return kit.number(found)


def _centre(ball: arb) -> Any:
    return real(arf(ball.mid().man_exp()) if ball.is_finite() else arf(math.nan))


def _adaptively(
    ar: Arithmetic,
    source: Source,
    y: np.ndarray,
    sigma: np.ndarray,
    depth: np.ndarray,
    centre: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    kit, rate = ar.kit.array, -0.5 / sigma**2

    def integrand(nodes: Nodes) -> tuple[list, Any]:
        gap, t = nodes.beyond(y[nodes.owner]), nodes.beyond(centre[nodes.owner])
        density, *score = source.on(nodes)
        weight = density * kit.exp(gap * gap * rate[nodes.owner])
        rows = [weight, first := weight * t, first * t]
        return rows + [row * s for s in score for row in rows[:2]], 0

    reach = np.maximum(sigma * np.sqrt(2 * depth), abs(y) * (64 * kit.eps))
    lower, upper = (
        np.maximum(source.support[0], y - reach),
        np.minimum(source.support[1], y + reach),
    )
    sums, errors = integrate(
        ar,
        integrand,
        [*source.marks, (y, sigma)],
        lower,
        np.maximum(lower, upper),
        checked=1,
        tame=True,
    )
    return sums, errors[0]
