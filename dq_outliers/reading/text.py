"""A file's text, in blocks."""

from __future__ import annotations

import io
from collections.abc import Iterator

from dq_outliers import limits
from dq_outliers.errors import InputError
from dq_outliers.files import encoding_of
from dq_outliers.reading import batches
from dq_outliers.reading.sources import Content

_SAMPLE_BYTES = 1 << 24
"""How much of a file its encoding is found from. More is surer, and slower."""
_HOW_TO_SETTLE = "Name its encoding with --encoding."


class TextFile:
    """Text with "\\n" for every kind of line end, and without a byte-order mark."""

    def __init__(self, content: Content, encoding: str | None) -> None:
        self._file = content.file
        try:
            self._encoding = content.encoding or encoding or encoding_of(_sample(content))
        except InputError as error:
            raise InputError(f"{error} {_HOW_TO_SETTLE}") from None

    def blocks(
        self, characters: int | None = None, *, first_line: int = 1, whole_lines: bool = True
    ) -> Iterator[str]:
        """The text from a line on, in blocks of about so many characters."""
        self._file.seek(0)
        text = io.TextIOWrapper(self._file, self._encoding)
        is_first = first_line == 1
        try:
            for _ in range(1, first_line):
                _rest_of_line(text)
            while block := text.read(characters or batches.BATCH_BYTES):
                if whole_lines and not block.endswith("\n"):
                    block += _rest_of_line(text)
                if "\0" in block:
                    line = _line_of_nul(text)
                    raise InputError(
                        f"line {line:,} holds a NUL character, so it is damaged or is not text."
                    )
                yield block.removeprefix("\ufeff") if is_first else block
                is_first = False
        except UnicodeError:
            raise InputError(f"it is not text in {self._encoding}. {_HOW_TO_SETTLE}") from None
        finally:
            if not self._file.closed:
                text.detach()  # or it would close the file


def _line_of_nul(text: io.TextIOWrapper) -> int:
    text.seek(0)
    line = 1
    while (block := text.read(batches.BATCH_BYTES)) and "\0" not in block:
        line += block.count("\n")
    return line + block.partition("\0")[0].count("\n")


def _rest_of_line(text: io.TextIOWrapper) -> str:
    rest = text.readline(limits.RECORD_CHARACTERS)
    if len(rest) == limits.RECORD_CHARACTERS:
        raise InputError(
            f"a line is longer than the limit of {limits.RECORD_CHARACTERS:,} characters."
        )
    return rest if rest.endswith("\n") else rest + "\n"


def _sample(content: Content) -> bytes:
    """The start of a file, cut after two ASCII bytes, and so not within a character."""
    sample = content.start(_SAMPLE_BYTES)
    end = len(sample)
    while content.size > len(sample) and not sample[max(end - 2, 0) : end].isascii():
        end -= 2
    return sample[:end] or sample
