import json
from pathlib import Path

import great_expectations as gx
import numpy as np
import pandas as pd
import pytest
from great_expectations.checkpoint import UpdateDataDocsAction
from great_expectations.expectations.row_conditions import Column

import dq_outliers as dq
from dq_outliers import expectations as ex
from tests.engines import into_database, needs
from tests.helpers import B, python

FRAME = pd.DataFrame(
    {"x": [*B * 3, None, 90], "X": 1, "id": range(100, 126), "g": ["a", "b"] * 13},
    index=[f"r{row}" for row in range(26)],
)
Hampel = ex.ExpectColumnValuesToPassHampel


def whole(context):
    return (
        context.data_sources.add_pandas("frames")
        .add_dataframe_asset("frame")
        .add_batch_definition_whole_dataframe("all")
    )


@pytest.fixture
def batch():
    return whole(gx.get_context(mode="ephemeral")).get_batch({"dataframe": FRAME})


def test_result_formats(batch):
    assert batch.validate(Hampel(column="x"), result_format="BOOLEAN_ONLY").result == {}
    basic = batch.validate(Hampel(column="x"), result_format="BASIC").result
    assert (basic["element_count"], basic["missing_count"], basic["unexpected_percent"]) == (
        26,
        1,
        4,
    )
    assert basic["partial_unexpected_list"] == [90]
    assert basic["details"]["upper"] == pytest.approx(3 + 3 * 1.4826)
    assert batch.validate(Hampel(column="x"), result_format="COMPLETE").result[
        "unexpected_index_list"
    ] == ["r25"]
    keyed = {
        "result_format": "COMPLETE",
        "unexpected_index_column_names": ["id"],
        "include_unexpected_rows": True,
    }
    found = batch.validate(Hampel(column="x"), result_format=keyed).result
    assert found["unexpected_index_list"] == [{"x": 90, "id": 125}]
    assert found["unexpected_rows"].equals(FRAME[-1:])


@pytest.mark.parametrize(
    ("expectation", "verdict"),
    [
        (Hampel(column="x"), "fail"),
        (Hampel(column="x", mostly=0.96), "pass"),
        (Hampel(column="x", mostly=0.97), "fail"),
        (Hampel(column="x", severity="warning"), "warn"),
        (Hampel(column="x", mostly=0.9, warn_fraction=0.01), "warn"),
        (Hampel(column="x", row_condition=Column("g") == "a"), "pass"),
        (Hampel(column="x", row_condition=Column("g") == "none"), "fail"),
        (Hampel(column="absent"), "fail"),
        (Hampel(column="x", threshold={"$PARAMETER": "wide"}), "pass"),
        (ex.ExpectColumnOutlierFractionToBeBetween(column="x", max_value=0.02), "fail"),
        (ex.ExpectColumnOutlierFractionToBeBetween(column="x", min_value=0.02), "pass"),
        (ex.ExpectTableToHaveNoConstantColumns(columns=["g"]), "pass"),
        (
            ex.ExpectTableToHaveNoConstantColumns(columns=["g"], row_condition=Column("g") == "a"),
            "fail",
        ),
        (ex.ExpectMulticolumnValuesToPassMahalanobis(column_list=["x", "id"]), "fail"),
        (gx.expectations.ExpectColumnValuesToNotBeNull(column="x", severity="warning"), "warn"),
    ],
)
def test_verdicts(batch, expectation, verdict):
    found = batch.validate(expectation, expectation_parameters={"wide": 100})
    assert (ex.verdict(found), found.success) == (verdict, verdict == "pass")


def test_positions_count_in_the_whole_batch(batch):
    assert ex.run_of(batch.validate(Hampel(column="x", row_condition=Column("g") == "b"))).results[
        0
    ].rows == [25]


