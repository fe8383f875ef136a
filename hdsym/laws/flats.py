"""The flats of a projected score, as `projection.py` defines them: their levels and their ends."""

import math
from typing import Any, NamedTuple

import numpy as np

from hdsym.errors import AccuracyError
from hdsym.laws.bound import BoundLaw
from hdsym.laws.score import Score, extent, mass_between, score_at, score_on
from hdsym.numeric.quadrature import Nodes, integrate
from hdsym.numeric.roots import invert

_SAFETY = 10  # on the ratio of the next term of Hermite's rule to its last
_JOINT_STEPS = 8  # of Newton's method without guards. From a start in floats they give 2000 digits


class Flats(NamedTuple):
    """Arrays with an entry for each flat. `error` is that of the level."""

    lower: Any
    upper: Any
    level: Any
    error: Any
    log_mass: Any

    def index(self, y: Any) -> tuple[Any, Any]:  # type: ignore[override]
        """Whether each y is on a flat, and on which."""
        which = np.searchsorted(self.upper, y).clip(max=len(self.upper) - 1)
        return (y >= self.lower[which]) & (y <= self.upper[which]), which

    def stretches(self) -> np.ndarray:
        """The lower and the upper ends of the intervals between the flats."""
        ends = np.array([[-math.inf, *self.upper], [*self.lower, math.inf]], self.level.dtype)
        return ends[:, ends[0] < ends[1]]


def lost() -> AccuracyError:
    return AccuracyError(
        "The projection of this law's score was not found. Try parameters further from a limit."
    )


class _Means(NamedTuple):
    """Over each flat: the mean of S − c, its error, the scale of S, and the logarithm of the mass.

    With g(c) the integral of (S − c) p, whose derivative is minus the mass, each end adds its
    `speed` to |g″/g′|. `edge` is the score at the ends.
    """

    step: Any
    error: Any
    scale: Any
    log_mass: Any
    speed: Any
    edge: Score


