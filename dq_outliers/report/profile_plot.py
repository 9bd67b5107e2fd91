"""Draws a column's histogram, box plot and normal probability plot."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dq_outliers.report.canvas import (
    DATA,
    LINE,
    TEXT,
    caption,
    plottable,
    readable,
    styled,
    tick_locator,
    tick_text,
)

# The outline of a box plot: which of its five numbers each corner has, and how high it is.
_BOX_NUMBERS = [0, 1, 1, 3, 3, 4, 5, 3, 3, 1, 1, 5, 2, 2]
_BOX_HEIGHTS = np.array([0, 0, 1, 1, 0, 0, 0, 0, -1, -1, 0, 0, -1, 1]) * 0.07 - 0.16


class _Ruler:
    """An axis made of one line and its labels. matplotlib's own takes most of a plot's time."""

    def __init__(self, axes: Axes, upright: bool, ticks: int) -> None:
        self._axes, self._upright, self._ticks = axes, upright, ticks
        place: dict[str, Any] = {"transform": axes.transAxes, "clip_on": False}
        (self._line,) = axes.plot([], color=LINE, linewidth=0.8, **place)
        align: dict[str, Any] = (
            {"ha": "right", "va": "center"} if upright else {"ha": "center", "va": "top"}
        )
        self._labels = [axes.text(0, 0, "", **place, **align) for _ in range(ticks + 1)]

    def show(self, low: float, high: float, kind: str = "number") -> None:
        low, high = (self._axes.set_ylim if self._upright else self._axes.set_xlim)(low, high)
        ticks = [
            t for t in tick_locator(kind, self._ticks).tick_values(low, high) if low <= t <= high
        ]
        text, points = tick_text(kind, low, high), [(0.0, 0.0), (1.0, 0.0)]
        for label in self._labels:
            label.set_visible(False)
        for label, tick in zip(self._labels, ticks, strict=False):
            along = (tick - low) / (high - low)
            points += [(np.nan, np.nan), (along, 0), (along, -0.03)]
            label.set_position((-0.055, along) if self._upright else (along, -0.06))
            label.set_text(text(tick))
            label.set_visible(True)
        self._line.set_data(np.transpose(points)[:: -1 if self._upright else 1])


class ProfilePlot:
    """Redrawing one figure is cheaper than making many."""

    def __init__(self) -> None:
        with styled():
            self._figure = Figure(figsize=(6.4, 2.0))
            spread = self._figure.add_axes((0.03, 0.14, 0.52, 0.73), ylim=(-0.3, 1.05))
            normal = self._figure.add_axes((0.71, 0.14, 0.27, 0.73))
            for axes in (spread, normal):
                axes.set_axis_off()
            self._bars = spread.stairs([1], [0, 1], fill=True, color=DATA)
            (self._box,) = spread.plot([], color=TEXT, linewidth=1)
            # Strokes of no length with round ends are dots, and far shorter in SVG than markers.
            (self._dots,) = normal.plot([], color=DATA, linewidth=3, solid_capstyle="round")
            self._dots.set_snap(False)
            (self._line,) = normal.plot([], "--", color=TEXT, linewidth=0.8)
            self._title = caption(spread, "")
            caption(normal, "Normal probability plot")
            self._across = _Ruler(spread, False, 4)
            self._scores, self._values = _Ruler(normal, False, 4), _Ruler(normal, True, 3)

    def of(self, profile: dict[str, Any]) -> Figure:
        plots = profile["plots"]
        edges, (scores, values) = plottable(plots["edges"]), map(plottable, plots["normal"])
        box, counts = plottable([*plots["box"], np.nan]), plottable(plots["counts"])
        first, median, third = box[1:4]
        sides = zip(plots["beyond"], ("below", "above"), strict=True)
        far = ", ".join(f"{count:,} far {side}" for count, side in sides if count)
        with styled():
            self._bars.set_data(counts / counts.max(), edges)
            self._box.set_data(box[_BOX_NUMBERS], _BOX_HEIGHTS)
            self._title.set_text(
                f"Histogram and box plot ({far})" if far else "Histogram and box plot"
            )
            self._across.show(*readable(edges, edges), profile["kind"])
            self._dots.set_data(np.add.outer(scores, [0, 0.003, np.nan]).ravel(), values.repeat(3))
            ends = np.array([-5, 5])
            self._line.set_data(ends, (first + third) / 2 + ends * (third - first) / 1.349)
            self._scores.show(*readable(scores, np.array([-2.2, 2.2])))
            near = values[np.abs(values - median) < 2 * np.ptp(edges)]
            self._values.show(*readable(edges, near), profile["kind"])
        return self._figure
