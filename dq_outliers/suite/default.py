"""The suite that runs when none is given."""

from __future__ import annotations

from typing import Any

from dq_outliers import limits
from dq_outliers.engines.frames import as_pandas
from dq_outliers.engines.staged_file import StagedFile
from dq_outliers.rules.audits.constant_columns import ConstantColumns
from dq_outliers.rules.audits.disguised_missing import DisguisedMissing
from dq_outliers.rules.audits.duplicate_columns import DuplicateColumns
from dq_outliers.rules.audits.duplicate_rows import DuplicateRows
from dq_outliers.rules.audits.file_structure import FileStructure
from dq_outliers.rules.audits.malformed_text import MalformedText
from dq_outliers.rules.audits.misaligned_rows import MisalignedRows
from dq_outliers.rules.audits.missing_columns import MissingColumns
from dq_outliers.rules.audits.missing_pattern import MissingPattern
from dq_outliers.rules.audits.mixed_types import MixedTypes
from dq_outliers.rules.audits.slipped_columns import SlippedColumns
from dq_outliers.rules.base import Rule
from dq_outliers.rules.detectors.outliers import Outliers
from dq_outliers.suite.suite import Suite


def default_suite(data: Any = None, name: str = "default") -> Suite:
    """`Outliers` and the audits that need no configuration. Only what is surely wrong fails.

    Args:
        data: The table to be judged. If it is on an engine, the rules that would have to fetch
            its rows are left out. So are those that need a long file in memory whole.
        name: What reports call the suite.
    """
    rules = [
        FileStructure(),
        MisalignedRows(),
        MixedTypes(severity="warn"),
        MalformedText(severity="warn"),
        MissingColumns(severity="warn"),
        ConstantColumns(severity="warn"),
        DuplicateColumns(constants=False, severity="warn"),
        DuplicateRows(unless_by_chance=True, severity="warn"),
        DisguisedMissing(severity="warn"),
        MissingPattern(severity="warn"),
        SlippedColumns(severity="warn"),
        Outliers(severity="warn"),
    ]
    return Suite([rule for rule in rules if _runs_on(rule, data)], name)


def _runs_on(rule: Rule, data: Any) -> bool:
    if data is None or as_pandas(data) is not None or rule.execution == "pushdown":
        return True
    if not isinstance(data, StagedFile):
        return False
    return rule.execution == "stretches" or data.cell_count <= limits.FETCHED_CELLS
