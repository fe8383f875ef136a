"""What all plots share: their axes, and styles that stay apart in greyscale."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from hdsym.checking.extras import pyplot

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_INCHES = 5, 3.6  # about one column of a paper
# Black and grey, with colours that the colour-blind tell apart.
_COLOURS = ("#000000", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#7f7f7f", "#b8860b")
_DASHES = ("-", "--", "-.", ":", (0, (5, 1.5, 1, 1.5, 1, 1.5)), (0, (9, 2)))
_MARKERS = "os^Dv"


def axes(ax: Axes | None = None) -> Axes:
    """The axes given, or those of a new figure."""
    if ax is not None:
        return ax
    ax = pyplot().subplots(figsize=_INCHES, layout="constrained")[1]
    ax.ticklabel_format(scilimits=(-3, 4))  # longer labels run into each other
    return ax


def next_style(ax: Axes) -> int:
    """The number of the next series on these axes, so that one plot can be laid over another."""
    number = vars(ax)["hdsym_series"] = vars(ax).get("hdsym_series", -1) + 1
    return number


def line_style(number: int) -> dict[str, Any]:
    """Keywords of `ax.plot` for the curve of a series."""
    return {"color": _COLOURS[number % len(_COLOURS)], "linestyle": _DASHES[number % len(_DASHES)]}


def marker_style(number: int) -> dict[str, Any]:
    """Keywords of `ax.plot` or `ax.errorbar` for the points of a series."""
    marker = _MARKERS[number % len(_MARKERS)]
    style = {"linestyle": "none", "marker": marker, "markersize": 4.5, "markerfacecolor": "white"}
    return line_style(number) | style


def legend(ax: Axes) -> Axes:
    """The axes, with a legend if anything on them has a label."""
    if ax.get_legend_handles_labels()[0]:
        ax.legend(frameon=False)
    return ax
