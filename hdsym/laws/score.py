"""The score S = E′ of a smoothed law: at given points, and on a grid that shows where it falls."""

import math
from typing import Any, NamedTuple

import numpy as np

from hdsym.errors import AccuracyError
from hdsym.laws.bound import BoundLaw
from hdsym.laws.posterior import Posterior, points

_STRIDE = 0.3  # of the grid, in asinh(distance from a mark/its width)
_ROUNDS = 30
_NEAR = 3000  # extents of the law, beyond which only a power tail has mass


class Score(NamedTuple):
    """At each y: log p, S, S′, the posterior mean y − q S and its derivative.

    Then the absolute errors of log p, of S and of the mean.
    """

    y: Any
    log_density: Any
    score: Any
    curvature: Any
    mean: Any
    kept: Any
    noise: Any
    slip: Any
    slack: Any

    def take(self, index: Any) -> "Score":
        return Score(*(field[index] for field in self))


def score_at(law: BoundLaw, q: Any, y: Any) -> Score:
    """The score at a flat array of points, however far out."""
    nodes = points(law.ar, y)
    with np.errstate(all="ignore"):
        at = law.posterior(nodes, q, careful=True)
        fields = score_of(law, q, nodes.origin, at)
    return Score(*(field[:, 0] for field in np.broadcast_arrays(*fields)))


def score_of(law: BoundLaw, q: Any, y: Any, at: Posterior) -> Score:
    kit = law.ar.kit.array
    eps, bend = kit.eps, q * at.curvature
    kept = np.where(bend < 0.5, 1 - bend, at.variance / (q or 1))
    # A convolution gives the score of a rough density as a difference over the Gaussian's width.
    rough = [
        q + c.blur
        for c in law.components
        if c.density is not None and c.density.smoothed is None and not c.density.regular
    ]
    natural = abs(at.score) + kit.sqrt(abs(at.curvature)) + min([law.size() + q, *rough]) ** -0.5
    return Score(
        y,
        at.log_density,
        at.score,
        at.curvature,
        at.mean,
        kept,
        at.noise + 4 * eps * (2 + abs(at.log_density) + abs(at.score * y)),
        (at.noise + 8 * eps) * natural + 4 * eps * abs(at.curvature * y),
        at.slack + 4 * eps * (abs(at.mean) + abs(kept * y)),
    )


def is_smooth(law: BoundLaw) -> bool:
    """Whether the law has a smooth density on the whole line."""
    return all(c.blur != 0 or (c.density and c.density.analytic) for c in law.components)


def extent(law: BoundLaw, q: Any) -> tuple[Any, Any]:
    """The least and the greatest length over which the smoothed density has features."""
    marks = law.marks(q)
    widths = [width for _, width in marks if 0 < width < math.inf]
    places = [at for at, _ in marks]
    own = [c.scale for c in law.components if c.density is not None]
    return min(widths + own), max(places) - min(places) + max(widths + own)


def grid(law: BoundLaw, q: Any, far: bool) -> np.ndarray:
    """Points that spread out from each mark. With `far` they pass the last change of tails."""
    ar, kit = law.ar, law.ar.kit.array
    least, greatest = extent(law, q)
    # A Gaussian tail gives way to an exponential one at about its variance over that scale.
    reach = greatest * _NEAR * (min(greatest / least, 1e9) if far else 1)
    marks = sorted(law.marks(q))
    at = ar.vector([place for place, _ in marks])
    width = ar.vector([w if 0 < w < math.inf else least for _, w in marks])
    gaps = np.concatenate([[reach], np.diff(at), [reach]])
    for i in range(1, len(at)):
        width[i] = min(width[i], width[i - 1] + gaps[i])
    for i in reversed(range(1, len(at))):
        width[i - 1] = min(width[i - 1], width[i] + gaps[i])
    parts = [at]
    for i, place in enumerate(at):
        for side, gap in (-1, gaps[i]), (1, gaps[i + 1]):
            top = float(kit.asinh(gap / (2 * width[i])))
            steps = np.linspace(0, top, math.ceil(top / _STRIDE), endpoint=False)[1:]
            parts.append(place + side * width[i] * kit.number(np.sinh(steps)))
    return np.unique(np.concatenate([*parts, at[1:] - gaps[1:-1] / 2]))


def table(law: BoundLaw, q: Any, far: bool) -> Score:
    """The score on a grid that has a node at each of its turning points, nearly."""
    ar = law.ar
    nodes = _known(score_at(law, q, grid(law, q, far)))
    if not far:
        present = np.flatnonzero(nodes.log_density > 2 * ar.kit.log(ar.goal) - 700)
        nodes = nodes.take(slice(max(0, present[0] - 1), present[-1] + 2))
    limit = 30 * len(nodes.y)
    with np.errstate(all="ignore"):
        for turn in range(_ROUNDS):
            cuts, turns = _cuts(ar.kit.array, nodes), _turns(ar.kit.array, nodes)
            if not len(cuts) and (turn > 2 or not len(turns)):
                break
            if len(nodes.y) > limit:
                raise AccuracyError(
                    "The score of this law is too ragged to find where it falls. Smooth the law."
                )
            new = _known(score_at(law, q, np.concatenate([cuts, turns])))
            nodes = Score(*map(np.concatenate, zip(nodes, new, strict=True)))
            nodes = nodes.take(np.unique(nodes.y, return_index=True)[1])
    return nodes


def _known(nodes: Score) -> Score:
    return nodes.take((abs(nodes.log_density) < math.inf) & (nodes.slip < math.inf))


def _cuts(kit: Any, nodes: Score) -> np.ndarray:
    """Points within the cells that hide a dip of S′: S or E rise less than their slopes promise."""
    y, log_density, score, curvature = nodes[:4]
    h, slip = np.diff(y), nodes.slip[1:] + nodes.slip[:-1]
    least = np.minimum(curvature[1:], curvature[:-1])
    most = np.maximum(curvature[1:], curvature[:-1])
    steep = np.maximum(abs(score[1:]), abs(score[:-1]))
    slow = slip * (4 + 4 * h * steep) + h * abs(least) * (nodes.noise[1:] + 1e-9)
    rise, noise = -np.diff(log_density), 4 * (nodes.noise[1:] + nodes.noise[:-1] + h * slip)
    dips = np.diff(score) + slow < h * least
    dips |= (least > 0) & ((rise + noise < h * score[:-1]) | (rise - noise > h * score[1:]))
    dips &= (h * most > slip) | (least * h > -slip)
    cells = np.flatnonzero(dips & (h > 64 * kit.eps * abs(y[1:])))
    return (y[cells, None] + h[cells, None] * (np.arange(1, 8) / 8)).ravel()


def _turns(kit: Any, nodes: Score) -> np.ndarray:
    """Estimates of the zeros of S′, and of its minima, where a tiny descent may hide."""
    y, k = nodes.y, nodes.curvature
    h, change = np.diff(y), np.diff(k)
    felt = abs(change) * h > 4 * (nodes.slip[1:] + nodes.slip[:-1])
    zeros = np.flatnonzero(felt & (k[1:] * k[:-1] < 0))
    low = np.flatnonzero(felt[1:] & (change[:-1] < 0) & (change[1:] > 0) & (k[1:-1] > 0))
    low = low[k[low + 1] < change[low + 1] - change[low]]
    left, right = kit.div(change[low], h[low]), kit.div(change[low + 1], h[low + 1])
    vertex = y[low] + h[low] / 2 + (h[low] + h[low + 1]) / 2 * kit.div(left, left - right)
    return np.concatenate([y[zeros] - h[zeros] * kit.div(k[zeros], change[zeros]), vertex])