@pytest.mark.parametrize("options", [{"threshold": -1}, {"treshold": 3}, {"mostly": 2}])
def test_wrong_options_are_refused_at_once(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Hampel(column="x", **options)


RUN = """
import great_expectations as gx, pandas as pd, sys
{plugin}
context, frame = gx.get_context(project_root_dir="."), {{"dataframe": pd.read_pickle("frame.pickle")}}
for stored in (context.checkpoints, context.validation_definitions):
    try:
        print(stored.get("load").run(batch_parameters=frame).success)
    except Exception:
        print("refused")
"""


def test_a_checkpoint_its_docs_and_its_guards(tmp_path):
    hostile = "<script>alert(1)</script>"
    frame = FRAME.assign(**{hostile: FRAME["x"]})
    context = gx.get_context(mode="file", project_root_dir=tmp_path)
    suite = context.suites.add(
        dq.Suite(
            [dq.Hampel(columns=["x"], threshold=4), dq.DuplicateColumns(severity="warn")], "load"
        ).to_gx()
    )
    definition = context.validation_definitions.add(
        gx.ValidationDefinition(name="load", data=whole(context), suite=suite)
    )
    actions = [ex.DataDocsAction(folder=tmp_path / "docs"), UpdateDataDocsAction(name="own")]
    checkpoint = context.checkpoints.add(
        gx.Checkpoint(name="load", validation_definitions=[definition], actions=actions)
    )
    assert ex.verdict(checkpoint.run({"dataframe": frame})) == "fail"
    assert ex.verdict(checkpoint.run({"dataframe": frame[:25]})) == "warn"
    records = [json.loads(path.read_text()) for path in sorted(tmp_path.glob("docs/runs/*.json"))]
    assert [record["status"] for record in records] == ["fail", "warn"]
    assert records[0]["profiles"]
    own = "".join(
        path.read_text() for path in Path(tmp_path, "gx/uncommitted/data_docs").rglob("*.html")
    )
    assert "lies outside -2.93 to 8.93" in own
    assert "data:image/svg+xml;base64" in own
    assert hostile not in own

    frame.to_pickle(tmp_path / "frame.pickle")
    assert python(
        RUN.format(plugin="import dq_outliers.expectations"), tmp_path
    ).stdout.split() == ["False", "False"]
    assert python(RUN.format(plugin=""), tmp_path).stdout.split() == ["refused", "refused"]


def test_a_hostile_column_stays_text_in_gx_docs(tmp_path):
    hostile = "<img src=x onerror=alert(1)>"
    context = gx.get_context(mode="file", project_root_dir=tmp_path)
    suite = context.suites.add(dq.Suite([dq.Hampel(columns=[hostile])]).to_gx())
    definition = context.validation_definitions.add(
        gx.ValidationDefinition(name="load", data=whole(context), suite=suite)
    )
    definition.run(batch_parameters={"dataframe": FRAME.rename(columns={"x": hostile})})
    context.build_data_docs()
    assert hostile not in "".join(
        path.read_text() for path in Path(tmp_path, "gx/uncommitted/data_docs").rglob("*.html")
    )


def test_atomic_renderers():
    expectation = Hampel(column="x", threshold=4)
    expectation.render()
    assert "threshold=4" in str(expectation.rendered_content[0].to_json_dict())


def assert_judged(batch):
    suite = dq.Suite([dq.Hampel(columns=["x"]), dq.ConstantColumns()], key="id").to_gx()
    hampel, constant = ex.run_of(batch.validate(suite)).results
    assert (hampel.evaluated, hampel.keys, constant.columns) == (25, [{"id": 125}], ["one"])
    assert batch.validate(Hampel(column="x", row_condition=Column("g") == "a")).success
    assert batch.validate(Hampel(column="x"), result_format="COMPLETE").result[
        "unexpected_list"
    ] == [90]


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_sql_data_sources(database, request, tmp_path):
    needs("sqlalchemy")
    sources = gx.get_context(mode="ephemeral").data_sources
    url = (
        request.getfixturevalue(database)
        if database == "postgresql"
        else f"sqlite:///{tmp_path}/a.db"
    )
    table = into_database(url, FRAME.rename(columns={"X": "one"})).table
    source = (sources.add_postgres if database == "postgresql" else sources.add_sqlite)(
        "db", connection_string=url
    )
    for asset in (
        source.add_table_asset("table", table_name=f'"{table}"'),
        source.add_query_asset("query", query=f'select * from "{table}"'),
    ):
        assert_judged(asset.add_batch_definition_whole_table("all").get_batch())


def test_spark_data_source(spark):
    asset = (
        gx.get_context(mode="ephemeral")
        .data_sources.add_spark("spark")
        .add_dataframe_asset("frame")
    )
    frame = spark.createDataFrame(FRAME.rename(columns={"X": "one"}))
    assert_judged(asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame}))


def test_a_frame_changed_between_validations_is_judged_anew():
    frame = pd.DataFrame({"x": [*B * 5, 4.0]})
    loaded = whole(gx.get_context(mode="ephemeral")).get_batch({"dataframe": frame})
    hampel = Hampel(column="x")
    assert loaded.validate(hampel).success
    frame.loc[40, "x"] = 90
    assert not loaded.validate(hampel).success


SAVE_AGAIN = """
try:
    context.suites.get("load").save()
except Exception as error:
    print("import_dq_outliers_expectations_first" in str(error))
print(len(context.suites.get("theirs").expectations))
"""


