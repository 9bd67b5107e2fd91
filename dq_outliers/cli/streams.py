"""Standard output and standard error, kept safe from a closed pipe and free of passwords."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any

import typer

from dq_outliers import wording
from dq_outliers.addresses import without_passwords
from dq_outliers.errors import UsageError

_MAX_ERROR_LENGTH = 300
"""How much of an unexpected error is printed. A driver's message can hold a whole query."""


class _Guarded:
    """A text stream whose reader may leave, as `head` does, without changing the exit status."""

    def __init__(self, stream: Any, masks_passwords: bool) -> None:
        self._stream, self._masks_passwords = stream, masks_passwords
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")

    def __getattr__(self, name: str) -> Any:
        if name == "buffer":  # through which typer would go round this class
            raise AttributeError(name)
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        if text == "":  # typer probes with this, and would swallow the error
            return 0
        with self._to_nowhere_once_closed():
            self._stream.write(without_passwords(text) if self._masks_passwords else text)
        return len(text)

    def flush(self) -> None:
        with self._to_nowhere_once_closed():
            self._stream.flush()

    @contextmanager
    def _to_nowhere_once_closed(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            # What is still in its buffer would otherwise fail again as Python exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
            if not isinstance(error, BrokenPipeError):
                raise


@contextmanager
def guarded_streams() -> Iterator[None]:
    """Guard both streams. If an argument holds a password, whoever prints it, it is masked."""
    has_password = any(without_passwords(argument) != argument for argument in sys.argv)
    output, errors = (one and _Guarded(one, has_password) for one in (sys.stdout, sys.stderr))
    with redirect_stdout(output), redirect_stderr(errors):
        yield


def reason_for(error: Exception) -> str:
    """Any error as one sentence."""
    if isinstance(error, UsageError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"Cannot write {error.filename or 'the output'}: {error.strerror}."
    detail = wording.quoting(without_passwords(str(error))[:_MAX_ERROR_LENGTH])
    return f"The run stopped on an unexpected {type(error).__name__}: {detail}"


def print_error(reason: str) -> None:
    """Say on standard error what could not be done."""
    with suppress(OSError):  # there is nowhere left to say so
        typer.echo(f"dq-outliers: {wording.printable(reason)}", err=True)
