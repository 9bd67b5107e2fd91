"""On each of pandera's backends: the right rows, no loss under `drop_invalid_rows`, and no leak."""

import importlib
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pandera.pandas as pa
import pyarrow
import pytest
from pandera.config import ValidationDepth, config_context, set_config
from pandera.errors import SchemaError, SchemaErrors, SchemaWarning

import dq_outliers as dq
from dq_outliers import checks
from tests.engines import needs

GOOD = pd.DataFrame({"a": [1.0, 2, 3] * 20, "id": range(60), "c": 1})
BAD = pd.concat([GOOD, pd.DataFrame({"a": [987654.0], "id": 60, "c": 1})], ignore_index=True)
BACKENDS = ["pandas", "polars", "polars lazy", "pyarrow", "ibis"]


@pytest.fixture(params=[*BACKENDS, "pandas narwhals", "polars narwhals", "ibis narwhals"])
def host(request):
    """pandera's module for a library, and conversions to and from that library's frames."""
    library, _, variant = request.param.partition(" ")
    module = needs(library)
    convert = {
        "pandas": lambda frame: frame,
        "polars": lambda frame: module.from_pandas(frame),
        "pyarrow": lambda frame: pyarrow.table(frame),
        "ibis": lambda frame: module.memtable(frame),
    }[library]

    def back(frame):
        frame = frame.collect() if hasattr(frame, "collect") else frame
        return frame if isinstance(frame, pd.DataFrame) else frame.to_pandas()

    # Arrow always has that backend, but pandera forgets it once the option is turned off.
    set_config(use_narwhals_backend=variant == "narwhals" or library == "pyarrow")
    with config_context(validation_depth=ValidationDepth.SCHEMA_AND_DATA):
        yield SimpleNamespace(
            name=request.param,
            pa=importlib.import_module(f"pandera.{library}"),
            frame=lambda frame: convert(frame).lazy() if variant == "lazy" else convert(frame),
            back=back,
        )
    set_config(use_narwhals_backend=False)


def on_a(host, *its_checks, **options):
    return host.pa.DataFrameSchema({"a": host.pa.Column(float, list(its_checks))}, **options)


def test_clean_data_passes_and_a_fault_is_named(host):
    schema = on_a(host, checks.hampel(by="c"), checks=[checks.duplicate_columns()])
    assert len(host.back(schema.validate(host.frame(GOOD), lazy=True))) == 60
    assert checks.judge(schema, host.frame(GOOD)).status == "pass"
    with pytest.raises(SchemaError, match="987,654"):
        schema.validate(host.frame(BAD))
    with pytest.raises(SchemaErrors) as raised:
        schema.validate(host.frame(BAD), lazy=True)
    (case,) = host.back(raised.value.failure_cases)["failure_case"]
    assert "987654" in str(case).replace(",", "")
    assert checks.judge(schema, host.frame(BAD)).results[0].rows == [60]


def test_an_audit_fails_beside_a_check_of_rows(host):
    schema = on_a(host, checks.hampel(), host.pa.Check.lt(5), checks=[checks.constant_columns()])
    with pytest.raises(SchemaErrors, match="is always 1"):
        schema.validate(host.frame(BAD), lazy=True)


def test_panderas_own_checks_flag_their_rows(host):
    frame = GOOD.copy()
    frame.loc[[3, 7], "a"], frame.loc[11, "id"] = [np.nan, -5], 10
    columns = {
        "a": host.pa.Column(float, [host.pa.Check.gt(0), host.pa.Check.lt(9)]),
        "c": host.pa.Column(int),
    }
    # On Ibis and narwhals pandera cannot join the cases of several errors, so each has its own run.
    for change, rule, rows in [
        ({"a": 1.0, "id": 11}, None, []),
        ({"a": [1.0, -5], "id": 11}, "greater_than", [7]),
        ({"a": [np.nan, 1], "id": 11}, "series_contains_nulls", [3]),
        ({"a": 1.0, "id": 10}, "duplicates", [10, 11]),
    ]:
        frame.loc[[3, 7], "a"], frame.loc[11, "id"] = change["a"], change["id"]
        run = checks.judge(host.pa.DataFrameSchema(columns, unique=["id"]), host.frame(frame))
        failed = {one.rule: one.rows for one in run.results if one.status != "pass"}
        assert failed == ({rule: rows} if rule else {})
        assert ("less_than", ["a"]) in [(one.rule, one.columns) for one in run.results]
        assert list(run.split(frame)[1].index) == rows


@pytest.mark.parametrize("through", ["pandera", "checks"])
def test_dropping_loses_only_the_rows_that_failed(host, through):
    def validate(schema, frame):
        if through == "pandera":
            return host.back(schema.validate(host.frame(frame), lazy=True))
        return host.back(checks.validate(schema, host.frame(frame), docs=None))

    kept = validate(on_a(host, checks.hampel(), drop_invalid_rows=True), BAD)
    assert kept["id"].tolist() == list(range(60))
    # An audit, too few outliers and a rule that cannot run are not mended by dropping rows.
    for unmendable in (
        checks.constant_columns(),
        checks.outlier_fraction(columns=["a"], min_fraction=0.5),
        checks.hampel(columns=["absent"]),
    ):
        schema = on_a(host, checks.hampel(), checks=[unmendable], drop_invalid_rows=True)
        with pytest.raises(SchemaErrors if through == "pandera" else dq.DataQualityError):
            validate(schema, BAD)


