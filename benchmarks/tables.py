"""Tables of many shapes, and a suite for each rule that can judge them."""

import numpy as np
import pandas as pd

import dq_outliers as dq
from dq_outliers.rules.catalog import catalog

_KNOTS = [1.1, 2.2, 3.5, 5.3, 7.8, 10.6, 15]
_NEEDED = {
    "column_types": {"types": {"x0": "number"}, "allow_new": True},
    "frozen_fences": {"fences": [{"column": "x0", "lower": 0, "upper": 50}]},
    "inconsistent_groups": {"by": "g"},
    "irrelevant_columns": {"columns": ["x0", "x1"], "target": "g"},
    "key_mismatch": {"key": "g"},
    "range": {"lower": 0},
    "usual_levels": {"quantiles": [0, 0.9, 1.6, 2.2, 3.5, 5.3, 7.8, 10.6, 12.6, 16.8, 50]},
    "usual_relation": {"columns": ["x0", "x1"], "quantiles": [_KNOTS, _KNOTS]},
}


def rules():
    """Every rule, and the options that take another path through one."""
    return {name: rule(**_NEEDED.get(name, {})) for name, rule in catalog().items()} | {
        "adjusted boxplot": dq.Boxplot(variant="adjusted"),
        "hampel by group": dq.Hampel(by="g"),
        "outliers by group": dq.Outliers(by="g"),
    }


def numbers(rows, columns=5):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({f"x{at}": rng.gamma(3 + at, 2, rows) for at in range(columns)})
    return frame.assign(g=rng.integers(20, size=rows))


def with_text(rows):
    words = pd.Series(np.random.default_rng(2).integers(rows, size=rows)).astype(str)
    return numbers(rows, 2).assign(**{f"t{at}": "word " + words.str[: at + 1] for at in range(8)})


def changed(change):
    def make(rows):
        frame, rng = numbers(rows), np.random.default_rng(3)
        return frame.assign(**{n: change(frame[n], rng.random(rows)) for n in frame if n != "g"})

    return make


def related(rows):
    frame = numbers(rows)
    return frame.assign(**{f"x{at}": frame[f"x{at}"] + 3 * frame["x0"] for at in range(1, 5)})


def dated(rows):
    frame = numbers(rows)
    moments = pd.Timestamp("2026") + pd.to_timedelta((frame["x4"] * 1e6).round(), "s")
    return frame.assign(x2=frame["x2"].round().astype("Int64"), x4=moments)


KINDS = {
    "plain": numbers,
    "text": with_text,
    "Arrow": lambda rows: numbers(rows).convert_dtypes(dtype_backend="pyarrow"),
    "dates": dated,
    "20% nulls": changed(lambda x, chance: x.mask(chance < 0.2)),
    "30% outliers": changed(lambda x, chance: x.mask(chance < 0.3, x**6)),
    "sorted": changed(lambda x, _: np.sort(x)),
    "ties": changed(lambda x, _: x // 10),
    "related": related,
}
"""Each makes a table of any length."""

SHAPES = {
    "100 x 10": lambda: numbers(100, 10),
    "1M x 20": lambda: numbers(1_000_000, 20),
    "10M x 5": lambda: numbers(10_000_000),
    "2,000 columns": lambda: numbers(3000, 2000),
    **{f"1M, {kind}": lambda make=make: make(1_000_000) for kind, make in list(KINDS.items())[1:]},
}
