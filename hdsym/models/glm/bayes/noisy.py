"""Labels that take endlessly many values, each with a likelihood that is spread over the field.

An average is then over the label, over ω, and over the true field inside Z. Each integral keeps
to the window in which its integrand counts, which is what makes three of them affordable.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from hdsym.averages.counts import peak_probability
from hdsym.laws.bound import BoundLaw
from hdsym.laws.posterior import points
from hdsym.laws.score import extent
from hdsym.models.glm.bayes import lattice
from hdsym.models.glm.bayes.evidence import (
    PANEL,
    Belief,
    Evidence,
    LabelSet,
    Mean,
    Quantity,
    bell,
    flattened,
    from_moments,
    integral,
    reach,
    weighted,
)
from hdsym.models.glm.bayes.monotone import Stretch
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.quadrature import Mark, Nodes
from hdsym.numeric.trapezoid import accuracy


class Window(NamedTuple):
    """For each label, an interval of fields on which its likelihood counts, and its features.

    `likelihood(fields, labels' indices)` gives it, its logarithm's slope and its relative error.
    Outside all windows it is negligible beside `peak`, which is 0 if nothing is left out.
    Strictly between the two fields `analytic` it has no break.
    """

    lower: np.ndarray
    upper: np.ndarray
    marks: list[Mark]
    peak: np.ndarray
    likelihood: lattice.Likelihood
    analytic: tuple[float, float]


class SpreadLabels(LabelSet):
    """A subclass gives the windows of its labels, and sums over them. It works in floats."""

    integrals = 3
    ar: Arithmetic
    tilt = 0  # J weighs a field as exp(tilt·field)

    @abstractmethod
    def windows(self, labels: np.ndarray) -> list[Window]: ...

    def given(self, quantity: Quantity, belief: Belief, labels: np.ndarray) -> np.ndarray:
        """The integrals over ω, for one label and one belief each."""
        ar, windows = self.ar, self.windows(labels)
        blur, deviation = np.sqrt(belief.variance), np.sqrt(belief.overlap)
        used = [w.lower < w.upper for w in windows]
        lower = np.where(used, [w.lower for w in windows], math.inf).min(axis=0)
        upper = np.where(used, [w.upper for w in windows], -math.inf).max(axis=0)
        # The variable is ω − centre, as the overlap may be far below the rounding of the centre.
        lower = np.maximum(lower - belief.centre - reach(ar) * blur, -reach(ar) * deviation)
        upper = np.minimum(
            upper - belief.centre + reach(ar) * blur,
            reach(ar) * deviation + self.tilt * belief.overlap,
        )
        results, which = np.zeros((len(Mean._fields), len(labels))), np.flatnonzero(lower < upper)
        if not len(which):
            return results

        def rows(nodes: Nodes) -> list:
            ahead, owner = flattened(nodes)
            centre, overlap, variance = belief.take(which[owner])
            at = self.evidence(windows, which[owner], centre + ahead, variance)
            parts = weighted(quantity, at, bell(ar.kit.array, ahead, overlap))
            return [part.reshape(nodes.offset.shape) for part in parts]

        marks = [(0 * blur, PANEL * deviation)]
        for window, is_used in zip(windows, used, strict=True):
            for at, width in window.marks:
                width = np.hypot(np.where(width < math.inf, width, 0), blur)
                marks.append(_if_narrow(at - belief.centre, PANEL * width, is_used, marks[0]))
        marks = [(at[which], width[which]) for at, width in marks]
        results[:, which] = integral(ar, rows, marks, lower[which], upper[which], tame=True)
        return results

    def evidence(
        self, windows: list[Window], index: np.ndarray, field: np.ndarray, variance: np.ndarray
    ) -> Evidence:
        """That of the labels `index` of the windows, each at its ω."""
        sums = np.sum([self._moments(w, index, field, variance) for w in windows], axis=0)
        at, rounding = (
            from_moments(self.ar, sums, variance, self.is_smooth),
            self.ar.kit.eps * field,
        )
        return at._replace(
            weight_error=at.weight_error + abs(at.weight * at.score * rounding),
            score_error=at.score_error + abs(at.curvature * rounding),
        )

    def _moments(
        self, window: Window, index: np.ndarray, field: np.ndarray, variance: np.ndarray
    ) -> np.ndarray:
        """One window's part of the sums that `from_moments` takes."""
        ar, blur = self.ar, np.sqrt(variance)
        lower = np.maximum(window.lower[index], field - reach(ar) * blur)
        upper = np.minimum(window.upper[index], field + reach(ar) * blur)
        results, which = np.zeros((lattice.ROWS, len(field))), np.flatnonzero(lower < upper)
        smooth = which[(lower[which] > window.analytic[0]) & (upper[which] < window.analytic[1])]
        if len(smooth):
            width = np.min([width for _, width in window.marks], axis=0)[index]
            pairs = lattice.Pairs(index, field, blur, lower, upper, width, window.peak[index])
            results[:, smooth], passed = lattice.moments(ar, window.likelihood, pairs.take(smooth))
            which = np.setdiff1d(which, smooth[passed], assume_unique=True)
        if not len(which):
            return results
        index, field, blur = index[which], field[which], blur[which]
        height, rate = 1 / (math.sqrt(2 * math.pi) * blur), -0.5 / blur**2
        left_out = math.exp(-(reach(ar) ** 2) / 2) * height

        def rows(nodes: Nodes) -> list:
            i = nodes.owner
            likelihood, slope, rounding = window.likelihood(nodes, index[i])
            gap = nodes.beyond(field[i])
            weight = likelihood * (np.exp(gap * gap * rate[i]) * height[i])
            first, pulled = weight * gap, weight * slope
            slip = weight * rounding + left_out[i] * np.maximum(likelihood, window.peak[index[i]])
            return [weight, first, first * gap, pulled, pulled * gap, slip]

        own = field, PANEL * blur
        marks = [(at[index], PANEL * width[index]) for at, width in window.marks]
        marks = [own, *(_if_narrow(at, width, True, own) for at, width in marks)]
        results[:, which] = integral(ar, rows, marks, lower[which], upper[which], tame=True)
        return results

    def _over_labels(
        self, quantity: Quantity, belief: Belief, marks: list[Mark], ends: tuple, weight: Any = None
    ) -> np.ndarray:
        """The integral of `given` over the label, times a weight if there is one."""

        def rows(nodes: Nodes) -> np.ndarray:
            labels, owner = flattened(nodes)
            inner = self.given(quantity, belief.take(owner), labels)
            return (inner * weight(labels) if weight else inner).reshape(-1, *nodes.offset.shape)

        each = 0 * belief.variance
        return integral(
            self.ar, rows, [(at + each, w) for at, w in marks], ends[0], ends[1], tame=True
        )


