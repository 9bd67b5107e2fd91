"""The rows of several columns, read a block at a time so that the table is never copied."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from dq_outliers.numerics.arrays import Bools, Floats, Ints, Reader
from dq_outliers.numerics.chunks import CHUNK, ChunkMapper, fill_chunks, map_chunks
from dq_outliers.numerics.ellipsoid import Ellipsoid, Scatter

_Answer = TypeVar("_Answer")
_FEWEST_IN_A_BLOCK = 4096
_MOST_IN_A_BLOCK = CHUNK // 4


class RowMatrix:
    def __init__(
        self,
        columns: Sequence[Reader],
        length: int,
        change: Callable[[Floats], None] | None = None,
        mapper: ChunkMapper = map_chunks,
    ) -> None:
        """`change` is applied in place to each block that is read."""
        self.columns, self.length, self.width, self._change = columns, length, len(columns), change
        self.mapper = mapper
        self._block = int(np.clip(2 * CHUNK // self.width, _FEWEST_IN_A_BLOCK, _MOST_IN_A_BLOCK))
        self._matrix: Floats | None = None
        if length <= self._block:
            self._matrix = self[:]

    @classmethod
    def of(cls, matrix: Floats) -> RowMatrix:
        return cls([column.__getitem__ for column in matrix.T], len(matrix))

    def __getitem__(self, rows: slice | Ints) -> Floats:
        if self._matrix is not None:
            return self._matrix[rows]
        matrix: Floats = np.concatenate([read(rows) for read in self.columns], dtype=float)
        matrix = matrix.reshape(self.width, -1).T
        if self._change:
            self._change(matrix)
        return matrix

    def each_block(self, work: Callable[[Floats], _Answer], among: Bools) -> list[_Answer]:
        def on(block: slice) -> _Answer:
            matrix, wanted = self[block], among[block]
            return work(matrix if wanted.all() else matrix.T.take(np.flatnonzero(wanted), 1).T)

        return self.mapper(on, self.length, self._block)

    def each_row(self, work: Callable[[Floats], Any], dtype: DTypeLike = float) -> NDArray[Any]:
        """`work` takes a block of rows, and gives one answer for each."""
        return fill_chunks(
            lambda block: work(self[block]), self.length, dtype, self._block, self.mapper
        )

    def scatter(self, among: Bools) -> Scatter:
        return reduce(Scatter.joined, self.each_block(Scatter.of, among))

    def squared_distances(self, ellipsoid: Ellipsoid, among: Bools) -> Floats:
        """NaN for the rows that are not `among` those wanted."""
        squared = self.each_row(ellipsoid.squared_distances)
        if not among.all():
            np.putmask(squared, ~among, np.nan)
        return squared
