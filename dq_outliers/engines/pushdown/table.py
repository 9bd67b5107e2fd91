"""A table that stays in its engine. Only aggregates and capped examples come back, unless a rule
needs the values themselves and they are few enough to fetch."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Sequence
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from dq_outliers import limits
from dq_outliers.engines.memory.column import Column
from dq_outliers.engines.memory.table import MemoryTable
from dq_outliers.engines.numbers import frozen
from dq_outliers.engines.pushdown.batcher import Answerer, QueryBatcher
from dq_outliers.engines.pushdown.numbers import PushdownNumbers
from dq_outliers.engines.pushdown.scans import LARGEST, Query, Scans, Term
from dq_outliers.engines.pushdown.source import Expr, Source
from dq_outliers.engines.table import Condition, Flags, Groups, Table
from dq_outliers.engines.types import ORDERED, ColumnType, Units
from dq_outliers.errors import PreconditionFailed
from dq_outliers.numerics.arrays import Bools, Floats, Ints
from dq_outliers.numerics.ellipsoid import Ellipsoid

_Answer = TypeVar("_Answer")
_COUNTED = (*ORDERED, "boolean")
"""Kinds that have a form as numbers."""


class PushdownTable(Table):
    def __init__(
        self,
        source: Source,
        key: Sequence[str],
        examples: int,
        root: PushdownTable | None = None,
        where: tuple[Condition, ...] = (),
        by: tuple[str, ...] = (),
    ) -> None:
        self.root: PushdownTable = root or self
        self._source, self._examples, self._where, self._by = source, examples, where, by
        self.key = [name for name in key if name in source.types]
        self.names = list(source.types)
        self.known: dict[Hashable, Any] = {}
        self.scans = Scans(source, [self._meets(condition) for condition in where], by)
        self._questions: QueryBatcher = root._questions if root else QueryBatcher(source)
        self._views: dict[Hashable, PushdownTable] = root._views if root else {((), ()): self}

    def ask(self, answerer: Answerer, key: Hashable, question: Any, at_once: int = 400) -> Any:
        return self._questions.ask(answerer, key, question, at_once)

    def aggregates(self, asked: Sequence[tuple[str, Hashable, Term]]) -> list[Floats]:
        """Each is a function, a key that stands for the term, and the term."""
        if self._by:
            self.groups  # noqa: B018 - the answers come in the order of the groups
        return self.each(
            lambda one: self.ask(self.scans.aggregates, one[:2], (one[0], one[2])), asked
        )

    def run(self, tasks: Sequence[Callable[[], _Answer]]) -> list[_Answer]:
        return self._questions.run(tasks)

    def each(self, ask: Callable[[Any], _Answer], items: Sequence[Any]) -> list[_Answer]:
        return self._questions.together([partial(ask, item) for item in items])

    def type_of(self, name: str) -> ColumnType:
        return self._source.types[name]

    def view(self, where: tuple[Condition, ...] = (), by: tuple[str, ...] = ()) -> PushdownTable:
        where = self._where + where
        if (where, by) not in self._views:
            self._views[where, by] = PushdownTable(
                self._source, self.key, self._examples, self.root, where, by
            )
        return self._views[where, by]

    @property
    def groups(self) -> Groups:
        if not self._by:
            return Groups(self.aggregates([("count", "rows", _one)])[0].astype(int))
        groups: Groups | None = self.ask(self._find_groups, None, None)
        if groups is None:
            raise PreconditionFailed(
                f"On an engine, `by` may make at most {limits.ENGINE_GROUPS:,} groups.", *self._by
            )
        return groups

    def _find_groups(self, _: list[None]) -> list[Groups | None]:
        source, query = self._source, Query(self.scans)
        cells = {f"k{at}": query.of(name) for at, name in enumerate(self._by)}
        rows = source.aggregate(
            query.rows({**cells, "one": _one(query)}), ["g", *cells], {"size": ("count", "one")}
        )
        rows = source.numbered(
            source.select(
                rows, {**{n: source.column(n) for n in ["g", "size", *cells]}, "one": _one(query)}
            ),
            ["one"],
            ["g"],
        )
        found = source.collect(
            source.where(rows, source.column("place") <= limits.ENGINE_GROUPS + 1), ["place"]
        )
        if len(found) > limits.ENGINE_GROUPS:
            return [None]
        self.scans.group_names = found["g"].tolist()
        columns = [
            Column(self._typed(name, found[alias]))
            for name, alias in zip(self._by, cells, strict=True)
        ]
        return [
            Groups(
                np.array(found["size"].tolist(), int),
                self._by,
                lambda group: [c.cell(group) for c in columns],
            )
        ]

    def numbers(self, name: str) -> PushdownNumbers:
        return PushdownNumbers.of(self, name)

    def _comparable(self, name: str) -> Term:
        column_type = self.type_of(name)
        as_number = column_type.kind in _COUNTED and not column_type.integer
        return lambda query: query.of(name, "number" if as_number else "cell")

    def _count(self, key: Hashable, condition: Term) -> Ints:
        return self.aggregates(
            [("count", key, lambda query: query.only(condition(query), _one(query)))]
        )[0].astype(int)

    def non_null_count(self, name: str) -> Ints:
        return self.aggregates([("count", ("cell", name), lambda query: query.of(name))])[0].astype(
            int
        )

    def varies(self, name: str) -> Bools:
        self.groups  # noqa: B018
        varies: Bools = self.ask(self._find_variation, name, self._comparable(name), 200)
        return varies

    def _find_variation(self, terms: list[Term]) -> list[Bools]:
        ends = self.scans.ends([(function, term) for term in terms for function in ("min", "max")])
        return [
            np.array(low) != np.array(high) for low, high in zip(ends[::2], ends[1::2], strict=True)
        ]

    def top_values(self, name: str, most: int) -> list[list[tuple[Any, int]]]:
        self.groups  # noqa: B018
        kind = self.type_of(name).kind
        if kind not in _COUNTED:
            text: list[list[tuple[Any, int]]] = self.ask(
                self.scans.commonest_text, (name, most), (self._comparable(name), most), 40
            )
            return text
        values = self.numbers(name)
        restore = bool if kind == "boolean" else values.units.restore
        found = self.ask(self.scans.commonest_numbers, (name, most), (values.raw, most), 40)
        return [[(restore(value), count) for value, count in top] for top in found]

    def signature(self, name: str, thorough: bool) -> Sequence[Any]:
        if self.type_of(name).kind not in ORDERED:
            return list(self.non_null_count(name).tolist())
        values = PushdownNumbers(self, name, Units(self.type_of(name)))
        finite, _, low, high = values.summary()
        marks = [finite, np.nan_to_num(low), np.nan_to_num(high)]
        if thorough:
            marks += list(values.count_below(np.linspace(low / 2, high / 2, 9)[1:-1] * 2))
        return list(zip(*(mark.tolist() for mark in marks), strict=True))

    def mismatches(self, first: str, second: str) -> Ints:
        def differ(query: Query) -> Expr:
            mine, theirs = self._comparable(first)(query), self._comparable(second)(query)
            absent = [query.source.call("is_null", cell) for cell in (mine, theirs)]
            return (absent[0] & ~absent[1]) | (absent[1] & ~absent[0]) | (mine != theirs)

        return self._count(("differ", first, second), differ)

    def _meets(self, condition: Condition) -> Term:
        column_type = self.type_of(condition.column)
        _, values, low, high = condition.typed(column_type)

        def stored(value: Any) -> Any:
            as_is = column_type.kind not in _COUNTED or column_type.integer
            return value if as_is else Units(column_type).encode(value)

        def meets(query: Query) -> Expr:
            source, cell = query.source, self._comparable(condition.column)(query)
            absent = source.call("is_null", cell)
            if values:
                given = [stored(value) for value in values if value is not None]
                return reduce(
                    operator.or_,
                    [absent] * (None in values)
                    + ([source.call("is_in", cell, given)] if given else []),
                )
            tests = [
                compare(cell, source.literal(stored(end)))
                for end, compare in ((low, operator.ge), (high, operator.le))
                if end is not None
            ]
            return reduce(operator.and_, tests, ~absent)

        return meets

    def flagged(self, key: Hashable, badness: Term, names: Sequence[str]) -> Flags:
        """The rows where `badness` is not null: how many, and the worst with these columns."""
        count = int(self.aggregates([("count", key, badness)])[0].sum())
        found = pd.DataFrame(
            columns=[*dict.fromkeys([*self.key, *names])],
            index=pd.MultiIndex.from_arrays([[], []]),
        )
        if count:
            found = self.ask(
                self.scans.examples, key, (badness, names, self.key, self._examples), 40
            )
        worst, groups = (found.index.get_level_values(level).to_numpy() for level in (0, 1))
        return Flags(
            count,
            self._in_memory(found),
            np.arange(len(found)),
            worst.astype(float),
            groups.astype(int),
        )

    def holding(self, condition: Condition) -> Flags:
        meets = self._meets(condition)
        return self.flagged(
            condition,
            lambda query: query.only(meets(query), query.source.literal(1.0)),
            [condition.column],
        )

    def type_mismatches(self, name: str) -> Flags | None:
        if not self._source.has_strays or self.type_of(name).kind not in ORDERED:
            return None
        return self.flagged(
            ("strays", name),
            lambda query: query.only(query.of(name, "stray") == 1, query.source.literal(1.0)),
            [name],
        )

    def beyond(self, names: Sequence[str], shape: Ellipsoid, cut: float) -> tuple[int, Flags]:
        origins = [self.sample(names).column(name).units for name in names]
        columns = [
            PushdownNumbers(self, name, units) for name, units in zip(names, origins, strict=True)
        ]
        limit = [1e100 / max(np.abs(row).max(initial=0), 1e-200) for row in shape.axes]

        def complete(query: Query) -> Expr:
            return reduce(
                operator.and_,
                [~query.source.call("is_null", column.raw(query)) for column in columns],
            )

        def badness(query: Query) -> Expr:
            source = query.source
            offsets = [
                column.raw(query) - source.literal(float(c))
                for column, c in zip(columns, shape.centre, strict=True)
            ]
            along = [
                reduce(
                    operator.add,
                    [o * source.literal(float(w)) for o, w in zip(offsets, axis, strict=True)],
                )
                for axis in shape.axes.T
            ]
            squared = reduce(operator.add, [part * part for part in along], source.literal(0.0))
            huge = reduce(
                operator.or_,
                [
                    source.call("abs", o) > source.literal(float(far))
                    for o, far in zip(offsets, limit, strict=True)
                ],
            )
            return source.when(
                [
                    (complete(query) & huge, source.literal(LARGEST)),
                    (squared > source.literal(min(cut, LARGEST)), squared),
                ]
            )

        key = ("beyond", tuple(names), frozen(list(shape)), cut)
        count, flags = self.each(
            operator.call,
            [
                partial(self._count, (key, "complete"), complete),
                partial(self.flagged, key, badness, names),
            ],
        )
        return int(count.sum()), flags

    def fetch(self, names: Sequence[str], order_by: Sequence[str] | None = None) -> MemoryTable:
        if order_by is not None and not order_by:
            raise PreconditionFailed("Rows on an engine have no order. Give this rule `order_by`.")
        names = self._with_helpers([*names, *(order_by or ())])
        if self.row_count * len(names) > limits.FETCHED_CELLS:
            raise PreconditionFailed(
                f"This rule needs the values themselves, and {self.row_count * len(names):,}"
                " cells are more than the"
                f" {limits.FETCHED_CELLS:,} that are fetched from an engine. Narrow it with"
                " `columns` or `where`."
            )
        return self._fetched(names, tuple(order_by or ()), 1.0)

    def sample(self, names: Sequence[str]) -> MemoryTable:
        names = self._with_helpers(names)
        most = min(limits.SAMPLED_ROWS, limits.FETCHED_CELLS // len(names))
        return self._fetched(names, (), min(1.0, most / max(self.row_count, 1)))

    def _with_helpers(self, names: Sequence[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*names, *self._by, *self.key]))

    def _fetched(self, names: tuple[str, ...], order: tuple[str, ...], share: float) -> MemoryTable:
        key = ("fetched", names, order, share)
        if key not in self.known:
            self.known[key] = self._in_memory(self.ask(self.scans.fetched, key, key[1:], 1)).view(
                (), self._by
            )
        table: MemoryTable = self.known[key]
        return table

    def sketch(self, name: str) -> Floats:
        return self.view().numbers(name).pivots()[0]

    def _in_memory(self, found: pd.DataFrame) -> MemoryTable:
        found = found.reset_index(drop=True)
        frame = pd.DataFrame({name: self._typed(name, cells) for name, cells in found.items()})
        return MemoryTable(frame, self.key, positional=False)

    def _typed(self, name: str, cells: pd.Series) -> pd.Series:
        """SQLite hands back dates as text and booleans as numbers."""
        kind = self.type_of(name).kind
        if cells.dtype == object and kind == "date" and pd.api.types.infer_dtype(cells) == "string":
            dates = pd.to_datetime(cells, format="ISO8601", errors="coerce")
            return dates.astype(object).where(dates.notna(), cells)
        return (
            cells.map(bool, na_action="ignore")
            if cells.dtype == object and kind == "boolean"
            else cells
        )


def _one(query: Query) -> Expr:
    return query.source.literal(1)
