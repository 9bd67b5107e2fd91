from typing import Any

from pydantic import Field

from dq_outliers import wording
from dq_outliers.engines.table import Condition, Table
from dq_outliers.errors import TooFew
from dq_outliers.rules import charts
from dq_outliers.rules.base import ColumnRule
from dq_outliers.rules.diagnosis import appears
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.options import Scalar, Share
from dq_outliers.rules.usual import UsualRule, Weight

_TESTED = 12


class UsualSpikes(UsualRule, ColumnRule):
    """Checks that no single value is much commoner than in good batches.

    A spike is what a default, a filled gap or a stuck sensor leaves behind. It is also a breach if
    the common values have mostly vanished.

    >>> table = pd.DataFrame({"kg": [*range(50, 130), *[71.5] * 20]})
    >>> Suite([UsualSpikes(share=0.02, weight=5000)]).validate(table).results[0].cause
    '71.5 appears 20 times in `kg`.'
    """

    accepts = frozenset({"number", "text", "boolean"})
    reach = "engine"
    precedence = 2

    share: Share = Field(
        default=0.01, description="The greatest usual share of a value not in `common`."
    )
    common: list[tuple[Scalar, Share]] = Field(
        default=[], description="Commoner values, each with its usual share."
    )
    decimals: int | None = Field(
        default=None, ge=0, description="A value with more decimals is not expected at all."
    )
    weight: Weight = 1000

    def judge(self, table: Table, name: str) -> Finding:
        if not (size := int(table.non_null_count(name)[0])):
            raise TooFew(f"{wording.named(name)} has no values to judge.")
        top = table.top_values(name, _TESTED + len(self.common))[0]
        # If the common values all have more decimals, the precision changed and none is a spike.
        on_grid = 2 * sum(self._is_finer(value) for value, _ in top) <= len(top)
        spikes = [
            (value, count, share)
            for value, count in top
            if count
            > max(2, 1.3 * (share := self._usual(value, on_grid or count > 3 * top[-1][1])) * size)
            and count > self.most(size, share, self.weight, 2)
        ]
        if not spikes and (gone := self._vanished(top, size, name)):
            return gone
        if not spikes:
            return Finding(
                "clean", [name], f"No value of {wording.named(name)} is commoner than usual.", size
            )
        value, count, share = spikes[0]
        usual = f"the usual {wording.percent(share)} at most" if share else "none before"
        flags = table.holding(Condition(name, (value,)))
        stands_alone = len(spikes) == 1 or count > 2 * spikes[1][1]
        return Finding(
            "breach",
            [name],
            f"{wording.cell(value)} makes up {wording.percent(count / size)} of"
            f" {wording.named(name)}, against {usual}.",
            size,
            flags,
            {"value": value, "count": count, "usual_share": share},
            cause=lambda: appears(value, count, name) if stands_alone else None,
            chart=lambda: charts.in_rows(table, name, flags),
        )

    def _vanished(self, top: list[tuple[Any, int]], size: int, name: str) -> Finding | None:
        """The common values together have fallen to under half their share."""
        unlisted = top[-1][1] if len(top) == _TESTED + len(self.common) else 0
        counts = {str(value): count for value, count in top} | dict(top)
        found = sum(counts.get(value, counts.get(str(value), unlisted)) for value, _ in self.common)
        usual = min(sum(share for _, share in self.common), 1)
        if (
            usual < 0.3
            or found > usual * size / 2
            or size - found <= self.most(size, 1 - usual, self.weight, 2)
        ):
            return None
        message = (
            f"The usual values of {wording.named(name)} make up at most {wording.percent(found / size)} of it,"
            f" against {wording.percent(usual)} before."
        )
        return Finding("breach", [name], message, size)

    def _usual(self, value: Any, mind_decimals: bool) -> float:
        for common, share in self.common:
            if common == value or str(common) == str(value):
                return share
        return 0.0 if mind_decimals and self._is_finer(value) else self.share

    def _is_finer(self, value: Any) -> bool:
        if self.decimals is None or not isinstance(value, float):
            return False
        return abs(round(value, self.decimals) - value) > 1e-12 * abs(value)
