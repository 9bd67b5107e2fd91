"""A file on disk, judged by DuckDB. Unlike a database's, its rows have an order and lines."""

from __future__ import annotations

import gc
import glob
import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dq_outliers import limits
from dq_outliers.engines.frames import as_pandas
from dq_outliers.engines.header import respellings
from dq_outliers.engines.memory.table import MemoryTable
from dq_outliers.engines.notes import FileNotes
from dq_outliers.engines.predicates import RaggedRow
from dq_outliers.engines.pushdown.frames import DuckDBSource
from dq_outliers.engines.pushdown.predicates import Scored, translate_predicate
from dq_outliers.engines.pushdown.query import Query
from dq_outliers.engines.pushdown.source import Form, Rows
from dq_outliers.engines.pushdown.table import PushdownTable
from dq_outliers.engines.staged_file import PLACE, StagedFile, mismatch_column, value_column
from dq_outliers.engines.table import LocalTable
from dq_outliers.engines.types import ColumnType

_DUCKDB_MEMORY = "800MB"
"""What DuckDB may hold before it spills to disk. More is faster, but a run is to fit in 2 GB."""
_STRETCH_SHARE = 0.5
"""A stretch has this share of the cells that may be fetched, as the last is held beside the next."""
# No file has such names, since one with a NUL is refused.
_POSITION, _PLACE, _RAGGED = "\0position", "\0place", "\0ragged"
_MISMATCH_MARK = "!"
"""In a column with mismatches every cell is read as text, and a mismatch has this before it."""


class FileSource(DuckDBSource):
    """The typed Parquet files of a `StagedFile`, under the names that the reader gave."""

    def __init__(self, file: StagedFile, wanted: Sequence[str]) -> None:
        """`wanted` are the names that the suite uses."""
        self.file, labels = file, list(file.dtypes.columns)
        changes = respellings(labels, wanted)
        self.notes = file.notes.renamed(changes)
        self.positions = {changes.get(label, label): at for at, label in enumerate(labels)}
        self._connection = _connect(file)  # a relation does not keep it open
        self._stored = DuckDBSource(_relation(self._connection, file))
        self._native = self._stored._native
        in_memory = MemoryTable(file.dtypes)
        self.types = {changes.get(label, label): in_memory.type_of(label) for label in labels}
        dtypes = list(file.dtypes.dtypes)
        for name, at in self.positions.items():
            # Without rows, times of day and nested values have no type in memory.
            arrow_type = dtypes[at].pyarrow_dtype
            if self.types[name].kind == "empty" and not pa.types.is_null(arrow_type):
                self.types[name] = ColumnType("text" if pa.types.is_time(arrow_type) else "other")
        self.types |= dict.fromkeys([_POSITION, _PLACE], ColumnType("number", integer=True))

    def may_have_mismatches(self, name: str) -> bool:
        """The reader has seen every cell."""
        return self.positions.get(name) in self.file.with_mismatches

    def project(self, columns: Mapping[str, tuple[str, Form]], share: float) -> Rows:
        """From the stored columns."""
        stored = {alias: self._stored_as(*wanted) for alias, wanted in columns.items()}
        return self._stored.project(stored, share)

    def _stored_as(self, name: str, form: Form) -> tuple[str, Form]:
        if name not in self.positions:
            return name.removeprefix("\0"), form
        position = self.positions[name]
        if form == "mismatch":
            return f"is_mismatch{position}", "integer"
        if form == "cell" and self.may_have_mismatches(name):
            return f"text{position}", form
        return value_column(position), form


