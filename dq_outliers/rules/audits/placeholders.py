"""Recognises placeholders: the values that people and programs write when they mean "unknown".

The tests are our own heuristics. Text is matched against known spellings. A number or a date is a
placeholder if it is the lowest or highest value and a gap separates it from the others; a customary
one, such as -999, needs less. A spike at the mean or median is taken for imputed missing values.

Gaps are measured in two units. The spacing is the median distance between the distinct values next
to the extreme. The spread is about the interquartile range of the other values.
"""

from __future__ import annotations

import re
from enum import Enum, auto
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from dq_outliers.engines.arrays import Column
from dq_outliers.engines.row_statistics import MatchingText
from dq_outliers.engines.table import LocalTable
from dq_outliers.engines.text import NUMBER_PATTERN, arrow_strings, matches_regex
from dq_outliers.engines.types import ORDERED, to_python
from dq_outliers.numerics.arrays import Bools, Floats, Ints, sample_positions, sorted_value_counts

_PLACEHOLDER_TEXT = (
    r"(?i)^(|n/a|n\.a\.?|#n/a|null|\(null\)|<null>|nan|nat|<na>|\\n|undefined|unknown|missing|"
    r"not available|not specified|\(blank\)|tbd|[?.]+|-{1,}|#value!|#ref!|#div/0!|-9{3,}(\.0+)?|"
    r"1900-01-01.*|9999-12-31.*|0001-01-01.*|0000-00-00.*)$"
)
"""Text that is a placeholder in any column."""
_AMBIGUOUS_TEXT = (
    r"(?i)^(na|none|nil|unk|x{3,}|z{3,}|[0 ()-]{5,}|[9 ()-]{5,}|1970-01-01( 00:00:00)?)$"
)
"""Text that is a real value in some columns: NA for Namibia, "none" for no garage."""
_CUSTOMARY_NUMBERS = re.compile(
    r"-(1|9+|9+\.9+|9+8|[78]{2,})|9{2,}(\.9+)?|9{2,}[78]|255|-?3276[78]|65535|-?214748364[78]|4294967295"
)
"""Runs of nines, survey codes, and the limits of integer types."""
_CUSTOMARY_DATES = {
    *("0001-01-01", "1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1904-01-01"),
    *("1969-12-31", "1970-01-01", "2099-12-31", "2999-12-31", "9999-01-01", "9999-12-31"),
}
"""The epochs and limits of common date types, and customary dates for "never"."""

# Unless a constant says otherwise, raising a minimum or lowering a maximum flags fewer real values,
# and misses more placeholders.

# Any extreme value.
_MIN_DISTINCT = 4
"""Distinct values that a column needs for its extremes to be judged."""
_MAX_END_CHECKS = 5
"""Checks of the low and high end in turn. More find placeholders nested deeper, and take longer."""
_MIN_REPEATS = 3
"""Occurrences from which a value counts as repeated."""
_MIN_OTHERS = 10
"""Other distinct values from which a gap is telling. Fewer leave wide gaps anyway."""
_MIN_GAP_AMONG_FEW = 10
"""The gap, in spreads, that is needed with fewer."""
_SPACING_VALUES = 12
"""Distinct values that give the spacing. More make it steadier, and less local."""
_RANGE_PER_SPREAD = 3
"""The spread is at least the 5% to 95% range over this. Higher lets ties shrink it, and flags more."""
_TAIL_VALUES, _VALUES_PER_TAIL_VALUE = 5, 100
"""The tail's width spans so many distinct values, or one in so many. A wider tail flags fewer."""
_SCALE_TOPS = (1, 100)
"""The tops of proportions and percentages, where real values pile up."""

_MIN_CUSTOMARY_SPACINGS = 3
"""The gap that a customary value needs, in spacings."""
_MIN_LONE_CUSTOMARY_SPREADS = 3
"""The gap that it needs in spreads if it occurs only once. Otherwise one spread will do."""
_MIN_UNUSUAL_COUNT, _MIN_UNUSUAL_SPREADS, _MIN_UNUSUAL_TAIL_WIDTHS = 4, 3, 2
"""What any other value needs: occurrences, and a gap in spreads and in widths of the tail."""

# Zero, as the lowest value.
_MIN_ZERO_SPACINGS = 3.5
"""The gap above zero, in spacings."""
_MAX_ZEROS_PER_VALUE = 1.5
"""With more zeros than this for each other value, zero is an ordinary amount."""
_MIN_SURE_ZERO_GAP = 0.5
"""The gap, as a share of the median, from which zero is a placeholder."""
_MIN_SYMMETRIC_ZERO_GAP, _MAX_SYMMETRIC_SKEW = 0.15, 0.3
"""A smaller gap that suffices if the quantile skewness is below the second figure."""
_MIN_POSSIBLE_ZERO_GAP = 0.05
"""The gap from which it is a placeholder if other columns bear that out."""

