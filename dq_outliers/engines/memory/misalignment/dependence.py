"""Measures how far the evidence for slides is correlated between columns, and along the rows."""

from __future__ import annotations

import numpy as np

from dq_outliers.numerics.arrays import Floats

_MIN_EVIDENCE_NORM, _MIN_EVIDENCE_VARIANCE = 1e-3, 1e-6
"""Floors for divisors. Lower finds dependence in the rounding error of constant evidence."""
_CHANCE_CORRELATION_Z = 2
"""Standard errors taken off each correlation between two pairs' evidence. Lower discounts more."""
_MAX_BATCHES, _MIN_BATCH_ROWS = 30, 5
"""Batches of rows whose means show serial dependence. More are steadier, and see only shorter runs."""
_CHANCE_VARIANCE_RATIO = 2
"""The variance of batch means that is put down to chance, where 1 is expected. Lower discounts more."""


def redundancies(centred: Floats) -> Floats:
    """For each row of a matrix, the sum of its positive correlations with all rows, beyond chance."""
    norms = np.maximum(np.linalg.norm(centred, axis=1), _MIN_EVIDENCE_NORM)
    unit = centred / norms[:, None]
    by_chance = _CHANCE_CORRELATION_Z / np.sqrt(centred.shape[1])
    return np.asarray(np.maximum(unit @ unit.T - by_chance, 0).sum(axis=1))


def excess_batch_variance(centred: Floats) -> float:
    """Serial dependence by the method of batch means: their variance ratio beyond chance, or 0."""
    batches = np.array_split(centred, max(2, min(_MAX_BATCHES, len(centred) // _MIN_BATCH_ROWS)))
    between = np.mean([len(batch) * batch.mean() ** 2 for batch in batches])
    ratio = between / max(np.var(centred), _MIN_EVIDENCE_VARIANCE)
    return float(max(ratio - _CHANCE_VARIANCE_RATIO, 0))