def test_checks_validate_drops_the_rows_of_panderas_checks_and_of_one_column(host):
    column = host.pa.Column(float, [host.pa.Check.lt(5)], drop_invalid_rows=True)
    schema = host.pa.DataFrameSchema({"a": column})
    assert len(host.back(checks.validate(schema, host.frame(BAD), docs=None))) == 60
    (found,) = (one for one in checks.judge(schema, host.frame(BAD)).results if one.flagged)
    assert (found.rule, found.status) == ("less_than", "fail")


@pytest.mark.parametrize("ours", [False, True])
def test_redact_reaches_the_exception(host, ours):
    frame = BAD.set_axis([f"patient{at}@example.org" for at in range(61)])
    frame = frame if host.name.startswith("pandas") else BAD
    schema = on_a(host, checks.hampel() if ours else host.pa.Check.lt(5))
    with pytest.raises(SchemaErrors) as raised:
        checks.validate(schema, host.frame(frame), docs=None, redact=True)
    error = raised.value
    told = [*traceback.format_exception(error), repr(error.message), str(error.failure_cases)]
    told += [repr({**vars(one), "schema": None}) for one in [error, *error.schema_errors]]
    assert "1 of 61" in str(error) or "in 1 row" in str(error)
    assert not any(secret in "".join(told) for secret in ("987654", "987,654", "patient"))


def test_the_usual_options_of_a_check(host):
    frame = pd.concat([BAD, BAD[-1:], BAD[-1:]], ignore_index=True)
    for options, label, count in [
        ({"name": "spikes"}, "spikes", 3),
        ({"error": "a looks wrong", "n_failure_cases": 2}, "a looks wrong", 2),
    ]:
        with pytest.raises(SchemaErrors, match=label) as raised:
            on_a(host, checks.hampel(**options)).validate(host.frame(frame), lazy=True)
        assert host.back(raised.value.failure_cases)["check"].tolist() == [label] * (
            1 if host.name == "ibis narwhals" else count
        )


def test_the_usual_options_survive_yaml():
    check = checks.hampel(name="spikes", error="a looks wrong", n_failure_cases=2, threshold=5)
    schema = pa.DataFrameSchema({"a": pa.Column(float, check)})
    (loaded,) = pa.DataFrameSchema.from_yaml(schema.to_yaml()).columns["a"].checks
    assert (loaded.name, loaded.error, loaded.n_failure_cases) == ("spikes", "a looks wrong", 2)
    assert loaded.rule == check.rule


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([at % 7 for at in range(61)]),
        pd.MultiIndex.from_arrays([["x"] * 61, [at % 7 for at in range(61)]]),
        pd.MultiIndex.from_arrays([pd.date_range("2026", periods=61), range(61)]),
    ],
    ids=["repeated", "repeated levels", "levels"],
)
def test_rows_are_found_by_position_whatever_the_index(index):
    frame = BAD.astype({"c": object}).set_axis(index)
    frame.iloc[3, 0], frame.iloc[5, 0], frame.iloc[9, 1], frame.iloc[12, 2] = np.nan, -1, 8, "x"
    columns = {
        "a": pa.Column(float, [pa.Check.gt(0), checks.hampel()]),
        "id": pa.Column(int, unique=True, report_duplicates="exclude_first"),
        "c": pa.Column(int, coerce=True),
    }
    schema = pa.DataFrameSchema(columns, pa.Check(lambda rows: rows["id"] != 20, name="no_20"))
    assert {one.rule: one.rows for one in checks.judge(schema, frame).results if one.flagged} == {
        "hampel": [60],
        "series_contains_nulls": [3],
        "greater_than": [5],
        "series_contains_duplicates": [9],
        "datatype_coercion": [12],
        "wrong_datatype": [12],
        "no_20": [20],
    }
    schema.drop_invalid_rows = True
    expected = frame.iloc[[at for at in range(60) if at not in (3, 5, 9, 12, 20)]]
    assert checks.validate(schema, frame, docs=None).equals(expected.astype({"c": int}))
    for level in ("column", "schema"):
        column = pa.Column(float, checks.hampel(), drop_invalid_rows=level == "column")
        ours = pa.DataFrameSchema({"a": column}, drop_invalid_rows=level == "schema")
        assert ours.validate(BAD.set_axis(index), lazy=True)["id"].tolist() == list(range(60))


