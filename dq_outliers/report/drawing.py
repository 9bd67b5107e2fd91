"""Draws the chart data that a run record holds."""

from __future__ import annotations

import datetime as dt
import io
import re
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, MaxNLocator

from dq_outliers import wording
from dq_outliers.numerics.arrays import Floats

Chart = dict[str, Any]

# Pages swap these for their theme's colours. Shape and line style tell things apart as well.
_COLOURS = {"text": "#3b4351", "line": "#c3c9d3", "data": "#4f7fbf", "bad": "#c9352b"}
_TEXT, _LINE, _DATA, _BAD = _COLOURS.values()
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "dq-outliers",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "font.family": "sans-serif",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _LINE,
    "axes.titley": 1.0,  # or every axes is measured to place a title that it does not have
    "legend.frameon": False,
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], _TEXT),
}
_drawing = threading.RLock()  # matplotlib's settings are global
_FAR = 1e150


@contextmanager
def _styled() -> Iterator[None]:
    with (
        _drawing,
        matplotlib.rc_context(_STYLE),
        warnings.catch_warnings(),
        np.errstate(all="ignore"),
    ):
        warnings.simplefilter(
            "ignore"
        )  # of glyphs that the browser has and matplotlib's font lacks
        yield


def chart_figure(chart: Chart) -> Figure:
    with _styled():
        has_steps, listed = "steps" in chart, chart["kind"] in ("gaps", "bars")
        height = 4.3 if has_steps else 0.9 + 0.24 * len(chart["names"]) if listed else 2.6
        figure = Figure(figsize=(5.2, height))
        left, bottom = 0.28 if listed else 0.16, 0.56 if has_steps else 0.46 / height
        axes = figure.add_axes((left, bottom, 0.97 - left, 1 - bottom - 0.3 / height))
        _DRAWERS[chart["kind"]](axes, chart)
        if has_steps:
            _steps(figure.add_axes((left, 0.11, 0.97 - left, 0.26)), chart["steps"])
        return figure


class ProfilePlot:
    """A histogram, a box plot and a normal probability plot. Redrawing one is cheaper than making many."""

    def __init__(self) -> None:
        with _styled():
            self._figure = Figure(figsize=(6.4, 2.0))
            self._spread = self._figure.add_axes(
                (0.03, 0.14, 0.52, 0.73), yticks=[], ylim=(-0.3, 1.05)
            )
            self._normal = self._figure.add_axes((0.71, 0.14, 0.27, 0.73), xticks=[-2, 0, 2])
            self._spread.spines["left"].set_visible(False)
            self._bars = self._spread.stairs([1], [0, 1], fill=True, color=_DATA)
            (self._box,) = self._spread.plot([], color=_TEXT, linewidth=1)
            (self._points,) = self._normal.plot([], ".", color=_DATA, markersize=4)
            (self._line,) = self._normal.plot([], "--", color=_TEXT, linewidth=0.8)
            self._title = _caption(self._spread, "")
            _caption(self._normal, "Normal probability plot")

    def of(self, profile: dict[str, Any]) -> Figure:
        plots, axis = profile["plots"], {"kind": profile["kind"], "name": ""}
        edges, (scores, values) = _numbers(plots["edges"]), map(_numbers, plots["normal"])
        low, first, median, third, high = _numbers(plots["box"])
        across = [
            low,
            first,
            first,
            third,
            third,
            high,
            np.nan,
            third,
            third,
            first,
            first,
            np.nan,
            median,
            median,
        ]
        up = np.array([0, 0, 1, 1, 0, 0, 0, 0, -1, -1, 0, 0, -1, 1]) * 0.07 - 0.16
        sides = zip(plots["beyond"], ("below", "above"), strict=True)
        far = ", ".join(f"{count:,} far {side}" for count, side in sides if count)
        with _styled():
            self._bars.set_data(_numbers(plots["counts"]) / max(plots["counts"]), edges)
            self._box.set_data(across, up)
            self._title.set_text("Histogram and box plot" + f" ({far})" * bool(far))
            self._spread.set_xlim(_readable(edges, edges))
            self._points.set_data(scores, values)
            self._line.set_data(
                [-5, 5], (first + third) / 2 + np.array([-5, 5]) * (third - first) / 1.349
            )
            near = values[np.abs(values - median) < 2 * np.ptp(edges)]
            self._normal.set(
                xlim=_readable(scores, np.array([-2.2, 2.2])), ylim=_readable(edges, near)
            )
            _label(self._spread.xaxis, axis, 4)
            _label(self._normal.yaxis, axis, 3)
        return self._figure


