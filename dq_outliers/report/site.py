"""A data docs site: a page and a record for each run, and an index.

Each file is replaced whole, pages before whatever links to them, so a run that is killed leaves a
site that opens. The index keeps only each suite's latest runs; older ones go to pages that are
written once, so adding a run costs the same however many there are.
"""

from __future__ import annotations

import datetime as dt
import hashlib
import json
import re
import uuid
from collections import defaultdict
from pathlib import Path
from typing import Any

from filelock import FileLock

from dq_outliers.errors import InputError
from dq_outliers.files import FilePath, write_whole
from dq_outliers.report.outline import RECORD_FORMAT, Outline, Record
from dq_outliers.report.pages import render, run_page

RUNS_A_PAGE = 30
_SIGNATURE = b'<meta name="generator" content="dq-outliers">'
_STATE, _LOCK = ".dq-outliers-index", ".dq-outliers-lock"
_RUN_ID = re.compile(r"\d{8}T\d{12}Z-[0-9a-f]{8}")

State = dict[str, dict[str, Any]]
"""For each suite: how many runs it has had, and summaries of the latest."""


def add_run(folder: FilePath, record: Record) -> Path:
    site, now = Path(folder), dt.datetime.now(dt.UTC)
    record = {
        **record,
        "id": f"{now:%Y%m%dT%H%M%S%f}Z-{uuid.uuid4().hex[:8]}",
        "time": now.isoformat(timespec="seconds"),
    }
    _check_ours(site / "index.html")
    page = _write_run_page(site, record)
    with FileLock(site / _LOCK):
        state = _state(site)
        write_whole(page.with_suffix(".json"), json.dumps(record, allow_nan=False))
        _note(site, state, record)
        _write_index(site, state)
    return page


def rebuild_docs(folder: FilePath = "data_docs") -> Path:
    """Write every page again from the stored run records, and give the path of the index."""
    site = Path(folder)
    if not _records(site):
        raise InputError(f"There are no run records in {site}.")
    with FileLock(site / _LOCK):
        _write_index(site, _state_from_records(site, pages_too=True))
    return site / "index.html"


def _records(site: Path) -> list[Path]:
    return sorted(path for path in (site / "runs").glob("*.json") if _RUN_ID.fullmatch(path.stem))


def _state(site: Path) -> State:
    try:
        state: State = json.loads((site / _STATE).read_bytes())
    except (FileNotFoundError, ValueError):
        return _state_from_records(site, pages_too=False)
    return state


def _state_from_records(site: Path, pages_too: bool) -> State:
    state: State = {}
    for path in _records(site):
        try:
            record = json.loads(path.read_bytes())
        except ValueError:
            raise InputError(f"The run record {path} is damaged. Restore or remove it.") from None
        if record.get("format") != RECORD_FORMAT:
            raise InputError(
                f"{path} has format {record.get('format')}, and this release reads {RECORD_FORMAT}."
            )
        record["id"] = path.stem
        if pages_too:
            _write_run_page(site, record)
        _note(site, state, record)
    return state


def _write_run_page(site: Path, record: Record) -> Path:
    page = site / "runs" / f"{record['id']}.html"
    _write_page(page, run_page(record, in_site=True))
    return page


def _note(site: Path, state: State, record: Record) -> None:
    suite = state.setdefault(record["suite"], {"count": 0, "runs": []})
    suite["count"] += 1
    suite["runs"] = [_summary(record), *suite["runs"]][:RUNS_A_PAGE]
    if suite["count"] % RUNS_A_PAGE == 0:
        number = suite["count"] // RUNS_A_PAGE
        page = render(
            "history.html",
            name=record["suite"],
            runs=suite["runs"],
            older=_history(record["suite"], number - 1),
        )
        _write_page(site / str(_history(record["suite"], number)), page)


def _history(suite: str, number: int) -> str | None:
    """A suite's name never reaches a file name."""
    digest = hashlib.sha256(suite.encode(errors="replace")).hexdigest()[:16]
    return f"history/{digest}-{number}.html" if number else None


def _summary(record: Record) -> dict[str, Any]:
    counts: dict[str, list[int]] = defaultdict(lambda: [0, 0])
    for result in record["results"]:
        counts[result["rule"]][0] += result["flagged"]
        counts[result["rule"]][1] += result["evaluated"]
    outline = Outline(record)
    return {
        **{name: record[name] for name in ("id", "time", "status", "row_count")},
        "headline": outline.headline[:300],
        "incidents": len(outline.incidents),
        "shares": {rule: flagged / judged for rule, (flagged, judged) in counts.items() if judged},
    }


def _write_index(site: Path, state: State) -> None:
    suites = [
        {
            "name": name,
            **suite,
            "older": _history(name, suite["count"] // RUNS_A_PAGE)
            if suite["count"] > RUNS_A_PAGE
            else None,
            "trends": {
                rule: [run["shares"].get(rule) for run in reversed(suite["runs"])]
                for rule in dict.fromkeys(
                    rule for run in suite["runs"] for rule, share in run["shares"].items() if share
                )
            },
        }
        for name, suite in sorted(
            state.items(), key=lambda item: item[1]["runs"][0]["id"], reverse=True
        )
    ]
    write_whole(site / _STATE, json.dumps(state))
    _write_page(site / "index.html", render("index.html", suites=suites))


def _write_page(path: Path, page: str) -> None:
    _check_ours(path)
    write_whole(path, page)


def _check_ours(path: Path) -> None:
    if path.exists():
        with path.open("rb") as file:
            if _SIGNATURE not in file.read(300):
                raise InputError(
                    f"{path} was not written by dq-outliers. Choose another folder for"
                    " the data docs."
                )
