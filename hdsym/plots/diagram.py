"""The branches that `follow` finds."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from hdsym.equations.diagram import Diagram
from hdsym.errors import InvalidInput
from hdsym.plots.common import axes, legend, marker_style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_HEADROOM = 3  # times its usual size is as far as a branch to infinity is shown
_LEVELS = 21  # values of the parameter at which that usual size is read
_OFF_ROUND = 1 / 97  # of the span: moves them off round numbers, where a pole is likely


def plot_diagram(
    diagram: Diagram, unknown: str | sp.Symbol | None = None, ax: Axes | None = None
) -> Axes:
    """Stable parts are solid, unstable ones dashed, and the special points are marked."""
    across, up = diagram.parameter, diagram.unknowns[0] if unknown is None else str(unknown)
    if up not in diagram.unknowns:
        raise InvalidInput(f"{up} is none of the unknowns {', '.join(diagram.unknowns)}.")
    ax = axes(ax)
    for number, picks in enumerate(diagram.preferred):
        label = None if number else "preferred"
        ax.plot(picks[across], picks[up], color="0.8", linewidth=6, label=label)
    labels = {True: "stable", False: "unstable"}
    for branch in diagram.branches:
        if branch.stable is None:
            ax.plot(branch[across], branch[up], color="black")
            continue
        steps = branch.stable[:-1] | branch.stable[1:]
        for kind, dashes in (True, "-"), (False, "--"):
            shown = np.append(steps == kind, False) | np.append(False, steps == kind)
            if shown.any():
                heights = np.where(shown, branch[up], np.nan)
                ax.plot(
                    branch[across], heights, dashes, color="black", label=labels.pop(kind, None)
                )
    marks = {
        "fold": diagram.folds,
        "bifurcation": diagram.bifurcations,
        "crossing": diagram.crossings,
    }
    usual = [float(point[up]) for points in marks.values() for point in points]
    for number, (label, points) in enumerate(marks.items(), 1):
        if points:
            places = ([float(point[name]) for point in points] for name in (across, up))
            style: dict[str, Any] = marker_style(number) | {"markersize": 6}
            ax.plot(*places, label=label, **style)
    for level in np.linspace(*diagram.span, _LEVELS)[1:-1] + np.ptp(diagram.span) * _OFF_ROUND:
        for branch in diagram.branches:
            usual += list(branch[up][:-1][np.diff(branch[across] > level)])
    if reach := _HEADROOM * np.abs(usual).max(initial=0):
        low, high = ax.dataLim.intervaly
        if max(-low, high) > reach:
            low, high = max(low, -reach), min(high, reach)
            ax.set_ylim(low - (high - low) / 20, high + (high - low) / 20)
    names = (f"${sp.latex(sp.Symbol(name))}$" for name in (across, up))
    ax.set(xlim=diagram.span, xlabel=next(names), ylabel=next(names))
    return legend(ax)
