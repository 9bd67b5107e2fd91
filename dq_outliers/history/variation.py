"""How much good batches differ among themselves, and which differs most."""

from __future__ import annotations

import numpy as np

from dq_outliers.numerics.arrays import Floats, Ints

_UNSEEN_VARIATION = 1.5
"""Batches to come differ more than those seen, so the variance between them is multiplied by this.
A higher factor means fewer false alarms, and more small shifts missed."""
_CONFIDENCE, _MOST_INFLATION = 0.995, 12
"""A few batches say little of their variance. It is inflated as Student's t is over the normal at
this level, by at most this factor, without which two or three batches would allow anything."""
_LEAST_SAMPLE_SIZE = 0.5
_LEAST_SPREAD = 0.02
"""Added to the spread of the arcsine of a share, so that one which never varies does not make a
single row the oddest thing in the history."""


def effective_sample_size(counts: Ints, sizes: Ints) -> float:
    """How many independent rows a pooled share is worth, given how it varied between batches."""
    batches, rows = len(sizes), float(sizes.sum())
    if batches < 2 or not 0 < counts.sum() < rows:
        return rows
    from scipy.special import ndtri, stdtrit

    share = counts.sum() / rows
    overdispersion = np.var(counts / sizes, ddof=1) / (share * (1 - share)) - np.mean(1 / sizes)
    inflation = min((stdtrit(batches - 1, _CONFIDENCE) / ndtri(_CONFIDENCE)) ** 2, _MOST_INFLATION)
    between = max(overdispersion, 0) * inflation * (1 + 1 / batches) * _UNSEEN_VARIATION
    return float(max(1 / (1 / rows + between), _LEAST_SAMPLE_SIZE))


def oddest_row(shares: Floats) -> int:
    """Of one row of shares for each batch, the row that is furthest from the others."""
    angles = np.arcsin(np.sqrt(shares))  # on which scale all shares vary alike
    apart = np.abs(angles - np.median(angles, axis=0))
    return int((apart / (np.median(apart, axis=0) + _LEAST_SPREAD)).max(axis=1).argmax())
