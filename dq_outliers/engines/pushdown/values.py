"""The finite values of a column that stays in its engine, or values made from them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dq_outliers import limits
from dq_outliers.engines.expressions import Distances, FrozenArray, StrictlyBetween
from dq_outliers.engines.pushdown.query import LARGEST, Query, Term
from dq_outliers.engines.pushdown.scans import Aggregate, Pivots, Ranks, Sampling, Scans
from dq_outliers.engines.pushdown.source import Expr
from dq_outliers.engines.statistics import Extent
from dq_outliers.errors import PreconditionFailed
from dq_outliers.numerics.arrays import Floats, Ints, next_above
from dq_outliers.numerics.selection import bracket, consecutive_runs, locate_ranks

SORTED_BELOW = 100_000
"""Up to this many values the engine sorts them all, which is quicker than two more scans."""
_SMALLEST_SAMPLE, _LARGEST_SAMPLE, _SAMPLE_FACTOR = 20_000, 150_000, 4
"""The sample that brackets ranks has this factor times n^(2/3) rows, within these bounds. A larger
one costs more to sort, and leaves fewer values to sort after it."""
_FEWEST_PIVOTS = 10
"""Fewer, as in a column that is nearly all missing, would bracket almost every value."""
_MOST_RANKS = limits.FETCHED_CELLS // 4
"""Each rank comes back in a row of four cells."""


@dataclass
class EngineColumn:
    """A column as floats that count from `origin`."""

    name: str
    origin: int
    is_integer: bool
    is_known_finite: bool = False
    """Most columns have no NaN or infinity, and are spared a test of every value in every scan."""

    def number(self, query: Query, unchecked: bool = False) -> Expr:
        """The value, which may be infinite. If `unchecked` it may also be NaN."""
        is_safe = unchecked or self.is_known_finite
        source, number = query.source, query.column(self.name, "unchecked" if is_safe else "number")
        if not self.origin:
            return number
        cell = query.column(self.name, "integer")
        # On the other side of zero, the difference may not fit in 64 bits.
        is_same_side = cell > 0 if self.origin > 0 else cell < 0
        exact = source.call("as_float", cell - self.origin)
        return source.when([(is_same_side, exact)], number - float(self.origin))

    def finite(self, query: Query) -> Expr:
        """The value, or null if it is not finite."""
        source, number = query.source, self.number(query)
        if self.is_integer or self.is_known_finite:
            return number
        return query.value_if(source.call("abs", number) <= source.literal(LARGEST), number)


class EngineValues:
    """The scans over some values. `term` is null in the rows that take no part."""

    def __init__(
        self, scans: Scans, key: Hashable, term: Term, column: EngineColumn | None = None
    ) -> None:
        """`key` tells these values from all others. `column` is given if they are its own."""
        self._scans, self._key, self.term, self._column = scans, key, term, column

    @classmethod
    def of_column(cls, scans: Scans, column: EngineColumn) -> EngineValues:
        """A column's finite values."""
        return cls(scans, (column.name, column.origin), column.finite, column)

    def made_into(self, expression: Distances | StrictlyBetween) -> EngineValues:
        """The values that an expression makes of these."""

        def term(query: Query) -> Expr:
            if isinstance(expression, StrictlyBetween):
                return self._inside([(expression.low.array, expression.high.array)], query)
            centre = query.per_group(expression.centre.array)
            return query.source.call("abs", self.term(query) - centre)

        return EngineValues(self._scans, (self._key, expression), term)

    def total(self, key: Hashable, term: Callable[[Expr, Query], Expr]) -> Floats:
        """Each group's sum of a term of the value. `key` stands for the term."""
        (sums,) = self._scans.aggregates(
            (self._key, key), [("sum", lambda query: term(self.term(query), query))]
        )
        return np.array(sums, float)

    def count_where(self, key: Hashable, test: Callable[[Expr, Query], Expr]) -> Ints:
        """How many values of each group pass a test. `key` stands for the test."""
        return self._scans.count_where(
            (self._key, key), lambda query: test(self.term(query), query)
        )

    def count_below(self, bound: Floats) -> Ints:
        """How many values of each group are less than its bound."""
        key = "below", FrozenArray(bound)
        return self.count_where(key, lambda value, query: value < query.per_group(bound))

    def extent(self) -> Extent:
        """In one scan, unless that shows a NaN or an infinity."""

        def count_and_range(step: str, term: Term, *more: tuple[Aggregate, Term]) -> Floats:
            asked: list[tuple[Aggregate, Term]] = [("count", term), ("min", term), ("max", term)]
            return np.array(self._scans.aggregates((self._key, step), [*asked, *more]), float)

        column = self._column
        first = partial(column.number, unchecked=True) if column else self.term
        count, low, high = count_and_range("unchecked", first)
        with_infinite = count
        if column and not np.isfinite([low, high])[:, count > 0].all():
            checked = count_and_range("checked", self.term, ("count", column.number))
            count, low, high, with_infinite = checked
        elif column and not self._scans.view.where:  # other rows may still hold a NaN
            column.is_known_finite = True
        return Extent(count.astype(int), (with_infinite - count).astype(int), low, high)

    def pivots(self, count: int, row_count: int) -> Pivots:
        """Order statistics of a seeded sample of these `count` values, or all if the rows are few."""
        size = np.clip(_SAMPLE_FACTOR * row_count ** (2 / 3), _SMALLEST_SAMPLE, _LARGEST_SAMPLE)
        share = min(1.0, float(size) / max(row_count, 1))
        return self._scans.pivots(self._key, Sampling(self.term, share, count))

    def order_statistics(self, ranks: Ints, counts: Ints, row_count: int) -> Floats:
        """The exact values at these 0-based ranks, given how many each group has."""
        if not counts.any():
            return np.full(ranks.shape, np.nan)
        if ranks.size > _MOST_RANKS:
            raise PreconditionFailed(
                f"This would fetch {ranks.size:,} values from the engine. Test fewer."
            )
        if not self._scans.view.by and counts[0] > SORTED_BELOW:
            distinct, places = np.unique(ranks, return_inverse=True)
            found = self._by_brackets(distinct, int(counts[0]), row_count)
            if found is not None:
                return found[places.reshape(ranks.shape)]
        question = Ranks(self.term, np.where(counts > 0, ranks, -1), int(counts.sum()))
        return self._scans.order_statistics((self._key, FrozenArray(ranks)), question)

    def _by_brackets(self, ranks: Ints, count: int, row_count: int) -> Floats | None:
        """Sort only the values that a sample says are near the ranks. None if the sample misled."""
        pivots = self.pivots(count, row_count)
        if len(pivots.values) < _FEWEST_PIVOTS:
            return None
        ends = _brackets(pivots, ranks, count)
        located = locate_ranks(ranks, ends, *self._count_around(ends, pivots.values))
        if located is None:
            return None
        is_inside = located.inner_ranks >= 0
        if not is_inside.any():
            return located.values
        inside = partial(self._inside, ends.reshape(-1, 2, 1))
        question = Ranks(inside, located.inner_ranks[:, None], located.inner_count)
        key = self._key, FrozenArray(ends), FrozenArray(ranks)
        return np.where(
            is_inside, self._scans.order_statistics(key, question)[:, 0], located.values
        )

    def _count_around(self, ends: Floats, pivots: Floats) -> list[Ints]:
        """How many values are < and <= each end.

        An end that the sample does not show tied takes just one count, on the side of its bracket.
        Both figures are then that one, so a rank on such an end counts as missed.
        """
        is_low = np.arange(len(ends)) % 2 == 0
        is_tied = np.searchsorted(pivots, ends, "right") - np.searchsorted(pivots, ends) > 1
        is_tied |= np.isin(ends, pivots[[0, -1]])
        below = np.where(is_tied | ~is_low, ends, next_above(ends))
        up_to = np.where(is_tied | is_low, next_above(ends), ends)
        counts = self._scans.together(self.count_below, list(np.append(below, up_to)[:, None]))
        return np.split(np.concatenate(counts), 2)

    def _inside(self, spans: Iterable[Any], query: Query) -> Expr:
        value = self.term(query)
        return query.source.when(
            [
                ((value > query.per_group(low)) & (value < query.per_group(high)), value)
                for low, high in spans
            ]
        )


def _brackets(pivots: Pivots, ranks: Ints, count: int) -> Floats:
    """The ends, low and high by turns, of brackets that cover the ranks and do not overlap."""
    ends: list[float] = []
    for run in consecutive_runs(ranks):
        low, high = bracket(pivots.values, pivots.sample_size, run[0] / count, run[-1] / count)
        if ends and low < ends[-1]:
            ends[-1] = max(high, ends[-1])
        else:
            ends += [low, high]
    return np.array(ends)
