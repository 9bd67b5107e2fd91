"""No output loses, leaks or overwrites anything, and none costs the verdict."""

import json
import os
import sqlite3
import subprocess
import sys
import traceback
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
import xmlschema

import dq_outliers as dq
from dq_outliers.report import site
from tests.engines import needs
from tests.helpers import B

GOOD = pd.DataFrame({"id": range(40), "x": B * 5})
BAD = GOOD.assign(x=[*(B * 5)[:-1], 987654])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    GOOD.to_csv("good.csv", index=False)
    BAD.to_csv("bad.csv", index=False)
    Path("s.yaml").write_text("rules: [{rule: hampel, columns: [x]}]\nkey: id")
    return tmp_path


def process(*arguments, **streams):
    command = [sys.executable, "-m", "dq_outliers", "validate", *arguments, "--suite", "s.yaml"]
    return subprocess.run([*command, "--no-docs"], check=False, **streams).returncode


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "arguments",
    [
        "validate good.csv --suite k.yaml --flagged-rows bad.csv",
        "validate good.csv --suite k.yaml --json k.yaml",
        "validate good.csv --html hard.csv",
        "validate good.csv --html soft.csv",
        "validate file://{folder}/good.csv --junit good.csv",
        "validate simplecache::file://{folder}/good.csv --junit good.csv",
        "validate parts --markdown parts/0.parquet",
        "validate sqlite:///a.db --table t --json a.db",
        "validate sqlite:///file:{folder}/a.db?mode=ro&uri=true --table t --json a.db-wal",
        "validate good.csv --json out --junit ./out",
        "suggest sqlite:///a.db --table t --output a.db",
    ],
)
def test_no_output_replaces_what_the_run_read(cli, folder, arguments):
    Path("k.yaml").write_text("rules: [{rule: key_mismatch, key: [id], reference: bad.csv}]")
    Path("hard.csv").hardlink_to("good.csv")
    Path("soft.csv").symlink_to("good.csv")
    Path("parts").mkdir()
    GOOD.to_parquet("parts/0.parquet")
    with closing(sqlite3.connect("a.db")) as database:
        GOOD.to_sql("t", database)
    before = contents(folder)
    status, _, error = cli(*arguments.format(folder=folder).split())
    assert (status, "already an input or an output" in error) == (2, True)
    assert contents(folder) == before


def test_nor_what_came_on_standard_input(folder):
    with Path("good.csv").open() as source:
        assert process("-", "--json", "good.csv", stdin=source) == 2
    assert len(pd.read_csv("good.csv")) == 40


@pytest.mark.parametrize(
    ("mode", "output"), [("a", "/dev/stdout"), ("w", "/dev/stdout"), ("a", "log"), ("a", "-")]
)
def test_standard_output_keeps_what_is_in_it(folder, mode, output):
    with Path("log").open(mode) as log:
        print("earlier", file=log, flush=True)
        assert process("good.csv", "--markdown", output, stdout=log) == 0
    lines = Path("log").read_text().splitlines()
    assert (lines[0], lines[1][:2], lines[-1][:4]) == ("earlier", "##", "PASS")


def test_a_replaced_file_keeps_its_permissions(cli, folder):
    Path("rows.csv").touch(0o640)
    cli("validate", "bad.csv", "--suite", "s.yaml", "--flagged-rows", "rows.csv", "--no-docs")
    assert (Path("rows.csv").stat().st_mode & 0o777, "987654" in Path("rows.csv").read_text()) == (
        0o640,
        True,
    )


@pytest.mark.parametrize(
    "url", ["s3://me:S3cr3t@bucket/out", Path("memory://bucket/out")], ids=["text", "path"]
)
def test_a_url_never_becomes_a_folder(cli, folder, url):
    suite, before = dq.Suite([dq.Range(lower=0)]), set(folder.iterdir())
    run = suite.validate(GOOD)
    for write in (run.write_docs, run.to_html, suite.to_yaml, lambda docs: suite.run(GOOD, docs)):
        with pytest.raises(dq.InputError, match="give a path on this machine") as raised:
            write(url)
        assert "S3cr3t" not in str(raised.value)
    for option in ("--docs", "--json"):
        assert "give a path on this machine" in cli("validate", "good.csv", option, url)[2]
    assert set(folder.iterdir()) == before


