"""Folders, URLs and open files, and the limits on what they may hold."""

import gc
import gzip
import io
import json
import zipfile

import fsspec
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dq_outliers as dq
from dq_outliers import limits
from tests.engines import assert_agree, needs
from tests.helpers import cells

CSV, EXPECTED = b"id,kg\n1,60.5\n2,72\n", {"id": [1, 2], "kg": [60.5, 72]}


def write_folder(folder, files):
    for name, columns in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), folder / name)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a": {"x": [1]}, "b": {"y": [5.5], "x": [2]}}, {"x": [1, 2], "y": [None, 5.5]}),
        ({"a": {"x": [1]}, "b": {"x": [2.5]}, "c": {"x": [None]}}, {"x": [1, 2.5, None]}),
        ({"a": {"x": [1, 2]}, "b": {"x": ["3", "heavy"]}}, {"x": [1, 2, 3, "heavy"]}),
        (
            {"000000_0": {"x": [1]}, "_temporary/0/p.parquet": {"x": [9]}, ".p.crc": {"x": [9]}},
            {"x": [1]},
        ),
        (
            {"k=7/_s=a%2Fb/p": {"x": [1]}, "k=__HIVE_DEFAULT_PARTITION__/_s=c/p": {"x": [2]}},
            {"x": [1, 2], "k": [7, None], "_s": ["a/b", "c"]},
        ),
    ],
)
def test_a_folder_has_one_list_of_files_and_one_schema_on_duckdb_too(tmp_path, files, expected):
    write_folder(tmp_path, files)
    (tmp_path / "_SUCCESS").touch()
    frame = dq.read(tmp_path)
    assert cells(frame) == expected
    needs("duckdb")
    suite = dq.Suite(
        [dq.Range(lower=2, upper=3), dq.MissingColumns(max_missing=0), dq.MixedTypes()]
    )
    assert_agree(suite, frame, dq.scan(tmp_path))


@pytest.mark.parametrize(
    ("other", "reason"), [("notes.txt", "its file notes.txt"), ("_delta_log/0.json", "Delta Lake")]
)
def test_a_folder_that_holds_something_else_is_refused(tmp_path, other, reason):
    write_folder(tmp_path, {"a.parquet": {"x": [1]}})
    (tmp_path / other).parent.mkdir(exist_ok=True)
    (tmp_path / other).write_text("{}")
    with pytest.raises(dq.InputError, match=reason):
        dq.read(tmp_path)


def test_an_open_file_is_read_from_where_it_stands_and_left_open():
    parquet = pd.DataFrame(EXPECTED).to_parquet()
    for file in (
        *map(io.BytesIO, [b"?" + CSV, b"?" + gzip.compress(CSV), b"?" + parquet]),
        io.StringIO(f"?{CSV.decode()}"),
    ):
        file.read(1)
        assert (cells(dq.read(file)), file.closed) == (EXPECTED, False)


def test_urls(cli, tmp_path):
    store, root = fsspec.filesystem("memory"), f"memory://{tmp_path.name}"
    store.pipe(f"{root}/orders.csv.gz", gzip.compress(CSV))
    store.pipe(f"{root}/folder/day=1/part", pd.DataFrame(EXPECTED).to_parquet())
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", CSV)
        archive.writestr("b.csv", "other")
    assert cells(dq.read(f"{root}/orders.csv.gz")) == EXPECTED
    assert cells(dq.read(f"zip://a.csv::file://{tmp_path}/a.zip")) == EXPECTED
    assert cells(dq.read(f"{root}/folder/")) == {**EXPECTED, "day": [1, 1]}
    status, shown, _ = cli("validate", f"{root}/orders.csv.gz")
    assert (status, "orders passed" in shown, "on 2 rows" in shown) == (0, True, True)
    status, _, error = cli("validate", "memory://me:s3cret@absent/a.csv?signature=s3cret")
    assert (status, "memory://absent/a.csv: there is no such file" in error, "s3cret" in error) == (
        2,
        True,
        False,
    )


def test_an_encrypted_archive_is_called_that(read):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("a.csv", CSV)
        archive.infolist()[0].flag_bits |= 1
    with pytest.raises(dq.InputError, match="encrypted"):
        read(packed.getvalue(), "a.zip")


def test_sparse_json_is_refused_before_it_is_laid_out(read):
    content = "\n".join(json.dumps({f"k{at % 15_000}": 1}) for at in range(30_000))
    with pytest.raises(dq.InputError, match="30,000 rows or more by 15,000 columns"):
        read(content, "a.jsonl")


def test_a_sheet_with_one_far_cell_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "id", 1
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(dq.InputError, match="1,048,576 rows and 16,384 columns"):
        dq.read(tmp_path / "a.xlsx")


@pytest.mark.parametrize("make", ["nulls", "long text", "gzip", "short rows"])
def test_a_small_file_may_not_unpack_without_bound(cli, tmp_path, monkeypatch, make):
    monkeypatch.setattr(limits, "TEXT_BYTES", 100_000)
    if make == "gzip":
        (tmp_path / "a").write_bytes(gzip.compress(b"1,2\n" * 1_000_000))
    elif make == "short rows":
        (tmp_path / "a").write_text(",".join(f"c{at}" for at in range(900)) + "\n" + "1\n" * 9000)
    else:
        column = (
            pa.nulls(1_000_000, pa.float64()) if make == "nulls" else pa.repeat("x" * 9000, 9000)
        )
        pq.write_table(pa.table({"x": column}), tmp_path / "a")
    status, _, error = cli("validate", "a", "--no-docs")
    assert (status, "past the limit of 500 times its size" in error) == (2, True)


@pytest.mark.parametrize("limit", ["TEXT_BYTES", "TABLE_BYTES"])
def test_a_file_past_the_limits_of_memory_goes_to_duckdb(cli, tmp_path, monkeypatch, limit):
    needs("duckdb")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CSV + b"3,heavy\n"))
    monkeypatch.setattr(limits, limit, 20)
    with pytest.raises(dq.InputError, match="--engine duckdb"):
        dq.read(tmp_path / "a.csv.gz")
    assert '"heavy" in line 4' in cli("validate", "a.csv.gz", "--no-docs")[1]


def test_the_typed_copy_for_duckdb_is_removed(tmp_path, monkeypatch):
    needs("duckdb")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    scanned = dq.scan(io.BytesIO(CSV))
    assert dq.default_suite(scanned).validate(scanned).row_count == 2
    assert list(tmp_path.rglob("*.parquet"))
    del scanned
    gc.collect()
    assert not list(tmp_path.iterdir())
