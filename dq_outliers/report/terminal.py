"""A run as a few lines that lead with the verdict."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from dq_outliers import wording
from dq_outliers.report.outline import Outline, Record

_MOST = 20


def lines(record: Record, docs: Path | None = None) -> Iterator[tuple[str, str]]:
    """Each line as a status, which may be empty, and the text that follows it."""
    outline = Outline(record)
    yield record["status"], f"{outline.title}. {outline.tally}."
    for incident in outline.incidents[:_MOST]:
        yield incident["status"], f"{incident['lead']['rule']}: {incident['lead']['message']}"
        if incident["also"]:
            yield "", incident["also"]
    for result in outline.unjudged[:_MOST]:
        yield result["status"], f"{result['rule']}: {result['message']}"
    if more := sum(max(0, len(some) - _MOST) for some in (outline.incidents, outline.unjudged)):
        yield "", f"And {wording.counted(more, 'more finding')}."
    for result in outline.accepted[:_MOST]:
        yield "", f"Accepted until {result['accepted']['until']}: {result['message']}"
    if docs:
        yield "", f"Data docs: {wording.printable(str(docs))}"


def as_text(record: Record, docs: Path | None = None) -> str:
    return "\n".join(f"{status.upper():<5} {text}" for status, text in lines(record, docs))
