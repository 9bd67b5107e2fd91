"""Tells the columns that move on with each batch: identifiers, counters, dates and partitions.

The method is our own. A column wrongly taken to move goes unjudged, and one wrongly taken to be
steady raises a false alarm on every batch, so the bounds here lean to the first mistake.
"""

from __future__ import annotations

import calendar
import re
from collections.abc import Sequence
from enum import StrEnum

import numpy as np

from dq_outliers.engines.types import ORDERED
from dq_outliers.history.column_summary import ColumnFacts, LabelTraits
from dq_outliers.history.roles import Role

_FEWEST_FOR_A_TREND = 3
"""With fewer batches, only the order and the look of one batch's values can tell."""
_FEWEST_VALUES = 10
_LATE_ROWS = 0.2
"""A counter may fall this often for each rise, since some rows arrive late."""
_COUNTDOWN_SHARE = 0.9
"""A column that never rises counts down if it falls in this share of its steps."""
_PARTITION_STEPS, _PARTITION_CHANGES = 50, 0.01
"""A partition, such as the days across a month's end, changes in at most this share of so many."""
_SMALLEST_WHOLE_STAMP, _SMALLEST_STAMP, _STAMP_RANGE = 1e5, 1e9, 0.05
"""Identifiers and time stamps are this large, and range over at most this share of their size."""
_REPEAT_FACTOR, _REPEAT_MARGIN = 3, 20
"""Random draws from r whole numbers would have repeated within this factor of the root of r, plus
the margin (the birthday problem). So more distinct values than that were handed out."""
_ONE_WAY_SHARE = 0.85
"""The share of a trend's steps that go one way."""
_FEW_BATCHES, _FEW_BATCHES_SPAN = 3, 1.9
"""Medians must span an interquartile distance, or this many if there are only so few batches."""
_STEADY_STEP = 0.2
"""A trend's typical step is this share of the average one. A single jump has none."""
_OVERLAPPING_STEP = 0.5
"""Batches overlap if medians step by less than this share of the interquartile distance."""


class Movement(StrEnum):
    """Why the next batch's values cannot be told from those seen, as a suite's comment says it."""

    DATE = "a date"
    BATCH_LABEL = "the same throughout a batch"
    PARTITION = "a partition"
    IDENTIFIER = "an identifier"
    COUNTER = "a counter or a partition"
    STAMP = "an identifier or a time stamp"
    DRIFT = "drifting from batch to batch"
    ADVANCE = "moving on with each batch"


def movement_of(batches: Sequence[ColumnFacts]) -> Movement | None:
    """How a column moves, given its batches oldest first. None if it is steady."""
    largest = max(batches, key=lambda batch: batch.non_null_count)
    if largest.kind == "date":
        return Movement.DATE
    if sum(batch.top_share == 1 for batch in batches) > len(batches) / 2:
        return None if _never_changes(batches) else Movement.BATCH_LABEL
    if largest.kind not in ORDERED:
        return _of_labels(batches, largest.labels)
    trend, are_few = _trend(batches), len(batches) < _FEWEST_FOR_A_TREND
    if largest.role is Role.IDENTIFIER and (are_few or trend):
        return Movement.IDENTIFIER
    return _within_batch(largest) or trend if are_few else trend


def _never_changes(batches: Sequence[ColumnFacts]) -> bool:
    """One value through several batches, unless it could be a year or a month that has yet to turn."""
    value, *others = {value for batch in batches for value in batch.top_values}
    if others or len(batches) < _FEWEST_FOR_A_TREND:
        return False
    if isinstance(value, str):
        return not re.search(r"\d", value) and value[:3].title() not in calendar.month_abbr
    is_number = isinstance(value, float | int) and not isinstance(value, bool)
    return not (is_number and value >= 1 and value % 1 == 0)


def _of_labels(batches: Sequence[ColumnFacts], labels: LabelTraits) -> Movement | None:
    if labels.are_dates:
        return Movement.DATE
    recurs = len(batches) > 1 and not set(batches[0].top_values).isdisjoint(batches[-1].top_values)
    return Movement.PARTITION if labels.stand_in_blocks and not recurs else None


def _within_batch(batch: ColumnFacts) -> Movement | None:
    """From one batch, all that shows is the order of the values, or that they look like stamps."""
    if batch.sketch.count < _FEWEST_VALUES:
        return None
    steps, rises, falls, halves_ascend = batch.order
    counts_up = halves_ascend and falls <= _LATE_ROWS * rises
    counts_down = rises == 0 and falls > _COUNTDOWN_SHARE * steps
    if counts_up or counts_down:
        return Movement.COUNTER
    seldom_changes = steps >= _PARTITION_STEPS and rises + falls <= _PARTITION_CHANGES * steps
    if seldom_changes and falls == 1 and rises > 1:
        return Movement.PARTITION
    low, median, high = batch.sketch.quantiles([0.01, 0.5, 0.99])
    is_large = median >= (_SMALLEST_WHOLE_STAMP if batch.is_whole else _SMALLEST_STAMP)
    if is_large and high - low < _STAMP_RANGE * median:
        return Movement.STAMP
    would_repeat = batch.non_null_count > _REPEAT_FACTOR * (high - low) ** 0.5 + _REPEAT_MARGIN
    return Movement.IDENTIFIER if batch.is_whole and batch.top_count == 1 and would_repeat else None


def _trend(batches: Sequence[ColumnFacts]) -> Movement | None:
    if len(batches) < 2:
        return None
    quartiles = np.array([batch.sketch.quantiles([0.25, 0.5, 0.75]) for batch in batches])
    first, medians, third = quartiles.T
    steps, span, width = np.diff(medians), np.ptp(medians), np.median(third - first)
    goes_one_way = max(np.mean(steps >= 0), np.mean(steps <= 0)) >= _ONE_WAY_SHARE
    goes_far = span > width * (1 if len(batches) > _FEW_BATCHES else _FEW_BATCHES_SPAN)
    goes_steadily = abs(np.median(steps)) > _STEADY_STEP * span / len(steps)
    # Batches given out of order show no trend, but still never overlap.
    are_disjoint = len(batches) > 2 and np.all(np.sort(first)[1:] > np.sort(third)[:-1])
    if not ((goes_one_way and goes_far and goes_steadily) or are_disjoint):
        return None
    overlap = np.median(np.abs(steps)) < _OVERLAPPING_STEP * width
    return Movement.DRIFT if overlap and not _within_batch(batches[-1]) else Movement.ADVANCE
