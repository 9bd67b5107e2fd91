"""The `validate` command."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from dq_outliers import wording
from dq_outliers.cli.inputs import Options, data_name, opened
from dq_outliers.cli.overwrites import check_no_overwrite
from dq_outliers.cli.screen import print_status_lines, progress_bar
from dq_outliers.cli.streams import print_error, reason_for
from dq_outliers.engines.frames import as_pandas
from dq_outliers.engines.header import respelled
from dq_outliers.errors import UsageError
from dq_outliers.files import write_atomically
from dq_outliers.report import terminal
from dq_outliers.report.ci import as_junit, as_markdown
from dq_outliers.rules.judging import Progress
from dq_outliers.suite.default import default_suite
from dq_outliers.suite.suite import Suite
from dq_outliers.validation.details import Extra
from dq_outliers.validation.flagged_rows import flagged_rows_csv
from dq_outliers.validation.run import Run
from dq_outliers.validation.runner import named_columns

_FILE_OUTPUTS = ("json", "junit", "markdown", "html", "flagged_rows")


def validate(options: Options) -> int:
    """Judge the data, write the outputs, print the verdict, and give the exit status."""
    suite = Suite.from_yaml(options["suite"]) if options["suite"] else None
    references = [path for rule in (suite.rules if suite else ()) for path in rule.files_read()]
    outputs = [options[name] for name in _FILE_OUTPUTS]
    check_no_overwrite(outputs, [options["data"], options["suite"], *references])
    redact = options["redact"] or bool(suite and suite.settings.redact)
    with redacting_errors(redact):
        run = _judged(suite, redact, options)
        with progress_bar("Writing"):
            lacking_files = _unwritten(_file_writers(run, options))
            docs = [] if options["no_docs"] else [partial(run.write_docs, options["docs"])]
            lacking_docs = _unwritten(docs)
    lacking_files += _unwritten(
        [partial(print_status_lines, terminal.lines(run.to_dict(), run.docs))]
    )
    for reason in [*lacking_files, *lacking_docs]:
        print_error(reason)
    # A later step may need a file that was asked for. The docs are only for people.
    return exit_status(run.status, options["strict"]) or (2 if lacking_files else 0)


@contextmanager
def redacting_errors(redact: bool) -> Iterator[None]:
    """Under `redact`, no error that leaves this block quotes a cell."""
    with wording.redacting(redact):
        try:
            yield
        except Exception as error:
            raise UsageError(reason_for(error)) from None


def exit_status(status: str, strict: bool) -> int:
    """0 if the data passed, 1 if it failed or under `strict` warned, and 2 if a rule crashed."""
    return {"error": 2, "fail": 1, "warn": 1 if strict else 0}.get(status, 0)


def _judged(suite: Suite | None, redact: bool, options: Options) -> Run:
    source = options["data"]
    with progress_bar("Reading"):
        data = opened(source, options, suite.settings.read if suite else None)
    notes = [] if suite else _left_out_of_default_suite(data)
    suite = suite or default_suite(data, data_name(source, options))
    suite = suite.replace(key=options["key"] or suite.settings.key, redact=redact)
    keep: list[Extra] = ["flagged_rows"] if options["flagged_rows"] else []
    if options["html"] or not options["no_docs"]:
        keep.append("profiles")
    with progress_bar("Judging") as progress:
        run = _through(options["via"], suite, data, keep, progress)
    run.notes += notes
    return run


def _unwritten(writers: Iterable[Callable[[], object]]) -> list[str]:
    """Why some outputs could not be written. None costs the verdict or another output."""
    reasons = []
    for write in writers:
        try:
            with suppress(BrokenPipeError):  # its reader wants no more
                write()
        except Exception as error:
            reasons.append(reason_for(error))
    return reasons


def _left_out_of_default_suite(data: Any) -> list[str]:
    kept = default_suite(data).rules
    names = [rule.name for rule in default_suite().rules if rule not in kept]
    listed = wording.listed(names, len(names))
    return [f"Not run, as they would fetch every row: {listed}."] if names else []


def _file_writers(run: Run, options: Options) -> list[Callable[[], None]]:
    texts: dict[str, Callable[[], str]] = {
        "json": lambda: json.dumps(run.to_dict(), indent=1, allow_nan=False) + "\n",
        "junit": lambda: as_junit(run.to_dict(), options["strict"]),
        "markdown": lambda: as_markdown(run.to_dict()),
        "html": run.to_html,
        "flagged_rows": lambda: flagged_rows_csv(run),
    }
    return [partial(_write, options[name], texts[name]) for name in _FILE_OUTPUTS if options[name]]


def _write(path: str, make_text: Callable[[], str]) -> None:
    text = make_text()
    if path == os.environ.get("GITHUB_STEP_SUMMARY") and Path(path).is_file():
        text = Path(path).read_text(encoding="utf-8") + text  # other commands write there too
    write_atomically(path, text)


def _through(
    via: str, suite: Suite, data: Any, keep: list[Extra], progress: Progress | None
) -> Run:
    if via == "native":
        return suite.validate(data, keep=keep, progress=progress)
    if (frame := as_pandas(data)) is None:
        raise UsageError(f"--via {via} needs a file that is read into memory.")
    frame = respelled(frame, named_columns(suite.rules, suite.settings))
    if via == "pandera":
        from dq_outliers import checks

        return checks.judge(suite.to_pandera(), frame, keep=keep)
    from dq_outliers import expectations

    return expectations.validate(suite.to_gx(), frame, keep=keep)
