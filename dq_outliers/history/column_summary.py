"""What the summary of a batch holds about every column, whichever rules are learned from it."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from dq_outliers.caching import cached_attribute
from dq_outliers.engines.arrays import Column
from dq_outliers.engines.numbers import Numbers
from dq_outliers.engines.statistics import Statistic, TopValues
from dq_outliers.engines.table import LocalTable, Table
from dq_outliers.engines.text import DATE_PATTERN, arrow_strings, matches_regex
from dq_outliers.engines.types import ORDERED, Kind
from dq_outliers.history.roles import Role, role_of
from dq_outliers.history.summary import BatchSummary
from dq_outliers.numerics.quantile_sketch import QuantileSketch, sketch_ranks

_TOP_VALUES = 16
"""Enough to see the values that a suite lists and the next most frequent, as batches vary."""
_LABEL_ROWS, _LABELS_MATCHED, _LENGTH_ROWS = 50_000, 1000, 500
"""Samples in which the order, the form and the length of labels are looked at."""
_DATE_SHARE = 0.9
"""Text is dates if this share of its values look so, which allows for a few placeholders."""
_ROWS_A_PARTITION = 5
"""Values that stand in blocks mark partitions only if they average so many rows."""
_OVERLAP = 0.05
"""The share of each half of a counter's rows that may arrive out of turn."""

_Answer = TypeVar("_Answer")


class RowOrder(NamedTuple):
    """How a column's finite values go from one row to the next."""

    steps: int = 0
    rises: int = 0
    falls: int = 0
    halves_ascend: bool = False
    """Whether nearly all of the first half of the rows lie below nearly all of the second."""


class LabelTraits(NamedTuple):
    """What the values of a column of text or flags look like."""

    are_dates: bool = False
    stand_in_blocks: bool = False
    """Whether the rows of each value stand together."""
    lengths: int = 0
    """How many different lengths the values have."""


@dataclass(frozen=True, eq=False)
class ColumnFacts:
    """The basic statistics of a column in a batch. Those that do not suit its kind are empty."""

    kind: Kind
    non_null_count: int
    has_type_mismatches: bool = False
    top_values: Mapping[Any, int] = field(default_factory=dict)
    sketch: QuantileSketch = field(default_factory=lambda: QuantileSketch(0, np.zeros(0)))
    """Of the finite values, counted from zero whatever origin the batch has."""
    is_whole: bool = False
    role: Role | None = None
    order: RowOrder = field(default_factory=RowOrder)
    labels: LabelTraits = field(default_factory=LabelTraits)

    @property
    def top_count(self) -> int:
        """How often the most frequent value occurs."""
        return max(self.top_values.values(), default=1)

    @property
    def top_share(self) -> float:
        """The most frequent value's share of those that are not missing."""
        return self.top_count / max(self.non_null_count, 1)


@dataclass(frozen=True)
class BasicFacts(Statistic[ColumnFacts]):
    """The `ColumnFacts` of a column. On an engine, those about row order rest on a sample."""

    column: str

    def derive(self, table: Table) -> ColumnFacts:
        """From other statistics, all asked at once."""
        name, kind = self.column, table.type_of(self.column).kind
        questions: dict[str, Callable[[], Any]] = {
            "non_null_count": lambda: int(table.non_null_count(name)[0]),
            "has_type_mismatches": lambda: table.type_mismatches(name) is not None,
        }
        if kind not in ("other", "empty"):
            questions["top_values"] = lambda: dict(table.get(TopValues(name, _TOP_VALUES))[0])
        if kind in ORDERED:
            numbers = table.numbers(name)
            questions["sketch"] = lambda: _sketch(numbers)
            questions["is_whole"] = lambda: not numbers.count_fractions()[0]
            questions["role"] = lambda: role_of(numbers)
            questions["order"] = lambda: _row_order(table.sample(table.names).column(name))
        elif kind in ("text", "boolean"):
            questions["labels"] = lambda: _label_traits(table.sample(table.names), name)
        answers = table.each(operator.call, list(questions.values()))
        return ColumnFacts(kind, **dict(zip(questions, answers, strict=True)))


@dataclass(frozen=True, eq=False)
class ColumnSummary:
    """One column in one batch."""

    batch: BatchSummary
    name: str

    @cached_attribute
    def facts(self) -> ColumnFacts:
        """The statistics that every summary has."""
        return self.batch.get(BasicFacts(self.name))

    def get(self, statistic: Statistic[_Answer]) -> _Answer:
        """The answer to a statistic that a learned rule asked to have in the summary."""
        return self.batch.get(statistic)


def _sketch(numbers: Numbers) -> QuantileSketch:
    count = int(numbers.count[0])
    values = numbers.approximate_order_statistics(sketch_ranks(count)) if count else np.zeros(0)
    return QuantileSketch(count, values + float(numbers.units.origin))


def _row_order(column: Column) -> RowOrder:
    values = column.floats()
    values = values[np.isfinite(values)]
    if len(values) < 2:
        return RowOrder()
    rises, falls = (
        int(np.count_nonzero(compare(values[1:], values[:-1]))) for compare in (np.greater, np.less)
    )
    early, late = np.array_split(values, 2)
    ascend = rises > falls and np.quantile(early, 1 - _OVERLAP) <= np.quantile(late, _OVERLAP)
    return RowOrder(len(values) - 1, rises, falls, bool(ascend))


def _label_traits(rows: LocalTable, name: str) -> LabelTraits:
    codes, values = rows.at_most(_LABEL_ROWS).column(name).codes()
    if not len(values):
        return LabelTraits()
    date_share = matches_regex(arrow_strings(values[:_LABELS_MATCHED]), DATE_PATTERN).mean()
    changes = np.count_nonzero(np.diff(codes[codes >= 0]))
    in_blocks = changes < len(values) <= rows.non_null_count(name)[0] / _ROWS_A_PARTITION
    few = rows.at_most(_LENGTH_ROWS).column(name).codes().values
    lengths = len({len(str(value)) for value in few})
    return LabelTraits(bool(date_share > _DATE_SHARE), bool(in_blocks), lengths)
