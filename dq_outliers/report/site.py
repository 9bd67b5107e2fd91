"""A data docs site: a page and a record for each run, and an index.

Each file is replaced whole, pages before whatever links to them, so a run that is killed leaves a
site that opens, and the next run completes it from the records. The index keeps only each suite's
latest runs; older ones go to pages that are written once, so adding a run costs the same however
many there are.
"""

from __future__ import annotations

import datetime as dt
import hashlib
import json
import logging
import re
import time
import uuid
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock
from jinja2 import TemplateError

from dq_outliers.addresses import public_name
from dq_outliers.errors import InputError
from dq_outliers.files import TEMPORARY_FILES, FilePath, local_path, write_atomically
from dq_outliers.report.outline import RECORD_FORMAT, Outline, Record
from dq_outliers.report.pages import render, run_page

RUNS_PER_PAGE = 30
"""How many runs of a suite a page lists. More shows longer trends, but slows every run."""
_MAX_HEADLINE_LENGTH = 300
"""How much of a headline the index stores. More would only be cut when it is shown."""
_SIGNATURE_WITHIN_BYTES = 300
"""How far into a file our signature is looked for. Our pages have it in their first lines."""
_SIGNATURE = b'<meta name="generator" content="dq-outliers">'
_STATE_FILE, _LOCK_FILE = ".dq-outliers-index", ".dq-outliers-lock"
_UNFINISHED_FILE = ".dq-outliers-unfinished"
"""It exists while a run is being added, and so also after one was killed."""
_DAMAGED_FILE = ".dq-outliers-damaged"
"""The names of the records that could not be read, when all were last read."""
_ABANDONED_SECONDS = 3600
"""A temporary file this old has no writer. Less might remove that of a slow run."""
_MISSHAPEN = (ValueError, LookupError, TypeError, AttributeError, TemplateError)
"""What comes of using JSON that is cut short, or is not what we wrote."""
_RUN_ID = re.compile(r"\d{8}T\d{12}Z-[0-9a-f]{8}")
_log = logging.getLogger("dq_outliers")

State = dict[str, dict[str, Any]]
"""For each suite: how many runs it has had, and summaries of the latest."""


def add_run(folder: FilePath, record: Record) -> Path:
    """Add a run to the site in `folder`, creating it if need be, and give the path of its page."""
    site, now = local_path(folder), dt.datetime.now(dt.UTC)
    record = {
        **record,
        "id": f"{now:%Y%m%dT%H%M%S%f}Z-{uuid.uuid4().hex[:8]}",
        "time": now.isoformat(timespec="seconds"),
    }
    _check_ours(site / "index.html")
    page = _write_run_page(site, record)
    with FileLock(site / _LOCK_FILE):
        state = _stored_state(site) or _state_from_records(site, rewrite_pages=False)
        (site / _UNFINISHED_FILE).touch()
        write_atomically(page.with_suffix(".json"), json.dumps(record, allow_nan=False))
        _add_to_state(site, state, record)
        _write_index(site, state)
    return page


def rebuild_docs(folder: FilePath = "data_docs") -> Path:
    """Write every page of a data docs site again, from the run records stored in it.

    Use it after an upgrade, or after deleting records from the site's `runs` folder. A damaged
    record is left out, and named in the log and on the index.

    Args:
        folder: The folder of the site.

    Returns:
        The path of the site's `index.html`.

    Raises:
        InputError: If the folder has no run records, if a record has a format that this release
            cannot read, or if a page would replace a file that we did not write.
    """
    site = local_path(folder)
    if not _record_paths(site):
        raise InputError(f"There are no run records in {public_name(str(site))}.")
    with FileLock(site / _LOCK_FILE):
        _write_index(site, _state_from_records(site, rewrite_pages=True))
    return site / "index.html"


def _record_paths(site: Path) -> list[Path]:
    return sorted(path for path in (site / "runs").glob("*.json") if _RUN_ID.fullmatch(path.stem))


def _stored_state(site: Path) -> State | None:
    """The state of the index, unless it is lost, is damaged, or may lack a run that was killed."""
    if (site / _UNFINISHED_FILE).exists():
        return None
    try:
        state: State = json.loads((site / _STATE_FILE).read_bytes())
        _index_page(state, [])
    except (FileNotFoundError, *_MISSHAPEN):
        return None
    return state


