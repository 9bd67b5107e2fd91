"""Reports a run to a CI system, as JUnit XML or as Markdown."""

from __future__ import annotations

import html
import re
from collections import Counter
from typing import Any
from xml.etree import ElementTree

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from dq_outliers import wording
from dq_outliers.report.outline import Outline, Record

_MAX_LISTED_FINDINGS = 50
"""How many findings a Markdown summary lists. More would swamp a pull request."""
_MAX_LISTED_ROWS = 10
"""How many rows a test case names by their key. The data docs and `--flagged-rows` have more."""
_OUTCOMES = {"fail": Failure, "warn": Failure, "error": Error}
_EMOJI = {"pass": "\u2705", "warn": "\u26a0\ufe0f", "fail": "\u274c", "error": "\u2757"}


def as_junit(record: Record, strict: bool = False) -> str:
    """JUnit XML with a test case for each result. A warning passes, unless `strict` is set."""
    suite = TestSuite(wording.printable(record["suite"]))
    cases = []
    occurrences = Counter[str]()
    for result in record["results"]:
        name = result["rule"]
        if len(result["columns"]) == 1:
            name += f"[{result['columns'][0]}]"
        occurrences[name] += 1
        if occurrences[name] > 1:
            name += f" ({occurrences[name]})"
        cases.append(_test_case(wording.printable(name), suite.name, result, strict))
    suite.add_testcases(cases)
    report = JUnitXml()
    report.add_testsuite(suite)
    report.update_statistics()
    root = ElementTree.fromstring(report.tostring())
    root.attrib.pop("skipped", None)  # the common schema has it only on a suite
    return ElementTree.tostring(root, "unicode", xml_declaration=False) + "\n"


def _test_case(name: str, suite_name: str, result: dict[str, Any], strict: bool) -> TestCase:
    case = TestCase(name, suite_name, time=0)
    status, message = result["status"], result["message"]
    if status == "pass" or (status == "warn" and not strict):
        case.system_out = f"{status.upper()}: {message}"
        return case
    outcome = Skipped(message) if status == "skip" else _OUTCOMES[status](message, result["rule"])
    outcome.text = _body(result)  # GitLab shows this, and not the message
    case.result = [outcome]
    return case


def _body(result: dict[str, Any]) -> str:
    lines = [result["message"]]
    if len(result["columns"]) > 1:
        lines.append(f"Columns: {wording.names(result['columns'], _MAX_LISTED_FINDINGS)}")
    keys = result["keys"][:_MAX_LISTED_ROWS]
    if keys:
        rows = (", ".join(f"{name} {cell}" for name, cell in key.items()) for key in keys)
        lines.append(f"Worst rows: {'; '.join(rows)}")
    return "\n".join(map(wording.printable, lines))


def as_markdown(record: Record) -> str:
    """A Markdown summary: the verdict, then a bullet for each incident and accepted finding."""
    outline = Outline(record)
    heading = f"## {_EMOJI[record['status']]} {_escaped(outline.title)}"
    lines = [heading, "", _escaped(" ".join([f"{outline.tally}.", *outline.notes])), ""]
    findings = [(one["status"], one["lead"], one["also"]) for one in outline.incidents]
    findings += [(result["status"], result, "") for result in outline.unjudged]
    for status, result, related in findings[:_MAX_LISTED_FINDINGS]:
        message = _escaped(f"{result['message']} {related}".strip())
        lines.append(f"- **{status.upper()}** {_escaped(result['rule'])}: {message}")
    if len(findings) > _MAX_LISTED_FINDINGS:
        omitted = len(findings) - _MAX_LISTED_FINDINGS
        lines.append(f"- And {wording.counted(omitted, 'more finding')}.")
    for result in outline.accepted[:_MAX_LISTED_FINDINGS]:
        accepted = result["accepted"]
        lines.append(
            f"- **Accepted** until {accepted['until']} ({_escaped(accepted['reason'])}):"
            f" {_escaped(result['message'])}"
        )
    return "\n".join(lines).rstrip() + "\n"


def _escaped(text: str) -> str:
    """Text that Markdown cannot take for markup, a link, a mention or a formula.

    Mentions and bare links have no escape, so an invisible word joiner breaks them.
    """
    escaped = re.sub(r"[\\*_\[\]|~$!]", r"\\\g<0>", html.escape(text, quote=False))
    escaped = re.sub(r"[@#]|:(?=\S)|(?i:www)(?=\.)", "\\g<0>\u2060", escaped)
    return re.sub(r"`([^`]*)`", r"<code>\1</code>", escaped).replace("`", r"\`")
