"""Times every rule, and `suggest`, through one interface on tables of many shapes.

python benchmarks/shapes.py [native|pandera|gx|cli] [part of a shape's name]
"""

import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from tables import SHAPES, rules

import dq_outliers as dq


def to_python(judge):
    def prepare(frame, _):
        def validate(suite):
            return judge(suite, frame).status

        # A first small run of each rule, so that the times leave out imports.
        for rule in rules().values():
            judge(dq.Suite([rule]), frame[["x0", "x1", "g"]].iloc[:200])
        return validate, lambda: dq.suggest(frame)

    return prepare


def through_pandera(suite, frame):
    from dq_outliers import checks

    return checks.judge(suite.to_pandera(), frame)


def through_gx(suite, frame):
    from dq_outliers import expectations

    return expectations.validate(suite.to_gx(), frame)


def on_the_command_line(frame, folder):
    frame.to_parquet(folder / "data.parquet")

    def command(*arguments):
        program = [sys.executable, "-m", "dq_outliers", *arguments]
        return subprocess.run(program, cwd=folder, capture_output=True, check=False).returncode

    def validate(suite):
        suite.to_yaml(folder / "suite.yaml")
        status = command("validate", "data.parquet", "--suite", "suite.yaml", "--no-docs")
        return ["pass", "fail", "error"][status]

    def suggest():
        command("suggest", "data.parquet", "--output", "learned.yaml")
        return dq.Suite.from_yaml(folder / "learned.yaml")

    return validate, suggest


INTERFACES = {
    "native": to_python(dq.Suite.validate),
    "pandera": to_python(through_pandera),
    "gx": to_python(through_gx),
    "cli": on_the_command_line,
}


def timed(call, *arguments):
    start = time.perf_counter()
    answer = call(*arguments)
    if answer == "error":
        sys.exit(f"A rule crashed: {arguments}")
    return time.perf_counter() - start, answer


def main(via="native", wanted=""):
    warnings.simplefilter("ignore")
    print("| Shape | Median rule | Slowest rules | Default suite | `suggest` | Its suite |")
    print("|---" * 6 + "|")
    for shape in filter(lambda name: wanted in name, SHAPES):
        with tempfile.TemporaryDirectory() as folder:
            validate, suggest = INTERFACES[via](SHAPES[shape](), Path(folder))
            times = {name: timed(validate, dq.Suite([rule]))[0] for name, rule in rules().items()}
            default, (learning, suite) = timed(validate, dq.default_suite())[0], timed(suggest)
            judging = timed(validate, suite)[0]
        slowest = [f"{name} {times[name]:.2g}" for name in sorted(times, key=times.get)[:-3:-1]]
        print(
            f"| {shape} | {np.median(list(times.values())):.2g} | {', '.join(slowest)} |"
            f" {default:.2g} | {learning:.2g} | {judging:.2g} |",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