def _if_narrow(at: Any, width: Any, used: Any, bell: Mark) -> Mark:
    """A mark, or the bell's own where it adds nothing to that. A break always counts."""
    counts = used & ((width < bell[1]) | (width == math.inf))
    return np.where(counts, at, bell[0]), np.where(counts, width, bell[1])


class NoisyLabels(SpreadLabels):
    """A function of the field, which has the `features`, plus noise that has a density."""

    def __init__(
        self, noise: BoundLaw, stretches: Sequence[Stretch], features: list[Mark], field: Mark
    ) -> None:
        self.ar, self.noise, self.stretches = noise.ar, noise, stretches
        self.features = [mark for mark in features if 0 < mark[1] < math.inf]
        self.noise_marks, self.width = noise.marks(0.0), extent(noise, 0.0)[0]
        ends = [self._range(c) for c in noise.components]
        self.least, self.most = np.min(ends), np.max(ends)
        places = points(self.ar, [at for at, _ in self.noise_marks])
        is_cut = any(c.blur for c in noise.components) and self.most - self.least < math.inf
        self.peak = is_cut and np.exp(noise.posterior(places, 0.0).log_density).max()
        self.is_smooth = all(c.blur or c.density.regular for c in noise.components) and all(  # type: ignore[union-attr]
            math.isclose(a.ends[1], b.ends[0], rel_tol=4 * self.ar.kit.eps)
            for a, b in pairwise(stretches)
        )
        self.is_analytic = all(0 < width < math.inf for _, width in self.noise_marks) and all(
            width > 0 for _, width in features
        )
        centre, deviation = field
        self.field = field
        self.span = centre - reach(self.ar) * deviation, centre + reach(self.ar) * deviation
        swing = np.ptp(self._outputs(centre - deviation, centre + deviation))
        self.finest = 2 * math.log(self.width * deviation / max(swing, self.width))

    def _range(self, c: Any) -> list[float]:
        """Where a component of the noise has mass."""
        core = np.array(c.density.support(self.ar, c.numbers) if c.density else (0, 0)) * c.scale
        blur = reach(self.ar) * math.sqrt(c.blur)
        places = c.location[[0, -1]] if c.sampled else c.location
        return list(places + core + [-blur, blur])

    def _outputs(self, lower: float, upper: float) -> np.ndarray:
        """Values of the output between two fields, among them the least and the greatest."""
        met = [s for s in self.stretches if s.lower <= upper and s.upper >= lower]
        return np.concatenate([s.at(np.clip([lower, upper], s.lower, s.upper))[0] for s in met])

    def windows(self, labels: np.ndarray) -> list[Window]:
        return [self._window(stretch, labels) for stretch in self.stretches]

    def _window(self, stretch: Stretch, labels: np.ndarray) -> Window:
        zero, eps = 0 * labels, self.ar.kit.eps

        def likelihood(nodes: Nodes, index: np.ndarray) -> tuple[Any, Any, Any]:
            output, slope, _ = stretch.at(nodes.x)
            at = self.noise.posterior(Nodes(labels[index], -output, nodes.owner), 0.0)
            density = np.exp(at.log_density)
            score = np.where(density > 0, at.score, 0)
            return density, score * slope, at.noise + eps * (4 + abs(score * output))

        marks: list[Mark] = [(zero + at, zero + width) for at, width in self.features]
        if stretch.direction:
            ends = [stretch.inverse(labels - noise) for noise in (self.least, self.most)]
            lower, upper = np.minimum(*ends), np.maximum(*ends)
            for noise, width in self.noise_marks:
                at = stretch.inverse(labels - noise)
                if 0 < width < math.inf:
                    gaps = abs(at - [stretch.inverse(labels - noise + s * width) for s in (-1, 1)])
                    width = np.where(gaps > 0, gaps, math.inf).min(axis=0)
                marks.append((at, width + zero))
        else:
            noise = labels - stretch.ends[0]
            lower = zero + stretch.lower
            upper = np.where((noise > self.least) & (noise < self.most), stretch.upper, lower)
            marks += [(zero + end, zero + math.inf) for end in (stretch.lower, stretch.upper)]
        analytic = (stretch.lower, stretch.upper) if self.is_analytic else (0, 0)
        return Window(lower, upper, marks, zero + self.peak, likelihood, analytic)

    def mean(self, quantity: Quantity, belief: Belief) -> Mean:
        (centre, deviation), outputs = self.field, self._outputs(*self.span)
        typical = self._outputs(centre - deviation, centre + deviation)
        marks: list[Mark] = [(np.median(typical), PANEL * (np.ptp(typical) + self.width))]
        corners = {*np.concatenate([s.ends for s in self.stretches]).tolist()}
        for corner in (c for c in corners if outputs.min() <= c <= outputs.max()):
            marks += [(corner + at, PANEL * min(w, self.width)) for at, w in self.noise_marks]
        ends = outputs.min() + self.least, outputs.max() + self.most
        return Mean(*self._over_labels(quantity, belief, marks, ends))


