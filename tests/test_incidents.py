"""Which findings are told as one incident."""

import numpy as np
import pandas as pd

import dq_outliers as dq


def incidents(**bad_rows):
    """The columns of each incident, when each column is out of range in the rows given for it."""
    table = pd.DataFrame({name: np.random.default_rng(0).random(500) for name in bad_rows})
    for name, rows in bad_rows.items():
        table.loc[rows, name] = 100 + np.arange(len(rows))
    run = dq.Suite([dq.Range(lower=0, upper=1)]).validate(table)
    assert [sorted(one.rows) for one in run.results] == list(bad_rows.values())
    assert sorted(at for one in run.incidents for at in one.results) == list(range(len(bad_rows)))
    return sorted(sorted(incident.columns) for incident in run.incidents)


ROWS = list(range(10, 410, 40))
OTHER_ROWS = [row + 7 for row in ROWS]


def test_columns_that_fail_in_the_same_rows_are_one_incident():
    assert incidents(a=ROWS, b=ROWS, c=ROWS) == [["a", "b", "c"]]


def test_columns_that_fail_in_nearly_the_same_rows_are_one_incident():
    assert incidents(a=ROWS, b=[*ROWS[1:], 499]) == [["a", "b"]]


def test_a_column_that_fails_in_other_rows_is_an_incident_of_its_own():
    assert incidents(a=ROWS, b=OTHER_ROWS, c=ROWS) == [["a", "c"], ["b"]]


def test_a_few_rows_in_common_do_not_join_two_columns():
    assert incidents(a=ROWS, b=ROWS[:3] + OTHER_ROWS[3:]) == [["a"], ["b"]]