def test_checks_of_an_index_and_of_a_pattern_are_reported():
    frame = GOOD.assign(b=-GOOD["a"]).set_index(["c", "id"])
    levels = [pa.Index(int, pa.Check.eq(1), name="c"), pa.Index(int, pa.Check.lt(59), name="id")]
    columns = {"[ab]": pa.Column(float, pa.Check.gt(0), regex=True)}
    run = checks.judge(pa.DataFrameSchema(columns, index=pa.MultiIndex(levels)), frame)
    assert {(one.rule, *one.columns, one.status, one.flagged) for one in run.results} == {
        ("greater_than", "a", "pass", 0),
        ("greater_than", "b", "fail", 60),
        ("equal_to", "pass", 0),
        ("less_than", "fail", 1),
    }


def test_a_check_that_did_not_run_is_not_met():
    schema = pa.DataFrameSchema({"a": pa.Column(float, pa.Check.gt(0))})
    with config_context(validation_enabled=False):
        (only,) = checks.judge(schema, BAD).results
        with pytest.warns(SchemaWarning, match="validation is disabled"):
            assert checks.validate(schema, BAD, docs=None) is BAD
    assert (only.status, only.judged) == ("warn", False)


def test_the_index_of_a_series_is_checked_though_its_values_fail():
    index = pa.Index(int, pa.Check.ne(7))
    schema = pa.SeriesSchema(float, checks.hampel(), index=index, drop_invalid_rows=True)
    assert sorted(set(range(61)) - set(checks.validate(schema, BAD["a"], docs=None).index)) == [
        7,
        60,
    ]


def test_an_uncoercible_cell_does_not_shield_the_rest_of_its_column():
    frame = BAD.astype({"a": str})
    frame.loc[4, "a"] = "oops"
    columns = {"a": pa.Column(float, coerce=True)}
    schema = pa.DataFrameSchema(columns, checks.hampel(), drop_invalid_rows=True)
    assert checks.validate(schema, frame, docs=None).equals(GOOD.drop(4))


def test_every_set_of_unique_columns_loses_its_duplicates():
    frame = pd.DataFrame({"a": [1, 1, 2, 3, 4], "b": [1, 2, 3, 4, 4]})
    schema = pa.DataFrameSchema(unique=[["a"], ["b"]], drop_invalid_rows=True)
    assert list(checks.validate(schema, frame, docs=None).index) == [2]


def test_uniqueness_is_claimed_only_where_pandera_checks_it(host):
    schema = host.pa.DataFrameSchema({"a": host.pa.Column(float, unique=True)})
    assert checks.judge(schema, host.frame(GOOD)).status == (
        "warn" if host.name == "ibis" else "fail"
    )


def test_split_is_refused_where_a_parser_moved_the_rows():
    scaling = pa.Parser(lambda rows: rows.assign(a=rows["a"] * 2))
    schema = pa.DataFrameSchema(checks=checks.hampel(), parsers=scaling)
    assert list(checks.judge(schema, BAD).split(BAD)[1].index) == [60]
    schema.parsers = [pa.Parser(lambda rows: rows[::-1].reset_index(drop=True))]
    with pytest.raises(dq.InputError, match="parsers"):
        checks.judge(schema, BAD).split(BAD)
    schema.drop_invalid_rows = True
    assert sorted(checks.validate(schema, BAD, docs=None)["id"]) == list(range(60))


def test_redact_reaches_a_parsers_exception_and_a_warning():
    frame = pd.DataFrame({"a": ["s3cret"]})
    schema = pa.DataFrameSchema(parsers=pa.Parser(lambda rows: rows.astype(float)))
    with pytest.raises(dq.InputError, match="ValueError") as raised:
        checks.validate(schema, frame, docs=None, redact=True)
    assert "s3cret" not in "".join(traceback.format_exception(raised.value))
    schema = pa.DataFrameSchema({"a": pa.Column(str, pa.Check.eq("x", raise_warning=True))})
    with pytest.warns(SchemaWarning, match=r"in 1 row, such as \[hidden\]"):
        checks.validate(schema, frame, docs=None, redact=True)


def test_a_redacted_check_names_rows_by_position():
    schema = dq.Suite([dq.Hampel(columns=["a"])], redact=True).to_pandera()
    with pytest.raises(SchemaErrors) as raised:
        schema.validate(BAD.set_axis([f"patient{at}" for at in range(61)]), lazy=True)
    assert raised.value.failure_cases["index"].tolist() == [60]
    assert "patient" not in str(raised.value)


def test_threads_share_a_schema_and_leave_warnings_alone():
    column = pa.Column(float, [pa.Check.lt(5, raise_warning=True), checks.hampel(severity="warn")])
    schema = pa.DataFrameSchema({"a": column, "i.*": pa.Column(int, pa.Check.ge(0), regex=True)})
    checks.judge(schema, BAD)  # so that every library is imported
    before = list(warnings.filters), warnings.showwarning
    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(lambda frame: checks.judge(schema, frame), [GOOD, BAD] * 50))
    assert [run.status for run in runs] == ["pass", "warn"] * 50
    assert (warnings.filters, warnings.showwarning) == before
