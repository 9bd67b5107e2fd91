"""The `suggest` and `backtest` commands."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import Any

import typer

from dq_outliers import wording
from dq_outliers.cli.inputs import Options, check_apart, is_url, name_of, opened
from dq_outliers.cli.screen import show, working
from dq_outliers.cli.validating import exit_status
from dq_outliers.errors import DataQualityWarning
from dq_outliers.learning.backtest import backtest as replay
from dq_outliers.learning.suggest import suggest as learn
from dq_outliers.report.outline import Outline
from dq_outliers.suite.suite import Suite


def _batches(options: Options) -> dict[str, Any]:
    return {
        f"database {at}" if is_url(data) else data: opened(data, options)
        for at, data in enumerate(options["data"], 1)
    }


def suggest(options: Options) -> None:
    output = options["output"]
    check_apart([output], [data for data in options["data"] if not is_url(data)])
    name = options["name"] or (
        Path(output).stem if output else name_of(options["data"][0], options)
    )
    with working("Learning"), warnings.catch_warnings(record=True) as doubts:
        warnings.simplefilter("always", DataQualityWarning)
        suite = learn(
            _batches(options),
            batch_by=options["batch_by"],
            false_alarms=options["false_alarms"],
            name=name,
            key=options["key"] or None,
        )
    for doubt in doubts:
        if doubt.category is DataQualityWarning:
            typer.echo(f"Warning: {wording.printable(str(doubt.message))}", err=True)
    text = suite.to_yaml(output)
    typer.echo(
        f"Wrote {wording.counted(len(suite.rules), 'rule')} to {output}. Review them, then commit."
        if output
        else text.rstrip()
    )


def backtest(options: Options) -> int:
    """It reports what the suite would have done, so only a crash makes it fail."""
    suite = Suite.from_yaml(options["suite"])
    with working("Replaying"):
        runs = replay(suite, _batches(options), batch_by=options["batch_by"])
    stopped = sum(bool(exit_status(run.status, options["strict"])) for run in runs.values())
    warned = sum(run.status == "warn" and not options["strict"] for run in runs.values())
    typer.echo(
        f"{wording.printable(suite.name)} would have stopped {stopped:,} of {len(runs):,}"
        f" {wording.agreeing(len(runs), 'batch', 'batches')}{f' and warned of {warned:,}' * bool(warned)}."
    )
    for label, run in runs.items():
        more = f" And {wording.counted(len(run.incidents) - 1, 'more incident')}." * (
            len(run.incidents) > 1
        )
        why = "" if run.status == "pass" else f": {Outline(run.to_dict()).headline}{more}"
        show([(run.status, wording.printable(label) + why)])
    return 2 * any(run.status == "error" for run in runs.values())
