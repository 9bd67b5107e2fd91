"""`detect`: a detector used directly on values, without a suite."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from dq_outliers import wording
from dq_outliers.engines.frames import as_frame, as_pandas
from dq_outliers.engines.opening import open_frame
from dq_outliers.errors import DataQualityWarning, InputError
from dq_outliers.numerics.arrays import Bools, Floats
from dq_outliers.rules.base import GroupedRule, RowRule
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.judging import judge


class Detection:
    """What a detector found, with one entry for each value or row, in input order.

    When several columns are judged one by one, a row is flagged if any of its values is, its score
    is their greatest, and `evidence` has an entry for each column.

    Attributes:
        mask: Which are flagged.
        evidence: The fences, statistics and steps behind the verdict.
    """

    def __init__(self, length: int, findings: Sequence[Finding]) -> None:
        self._findings = findings
        self.mask: Bools = np.zeros(length, bool)
        for finding in findings:
            if finding.flags:
                self.mask[finding.flags.rows] = True
        by_column = {
            finding.columns[0]: finding.evidence for finding in findings if finding.columns
        }
        self.evidence: dict[str, Any] = findings[0].evidence if len(findings) == 1 else by_column

    @cached_property
    def scores(self) -> Floats:
        """How outlying each is: greater is further out, and NaN was not judged."""
        scores = np.full(len(self.mask), np.nan)
        with np.errstate(all="ignore"):
            for known in filter(None, (finding.scores for finding in self._findings)):
                rows, values = known.compute()
                scores[rows] = np.fmax(scores[rows], values)
        return scores

    def __repr__(self) -> str:
        return f"<Detection: {np.count_nonzero(self.mask):,} of {len(self.mask):,} flagged>"


class Detector(GroupedRule, RowRule):
    """A rule that flags outlying values or rows, and that also works without a suite."""

    def detect(self, values: Any) -> Detection:
        """Judge values directly. Whatever could not be judged gives a `DataQualityWarning`.

        Args:
            values: A list, an array, a Series, or a frame in memory.

        Returns:
            The mask of flagged values, their scores, and the evidence.

        Raises:
            InputError: If the values do not suit the detector.
        """
        frame = as_pandas(as_frame(values, self.columns))
        if frame is None:
            raise InputError("`detect` takes a list, an array, a Series or a frame in memory.")
        findings = [finding for _, finding in judge([self], open_frame(frame))]
        judged = [finding for finding in findings if finding.verdict != "skip"]
        wrong = [finding for finding in findings if finding.verdict in ("breach", "error")]
        if len(frame) and (wrong or not judged) and self._is_misuse(findings, wrong):
            raise InputError(wording.printable((wrong or findings)[0].message))
        for finding in judged or findings:
            for message in finding.caveats if finding.verdict == "counted" else [finding.message]:
                warnings.warn(wording.printable(message), DataQualityWarning, stacklevel=2)
        return Detection(len(frame), judged or findings)

    @staticmethod
    def _is_misuse(findings: Sequence[Finding], wrong: Sequence[Finding]) -> bool:
        """A column that the detector looked at and set aside is no mistake by the caller."""
        return bool(wrong) or not any(finding.evidence for finding in findings)
