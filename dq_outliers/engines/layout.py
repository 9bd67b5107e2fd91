"""Arranges rows by group, so that numpy can work on all the groups at once."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dq_outliers.engines.column import Column
from dq_outliers.numerics.arrays import Floats, Ints, in_threads

_WIDTHS_PER_DOUBLING = 6


def combined_codes(columns: Sequence[Column], combined: Any = None) -> Ints:
    """One code for each distinct row, counting from 0. Missing cells are equal."""
    if combined is None and len(columns) == 1 and (dense := _dense(columns[0])) is not None:
        return dense
    for column in columns:
        codes, values = column.codes()
        if combined is None and (not len(codes) or codes.min() >= 0):
            combined = codes
        else:
            earlier = 0 if combined is None else combined
            combined = pd.factorize(earlier * (len(values) + 1) + codes + 1)[0]
    return np.asarray(combined)


def _dense(column: Column) -> Ints | None:
    """Integers in a narrow range need no hashing."""
    if not column.type.integer or (values := column.raw()).dtype != np.int64 or not len(values):
        return None
    if int(values.max()) - int(low := values.min()) > len(values):
        return None
    values = values - low
    occurs = np.bincount(values) > 0
    return np.asarray(values if occurs.all() else (np.cumsum(occurs) - 1).take(values))


class Layout:
    """Each group has a stretch of one flat array, padded with NaN to one of a few widths."""

    def __init__(self, codes: Ints) -> None:
        self.codes = codes
        self.sizes: Ints = np.bincount(codes)
        steps = np.ceil(np.log2(self.sizes) * _WIDTHS_PER_DOUBLING) / _WIDTHS_PER_DOUBLING
        widths = np.maximum((2**steps).astype(int), self.sizes)
        self._by_width = np.argsort(widths, kind="stable")
        self._widths = widths[self._by_width]
        self._edges = np.cumsum(self._widths) - self._widths
        self.starts: Ints = np.empty_like(self._edges)
        self.starts[self._by_width] = self._edges

    @cached_property
    def order(self) -> Ints:
        """Positions, group after group."""
        small = len(self.sizes) <= 1 << 16  # numpy sorts 16-bit keys by radix
        return np.argsort(self.codes.astype(np.uint16) if small else self.codes, kind="stable")

    @cached_property
    def first_rows(self) -> Ints:
        return np.asarray(self.order[np.cumsum(self.sizes) - self.sizes])

    def members(self) -> list[Ints]:
        return np.split(self.order, np.cumsum(self.sizes)[:-1])

    @cached_property
    def _slots(self) -> Ints:
        slots = np.empty(len(self.codes), int)
        gaps = np.repeat(self.starts - (np.cumsum(self.sizes) - self.sizes), self.sizes)
        gaps += np.arange(len(slots))
        slots[self.order] = gaps
        return slots

    def padded(self, values: NDArray[Any]) -> Floats:
        flat = np.full(self._widths.sum(), np.nan)
        flat[self._slots] = values
        return flat

    def spread(self, per_group: Floats) -> Floats:
        return np.repeat(per_group[self._by_width], self._widths)

    def sort(self, flat: Floats) -> None:
        widths, firsts, counts = np.unique(self._widths, return_index=True, return_counts=True)
        matrices = [
            part
            for width, start, count in zip(widths, self._edges[firsts], counts, strict=True)
            for part in np.array_split(flat[start : start + width * count].reshape(count, width), 2)
        ]
        in_threads(lambda matrix: matrix.sort(axis=1), matrices, len(flat) > 200_000)

    def reduce(self, combine: np.ufunc, flat: NDArray[Any], dtype: type = float) -> NDArray[Any]:
        totals: NDArray[Any] = np.empty(len(self.sizes), dtype)
        totals[self._by_width] = combine.reduceat(flat, self._edges, dtype=dtype)
        return totals
