"""Numbers the groups of a table, and arranges values by group for vectorised aggregation."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dq_outliers.engines.memory.blocks import BLOCK, fill_blocks, map_blocks
from dq_outliers.engines.memory.column import PandasColumn
from dq_outliers.engines.memory.threads import map_threads
from dq_outliers.numerics.arrays import Floats, Ints, Reader, true_runs
from dq_outliers.numerics.chunks import chunks, position_type

_WIDTHS_PER_DOUBLING = 6
"""Padded widths between one power of two and the next. More waste less memory, and need more sorts."""
_MIN_UNPADDED_SIZE = BLOCK // 8
"""Groups this large are sorted alone, without padding. Lower saves memory, and needs more sorts."""
_MIN_BLOCK_ROWS_PER_GROUP = 8
"""Each block of rows keeps a count for every group.

Lower makes those counts take more memory; higher leaves fewer blocks to share among threads.
"""


def combined_codes(columns: Sequence[PandasColumn]) -> Ints:
    """Number the distinct rows of these columns from 0. Missing values are equal to each other."""
    codes = _column_codes(columns[0])
    for column in columns[1:]:
        codes = refine_codes(codes, column)
    return codes


def refine_codes(codes: Ints, column: PandasColumn) -> Ints:
    """Number the distinct pairs of an existing code and the value in one more column."""
    column_codes = _column_codes(column)
    code_count = np.int64(column_codes.max(initial=0)) + 1
    pairs = fill_blocks(
        lambda block: codes[block] * code_count + column_codes[block], len(codes), np.int64
    )
    dense = _dense_ranks(pairs)
    if dense is not None:
        return dense
    return np.asarray(pd.factorize(pairs)[0], position_type(len(pairs)))


def _column_codes(column: PandasColumn) -> Ints:
    """Number the distinct values from 0. Missing values get a code of their own."""
    if column.type.integer and column.raw(slice(0, 1)).dtype.kind == "i":
        dense = _dense_ranks(column.raw())
        if dense is not None:
            return dense
    codes, values = column.codes()
    codes[codes < 0] = len(values)
    return codes.astype(position_type(len(codes)))


def _dense_ranks(values: NDArray[Any]) -> Ints | None:
    """Number signed integers in ascending order without hashing. None if their range is too wide.

    This makes KeyMismatch 2.1 times as fast on integer keys, and DuplicateRows 1.6 times.
    """
    if values.dtype.kind != "i" or not len(values):
        return None
    low, high = int(values.min()), int(values.max())
    if high - low > len(values):
        return None
    dtype = position_type(len(values))
    codes = fill_blocks(
        lambda block: np.subtract(values[block], low, dtype=int), len(values), dtype
    )
    occurs = np.zeros(high - low + 1, bool)
    for block in chunks(len(codes)):
        occurs[codes[block]] = True
        if len(occurs) <= BLOCK and occurs.all():
            return codes  # no integer in the range is skipped
    ranks = np.cumsum(occurs, dtype=dtype) - 1

    def renumber(block: slice) -> None:
        codes[block] = ranks.take(codes[block])

    map_blocks(renumber, len(codes))
    return codes


def first_rows(codes: Ints, code_count: int) -> Ints:
    """The row in which each code first appears, or `len(codes)` if it never does."""
    first = np.full(code_count, len(codes), position_type(len(codes)))
    for block in chunks(len(codes)):
        np.minimum.at(first, codes[block], np.arange(block.start, block.stop, dtype=first.dtype))
    return first


class GroupBlock(NamedTuple):
    """Groups that are adjacent in the padded array of a `GroupIndex`: one unit of work."""

    groups: Ints
    """Their codes."""
    widths: Ints
    """The length of each one's segment, with its padding."""
    places: slice
    """Their part of the padded array."""

    @property
    def offsets(self) -> Ints:
        """Where each group's segment starts within this block."""
        return np.cumsum(self.widths) - self.widths

    def broadcast(self, per_group: NDArray[Any]) -> NDArray[Any]:
        """Broadcast one value for each group to every position of that group's segment."""
        return np.repeat(per_group, self.widths) if len(self.widths) > 1 else per_group

    def reduce(self, ufunc: np.ufunc, values: NDArray[Any], dtype: type = float) -> NDArray[Any]:
        """Reduce this block's `values` to one for each group."""
        return np.asarray(ufunc.reduceat(values, self.offsets, dtype=dtype))


