"""Arranges rows by group, so that numpy can work on many groups at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dq_outliers.engines.memory.blocks import BLOCK, fill_blocks, map_blocks
from dq_outliers.engines.memory.column import Column
from dq_outliers.engines.memory.threads import map_threads
from dq_outliers.numerics.arrays import Floats, Ints, Reader, true_runs
from dq_outliers.numerics.chunks import chunks, position_type

_WIDTHS_PER_DOUBLING = 6


def combined_codes(columns: Sequence[Column]) -> Ints:
    """One code for each distinct row, counting from 0. Missing cells are equal."""
    combined = _codes(columns[0])
    for column in columns[1:]:
        combined = refined(combined, column)
    return combined


def refined(codes: Ints, column: Column) -> Ints:
    """Codes that also tell apart the rows in which a column differs."""
    own = _codes(column)
    kinds = int(own.max(initial=0)) + 1
    pairs = fill_blocks(
        lambda block: codes[block] * np.int64(kinds) + own[block], len(own), np.int64
    )
    dense = _dense(pairs)
    return pd.factorize(pairs)[0].astype(position_type(len(pairs))) if dense is None else dense


def _codes(column: Column) -> Ints:
    is_plain = column.type.integer and column.raw(slice(0, 1)).dtype.kind == "i"
    if is_plain and (dense := _dense(column.raw())) is not None:
        return dense
    codes, values = column.codes()
    codes[codes < 0] = len(values)
    return codes.astype(position_type(len(codes)))


def _dense(values: NDArray[Any]) -> Ints | None:
    """Integers in a narrow range need no hashing."""
    if values.dtype.kind != "i" or not len(values):
        return None
    low, high = int(values.min()), int(values.max())
    if high - low > len(values):
        return None
    dtype, occurs = position_type(len(values)), np.zeros(high - low + 1, bool)
    codes = fill_blocks(
        lambda block: np.subtract(values[block], low, dtype=int), len(values), dtype
    )
    for block in chunks(len(codes)):
        occurs[codes[block]] = True
        if len(occurs) <= BLOCK and occurs.all():
            return codes
    numbered = np.cumsum(occurs, dtype=dtype) - 1
    map_blocks(lambda block: codes.__setitem__(block, numbered.take(codes[block])), len(codes))
    return codes


def first_rows(codes: Ints, kinds: int) -> Ints:
    """Where each code first appears."""
    first = np.full(kinds, len(codes), position_type(len(codes)))
    for block in chunks(len(codes)):
        np.minimum.at(first, codes[block], np.arange(block.start, block.stop, dtype=first.dtype))
        if kinds <= BLOCK and first.max(initial=0) < len(codes):
            break
    return first


class GroupBlock(NamedTuple):
    """Some groups that stand side by side in the flat array."""

    groups: Ints
    widths: Ints
    places: slice

    def spread(self, per_group: NDArray[Any]) -> NDArray[Any]:
        """From an entry for each of these groups to one for each of their places."""
        return np.repeat(per_group, self.widths) if len(self.widths) > 1 else per_group

    def reduce(self, combine: np.ufunc, flat: NDArray[Any], dtype: type = float) -> NDArray[Any]:
        edges = np.cumsum(self.widths) - self.widths
        return np.asarray(combine.reduceat(flat, edges, dtype=dtype))


class GroupIndex:
    """Each group has a stretch of one flat array, padded with NaN to one of a few widths."""

    def __init__(self, codes: Ints) -> None:
        self.codes, kinds = codes, int(codes.max(initial=-1)) + 1
        self._block = max(BLOCK, 8 * kinds)
        self._counts = np.array(
            map_blocks(
                lambda rows: np.bincount(codes[rows], minlength=kinds), len(codes), self._block
            )
        )
        self.sizes: Ints = self._counts.sum(axis=0)
        steps = np.ceil(np.log2(self.sizes) * _WIDTHS_PER_DOUBLING) / _WIDTHS_PER_DOUBLING
        # A large group is sorted by itself, and needs no padding to match others.
        widths = np.maximum((2**steps).astype(int) * (self.sizes < BLOCK // 8), self.sizes)
        by_width = np.argsort(widths, kind="stable")
        widths = widths[by_width]
        edges = np.append(0, np.cumsum(widths))
        self.starts: Ints = np.empty(kinds, int)
        self.starts[by_width], self._length = edges[:-1], int(edges[-1])
        cuts = np.unique(np.searchsorted(edges, [*range(0, self._length, BLOCK), self._length]))
        self._pieces = [
            GroupBlock(by_width[first:last], widths[first:last], slice(edges[first], edges[last]))
            for first, last in pairwise(cuts)
        ]

    def _order(self, rows: slice) -> Ints:
        codes, small = self.codes[rows], len(self.sizes) <= 1 << 16  # numpy sorts 16 bits by radix
        return np.argsort(codes.astype(np.uint16) if small else codes, kind="stable")

    @cached_property
    def order(self) -> Ints:
        """Positions, group after group."""
        return self._order(slice(None)).astype(position_type(len(self.codes)))

    @cached_property
    def first_rows(self) -> Ints:
        return first_rows(self.codes, len(self.sizes))

    def members(self) -> list[Ints]:
        return np.split(self.order, np.cumsum(self.sizes)[:-1])

    @cached_property
    def _slots(self) -> Ints:
        slots = np.empty(len(self.codes), position_type(self._length))
        free = self.starts + np.cumsum(self._counts, axis=0) - self._counts

        def assign(rows: slice) -> None:
            counts = self._counts[at := rows.start // self._block]
            places = np.repeat(
                (free[at] - (np.cumsum(counts) - counts)).astype(slots.dtype), counts
            )
            places += np.arange(len(places), dtype=slots.dtype)
            slots[rows][self._order(rows)] = places

        map_blocks(assign, len(slots), self._block)
        return slots

    def padded(self, read: Reader) -> Floats:
        slots, flat = self._slots, np.full(self._length, np.nan)
        map_blocks(
            lambda rows: flat.__setitem__(slots[rows].astype(np.intp), read(rows)), len(slots)
        )
        return flat

    def sort(self, flat: Floats) -> None:
        def sort(piece: GroupBlock) -> None:
            start = piece.places.start
            for width, count in zip(*np.unique(piece.widths, return_counts=True), strict=True):
                flat[start : (start := start + width * count)].reshape(count, width).sort(axis=1)

        map_threads(sort, self._pieces)

    def per_group(self, work: Callable[[GroupBlock], Any]) -> NDArray[Any]:
        """Joins the answers for the pieces. The last axis runs over the groups."""
        parts = [np.asarray(part) for part in map_threads(work, self._pieces)]
        whole = np.empty((*parts[0].shape[:-1], len(self.sizes)), parts[0].dtype)
        for piece, part in zip(self._pieces, parts, strict=True):
            whole[..., piece.groups] = part
        return whole

    def modes(self, read: Reader) -> Floats:
        """Each group's lowest and highest commonest value. NaN if it has several and none repeats."""
        flat = self.padded(read)
        self.sort(flat)

        def modes(piece: GroupBlock) -> Floats:
            values, edges = flat[piece.places], np.cumsum(piece.widths) - piece.widths
            repeats = values[1:] == values[:-1]
            repeats[edges[1:] - 1] = False
            starts, stops = true_runs(repeats)
            owners, lengths = np.searchsorted(edges, starts, "right") - 1, stops - starts
            longest = np.zeros(len(edges), lengths.dtype)
            np.maximum.at(longest, owners, lengths)
            leads = lengths == longest[owners]
            # Where no value repeats, there is a commonest only if there is just one.
            found = np.where(
                piece.reduce(np.add, ~np.isnan(values), int) == 1, values[edges], np.nan
            )
            ends = np.array([found, found])
            np.fmin.at(ends[0], owners[leads], values[starts[leads]])
            np.fmax.at(ends[1], owners[leads], values[starts[leads]])
            return ends

        return self.per_group(modes)
