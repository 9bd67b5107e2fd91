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

_FEWEST_ROWS = 20
_UNEXPLAINED = 0.15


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
        default=500, ge=_FEWEST_ROWS, le=5000, description="How many rows to cluster."
    )

    def judge(self, table: Table, names: list[str]) -> Finding:
        sample = table.sample(names).at_most(self.sample_size)
        values = sample.matrix(names)
        values[np.isinf(values)] = np.nan
        usable = np.fmax.reduce(values) > np.fmin.reduce(values)
        ks = [self.k] if self.k else range(2, 9)
        if usable.sum() < 2 or len(values) < max(_FEWEST_ROWS, 2 * max(ks)):
            raise TooFew("Too few rows, or too few columns that vary, to look for clusters.")
        left_out = [name for name, ok in zip(names, usable, strict=True) if not ok]
        notes = sample_notes(sample, table)
        if left_out:
            notes.append(f"Left out, not varying: {wording.names(left_out)}.")
        names, values = [name for name in names if name not in left_out], values[:, usable]
        values = values / np.nanmax(np.abs(values), axis=0)
        values = np.nan_to_num((values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0))
        before = best_clustering(values, ks)
        after, kept = _clearest(values, list(ks), before)
        evidence = {
            "silhouette": before.silhouette,
            "silhouette_without": after.silhouette,
            "k": after.k,
        }
        if after.silhouette - before.silhouette < max(self.min_gain, 1e-9):
            message = (
                f"No column blurs a cluster structure (mean silhouette {before.silhouette:.2f})."
            )
            return Finding("clean", names, message, len(values), evidence=evidence, notes=notes)
        noise = [name for at, name in enumerate(names) if at not in kept]
        message = (
            f"{wording.names(noise, 8)} {wording.agreeing(len(noise), 'blurs', 'blur')}"
            f" {after.k} clusters: the mean"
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


def _clearest(values: Floats, ks: list[int], start: Clustering) -> tuple[Clustering, Ints]:
    """The best clustering on the columns that bear it out, if it beats those columns shuffled."""
    scores = structure_scores(values)
    promising = top_positions(scores, max(1, int((scores > 0.5 * scores.max()).sum())))
    best = start, np.arange(values.shape[1])
    for found in (start, best_clustering(values[:, promising], ks)):
        kept = np.flatnonzero(
            (explained_variance(values, found.labels) > _UNEXPLAINED) | (scores > 0.4)
        )
        if not 0 < len(kept) < values.shape[1]:
            continue
        found = best_clustering(values[:, kept], ks)
        # Any cloud splits somehow, and the better the fewer its columns. So compare with a plain
        # one.
        rng = np.random.default_rng(0)
        widths = np.linalg.svd(values[:, kept], compute_uv=False)
        plain = best_clustering(rng.uniform(size=(len(values), len(widths))) * widths, [found.k])
        if found.silhouette > max(plain.silhouette + 0.1, best[0].silhouette):
            best = found, kept
    return best
