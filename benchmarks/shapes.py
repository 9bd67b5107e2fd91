"""Times every rule, and `suggest`, on tables of many shapes, and lists the slowest.

python benchmarks/shapes.py [native|pandera|gx|cli] [part of a shape's name]
"""

import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import dq_outliers as dq
from dq_outliers.rules.catalog import catalog

RNG = np.random.default_rng(1)
NEEDED = {
    "range": {"lower": 0},
    "inconsistent_groups": {"by": "g"},
    "irrelevant_columns": {"columns": ["x0", "x1"], "target": "g"},
    "key_mismatch": {"key": "g"},
}


def numbers(rows, columns):
    frame = pd.DataFrame({f"x{at}": RNG.gamma(3 + at, 2, rows) for at in range(columns)})
    return frame.assign(g=RNG.integers(20, size=rows))


def with_text(rows):
    words = pd.Series(RNG.integers(rows, size=rows)).astype(str)
    return numbers(rows, 2).assign(**{f"t{at}": "word " + words.str[: at + 1] for at in range(8)})


def changed(frame, change):
    return frame.assign(**{name: change(frame[name]) for name in frame if name != "g"})


SHAPES = {
    "100 x 10": lambda: numbers(100, 10),
    "100k x 20": lambda: numbers(100_000, 20),
    "1M x 20": lambda: numbers(1_000_000, 20),
    "1M x 3": lambda: numbers(1_000_000, 3),
    "10M x 3": lambda: numbers(10_000_000, 3),
    "2,000 columns": lambda: numbers(3000, 2000),
    "text": lambda: with_text(1_000_000),
    "Arrow": lambda: numbers(1_000_000, 5).convert_dtypes(dtype_backend="pyarrow"),
    "20% nulls": lambda: changed(numbers(1_000_000, 5), lambda x: x.mask(RNG.random(len(x)) < 0.2)),
    "30% outliers": lambda: changed(
        numbers(1_000_000, 5), lambda x: x.mask(RNG.random(len(x)) < 0.3, x**6)
    ),
    "sorted": lambda: changed(numbers(1_000_000, 5), np.sort),
    "ties": lambda: changed(numbers(1_000_000, 5), lambda x: x // 10),
}


def runner(via, frame, folder):
    if via == "pandera":
        from dq_outliers import checks

        return lambda suite: checks.judge(suite.to_pandera(), frame)
    if via == "gx":
        from dq_outliers import expectations

        return lambda suite: expectations.validate(suite.to_gx(), frame)
    if via == "native":
        return lambda suite: suite.validate(frame)
    frame.to_parquet(folder / "data.parquet")

    def command(suite):
        suite.to_yaml(folder / "suite.yaml")
        arguments = ["validate", "data.parquet", "--suite", "suite.yaml", "--no-docs"]
        return subprocess.run(
            [sys.executable, "-m", "dq_outliers", *arguments],
            cwd=folder,
            capture_output=True,
            check=False,
        )

    return command


def timed(call, *arguments):
    start = time.perf_counter()
    answer = call(*arguments)
    return time.perf_counter() - start, answer


def main(via="native", wanted=""):
    warnings.simplefilter("ignore")
    rules = [
        rule(**NEEDED.get(name, {}))
        for name, rule in catalog().items()
        if name in NEEDED or not any(field.is_required() for field in rule.model_fields.values())
    ]
    print(
        "| Shape | Median rule | Slowest rules | `suggest` | Its suite | Default suite's memory |"
    )
    print("|---" * 6 + "|")
    for shape, make in SHAPES.items():
        if wanted not in shape:
            continue
        frame = make()
        with tempfile.TemporaryDirectory() as folder:
            run = runner(via, frame, Path(folder))
            run(dq.Suite([dq.Grubbs(columns=["x0"])]))
            times = {rule.name: timed(run, dq.Suite([rule]))[0] for rule in rules}
            learning, suite = timed(dq.suggest, frame)
            judging = timed(run, suite)[0]
        tracemalloc.start()
        dq.default_suite().validate(frame)
        memory = tracemalloc.get_traced_memory()[1] / frame.memory_usage(deep=True).sum()
        tracemalloc.stop()
        slowest = ", ".join(
            f"{name} {times[name]:.2g} s" for name in sorted(times, key=times.get)[:-4:-1]
        )
        print(
            f"| {shape} | {np.median(list(times.values())):.2g} s | {slowest} | {learning:.2g}"
            f" s | {judging:.2g} s | {memory:.1f} tables |",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
