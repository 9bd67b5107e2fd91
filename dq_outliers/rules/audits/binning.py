"""Bins a column into a few classes, for tests of association."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dq_outliers import wording
from dq_outliers.engines.arrays import Column
from dq_outliers.engines.types import ORDERED, to_python
from dq_outliers.numerics.arrays import Floats, Ints, top_positions

_CATEGORIES_PER_BIN = 2
"""Top values that get a class of their own, for each bin asked for.

More see an association with a rarer value, and leave fewer rows in each cell of the test.
"""


class Classes(NamedTuple):
    """Each row's class, and what each class is, as in "is 3 to 7". Class 0 is missing."""

    codes: Ints
    labels: list[str]


def classes_of(column: Column, bins: int) -> Classes:
    """Quantile bins if there are more ordered values than `bins`; else the top values and the rest."""
    if column.type.kind in ORDERED:
        values = column.floats()
        ascending = np.sort(values[~np.isnan(values)])
        distinct_count = np.count_nonzero(ascending[1:] != ascending[:-1]) + 1
        if distinct_count > bins:
            return _quantile_bins(column, values, ascending, bins)
    return _top_value_classes(column, _CATEGORIES_PER_BIN * bins)


def _quantile_bins(column: Column, values: Floats, ascending: Floats, bins: int) -> Classes:
    ranks = (np.arange(bins) / bins * (len(ascending) - 1)).astype(int)
    lower_edges = np.unique(ascending[ranks])
    edges = [column.units.restore(edge) for edge in [*lower_edges, ascending[-1]]]
    labels = [f"is {wording.span(low, high)}" for low, high in pairwise(edges)]
    codes = np.where(np.isnan(values), 0, np.searchsorted(lower_edges, values, "right"))
    return Classes(codes, ["is missing", *labels])


def _top_value_classes(column: Column, count: int) -> Classes:
    codes, distinct = column.codes()  # a missing cell has the code -1
    top = top_positions(np.bincount(codes + 1, minlength=len(distinct) + 1)[1:], count)
    class_of_rest = len(top) + 1
    class_of_code = np.append(np.full(len(distinct), class_of_rest), 0)
    class_of_code[top] = np.arange(1, class_of_rest)
    labels = [f"is {wording.cell(to_python(distinct[code]))}" for code in top]
    return Classes(class_of_code[codes], ["is missing", *labels, "has a rarer value"])
