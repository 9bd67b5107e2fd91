"""The names by which rules know a frame's columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dq_outliers import wording
from dq_outliers.engines.notes import FileNotes
from dq_outliers.engines.types import label_text


class Header(NamedTuple):
    """The columns' distinct names, each name's position, and how often a label repeats."""

    names: tuple[str, ...]
    places: dict[str, int]
    repeated: dict[str, int]
    names_are_labels: bool
    """The frame's labels are distinct text already."""


def header_of(columns: pd.Index) -> Header:
    """The header of a frame with these column labels."""
    labels = np.asarray(columns, object).tolist()
    if set(map(type, labels)) == {str}:
        return _header(tuple(labels))
    return _header(tuple(map(label_text, labels)))._replace(names_are_labels=False)


@lru_cache(maxsize=4)  # pandera has a table opened again for each of its checks
def _header(labels: tuple[str, ...]) -> Header:
    repeated = {label: count for label, count in Counter(labels).items() if count > 1}
    names = distinct_names(labels) if repeated else labels
    places = {name: place for place, name in enumerate(names)}
    return Header(tuple(names), places, repeated, names_are_labels=not repeated)


def distinct_names(labels: Sequence[str]) -> list[str]:
    """The labels, with any that comes again numbered: `x`, `x (2)`."""
    taken, seen, names = set(labels), Counter[str](), []
    for label in labels:
        name = label
        while seen[label] and name in taken:
            name = f"{label} ({seen[label] + 1})"
            if name in taken:
                seen[label] += 1
        seen[label] += 1
        taken.add(name)
        names.append(name)
    return names


def respellings(labels: Sequence[Any], wanted: Sequence[str]) -> dict[Any, str]:
    """The suite's name for each of a file's labels from which only case or spacing sets it apart."""
    present = set(labels)
    if not (absent := {wording.folded(name): name for name in wanted if name not in present}):
        return {}
    folds = {label: wording.folded(str(label)) for label in labels if label not in wanted}
    counts = Counter(folds.values())
    return {label: absent[f] for label, f in folds.items() if f in absent and counts[f] == 1}


def respelled(frame: pd.DataFrame, wanted: Sequence[str]) -> pd.DataFrame:
    """A frame with the `respellings` of its labels, if it came from a file."""
    notes = FileNotes.of(frame)
    if not notes.from_file or not (changes := respellings(list(frame.columns), wanted)):
        return frame
    frame = frame.set_axis([changes.get(label, label) for label in frame.columns], axis=1)
    notes.renamed(changes).attach(frame)
    return frame
