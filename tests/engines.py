"""Real engines, and a frame loaded into each."""

import glob
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
import pytest

import dq_outliers as dq
from tests.helpers import about

REMOTE = ["lazy", "duckdb", "sqlite", "postgresql", "spark"]
remote = pytest.mark.parametrize("load", REMOTE, indirect=True)
everywhere = pytest.mark.parametrize("load", ["arrow", "polars", "file", *REMOTE], indirect=True)
_numbers = itertools.count()


def lacking(what):
    """CI lists what must be there in DQ_REQUIRE, so that nothing is skipped unseen."""
    if what in os.environ.get("DQ_REQUIRE", "").split():
        pytest.fail(f"{what} is required but not installed")
    pytest.skip(f"{what} is not installed", allow_module_level=True)


def needs(module):
    try:
        return __import__(module)
    except ImportError:
        lacking(module)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def mariadb_server():
    """A server on loopback, and the URL of an empty database in it."""
    import pymysql

    server = shutil.which("mariadbd", path=os.pathsep.join(["/usr/sbin", os.environ["PATH"]]))
    if not server:
        lacking("mariadb")
    with tempfile.TemporaryDirectory() as folder:
        port = free_port()
        own = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=8M"]
        own += ["--user=root"] if os.geteuid() == 0 else []
        subprocess.run(["mariadb-install-db", *own], check=True, capture_output=True)
        listening = [f"--port={port}", "--bind-address=127.0.0.1", f"--socket={folder}/socket"]
        files = [f"--log-error={folder}/log", f"--pid-file={folder}/pid", "--skip-grant-tables"]
        with subprocess.Popen(
            [server, *own, *listening, *files], stderr=subprocess.DEVNULL
        ) as process:
            try:
                for _ in range(600):
                    with suppress(pymysql.OperationalError):
                        with pymysql.connect(host="127.0.0.1", port=port) as connection:
                            connection.cursor().execute("create database dq charset utf8mb4")
                        break
                    time.sleep(0.1)
                yield f"mysql+pymysql://tester@127.0.0.1:{port}/dq"
            finally:
                process.kill()


@contextmanager
def postgresql_server():
    """A server on loopback, and its URL."""
    folders = sorted(glob.glob("/usr/lib/postgresql/*/bin"))  # noqa: PTH207
    initdb = shutil.which("initdb", path=os.pathsep.join([*folders[-1:], os.environ["PATH"]]))
    if not initdb:
        lacking("postgresql")
    user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        port = free_port()
        if user:
            shutil.chown(folder, user)

        def run(*command):
            # With `user=` Python forks, which fails once an engine has reserved much memory.
            as_user = ["runuser", "-u", user, "--"] if user else []
            subprocess.run([*as_user, *command], cwd=folder, check=True, stdout=subprocess.DEVNULL)

        control = [Path(initdb).with_name("pg_ctl"), "-D", "data", "-w", "-l", "log"]
        run(
            initdb,
            "-D",
            "data",
            "-A",
            "trust",
            "-U",
            "tester",
            "-E",
            "UTF8",
            "--locale=C",
            "--no-sync",
        )
        run(*control, "-o", f"-p {port} -h 127.0.0.1 -k {folder} -F", "start")
        try:
            yield f"postgresql+psycopg://tester@127.0.0.1:{port}/postgres"
        finally:
            run(*control, "-m", "immediate", "stop")


@contextmanager
def spark_session(**more):
    needs("pyspark")
    from pyspark.sql import SparkSession

    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.session.timeZone": "Asia/Tokyo",
        "spark.sql.timestampType": "TIMESTAMP_NTZ",
        **more,
    }
    session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    session.sparkContext.setLogLevel("ERROR")
    try:
        yield session
    finally:
        session.stop()


def as_arrow(frame):
    """NaN stays NaN in plain float columns, since engines take it for a value."""
    return pa.table(
        {name: pa.array(cells, from_pandas=cells.dtype != float) for name, cells in frame.items()}
    )


def scanned(frame, folder):
    path = folder / f"{next(_numbers)}.parquet"
    pyarrow.parquet.write_table(as_arrow(frame), path)
    return dq.scan(path)


def into_database(url, frame):
    import sqlalchemy as sa

    def column_type(kind):
        if pa.types.is_decimal(kind):
            return sa.Numeric(kind.precision, kind.scale)
        if pa.types.is_timestamp(kind):
            return sa.DateTime(timezone=bool(kind.tz))
        known = {pa.int64(): sa.BigInteger, pa.float64(): sa.Double, pa.bool_(): sa.Boolean}
        known[pa.float32()] = sa.REAL
        return sa.Interval if pa.types.is_duration(kind) else known.get(kind, sa.Text)

    arrow, engine = as_arrow(frame), sa.create_engine(url, poolclass=sa.NullPool)
    columns = [
        sa.Column(one.name, column_type(one.type), key=f"c{at}")
        for at, one in enumerate(arrow.schema)
    ]
    table = sa.Table(f"Table {next(_numbers)}", sa.MetaData(), *columns)
    with engine.begin() as connection:
        table.create(connection)
        if len(frame):
            connection.execute(
                table.insert(), arrow.rename_columns([one.key for one in columns]).to_pylist()
            )
    return dq.SqlTable(url, table.name)


def assert_agree(suite, frame, loaded):
    expected, found = suite.validate(frame), suite.validate(loaded)
    assert expected.status != "error"
    assert found.row_count == len(frame)
    for mine, theirs in zip(found.results, expected.results, strict=True):
        for part in ("rule", "columns", "status", "evaluated", "flagged", "cause"):
            assert getattr(mine, part) == getattr(theirs, part), (mine.message, theirs.message)
        assert mine.diagnosis == about(theirs.diagnosis, rel=1e-9)
        for fence in ("lower", "upper"):
            bound = theirs.evidence.get(fence)
            near = pytest.approx(bound, rel=1e-9) if isinstance(bound, int | float) else bound
            assert mine.evidence.get(fence) == near, mine
        if mine.flagged <= suite.settings.max_rows:
            assert sorted(map(str, mine.keys)) == sorted(map(str, theirs.keys)), mine
    return found
