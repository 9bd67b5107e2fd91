"""What a finding's chart shows. Its data is plain, and does not grow with the rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dq_outliers.diagnosis.change import Reference
from dq_outliers.engines.statistics import SortedSample
from dq_outliers.engines.table import Flags, LocalTable, Table
from dq_outliers.engines.types import ORDERED
from dq_outliers.numerics.arrays import Floats, Ints, nearest_quantiles, sample_positions
from dq_outliers.numerics.ellipsoid import Ellipsoid

ChartData = dict[str, Any]

_POINTS, _MARKS, _WORST_MARKS = 400, 150, 50
"""Ordinary and flagged points in a chart. More would blur into each other, and enlarge the page."""
_ROW_BANDS = 300
"""Bands of rows in a chart of missing values: about one for each pixel."""
_MOST_MISSING_COLUMNS, _MOST_BARS = 20, 16
"""Rows of a chart that can still be read."""
_OUTLINE_POINTS = 61
_QUANTILE_ROWS = 50_000
"""The sample for a chart of quantiles. A larger one would move no point by a pixel."""
_QUANTILE_LEVELS = [0.0, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99, 1.0]


class Chart(ABC):
    """A chart that a finding could have. Only those that are shown are computed."""

    @abstractmethod
    def data(self) -> ChartData | None:
        """What to draw, or None if this table has nothing to show."""


@dataclass(frozen=True)
class Series(Chart):
    """A sample of a column's values against their row, and the flagged ones."""

    table: Table
    name: str
    flags: Flags
    by_position: bool = True
    """False for rows that were sorted, which are shown by their place in that order."""

    def data(self) -> ChartData | None:
        """None for text, and on an engine."""
        rows = self.table.local
        if rows is None or rows.type_of(self.name).kind not in ORDERED:
            return None
        return _series(rows, self.name, self.flags.rows[_marks(self.flags)], self.by_position)


@dataclass(frozen=True)
class ByQuantile(Chart):
    """A column's quantiles, perhaps beside those that were learned."""

    table: Table
    name: str
    reference: Reference | None = None
    group: int = 0

    def data(self) -> ChartData:
        """Those of a long column come from a sample, bar the extremes."""
        levels = list(self.reference.levels) if self.reference else _QUANTILE_LEVELS
        numbers = self.table.numbers(self.name)
        rows = self.table.local.at_most(_QUANTILE_ROWS) if self.table.local else self.table
        sample = np.zeros(0) if self.table.groups.by else rows.get(SortedSample(self.name))
        if len(sample):
            _, _, (low,), (high,) = numbers.extent()
            values = [low, *nearest_quantiles(sample, levels[1:-1]), high]
        else:
            values = list(numbers.quantiles(levels)[:, self.group])
        return {
            "kind": "quantiles",
            "y": _axis(self.table, self.name),
            "shares": levels,
            "batch": values,
            "reference": self.reference.quantiles if self.reference else None,
        }


@dataclass(frozen=True)
class Fenced(Chart):
    """The values and fences of the group with the worst row, and any `steps` of a repeated test."""

    table: Table
    name: str
    lower: Floats
    upper: Floats
    flags: Flags
    steps: Sequence[tuple[float, float]] = ()

    def data(self) -> ChartData:
        """In row order if the rows are at hand, and otherwise by quantile."""
        flags, groups, rows = self.flags, self.table.groups, self.table.local
        group = flags.worst_group
        if rows is None:
            chart = ByQuantile(self.table, self.name, group=group).data()
        else:
            marks = _marks(flags)
            if flags.groups is not None:
                rows = rows.take(np.flatnonzero(rows.group_codes == group))
                marks = marks[flags.groups[marks] == group]
            chart = _series(rows, self.name, flags.rows[marks])
        chart["fences"] = [self.lower[group], self.upper[group]]
        chart["title"] = groups.label(group) if groups.by else None
        if len(self.steps) > 1:
            chart["steps"] = self.steps
        return chart


