"""From GX's results to a run, a verdict and our data docs."""

from __future__ import annotations

from dataclasses import fields
from typing import Any, Literal

from great_expectations.checkpoint import ValidationAction
from great_expectations.expectations.metadata_types import FailureSeverity

from dq_outliers import wording
from dq_outliers.expectations.expectation import META
from dq_outliers.status import Status
from dq_outliers.validation.result import Result
from dq_outliers.validation.run import Run


class DataDocsAction(ValidationAction):
    """Adds each validation of a checkpoint to our data docs.

    A checkpoint that has this action also fails to load unless the plugin is imported.
    """

    type: Literal["dq_outliers_data_docs"] = "dq_outliers_data_docs"
    name: str = "dq_outliers data docs"
    folder: str = "data_docs"

    def __init__(self, **options: Any) -> None:
        if "folder" in options:
            options["folder"] = str(options["folder"])
        super().__init__(**options)

    def run(self, checkpoint_result: Any, action_context: Any = None) -> dict[str, Any]:
        runs = [run_of(validation) for validation in checkpoint_result.run_results.values()]
        return {"pages": [str(run.write_docs(self.folder)) for run in runs]}


def verdict(result: Any) -> Literal["pass", "warn", "fail"]:
    """The verdict on a checkpoint's, a suite's or an expectation's result, heeding severity."""
    status = run_of(result).status
    return "pass" if status == "pass" else "warn" if status == "warn" else "fail"


def run_of(result: Any) -> Run:
    """A checkpoint's, a suite's or an expectation's result as a run. GX's own expectations count too."""
    if hasattr(result, "run_results"):
        runs = [run_of(validation) for validation in result.run_results.values()]
        return Run(
            result.name,
            max(run.row_count for run in runs),
            [one for run in runs for one in run.results],
        )
    outcomes = [
        one
        for one in getattr(result, "results", [result])
        if not (one.success and _stored(one).get("guard"))
    ]
    outcomes.sort(key=lambda one: _stored(one).get("place", len(outcomes)))
    redact = any(_stored(one).get("suite", {}).get("redact") for one in outcomes)
    with wording.redacting(redact):
        results = [one for outcome in outcomes for one in _results(outcome)]
    if not results:
        results = [
            Result("suite", [], "fail", "Nothing was judged: the suite has no expectations.")
        ]
    counts = [
        one.meta.get(META, {}).get("row_count") or one.result.get("element_count", 0)
        for one in outcomes
    ]
    return Run(getattr(result, "suite_name", "expectation"), max(counts, default=0), results)


def _stored(outcome: Any) -> dict[str, Any]:
    stored: dict[str, Any] = (outcome.expectation_config.meta or {}).get(META, {})
    return stored


def _results(outcome: Any) -> list[Result]:
    if run := getattr(outcome, "dq_run", None):
        return list(run.results)
    if META in outcome.meta:  # read back from a store
        names = {one.name for one in fields(Result)}
        return [
            Result(**{k: v for k, v in one.items() if k in names})
            for one in outcome.meta[META]["results"]
        ]
    config, found = outcome.expectation_config, outcome.result or {}
    given = [config.kwargs.get(name) for name in ("column", "column_A", "column_B")]
    columns = [str(name) for name in config.kwargs.get("column_list") or given if name is not None]
    status: Status = (
        "pass"
        if outcome.success
        else "fail"
        if config.severity == FailureSeverity.CRITICAL
        else "warn"
    )
    message = (
        f"{wording.names(columns) or 'The table'}"
        f" {'meets' if outcome.success else 'fails'} {config.type}"
    )
    infos = [outcome.exception_info, *(outcome.exception_info or {}).values()]
    if raised := [i for i in infos if hasattr(i, "get") and i.get("raised_exception")]:
        status, message = (
            "error",
            f"{message}: {wording.quoting(str(raised[0]['exception_message'])[:300])}",
        )
    elif found.get("unexpected_count"):
        examples = [wording.cell(value) for value in found.get("partial_unexpected_list", [])[:3]]
        message += f" in {wording.counted(found['unexpected_count'], 'row')}"
        message += f", such as {wording.listed(examples)}" if examples else ""
    elif "observed_value" in found:
        message += f": the observed value is {wording.cell(found['observed_value'])}"
    counts = found.get("element_count") or 0, found.get("unexpected_count") or 0
    return [Result(config.type, columns, status, wording.printable(f"{message}."), *counts)]
