"""Finds rows whose fields slid sideways, because their cells look like a neighbouring column's.

This is our own heuristic. The evidence for a slide is the sum of the log-likelihood ratios of the
cells that it would have moved (see `evidence`). It is judged in two ways:

- Row by row, under a mixture of "not slid" and each slide, whose weights are fitted by EM.
- Over segments of consecutive rows, found as maximum subarrays of the evidence.

Slid rows distort the token frequencies, so the search is repeated without the rows that it found.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from dq_outliers.engines.memory.blocks import BLOCK, map_blocks
from dq_outliers.engines.memory.misalignment.dependence import excess_batch_variance, redundancies
from dq_outliers.engines.memory.misalignment.evidence import (
    SUSPECT_EVIDENCE,
    ColumnPair,
    Direction,
    Evidence,
    Slide,
    is_ragged,
)
from dq_outliers.engines.memory.misalignment.mixture import NO_SLIDE, Assignment, fit_mixture
from dq_outliers.engines.memory.misalignment.tokens import Tokens
from dq_outliers.numerics.arrays import (
    Bools,
    Floats,
    Ints,
    original_positions,
    sample_positions,
    true_positions,
    true_runs,
)
from dq_outliers.numerics.max_subarray import chunk_sums, max_subarray, max_subarray_bound

# The passes.
_ALPHA = 1e-3
"""The nominal false-alarm rate for a table. Lower misses more of the slides that affect few rows."""
_MAX_PASSES = 4
"""More let the set of slid rows settle further, and take longer."""
_ROWS_PER_TOLERATED_CHANGE = 100
"""The search ends once a pass changes at most one slid row in so many. Higher needs more passes."""
_MAX_SLID_SHARE = 0.6
"""From this share of slid rows on, nothing is reported. Higher takes the sound rows for slid ones."""

# The evidence from the vacated cell.
_NO_BLANK_PENALTY = np.float32(3)
"""The cost of a slide by one field that leaves no blank, and does not rotate the whole row.

Lower gives more false alarms; higher misses rows that wrap into the next record.
"""
_NO_BLANKS_PENALTY = np.float32(99)
"""The same for a slide by two fields, which it all but rules out."""

# Dependence. Discounting more gives fewer false alarms in correlated data, and misses more slides.
_DEPENDENCE_SAMPLE = 3000
"""Rows from which dependence is estimated. More are more exact, and slower."""
_DISJOINT_DISCOUNT_EXPONENT = 0.5
"""A disjoint pair is discounted by only this power of the usual factor. Higher discounts more."""
_SERIAL_DISCOUNT = 4
"""The factor on the variance beyond that. Higher discounts more."""

# Screening.
_MIN_VALUE_EVIDENCE = 1
"""What a suspect needs from its values alone. Lower makes suspects of rows with just a blank."""
_BOUND_TOLERANCE = 0.1
"""Allows for 32-bit rounding in the bound on a segment. Higher searches more slides in vain."""

# Segments.
_MAX_SEGMENTS = 5
"""Segments tried for each slide. More find more, and each costs a pass over the rows."""
_MIN_SEGMENT_ROWS = 3
"""Shorter segments are left to the test of single rows. Lower lets two odd rows pass as a segment."""
_MAX_DEMANDED_SEGMENT_EVIDENCE = 12
"""Caps the mean evidence demanded of a segment. Higher misses slides in wide tables."""
_CLEAR_EVIDENCE = 2 * SUSPECT_EVIDENCE
"""If slid rows are expected to have more, a segment takes in only rows with positive evidence.

Lower leaves holes in real segments; higher flags sound rows between slid ones.
"""

# Single rows.
_DEMANDED_ROW_EVIDENCE_RANGE = (2, 25)
"""Limits on the median evidence demanded of a slide's rows. Higher gives precision, and lower recall."""
_MAX_CONTINUITY = 0.45
"""A run of rows is a trend if more than this net share of its cells continues the rows around it.

Lower drops real slides; higher reports columns that drift into each other's range.
"""


class _Criteria(NamedTuple):
    """What a pass demands. Higher values give fewer false alarms, and miss more slides."""

    segment_evidence: float
    """A segment's mean evidence, as a share of that expected of slid rows."""
    row_evidence: float
    """The median evidence of a slide's single rows, as a share of the same."""
    mean_gain: float
    """Those rows' mean gain in log-likelihood."""
    total_gain: float
    """Their total gain."""
    needs_significance: bool
    """Whether the best slide's total gain must be significant at `_ALPHA`."""


