"""Cluster structure, by PAM (k-medoids) and the mean silhouette (Kaufman and Rousseeuw 1990).

The column score in `structure` is our own heuristic.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dq_outliers.numerics.arrays import Floats, Ints

_UNIFORM_SPLIT = 0.75
"""The share of a uniform column's variance that its best split explains. A normal one's is less."""


class Clustering(NamedTuple):
    """A partition into `k` clusters: its mean silhouette, and the cluster of each row."""

    silhouette: float
    k: int
    labels: Ints


def best_clustering(rows: Floats, ks: Iterable[int]) -> Clustering:
    """Run PAM for each k, and return the clustering with the greatest mean silhouette."""
    import kmedoids
    from scipy.spatial.distance import cdist

    distances = cdist(rows, rows)
    clusterings = []
    for k in ks:
        labels = kmedoids.fasterpam(distances, k, init="build", n_cpu=1).labels
        silhouette = float(kmedoids.silhouette(distances, labels, n_cpu=1)[0])
        clusterings.append(Clustering(silhouette, k, labels.astype(int)))
    return max(clusterings, key=lambda clustering: clustering.silhouette)


def explained_variance(rows: Floats, labels: Ints) -> Floats:
    """For each column, the between-cluster sum of squares as a share of the total."""
    centred = rows - rows.mean(axis=0)
    between = sum(
        centred[labels == label].sum(axis=0) ** 2 / np.count_nonzero(labels == label)
        for label in np.unique(labels)
    )
    explained_variance: Floats = between / (centred**2).sum(axis=0)
    return explained_variance


def structure_scores(rows: Floats) -> Floats:
    """Score each standardised column from 0 to 1 for how likely it is to carry cluster structure.

    The score is the greater of its bimodality and its strongest correlation with another column.
    Bimodality is the variance explained by the best split in two, rescaled so that uniform is 0.
    """
    size, width = rows.shape
    sums_below = np.cumsum(np.sort(rows, axis=0), axis=0)[:-1]
    counts_below = np.arange(1, size)[:, None]
    best_split = (sums_below**2 / (counts_below * (size - counts_below))).max(axis=0)
    bimodality = (best_split - _UNIFORM_SPLIT) / (1 - _UNIFORM_SPLIT)
    correlation = np.abs(rows.T @ rows / size * (1 - np.eye(width))).max(axis=0)
    scores: Floats = np.maximum(bimodality, correlation)
    return scores
