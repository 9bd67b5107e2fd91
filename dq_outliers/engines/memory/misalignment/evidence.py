"""The evidence that a row's fields slid sideways. The model is our own heuristic.

Evidence is a log-likelihood ratio. For one cell, it compares the frequency of the cell's token in
the column that it would have come from with the frequency in its own column.
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dq_outliers.engines.memory.blocks import fill_blocks
from dq_outliers.engines.memory.misalignment.tokens import (
    BLANK,
    FIRST_NUMBER,
    FIRST_VALUE,
    TOKEN_COUNT,
    Tokens,
)
from dq_outliers.numerics.arrays import Bools, Floats, Ints, count_codes

SUSPECT_EVIDENCE = 4.0
"""The evidence from which a row is examined further. Lower misses fewer rows, and examines more."""

_MAX_CELL_EVIDENCE = 9.0
"""The most that one cell says, either way. Higher lets one odd cell decide; lower needs more columns."""
_MAX_BLANK_EVIDENCE = 4.6
"""The most that the blank left by a slide says: log 100. Higher flags rows for a missing value alone."""
_RULED_OUT = np.float32(-999)
"""A log-likelihood ratio that no evidence from cells outweighs."""

_MIN_VALUES = 3
"""A column with fewer non-blank cells gives no evidence. Lower trusts frequencies that mean nothing."""
_MAX_OVERLAP, _MAX_OVERLAPPING_CELLS = 0.05, 1.5
"""Two columns are disjoint if their token distributions overlap by less than this share, plus so
many cells. Higher trusts slides without a blank between columns that are alike; lower misses them."""

# Pseudo-counts are added to the token counts. Higher ones weaken the evidence of rare tokens, which
# gives fewer false alarms and misses more slides.
_PSEUDO_COUNT = 0.5
"""For a token that the column could plausibly hold."""
_FOREIGN_PSEUDO_COUNT = 0.02
"""For text among numbers, a number among text, and any token if the two columns are disjoint."""
_MIN_SOURCE_PSEUDO_COUNT = 0.1
"""The least that is added in the source column. Higher forgives a slide more for an unseen token."""
_BLANK_PSEUDO_SHARE = 0.002
"""The share of the rows that is added for blanks, since any column may have a few."""
_MAX_FOREIGN_SHARE = 0.02
"""Text, or numbers, are foreign to a column in which they make up at most this share of the values.

Higher takes a genuine minority for slid cells; lower lets slid cells vouch for each other.
"""

_MIN_RAGGED_ROWS, _MIN_RAGGED_EXCESS = 2, 1.5
"""A run of trailing blanks is systematic in so many rows, and so many times more than by chance.

Lower discards the evidence of trailing blanks too readily; higher takes short rows for slid ones.
"""
_MIN_RAGGED_LENGTHS = 2
"""Distinct lengths of such runs that make a table ragged, with the same trade-off."""


class Direction(IntEnum):
    """Which way fields slid. It is also the side of a `ColumnPair` in which they landed."""

    LEFT = 0
    RIGHT = 1


class Slide(NamedTuple):
    """Fields moved by `step` columns (negative is left), from the column at position `first` on."""

    step: int
    first: int

    @property
    def direction(self) -> Direction:
        """Which way the fields moved."""
        return Direction.LEFT if self.step < 0 else Direction.RIGHT


class Evidence(NamedTuple):
    """The evidence for one slide in each of some rows."""

    slide: Slide
    moved: Floats
    """From the cells that would have moved."""
    vacated: Floats | np.float32
    """From the cells that they would have vacated, where those are not blank."""
    is_blank: Bools | None
    """Whether the vacated cells are blank, or None if in no row they count as such."""
    blank_evidence: np.float32
    """The evidence that blank vacated cells give."""
    has_disjoint_pair: bool
    """Whether some cell would have moved between two columns that have almost no token in common."""
    expected: float
    """The mean of `moved` in rows that did slide."""

    @property
    def is_ruled_out(self) -> bool:
        """Whether the slide needs a blank, and no row has one."""
        return self.is_blank is None and self._needs_blank_in_segment

    def from_values(self) -> Floats:
        """The evidence from the cells' values, without that from the blank."""
        total = self.moved + self.vacated
        if self.is_blank is not None:
            np.copyto(total, self.moved, where=self.is_blank)
        return total

    def from_blank(self) -> Floats | np.float32:
        """The evidence, for a row by itself, from whether the slide left its blank.

        Among columns that are much alike, an odd row can resemble a slide in many small ways at
        once. There, a row without the blank is ruled out.
        """
        without_blank = np.float32(0) if self.has_disjoint_pair else _RULED_OUT
        if self.is_blank is None:
            return without_blank
        return np.where(self.is_blank, self.blank_evidence, without_blank)

    def segment_gains(self, from_values: Floats) -> Floats:
        """What each row adds to a segment of slid rows. No one row can take away much."""
        if self._needs_blank_in_segment:
            from_values = from_values + np.minimum(self.from_blank(), 0)
        return np.maximum(from_values, np.float32(-max(self.expected, SUSPECT_EVIDENCE)))

    @property
    def _needs_blank_in_segment(self) -> bool:
        """A slide of the whole row can rotate its fields, and leave no blank."""
        return self.slide.first > 0 and not self.has_disjoint_pair


