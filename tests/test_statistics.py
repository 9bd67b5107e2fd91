"""Each backend's statistics and predicates equal what pandas finds by hand."""

import numpy as np
import pandas as pd
import pytest

from dq_outliers.engines.expressions import FrozenArray
from dq_outliers.engines.opening import open_table
from dq_outliers.engines.predicates import AnyOf, InRange, IsIn, OutsideFences
from dq_outliers.engines.statistics import DifferingCount, FractionalCount, TopValues
from tests.engines import everywhere


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    x = rng.integers(-20, 21, 900) / 2
    return pd.DataFrame(
        {
            "x": np.where(rng.random(900) < 0.1, np.nan, x),
            "y": np.where(rng.random(900) < 0.1, np.nan, x + (rng.random(900) < 0.2)),
            "shop": rng.choice(np.array(["a", "b", "it's", None]), 900, p=[0.5, 0.3, 0.1, 0.1]),
            "till": rng.integers(3, size=900),
        }
    )


def ask(data, question):
    table = open_table(data)
    with table.snapshot():
        return table.run([lambda: question(table)])[0]


def fences(lower, upper):
    return OutsideFences(
        "x", FrozenArray(np.array(lower, float)), FrozenArray(np.array(upper, float))
    )


def segments(rows):
    counts = rows.groupby(["shop", "till"], dropna=False).size()
    return {(None if pd.isna(shop) else shop, till): n for (shop, till), n in counts.items()}


@everywhere
def test_flagged_rows_are_counted_by_segment(load, frame):
    x = frame["x"]
    cases = [
        (fences([-5], [5]), (x < -5) | (x > 5)),
        (fences([np.nan], [9]), x > 9),
        (fences([-99], [99]), x > 99),
        (IsIn("x", (None, 3.0)), x.isna() | (x == 3)),
        (InRange("x", 2, 4), x.between(2, 4)),
        (AnyOf((fences([-9], [9]), IsIn("y", (None,)))), (x.abs() > 9) | frame["y"].isna()),
    ]

    def count(table):
        flags = [table.flag(predicate) for predicate, _ in cases]
        return [(one.count, one.count_by(["shop", "till"])) for one in flags]

    assert ask(load(frame), count) == [(mask.sum(), segments(frame[mask])) for _, mask in cases]


@everywhere
def test_rows_outside_the_fences_of_their_group_are_counted_by_another_column(load, frame):
    def count(table):
        rows = table.view((InRange("y", 0),), by=("till",))
        upper = [3 * int(rows.groups.key(group)[0]) for group in range(3)]
        return rows.flag(fences([np.nan] * 3, upper)).count_by(["shop", "till"])

    flagged = frame[(frame["y"] >= 0) & (frame["x"] > 3 * frame["till"])]
    assert ask(load(frame), count) == segments(flagged)


@everywhere
def test_counts_and_order_statistics(load, frame):
    x, y = frame["x"], frame["y"]
    ordered, bounds = np.sort(x.dropna()), [-10, -0.5, 0, 10, 11]

    def find(table):
        numbers = table.numbers("x")
        return {
            "below": numbers.count_below(np.array(bounds, float)[:, None])[:, 0].tolist(),
            "ranked": numbers.order_statistics(np.arange(0, 700, 50)[:, None])[:, 0].tolist(),
            "fractions": table.get(FractionalCount("x")).item(),
            "differing": table.get(DifferingCount("x", "y")).item(),
            "top": table.get(TopValues("shop", 2))[0],
        }

    assert ask(load(frame), find) == {
        "below": [(x < bound).sum() for bound in bounds],
        "ranked": ordered[:700:50].tolist(),
        "fractions": (x % 1 > 0).sum(),
        "differing": (x.fillna(99) != y.fillna(99)).sum(),
        "top": list(frame["shop"].value_counts().head(2).items()),
    }
