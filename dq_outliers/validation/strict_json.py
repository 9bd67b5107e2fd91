"""Evidence and chart data as strict JSON."""

from __future__ import annotations

import datetime as dt
import math
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from dq_outliers.engines.types import to_python


def jsonable(value: Any) -> Any:
    """A value as strict JSON. Dates become ISO text, and what is not a finite number becomes null."""
    value = to_python(value)
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, str):
        return value
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, Mapping):
        return {jsonable(str(key)): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [
            jsonable(item) for item in (value.tolist() if isinstance(value, np.ndarray) else value)
        ]
    return value.isoformat() if isinstance(value, dt.date) else str(value)