class GroupIndex:
    """Maps rows to one padded array, in which each group has a contiguous segment.

    Segments are padded with NaN to one of a few widths, and ordered by width. Groups of one width
    then form a matrix, whose rows numpy sorts in a single call.
    """

    codes: Ints
    """The group of each row. Every code from 0 to the highest must occur."""
    sizes: Ints
    """The number of rows in each group."""
    starts: Ints
    """Where each group's segment starts in the padded array."""

    def __init__(self, codes: Ints) -> None:
        self.codes = codes
        group_count = int(codes.max(initial=-1)) + 1
        self._block_rows = max(BLOCK, _MIN_BLOCK_ROWS_PER_GROUP * group_count)
        self._sizes_by_block = np.array(
            map_blocks(
                lambda rows: np.bincount(codes[rows], minlength=group_count),
                len(codes),
                self._block_rows,
            )
        )
        self.sizes = self._sizes_by_block.sum(axis=0)

        widths = _padded_widths(self.sizes)
        by_width = np.argsort(widths, kind="stable")
        widths = widths[by_width]
        edges = np.append(0, np.cumsum(widths))
        self.starts = np.empty(group_count, int)
        self.starts[by_width] = edges[:-1]
        self._length = int(edges[-1])

        cuts = np.unique(np.searchsorted(edges, [*range(0, self._length, BLOCK), self._length]))
        self._group_blocks = [
            GroupBlock(by_width[first:stop], widths[first:stop], slice(edges[first], edges[stop]))
            for first, stop in pairwise(cuts)
        ]

    @cached_property
    def order(self) -> Ints:
        """All row positions, sorted by group. Each group's rows keep their order."""
        return self._argsort(slice(None)).astype(position_type(len(self.codes)))

    @cached_property
    def first_rows(self) -> Ints:
        """The first row of each group."""
        return first_rows(self.codes, len(self.sizes))

    def members(self) -> list[Ints]:
        """The rows of each group."""
        return np.split(self.order, np.cumsum(self.sizes)[:-1])

    def padded(self, read: Reader) -> Floats:
        """A new padded array of a column's values."""
        slots, padded = self._slots, np.full(self._length, np.nan)

        def scatter(rows: slice) -> None:
            padded[slots[rows].astype(np.intp)] = read(rows)

        map_blocks(scatter, len(slots))
        return padded

    def sort(self, padded: Floats) -> None:
        """Sort each group's segment of a padded array in place, with NaN last."""

        def sort_block(block: GroupBlock) -> None:
            start = block.places.start
            for width, count in zip(*np.unique(block.widths, return_counts=True), strict=True):
                stop = start + width * count
                padded[start:stop].reshape(count, width).sort(axis=1)
                start = stop

        map_threads(sort_block, self._group_blocks)

    def per_group(self, aggregate: Callable[[GroupBlock], Any]) -> NDArray[Any]:
        """Call `aggregate` on every block, and put the results in the order of the codes.

        The last axis of each result, and of the whole, runs over the groups.
        """
        parts = [np.asarray(part) for part in map_threads(aggregate, self._group_blocks)]
        whole = np.empty((*parts[0].shape[:-1], len(self.sizes)), parts[0].dtype)
        for block, part in zip(self._group_blocks, parts, strict=True):
            whole[..., block.groups] = part
        return whole

    def modes(self, read: Reader) -> Floats:
        """Two rows: each group's least and greatest mode. NaN if it has several values, all different."""
        padded = self.padded(read)
        self.sort(padded)
        return self.per_group(lambda block: _modes(block, padded[block.places]))

    def _argsort(self, rows: slice) -> Ints:
        codes = self.codes[rows]
        if len(self.sizes) <= 1 << 16:
            # Numpy sorts 16 bits by radix, which makes a grouped Hampel 3 times as fast.
            codes = codes.astype(np.uint16)
        return np.argsort(codes, kind="stable")

    @cached_property
    def _slots(self) -> Ints:
        """Each row's position in the padded array, by a counting sort of each block of rows."""
        slots = np.empty(len(self.codes), position_type(self._length))
        first_free = self.starts + np.cumsum(self._sizes_by_block, axis=0) - self._sizes_by_block

        def assign(rows: slice) -> None:
            block = rows.start // self._block_rows
            sizes = self._sizes_by_block[block]
            shifts = first_free[block] - (np.cumsum(sizes) - sizes)
            positions = np.repeat(shifts.astype(slots.dtype), sizes)
            positions += np.arange(len(positions), dtype=slots.dtype)
            slots[rows][self._argsort(rows)] = positions

        map_blocks(assign, len(slots), self._block_rows)
        return slots


def _padded_widths(sizes: Ints) -> Ints:
    """The sizes of small groups rounded up to a geometric scale, and those of large ones as they are."""
    exponents = np.ceil(np.log2(sizes) * _WIDTHS_PER_DOUBLING) / _WIDTHS_PER_DOUBLING
    rounded_up = np.maximum((2**exponents).astype(int), sizes)
    return np.where(sizes < _MIN_UNPADDED_SIZE, rounded_up, sizes)


def _modes(block: GroupBlock, values: Floats) -> Floats:
    """The least and greatest mode of each group in a block, from the longest runs in its sorted segment."""
    offsets = block.offsets
    repeats = values[1:] == values[:-1]
    repeats[offsets[1:] - 1] = False  # a run cannot cross into the next group
    run_starts, run_stops = true_runs(repeats)
    run_lengths = run_stops - run_starts
    run_groups = np.searchsorted(offsets, run_starts, "right") - 1
    longest = np.zeros(len(offsets), run_lengths.dtype)
    np.maximum.at(longest, run_groups, run_lengths)
    is_longest = run_lengths == longest[run_groups]

    # Where no value repeats, there is a mode only if there is just one value.
    value_counts = block.reduce(np.add, ~np.isnan(values), int)
    modes = np.tile(np.where(value_counts == 1, values[offsets], np.nan).astype(float), (2, 1))
    np.fmin.at(modes[0], run_groups[is_longest], values[run_starts[is_longest]])
    np.fmax.at(modes[1], run_groups[is_longest], values[run_starts[is_longest]])
    return modes
