"""All roots of one equation in one unknown.

On each panel the function is replaced by its Chebyshev interpolant, whose error is estimated. A
panel is cleared where that stays further from 0 than its error, and yields a root where it crosses
0 with a slope that is surely not 0. Whatever is left is looked at more closely, with more digits
once rounding hides it. So two roots are told apart however near they are, down to the limits below.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from hdsym.errors import AccuracyError, NoSolution

_ORDER = 24  # of the interpolant: it resolves a power law over one graded panel to about 1e-3
_NODES = chebyshev.chebpts1(_ORDER)
_TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(_NODES, _ORDER - 1))
_FINE = chebyshev.chebpts2(8 * _ORDER + 1)
_ON_FINE = chebyshev.chebvander(_FINE, _ORDER - 1)
_GRADING = 8  # the ratio of the lengths of neighbouring panels, away from a feature
_PRECISIONS = (None, 40, 90)  # floats, then digits
RESOLUTION = Fraction(1, 10**30)  # roots nearer than this share of their size count as one
_TINY, _HUGE = Fraction(1, 10**300), Fraction(10**300)  # the range of floats
NEAREST = Fraction(1, 10**60)  # to a root at exactly 0 that another is looked for
FARTHEST = Fraction(10**60)  # beyond it, the search goes on only if the sign is seen to change
_RUNGS = np.geomspace(0.1, 1e-11, 11)  # distances to a pole, against its place, that floats resolve
_POLE_GROWTH = 0.05  # of the logarithm over a decade: even a logarithmic pole has more
_LOG_VANISHING = -15  # a fourth root falls below this within the resolution
_NOISY = Fraction(1, 10**8)  # this near a root of high multiplicity, no digit may be left
_CANCELLING = Fraction(1, 10**20)  # or this near a point where poles cancel, as in coth q − 1/q
_MAX_PANELS = 6000  # a few hundred roots; a function that needs more oscillates without end
_ROUNDINGS = 16  # of a place or a value in floats: no feature is resolved below this
_RUNGS_TO_ZERO = np.geomspace(0.1, float(_TINY), 40)  # floats resolve every distance to 0
_STEEP = 100  # a logarithm that falls by this from node to node hides no dip
_RESOLVED = 1e-2  # an interpolant that misses more of its function says nothing
_ALL_NOISE, _SOME_NOISE = 1e-3, 1e-7  # shares of rounding: for more digits now, or at the next look

Mark = tuple[float, float]  # a place and a width: inf for a plain break, 0 for a singularity


class Samples(NamedTuple):
    """Values as signs, nan if undefined, and as the logarithms of their sizes and errors."""

    signs: np.ndarray
    logs: np.ndarray
    log_errors: np.ndarray
    sure: np.ndarray  # whether the value is several times its error


class Panel(NamedTuple):
    lower: Fraction
    upper: Fraction
    precision: int = 0  # an index of _PRECISIONS


# The function at centre + radius·node, for a list of pairs (centre, radius), at some digits.
Sampler = Callable[[list[tuple[Fraction, Fraction]], np.ndarray, int | None], Samples]


class Equation(NamedTuple):
    """A function's samples, and what only its formula can tell."""

    sample: Sampler
    glance: Sampler  # the same to a few digits, from the cheapest arithmetic up to those given
    is_root: Callable[[Fraction], bool]  # whether it is exactly 0 at a point
    keeps_sign: Callable[[Fraction, Fraction], bool]  # whether that is proved between two
    final_sign: Callable[[Fraction, int], int | None]  # on nearing a point from one side


