"""A description of each column for the data docs, of a size that does not grow with the rows."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dq_outliers import wording
from dq_outliers.engines.numbers import Numbers
from dq_outliers.engines.opening import numbers_of, open_frame
from dq_outliers.engines.statistics import SortedSample
from dq_outliers.engines.table import Table
from dq_outliers.engines.types import ORDERED, Kind, Units
from dq_outliers.numerics.arrays import Floats
from dq_outliers.rules.detectors.boxplot import Boxplot
from dq_outliers.rules.detectors.hampel import Hampel
from dq_outliers.rules.detectors.three_sigma import ThreeSigma
from dq_outliers.rules.fence_finding import outside
from dq_outliers.rules.fences import FenceDetector
from dq_outliers.validation.incidents import columns_at_fault, incidents_among
from dq_outliers.validation.profile_plots import (
    can_be_plotted,
    normal_scores,
    plot_data,
    stem_and_leaf,
)
from dq_outliers.validation.result import Result
from dq_outliers.validation.runner import optional
from dq_outliers.validation.strict_json import jsonable

Profile = dict[str, Any]

_PLOTTED_COLUMNS, _DESCRIBED_COLUMNS = 20, 1000
"""Columns that get plots, and that get a profile at all. More would slow and enlarge every page."""
_EXCERPT_CELLS, _FEWEST_EXCERPT_ROWS, _MOST_EXCERPT_ROWS = 50_000, 200, 5000
"""An excerpt is copied on every run, so it must cost next to nothing. A larger one would give
better estimates to those who did not ask for profiles."""
_FEWEST_VALUES = 3
_MASKING_FACTOR, _MASKED_SHARE = 3, 0.02
"""The 3-sigma rule is called masked if Hampel's flags this many times more, and this share."""
_NORMALITY_LEVELS, _FEWEST_FOR_NORMALITY = np.linspace(0.05, 0.95, 37), 30
_CURVATURE, _CURVATURE_BY_CHANCE = 0.015, 1.5
"""A column is far from normal if its probability plot's correlation falls this short of 1, and
this much over its size more. Lower bounds would put the note on harmless columns."""


class Profiles(ABC):
    """A run's column profiles, or all that they need."""

    @abstractmethod
    def listed(self, first: Sequence[str]) -> list[Profile]:
        """The profiles as JSON. Any choice of columns that is still open begins with `first`."""


@dataclass(frozen=True)
class WholeProfiles(Profiles):
    """Profiles that are finished."""

    profiles: Sequence[Profile] = ()

    def listed(self, first: Sequence[str]) -> list[Profile]:
        """A copy."""
        return copy.deepcopy(list(self.profiles))


@dataclass(frozen=True, eq=False)
class Excerpt(Profiles):
    """Our own copy of a few rows, from which profiles are estimated if a page is wanted after all."""

    cells: pd.DataFrame
    row_count: int
    key: Sequence[str]
    redact: bool
    declared_kinds: Mapping[str, Kind]
    """An engine's, which its cells alone may not show."""

    def listed(self, first: Sequence[str]) -> list[Profile]:
        """With counts scaled to the whole table."""
        table = open_frame(self.cells, self.key)
        profiles = profile_table(table, first, self.redact)
        for one in profiles:
            one["kind"] = self.declared_kinds.get(one["name"], one["kind"])
            if table.row_count < self.row_count:
                present = round(one["present"] * self.row_count / table.row_count)
                one.update(present=present, missing=self.row_count - present)
                one.update(estimated=True, excerpt_rows=table.row_count)
        return profiles


