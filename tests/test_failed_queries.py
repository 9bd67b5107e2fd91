"""A column that the engine cannot compute costs only its own results."""

import numpy as np
import pandas as pd
import pytest

import dq_outliers as dq
from tests.engines import as_arrow, needs
from tests.helpers import B

SPIKE = [*map(float, B * 5), 90.0]
GOOD = {"spike": SPIKE, "calm": [*SPIKE[:-1], 3.0], "dip": np.negative(SPIKE)}


def cast_in_duckdb(table):
    relation = needs("duckdb").connect().from_arrow(table)
    return relation.project("* replace (cast(broken as double) as broken)")


def cast_in_polars(table):
    polars = needs("polars")
    lazy = polars.from_arrow(table).lazy()
    if polars.__version__.startswith("1."):
        pytest.skip("Polars 1 computes every column even to count the rows")
    return lazy.with_columns(polars.col("broken").cast(polars.Float64, strict=True))


@pytest.mark.parametrize("cast", [cast_in_duckdb, cast_in_polars], ids=["duckdb", "polars"])
@pytest.mark.parametrize("place", [0, 2, 3], ids=["first", "between", "last"])
def test_the_other_columns_keep_their_verdicts_when_a_cast_fails(cast, place):
    frame = pd.DataFrame(GOOD)
    frame.insert(place, "broken", [*map(str, B * 5), "heavy"])
    run = dq.Suite([dq.Hampel(columns=list(frame))]).validate(cast(as_arrow(frame)))
    found = {one.columns[0]: one for one in run.results}
    broken = found.pop("broken")
    assert {name: (one.status, one.evaluated, one.flagged) for name, one in found.items()} == {
        "spike": ("fail", 41, 1),
        "calm": ("pass", 41, 0),
        "dip": ("fail", 41, 1),
    }
    assert (broken.status, run.status) == ("error", "error")
    assert "could not answer" in broken.message
