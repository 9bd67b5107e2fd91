"""Reaches into pandera's backends. tests/test_pandera_backends.py fails if a release changes them."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import FrameType, SimpleNamespace
from typing import Any, TypeVar

import numpy as np
from pandera.backends.base import BaseSchemaBackend
from pandera.errors import SchemaErrors

from dq_outliers.checks import frames
from dq_outliers.numerics.arrays import Bools

_Part = TypeVar("_Part")


def copy_of(part: _Part, as_class: type[Any] | None = None) -> _Part:
    """A shallow copy of a schema or a check. `copy.copy` would share a schema's attributes."""
    made: _Part = object.__new__(as_class or type(part))
    vars(made).update(vars(part))
    return made


def is_called_by_dask() -> bool:
    """Whether the running check has been handed one partition of a Dask frame."""
    return "dask" in sys.modules and next(_callers_in("dask."), None) is not None


def take_over_dropping(check: Any, kept: Bools | None) -> None:
    """If the validation in progress has `drop_invalid_rows`, say which rows a failed check keeps.

    With None it raises its errors and drops nothing. A check has no way to tell pandera either,
    so this replaces that step in the backend, which pandera makes anew for each validation.
    """
    for caller in _callers_in("pandera.backends."):
        backend, schema = caller.f_locals.get("self"), caller.f_locals.get("schema")
        if isinstance(backend, BaseSchemaBackend) and getattr(schema, "drop_invalid_rows", False):
            if not isinstance(backend.drop_invalid_rows, _Dropping):
                vars(backend)["drop_invalid_rows"] = _Dropping(backend, schema)
            vars(backend)["drop_invalid_rows"].note(check, kept)
            if kept is not None:
                return  # the schemas around this one will not hear of the failure


class _Dropping:
    """Drops the rows of some checks by position, and leaves the other errors to pandera."""

    def __init__(self, backend: Any, schema: Any) -> None:
        self._panderas_own, self._schema = backend.drop_invalid_rows, schema
        self._checks: list[Any] = []
        self._masks: list[Any] = []

    def note(self, check: Any, kept: Bools | None) -> None:
        self._checks.append(check)
        self._masks.append(kept)

    def __call__(self, data: Any, handler: Any) -> Any:
        errors, masks = handler.schema_errors, self._masks
        self._masks = []  # pandas uses one backend for each column that a pattern matches
        if masks:
            is_placed = all(mask is not None for mask in masks)
            kept = frames.without_rows(data, np.all(masks, axis=0)) if is_placed else None
            if kept is None:
                raise SchemaErrors(self._schema, errors, frames.native(data))
            data = kept
        others = [one for one in errors if not any(one.check is ours for ours in self._checks)]
        return self._panderas_own(data, SimpleNamespace(schema_errors=others))


def _callers_in(package: str) -> Iterator[FrameType]:
    """The functions of a package that led to this call, the nearest first."""
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_globals.get("__name__", "").startswith(package):
            yield frame
        frame = frame.f_back
