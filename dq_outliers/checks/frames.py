"""The frames of each library that pandera validates: how to judge one, and how to drop its rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from dq_outliers import limits
from dq_outliers.engines.frames import library_of
from dq_outliers.errors import InputError
from dq_outliers.numerics.arrays import Bools

_ORDERED_IBIS_BACKENDS = ("duckdb", "polars")
"""They give a table's rows in the same order each time, so that a position means one row."""
_KEPT = "dq_outliers_kept"


def native(frame: Any) -> Any:
    """The frame within one of narwhals, or the table of an Ibis column. Any other as it is."""
    if library_of(frame) == "narwhals":
        return frame.to_native()
    if library_of(frame) == "ibis" and not hasattr(frame, "columns"):
        return frame.op().rel.to_expr()
    return frame


def to_judge(frame: Any, only: Sequence[str] = ()) -> Any:
    """A frame as a table that rules can judge, in memory wherever pandera needs its rows' positions.

    From Ibis `only` some columns are fetched, if any are named.
    """
    frame = native(frame)
    if library_of(frame) == "polars" and hasattr(frame, "collect"):
        return frame.collect()
    if library_of(frame) != "ibis":
        return frame
    names = [name for name in frame.columns if name in only] or frame.columns
    most = limits.FETCHED_CELLS // len(names)
    if frame.limit(most + 1).count().execute() > most:
        raise InputError(
            "An Ibis table is read into memory, and this one has more than the limit of"
            f" {limits.FETCHED_CELLS:,} cells. Narrow it, or judge it as a `SqlTable` or a DuckDB"
            " relation."
        )
    return frame.select(*names).to_pyarrow()


def column_of(check_obj: Any, column: Any) -> Any:
    """The label of the column that a check is on, or None for a check on the table."""
    if isinstance(check_obj, pd.Series):
        return "values" if check_obj.name is None else check_obj.name
    return None if column == "*" else column


def has_stable_order(frame: Any) -> bool:
    """Whether a row that is found in one pass over a frame has the same position in the next."""
    frame = native(frame)
    if library_of(frame) == "ibis":
        return bool(frame.get_backend().name in _ORDERED_IBIS_BACKENDS)
    return library_of(frame) == "polars" or isinstance(frame, pd.DataFrame | pd.Series | pa.Table)


def has_same_rows(given: Any, parsed: Any, schema: Any) -> bool:
    """Whether a schema's parsers have surely left each row in its place."""
    if not getattr(schema, "parsers", None):
        return True
    if not isinstance(given, pd.DataFrame | pd.Series) or not given.index.equals(parsed.index):
        return False
    # A parser may have sorted the rows and numbered them anew, which only their values show.
    before, after = pd.DataFrame(given), pd.DataFrame(parsed)
    unchanged = [
        cells for name, cells in before.items() if name in after and cells.equals(after[name])
    ]
    return len(unchanged) == before.shape[1] or any(cells.is_unique for cells in unchanged)


def without_rows(frame: Any, kept: Bools) -> Any | None:
    """A frame of the same kind with some of its rows, or None if `kept` cannot be about its rows."""
    if not has_stable_order(frame) or _row_count(native(frame)) != len(kept):
        return None
    library = library_of(frame)
    if library == "narwhals":
        import narwhals.stable.v1 as nw  # as pandera's backend does

        rows: Any = without_rows(frame.to_native(), kept)
        return nw.from_native(rows).lazy()
    if library == "ibis":
        import ibis

        marked = frame.join(ibis.memtable({_KEPT: kept}), how="positional")
        return marked.filter(marked[_KEPT]).drop(_KEPT)
    if library == "polars" and hasattr(frame, "collect"):
        return frame.collect().filter(kept).lazy()
    return frame.filter(kept) if library in ("polars", "pyarrow") else frame.iloc[kept]


def _row_count(frame: Any) -> int:
    return int(frame.count().execute()) if library_of(frame) == "ibis" else len(to_judge(frame))
