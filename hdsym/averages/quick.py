"""Averages over a standard Gaussian by a rule whose nodes follow from a chart, with no refinement.

A smooth integrand takes the trapezoidal rule, and one with kinks or jumps takes Gauss's rule
between them. Each rule checks itself, and what fails is left to the adaptive panels.
"""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from hdsym.averages.chart import Chart
from hdsym.numeric import cut_rule, trapezoid
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.quadrature import Mark
from hdsym.plain import anywhere, in_floats, least, most, where

_NARROWEST = 1e-3  # a narrower feature needs many panels, which a whole sweep would pay for
_FINER = 0.7  # for one average in floats, the next grid costs less than a failure on this one
_SPARE_DEPTH = 3  # factors of e by which the bell is followed beyond the tolerance


class _Layout(NamedTuple):
    """How far each average reaches, and its features. `width` is 0 where no rule suits."""

    reach: Any
    width: Any
    features: list[Mark]
    breaks: list


def _layout(chart: Chart, tame: Any, depth: float, may_be_huge: bool) -> _Layout:
    reach = math.sqrt(2 * (depth + _SPARE_DEPTH)) + chart.tilt + chart.degree**0.5
    narrowest, features, breaks = where(tame, math.inf, 0), [], []
    for mark, gentle in zip(chart.marks, chart.gentle, strict=True):
        at, width = map(in_floats, mark)
        present, distance = abs(at) < math.inf, abs(at)
        if anywhere(is_break := present & (width == math.inf)):
            breaks.append(where(is_break, at, 0))
            if may_be_huge:
                narrowest = where(is_break & (distance > reach), 0, narrowest)
        # A gentle feature beyond the reach hides no peak, and the rules check their ends.
        unseen = where(gentle & (width < math.inf), math.inf, 0)
        width = where(present, where(distance <= reach + 2 * width, width, unseen), math.inf)
        features.append((at, where(width > _NARROWEST, width, math.inf)))
        narrowest = least(width, narrowest)
    return _Layout(reach, narrowest, features, breaks)


def _panels(layout: _Layout, count: int) -> tuple[np.ndarray, np.ndarray] | None:
    """The edges for Gauss's rule, and the averages that it suits, if any."""
    reach, suits = layout.reach, layout.width > _NARROWEST
    which = np.flatnonzero(suits) if type(suits) is np.ndarray else np.arange(count * suits)
    if not len(which):
        return None
    reach = reach[which].max() if type(reach) is np.ndarray else reach
    edges = cut_rule.edges_for(layout.breaks, layout.features, reach)
    return None if edges is None else (edges, which)


def checked(
    ar: Arithmetic,
    function: Callable,
    chart: Chart,
    tame: Any,
    may_be_huge: bool,
    out: np.ndarray,
    is_cheap: bool,
) -> np.ndarray:
    """Put averages and their errors into an array [2, row, average], and say which have passed.

    `function(z, which)` gives values and errors [row, average, node] for the averages `which`.
    It `is_cheap` if it holds no integral.
    """
    count, layout = out.shape[-1], _layout(chart, tame, trapezoid.accuracy(ar), may_be_huge)
    if not layout.breaks:
        margin = _FINER if is_cheap and count == 1 and ar.kit.tiny else 1
        return trapezoid.checked(ar, function, layout.width * margin, layout.reach, out)
    if not (ar.kit.tiny and (panels := _panels(layout, count))):
        return np.zeros(count, bool)
    slips = (where(abs(at) < math.inf, off / (1 + abs(at)), 0) for at, off in chart.jumps)
    slip = reduce(most, slips, 4 * ar.kit.eps)
    ar.tick()
    return cut_rule.checked(function, *panels, slip, ar.tolerance, out)


def roughly(
    function: Callable, chart: Chart, tame: Any, may_be_huge: bool, out: np.ndarray
) -> None:
    """Put floats with no check into an array [row, average], where a rule suits.

    `function(z, which)` gives values alone.
    """
    count, layout = out.shape[-1], _layout(chart, tame, trapezoid.ROUGH_DEPTH, may_be_huge)
    if not layout.breaks:
        trapezoid.roughly(function, layout.width, layout.reach, out)
    elif panels := _panels(layout, count):
        cut_rule.roughly(function, *panels, out)
