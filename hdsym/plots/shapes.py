"""The graph of a convex function, and the density and atoms of a law."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from hdsym.convex.curve import Curve
from hdsym.convex.function import ConvexFunction
from hdsym.errors import InvalidInput
from hdsym.laws.law import Law
from hdsym.laws.pointwise import density_at
from hdsym.numeric.answer import answer
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.inputs import REAL, read
from hdsym.numeric.kits import FLOATS
from hdsym.plots.common import axes, legend, line_style, marker_style, next_style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Limits = tuple[float, float] | None
_POINTS = 401  # odd, so that the middle of a window is among them
_DRAWS = 4000  # they put 40 beyond each of the quantiles that frame a law
_MAX_DRAWS = 10**6  # where atoms take nearly all of them
_LONG_STEPS = 1e12, 1e14  # of a proximal map, which then lands on the minimum
_AGREEMENT = 1e-3  # between those two landings: finer than a plot shows


def plot_function(
    function: ConvexFunction, ax: Axes | None, limits: Limits, label: str | None
) -> Axes:
    """The function where it is finite, with a vertical wall at each end of its domain."""
    curve = function.curve()
    knots = [float(knot[0]) for knot in curve.knots]
    lower, upper = _limits(limits) or _window(curve, knots)
    x = np.union1d(np.linspace(lower, upper, _POINTS), [k for k in knots if lower <= k <= upper])
    y = curve.value(x)
    ax = axes(ax)
    style = line_style(next_style(ax))
    ax.plot(x, np.where(np.isfinite(y), y, np.nan), label=label, **style)
    height = np.ptp(y[np.isfinite(y)]) if np.isfinite(y).any() else 0
    for end in {end for end in curve.domain if lower <= end <= upper}:
        foot = y[x == end][0]
        ax.plot([end, end], [foot, foot + (height or 1)], marker="^", markevery=[1], **style)
    ax.update_datalim([(lower, 0), (upper, 0)], updatey=False)
    ax.set(xlabel="$x$", ylabel="$f(x)$")
    return legend(ax)


def _window(curve: Curve, knots: list[float]) -> tuple[float, float]:
    """An interval around the knots, or where the slope changes, and around a minimum."""
    places = knots
    if len(knots) < 2:
        widths = [(at, width) for at, width in curve.features() if 0 < width < np.inf]
        places = knots + [at + side * width for at, width in widths for side in (-1, 1)]
    near, nearer = curve.split(np.zeros(2), np.array(_LONG_STEPS))[0]
    if abs(near - nearer) < _AGREEMENT * abs(nearer):  # long steps of (12) agree only at a minimum
        places = [*places, nearer]
    lower, upper = min(places, default=0), max(places, default=0)
    margin = upper - lower or max(3, abs(lower))
    return lower - margin, upper + margin


def plot_law(law: Law, ax: Axes | None, limits: Limits, label: str | None) -> Axes:
    """The density of the continuous part, and a stem as high as its mass for each atom."""
    draws = law.sample(_DRAWS, seed=0)
    bound = law.bind(Arithmetic(FLOATS))
    places = np.concatenate([[], *(np.ravel(c.location) for c in bound.atoms)])
    shares = [np.full(np.size(c.location), c.weight / np.size(c.location)) for c in bound.atoms]
    places, which = np.unique(places, return_inverse=True)
    masses = np.bincount(which, np.concatenate([[], *shares]))
    continuous = [c.part for c in bound.components if c.density or c.blur]
    spread = sum(float(c.weight) for c in bound.components if c.density or c.blur)
    if 0 < spread < 0.5:
        draws = law.sample(round(min(_MAX_DRAWS, _DRAWS / spread)), seed=0)
    loose = draws[~np.isin(draws, places)]  # a heavy atom would crowd out the density's tails
    bulk = np.quantile(loose if len(loose) else draws, np.linspace(0.01, 0.99, _POINTS // 2))
    lower, upper = min([bulk[0], *places[:1]]), max([bulk[-1], *places[-1:]])
    margin = (upper - lower) / 4 or 1
    lower, upper = _limits(limits) or (lower - margin, upper + margin)
    ax = axes(ax)
    number = next_style(ax)
    if continuous:
        x = np.union1d(np.linspace(lower, upper, _POINTS), np.clip(bulk, lower, upper))
        (y,) = answer(lambda ar: density_at(ar, continuous, [], x), [x], errors="nan")
        ax.plot(x, y, label=label, **line_style(number))
    if len(places):
        shown = (lower <= places) & (places <= upper)
        ax.vlines(places[shown], 0, masses[shown], **line_style(number))
        text = None if continuous else label
        ax.plot(places[shown], masses[shown], label=text, **marker_style(number))
    ax.update_datalim([(lower, 0), (upper, 0)])
    ax.autoscale_view()
    kinds = ["density $P(x)$"] * bool(continuous) + ["mass of atoms"] * bool(len(places))
    ax.set(xlabel="$x$", ylabel=", and ".join(kinds))
    return legend(ax)


def _limits(limits: Limits) -> Limits:
    if limits is None:
        return None
    ends = read(limits, "limits", REAL, [])
    if np.shape(ends) != (2,) or not ends[0] < ends[1]:
        raise InvalidInput(f"limits must be (lower, upper) with lower < upper, not {limits!r}.")
    return float(ends[0]), float(ends[1])
