"""Finds the rows that equal another. Hashes rule most rows out, and the rest are compared."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dq_outliers.engines.memory.blocks import fill_blocks, positions_where
from dq_outliers.engines.memory.column import PandasColumn
from dq_outliers.engines.memory.group_index import first_rows, refine_codes
from dq_outliers.engines.memory.hashing import mix_bits
from dq_outliers.engines.memory.table import MemoryTable
from dq_outliers.engines.row_statistics import Repeats
from dq_outliers.engines.types import ORDERED
from dq_outliers.numerics.arrays import Ints, count_codes
from dq_outliers.numerics.chunks import position_type

_PILOT_ROWS = 1000
"""The sample that shows how varied each column is. A larger one costs more for every column."""
_COMBINATIONS_A_PAIR = 100
"""Columns are hashed until their values combine in this many ways for each pair of rows. More
columns cost a pass each, and fewer leave more rows to compare."""
_ALL_DISTINCT_POWER = 3
"""A column with no repeat in the pilot sample is taken to have its size to this power of values."""
_FILTER_SLOTS_A_HASH = 64
"""Slots in the lookup for each repeated hash. With fewer, more innocent rows land on one."""
_HASH_BITS = 64


def find_repeats(table: MemoryTable, names: Sequence[str]) -> Repeats:
    """The rows that equal some other in these columns. Missing cells are equal."""
    rows = _candidates(table, names)
    codes: Ints = np.zeros(len(rows), rows.dtype)
    for name in names:  # each column leaves fewer rows that might still repeat
        if not len(rows):
            break
        column = table.column(name)
        codes = refine_codes(codes, column if len(rows) == table.row_count else column.take(rows))
        repeats = (count_codes(codes, int(codes.max()) + 1) > 1)[codes]
        if not repeats.all():
            rows, codes = rows[repeats], codes[repeats]
    kinds = int(codes.max(initial=-1)) + 1
    counts = count_codes(codes, kinds).astype(codes.dtype)
    return Repeats(rows, rows[first_rows(codes, kinds)[codes]], counts[codes])


def _candidates(table: MemoryTable, names: Sequence[str]) -> Ints:
    """The rows whose hash repeats, and a few more. Sorting takes less room than a hash table."""
    columns = _columns_to_hash(table, names)
    if columns is None:
        return np.arange(table.row_count, dtype=position_type(table.row_count))

    def hash_rows(block: slice) -> Ints:
        hashes = np.zeros(block.stop - block.start, np.uint64)
        for column in columns:
            hashes = mix_bits(hashes + column.take(block).hashes())
        return hashes

    ordered = fill_blocks(hash_rows, table.row_count, np.uint64)
    ordered.sort()
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    del ordered
    if not len(repeated):
        return np.zeros(0, int)
    # The leading bits of a hash are enough to keep most other rows out.
    bits = min(len(repeated) * _FILTER_SLOTS_A_HASH, 2 * table.row_count).bit_length()
    shift, is_repeated = np.uint64(_HASH_BITS - bits), np.zeros(1 << bits, bool)
    is_repeated[repeated >> shift] = True
    return positions_where(lambda block: is_repeated[hash_rows(block) >> shift], table.row_count)


def _columns_to_hash(table: MemoryTable, names: Sequence[str]) -> list[PandasColumn] | None:
    """Enough columns to tell most rows apart, numbers first. None if most rows must repeat anyway."""
    pilot, columns, combinations = table.at_most(_PILOT_ROWS), [], 1
    for name in sorted(names, key=lambda name: table.type_of(name).kind not in ORDERED):
        distinct = len(np.unique(pilot.column(name).hashes()))
        if distinct > 1:
            columns.append(table.column(name))
        combinations *= distinct if distinct < pilot.row_count else distinct**_ALL_DISTINCT_POWER
        if combinations > _COMBINATIONS_A_PAIR * table.row_count**2:
            break
    return None if combinations < table.row_count else columns
