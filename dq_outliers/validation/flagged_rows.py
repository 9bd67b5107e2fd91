"""The flagged rows as a CSV for people, with the reason for each."""

from __future__ import annotations

import csv
import io
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dq_outliers.validation.run import Run

_FORMULA = ("=", "+", "-", "@", "\t", "\r", "\n", "\uff1d")


@dataclass
class _Line:
    place: int | None
    cells: dict[str, Any] = field(default_factory=dict)
    reasons: list[str] = field(default_factory=list)


def flagged_rows_csv(run: Run) -> str:
    """A line for each row: where it is, its key, the cells at fault, and why. Never whole records.

    The run must have been asked to keep its "flagged_rows".
    """
    lines: dict[Hashable, _Line] = {}
    noun, key = "row", list[str]()
    for number, result in enumerate(run.results):
        if not (rows := result.details.flagged_rows):
            continue
        noun, key = rows.noun, rows.key
        cause = f": {result.headline}" if result.details.is_explained else ""
        for at, names in enumerate(rows.at_fault):
            # Without positions, the rows of two results cannot be matched up.
            place = None if rows.places is None else rows.places[at]
            line = lines.setdefault((number, at) if place is None else place, _Line(place))
            line.cells |= {
                name: rows.cells[name][at] for name in [*key, *names] if name in rows.cells
            }
            about = f" in {', '.join(names)}" if names else ""
            line.reasons.append(f"{result.rule}{about} ({result.status}){cause}")
    columns = list(dict.fromkeys([*key, *(name for line in lines.values() for name in line.cells)]))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_inert, [noun, *columns, "reason"]))
    for line in sorted(lines.values(), key=lambda line: line.place or 0):
        cells = [line.place, *map(line.cells.get, columns), "; ".join(line.reasons)]
        writer.writerow(map(_inert, cells))
    return text.getvalue()


def _inert(cell: Any) -> Any:
    """A spreadsheet shows text after an apostrophe as it is. Finite numbers need none."""
    if cell is None or (isinstance(cell, int | float) and np.isfinite(float(cell))):
        return cell
    text = str(cell)
    return f"'{text}" if text.startswith(_FORMULA) or text.lstrip().startswith(_FORMULA) else text
