"""Finds rows whose fields slid sideways, from how alike each cell is to its neighbour column.

A slide from some column on sums the cells' evidence along the row. Rows then share a prior for each
kind of slide, and neighbouring rows pool their evidence over a stretch.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from dq_outliers.engines.memory.blocks import BLOCK, map_blocks
from dq_outliers.engines.memory.misalignment.evidence import (
    SUSPECT,
    Evidence,
    Pair,
    Slide,
    end_early,
)
from dq_outliers.engines.memory.misalignment.tokens import Tokens
from dq_outliers.numerics.arrays import (
    Floats,
    Ints,
    original_positions,
    sample_positions,
    true_positions,
    true_runs,
)
from dq_outliers.numerics.max_subarray import chunk_sums, max_subarray, max_subarray_bound

_CHANCE = 1e-3
_STUDIED_ROWS = 3000
_UNEXPLAINED = 3.0
"""The cost of a slide that leaves no blank and does not wrap round the whole row."""


class Slid(NamedTuple):
    slide: Slide
    rows: Ints
    scores: Floats


class Search:
    """`pairs[j]` holds the tokens of columns j and j + step, wrapping round at the end."""

    def __init__(self, pairs: Sequence[tuple[Tokens, Tokens]], step: int) -> None:
        self._rows_end_early = end_early([left for left, _ in pairs])
        self._pairs, self._step = [Pair(*pair, self._rows_end_early) for pair in pairs], step
        self._length = len(pairs[0][0])
        self._certain = np.log(2 * len(pairs) / _CHANCE)
        self._needed = self._certain + 2 * np.log(self._length)

    def find(self) -> list[Slid]:
        """Slid rows spoil the picture of their columns, so suspects are set aside and it is redrawn."""
        set_aside = np.zeros(0, int)
        self._persistence = [1.0, 1.0]
        for attempt in range(4):
            for pair in self._pairs:
                pair.fit(set_aside)
            if attempt:
                self._allow_for_dependence(set_aside)
            suspects, promising = self._screen()
            stretches = self._stretches(promising, lenient=attempt == 0)
            found = self._decide(suspects, stretches, lenient=attempt == 0)
            rows = np.sort(np.concatenate([set_aside[:0], *(slid.rows for slid in found)]))
            settled = len(np.setxor1d(rows, set_aside, assume_unique=True)) <= len(rows) // 100
            if not 0 < len(rows) < 0.6 * self._length or (attempt and settled):
                break
            set_aside = rows
        return found if len(rows) < 0.6 * self._length else []

    def _allow_for_dependence(self, set_aside: Ints) -> None:
        """Columns that move together are one witness, and so are rows that resemble the row before."""
        clean = self._length - len(set_aside)
        studied = original_positions(set_aside, sample_positions(clean, _STUDIED_ROWS))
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
            self._persistence[side] = 1 + 4 * max(excess, 0) * clean / len(studied)

    def _slides(self, rows: slice | Ints) -> Iterator[Evidence]:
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
                    blank = reduce(np.logical_and, [pair.blanks(rows) for pair in vacated])
                    blank = np.False_ if self._rows_end_early and not side else blank
                    bonus = np.float32(max(pair.blank_bonus for pair in vacated))
                taken: Any = np.float32(-_UNEXPLAINED if step == 1 else -99)
                if step == 1 and (first == 0 or not side):
                    taken = wrapped - np.float32(0 if first == 0 else _UNEXPLAINED)
                slide = Slide(step if side else -step, first)
                yield Evidence(slide, values, taken, blank, bonus, distinct, typical)

    def _screen(self) -> tuple[Ints, set[Slide]]:
        """The rows that may have slid by themselves, and the slides that may have a stretch."""

        def screen(block: slice) -> tuple[Ints, dict[Slide, Floats]]:
            suspect, sums = np.zeros(block.stop - block.start, bool), {}
            for one in self._slides(block):
                if one.is_hopeless:
                    continue
                values = one.values()
                if (high := values > 1).any():
                    suspect |= high & (values + one.gap() > SUSPECT)
                if self._step == 1:
                    sums[one.slide] = chunk_sums(one.gains(values))
            return true_positions(suspect) + block.start, sums

        suspects, sums = zip(*map_blocks(screen, self._length, BLOCK // 2), strict=True)
        promising = {
            slide
            for slide in sums[0]
            if max_subarray_bound(np.hstack([some[slide] for some in sums])) >= self._needed - 0.1
        }
        return np.concatenate(suspects), promising

    def _stretches(
        self, promising: set[Slide], lenient: bool
    ) -> list[tuple[float, Slide, int, int]]:
        stretches, needed = [], self._needed
        for one in self._slides(slice(None)) if promising else ():
            if one.slide not in promising:
                continue
            slide, typical, gains = one.slide, one.typical, one.gains(one.values())
            for _ in range(5):
                start, stop, gain = max_subarray(gains)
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
        return sorted(stretches, reverse=True)

    def _decide(
        self, suspects: Ints, stretches: list[tuple[float, Slide, int, int]], lenient: bool
    ) -> list[Slid]:
        if not len(suspects) and not stretches:
            return []
        slides, typical = zip(
            *((e.slide, e.typical) for e in self._slides(suspects[:0])), strict=True
        )
        choice, score = np.full(self._length, -1, np.int32), np.zeros(self._length, np.float32)
        if len(suspects):
            values, scores = np.empty((2, len(slides), len(suspects)), np.float32)
            for at, one in enumerate(self._slides(suspects)):
                values[at] = one.values()
                scores[at] = values[at] + one.gap()
            choice[suspects], score[suspects] = self._by_row(scores, values, typical, lenient)
        taken = np.zeros(self._length, bool)
        for gain, slide, start, stop in stretches:
            if not taken[start:stop].any():
                taken[start:stop] = True
                undecided = start + np.flatnonzero(choice[start:stop] < 0)
                # Where single rows speak clearly, a stretch adds none that speaks against it.
                own = next(one.values() for one in self._slides(undecided) if one.slide == slide)
                at = slides.index(slide)
                rows = undecided[own > (0 if typical[at] > 2 * SUSPECT else -np.inf)]
                choice[rows], score[rows] = at, gain / (stop - start)
        self._drop_continuations(choice, slides)
        members = {int(at): true_positions(choice == at) for at in np.unique(choice[choice >= 0])}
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
        kept = [at for at, gain in credible.items() if gain > (0 if lenient else SUSPECT)]
        return np.where(slid & np.isin(choice, kept), choice, -1), score

    def _drop_continuations(self, choice: Ints, slides: Sequence[Slide]) -> None:
        """Rows that carry on from their neighbours as they stand are a trend, and not a slide."""
        starts, stops = true_runs(choice >= 0)
        if not len(starts):
            return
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
