"""The rule that two columns follow each other as closely as usual."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import Field

from dq_outliers import wording
from dq_outliers.engines.expressions import FrozenArray
from dq_outliers.engines.predicates import PercentileGapAbove, PercentileScale
from dq_outliers.engines.statistics import PercentileGapCounts, Statistic
from dq_outliers.engines.table import Table
from dq_outliers.errors import NotApplicable, TooFew
from dq_outliers.history.baseline import FEWEST_VALUES, Baseline, ColumnHistory
from dq_outliers.history.column_summary import ColumnSummary
from dq_outliers.history.variation import effective_sample_size
from dq_outliers.numerics.arrays import Floats, Ints, nearest_quantiles
from dq_outliers.numerics.rounding import round_to_step, significant
from dq_outliers.rules import charts
from dq_outliers.rules.base import TableRule
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.learned.joint_histograms import (
    CORRELATED_ROWS,
    RELATED,
    JointHistogram,
    RelatedPairs,
)
from dq_outliers.rules.learning import LearnedRule, Proposal, Section, fit_robustly
from dq_outliers.rules.options import Names, Share
from dq_outliers.rules.usual import UsualRule, Weight

LEVELS = [0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98]
"""The levels of `quantiles`. Stored suites depend on them, so they cannot change."""
Quantiles = Annotated[list[float], Field(min_length=len(LEVELS), max_length=len(LEVELS))]

_CLOSELY_RELATED, _MOST_PARTNERS = 0.9, 3
"""A column gets a rule with its closest partner, and with the next few if they correlate so well."""
_FEWEST_PAIRS_ALLOWED = 3
"""A suite has at most as many pairs as columns, or this many, so that it can still be read."""
_BATCHES_WITH_PAIR = 2 / 3
"""If fewer batches show a pair as related, the next may well not."""
_FEWEST_DISTINCT, _FINE_ENOUGH = 4, 6
"""Distinct quantiles that a column needs for a rule at all, and to condemn a single row."""
_QUANTILE_PRECISION = 1 / 20
"""Quantiles are rounded to this share of the least step between them."""
_WIDE_LEVEL, _LEAST_GAP, _LEAST_SHARE = 0.9, 0.05, 0.01
"""`gap` is this quantile of the gaps seen. The floors keep rounding from looking like a change."""
_CLOSE_GAP, _WIDEST_SEEN, _UNSEEN_ERRORS = 0.25, 0.75, 3
"""A single row can breach only if `gap` and the widest gap seen are under these, the second less so
many standard errors. In a looser pair, any gap may occur."""
_MAX_GAP_MARGIN, _MAX_GAP_FACTOR, _HIGHEST_MAX_GAP = 0.3, 2.2, 0.8
"""`max_gap` is the margin plus the factor times the widest gap seen. Less would stop rare true rows."""
_BELOW_ANY_GAP = -1.0
"""The rows with a gap above this are all that have one."""
_MOST_WEIGHT = 1000
"""The share of wide gaps is read off a histogram, so it is never known better than this."""


class _Gaps(NamedTuple):
    """The gaps in a batch with the count of each, and the widest that any of its rows may have."""

    values: Floats
    counts: Ints
    widest: float

    def wider_than(self, gap: float) -> int:
        return int(self.counts[self.values > gap].sum())


class UsualRelation(UsualRule, LearnedRule, TableRule):
    """Checks that two columns still rise and fall together, as they did in good batches.

    Each value is turned into its learned percentile, and a row's gap is the difference between
    its two. No row may have a gap above `max_gap`, and not too many one above `gap`. Rows in which
    either value is itself extreme are left to the rules for single columns.

    >>> levels = [2, 10, 25, 50, 75, 90, 98]
    >>> rule = UsualRelation(columns=["a", "b"], quantiles=[levels, levels], max_gap=0.5)
    >>> table = pd.DataFrame({"a": [20, 50, 10], "b": [22, 47, 90]})
    >>> Suite([rule]).validate(table).results[0].rows
    [2]
    """

    accepts = frozenset({"number"})
    execution = "pushdown"
    fewest_columns = 2
    judges_shares = False

    columns: Annotated[Names, Field(min_length=2, max_length=2)] = Field(
        description="The two columns."
    )
    quantiles: tuple[Quantiles, Quantiles] = Field(
        description="Each column's values at 2, 10, 25, 50, 75, 90 and 98%. The second descends"
        " if it falls as the first rises."
    )
    gap: Share = Field(default=1.0, description="A wide gap, as a share of the rows.")
    share: Share = Field(
        default=0.1, description="The share of rows that usually have a wider one."
    )
    max_gap: Share = Field(default=1.0, description="A gap that no row should have.")
    weight: Weight = 1000

    @property
    def test_count(self) -> int:
        """The pair is one test."""
        return 1

    def judge(self, table: Table, names: list[str]) -> Finding:
        """Test the count of wide gaps, and look for any above `max_gap`."""
        first, second = (
            PercentileScale(name, *map(FrozenArray, _percentile_scale(quantiles)))
            for name, quantiles in zip(names, self.quantiles, strict=True)
        )
        bounds = _BELOW_ANY_GAP, self.gap, self.max_gap
        size, wide, broken = table.get(PercentileGapCounts((first, second), bounds))
        pair = wording.names(names)
        if not size and all(table.each(table.non_null_count, names)):
            raise NotApplicable(
                f"No row is ordinary in both {pair}, so their relation does not apply."
            )
        if not size:
            raise TooFew(f"No row has both {pair}.")
        has_loosened = wide > self.upper_bound(size, self.share, self.weight)
        if not has_loosened and not broken:
            return Finding("clean", names, f"{pair} go together as usual.", size)
        bound = self.gap if has_loosened else self.max_gap
        flags = table.flag(PercentileGapAbove((first, second), bound))
        worst = int(flags.rows[flags.worst(1)[0]])
        cells = " with ".join(wording.cell(flags.source.column(name).cell(worst)) for name in names)
        if has_loosened:
            message = (
                f"{pair} disagree in {wording.percent(flags.count / size)} of the rows,"
                f" against the usual {wording.percent(self.share)}"
            )
        else:
            message = (
                f"{wording.counted(flags.count, 'row')} {wording.agreeing(flags.count, 'is', 'are')}"
                f" ordinary in each of {pair}, but not in both"
            )
        return Finding(
            "breach",
            names,
            f"{message}; the worst is {cells} in {flags.source.row_name(worst)}.",
            size,
            flags,
            {"wide": wide, "broken": broken},
            chart=charts.ScatterPlot(table.sample(names), names, flags, np.array(self.quantiles)),
        )

    @classmethod
    def table_statistics(cls, table: Table) -> list[Statistic[Any]]:
        """A histogram for each pair that may be related."""
        return [RelatedPairs()]

    @classmethod
    def learn(cls, baseline: Baseline, alpha: float) -> list[Proposal]:
        """A rule for each steady column of numbers and its closest partners."""
        columns, proposals = baseline.steady_numbers(), []
        for (first, second), correlation in _closest_pairs(baseline, columns).items():
            batches = [one for one in columns[first].batches if _histogram(one, second)]
            fit = partial(cls._fit, partner=second, rises=correlation > 0, alpha=alpha)
            history = replace(columns[first], batches=batches)
            if proposal := fit_robustly(fit, history, Section.RELATIONS):
                proposals.append(proposal)
        return proposals

    @classmethod
    def _fit(cls, column: ColumnHistory, partner: str, rises: bool, alpha: float) -> Self | None:
        partners = [ColumnSummary(one.batch, partner) for one in column.batches]
        first = _rounded_quantiles(column)
        second = _rounded_quantiles(replace(column, name=partner, batches=partners))
        fewest_distinct = min(len(set(first)), len(set(second)))
        rule = cls(
            columns=[column.name, partner],
            quantiles=(first, second if rises else second[::-1]),
            alpha=alpha,
        )
        by_batch = [gaps for gaps in map(rule._gaps, column.batches) if gaps.counts.any()]
        sizes = np.array([gaps.counts.sum() for gaps in by_batch], int)
        if sizes.sum() < FEWEST_VALUES or fewest_distinct < _FEWEST_DISTINCT:
            return None
        values, counts, widest = zip(*by_batch, strict=True)
        wide_gap = np.quantile(
            np.concatenate(values),
            _WIDE_LEVEL,
            weights=np.concatenate(counts),
            method="inverted_cdf",
        )
        gap = significant(max(float(wide_gap), _LEAST_GAP))
        wide = np.array([gaps.wider_than(gap) for gaps in by_batch])
        is_close = gap < _CLOSE_GAP and fewest_distinct >= _FINE_ENOUGH
        stays_close = max(widest) < _WIDEST_SEEN - _UNSEEN_ERRORS / math.sqrt(sizes.sum())
        max_gap = min(_MAX_GAP_MARGIN + _MAX_GAP_FACTOR * max(widest), _HIGHEST_MAX_GAP)
        learned = {
            "gap": gap,
            "share": significant(max(wide.sum() / sizes.sum(), _LEAST_SHARE)),
            "max_gap": significant(max_gap) if is_close and stays_close else 1,
            "weight": significant(min(effective_sample_size(wide, sizes), _MOST_WEIGHT)),
        }
        return cls.model_validate(rule.options() | learned)

    def oddest_batch(self, column: ColumnHistory) -> int:
        """That with the greatest sum of its widest gap and its share of wide ones."""
        by_batch = map(self._gaps, column.batches)
        oddness = [
            one.widest + one.wider_than(self.gap) / max(one.counts.sum(), 1) for one in by_batch
        ]
        return int(np.argmax(oddness))

    def is_breached_by(self, batch: ColumnSummary) -> bool:
        """With gaps read off its histogram."""
        gaps = self._gaps(batch)
        allowed = self.beyond_doubt().upper_bound(gaps.counts.sum(), self.share, self.weight)
        return gaps.wider_than(self.gap) > allowed or gaps.wider_than(self.max_gap) > 0

    def _gaps(self, batch: ColumnSummary) -> _Gaps:
        """Each cell of the pair's histogram stands for rows at the middle of its two bins."""
        histogram = _histogram(batch, self.columns[1])
        assert histogram is not None
        percentiles, is_ordinary, may_be_ordinary = [], [], []
        for quantiles, bins, cells in zip(
            self.quantiles, histogram.bins, histogram.cells, strict=True
        ):
            least, greatest = min(quantiles), max(quantiles)
            percentiles.append(np.interp(bins.middle, *_percentile_scale(quantiles))[cells])
            is_ordinary.append(((bins.middle >= least) & (bins.middle <= greatest))[cells])
            may_be_ordinary.append(((bins.high >= least) & (bins.low <= greatest))[cells])
        gaps, is_judged = np.abs(percentiles[0] - percentiles[1]), np.logical_and(*is_ordinary)
        widest = gaps[np.logical_and(*may_be_ordinary)].max(initial=0)
        return _Gaps(gaps[is_judged], histogram.counts[is_judged].astype(int), float(widest))


