"""A matrix view of several columns, read a block of rows at a time so that they are never copied."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from dq_outliers.numerics.arrays import Bools, Floats, Ints, Reader
from dq_outliers.numerics.chunks import CHUNK, ChunkMapper, fill_chunks, map_chunks
from dq_outliers.numerics.ellipsoid import Ellipsoid, Scatter

_Result = TypeVar("_Result")

_CELLS_PER_BLOCK = 2 * CHUNK
"""More would leave the processor's cache; fewer, and Python's calls dominate."""
_MIN_BLOCK_ROWS = 4096
"""For wide tables. Lower saves memory, but each column is then read in more, smaller calls."""
_MAX_BLOCK_ROWS = CHUNK // 4
"""For narrow tables. Higher makes the temporary arrays larger, and leaves fewer blocks to share."""


def take_rows(matrix: Floats, positions: Ints) -> Floats:
    """Like `matrix[positions]`, but column-major, as the blocks of a `RowMatrix` are."""
    return matrix.T.take(positions, 1).T


class RowMatrix:
    """A matrix of `length` rows and `width` columns, whose rows are assembled on demand."""

    def __init__(
        self,
        columns: Sequence[Reader],
        length: int,
        transform: Callable[[Floats], None] | None = None,
        mapper: ChunkMapper = map_chunks,
    ) -> None:
        """`transform` changes each block in place as it is read. `mapper` runs work on the blocks."""
        self.columns = columns
        self.length = length
        self.width = len(columns)
        self.mapper = mapper
        self._transform = transform
        self._block_rows = int(
            np.clip(_CELLS_PER_BLOCK // self.width, _MIN_BLOCK_ROWS, _MAX_BLOCK_ROWS)
        )
        self._only_block: Floats | None = None
        if length <= self._block_rows:
            self._only_block = self[:]

    @classmethod
    def of(cls, matrix: Floats) -> RowMatrix:
        """Wrap a two-dimensional array."""
        return cls([column.__getitem__ for column in matrix.T], len(matrix))

    def __getitem__(self, rows: slice | Ints) -> Floats:
        if self._only_block is not None:
            return self._only_block[rows]
        matrix: Floats = np.concatenate([read(rows) for read in self.columns], dtype=float)
        matrix = matrix.reshape(self.width, -1).T
        if self._transform:
            self._transform(matrix)
        return matrix

    def each_block(self, function: Callable[[Floats], _Result], mask: Bools) -> list[_Result]:
        """Call `function` on each block's rows that are in `mask`, and list the results."""

        def apply(block: slice) -> _Result:
            matrix, wanted = self[block], mask[block]
            return function(matrix if wanted.all() else take_rows(matrix, np.flatnonzero(wanted)))

        return self.mapper(apply, self.length, self._block_rows)

    def each_row(self, function: Callable[[Floats], Any], dtype: DTypeLike = float) -> NDArray[Any]:
        """One value for each row, where `function` maps a block of rows to their values."""
        return fill_chunks(
            lambda block: function(self[block]), self.length, dtype, self._block_rows, self.mapper
        )

    def scatter(self, mask: Bools) -> Scatter:
        """The mean and scatter matrix of the rows in `mask`."""
        return reduce(Scatter.merged, self.each_block(Scatter.of, mask))

    def squared_distances(self, ellipsoid: Ellipsoid, mask: Bools) -> Floats:
        """The squared Mahalanobis distance of each row in `mask`, and NaN for the others."""
        squared = self.each_row(ellipsoid.squared_distances)
        if not mask.all():
            np.putmask(squared, ~mask, np.nan)
        return squared
