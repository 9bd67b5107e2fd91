"""The suite that runs when none is given."""

from __future__ import annotations

from typing import Any

from dq_outliers.engines.opening import open_table
from dq_outliers.rules.audits.constant_columns import ConstantColumns
from dq_outliers.rules.audits.disguised_missing import DisguisedMissing
from dq_outliers.rules.audits.duplicate_columns import DuplicateColumns
from dq_outliers.rules.audits.duplicate_rows import DuplicateRows
from dq_outliers.rules.audits.file_structure import FileStructure
from dq_outliers.rules.audits.misaligned_rows import MisalignedRows
from dq_outliers.rules.audits.missing_columns import MissingColumns
from dq_outliers.rules.audits.missing_pattern import MissingPattern
from dq_outliers.rules.audits.mixed_types import MixedTypes
from dq_outliers.rules.audits.slipped_columns import SlippedColumns
from dq_outliers.rules.detectors.outliers import Outliers
from dq_outliers.suite.suite import Suite


def default_suite(data: Any = None, name: str = "default") -> Suite:
    """`Outliers` and the audits that need no configuration. Only what is surely wrong fails.

    Args:
        data: The table to be judged. If it is on an engine, the rules that would have to fetch
            its rows are left out.
        name: What reports call the suite.
    """
    rules = [
        FileStructure(),
        MisalignedRows(),
        MixedTypes(severity="warn"),
        MissingColumns(severity="warn"),
        ConstantColumns(severity="warn"),
        DuplicateColumns(constants=False, severity="warn"),
        DuplicateRows(unless_by_chance=True, severity="warn"),
        DisguisedMissing(severity="warn"),
        MissingPattern(severity="warn"),
        SlippedColumns(severity="warn"),
        Outliers(severity="warn"),
    ]
    in_memory = data is None or open_table(data).local is not None
    return Suite([rule for rule in rules if in_memory or rule.execution == "pushdown"], name)
