"""Passes over a long array a chunk at a time, so that no temporary array has its whole length.

They run one chunk after another, unless the caller hands in a `ChunkMapper` that uses threads.
"""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

CHUNK = 1 << 17
"""Values in a chunk: 1 MB of floats. More would leave the cache; fewer, and Python's calls dominate."""

_MOST_SHORT_POSITIONS = 1 << 30
"""Half the range of 32 bits, so that the sum of two positions still fits."""

_Answer = TypeVar("_Answer")


class ChunkMapper(Protocol):
    """A way to run some work on every chunk: `map_chunks`, or the like of it on threads."""

    def __call__(
        self, work: Callable[[slice], _Answer], length: int, size: int = CHUNK
    ) -> list[_Answer]:
        """The answer for each chunk of `size` positions, in order."""


def chunks(length: int, size: int = CHUNK) -> list[slice]:
    """Slices of at most `size` that cover `length` positions. There is always at least one."""
    return [slice(start, min(start + size, length)) for start in range(0, max(length, 1), size)]


def map_chunks(work: Callable[[slice], _Answer], length: int, size: int = CHUNK) -> list[_Answer]:
    """The answer for each chunk of positions, in order."""
    return [work(chunk) for chunk in chunks(length, size)]


def fill_chunks(
    work: Callable[[slice], Any],
    length: int,
    dtype: DTypeLike = float,
    size: int = CHUNK,
    mapper: ChunkMapper = map_chunks,
) -> NDArray[Any]:
    """One array of every chunk's answers, where `work` gives one answer for each position."""
    whole = np.empty(length, dtype)
    mapper(lambda chunk: whole.__setitem__(chunk, work(chunk)), length, size)
    return whole


def search_chunks(
    test: Callable[[slice], NDArray[np.bool_]], length: int, mapper: ChunkMapper = map_chunks
) -> NDArray[np.integer[Any]]:
    """The ascending positions at which `test`, given a chunk, is true."""

    def search(chunk: slice) -> NDArray[np.integer[Any]]:
        return np.asarray(np.flatnonzero(test(chunk)) + chunk.start, position_type(length))

    return np.concatenate(mapper(search, length))


def position_type(length: int) -> type[np.signedinteger[Any]]:
    """The smaller integer type that can hold positions in an array of this length."""
    return np.int32 if length < _MOST_SHORT_POSITIONS else np.int64
