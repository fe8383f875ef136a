"""What all plots share: their axes, and styles that stay apart in greyscale."""

from typing import Any

from hdsym.checking.extras import pyplot

_COLOURS = ("#000000", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#7f7f7f", "#b8860b")
_DASHES = ("-", "--", "-.", ":", (0, (5, 1.5, 1, 1.5, 1, 1.5)), (0, (9, 2)))
_MARKERS = "os^Dv"


def axes(ax: Any = None) -> Any:
    """The axes given, or those of a new figure."""
    if ax is not None:
        return ax
    ax = pyplot().subplots(figsize=(5, 3.6), layout="constrained")[1]
    ax.ticklabel_format(scilimits=(-3, 4))  # longer labels run into each other
    return ax


def next_style(ax: Any) -> int:
    """The number of the next series on these axes, so that one plot can be laid over another."""
    ax.hdsym_series = getattr(ax, "hdsym_series", -1) + 1
    return ax.hdsym_series


def line_style(number: int) -> dict[str, Any]:
    """Keywords of `ax.plot` for the curve of a series."""
    return {"color": _COLOURS[number % len(_COLOURS)], "linestyle": _DASHES[number % len(_DASHES)]}


def marker_style(number: int) -> dict[str, Any]:
    """Keywords of `ax.plot` or `ax.errorbar` for the points of a series."""
    marker = _MARKERS[number % len(_MARKERS)]
    style = {"linestyle": "none", "marker": marker, "markersize": 4.5, "markerfacecolor": "white"}
    return line_style(number) | style


def legend(ax: Any) -> Any:
    """The axes, with a legend if anything on them has a label."""
    if ax.get_legend_handles_labels()[0]:
        ax.legend(frameon=False)
    return ax
