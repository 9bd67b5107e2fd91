"""Joins a file's typed batches into a pandas frame."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dq_outliers.engines.memory.threads import map_threads, threads_for
from dq_outliers.reading.cells import TypedCells
from dq_outliers.reading.python_cells import EXACT_FLOAT_LIMIT
from dq_outliers.reading.typed_file import TypedFile


def as_frame(file: TypedFile) -> pd.DataFrame:
    """The whole file, indexed by line or sheet row if it has those, with its notes attached."""
    batches, records = list(file.batches()), file.records
    row_count = sum(batch.row_count for batch in batches)

    def series(name: str) -> pd.Series:
        joined = _joined([batch.columns.pop(name) for batch in batches])
        return joined if records.has_declared_types else _with_numpy_dtype(joined)

    columns = map_threads(series, file.names, threads_for(row_count))
    frame = pd.DataFrame(
        dict(zip(file.names, columns, strict=True)), pd.RangeIndex(row_count), copy=False
    )
    if records.place_name:
        places = [batch.places for batch in batches if batch.places is not None]
        frame.index = pd.Index(np.concatenate(places), name=records.place_name)
    file.notes.attach(frame)
    return frame


def _joined(parts: Sequence[TypedCells]) -> pd.Series:
    """A column with mismatches is of objects: each is its text, and the others their values."""
    types = {part.values.type for part in parts}
    # Whole numbers in one batch may have fractions in another.
    common = types.pop() if len(types) == 1 else pa.float64()
    chunks = [chunk for part in parts for chunk in part.values.cast(common, safe=False).chunks]
    series = _as_series(pa.chunked_array(chunks, common))
    if all(part.mismatches is None for part in parts):
        return series
    cells = series.astype(object).where(series.notna(), None).to_numpy(copy=True)
    start = 0
    for values, mismatches in parts:
        if mismatches is not None:
            rows = start + np.flatnonzero(np.asarray(mismatches.is_valid()))
            cells[rows] = mismatches.drop_null().to_pylist()
        start += len(values)
    return pd.Series(cells, dtype=object)


def _as_series(column: Any) -> pd.Series:
    """Convert an Arrow column to a writable Series. Integers with missing values stay exact."""
    if pa.types.is_nested(column.type) and "timestamp" in str(column.type):
        # pandas would give nested dates in nanoseconds, which end in 2262.
        return pd.Series(column.to_pylist(), dtype=object)
    nullable = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
    series = column.to_pandas(
        date_as_object=False, types_mapper=nullable.get if column.null_count else None
    )
    shares_memory = column.num_chunks == 1 and not column.null_count
    return series.copy() if shares_memory or pa.types.is_dictionary(column.type) else series


def _with_numpy_dtype(values: pd.Series) -> pd.Series:
    """Turn nullable integers into floats, as `read_csv` gives, if that loses nothing."""
    if not isinstance(values.dtype, pd.Int64Dtype):
        return values
    floats = values.astype(float)
    return values if floats.abs().max() >= EXACT_FLOAT_LIMIT else floats
