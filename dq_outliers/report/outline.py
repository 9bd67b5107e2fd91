"""Sorts a run record into the sections that every report has."""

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
"""The verb for a check with each status, in the order in which reports count them."""
_VERDICTS = {
    "pass": "passed",
    "warn": "passed with warnings",
    "fail": "failed",
    "error": "could not be checked",
}


class Outline:
    """The results of a run record, sorted into the sections of a report.

    Each result gains a `place`, which is its position in the record.

    Attributes:
        counts: How many results have each status that occurs.
        title: The suite's name and verdict, such as "orders failed".
        tally: The counts as a phrase, such as "3 checks on 600 rows: 1 failed, 2 passed". It
            goes on to name any column that suited no rule, and any rule that did not apply.
        notes: Sentences about what was left out or changed on the way.
        incidents: The record's incidents. Each gains its first result (`lead`), the rest
            (`others`), a sentence about those (`also`), and its first results that have a chart
            (`pictured`) and example rows (`listed`).
        unjudged: The results that raise an alarm outside any incident, such as a crashed rule.
        accepted: The results whose finding the suite accepts for now.
        passed: The other results that passed.
        skipped: The results of rules that did not apply.
    """

    def __init__(self, record: Record) -> None:
        results = [{**result, "place": place} for place, result in enumerate(record["results"])]
        counts = Counter(result["status"] for result in results)
        self.counts = {status: counts[status] for status in OUTCOMES if counts[status]}
        self.title = f"{wording.printable(record['suite'])} {_VERDICTS[record['status']]}"
        tally = ", ".join(f"{count:,} {OUTCOMES[status]}" for status, count in self.counts.items())
        self.tally = (
            f"{wording.counted(len(results), 'check')} on"
            f" {wording.counted(record['row_count'], 'row')}: {tally}"
        )
        left_out = record.get("left_out", {})
        if columns := left_out.get("columns"):
            their = wording.agreeing(len(columns), "its", "their")
            self.tally += f". Values not judged, for {their} type: {wording.names(columns)}"
        if rules := left_out.get("rules"):
            self.tally += f". Did not apply, as the rows have no order: {wording.listed(rules)}"
        self.notes: list[str] = record.get("notes", [])
        self.incidents = [_with_results(incident, results) for incident in record["incidents"]]
        in_incidents = {place for incident in record["incidents"] for place in incident["results"]}
        self.unjudged = [
            result
            for result in results
            if result["status"] in ALARMS and result["place"] not in in_incidents
        ]
        self.accepted = [result for result in results if result["accepted"]]
        self.passed = [
            result for result in results if result["status"] == "pass" and not result["accepted"]
        ]
        self.skipped = [result for result in results if result["status"] == "skip"]

    @property
    def headline(self) -> str:
        """One sentence about the most important finding, or that there is none."""
        if self.incidents:
            return str(self.incidents[0]["headline"])
        if self.unjudged:
            return str(self.unjudged[0]["message"])
        return "Nothing is wrong."


def _with_results(incident: dict[str, Any], results: list[dict[str, Any]]) -> dict[str, Any]:
    members = [results[place] for place in incident["results"]]
    lead, *others = members
    return {
        **incident,
        "lead": lead,
        "others": others,
        "also": _describe_related(others, incident["other_rows"]),
        "pictured": next((result for result in members if result.get("chart")), None),
        "listed": next((result for result in members if result.get("examples")), None),
    }


def _describe_related(others: list[dict[str, Any]], other_rows: int) -> str:
    """A sentence about the results that are grouped under an incident's first."""
    if not others:
        return ""
    rules = wording.listed(list(dict.fromkeys(result["rule"] for result in others)))
    text = f"The same cause shows in {wording.counted(len(others), 'more check')}: {rules}."
    if other_rows:
        text += f" There, {wording.counted(other_rows, 'other row')} may need a look too."
    return text
