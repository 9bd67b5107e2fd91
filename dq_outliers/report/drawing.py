"""Draws the chart of a finding, from the data that a run record holds."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from dq_outliers import wording
from dq_outliers.numerics.arrays import Floats
from dq_outliers.report.canvas import (
    BAD,
    DATA,
    TEXT,
    UNDRAWABLE,
    add_caption,
    as_svg,
    axis_limits,
    plottable,
    styled,
    tick_formatter,
    tick_locator,
)

Chart = dict[str, Any]
"""The data of one chart. Its `kind` says how it is drawn, and which other keys it has."""

# Sizes in inches. Larger charts show more detail, but no longer fit beside the table of rows.
_WIDTH, _HEIGHT, _HEIGHT_WITH_STEPS = 5.2, 2.6, 4.3
_LIST_BASE_HEIGHT, _LIST_ROW_HEIGHT = 0.9, 0.24
_BOTTOM_MARGIN, _TOP_MARGIN = 0.46, 0.3
# Positions as shares of the figure. The margins hold the labels, at the cost of the plot.
_LEFT, _LIST_LEFT, _RIGHT = 0.16, 0.28, 0.97
_BOTTOM_ABOVE_STEPS, _STEPS_BOTTOM, _STEPS_HEIGHT = 0.56, 0.11, 0.26
# The most characters in a label. Longer ones tell names apart, but run off the figure.
_TITLE_LENGTH, _BAR_LABEL_LENGTH, _ROW_LABEL_LENGTH, _CELL_LENGTH = 32, 20, 16, 12

_POINT_STYLE: dict[str, Any] = {"color": DATA, "markersize": 3.5, "alpha": 0.7}
_FLAGGED_STYLE: dict[str, Any] = {"color": BAD, "markersize": 5}
_LIMIT_STYLE: dict[str, Any] = {"color": BAD, "linestyle": "--", "linewidth": 1}
_LEGEND_STYLE: dict[str, Any] = {
    "loc": "lower right",
    "bbox_to_anchor": (1.02, 0.98),
    "ncols": 4,
    "handletextpad": 0.3,
    "columnspacing": 1,
    "handlelength": 1.5,
}
_LINE_MARKER_SIZE, _BAR_THICKNESS = 4, 0.6
_NONE_MISSING_COLOUR = "#8a93a322"

_MAX_TICK_INTERVALS = 5
"""More ticks are easier to read values from, until their labels overlap."""
_BULK_QUANTILES = [0.02, 0.98]
"""The part of a series that is always on the scale. A wider one lets a far value flatten it."""
_BULK_LEVELS = slice(2, -2)
"""The same for a chart of quantiles: all but the two outermost levels at each end."""
_OFF_SCALE_INSET = 0.03
"""How far inside the axes an off-scale marker sits, as a share of their height, to show whole."""


def chart_figure(chart: Chart) -> Figure:
    """Draw a chart as a matplotlib figure. An iterated test gets a second panel for its steps."""
    has_steps = "steps" in chart
    is_list = chart["kind"] in ("gaps", "bars")
    if has_steps:
        height = _HEIGHT_WITH_STEPS
    elif is_list:
        height = _LIST_BASE_HEIGHT + _LIST_ROW_HEIGHT * len(chart["names"])
    else:
        height = _HEIGHT
    left = _LIST_LEFT if is_list else _LEFT
    bottom = _BOTTOM_ABOVE_STEPS if has_steps else _BOTTOM_MARGIN / height
    with styled():
        figure = Figure(figsize=(_WIDTH, height))
        axes = figure.add_axes((left, bottom, _RIGHT - left, 1 - bottom - _TOP_MARGIN / height))
        _DRAWERS[chart["kind"]](axes, chart)
        if has_steps:
            lower_axes = figure.add_axes((left, _STEPS_BOTTOM, _RIGHT - left, _STEPS_HEIGHT))
            _draw_steps(lower_axes, chart["steps"])
    return figure


def chart_document(chart: Chart) -> str | None:
    """A chart as an SVG document for another's page, or None if it cannot be drawn."""
    try:
        return as_svg(chart_figure(chart), themed=False) if chart["kind"] in _DRAWERS else None
    except UNDRAWABLE:
        return None


def _shortened(name: str, max_length: int) -> str:
    name = wording.printable(name).replace("`", "")
    return name if len(name) <= max_length else name[: max_length - 1] + "\u2026"


def _label_axis(axis: Any, column: dict[str, str]) -> None:
    """Give an axis the `name` of a column, and ticks that suit its `kind`."""
    label = tick_formatter(column["kind"], *axis.get_view_interval())
    axis.set_major_locator(tick_locator(column["kind"], _MAX_TICK_INTERVALS))
    axis.set_major_formatter(FuncFormatter(lambda value, _: label(value)))
    axis.set_label_text(_shortened(column["name"], _TITLE_LENGTH))


def _add_legend(axes: Axes) -> None:
    handles, labels = axes.get_legend_handles_labels()
    if handles:  # matplotlib warns of an empty legend
        axes.legend(handles, labels, **_LEGEND_STYLE)


def _draw_fences(axes: Axes, chart: Chart) -> Floats:
    """Draw the chart's fences and title, if it has them, and give the fences."""
    fences = plottable(chart.get("fences") or [])
    for index, fence in enumerate(fences[np.isfinite(fences)]):
        axes.axhline(fence, label="fence" if index == 0 else None, **_LIMIT_STYLE)
    if chart.get("title"):
        add_caption(axes, _shortened(chart["title"], _TITLE_LENGTH))
    return fences


