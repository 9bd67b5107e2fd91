"""Judges rows one by one, under a mixture of "not slid" and each slide."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dq_outliers.numerics.arrays import Floats, Ints

NO_SLIDE = -1

_CONTENDER_MARGIN = 5
"""A slide enters the mixture if it is within this of the best in some row. Higher is slower."""
_INITIAL_SLID_SHARE = 0.01
"""Where EM starts. Far from the truth, it needs more iterations."""
_EM_ITERATIONS = 20
"""More converge further, and take longer."""
_MIN_PRIOR = 1e-12
"""Keeps a slide's weight from reaching 0, where it would stay. Higher favours unseen slides."""
_MIN_POSTERIOR_ODDS = 2
"""The odds at which a row is called slid. Higher gives precision, and lower recall."""
_ROW_PENALTY = 1
"""Taken off each row's gain in log-likelihood, for the weight fitted to it. Higher needs more rows."""


class Assignment(NamedTuple):
    """For each of some rows, the position of its slide in a list (or `NO_SLIDE`), and its evidence."""

    slide_index: Ints
    score: Floats


def fit_mixture(scores: Floats, table_rows: int) -> tuple[Assignment, Floats]:
    """Fit each slide's share of the table's rows by EM, and classify the suspects.

    `scores` has a row of log-likelihood ratios for each slide, and a column for each suspect.
    Beside the assignment comes each suspect's gain in log-likelihood under its likeliest slide.
    """
    best_scores = scores.max(axis=0)
    is_contender = scores > np.maximum(best_scores - _CONTENDER_MARGIN, 0)
    contenders = np.flatnonzero(is_contender.any(axis=1))
    shift = np.maximum(best_scores, 0).astype(float)  # so that no exponential overflows
    if_slid, if_sound = np.exp(scores[contenders] - shift), np.exp(-shift)
    prior = np.full(len(contenders), _INITIAL_SLID_SHARE / len(contenders))
    for _ in range(_EM_ITERATIONS):
        expected_rows = prior * (if_slid @ (1 / (prior @ if_slid + if_sound)))
        prior = expected_rows / table_rows + _MIN_PRIOR
    best = (if_slid * prior[:, None]).argmax(axis=0)
    score = scores[contenders[best], np.arange(len(best))]
    gains = np.logaddexp(0, np.log(prior[best]) + score) - _ROW_PENALTY
    is_slid = prior @ if_slid > _MIN_POSTERIOR_ODDS * if_sound
    return Assignment(np.where(is_slid, contenders[best], NO_SLIDE), score), gains
