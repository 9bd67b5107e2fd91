from typing import Any

import numpy as np
from pydantic import Field

from dq_outliers import wording
from dq_outliers.engines.table import LocalTable, Table
from dq_outliers.errors import TooFew
from dq_outliers.numerics.arrays import Bools, true_runs
from dq_outliers.numerics.association import chi_square_test
from dq_outliers.rules import charts
from dq_outliers.rules.audits.binning import Classes, classes_of
from dq_outliers.rules.base import TableRule
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.options import Chance, OrderBy, Share

Pattern = tuple[str, dict[str, Any]]
_FEWEST = 5
_STUDIED_ROWS = 20_000
_LONGEST_PERIOD = 1000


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
        return self.order_by or []

    def judge(self, table: Table, names: list[str]) -> Finding:
        rows = table.fetch(table.names, self.order_by or ())
        if rows.row_count < 2 * _FEWEST:
            raise TooFew(f"{wording.counted(rows.row_count, 'row')} cannot show a pattern of gaps.")
        gappy = [
            name
            for name in names
            if _FEWEST <= rows.non_null_count(name)[0] <= rows.row_count - _FEWEST
        ]
        chance = self.alpha / max(3 * len(gappy), 1)
        drivers = self._drivers(rows.at_most(_STUDIED_ROWS), gappy, chance) if gappy else {}
        found = {}
        for name in gappy:
            missing = rows.column(name).missing()
            block = _block(rows, missing, chance)
            # Long blocks line up with some period by themselves, so a period must then be strong.
            period = _periodic(missing, chance, 0.7 if block else self.min_strength)
            if pattern := period or block or drivers.get(name):
                found[name] = pattern
        if not found:
            return Finding("clean", names, "No column has a pattern in its gaps.", rows.row_count)
        alike: dict[str, list[str]] = {}
        for name, (clause, _) in found.items():
            alike.setdefault(clause, []).append(name)
        return Finding(
            "breach",
            list(found),
            wording.clauses(
                [
                    f"{wording.names(some)} {wording.agreeing(len(some), 'has', 'have')} {c}"
                    for c, some in alike.items()
                ]
            ),
            rows.row_count,
            evidence={"patterns": {name: facts for name, (_, facts) in found.items()}},
            chart=charts.MissingCells(rows, list(found)),
        )

    def _drivers(self, sample: LocalTable, gappy: list[str], chance: float) -> dict[str, Pattern]:
        """For each gappy column, the other column that best tells where its gaps are."""
        gaps = np.column_stack([sample.column(name).missing() for name in gappy]).astype(np.float32)
        share, bins = gaps.mean(axis=0), int(np.clip(sample.row_count // 20, 2, 10))
        best: dict[str, tuple[float, str, Classes]] = {}
        for other in sample.names:
            classes = classes_of(sample.column(other), bins)
            member = (classes.codes == np.arange(len(classes.labels))[:, None]).astype(np.float32)
            sizes = member.sum(axis=1, keepdims=True)
            explained = ((member @ gaps - sizes * share) ** 2 / np.maximum(sizes, 1)).sum(axis=0)
            for at in np.flatnonzero(
                explained > self.min_strength**2 * sample.row_count * share * (1 - share)
            ):
                if other != gappy[at] and explained[at] > best.get(gappy[at], (0.0,))[0]:
                    best[gappy[at]] = float(explained[at]), other, classes
        found = {}
        for name, (_, other, classes) in best.items():
            test = chi_square_test(classes.codes, sample.column(name).missing().astype(int))
            if test.p_value < chance / len(sample.names) and test.cramers_v >= self.min_strength:
                sizes, absent = test.table.sum(axis=1), test.table[:, 1]
                most = int(np.abs(absent - sizes * absent.sum() / sizes.sum() + 0.01).argmax())
                elsewhere = (absent.sum() - absent[most]) / (sizes.sum() - sizes[most])
                found[name] = (
                    f"gaps that follow {wording.named(other)}:"
                    f" {wording.percent(absent[most] / sizes[most])} where"
                    f" that {classes.labels[most]}, {wording.percent(elsewhere)} elsewhere",
                    {"kind": "dependent", "on": other, "strength": test.cramers_v},
                )
        return found


def _block(table: LocalTable, missing: Bools, chance: float) -> Pattern | None:
    """Runs of gaps too long for chance, if they hold a good part of all the gaps."""
    starts, stops = true_runs(missing)
    lengths, count = stops - starts, int(missing.sum())
    long = lengths >= max(_FEWEST, np.log(chance / len(missing)) / np.log(count / len(missing)))
    if lengths[long].sum() < 0.25 * count:
        return None
    start, stop = int(starts[lengths.argmax()]), int(stops[lengths.argmax()])
    blocks = (
        "a block of gaps in"
        if long.sum() == 1
        else f"{long.sum():,} blocks of gaps, the longest in"
    )
    first, last = table.in_root(np.array([start, stop - 1])).tolist()
    return f"{blocks} {table.stretch_name(start, stop - 1)}", {
        "kind": "block",
        "first_row": first,
        "last_row": last,
    }


def _periodic(missing: Bools, chance: float, least: float) -> Pattern | None:
    head = missing[max(0, int(missing.argmax()) - 1) :][: 1 << 16]
    longest = min(_LONGEST_PERIOD, len(head) // _FEWEST)
    if longest < 2 or not head.std():
        return None
    spectrum = np.abs(np.fft.rfft(head - head.mean(), 2 * len(head))) ** 2
    echo = np.fft.irfft(spectrum)[: longest + 1]
    # A period echoes after a dip, whereas a block only fades.
    rise = echo - np.minimum.accumulate(echo)
    period = int(np.argmax(rise >= 0.8 * rise.max()))
    period += int(rise[period : period + period // 2 + 1].argmax())
    test = chi_square_test(np.arange(len(head)) % max(period, 1), head.astype(int))
    if period < 2 or test.p_value > chance / longest or test.cramers_v < least:
        return None
    return f"gaps with a period of {period} rows", {"kind": "periodic", "period": period}
