"""Passes over a long column, with its blocks of rows shared among threads."""

from collections.abc import Callable
from typing import Any, TypeVar

from numpy.typing import DTypeLike, NDArray

from dq_outliers.engines.memory.threads import map_threads
from dq_outliers.numerics.arrays import Bools, Ints
from dq_outliers.numerics.chunks import CHUNK, chunks, fill_chunks, search_chunks

BLOCK = CHUNK
"""Rows in a block."""

_BLOCKS_A_TURN = 2
"""Blocks that a thread takes at once. Fewer balance the load better, and cost more handovers."""
_TURNS_A_THREAD = 2
"""Starting a thread pays only if it gets at least this many turns."""

_Answer = TypeVar("_Answer")


def map_blocks(work: Callable[[slice], _Answer], length: int, size: int = BLOCK) -> list[_Answer]:
    """The answer for each block of positions, in order."""
    if length <= size:
        return [work(slice(0, length))]
    blocks = chunks(length, size)
    turns = [blocks[some] for some in chunks(len(blocks), _BLOCKS_A_TURN)]
    answers = map_threads(
        lambda turn: [work(block) for block in turn], turns, len(turns) // _TURNS_A_THREAD
    )
    return [answer for turn in answers for answer in turn]


def fill_blocks(
    work: Callable[[slice], Any], length: int, dtype: DTypeLike = float, size: int = BLOCK
) -> NDArray[Any]:
    """One array of every block's answers, where `work` gives one answer for each position."""
    return fill_chunks(work, length, dtype, size, map_blocks)


def positions_where(test: Callable[[slice], Bools], length: int) -> Ints:
    """The ascending positions at which `test`, given a block, is true."""
    return search_chunks(test, length, map_blocks)
