"""The default detector, whose fences adapt to the shape of each tail."""

from pydantic import Field

from dq_outliers.engines.numbers import Numbers
from dq_outliers.engines.table import Table
from dq_outliers.history.roles import Role, role_of
from dq_outliers.rules.adaptive_fences import adaptive_fences
from dq_outliers.rules.fences import FenceDetector, Fences
from dq_outliers.rules.options import Chance


class Outliers(FenceDetector):
    """Flags what no plausible tail explains. The rule to use when you do not want to choose one.

    It follows each tail outward and sets the fence where the spacing of the values says the tail
    should end, so it adapts to the sample size, skew, heavy tails, counts and ties. A cluster that
    stands far apart is flagged whole, up to a quarter of the values. Unless you name them, it
    skips identifiers, flags and codes. The message says what it made of the column.

    >>> skewed = [1.2**i for i in range(40)]
    >>> Outliers().detect([*skewed, 1e6]).mask.nonzero()[0].tolist()
    [40]
    """

    fewest = 8
    """Lower extrapolates tails from too few values; higher leaves more small groups unjudged."""

    alpha: Chance = Field(
        default=0.05, description="The most that clean samples should have anything flagged."
    )

    def role_to_skip(self, table: Table, name: str) -> Role | None:
        """Told from the whole column, whatever the groups. One with an infinity is never skipped."""
        values = table.view().numbers(name)
        return None if values.extent().infinite[0] else role_of(values)

    def fences(self, values: Numbers) -> Fences:
        """Extrapolate each tail to where it should end."""
        return adaptive_fences(values, self.alpha)
