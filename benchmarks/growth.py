"""How time grows with ten times the rows, and how much memory each rule and suite adds.

python benchmarks/growth.py [time|memory] [part of a kind's name]
"""

import sys
import timeit
import tracemalloc
import warnings
from functools import partial

import pyarrow as pa
from tables import KINDS, rules

import dq_outliers as dq
from dq_outliers.rules.base import ColumnRule

ROWS = 1_000_000
_pools = [pa.default_memory_pool()]  # buffers outlive a call, and so must their pool


def suites(frame):
    """The two whole suites."""
    return {"default suite": dq.default_suite(), "learned suite": dq.suggest(frame)}


def worst(figures, most=2):
    ranked = sorted(figures, key=figures.get, reverse=True)[:most]
    return ", ".join(f"{name} {figures[name]:.2f}".rstrip("0").rstrip(".") for name in ranked)


def seconds(frame, repeats):
    every = {name: dq.Suite([rule]) for name, rule in rules().items()} | suites(frame)
    calls = {name: partial(suite.validate, frame) for name, suite in every.items()}
    calls["suggest"] = partial(dq.suggest, frame)
    return {
        name: min(
            timeit.repeat(call, "gc.enable()", number=1, repeat=repeats, globals=vars(timeit))
        )
        for name, call in calls.items()
    }


def time_row(make):
    short, medium, long = (
        seconds(make(ROWS // 10), 3),
        seconds(make(ROWS), 3),
        seconds(make(10 * ROWS), 2),
    )
    return [
        worst({name: after[name] / before[name] for name in before}, 4)
        for before, after in ((short, medium), (medium, long))
    ]


def peak(suite, frame):
    """The bytes that numpy, Python and Arrow add at their peaks."""
    suite.validate(frame.iloc[:1000])
    _pools.append(pa.proxy_memory_pool(_pools[0]))
    pa.set_memory_pool(_pools[-1])
    tracemalloc.start()
    suite.validate(frame)
    traced = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return traced + _pools[-1].max_memory()


def memory_row(make):
    frame = make(ROWS)
    size = frame.memory_usage(deep=True).sum()
    on_a_column = {
        name: peak(dq.Suite([rule.model_copy(update={"columns": ["x0"]})]), frame) / (8 * ROWS)
        for name, rule in rules().items()
        if isinstance(rule, ColumnRule)
    }
    on_the_table = {name: peak(dq.Suite([rule]), frame) / size for name, rule in rules().items()}
    whole = [f"{peak(suite, frame) / size:.2f}" for suite in suites(frame).values()]
    return [worst(on_a_column), worst(on_the_table), *whole]


TABLES = {
    "time": (time_row, ["100k to 1M rows", "1M to 10M rows"]),
    "memory": (
        memory_row,
        ["One column, in columns", "One rule, in tables", "Default suite", "Learned suite"],
    ),
}


def main(figure="memory", wanted=""):
    warnings.simplefilter("ignore")
    row, headings = TABLES[figure]
    print("|", " | ".join(["Table", *headings]), "|")
    print("|---" * (len(headings) + 1) + "|")
    for kind in filter(lambda name: wanted in name, KINDS):
        print("|", " | ".join([kind, *row(KINDS[kind])]), "|", flush=True)
    pa.set_memory_pool(_pools[0])


if __name__ == "__main__":
    main(*sys.argv[1:])
