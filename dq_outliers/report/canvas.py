"""What all plots share: the style, readable axes, and compact SVG."""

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
from matplotlib.figure import Figure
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
_drawing = threading.RLock()  # matplotlib's settings are global
_FAR = 1e150


@contextmanager
def styled() -> Iterator[None]:
    with (
        _drawing,
        matplotlib.rc_context(_STYLE),
        warnings.catch_warnings(),
        np.errstate(all="ignore"),
    ):
        # Of glyphs that the browser has and matplotlib's font lacks.
        warnings.simplefilter("ignore")
        yield


def as_svg(figure: Figure, themed: bool = True) -> str:
    text = io.StringIO()
    with styled():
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
        shorter = re.sub(r"(?<=\.\d\d)\d+", "", " ".join(match[0].split()))
        shorter = re.sub(r"'DejaVu[^;\"]*", "sans-serif", shorter)
        if not themed:
            return shorter
        for name, colour in _COLOURS.items():
            shorter = shorter.replace(colour, f"var(--chart-{name})")
        return re.sub(r' xmlns(:xlink)?="[^"]*"|(?<=<g) id="[^"]*"', "", shorter)

    svg = re.sub(r"<defs>\s*<style.*?</defs>", "", svg, count=1, flags=re.DOTALL)
    svg = re.sub(r">\s+<", "><", re.sub(r"<[^/][^>]*>", tag, svg))
    # Every marker repeats its style, which one group around them can hold instead.
    markers = r'<use [^>]*?( style="[^"]*")/>(?:<use [^>]*?\1/>)+'
    return re.sub(markers, lambda run: f"<g{run[1]}>{run[0].replace(run[1], '')}</g>", svg)


def plottable(values: Sequence[Any]) -> Floats:
    return np.asarray(np.clip(np.array(values, float), -_FAR, _FAR))


def caption(axes: Axes, text: str) -> Text:
    """Cheaper than a title, which is laid out."""
    return axes.text(0, 1.04, text, transform=axes.transAxes)


def tick_locator(kind: str, most: int) -> MaxNLocator:
    return MaxNLocator(3 if kind == "date" else most, steps=[1, 2, 5, 10])


def tick_text(kind: str, low: float, high: float) -> Callable[[float], str]:
    """How to write a tick on an axis with these ends."""
    digits = wording.digits_for(float(low), float(high))

    def text(value: float) -> str:
        if kind == "date" and -6e10 < value < 2.5e11:
            moment = dt.datetime(1970, 1, 1) + dt.timedelta(seconds=value)
            return f"{moment:%Y-%m-%d}" if high - low > 4e5 else f"{moment:%m-%d %H:%M}"
        if abs(value) >= 1e6 and digits <= 4:
            return f"{value / 1e6:g}M" if abs(value) < 1e9 else f"{value:.{digits}g}"
        number = wording.number(0.0 if abs(value) < 1e-9 * (high - low) else value, digits)
        return f"{number} s" if kind == "duration" else number

    return text


def readable(bulk: Floats, far: Floats) -> tuple[float, float]:
    """Limits that show the far values too, unless they would flatten the bulk."""
    bulk = (
        bulk[np.isfinite(bulk)] if np.isfinite(bulk).any() else np.append(far[np.isfinite(far)], 0)
    )
    width = np.ptp(bulk) or abs(bulk[0]) or 1.0
    near = far[(far > bulk.min() - 12 * width) & (far < bulk.max() + 12 * width)]
    low, high = min([bulk.min(), *near]), max([bulk.max(), *near])
    margin = 0.08 * (high - low or width)
    return float(low - margin), float(high + margin)