def excerpt_of(table: Table, results: Sequence[Result], redact: bool) -> Profiles:
    """An excerpt of the columns that get a profile."""
    names = list(table.names)
    if len(names) > _DESCRIBED_COLUMNS:
        chosen = set(_described(table, columns_at_fault(incidents_among(results))))
        names = [name for name in names if name in chosen]
    if not names:
        return WholeProfiles()
    rows = min(max(_EXCERPT_CELLS // len(names), _FEWEST_EXCERPT_ROWS), _MOST_EXCERPT_ROWS)
    (cells,) = optional(table, [partial(table.excerpt, names, rows)])
    if cells is None:
        return WholeProfiles()
    kinds = {} if table.local else {name: table.type_of(name).kind for name in names}
    return Excerpt(cells, table.row_count, table.key, redact, kinds)


def _described(table: Table, first: Sequence[str]) -> list[str]:
    return list(filter(table.has, dict.fromkeys([*first, *table.names])))[:_DESCRIBED_COLUMNS]


def profile_table(table: Table, first: Sequence[str], redact: bool) -> list[Profile]:
    """The columns' profiles, beginning with those in `first`. Only so many get plots."""
    names = _described(table, first)
    measurements = [n for n in names if table.type_of(n).kind in ORDERED and n not in table.key]
    plotted = measurements[:_PLOTTED_COLUMNS]
    makers = [partial(profile_column, table, name, name in plotted, redact) for name in names]
    return [jsonable(one) for one in optional(table, makers) if one]


def profile_column(table: Table, name: str, plotted: bool = True, redact: bool = False) -> Profile:
    """A column's counts and, unless it is text or redacted, its statistics and plots."""
    kind, present = table.type_of(name).kind, int(table.non_null_count(name)[0])
    found: Profile = {
        "name": name,
        "kind": kind,
        "present": present,
        "missing": table.row_count - present,
    }
    if kind not in ORDERED or redact:
        return found
    ordered, units = table.get(SortedSample(name)), table.units(name)
    if len(ordered) < _FEWEST_VALUES:
        return found
    values = numbers_of(ordered, is_sorted=True)
    found["estimated"] = len(ordered) < table.numbers(name).count[0]
    found["statistics"] = _statistics(ordered, values, units)
    detectors = {"3-sigma": ThreeSigma(), "Hampel": Hampel(), "Boxplot": Boxplot()}
    found["flagged"] = shares = {
        label: _share_flagged(detector, ordered, values) for label, detector in detectors.items()
    }
    found["masked"] = shares["Hampel"] > max(_MASKING_FACTOR * shares["3-sigma"], _MASKED_SHARE)
    found["far_from_normal"] = _is_far_from_normal(values)
    if plotted and can_be_plotted(ordered):
        found["plots"] = plot_data(ordered, values)
        if kind == "number" and not units.origin:
            low, *_, high = found["plots"]["edges"]
            found["stem_and_leaf"] = stem_and_leaf(ordered, low, high, present)
    return found


def _share_flagged(detector: FenceDetector, ordered: Floats, values: Numbers) -> float:
    fences = outside(values, detector.fences_or_nan(values))
    is_outside = (ordered < fences.lower.array[0]) | (ordered > fences.upper.array[0])
    return np.count_nonzero(is_outside) / len(ordered)


def _statistics(ordered: Floats, values: Numbers, units: Units) -> dict[str, str]:
    (mean,), (deviation,) = values.moments()
    first, median, third = values.quantiles([0.25, 0.5, 0.75])[:, 0]
    scores = (ordered - mean) / (deviation or 1)
    skewness = float(np.einsum("i,i,i", scores, scores, scores)) / len(ordered)
    galton = (third + first - 2 * median) / (third - first) if third > first else 0
    digits = wording.digits_for(float(first), float(third)) + 1
    return {
        "mean": wording.plain(units.restore(mean), min(digits, 6) if first == third else digits),
        "deviation": wording.plain(units.restore_width(deviation), 3),
        "skewness": wording.number(round(skewness, 2)),
        "median": wording.plain(units.restore(median), digits),
        "mad_scale": wording.plain(units.restore_width(values.robust_scale()[0]), 3),
        "interquartile": wording.plain(units.restore_width(third - first), 3),
        "galton": wording.number(round(galton, 2)),
    }


def _is_far_from_normal(values: Numbers) -> bool:
    """Judged on the middle 90%, since a few outliers are what the tests are for."""
    (count,), middle = values.count, values.quantiles(list(_NORMALITY_LEVELS))[:, 0]
    if count < _FEWEST_FOR_NORMALITY:
        return False
    if middle[0] == middle[-1]:
        return True
    scaled = (middle - middle[0]) / (middle[-1] - middle[0])
    correlation = np.corrcoef(scaled, normal_scores(_NORMALITY_LEVELS))[0, 1]
    return bool(1 - correlation > _CURVATURE + _CURVATURE_BY_CHANCE / count)
