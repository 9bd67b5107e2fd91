"""The audit for values that are not missing completely at random.

It is our own combination of three tests on a column's missingness indicator: for long runs, for a
period, and for dependence on another column. docs/methods.md has the details.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from dq_outliers import wording
from dq_outliers.engines.table import LocalTable, Table
from dq_outliers.errors import TooFew
from dq_outliers.numerics.arrays import Bools, true_runs
from dq_outliers.numerics.association import Association, chi_square_test
from dq_outliers.rules import charts
from dq_outliers.rules.audits.binning import Classes, classes_of
from dq_outliers.rules.base import TableRule
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.options import Chance, OrderBy, Share

_TESTS_PER_COLUMN = 3
"""Blocks, a period and dependence, for the Bonferroni correction."""
_MIN_CELLS = 5
"""Missing cells that a column needs, and others. Lower tests too little; higher skips more columns."""

# Blocks.
_MIN_BLOCK_LENGTH = 5
"""Lower reports short runs where missing cells are rare; higher misses short outages."""
_MIN_SHARE_IN_BLOCKS = 0.25
"""The share of the missing cells that blocks must hold. Lower reports blocks that explain little."""

# A period.
_PERIOD_ROWS = 65_536
"""Rows searched, from the first missing cell. More find a period that starts later, and are slower."""
_MAX_PERIOD = 1000
"""The longest period tried. Higher finds longer ones, and costs power against all."""
_MIN_CYCLES = 5
"""How often a period must fit in the rows. Lower takes a few blocks for one; higher misses long ones."""
_MIN_PEAK_SHARE = 0.8
"""The period is the first peak in autocorrelation with this share of the highest.

Higher picks a multiple of the period; lower picks a lesser peak within it.
"""
_MIN_PERIOD_STRENGTH_WITH_BLOCKS = 0.7
"""Cramér's V that a period needs if there are blocks, which line up with some period by themselves.

Lower calls blocks periodic; higher calls a regular outage blocks.
"""

# Dependence.
_DEPENDENCE_ROWS = 20_000
"""The sample on which it is tested. Larger has more power for rare missing cells, and is slower."""
_ROWS_PER_BIN, _MIN_BINS, _MAX_BINS = 20, 2, 10
"""How the other column is binned. More bins see finer dependence, with fewer rows to test in each."""
_TIE_BREAK = 0.01
"""In cells. Of two classes equally far from expectation, it names the one with more missing."""


@dataclass(frozen=True)
class _Blocks:
    """`count` long runs of missing cells, of which the longest is from row `first` to `last`."""

    count: int
    first: int
    last: int

    def key(self) -> Hashable:
        """What columns must share to be reported together."""
        return self

    def describe(self, table: LocalTable) -> str:
        """The pattern in words, to follow "has"."""
        stretch = table.stretch_name(self.first, self.last)
        if self.count == 1:
            return f"a block of gaps in {stretch}"
        return f"{self.count:,} blocks of gaps, the longest in {stretch}"

    def evidence(self, table: LocalTable) -> dict[str, Any]:
        """The longest run, by position in the whole table."""
        first, last = table.in_root(np.array([self.first, self.last])).tolist()
        return {"kind": "block", "first_row": first, "last_row": last}


@dataclass(frozen=True)
class _Period:
    """Missing cells recur every so many `rows`."""

    rows: int

    def key(self) -> Hashable:
        """What columns must share to be reported together."""
        return self

    def describe(self, table: LocalTable) -> str:
        """The pattern in words, to follow "has"."""
        return f"gaps with a period of {self.rows} rows"

    def evidence(self, table: LocalTable) -> dict[str, Any]:
        """The period."""
        return {"kind": "periodic", "period": self.rows}


@dataclass(frozen=True)
class _Dependence:
    """The share of missing cells differs between one class of a `predictor` and the others."""

    predictor: str
    class_label: str
    share_in_class: float
    share_elsewhere: float
    cramers_v: float

    def key(self) -> Hashable:
        """What columns must share to be reported together. Shares need only be equal as shown."""
        shares = wording.percent(self.share_in_class), wording.percent(self.share_elsewhere)
        return self.predictor, self.class_label, shares

    def describe(self, table: LocalTable) -> str:
        """The pattern in words, to follow "has"."""
        return (
            f"gaps that follow {wording.named(self.predictor)}:"
            f" {wording.percent(self.share_in_class)} where that {self.class_label},"
            f" {wording.percent(self.share_elsewhere)} elsewhere"
        )

    def evidence(self, table: LocalTable) -> dict[str, Any]:
        """The predictor, and the strength of the association."""
        return {"kind": "dependent", "on": self.predictor, "strength": self.cramers_v}


_Pattern = _Blocks | _Period | _Dependence


class _Predictor(NamedTuple):
    """A binned column, and the sum of squares of another's missingness that its classes explain."""

    name: str
    classes: Classes
    explained: float


