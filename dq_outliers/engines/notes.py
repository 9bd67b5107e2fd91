"""What the reader found out about a file, carried along with the frame that it returns.

`dq.read` gives a plain frame, which may reach a rule through pandera or GX. Its `attrs` are the
only place that travels with it.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, NamedTuple

from dq_outliers import wording

_ATTRIBUTE = "dq_outliers"
_HOW_TO_SETTLE = {
    "decimal": "the mark may be a decimal one or may group thousands."
    " Give the decimal mark with --decimal (`decimal` in Python).",
    "date_order": "the day or the month may come first."
    " Say which with --date-order dmy or mdy (`date_order` in Python).",
}


class Ambiguity(NamedTuple):
    """A cell that can be read in two ways, and the reader's option that would settle it."""

    option: Literal["decimal", "date_order"]
    example: str


@dataclass(frozen=True)
class FileNotes:
    """The layout of a file, and its faults."""

    from_file: bool = False
    place_name: str = "line"
    """What the numbers of rows count: lines, or the rows of a sheet."""
    width: int = 0
    """How many fields the header has."""
    ragged: list[Sequence[int]] = field(default_factory=list)
    """The line and the number of fields of each row that does not match the header."""
    totals: int | None = None
    """The line of a last row of totals, which is left out of the table."""
    repeated: dict[str, int] = field(default_factory=dict)
    """How many columns share each name that is not unique."""
    ambiguities: dict[str, Ambiguity] = field(default_factory=dict)
    """The columns that were left as text because they can be read in two ways."""
    signs: dict[str, str] = field(default_factory=dict)
    """The currency or percent sign that was dropped from each column that has one."""
    remarks: list[str] = field(default_factory=list)
    """Sentences about what the reader left out or changed that is no fault. They quote no cell."""
    options: dict[str, Any] = field(default_factory=dict)
    """The reader's options that were given, and the guesses that the next file may need."""

    @property
    def has_faults(self) -> bool:
        """Whether `file_structure` has something to report."""
        return bool(self.ragged or self.repeated or self.totals)

    def explain_ambiguity(self, name: str) -> str | None:
        """What to tell the user about a column, if it can be read in two ways."""
        if name not in self.ambiguities:
            return None
        option, example = self.ambiguities[name]
        return (
            f"{wording.named(name)} is ambiguous: in {wording.cell(example)},"
            f" {_HOW_TO_SETTLE[option]}"
        )

    def renamed(self, names: Mapping[str, str]) -> FileNotes:
        """The notes for when some columns have other names."""
        return replace(
            self,
            ambiguities={names.get(name, name): one for name, one in self.ambiguities.items()},
            signs={names.get(name, name): sign for name, sign in self.signs.items()},
        )

    def attach(self, frame: Any) -> None:
        """Store the notes as text, since pandas copies `attrs` at every step and into Parquet."""
        frame.attrs[_ATTRIBUTE] = json.dumps(vars(self))

    @classmethod
    def of(cls, frame: Any) -> FileNotes:
        """The notes of a frame. They are empty unless it came from `dq.read`."""
        stored = json.loads(frame.attrs.get(_ATTRIBUTE, "{}"))
        known = {one.name: stored[one.name] for one in fields(cls) if one.name in stored}
        known["ambiguities"] = {
            name: Ambiguity(*one) for name, one in stored.get("ambiguities", {}).items()
        }
        return cls(**known)
