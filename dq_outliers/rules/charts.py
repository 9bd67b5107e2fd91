"""The data for a finding's chart: plain, and of a size that does not grow with the rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dq_outliers.engines.memory.table import MemoryTable
from dq_outliers.engines.table import Flags, Table
from dq_outliers.engines.types import ORDERED
from dq_outliers.numerics.arrays import Floats, Ints, sample_positions
from dq_outliers.numerics.ellipsoid import Ellipsoid
from dq_outliers.rules.finding import Chart

_POINTS = 400
_MARKS = 150
_SPANS = 300
SHARES = [0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99]


def axis(table: Table, name: str) -> dict[str, Any]:
    return {"name": name, "kind": table.type_of(name).kind}


def row_axis(table: MemoryTable, rows: Ints) -> Any:
    """Line numbers for a file, and otherwise positions in the whole table."""
    root = table.root
    return root.frame.index.to_numpy()[rows] if root.row_names.noun != "row" else rows


def marks(flags: Flags) -> Ints:
    """The worst flagged rows, and a spread of the others."""
    chosen = np.union1d(flags.worst(_MARKS // 3), sample_positions(len(flags.rows), _MARKS))
    return np.asarray(flags.rows[chosen])


def series(table: MemoryTable, name: str, flags: Flags | None, in_order: bool = True) -> Chart:
    """A sample of the values against their row, and the flagged ones. `in_order` is by position."""
    shown = sample_positions(table.row_count, _POINTS)
    marked = marks(flags) if flags else np.zeros(0, int)
    rows = table.in_root(np.arange(table.row_count))
    values = table.column(name).floats()
    places = np.flatnonzero(np.isin(rows, marked))
    across = row_axis(table, rows) if in_order else np.arange(len(rows))
    return {
        "kind": "series",
        "x": {
            "name": table.root.row_names.noun if in_order else "place in order",
            "kind": "number",
        },
        "y": axis(table, name),
        "points": [across[shown], values[shown]],
        "flagged": [across[places], values[places]],
    }


def in_rows(table: Table, name: str, flags: Flags) -> Chart | None:
    """A series, for a column and an engine that have one to show."""
    plottable = isinstance(table, MemoryTable) and table.type_of(name).kind in ORDERED
    return series(table, name, flags) if plottable else None  # type: ignore[arg-type]


def fenced(table: Table, name: str, lower: Floats, upper: Floats, flags: Flags) -> Chart | None:
    """Values with their fences: in row order where there is one, and otherwise by quantile."""
    group = int(flags.groups[flags.worst(1)[0]]) if flags.groups is not None and flags.count else 0
    title = table.groups.label(group) if table.groups.by else None
    if isinstance(table, MemoryTable):
        rows = table.take(np.flatnonzero(table.layout.codes == group)) if title else table
        chart = series(rows, name, flags)
    else:
        chart = quantiles(table, name, group=group)
    return chart | {"fences": [lower[group], upper[group]], "title": title}


def quantiles(
    table: Table, name: str, reference: Mapping[float, float] | None = None, group: int = 0
) -> Chart:
    """This batch's quantiles, perhaps beside those of the reference."""
    shares = list(reference or [0.0, *SHARES, 1.0])
    return {
        "kind": "quantiles",
        "y": axis(table, name),
        "shares": shares,
        "batch": table.numbers(name).quantiles(shares)[:, group],
        "reference": list(reference.values()) if reference else None,
    }


def scatter(table: MemoryTable, pair: Sequence[str], flags: Flags, line: Any = None) -> Chart:
    if len(pair) < 2:
        return series(table, pair[0], flags)
    return {
        "kind": "series",
        "x": axis(table, pair[0]),
        "y": axis(table, pair[1]),
        "points": table.at_most(_POINTS).matrix(pair).T,
        "flagged": flags.source.take(marks(flags)).matrix(pair).T,
        "outline": line,
    }


def outline(shape: Ellipsoid, cut: float, names: list[str], pair: list[str]) -> Floats | None:
    """The shadow of an ellipsoid on two of its columns."""
    if len(pair) < 2 or not np.isfinite(cut) or not np.isfinite(shape.axes).all():
        return None
    places = [names.index(name) for name in pair]
    lengths = np.maximum(np.hypot.reduce(shape.axes, axis=1, initial=0), 1e-300)
    spread = np.linalg.pinv(shape.axes / lengths[:, None])[:, places]
    _, widths, turn = np.linalg.svd(spread, full_matrices=False)
    angles = np.linspace(0, 2 * np.pi, 61)
    circle = np.array([np.cos(angles), np.sin(angles)])[: len(widths)].T * np.sqrt(cut)
    line: Floats = (shape.centre[places] + (circle * widths) @ turn / lengths[places]).T
    return line


def gaps(table: Table, names: Sequence[str]) -> Chart:
    """Where in the row order cells are missing, or only how many if there is no order."""
    names = list(names)[:20]
    if not isinstance(table, MemoryTable):
        counts = table.each(table.non_null_count, names)
        shares = {n: 1 - c.sum() / table.row_count for n, c in zip(names, counts, strict=True)}
        return bars(shares, "share missing")
    edges = np.unique(np.linspace(0, table.row_count, _SPANS + 1).astype(int))
    missing = [np.add.reduceat(table.column(n).missing(), edges[:-1], dtype=int) for n in names]
    ends = row_axis(table, table.in_root(np.array([0, table.row_count - 1])))
    return {
        "kind": "gaps",
        "x": {"name": table.root.row_names.noun, "kind": "number"},
        "ends": ends,
        "names": names,
        "shares": np.round(missing / np.diff(edges), 3),
    }


def bars(heights: Mapping[str, float], measure: str, limit: float | None = None) -> Chart:
    shown = dict(list(heights.items())[:16])
    return {
        "kind": "bars",
        "measure": measure,
        "names": list(shown),
        "heights": list(shown.values()),
        "limit": limit,
    }
