"""The statistics of a column that stays in its engine. All are exact."""

from __future__ import annotations

from collections.abc import Hashable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from dq_outliers import limits
from dq_outliers.engines.numbers import MeanAndDeviation, Numbers, Summary, frozen, shared
from dq_outliers.engines.pushdown.scans import LARGEST, Query, Term
from dq_outliers.engines.pushdown.source import Expr
from dq_outliers.engines.table import Flags
from dq_outliers.engines.types import LARGE_INTEGER, Units
from dq_outliers.errors import PreconditionFailed
from dq_outliers.numerics.arrays import Floats, Ints, next_above
from dq_outliers.numerics.selection import bracket

if TYPE_CHECKING:
    from dq_outliers.engines.pushdown.table import PushdownTable

_PIVOTED_ROWS = 20_000
SORTED_BELOW = 100_000
"""Up to this many values, the engine simply sorts them all."""
_STACKED = 40


class PushdownNumbers(Numbers):
    table: PushdownTable

    def __init__(
        self,
        table: PushdownTable,
        name: str,
        units: Units,
        key: Hashable = None,
        term: Term | None = None,
    ) -> None:
        """`term` is null wherever a value takes no part."""
        self.table, self.name, self.units, self.known = table, name, units, table.known
        self.key, self._is_derived = key or (name, units.origin), term is not None
        self._term: Term = term or self._finite

    @classmethod
    def of(cls, table: PushdownTable, name: str) -> PushdownNumbers:
        units = Units(table.type_of(name))
        if units.type.integer:
            rough = cls(table.root, name, units)
            _, _, low, high = rough.summary()
            if (
                max(-low[0], high[0]) > LARGE_INTEGER
                and abs(middle := rough.median()[0]) > LARGE_INTEGER
            ):
                units = Units(units.type, int(np.clip(middle, -(2**63) + 1024, 2**63 - 1024)))
        return cls(table, name, units)

    @property
    def _is_finite(self) -> bool:
        """Most columns have no NaN or infinity, and are spared a test of every value in every scan."""
        return bool(self.known.get((self.name, "is finite")))

    def raw(self, query: Query, unchecked: bool = False) -> Expr:
        source, origin = query.source, self.units.origin
        number = query.of(self.name, "unchecked" if unchecked or self._is_finite else "number")
        if not origin:
            return number
        cell = query.of(self.name)
        near = (
            cell > 0 if origin > 0 else cell < 0
        )  # elsewhere the difference may not fit in 64 bits
        return source.when([(near, source.call("as_float", cell - origin))], number - float(origin))

    def _finite(self, query: Query) -> Expr:
        if self.units.type.integer or self._is_finite:
            return self.raw(query)
        return query.only(
            query.source.call("abs", self.raw(query)) <= query.source.literal(LARGEST),
            self.raw(query),
        )

    def _derived(self, key: Hashable, term: Term) -> PushdownNumbers:
        return PushdownNumbers(self.table, self.name, self.units, (self.key, key), term)

    def distances(self, centre: Floats) -> PushdownNumbers:
        def term(query: Query) -> Expr:
            return query.source.call("abs", self._term(query) - query.per_group(centre))

        derived = self._derived(("distances", frozen(centre)), term)
        self.known[derived.key, "count"] = self.count
        return derived

    def between(self, low: Floats, high: Floats) -> PushdownNumbers:
        return self._derived(("between", frozen([low, high])), partial(self._inside, [(low, high)]))

    def _inside(self, spans: list[tuple[Floats, Floats]], query: Query) -> Expr:
        value = self._term(query)
        return query.source.when(
            [
                ((value > query.per_group(low)) & (value < query.per_group(high)), value)
                for low, high in spans
            ]
        )

    @property
    def count(self) -> Ints:
        known: Ints | None = self.known.get((self.key, "count"))
        return self.summary().finite if known is None else known

    @shared
    def summary(self) -> Summary:
        def ends(key: Hashable, term: Term) -> list[tuple[str, Hashable, Term]]:
            return [(function, key, term) for function in ("count", "min", "max")]

        first = self._term if self._is_derived else partial(self.raw, unchecked=True)
        finite, low, high = self.table.aggregates(ends((self.key, "unchecked"), first))
        present = finite
        if not self._is_derived:
            self.known[self.name, "is finite"] = np.isfinite([low, high])[:, finite > 0].all()
            if not self._is_finite:
                asked = [*ends(self.key, self._term), ("count", (self.key, "raw"), self.raw)]
                finite, low, high, present = self.table.aggregates(asked)
        return Summary(finite.astype(int), (present - finite).astype(int), low, high)

    @shared
    def moments(self) -> MeanAndDeviation:
        """In two passes, centred and scaled, so that no sum cancels or overflows."""
        count, _, low, high = self.summary()
        scale = 2.0 ** np.floor(
            np.log2(np.where(high / 2 - low / 2 > 1e100, high / 2 - low / 2, 1))
        )
        start = np.clip(0, low, high)

        def centred(centre: Floats, power: int, query: Query) -> Expr:
            value = (self._term(query) - query.per_group(centre)) * query.per_group(1 / scale)
            return value * value if power == 2 else value

        (total,) = self.table.aggregates([("sum", (self.key, "sum"), partial(centred, start, 1))])
        mean = np.clip(start + total / count * scale, low, high)
        (squares,) = self.table.aggregates(
            [("sum", (self.key, "squares"), partial(centred, mean, 2))]
        )
        return MeanAndDeviation(mean, np.sqrt(squares / np.maximum(count - 1, 1)) * scale)

    def count_below(self, bounds: Floats) -> Ints:
        def below(bound: Floats, query: Query) -> Expr:
            return query.only(self._term(query) < query.per_group(bound), query.source.literal(1))

        asked = [
            ("count", (self.key, "below", frozen(bound)), partial(below, bound)) for bound in bounds
        ]
        return np.array(self.table.aggregates(asked), int)

    def count_fractions(self) -> Ints:
        def fraction(query: Query) -> Expr:
            return query.only(
                query.source.call("floor", self._term(query)) != self._term(query),
                query.source.literal(1),
            )

        if self.units.type.integer:
            return np.zeros_like(self.count)
        return self.table.aggregates([("count", (self.key, "fractions"), fraction)])[0].astype(int)

    def pivots(self) -> tuple[Floats, int]:
        size = max(self.table.row_count, 1)
        # A larger sample costs more to sort, and leaves fewer values to sort after it.
        share = min(1.0, min(max(4 * size ** (2 / 3), _PIVOTED_ROWS), 150_000) / size)
        found: tuple[Floats, int] = self.table.ask(
            self.table.scans.pivots, self.key, (self._term, share, int(self.count[0])), _STACKED
        )
        return found

    def at_ranks(self, ranks: Ints) -> Floats:
        count = self.count
        if not count.any():
            return np.full(ranks.shape, np.nan)
        if ranks.size > limits.FETCHED_CELLS // 4:
            raise PreconditionFailed(
                f"This would fetch {ranks.size:,} values from the engine. Test fewer.", self.name
            )
        if not self.table.groups.by and count[0] > SORTED_BELOW:
            distinct, place = np.unique(ranks, return_inverse=True)
            if (found := self._narrowed(distinct, int(count[0]))) is not None:
                return found[place.reshape(ranks.shape)]
        return self._picked(self.key, self._term, np.where(count > 0, ranks, -1), int(count.sum()))

    def _picked(self, key: Hashable, term: Term, ranks: Ints, count: int) -> Floats:
        found: Floats = self.table.ask(
            self.table.scans.ranked, (key, frozen(ranks)), (term, ranks, count), _STACKED
        )
        return found

    def _narrowed(self, ranks: Ints, count: int) -> Floats | None:
        """Sort only the values that a sample says are near the ranks. None if the sample misled."""
        pivots, sampled = self.pivots()
        if len(pivots) < 10:
            return None
        spans: list[list[float]] = []
        for run in np.split(ranks, np.flatnonzero(np.diff(ranks) > 1) + 1):
            low, high = bracket(pivots, sampled, run[0] / count, run[-1] / count)
            if spans and low < spans[-1][1]:
                spans[-1][1] = max(high, spans[-1][1])
            else:
                spans.append([low, high])
        ends = np.ravel(spans)
        # Each end takes one count, and a second only if the sample shows it tied.
        is_low = np.arange(len(ends)) % 2 == 0
        is_tied = np.searchsorted(pivots, ends, "right") - np.searchsorted(pivots, ends) > 1
        is_tied |= np.isin(ends, pivots[[0, -1]])
        bounds = np.concatenate(
            [
                np.where(is_tied | ~is_low, ends, next_above(ends)),
                np.where(is_tied | is_low, next_above(ends), ends),
            ]
        )
        under, up_to = np.split(self.count_below(bounds[:, None])[:, 0], 2)
        values, inner, before = np.full(len(ranks), np.nan), np.full(len(ranks), -1), 0
        for end, first, stop in zip(ends, under, up_to, strict=True):
            values[(ranks >= first) & (ranks < stop)] = end
        for first, stop in zip(up_to[::2], under[1::2], strict=True):
            within = (ranks >= first) & (ranks < stop)
            inner[within], before = ranks[within] - first + before, before + max(stop - first, 0)
        if (np.isnan(values) & (inner < 0)).any():
            return None
        if (inner < 0).all():
            return values
        term = partial(self._inside, [(np.array([low]), np.array([high])) for low, high in spans])
        return np.where(
            inner < 0,
            values,
            self._picked((self.key, frozen(ends)), term, inner[:, None], int(before))[:, 0],
        )

    def outside(self, lower: Floats, upper: Floats) -> Flags:
        width = np.where((upper - lower > 1e-300) & (upper - lower < np.inf), upper - lower, 1)

        def badness(query: Query) -> Expr:
            """As in memory, but capped, since some engines raise an error on overflow."""
            source, value = query.source, self.raw(query)
            low, high, unit = (query.per_group(numbers) for numbers in (lower, upper, width))
            far = query.per_group(np.fmin(width * 1e200, LARGEST))
            cases = [(source.call("abs", value) > source.literal(LARGEST), source.literal(LARGEST))]
            cases *= not self._is_finite
            for is_past, excess in ((value < low, low - value), (value > high, value - high)):
                cases.append(
                    (is_past, source.when([(excess < far, excess / unit)], source.literal(1e200)))
                )
            return source.when(cases)

        return self.table.flagged(
            (self.key, "outside", frozen([lower, upper])), badness, [self.name]
        )
