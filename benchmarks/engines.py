"""Large tables on real engines.

python -m benchmarks.engines duckdb | csv | postgresql [rows] | spark
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import dq_outliers as dq
from benchmarks.jobs import FLIGHTS
from tests.engines import postgresql_server, spark_session

SUITE = dq.Suite(
    [
        dq.Hampel(max_fraction=0.01),
        dq.Boxplot(max_fraction=0.01),
        dq.ThreeSigma(max_fraction=0.01),
        dq.ConstantColumns(),
        dq.DuplicateColumns(),
        dq.MissingColumns(),
    ],
    "large",
)
NAMES = [f"x{at}" for at in range(10)]


def write(path, rows, columns):
    rng, schema = np.random.default_rng(0), pa.schema(dict.fromkeys(NAMES[:columns], pa.float64()))
    with pq.ParquetWriter(path, schema, use_dictionary=False, compression="none") as writer:
        for _ in range(rows // 250_000):
            writer.write_table(pa.table(list(rng.normal(size=(columns, 250_000))), schema=schema))
    return str(path)


def timed(call):
    start = time.perf_counter()
    answer = call()
    return time.perf_counter() - start, answer


def command_line(folder, label, *arguments):
    command = [sys.executable, "-m", "dq_outliers", "validate", *arguments]
    seconds, _ = timed(lambda: subprocess.run(command, cwd=folder, check=True))
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
    print(f"{label}: {seconds:.0f} s, {peak:.2f} GB at the peak")


def duckdb(folder):
    SUITE.to_yaml(folder / "suite.yaml")
    path = write(folder / "a.parquet", 100_000_000, 5)
    command_line(folder, "100M x 5", path, "--suite", "suite.yaml")


def csv(folder):
    """The flights that `make bench` saves, repeated until the file has 2 GB, under the default suite."""
    flights = pyarrow.csv.read_csv(FLIGHTS)
    with (folder / "a.csv").open("wb") as file:
        while file.tell() < 2**31:
            pyarrow.csv.write_csv(
                flights, file, pyarrow.csv.WriteOptions(include_header=not file.tell())
            )
    command_line(folder, "2 GB of CSV", "a.csv")


def gx_context():
    import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    return context


def beside_gx(data, batch):
    """Ten boxplot rules. Each side runs twice, and the faster run counts."""
    import great_expectations as gx

    ours = dq.Suite([dq.Boxplot(columns=[name], max_fraction=0.01) for name in NAMES])
    theirs = gx.ExpectationSuite(
        "boxplots",
        [
            gx.expectations.ExpectColumnValuesToNotBeOutliers(column=name, mostly=0.99)
            for name in NAMES
        ],
    )
    mine, counts = min(
        timed(lambda: sorted(one.flagged for one in ours.validate(data).results)) for _ in range(2)
    )
    other, expected = min(
        timed(
            lambda: sorted(one.result["unexpected_count"] for one in batch.validate(theirs).results)
        )
        for _ in range(2)
    )
    print(
        f"ours {mine:.1f} s, GX {other:.1f} s, {other / mine:.1f}x; counts"
        f" {'agree' if counts == expected else (counts, expected)}"
    )


def postgresql(folder, rows=1_000_000):
    import psycopg

    with postgresql_server() as url:
        with psycopg.connect(url.replace("+psycopg", ""), autocommit=True) as connection:
            columns = ", ".join(
                f"sqrt(-2 * ln(1 - random())) * cos(2 * pi() * random()) as {name}"
                for name in NAMES
            )
            connection.execute(
                f"select setseed(0); create table t as select {columns} from"
                f" generate_series(1, {int(rows)})"
            )
            connection.execute("vacuum analyze t")
        asset = (
            gx_context()
            .data_sources.add_postgres("db", connection_string=url)
            .add_table_asset("t", table_name="t")
        )
        beside_gx(dq.SqlTable(url, "t"), asset.add_batch_definition_whole_table("all").get_batch())


def spark(folder):
    from dq_outliers.engines.pushdown.frames import FrameSource

    with spark_session(**{"spark.driver.memory": "4g"}) as session:
        frame = session.read.parquet(write(folder / "b.parquet", 1_000_000, 10))
        asset = gx_context().data_sources.add_spark("spark").add_dataframe_asset("t")
        beside_gx(
            frame, asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})
        )
        sizes, collect = [], FrameSource.collect
        FrameSource.collect = lambda *arguments: (
            sizes.append(len(found := collect(*arguments))) or found
        )
        frame = session.read.parquet(write(folder / "a.parquet", 20_000_000, 5))
        seconds, run = timed(lambda: SUITE.validate(frame))
        print(
            f"20M x 5: {run.status} in {seconds:.0f} s; {len(sizes)} queries brought"
            f" {sum(sizes):,} rows to the driver"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"duckdb": duckdb, "csv": csv, "postgresql": postgresql, "spark": spark}[sys.argv[1]](
            Path(scratch), *sys.argv[2:]
        )
