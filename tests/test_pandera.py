import json
import pickle

import numpy as np
import pandas as pd
import pandera.pandas as pa
import pytest
from pandera.errors import SchemaError, SchemaErrors, SchemaWarning

import dq_outliers as dq
from dq_outliers import checks
from tests.engines import needs
from tests.helpers import B, python

SPIKE = [*map(float, B * 3), 90.0]
FRAME = pd.DataFrame({"x": SPIKE, "g": "a"}, index=[f"r{row}" for row in range(25)])


def test_failure_cases_have_true_labels_and_the_message_has_the_fences():
    schema = pa.DataFrameSchema({"x": pa.Column(float, checks.boxplot(by="g"))})
    with pytest.raises(SchemaError, match="outside -1 to 7"):
        schema.validate(FRAME)
    with pytest.raises(SchemaErrors) as raised:
        schema.validate(FRAME, lazy=True)
    assert raised.value.failure_cases[["column", "index", "failure_case"]].to_numpy().tolist() == [
        ["x", "r24", 90.0]
    ]


def test_fractions_and_warnings():
    pa.SeriesSchema(float, checks.hampel(max_fraction=0.04)).validate(FRAME["x"])
    for check in (
        checks.hampel(severity="warn"),
        checks.hampel(max_fraction=0.1, warn_fraction=0.01),
    ):
        with pytest.warns(SchemaWarning, match="90 in row r24"):
            pa.DataFrameSchema({"x": pa.Column(float, check)}).validate(FRAME)
    with pytest.warns(SchemaWarning, match="Nothing was judged"):
        pa.DataFrameSchema(checks=[checks.hampel()]).validate(FRAME[["g"]])


def test_a_model():
    class Model(pa.DataFrameModel):
        x: float = pa.Field(hampel={"threshold": 4})

        class Config:
            constant_columns = ()

    run = checks.judge(Model, FRAME)
    assert [(one.rule, one.columns) for one in run.results if one.status == "fail"] == [
        ("hampel", ["x"]),
        ("constant_columns", ["g"]),
    ]


def test_an_unknown_option_is_an_error():
    with pytest.raises(ValueError, match="treshold"):
        checks.hampel(treshold=3)


def test_regex_columns_get_their_own_messages():
    schema = pa.DataFrameSchema({"x.*": pa.Column(float, checks.hampel(), regex=True)})
    with pytest.raises(SchemaErrors) as raised:
        schema.validate(pd.DataFrame({"x1": SPIKE, "x2": SPIKE[::-1]}), lazy=True)
    assert raised.value.failure_cases[["column", "index"]].to_numpy().tolist() == [
        ["x1", 24],
        ["x2", 0],
    ]


VALIDATE = """
import pandas as pd, pandera.pandas as pa, pickle, sys
{plugin}
if sys.argv[1] == "yaml":
    schema = pa.DataFrameSchema.from_yaml("schema.yaml")
else:
    schema = pickle.load(open("schema.pickle", "rb"))
frame = pd.read_pickle("frame.pickle")
try:
    schema.validate(frame, lazy=True)
except pa.errors.SchemaErrors as error:
    print(sorted(error.failure_cases["index"]))
"""


@pytest.mark.parametrize("exported", [False, True])
def test_round_trips_in_a_new_process_and_the_guard(tmp_path, exported):
    frame = pd.DataFrame({"x": SPIKE, "took": pd.to_timedelta(SPIKE[::-1], "s").as_unit("ns")})
    schema = pa.DataFrameSchema(
        {
            "x": pa.Column(float, checks.hampel()),
            "took": pa.Column("timedelta64[ns]", checks.hampel(threshold=3.5)),
        }
    )
    if exported:
        schema = dq.Suite([dq.Hampel(threshold=3.5)]).to_pandera()
    schema.to_yaml(tmp_path / "schema.yaml")
    (tmp_path / "schema.pickle").write_bytes(pickle.dumps(schema))
    frame.to_pickle(tmp_path / "frame.pickle")
    assert (
        python(VALIDATE.format(plugin="import dq_outliers.checks"), tmp_path, "yaml").stdout
        == "[0, 24]\n"
    )
    assert python(VALIDATE.format(plugin=""), tmp_path, "pickle").stdout == "[0, 24]\n"
    assert (
        "has no attribute 'hampel'" in python(VALIDATE.format(plugin=""), tmp_path, "yaml").stderr
    )


