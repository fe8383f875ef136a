"""A quick rule in floats for the average of g(u, û), where g is a sum of powers on each cell.

Given u, the estimate lies below x with the chance Φ(z), where z = (x + λ f′(x) − u)/√q. So the
average over a cell is g at the likeliest x times the cell's chance, plus the integral of ∂g/∂x
times the chance of passing x. That integrand is bounded even at a singular knot, and needs neither
a proximal map at each node nor any algebra. If f is quadratic and g a polynomial, the moments of z
are enough. Panels then integrate over u.
"""

import math
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from hdsym.convex.form_curve import FormCurve
from hdsym.laws.bound import BoundLaw
from hdsym.laws.posterior import Posterior
from hdsym.laws.score import is_even
from hdsym.models.regression.estimates.joint_average import Joint
from hdsym.models.regression.estimates.joint_cells import Cell, cells_of
from hdsym.numeric.kernel import Kernel
from hdsym.numeric.kits import ARRAYS
from hdsym.numeric.quadrature import Mark, Nodes
from hdsym.numeric.trapezoid import BATCH, aliasing, waves
from hdsym.symbolic.special import x
from hdsym.symbolic.strips import Strip, U, strips

_REACH = 9.5  # in z: a chance is followed until it has fallen by Φ(−9.5) = 1e-21
_STEPS = 1 / 10, 1 / 20, 1 / 40  # of the tanh-sinh rule, each tried where the one before fails
_DEPTH = 38  # factors e by which its terms fall towards the ends
_STRIP = 0.4  # in t: the narrowest feature that the check allows for
_VISIBLE = 3  # an edge within so many deviations of a node shows in the value there
_FARTHEST = 40  # in z: beyond it a chance underflows
_SHARP = 1e-5  # of √q: the first width for a root of u, which the panels go on to halve
_LEAST = 1e-250  # an average below this may have underflowed


class _Edge(NamedTuple):
    """An end of a cell at each u: its x, its v, its z, and the error of z."""

    x: np.ndarray
    v: np.ndarray
    z: np.ndarray
    slip: np.ndarray


@lru_cache(maxsize=4096)
def _place(end: sp.Expr) -> Kernel:
    """An end in x, and its distance from U."""
    return Kernel([U], [end, end - U])


