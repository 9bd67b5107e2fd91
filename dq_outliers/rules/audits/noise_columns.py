"""The audit for columns that hide a cluster structure.

PAM and the silhouette are from Kaufman and Rousseeuw (1990). The choice of columns is our own.
"""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from dq_outliers import wording
from dq_outliers.engines.table import Table
from dq_outliers.errors import TooFew
from dq_outliers.numerics.arrays import Floats, Ints, top_positions
from dq_outliers.numerics.clusters import (
    Clustering,
    best_clustering,
    explained_variance,
    structure_scores,
)
from dq_outliers.rules import charts
from dq_outliers.rules.base import TableRule, sample_notes
from dq_outliers.rules.finding import Finding
from dq_outliers.rules.options import Share

_MIN_ROWS = 20
"""Lower finds clusters by chance; higher leaves more tables unjudged."""
_MIN_ROWS_PER_CLUSTER = 2
"""Rows needed for each cluster tried, with the same trade-off."""
_DEFAULT_CLUSTER_COUNTS = range(2, 9)
"""The numbers of clusters tried. More find a finer structure, and take longer."""
_ROUNDING_GAIN = 1e-9
"""A smaller rise in the silhouette is rounding error, even if `min_gain` is zero."""
_MIN_RELATIVE_STRUCTURE = 0.5
"""A second search starts from the columns with over this share of the best structure score.

Lower lets noise into that start; higher leaves out columns that carry the clusters.
"""
_MIN_EXPLAINED_VARIANCE, _MIN_STRUCTURE_SCORE = 0.15, 0.4
"""A column is kept if the clusters explain more of its variance, or its structure score is higher.

Raising either calls more useful columns noise; lowering them keeps more noise.
"""
_MIN_GAIN_OVER_UNIFORM = 0.1
"""How far the silhouette must beat that of uniform data.

Lower finds clusters where there are none; higher misses those that overlap.
"""
_MAX_COLUMNS_IN_MESSAGE = 8
"""More tell more, and make the message longer."""


class _Selection(NamedTuple):
    """Some columns, by position, and the best clustering on them."""

    columns: Ints
    clustering: Clustering


class NoiseColumns(TableRule):
    """Finds columns that blur the cluster structure of the others.

    It clusters a seeded sample of the standardised columns by PAM. A column is noise if it hardly
    differs between the clearest clusters, and the mean silhouette rises without it.

    >>> rng = np.random.default_rng(0)
    >>> table = pd.DataFrame(rng.normal(size=(200, 3)), columns=["a", "b", "c"])
    >>> table.loc[100:, ["a", "b"]] += 10
    >>> Suite([NoiseColumns()]).validate(table).results[0].columns
    ['c']
    """

    accepts = frozenset({"number"})
    execution = "sample"
    fewest_columns = 2

    k: int | None = Field(
        default=None, ge=2, le=50, description="How many clusters. Default: the best of 2 to 8."
    )
    min_gain: Share = Field(
        default=0.05, description="How far the silhouette must rise without the noise."
    )
    sample_size: int = Field(
        default=500, ge=_MIN_ROWS, le=5000, description="How many rows to cluster."
    )

    def judge(self, table: Table, names: list[str]) -> Finding:
        """Compare the best clustering on all columns with the best on those that carry clusters."""
        sample = table.sample(names).at_most(self.sample_size)
        values = sample.matrix(names)
        values[np.isinf(values)] = np.nan
        varies = np.fmax.reduce(values) > np.fmin.reduce(values)
        cluster_counts = [self.k] if self.k else list(_DEFAULT_CLUSTER_COUNTS)
        min_rows = max(_MIN_ROWS, _MIN_ROWS_PER_CLUSTER * max(cluster_counts))
        if np.count_nonzero(varies) < self.fewest_columns or len(values) < min_rows:
            raise TooFew("Too few rows, or too few columns that vary, to look for clusters.")
        constant = [names[at] for at in np.flatnonzero(~varies)]
        notes = sample_notes(sample, table)
        if constant:
            notes.append(f"Left out, not varying: {wording.names(constant)}.")
        names = [name for name in names if name not in constant]
        values = _standardised(values[:, varies])
        before = best_clustering(values, cluster_counts)
        kept, after = _select_columns(values, cluster_counts, before)
        evidence = {
            "silhouette": before.silhouette,
            "silhouette_without": after.silhouette,
            "k": after.k,
        }
        if after.silhouette - before.silhouette < max(self.min_gain, _ROUNDING_GAIN):
            message = (
                f"No column blurs a cluster structure (mean silhouette {before.silhouette:.2f})."
            )
            return Finding("clean", names, message, len(values), evidence=evidence, notes=notes)
        noise = [name for at, name in enumerate(names) if at not in kept]
        message = (
            f"{wording.names(noise, _MAX_COLUMNS_IN_MESSAGE)}"
            f" {wording.agreeing(len(noise), 'blurs', 'blur')} {after.k} clusters: the mean"
            f" silhouette rises from {before.silhouette:.2f} to {after.silhouette:.2f} in the"
            " other columns."
        )
        heights = {"all columns": before.silhouette, "without the noise": after.silhouette}
        return Finding(
            "breach",
            noise,
            message,
            len(values),
            evidence=evidence,
            notes=notes,
            chart=charts.Bars(heights, "mean silhouette"),
        )


def _standardised(values: Floats) -> Floats:
    """Each column as z-scores, with missing values at the mean."""
    values = values / np.nanmax(np.abs(values), axis=0)  # so that no square overflows
    z_scores: Floats = (values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0)
    return np.nan_to_num(z_scores)


def _select_columns(values: Floats, cluster_counts: list[int], on_all: Clustering) -> _Selection:
    """The columns that cluster best, or all of them if no subset is convincingly better."""
    width, scores = values.shape[1], structure_scores(values)
    # Noise can mislead the clustering on all columns, so the likeliest ones give a second start.
    promising_count = int(np.count_nonzero(scores > _MIN_RELATIVE_STRUCTURE * scores.max()))
    promising = top_positions(scores, max(1, promising_count))
    best = _Selection(np.arange(width), on_all)
    for start in (on_all, best_clustering(values[:, promising], cluster_counts)):
        is_explained = explained_variance(values, start.labels) > _MIN_EXPLAINED_VARIANCE
        kept = np.flatnonzero(is_explained | (scores > _MIN_STRUCTURE_SCORE))
        if len(kept) in (0, width):
            continue
        clustering = best_clustering(values[:, kept], cluster_counts)
        by_chance = _uniform_silhouette(values[:, kept], clustering.k)
        to_beat = max(by_chance + _MIN_GAIN_OVER_UNIFORM, best.clustering.silhouette)
        if clustering.silhouette > to_beat:
            best = _Selection(kept, clustering)
    return best


def _uniform_silhouette(values: Floats, k: int) -> float:
    """The silhouette of uniform data with the same proportions along its principal axes.

    Any data splits somehow, and the better the fewer its columns, so this is the null reference.
    """
    widths = np.linalg.svd(values, compute_uv=False)
    uniform = np.random.default_rng(0).uniform(size=(len(values), len(widths))) * widths
    return best_clustering(uniform, [k]).silhouette
