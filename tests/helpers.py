"""Tables and shorthands that several test files share."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dq_outliers as dq

ROOT = Path(__file__).parent.parent
B = [3, 1, 4, 2, 5, 3, 2, 4]


def flagged(detector, values):
    return np.flatnonzero(detector.detect(values).mask).tolist()


def results(rule, table, **settings):
    run = dq.Suite([rule], **{"max_rows": 10**6, **settings}).validate(pd.DataFrame(table))
    return [result for result in run.results if result.status != "skip"]


def result(rule, table, **settings):
    (only,) = results(rule, table, **settings)
    return only


def about(facts, rel):
    """Equal to facts whose numbers are this close, relatively."""
    return facts and {
        name: pytest.approx(fact, rel=rel) if isinstance(fact, int | float) else fact
        for name, fact in facts.items()
    }


def orders(size=2000, seed=0):
    """A clean table with identifiers, text, dates, counts, skew and related columns."""
    rng = np.random.default_rng(seed)
    km = rng.gamma(6, 40, size).round(1) + 60
    return pd.DataFrame(
        {
            "id": np.arange(size) + seed * size + 1,
            "day": pd.Timestamp("2026-01-01")
            + pd.to_timedelta(seed * 24 + rng.integers(24, size=size), "h"),
            "region": rng.choice(["north", "south", "east", "west"], size),
            "items": rng.poisson(3, size) + 1,
            "amount": rng.lognormal(3.5, 0.6, size).round(2),
            "km": km,
            "minutes": (km * rng.normal(0.8, 0.03, size) + 5).round(),
            "fuel": (km * rng.normal(0.09, 0.006, size)).round(2),
            "kg": rng.normal(70, 6, size).round(1),
        }
    )


def slide(table, rows, first, step, wrap=False):
    """Moves the cells of `rows`, from column `first` on, `step` fields to the right."""
    cells = table.astype(object).to_numpy(copy=True)
    cells[rows, first:] = np.roll(cells[rows, first:], step, axis=1)
    if not wrap:
        cells[rows, slice(first, first + step) if step > 0 else slice(step, None)] = None
    return pd.DataFrame(cells, columns=table.columns)


def python(code, folder, *arguments):
    """Run code in a new process, where nothing has been imported."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def cells(frame):
    """A frame's columns as lists, with None for whatever is missing."""
    return frame.astype(object).where(frame.notna(), None).to_dict("list")