def _draw_series(axes: Axes, chart: Chart) -> None:
    """A scatter plot with the flagged points marked. Those off the scale sit at its edge."""
    x, y = map(plottable, chart["points"])
    flagged_x, flagged_y = map(plottable, chart["flagged"])
    fences = _draw_fences(axes, chart)
    is_normal = ~(np.isin(x, flagged_x) & np.isin(y, flagged_y))
    bulk = np.nanquantile(y[is_normal], _BULK_QUANTILES) if np.isfinite(y[is_normal]).any() else y
    low, high = axis_limits(bulk, np.concatenate([y, flagged_y, fences]))
    axes.plot(x[is_normal], y[is_normal], ".", **_POINT_STYLE)
    inset = _OFF_SCALE_INSET * (high - low)
    shown_y = np.clip(flagged_y, low + inset, high - inset)
    for marker, label, selected in (
        ("x", "flagged", (flagged_y >= low) & (flagged_y <= high)),
        ("^", "off the scale", flagged_y > high),
        ("v", "off the scale", flagged_y < low),
    ):
        if selected.any():
            axes.plot(flagged_x[selected], shown_y[selected], marker, label=label, **_FLAGGED_STYLE)
    if chart.get("outline"):
        axes.plot(*map(plottable, chart["outline"]), "--", color=TEXT, linewidth=1, label="usual")
    axes.set(xlim=axis_limits(x, flagged_x), ylim=(low, high))
    _label_axis(axes.xaxis, chart["x"])
    _label_axis(axes.yaxis, chart["y"])
    _add_legend(axes)


def _draw_quantiles(axes: Axes, chart: Chart) -> None:
    """The quantiles of this batch, beside those of the good batches if they are known."""
    levels = chart["shares"]
    positions = np.arange(len(levels))
    batch, reference = plottable(chart["batch"]), plottable(chart["reference"] or [])
    if len(reference):
        axes.plot(
            positions, reference, "o--", color=DATA, markerfacecolor="none", label="good batches"
        )
    colour = BAD if len(reference) else DATA
    axes.plot(
        positions, batch, "s-", color=colour, markersize=_LINE_MARKER_SIZE, label="this batch"
    )
    fences = _draw_fences(axes, chart)
    bulk = np.concatenate([batch[_BULK_LEVELS], reference[_BULK_LEVELS]])
    axes.set_ylim(axis_limits(bulk, np.concatenate([batch, reference, fences])))
    axes.set_xticks(positions, ["min", *(f"{100 * level:g}%" for level in levels[1:-1]), "max"])
    axes.set_xlabel("quantile")
    _label_axis(axes.yaxis, chart["y"])
    _add_legend(axes)


def _draw_missing_values(axes: Axes, chart: Chart) -> None:
    """A heat map of the share of missing values, with a strip for each column."""
    shares = plottable(chart["shares"])
    first, last = chart["ends"]
    axes.imshow(
        np.sqrt(shares),  # so that small shares are visible
        cmap=LinearSegmentedColormap.from_list("missing", [_NONE_MISSING_COLOUR, BAD]),
        vmin=0,
        vmax=1,
        aspect="auto",
        interpolation="none",
        extent=(first, last + 1, len(shares) - 0.5, -0.5),
    )
    labels = [_shortened(name, _ROW_LABEL_LENGTH) for name in chart["names"]]
    axes.set_yticks(range(len(shares)), labels)
    add_caption(axes, "Missing cells: the stronger the shade, the more")
    _label_axis(axes.xaxis, chart["x"])


def _draw_bars(axes: Axes, chart: Chart) -> None:
    """A horizontal bar for each name, and the limit that they are held to."""
    positions = range(len(chart["names"]))
    lengths = np.nan_to_num(plottable(chart["heights"]))
    axes.barh(positions, lengths, color=DATA, height=_BAR_THICKNESS)
    axes.set_yticks(positions, [_shortened(name, _BAR_LABEL_LENGTH) for name in chart["names"]])
    axes.invert_yaxis()
    if chart["limit"] is not None:
        axes.axvline(chart["limit"], **_LIMIT_STYLE)
    _label_axis(axes.xaxis, {"kind": "number", "name": chart["measure"]})


def _draw_steps(axes: Axes, steps: list[list[float]]) -> None:
    """The statistic and the critical value at each step of an iterated test."""
    statistics, critical_values = plottable(steps).T
    numbers = np.arange(1, len(steps) + 1)
    axes.plot(
        numbers, statistics, "o-", color=DATA, markersize=_LINE_MARKER_SIZE, label="statistic"
    )
    axes.plot(numbers, critical_values, label="critical value", **_LIMIT_STYLE)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_xlabel("step of the test")
    _add_legend(axes)


def _draw_realigned(axes: Axes, chart: Chart) -> None:
    """A table of misaligned rows, each as it was found and as it would be realigned."""
    cells, labels = [], []
    for row in chart["rows"]:
        labels += [_shortened(row["row"], _CELL_LENGTH), "realigned"]
        for form in ("found", "realigned"):
            cells.append([_shortened(cell, _CELL_LENGTH) for cell in row[form]])
    names = [_shortened(name, _CELL_LENGTH) for name in chart["names"]]
    axes.table(cells, rowLabels=labels, colLabels=names, loc="center")
    axes.set_axis_off()


_DRAWERS: dict[str, Callable[[Axes, Chart], None]] = {
    "series": _draw_series,
    "quantiles": _draw_quantiles,
    "gaps": _draw_missing_values,
    "bars": _draw_bars,
    "realigned": _draw_realigned,
}
