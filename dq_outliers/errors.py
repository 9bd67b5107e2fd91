"""What goes wrong, kept apart by whose fault it is: the data's, the suite's or the input's."""

from __future__ import annotations

from typing import Any, Literal


class DataQualityError(Exception):
    """The data failed its suite. `run` holds the results."""

    def __init__(self, message: str, run: Any = None) -> None:
        super().__init__(message)
        self.run = run


class DataQualityWarning(UserWarning):
    """The data breached a rule that only warns, or could not be judged."""


class UsageError(ValueError):
    """The run could not be done. The message says why."""


class SuiteError(UsageError):
    """A suite is written wrongly."""


class InputError(UsageError):
    """A file or table cannot be read."""


class TooLargeForMemory(InputError):
    """A file is past the limits for reading it into memory, and must be streamed."""


class PreconditionFailed(Exception):
    """The table lacks what a rule needs, which breaches the rule. `columns` are those at fault."""

    def __init__(self, message: str, *columns: str) -> None:
        super().__init__(message)
        self.columns = columns


class NoRowOrder(PreconditionFailed):
    """A rule needs the rows in order, and the table has none."""


class TooManyCells(PreconditionFailed):
    """A rule needs more of an engine's cells in memory than may be fetched."""


class TooFew(Exception):
    """There is too little data for a rule to judge, which is a warning."""


class NotApplicable(Exception):
    """What a rule chose by itself does not suit it, so the rule is skipped there.

    It may be `because_of` the type of its columns, or of the kind of table.
    """

    def __init__(self, message: str, because_of: Literal["type", "table"] | None = None) -> None:
        super().__init__(message)
        self.because_of = because_of
