"""A column cut into a few classes, for tests of association."""

from typing import NamedTuple

import numpy as np

from dq_outliers import wording
from dq_outliers.engines.arrays import Column
from dq_outliers.engines.types import ORDERED, to_python
from dq_outliers.numerics.arrays import Ints, top_positions


class Classes(NamedTuple):
    """Each row's class, and what each class is, as in "is 3 to 7". Class 0 is missing."""

    codes: Ints
    labels: list[str]


def classes_of(column: Column, most: int) -> Classes:
    """Quantile bins for many ordered values; otherwise the commonest values and the rest."""
    if column.type.kind in ORDERED:
        values = column.floats()
        present = ~np.isnan(values)
        ordered = np.sort(values[present])
        if np.count_nonzero(ordered[1:] != ordered[:-1]) >= most:
            edges = np.unique(ordered[(np.arange(most) / most * (len(ordered) - 1)).astype(int)])
            ends = [column.units.restore(edge) for edge in [*edges, ordered[-1]]]
            labels = [f"is {wording.span(*ends[at : at + 2])}" for at in range(len(edges))]
            codes = np.where(present, np.searchsorted(edges, values, "right"), 0)
            return Classes(codes, ["is missing", *labels])
    codes, distinct = column.codes()
    common = top_positions(np.bincount(codes + 1, minlength=len(distinct) + 1)[1:], 2 * most)
    lookup = np.append(np.full(len(distinct), len(common) + 1), 0)
    lookup[common] = np.arange(1, len(common) + 1)
    labels = [f"is {wording.cell(to_python(distinct[at]))}" for at in common]
    return Classes(lookup[codes], ["is missing", *labels, "has a rarer value"])
