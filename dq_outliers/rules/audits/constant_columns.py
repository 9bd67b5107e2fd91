"""The audit for columns that hold one value, or nearly so."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from dq_outliers import wording
from dq_outliers.engines.statistics import TopValues, Varies
from dq_outliers.engines.table import Table
from dq_outliers.engines.types import LARGE_INTEGER, ORDERED
from dq_outliers.errors import TooFew
from dq_outliers.history.baseline import Baseline
from dq_outliers.numerics.arrays import Bools, Ints
from dq_outliers.numerics.tolerance import exceeds
from dq_outliers.rules.base import GroupedRule, Precedence, TableRule
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.groupwise import in_groups
from dq_outliers.rules.learning import LearnedRule, Proposal, propose_if_kept

_MIN_VALUES = 2
"""One value cannot vary. Higher calls fewer small groups constant, and leaves more unjudged."""


class _Constancy(NamedTuple):
    """For each group, a column's number of values, and whether they are constant."""

    non_null_count: Ints
    is_constant: Bools


class _Constant(NamedTuple):
    """A column in the first group where it is constant. The fields are keys of the evidence."""

    value: object
    share: float
    missing: int


class ConstantColumns(GroupedRule, LearnedRule, TableRule):
    """Finds columns that hold one value, or nearly so, and thus say nothing.

    Missing cells do not make a column vary. With `where` or `by` it finds the columns that are
    constant within the subset, or within any group.

    >>> table = pd.DataFrame({"a": [4, None, 4], "b": [1, 2, 3]})
    >>> Suite([ConstantColumns()]).validate(table).results[0].message
    '`a` is always 4 (1 missing).'
    """

    execution = "pushdown"
    precedence = Precedence.STRUCTURE

    share: float = Field(
        default=1.0,
        gt=0,
        le=1,
        description="A column is constant if this share of its values are equal.",
    )

    def judge(self, table: Table, names: list[str]) -> Finding:
        """Test each column in each group, and fetch the value only of those that are constant."""
        results = table.each(lambda name: self._constancy(table, name), names)
        constancy = dict(zip(names, results, strict=True))
        has_too_few = {name: one.non_null_count < _MIN_VALUES for name, one in constancy.items()}
        unjudged = [name for name in names if has_too_few[name].any()]
        reason = f"Too few values to tell whether they vary: {wording.names(unjudged)}."
        if all(in_group.all() for in_group in has_too_few.values()):
            raise TooFew(reason)
        constant_names = [name for name in names if constancy[name].is_constant.any()]
        if not constant_names:
            if unjudged:
                return Finding("unjudged", unjudged, reason, table.row_count)
            message = f"None of {wording.counted(len(names), 'column')} is constant."
            return Finding("clean", names, message, table.row_count)
        found = table.each(
            lambda name: self._constant(table, name, constancy[name]), constant_names
        )
        constants = dict(zip(constant_names, found, strict=True))
        clauses = [
            _clause(name, constant) + in_groups(table, constancy[name].is_constant)
            for name, constant in constants.items()
        ]
        return Finding(
            "breach",
            constant_names,
            wording.clauses(clauses),
            table.row_count,
            evidence={"constant": {name: one._asdict() for name, one in constants.items()}},
            caveats=[reason] if unjudged else [],
        )

    @classmethod
    def learn(cls, baseline: Baseline, alpha: float) -> list[Proposal]:
        """Propose the audit for the columns that vary in the good batches."""
        varying = [column for column in baseline.columns.values() if column.varies]
        if not varying:
            return []
        with_a_constant = {
            one.batch.label
            for column in varying
            for one in column.batches
            if one.facts.top_count == one.facts.non_null_count > 1
        }
        rule = cls(columns=[column.name for column in varying])
        return propose_if_kept(rule, baseline, lambda batch: batch.label in with_a_constant)

    def _constancy(self, table: Table, name: str) -> _Constancy:
        count = table.non_null_count(name)
        if table.type_of(name).kind in ORDERED:
            values = table.numbers(name)
            finite, _, low, high = values.extent()
            is_constant = (high - low <= values.rounding_tolerance(high)) & (finite == count)
            has_only_infinities = (finite == 0) & (count > 0)
            is_long = is_constant & (np.abs(high) > LARGE_INTEGER)
            if is_long.any():  # such decimals may differ by less than a float can show
                is_constant &= ~(is_long & table.get(Varies(name)))
            if has_only_infinities.any():
                is_constant |= has_only_infinities & ~table.get(Varies(name))
        else:
            is_constant = ~table.get(Varies(name))
        if self.share < 1:
            mode_counts = [top[0][1] if top else 0 for top in table.get(TopValues(name, 1))]
            is_constant |= ~exceeds(self.share, mode_counts / np.maximum(count, 1))
        return _Constancy(count, is_constant & (count >= _MIN_VALUES))

    def _constant(self, table: Table, name: str, constancy: _Constancy) -> _Constant:
        group = int(constancy.is_constant.argmax())
        non_null_count = int(constancy.non_null_count[group])
        mode, mode_count = table.get(TopValues(name, 1))[group][0]
        # Values that differ only by rounding count as equal, though the mode's count omits them.
        share = 1.0 if self.share == 1 else mode_count / non_null_count
        return _Constant(mode, share, missing=int(table.groups.sizes[group]) - non_null_count)


def _clause(name: str, constant: _Constant) -> str:
    value = wording.cell(constant.value)
    if constant.share == 1:
        state = f"always {value}"
    else:
        state = f"{value} in {wording.percent(constant.share)} of its values"
    missing = f" ({constant.missing:,} missing)" if constant.missing else ""
    return f"{wording.named(name)} is {state}{missing}"
