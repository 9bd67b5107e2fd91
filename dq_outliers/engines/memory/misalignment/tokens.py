"""Discretises cells into at most 256 tokens, so that columns of any type can be compared.

The scheme is our own. A number becomes its quantile bin and whether it is an integer, a frequent
word stays itself, and any other text becomes its shape: its length and its classes of characters.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dq_outliers.numerics.arrays import Floats, Ints, nearest_quantiles, top_positions

Tokens = NDArray[np.uint8]

BLANK = 0
"""The token of an empty cell."""
FIRST_SHAPE, FIRST_WORD, FIRST_NUMBER = 1, 65, 105
"""Where the tokens of each kind start."""
FIRST_VALUE = FIRST_SHAPE
"""Every token from here on is a cell that is not blank."""
TOKEN_COUNT = 256

_WORDS_PER_COLUMN = (FIRST_NUMBER - FIRST_WORD) // 2
"""Two columns share an alphabet, so each gets half of the word tokens."""
_MIN_WORD_COUNT, _MAX_ROWS_PER_WORD = 3, 200
"""A word gets a token of its own if it occurs so often, and once in so many rows.

Admitting rarer words tells more columns apart, but makes the token frequencies noisy.
"""
_MIN_BINS, _MAX_BINS, _BIN_COUNT_DIVISOR = 2, 12, 3
"""There are sqrt(n) / divisor bins, within these limits.

More tell similar columns apart, but make the frequencies noisy, and may not fit in the tokens.
"""
_OUTER_LEVELS = (0.02, 0.98)
"""The quantiles that bound the bulk. Further out, slid cells move them; further in, tails blur."""
_MIN_TIES, _MAX_ROWS_PER_TIE = 2, 30
"""An edge value gets a bin of its own if it occurs more often than this, and than once in so many.

Admitting rarer values has the same trade-off as more bins.
"""


class Text(NamedTuple):
    """The text cells of a column, dictionary-encoded."""

    codes: Ints
    """For each cell, the position of its word, or -1 if it is blank or a number."""
    spellings: Any
    """Each word, trimmed and in lower case, as an Arrow array."""
    shapes: Ints
    """Each word's shape."""


class Cells(NamedTuple):
    """A column as it would stand in a text file: each cell is a number, a word or blank."""

    numbers: Floats | None
    """NaN where a cell is not a number, or None if none is."""
    text: Text | None = None


class Alphabet(NamedTuple):
    """A mapping from cells to tokens: the edges of the bins of numbers, and the frequent words."""

    edges: Floats
    words: list[str]

    @classmethod
    def of(cls, sample: Cells) -> Alphabet:
        """Fit an alphabet to a sample of one column."""
        return cls(_bin_edges(sample.numbers), _frequent_words(sample.text))

    def merged(self, other: Alphabet) -> Alphabet:
        """An alphabet for two columns, with the edges and words of both."""
        return Alphabet(np.union1d(self.edges, other.edges), sorted({*self.words, *other.words}))

    def tokens(self, cells: Cells) -> Tokens:
        """The token of each cell."""
        # No cell is both a number and a word, and BLANK is 0, so the two parts can be added.
        tokens: Any = BLANK if cells.numbers is None else self._number_tokens(cells.numbers)
        if cells.text is not None:
            tokens = tokens + self._text_tokens(cells.text)
        return np.asarray(tokens)

    def _text_tokens(self, text: Text) -> Tokens:
        matches = pc.index_in(text.spellings, pa.array(self.words, pa.large_string()))
        word_index = np.asarray(matches.fill_null(-1))
        by_word = np.where(word_index < 0, FIRST_SHAPE + text.shapes, FIRST_WORD + word_index)
        return np.append(by_word, BLANK).astype(np.uint8).take(text.codes)  # code -1 is last

    def _number_tokens(self, numbers: Floats) -> Tokens:
        """Each bin has two tokens: one for integers, and the next for fractions."""
        extremes = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
        first_bin, last_bin = np.searchsorted(self.edges, extremes, "right")
        bins = np.full(len(numbers), first_bin, np.uint8)
        is_past = np.empty(len(numbers), bool)
        # Counting the edges passed makes MisalignedRows 3.5 times as fast as a binary search does.
        for edge in self.edges[first_bin:last_bin].tolist():
            bins += np.greater_equal(numbers, edge, out=is_past).view(np.uint8)
        fraction_bit = (np.floor(numbers) < numbers).view(np.uint8)
        tokens: Tokens = FIRST_NUMBER + 2 * bins + fraction_bit
        tokens[np.isnan(numbers)] = BLANK
        return tokens


def _bin_edges(numbers: Floats | None) -> Floats:
    """Unsorted edges: quantiles, a bin for each heavily tied one, and a margin beyond the bulk."""
    if numbers is None:
        return np.zeros(0)
    ordered = np.sort(numbers[np.isfinite(numbers)])
    if not len(ordered):
        return np.zeros(0)
    bins = min(max(int(len(ordered) ** 0.5 / _BIN_COUNT_DIVISOR), _MIN_BINS), _MAX_BINS)
    lowest, highest = _OUTER_LEVELS
    quantiles = nearest_quantiles(ordered, [lowest, *(i / bins for i in range(1, bins)), highest])
    ties = np.searchsorted(ordered, quantiles, "right") - np.searchsorted(ordered, quantiles)
    tied = quantiles[ties > max(_MIN_TIES, len(ordered) // _MAX_ROWS_PER_TIE)]
    # An edge belongs to the bin above it, so these bins are closed by the next float.
    just_above = np.nextafter(np.append(tied, quantiles[-1]), np.inf)
    margin = quantiles[-1] / 2 - quantiles[0] / 2
    outermost = [quantiles[0] - margin, np.nextafter(quantiles[-1] + margin, np.inf)]
    return np.concatenate([quantiles[:-1], tied, just_above, outermost])


def _frequent_words(text: Text | None) -> list[str]:
    if text is None:
        return []
    counts = np.bincount(text.codes[text.codes >= 0])
    top = top_positions(counts, _WORDS_PER_COLUMN)
    min_count = max(_MIN_WORD_COUNT, len(text.codes) // _MAX_ROWS_PER_WORD)
    return list(text.spellings.take(top[counts[top] >= min_count]).to_pylist())