class FileTable(PushdownTable):
    """The rows of a `FileSource`. Those that come back know their place in the file."""

    _source: FileSource
    _row_labels = (_POSITION, _PLACE)

    @property
    def notes(self) -> FileNotes:  # type: ignore[override]
        """What the reader found."""
        return self._source.notes

    def stretches(self, names: Sequence[str]) -> Iterator[LocalTable]:
        """Of about equal length, from one scan, which DuckDB makes in the order of the file."""
        columns = self._with_key_and_groups(names)
        cells = self._cells_in(columns)
        if cells <= limits.FETCHED_CELLS:
            yield self.fetch(names, ())
            return
        count = math.ceil(cells / (_STRETCH_SHARE * limits.FETCHED_CELLS))
        query = Query(self._first_scans.view)
        aliases = {f"k{at}": name for at, name in enumerate([*columns, *self._row_labels])}
        rows = query.rows({alias: query.column(name) for alias, name in aliases.items()})
        relation = rows.select(*aliases).to_native()
        length = math.ceil(self.row_count / count)
        for stretch in _in_lengths_of(length, relation.to_arrow_reader(length)):
            yield self._in_memory(as_pandas(stretch.rename_columns(list(aliases.values()))))
            gc.collect()  # a table and its views hold each other, and so its rows

    def _cells_in(self, names: Sequence[str]) -> int:
        positions = map(self._source.positions.__getitem__, names)
        return round(self.row_count * self._source.file.cells_a_row(positions))

    def _in_memory(self, cells: pd.DataFrame) -> MemoryTable:
        if _POSITION not in cells:  # the values of groups
            return super()._in_memory(cells)
        positions, places = (cells[name].to_numpy(np.int64) for name in self._row_labels)
        frame = self._typed(cells.drop(columns=list(self._row_labels)))
        frame.index = pd.Index(places, name=self._source.file.place_name)
        FileNotes(from_file=True, signs=self.notes.signs).attach(frame)
        return MemoryTable(frame, self.key, positional=False, positions=positions)

    def _restored(self, name: str, cells: pd.Series) -> pd.Series:
        if not self._source.may_have_mismatches(name):
            return super()._restored(name, cells)
        text = pa.array(cells, pa.string())
        is_mismatch = np.asarray(pc.starts_with(text, _MISMATCH_MARK).fill_null(False))
        arrow_type = self._source.file.dtypes.dtypes.iloc[
            self._source.positions[name]
        ].pyarrow_dtype
        values = pc.if_else(is_mismatch, None, text).cast(arrow_type)
        if not is_mismatch.any():
            return pd.Series(pd.arrays.ArrowExtensionArray(values))
        mixed = np.array(values.to_pylist(), object)
        mismatches = text.filter(is_mismatch).to_pylist()
        mixed[is_mismatch] = [cell.removeprefix(_MISMATCH_MARK) for cell in mismatches]
        return pd.Series(mixed, dtype=object)


@translate_predicate.register
def _ragged_row(predicate: RaggedRow, table: FileTable) -> Scored:
    return Scored(lambda query: query.value_if(query.column(_RAGGED, "integer") == 1), [])


def _in_lengths_of(length: int, reader: Any) -> Iterator[Any]:
    """An Arrow reader's rows as tables of one length. DuckDB may give shorter batches than asked."""
    held = reader.schema.empty_table()
    for batch in reader:
        held = pa.concat_tables([held, pa.Table.from_batches([batch])])
        if len(held) >= length:
            yield held[:length].combine_chunks()
            held = held[length:]
    if len(held):
        yield held.combine_chunks()


def _connect(file: StagedFile) -> Any:
    settings: dict[str, Any] = {
        "memory_limit": _DUCKDB_MEMORY,
        "temp_directory": file.folder.path,
        "autoinstall_known_extensions": False,
    }
    connection = duckdb.connect(config=settings)
    connection.execute("set enable_progress_bar = false; set TimeZone = 'UTC'")
    return connection


def _relation(connection: Any, file: StagedFile) -> Any:
    """The stored columns, with each row's position and the forms of the columns with mismatches."""
    ragged = np.array([line for line, _ in file.notes.ragged], np.int64)
    connection.from_arrow(pa.table({"line": ragged})).create("ragged_lines")
    offsets = list(accumulate(file.parts.values(), initial=0))
    position = f"{offsets}[file_index::bigint + 1] + file_row_number"
    place = PLACE if file.place_name else position
    columns = [
        f"{position} as position",
        f"{place} as place",
        f"{f'({place} in (from ragged_lines))::int' if len(ragged) else 0} as ragged",
    ]
    for at in range(file.dtypes.shape[1]):
        value, mismatch = value_column(at), mismatch_column(at)
        columns.append(f"#{at + 1} as {value}" if file.is_original else value)
        if at in file.with_mismatches:
            columns += [
                f"coalesce('{_MISMATCH_MARK}' || {mismatch}, {value}::varchar) as text{at}",
                f"({mismatch} is not null)::int as is_mismatch{at}",
            ]
    paths = duckdb.ConstantExpression([glob.escape(path) for path in file.parts])
    # One batch's copy may have integers where another has floats, or no column of mismatches.
    options = f"hive_partitioning = false, union_by_name = {not file.is_original}"
    return connection.sql(f"select {', '.join(columns)} from read_parquet({paths}, {options})")
