"""What the terminal shows: colour and progress for a person, and neither in a log."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import typer

from dq_outliers.report.terminal import status_label
from dq_outliers.rules.judging import Progress

_COLOURS = {"pass": "green", "warn": "yellow", "fail": "red", "error": "magenta"}


def print_status_lines(lines: Iterable[tuple[str, str]]) -> None:
    """Print lines that each have a status and a text. On a terminal, the status is coloured."""
    for status, text in lines:
        label = typer.style(status_label(status), _COLOURS.get(status), bold=True)
        typer.echo(f"{label} {text}")


@contextmanager
def progress_bar(what: str) -> Iterator[Progress | None]:
    """Show a progress bar labelled `what` during a `with` block.

    Yields a function that advances the bar, or None if standard error is not a terminal.
    """
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    with Bar(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(what, total=None)
        yield lambda total: bar.update(task, total=total, advance=1)
