"""Reduces the cells of two columns to a small alphabet in which they can be compared."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dq_outliers.numerics.arrays import Floats, Ints, top_positions

Tokens = NDArray[np.uint8]

BLANK = 0
FIRST_SHAPE, FIRST_WORD, FIRST_NUMBER = 1, 65, 105
SIZE = 256

_WORDS_A_COLUMN = (FIRST_NUMBER - FIRST_WORD) // 2


class Text(NamedTuple):
    """Each cell as the index of a word (-1 if it has none), and each word's spelling and shape."""

    codes: Ints
    spellings: Any
    shapes: Ints


class Cells(NamedTuple):
    """A column as it would stand in a file. A cell with no number and no word is blank."""

    numbers: Floats | None
    text: Text | None = None


class Alphabet(NamedTuple):
    """Numbers by range and wholeness, common words by themselves, other words by shape."""

    edges: Floats
    words: list[str]

    @classmethod
    def of(cls, sample: Cells) -> Alphabet:
        return cls(_edges(sample.numbers), _common(sample.text))

    def joined(self, other: Alphabet) -> Alphabet:
        return Alphabet(np.union1d(self.edges, other.edges), sorted({*self.words, *other.words}))

    def tokens(self, cells: Cells) -> Tokens:
        tokens: Any = BLANK if cells.numbers is None else self._of_numbers(cells.numbers)
        if text := cells.text:
            known = pc.index_in(text.spellings, pa.array(self.words, pa.large_string()))
            places = np.asarray(known.fill_null(-1))
            by_word = np.where(places < 0, FIRST_SHAPE + text.shapes, FIRST_WORD + places)
            tokens = tokens + np.append(by_word, BLANK).astype(np.uint8).take(text.codes)
        return np.asarray(tokens)

    def _of_numbers(self, numbers: Floats) -> Tokens:
        ends = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
        first, last = np.searchsorted(self.edges, ends, "right")
        tokens, passed = np.full(len(numbers), first, np.uint8), np.empty(len(numbers), bool)
        for edge in self.edges[first:last].tolist():  # for so few, this beats a binary search
            tokens += np.greater_equal(numbers, edge, out=passed).view(np.uint8)
        tokens += tokens + (np.floor(numbers) < numbers).view(np.uint8) + np.uint8(FIRST_NUMBER)
        tokens *= (numbers == numbers).view(np.uint8)
        return tokens


def _edges(numbers: Floats | None) -> Floats:
    if numbers is None or not len(ordered := np.sort(numbers[np.isfinite(numbers)])):
        return np.zeros(0)
    bins = min(max(int(len(ordered) ** 0.5 / 3), 2), 12)
    shares = np.array([0.02, *np.arange(1, bins) / bins, 0.98])
    edges = ordered[np.round(shares * (len(ordered) - 1)).astype(int)]
    ties = np.searchsorted(ordered, edges, "right") - np.searchsorted(ordered, edges)
    tied = edges[ties > max(2, len(ordered) // 30)]
    margin = edges[-1] / 2 - edges[0] / 2
    above = np.nextafter(np.append(tied, edges[-1]), np.inf)
    return np.concatenate(
        [edges[:-1], tied, above, [edges[0] - margin, np.nextafter(edges[-1] + margin, np.inf)]]
    )


def _common(text: Text | None) -> list[str]:
    if text is None:
        return []
    counts = np.bincount(text.codes[text.codes >= 0])
    top = top_positions(counts, _WORDS_A_COLUMN)
    return list(text.spellings.take(top[counts[top] >= max(3, len(text.codes) // 200)]).to_pylist())
