"""The results of a suite on a table."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from dq_outliers import wording
from dq_outliers.errors import DataQualityError, DataQualityWarning, InputError
from dq_outliers.files import FilePath
from dq_outliers.report.outline import RECORD_FORMAT
from dq_outliers.status import Status, worst
from dq_outliers.validation.coverage import left_out
from dq_outliers.validation.incidents import Incident, columns_at_fault, incidents_among
from dq_outliers.validation.profiles import Profiles, WholeProfiles
from dq_outliers.validation.result import Result, flagged_by, is_shown
from dq_outliers.validation.strict_json import jsonable

_Frame = TypeVar("_Frame")


class Run:
    """The results of a suite on a table.

    It is plain data: it can be pickled, and nothing that happens to the table later changes it.

    Attributes:
        suite: The suite's name.
        row_count: How many rows the table had.
        results: A `Result` for each rule and column, in the suite's order.
        notes: Sentences about what was left out or changed on the way, such as a file's title.
        docs: This run's page, once data docs are written.
    """

    def __init__(
        self,
        suite: str,
        row_count: int,
        results: Sequence[Result],
        profiles: Profiles | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        self.notes = list(notes)
        self.suite, self.row_count, self.results = suite, row_count, list(results)
        self.profiles = profiles or WholeProfiles()
        self.docs: Path | None = None
        self.has_callers_rows = True
        """False if a host's parsers may have moved or removed rows before they were judged."""

    @property
    def status(self) -> Status:
        """The worst status of the results. If all were skipped, `warn`."""
        status = worst(result.status for result in self.results)
        return "warn" if status == "skip" else status

    @cached_property
    def incidents(self) -> list[Incident]:
        """The findings, grouped by cause, worst first."""
        return incidents_among(self.results)

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON, as `--json` writes it."""
        return {
            "format": RECORD_FORMAT,
            "suite": self.suite,
            "status": self.status,
            "row_count": self.row_count,
            "results": copy.deepcopy([result.to_dict() for result in self.results]),
            "incidents": [asdict(incident) for incident in self.incidents],
            "left_out": left_out([(one.rule, one.details.coverage) for one in self.results]),
            "notes": list(self.notes),
        }

    def record(self) -> dict[str, Any]:
        """`to_dict` with all that the data docs show: example rows, chart data and profiles."""
        record = self.to_dict()
        for entry, result in zip(record["results"], self.results, strict=True):
            details = result.details
            if details.assumes_normality and result.evaluated:
                entry["assumes_normality"] = True
            if is_shown(result) and (details.chart or details.examples):
                entry.update(chart=jsonable(details.chart), examples=jsonable(details.examples))
        return record | {"profiles": self._finished_profiles().listed([])}

    def _finished_profiles(self) -> Profiles:
        if not isinstance(self.profiles, WholeProfiles):
            self.profiles = WholeProfiles(self.profiles.listed(columns_at_fault(self.incidents)))
        return self.profiles

    def __getstate__(self) -> dict[str, Any]:
        # An excerpt holds whole rows, which must not travel with a run.
        return vars(self) | {"profiles": self._finished_profiles()}

    def split(self, data: _Frame) -> tuple[_Frame, _Frame]:
        """Set the flagged rows apart.

        Args:
            data: The table that was judged, or another in memory with the same rows in the same order.

        Returns:
            The rows that no rule flagged, and the others.

        Raises:
            InputError: If the run was on an engine, whose rows have no positions.
        """
        frame: Any = data
        if not hasattr(frame, "__len__") or any(
            r.flagged > len(r.all_rows()) for r in self.results
        ):
            raise InputError(
                "Only a run on a table in memory knows the position of every flagged row."
            )
        if not self.has_callers_rows:
            raise InputError(
                "The schema's parsers may have moved rows, so their places are unknown."
            )
        if len(frame) != self.row_count:
            raise InputError(
                f"This run judged {self.row_count:,} rows, but the table has {len(frame):,}."
            )
        flagged = flagged_by(self.results, self.row_count)
        if isinstance(frame, pd.DataFrame | pd.Series):
            return frame.iloc[~flagged], frame.iloc[flagged]
        return frame.filter(~flagged), frame.filter(flagged)

    def write_docs(self, folder: FilePath = "data_docs") -> Path:
        """Add this run to a data docs site.

        Args:
            folder: The site, which is created if need be.

        Returns:
            The path of the run's page.
        """
        from dq_outliers.report.site import add_run

        self.docs = add_run(folder, self.record())
        return self.docs

    def to_html(self, path: FilePath | None = None) -> str:
        """The run as one page that needs no other file.

        Args:
            path: Where to save it too, if anywhere.
        """
        from dq_outliers.report.pages import single_page

        return single_page(self.record(), path)

    def enforce(self) -> None:
        """Raise `DataQualityError` if the run failed, or give a `DataQualityWarning` if it warned."""
        if self.status in ("fail", "error"):
            raise DataQualityError(str(self), self)
        if self.status == "warn":
            warnings.warn(str(self), DataQualityWarning, stacklevel=3)

    def __str__(self) -> str:
        from dq_outliers.report.terminal import format_summary

        return format_summary(self.to_dict(), self.docs)

    def __repr__(self) -> str:
        return (
            f"<Run {self.suite!r}: {self.status}, {wording.counted(len(self.results), 'result')}>"
        )

    def _repr_html_(self) -> str:
        from dq_outliers.report.pages import notebook_view

        return notebook_view(self.record())

    def __deepcopy__(self, memo: Any) -> Run:
        return self  # GX copies its results often, and a copy would first work out the profiles


@contextmanager
def writing_docs(run: Run, folder: FilePath | None) -> Iterator[None]:
    """Write a run's data docs, if there is a folder, before a block that enforces its verdict.

    If they cannot be written, a failure of the data is still the exception that is raised.
    """
    try:
        if folder is not None:
            run.write_docs(folder)
    except (OSError, InputError) as unwritten:
        try:
            yield
        except Exception as verdict:
            verdict.add_note(f"The data docs were not written: {unwritten}")
            raise verdict from None
        raise
    yield