def _percentile_scale(quantiles: Sequence[float]) -> tuple[Floats, Floats]:
    """Distinct quantiles, ascending, and their levels. Tied ones share the mean of theirs."""
    distinct, places = np.unique(quantiles, return_inverse=True)
    return distinct, np.bincount(places, LEVELS) / np.bincount(places)


def _rounded_quantiles(column: ColumnHistory) -> list[float]:
    quantiles = nearest_quantiles(column.pooled_values(), LEVELS)
    least_step = np.diff(np.unique(quantiles)).min(initial=np.inf)
    return [round_to_step(one, _QUANTILE_PRECISION * least_step) for one in quantiles]


def _histogram(batch: ColumnSummary, partner: str) -> JointHistogram | None:
    """With the batch's own column first."""
    pairs = batch.get(RelatedPairs())
    if found := pairs.get((partner, batch.name)):
        return found._replace(bins=found.bins[::-1], cells=found.cells[::-1])
    return pairs.get((batch.name, partner))


def _closest_pairs(
    baseline: Baseline, columns: Mapping[str, ColumnHistory]
) -> dict[tuple[str, str], float]:
    """The pairs that get a rule, in the table's order, with their mean rank correlation."""
    place = {name: at for at, name in enumerate(columns)}
    seen: dict[tuple[str, str], list[tuple[float, int]]] = defaultdict(list)
    for batch in baseline.batches:
        for pair, histogram in batch.get(RelatedPairs()).items():
            if all(name in place for name in pair):
                first, second = sorted(pair, key=place.__getitem__)
                seen[first, second].append((histogram.correlation, batch.row_count))
    rows = min(sum(batch.row_count for batch in baseline.batches), CORRELATED_ROWS)
    surely_related = RELATED + 1 / math.sqrt(rows)
    correlations = {
        pair: sum(one * size for one, size in found) / sum(size for _, size in found)
        for pair, found in seen.items()
        if len(found) >= _BATCHES_WITH_PAIR * len(baseline.batches)
    }
    chosen, closer_partners = [], Counter[str]()
    for pair in sorted(correlations, key=lambda pair: -abs(correlations[pair])):
        strength, rank = abs(correlations[pair]), min(closer_partners[name] for name in pair)
        if rank < _MOST_PARTNERS and strength >= (_CLOSELY_RELATED if rank else surely_related):
            chosen.append(pair)
        closer_partners.update(pair)
    chosen = chosen[: max(_FEWEST_PAIRS_ALLOWED, len(columns))]
    chosen.sort(key=lambda pair: (place[pair[0]], place[pair[1]]))
    return {pair: correlations[pair] for pair in chosen}
