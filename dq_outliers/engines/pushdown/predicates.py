"""How an engine evaluates each predicate of `engines/predicates.py`."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import reduce, singledispatch
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np

from dq_outliers.engines.predicates import (
    AnyOf,
    Condition,
    InRange,
    IsIn,
    MahalanobisAbove,
    OutsideFences,
    PercentileGapAbove,
    PercentileScale,
    Predicate,
    TypeMismatch,
    fence_width,
)
from dq_outliers.engines.pushdown.query import LARGEST, Query, Term
from dq_outliers.engines.pushdown.scans import Scans
from dq_outliers.engines.pushdown.source import Expr, Form
from dq_outliers.engines.pushdown.values import EngineColumn
from dq_outliers.engines.types import ORDERED, ColumnType, Units

_GREATEST_SCORE = 1e200
"""Scores stop here, since some engines raise an error on overflow."""
_GREATEST_COORDINATE = 1e100
"""A row further out along an axis is not squared, for the same reason."""


class EngineColumns(Protocol):
    """What the translations need of a `PushdownTable`."""

    @property
    def scans(self) -> Scans:
        """The queries on its view."""

    def type_of(self, name: str) -> ColumnType:
        """What a column holds."""

    def engine_column(self, name: str, origin: int | None = None) -> EngineColumn:
        """A column as floats."""


class Scored(NamedTuple):
    """A predicate as a `score` that is null unless it holds, and the columns that it reads."""

    score: Term
    columns: Sequence[str]


@singledispatch
def translate_predicate(predicate: Predicate, table: Any) -> Scored:
    """A predicate about the rows and groups of a table. Each translation registers itself here."""
    raise NotImplementedError(f"{type(predicate).__name__} has no translation for an engine.")


def comparable(name: str, column_type: ColumnType) -> Term:
    """A column in the form in which its cells are compared: integers and text as they are."""
    exact: Form = "integer" if column_type.integer else "cell"
    return lambda query: query.column(name, "number" if _compares_as_float(column_type) else exact)


def _compares_as_float(column_type: ColumnType) -> bool:
    return column_type.kind in (*ORDERED, "boolean") and not column_type.integer


def condition_term(condition: Condition, column_type: ColumnType) -> Term:
    """A condition as an expression that is true where it holds."""
    read = comparable(condition.column, column_type)

    def stored(value: Any) -> Any:
        return Units(column_type).encode(value) if _compares_as_float(column_type) else value

    if isinstance(condition, InRange):
        bounds = [(compare, stored(bound)) for compare, bound in condition.in_type(column_type)]

        def is_inside(query: Query) -> Expr:
            tests = (compare(read(query), query.source.literal(bound)) for compare, bound in bounds)
            return reduce(operator.and_, tests, ~query.is_null(read(query)))

        return is_inside
    given, takes_null = list(map(stored, condition.in_type(column_type))), None in condition.values
    if column_type.integer:  # Polars looks for no float among integers
        given = [int(value) for value in given if value % 1 == 0 and abs(value) < 2**64]

    def is_given(query: Query) -> Expr:
        tests = [query.is_null(query.column(condition.column))] if takes_null else []
        if given:
            tests.append(query.source.call("is_in", read(query), given))
        is_null = query.is_null(read(query))
        return reduce(operator.or_, tests) if tests else is_null & ~is_null

    return is_given


@translate_predicate.register(IsIn)
@translate_predicate.register(InRange)
def _condition(predicate: Condition, table: EngineColumns) -> Scored:
    holds = condition_term(predicate, table.type_of(predicate.column))
    return Scored(lambda query: query.value_if(holds(query)), [predicate.column])


@translate_predicate.register
def _outside_fences(predicate: OutsideFences, table: EngineColumns) -> Scored:
    column, view = table.engine_column(predicate.column), table.scans.view
    lower, upper = predicate.lower.array, predicate.upper.array
    width = fence_width(lower, upper)
    furthest = np.fmin(width * _GREATEST_SCORE, LARGEST)

    def score(query: Query) -> Expr:
        source, value = query.source, column.number(query)
        low, high, unit, far = (
            query.per_group(one, view) for one in (lower, upper, width, furthest)
        )
        largest, cases = source.literal(LARGEST), []
        if not column.is_known_finite:
            cases.append((source.call("abs", value) > largest, largest))
        for is_past, excess in ((value < low, low - value), (value > high, value - high)):
            capped = source.when([(excess < far, excess / unit)], source.literal(_GREATEST_SCORE))
            cases.append((is_past, capped))
        return source.when(cases)

    return Scored(score, [predicate.column])


@translate_predicate.register
def _type_mismatch(predicate: TypeMismatch, table: EngineColumns) -> Scored:
    name = predicate.column
    return Scored(lambda query: query.value_if(query.column(name, "mismatch") == 1), [name])


def is_complete(columns: Sequence[EngineColumn], query: Query) -> Expr:
    """Whether a row has a number in each of some columns."""
    return reduce(operator.and_, [~query.is_null(column.number(query)) for column in columns])


@translate_predicate.register
def _mahalanobis_above(predicate: MahalanobisAbove, table: EngineColumns) -> Scored:
    columns = list(map(table.engine_column, predicate.columns, predicate.origins))
    centre, axes = predicate.centre.array.tolist(), predicate.axes.array
    weights = np.maximum(np.abs(axes).max(axis=1, initial=0), 1 / _GREATEST_SCORE)
    furthest = (_GREATEST_COORDINATE / weights).tolist()

    def score(query: Query) -> Expr:
        source, literal = query.source, query.source.literal
        offsets = [c.number(query) - literal(at) for c, at in zip(columns, centre, strict=True)]
        squared = literal(0.0)
        for axis in axes.T.tolist():
            along = reduce(operator.add, map(operator.mul, offsets, map(literal, axis)))
            squared = squared + along * along
        too_far = (
            source.call("abs", offset) > literal(far)
            for offset, far in zip(offsets, furthest, strict=True)
        )
        would_overflow = is_complete(columns, query) & reduce(operator.or_, too_far)
        is_above = squared > literal(min(predicate.cutoff, LARGEST))
        return source.when([(would_overflow, literal(LARGEST)), (is_above, squared)])

    return Scored(score, predicate.columns)


@translate_predicate.register
def _percentile_gap_above(predicate: PercentileGapAbove, table: EngineColumns) -> Scored:
    columns = [table.engine_column(scale.column) for scale in predicate.scales]

    def score(query: Query) -> Expr:
        first, second = (
            _interpolated(query, column.number(query), scale)
            for column, scale in zip(columns, predicate.scales, strict=True)
        )
        gap = query.source.call("abs", first - second)
        return query.value_if(gap > query.source.literal(float(predicate.bound)), gap)

    return Scored(score, [column.name for column in columns])


def _interpolated(query: Query, value: Expr, scale: PercentileScale) -> Expr:
    """As `np.interp` computes it, to the last digit."""
    literal = query.source.literal
    points = list(zip(scale.values.array.tolist(), scale.levels.array.tolist(), strict=True))
    cases = [(value == literal(points[-1][0]), literal(points[-1][1]))]
    for (low, low_level), (high, high_level) in pairwise(points):
        slope = (high_level - low_level) / (high - low)
        level = literal(slope) * (value - literal(low)) + literal(low_level)
        cases.append(((value >= literal(low)) & (value < literal(high)), level))
    return query.source.when(cases)


@translate_predicate.register
def _any_of(predicate: AnyOf, table: EngineColumns) -> Scored:
    parts = [translate_predicate(one, table) for one in predicate.predicates]

    def first_score(query: Query) -> Expr:
        scores = [part.score(query) for part in parts]
        return query.source.when([(~query.is_null(score), score) for score in scores])

    return Scored(first_score, [name for part in parts for name in part.columns])
