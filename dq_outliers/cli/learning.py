"""The `suggest` and `backtest` commands."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import typer

from dq_outliers import wording
from dq_outliers.cli.inputs import Options, data_name, is_database, opened
from dq_outliers.cli.overwrites import check_no_overwrite
from dq_outliers.cli.screen import print_status_lines, progress_bar
from dq_outliers.cli.validating import exit_status, redacting_errors
from dq_outliers.engines.header import distinct_names
from dq_outliers.learning.backtest import backtest as replay
from dq_outliers.learning.batches import labelled_batches
from dq_outliers.learning.suggest import learn_suite
from dq_outliers.reading.options import ReadOptions
from dq_outliers.reading.sources import source_name
from dq_outliers.report.outline import Outline
from dq_outliers.suite.suite import Suite
from dq_outliers.validation.run import Run


class _Batches(Mapping[str, Any]):
    """The batches by label, each read only when it is asked for, so that one is in memory at a time."""

    def __init__(self, options: Options, in_suite: ReadOptions | None = None) -> None:
        self._options, self._in_suite = options, in_suite
        sources = list(dict.fromkeys(options["data"]))
        labels = [
            f"database {number}" if is_database(data) else source_name(data)
            for number, data in enumerate(sources, start=1)
        ]
        # Two URLs may differ only in what a label leaves out.
        self._sources = dict(zip(distinct_names(labels), sources, strict=True))

    def __getitem__(self, label: str) -> Any:
        return opened(self._sources[label], self._options, self._in_suite)

    def __iter__(self) -> Iterator[str]:
        return iter(self._sources)

    def __len__(self) -> int:
        return len(self._sources)


def suggest(options: Options) -> None:
    """Learn a suite, and write it to the output file or to the terminal."""
    output, sources = options["output"], options["data"]
    check_no_overwrite([output], sources)
    name = options["name"] or (Path(output).stem if output else data_name(sources[0], options))
    with progress_bar("Learning"):
        batches = labelled_batches(_Batches(options), options["batch_by"])
        suite, odd_batches = learn_suite(
            batches, options["false_alarms"], name, options["key"] or None
        )
    for sentence in odd_batches:
        typer.echo(f"Warning: {sentence}", err=True)
    text = suite.to_yaml(output)
    if output:
        rules = wording.counted(len(suite.rules), "rule")
        text = f"Wrote {rules} to {output}. Review them, then commit."
    typer.echo(text.rstrip())


def backtest(options: Options) -> int:
    """Print what a suite would have done, and give the exit status, which only a crash makes 2."""
    suite, strict = Suite.from_yaml(options["suite"]), options["strict"]
    with progress_bar("Replaying"), redacting_errors(suite.settings.redact):
        runs = replay(suite, _Batches(options, suite.settings.read), batch_by=options["batch_by"])
    stopped = sum(exit_status(run.status, strict) > 0 for run in runs.values())
    warned = 0 if strict else sum(run.status == "warn" for run in runs.values())
    also = f" and warned of {warned:,}" if warned else ""
    typer.echo(
        f"{wording.printable(suite.name)} would have stopped {stopped:,} of {len(runs):,}"
        f" {wording.agreeing(len(runs), 'batch', 'batches')}{also}."
    )
    print_status_lines(
        (run.status, wording.printable(label) + _why(run)) for label, run in runs.items()
    )
    return 2 if any(run.status == "error" for run in runs.values()) else 0


def _why(run: Run) -> str:
    if run.status == "pass":
        return ""
    others = len(run.incidents) - 1
    more = f" And {wording.counted(others, 'more incident')}." if others > 0 else ""
    return f": {Outline(run.to_dict()).headline}{more}"