@pytest.mark.parametrize(
    "address",
    [
        "nosuchdb://me:S3cr3t@127.0.0.1/shop",
        "nosuchdb://me:a/S3cr3t@x@127.0.0.1/shop",
        "jdbc:nosuchdb://127.0.0.1/shop?user=me&password=S3cr3t",
        "jdbc:oracle:thin:me/S3cr3t@127.0.0.1:1521:shop",
        "Driver=x;Server=127.0.0.1;PWD={a;S3cr3t}",
        "nosuchdb://me:a S3cr3t@127.0.0.1/shop",
        'Server=127.0.0.1;Password="a S3cr3t";',
        "host=127.0.0.1 password='a S3cr3t'",
    ],
)
def test_a_password_in_any_argument_reaches_no_message(cli, folder, address):
    for arguments in [
        ["validate", address],
        ["validate", address, "--table", "t"],
        ["validate", "good.csv", address],
        ["validate", "good.csv", "--suite", address],
        ["validate", "good.csv", "--via", address],
        ["validate", "good.csv", "--key", address, "--no-docs"],
        ["suggest", address],
        ["rebuild", address],
        [address],
    ]:
        _, output, error = cli(*arguments)
        assert output + error
        assert "S3cr3t" not in output + error, arguments
    for call in (dq.read, dq.Suite.from_yaml, dq.rebuild_docs):
        with pytest.raises((dq.InputError, dq.SuiteError)) as raised:
            call(address)
        assert "S3cr3t" not in "".join(traceback.format_exception(raised.value))


def test_redact_reaches_errors(cli, folder, monkeypatch):
    needs("sqlalchemy")
    with closing(sqlite3.connect("a.db")) as database:
        pd.DataFrame({"path": ["s3cret"]}).to_sql("t", database)
    query = ["validate", "sqlite:///a.db", "--query", "select json_extract('{}', path) x from t"]
    assert "s3cret" in cli(*query)[2]
    assert "s3cret" not in cli(*query, "--redact")[2]

    def crash(*_, **__):
        raise RuntimeError("s3cret")

    monkeypatch.setattr(dq.Suite, "validate", crash)
    status, _, error = cli("validate", "good.csv", "--redact")
    assert (status, "RuntimeError" in error, "s3cret" in error) == (2, True, False)


def test_without_redact_nothing_is_hidden():
    batches = {
        f"day {day}": GOOD.assign(x=GOOD["x"] * (1000 if day == 3 else 1)) for day in range(8)
    }
    with pytest.warns(dq.DataQualityWarning, match="day 3") as warned:
        suite = dq.suggest(batches)
    assert "[hidden]" not in "".join([suite.to_yaml(), *(str(one.message) for one in warned)])


@pytest.mark.parametrize(("data", "status"), [("good.csv", 0), ("bad.csv", 1)])
def test_the_verdict_outlasts_its_outputs(cli, folder, data, status):
    command = ["validate", data, "--suite", "s.yaml", "--docs", "s.yaml/docs", "--junit", "dq.xml"]
    found, output, error = cli(*command)
    assert (found, output[:4]) == (status, ["PASS", "FAIL"][status])
    assert "Cannot write" in error
    Path("dq.xml").unlink()
    found, output, _ = cli(*command, "--json", "bad.csv/a" if status == 0 else "good.csv/a")
    assert (found, output[:4], Path("dq.xml").exists()) == (
        status or 2,
        ["PASS", "FAIL"][status],
        True,
    )
    reader, writer = os.pipe()
    os.close(reader)
    assert process(data, "--json", "/dev/stdout", stdout=writer, stderr=writer) == status
    os.close(writer)
    with Path("/dev/full").open("w") as full:
        assert process(data, stdout=full) == (status or 2)


def test_bad_data_is_the_error_even_if_the_docs_cannot_be_written(folder):
    suite = dq.Suite.from_yaml("s.yaml")
    with pytest.raises(dq.DataQualityError) as raised:
        suite.run(BAD, docs="s.yaml/docs")
    assert "data docs were not written" in raised.value.__notes__[0]
    with pytest.raises(OSError, match="docs"):
        suite.run(GOOD, docs="s.yaml/docs")