def isolate(
    equation: Equation,
    lower: float | Fraction,
    upper: float | Fraction,
    marks: Sequence[Mark],
) -> list[Fraction]:
    """A point near each root, rising: so near that Newton's method goes to that root."""
    sample, _, is_root, *_ = equation
    low, high = (
        _reached(sample, end) if abs(end) == math.inf else Fraction(end) for end in (lower, upper)
    )
    special = {Fraction(end) for end in (lower, upper, 0) if low <= end <= high}
    simple = (
        Fraction(at).limit_denominator(10**6) for at, width in marks if width in (0, math.inf)
    )
    special |= {at for at in simple if low < at < high and any(float(at) == m for m, _ in marks)}
    kinks = {Fraction(at) for at, w in marks if w in (0, math.inf)}
    breaks = _first_breaks(low, high, special, marks)
    places = special | {at for at in kinks if all(float(at) != float(s) for s in special)}
    singular = {at for at, width in marks if width == 0}
    there = sample([(at, Fraction(0)) for at in special], np.zeros(1), None).logs[:, 0]
    singular |= {float(at) for at, log in zip(special, there, strict=True) if not log < math.inf}
    barren = []  # from a pole to the edge of a stretch that holds no root
    unreached = set()
    for at, side in product(places, (-1, 1)):
        if low <= at <= high and at != (low if side < 0 else high):
            more, edge = _approach(equation, at, side, at in special, float(at) in singular)
            breaks |= more
            barren += [(at, edge)] * (edge is not None)
            if at in special and (edge is not None or float(at) in singular):
                unreached.add((at, side))
    panels, count = (
        [
            Panel(a, b)
            for a, b in pairwise(sorted(b for b in breaks if low <= b <= high))
            if not any(min(ends) <= a < max(ends) for ends in barren)
        ],
        0,
    )
    roots = {at for at in special - {pole for pole, _ in barren} if is_root(at)}
    search = _Search(equation, special, kinks, roots)
    search.unreached |= unreached
    while panels:
        if (count := count + len(panels)) > _MAX_PANELS:
            raise AccuracyError(
                "The equation varies too often for all its solutions to be listed. "
                "Narrow the range, or give near=."
            )
        precision = min(panel.precision for panel in panels)
        batch = [panel for panel in panels if panel.precision == precision]
        panels = [panel for panel in panels if panel.precision != precision]
        spans = [((a + b) / 2, (b - a) / 2) for a, b, _ in batch]
        for panel, *values in zip(
            batch, *sample(spans, _NODES, _PRECISIONS[precision]), strict=True
        ):
            panels += search.examine(panel, Samples(*values))
    for at, side in search.unreached:
        search.found += _last_root(equation, at, side) if at not in roots else []
    return search.roots()


def _differ(sign: float, final: int | None) -> bool:
    """A final value that cannot be told from 0 puts a root at the point, to any digits in reach."""
    return final is not None and sign * final <= 0


def _gap(at: Fraction) -> Fraction:
    """The nearest that the search goes to a point."""
    return abs(at) * RESOLUTION or _TINY


def _last_root(equation: Equation, at: Fraction, side: int) -> list[tuple[Fraction, Fraction]]:
    """A root nearer to a point than the panels went, as that of m = tanh(100 m) is to 1."""
    if (final := equation.final_sign(at, side)) is None:
        return []
    gap = _gap(at)
    signs, _, _, sure = equation.glance([(at + side * gap, gap)], np.zeros(1), _PRECISIONS[-1])
    return [(at + side * gap, gap)] if sure[0, 0] and _differ(signs[0, 0], final) else []


def _reached(sample: Sampler, end: float | Fraction) -> Fraction:
    """How far to search towards an infinite end."""
    near, far = (size if end > 0 else -size for size in (FARTHEST, _HUGE))
    signs, _, _, sure = sample([(near, near), (far, far)], np.zeros(1), None)
    return far if sure[0, 0] and signs[0, 0] * signs[1, 0] < 0 else near


def _first_breaks(
    low: Fraction, high: Fraction, special: set, marks: Sequence[Mark]
) -> set[Fraction]:
    """The ends of panels that grow geometrically away from each feature."""
    unit = min(float(high - low), 1.0) / _GRADING
    breaks = {low, high}
    for at, width in [*((float(at), math.inf) for at in special), *marks]:
        breaks.add(next((s for s in special if float(s) == at), Fraction(at)))
        width = max(width if 0 < width < math.inf else unit, _ROUNDINGS * math.ulp(at))
        reach = float(max(abs(low - Fraction(at)), abs(high - Fraction(at))))
        others = [abs(other - at) for other, _ in marks if other != at]
        reach = min([reach, *others]) if at else reach
        while width < reach:
            breaks |= {Fraction(at - width), Fraction(at + width)}
            width *= _GRADING
    return breaks


def _approach(
    equation: Equation, at: Fraction, side: int, exact: bool, singular: bool
) -> tuple[set[Fraction], Any]:
    """More breaks on one side of a place, wherever the function grows towards it or changes sign.

    A weak pole shows only there, and no panel's nodes would see it. The second result is None, or
    the edge of a stretch beside a pole in which the function only grows, as far as can be told.
    """
    span = [(at, side * (abs(at) or Fraction(1)))]
    rungs = _RUNGS if at else _RUNGS_TO_ZERO
    signs, logs, _, sure = (row[0] for row in equation.sample(span, rungs, None))
    if at and (singular or logs[-1] - logs[-2] > _POLE_GROWTH):
        nearer = np.geomspace(rungs[-1], float(RESOLUTION) if exact else rungs[-1] / 1000, 4)[1:]
        inner = equation.glance(span, nearer, _PRECISIONS[1])
        rungs, signs = np.append(rungs, nearer), np.append(signs, inner.signs)
        logs, sure = np.append(logs, inner.logs), np.append(sure, inner.sure)
    known = sure[:-1] & sure[1:]
    grows, flips = known & (np.diff(logs) > _POLE_GROWTH), known & (signs[:-1] != signs[1:])
    offsets = set()
    for i in np.flatnonzero(grows | flips):
        count = math.ceil(math.log(rungs[i] / rungs[i + 1], _GRADING**2))
        offsets |= {*rungs[i : i + 2], *np.geomspace(rungs[i], rungs[i + 1], count + 1)[1:-1]}
    is_pole = at and (grows & ~flips)[len(_RUNGS) - 2 :].all()
    edge = at + span[0][1] * Fraction(_RUNGS[-1]) if is_pole else None
    return {at + span[0][1] * Fraction(offset) for offset in offsets}, edge


