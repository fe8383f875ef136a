"""The projection ψ of a smoothed law's score S on the non-decreasing functions, in L² of that law.

ψ follows S, except on its *flats*. A flat [a, b] has the level c = S(a) = S(b), which is also the
mean of S over it. Each descent of S starts as one flat, and flats out of order are pooled.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hdsym.errors import AccuracyError
from hdsym.laws.bound import BoundLaw
from hdsym.laws.information import Information, information
from hdsym.laws.posterior import Posterior
from hdsym.laws.score import (
    Score,
    extent,
    falling,
    is_smooth,
    mass_between,
    score_at,
    score_on,
    table,
)
from hdsym.laws.shape import is_log_concave
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.quadrature import Nodes, integrate
from hdsym.numeric.roots import invert

Descent = tuple[int, int]  # the nodes at which S starts to fall, and at which it rises again
_SHALLOW = 5e-14  # about the least fall of S, relative to its size, that becomes a flat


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


def rebound(law: BoundLaw, ar: Arithmetic) -> BoundLaw:
    """The same law in another arithmetic."""
    return BoundLaw(ar, [c.part for c in law.components])


def _lost() -> AccuracyError:
    return AccuracyError(
        "The projection of this law's score was not found. Try parameters further from a limit."
    )


class Projection:
    """The flats of a law smoothed by q, found once and then polished to any precision.

    Without `far`, those that have next to no mass are left out.
    """

    def __init__(self, law: BoundLaw, q: Any, far: bool = False) -> None:
        ar = law.ar
        ar.single()
        # Floats find the flats, unless a feature is too narrow for them at its place.
        coarse = max((abs(at) / (w + q**0.5) for at, w in law.marks(q) if w > 0), default=1)
        digits = None if coarse < 1e13 else int(ar.kit.log(coarse) / 2.3) + 16
        law = rebound(law, ar.at(digits, 1e-14))
        self.q = q = law.ar.kit.number(q)
        self.nodes = nodes = table(law, q, far)
        slip, change = 4 * (nodes.slip[1:] + nodes.slip[:-1]), np.diff(nodes.score)
        self.descents: list[Descent] = []
        rises = np.cumsum(change > slip)
        for cell in np.flatnonzero(change < -slip).tolist():
            joined = self.descents and rises[cell] == rises[self.descents[-1][0]]
            self.descents.append((self.descents.pop()[0] if joined else cell, cell + 1))
        with np.errstate(all="ignore"):
            self.found = self._pooled(law) if self.descents else None
        off = nodes.take(~self.found.index(nodes.y)[0]) if self.found else nodes
        doubt = 100 * off.slip + 1e-10 * abs(off.score)
        if np.any(np.maximum.accumulate(off.score - doubt) > off.score + doubt):
            raise _lost()
        # Descents too shallow for the search to level, which floats do not feel.
        self.shallow = off.y[falling(law, q, off)]

    def flats(self, law: BoundLaw, q: Any) -> Flats | None:
        """The flats, to the tolerance of this law's arithmetic."""
        if len(self.shallow) and law.ar.goal < _SHALLOW:
            raise AccuracyError(
                f"Near {float(self.shallow[0]):.6g} the score of this law falls too slightly for "
                f"its flat to be placed. Ask for at most 12 digits."
            )
        if self.found is None:
            return None
        start = Flats(*(law.ar.kit.array.number(field) for field in self.found))
        if law.ar.kit.tiny:
            return start
        with np.errstate(all="ignore"):
            return _Levels(law, q, self.nodes, self._windows()).solve(start)

    def _windows(self) -> np.ndarray:
        """For each descent: the start of the rise before it, its ends, and the end of the next."""
        corners = np.array([0, *np.ravel(self.descents), len(self.nodes.y) - 1])
        return np.lib.stride_tricks.sliding_window_view(corners, 4)[::2]

    def _pooled(self, law: BoundLaw) -> Flats:
        known: dict[tuple, tuple] = {}
        while True:
            windows = list(map(tuple, self._windows()))
            new = [window for window in windows if window not in known]
            solved = _Levels(law, self.q, self.nodes, np.array(new)).solve()
            known.update(zip(new, zip(*solved, strict=True), strict=True))
            flats = Flats(*map(law.ar.vector, zip(*map(known.get, windows), strict=True)))
            apart = np.diff(flats.level) > 0
            if apart.all():
                return flats
            first, last = np.transpose(self.descents)
            self.descents = list(zip(first[[True, *apart]], last[[*apart, True]], strict=True))