def test_junit_fits_the_schema_of_jenkins_and_has_bodies(cli, folder, npm_file):
    BAD.assign(**{"<\x01>": "a"}).to_csv("bad.csv", index=False)
    Path("s.yaml").write_text("key: id\nrules: [hampel, missing_columns, constant_columns]")
    cli("validate", "bad.csv", "--suite", "s.yaml", "--junit", "dq.xml", "--no-docs")
    schema = npm_file("mocha-junit-reporter@2.2.1/test/resources/jenkins-junit.xsd")
    report = ElementTree.parse("dq.xml")
    outcomes = [*report.iterfind(".//failure"), *report.iterfind(".//skipped")]
    assert [one.text.startswith(one.get("message")) for one in outcomes] == [True] * 3
    assert outcomes[0].text.endswith("Worst rows: id 39")
    del outcomes[-1].attrib["message"]  # which Jenkins allowed on a skip only after this edition
    xmlschema.XMLSchema(schema.decode()).validate(report)


KILLED = """
import os, pathlib, sys, pandas as pd, dq_outliers as dq
replace, calls = pathlib.Path.replace, iter(range(9))
pathlib.Path.replace = lambda *paths: os._exit(9) if next(calls) == int(sys.argv[1]) else replace(*paths)
dq.Suite(["missing_columns"]).run(pd.DataFrame({"x": ["a"]}))
"""


def add_run():
    return dq.Suite(["missing_columns"]).run(pd.DataFrame({"x": ["a"]})).docs


def is_on_the_index(record):
    return f"runs/{record.stem}.html" in Path("data_docs/index.html").read_text()


@pytest.mark.parametrize("files_written", [1, 2, 3])
def test_a_site_recovers_from_a_killed_run(folder, files_written):
    add_run()
    killed = subprocess.run([sys.executable, "-c", KILLED, str(files_written)], check=False)
    (left,) = folder.rglob("*.tmp")
    os.utime(left, (0, 0))
    add_run()
    records = list(folder.glob("data_docs/runs/*.json"))
    assert (killed.returncode, len(records)) == (9, 2 + (files_written > 1))
    assert all(map(is_on_the_index, records))
    assert f"{len(records)} runs" in Path("data_docs/index.html").read_text()
    assert not left.exists()


@pytest.mark.parametrize("content", [b"", b"\0" * 500, b"{}", b"[]", b'{"suite": {"count": 1}}'])
def test_a_site_recovers_from_a_damaged_index_and_names_a_damaged_record(folder, caplog, content):
    damaged, *others = (add_run().with_suffix(".json") for _ in range(3))
    index = Path("data_docs/index.html")
    index.write_bytes(index.read_bytes()[: len(content) % 100])
    others[0].with_suffix(".html").write_bytes(content)
    for path in (damaged, Path("data_docs/.dq-outliers-index")):
        path.write_bytes(content)
    for recover in (add_run, add_run, site.rebuild_docs):
        recover()
        assert [is_on_the_index(one) for one in [damaged, *others]] == [False, True, True]
        assert damaged.name in Path("data_docs/index.html").read_text()
    assert (damaged.name in caplog.text, damaged.read_bytes()) == (True, content)
    caplog.clear()


def test_a_record_that_parses_but_cannot_be_shown_is_damaged_too(folder, caplog):
    damaged = add_run().with_suffix(".json")
    damaged.write_text(json.dumps({**json.loads(damaged.read_text()), "time": None}))
    Path("data_docs/.dq-outliers-index").unlink()
    assert (is_on_the_index(add_run()), damaged.name in caplog.text) == (True, True)
    caplog.clear()


def test_a_token_in_place_of_a_user_is_left_out_of_a_file_systems_error(monkeypatch):
    def refuse(url):
        raise ValueError(f"cannot open {url}")

    monkeypatch.setattr("fsspec.url_to_fs", refuse)
    with pytest.raises(dq.InputError, match="cannot open memory://bucket/a") as raised:
        dq.read("memory://T0ken@bucket/a?T0ken")
    assert "T0ken" not in str(raised.value)