@lru_cache(maxsize=64)
def _tanh_sinh(step: float, power: float) -> tuple[np.ndarray, np.ndarray]:
    """Nodes in (0, 1), and rows to multiply values by: the weights, and those of the check.

    The integral from an end may grow as that power of the distance.
    """
    half = 5 * math.ceil((math.asinh(_DEPTH / power / math.pi) / step - 2) / 5) + 2
    t = step * np.arange(-half, half + 1)
    rise = np.exp(np.pi * np.sinh(t))
    weights = step * np.pi * np.cosh(t) / (2 + rise + 1 / rise)
    return rise / (1 + rise), np.tile(waves(ARRAYS), len(t) // 5) * weights


def quick_average(joint: Joint, point: list, slips: list) -> tuple[float, float] | None:
    """The average at q and λ, and its error, which counts their `slips`.

    None means that the rule does not suit the expression, or has missed the goal.
    """
    law, whole = joint.law, strips(joint.expr, joint.map.ends, joint.map.kinks)
    groups: dict[Strip, list] = {}
    for c in law.atoms:
        if c.sampled:
            return None
        groups.setdefault(joint.around(law.ar.pick(c.part.location)), []).append(c)
    if any(cells_of(strip, joint.map.kinks) is None for strip in (*whole, *groups)):
        return None
    given, total = _GivenTruth(joint, point, slips), np.zeros(2)
    for strip, atoms in groups.items():
        weights, places = np.array([c[:2] for c in atoms]).T
        total += given.average(strip, places)[0] @ weights
    if len(law.atoms) < len(law.components):
        total += _over_density(law, given, whole)
    value, error = total.tolist()
    return (value, error) if abs(value) > _LEAST and error <= law.ar.goal * abs(value) else None


def _over_density(law: BoundLaw, given: "_GivenTruth", whole: tuple[Strip, ...]) -> list:
    """The share of the law's continuous part, and its error."""
    cuts = [float(strip.upper) for strip in whole[:-1]]
    seen: list[list] = [[] for _ in whole]

    def rows(nodes: Nodes, at: Posterior) -> list:
        u, results = nodes.x, np.zeros((2, *nodes.offset.shape))
        which = np.where(np.exp(at.log_density) > 0, np.searchsorted(cuts, u), -1)
        for i, strip in enumerate(whole):
            if (inside := which == i).any():
                results[:, inside], moving = given.average(strip, u[inside])
                seen[i].append([u[inside], *moving])
        return list(results)

    marks, (lower, upper), halved = given.marks(whole, cuts), law.support(), _is_even(given.joint)
    values, errors = law.average(
        0.0, rows, marks, 0 if halved else lower, upper, scored=False, checked=1, bounded=True
    )
    values, errors = (1 + halved) * values, (1 + halved) * errors
    hidden = any(_hides_an_edge(np.hstack(table)) for table in seen if table)
    return [values[0, 0], math.inf if hidden else errors[0, 0]]


def _is_even(joint: Joint) -> bool:
    """Whether the expression, the function and the law are all the same with the signs turned."""
    even_function = isinstance(joint.curve, FormCurve) and joint.curve.layout.even
    return (
        even_function and joint.expr.xreplace({U: -U, x: -x}) == joint.expr and is_even(joint.law)
    )


def _hides_an_edge(table: np.ndarray) -> bool:
    """Whether an edge that moves with u may pass z = 0 unseen. The rows are u and each edge's z."""
    z = table[1:, np.argsort(table[0])]
    z = np.pad(z, ((0, 0), (1, 1)), "edge")
    size, change = abs(z), abs(np.diff(z))
    nearest = size[:, 1:-1] <= np.minimum(size[:, :-2], size[:, 2:])
    coarse = np.maximum(change[:, :-1], change[:, 1:]) > size[:, 1:-1]
    return bool(np.any(nearest & coarse & (size[:, 1:-1] > _VISIBLE)))


def _chance(lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """That of a standard Gaussian between two ends, and the larger of the terms that give it."""
    most, least = ARRAYS.Phi(np.where(lower > -upper, [-lower, -upper], [upper, lower]))
    return most - least, most


class _GivenTruth:
    """Averages over the estimate, for arrays of u."""

    def __init__(self, joint: Joint, point: list, slips: list) -> None:
        self.joint, self.curve, self.eps = joint, joint.curve, joint.ar.kit.eps
        self.sigma, self.step = math.sqrt(point[0]), point[1]
        self.sigma_slip = slips[0] / (2 * point[0]) + 4 * self.eps  # relative, as the next is
        self.step_slip = slips[1] / point[1] + 2 * self.eps
        self.features = sorted({at for at, width in self.curve.features() if width > 0})

    def marks(self, whole: tuple[Strip, ...], cuts: list[float]) -> list[Mark]:
        """The features of the average in u, but for those where a moving edge passes z = 0."""
        marks = [
            (at, self.sigma + (width if width < math.inf else 0))
            for at, width in self.curve.marks(self.step)
        ]
        ends = {end for strip in whole for piece in strip.pieces for end in piece[:2]}
        for end in ends - {-sp.oo, sp.oo, *self.joint.knots}:
            if not end.has(U):
                marks.append((self.sigma * self._edge(end, 1, np.zeros(1), False).z[0], self.sigma))
        singular = any(end.has(U) for end in ends) and any(w == 0 for _, w in self.curve.features())
        return marks + [(cut, _SHARP * self.sigma if singular else math.inf) for cut in cuts]

    def average(self, strip: Strip, u: np.ndarray) -> tuple[np.ndarray, list]:
        """The average and its error as two rows, and the z of each edge that moves with u."""
        total, moving = np.zeros((2, len(u))), []
        for cell in cells_of(strip, self.joint.map.kinks) or []:
            side = -1 if cell.lower == cell.upper else 1
            lower = self._edge(cell.lower, side, u, cell.shifted)
            upper = self._edge(cell.upper, -side, u, cell.shifted)
            moving += [e.z for e, end in ((lower, cell.lower), (upper, cell.upper)) if end.has(U)]
            if cell.rate.outputs == (0,):
                total += self._at(cell, u, 0 * u, lower, upper)
            elif self.curve.quadratic and cell.taylor:
                total += self._by_moments(cell, cell.taylor, u, lower, upper)
            else:
                total += self._by_parts(cell, u, lower, upper)
        return total, moving

    def _estimate(self, cell: Cell, u: np.ndarray, z: Any) -> np.ndarray:
        """The v of the estimate at some z."""
        estimate, rest, _, _ = self.curve.split(u + self.sigma * z, self.step)
        return self.sigma * z - rest if cell.shifted else estimate

    def _edge(self, end: sp.Expr, side: int, u: np.ndarray, shifted: bool) -> _Edge:
        """An end, with the slope of f to its left (−1) or right (1)."""
        if end.is_infinite:
            far = float(end) + 0 * u
            return _Edge(far, far, far, 0 * u)
        if end in self.joint.knots:
            at, *slopes = self.joint.knots[end]
            slope, gap, rounding = slopes[side > 0], at - u, self.eps * (abs(at) + abs(u))
        else:
            (at, gap), (_, rounding) = self.joint.ar.evaluate(_place(end), u)
            at = at + 0 * u
            slope = self.curve.slopes(at)[0]
            rounding = rounding + self.step * self.curve.slope_error(at)
        z = (gap + self.step * slope) / self.sigma
        at, slip = at + 0 * u, np.where(np.isinf(z), 0, self._slip(z, slope, rounding))
        return _Edge(at, gap + 0 * u if shifted else at, z, slip)

    def _slip(self, z: Any, slope: Any, rounding: Any) -> Any:
        """The error of z."""
        return (
            abs(z) * self.sigma_slip
            + (self.step * self.step_slip * abs(slope) + rounding) / self.sigma
        )

    def _at(self, cell: Cell, u: Any, at: Any, lower: _Edge, upper: _Edge) -> np.ndarray:
        """g at one x times the chance of the cell, and the error of that."""
        chance, most = _chance(lower.z, upper.z)
        slip = 8 * self.eps * most + sum(ARRAYS.phi(edge.z) * edge.slip for edge in (lower, upper))
        (value,), (error,) = self.joint.ar.evaluate(cell.value, u, at)
        return np.array([value * chance, abs(value) * slip + error * chance])

    def _by_moments(
        self, cell: Cell, taylor: Kernel, u: np.ndarray, lower: _Edge, upper: _Edge
    ) -> np.ndarray:
        """The share of a cell on which x = centre + spread·z, and its error."""
        bottom = np.where(lower.x > -math.inf, lower.x, np.minimum(upper.x, 0) * 2 - 1)
        inside = (bottom + np.minimum(upper.x, np.maximum(bottom, 0) * 2 + 1)) / 2
        slope, bend = self.curve.slopes(inside)
        kept, tilt = 1 / (1 + self.step * bend), slope - bend * inside
        centre, spread = kept * (u - self.step * tilt), kept * self.sigma
        gap = -self.step * (tilt + bend * centre)
        rounding = 4 * self.eps * (abs(slope) + bend * (abs(inside) + abs(centre)))
        moved = kept * (self.step * rounding + abs(gap) * self.step_slip)  # the centre's error
        terms, errors = self.joint.ar.evaluate(taylor, u, gap if cell.shifted else centre)
        ends = np.clip([lower.z, upper.z], -_FARTHEST, _FARTHEST)
        border, total = ARRAYS.phi(ends), np.zeros((2, len(u)))
        at_ends = sum(term * (spread * ends) ** k for k, term in enumerate(terms))
        total[1] = (abs(at_ends) * border * [lower.slip, upper.slip]).sum(axis=0)
        # The moments of z on the cell, each with the size of the terms that it is made from.
        before, moment = np.zeros((2, len(u))), np.array(_chance(lower.z, upper.z))
        slip = self.sigma_slip + (1 - kept) * self.step_slip + 4 * self.eps  # of the spread
        for k, (term, error) in enumerate(zip(terms, errors, strict=True)):
            total[0] += term * spread**k * moment[0]
            total[1] += spread**k * moment[1] * (abs(term) * (8 * self.eps + k * slip) + error)
            total[1] += k * abs(term) * spread ** (k - 1) * before[1] * moved
            before, moment = moment, k * before + [border[0] - border[1], abs(border).sum(axis=0)]
            border = border * ends
        return total

    def _by_parts(self, cell: Cell, u: np.ndarray, lower: _Edge, upper: _Edge) -> np.ndarray:
        """The share of any cell and its error, from the likeliest x in it."""
        start = np.where(lower.z >= 0, lower.v, upper.v)
        if (around := (lower.z < 0) & (upper.z > 0)).any():
            start[around] = np.clip(
                self._estimate(cell, u[around], 0), lower.v[around], upper.v[around]
            )
        total = self._at(cell, u, start, lower, upper)
        for side, near, far in (-1, upper, lower), (1, lower, upper):
            first = np.maximum(side * near.z, 0)
            if len(rows := np.flatnonzero((start != far.v) & (first < _FARTHEST))):
                limit = _Edge(*(field[rows] for field in far))
                total[:, rows] += self._outwards(
                    cell, side, u[rows], start[rows], first[rows], limit
                )
        return total

    def _outwards(
        self, cell: Cell, side: int, u: Any, start: Any, first: Any, limit: _Edge
    ) -> np.ndarray:
        """What g gains from `start`, where |z| is `first`, to a cell's edge, and its error."""
        last = np.hypot(first, _REACH)
        stop = limit.v.copy()
        if (cut := last < side * limit.z).any():
            stop[cut] = self._estimate(cell, u[cut], side * last[cut])
        low, high = np.minimum(start, stop), np.maximum(start, stop)
        ends = [low, *(np.clip(at - u * cell.shifted, low, high) for at in self.features), high]
        passed = ARRAYS.Phi(-side * limit.z)
        total = np.zeros((2, len(u)))
        for a, b in pairwise(ends):
            rows = np.flatnonzero(a < b)
            total[:, rows] += self._integral(cell, side, u[rows], a[rows], b[rows], passed[rows])
        # The estimate moves no faster than y, which bounds what lies beyond the reach.
        value = cell.value.on(ARRAYS)
        here, there, beyond = (value(u, at)[0] for at in (start, stop, stop + side * self.sigma))
        total[1] += np.where(cut, 2 * ARRAYS.Phi(-last) * abs(beyond - there), 0)
        total[1] += ARRAYS.phi(limit.z) * limit.slip * abs(there - here)
        total[0] *= side
        return total

    def _integral(self, cell: Cell, side: int, *columns: np.ndarray) -> np.ndarray:
        """The integral of ∂g/∂x times the chance of passing x, and its error.

        The columns are u, the two ends, and the chance of passing the whole cell.
        """
        total, waiting = np.zeros((2, len(columns[0]))), np.arange(len(columns[0]))
        for step in _STEPS:
            failed, size = [waiting[:0]], BATCH // len(_tanh_sinh(step, cell.power)[0])
            for first in range(0, len(waiting), size):
                rows = waiting[first : first + size]
                value, missed, noise = self._sums(
                    cell, side, step, *(column[rows, None] for column in columns)
                )
                total[:, rows] = value, missed + noise
                failed.append(rows[missed > noise + self.joint.ar.tolerance * abs(value)])
            waiting = np.concatenate(failed)
        return total

    def _sums(
        self, cell: Cell, side: int, step: float, u: Any, a: Any, b: Any, passed: Any
    ) -> tuple:
        """By one rule: the integral, the rule's error, and the error of its values."""
        nodes, rules = _tanh_sinh(step, cell.power)
        v = np.where(nodes < 0.5, a + (b - a) * nodes, b - (b - a) * nodes[::-1])
        at, gap = (u + v, v) if cell.shifted else (v, v - u)
        slope = self.curve.slopes(at)[0]
        z = (gap + self.step * slope) * (-side / self.sigma)
        chance = np.fmax(ARRAYS.Phi(z), passed)  # rounding may put a node beyond a wall
        (rate,), (error,) = self.joint.ar.evaluate(cell.rate, u, v)
        value, cosine, sine = rules @ (rate * (chance - passed)).T
        size = abs(rate) * chance
        # Errors are smooth, so every fifth node gives their integral.
        at, gap, slope, z, chance = (field[:, ::5] for field in (at, gap, slope, z, chance))
        rounding = 2 * self.eps * abs(gap) + self.step * self.curve.slope_error(at)
        moved = np.nan_to_num(ARRAYS.phi(z) * self._slip(z, slope, rounding), posinf=0)
        rate, error = (np.broadcast_to(field, size.shape)[:, ::5] for field in (rate, error))
        noise = (abs(rate) * moved + error * chance) @ rules[0, ::5] * 10
        whole = size @ rules[0]
        missed = aliasing(ARRAYS, abs(cosine) + abs(sine), whole, _STRIP / step)
        # A node is placed to its own rounding, over which the chance falls by at most all of it.
        length, placed = (b - a)[:, 0], (abs(v) * size).max(axis=1)
        noise = length * noise + self.eps * (8 * length * whole + 4 * placed)
        return length * value, length * missed, noise