@pytest.mark.parametrize("added_later", [False, True])
def test_a_suite_made_by_hand_is_refused_without_the_plugin(tmp_path, added_later):
    context = gx.get_context(mode="file", project_root_dir=tmp_path)
    exists, hampel = gx.expectations.ExpectColumnToExist, Hampel(column="x")
    context.suites.add(gx.ExpectationSuite("theirs", [exists(column="x")]))
    first = [exists(column="x")] if added_later else [exists(column="x"), hampel]
    suite = context.suites.add(gx.ExpectationSuite("load", first))
    if added_later:
        suite.add_expectation(hampel)
    definition = gx.ValidationDefinition(name="load", data=whole(context), suite=suite)
    definitions = [context.validation_definitions.add(definition)]
    context.checkpoints.add(gx.Checkpoint(name="load", validation_definitions=definitions))
    FRAME.to_pickle(tmp_path / "frame.pickle")
    saved = tmp_path / "gx/expectations/load.json"
    before = saved.read_text()
    without = python(RUN.format(plugin="") + SAVE_AGAIN, tmp_path)
    assert without.stdout.split() == ["refused", "refused", "True", "1"]
    imported = python(RUN.format(plugin="import dq_outliers.expectations") + SAVE_AGAIN, tmp_path)
    assert imported.stdout.split() == ["False", "False", "1"]
    assert saved.read_text() == before
    entries = [{**one, "id": None} for one in json.loads(before)["expectations"]]
    assert len(gx.ExpectationSuite("copy", entries).expectations) == 2


def test_redact_keeps_values_and_labels_out_of_every_format():
    frame = FRAME.assign(x=FRAME["x"].replace(90, 987654)).rename(
        index=lambda row: f"patient {row}"
    )
    batch = whole(gx.get_context(mode="ephemeral")).get_batch({"dataframe": frame})
    suite = dq.Suite([dq.Hampel(columns=["x"])], redact=True).to_gx()
    for form in ("SUMMARY", "COMPLETE"):
        options = {"include_unexpected_rows": True, "return_unexpected_index_query": True}
        found = batch.validate(suite, result_format={"result_format": form, **options})
        told = json.dumps([one.to_json_dict() for one in found.results])
        assert not found.success
        assert not any(secret in told for secret in ("patient", "987654", "987,654"))


def test_an_infinity_is_among_the_values_that_usual_levels_judged():
    good = pd.DataFrame({"x": np.random.default_rng(0).normal(10, 1, 500)})
    suite = dq.Suite([rule for rule in dq.suggest(good).rules if rule.name == "usual_levels"])
    bad = (good + 20).where(good.index.to_series() != 3, np.inf)
    (found,) = ex.validate(suite.to_gx(), bad).results
    assert (found.status, found.evaluated, found.flagged) == ("fail", 500, 500)


def test_one_of_ours_that_is_added_to_a_redacted_suite_is_redacted_in_the_run(batch):
    suite = dq.Suite([dq.Hampel(columns=["x"])], redact=True).to_gx()
    suite.add_expectation(ex.ExpectColumnValuesToPassBoxplot(column="x"))
    run = ex.run_of(batch.validate(suite))
    assert [one.flagged for one in run.results] == [1, 1]
    assert not any(secret in json.dumps(run.record()) for secret in ("90", "r25"))


@pytest.mark.parametrize("lower", [pd.Timestamp("2026-01-01"), np.int64(5)])
def test_an_option_that_json_lacks_leaves_a_saved_suite_fresh(tmp_path, lower):
    suite = gx.get_context(mode="file", project_root_dir=tmp_path).suites.add(
        gx.ExpectationSuite("s")
    )
    suite.add_expectation(ex.ExpectColumnValuesToPassRange(column="x", lower=lower))
    assert suite.is_fresh().success
    assert suite.expectations[0].as_rule() == dq.Range(columns=["x"], lower=lower)


def test_a_row_condition_that_no_row_meets_says_so(batch):
    found = batch.validate(Hampel(column="x", row_condition=Column("g") == "none")).result
    assert (found["element_count"], found["details"]["message"]) == (
        0,
        "No row meets the row condition.",
    )


def test_one_of_ours_that_is_added_to_a_redacted_suite_is_redacted_in_gx(tmp_path):
    context = gx.get_context(mode="file", project_root_dir=tmp_path)
    suite = context.suites.add(dq.Suite([dq.Hampel(columns=["x"])], redact=True).to_gx())
    suite.add_expectation(ex.ExpectColumnValuesToPassBoxplot(column="x"))
    assert suite.is_fresh().success
    batch = whole(context).get_batch({"dataframe": FRAME.replace(90, 987654)})
    for one in (suite, context.suites.get("suite")):
        told = json.dumps([found.to_json_dict() for found in batch.validate(one).results])
        assert "boxplot" in told
        assert not any(secret in told for secret in ("987654", "987,654", "r25"))
