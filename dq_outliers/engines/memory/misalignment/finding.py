"""Runs the search for slid rows on a table: by one field, and then by two."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dq_outliers.engines.memory.blocks import BLOCK, map_blocks
from dq_outliers.engines.memory.misalignment.cells import cells_of
from dq_outliers.engines.memory.misalignment.search import SlideSearch, SlidRows
from dq_outliers.engines.memory.misalignment.tokens import BLANK, Alphabet, Tokens
from dq_outliers.engines.memory.table import MemoryTable
from dq_outliers.engines.row_statistics import Misalignment
from dq_outliers.numerics.arrays import Bools, sample_positions, true_positions

_ALPHABET_ROWS = 20_000
"""The sample from which each column's tokens are chosen. More rows would hardly change them."""
_BACKGROUND_ROWS, _BACKGROUND_A_CANDIDATE = 10_000, 3
"""The search by two fields sees its candidates among at least this many other rows, in all and
for each. With fewer, slid rows would shape the picture of their columns; more only take longer."""


def find_misalignments(table: MemoryTable, names: Sequence[str]) -> list[Misalignment]:
    """The rows that slid, by kind of slide. No row is in two."""
    pairs = _token_pairs(table, names, 1)
    found = SlideSearch(pairs, 1).find()
    # A slide by two fields leaves two blanks side by side, so only such rows need that search.
    is_candidate = np.zeros(table.row_count, bool)
    for left, right in pairs[:-1]:
        is_candidate |= (left == BLANK) & (right == BLANK)
    del pairs, left, right
    if len(names) > 3 and is_candidate.any():
        found += _slid_by_two(table, names, is_candidate)
    return [
        Misalignment(slid.slide.step, slid.slide.first, slid.rows, slid.scores)
        for slid in _each_row_once(found)
    ]


def _slid_by_two(table: MemoryTable, names: Sequence[str], is_candidate: Bools) -> list[SlidRows]:
    background = max(_BACKGROUND_ROWS, _BACKGROUND_A_CANDIDATE * int(is_candidate.sum()))
    if background >= table.row_count / 2:
        return SlideSearch(_token_pairs(table, names, 2), 2).find()
    is_candidate[sample_positions(table.row_count, background)] = True
    searched = true_positions(is_candidate)
    found = SlideSearch(_token_pairs(table.take(searched), names, 2), 2).find()
    return [slid._replace(rows=searched[slid.rows]) for slid in found]


def _token_pairs(
    table: MemoryTable, names: Sequence[str], step: int
) -> list[tuple[Tokens, Tokens]]:
    """The tokens of each column and of the one `step` to its right, in an alphabet for the two."""
    sample, width = table.at_most(_ALPHABET_ROWS), len(names)
    own = table.each(lambda name: Alphabet.of(cells_of(sample.column(name))), names)
    shared = [own[at].merged(own[(at + step) % width]) for at in range(width)]
    tokens = np.empty((width, 2, table.row_count), np.uint8)

    def tokenise(block: slice) -> None:
        for at, name in enumerate(names):
            cells, left = cells_of(table.column(name).take(block)), (at - step) % width
            tokens[at, 0, block] = shared[at].tokens(cells)
            tokens[left, 1, block] = shared[left].tokens(cells)

    map_blocks(tokenise, table.row_count, BLOCK // 2)
    return [(left, right) for left, right in tokens]


def _each_row_once(found: list[SlidRows]) -> list[SlidRows]:
    """A row that fits several slides goes with the one that it fits best."""
    if len(found) < 2:
        return found
    rows, scores = (
        np.concatenate([s.rows for s in found]),
        np.concatenate([s.scores for s in found]),
    )
    order = np.argsort(-scores, kind="stable")
    wins = np.zeros(len(rows), bool)
    wins[order[np.unique(rows[order], return_index=True)[1]]] = True
    parts = np.split(wins, np.cumsum([len(slid.rows) for slid in found])[:-1])
    return [
        SlidRows(slid.slide, slid.rows[kept], slid.scores[kept])
        for slid, kept in zip(found, parts, strict=True)
        if kept.any()
    ]
