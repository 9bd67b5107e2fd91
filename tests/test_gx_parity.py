"""Result formats and row conditions, beside `ExpectColumnValuesToBeBetween` on the same batch."""

import itertools

import great_expectations as gx
import numpy as np
import pandas as pd
import pytest
from great_expectations.expectations.row_conditions import Column

from dq_outliers import expectations as ex
from tests.engines import into_database, needs

pytestmark = pytest.mark.filterwarnings("ignore:.*(condition_parser|row_condition)")
RNG = np.random.default_rng(0)
# More outliers than GX's cap of 200, in no order of size, and some missing values.
VALUES = RNG.permutation([*RNG.integers(100, 140, 230), *[np.nan] * 7, *RNG.uniform(size=1763)])
FRAME = pd.DataFrame(
    {
        "id": range(1000, 3000),
        "a": VALUES,
        "g": ["50% off", "b", None, "d"] * 500,
        "day": pd.date_range("2026-01-01", periods=2000, freq="h"),
    }
)
INDEXES = {
    "pandas": FRAME.index,
    "pandas named": pd.RangeIndex(100, 2100, name="n"),
    "pandas levels": pd.MultiIndex.from_arrays([["x"] * 2000, range(2000)], names=["m", "n"]),
}
OPTIONS = [
    {},
    {"partial_unexpected_count": 0},
    {"partial_unexpected_count": 300},
    {"include_unexpected_rows": True},
    {"include_unexpected_rows": True, "map_expectation_unexpected_rows_as_dict": True},
    {"exclude_unexpected_values": True},
    {"return_unexpected_index_query": True},
    {"return_unexpected_index_query": False},
]


class Source:
    """One batch, and a way to run the statement that a result gives."""

    def __init__(self, request, folder):
        self.name, self.url = request.param, None
        sources = gx.get_context(mode="ephemeral").data_sources
        if self.name in INDEXES:
            asset = sources.add_pandas("p").add_dataframe_asset("a")
            frame = FRAME.set_axis(INDEXES[self.name])
            batches = asset.add_batch_definition_whole_dataframe("w")
            self.batch = batches.get_batch({"dataframe": frame})
            return
        needs("sqlalchemy")
        database, _, kind = self.name.partition(" ")
        is_sqlite = database == "sqlite"
        self.url = f"sqlite:///{folder}/a.db" if is_sqlite else request.getfixturevalue(database)
        table = into_database(self.url, FRAME.astype({"a": "Float64"})).table  # NULL, and not NaN
        add = sources.add_sqlite if is_sqlite else sources.add_postgres
        source = add("db", connection_string=self.url)
        if kind == "query":
            asset = source.add_query_asset("q", query=f'select * from "{table}" where id > 1003')
        else:
            asset = source.add_table_asset("t", table_name=f'"{table}"')
        if kind == "month":
            self.batch = asset.add_batch_definition_monthly("m", column="day").get_batch()
        else:
            self.batch = asset.add_batch_definition_whole_table("w").get_batch()

    def rows_of(self, statement):
        with needs("sqlalchemy").create_engine(self.url).connect() as connection:
            cursor = connection.connection.cursor()
            cursor.execute(statement)
            return [column[0] for column in cursor.description], cursor.fetchall()


@pytest.fixture(params=[*INDEXES, "sqlite", "sqlite query", "sqlite month", "postgresql"])
def source(request, tmp_path):
    return Source(request, tmp_path)


def both(source, upper, form, **options):
    pair = (
        gx.expectations.ExpectColumnValuesToBeBetween(column="a", max_value=upper, **options),
        ex.ExpectColumnValuesToPassRange(column="a", upper=upper, **options),
    )
    theirs, ours = (source.batch.validate(one, result_format=dict(form)) for one in pair)
    assert ours.success == theirs.success
    ours.result.pop("details", None)
    return theirs, ours


@pytest.mark.parametrize("level", ["BOOLEAN_ONLY", "BASIC", "SUMMARY", "COMPLETE"])
def test_every_option_gives_what_gx_gives(source, level):
    named = {
        "unexpected_index_column_names": ["n" if " " in source.name and not source.url else "id"]
    }
    cases = [*itertools.product([3], OPTIONS, [{}, named]), (999, OPTIONS[3], named)]
    for upper, options, ids in cases:
        theirs, ours = both(source, upper, {"result_format": level, **options, **ids})
        if source.url and "unexpected_index_query" in theirs.result:
            queries = [one.result.pop("unexpected_index_query") for one in (theirs, ours)]
            # On any other batch, GX's own statement leaves out what selects the batch.
            if " " not in source.name:
                assert source.rows_of(queries[1]) == source.rows_of(queries[0])
        assert ours.to_json_dict()["result"] == theirs.to_json_dict()["result"], (options, ids)
        assert {key: type(one) for key, one in ours.result.items() if "rows" in key} == {
            key: type(one) for key, one in theirs.result.items() if "rows" in key
        }


def test_a_row_condition_selects_the_rows_that_gx_does(source):
    conditions = [
        Column("g") == "50% off",
        Column("g") != "b",
        Column("g").is_null(),
        ((Column("id") > 1500) & Column("g").is_in(["b", "d"])) | (Column("id") < 1010),
    ]
    given = [{"row_condition": condition} for condition in conditions]
    given.append({"row_condition": 'col("id") > 2500', "condition_parser": "great_expectations"})
    if not source.url:
        on_index = "index >= 150" if source.name == "pandas" else "n >= 150"
        given.append({"row_condition": on_index, "condition_parser": "pandas"})
    for options in given:
        theirs, ours = both(source, 3, {"result_format": "SUMMARY"}, **options)
        assert theirs.result["element_count"] > 0
        assert ours.to_json_dict()["result"] == theirs.to_json_dict()["result"], options


@pytest.mark.parametrize("source", ["sqlite", "postgresql"], indirect=True)
@pytest.mark.parametrize(
    "expectation",
    [
        ex.ExpectColumnValuesToPassHampel(column="a", by="g", row_condition=Column("g") != "d"),
        ex.ExpectColumnValuesToPassRollingHampel(column="a", order_by="id"),
    ],
    ids=["by group", "fetched"],
)
def test_rows_of_other_rules_are_named_in_sql(source, expectation):
    form = {"result_format": "COMPLETE", "unexpected_index_column_names": ["id"]}
    found = source.batch.validate(expectation, result_format=form).result
    value_of = FRAME.set_index("id")["a"]
    assert len(found["unexpected_index_list"]) == 20
    assert all(value_of[one["id"]] == one["a"] for one in found["unexpected_index_list"])
    if statement := found.get("unexpected_index_query"):
        expected = FRAME[(FRAME["a"] > 3) & FRAME["g"].isin(["50% off", "b"])]
        assert sorted(source.rows_of(statement)[1]) == list(
            zip(expected["id"], expected["a"], strict=True)
        )
