"""A run as JUnit XML and as Markdown."""

from __future__ import annotations

import html
import re
from collections import Counter
from xml.etree import ElementTree

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from dq_outliers import wording
from dq_outliers.report.outline import Outline, Record

_MOST = 50
_MARKS = {"pass": "\u2705", "warn": "\u26a0\ufe0f", "fail": "\u274c", "error": "\u2757"}


def as_junit(record: Record, strict: bool = False) -> str:
    """A test case for each result. A warning passes with its message, unless `strict`."""
    outcomes = {"fail": Failure, "error": Error, "skip": Skipped} | (
        {"warn": Failure} if strict else {}
    )
    suite, cases, seen = TestSuite(wording.printable(record["suite"])), [], Counter[str]()
    for result in record["results"]:
        name = (
            f"{result['rule']}[{result['columns'][0]}]"
            if len(result["columns"]) == 1
            else result["rule"]
        )
        seen[name] += 1
        case = TestCase(
            wording.printable(name + f" ({seen[name]})" * (seen[name] > 1)), suite.name, 0
        )
        if outcome := outcomes.get(result["status"]):
            case.result = [
                outcome(result["message"], None if outcome is Skipped else result["rule"])
            ]
        else:
            case.system_out = f"{result['status'].upper()}: {result['message']}"
        cases.append(case)
    suite.add_testcases(cases)
    report = JUnitXml()
    report.add_testsuite(suite)
    report.update_statistics()
    root = ElementTree.fromstring(report.tostring())
    root.attrib.pop("skipped", None)  # the common schema has it only on a suite
    return ElementTree.tostring(root, "unicode", xml_declaration=False) + "\n"


def as_markdown(record: Record) -> str:
    outline = Outline(record)
    lines = [f"## {_MARKS[record['status']]} {_text(outline.title)}", "", f"{outline.tally}.", ""]
    told = [(one["status"], one["lead"], one["also"]) for one in outline.incidents]
    told += [(result["status"], result, "") for result in outline.unjudged]
    for status, result, also in told[:_MOST]:
        message = _text(f"{result['message']} {also}".strip())
        lines.append(f"- **{status.upper()}** {_text(result['rule'])}: {message}")
    lines += [f"- And {wording.counted(len(told) - _MOST, 'more finding')}."] * (len(told) > _MOST)
    for result in outline.accepted[:_MOST]:
        accepted = result["accepted"]
        lines.append(
            f"- **Accepted** until {accepted['until']} ({_text(accepted['reason'])}):"
            f" {_text(result['message'])}"
        )
    return "\n".join(lines).rstrip() + "\n"


def _text(text: str) -> str:
    """No markup, link, mention or formula. A word joiner breaks those that need no punctuation."""
    escaped = re.sub(r"[\\*_\[\]|~$!]", r"\\\g<0>", html.escape(text, quote=False))
    escaped = re.sub(r"[@#]|:(?=\S)|(?i:www)(?=\.)", "\\g<0>\u2060", escaped)
    return re.sub(r"`([^`]*)`", r"<code>\1</code>", escaped).replace("`", r"\`")