def _interpolant(values: np.ndarray) -> tuple[np.ndarray, float]:
    """Chebyshev coefficients, and an estimate of what they leave out."""
    coefficients = _TO_COEFFICIENTS @ values
    return coefficients, 4 * float(abs(coefficients[-6:]).sum())


class _Search:
    """The roots so far: exact ones, and intervals that each hold one."""

    def __init__(self, equation: Equation, special: set, kinks: set, exact: set) -> None:
        """The `special` points have been tried exactly, and the `exact` roots are among them."""
        self.is_root, self.keeps_sign = equation.is_root, equation.keeps_sign
        self.final_sign = equation.final_sign
        self.unreached: set[tuple[Fraction, int]] = set()  # special points, each with a side
        self.special, self.breaks, self.exact = special, special | kinks, exact
        self.found: list[tuple[Fraction, Fraction]] = []  # a point, and how far the root may be

    def roots(self) -> list[Fraction]:
        """A root on the edge between two panels is found from both."""
        kept = [(at, Fraction(0)) for at in self.exact]
        for at, radius in sorted(self.found, key=lambda pair: pair[1]):
            if all(abs(at - other) > radius + own for other, own in kept):
                kept.append((at, radius))
        return sorted(at for at, _ in kept)

    def examine(self, panel: Panel, samples: Samples) -> list[Panel]:
        """Note the panel's roots, and return the parts of it that are still open."""
        signs, logs, log_errors, sure = samples
        missing = np.isnan(logs) | ~(log_errors < math.inf)
        undefined = np.isnan(signs)
        if undefined.all():
            return []
        if (missing & ~undefined).any() and panel.precision == 0:  # an overflow, perhaps
            return [panel._replace(precision=1)]
        if missing.all():
            raise AccuracyError(
                f"The equation has no value near {float(panel.lower):.6g}. Narrow the range."
            )
        if missing.any():  # the edge of where the equation is real
            return self._split(panel, np.nanmax(logs))
        if not sure.any():
            return self._all_noise(panel, logs)
        if sure.all() and abs(signs.sum()) == _ORDER and self._is_steady(logs):
            return []
        top = max(logs.max(), log_errors.max())
        noise = 4 * float(np.exp(log_errors - top).max()) + _ROUNDINGS * np.finfo(float).eps
        coefficients, missed = _interpolant(signs * np.exp(logs - top))
        if noise > _ALL_NOISE:
            return self._all_noise(panel, logs)
        if missed > _RESOLVED:
            return self._split(panel, top)
        return self._near_zero(panel, coefficients, missed + noise, bool(noise > _SOME_NOISE))

    @staticmethod
    def _is_steady(logs: np.ndarray) -> bool:
        """Whether the logarithm is resolved, so that the function cannot dip to 0 unseen."""
        rises = np.diff(logs)
        steep = bool(rises.min() > _STEEP or rises.max() < -_STEEP)  # as exp(−q²) is, far out
        return steep or _interpolant(logs)[1] < _RESOLVED

    def _near_zero(
        self, panel: Panel, coefficients: np.ndarray, error: float, noisy: bool
    ) -> list[Panel]:
        """Look at each stretch on which the interpolant comes within its error of 0."""
        slope = chebyshev.chebder(coefficients)
        values, slopes = _ON_FINE @ coefficients, _ON_FINE[:, :-1] @ slope
        if abs(values).min() > error + np.abs(np.diff(values)).max():
            return []
        turning = slopes[:-1] * slopes[1:] <= 0
        reach = error + turning * np.diff(_FINE) * (abs(slopes[:-1]) + abs(slopes[1:]))
        close = (values[:-1] * values[1:] <= 0) | (
            np.minimum(abs(values[:-1]), abs(values[1:])) <= reach
        )
        edges = np.flatnonzero(np.diff(close, prepend=False, append=False)).reshape(-1, 2)
        centre, radius, left = (panel.lower + panel.upper) / 2, (panel.upper - panel.lower) / 2, []
        for first, last in edges:
            own = slopes[first : last + 1]
            a, b = (centre + radius * Fraction(_FINE[i]) for i in (first, last))
            steady = (
                abs(own).min() > max(2 * _ORDER**2 * error, abs(own).max() / 2)
                and own[0] * own[-1] > 0
            )
            if steady and any(a <= at <= b for at in self.exact):
                continue
            on_break = any(
                abs(values[i]) <= error and end in self.breaks for i, end in ((first, a), (last, b))
            )
            if steady and not on_break:
                at = (_FINE[first] + _FINE[last]) / 2
                for _ in range(5):
                    at -= chebyshev.chebval(at, coefficients) / chebyshev.chebval(at, slope)
                off = 2 * error / abs(own).min()
                self.found.append((centre + radius * Fraction(at), radius * Fraction(off)))
            elif steady and (
                ends := {(a, 1), (b, -1)} & {(at, side) for at in self.special for side in (1, -1)}
            ):
                for at, side in ends:  # it is monotone up to there, so the last sign decides
                    far = values[last if side > 0 else first]
                    if _differ(far, self.final_sign(at, side)):
                        self.found.append((at + side * _gap(at), b - a))
            elif self._is_least(part := Panel(a, b, panel.precision)):
                self._note_multiple(part)
            elif b - a > radius:
                left += self._split(part)
            else:
                left.append(
                    part._replace(precision=min(part.precision + noisy, len(_PRECISIONS) - 1))
                )
        return left

    def _is_least(self, panel: Panel) -> bool:
        size = max(abs(panel.lower), abs(panel.upper))
        return panel.upper - panel.lower < RESOLUTION * size or size < (
            NEAREST if 0 in self.exact else _TINY
        )

    def _note_multiple(self, panel: Panel) -> None:
        """At a special point the function may only tend to 0, as q log q does."""
        if not self._touches_special(panel):
            self.found.append(((panel.lower + panel.upper) / 2, panel.upper - panel.lower))

    def _touches_special(self, panel: Panel) -> bool:
        """Whether a panel that is given up has a special point, whose sides are then noted."""
        sides = {(at, 1) for at in self.special if panel.lower <= at < panel.upper}
        sides |= {(at, -1) for at in self.special if panel.lower < at <= panel.upper}
        self.unreached |= sides
        return bool(sides)

    def _split(self, panel: Panel, log_size: float = math.inf) -> list[Panel]:
        """Halves, or a graded row towards a break, where a pole or a root's branch point may be."""
        lower, upper, precision = panel
        if self._is_least(panel):  # never smooth: a jump or a pole is no root, but a cusp may be
            if not self._touches_special(panel) and log_size < _LOG_VANISHING:
                self._note_multiple(panel)
            return []
        shares = {Fraction(0), Fraction(1, 2), Fraction(1)}
        for k in range(1, 9):
            shares |= {Fraction(1, _GRADING**k)} if lower in self.breaks else set()
            shares |= {1 - Fraction(1, _GRADING**k)} if upper in self.breaks else set()
        ends = [lower + share * (upper - lower) for share in sorted(shares)]
        return [Panel(a, b, precision) for a, b in pairwise(ends)]

    def _all_noise(self, panel: Panel, logs: np.ndarray) -> list[Panel]:
        """The function cannot be told from 0 on the whole panel."""
        lower, upper, precision = panel
        if upper - lower > max(abs(lower), abs(upper)) / 100 and self.keeps_sign(lower, upper):
            return []  # a tail such as that of erf(q) − 1
        exactly = bool((logs == -math.inf).all()) or precision > 0
        if exactly and all(self.is_root(lower + (upper - lower) * Fraction(k, 7)) for k in (2, 5)):
            raise NoSolution(
                f"The solutions form a line: every value near {float(lower + upper) / 2:.6g} is "
                "one. Narrow the range, or add an equation."
            )
        if precision + 1 < len(_PRECISIONS):
            return [panel._replace(precision=precision + 1)]
        if upper - lower < min(abs(lower), abs(upper)) / 10**8:
            self._note_multiple(panel)
        elif not any(
            max(abs(lower - at), abs(upper - at)) < (_NOISY if at in self.exact else _CANCELLING)
            for at in self.special
        ):
            raise AccuracyError(
                f"The two sides agree to {_PRECISIONS[-1]} digits from {float(lower):.6g} to "
                f"{float(upper):.6g}, so no solution there can be told apart. Narrow the range."
            )
        return []
