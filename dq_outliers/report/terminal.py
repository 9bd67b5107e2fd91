"""Reports a run as a few lines of text, starting with the verdict."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from dq_outliers import wording
from dq_outliers.report.outline import Outline, Record

_MAX_LISTED_FINDINGS = 20
"""How many findings of each kind are printed. More would scroll the verdict off the screen."""


def lines(record: Record, docs: Path | None = None) -> Iterator[tuple[str, str]]:
    """Each line of the report, as a status (which may be empty) and the text that follows it.

    `docs` is the run's page in the data docs, if one was written.
    """
    outline = Outline(record)
    yield record["status"], f"{outline.title}. {outline.tally}."
    for incident in outline.incidents[:_MAX_LISTED_FINDINGS]:
        yield incident["status"], f"{incident['lead']['rule']}: {incident['lead']['message']}"
        if incident["also"]:
            yield "", incident["also"]
    for result in outline.unjudged[:_MAX_LISTED_FINDINGS]:
        yield result["status"], f"{result['rule']}: {result['message']}"
    omitted = len(outline.incidents[_MAX_LISTED_FINDINGS:]) + len(
        outline.unjudged[_MAX_LISTED_FINDINGS:]
    )
    if omitted:
        yield "", f"And {wording.counted(omitted, 'more finding')}."
    for result in outline.accepted[:_MAX_LISTED_FINDINGS]:
        yield "", f"Accepted until {result['accepted']['until']}: {result['message']}"
    for note in outline.notes:
        yield "", note
    if docs:
        yield "", f"Data docs: {wording.printable(str(docs))}"


def format_summary(record: Record, docs: Path | None = None) -> str:
    """The whole report as one string, without colour."""
    return "\n".join(f"{status_label(status)} {text}" for status, text in lines(record, docs))


def status_label(status: str) -> str:
    """A status in capitals, padded so that the text after it lines up."""
    return status.upper().ljust(len("ERROR"))
