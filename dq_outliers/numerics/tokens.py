"""Reduces the cells of two columns to a small alphabet in which they can be compared."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dq_outliers.numerics.arrays import Floats, Ints, some_positions

Tokens = NDArray[np.uint8]

BLANK = 0
FIRST_SHAPE, FIRST_WORD, FIRST_NUMBER = 1, 65, 105
SIZE = 256
_WORDS_A_COLUMN = (FIRST_NUMBER - FIRST_WORD) // 2
_SAMPLE = 20_000


class Text(NamedTuple):
    """Each cell as the index of a word (-1 if it has none), and each word's hash and shape."""

    codes: Ints
    hashes: Ints
    shapes: Ints


class Cells(NamedTuple):
    """A column as it would stand in a file. A cell with no number and no word is blank."""

    numbers: Floats
    text: Text | None = None


def tokenise(first: Cells, second: Cells) -> tuple[Tokens, Tokens]:
    """Numbers by range and wholeness, common words by themselves, other words by shape."""
    sample = some_positions(len(first.numbers), _SAMPLE)
    edges = np.unique(np.concatenate([_edges(cells.numbers[sample]) for cells in (first, second)]))
    words = np.unique(np.concatenate([_common(cells.text, sample) for cells in (first, second)]))
    return _tokens(first, edges, words), _tokens(second, edges, words)


def _edges(numbers: Floats) -> Floats:
    ordered = np.sort(numbers[np.isfinite(numbers)])
    if not len(ordered):
        return ordered
    bins = int(np.clip(np.sqrt(len(ordered)) / 3, 2, 12))
    shares = np.array([0.02, *np.arange(1, bins) / bins, 0.98])
    edges = ordered[np.round(shares * (len(ordered) - 1)).astype(int)]
    ties = np.searchsorted(ordered, edges, "right") - np.searchsorted(ordered, edges)
    tied = edges[ties > max(2, len(ordered) // 30)]
    margin = edges[-1] / 2 - edges[0] / 2
    above = np.nextafter(np.append(tied, edges[-1]), np.inf)
    return np.concatenate(
        [edges[:-1], tied, above, [edges[0] - margin, np.nextafter(edges[-1] + margin, np.inf)]]
    )


def _common(text: Text | None, sample: Ints) -> Ints:
    if text is None:
        return np.zeros(0, np.int64)
    codes, counts = np.unique(text.codes[sample], return_counts=True)
    common = (codes >= 0) & (counts >= max(3, len(sample) // 200))
    return text.hashes[codes[common][np.argsort(-counts[common], kind="stable")[:_WORDS_A_COLUMN]]]


def _tokens(cells: Cells, edges: Floats, words: Ints) -> Tokens:
    numbers = cells.numbers
    blank = np.isnan(numbers)
    tokens = np.zeros(len(numbers), np.uint8)
    if not blank.all():
        for edge in edges:  # for so few edges, this beats a binary search
            tokens += (numbers >= edge).view(np.uint8)
        tokens += tokens + (np.floor(numbers) < numbers).view(np.uint8) + np.uint8(FIRST_NUMBER)
        tokens[blank] = BLANK
    if text := cells.text:
        own = FIRST_WORD + np.searchsorted(words, text.hashes)
        by_word = np.where(np.isin(text.hashes, words), own, FIRST_SHAPE + text.shapes)
        tokens += np.append(by_word, BLANK).astype(np.uint8)[text.codes]
    return tokens
