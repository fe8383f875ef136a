"""The posterior of u given y = u + √q z, for each kind of component and for their mixture.

Each quantity is computed in a way that does not cancel, whether q is tiny or huge.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hdsym.laws.binned import DEGREE, WIDTHS, binned
from hdsym.laws.convolution import Source, convolve
from hdsym.laws.density import on_nodes, rounding
from hdsym.laws.integrand import at_values
from hdsym.laws.samples import Samples, rule_error
from hdsym.laws.scale_mixture import smoothed_student
from hdsym.laws.tails import energy_at, is_far, mended
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.kits import ARRAYS, Kit
from hdsym.numeric.quadrature import Nodes

_CLOSED_UP_TO = 40  # variance/width², beyond which a smoothed density's formula cancels in floats
_FINEST = 16  # under a Gaussian this many times narrower than the density, bins lose the score
_NEGLIGIBLE = 1e-17  # an error of σ p(y) that no average of the bulk feels


class Posterior(NamedTuple):
    """At each y: log p(y), the score E′(y), E″(y), and the mean and variance of u.

    `noise` is a relative error of these, and `slack` an absolute error of the mean.
    """

    log_density: Any
    score: Any
    curvature: Any
    mean: Any
    variance: Any
    noise: Any = 0
    slack: Any = 0


def points(ar: Arithmetic, y: Any) -> Nodes:
    """Plain points as nodes, in one column."""
    y = np.reshape(ar.vector(y), (-1, 1))
    return Nodes(y, 0 * y, np.zeros(y.shape, int))


def of_atom(ar: Arithmetic, location: Any, nodes: Nodes, variance: Any) -> Posterior:
    kit = ar.kit.array
    gap = nodes.beyond(location)
    score = gap / variance
    log_density = gap * score * -0.5 - kit.log(2 * ar.pi * variance) / 2
    return Posterior(log_density, score, 1 / variance, location, 0 * variance)


def of_samples(
    ar: Arithmetic, samples: Samples, nodes: Nodes, variance: Any, careful: bool
) -> Posterior:
    """A mixture of many atoms, which floats may condense within bins as wide as the smoothing."""
    kit, shape = ar.kit.array, nodes.offset.shape
    origin, offset, variance = (
        np.broadcast_to(v, shape).ravel() for v in (*nodes[:2], ar.vector(variance))
    )
    sigma, fields = kit.sqrt(variance), np.empty((7, len(origin)), kit.dtype)
    widths = np.zeros(len(origin))
    if kit.tiny and not careful:
        widths = 2 ** np.floor(np.log2(sigma))
    for width in np.unique(widths):
        rows = np.flatnonzero(widths == width)
        atoms = samples.atoms(kit, width)
        at = _of_atoms(ar, *atoms, Nodes(origin[rows], offset[rows], rows), variance[rows])
        # Rounding moves each sample, which counts as far as they compete for a node.
        noise = 2 * kit.eps * abs(origin[rows]) * kit.sqrt(at.variance) / variance[rows]
        if len(atoms[0]) < len(samples.distinct[0]):
            distance = np.sqrt(at.score**2 * variance[rows] + at.variance / variance[rows])
            noise = noise + rule_error(np.minimum(distance, 100))
        fields[:, rows] = at._replace(noise=noise, slack=at.slack + noise * kit.sqrt(at.variance))
    return Posterior(*fields.reshape(7, *shape))


def _of_atoms(
    ar: Arithmetic, places: np.ndarray, log_weights: np.ndarray, nodes: Nodes, variance: np.ndarray
) -> Posterior:
    """Each node sees only the atoms near enough to count, and one more on either side."""
    y, last_place = nodes.x, len(places) - 1
    reach = ar.kit.array.sqrt(_nearest(places, y) ** 2 + variance * _window(ar.kit))
    first, last = np.searchsorted(places, [y - reach, y + reach])
    first = (first - 1).clip(min=0)
    lengths = (last + 1).clip(max=len(places)) - first
    order, start = np.argsort(lengths), 0
    lengths, fields = lengths[order], np.empty((7, len(y)), ar.kit.dtype)
    while start < len(y):  # windows of like length together, in arrays of bounded size
        limit = lengths[start] * 5 // 4 + 2
        stop = min(np.searchsorted(lengths, limit), start + max(1, 2**14 // limit))
        block, start = order[start:stop], stop
        # Transposed, so that numpy adds up each window pairwise.
        window = (first[block, None] + np.arange(lengths[stop - 1])).T
        index = window.clip(max=last_place)
        logs = np.where(window > last_place, -math.inf, log_weights[index])
        some = Nodes(*(v[block] for v in nodes))
        fields[:, block] = _of_window(ar, places[index], logs, some, variance[block])
    return Posterior(*fields)


def _window(kit: Kit) -> int:
    """The square of the deviations by which an atom that counts may lie beyond the nearest."""
    return 5 * kit.digits + 40


def _nearest(places: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The distance of each y from the nearest of some rising places."""
    after = np.searchsorted(places, y).clip(max=len(places) - 1)
    return np.minimum(abs(y - places[after]), abs(y - places[(after - 1).clip(min=0)]))