class MissingPattern(TableRule):
    """Finds gaps that are not at random: in a block, with a period, or following another column.

    Gaps at random only add variance, but these bias whatever is computed from the rest.

    >>> table = pd.DataFrame({"a": [1.0, None] * 20})
    >>> Suite([MissingPattern()]).validate(table).results[0].message
    '`a` has gaps with a period of 2 rows.'
    """

    execution = "fetch_ordered"

    alpha: Chance = Field(
        default=0.001, description="The chance that gaps at random are called a pattern."
    )
    min_strength: Share = Field(
        default=0.3, description="The least association (Cramér's V) worth reporting."
    )
    order_by: OrderBy = None

    def helper_columns(self) -> list[str]:
        """The columns that put the rows in order."""
        return self.order_by or []

    def judge(self, table: Table, names: list[str]) -> Finding:
        """Report one pattern for each column: a period, or else blocks, or else dependence."""
        rows = table.fetch(table.names, self.order_by or ())  # any column may be a predictor
        if rows.row_count < 2 * _MIN_CELLS:
            raise TooFew(f"{wording.counted(rows.row_count, 'row')} cannot show a pattern of gaps.")
        incomplete = [
            name
            for name in names
            if _MIN_CELLS <= rows.non_null_count(name)[0] <= rows.row_count - _MIN_CELLS
        ]
        patterns = self._patterns(rows, incomplete) if incomplete else {}
        if not patterns:
            return Finding("clean", names, "No column has a pattern in its gaps.", rows.row_count)
        return Finding(
            "breach",
            list(patterns),
            _message(rows, patterns),
            rows.row_count,
            evidence={"patterns": {name: one.evidence(rows) for name, one in patterns.items()}},
            chart=charts.MissingCells(rows, list(patterns)),
        )

    def _patterns(self, table: LocalTable, names: list[str]) -> dict[str, _Pattern]:
        alpha = self.alpha / (_TESTS_PER_COLUMN * len(names))
        dependences = self._dependences(table.at_most(_DEPENDENCE_ROWS), names, alpha)
        patterns: dict[str, _Pattern] = {}
        for name in names:
            is_missing = table.column(name).missing()
            blocks = _find_blocks(is_missing, alpha)
            min_strength = _MIN_PERIOD_STRENGTH_WITH_BLOCKS if blocks else self.min_strength
            period = _find_period(is_missing, alpha, min_strength)
            pattern = period or blocks or dependences.get(name)
            if pattern:
                patterns[name] = pattern
        return patterns

    def _dependences(
        self, sample: LocalTable, names: list[str], alpha: float
    ) -> dict[str, _Dependence]:
        """Test each column's missingness against its best predictor, correcting for that choice."""
        found = {}
        for name, predictor in self._best_predictors(sample, names).items():
            is_missing = sample.column(name).missing()
            test = chi_square_test(predictor.classes.codes, is_missing.astype(int))
            if test.p_value < alpha / len(sample.names) and test.cramers_v >= self.min_strength:
                found[name] = _dependence(predictor, test)
        return found

    def _best_predictors(self, sample: LocalTable, names: list[str]) -> dict[str, _Predictor]:
        """For each column, the other that explains most of its missingness, if that is enough."""
        # As floats, so that one matrix product counts the missing cells by class for all columns.
        indicators = np.column_stack([sample.column(name).missing() for name in names]).astype(
            np.float32
        )
        shares = indicators.mean(axis=0)
        # The explained share of the sum of squares is the square of the uncorrected Cramér's V.
        min_explained = self.min_strength**2 * sample.row_count * shares * (1 - shares)
        bins = int(np.clip(sample.row_count // _ROWS_PER_BIN, _MIN_BINS, _MAX_BINS))
        best: dict[str, _Predictor] = {}
        for other in sample.names:
            classes = classes_of(sample.column(other), bins)
            one_hot = (classes.codes == np.arange(len(classes.labels))[:, None]).astype(np.float32)
            sizes = one_hot.sum(axis=1, keepdims=True)
            residuals = one_hot @ indicators - sizes * shares
            explained = (residuals**2 / np.maximum(sizes, 1)).sum(axis=0)
            for at in np.flatnonzero(explained > min_explained):
                name = names[at]
                if name != other and (name not in best or explained[at] > best[name].explained):
                    best[name] = _Predictor(other, classes, float(explained[at]))
        return best


def _message(table: LocalTable, patterns: dict[str, _Pattern]) -> str:
    """One clause for each set of columns that share a pattern."""
    alike: dict[Hashable, list[str]] = {}
    for name, pattern in patterns.items():
        alike.setdefault(pattern.key(), []).append(name)
    clauses = [
        f"{wording.names(names)} {wording.agreeing(len(names), 'has', 'have')}"
        f" {patterns[names[0]].describe(table)}"
        for names in alike.values()
    ]
    return wording.clauses(clauses)


def _dependence(predictor: _Predictor, test: Association) -> _Dependence:
    """The association, told by the class whose missing count is furthest from that expected."""
    sizes, missing = test.table.sum(axis=1), test.table[:, 1]
    residuals = missing - sizes * missing.sum() / sizes.sum()
    furthest = int(np.abs(residuals + _TIE_BREAK).argmax())
    return _Dependence(
        predictor.name,
        predictor.classes.labels[furthest],
        share_in_class=missing[furthest] / sizes[furthest],
        share_elsewhere=(missing.sum() - missing[furthest]) / (sizes.sum() - sizes[furthest]),
        cramers_v=test.cramers_v,
    )


def _find_blocks(is_missing: Bools, alpha: float) -> _Blocks | None:
    """Runs of missing cells too long for chance, if they hold a good part of all the missing."""
    starts, stops = true_runs(is_missing)
    lengths, size, missing_count = stops - starts, len(is_missing), int(is_missing.sum())
    # At random, about size * share ** length runs reach a given length.
    critical_length = np.log(alpha / size) / np.log(missing_count / size)
    is_block = lengths >= max(_MIN_BLOCK_LENGTH, critical_length)
    if lengths[is_block].sum() < _MIN_SHARE_IN_BLOCKS * missing_count:
        return None
    longest = lengths.argmax()
    return _Blocks(int(is_block.sum()), first=int(starts[longest]), last=int(stops[longest]) - 1)


def _find_period(is_missing: Bools, alpha: float, min_strength: float) -> _Period | None:
    """The period that autocorrelation suggests, if missingness depends on the position within it."""
    start = max(0, int(is_missing.argmax()) - 1)
    series = is_missing[start : start + _PERIOD_ROWS]
    max_period = min(_MAX_PERIOD, len(series) // _MIN_CYCLES)
    if max_period < 2 or series.std() == 0:
        return None
    period = _first_autocorrelation_peak(series, max_period)
    if period < 2:
        return None
    test = chi_square_test(np.arange(len(series)) % period, series.astype(int))
    if test.p_value > alpha / max_period or test.cramers_v < min_strength:
        return None
    return _Period(period)


def _first_autocorrelation_peak(series: Bools, max_lag: int) -> int:
    """The lag of the first peak that is nearly as high as any, or 0 if there is none."""
    # Padded to twice the length, so that the series does not wrap around.
    spectrum = np.abs(np.fft.rfft(series - series.mean(), 2 * len(series))) ** 2
    autocovariance = np.fft.irfft(spectrum)[: max_lag + 1]
    # With a period it rises again after a dip, whereas with a block it only falls.
    rise = autocovariance - np.minimum.accumulate(autocovariance)
    onset = int(np.argmax(rise >= _MIN_PEAK_SHARE * rise.max()))
    # The top is sought only half as far again, which stops short of the peak at twice the period.
    return onset + int(rise[onset : onset + onset // 2 + 1].argmax())
