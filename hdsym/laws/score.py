"""The score S = E′ of a smoothed law: at given points, and on a grid that shows where it falls."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from sympy import Tuple

from hdsym.errors import AccuracyError
from hdsym.laws.bound import BoundLaw
from hdsym.laws.density import on_nodes
from hdsym.laws.posterior import Posterior, points
from hdsym.laws.switches import Switches
from hdsym.numeric.inputs import exact
from hdsym.numeric.quadrature import Mark, Nodes, integrate

_STRIDE = 0.3  # of the grid, in asinh(distance from a mark/its width)
_ROUNDS = 30
_PER_SWITCH = 1000  # nodes that closing in on one change of components may take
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
        return Score(*(field[:, 0] for field in score_on(law, q, nodes)))


def score_on(law: BoundLaw, q: Any, nodes: Nodes) -> Score:
    """The score at the nodes of panels. Samples are condensed wherever that loses nothing."""
    sampled = law.ar.kit.tiny and any(c.sampled for c in law.components)
    at = law.posterior(nodes, q, careful=not sampled)
    fields = np.array(np.broadcast_arrays(*at, nodes.offset)[:-1], law.ar.kit.dtype)
    if sampled and len(rows := np.flatnonzero(~(Posterior(*fields).noise < 1e-13).all(axis=1))):
        again = law.posterior(Nodes(*(field[rows] for field in nodes)), q, careful=True)
        fields[:, rows] = np.broadcast_arrays(*again)
    return _bounded(law, q, nodes.x, Posterior(*fields))


def _sharpness(law: BoundLaw, q: Any, chosen: Callable[[Any], bool]) -> Any:
    """The inverse of the least width by which a chosen density is smoothed numerically."""
    own = [c for c in law.components if c.density and c.density.smoothed is None]
    return max(((q + c.blur) ** -0.5 for c in own if q + c.blur and chosen(c.density)), default=0)


def _bounded(law: BoundLaw, q: Any, y: Any, at: Posterior) -> Score:
    kit = law.ar.kit.array
    eps, bend = kit.eps, q * at.curvature
    kept = np.where(bend < 0.5, 1 - bend, at.variance / (q or 1))
    # A convolution gives the score of a rough density as a difference over the Gaussian's width.
    rough = _sharpness(law, q, lambda density: not density.regular)
    natural = abs(at.score) + kit.sqrt(abs(at.curvature)) + (law.size() + q) ** -0.5 + rough
    slip = at.noise * natural
    if q:
        slip = np.minimum(slip, at.slack / q)
    return Score(
        y,
        at.log_density,
        at.score,
        at.curvature,
        at.mean,
        kept,
        at.noise + 4 * eps * (2 + abs(at.log_density) + abs(at.score * y)),
        slip + 8 * eps * natural + 4 * eps * abs(at.curvature * y),
        at.slack + 4 * eps * (abs(at.mean) + abs(kept * y)),
    )


def mass_between(law: BoundLaw, q: Any, lower: Any, upper: Any, power: int = 0) -> tuple:
    """The mass of the smoothed law on intervals, and its error, without a nested integral.

    With `power` 1 each y weighs as much as the u that it came from, before any blur.
    """
    ar, kit = law.ar, law.ar.kit.array

    def window(a: Any, b: Any, sigma: Any) -> tuple[Any, Any]:
        """The chance that a < σ z < b, and the larger of the two terms that give it."""
        if not sigma:
            return (1 * ((a < 0) & (b > 0)),) * 2
        a, b = np.where(a > -b, -b, a), np.where(a > -b, -a, b)
        high = _chance_below(kit, b / sigma)
        return high - _chance_below(kit, a / sigma), high * (2 + np.minimum(b / sigma, 0) ** 2)

    def of(c: Any) -> tuple[Any, Any]:
        sigma = kit.sqrt(q + c.blur)
        if c.density is None:
            at = np.reshape(ar.vector(c.location), (-1, 1))
            mass, size = (v * at**power for v in window(lower - at, upper - at, sigma))
            return mass.mean(axis=0), 4 * kit.eps * abs(size).mean(axis=0)
        a, b, sigma = (v / c.scale for v in (lower - c.location, upper - c.location, sigma))

        def integrand(nodes: Nodes) -> tuple[list, Any]:
            left, right = (-nodes.beyond(end[nodes.owner]) for end in (a, b))
            chance, size = window(left, right, sigma)
            noise = np.where(chance > 0, kit.div(size, chance), 0) * 4 * kit.eps
            row = chance * on_nodes(ar, c.density, c.numbers, nodes, False)[0]
            return [row * (c.location + c.scale * nodes.x) if power else row], noise

        ends = [(np.where(kit.finite(s), s, t), sigma or math.inf) for s, t in ((a, b), (b, a))]
        marks = [*c.density.marks(ar, c.numbers), *ends]
        values, errors = integrate(ar, integrand, marks, *c.density.support(ar, c.numbers))
        return values[0], errors[0]

    return tuple(np.sum([c.weight * np.array(of(c)) for c in law.components], axis=0))


def _chance_below(kit: Any, z: np.ndarray) -> np.ndarray:
    """Φ(z). At many digits it is slow, so it is left out where it is 1 to all of them, or is 0."""
    if kit.tiny:
        return kit.Phi(z)
    rough = np.asarray(z, float)
    chance = kit.number((rough > 0).astype(int).astype(object))
    needed = (z != -math.inf) & ~(rough > math.sqrt(5 * kit.digits + 10))
    chance[needed] = kit.Phi(z[needed])
    return chance


def is_smooth(law: BoundLaw) -> bool:
    """Whether the law has a smooth density on the whole line."""
    return all(c.blur != 0 or (c.density and c.density.analytic) for c in law.components)


def is_even(law: BoundLaw) -> bool:
    """Whether the law is seen to be exactly symmetric about 0."""
    places: dict[tuple, list] = {}
    for c in law.components:
        if c.sampled:
            if c.part.location.even:
                continue
            return False
        if c.centred and (c.density is None or c.density.even):
            continue
        location, scale = (law.ar.pick(v) for v in (c.part.location, c.part.scale))
        if np.ndarray in map(type, (location, scale, c.weight, c.blur, *c.numbers)):
            return False
        location, scale = exact(location), exact(scale)
        if c.density is not None and not c.density.even:
            first, *others = getattr(c.density, "pieces", [None])
            if first is None or others or Tuple(*first).free_symbols:
                return False
            location += scale * (first.lower + first.upper) / 2
        shape = c.density, c.weight, c.blur, c.scale, tuple(c.numbers)
        places.setdefault(shape, []).append(location)
    return all(sorted(own) == sorted(-at for at in own) for own in places.values())


def even_average(
    law: BoundLaw, q: Any, rows: Callable, marks: Sequence[Mark] = (), **options: Any
) -> tuple[Any, Any]:
    """`law.average` of the bulk, for rows that are even if the law is. Half the line serves."""
    lower, upper = (-math.inf, math.inf) if np.any(q != 0) else law.support()
    halved = is_even(law)
    values, errors = law.average(
        q, rows, marks, 0 if halved else lower, upper, bulk=True, **options
    )
    return (1 + halved) * values, (1 + halved) * errors


def extent(law: BoundLaw, q: Any) -> tuple[Any, Any]:
    """The least and the greatest length over which the smoothed density has features."""
    marks = law.marks(q)
    widths = [width for _, width in marks if 0 < width < math.inf]
    places = [at for at, _ in marks]
    own = [c.scale for c in law.components if c.density is not None]
    return min(widths + own), max(places) - min(places) + max(widths + own)


def grid(law: BoundLaw, q: Any, far: bool, stride: float = _STRIDE) -> np.ndarray:
    """Points that spread out from each mark. With `far` they pass the last change of tails."""
    ar, kit = law.ar, law.ar.kit.array
    least, greatest = extent(law, q)
    # A Gaussian tail gives way to an exponential one at about its variance over that scale.
    reach = greatest * _NEAR * (min(greatest / least, 1e9) if far else 1)
    reach = max(reach, 4 * Switches(law, q).last()) if far else reach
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
            steps = np.linspace(0, top, math.ceil(top / stride), endpoint=False)[1:]
            parts.append(place + side * width[i] * kit.number(np.sinh(steps)))
    return np.unique(np.concatenate([*parts, at[1:] - gaps[1:-1] / 2]))


def table(law: BoundLaw, q: Any, far: bool) -> Score:
    """The score on a grid that has a node at each of its turning points, nearly."""
    ar = law.ar
    nodes = _known(score_at(law, q, grid(law, q, far)))
    if not far:
        present = np.flatnonzero(nodes.log_density > 2 * ar.kit.log(ar.goal) - 700)
        nodes = nodes.take(slice(max(0, present[0] - 1), present[-1] + 2))
    limit, sharp = 30 * len(nodes.y), _sharpness(law, q, lambda density: True)
    switches = Switches(law, q)
    limit += _PER_SWITCH * len(law.components)
    with np.errstate(all="ignore"):
        for turn in range(_ROUNDS):
            blur = nodes.slip * (abs(nodes.score) + sharp)  # the error of S′
            blur = blur[1:] + blur[:-1]
            wanted = [_dips(ar.kit.array, nodes, blur), *_turns(ar.kit.array, nodes, blur)]
            fresh = np.concatenate(wanted[: 3 if turn < 4 else 2])
            fresh = np.union1d(fresh, _cut(ar.kit.array, nodes, switches.hidden(nodes.y)))
            if not len(fresh):
                break
            if len(nodes.y) > limit:
                raise AccuracyError(
                    "The score of this law is too ragged to find where it falls. Smooth the law."
                )
            new = _known(score_at(law, q, fresh))
            nodes = Score(*map(np.concatenate, zip(nodes, new, strict=True)))
            nodes = nodes.take(np.unique(nodes.y, return_index=True)[1])
    return nodes


def falling(law: BoundLaw, q: Any, nodes: Score) -> np.ndarray:
    """Where S′ is negative by far more than its error, however little S itself falls."""
    sharp = _sharpness(law, q, lambda density: True) + 1 / extent(law, q)[0]
    return nodes.curvature < -1000 * nodes.slip * (abs(nodes.score) + sharp)


def _known(nodes: Score) -> Score:
    """Without the nodes that were lost, or that lie in a drop too steep for the rounding."""
    steep = (nodes.curvature < 0) & (nodes.noise > 1e-3)
    return nodes.take((abs(nodes.log_density) < math.inf) & (nodes.slip < math.inf) & ~steep)


def _dips(kit: Any, nodes: Score, blur: Any) -> np.ndarray:
    """Points within the cells that hide a dip of S′: S or E rise less than their slopes promise."""
    y, log_density, score, curvature = nodes[:4]
    h, slip = np.diff(y), nodes.slip[1:] + nodes.slip[:-1]
    least = np.minimum(curvature[1:], curvature[:-1])
    most = np.maximum(curvature[1:], curvature[:-1])
    slow = 4 * (slip + h * blur) + h * abs(least) * (nodes.noise[1:] + 1e-9)
    rise, noise = -np.diff(log_density), 4 * (nodes.noise[1:] + nodes.noise[:-1] + h * slip)
    dips = np.diff(score) + slow < h * least
    dips |= (least > 0) & ((rise + noise < h * score[:-1]) | (rise - noise > h * score[1:]))
    dips &= (h * most > slip) | (least * h > -slip)
    return _cut(kit, nodes, dips)


def _cut(kit: Any, nodes: Score, chosen: np.ndarray) -> np.ndarray:
    """Points within the chosen cells, unless y or its distance from u cannot tell them apart."""
    y, h = nodes.y, np.diff(nodes.y)
    cells = np.flatnonzero(chosen & (h > 64 * kit.eps * (abs(y) + abs(y - nodes.mean))[1:]))
    return (y[cells, None] + h[cells, None] * (np.arange(1, 8) / 8)).ravel()


def _turns(kit: Any, nodes: Score, blur: Any) -> tuple[np.ndarray, np.ndarray]:
    """Points that close in on the zeros of S′, and on its minima, where a tiny descent may hide."""
    y, k = nodes.y, nodes.curvature
    h, change, slip = np.diff(y), np.diff(k), nodes.slip[1:] + nodes.slip[:-1]
    felt = (abs(change) - 4 * blur) * h > 4 * slip
    crossed = felt & (k[1:] * k[:-1] < 0) & (abs(change) * h > 30 * slip)
    crossed &= h > 64 * kit.eps * abs(y[1:])
    share = np.add.outer(-kit.div(k[:-1][crossed], change[crossed]), [-1e-2, -1e-4, 1e-4, 1e-2])
    zeros = (y[:-1][crossed, None] + h[crossed, None] * share.clip(0, 1)).ravel()
    low = np.flatnonzero(felt[1:] & (change[:-1] < 0) & (change[1:] > 0) & (k[1:-1] > 0))
    low = low[k[low + 1] < change[low + 1] - change[low]]
    left, right = kit.div(change[low], h[low]), kit.div(change[low + 1], h[low + 1])
    vertex = y[low] + h[low] / 2 + (h[low] + h[low + 1]) / 2 * kit.div(left, left - right)
    return np.concatenate([zeros, _cut(kit, nodes, crossed)]), vertex
