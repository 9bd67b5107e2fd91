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
    as_svg,
    caption,
    plottable,
    readable,
    styled,
    tick_locator,
    tick_text,
)

Chart = dict[str, Any]


def chart_figure(chart: Chart) -> Figure:
    with styled():
        has_steps, listed = "steps" in chart, chart["kind"] in ("gaps", "bars")
        height = 4.3 if has_steps else 0.9 + 0.24 * len(chart["names"]) if listed else 2.6
        figure = Figure(figsize=(5.2, height))
        left, bottom = 0.28 if listed else 0.16, 0.56 if has_steps else 0.46 / height
        axes = figure.add_axes((left, bottom, 0.97 - left, 1 - bottom - 0.3 / height))
        _DRAWERS[chart["kind"]](axes, chart)
        if has_steps:
            _steps(figure.add_axes((left, 0.11, 0.97 - left, 0.26)), chart["steps"])
        return figure


def chart_svg(chart: Chart, themed: bool = True) -> str:
    return as_svg(chart_figure(chart), themed)


def _short(name: str, most: int = 32) -> str:
    name = wording.printable(name).replace("`", "")
    return name if len(name) <= most else name[: most - 1] + "\u2026"


def _label(axis: Any, about: dict[str, str]) -> None:
    text = tick_text(about["kind"], *axis.get_view_interval())
    axis.set_major_locator(tick_locator(about["kind"], 5))
    axis.set_major_formatter(FuncFormatter(lambda value, _: text(value)))
    axis.set_label_text(_short(about["name"]))


def _legend(axes: Axes) -> None:
    axes.legend(
        loc="lower right",
        bbox_to_anchor=(1.02, 0.98),
        ncols=4,
        handletextpad=0.3,
        columnspacing=1,
        handlelength=1.5,
    )


def _fences(axes: Axes, chart: Chart) -> Floats:
    fences = plottable(chart.get("fences") or [])
    for at, fence in enumerate(fences[np.isfinite(fences)]):
        axes.axhline(fence, color=BAD, linestyle="--", linewidth=1, label=None if at else "fence")
    if chart.get("title"):
        caption(axes, _short(chart["title"]))
    return fences


def _series(axes: Axes, chart: Chart) -> None:
    (x, y), (bad_x, bad_y) = (map(plottable, chart[part]) for part in ("points", "flagged"))
    fences, fine = _fences(axes, chart), ~(np.isin(x, bad_x) & np.isin(y, bad_y))
    middle = np.nanquantile(y[fine], [0.02, 0.98]) if np.isfinite(y[fine]).any() else y
    low, high = readable(middle, np.concatenate([y, bad_y, fences]))
    axes.plot(x[fine], y[fine], ".", color=DATA, markersize=3.5, alpha=0.7)
    edge = 0.03 * (high - low)
    for marker, which in (
        ("x", (bad_y >= low) & (bad_y <= high)),
        ("^", bad_y > high),
        ("v", bad_y < low),
    ):
        if which.any():
            label = "flagged" if marker == "x" else "off the scale"
            axes.plot(
                bad_x[which],
                np.clip(bad_y[which], low + edge, high - edge),
                marker,
                color=BAD,
                markersize=5,
                label=label,
            )
    across = readable(x, bad_x)
    if chart.get("outline"):
        axes.plot(*map(plottable, chart["outline"]), "--", color=TEXT, linewidth=1, label="usual")
    axes.set(xlim=across, ylim=(low, high))
    _label(axes.xaxis, chart["x"])
    _label(axes.yaxis, chart["y"])
    _legend(axes)


def _quantiles(axes: Axes, chart: Chart) -> None:
    places, batch = np.arange(len(chart["shares"])), plottable(chart["batch"])
    reference = plottable(chart["reference"] or [])
    if len(reference):
        axes.plot(
            places, reference, "o--", color=DATA, markerfacecolor="none", label="good batches"
        )
    axes.plot(
        places,
        batch,
        "s-",
        color=BAD if len(reference) else DATA,
        markersize=4,
        label="this batch",
    )
    everything = np.concatenate([batch, reference, _fences(axes, chart)])
    axes.set_ylim(readable(np.concatenate([batch[2:-2], reference[2:-2]]), everything))
    axes.set_xticks(
        places, ["min", *(f"{100 * share:g}%" for share in chart["shares"][1:-1]), "max"]
    )
    axes.set_xlabel("quantile")
    _label(axes.yaxis, chart["y"])
    _legend(axes)


def _gaps(axes: Axes, chart: Chart) -> None:
    shares, (first, last) = plottable(chart["shares"]), chart["ends"]
    shades = LinearSegmentedColormap.from_list("gaps", ["#8a93a322", BAD])
    axes.imshow(
        np.sqrt(shares),
        cmap=shades,
        vmin=0,
        vmax=1,
        aspect="auto",
        interpolation="none",
        extent=(first, last + 1, len(shares) - 0.5, -0.5),
    )
    axes.set_yticks(
        range(len(shares)),
        [_short(name, 16) for name in chart["names"]],
    )
    caption(axes, "Missing cells: the stronger the shade, the more")
    _label(axes.xaxis, chart["x"])


def _bars(axes: Axes, chart: Chart) -> None:
    places = range(len(chart["names"]))
    axes.barh(places, np.nan_to_num(plottable(chart["heights"])), color=DATA, height=0.6)
    axes.set_yticks(places, [_short(name, 20) for name in chart["names"]])
    axes.invert_yaxis()
    if chart["limit"] is not None:
        axes.axvline(chart["limit"], color=BAD, linestyle="--", linewidth=1)
    _label(axes.xaxis, {"kind": "number", "name": chart["measure"]})


def _steps(axes: Axes, steps: list[list[float]]) -> None:
    found, critical = plottable(steps).T
    places = np.arange(1, len(steps) + 1)
    axes.plot(places, found, "o-", color=DATA, markersize=4, label="statistic")
    axes.plot(places, critical, "--", color=BAD, linewidth=1, label="critical value")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_xlabel("step of the test")
    _legend(axes)


def _realigned(axes: Axes, chart: Chart) -> None:
    cells = [
        [_short(cell, 12) for cell in row[form]]
        for row in chart["rows"]
        for form in ("found", "realigned")
    ]
    labels = [label for row in chart["rows"] for label in (_short(row["row"], 12), "realigned")]
    axes.table(
        cells,
        rowLabels=labels,
        colLabels=[_short(name, 12) for name in chart["names"]],
        loc="center",
    )
    axes.set_axis_off()


_DRAWERS: dict[str, Callable[[Axes, Chart], None]] = {
    "series": _series,
    "quantiles": _quantiles,
    "gaps": _gaps,
    "bars": _bars,
    "realigned": _realigned,
}
