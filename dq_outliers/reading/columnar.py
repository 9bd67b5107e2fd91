"""Parquet and Feather, whose columns have types of their own. A folder's files share one schema."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet

from dq_outliers import wording
from dq_outliers.engines.header import distinct_names
from dq_outliers.errors import InputError
from dq_outliers.reading import batches
from dq_outliers.reading.batches import Batch, Records
from dq_outliers.reading.folders import data_files
from dq_outliers.reading.options import ReadOptions
from dq_outliers.reading.size import SizeLimits
from dq_outliers.reading.sources import Content, Folder

_UNNAMED_INDEX = "__index_level_"
"""How pandas stores an index that has no name. It is not data."""
_PROBED_ROWS = 16
"""The rows that show how long a row is once unpacked. More are surer, and may be huge."""
_LEAST_BYTES_A_CELL = 8
_READ_BUFFER_BYTES = 1 << 20
"""Without a buffer of its own, Arrow holds each column of a whole row group."""
_IS_OF_TYPE: dict[str, Callable[[Any], bool]] = {
    "number": lambda one: pa.types.is_integer(one) or pa.types.is_floating(one),
    "date": lambda one: pa.types.is_timestamp(one) or pa.types.is_date(one),
    "boolean": pa.types.is_boolean,
    "text": lambda one: pa.types.is_string(one) or pa.types.is_large_string(one),
}


class Part(NamedTuple):
    """One file, of which only the footer has been read."""

    schema: Any
    row_count: int
    read: Callable[[int], Iterator[Any]]
    """Gives its Arrow record batches, of about so many rows."""
    partition: dict[str, str] = {}
    local_path: str | None = None
    """Where another program can read the same values, if anywhere."""


class ColumnarRecords(Records):
    """The rows of some files, in turn.

    A column is typed from its text, like one of a CSV file, if it comes from a partition's path, if
    the files give it types that cannot be joined, or if the user declares another.
    """

    has_declared_types = True

    def __init__(
        self, parts: Sequence[Part], options: ReadOptions, size_limits: SizeLimits
    ) -> None:
        self.parts, self._size_limits = parts, size_limits
        types: dict[str, list[Any]] = defaultdict(list)
        labels = {}
        for schema in dict.fromkeys(part.schema.remove_metadata() for part in parts):
            for name, field in zip(_names(schema), schema, strict=True):
                if not name.startswith(_UNNAMED_INDEX):
                    types[name].append(field.type)
                    labels[name] = field.name.strip()
        in_paths = dict.fromkeys(name for part in parts for name in part.partition)
        labels |= {name: name for name in in_paths if name not in labels}
        if not labels:
            raise InputError("it has no columns.")
        size_limits.check_shape(sum(part.row_count for part in parts), len(labels))
        self.labels, self._names = list(labels.values()), list(labels)
        self.types = {name: _joined(found) for name, found in types.items() if name not in in_paths}
        """The type of each column that is not typed from its text."""
        for name, found in list(self.types.items()):
            declared = options.type_of(name)
            if found is None or (declared and not _IS_OF_TYPE[declared](found)):
                del self.types[name]

    def batches(self, *, with_typed: bool = True) -> Iterator[Batch]:
        """Batches of about one size, however long the rows are."""
        if not with_typed and len(self.types) == len(self._names):
            return
        size = 0
        for table, part in self._tables():
            size += table.get_total_buffer_size()
            self._size_limits.check_table(size)
            yield self._batch(table, part)

    def _tables(self) -> Iterator[tuple[Any, Part]]:
        longest = max(self.parts, key=lambda part: part.row_count)
        if not longest.row_count:
            yield longest.schema.empty_table(), longest
            return
        row_bytes = _LEAST_BYTES_A_CELL * len(self._names)
        if not all(pa.types.is_primitive(one) for one in longest.schema.types):
            probe = next(one for one in longest.read(_PROBED_ROWS) if one.num_rows)
            row_bytes = max(row_bytes, probe.get_total_buffer_size() // probe.num_rows)
        for part in self.parts:
            for batch in part.read(max(batches.BATCH_BYTES // row_bytes, _PROBED_ROWS)):
                yield pa.Table.from_batches([batch]), part

    def _batch(self, table: Any, part: Part) -> Batch:
        stored = dict(zip(_names(table.schema), table.columns, strict=True))
        cells, typed = {}, {}
        for position, name in enumerate(self._names):
            column = stored.get(name)
            if column is None:
                value = pa.scalar(part.partition.get(name))
                column = pa.chunked_array([pa.repeat(value, table.num_rows)])
            try:
                if name in self.types:
                    typed[position] = column.cast(self.types[name])
                else:
                    cells[position] = column.cast(pa.string()).fill_null("")
            except pa.ArrowException:
                raise InputError(
                    f"{wording.named(name)} holds {column.type} in one file, which does not fit the"
                    " type that it has in another, or is declared to have."
                ) from None
        return Batch(table.num_rows, cells, typed)


def parquet_file(content: Content) -> Part:
    """A Parquet file that is open."""
    if content.path is None:
        return _parquet(partial(nullcontext, content.file))
    return _parquet(partial(pa.OSFile, str(content.path)), str(content.path))


def parquet_folder(folder: Folder) -> tuple[list[Part], int]:
    """The Parquet files of a folder, and their size in all."""
    parts, files = [], data_files(folder)
    for file in files:
        opener = partial(folder.filesystem.open_input_file, file.path)
        local_path = file.path if folder.filesystem.type_name == "local" else None
        try:
            parts.append(_parquet(opener, local_path)._replace(partition=file.partition))
        except (InputError, pa.ArrowException, OSError) as error:
            reason = (
                error if isinstance(error, InputError) else "it is not Parquet, or is cut short."
            )
            raise InputError(f"its file {wording.printable(file.name)}: {reason}") from None
    return parts, sum(file.size for file in files)


def feather_file(content: Content) -> Part:
    """A Feather file that is open. It is read in the batches in which it was written."""
    from pyarrow.dataset import IpcFileFormat

    row_count = IpcFileFormat().make_fragment(content.file).count_rows()
    file = pa.ipc.open_file(content.file)
    return Part(
        file.schema, row_count, lambda _: map(file.get_batch, range(file.num_record_batches))
    )


def _parquet(opener: Callable[[], AbstractContextManager[Any]], path: str | None = None) -> Part:
    @contextmanager
    def opened() -> Iterator[Any]:
        try:
            with opener() as file:
                # In nanoseconds, Spark's INT96 dates would wrap round outside 1677 to 2262.
                yield pyarrow.parquet.ParquetFile(
                    file, coerce_int96_timestamp_unit="us", buffer_size=_READ_BUFFER_BYTES
                )
        except OSError as error:
            if "crypt" in str(error).lower():
                raise InputError("it is encrypted. Decrypt it first.") from None
            raise

    def read(rows: int) -> Iterator[Any]:
        with opened() as file:
            # Asked for all row groups at once, Arrow keeps what it has read of each.
            for group in range(file.num_row_groups):
                yield from file.iter_batches(rows, [group])

    with opened() as file:
        return Part(file.schema_arrow, file.metadata.num_rows, read, local_path=path)


def _names(schema: Any) -> list[str]:
    return distinct_names([name.strip() for name in schema.names])


def _joined(types: Sequence[Any]) -> Any | None:
    """The type that holds all of some types, if there is one."""
    # Few of Arrow's functions take a view.
    types = [pa.large_string() if one == pa.string_view() else one for one in types]
    if len(set(types)) > 1:
        types = [one.value_type if pa.types.is_dictionary(one) else one for one in types]
    if _may_overflow(types):
        return None
    try:
        schemas = [pa.schema({"column": one}) for one in types]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return None


def _may_overflow(types: Sequence[Any]) -> bool:
    """Whether Arrow would join them in a type that is too narrow for one."""
    has_decimals = any(map(pa.types.is_decimal, types))
    has_signed = any(map(pa.types.is_signed_integer, types))
    return (has_decimals and any(map(pa.types.is_integer, types))) or (
        has_signed and pa.uint64() in types
    )
