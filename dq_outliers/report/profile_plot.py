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
    add_caption,
    axis_limits,
    plottable,
    styled,
    tick_formatter,
    tick_locator,
)

# The figure in inches, and its two panels as left, bottom, width and height in shares of it.
_FIGURE_SIZE = (6.4, 2.0)
_HISTOGRAM_PANEL, _PROBABILITY_PANEL = (0.03, 0.14, 0.52, 0.73), (0.71, 0.14, 0.27, 0.73)
# The bars are scaled to run from 0 to 1, and the box plot lies below them.
_HISTOGRAM_LIMITS, _BOX_CENTRE, _BOX_HALF_HEIGHT = (-0.3, 1.05), -0.16, 0.07
# Ticks and their labels, as shares of a panel. More intervals would make the labels overlap.
_TICK_LENGTH, _X_LABEL_OFFSET, _Y_LABEL_OFFSET = 0.03, 0.06, 0.055
_X_INTERVALS, _Y_INTERVALS = 4, 3
# Widths of lines, in points.
_THIN_LINE, _DOT_SIZE = 0.8, 3

_BOX_STATISTICS = [0, 1, 1, 3, 3, 4, 5, 3, 3, 1, 1, 5, 2, 2]
"""For each corner of a box plot's outline, which of its five numbers it has. 5 lifts the pen."""
_BOX_SIDES = np.array([0, 0, 1, 1, 0, 0, 0, 0, -1, -1, 0, 0, -1, 1])
"""For each corner, whether it is at the top, in the middle or at the bottom."""
_DOT_STROKE = [0, 0.003, np.nan]
"""A stroke this short with round ends is a dot, and takes far less SVG than a marker."""
_NORMAL_IQR = 1.349
"""The interquartile range of the standard normal distribution."""
_REFERENCE_LINE_SCORES = np.array([-5, 5])
"""The normal scores at the ends of the reference line, which lie outside the panel."""
_MIN_SCORE_RANGE = np.array([-2.2, 2.2])
"""The normal scores that are always shown, so that small samples get the same ticks."""
_MAX_HISTOGRAM_WIDTHS = 2
"""How far from the median the probability plot reaches, in widths of the histogram.

More shows more of the tails, but flattens the middle.
"""


class _LightAxis:
    """An axis made of one line and its labels. matplotlib's own takes most of a plot's time."""

    def __init__(self, axes: Axes, *, vertical: bool) -> None:
        self._axes, self._vertical = axes, vertical
        self._intervals = _Y_INTERVALS if vertical else _X_INTERVALS
        placement: dict[str, Any] = {"transform": axes.transAxes, "clip_on": False}
        (self._line,) = axes.plot([], color=LINE, linewidth=_THIN_LINE, **placement)
        alignment: dict[str, Any] = (
            {"ha": "right", "va": "center"} if vertical else {"ha": "center", "va": "top"}
        )
        self._labels = [
            axes.text(0, 0, "", **placement, **alignment) for _ in range(self._intervals + 1)
        ]

    def set_limits(self, low: float, high: float, kind: str = "number") -> None:
        """Set the limits of the axes, and move the ticks and labels to suit them."""
        set_limits = self._axes.set_ylim if self._vertical else self._axes.set_xlim
        low, high = set_limits(low, high)
        candidates = tick_locator(kind, self._intervals).tick_values(low, high)
        ticks = [tick for tick in candidates if low <= tick <= high]
        format_tick = tick_formatter(kind, low, high)
        points = [(0.0, 0.0), (1.0, 0.0)]
        for label in self._labels:
            label.set_visible(False)
        for label, tick in zip(self._labels, ticks, strict=False):
            position = (tick - low) / (high - low)
            points += [(np.nan, np.nan), (position, 0), (position, -_TICK_LENGTH)]
            if self._vertical:
                label.set_position((-_Y_LABEL_OFFSET, position))
            else:
                label.set_position((position, -_X_LABEL_OFFSET))
            label.set_text(format_tick(tick))
            label.set_visible(True)
        along, across = np.transpose(points)
        self._line.set_data((across, along) if self._vertical else (along, across))


class ProfilePlot:
    """One figure that is redrawn for each column's profile, which is cheaper than making many."""

    def __init__(self) -> None:
        with styled():
            self._figure = Figure(figsize=_FIGURE_SIZE)
            histogram = self._figure.add_axes(_HISTOGRAM_PANEL, ylim=_HISTOGRAM_LIMITS)
            probability = self._figure.add_axes(_PROBABILITY_PANEL)
            for axes in (histogram, probability):
                axes.set_axis_off()
            self._bars = histogram.stairs([1], [0, 1], fill=True, color=DATA)
            (self._box,) = histogram.plot([], color=TEXT, linewidth=1)
            (self._dots,) = probability.plot(
                [], color=DATA, linewidth=_DOT_SIZE, solid_capstyle="round"
            )
            self._dots.set_snap(False)
            (self._reference_line,) = probability.plot([], "--", color=TEXT, linewidth=_THIN_LINE)
            self._caption = add_caption(histogram, "")
            add_caption(probability, "Normal probability plot")
            self._histogram_axis = _LightAxis(histogram, vertical=False)
            self._score_axis = _LightAxis(probability, vertical=False)
            self._value_axis = _LightAxis(probability, vertical=True)

    def of(self, profile: dict[str, Any]) -> Figure:
        """Draw a column's profile and give the figure, which the next call will overwrite."""
        with styled():
            self._draw_histogram(profile["plots"], profile["kind"])
            self._draw_probability_plot(profile["plots"], profile["kind"])
        return self._figure

    def _draw_histogram(self, plots: dict[str, Any], kind: str) -> None:
        edges, counts = plottable(plots["edges"]), plottable(plots["counts"])
        self._bars.set_data(counts / counts.max(), edges)
        box = plottable([*plots["box"], np.nan])
        self._box.set_data(box[_BOX_STATISTICS], _BOX_SIDES * _BOX_HALF_HEIGHT + _BOX_CENTRE)
        caption = "Histogram and box plot"
        sides = zip(plots["beyond"], ("below", "above"), strict=True)
        if off_scale := ", ".join(f"{count:,} far {side}" for count, side in sides if count):
            caption += f" ({off_scale})"
        self._caption.set_text(caption)
        self._histogram_axis.set_limits(*axis_limits(edges, edges), kind)

    def _draw_probability_plot(self, plots: dict[str, Any], kind: str) -> None:
        scores, values = map(plottable, plots["normal"])
        edges = plottable(plots["edges"])
        _, lower_quartile, median, upper_quartile, _ = plottable(plots["box"])
        self._dots.set_data(
            np.add.outer(scores, _DOT_STROKE).ravel(), values.repeat(len(_DOT_STROKE))
        )
        # The line of a normal distribution with the same quartiles.
        centre = (lower_quartile + upper_quartile) / 2
        scale = (upper_quartile - lower_quartile) / _NORMAL_IQR
        self._reference_line.set_data(
            _REFERENCE_LINE_SCORES, centre + _REFERENCE_LINE_SCORES * scale
        )
        self._score_axis.set_limits(*axis_limits(scores, _MIN_SCORE_RANGE))
        near = values[np.abs(values - median) < _MAX_HISTOGRAM_WIDTHS * np.ptp(edges)]
        self._value_axis.set_limits(*axis_limits(edges, near), kind)
