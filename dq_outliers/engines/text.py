"""Cells as Arrow strings, and patterns to match them against."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# A number as programs write it, and the start of a date in any order of its parts.
NUMBER_PATTERN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$"
DATE_PATTERN = r"^(\d{4}[-/]\d\d|\d\d?[-/.]\d\d?[-/.]\d\d)"


def matches_regex(text: Any, pattern: str) -> Any:
    """Which strings of an Arrow array contain a match of a regular expression."""
    return np.asarray(pc.match_substring_regex(text, pattern))


def is_arrow_text(dtype: Any) -> bool:
    """Whether a pandas dtype stores its text in Arrow."""
    if isinstance(dtype, pd.ArrowDtype):
        return bool(dtype.kind == "U")
    return isinstance(dtype, pd.StringDtype) and dtype.storage != "python"


def arrow_strings(values: Any) -> Any:
    """Values as an Arrow array of strings."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.dtype.categories.array.take(values.codes)
    if is_arrow_text(values.dtype):
        return (
            pa.table({"text": pd.array(values, copy=False)})[0]
            .cast(pa.large_string())
            .combine_chunks()
        )
    try:
        return pa.array(np.asarray(values), pa.large_string())
    except (pa.ArrowException, UnicodeError):  # other types, or text that UTF-8 cannot hold
        return pa.array(
            [str(value).encode(errors="backslashreplace") for value in values], pa.large_string()
        )
