"""A run record in the order in which every report tells it."""

from __future__ import annotations

from collections import Counter
from typing import Any

from dq_outliers import wording
from dq_outliers.status import ALARMS

Record = dict[str, Any]
"""A run as plain JSON data, from which every report is made."""
RECORD_FORMAT = 1
"""The version of that data, which stored records carry."""
OUTCOMES = {
    "error": "crashed",
    "fail": "failed",
    "warn": "warned",
    "pass": "passed",
    "skip": "skipped",
}
_VERDICTS = {
    "pass": "passed",
    "warn": "passed with warnings",
    "fail": "failed",
    "error": "could not be checked",
}


class Outline:
    def __init__(self, record: Record) -> None:
        self.record = record
        results = [{**result, "place": place} for place, result in enumerate(record["results"])]
        counts = Counter(result["status"] for result in results)
        self.counts = {status: counts[status] for status in OUTCOMES if counts[status]}
        self.title = f"{wording.printable(record['suite'])} {_VERDICTS[record['status']]}"
        tally = ", ".join(f"{count:,} {OUTCOMES[status]}" for status, count in self.counts.items())
        self.tally = (
            f"{wording.counted(len(results), 'check')} on"
            f" {wording.counted(record['row_count'], 'row')}: {tally}"
        )
        self.incidents = [
            {
                **incident,
                "lead": results[incident["results"][0]],
                "also": _also(incident, results),
                "others": [results[at] for at in incident["results"][1:]],
                "pictured": _first_with("chart", incident, results),
                "listed": _first_with("examples", incident, results),
            }
            for incident in record["incidents"]
        ]
        told = {place for incident in record["incidents"] for place in incident["results"]}
        self.unjudged = [r for r in results if r["status"] in ALARMS and r["place"] not in told]
        self.accepted = [r for r in results if r["accepted"]]
        self.passed = [r for r in results if r["status"] == "pass" and not r["accepted"]]
        self.skipped = [r for r in results if r["status"] == "skip"]

    @property
    def headline(self) -> str:
        told = [incident["headline"] for incident in self.incidents] + [
            r["message"] for r in self.unjudged
        ]
        return str(told[0]) if told else "Nothing is wrong."


def _first_with(part: str, incident: dict[str, Any], results: list[dict[str, Any]]) -> Any:
    return next((results[at] for at in incident["results"] if results[at].get(part)), None)


def _also(incident: dict[str, Any], results: list[dict[str, Any]]) -> str:
    """A sentence about the findings that are grouped under an incident's first."""
    if not (others := incident["results"][1:]):
        return ""
    rules = wording.listed(list(dict.fromkeys(results[at]["rule"] for at in others)))
    text = f"The same cause shows in {wording.counted(len(others), 'more check')}: {rules}."
    if incident["other_rows"]:
        text += (
            f" There, {wording.counted(incident['other_rows'], 'other row')} may need a look too."
        )
    return text
