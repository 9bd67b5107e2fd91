"""What each cell says about whether its row slid sideways.

Its evidence is the log of how much likelier it is in the column it would have come from than in
its own.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from dq_outliers.engines.memory.blocks import BLOCK, fill_blocks
from dq_outliers.engines.memory.misalignment.tokens import BLANK, FIRST_NUMBER, SIZE, Tokens
from dq_outliers.numerics.arrays import Floats, Ints, count_codes

SUSPECT = 4.0
"""The evidence from which a row is worth a closer look."""
_MOST_FROM_A_CELL = 9.0
_MOST_FROM_A_BLANK = 4.6


class Slide(NamedTuple):
    """Fields moved by `step` (negative is left), and `first` is the first column affected."""

    step: int
    first: int


class Evidence(NamedTuple):
    """What some rows say for one slide."""

    slide: Slide
    moved: Floats
    """From the cells that would have moved."""
    taken: Any
    """From the cell that they would have left, if that is not `blank`."""
    blank: Any
    bonus: Any
    is_distinct: bool
    typical: float

    def values(self) -> Floats:
        return np.asarray(self.moved + self.taken * ~self.blank)

    def gap(self) -> Any:
        """Among columns that are much alike, odd rows can resemble a slide in many small ways at once.

        There a single row needs its blank, and only a stretch round the whole row can do without.
        """
        return self.bonus * self.blank + np.float32(0 if self.is_distinct else -999) * ~self.blank

    def gains(self, values: Floats) -> Floats:
        if self.slide.first and not self.is_distinct:
            values = values + np.minimum(self.gap(), 0)
        return np.maximum(values, np.float32(-max(self.typical, SUSPECT)))

    @property
    def is_hopeless(self) -> bool:
        return self.blank is np.False_ and not self.is_distinct and self.slide.first > 0


class Pair:
    """A column and the one `step` to its right, with the evidence that each cell gives."""

    def __init__(self, left: Tokens, right: Tokens, rows_end_early: bool) -> None:
        self.tokens, self._rows_end_early = (left, right), rows_end_early
        self._counts = [count_codes(tokens, SIZE) for tokens in self.tokens]

    def fit(self, set_aside: Ints) -> None:
        counts = [
            count - count_codes(tokens[set_aside], SIZE)
            for count, tokens in zip(self._counts, self.tokens, strict=True)
        ]
        total = counts[0].sum()
        rarity = np.log((total + 1) / (counts[0][BLANK] + 1))
        self.blank_bonus = min(rarity, _MOST_FROM_A_BLANK)
        given = [max(count[1:].sum(), 1) for count in counts]
        overlap = np.minimum(counts[0] / given[0], counts[1] / given[1])[1:].sum()
        self.is_distinct = bool(min(given) > 2 and overlap < 0.05 + 1.5 / min(given))
        self.weights = [1.0, 1.0]
        self._evidence, self._expected = [], []
        for own, other in (counts, counts[::-1]):
            # A cell is no witness for itself, and text among numbers is rarer than an odd number.
            is_number = np.arange(SIZE) >= FIRST_NUMBER
            kin = np.where(is_number, own[FIRST_NUMBER:].sum(), own[1:FIRST_NUMBER].sum())
            doubt = np.where((kin > 0.02 * own[1:].sum()) & (not self.is_distinct), 0.5, 0.02)
            doubt[BLANK] = 0.5 + 0.002 * total
            # A value is judged among the values. That one column is blank more often says nothing of it.
            scale = np.where(
                np.arange(SIZE) == BLANK, 1, (own[1:].sum() + 1) / (other[1:].sum() + 1)
            )
            ratio = np.log(
                (other * scale + np.maximum(doubt, 0.1)) / (np.maximum(own - 1, 0) + doubt)
            )
            if self._rows_end_early:
                ratio[BLANK] = min(ratio[BLANK], 0)
            ratio[1:] *= own[1:].sum() > 2
            ratio[other == 0] = np.minimum(ratio[other == 0], 0)
            ratio -= np.count_nonzero(own) / (total + 1)  # what the counts' own noise would give
            evidence = np.clip(ratio, -_MOST_FROM_A_CELL, _MOST_FROM_A_CELL)
            self._evidence.append(evidence.astype(np.float32))
            self._expected.append(float(evidence @ other / max(total, 1)))

    def evidence(self, side: int, rows: slice | Ints) -> Floats:
        """That the cells of one side came from the other."""
        by_token, tokens = (
            self._evidence[side] * np.float32(self.weights[side]),
            self.tokens[side][rows],
        )
        if len(tokens) <= BLOCK:
            return np.asarray(by_token.take(tokens))
        return fill_blocks(lambda block: by_token.take(tokens[block]), len(tokens), np.float32)

    def blanks(self, rows: slice | Ints) -> Any:
        """Where the left side is blank, which may be just False."""
        return self.tokens[0][rows] == BLANK if self._counts[0][BLANK] else np.False_

    def expected(self, side: int) -> float:
        """The mean evidence of cells that did come from the other side."""
        return self._expected[side] * self.weights[side]


def end_early(columns: Sequence[Tokens]) -> bool:
    """Whether rows stop at various columns, as cohorts and unfinished forms do.

    A blank at the end of a row is then no sign of a slide.
    """
    ended, by_chance, lengths = columns[-1] == BLANK, float(len(columns[0])), 0
    for blanks, (last, before) in enumerate(pairwise(reversed(columns)), start=1):
        if (count := np.count_nonzero(ended)) < 2:
            break
        by_chance *= np.count_nonzero(last == BLANK) / len(last)
        ended &= before == BLANK
        if blanks > 1 and count > max(np.count_nonzero(ended), 1.5 * by_chance):
            lengths += 1
    return lengths >= min(2, len(columns) - 2) > 0