class Levels:
    """Newton's method on the levels of flats, each within its window of the table."""

    def __init__(self, law: BoundLaw, q: Any, nodes: Score, windows: np.ndarray) -> None:
        self.law, self.q, self.nodes, self.windows = law, q, nodes, windows
        self.ar, self.kit = law.ar, law.ar.kit.array
        self.fineness, self.reach = extent(law, q)
        self.last: tuple | None = None  # the ends, score, mass and its error of the last step

    def solve(self, start: Flats | None) -> Flats:
        """The flats. Each starts from that of `start` which covers its descent, if any does."""
        nodes, count = self.nodes, len(self.windows)
        top, bottom = nodes.take(self.windows[:, 1]), nodes.take(self.windows[:, 2])
        state = np.full((5, count), math.nan, self.kit.dtype)
        if start is not None:
            covered, which = start.index(nodes.y[self.windows[:, 1:3].sum(axis=1) // 2])
            state[:3, covered] = [self.kit.number(field[which[covered]]) for field in start[:3]]
        for i in np.flatnonzero(~((state[2] < top.score) & (state[2] > bottom.score))):
            state[2, i] = self._guess(*self.windows[i])
        margin = (top.score - bottom.score) * 1e-6  # the turning points are only nearly nodes
        bracket = self.kit.number(bottom.score - margin), self.kit.number(top.score + margin)
        if (joint := self._jointly(state, bracket)) is None:
            self._nested(state, bracket)
        else:
            state = joint
        beyond = np.maximum(state[2] - top.score, bottom.score - state[2])
        if np.any((beyond > 100 * (state[3] + top.slip + bottom.slip)) & (state[4] > -100)):
            raise lost()
        state[:2] = self._ends(state[2], np.arange(count), state[:2])
        return Flats(*state)

    def _jointly(self, state: np.ndarray, bracket: tuple) -> np.ndarray | None:
        """The fields of the flats, by steps that move levels and ends at once, if they settle."""
        ends, level, index = state[:2], state[2], np.arange(len(self.windows))
        for _ in range(_JOINT_STEPS):
            ends, lower, upper = self._near_ends(level, index, ends)
            step, error, scale, log_mass, speed, edge = self._means(level, index, ends)
            gap = np.where(lower < upper, edge.score - level, 0)
            missed = np.where(abs(gap) > edge.slip, speed * gap * gap / 2, 0)  # by inexact ends
            step = step + missed[0] - missed[1]
            left = step * step * speed.sum(axis=0) + missed.sum(axis=0)
            level = level + step
            if not np.all((level > bracket[0]) & (level < bracket[1]) & (left < math.inf)):
                return None
            ends = ends + np.where(lower < upper, self.kit.div(step - gap, edge.curvature), 0)
            if np.all(left <= error + self.ar.tolerance * scale):
                return np.array([*ends, level, error + left, log_mass])
        return None

    def _nested(self, state: np.ndarray, bracket: tuple) -> None:
        """Fill in the fields by a search within the brackets, with the ends found at each level."""
        settled = np.zeros(len(self.windows), bool)

        def excess(level: np.ndarray, index: np.ndarray) -> tuple:
            ends = self._ends(level, index, state[:2, index])
            step, error, scale, log_mass, speed, _ = self._means(level, index, ends)
            left = abs(step) * np.minimum(abs(step) * speed.sum(axis=0), 1)  # after this step
            state[:, index] = *ends, level + step, error + left, log_mass
            allowed = error + self.ar.tolerance * scale
            settled[index] = (left <= 1e3 * allowed) | (log_mass < -100)
            return np.where(left <= allowed, 0, -step), 1 + 0 * step

        if not np.all(self.kit.finite(invert(self.kit, excess, state[2], *bracket)) & settled):
            raise lost()

    def _guess(self, first: int, top: int, bottom: int, last: int) -> Any:
        """The level by the trapezoidal rule."""
        y, log_density, score = (field[first : last + 1] for field in self.nodes[:3])
        cells, place = np.diff(y, prepend=y[0], append=y[-1]), np.arange(first, last + 1)
        log_weight = np.asarray(log_density + self.kit.log(cells[1:] + cells[:-1]), float)

        def mean(level: Any) -> Any:
            inside = ((place >= top) | (score > level)) & ((place <= bottom) | (score < level))
            weight = np.exp(log_weight[inside] - log_weight[inside].max())
            return (weight * score[inside]).sum() / weight.sum()

        levels = np.sort(score.clip(score[bottom - first], score[top - first]))
        low, high = 0, len(levels) - 1
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if mean(levels[middle]) > levels[middle] else (low, middle)
        return min(max(mean((levels[low] + levels[high]) / 2), levels[low]), levels[high])

    def _near_ends(self, level: np.ndarray, index: np.ndarray, before: np.ndarray) -> np.ndarray:
        """Guesses of `_ends` from the table, or those from `before`, and brackets around them."""
        kit, y, rows = self.kit, self.nodes.y, []
        rises = self.windows[index].reshape(-1, 2)
        levels = np.repeat(level, 2)
        for (first, last), c, old in zip(rises, levels, before.T.ravel(), strict=True):
            score = np.maximum.accumulate(self.nodes.score[first : last + 1])
            i = int(np.searchsorted(score, c))
            if i == 0:
                rows.append([y[first] if first else -math.inf] * 3)
            elif i == len(score):
                rows.append([y[last] if last < len(y) - 1 else math.inf] * 3)
            else:
                share, i = (c - score[i - 1]) / (score[i] - score[i - 1]), i + first
                near = old if y[i - 1] < old < y[i] else y[i - 1] + share * (y[i] - y[i - 1])
                rows.append([near, y[max(first, i - 2)], y[min(last, i + 1)]])
        return kit.number(np.array(rows, object)).reshape(-1, 2, 3).T

    def _ends(self, level: np.ndarray, index: np.ndarray, before: np.ndarray) -> np.ndarray:
        """Where S meets each level on the rises to both sides, or where such a rise ends."""
        kit, levels = self.kit, np.repeat(level, 2)
        ends, lower, upper = (table.T.ravel() for table in self._near_ends(level, index, before))
        moving = np.flatnonzero(lower < upper)

        def excess(t: np.ndarray, index: np.ndarray) -> tuple:
            at = score_at(self.law, self.q, t)
            gap = at.score - levels[moving[index]]
            return np.where(abs(gap) <= at.slip, 0, gap), np.maximum(at.curvature, 0)

        ends[moving] = invert(kit, excess, ends[moving], lower[moving], upper[moving])
        return ends.reshape(-1, 2).T

    def _mass(self, ends: np.ndarray, edge: Score) -> tuple[Any, Any]:
        """Of each flat, and its error. Where the ends have hardly moved, Hermite's rule adds on."""
        if self.last and self.last[0].shape == ends.shape:
            kit, (before, old, mass, slip) = self.kit, self.last
            h = np.where(ends == before, 0, ends - before)
            p0, p1 = kit.exp(old.log_density), kit.exp(edge.log_density)
            turn = h * h * (p1 * edge.score - p0 * old.score)
            bends = p0 * (old.score**2 - old.curvature) + p1 * (edge.score**2 - edge.curvature)
            last = turn / 60 + h * h * h * bends / 120  # what the second derivatives add
            added = h * (p0 + p1) / 2 + turn / 12 + last
            short = h * h * (old.score**2 + abs(old.curvature) + self.fineness**-2)
            error = abs(last) * _SAFETY * short + abs(h) * p1 * (old.noise + edge.noise)
            error = np.where(_SAFETY * short < 1, error, math.inf).sum(axis=0)
            mass = mass + added[1] - added[0]
            if np.all(error <= self.ar.tolerance * mass):
                self.last = ends, edge, mass, slip + error + kit.eps * self.last[2]
                return self.last[2:]
        self.last = ends, edge, *mass_between(self.law, self.q, *ends)
        return self.last[2:]

    def _means(self, level: np.ndarray, index: np.ndarray, ends: np.ndarray) -> _Means:
        law, q, kit = self.law, self.q, self.kit
        finite = kit.finite(ends)
        edge = score_at(law, q, np.where(finite, ends, ends[::-1]).ravel())
        edge = Score(*(field.reshape(ends.shape) for field in edge))
        scale = abs(edge.score) + kit.sqrt(abs(edge.curvature)) + 1 / self.reach
        mass, slip = self._mass(ends, edge)
        p = kit.div(np.where(finite, kit.exp(edge.log_density), 0), mass)
        step, log_mass = p[0] - p[1] - level, kit.log(mass)
        error = (p * edge.noise).sum(axis=0) + abs(level) * kit.div(slip, mass)
        # The integral of S p is p(a) − p(b), which may cancel or underflow in floats.
        if kit.tiny and len(
            hard := np.flatnonzero(~(error < 1e-13 * scale.min(axis=0)) | ~(log_mass > -500))
        ):
            step[hard], error[hard], log_mass[hard] = self._scaled(
                level[hard], index[hard], ends[:, hard], edge.take((..., hard)), scale[:, hard]
            )
        speed = kit.div(kit.exp(edge.log_density - log_mass), abs(edge.curvature))
        speed = np.where(finite, np.where(speed == speed, speed, math.inf), 0)
        # Ψ is stationary in the ends, so their error enters only at a higher order.
        error = error + (edge.slip * np.minimum(kit.sqrt(edge.slip * speed), 1)).sum(axis=0)
        return _Means(step, error, scale.min(axis=0), log_mass, speed, edge)

    def _scaled(self, level: Any, index: Any, ends: Any, edge: Score, scale: Any) -> tuple:
        """In floats, with the density divided by its peak on each flat."""
        law, q = self.law, self.q
        inner = [self.nodes.log_density[w[1] : w[2] + 1].max() for w in self.windows[index]]
        peak = np.maximum(edge.log_density.max(axis=0), inner)

        def integrand(nodes: Nodes) -> tuple[list, Any]:
            at = score_on(law, q, nodes)
            weight = np.exp(np.minimum(at.log_density - peak[nodes.owner], 100))
            gap, present = at.score - level[nodes.owner], weight > 1e-300
            noise = at.noise + np.where(abs(gap) > at.slip, at.slip / abs(gap), 1)
            rows = [np.where(present, row, 0) for row in (weight, weight * gap)]
            return rows, np.where(present, noise, 0)

        marks = [*law.marks(q), *zip(edge.y, 2 / scale, strict=True)]
        (mass, total), errors = integrate(self.ar, integrand, marks, *ends)
        step = total / mass
        return step, (errors[1] + abs(step) * errors[0]) / mass, np.log(mass) + peak
