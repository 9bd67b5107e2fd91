"""From GX's results to a run, a verdict and our data docs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields
from typing import Any, Literal

from great_expectations.checkpoint import ValidationAction
from great_expectations.expectations.metadata_types import FailureSeverity

from dq_outliers import wording
from dq_outliers.expectations.expectation import META, is_redacted
from dq_outliers.status import Status
from dq_outliers.validation.profiles import WholeProfiles
from dq_outliers.validation.result import Result
from dq_outliers.validation.run import Run

_LONGEST_ERROR, _MOST_EXAMPLES = 300, 3
"""Characters of an exception, and values, that the message for one of GX's own expectations quotes."""


class DataDocsAction(ValidationAction):
    """Adds each validation of a checkpoint to our data docs.

    A checkpoint that has this action also fails to load unless the plugin is imported.

    Attributes:
        folder: The data docs site.
        name: The action's name in the checkpoint.
    """

    type: Literal["dq_outliers_data_docs"] = "dq_outliers_data_docs"
    name: str = "dq_outliers data docs"
    folder: str = "data_docs"

    def __init__(self, **options: Any) -> None:
        if "folder" in options:
            options["folder"] = str(options["folder"])
        super().__init__(**options)

    def run(self, checkpoint_result: Any, action_context: Any = None) -> dict[str, Any]:
        """Write a page for each validation, and give their paths."""
        runs = [run_of(validation) for validation in checkpoint_result.run_results.values()]
        return {"pages": [str(run.write_docs(self.folder)) for run in runs]}


def verdict(result: Any) -> Literal["pass", "warn", "fail"]:
    """The verdict, which unlike GX's `success` heeds severity.

    Args:
        result: A checkpoint's, a suite's or an expectation's result.
    """
    status = run_of(result).status
    return "pass" if status == "pass" else "warn" if status == "warn" else "fail"


def run_of(result: Any) -> Run:
    """GX's result as a run. GX's own expectations count too.

    Args:
        result: A checkpoint's, a suite's or an expectation's result.
    """
    if hasattr(result, "run_results"):
        runs = [run_of(validation) for validation in result.run_results.values()]
        return _joined(result.name, runs)
    outcomes = [
        one
        for one in getattr(result, "results", [result])
        if not (one.success and _stored(one).get("guard"))
    ]
    outcomes.sort(key=lambda one: _stored(one).get("place", len(outcomes)))
    redact = any(map(_is_redacted, outcomes))
    with wording.redacting(redact):
        runs = [_run_of_expectation(outcome, redact) for outcome in outcomes]
    if not runs:
        nothing = Result("suite", [], "fail", "Nothing was judged: the suite has no expectations.")
        runs = [Run("", 0, [nothing])]
    return _joined(getattr(result, "suite_name", "expectation"), runs)


def _joined(name: str, runs: Sequence[Run]) -> Run:
    """With the profiles of the longest table that has any."""
    longest_first = sorted(runs, key=lambda run: -run.row_count)
    profiles = next(
        (run.profiles for run in longest_first if run.profiles != WholeProfiles()), None
    )
    results = [result for run in runs for result in run.results]
    notes = dict.fromkeys(note for run in runs for note in run.notes)
    return Run(name, longest_first[0].row_count, results, profiles, list(notes))


def _stored(outcome: Any) -> dict[str, Any]:
    stored: dict[str, Any] = (outcome.expectation_config.meta or {}).get(META, {})
    return stored


def _is_redacted(outcome: Any) -> bool:
    return is_redacted(outcome.expectation_config.meta)


def _run_of_expectation(outcome: Any, redact: bool) -> Run:
    # One of ours that was run apart from the redacted ones has quoted cells, so only its counts are used.
    is_usable = _is_redacted(outcome) or not redact
    run: Run | None = getattr(outcome, "dq_run", None)
    if run and is_usable:
        return run
    if (stored := outcome.meta.get(META)) and is_usable:  # read back from a store
        names = {one.name for one in fields(Result)}
        results = [
            Result(**{k: v for k, v in one.items() if k in names}) for one in stored["results"]
        ]
        return Run("", stored["row_count"], results)
    result = _result_of_built_in(outcome)
    return Run("", result.evaluated, [result])


def _result_of_built_in(outcome: Any) -> Result:
    config, found = outcome.expectation_config, outcome.result or {}
    given = [config.kwargs.get(name) for name in ("column", "column_A", "column_B")]
    columns = [str(name) for name in config.kwargs.get("column_list") or given if name is not None]
    breach: Status = "fail" if config.severity == FailureSeverity.CRITICAL else "warn"
    status: Status = "pass" if outcome.success else breach
    verb = "meets" if outcome.success else "fails"
    message = f"{wording.names(columns) or 'The table'} {verb} {config.type}"
    infos = [outcome.exception_info, *(outcome.exception_info or {}).values()]
    if raised := [info for info in infos if hasattr(info, "get") and info.get("raised_exception")]:
        status = "error"
        message += f": {wording.quoting(str(raised[0]['exception_message'])[:_LONGEST_ERROR])}"
    elif found.get("unexpected_count"):
        message += f" in {wording.counted(found['unexpected_count'], 'row')}"
        if examples := found.get("partial_unexpected_list", [])[:_MOST_EXAMPLES]:
            message += f", such as {wording.listed([wording.cell(value) for value in examples])}"
    elif "observed_value" in found:
        message += f": the observed value is {wording.cell(found['observed_value'])}"
    counts = found.get("element_count") or 0, found.get("unexpected_count") or 0
    return Result(config.type, columns, status, wording.printable(f"{message}."), *counts)
