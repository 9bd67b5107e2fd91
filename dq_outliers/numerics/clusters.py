"""Cluster structure, by PAM (k-medoids) and the mean silhouette (Kaufman and Rousseeuw 1990)."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dq_outliers.numerics.arrays import Floats, Ints


class Clustering(NamedTuple):
    silhouette: float
    k: int
    labels: Ints


def best_clustering(rows: Floats, ks: Iterable[int]) -> Clustering:
    """PAM for each k, and the one with the greatest mean silhouette."""
    import kmedoids
    from scipy.spatial.distance import cdist

    distances = cdist(rows, rows)
    found = []
    for k in ks:
        labels = kmedoids.fasterpam(distances, k, init="build", n_cpu=1).labels
        found.append(
            Clustering(
                float(kmedoids.silhouette(distances, labels, n_cpu=1)[0]), k, labels.astype(int)
            )
        )
    return max(found, key=lambda one: one.silhouette)


def explained(rows: Floats, labels: Ints) -> Floats:
    """The share of each column's variance that lies between the clusters."""
    centred = rows - rows.mean(axis=0)
    between = sum(
        centred[labels == one].sum(axis=0) ** 2 / (labels == one).sum() for one in np.unique(labels)
    )
    shares: Floats = between / (centred**2).sum(axis=0)
    return shares


def structure(rows: Floats) -> Floats:
    """How far each standardised column is from featureless: two-peaked, or tied to another."""
    ordered = np.sort(rows, axis=0)
    below = np.arange(1, len(rows))[:, None]
    split = (np.cumsum(ordered, axis=0)[:-1] ** 2 / (below * (len(rows) - below))).max(axis=0)
    related = np.abs(rows.T @ rows / len(rows) * (1 - np.eye(rows.shape[1]))).max(axis=0)
    # The best split of a uniform column explains three quarters of it, and of a normal one less.
    scores: Floats = np.maximum(4 * (split - 0.75), related)
    return scores