def _unseen(places: np.ndarray, y: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """In floats, the most that atoms outside a window add to Σ weight·exp(−gap²/2 variance)."""
    edge = _nearest(places, y) ** 2 / variance + _window(ARRAYS)
    farthest = np.maximum(y - places[0], places[-1] - y) ** 2 / variance
    return np.where(farthest > edge, np.exp(edge / -2), 0)


def _of_window(
    ar: Arithmetic, places: np.ndarray, log_weights: np.ndarray, nodes: Nodes, variance: np.ndarray
) -> Posterior:
    """`mixed` for a column of atoms at each node. Distances are from the likeliest atom."""
    kit, gaps = ar.kit.array, nodes.beyond(places)
    logs = log_weights - gaps * gaps * (0.5 / variance)
    best = logs.argmax(axis=0), np.arange(len(variance))
    share = kit.exp(logs - logs[best])
    total, offsets = share.sum(axis=0), places - places[best]
    shift = (share * offsets).sum(axis=0) / total
    offsets = abs(offsets - shift)
    moments = share * offsets
    spread = (moments * offsets).sum(axis=0) / total
    felt = moments * (1 - np.where(share > 0, logs, 0))
    return Posterior(
        logs[best] + kit.log(total) - kit.log(2 * ar.pi * variance) / 2,
        (gaps[best] - shift) / variance,
        (1 - spread / variance) / variance,
        places[best] + shift,
        spread,
        0 * variance,
        kit.eps * (4 * abs(places[best]) + 16 * felt.sum(axis=0) / total),
    )


def blurred(core: Posterior, nodes: Nodes, q: Any, blur: Any) -> Posterior:
    """From the posterior of a core seen through blur + q, that of core + blur seen through q."""
    kept, lost = q / (q + blur), blur / (q + blur)
    return core._replace(
        mean=kept * core.mean + lost * nodes.x, variance=kept * kept * core.variance + lost * q
    )


def mixed(ar: Arithmetic, each: Posterior, q: Any) -> Posterior:
    """Join posteriors that are stacked along the first axis, with their weights in the density."""
    kit = ar.kit.array
    top = each.log_density.max(axis=0)
    share = kit.exp(each.log_density - np.where(top > -math.inf, top, 0))
    total = share.sum(axis=0)
    share, present = kit.div(share, total), share > 0

    def mean(values: Any) -> Any:
        return np.where(present, share * values, 0).sum(axis=0)

    def centred(values: Any) -> Any:
        """From the likeliest value, so that rounding the mean leaves no gap where that has all."""
        offsets = values - np.take_along_axis(values, leader, axis=0)
        return offsets - mean(offsets)

    leader = each.log_density.argmax(axis=0)[None]
    score, centre, scatter = mean(each.score), mean(each.mean), centred(each.score)
    gap = np.where(q * abs(each.score) < abs(each.mean), -q * scatter, centred(each.mean))
    noise = mean(each.noise)
    if kit.tiny and np.any(each.noise):  # a density that underflowed may outweigh a Gaussian tail
        noise = np.where(
            (top < -600) & ~(each.log_density > -math.inf).all(axis=0), math.inf, noise
        )
    return Posterior(
        top + kit.log(total),
        score,
        mean(each.curvature - scatter * scatter),
        centre,
        mean(each.variance + gap * gap),
        noise,
        mean(
            each.slack
            + kit.eps * 4 * abs(each.mean)
            + abs(gap) * (each.noise + 8 * kit.eps * (1 + abs(each.log_density)))
        ),
    )


def of_density(
    ar: Arithmetic,
    c: Any,
    nodes: Nodes,
    variance: Any,
    careful: bool,
    scored: bool = True,
    bulk: bool = False,
) -> Posterior:
    """A component with a density: by its formula if that keeps its digits, else by convolution."""
    kit, y = ar.kit.array, nodes.beyond(c.location)
    # So little smoothing leaves a smooth density as it is, and E″ would drown in a convolution.
    if careful and np.all(variance <= c.density.analytic * c.scale**2 * kit.eps**1.5):
        level, score, curvature = energy_at(ar, c, y / c.scale)
        fields = -level - kit.log(c.scale), score / c.scale, curvature / c.scale**2
        return Posterior(*fields, nodes.x - variance * fields[1], variance, 8 * kit.eps)
    if not np.any(variance != 0):
        density, *rest = on_nodes(ar, c.density, c.numbers, nodes, scored, c.location, c.scale)
        score = rest[0] / c.scale if scored else 0 * y
        noise = rounding(ar, c.density, c.numbers, nodes, c.location, c.scale)
        return Posterior(kit.log(density / c.scale + 0 * y), score, 0, nodes.x, 0, noise)
    marks, support = c.density.marks(ar, c.numbers), c.density.support(ar, c.numbers)
    width = min([(support[1] - support[0]) / 2, *(w for _, w in marks if w > 0)])
    width = width if width < math.inf else 1
    spreads = variance / (width * c.scale) ** 2
    spread = np.max(spreads)
    if c.density.smoothed is not None and ar.kit.lazy and np.shape(spreads) == (len(y), 1):
        closed = spreads[:, 0] < _CLOSED_UP_TO
        if closed.any() and not closed.all():  # each q of a batch takes its own route
            table = np.empty((len(Posterior._fields), *y.shape))
            for rows in closed, ~closed:
                some = Nodes(*(v[rows] for v in nodes))
                own = of_density(ar, c.at(rows), some, variance[rows], careful, bulk=bulk)
                table[:, rows] = np.broadcast_arrays(*own)
            return Posterior(*table)
    if c.density.smoothed is not None and (spread < _CLOSED_UP_TO or not ar.kit.lazy):
        centred = _by_formula(ar, c, nodes, variance, spread, careful)
        far: Any = False
    else:
        far = careful and is_far(ar, c, y, variance)
        near = np.where(far, marks[0][0] * c.scale, y)
        unit = near / c.scale, variance / c.scale**2
        otherwise = _by_bins if bulk and kit.tiny else _by_convolution
        found = _by_mixing(ar, c, *unit) or otherwise(ar, c, *unit, marks, support, width)
        centred = _scaled(kit, found, c.scale)
    if careful:
        centred = Posterior(*mended(ar, c, y, variance, centred, far))
    return centred._replace(mean=centred.mean + c.location)


def _by_formula(
    ar: Arithmetic, c: Any, nodes: Nodes, variance: Any, spread: Any, careful: bool
) -> Posterior:
    kit = ar.kit.array
    noise = 2 * kit.eps * (2 + spread) ** 2
    kernel = c.density.smoothed_slopes if careful else c.density.anchored_slopes
    edges = () if careful else c.density.edges.on(ar.kit)(*c.numbers)
    gaps = [nodes.beyond(c.location + c.scale * edge) for edge in edges]
    arguments = [nodes.beyond(c.location), variance, c.scale, *c.numbers, *gaps]
    if not ar.kit.lazy and noise > ar.tolerance / 100:
        kit = kit.with_digits(kit.digits + 10 * math.ceil(kit.log(spread + 2) / 8))
        arguments, noise = list(map(kit.number, arguments)), ar.kit.eps
    y, variance, scale, *numbers = arguments
    p, first, second, *bounds = kernel.on(kit, bounds=careful)(
        y, scale, kit.sqrt(variance), *numbers
    )
    score = -kit.div(first, p)
    curvature = score * score - kit.div(second, p)
    fields = [
        kit.log(p),
        score,
        curvature,
        y - variance * score,
        variance - variance * variance * curvature,
    ]
    if kit is not ar.kit.array:
        fields = list(map(ar.kit.number, fields))
    if not careful:  # an edge is only as sharp as the sum that places it
        return Posterior(*fields)._replace(
            noise=noise + len(edges) * ar.kit.eps * abs(c.location / c.scale)
        )
    noise = kit.eps * kit.div(bounds[0], p)
    slack = variance * (kit.eps * kit.div(bounds[1], p) + noise * abs(score)) + 4 * kit.eps * abs(y)
    return Posterior(*fields)._replace(noise=noise, slack=slack)


def _by_mixing(ar: Arithmetic, c: Any, y: np.ndarray, variance: Any) -> Posterior | None:
    """In floats and in the density's own units, if it is one of Student's."""
    degrees = getattr(c.density.family, "degrees", None)
    if (
        degrees is None
        or not ar.kit.tiny
        or y.ndim != 2
        or np.shape(variance)[1:] not in ((), (1,))
    ):
        return None
    (number,) = at_values(ar, (degrees,), dict(zip(c.density.parameters, c.numbers, strict=True)))
    fields = smoothed_student(number, y, variance, ar.tolerance)
    return Posterior(*fields) if fields else None


def _by_bins(
    ar: Arithmetic, c: Any, ys: Any, variance: Any, marks: list, support: tuple, width: Any
) -> Posterior:
    """As `_by_convolution`, which does the points where the bins are not exact enough."""
    y, variance = ys.ravel(), np.broadcast_to(variance, ys.shape).ravel()
    sigma, eps = np.sqrt(variance), ar.kit.eps
    fields, left = np.empty((len(Posterior._fields), len(y))), np.ones(len(y), bool)
    widths = np.where(sigma > width / _FINEST, 2 ** np.floor(np.log2(WIDTHS * sigma)), 0)
    for own in np.unique(widths[(widths > 0) & (widths < math.inf)]).tolist():
        if (table := binned(c.density, tuple(c.numbers), own)) is None:
            continue
        rows = np.flatnonzero(widths == own)
        nodes = Nodes(y[rows], 0 * y[rows], rows)
        at = _of_atoms(ar, table.places, table.log_weights, nodes, variance[rows])
        total = np.exp(at.log_density) * np.sqrt(2 * math.pi * variance[rows])
        error = table.error(y[rows], sigma[rows]) + _unseen(table.places, y[rows], variance[rows])
        # The error of the second moment is in units of σ², which may be far more than the variance.
        least = np.minimum(width**2, variance[rows])
        error *= 1 + DEGREE * variance[rows] / (at.variance + least)
        left[rows] = ~(error <= ar.tolerance * total + _NEGLIGIBLE * least / (at.variance + least))
        # Rounding moves each atom, and the score is a difference over the Gaussian's width.
        spread = np.sqrt(at.variance)
        noise = np.fmin(error / total, 1) + table.noise + 4 * eps * (1 + width / sigma[rows])
        noise += 2 * eps * abs(at.mean) * spread / variance[rows]
        fields[:, rows] = at._replace(noise=noise, slack=at.slack + 4 * noise * spread)
    if left.any():
        fields[:, left] = _by_convolution(ar, c, y[left], variance[left], marks, support, width)
    return Posterior(*fields.reshape(-1, *ys.shape))


def _by_convolution(
    ar: Arithmetic, c: Any, ys: Any, variance: Any, marks: list, support: tuple, width: Any
) -> Posterior:
    """In the density's own units."""
    kit = ar.kit.array
    y, variance = ys.ravel(), np.broadcast_to(ar.vector(variance), ys.shape).ravel()
    sign: Any = 1
    back: Any = slice(None)
    if c.density.even and np.all(variance == variance[0]):
        sign, (y, back) = np.where(y < 0, -1, 1), np.unique(abs(y), return_inverse=True)
        variance = variance[: len(y)]
    sigma = kit.sqrt(variance)
    # Under little smoothing the score is the mean of the density's own, which does not cancel.
    narrow = sigma < width / 4
    by_score = bool(c.density.regular and narrow.any())
    source = Source(
        lambda u: c.density.evaluate(ar, u, c.numbers, by_score),
        lambda nodes: on_nodes(ar, c.density, c.numbers, nodes, by_score),
        marks,
        support,
        c.density.analytic,
    )
    sums, centre, error = convolve(ar, source, y, sigma, width)
    first, second, *scores = kit.div(sums[1:], sums[0])
    noise, spread = kit.div(error, sums[0]), second - first * first
    score, curvature = (y - centre - first) / variance, (1 - spread / variance) / variance
    if by_score:
        score = np.where(narrow, scores[0], score)
        curvature = np.where(narrow, (scores[1] - first * scores[0]) / variance, curvature)
    if peaks := [at for at, own in marks if 0 < own < math.inf]:
        noise = noise + np.max(rounding(ar, c.density, c.numbers, points(ar, peaks))) - 8 * kit.eps
    if not c.density.analytic:  # near an edge, the rounding of y may be felt
        noise = noise + kit.eps * abs(y * score)
    log_density = kit.log(sums[0] / (sigma * kit.sqrt(2 * ar.pi)))
    slack = 4 * noise * kit.sqrt(second) + 4 * kit.eps * abs(centre)
    fields = log_density, score, curvature, centre + first, spread, noise, slack
    signs = 1, sign, 1, sign, 1, 1, 1
    return Posterior(*((f[back] * s).reshape(ys.shape) for f, s in zip(fields, signs, strict=True)))


def _scaled(kit: Kit, unit: Posterior, scale: Any) -> Posterior:
    """From a density's own units to those of its law."""
    return Posterior(
        unit.log_density - kit.log(scale),
        unit.score / scale,
        unit.curvature / scale**2,
        unit.mean * scale,
        unit.variance * scale**2,
        unit.noise,
        unit.slack * scale,
    )