_FIRST_PASS = _Criteria(
    segment_evidence=0.1,
    row_evidence=0.25,
    mean_gain=-np.inf,
    total_gain=0,
    needs_significance=False,
)
"""Lenient, because the slid rows are still in the token frequencies, and hide each other."""
_LATER_PASSES = _Criteria(
    segment_evidence=0.6,
    row_evidence=0.6,
    mean_gain=0.5,
    total_gain=SUSPECT_EVIDENCE,
    needs_significance=True,
)


class SlidRows(NamedTuple):
    """The rows that show one slide, ascending, and the evidence for each."""

    slide: Slide
    rows: Ints
    scores: Floats


class _Segment(NamedTuple):
    """The consecutive rows `start:stop`, and their total evidence for a slide."""

    gain: float
    slide: Slide
    start: int
    stop: int


class SlideSearch:
    """The search for slides by `step` fields, left or right.

    `pairs[j]` holds the tokens of columns j and j + step, wrapping round after the last column.
    """

    def __init__(self, pairs: Sequence[tuple[Tokens, Tokens]], step: int) -> None:
        self._is_ragged = is_ragged([left for left, _ in pairs])
        self._pairs = [ColumnPair(left, right, self._is_ragged) for left, right in pairs]
        self._step = step
        self._length = len(pairs[0][0])
        # Bonferroni corrections: for every slide, and then for every start and stop of a segment.
        self._slide_threshold = np.log(len(Direction) * len(pairs) / _ALPHA)
        self._segment_threshold = self._slide_threshold + 2 * np.log(self._length)
        self._rows_per_observation = dict.fromkeys(Direction, 1.0)

    def find(self) -> list[SlidRows]:
        """Each slide that was found, with its rows."""
        excluded = np.zeros(0, int)
        for pass_number in range(_MAX_PASSES):
            is_first = pass_number == 0
            for pair in self._pairs:
                pair.fit(excluded)
            if not is_first:
                self._discount_dependence(excluded)
            found = self._run_pass(_FIRST_PASS if is_first else _LATER_PASSES)
            if not found:
                return []
            rows = np.sort(np.concatenate([slid.rows for slid in found], dtype=int))
            if len(rows) >= _MAX_SLID_SHARE * self._length:
                return []
            changed = len(np.setxor1d(rows, excluded, assume_unique=True))
            if not is_first and changed <= len(rows) // _ROWS_PER_TOLERATED_CHANGE:
                break
            excluded = rows
        return found

    def _run_pass(self, criteria: _Criteria) -> list[SlidRows]:
        suspects, promising = self._screen()
        segments = self._find_segments(promising, criteria)
        if not len(suspects) and not segments:
            return []
        slides = [evidence.slide for evidence in self._evidence(suspects[:0])]
        assignment = Assignment(
            np.full(self._length, NO_SLIDE, np.int32), np.zeros(self._length, np.float32)
        )
        slide_index, score = assignment
        if len(suspects):
            slide_index[suspects], score[suspects] = self._judge_rows(
                suspects, len(slides), criteria
            )
        self._assign_segments(assignment, segments, slides)
        self._drop_trends(slide_index, slides)
        found = []
        for index in np.unique(slide_index[slide_index != NO_SLIDE]).tolist():
            rows = true_positions(slide_index == index)
            found.append(SlidRows(slides[index], rows, score[rows]))
        return found

    def _discount_dependence(self, excluded: Ints) -> None:
        """Correlated columns repeat the same evidence, and so do rows that resemble the row before."""
        sound_rows = self._length - len(excluded)
        sample = original_positions(excluded, sample_positions(sound_rows, _DEPENDENCE_SAMPLE))
        for direction in Direction:
            evidence = np.array([pair.evidence(direction, sample) for pair in self._pairs])
            evidence -= evidence.mean(axis=1, keepdims=True)
            for pair, redundancy in zip(self._pairs, redundancies(evidence), strict=True):
                exponent = _DISJOINT_DISCOUNT_EXPONENT if pair.is_disjoint else 1
                pair.weights[direction] = 1 / max(redundancy, 1) ** exponent
            excess = excess_batch_variance(evidence.sum(axis=0))
            self._rows_per_observation[direction] = (
                1 + _SERIAL_DISCOUNT * excess * sound_rows / len(sample)
            )

    def _evidence(self, rows: slice | Ints) -> Iterator[Evidence]:
        """The evidence in these rows for every slide, always in the same order."""
        for direction in Direction:
            yield from self._evidence_towards(direction, rows)

    def _evidence_towards(self, direction: Direction, rows: slice | Ints) -> Iterator[Evidence]:
        """Slides come from the last column back, so that each adds one pair to the running sums."""
        step = self._step
        wrapped = self._pairs[-1].evidence(direction, rows)
        moved: Floats = np.zeros(len(wrapped), np.float32)
        expected, has_disjoint_pair = 0.0, False
        # A slide to the left vacates the last columns, and one to the right its own first columns.
        vacated = self._pairs[-step:]
        is_blank = None
        if direction is Direction.LEFT and not self._is_ragged:
            is_blank = _all_blank(vacated, rows)
        for first in reversed(range(len(self._pairs) - step)):
            pair = self._pairs[first]
            moved = moved + pair.evidence(direction, rows)
            expected += pair.expected(direction)
            has_disjoint_pair |= pair.is_disjoint
            if direction is Direction.RIGHT:
                vacated = self._pairs[first : first + step]
                is_blank = _all_blank(vacated, rows)
            slide = Slide(step if direction is Direction.RIGHT else -step, first)
            yield Evidence(
                slide=slide,
                moved=moved,
                vacated=_vacated_evidence(slide, wrapped),
                is_blank=is_blank,
                blank_evidence=np.float32(max(one.blank_evidence for one in vacated)),
                has_disjoint_pair=has_disjoint_pair,
                expected=expected,
            )

    def _screen(self) -> tuple[Ints, set[Slide]]:
        """The rows that may have slid by themselves, and the slides that may have a segment.

        Bounding the segments' sums here makes MisalignedRows 1.6 times as fast on a clean table.
        """

        def screen(block: slice) -> tuple[Ints, dict[Slide, Floats]]:
            is_suspect = np.zeros(block.stop - block.start, bool)
            sums = {}
            for evidence in self._evidence(block):
                if evidence.is_ruled_out:
                    continue
                from_values = evidence.from_values()
                looks_moved = from_values > _MIN_VALUE_EVIDENCE
                if looks_moved.any():
                    total = from_values + evidence.from_blank()
                    is_suspect |= looks_moved & (total > SUSPECT_EVIDENCE)
                if self._step == 1:
                    sums[evidence.slide] = chunk_sums(evidence.segment_gains(from_values))
            return true_positions(is_suspect) + block.start, sums

        suspects, sums_by_block = zip(*map_blocks(screen, self._length, BLOCK // 2), strict=True)
        promising = set()
        for slide in sums_by_block[0]:
            bound = max_subarray_bound(np.hstack([sums[slide] for sums in sums_by_block]))
            if bound >= self._segment_threshold - _BOUND_TOLERANCE:
                promising.add(slide)
        return np.concatenate(suspects), promising

    def _find_segments(self, promising: set[Slide], criteria: _Criteria) -> list[_Segment]:
        """The significant segments of these slides, strongest first. They may overlap."""
        if not promising:
            return []
        segments = []
        for evidence in self._evidence(slice(None)):
            if evidence.slide not in promising:
                continue
            gains = evidence.segment_gains(evidence.from_values())
            for _ in range(_MAX_SEGMENTS):
                start, stop, gain = max_subarray(gains)
                if gain < self._segment_threshold:
                    break
                segment = _Segment(gain, evidence.slide, start, stop)
                if self._is_credible(segment, evidence.expected, criteria):
                    segments.append(segment)
                gains[start:stop] = -self._segment_threshold  # so that the next lies elsewhere
        return sorted(segments, reverse=True)

    def _is_credible(self, segment: _Segment, expected: float, criteria: _Criteria) -> bool:
        rows = segment.stop - segment.start
        demanded = min(criteria.segment_evidence * expected, _MAX_DEMANDED_SEGMENT_EVIDENCE)
        if rows < _MIN_SEGMENT_ROWS or segment.gain / rows <= demanded:
            return False
        independent_gain = segment.gain
        # Serial dependence cannot carry a cell into a column with which it has nothing in common.
        if not any(pair.is_disjoint for pair in self._pairs[segment.slide.first : -1]):
            independent_gain /= min(self._rows_per_observation[segment.slide.direction], rows)
        return bool(independent_gain > self._segment_threshold)

    def _judge_rows(self, suspects: Ints, slide_count: int, criteria: _Criteria) -> Assignment:
        """Give each suspect its likeliest slide, if that slide's rows meet the criteria together."""
        from_values, scores = np.empty((2, slide_count, len(suspects)), np.float32)
        expected = []
        for index, evidence in enumerate(self._evidence(suspects)):
            from_values[index] = evidence.from_values()
            scores[index] = from_values[index] + evidence.from_blank()
            expected.append(evidence.expected)
        (slide_index, score), gains = fit_mixture(scores, self._length)

        total_gains = {}
        for index in np.unique(slide_index[slide_index != NO_SLIDE]).tolist():
            members = slide_index == index
            demanded = np.clip(
                criteria.row_evidence * expected[index], *_DEMANDED_ROW_EVIDENCE_RANGE
            )
            looks_slid = np.median(from_values[index, members]) > demanded
            if looks_slid and gains[members].mean() > criteria.mean_gain:
                total_gains[index] = float(gains[members].sum())
        accepted = [index for index, gain in total_gains.items() if gain > criteria.total_gain]
        is_significant = any(gain >= self._slide_threshold for gain in total_gains.values())
        if criteria.needs_significance and not is_significant:
            accepted = []
        return Assignment(np.where(np.isin(slide_index, accepted), slide_index, NO_SLIDE), score)

    def _assign_segments(
        self, assignment: Assignment, segments: list[_Segment], slides: list[Slide]
    ) -> None:
        """Give each segment's slide to its unassigned rows, unless it overlaps a stronger segment."""
        is_covered = np.zeros(self._length, bool)
        for gain, slide, start, stop in segments:
            if is_covered[start:stop].any():
                continue
            is_covered[start:stop] = True
            rows = start + np.flatnonzero(assignment.slide_index[start:stop] == NO_SLIDE)
            evidence = next(one for one in self._evidence(rows) if one.slide == slide)
            if evidence.expected > _CLEAR_EVIDENCE:
                rows = rows[evidence.from_values() > 0]
            assignment.slide_index[rows] = slides.index(slide)
            assignment.score[rows] = gain / (stop - start)

    def _drop_trends(self, slide_index: Ints, slides: Sequence[Slide]) -> None:
        """Unassign the runs of rows that, as they stand, continue the rows on either side."""
        starts, stops = true_runs(slide_index != NO_SLIDE)
        if not len(starts):
            return
        # Row 0 of these arrays is about the start of each run, and row 1 about its end.
        edges = np.array([starts, stops - 1])
        neighbours = np.array([starts - 1, stops])
        has_neighbour = (neighbours >= 0) & (neighbours < self._length)
        neighbours = np.clip(neighbours, 0, self._length - 1)
        slid_left = np.array([slide.step < 0 for slide in slides])[slide_index[edges]]
        first_column = np.array([slide.first for slide in slides])[slide_index[edges]]

        net_matches, compared = np.zeros((2, len(starts)), int)
        for column, pair in enumerate(self._pairs[: len(self._pairs) - self._step]):
            left, right = pair.tokens
            is_moved = has_neighbour & (column >= first_column)
            cell = np.where(slid_left, left[edges], right[edges])
            in_own_column = np.where(slid_left, left[neighbours], right[neighbours])
            in_source_column = np.where(slid_left, right[neighbours], left[neighbours])
            net_matches += np.count_nonzero(is_moved & (cell == in_own_column), axis=0)
            net_matches -= np.count_nonzero(is_moved & (cell == in_source_column), axis=0)
            compared += np.count_nonzero(is_moved, axis=0)
        is_trend = net_matches > _MAX_CONTINUITY * compared
        for start, stop in zip(starts[is_trend], stops[is_trend], strict=True):
            slide_index[start:stop] = NO_SLIDE


def _all_blank(pairs: Sequence[ColumnPair], rows: slice | Ints) -> Bools | None:
    """Whether the left columns of these pairs are all blank, or None if one of them never is."""
    if not all(pair.has_blanks for pair in pairs):
        return None
    return reduce(np.logical_and, [pair.is_blank(rows) for pair in pairs])


def _vacated_evidence(slide: Slide, wrapped: Floats) -> Floats | np.float32:
    """The evidence from vacated cells that are not blank.

    `wrapped` is the evidence that a cell moved between the first column and the last.
    """
    if abs(slide.step) > 1:
        return -_NO_BLANKS_PENALTY
    if slide.first == 0:  # the whole row rotated
        return wrapped
    if slide.direction is Direction.LEFT:  # the next record's first field filled the last column
        return wrapped - _NO_BLANK_PENALTY
    return -_NO_BLANK_PENALTY