def as_svg(figure: Figure, themed: bool = True) -> str:
    text = io.StringIO()
    with _styled():
        figure.savefig(
            text,
            format="svg",
            transparent=True,
            metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]),
        )
    svg = text.getvalue()
    svg = svg[svg.index("<svg") :]

    def tag(match: re.Match[str]) -> str:
        """Only within tags, so that labels stay as they are."""
        shorter = re.sub(r"(\.\d\d)\d+", r"\1", " ".join(match[0].split()))
        shorter = re.sub(r"(font-family: |px )'DejaVu[^;\"]*", r"\1sans-serif", shorter)
        if not themed:
            return shorter
        for name, colour in _COLOURS.items():
            shorter = shorter.replace(colour, f"var(--chart-{name})")
        return re.sub(r' xmlns(:xlink)?="[^"]*"|(?<=<g) id="[^"]*"', "", shorter)

    svg = re.sub(r"<defs>\s*<style.*?</defs>", "", svg, count=1, flags=re.DOTALL)
    svg = re.sub(r">\s+<", "><", re.sub(r"<[^>]*>", tag, svg))
    # Every marker repeats its style, which one group around them can hold instead.
    markers = r'<use [^>]*?( style="[^"]*")/>(?:<use [^>]*?\1/>)+'
    return re.sub(markers, lambda run: f"<g{run[1]}>{run[0].replace(run[1], '')}</g>", svg)


def chart_svg(chart: Chart, themed: bool = True) -> str:
    return as_svg(chart_figure(chart), themed)


def _numbers(values: Sequence[Any]) -> Floats:
    return np.asarray(np.clip(np.array(values, float), -_FAR, _FAR))


def _short(name: str, most: int = 32) -> str:
    name = wording.printable(name).replace("`", "")
    return name if len(name) <= most else name[: most - 1] + "\u2026"


def _caption(axes: Axes, text: str) -> Text:
    return axes.text(
        0, 1.04, text, transform=axes.transAxes
    )  # cheaper than a title, which is laid out


def _label(axis: Any, about: dict[str, str], ticks: int = 5) -> None:
    low, high = axis.get_view_interval()

    def tick(value: float, _: Any) -> str:
        if about["kind"] == "date" and -6e10 < value < 2.5e11:
            moment = dt.datetime(1970, 1, 1) + dt.timedelta(seconds=value)
            return f"{moment:%Y-%m-%d}" if high - low > 4e5 else f"{moment:%m-%d %H:%M}"
        digits = wording.digits_for(float(low), float(high))
        if abs(value) >= 1e6 and digits <= 4:
            return f"{value / 1e6:g}M" if abs(value) < 1e9 else f"{value:.{digits}g}"
        return wording.number(0.0 if abs(value) < 1e-9 * (high - low) else value, digits) + " s" * (
            about["kind"] == "duration"
        )

    axis.set_major_locator(
        MaxNLocator(3 if about["kind"] == "date" else ticks, steps=[1, 2, 5, 10])
    )
    axis.set_major_formatter(FuncFormatter(tick))
    axis.set_label_text(_short(about["name"]))


