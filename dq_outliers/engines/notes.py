"""What the reader found wrong with a file, carried along with the frame that it returns."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from typing import Any

_ATTRIBUTE = "dq_outliers"


@dataclass(frozen=True)
class FileNotes:
    from_file: bool = False
    delimiter: str = ""
    header_line: int = 0
    width: int = 0
    ragged: list[list[int]] = field(default_factory=list)
    """The line and the number of fields of each row that does not match the header."""
    totals: int | None = None
    """The line of a last row that is labelled as a total."""
    repeated: dict[str, int] = field(default_factory=dict)
    ambiguous: dict[str, str] = field(default_factory=dict)
    """For each column left as text because it can be read in two ways, what to tell the user."""

    @property
    def has_faults(self) -> bool:
        return bool(self.ragged or self.repeated or self.totals)

    def attach(self, frame: Any) -> None:
        # As text, because pandas copies attrs at every step and stores them in Parquet files.
        frame.attrs[_ATTRIBUTE] = json.dumps(asdict(self))

    @classmethod
    def of(cls, frame: Any) -> FileNotes:
        return _parsed(frame.attrs.get(_ATTRIBUTE, "{}"))


@lru_cache(maxsize=2)
def _parsed(text: str) -> FileNotes:
    return FileNotes(**json.loads(text))
