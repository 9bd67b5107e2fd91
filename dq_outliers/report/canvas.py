"""What all plots share: the style, the limits and labels of axes, and compact SVG output."""

from __future__ import annotations

import datetime as dt
import io
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG, RendererSVG
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from dq_outliers import wording
from dq_outliers.numerics.arrays import Floats

# Pages swap these for their theme's colours. Shape and line style tell things apart as well.
_COLOURS = {"text": "#3b4351", "line": "#c3c9d3", "data": "#4f7fbf", "bad": "#c9352b"}
TEXT, LINE, DATA, BAD = _COLOURS.values()
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "dq-outliers",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "font.family": "sans-serif",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": LINE,
    "axes.titley": 1.0,  # or every axes is measured to place a title that it does not have
    "legend.frameon": False,
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], TEXT),
}
_DOCUMENT_MARGIN = 0.15
"""Inches around a chart that stands by itself, since the browser's font may be wider than ours."""
UNDRAWABLE = (ValueError, OverflowError, ZeroDivisionError)
"""What matplotlib raises for values that no axis can hold."""
_STYLE_LOCK = threading.RLock()
"""matplotlib keeps its settings for the whole process, so one thread at a time applies ours."""

_POINTS_PER_INCH = 72
_STAND_IN_GLYPH = "\u2014"
"""Measured in place of a character that the font lacks. It is one em wide, as CJK characters are."""
_MAX_MAGNITUDE = 1e150
"""Values are clipped to this, so that matplotlib can multiply two of them without overflow."""
_CAPTION_HEIGHT = 1.04
"""Where a caption stands, as a share of the height of its axes."""
_MAX_DATE_INTERVALS = 3
"""Dates have long labels, so more ticks than this would overlap."""
_DATE_SECONDS = (-6e10, 2.5e11)
"""The seconds since 1970 that are safely within the years 1 to 9999, which `datetime` holds."""
_MAX_SECONDS_WITH_TIME = 4e5
"""An axis up to this long, under five days, shows times, since its ticks may share a date."""
_MAX_ABBREVIATED_DIGITS = 4
"""Millions are written as 1.5M unless ticks need more digits than this to differ."""
_ZERO_TOLERANCE = 1e-9
"""A tick closer to zero than this share of the axis is zero with a rounding error."""
_MAX_BULK_WIDTHS = 12
"""How many widths of the bulk an axis stretches to reach a far value.

More shows more outliers in place, but squeezes the other values into a line.
"""
_AXIS_MARGIN = 0.08
"""The free space at each end of an axis, as a share of the range shown."""


@contextmanager
def styled() -> Iterator[None]:
    """Apply our matplotlib style within a `with` block, and restore the user's after it."""
    with _STYLE_LOCK, matplotlib.rc_context(_STYLE), np.errstate(all="ignore"):
        yield


class _BrowserTextRenderer(RendererSVG):
    """Writes SVG without warning of characters that matplotlib's font lacks.

    The text is drawn by the browser, in its own fonts. matplotlib only measures it.
    """

    def get_text_width_height_descent(
        self, s: str, prop: FontProperties, ismath: Any
    ) -> tuple[float, float, float]:
        """Measure the text, with a stand-in for each missing glyph."""
        if not (s.isascii() and s.isprintable()):
            font = get_font(findfont(prop))
            s = "".join(char if font.get_char_index(ord(char)) else _STAND_IN_GLYPH for char in s)
        size = super().get_text_width_height_descent(s, prop, ismath)  # type: ignore[no-untyped-call]
        return cast(tuple[float, float, float], size)


class _BrowserTextCanvas(FigureCanvasSVG):
    """Makes `savefig` use `_BrowserTextRenderer`."""

    def print_svg(self, filename: Any, **_: Any) -> None:
        """Write the figure to an open text stream, with no metadata."""
        image_dpi, self.figure.dpi = self.figure.dpi, _POINTS_PER_INCH  # `savefig` restores it
        width, height = self.figure.get_size_inches() * _POINTS_PER_INCH
        no_metadata = dict.fromkeys(["Date", "Creator", "Format", "Type"])
        renderer = _BrowserTextRenderer(  # type: ignore[no-untyped-call]
            width, height, filename, image_dpi=image_dpi, metadata=no_metadata
        )
        self.figure.draw(renderer)
        renderer.finalize()  # type: ignore[no-untyped-call]


