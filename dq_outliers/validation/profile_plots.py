"""The numbers behind a profile's histogram, box plot, probability plot and stem-and-leaf display."""

from __future__ import annotations

import math
from collections import defaultdict
from statistics import NormalDist
from typing import Any

import numpy as np

from dq_outliers import wording
from dq_outliers.engines.numbers import Numbers
from dq_outliers.numerics.arrays import Floats, Ints

_NARROWEST, _LARGEST = 1e-150, 1e305
"""No axis can span less, or reach further."""
_AXIS_WIDTHS, _WHISKER_WIDTHS = 8, 1.5
"""Interquartile distances past the quartiles. A longer axis would squeeze the bulk into a few bins."""
_FEWEST_BINS, _MOST_BINS = 4, 32
_STRAY_FRACTIONS, _LARGEST_WHOLE = 0.02, 1e15
"""With a smaller share of fractions, a column gets bins on whole numbers, so that none is empty."""
_PROBABILITY_POINTS = 45
_PLOT_DIGITS = 3
"""As fine as a plot can show, so that the record holds no cell of a column that is not at fault."""
_LEAVES, _STEMS = 80, 12
"""About what fits beside a profile's plots."""
_EDGE_MARGIN, _ROUNDING = 0.01, 1e-9


def can_be_plotted(ordered: Floats) -> bool:
    """Whether some sorted values vary, within what an axis can hold."""
    return bool(ordered[-1] - ordered[0] > _NARROWEST and max(-ordered[0], ordered[-1]) < _LARGEST)


def normal_scores(levels: Floats) -> Floats:
    """The standard normal quantiles at some levels."""
    return np.array([NormalDist().inv_cdf(level) for level in levels])


def plot_data(ordered: Floats, values: Numbers) -> dict[str, Any]:
    """The axis covers the bulk. What lies further out is counted, so it cannot squeeze the rest."""
    count = len(ordered)
    first, median, third = values.quantiles([0.25, 0.5, 0.75])[:, 0]
    width = values.interquartile()[0] or ordered[-1] - ordered[0]

    def within(widths: float) -> Ints:
        ends = [first - widths * width, np.nextafter(third + widths * width, np.inf)]
        return np.searchsorted(ordered, ends)

    start, stop = within(_AXIS_WIDTHS)
    low, high = ordered[start], ordered[stop - 1]
    if low == high:
        low, high = low - width, high + width
    edges = np.linspace(low, high, min(_MOST_BINS, _FEWEST_BINS + math.isqrt(count)) + 1)
    if values.count_fractions()[0] < _STRAY_FRACTIONS * count and 1 < high - low < _LARGEST_WHOLE:
        step = math.ceil((high - low + 1) / _MOST_BINS)
        edges = np.arange(math.floor(low) - 0.5, high + step, step)
    whiskers = ordered[within(_WHISKER_WIDTHS) - np.array([0, 1], int)]
    furthest = NormalDist().inv_cdf(1 - 0.5 / count)
    scores = np.linspace(-furthest, furthest, _PROBABILITY_POINTS)
    ranks = np.unique([int(NormalDist().cdf(score) * count) for score in scores]).clip(0, count - 1)
    places = _PLOT_DIGITS - math.floor(math.log10(high / 2 - low / 2))

    def coarse(numbers: Any) -> list[float]:
        return [round(float(number), places) for number in numbers]

    return {
        "edges": np.array(coarse(edges)),
        "counts": np.diff([*np.searchsorted(ordered, edges[:-1]), stop]),
        "beyond": [start, count - stop],
        "box": coarse([whiskers[0], first, median, third, whiskers[1]]),
        "normal": [
            normal_scores((ranks + 0.5) / count).round(_PLOT_DIGITS),
            coarse(ordered[ranks]),
        ],
    }


def stem_and_leaf(ordered: Floats, low: float, high: float, count: int) -> str:
    """Tukey's display from `low` to `high`. A long column's leaves are evenly spaced among its values."""
    size = min(len(ordered), _LEAVES)
    leaves = ordered[((np.arange(size) + 0.5) * len(ordered) / size).astype(int)]
    shown = leaves[np.abs(leaves - (low / 2 + high / 2)) <= (0.5 + _EDGE_MARGIN) * (high - low)]
    span = (shown[-1] - shown[0]) or abs(shown[0]) or 1.0
    unit = 10.0 ** math.floor(math.log10(span / _STEMS))
    per_line = next((digits for digits in (2, 5) if span / unit / digits <= _STEMS + 1), 10)
    lines: dict[int, str] = defaultdict(str)
    for value in shown:
        digits = int(abs(value) / unit + _ROUNDING)
        lines[digits // per_line if value >= 0 else -1 - digits // per_line] += str(digits % 10)
    every = range(min(lines), max(lines) + 1)
    stems = [str(n * per_line // 10) if n >= 0 else f"-{(-1 - n) * per_line // 10}" for n in every]
    width = max(map(len, stems))
    rows = [f"{stem:>{width}} | {lines[n]}" for stem, n in zip(stems, every, strict=True)]
    notes = [f"1 | 2 is {wording.number(12 * unit)}"]
    if count > size:
        notes.append(f"a leaf stands for {wording.number(count / size, 2)} values")
    if size > len(shown):
        notes.append(f"{size - len(shown)} far out")
    return "\n".join([*rows, "", *notes])
