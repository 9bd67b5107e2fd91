"""The `validate` command."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dq_outliers.cli.inputs import Options, check_apart, is_url, name_of, opened
from dq_outliers.cli.screen import show, working
from dq_outliers.engines.memory.table import MemoryTable
from dq_outliers.errors import UsageError
from dq_outliers.files import write_whole
from dq_outliers.report import terminal
from dq_outliers.report.ci import as_junit, as_markdown
from dq_outliers.rules.judging import Progress
from dq_outliers.suite.default import default_suite
from dq_outliers.suite.suite import Suite
from dq_outliers.validation.flagged_rows import flagged_rows
from dq_outliers.validation.run import Run
from dq_outliers.validation.runner import table_for

_WRITERS: dict[str, Callable[[Run, bool], str]] = {
    "json": lambda run, _: json.dumps(run.to_dict(), indent=1, allow_nan=False) + "\n",
    "junit": lambda run, strict: as_junit(run.to_dict(), strict),
    "markdown": lambda run, _: as_markdown(run.to_dict()),
    "html": lambda run, _: run.to_html(),
    "flagged_rows": lambda run, _: flagged_rows(run),
}


def validate(options: Options) -> int:
    source = options["data"]
    check_apart(
        [options[name] for name in _WRITERS], [None if is_url(source) else source, options["suite"]]
    )
    suite = Suite.from_yaml(options["suite"]) if options["suite"] else None
    with working("Reading"):
        data = opened(source, options)
    suite = suite or default_suite(data, name_of(source, options))
    suite = suite.replace(
        key=options["key"] or suite.settings.key, redact=options["redact"] or suite.settings.redact
    )
    with working("Judging") as progress:
        run = _through(options["via"], suite, data, progress)
    with working("Writing"):
        for name, writer in _WRITERS.items():
            if options[name]:
                text, path = writer(run, options["strict"]), Path(options[name])
                if str(path) == os.environ.get("GITHUB_STEP_SUMMARY") and path.is_file():
                    text = path.read_text(encoding="utf-8") + text  # other commands write there too
                write_whole(path, text)
        if not options["no_docs"]:
            run.write_docs(options["docs"])
    show(terminal.lines(run.to_dict(), run.docs))
    return exit_status(run.status, options["strict"])


def exit_status(status: str, strict: bool) -> int:
    return {"error": 2, "fail": 1, "warn": int(strict)}.get(status, 0)


def _through(via: str, suite: Suite, data: Any, progress: Progress | None) -> Run:
    if via == "native":
        return suite.validate(data, progress=progress)
    table = table_for(data, suite.rules, suite.settings)
    if not isinstance(table, MemoryTable):
        raise UsageError(f"--via {via} needs a file that is read into memory.")
    if via == "pandera":
        from dq_outliers import checks

        return checks.judge(suite.to_pandera(), table.frame)
    from dq_outliers import expectations

    return expectations.validate(suite.to_gx(), table.frame)
