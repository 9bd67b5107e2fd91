"""The queries that an engine runs. Each answers many questions of one kind in one scan."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from dq_outliers.engines.pushdown.batcher import QueryBatcher, Scan
from dq_outliers.engines.pushdown.query import GROUP, Query, Term, View
from dq_outliers.engines.pushdown.source import Expr, Rows
from dq_outliers.engines.statistics import ValueCounts
from dq_outliers.numerics.arrays import Floats, Ints

_Answer = TypeVar("_Answer")
Aggregate = Literal["count", "sum", "min", "max"]

_AGGREGATES_A_SCAN, _SORTS_A_SCAN = 400, 40
"""Questions that share a scan. More mean fewer scans, but engines limit a query's columns and plan
long ones slowly."""
_PIVOTS_APART = 32
"""Of a sorted sample, every so many values come back. Closer ones bracket a little more tightly,
and more rows travel."""
_RANKS_A_BUCKET = 512
"""Long runs of ranks, as in a tail, are asked for by the bucket. Larger buckets shorten the query,
and bring back more rows that were not wanted."""
_SINGLE_RANKS, _SINGLE_RANKS_A_GROUP = 5000, 20
"""Up to this many ranks, and so many more for each group and term, are listed one by one."""


class Ranks(NamedTuple):
    """Asks for a term's values at some 0-based ranks, of `total` in all. -1 asks for nothing."""

    term: Term
    ranks: Ints
    total: int


class Sampling(NamedTuple):
    """Asks for the `Pivots` of a term that has `total` values, from a `share` of the rows."""

    term: Term
    share: float
    total: int


class Pivots(NamedTuple):
    """Evenly spaced order statistics of a sample, and the size of that sample."""

    values: Floats
    sample_size: int


class WorstRows(NamedTuple):
    """Asks for the `most` rows with the greatest score, with their key and some columns."""

    score: Term
    key: Sequence[str]
    columns: Sequence[str]
    most: int


class FirstRows(NamedTuple):
    """Asks for some columns of any `most` rows that have a score."""

    score: Term
    columns: Sequence[str]
    most: int


class Examples(NamedTuple):
    """Rows, worst first, with the score and the group of each."""

    cells: pd.DataFrame
    scores: Floats
    groups: Ints


class Fetch(NamedTuple):
    """Asks for the cells of some columns: of all rows, of a seeded `share`, or of the first few."""

    columns: tuple[str, ...]
    order_by: tuple[str, ...] = ()
    share: float = 1.0
    limit: int | None = None
    hidden: tuple[str, ...] = ()
    """Columns of which only this comes back: "" for a cell that is there, and null otherwise."""


class RepeatedValues(NamedTuple):
    """Asks how many rows repeat another in some columns, and for the `most` largest sets.

    Each set comes with the greatest value of each of the `labels`.
    """

    columns: tuple[str, ...]
    labels: tuple[str, ...]
    most: int


