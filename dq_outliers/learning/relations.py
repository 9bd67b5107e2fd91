"""Chooses the pairs of columns that go together, and learns how closely."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from dq_outliers.engines.memory.table import MemoryTable
from dq_outliers.learning.history import Seen, pooled, significant, to_step, weight_of
from dq_outliers.learning.lessons import FEWEST_VALUES, Lesson
from dq_outliers.numerics.arrays import nearest_quantiles, top_positions
from dq_outliers.numerics.association import rank_scores
from dq_outliers.rules.learned.usual_relation import SHARES, UsualRelation, gaps_between

_RELATED, _CLOSE = 0.65, 0.9
_STUDIED_ROWS = 10_000


def _studied(columns: Mapping[str, Sequence[Seen]], names: Sequence[str]) -> list[MemoryTable]:
    """A sample of each batch that has all these columns."""
    tables = [seen.table for seen in columns[names[0]] if all(map(seen.table.has, names))]
    return [table.at_most(_STUDIED_ROWS // len(tables) + 1) for table in tables]


def missing_together(columns: Mapping[str, Sequence[Seen]]) -> dict[str, str]:
    """For each column whose gaps nearly all lie within another's, the closest such column.

    Their common gaps may vary much from day to day, while a gap in just one stays rare.
    """
    names = [
        name
        for name, column in columns.items()
        if any(s.present < s.table.row_count for s in column)
    ]
    if len(names) < 2 or not (tables := _studied(columns, names)):
        return {}
    gaps = np.array(
        [np.concatenate([t.column(name).missing() for t in tables]) for name in names], np.float32
    )
    shared, counts = gaps @ gaps.T, gaps.sum(axis=1)
    np.fill_diagonal(shared, 0)
    fits = (shared >= np.maximum(0.9 * counts[:, None], 2)) & (counts < 0.5 * gaps.shape[1])
    best = np.where(fits, shared - counts / gaps.shape[1], -1).argmax(axis=1)
    return {
        name: names[best[at]]
        for at, name in enumerate(names)
        if fits[at].any() and all(seen.table.has(names[best[at]]) for seen in columns[name])
    }


def related_pairs(columns: Mapping[str, Sequence[Seen]]) -> list[tuple[str, str, bool]]:
    """Each column with its closest partners, and whether they rise together."""
    names = [
        name
        for name, column in columns.items()
        if len(set(nearest_quantiles(pooled(column), SHARES))) >= 4
    ]
    if len(names) < 2:
        return []
    tables = _studied(columns, names)
    if not tables:
        return []
    values = np.vstack([table.matrix(names) for table in tables])
    scores = np.column_stack([rank_scores(column) for column in values.T])
    present = np.isfinite(values).astype(np.float32)
    together = present.T @ present
    correlations = np.where(
        together >= 0.5 * len(values), scores.T @ scores / np.maximum(together, 1), 0
    )
    np.fill_diagonal(correlations, 0)
    surely = _RELATED + 1 / np.sqrt(len(values))
    pairs = {
        (min(at, int(other)), max(at, int(other)))
        for at, row in enumerate(np.abs(correlations))
        for place, other in enumerate(top_positions(row, 3))
        if row[other] >= (_CLOSE if place else surely)
    }
    chosen = sorted(pairs, key=lambda pair: -abs(correlations[pair]))[: max(3, len(columns))]
    return [(names[a], names[b], bool(correlations[a, b] > 0)) for a, b in sorted(chosen)]


def relation(column: Sequence[Seen], alpha: float, other: Sequence[Seen], rising: bool) -> Lesson:
    names = [column[0].name, other[0].name]
    quantiles = []
    for seen in (column, other):
        knots = nearest_quantiles(pooled(seen), SHARES)
        quantiles.append(
            [to_step(knot, np.diff(np.unique(knots)).min(initial=np.inf) / 20) for knot in knots]
        )
    quantiles[1] = quantiles[1] if rising else quantiles[1][::-1]
    tables = [seen.table for seen in column]
    gaps = [
        (found := gaps_between(table, names, quantiles)[:])[~np.isnan(found)]
        if table.has(names[1])
        else np.zeros(0)
        for table in tables
    ]
    sizes, everything = np.array([len(some) for some in gaps]), np.concatenate(gaps)
    if len(everything) < FEWEST_VALUES:
        return None, 0
    gap = significant(max(float(np.quantile(everything, 0.9)), 0.05))
    wide = np.array([np.count_nonzero(some > gap) for some in gaps])
    widest = everything.max()
    # Percentiles of a column with few values are too coarse to condemn a single row.
    is_close = gap < 0.25 and min(len(set(knots)) for knots in quantiles) >= 6
    rule = UsualRelation(
        columns=names,
        quantiles=(quantiles[0], quantiles[1]),
        gap=gap,
        share=significant(max(wide.sum() / sizes.sum(), 0.01)),
        max_gap=significant(min(0.3 + 2.2 * widest, 0.8))
        if widest < 0.75 - 3 / np.sqrt(len(everything)) and is_close
        else 1,
        weight=significant(min(weight_of(wide[sizes > 0], sizes[sizes > 0]), 1000)),
        alpha=alpha,
    )
    worst = [some.max(initial=0) + np.mean(some > gap) if len(some) else 0 for some in gaps]
    return rule, int(np.argmax(worst))
