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

    A spike is what a default, a filled gap or a stuck sensor leaves behind.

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
        if not (size := int(table.present(name)[0])):
            raise TooFew(f"{wording.named(name)} has no values to judge.")
        for value, count in table.commonest(name, _TESTED + len(self.common))[0]:
            share = self._usual(value)
            if count > max(2, share * size) and count > self.most(size, share, self.weight, 2):
                usual = f"the usual {wording.percent(share)} at most" if share else "none before"
                message = f"One value makes up {wording.percent(count / size)} of {wording.named(name)}, against {usual}."
                flags = table.holding(Condition(name, (value,)))
                return Finding(
                    "breach",
                    [name],
                    message,
                    size,
                    flags,
                    {"value": value, "count": count, "usual_share": share},
                    cause=lambda: appears(value, count, name),  # noqa: B023
                    chart=lambda: charts.in_rows(table, name, flags),  # noqa: B023
                )
        return Finding(
            "clean", [name], f"No value of {wording.named(name)} is commoner than usual.", size
        )

    def _usual(self, value: Any) -> float:
        for common, share in self.common:
            if common == value or str(common) == str(value):
                return share
        finer = (
            self.decimals is not None
            and isinstance(value, float)
            and abs(round(value, self.decimals) - value) > 1e-12 * abs(value)
        )
        return 0.0 if finer else self.share