@dataclass(frozen=True)
class ScatterPlot(Chart):
    """A sample of two columns against each other, the flagged rows, and perhaps a line."""

    table: LocalTable
    pair: Sequence[str]
    flags: Flags
    line: Floats | None = None

    def data(self) -> ChartData | None:
        """With just one column, a series."""
        table, pair, flags = self.table, self.pair, self.flags
        if len(pair) < 2:
            return Series(flags.table, pair[0], flags).data()
        return {
            "kind": "series",
            "x": _axis(table, pair[0]),
            "y": _axis(table, pair[1]),
            "points": table.at_most(_POINTS).matrix(pair).T,
            "flagged": flags.source.take(flags.rows[_marks(flags)]).matrix(pair).T,
            "outline": self.line,
        }


@dataclass(frozen=True)
class MissingCells(Chart):
    """Where in the row order some columns' cells are missing."""

    table: Table
    names: Sequence[str]

    def data(self) -> ChartData:
        """On an engine, whose rows have no order, only how many are."""
        names, table, rows = list(self.names)[:_MOST_MISSING_COLUMNS], self.table, self.table.local
        if rows is None:
            counts = zip(names, table.each(table.non_null_count, names), strict=True)
            shares = {name: 1 - count.sum() / table.row_count for name, count in counts}
            return Bars(shares, "share missing").data()
        edges = np.unique(np.linspace(0, rows.row_count, _ROW_BANDS + 1).astype(int))
        missing = [np.add.reduceat(rows.column(n).missing(), edges[:-1], dtype=int) for n in names]
        return {
            "kind": "gaps",
            "x": {"name": rows.row_names.noun, "kind": "number"},
            "ends": rows.row_names.numbers(rows.in_root(np.array([0, rows.row_count - 1]))),
            "names": names,
            "shares": np.round(missing / np.diff(edges), 3),
        }


@dataclass(frozen=True)
class Bars(Chart):
    """A `measure` for each of some names, perhaps with a limit."""

    heights: Mapping[str, float]
    measure: str
    limit: float | None = None

    def data(self) -> ChartData:
        """The first few bars."""
        return {
            "kind": "bars",
            "measure": self.measure,
            "names": list(self.heights)[:_MOST_BARS],
            "heights": list(self.heights.values())[:_MOST_BARS],
            "limit": self.limit,
        }


def outline(ellipsoid: Ellipsoid, cutoff: float, places: Sequence[int]) -> Floats | None:
    """The shadow on two of its columns of the ellipsoid at a squared distance of `cutoff`."""
    if len(places) < 2 or not np.isfinite(cutoff) or not np.isfinite(ellipsoid.axes).all():
        return None
    pair = list(places)
    lengths = np.maximum(np.hypot.reduce(ellipsoid.axes, axis=1, initial=0), np.finfo(float).tiny)
    spread = np.linalg.pinv(ellipsoid.axes / lengths[:, None])[:, pair]
    _, widths, rotation = np.linalg.svd(spread, full_matrices=False)
    angles = np.linspace(0, 2 * np.pi, _OUTLINE_POINTS)
    circle = np.array([np.cos(angles), np.sin(angles)])[: len(widths)].T * np.sqrt(cutoff)
    line: Floats = (ellipsoid.centre[pair] + (circle * widths) @ rotation / lengths[pair]).T
    return line


def _axis(table: Table, name: str) -> dict[str, Any]:
    return {"name": name, "kind": table.type_of(name).kind}


def _marks(flags: Flags) -> Ints:
    """Indices into the flagged rows: the worst, and a spread of the others."""
    return np.union1d(flags.worst(_WORST_MARKS), sample_positions(len(flags.rows), _MARKS))


def _series(table: LocalTable, name: str, marked: Ints, by_position: bool = True) -> ChartData:
    places, names = sample_positions(table.row_count, _POINTS), table.row_names
    shown, column = table.in_root(places), table.root.column(name)
    if by_position:
        across, marked_across = names.numbers(shown), names.numbers(marked)
    else:
        in_order = table.in_root(np.arange(table.row_count))
        across, marked_across = places, np.flatnonzero(np.isin(in_order, marked))
        marked = in_order[marked_across]
    return {
        "kind": "series",
        "x": {"name": names.noun if by_position else "place in order", "kind": "number"},
        "y": _axis(table, name),
        "points": [across, column.floats(shown)],
        "flagged": [marked_across, column.floats(marked)],
    }