class _Levels:
    """Newton's method on the levels of flats, each within its window of the table."""

    def __init__(self, law: BoundLaw, q: Any, nodes: Score, windows: np.ndarray) -> None:
        self.law, self.q, self.nodes, self.windows = law, q, nodes, windows
        self.ar, self.kit = law.ar, law.ar.kit.array

    def solve(self, start: Flats | None = None) -> Flats:
        kit, nodes, count = self.kit, self.nodes, len(self.windows)
        state = np.full((5, count), math.nan, kit.dtype) if start is None else np.array(start)
        level = state[2] if start else self.ar.vector([self._guess(*w) for w in self.windows])
        top, bottom = nodes.take(self.windows[:, 1]), nodes.take(self.windows[:, 2])
        margin = (top.score - bottom.score) * 1e-6  # the turning points are only nearly nodes
        bracket = kit.number(bottom.score - margin), kit.number(top.score + margin)

        settled = np.zeros(count, bool)

        def excess(level: np.ndarray, index: np.ndarray) -> tuple:
            ends = self._ends(level, index, state[:2, index])
            step, error, scale, bend, log_mass = self._means(level, index, ends)
            left = abs(step) * np.minimum(abs(step) * bend, 1)  # after this step
            state[:, index] = *ends, level + step, error + left, log_mass
            allowed = error + self.ar.tolerance * scale
            settled[index] = (left <= 1e3 * allowed) | (log_mass < -100)
            return np.where(left <= allowed, 0, -step), 1 + 0 * step

        if not np.all(kit.finite(invert(kit, excess, level, *bracket)) & settled):
            raise _lost()
        beyond = np.maximum(state[2] - top.score, bottom.score - state[2])
        if np.any((beyond > 100 * (state[3] + top.slip + bottom.slip)) & (state[4] > -100)):
            raise _lost()
        state[:2] = self._ends(state[2], np.arange(count), state[:2])
        return Flats(*state)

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

    def _ends(self, level: np.ndarray, index: np.ndarray, before: np.ndarray) -> np.ndarray:
        """Where S meets each level on the rises to both sides, or where such a rise ends."""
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
        ends, lower, upper = kit.number(np.array(rows, object)).T
        moving = np.flatnonzero(lower < upper)

        def excess(t: np.ndarray, index: np.ndarray) -> tuple:
            at = score_at(self.law, self.q, t)
            gap = at.score - levels[moving[index]]
            return np.where(abs(gap) <= at.slip, 0, gap), np.maximum(at.curvature, 0)

        ends[moving] = invert(kit, excess, ends[moving], lower[moving], upper[moving])
        return ends.reshape(-1, 2).T

    def _means(self, level: np.ndarray, index: np.ndarray, ends: np.ndarray) -> tuple:
        """Over each flat: the mean of S − c, its error, the scale of S, |g″/g′|, and log mass.

        Here g(c) is the integral of (S − c) p, whose derivative is minus the mass.
        """
        law, q, kit = self.law, self.q, self.kit
        finite = kit.finite(ends)
        edge = score_at(law, q, np.where(finite, ends, ends[::-1]).ravel())
        edge = Score(*(field.reshape(ends.shape) for field in edge))
        scale = abs(edge.score) + kit.sqrt(abs(edge.curvature)) + 1 / extent(law, q)[1]
        mass, slip = mass_between(law, q, *ends)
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
        return step, error, scale.min(axis=0), speed.sum(axis=0), log_mass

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


