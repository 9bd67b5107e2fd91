"""Decides which rows without a value are records, and which only space out or pad a table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dq_outliers import wording
from dq_outliers.numerics.arrays import Bools
from dq_outliers.reading.batches import Emptiness

_MOST_SPACING_ROWS, _MOST_SPACING_SHARE = 2, 0.05
"""Blank rows within a table are records if they are more than both of these.

Higher would hide more lost values; lower would turn the gaps between sections into records.
"""


def kept_rows(
    batches: Sequence[tuple[int, NDArray[Any] | None]], choice: str | None, column_count: int
) -> dict[int, Bools]:
    """Given each batch's row count and `Emptiness`: the rows to keep, for each that loses some."""
    if choice == "keep" or all(emptiness is None for _, emptiness in batches):
        return {}
    parts = [np.zeros(count, np.int8) if one is None else one for count, one in batches]
    emptiness = np.concatenate(parts)
    is_kept = emptiness == Emptiness.FILLED
    if choice is None and is_kept.any():
        end = len(is_kept) - int(is_kept[::-1].argmax())
        is_blank, is_delimited = emptiness == Emptiness.BLANK, emptiness == Emptiness.DELIMITED
        if is_blank[:end].sum() > max(_MOST_SPACING_ROWS, _MOST_SPACING_SHARE * end):
            is_kept[:end] |= is_blank[:end]
        # A spreadsheet pads the end of a table with delimiters, which one column does not have.
        if column_count > 1 and is_delimited[end:].sum() > is_delimited[:end].sum():
            is_delimited[end:] = False
        is_kept |= is_delimited
    masks = np.split(is_kept, np.cumsum([count for count, _ in batches])[:-1])
    return {number: mask for number, mask in enumerate(masks) if not mask.all()}


def remarks_on_empty_rows(kept: int, left_out: int) -> list[str]:
    """What was decided, and the option that decides otherwise."""
    outcomes = [(kept, "kept as missing values", "skip"), (left_out, "left out", "keep")]
    return [
        f"{wording.counted(count, 'empty row')} {wording.agreeing(count, 'was', 'were')} {what};"
        f" see --empty-rows {otherwise}."
        for count, what, otherwise in outcomes
        if count
    ]
