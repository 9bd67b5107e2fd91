import os
import re
import shutil
import subprocess
import sys
import tarfile

import pytest
from hypothesis import HealthCheck, settings

import dq_outliers as dq
from dq_outliers.cli import main
from dq_outliers.rules import registry

pytest.register_assert_rewrite("tests.engines")
from tests import engines  # noqa: E402

os.environ["GX_ANALYTICS_ENABLED"] = "false"
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("DQ_EXAMPLES", 25)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _nothing_is_left_out(caplog):
    """A chart or a cause that crashes is only logged, so that it cannot cost a verdict."""
    caplog.set_level("DEBUG", "dq_outliers")
    yield
    logged = [record for record in caplog.get_records("call") if record.name == "dq_outliers"]
    if any(record.levelname == "WARNING" for record in logged):
        raise next((r.exc_info[1] for r in logged if r.exc_info), AssertionError("left out"))


@pytest.fixture
def own_rules(monkeypatch):
    """The rules that a test defines are forgotten after it."""
    monkeypatch.setattr(registry, "_classes", registry.every_rule())


@pytest.fixture
def read(tmp_path):
    """Saves some text or bytes as a file, and reads it."""

    def read(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return dq.read(tmp_path / name, **options)

    return read


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs the command in an empty folder, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["dq-outliers", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def postgresql():
    engines.needs("psycopg")
    with engines.postgresql_server() as url:
        yield url


@pytest.fixture(scope="session")
def mariadb():
    engines.needs("pymysql")
    with engines.mariadb_server() as url:
        yield url


@pytest.fixture(scope="session")
def spark():
    with engines.spark_session() as session:
        yield session


@pytest.fixture
def load(request, tmp_path):
    """Puts a pandas frame into the engine that the test is parametrized with."""
    engine = request.param
    if engine == "file":
        engines.needs("duckdb")
        return lambda frame: engines.scanned(frame, tmp_path)
    if engine in ("sqlite", "postgresql", "mariadb"):
        engines.needs("sqlalchemy")
        is_local = engine == "sqlite"
        url = f"sqlite:///{tmp_path}/test.db" if is_local else request.getfixturevalue(engine)
        return lambda frame: engines.into_database(url, frame)
    if engine == "spark":
        convert = request.getfixturevalue("spark").createDataFrame
    elif engine == "duckdb":
        convert = engines.needs("duckdb").connect().from_arrow
    elif engine != "arrow":
        polars = engines.needs("polars")
        convert = (
            polars.from_arrow
            if engine == "polars"
            else lambda table: polars.from_arrow(table).lazy()
        )
    return engines.as_arrow if engine == "arrow" else lambda frame: convert(engines.as_arrow(frame))


@pytest.fixture(scope="session")
def npm_file(tmp_path_factory):
    """Fetches "package@version/path" from npm, for what belongs to others and so is not kept here."""
    folder = tmp_path_factory.mktemp("npm")

    def fetch(address):
        if not (npm := shutil.which("npm")):
            engines.lacking("npm")
        package, path = re.fullmatch(r"(.+@[\d.]+)/(.*)", address).groups()
        command = [npm, "pack", "--silent", "--ignore-scripts", package]
        name = subprocess.run(
            command, cwd=folder, check=True, capture_output=True, text=True
        ).stdout
        with tarfile.open(folder / name.strip()) as archive:
            return archive.extractfile(f"package/{path}").read()

    return fetch