class CountLabels(SpreadLabels):
    """Poisson's counts, whose mean is exp(field).

    A term of the sum is smooth in the count, so the large counts add up to an integral. A smooth
    step hands them over: by Poisson's summation formula that costs exp(−2π² width²).
    """

    is_smooth, tilt = True, 1

    def __init__(self, ar: Arithmetic, field: Mark) -> None:
        self.ar, self.field = ar, field

    def windows(self, labels: np.ndarray) -> list[Window]:
        size, depth = np.maximum(labels, 1), reach(self.ar) ** 2 / 2
        mode, near = np.log(size), np.sqrt(2 * depth / size)
        distinct, index = np.unique(size, return_inverse=True)
        peak = np.array([peak_probability(self.ar.kit, n) for n in distinct.tolist()])[index]

        def likelihood(nodes: Nodes, i: np.ndarray) -> tuple[Any, Any, Any]:
            gap = nodes.beyond(mode[i])
            rise, short = size[i] * np.expm1(gap), labels[i] - size[i]
            value = peak[i] * np.exp(labels[i] * gap - rise)
            return value, short - rise, self.ar.kit.eps * (4 + abs(rise) * (2 + mode[i]))

        lower = np.where(labels > 0, mode - near - depth / size, -math.inf)
        upper = mode + np.minimum(near, np.log(2 + 2 * depth / size))
        return [Window(lower, upper, [(mode, size**-0.5)], peak, likelihood, (-math.inf, math.inf))]

    def mean(self, quantity: Quantity, belief: Belief) -> Mean:
        ar, (centre, deviation), kit = self.ar, self.field, self.ar.kit.array
        width = math.sqrt(accuracy(ar)) / 3  # twice the digits asked
        middle = 1 + reach(ar) * width
        small = np.arange(math.ceil(2 * middle), dtype=float)
        count, share = len(belief.variance), kit.Phi((middle - small) / width)
        each = belief.take(np.repeat(np.arange(count), len(small)))
        terms = self.given(quantity, each, np.tile(small, count)).reshape(-1, count, len(small))
        most = math.exp(centre + deviation * (reach(ar) + deviation)) + reach(ar) ** 2
        typical = math.exp(centre)
        marks = [(middle, PANEL * width), (typical, PANEL * (typical * deviation + typical**0.5))]
        large = partial(self._over_labels, weight=lambda y: kit.Phi((y - middle) / width))
        marks = marks[: 1 + (typical > middle)]
        return Mean(*(terms @ share + large(quantity, belief, marks, (1, 2 * most))))