class ColumnPair:
    """Two columns between which a slide would move cells, and the evidence of each token in them.

    Call `fit` before anything else.
    """

    weights: list[float]
    """For each direction, a factor on the evidence that allows for dependence on other pairs."""
    is_disjoint: bool
    """Whether the two columns have almost no token in common."""
    blank_evidence: float
    """The evidence that a blank in the left column gives: the log of its rarity."""

    def __init__(self, left: Tokens, right: Tokens, is_ragged: bool) -> None:
        self.tokens = (left, right)
        self._is_ragged = is_ragged
        self._counts = [count_codes(tokens, TOKEN_COUNT) for tokens in self.tokens]

    def fit(self, excluded_rows: Ints) -> None:
        """Estimate the token frequencies from all other rows, and reset the weights to 1."""
        left, right = (
            counts - count_codes(tokens[excluded_rows], TOKEN_COUNT)
            for counts, tokens in zip(self._counts, self.tokens, strict=True)
        )
        rows = left.sum()
        self.blank_evidence = min(np.log((rows + 1) / (left[BLANK] + 1)), _MAX_BLANK_EVIDENCE)
        self.is_disjoint = _are_disjoint(left, right)
        self.weights = [1.0, 1.0]
        self._evidence_by_token, self._expected = [], []
        for own, source in ((left, right), (right, left)):
            evidence = self._log_likelihood_ratios(own, source)
            self._evidence_by_token.append(evidence.astype(np.float32))
            self._expected.append(float(evidence @ source / max(rows, 1)))

    def evidence(self, direction: Direction, rows: slice | Ints) -> Floats:
        """For each row, the evidence that a cell moved this way from one column into the other."""
        by_token = self._evidence_by_token[direction] * np.float32(self.weights[direction])
        tokens = self.tokens[direction][rows]
        return fill_blocks(lambda block: by_token.take(tokens[block]), len(tokens), np.float32)

    def expected(self, direction: Direction) -> float:
        """The mean evidence of cells that did move this way."""
        return self._expected[direction] * self.weights[direction]

    @property
    def has_blanks(self) -> bool:
        """Whether the left column is blank in any row."""
        return bool(self._counts[0][BLANK])

    def is_blank(self, rows: slice | Ints) -> Bools:
        """Whether the left column is blank in each of these rows."""
        return np.asarray(self.tokens[0][rows] == BLANK)

    def _log_likelihood_ratios(self, own: Ints, source: Ints) -> Floats:
        """For each token, the evidence that a cell of one column came from the other."""
        own_values, source_values = own[FIRST_VALUE:].sum(), source[FIRST_VALUE:].sum()
        # A value is judged among the values. That one column is blank more often says nothing of it.
        rescaled = source * ((own_values + 1) / (source_values + 1))
        rescaled[BLANK] = source[BLANK]
        pseudo_counts = self._pseudo_counts(own)
        in_source = rescaled + np.maximum(pseudo_counts, _MIN_SOURCE_PSEUDO_COUNT)
        in_own = np.maximum(own - 1, 0) + pseudo_counts  # leaving out the cell that is judged
        ratios: Floats = np.log(in_source / in_own)
        if self._is_ragged:
            ratios[BLANK] = min(ratios[BLANK], 0)
        if own_values < _MIN_VALUES:
            ratios[FIRST_VALUE:] = 0
        ratios[source == 0] = np.minimum(ratios[source == 0], 0)
        ratios -= np.count_nonzero(own) / (own.sum() + 1)  # the bias from estimating so many counts
        return np.clip(ratios, -_MAX_CELL_EVIDENCE, _MAX_CELL_EVIDENCE)

    def _pseudo_counts(self, own: Ints) -> Floats:
        pseudo_counts = np.full(TOKEN_COUNT, _FOREIGN_PSEUDO_COUNT)
        if not self.is_disjoint:
            for kind in (slice(FIRST_VALUE, FIRST_NUMBER), slice(FIRST_NUMBER, None)):
                if own[kind].sum() > _MAX_FOREIGN_SHARE * own[FIRST_VALUE:].sum():
                    pseudo_counts[kind] = _PSEUDO_COUNT
        pseudo_counts[BLANK] = _PSEUDO_COUNT + _BLANK_PSEUDO_SHARE * own.sum()
        return pseudo_counts


def _are_disjoint(left: Ints, right: Ints) -> bool:
    """Whether two columns' token counts, blanks aside, have almost nothing in common."""
    left, right = left[FIRST_VALUE:], right[FIRST_VALUE:]
    values = min(left.sum(), right.sum())
    if values < _MIN_VALUES:
        return False
    overlap = np.minimum(left / left.sum(), right / right.sum()).sum()
    return bool(overlap < _MAX_OVERLAP + _MAX_OVERLAPPING_CELLS / values)


def is_ragged(columns: Sequence[Tokens]) -> bool:
    """Whether rows end at various columns, as cohorts and unfinished forms do.

    A blank at the end of a row is then no sign of a slide.
    """
    if len(columns) <= 2:
        return False
    ends_blank = columns[-1] == BLANK
    expected_by_chance = float(len(ends_blank))
    lengths_seen = 0
    for trailing_blanks, (column, previous) in enumerate(pairwise(reversed(columns)), start=1):
        count = np.count_nonzero(ends_blank)
        if count < _MIN_RAGGED_ROWS:
            break
        expected_by_chance *= np.count_nonzero(column == BLANK) / len(column)
        ends_blank &= previous == BLANK
        some_end_here = count > np.count_nonzero(ends_blank)
        is_systematic = count > _MIN_RAGGED_EXCESS * expected_by_chance
        # One trailing blank is just what a slide leaves.
        if trailing_blanks > 1 and some_end_here and is_systematic:
            lengths_seen += 1
    return lengths_seen >= min(_MIN_RAGGED_LENGTHS, len(columns) - 2)