def projected_information(law: BoundLaw, q: Any, method: str | None = None) -> Information:
    """J* = ⟨ψ²⟩ and mmse* = q − q² J*, in the place of J and the mmse. ∂J*/∂q is −⟨ψ′²⟩."""
    ar = law.ar
    if is_log_concave(law) or ar.symbolic or method == "formula":
        return information(law, q, method)
    ar.single()
    if np.ndim(q):
        each = [projected_information(law, one, method) for one in q]
        return Information(*map(ar.vector, zip(*each, strict=True)))
    if q == 0 and law.atoms:
        return information(law, q, method)
    if is_smooth(law) and 0 < q < extent(law, 0 * q)[0] ** 2 * ar.kit.eps**1.5:
        return projected_information(law, 0 * q, method)._replace(mmse=q, mmse_slope=q)
    if not (law.atoms or is_smooth(law)):
        least = (extent(law, 0 * q)[0] * ar.tolerance / 100) ** 2
        if q < least:  # a kink or a jump moves J* by some √q
            at = projected_information(law, least * 1.01, method)
            error = at.fisher_error + 4 * abs(at.fisher_slope)
            return Information(at.fisher, q, error, q * q * at.fisher, 0, q)
    flats = near_flats(law, q)
    if flats is None:
        return information(law, q, method)
    return (_in_floats if ar.kit.tiny else _between_flats)(law, q, flats)


def _in_floats(law: BoundLaw, q: Any, flats: Flats) -> Information:
    """From averages that neither cancel nor feel an error of ψ to first order."""

    def rows(nodes: Nodes, at: Posterior) -> tuple:
        flat, which = flats.index(nodes.x)
        psi = np.where(flat, flats.level[which], at.score)
        bend, kept = np.where(flat, 0, at.curvature), np.where(flat, 1, at.variance / (q or 1))
        miss = at.score - psi
        return psi * (psi + 2 * miss), at.variance + (q * miss) ** 2, bend * bend, kept * kept

    values, errors = law.average(q, rows, breaks(flats), bulk=True, checked=2)
    (fisher, mmse, bend, kept), slip = values[:, 0], 4 * misfit(law.ar, flats)
    if q:  # the ends of the flats are rounded, which counts once √q is as small
        slip += fisher * sum((8 * law.ar.kit.eps * end) ** 2 for end, _ in breaks(flats)) / q
    return Information(
        fisher, mmse, errors[0, 0] + slip, errors[1, 0] + q * q * slip, -q * bend, q * kept
    )


def _between_flats(law: BoundLaw, q: Any, flats: Flats) -> Information:
    """In mpmath. A flat adds c² times its mass, which spares the integral over a heavy tail."""
    values, errors = law.average(
        q, lambda _, at: (at.score**2, at.curvature**2), (), *flats.stretches(), checked=1
    )
    mass, slip = mass_between(law, q, flats.lower, flats.upper)
    level, (curved, bend) = flats.level, values.sum(axis=1)
    fisher = curved + (level * level * mass).sum()
    error = errors.sum() + (level * level * slip + 4 * abs(level) * flats.error * mass).sum()
    error += 4 * misfit(law.ar, flats) + 4 * law.ar.kit.eps * fisher
    mmse = q - q * q * fisher
    return Information(fisher, mmse, error, q * q * error, -q * bend, 2 * mmse - q + q**3 * bend)


def near_flats(law: BoundLaw, q: Any) -> Flats | None:
    """The flats that have mass."""
    return Projection(law, q).flats(law, q)


def breaks(flats: Flats) -> list:
    """The finite ends of the flats, as marks."""
    return [(end, math.inf) for end in (*flats.lower, *flats.upper) if abs(end) < math.inf]


def misfit(ar: Arithmetic, flats: Flats) -> Any:
    """The mean squared error of ψ."""
    return (ar.kit.array.exp(flats.log_mass) * flats.error**2).sum()