class Scans:
    """The queries on one view. Each question has a `key`, under which its answer is remembered."""

    def __init__(self, view: View, batcher: QueryBatcher) -> None:
        self.view, self._source, self._batcher = view, view.source, batcher
        self._partition = ["task", GROUP] if view.by else ["task"]

    def together(self, ask: Callable[[Any], _Answer], items: Sequence[Any]) -> list[_Answer]:
        """Ask independent questions so that they share their scans."""
        return self._batcher.run([partial(ask, item) for item in items])

    def aggregates(self, key: Hashable, asked: Sequence[tuple[Aggregate, Term]]) -> list[list[Any]]:
        """For each function and term, a value for each group. Null is None."""
        scan = Scan(self._aggregates, _AGGREGATES_A_SCAN)
        return self._batcher.run(
            [partial(self._batcher.ask, scan, (key, at), one) for at, one in enumerate(asked)]
        )

    def count(self, key: Hashable, term: Term) -> Ints:
        """In how many rows of each group a term is not null."""
        return np.array(self.aggregates(key, [("count", term)])[0], int)

    def count_where(self, key: Hashable, condition: Term) -> Ints:
        """In how many rows of each group a condition holds."""
        return self.count(key, lambda query: query.value_if(condition(query)))

    def order_statistics(self, key: Hashable, question: Ranks) -> Floats:
        """The values at some ranks in each group, for which the engine sorts them all."""
        return self._batcher.ask(Scan(self._order_statistics, _SORTS_A_SCAN), key, question)

    def pivots(self, key: Hashable, question: Sampling) -> Pivots:
        """Evenly spaced order statistics of a seeded sample. Groups are pooled."""
        return self._batcher.ask(Scan(self._pivots, _SORTS_A_SCAN), key, question)

    def top_values(self, key: Hashable, term: Term, most: int, is_text: bool) -> list[ValueCounts]:
        """Each group's most frequent values. Text has its own scan, as a column has one type."""
        scan = Scan(self._top_text if is_text else self._top_values, _SORTS_A_SCAN)
        return self._batcher.ask(scan, key, (term, most))

    def examples(self, key: Hashable, question: WorstRows) -> Examples:
        """The worst rows. Equally bad ones come in the order of their key."""
        return self._batcher.ask(Scan(self._examples, _SORTS_A_SCAN), key, question)

    def first_flagged(self, key: Hashable, question: FirstRows) -> pd.DataFrame:
        """Cells as the engine stores them."""
        return self._batcher.ask(Scan(self._first_flagged, 1), key, question)

    def flagged_rows(self, score: Term, names: Sequence[str]) -> Rows:
        """Some columns of the rows that have a score. No query is sent."""
        source, query = self._source, Query(self.view)
        cells = {f"k{at}": query.column(name, "stored") for at, name in enumerate(names)}
        rows = query.rows({**cells, "score": score(query)})
        rows = source.where(rows, ~query.is_null(source.column("score")))
        return source.select(rows, source.columns(*cells))

    def fetch(self, question: Fetch) -> pd.DataFrame:
        """Cells as the engine gives them."""
        return self._batcher.ask(Scan(self._fetch, 1), question, question)

    def repeats(self, question: RepeatedValues) -> tuple[int, pd.DataFrame, Floats]:
        """The count, a row of each set that was asked for, and the sizes of those sets."""
        return self._batcher.ask(Scan(self._repeats, 1), question, question)

    def group_sizes(self, most: int) -> pd.DataFrame:
        """Up to `most` groups: each one's `GROUP`, its "size" and its values "k0", "k1" and so on."""
        return self._batcher.ask(Scan(self._group_sizes, 1), most, most)

    def _aggregates(self, questions: list[tuple[Aggregate, Term]]) -> list[list[Any]]:
        query, keys = Query(self.view), [GROUP] if self.view.by else []
        rows = query.rows({f"v{at}": term(query) for at, (_, term) in enumerate(questions)})
        outputs = {f"a{at}": (function, f"v{at}") for at, (function, _) in enumerate(questions)}
        found = self._source.collect(self._source.aggregate(rows, keys, outputs))
        if keys:
            found = found.set_index(GROUP).loc[list(self.view.group_ids)]
        return [_cells(found[name]) for name in outputs]

    def _order_statistics(self, questions: list[Ranks]) -> list[Floats]:
        terms, found = [one.term for one in questions], None
        if not self.view.by:
            levels = [(np.maximum(one.ranks.ravel(), 0) + 0.5) / one.total for one in questions]
            found = self._discrete_quantiles(terms, levels)
        if found is None:
            found = self._by_row_number(terms, [one.ranks for one in questions])
        return [
            values.reshape(one.ranks.shape) for values, one in zip(found, questions, strict=True)
        ]

    def _by_row_number(self, terms: Sequence[Term], ranks: Sequence[Ints]) -> list[Floats]:
        """Number the sorted values, and join them with the places wanted."""
        source, ids = self._source, self.view.group_ids
        wanted = pd.concat(
            pd.DataFrame(
                {
                    "task": task,
                    GROUP: np.broadcast_to(ids, some.shape).ravel(),
                    "place": some.ravel() + 1,
                }
            )
            for task, some in enumerate(ranks)
        )
        is_long = len(wanted) > _SINGLE_RANKS + _SINGLE_RANKS_A_GROUP * len(ids) * len(terms)
        width, keys = _RANKS_A_BUCKET if is_long else 1, [*self._partition, "bucket"]
        buckets = wanted.assign(bucket=wanted["place"] // width * width)[wanted["place"] > 0]
        rows = source.numbered(self._stacked(terms), self._partition, ["value"])
        place = source.column("place")
        kept = source.columns("task", GROUP, "value", "place")
        rows = source.select(rows, kept | {"bucket": place - place % width})
        found = source.collect(source.join(rows, buckets[keys].drop_duplicates(), keys))
        found = found.astype({"task": int, "place": int, GROUP: object})
        matched = wanted.astype({GROUP: object}).merge(found, "left", [*self._partition, "place"])
        return np.split(_floats(matched["value"]), np.cumsum([some.size for some in ranks])[:-1])

    def _pivots(self, questions: list[Sampling]) -> list[Pivots]:
        source, terms = self._source, [one.term for one in questions]
        share = max(one.share for one in questions)
        apart = _PIVOTS_APART if share < 1 else 1
        sizes = [int(share * one.total) // apart for one in questions]
        levels = [(np.arange(size) + 0.5) / size for size in sizes]
        found = self._discrete_quantiles(terms, levels, share)
        if found is None:
            rows = source.numbered(self._stacked(terms, share), ["task"], ["value"])
            cells = source.collect(source.where(rows, source.column("place") % apart == apart // 2))
            tasks, values = _floats(cells["task"]), _floats(cells["value"])
            found = [np.sort(values[tasks == task]) for task in range(len(terms))]
        return [Pivots(values, len(values) * apart) for values in found]

    def _top_values(self, questions: list[tuple[Term, int]]) -> list[list[ValueCounts]]:
        source, keys = self._source, ["task", GROUP, "value"]
        rows = self._stacked([term for term, _ in questions])
        rows = source.aggregate(rows, keys, {"count": ("count", "task")})
        descending = {"rarity": source.column("count") * -1}
        rows = source.select(rows, source.columns(*keys, "count") | descending)
        longest = max(most for _, most in questions)
        found = self._first_rows(rows, self._partition, ["rarity", "value"], longest)
        tops: dict[tuple[int, Any], ValueCounts] = defaultdict(list)
        for task, group, value, count in found[[*keys, "count"]].itertuples(index=False):
            tops[task, group].append((value, int(count)))
        return [
            [tops[task, group][:most] for group in self.view.group_ids]
            for task, (_, most) in enumerate(questions)
        ]

    def _top_text(self, questions: list[tuple[Term, int]]) -> list[list[ValueCounts]]:
        return self._top_values(questions)

    def _examples(self, questions: list[WorstRows]) -> list[Examples]:
        key, most = questions[0].key, questions[0].most  # the same throughout a run
        names = list(dict.fromkeys([*key, *(name for one in questions for name in one.columns)]))
        aliases = [f"k{at}" for at in range(len(names))]
        rows = self._stacked([partial(_negated, one.score) for one in questions], kept=names)
        found = self._first_rows(rows, ["task"], ["value", *aliases[: len(key)]], most)
        group_of = {group_id: group for group, group_id in enumerate(self.view.group_ids)}
        tasks, examples = _floats(found["task"]), []
        for task in range(len(questions)):
            own = found[tasks == task]
            groups = np.array([group_of[group_id] for group_id in own[GROUP]], int)
            cells = own[aliases].set_axis(names, axis=1)
            examples.append(Examples(cells, -_floats(own["value"]), groups))
        return examples

    def _first_flagged(self, questions: list[FirstRows]) -> list[pd.DataFrame]:
        ((score, names, most),), source = questions, self._source
        found = source.collect(source.limit(self.flagged_rows(score, names), most))
        return [found.set_axis(list(names), axis=1)]

    def _fetch(self, questions: list[Fetch]) -> list[pd.DataFrame]:
        (asked,), source, query = questions, self._source, Query(self.view)
        aliases = {name: f"k{at}" for at, name in enumerate(asked.columns)}
        cells = {alias: query.column(name) for name, alias in aliases.items()}
        for alias in map(aliases.__getitem__, asked.hidden):
            cells[alias] = query.value_if(~query.is_null(cells[alias]), source.literal(""))
        rows = query.rows(cells, asked.share)
        if asked.limit is not None:
            rows = source.limit(rows, asked.limit)
        found = source.collect(rows, [aliases[name] for name in asked.order_by])
        return [found[list(cells)].set_axis(list(aliases), axis=1)]

    def _repeats(self, questions: list[RepeatedValues]) -> list[tuple[int, pd.DataFrame, Floats]]:
        (asked,), source, query = questions, self._source, Query(self.view)
        names = {f"k{at}": name for at, name in enumerate([*asked.columns, *asked.labels])}
        keys, labels = list(names)[: len(asked.columns)], list(names)[len(asked.columns) :]
        one = {"one": source.literal(1)}
        rows = query.rows({alias: query.column(name) for alias, name in names.items()} | one)
        outputs = {"size": ("count", "one")} | {alias: ("max", alias) for alias in labels}
        sets = source.where(source.aggregate(rows, keys, outputs), source.column("size") > 1)
        extra = {"extra": source.column("size") - 1, "rarity": source.column("size") * -1}
        sets = source.select(sets, source.columns(*names, "size") | extra | one)
        total = source.collect(source.aggregate(sets, [], {"count": ("sum", "extra")}))
        if not (count := int(_cells(total["count"])[0] or 0)):
            return [(0, pd.DataFrame(columns=list(names.values())), np.zeros(0))]
        found = self._first_rows(sets, ["one"], ["rarity", *labels[:1]], asked.most)
        return [(count, found[list(names)].rename(columns=names), _floats(found["size"]))]

    def _group_sizes(self, questions: list[int]) -> list[pd.DataFrame]:
        (most,), source, query = questions, self._source, Query(self.view)
        cells = {f"k{at}": query.column(name) for at, name in enumerate(self.view.by)}
        one = {"one": source.literal(1)}
        rows = source.aggregate(
            query.rows(cells | one), [GROUP, *cells], {"size": ("count", "one")}
        )
        rows = source.select(rows, source.columns(GROUP, "size", *cells) | one)
        return [self._first_rows(rows, ["one"], [GROUP], most)]

    def _discrete_quantiles(
        self, terms: Sequence[Term], levels: Sequence[Floats], share: float = 1.0
    ) -> list[Floats] | None:
        query = Query(self.view)
        rows = query.rows({f"v{task}": term(query) for task, term in enumerate(terms)}, share)
        wanted = {f"v{task}": some.tolist() for task, some in enumerate(levels)}
        found = self._source.discrete_quantiles(rows, wanted)
        return None if found is None else [np.array(some or [], float) for some in found]

    def _first_rows(
        self, rows: Rows, within: list[str], order: list[str], most: int
    ) -> pd.DataFrame:
        source = self._source
        rows = source.numbered(rows, within, order)
        return source.collect(source.where(rows, source.column("place") <= most), ["place"])

    def _stacked(self, terms: Sequence[Term], share: float = 1.0, kept: Sequence[str] = ()) -> Rows:
        """A row for each term that is not null in each row: "task" says which, "value" holds it."""
        query = Query(self.view)
        values = {f"v{task}": term(query) for task, term in enumerate(terms)}
        carried = {f"k{at}": query.column(name) for at, name in enumerate(kept)}
        rows = query.rows(values | carried, share)
        return self._source.stacked(rows, list(values), [GROUP, *carried])


def _negated(term: Term, query: Query) -> Expr:
    return term(query) * -1


def _cells(cells: pd.Series) -> list[Any]:
    return list(cells.astype(object).where(cells.notna(), None))


def _floats(cells: pd.Series) -> Floats:
    return np.array(_cells(cells), float)
