"""The projection ψ of a smoothed law's score S on the non-decreasing functions, in L² of that law.

ψ follows S, except on its *flats*. A flat [a, b] has the level c = S(a) = S(b), which is also the
mean of S over it. Each descent of S starts as one flat, and flats out of order are pooled.
"""

import math
from collections import deque
from typing import Any

import numpy as np

from hdsym.errors import AccuracyError
from hdsym.laws.bound import BoundLaw
from hdsym.laws.flats import Flats, Levels, lost
from hdsym.laws.information import Information, for_many, information
from hdsym.laws.posterior import Posterior, points
from hdsym.laws.score import (
    even_average,
    extent,
    falling,
    grid,
    is_smooth,
    mass_between,
    table,
)
from hdsym.laws.shape import is_log_concave
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.quadrature import Nodes

Descent = tuple[int, int]  # the nodes at which S starts to fall, and at which it rises again
_COARSE = 1e-7  # a tolerance above this asks only for a start, which a sketch gives
_SKETCH_STRIDE, _SKETCH_ERROR = 0.08, 1e-4  # of its grid, and the least relative error it admits
_SAME_Q = 0.02  # flats from within this share of q are a better start than a table gives
_SHALLOW = 5e-14  # about the least fall of S, relative to its size, that becomes a flat


def rebound(law: BoundLaw, ar: Arithmetic) -> BoundLaw:
    """The same law in another arithmetic."""
    return BoundLaw(ar, [c.part for c in law.components])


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
            raise lost()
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
            return Levels(law, q, self.nodes, self._windows()).solve(start)

    def _windows(self) -> np.ndarray:
        """For each descent: the start of the rise before it, its ends, and the end of the next."""
        corners = np.array([0, *np.ravel(self.descents), len(self.nodes.y) - 1])
        return np.lib.stride_tricks.sliding_window_view(corners, 4)[::2]

    def _pooled(self, law: BoundLaw) -> Flats:
        known: dict[tuple, tuple] = {}
        while True:
            windows = list(map(tuple, self._windows()))
            new = [window for window in windows if window not in known]
            solved = Levels(law, self.q, self.nodes, np.array(new)).solve(_latest(law, self.q))
            known.update(zip(new, zip(*solved, strict=True), strict=True))
            flats = Flats(*map(law.ar.vector, zip(*map(known.get, windows), strict=True)))
            apart = np.diff(flats.level) > 0
            if apart.all():
                _note(law, self.q, flats)
                return flats
            first, last = np.transpose(self.descents)
            self.descents = list(zip(first[[True, *apart]], last[[*apart, True]], strict=True))


def _note(law: BoundLaw, q: Any, flats: Flats) -> None:
    """Keep some flats as a start for a solver's next step, which asks for nearly the same q."""
    noted = law.ar.memo.setdefault("flats", deque(maxlen=2))  # for the noise and for the signal
    noted.append((law.components[0].part, q, flats))


def _latest(law: BoundLaw, q: Any) -> Flats | None:
    """The flats that were noted for this law and nearly this q, if any."""
    for part, other, flats in reversed(law.ar.memo.get("flats", ())):
        if part is law.components[0].part and abs(other - q) <= _SAME_Q * q:
            return flats
    return None


def projected_information(law: BoundLaw, q: Any, method: str | None = None) -> Information:
    """J* = ⟨ψ²⟩ and mmse* = q − q² J*, in the place of J and the mmse. ∂J*/∂q is −⟨ψ′²⟩."""
    ar = law.ar
    if is_log_concave(law) or ar.symbolic or method == "formula":
        return information(law, q, method)
    ar.single()
    if np.ndim(q):
        return for_many(law, q, _one_by_one)
    return _projected(law, q)


def _one_by_one(law: BoundLaw, q: np.ndarray) -> Information:
    return Information(*map(law.ar.vector, zip(*(_projected(law, one) for one in q), strict=True)))


def _projected(law: BoundLaw, q: Any) -> Information:
    ar = law.ar
    if q == 0 and law.atoms:
        return information(law, q)
    if is_smooth(law) and 0 < q < extent(law, 0 * q)[0] ** 2 * ar.kit.eps**1.5:
        return projected_information(law, 0 * q)._replace(mmse=q, mmse_slope=q)
    if not (law.atoms or is_smooth(law)):
        least = (extent(law, 0 * q)[0] * ar.tolerance / 100) ** 2
        if q < least:  # a kink or a jump moves J* by some √q
            at = projected_information(law, least * 1.01)
            error = at.fisher_error + 4 * abs(at.fisher_slope)
            return Information(at.fisher, q, error, q * q * at.fisher, 0, q)
    if ar.kit.tiny and ar.tolerance > _COARSE and q > 0 and (sketch := _sketched(law, q)):
        return sketch
    flats = near_flats(law, q)
    if flats is None:
        return information(law, q)
    return (_in_floats if ar.kit.tiny else _between_flats)(law, q, flats)


def _sketched(law: BoundLaw, q: float) -> Information | None:
    """To a few digits, by isotonic regression of the score on a grid, if that is fine enough."""
    from scipy.optimize import isotonic_regression

    y = grid(law, q, False, _SKETCH_STRIDE)
    at = law.posterior(points(law.ar, y), q, bulk=True)
    table = np.array([y, *(np.broadcast_to(field, (len(y), 1))[:, 0] for field in at[:5])])
    table = table[:, np.isfinite(table).all(axis=0) & (np.exp(table[1]) > law.ar.kit.tiny)]

    indices = law.tail_index(-1), law.tail_index(1)

    def sums(y: Any, log_density: Any, score: Any, curvature: Any, _: Any, variance: Any) -> Any:
        weights = np.exp(log_density) * np.gradient(y)
        weights[[0, -1]] += (np.exp(log_density) * abs(y))[[0, -1]] / indices  # of a power tail
        fit = isotonic_regression(score, weights=weights)
        flat = np.repeat(np.diff(fit.blocks) > 1, np.diff(fit.blocks))
        rows = fit.x**2, variance + (q * (score - fit.x)) ** 2
        slopes = np.where(flat, 0, curvature**2), np.where(flat, 1, (variance / q) ** 2)
        return np.array([*rows, *slopes]) @ weights / weights.sum(), fit

    if table.shape[1] < 4:
        return None
    ((fisher, mmse, bend, kept), fit), (coarse, _) = sums(*table), sums(*table[:, ::2])
    error = max(abs(coarse[0] / fisher - 1), abs(coarse[1] / mmse - 1)) / 2 + _SKETCH_ERROR
    if not error < 10 * _SKETCH_ERROR:
        return None
    pooled = np.flatnonzero(np.diff(fit.blocks) > 1)
    if len(pooled):
        first, last = fit.blocks[pooled], fit.blocks[pooled + 1] - 1
        _note(law, q, Flats(table[0, first], table[0, last], fit.x[first], math.inf, 0))
    return Information(fisher, mmse, error * fisher, error * mmse, -q * bend, q * kept)


def _in_floats(law: BoundLaw, q: Any, flats: Flats) -> Information:
    """From averages that neither cancel nor feel an error of ψ to first order."""

    def rows(nodes: Nodes, at: Posterior) -> tuple:
        flat, which = flats.index(nodes.x)
        psi = np.where(flat, flats.level[which], at.score)
        bend, kept = np.where(flat, 0, at.curvature), np.where(flat, 1, at.variance / (q or 1))
        miss = at.score - psi
        return psi * (psi + 2 * miss), at.variance + (q * miss) ** 2, bend * bend, kept * kept

    values, errors = even_average(law, q, rows, breaks(flats), checked=2)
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
