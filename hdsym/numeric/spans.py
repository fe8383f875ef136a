"""The trapezoidal rule on intervals, each stretched so that an integrand dies fast at its ends.

An integrand that is analytic inside each interval then needs about a hundred nodes in floats,
whether it has a heavy tail or a singular end. The rule checks itself as that of `trapezoid.py`
does. Where the check fails, the caller turns to the panels of `quadrature.py`.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.kits import Kit
from hdsym.numeric.quadrature import Mark
from hdsym.numeric.trapezoid import BATCH, accuracy, aliasing, waves

_LEVELS = 4  # of the step, for each halving
_NODES_PER_DIGIT = 120  # beyond this, panels that crowd at the features are cheaper
_STEPS_PER_WIDTH = 0.1  # for each factor e of accuracy: the least that resolves a feature
_FELT = 2  # widths from a feature, where the nodes are further apart than at its middle
_MOST_REFINEMENT = 3  # of the step at one time: a rule far too coarse says little of what it needs
_LEAST_REFINEMENT = 1.3  # less would not be sure to repay another try
_WAVE_SHARE = 0.55  # of the digits, which the wave should reach: half, and some to spare
_UNFELT = 1e6  # steps across a feature that is not there
_TRIES = 4
_LATE = 27  # t + sinh(t)/27 leaves t alone up to 4, beyond which only a heavy tail is left
_SINGULAR = 10  # times the digits, to follow an end such as x^(−0.9) inwards
_FARTHEST = 200  # the logarithm of the longest tail in floats, whose square must not overflow
_FAINTEST = 1e-200  # in floats, a smaller integral may have lost terms to underflow
_MASS_SLIP = 30  # tolerances, by which rounding may make a total miss its known value
_ROUNDINGS = 16  # in a weight and in the sum

Features = Sequence[tuple[np.ndarray, Sequence[Mark]]]


class Span(NamedTuple):
    """An interval, with None for an infinite end. Its numbers may be arrays, one for each integral.

    `scale` is the width of the features near its finite end, or near the `centre` of a whole line.
    """

    lower: Any
    upper: Any
    scale: Any = 1
    centre: Any = 0
    singular: bool = False  # whether the integrand may be infinite at an end


class Sampled(NamedTuple):
    """An integrand times dx/dt at the nodes of all spans, as an array [row, integral, node].

    The first row integrates to 1, which checks the rule. The next rows are the ones to check, and
    must not be negative. `noise` bounds the rounding of those, if errors are wanted. Each entry
    of `features` has a rising coordinate of the nodes, and the marks in it, for all integrals.

    Rows that are sums of fewer may be given as those, with the `mix` [integral, row, term] that
    makes them after the integration. `noise_mix` does the same for the noise.
    """

    rows: np.ndarray
    noise: np.ndarray | None
    features: Features
    mix: np.ndarray | None = None
    noise_mix: np.ndarray | None = None


# Of the places and dx/dt for each span, and of which integrals they are for (None: the only one).
Integrand = Callable[[list[tuple[np.ndarray, np.ndarray]], Any], Sampled]


def taken(value: Any, which: Any) -> Any:
    """A number as it is, or some entries of an array as a column."""
    return value[which, None] if type(value) is np.ndarray else value


@dataclass
class _Record:
    """The fineness that served last, the failures since, and the calls to let pass."""

    fineness: float
    failures: int = 0
    pause: int = 0


class SpanRule:
    """The rule for one family of integrands, which remembers the step that served last.

    The first try has `fineness` steps in a unit of t, for each factor e of accuracy. An `even`
    integrand is given only its spans right of 0, of which the first may be `halved`: it then
    reaches as far to the left.
    """

    def __init__(
        self, ar: Arithmetic, name: Hashable, fineness: float, even: bool, halved: bool
    ) -> None:
        self.ar, self.key, self.even, self.halved = ar, ("fineness", name), even, halved
        self.depth, self.first = accuracy(ar), fineness
        self.placed: tuple = None, None, None  # the last spans and grid, and their nodes

    def one(
        self, integrand: Integrand, spans: Sequence[Span], reach: float, checked: int
    ) -> tuple[np.ndarray, list] | None:
        """The integrals of the rows after the first, and the errors of the checked ones.

        `reach` is the logarithm of the distance, in scales, beyond which the tails are negligible.
        None means that the check failed. After n failures in a row, n − 1 calls are not tried.
        """
        record = self.ar.memo.setdefault(self.key, _Record(self.first))
        if record.pause:
            record.pause -= 1
            return None
        fineness = record.fineness
        record.pause, record.failures = record.failures, record.failures + 1
        for _ in range(_TRIES):
            grid = self._grid(spans, reach, math.ceil(_LEVELS * math.log2(fineness * self.depth)))
            if grid is None:
                return None
            values, errors, passed, refinement = self._sums(integrand, spans, grid, None, checked)
            if passed:
                record.fineness, record.failures, record.pause = fineness, 0, 0
                return values[:, 0], errors
            if not (fineness := fineness * float(refinement)) < math.inf:
                return None
        return None

    def many(
        self,
        integrand: Integrand,
        spans: Sequence[Span],
        reach: np.ndarray,
        checked: int,
        rows: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        """`one` for many in floats, as arrays [row, integral], with nan where it fails."""
        count = len(reach)
        kept = self.ar.memo.setdefault((self.key, count), np.full(count, self.first))
        fineness = np.where(reach < _FARTHEST, kept, math.inf)
        values, errors = np.full((rows, count), math.nan), np.full((checked, count), math.nan)
        for _ in range(_TRIES):
            levels, tried = np.ceil(_LEVELS * np.log2(fineness * self.depth)), fineness.copy()
            for level in np.unique(levels[levels < math.inf]).tolist():
                alike = np.flatnonzero(levels == level)
                fineness[alike] = math.inf
                if (grid := self._grid(spans, reach[alike].max(), int(level))) is None:
                    continue
                for which in np.array_split(alike, -(-len(alike) * grid.size // BATCH)):
                    sums, slips, passed, finer = self._sums(integrand, spans, grid, which, checked)
                    values[:, which] = np.where(passed, sums, math.nan)
                    errors[:, which] = slips
                    kept[which] = np.where(passed, tried[which], kept[which])
                    fineness[which] = np.where(passed, math.inf, tried[which] * finer)
        return values, errors

    def _grid(self, spans: Sequence[Span], reach: float, level: int) -> "_Grid | None":
        """None if it has too many nodes. Its ends are rounded, so that few grids are ever made."""
        if not reach < (_FARTHEST if self.ar.kit.tiny else _SINGULAR * (self.depth + 8)):
            return None
        far = math.ceil(4 * min(max(reach, 1), 4 + math.log(max(reach - 4, 1))))
        kinds = tuple([(s.lower is None, s.upper is None, s.singular) for s in spans])
        return _afforded(self.ar.kit.array, kinds, far, self.depth, level, self.even, self.halved)

    def _sums(
        self, integrand: Integrand, spans: Sequence[Span], grid: "_Grid", which: Any, checked: int
    ) -> tuple:
        """The integrals, their errors, which passed, and by what factor to refine the others."""
        ar, kit = self.ar, self.ar.kit if which is None else self.ar.kit.array
        ar.memo["integrated"] = True
        ar.tick()
        if which is not None or spans is not self.placed[0] or grid is not self.placed[1]:
            pairs = zip(spans, grid.nodes, strict=True)
            self.placed = spans, grid, [_placed(span, *own, which) for span, own in pairs]
        rows, noise, features, mix, noise_mix = integrand(self.placed[2], which)
        sums = _summed(kit.array, rows, grid.rules, mix)
        steps, roundings = _UNFELT, [0] * (checked + 1)
        if noise is not None:
            steps = _steps_per_width(features, self.even, which)
            noise = _summed(kit.array, noise, grid.rules[:1], noise_mix)
            roundings[1:] = _entries(noise[..., 0], which)
        totals = _entries(sums[: checked + 1].swapaxes(1, 2), which)
        slip, least = abs(totals[0][0] - 1), _FAINTEST if kit.tiny else 0
        errors, resolved, whole, clean = [], steps > 1, True, slip < _MASS_SLIP * ar.tolerance
        for (size, cosine, sine, ends), rounding in zip(totals, roundings, strict=True):
            allowed = size * ar.tolerance
            missed = aliasing(kit, abs(cosine) + abs(sine), abs(size), steps) + abs(ends)
            errors.append(missed + rounding + size * (slip + _ROUNDINGS * kit.eps))
            resolved, whole = resolved & (missed <= allowed), whole & (abs(ends) <= allowed)
            clean = clean & (rounding <= _MASS_SLIP * allowed) & (size > least)
        if kit.all(passed := resolved & clean):
            return sums[1:, :, 0], errors[1:], passed, math.inf
        # The wave falls geometrically with the step, and must reach the root of the tolerance.
        own = abs(sums[: checked + 1])
        decays = kit.array.log(kit.array.div(own[..., 1] + own[..., 2], own[..., 0]))
        reached = np.fmax(-_entries(np.asarray(decays, float).max(axis=0), which), 1)
        steps = _steps_per_width(features, self.even, which)
        finer = np.minimum(_WAVE_SHARE * self.depth / reached, _MOST_REFINEMENT)
        finer = np.maximum(
            finer, np.maximum(_STEPS_PER_WIDTH * self.depth / steps, _LEAST_REFINEMENT)
        )
        # No step mends a tail that is cut short, or rounding.
        hopeless = (steps > 1) & (resolved | np.logical_not(whole))
        return sums[1:, :, 0], errors[1:], passed, np.where(hopeless, math.inf, finer)


def _summed(kit: Kit, terms: np.ndarray, rules: np.ndarray, mix: np.ndarray | None) -> np.ndarray:
    """An array [row, integral, rule]. One product of matrices is quicker than one for each row."""
    sums = kit.dot(terms.reshape(-1, terms.shape[-1]), rules).reshape(*terms.shape[:-1], -1)
    return sums if mix is None else (mix @ sums.swapaxes(0, 1)).swapaxes(0, 1)


def _entries(table: np.ndarray, which: Any) -> Any:
    """A table whose last axis runs over the integrals. For one, plain numbers are quicker."""
    return table[..., 0].tolist() if which is None else table


def _steps_per_width(features: Features, even: bool, which: Any) -> Any:
    """For each integral, how many nodes lie across the feature that has the fewest."""
    crowding: Any = 1 / _UNFELT
    for places, marks in features:
        if not marks:
            continue
        places = np.asarray(places if which is not None else places[0], float)
        left, right = places[..., :-1], places[..., 1:]
        spacing = right - left
        for mark in marks:
            at, width = (float(v) if which is None else taken(v, which) for v in mark)
            at = abs(at) if even else at
            felt = (left <= at + _FELT * width) & (at - _FELT * width <= right)
            if which is None:
                crowding = max(max(spacing[felt].tolist(), default=0) / width, crowding)
            else:
                crowding = np.maximum(crowding, (np.where(felt, spacing, 0) / width).max(axis=1))
    return 1 / crowding


def _placed(span: Span, offset: np.ndarray, slope: np.ndarray, right: Any, which: Any) -> tuple:
    """The nodes of a span, and dx/dt. Each is measured from the end that it is nearer to."""
    lower, upper, scale, centre = (taken(value, which) for value in span[:4])
    if lower is None or upper is None:
        origin = lower if lower is not None else upper if upper is not None else centre
    else:
        origin, scale = np.where(right, upper, lower), upper - lower
    return origin + offset * scale, slope * scale


class _Grid(NamedTuple):
    """For each span the offsets, their slopes, and which are from its upper end.

    The rules, over all spans, give the integral, the check's two waves, and the last terms.
    """

    nodes: list[tuple[np.ndarray, np.ndarray, np.ndarray]]
    rules: np.ndarray
    size: int


@lru_cache(maxsize=256)
def _afforded(
    kit: Kit, kinds: tuple, far: int, depth: float, level: int, even: bool, halved: bool
) -> _Grid | None:
    """The grid, unless it is too long. Each kind says which ends are infinite, and if singular."""
    near = math.log(depth + 8), math.log(_SINGULAR * (depth - 1))
    shapes = tuple((*ends, math.ceil(4 * near[singular]), far) for *ends, singular in kinds)
    length = sum(far if infinite else own for *ends, own, _ in shapes for infinite in ends) / 4
    length *= 0.75 if halved else 1
    if length * 2 ** (level / _LEVELS) > _NODES_PER_DIGIT * depth / math.log(10):
        return None
    return _grid(kit, shapes, level, even, halved)


@lru_cache(maxsize=256)
def _grid(kit: Kit, shapes: tuple, level: int, even: bool, halved: bool) -> _Grid:
    """Each shape says which ends are infinite, and how far in t/4 finite and infinite ends go."""
    step = kit.number(round(2 ** (10 - level % _LEVELS / _LEVELS))) / 2 ** (10 + level // _LEVELS)
    nodes, rules = [], []
    for index, (open_left, open_right, near, far) in enumerate(shapes):
        low, high = (
            math.ceil((far if end else near) / 4 / step) for end in (open_left, open_right)
        )
        half = halved and index == 0
        k = np.arange(0 if half else -low, high + 1)
        offset, slope = _stretched(kit, kit.number(k.astype(object)) * step, open_left, open_right)
        nodes.append((offset[None], slope[None], k[None] > 0))
        ends = (k == high) | (k == -low)
        own = np.array([*(waves(kit)[:, k % 5] * step), kit.number(ends.astype(int))]) * (1 + even)
        if half:  # the sine cancels between the two halves, and they share their middle node
            own[2], own[:, 0] = 0 * own[2], own[:, 0] / 2
        rules.append(own)
    return _Grid(nodes, np.hstack(rules), sum(own.shape[1] for own in rules))


def _stretched(kit: Kit, t: np.ndarray, open_left: bool, open_right: bool) -> tuple:
    """x(t) and dx/dt, for a unit interval, a half line or the line."""
    flipped = open_left and not open_right
    grown = kit.exp(-t if flipped else t)
    sinh, cosh = (grown - 1 / grown) / 2, (grown + 1 / grown) / 2
    if not (open_left or open_right):
        share = kit.Expit(-2 * abs(sinh))
        return np.where(t > 0, -share, share), 2 * cosh * share * (1 - share)
    late, rate = (-t if flipped else t) + sinh / _LATE, 1 + cosh / _LATE
    if open_left and open_right:
        return kit.sinh(late), kit.cosh(late) * rate
    offset = kit.exp(late - 1 / grown)
    return -offset if flipped else offset, offset * (rate + 1 / grown)