# The only negative value.
_MIN_ZERO_PILE = 0.7
"""Zero is a natural lower bound if it is at least this frequent, relative to the next value."""
_MIN_BOUNDED_OTHERS = 4
"""Other distinct values that are needed to see such a bound."""
_MIN_NEGATIVE_COUNT, _MIN_NEGATIVE_SPACINGS = 5, 10
"""The occurrences, and the gap in spacings, that a negative value needs if it is not customary."""

# A spike at the mean or median.
_MIN_SPIKE_DISTINCT = 30
"""Distinct values that the column needs. With fewer, a mode at the centre is ordinary."""
_MIN_SPIKE_COUNT, _MIN_SPIKE_SHARE = 10, 0.01
"""The occurrences of the spike, as a count and as a share of the values."""
_SPIKE_NEIGHBOURS, _MIN_SPIKE_RATIO = 10, 8
"""The spike is compared with so many distinct values on each side, and must be so many times as
frequent as any. More neighbours flag fewer."""
_MAX_MEDIAN_IMBALANCE = 2
"""At the median, the counts below and above differ by at most this many times a neighbour's count."""
_MAX_MEAN_ERRORS = 1.5
"""At the mean, the spike is within this many standard errors of the mean of the other values."""

# Ambiguous text.
_CONTEXT_ROWS = 130_000
"""The sample from which a text column's other values are taken. More would only be slower."""
_CONTEXT_VALUES = 20_000
"""Distinct values sampled to judge ambiguous text by. More are more representative, and slower."""
_MIN_NUMERIC_SHARE = 0.9
"""If more of the other values are numbers or dates, all ambiguous text is a placeholder."""
_MAX_CODE_LENGTH, _CODE_COLUMN_SHARE = 3, 0.5
"""If more than this share of the values is this short, capitals such as NA are real codes.

A lower share excuses them in more columns.
"""
_CATEGORY_LIMIT = 50
"""Among fewer distinct values, "none" and "nil" are real categories. Higher excuses them more often."""


class Suspect(NamedTuple):
    """A value that seems to be a placeholder, as it is written in the column."""

    value: Any
    is_certain: bool
    """False for a zero that is a placeholder only if other columns bear that out."""


class _Verdict(Enum):
    REAL_VALUE = auto()
    POSSIBLE_PLACEHOLDER = auto()
    PLACEHOLDER = auto()


class _End(Enum):
    """An end of the sorted values. Its value is both the step inward and the sign that mirrors it."""

    LOW = 1
    HIGH = -1


class _ValueCounts(NamedTuple):
    """Sorted distinct values, and how often each occurs."""

    values: Floats
    counts: Ints

    def from_end(self, end: _End) -> _ValueCounts:
        """The ascending values, reordered to start at this end."""
        return _ValueCounts(self.values[:: end.value], self.counts[:: end.value])

    def without(self, end: _End) -> _ValueCounts:
        """The ascending values without the one at this end."""
        kept = slice(1, None) if end is _End.LOW else slice(None, -1)
        return _ValueCounts(self.values[kept], self.counts[kept])


class _Extreme(NamedTuple):
    """An extreme value, and how it stands to the others. The high end is mirrored to look low."""

    value: float
    occurrences: int
    is_customary: bool
    nearest: float
    """The next distinct value."""
    spacing: float
    spread: float
    tail_width: float
    median: float
    skew: float
    """The quantile skewness of the other values, from their 5%, 50% and 95% points."""
    other_distinct: int
    other_occurrences: int

    @property
    def gap(self) -> float:
        """The distance to the next distinct value."""
        return self.nearest - self.value


def find_placeholders(table: LocalTable, name: str) -> list[Suspect]:
    """The values in a column that seem to be placeholders for missing values."""
    column = table.column(name)
    if column.type.kind == "text":
        candidates = table.get(MatchingText(name, f"{_PLACEHOLDER_TEXT}|{_AMBIGUOUS_TEXT}"))
        return _in_text(column, candidates) if candidates else []
    if column.type.kind in ORDERED:
        return _in_ordered(column)
    return []


def _in_ordered(column: Column) -> list[Suspect]:
    distinct = _ValueCounts(*sorted_value_counts(column.sorted_finite()))
    suspects = []
    clean_ends: set[_End] = set()
    # A second placeholder may lie just inside the first, so each find has both ends checked again.
    for end in islice(cycle(_End), _MAX_END_CHECKS):
        if len(distinct.values) < _MIN_DISTINCT or end in clean_ends:
            break
        verdict = _judge_end(column, distinct, end)
        if verdict is _Verdict.REAL_VALUE:
            clean_ends.add(end)
            continue
        value = _as_written(column, distinct.from_end(end).values[0])
        suspects.append(Suspect(value, is_certain=verdict is _Verdict.PLACEHOLDER))
        distinct = distinct.without(end)
        clean_ends.clear()
    imputed = _imputed_value(*distinct)
    if imputed is not None:
        suspects.append(Suspect(_as_written(column, imputed), is_certain=True))
    return suspects


