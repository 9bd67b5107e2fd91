"""Finds rows whose fields slid sideways, from how alike each cell is to its neighbour column.

Every cell gives evidence: the log of how much likelier it is in the column it would have come from
than in its own. A slide from some column on sums that evidence along the row. Rows then share a
prior for each kind of slide, and neighbouring rows pool their evidence over a stretch.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from dq_outliers.numerics.arrays import Bools, Floats, Ints, best_stretch, runs, some_positions
from dq_outliers.numerics.tokens import BLANK, FIRST_NUMBER, SIZE, Tokens

_CHANCE = 1e-3
_SUSPECT = 4.0
_MOST_FROM_A_CELL = 9.0
_MOST_FROM_A_BLANK = 4.6
_STUDIED_ROWS = 3000
_UNEXPLAINED = 3.0
"""The cost of a slide that leaves no blank and does not wrap round the whole row."""


class Slide(NamedTuple):
    """Fields moved by `step` (negative is left), and `first` is the first column affected."""

    step: int
    first: int


class Slid(NamedTuple):
    slide: Slide
    rows: Ints
    scores: Floats


class _Pair:
    """A column and the one `step` to its right, with the evidence that each cell gives."""

    def __init__(self, left: Tokens, right: Tokens) -> None:
        self.tokens = left, right
        self._counts = [np.bincount(tokens, minlength=SIZE) for tokens in self.tokens]

    def fit(self, set_aside: Ints) -> None:
        counts = [
            count - np.bincount(tokens[set_aside], minlength=SIZE)
            for count, tokens in zip(self._counts, self.tokens, strict=True)
        ]
        total = counts[0].sum()
        self.blank_bonus = [
            min(np.log((total + 1) / (c[BLANK] + 1)), _MOST_FROM_A_BLANK) for c in counts
        ]
        filled = [max(count[1:].sum(), 1) for count in counts]
        overlap = np.minimum(counts[0] / filled[0], counts[1] / filled[1])[1:].sum()
        self.is_distinct = bool(min(filled) > 2 and overlap < 0.05 + 1.5 / min(filled))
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
            ratio[1:] *= own[1:].sum() > 2
            ratio[other == 0] = np.minimum(ratio[other == 0], 0)
            ratio -= np.count_nonzero(own) / (total + 1)  # what the counts' own noise would give
            evidence = np.clip(ratio, -_MOST_FROM_A_CELL, _MOST_FROM_A_CELL)
            self._evidence.append(evidence.astype(np.float32))
            self._expected.append(float(evidence @ other / max(total, 1)))

    def evidence(self, side: int, rows: slice | Ints) -> Floats:
        """That the cells of one side came from the other."""
        return np.asarray(
            (self._evidence[side] * np.float32(self.weights[side])).take(self.tokens[side][rows])
        )

    def expected(self, side: int) -> float:
        """The mean evidence of cells that did come from the other side."""
        return self._expected[side] * self.weights[side]


class Search:
    """`pairs[j]` holds the tokens of columns j and j + step, wrapping round at the end."""

    def __init__(self, pairs: Sequence[tuple[Tokens, Tokens]], step: int) -> None:
        self._pairs, self._step = [_Pair(*pair) for pair in pairs], step
        self._length = len(pairs[0][0])
        self._certain = np.log(2 * len(pairs) / _CHANCE)

    def find(self) -> list[Slid]:
        """Slid rows spoil the picture of their columns, so suspects are set aside and it is redrawn."""
        set_aside = np.zeros(0, int)
        self._persistence = [1.0, 1.0]
        for attempt in range(4):
            for pair in self._pairs:
                pair.fit(set_aside)
            if attempt:
                self._allow_for_dependence(np.delete(np.arange(self._length), set_aside))
            suspect, stretches = self._scan(lenient=attempt == 0)
            found = self._decide(np.flatnonzero(suspect), stretches, lenient=attempt == 0)
            rows = np.unique(np.concatenate([set_aside[:0], *(slid.rows for slid in found)]))
            settled = len(np.setxor1d(rows, set_aside)) <= len(rows) // 100
            if not 0 < len(rows) < 0.6 * self._length or (attempt and settled):
                break
            set_aside = rows
        return found if len(rows) < 0.6 * self._length else []

    def _allow_for_dependence(self, clean: Ints) -> None:
        """Columns that move together are one witness, and so are rows that resemble the row before."""
        studied = clean[some_positions(len(clean), _STUDIED_ROWS)]
        for side in (0, 1):
            evidence = np.array([pair.evidence(side, studied) for pair in self._pairs])
            evidence -= evidence.mean(axis=1, keepdims=True)
            lengths = np.linalg.norm(evidence, axis=1)
            unit = evidence / np.maximum(lengths, 1e-3)[:, None]
            alike = np.maximum(unit @ unit.T - 2 / np.sqrt(len(studied)), 0).sum(axis=1)
            for pair, witnesses in zip(self._pairs, alike, strict=True):
                pair.weights[side] = 1 / max(witnesses, 1) ** (0.5 if pair.is_distinct else 1)
            blocks = np.array_split(evidence.sum(axis=0), max(2, min(30, len(studied) // 5)))
            between = np.mean([len(block) * block.mean() ** 2 for block in blocks])
            excess = between / max(np.var(np.concatenate(blocks)), 1e-6) - 2
            self._persistence[side] = 1 + 4 * max(excess, 0) * len(clean) / len(studied)

    def _slides(self, rows: slice | Ints) -> Iterator[tuple[Slide, Floats, Floats, float]]:
        """For each slide: the evidence of the values, of the gap left, and what is typical of it."""
        width, step = len(self._pairs), self._step
        for side in (0, 1):
            wrapped = self._pairs[-1].evidence(side, rows)
            values: Floats = np.zeros(len(wrapped), np.float32)
            typical, distinct = 0.0, False
            for first in range(width - step - 1, -1, -1):
                values = values + self._pairs[first].evidence(side, rows)
                typical += self._pairs[first].expected(side)
                distinct |= self._pairs[first].is_distinct
                if side or first == width - step - 1:
                    vacated = self._pairs[first : first + step] if side else self._pairs[-step:]
                    blank = np.logical_and.reduce([p.tokens[0][rows] == BLANK for p in vacated])
                    bonus = np.float32(max(pair.blank_bonus[0] for pair in vacated))
                filled: Any = np.float32(-_UNEXPLAINED if step == 1 else -99)
                if step == 1 and (first == 0 or not side):
                    filled = wrapped - np.float32(0 if first == 0 else _UNEXPLAINED)
                slide = Slide(step if side else -step, first)
                # Among columns that are much alike, odd rows can resemble a slide in many small
                # ways at once. There a single row needs its blank, and only a stretch can do
                # without.
                gap = np.where(blank, bonus, np.float32(0 if distinct else -999))
                yield slide, values + np.where(blank, 0, filled), gap, typical

    def _scan(self, lenient: bool) -> tuple[Bools, list[tuple[float, Slide, int, int]]]:
        suspect, stretches = np.zeros(self._length, bool), []
        needed = self._certain + 2 * np.log(self._length)
        for slide, values, gap, typical in self._slides(slice(None)):
            suspect |= (values + gap > _SUSPECT) & (values > 1)
            if self._step > 1 or values.max() <= 0:
                continue
            gains = np.maximum(
                values + np.minimum(gap, 0) * (slide.first > 0), -max(typical, _SUSPECT)
            )
            for _ in range(5):
                start, stop, gain = best_stretch(gains)
                if gain < needed:
                    break
                length = stop - start
                distinct = any(pair.is_distinct for pair in self._pairs[slide.first : -1])
                independent = (
                    gain if distinct else gain / min(self._persistence[slide.step > 0], length)
                )
                is_typical = gain / length > min((0.1 if lenient else 0.6) * typical, 12)
                if length > 2 and is_typical and independent > needed:
                    stretches.append((gain, slide, start, stop))
                gains[start:stop] = -needed
        return suspect, sorted(stretches, reverse=True)

    def _decide(
        self, suspects: Ints, stretches: list[tuple[float, Slide, int, int]], lenient: bool
    ) -> list[Slid]:
        slides, values, gaps, typical = zip(*self._slides(suspects), strict=True)
        scores = np.array(values) + gaps
        choice, score = np.full(self._length, -1), np.zeros(self._length)
        if len(suspects):
            choice[suspects], score[suspects] = self._by_row(
                scores, np.array(values), typical, lenient
            )
        taken = np.zeros(self._length, bool)
        for gain, slide, start, stop in stretches:
            if not taken[start:stop].any():
                taken[start:stop] = True
                undecided = start + np.flatnonzero(choice[start:stop] < 0)
                # Where single rows speak clearly, a stretch adds none that speaks against it.
                own = next(v for one, v, _, _ in self._slides(undecided) if one == slide)
                at = slides.index(slide)
                rows = undecided[own > (0 if typical[at] > 2 * _SUSPECT else -np.inf)]
                choice[rows], score[rows] = at, gain / (stop - start)
        self._drop_continuations(choice, slides)
        members = {int(at): np.flatnonzero(choice == at) for at in np.unique(choice[choice >= 0])}
        return [Slid(slides[at], rows, score[rows]) for at, rows in members.items()]

    def _by_row(
        self, scores: Floats, values: Floats, typical: Sequence[float], lenient: bool
    ) -> tuple[Ints, Floats]:
        """Each suspect's slide, or -1, under priors that are fitted to the suspects themselves."""
        live = np.flatnonzero((scores > np.maximum(scores.max(axis=0) - 5, 0)).any(axis=1))
        peak = np.maximum(scores.max(axis=0), 0).astype(float)
        odds, clean = np.exp(scores[live] - peak), np.exp(-peak)
        prior = np.full(len(live), 0.01 / len(live))
        for _ in range(20):
            prior = prior * (odds @ (1 / (prior @ odds + clean))) / self._length + 1e-12
        best = (odds * prior[:, None]).argmax(axis=0)
        slid = prior @ odds > 2 * clean
        columns = np.arange(len(best))
        choice, score = live[best], scores[live[best], columns]
        gains = np.logaddexp(0, np.log(prior[best]) + score) - 1
        credible = {
            at: float(gains[members].sum())
            for at in np.unique(choice[slid])
            if (members := slid & (choice == at)).any()
            and np.median(values[at, members])
            > np.clip((0.25 if lenient else 0.6) * typical[at], 2, 25)
            and (lenient or gains[members].mean() > 0.5)
        }
        if max(credible.values(), default=-np.inf) < (0 if lenient else self._certain):
            return np.full(len(best), -1), score
        kept = [at for at, gain in credible.items() if gain > (0 if lenient else _SUSPECT)]
        return np.where(slid & np.isin(choice, kept), choice, -1), score

    def _drop_continuations(self, choice: Ints, slides: Sequence[Slide]) -> None:
        """Rows that carry on from their neighbours as they stand are a trend, and not a slide."""
        starts, stops = runs(choice >= 0)
        inner = np.concatenate([starts, stops - 1])
        outer = np.concatenate([starts - 1, stops])
        real = (outer >= 0) & (outer < self._length)
        outer = np.clip(outer, 0, self._length - 1)
        step, first = np.array(slides)[choice[inner]].T
        lead, compared = np.zeros(len(inner)), np.zeros(len(inner))
        for column, pair in enumerate(self._pairs[: len(self._pairs) - self._step]):
            left, right = pair.tokens
            cell = np.where(step < 0, left[inner], right[inner])
            same = (cell == left[outer]).astype(int) - (cell == right[outer])
            lead += np.where(step < 0, same, -same) * (real & (column >= first))
            compared += real & (column >= first)
        continues = lead.reshape(2, -1).sum(axis=0) > 0.45 * compared.reshape(2, -1).sum(axis=0)
        for start, stop in zip(starts[continues], stops[continues], strict=True):
            choice[start:stop] = -1
