"""The flagged rows as a CSV for people, with the reason for each."""

from __future__ import annotations

import csv
import io
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from dq_outliers.validation.run import Run

_FORMULA = ("=", "+", "-", "@", "\t", "\r", "\n", "\uff1d")


def flagged_rows(run: Run) -> str:
    """A line for each row: where it is, its key, the cells at fault, and why. Never whole records."""
    rows: dict[Any, dict[str, Any]] = defaultdict(lambda: {"cells": {}, "reasons": []})
    noun = "row"
    key: Sequence[str] = []
    for result in run.results:
        if not result.origin or not (flags := result.origin.finding.flags):
            continue
        source, finding = flags.source, result.origin.finding
        noun, key = source.row_names.noun, source.row_names.key
        at_fault = [list(finding.columns_at_fault(row))[:10] for row in flags.rows.tolist()]
        shown = (
            [] if result.origin.redact else [*key, *{name for names in at_fault for name in names}]
        )
        cells = {
            name: source.column(name).cells(flags.rows) for name in shown if name in source.names
        }
        places = source.frame.index[flags.rows] if noun != "row" else flags.rows
        for at, (place, names) in enumerate(
            zip(np.asarray(places).tolist(), at_fault, strict=True)
        ):
            entry = rows[place if source.positional else (id(source), place)]
            entry["place"] = place if source.positional else None
            entry["cells"].update(
                {name: cells[name][at] for name in [*key, *names] if name in cells}
            )
            about = f" in {', '.join(names)}" if names else ""
            entry["reasons"].append(
                f"{result.rule}{about} ({result.status})"
                + (f": {result.cause}" if result.cause else "")
            )
    columns = list(
        dict.fromkeys([*key, *(name for entry in rows.values() for name in entry["cells"])])
    )
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_inert, [noun, *columns, "reason"]))
    for entry in sorted(rows.values(), key=lambda entry: entry["place"] or 0):
        writer.writerow(
            map(
                _inert,
                [entry["place"], *map(entry["cells"].get, columns), "; ".join(entry["reasons"])],
            )
        )
    return text.getvalue()


def _inert(cell: Any) -> Any:
    """A spreadsheet shows text after an apostrophe as it is. Finite numbers need none."""
    if cell is None or (isinstance(cell, int | float) and np.isfinite(float(cell))):
        return cell
    text = str(cell)
    return f"'{text}" if text.startswith(_FORMULA) or text.lstrip().startswith(_FORMULA) else text
