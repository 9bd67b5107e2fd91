"""pandera's exception without any cell or index label."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from pandera.errors import SchemaError, SchemaErrors

from dq_outliers import wording


def redacted_errors(
    schema: Any, errors: Sequence[Any], messages: Mapping[int, str], frame: Any
) -> SchemaErrors:
    """The same errors, each with one hidden case, and none with the data.

    `messages` has ours for each error of pandera's own, by its `id`. The rest are redacted already.
    """
    hidden = [
        SchemaError(
            error.schema,
            None,
            messages.get(id(error), str(error)),
            wording.HIDDEN,
            error.check,
            error.check_index,
            reason_code=error.reason_code,
            column_name=error.column_name,
        )
        for error in errors
    ]
    raised = SchemaErrors(schema, hidden, frame)  # it needs the frame to choose a backend
    raised.data = None
    return raised