def test_docs_cover_the_whole_schema(tmp_path):
    schema = pa.DataFrameSchema(
        {
            "x": pa.Column(
                float,
                [
                    checks.hampel(),
                    pa.Check.gt(0),
                    pa.Check.lt(50),
                    pa.Check.lt(5, raise_warning=True),
                ],
            ),
            "g": pa.Column(int),
            "absent": pa.Column(),
        }
    )
    with pytest.raises(SchemaErrors), pytest.warns(SchemaWarning):
        checks.validate(schema, FRAME, docs=tmp_path)
    (record,) = (json.loads(path.read_text()) for path in tmp_path.glob("runs/*.json"))
    assert {
        (one["rule"], *one["columns"], one["status"], *one["rows"][-1:])
        for one in record["results"]
    } == {
        ("hampel", "x", "fail", 24),
        ("less_than", "x", "fail", 24),
        ("less_than", "x", "warn"),
        ("greater_than", "x", "pass"),
        ("column_schema", "x", "pass"),
        ("wrong_datatype", "g", "fail", 24),
        ("column_not_in_dataframe", "absent", "fail"),
    }
    passing = pa.DataFrameSchema({"x": pa.Column(float, checks.hampel())})
    assert len(checks.validate(passing, FRAME[:24], docs=tmp_path)) == 24
    assert len(list(tmp_path.glob("runs/*.html"))) == 2


def test_dropping_rows_cannot_swallow_an_audit():
    columns = {"x": pa.Column(float, checks.hampel(), required=True)}
    assert (
        len(checks.validate(pa.DataFrameSchema(columns, drop_invalid_rows=True), FRAME, docs=None))
        == 24
    )
    with pytest.raises(dq.DataQualityError):
        checks.validate(
            pa.DataFrameSchema(columns, checks.constant_columns(), drop_invalid_rows=True),
            FRAME,
            docs=None,
        )


def test_polars():
    pl = needs("polars")
    import pandera.polars as pap

    schema = pap.DataFrameSchema(
        {"x": pap.Column(float, checks.hampel())}, checks=[checks.constant_columns()]
    )
    frame = pl.DataFrame({"x": SPIKE, "g": "a"})
    with pytest.raises(SchemaErrors) as raised:
        schema.validate(frame, lazy=True)
    assert raised.value.failure_cases["failure_case"].to_list() == ["90.0", '`g` is always "a".']
    assert raised.value.failure_cases["index"][0] == 24
    assert [one.status for one in checks.judge(schema, frame.lazy()).results[:2]] == [
        "fail",
        "fail",
    ]
    assert schema.validate(frame[:24].drop("g")).height == 24


def test_spark(spark):
    import pandera.pyspark as pas

    schema = pas.DataFrameSchema(
        {"x": pas.Column("double", checks.hampel())}, checks=[checks.constant_columns()]
    )
    frame = spark.createDataFrame(FRAME)
    assert "90 in" in str(dict(schema.validate(frame).pandera.errors))
    assert [(one.rule, one.status) for one in checks.judge(schema, frame).results] == [
        ("hampel", "fail"),
        ("constant_columns", "fail"),
    ]
    assert not schema.validate(
        spark.createDataFrame(FRAME[:24].assign(g=np.arange(24)))
    ).pandera.errors


def test_a_check_that_warns_runs_on_spark(spark):
    import pandera.pyspark as pas

    schema = pas.DataFrameSchema({"x": pas.Column("double", pas.Check.lt(50, raise_warning=True))})
    with pytest.warns(SchemaWarning):
        checks.validate(schema, spark.createDataFrame(FRAME), docs=None)
