"""Writes a file's typed batches to temporary Parquet files, one batch in memory at a time."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from dq_outliers.engines.staged_file import (
    PLACE,
    StagedFile,
    TemporaryFolder,
    mismatch_column,
    value_column,
)
from dq_outliers.engines.types import TICKS_PER_SECOND
from dq_outliers.reading.columnar import ColumnarRecords
from dq_outliers.reading.typed_file import TypedFile

_ROWS_A_GROUP = 122_880
"""The unit in which DuckDB shares a scan among its threads."""
_DUCKDB_OWN_COLUMNS = {"file_index", "file_row_number"}


def stage(file: TypedFile) -> StagedFile:
    """The file on disk, typed. Parquet that needs no conversion is left where it is."""
    records = file.records
    if not (isinstance(records, ColumnarRecords) and _needs_no_copy(records, file)):
        return _copied(file)
    first = next(file.batches())
    return StagedFile(
        _no_rows(records.types),
        {str(part.local_path): part.row_count for part in records.parts},
        file.notes,
        TemporaryFolder(),
        [values.nbytes / max(first.row_count, 1) for values, _ in first.columns.values()],
        is_original=True,
    )


def _copied(file: TypedFile) -> StagedFile:
    folder, sizes, with_mismatches = TemporaryFolder(), [0] * len(file.names), set()
    parts: dict[str, int] = {}
    types: dict[str, Any] = {}
    for batch in file.batches():
        stored = {} if batch.places is None else {PLACE: batch.places}
        for position, (name, (values, mismatches)) in enumerate(batch.columns.items()):
            # Whole numbers in one batch may have fractions in another.
            if name not in types or pa.types.is_floating(values.type):
                types[name] = values.type
            stored[value_column(position)] = storable = _storable(values)
            sizes[position] += storable.nbytes
            if mismatches is not None:
                stored[mismatch_column(position)] = mismatches
                with_mismatches.add(position)
        path = str(Path(folder.path, f"{len(parts)}.parquet"))
        table = pa.table(stored)
        # Statistics take time, but DuckDB 1.5 crashes on decimals that have none.
        decimals = [field.name for field in table.schema if pa.types.is_decimal(field.type)]
        pyarrow.parquet.write_table(
            table, path, _ROWS_A_GROUP, use_dictionary=False, write_statistics=decimals or False
        )
        parts[path] = batch.row_count
    pa.default_memory_pool().release_unused()  # before DuckDB takes its share
    return StagedFile(
        _no_rows(types),
        parts,
        file.notes,
        folder,
        [size / max(sum(parts.values()), 1) for size in sizes],
        with_mismatches=sorted(with_mismatches),
        place_name=file.records.place_name,
    )


def _needs_no_copy(records: ColumnarRecords, file: TypedFile) -> bool:
    """Whether DuckDB would read from the files just what our reader would."""
    schema = records.parts[0].schema
    return (
        all(part.local_path and part.schema == schema for part in records.parts)
        and list(records.types) == file.names == schema.names
        and not _DUCKDB_OWN_COLUMNS.intersection(name.lower() for name in schema.names)
        and "missing" not in file.notes.options
        and all(map(_is_read_alike, schema.types))
    )


def _is_read_alike(arrow_type: Any) -> bool:
    return bool(
        pa.types.is_integer(arrow_type)
        or pa.types.is_timestamp(arrow_type)
        or arrow_type in (pa.float32(), pa.float64(), pa.bool_(), pa.date32())
        or arrow_type in (pa.string(), pa.large_string())
    )


def _storable(values: Any) -> Any:
    """The values in a type that DuckDB reads from Parquet as it was meant."""
    arrow_type = values.type
    if pa.types.is_dictionary(arrow_type):
        return _storable(values.cast(arrow_type.value_type))
    if pa.types.is_duration(arrow_type):
        ticks = values.cast(pa.int64()).cast(pa.float64(), safe=False)
        return pc.divide(ticks, TICKS_PER_SECOND[arrow_type.unit])
    # DuckDB rounds a fraction twice, and so does Arrow except through text. Identifiers stay exact.
    if pa.types.is_decimal(arrow_type) and (arrow_type.scale or arrow_type.bit_width > 128):
        return values.cast(pa.string()).cast(pa.float64())
    if pa.types.is_null(arrow_type):
        return values.cast(pa.string())
    return values.cast(pa.float32()) if pa.types.is_float16(arrow_type) else values


def _no_rows(types: dict[str, Any]) -> pd.DataFrame:
    return pa.schema(types).empty_table().to_pandas(types_mapper=pd.ArrowDtype)
