"""A description of each column for the data docs, of a size that does not grow with the rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np

from dq_outliers import wording
from dq_outliers.engines.memory.blocks import BLOCK, map_blocks
from dq_outliers.engines.memory.table import numbers_of
from dq_outliers.engines.numbers import Numbers
from dq_outliers.engines.table import Table
from dq_outliers.engines.types import ORDERED, Units
from dq_outliers.numerics.arrays import Floats
from dq_outliers.rules.detectors.boxplot import Boxplot
from dq_outliers.rules.detectors.hampel import Hampel
from dq_outliers.rules.detectors.three_sigma import ThreeSigma
from dq_outliers.rules.fences import flags_outside
from dq_outliers.validation.runner import extras
from dq_outliers.validation.strict_json import jsonable

_PLOTTED = 20
_DESCRIBED = 1000
_BINS = 32
_LEAVES = 80


def profiles_of(table: Table, first: Sequence[str], redact: bool) -> list[dict[str, Any]]:
    """Only so many columns get plots, beginning with those in `first`."""
    known = set(table.names)
    names = list(dict.fromkeys(name for name in [*first, *table.names] if name in known))[
        :_DESCRIBED
    ]
    plotted = [
        name for name in names if table.type_of(name).kind in ORDERED and name not in table.key
    ][:_PLOTTED]
    makers = [partial(profile, table, name, name in plotted, redact) for name in names]
    return [jsonable(one) for one in extras(table, makers) if one]


def profile(table: Table, name: str, plotted: bool = True, redact: bool = False) -> dict[str, Any]:
    kind, present = table.type_of(name).kind, int(table.non_null_count(name)[0])
    found: dict[str, Any] = {
        "name": name,
        "kind": kind,
        "present": present,
        "missing": table.row_count - present,
    }
    if kind not in ORDERED or redact or len(ordered := table.sketch(name)) < 3:
        return found
    values, units = numbers_of(ordered, is_sorted=True), table.numbers(name).units
    found["estimated"] = len(ordered) < table.numbers(name).count[0]
    found["statistics"] = _statistics(ordered, values, units)
    found["flagged"] = {
        label: flags_outside(values, rule.fitted(values)[0]).count / len(ordered)
        for label, rule in {
            "3-sigma": ThreeSigma(),
            "Hampel": Hampel(),
            "Boxplot": Boxplot(),
        }.items()
    }
    found["masked"] = found["flagged"]["Hampel"] > max(3 * found["flagged"]["3-sigma"], 0.02)
    found["far_from_normal"] = _is_far_from_normal(values)
    if plotted and ordered[-1] - ordered[0] > 1e-150 and max(-ordered[0], ordered[-1]) < 1e305:
        found["plots"] = _plots(ordered, values)
        if kind == "number" and not units.origin:
            low, *_, high = found["plots"]["edges"]
            found["stem_and_leaf"] = _stem_and_leaf(ordered, low, high, present)
    return found


def _statistics(ordered: Floats, values: Numbers, units: Units) -> dict[str, str]:
    (mean,), (deviation,) = values.moments()
    first, median, third = values.quantiles([0.25, 0.5, 0.75])[:, 0]

    def cubes(block: slice) -> float:
        scores = (ordered[block] - mean) / deviation
        return float(np.einsum("i,i,i", scores, scores, scores))

    skewness = sum(map_blocks(cubes, len(ordered), BLOCK // 4)) / len(ordered) if deviation else 0.0
    digits = wording.digits_for(float(first), float(third)) + 1
    return {
        "mean": wording.plain(units.restore(mean), min(digits, 6) if first == third else digits),
        "deviation": wording.plain(units.restore_width(deviation), 3),
        "skewness": wording.number(round(skewness, 2)),
        "median": wording.plain(units.restore(median), digits),
        "mad_scale": wording.plain(units.restore_width(values.robust_scale()[0]), 3),
        "interquartile": wording.plain(units.restore_width(third - first), 3),
        "galton": wording.number(
            round((third + first - 2 * median) / (third - first), 2) if third > first else 0
        ),
    }


def _normal_scores(shares: Floats) -> Floats:
    return np.array([NormalDist().inv_cdf(share) for share in shares])


def _is_far_from_normal(values: Numbers) -> bool:
    """Judged on the middle 90%, since a few outliers are what the tests are for."""
    shares = np.linspace(0.05, 0.95, 37)
    middle = values.quantiles(list(shares))[:, 0]
    if values.count[0] < 30 or middle[0] == middle[-1]:
        return bool(values.count[0] >= 30)
    fit = np.corrcoef((middle - middle[0]) / (middle[-1] - middle[0]), _normal_scores(shares))[0, 1]
    return bool(1 - fit > 0.015 + 1.5 / values.count[0])


def _plots(ordered: Floats, values: Numbers) -> dict[str, Any]:
    """The axis covers the bulk. What lies further out is counted, so it cannot squeeze the rest."""
    count = len(ordered)
    first, median, third = values.quantiles([0.25, 0.5, 0.75])[:, 0]
    width = values.interquartile()[0] or ordered[-1] - ordered[0]
    start, stop = np.searchsorted(
        ordered, [first - 8 * width, np.nextafter(third + 8 * width, np.inf)]
    )
    low, high = ordered[start], ordered[stop - 1]
    if low == high:
        low, high = low - width, high + width
    edges = np.linspace(low, high, min(_BINS, 4 + math.isqrt(count)) + 1)
    if values.count_fractions()[0] < 0.02 * count and 1 < high - low < 1e15:  # whole numbers
        step = math.ceil((high - low + 1) / _BINS)
        edges = np.arange(math.floor(low) - 0.5, high + step, step)
    inside = np.searchsorted(
        ordered, [first - 1.5 * width, np.nextafter(third + 1.5 * width, np.inf)]
    )
    reach = NormalDist().inv_cdf(1 - 0.5 / count)
    ranks = np.unique(
        [int(NormalDist().cdf(z) * count) for z in np.linspace(-reach, reach, 45)]
    ).clip(0, count - 1)
    places = 3 - math.floor(math.log10(high / 2 - low / 2))

    def coarse(numbers: Any) -> list[float]:
        """As fine as a plot can show, so that the record holds no cell of a column not at fault."""
        return [round(float(number), places) for number in numbers]

    return {
        "edges": np.array(coarse(edges)),
        "counts": np.diff([*np.searchsorted(ordered, edges[:-1]), stop]),
        "beyond": [start, count - stop],
        "box": coarse([ordered[inside[0]], first, median, third, ordered[inside[1] - 1]]),
        "normal": [_normal_scores((ranks + 0.5) / count).round(3), coarse(ordered[ranks])],
    }


def _stem_and_leaf(ordered: Floats, low: float, high: float, present: int) -> str:
    """Tukey's display. For a long column the leaves are evenly spaced order statistics."""
    leaves = ordered[
        ((np.arange(size := min(len(ordered), _LEAVES)) + 0.5) * len(ordered) / size).astype(int)
    ]
    shown = leaves[np.abs(leaves - (low / 2 + high / 2)) <= 0.51 * (high - low)]
    span = (shown[-1] - shown[0]) or abs(shown[0]) or 1.0
    unit = 10.0 ** math.floor(math.log10(span / 12))
    per_line = next(size for size in (2, 5, 10) if span / unit / size <= 13 or size == 10)
    lines: dict[int, str] = {}
    for value in shown:
        digits = int(abs(value) / unit + 1e-9)
        line = digits // per_line if value >= 0 else -1 - digits // per_line
        lines[line] = lines.get(line, "") + str(digits % 10)
    every = range(min(lines), max(lines) + 1)
    stems = [str(n * per_line // 10) if n >= 0 else f"-{(-1 - n) * per_line // 10}" for n in every]
    rows = [
        f"{stem:>{max(map(len, stems))}} | {lines.get(n, '')}"
        for stem, n in zip(stems, every, strict=True)
    ]
    notes = [f"1 | 2 is {wording.number(12 * unit)}"]
    notes += [f"a leaf stands for {wording.number(present / size, 2)} values"] * (present > size)
    notes += [f"{size - len(shown)} far out"] * (size > len(shown))
    return "\n".join([*rows, "", *notes])
