"""What is particular to each database, and to the caller's own connection."""

import numpy as np
import pandas as pd
import pytest

import dq_outliers as dq
from dq_outliers import limits
from tests.engines import assert_agree, into_database, needs
from tests.helpers import B, orders

sa = needs("sqlalchemy")


@pytest.fixture(params=["sqlite", "postgresql", "mariadb"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/test.db"
    return request.getfixturevalue(request.param)


def execute(url, *statements):
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)


def as_table_and_as_query(suite, url, name):
    given = [dq.SqlTable(url, name), dq.SqlTable(url, query=f"select * from {name}")]
    table, query = (suite.validate(one) for one in given)
    assert table.to_dict() == query.to_dict()
    assert "<svg" in table.to_html() or table.status != "fail"
    return table


def test_the_callers_connection_is_used_and_left_as_it_is(url):
    execute(
        url,
        "create table loaded (kg real)",
        f"insert into loaded values {','.join(f'({kg})' for kg in B)}",
    )
    suite = dq.Suite([dq.Hampel()])
    with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
        connection.exec_driver_sql("insert into loaded values (9999)")
        run = suite.validate(dq.SqlTable(connection, "loaded"))
        assert (run.status, run.row_count) == ("fail", 9)
        with pytest.raises(dq.InputError):
            suite.validate(dq.SqlTable(connection, query="select absent from loaded"))
        assert connection.exec_driver_sql("select count(*) from loaded").scalar() == 9
        connection.rollback()
        connection.execution_options(isolation_level="AUTOCOMMIT")
        assert suite.validate(dq.SqlTable(connection, "loaded")).row_count == 8


@pytest.mark.parametrize("first", ["''", "'heavy'", "x'00'", "null", "3"])
def test_sqlite_types_come_from_the_whole_column(tmp_path, first):
    url = f"sqlite:///{tmp_path}/test.db"
    rows = [
        f"({kg + 0.5}, '2026-03-0{kg} 10:00:00.25+02:00', {kg % 2}, {kg})" for kg in [*B * 3, 9]
    ]
    execute(
        url,
        "create table t (kg real, day text, flag boolean, untyped)",
        f"insert into t values ({first}, {first}, null, {first}), {','.join(rows)}, (1e9, '2062-03-01', 1, 90)",
    )
    run = as_table_and_as_query(dq.Suite([dq.Hampel(threshold=9), dq.MixedTypes()]), url, "t")
    assert [(one.status, one.flagged) for one in run.results[:4]] == [
        ("fail", 1),
        ("fail", 1),
        ("skip", 0),
        ("fail", 1),
    ]
    assert run.results[4].flagged == (first != "null")


@pytest.mark.parametrize(
    ("name", "cell", "worst"),
    [
        ("in_a_domain", "{n}::amount", "9,999"),
        ("as_money", "{n}::numeric::money", "9,999"),
        ("nan_first", "case i when 1 then 'NaN' else {n}::float8 end", "9,999"),
        ("infinite", "case i when 7 then date 'infinity' else {day} end", "infinity"),
        ("far", "case i when 7 then date '20240-01-01' else {day} end", "20240-01-01"),
        (
            "last",
            "case i when 7 then timestamp '9999-12-31 23:59:59.999999' else {day} end",
            ".999999",
        ),
        ("ancient", "case i when 7 then timestamptz '0044-03-15 BC' else {day} end", "-03-15"),
    ],
)
def test_postgresql_types(postgresql, name, cell, worst):
    cell = cell.format(
        n="(case i when 7 then 9999 else mod(i, 10) end)", day="date '2024-01-01' + mod(i, 10)"
    )
    domain = ["create domain amount as numeric(10, 2)"] if "amount" in cell else []
    execute(
        postgresql,
        *domain,
        f"create table {name} as select i, {cell} v from generate_series(1, 99) i",
    )
    suite = dq.Suite(
        [dq.Hampel(columns=["v"]), dq.DisguisedMissing(), dq.ConstantColumns()], key="i"
    )
    run = as_table_and_as_query(suite, postgresql, name)
    assert (run.status, run.results[0].keys) == ("fail", [{"i": 7}])
    assert worst in run.results[0].message


def test_a_wide_mahalanobis_rule_is_not_refitted_for_each_column(tmp_path, monkeypatch):
    fits, fit = [], dq.Mahalanobis.shape
    monkeypatch.setattr(dq.Mahalanobis, "shape", lambda *given: fits.append(1) or fit(*given))
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 20))).add_prefix("x")
    dq.Suite([dq.Mahalanobis()]).validate(into_database(f"sqlite:///{tmp_path}/test.db", frame))
    assert len(fits) == 1


def test_mariadb_is_read_into_memory_and_keeps_its_zeros(mariadb):
    frame = orders(400).assign(day=lambda table: table["day"].dt.floor("s"))
    frame.loc[:39, "kg"] = 0.0
    table = into_database(mariadb, frame)
    suite = dq.Suite(
        [dq.DisguisedMissing(), dq.Hampel(), dq.MissingColumns(max_missing=0)], key="id"
    )
    found = assert_agree(suite, frame, table).results[0]
    assert (found.columns, found.flagged, found.rows) == (["kg"], 40, [])
    run = dq.Suite([dq.MisalignedRows(), dq.MissingColumns()]).validate(table)
    assert run.to_dict()["left_out"]["rules"] == ["misaligned_rows"]


def test_mariadb_is_refused_past_the_limit(mariadb, monkeypatch, cli):
    frame = orders(50)
    table = into_database(mariadb, frame).table
    for limit, status in ((frame.size, 0), (frame.size - 1, 2)):
        monkeypatch.setattr(limits, "FETCHED_CELLS", limit)
        found, _, error = cli("validate", mariadb, "--table", table, "--no-docs")
        assert (found, "read into memory" in error) == (status, bool(status))


def test_a_wide_mahalanobis_rule_needs_no_parameter_for_each_number(postgresql, monkeypatch):
    monkeypatch.setattr(limits, "SAMPLED_ROWS", 150)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 20))).add_prefix("x")
    frame.loc[7, "x3"] = 90
    engine, sent = sa.create_engine(postgresql, poolclass=sa.NullPool), []
    sa.event.listen(engine, "before_cursor_execute", lambda *given: sent.append(len(given[3])))
    table = dq.SqlTable(engine, into_database(postgresql, frame).table)
    assert dq.Suite([dq.Mahalanobis()]).validate(table).results[0].flagged == 1
    assert max(sent) < 20**2


def test_30_february_is_no_date_in_sqlite(tmp_path):
    url = f"sqlite:///{tmp_path}/test.db"
    days = ",".join(f"('2026-02-{day}')" for day in range(10, 31, 4))
    execute(url, "create table days (day text)", f"insert into days values {days}")
    (found,) = as_table_and_as_query(dq.Suite([dq.MixedTypes()]), url, "days").results
    assert (found.flagged, "2026-02-30" in found.message) == (1, True)


def test_long_whole_decimals_stay_distinct_in_postgresql(postgresql):
    ids = f"select ({10**18} + n)::numeric(38, 0) as id from generate_series(1, 40) as n"
    suite = dq.Suite([dq.ConstantColumns(), dq.DuplicateRows(), dq.Outliers()])
    assert suite.validate(dq.SqlTable(postgresql, query=ids)).status == "pass"