def _as_written(column: Column, value: float) -> Any:
    return column.cell(int(np.argmax(column.floats() == value)))


def _is_customary(column: Column, value: float) -> bool:
    restored = column.units.restore(value)
    if isinstance(restored, float | int):
        return bool(_CUSTOMARY_NUMBERS.fullmatch(f"{restored:.10g}"))
    return str(restored)[: len("YYYY-MM-DD")] in _CUSTOMARY_DATES


def _judge_end(column: Column, distinct: _ValueCounts, end: _End) -> _Verdict:
    verdict = _judge_extreme(column, distinct, end)
    if verdict is not _Verdict.REAL_VALUE or len(distinct.values) <= _MIN_DISTINCT:
        return verdict
    # Two customary values side by side, such as 998 and 999, share the gap after the inner one.
    if all(_is_customary(column, value) for value in distinct.from_end(end).values[:2]):
        return _judge_extreme(column, distinct.without(end), end)
    return verdict


def _judge_extreme(column: Column, distinct: _ValueCounts, end: _End) -> _Verdict:
    values, counts = distinct.from_end(end)
    is_customary = _is_customary(column, values[0])
    if counts[0] < _MIN_REPEATS and not is_customary:
        return _Verdict.REAL_VALUE
    extreme = _measure_extreme(values, counts, end, is_customary)
    if column.type.kind == "number" and end is _End.LOW:
        if extreme.value == 0:
            return _judge_zero(extreme)
        if extreme.value < 0 <= extreme.nearest and _is_negative_placeholder(extreme, counts):
            return _Verdict.PLACEHOLDER
    if values[0] not in _SCALE_TOPS and _is_isolated(extreme):
        return _Verdict.PLACEHOLDER
    return _Verdict.REAL_VALUE


