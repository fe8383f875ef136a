"""The branches of the solutions of (30) over α."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from hdsym.errors import InvalidInput
from hdsym.models.regression.optimum.alpha_curve import is_varied
from hdsym.models.regression.optimum.choices import FixedPoints
from hdsym.models.regression.optimum.fixed_points import Equation
from hdsym.models.regression.problem import Problem
from hdsym.numeric.arithmetic import Arithmetic
from hdsym.numeric.kits import FLOATS
from hdsym.plots.common import axes, legend, marker_style
from hdsym.solvers import branches

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POINTS = 300  # enough for a smooth curve
_NEAR = 20  # folds within this factor of a single α are shown with it
_LOG_SCALE = 100  # errors that span more than this factor get a logarithmic axis
_DEEPEST = 1e-14  # of the largest error: a longer axis would flatten the curves


def plot_branches(points: FixedPoints, ax: Axes | None = None) -> Axes:
    """Stable branches are solid, unstable ones dashed, and the Bayes error is a broad grey line."""
    noise, signal = points.problem.noise, points.problem.signal
    if is_varied(noise) or is_varied(signal):
        raise InvalidInput(
            "The branches are drawn for one pair of laws. Let only alpha be an array."
        )
    given = np.asarray(points.problem.alpha, float)
    equation = Equation(Problem(alpha=given.max(), noise=noise, signal=signal), Arithmetic(FLOATS))
    floor = 0 if signal else 1
    with np.errstate(all="ignore"):
        shown = given[given > floor] - floor
        if shown.size == 1:  # take in the folds that lie near
            folds = _trace(
                equation, floor + shown[0] / _NEAR, floor + shown[0] * _NEAR
            ).folds.values()
            shown = np.append(shown, [math.exp(fold.value) - floor for fold in folds])
            shown = np.array([shown.min() / 2, shown.max() * 1.5])
        alphas = np.linspace(floor + shown.min(), floor + shown.max(), _POINTS)
        curve = _trace(equation, alphas[0], alphas[-1])
        t = np.union1d(np.linspace(curve.t[0], curve.t[-1], _POINTS), curve.t)
        at = equation.g(t)
    alpha, q_s, falling = np.exp(at.value), at.carried[0][0], np.diff(at.value) < 0
    bayes = Problem(alpha=alphas, noise=noise, signal=signal).fixed_points(errors="nan")
    ax = axes(ax)
    ax.plot(alphas, bayes.bayes.q_s, color="0.8", linewidth=6, label="Bayes")
    for kind, dashes, label in (falling, "-", "stable"), (~falling, "--", "unstable"):
        ends = np.append(kind, False) | np.append(False, kind)
        if (ends & (alpha >= alphas[0]) & (alpha <= alphas[-1])).any():
            ax.plot(alpha, np.where(ends, q_s, np.nan), dashes, color="black", label=label)
    exact = bayes.bound.q_d == 0
    ax.plot(alphas[exact], 0 * alphas[exact], color="black")
    if not given.ndim:
        ax.plot([given] * len(points), [float(p.q_s) for p in points], **marker_style(0))
    least, most = np.nanmin(bayes.bound.q_s), np.nanmax(bayes.amp.q_s)
    if not exact.any() and _LOG_SCALE * least < most:
        ax.set(yscale="log", ylim=(max(least, most * _DEEPEST) / 2, most * 2))
    elif most > 0:
        ax.set_ylim(-0.04 * most, 1.08 * most)
    ax.set(xlim=(alphas[0], alphas[-1]), xlabel=r"$\alpha$", ylabel="$q_s$")
    return legend(ax)


def _trace(equation: Equation, low: float, high: float) -> branches.Trace:
    levels = math.log(low), math.log(high)
    return equation.trace(branches.grid(*equation.span(*levels, 0)), levels)
