"""Tells the columns that move on with each batch: identifiers, counters, dates and partitions."""

from __future__ import annotations

import calendar
import re
from collections.abc import Sequence

import numpy as np

from dq_outliers.engines.text import DATE_PATTERN, arrow_strings, matches_regex
from dq_outliers.engines.types import ORDERED
from dq_outliers.learning.history import Seen
from dq_outliers.rules.roles import IDENTIFIER, role_of

DRIFTING = "drifting from batch to batch"


def why_it_moves(column: Sequence[Seen]) -> str | None:
    """What the column is, if the next batch's values cannot be told from these."""
    largest = max(column, key=lambda seen: seen.present)
    if largest.kind == "date":
        return "a date"
    if np.mean([seen.top_share == 1 for seen in column]) > 0.5:
        return None if _never_changes(column) else "the same throughout a batch"
    if largest.kind not in ORDERED:
        return _text_that_moves(column, largest)
    is_counted = role_of(largest.table.numbers(largest.name)) == IDENTIFIER
    if is_counted and (len(column) < 3 or _drifts(column)):
        return IDENTIFIER
    return _drifts(column) if len(column) > 2 else _counts_on(largest) or _drifts(column)


def _never_changes(column: Sequence[Seen]) -> bool:
    """One value through several batches, unless it could be a year or a month that has yet to turn."""
    value, *others = {value for seen in column for value in seen.commonest}
    if isinstance(value, str):
        is_calendar = bool(re.search(r"\d", value)) or value[:3].title() in calendar.month_abbr
    else:
        is_calendar = (
            not isinstance(value, bool)
            and isinstance(value, float | int)
            and value >= 1
            and value % 1 == 0
        )
    return len(column) >= 3 and not others and not is_calendar


def _text_that_moves(column: Sequence[Seen], largest: Seen) -> str | None:
    codes, values = largest.table.at_most(50_000).column(largest.name).codes()
    if matches_regex(arrow_strings(values[:1000]), DATE_PATTERN).mean() > 0.9:
        return "a date"
    in_blocks = np.count_nonzero(np.diff(codes[codes >= 0])) < len(values) <= largest.present / 5
    recurs = len(column) > 1 and set(column[0].commonest) & set(column[-1].commonest)
    return "a partition" if in_blocks and not recurs else None


def _counts_on(seen: Seen) -> str | None:
    """From one batch, all that shows is the order of the values, or that they look like stamps."""
    values = seen.table.column(seen.name).floats()
    if len(seen.ordered) < 10:
        return None
    steps = np.diff(values[np.isfinite(values)])
    low, middle, high = seen.quantiles([0.01, 0.5, 0.99])
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    whole = not seen.table.numbers(seen.name).count_fractions()[0]
    early, late = np.array_split(values[np.isfinite(values)], 2)
    # A few rows may arrive late, but a counter never starts again.
    ascends = falls <= 0.2 * rises and np.quantile(early, 0.95) <= np.quantile(late, 0.05)
    if ascends or (rises == 0 and falls > 0.9 * len(steps)):
        return "a counter or a partition"
    if len(steps) >= 50 and rises + falls <= 0.01 * len(steps) and 0 < falls == 1 < rises:
        return "a partition"  # such as the days across a month's end
    if middle >= (1e5 if whole else 1e9) and high - low < 0.05 * middle:
        return "an identifier or a time stamp"
    if whole and seen.top_share * seen.present == 1 and seen.present > 3 * (high - low) ** 0.5 + 20:
        return "an identifier"  # so many draws from so narrow a range would have repeated
    return None


def _drifts(column: Sequence[Seen]) -> str | None:
    first, middle, third = np.array([seen.quantiles([0.25, 0.5, 0.75]) for seen in column]).T
    steps = np.diff(middle)
    one_way = len(steps) and max(np.mean(steps >= 0), np.mean(steps <= 0)) >= 0.85
    apart = np.ptp(middle) > np.median(third - first) * (1 if len(column) > 3 else 1.9)
    shuffled = len(column) > 2 and np.all(np.sort(first)[1:] > np.sort(third)[:-1])
    steady = len(steps) and abs(np.median(steps)) > 0.2 * np.ptp(middle) / len(steps)
    if not ((one_way and apart and steady) or shuffled):
        return None
    overlaps = np.median(np.abs(steps)) < 0.5 * np.median(third - first)
    return DRIFTING if overlaps and not _counts_on(column[-1]) else "moving on with each batch"


def is_key(column: Sequence[Seen], moves: str | None) -> bool:
    """Whether every row has a value of its own, and not by mere chance."""
    if (
        any(seen.top_share * seen.present > 1.5 for seen in column)
        or sum(s.present for s in column) < 200
    ):
        return False
    table, name = column[0].table, column[0].name
    if column[0].kind == "text" and not moves:
        return (
            len({len(str(value)) for value in table.at_most(500).column(name).codes().values}) <= 2
        )
    return column[0].kind == "number" and moves == IDENTIFIER