def as_svg(figure: Figure, *, themed: bool) -> str:
    """Render a figure as compact SVG.

    A `themed` picture is for use within our pages, and takes its colours from their style sheet.
    Any other is a document of its own, on white and with room for all its labels.
    """
    stream = io.StringIO()
    figure.set_canvas(_BrowserTextCanvas(figure))
    with styled():
        if themed:
            figure.savefig(stream, format="svg", transparent=True)
        else:
            figure.savefig(stream, format="svg", facecolor="white", bbox_inches=_extent(figure))
    svg = stream.getvalue()
    svg = svg[svg.index("<svg") :]
    svg = re.sub(r"<defs>\s*<style.*?</defs>", "", svg, count=1, flags=re.DOTALL)
    # Only tags are rewritten, so that labels stay as they are.
    svg = re.sub(r"<[^/][^>]*>", lambda tag: _compact_tag(tag[0], themed), svg)
    svg = re.sub(r">\s+<", "><", svg)
    # Every marker repeats its style, which one group around them can hold instead.
    markers = r'<use [^>]*?( style="[^"]*")/>(?:<use [^>]*?\1/>)+'
    return re.sub(markers, lambda run: f"<g{run[1]}>{run[0].replace(run[1], '')}</g>", svg)


def _extent(figure: Figure) -> Any:
    """The box around all that a figure holds, with a margin."""
    figure.set_dpi(_POINTS_PER_INCH)
    renderer = _BrowserTextRenderer(*figure.bbox.size, io.StringIO())  # type: ignore[no-untyped-call]
    return figure.get_tightbbox(renderer).padded(_DOCUMENT_MARGIN)


def _compact_tag(tag: str, themed: bool) -> str:
    """Cut an opening tag's numbers to two decimals, and drop what the browser does not need."""
    tag = re.sub(r"(?<=\.\d\d)\d+", "", " ".join(tag.split()))
    tag = re.sub(r"'DejaVu[^;\"]*", "sans-serif", tag)
    if not themed:
        return tag
    for name, colour in _COLOURS.items():
        tag = tag.replace(colour, f"var(--chart-{name})")
    return re.sub(r' xmlns(:xlink)?="[^"]*"|(?<=<g) id="[^"]*"', "", tag)


def plottable(values: Sequence[Any]) -> Floats:
    """The values as floats that matplotlib can handle: None is NaN, and huge values are clipped."""
    return np.asarray(np.clip(np.array(values, float), -_MAX_MAGNITUDE, _MAX_MAGNITUDE))


def add_caption(axes: Axes, text: str) -> Text:
    """Write text above the axes, at the left. It is cheaper than a title, which is laid out."""
    return axes.text(0, _CAPTION_HEIGHT, text, transform=axes.transAxes)


def tick_locator(kind: str, max_intervals: int) -> MaxNLocator:
    """A locator that puts ticks at round values, for a column of this `kind`."""
    intervals = _MAX_DATE_INTERVALS if kind == "date" else max_intervals
    return MaxNLocator(intervals, steps=[1, 2, 5, 10])


def tick_formatter(kind: str, low: float, high: float) -> Callable[[float], str]:
    """A function that labels the ticks of an axis from `low` to `high`, for a column of this `kind`."""
    digits = wording.digits_for(float(low), float(high))
    earliest, latest = _DATE_SECONDS

    def label(value: float) -> str:
        if kind == "date" and earliest < value < latest:
            moment = dt.datetime(1970, 1, 1) + dt.timedelta(seconds=value)
            if high - low > _MAX_SECONDS_WITH_TIME:
                return f"{moment:%Y-%m-%d}"
            return f"{moment:%m-%d %H:%M}"
        if abs(value) >= 1e6 and digits <= _MAX_ABBREVIATED_DIGITS:
            return f"{value / 1e6:g}M" if abs(value) < 1e9 else f"{value:.{digits}g}"
        if abs(value) < _ZERO_TOLERANCE * (high - low):
            value = 0.0
        number = wording.number(value, digits)
        return f"{number} s" if kind == "duration" else number

    return label


def axis_limits(bulk: Floats, far: Floats) -> tuple[float, float]:
    """Limits that hold all of `bulk`, and those values of `far` that would not flatten it."""
    bulk = bulk[np.isfinite(bulk)]
    if not len(bulk):
        bulk = np.append(far[np.isfinite(far)], 0)
    width = np.ptp(bulk) or abs(bulk[0]) or 1.0
    reach = _MAX_BULK_WIDTHS * width
    near = far[(far > bulk.min() - reach) & (far < bulk.max() + reach)]
    low, high = min([bulk.min(), *near]), max([bulk.max(), *near])
    margin = _AXIS_MARGIN * (high - low or width)
    return float(low - margin), float(high + margin)