def _measure_extreme(values: Floats, counts: Ints, end: _End, is_customary: bool) -> _Extreme:
    """Describe the first of these values, which run inward from `end`."""
    sign, others = end.value, values[1:]
    cumulative = np.cumsum(counts[1:], dtype=counts.dtype)
    levels = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
    ranks = np.ceil(levels * cumulative[-1]).astype(cumulative.dtype)
    p05, p25, p50, p75, p95 = sign * others[np.searchsorted(cumulative, ranks)]
    nearest = sign * others[0]
    spacing = float(np.median(np.diff(sign * others[:_SPACING_VALUES])))
    tail_end = min(max(_TAIL_VALUES, len(others) // _VALUES_PER_TAIL_VALUE), len(others) - 1)
    return _Extreme(
        value=sign * values[0],
        occurrences=int(counts[0]),
        is_customary=is_customary,
        nearest=nearest,
        spacing=spacing,
        spread=max(p75 - p25, (p95 - p05) / _RANGE_PER_SPREAD, spacing),
        tail_width=sign * others[tail_end] - nearest,
        median=p50,
        skew=(p95 + p05 - 2 * p50) / max(p95 - p05, spacing),
        other_distinct=len(others),
        other_occurrences=int(cumulative[-1]),
    )


def _judge_zero(zero: _Extreme) -> _Verdict:
    """Zero is a placeholder where the other values keep well clear of it."""
    if (
        zero.occurrences < _MIN_REPEATS
        or zero.occurrences > _MAX_ZEROS_PER_VALUE * zero.other_occurrences
        or zero.other_distinct < _MIN_OTHERS
        or zero.gap < _MIN_ZERO_SPACINGS * zero.spacing
    ):
        return _Verdict.REAL_VALUE
    if zero.gap > _MIN_SURE_ZERO_GAP * zero.median:
        return _Verdict.PLACEHOLDER
    if zero.gap > _MIN_SYMMETRIC_ZERO_GAP * zero.median and zero.skew < _MAX_SYMMETRIC_SKEW:
        return _Verdict.PLACEHOLDER
    if zero.gap > _MIN_POSSIBLE_ZERO_GAP * zero.median:
        return _Verdict.POSSIBLE_PLACEHOLDER
    return _Verdict.REAL_VALUE


def _is_negative_placeholder(negative: _Extreme, counts: Ints) -> bool:
    """Whether a column's only negative value is a placeholder. `counts` starts with its own."""
    if negative.is_customary:
        if negative.gap > _MIN_CUSTOMARY_SPACINGS * negative.spacing:
            return True
        # A distribution that crossed zero would thin out towards it, and not stop there.
        is_bounded_by_zero = negative.nearest > 0 or counts[1] >= _MIN_ZERO_PILE * counts[2]
        if (
            is_bounded_by_zero
            and negative.occurrences >= _MIN_REPEATS
            and negative.other_distinct >= _MIN_BOUNDED_OTHERS
        ):
            return True
    return (
        negative.occurrences >= _MIN_NEGATIVE_COUNT
        and negative.other_distinct >= _MIN_OTHERS
        and negative.gap > _MIN_NEGATIVE_SPACINGS * negative.spacing
    )


def _is_isolated(extreme: _Extreme) -> bool:
    """Whether the gap is too wide for the extreme to belong with the other values."""
    gap, spread = extreme.gap, extreme.spread
    if extreme.other_distinct < _MIN_OTHERS and gap < _MIN_GAP_AMONG_FEW * spread:
        return False
    min_spreads = _MIN_LONE_CUSTOMARY_SPREADS if extreme.occurrences == 1 else 1
    if (
        extreme.is_customary
        and gap > min_spreads * spread
        and gap > _MIN_CUSTOMARY_SPACINGS * extreme.spacing
        and (extreme.occurrences >= _MIN_REPEATS or gap > extreme.tail_width)
    ):
        return True
    return (
        extreme.occurrences >= _MIN_UNUSUAL_COUNT
        and extreme.other_distinct >= _MIN_OTHERS
        and gap > _MIN_UNUSUAL_SPREADS * spread
        and gap > _MIN_UNUSUAL_TAIL_WIDTHS * extreme.tail_width
    )


def _imputed_value(values: Floats, counts: Ints) -> float | None:
    """The mode, if it is a spike at the mean or median of other values that hardly repeat."""
    if len(values) < _MIN_SPIKE_DISTINCT:
        return None
    if counts.max() < max(_MIN_SPIKE_COUNT, _MIN_SPIKE_SHARE * counts.sum()):
        return None
    mode = int(counts.argmax())
    before = counts[max(0, mode - _SPIKE_NEIGHBOURS) : mode]
    after = counts[mode + 1 : mode + 1 + _SPIKE_NEIGHBOURS]
    neighbour_count = int(max([*before, *after]))
    if counts[mode] < _MIN_SPIKE_RATIO * neighbour_count or values[mode] == 0:
        return None
    below, above = int(counts[:mode].sum()), int(counts[mode + 1 :].sum())

    def moment_about_mode(power: int) -> float:
        """The mean of (value - mode) ** power, over the other values."""
        offsets = values - values[mode]
        offsets **= power
        return float(np.einsum("i,i", counts, offsets)) / (below + above)

    mean_offset = moment_about_mode(1)
    standard_error = np.sqrt((moment_about_mode(2) - mean_offset * mean_offset) / (below + above))
    is_at_mean = abs(mean_offset) < _MAX_MEAN_ERRORS * standard_error
    is_at_median = abs(below - above) <= _MAX_MEDIAN_IMBALANCE * neighbour_count
    return float(values[mode]) if is_at_median or is_at_mean else None


def _in_text(column: Column, candidates: list[Any]) -> list[Suspect]:
    # Ambiguous text is judged by the column's other values, which a sample shows well enough.
    context = (
        column.take(sample_positions(len(column), _CONTEXT_ROWS)).codes().values[:_CONTEXT_VALUES]
    )
    values = np.array(list(dict.fromkeys([*candidates, *np.asarray(context, object)])), object)
    is_placeholder = _is_placeholder_text(pc.utf8_trim_whitespace(arrow_strings(values)))
    return [Suspect(to_python(value), is_certain=True) for value in values[is_placeholder]]


def _is_placeholder_text(text: Any) -> Bools:
    """Which of a column's distinct values, an Arrow array of trimmed strings, are placeholders."""
    is_certain: Bools = matches_regex(text, _PLACEHOLDER_TEXT)
    is_ambiguous: Bools = matches_regex(text, _AMBIGUOUS_TEXT)
    if not is_ambiguous.any():
        return is_certain
    is_other = ~is_ambiguous & ~is_certain
    is_number_or_date = matches_regex(text, NUMBER_PATTERN + r"|^\d{4}-\d\d")
    if is_other.any() and is_number_or_date[is_other].mean() > _MIN_NUMERIC_SHARE:
        return is_certain | is_ambiguous
    is_real = np.zeros(len(text), bool)
    if np.mean(np.asarray(pc.utf8_length(text)) <= _MAX_CODE_LENGTH) > _CODE_COLUMN_SHARE:
        is_real |= matches_regex(text, "^[A-Z]{2,3}$")
    if len(text) < _CATEGORY_LIMIT:
        is_real |= matches_regex(text, r"(?i)^(none|nil)$")
    return is_certain | (is_ambiguous & ~is_real)