def _readable(bulk: Floats, far: Floats) -> tuple[float, float]:
    """Limits that show the far values too, unless they would flatten the bulk."""
    bulk = (
        bulk[np.isfinite(bulk)] if np.isfinite(bulk).any() else np.append(far[np.isfinite(far)], 0)
    )
    width = np.ptp(bulk) or abs(bulk[0]) or 1.0
    near = far[(far > bulk.min() - 12 * width) & (far < bulk.max() + 12 * width)]
    low, high = min([bulk.min(), *near]), max([bulk.max(), *near])
    margin = 0.08 * (high - low or width)
    return float(low - margin), float(high + margin)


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
    fences = _numbers(chart.get("fences") or [])
    for at, fence in enumerate(fences[np.isfinite(fences)]):
        axes.axhline(fence, color=_BAD, linestyle="--", linewidth=1, label=None if at else "fence")
    if chart.get("title"):
        _caption(axes, _short(chart["title"]))
    return fences


def _series(axes: Axes, chart: Chart) -> None:
    (x, y), (bad_x, bad_y) = (map(_numbers, chart[part]) for part in ("points", "flagged"))
    fences, fine = _fences(axes, chart), ~(np.isin(x, bad_x) & np.isin(y, bad_y))
    middle = np.nanquantile(y[fine], [0.02, 0.98]) if np.isfinite(y[fine]).any() else y
    low, high = _readable(middle, np.concatenate([y, bad_y, fences]))
    axes.plot(x[fine], y[fine], ".", color=_DATA, markersize=3.5, alpha=0.7)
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
                color=_BAD,
                markersize=5,
                label=label,
            )
    across = _readable(x, bad_x)
    if chart.get("outline"):
        axes.plot(*map(_numbers, chart["outline"]), "--", color=_TEXT, linewidth=1, label="usual")
    axes.set(xlim=across, ylim=(low, high))
    _label(axes.xaxis, chart["x"])
    _label(axes.yaxis, chart["y"])
    _legend(axes)


def _quantiles(axes: Axes, chart: Chart) -> None:
    places, batch = np.arange(len(chart["shares"])), _numbers(chart["batch"])
    reference = _numbers(chart["reference"] or [])
    if len(reference):
        axes.plot(
            places, reference, "o--", color=_DATA, markerfacecolor="none", label="good batches"
        )
    axes.plot(
        places,
        batch,
        "s-",
        color=_BAD if len(reference) else _DATA,
        markersize=4,
        label="this batch",
    )
    everything = np.concatenate([batch, reference, _fences(axes, chart)])
    axes.set_ylim(_readable(np.concatenate([batch[2:-2], reference[2:-2]]), everything))
    axes.set_xticks(
        places, ["min", *(f"{100 * share:g}%" for share in chart["shares"][1:-1]), "max"]
    )
    axes.set_xlabel("quantile")
    _label(axes.yaxis, chart["y"])
    _legend(axes)


def _gaps(axes: Axes, chart: Chart) -> None:
    shares, (first, last) = _numbers(chart["shares"]), chart["ends"]
    shades = LinearSegmentedColormap.from_list("gaps", ["#8a93a322", _BAD])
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
    _caption(axes, "Missing cells: the stronger the shade, the more")
    _label(axes.xaxis, chart["x"])


def _bars(axes: Axes, chart: Chart) -> None:
    places = range(len(chart["names"]))
    axes.barh(places, np.nan_to_num(_numbers(chart["heights"])), color=_DATA, height=0.6)
    axes.set_yticks(places, [_short(name, 20) for name in chart["names"]])
    axes.invert_yaxis()
    if chart["limit"] is not None:
        axes.axvline(chart["limit"], color=_BAD, linestyle="--", linewidth=1)
    _label(axes.xaxis, {"kind": "number", "name": chart["measure"]})


def _steps(axes: Axes, steps: list[list[float]]) -> None:
    found, critical = _numbers(steps).T
    places = np.arange(1, len(steps) + 1)
    axes.plot(places, found, "o-", color=_DATA, markersize=4, label="statistic")
    axes.plot(places, critical, "--", color=_BAD, linewidth=1, label="critical value")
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