def _state_from_records(site: Path, rewrite_pages: bool) -> State:
    state: State = {}
    damaged = []
    for path in _record_paths(site):
        try:
            record = _read_record(path)
            if rewrite_pages or not path.with_suffix(".html").exists():
                _write_run_page(site, record)
        except _MISSHAPEN as error:
            if rewrite_pages and isinstance(error, InputError):  # a later release wrote it
                raise
            _log.warning("The run record %s is damaged, so the index does not list it.", path)
            damaged.append(path.name)
        else:
            _add_to_state(site, state, record)
    if damaged or (site / _DAMAGED_FILE).exists():
        write_atomically(site / _DAMAGED_FILE, "\n".join(damaged))
    for path in site.rglob(TEMPORARY_FILES):
        with suppress(OSError):  # its writer has just finished
            if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                path.unlink()
    return state


def _read_record(path: Path) -> Record:
    record = json.loads(path.read_bytes() if path.is_file() else b"")
    if int(record["format"]) != RECORD_FORMAT:
        raise InputError(
            f"{path} has format {record['format']}, and this release reads {RECORD_FORMAT}."
        )
    record["id"] = path.stem
    _index_page({record["suite"]: {"count": 1, "runs": [_summary(record)]}}, [])  # a trial
    return dict(record)


def _write_run_page(site: Path, record: Record) -> Path:
    page = site / "runs" / f"{record['id']}.html"
    write_atomically(page, run_page(record, in_site=True))  # no one else's file has such a name
    return page


def _add_to_state(site: Path, state: State, record: Record) -> None:
    """Count a run, and write a history page if it completes one."""
    name = record["suite"]
    suite = state.setdefault(name, {"count": 0, "runs": []})
    suite["count"] += 1
    suite["runs"] = [_summary(record), *suite["runs"]][:RUNS_PER_PAGE]
    if suite["count"] % RUNS_PER_PAGE == 0:
        number = suite["count"] // RUNS_PER_PAGE
        older = _history_path(name, number - 1) if number > 1 else None
        page = render("history.html", name=name, runs=suite["runs"], older=older)
        _write_page(site / _history_path(name, number), page)


def _history_path(suite: str, number: int) -> str:
    """Where a page of older runs is. The suite's name is hashed, so it cannot choose the path."""
    digest = hashlib.sha256(suite.encode(errors="replace")).hexdigest()[:16]
    return f"history/{digest}-{number}.html"


def _summary(record: Record) -> dict[str, Any]:
    """What the index shows of a run, including the share of values that each rule flagged."""
    flagged, evaluated = Counter[str](), Counter[str]()
    for result in record["results"]:
        flagged[result["rule"]] += result["flagged"]
        evaluated[result["rule"]] += result["evaluated"]
    outline = Outline(record)
    return {
        **{name: record[name] for name in ("id", "time", "status", "row_count")},
        "headline": outline.headline[:_MAX_HEADLINE_LENGTH],
        "incidents": len(outline.incidents),
        "shares": {rule: flagged[rule] / count for rule, count in evaluated.items() if count},
    }


def _trends(runs: list[dict[str, Any]]) -> dict[str, list[float | None]]:
    """For each rule that has flagged anything, its flagged share in each run, oldest first."""
    rules = dict.fromkeys(rule for run in runs for rule, share in run["shares"].items() if share)
    return {rule: [run["shares"].get(rule) for run in reversed(runs)] for rule in rules}


def _write_index(site: Path, state: State) -> None:
    listed = site / _DAMAGED_FILE
    names = listed.read_text(encoding="utf-8").split() if listed.exists() else []
    damaged = [name for name in names if (site / "runs" / name).exists()]
    write_atomically(site / _STATE_FILE, json.dumps(state))
    _write_page(site / "index.html", _index_page(state, damaged))
    (site / _UNFINISHED_FILE).unlink(missing_ok=True)


def _index_page(state: State, damaged: list[str]) -> str:
    suites = []
    for name in sorted(state, key=lambda name: state[name]["runs"][0]["id"], reverse=True):
        suite, older = state[name], None
        if suite["count"] > RUNS_PER_PAGE:
            older = _history_path(name, suite["count"] // RUNS_PER_PAGE)
        suites.append({"name": name, **suite, "older": older, "trends": _trends(suite["runs"])})
    return render("index.html", suites=suites, damaged=damaged)


def _write_page(path: Path, page: str) -> None:
    _check_ours(path)
    write_atomically(path, page)


def _check_ours(path: Path) -> None:
    """Refuse to replace a file that is not one of our pages, nor what a crash left of one."""
    if path.exists():
        with path.open("rb") as file:
            start = file.read(_SIGNATURE_WITHIN_BYTES)
        if _SIGNATURE not in start and not _index_page({}, []).encode().startswith(
            start.rstrip(b"\0\n")
        ):
            raise InputError(
                f"{path} was not written by dq-outliers. Choose another folder for the data docs."
            )
