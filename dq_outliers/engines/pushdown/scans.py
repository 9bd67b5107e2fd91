"""The queries that an engine runs: each answers many questions of one kind in one scan."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from dq_outliers.engines.pushdown.source import Expr, Form, Rows, Source
from dq_outliers.numerics.arrays import Floats, Ints

LARGEST = sys.float_info.max
Term = Callable[["Query"], Expr]
"""An expression of a row, made for one query, which notes the columns and numbers that it uses."""

_PIVOTS_APART = 32
_BUCKET = 512


class Query:
    def __init__(self, scans: Scans) -> None:
        self.source, self._scans = scans.source, scans
        self._columns: dict[tuple[str, Form], str] = {}
        self._numbers: dict[bytes, str] = {}

    def of(self, name: str, form: Form = "cell") -> Expr:
        return self.source.column(self._columns.setdefault((name, form), f"c{len(self._columns)}"))

    def per_group(self, numbers: Floats) -> Expr:
        """One number for each group. NaN is null, which compares with nothing."""
        numbers = np.clip(np.asarray(numbers, float), -LARGEST, LARGEST)
        if not self._scans.by:
            return self.source.literal(None if np.isnan(numbers[0]) else float(numbers[0]))
        return self.source.column(
            self._numbers.setdefault(numbers.tobytes(), f"p{len(self._numbers)}")
        )

    def only(self, condition: Expr, value: Expr) -> Expr:
        return self.source.when([(condition, value)])

    def rows(self, values: dict[str, Expr], share: float = 1.0) -> Rows:
        """The view's rows with these values, and with `g` naming each one's group."""
        source, scans = self.source, self._scans
        where = reduce(operator.and_, [term(self) for term in scans.where]) if scans.where else None
        group = self._group_name()
        if not self._columns:
            self.of(next(iter(source.types)))
        rows = source.project({alias: wanted for wanted, alias in self._columns.items()}, share)
        kept = {alias: source.column(alias) for alias in self._columns.values()}
        rows = source.select(
            rows if where is None else source.where(rows, where), {**kept, "g": group}
        )
        if self._numbers:
            numbers = {alias: np.frombuffer(raw) for raw, alias in self._numbers.items()}
            rows = source.join(rows, pd.DataFrame({"g": scans.group_names, **numbers}), ["g"])
        return source.select(rows, {**values, "g": source.column("g")})

    def _group_name(self) -> Expr:
        """One text for all the `by` columns, since nulls would not match in a join."""
        source, parts = self.source, []
        for name in self._scans.by:
            text = source.call(
                "joined", source.literal("\x1f="), source.call("as_text", self.of(name))
            )
            parts.append(
                source.when([(source.call("is_null", self.of(name)), source.literal("\x1f"))], text)
            )
        return source.call("joined", *parts) if parts else source.literal(0)


class Scans:
    """The queries on one view. Every answer has one entry a group, in the order of `group_names`."""

    def __init__(self, source: Source, where: Sequence[Term], by: Sequence[str]) -> None:
        self.source, self.where, self.by = source, where, by
        self.group_names: list[Any] = [0]

    def aggregates(self, questions: list[tuple[str, Term]]) -> list[Floats]:
        return [np.array(cells, float) for cells in self.ends(questions)]

    def ends(self, questions: list[tuple[str, Term]]) -> list[list[Any]]:
        """Aggregates of any type. Null is None."""
        query = Query(self)
        rows = query.rows({f"v{at}": term(query) for at, (_, term) in enumerate(questions)})
        outputs = {f"a{at}": (function, f"v{at}") for at, (function, _) in enumerate(questions)}
        found = self.source.collect(self.source.aggregate(rows, ["g"] if self.by else [], outputs))
        found = found.set_index("g").loc[self.group_names] if self.by else found
        return [_cells(found[name]) for name in outputs]

    def ranked(self, questions: list[tuple[Term, Ints, int]]) -> list[Floats]:
        """The values at some ranks, of so many in all. A rank of -1 asks for nothing."""
        source = self.source
        if not self.by:
            shares = [(np.maximum(ranks.ravel(), 0) + 0.5) / count for _, ranks, count in questions]
            if direct := self._at_shares([term for term, _, _ in questions], shares):
                return [
                    some.reshape(one[1].shape) for some, one in zip(direct, questions, strict=True)
                ]
        wanted = pd.concat(
            pd.DataFrame(
                {
                    "task": task,
                    "g": np.broadcast_to(self.group_names, ranks.shape).ravel(),
                    "place": ranks.ravel() + 1,
                }
            )
            for task, (_, ranks, _) in enumerate(questions)
        )
        # Long runs of ranks, as in a tail, are asked for by the bucket.
        width = _BUCKET if len(wanted) > 20 * len(self.group_names) * len(questions) + 5000 else 1
        buckets = wanted[wanted["place"] > 0].assign(
            bucket=lambda found: found["place"] // width * width
        )
        rows = source.numbered(
            self._stacked([term for term, _, _ in questions]), self._within, ["value"]
        )
        place = source.column("place")
        rows = source.select(
            rows, {**self._kept("task", "g", "value", "place"), "bucket": place - place % width}
        )
        keys = [*self._within, "bucket"]
        found = source.collect(source.join(rows, buckets[keys].drop_duplicates(), keys))
        found = found.astype({"task": int, "place": int, "g": object})
        values = _floats(
            wanted.astype({"g": object}).merge(found, "left", [*self._within, "place"])["value"]
        )
        parts = np.split(values, np.cumsum([ranks.size for _, ranks, _ in questions])[:-1])
        return [
            part.reshape(ranks.shape) for part, (_, ranks, _) in zip(parts, questions, strict=True)
        ]

    def pivots(self, questions: list[tuple[Term, float, int]]) -> list[tuple[Floats, int]]:
        """Evenly spaced order statistics of a share of the rows, and how many values that share had."""
        source, share = self.source, max(share for _, share, _ in questions)
        apart, terms = _PIVOTS_APART if share < 1 else 1, [term for term, _, _ in questions]
        sizes = [int(share * count) // apart for _, _, count in questions]
        if direct := self._at_shares(
            terms, [(np.arange(size) + 0.5) / size for size in sizes], share
        ):
            return [(some, len(some) * apart) for some in direct]
        rows = source.numbered(self._stacked(terms, share), ["task"], ["value"])
        rows = source.where(rows, source.column("place") % apart == apart // 2)
        found = source.collect(rows)
        tasks, values = _floats(found["task"]), _floats(found["value"])
        return [
            (pivots := np.sort(values[tasks == task]), len(pivots) * apart)
            for task in range(len(questions))
        ]

    def commonest_numbers(
        self, questions: list[tuple[Term, int]]
    ) -> list[list[list[tuple[Any, int]]]]:
        source = self.source
        rows = self._stacked([term for term, _ in questions])
        rows = source.aggregate(rows, ["task", "g", "value"], {"count": ("count", "task")})
        rows = source.select(
            rows,
            {**self._kept("task", "g", "value", "count"), "rarity": source.column("count") * -1},
        )
        found = self._first(
            rows, self._within, ["rarity", "value"], max(most for _, most in questions)
        )
        answers: list[dict[Any, list[tuple[Any, int]]]] = [
            {g: [] for g in self.group_names} for _ in questions
        ]
        for task, group, value, count in found[["task", "g", "value", "count"]].itertuples(
            index=False
        ):
            answers[task][group].append((value, int(count)))
        return [
            [top[:most] for top in answer.values()]
            for answer, (_, most) in zip(answers, questions, strict=True)
        ]

    def commonest_text(
        self, questions: list[tuple[Term, int]]
    ) -> list[list[list[tuple[Any, int]]]]:
        """Apart from the numbers only because one column of a query has one type."""
        return self.commonest_numbers(questions)

    def examples(
        self, questions: list[tuple[Term, Sequence[str], Sequence[str], int]]
    ) -> list[pd.DataFrame]:
        """The worst rows by each measure of badness, with the key and the columns asked for."""
        key, most = questions[0][2:]
        names = list(
            dict.fromkeys([*key, *(name for _, names, _, _ in questions for name in names)])
        )
        terms: list[Term] = [lambda query, term=term: term(query) * -1 for term, *_ in questions]  # type: ignore[misc]
        rows = self._stacked(terms, kept=names)
        aliases = [f"k{at}" for at in range(len(names))]
        found = self._first(rows, ["task"], ["value", *aliases[: len(key)]], most)
        groups = {name: group for group, name in enumerate(self.group_names)}
        return [
            pd.DataFrame(
                {name: part[alias] for name, alias in zip(names, aliases, strict=True)}
            ).set_axis(
                pd.MultiIndex.from_arrays([-_floats(part["value"]), [groups[g] for g in part["g"]]])
            )
            for task in range(len(questions))
            for part in [found[_floats(found["task"]) == task]]
        ]

    def fetched(
        self, questions: list[tuple[Sequence[str], Sequence[str], float]]
    ) -> list[pd.DataFrame]:
        ((names, order, share),) = questions
        query, aliases = Query(self), {name: f"k{at}" for at, name in enumerate(names)}
        rows = query.rows({alias: query.of(name) for name, alias in aliases.items()}, share)
        found = self.source.collect(rows, [aliases[name] for name in order])
        return [found[list(aliases.values())].set_axis(list(names), axis=1)]

    @property
    def _within(self) -> list[str]:
        return ["task", "g"] if self.by else ["task"]

    def _at_shares(
        self, terms: Sequence[Term], shares: Sequence[Floats], part: float = 1.0
    ) -> list[Floats] | None:
        query = Query(self)
        rows = query.rows({f"v{task}": term(query) for task, term in enumerate(terms)}, part)
        found = self.source.at_shares(
            rows, {f"v{task}": some.tolist() for task, some in enumerate(shares)}
        )
        return None if found is None else [np.array(some or [], float) for some in found]

    def _kept(self, *names: str) -> dict[str, Expr]:
        return {name: self.source.column(name) for name in names}

    def _first(self, rows: Rows, within: list[str], order: list[str], most: int) -> pd.DataFrame:
        rows = self.source.numbered(rows, within, order)
        return self.source.collect(
            self.source.where(rows, self.source.column("place") <= most), ["place"]
        )

    def _stacked(self, terms: Sequence[Term], share: float = 1.0, kept: Sequence[str] = ()) -> Rows:
        """One row for each term that is not null in each row: `task` says which, and `value` holds it."""
        source, query = self.source, Query(self)
        values = {f"v{task}": term(query) for task, term in enumerate(terms)}
        carried = {f"k{at}": query.of(name) for at, name in enumerate(kept)}
        return source.stacked(query.rows(values | carried, share), list(values), ["g", *carried])


def _cells(cells: pd.Series) -> list[Any]:
    return list(cells.astype(object).where(cells.notna(), None))


def _floats(cells: pd.Series) -> Floats:
    return np.array(_cells(cells), float)
