from __future__ import annotations

from collections import defaultdict
from functools import cached_property, partial
from typing import Any

import numpy as np
from pydantic import Field

from dq_outliers import wording
from dq_outliers.engines.opening import open_table
from dq_outliers.engines.table import Table
from dq_outliers.engines.types import ORDERED
from dq_outliers.errors import InputError, PreconditionFailed, TooFew
from dq_outliers.rules.base import ColumnRule, require
from dq_outliers.rules.detector import Detector, as_frame
from dq_outliers.rules.fences import FenceDetector, Fences, fence_finding
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.learned.range import encoded
from dq_outliers.rules.options import Name, Scalar, Value


class Bounds(Value):
    column: Name
    group: list[str | None] = []
    lower: Scalar | None = None
    upper: Scalar | None = None


class FrozenFences(Detector, ColumnRule):
    """Flags values outside the fences that a detector found on a reference.

    Make one with any fence detector's `fit`. It judges a batch of any size, even a single row, and
    can see that a whole batch is wrong. A group that the reference lacked is a warning.

    >>> frozen = Hampel().fit([3, 1, 4, 2, 5, 3, 2, 4])
    >>> frozen.detect([90]).mask.tolist()
    [True]
    """

    accepts = ORDERED
    reach = "engine"

    fences: list[Bounds] = Field(
        min_length=1,
        description="Each has a `column`, the values of its `group` if any, `lower` and `upper`.",
    )

    @cached_property
    def _bounds(self) -> dict[str, dict[tuple[str | None, ...], Bounds]]:
        bounds: dict[str, dict[tuple[str | None, ...], Bounds]] = defaultdict(dict)
        for one in self.fences:
            bounds[one.column][tuple(one.group)] = one
        return dict(bounds)

    def model_post_init(self, context: Any) -> None:
        if self.columns is None:
            object.__setattr__(
                self, "columns", list(dict.fromkeys(one.column for one in self.fences))
            )

    def judge(self, table: Table, name: str) -> Finding:
        values, groups = table.numbers(name), table.groups
        if not table.non_null_count(name).any():
            raise TooFew(f"{wording.named(name)} has no values to judge.")
        found = [self._bounds.get(name, {}).get(groups.key(group)) for group in range(len(groups))]
        fences = [
            encoded(name, values.units, b.lower, b.upper) if b else (np.nan, np.nan) for b in found
        ]
        unseen = [group for group, bounds in enumerate(found) if not bounds]
        reason = None
        if unseen:
            where = (
                f" in {wording.counted(len(unseen), 'group')}, such as {groups.label(unseen[0])}"
            )
            reason = (
                f"The reference gave no fences for {wording.named(name)}{where if self.by else ''}."
            )
        return fence_finding(values, Fences(*np.array(fences).T), reason)


def freeze(detector: FenceDetector, reference: Any) -> FrozenFences:
    table = open_table(as_frame(reference, detector.columns), wanted=detector.named_columns())

    def fit(name: str) -> list[Bounds]:
        require(table, [name])
        if misfit := detector.misfit(table, name):
            if detector.columns:
                raise misfit
            return []
        values = detector.scope(table).numbers(name)
        if not detector.columns and detector.sets_aside(values):
            return []
        fences, enough = detector.fitted(values)
        if detector.columns and not enough.any():
            raise TooFew(f"{wording.named(name)} has too few values to fit.")
        ends = [
            [values.units.restore(end) if np.isfinite(end) else None for end in side]
            for side in (fences.lower, fences.upper)
        ]
        return [
            Bounds(
                column=name,
                group=list(values.table.groups.key(group)),
                lower=ends[0][group],
                upper=ends[1][group],
            )
            for group in np.flatnonzero(enough).tolist()
        ]

    try:
        fitted = table.run([partial(fit, name) for name in detector.candidates(table)])
    except (PreconditionFailed, TooFew) as reason:
        raise InputError(wording.printable(str(reason))) from None
    if not any(fitted):
        raise InputError("The reference has no column with enough values to fit.")
    shared = {
        name: value
        for name, value in detector.options().items()
        if name in FrozenFences.model_fields
    }
    return FrozenFences(**shared, fences=[bounds for some in fitted for bounds in some])
