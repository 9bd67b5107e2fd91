"""Seeded property tests. Set DQ_EXAMPLES to fuzz for longer."""

import contextlib
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dq_outliers as dq
from tests.rules import DEFAULTS, DETECTORS

SAMPLES = st.builds(
    lambda seed, size, places: np.random.default_rng(seed).standard_t(2, (size, 2)).round(places),
    st.integers(0, 10**6),
    st.integers(12, 120),
    st.sampled_from([1, 6]),
)
LABELS = ["a", "b", "c", 0, ("a", 1)]
FEWEST_ROWS_TO_LEARN = 20


def kinds_of_cell(infinite):
    kinds = [
        st.floats(allow_infinity=infinite),
        st.integers(-(2**63), 2**63 - 1),
        st.integers(0, 3),
        st.floats(-9, 9, width=32),
        st.booleans(),
        st.text(max_size=4),
        st.datetimes(),
        st.dates(),
        st.timedeltas(min_value=pd.Timedelta(days=-9), max_value=pd.Timedelta(days=9999)),
        st.decimals(places=2, allow_nan=False, allow_infinity=infinite),
    ]
    others = [st.integers(), st.binary(max_size=2), st.lists(st.integers(), max_size=2)]
    return [*kinds, st.one_of(*kinds, *others)]


@st.composite
def frames(draw, sizes=(0, 1, 2, 5, 24, 60), infinite=True, unique_labels=False):
    size, columns = draw(st.sampled_from(sizes)), []
    cells = kinds_of_cell(infinite)
    labels = st.lists(st.sampled_from(LABELS), min_size=1, max_size=4, unique=unique_labels)
    for label in draw(labels):
        pool = draw(st.lists(draw(st.sampled_from(cells)) | st.none(), min_size=1, max_size=12))
        picks = np.random.default_rng(draw(st.integers(0, 99))).integers(len(pool), size=size)
        column = pd.Series([pool[at] for at in picks], dtype=object)
        convert = draw(
            st.sampled_from(
                [
                    lambda c: c,
                    pd.Series.infer_objects,
                    pd.Series.convert_dtypes,
                    lambda c: c.astype("category"),
                    lambda c: c.convert_dtypes(dtype_backend="pyarrow"),
                ]
            )
        )
        with contextlib.suppress(Exception):  # pandas cannot store every mixture every way
            column = convert(column)
        columns.append(column.rename(label))
    return pd.concat(columns, axis=1)


@pytest.mark.parametrize("detector", [*DETECTORS, dq.CommonModeOutliers()], ids=repr)
@given(rows=SAMPLES, factor=st.sampled_from([1e-6, 2.54, 1e9]), offset=st.sampled_from([0, 273.15]))
def test_what_is_flagged_does_not_depend_on_the_form(detector, rows, factor, offset):
    expected, rng = detector.detect(rows).mask, np.random.default_rng(0)
    assert (detector.detect((rows + offset) * [factor, 1]).mask == expected).all()
    assert (
        detector.detect(pd.DataFrame(rows, index=rng.integers(3, size=len(rows)))).mask == expected
    ).all()
    if not isinstance(detector, dq.CommonModeOutliers):  # more rows give chance more room
        gappy = np.insert(rows, [0, 5, 5], np.nan, axis=0)
        assert (detector.detect(gappy).mask[~np.isnan(gappy[:, 0])] == expected).all()
    if not isinstance(detector, dq.RollingHampel):
        order = rng.permutation(len(rows))
        assert (detector.detect(rows[order]).mask == expected[order]).all()


@given(frames())
def test_no_frame_causes_an_error_or_is_changed(frame):
    before = frame.copy()
    grouped = [
        dq.Hampel(by="a"),
        dq.Grubbs(by="a"),
        dq.ConstantColumns(by="a", share=0.8),
        dq.DuplicateColumns(by="a"),
        dq.InconsistentGroups(by="a"),
    ]
    others = [
        dq.DuplicateColumns(match="any", min_agreement=0.9),
        dq.KeyMismatch(key="a"),
        dq.IrrelevantColumns(columns=["b"], target="a"),
        dq.Boxplot(variant="adjusted"),
    ]
    run = dq.Suite([*DEFAULTS, *grouped, *others]).validate(frame)
    assert not [(one.rule, one.message) for one in run.results if one.status == "error"]
    json.dumps(run.record(), allow_nan=False)
    pd.testing.assert_frame_equal(frame, before)


@given(frames(sizes=(FEWEST_ROWS_TO_LEARN, 24, 60, 300), infinite=False, unique_labels=True))
def test_a_learned_suite_passes_what_it_learned_from(frame):
    """Infinities are not drawn, since they are a fault even in the batch that was learned from."""
    run = dq.suggest(frame).validate(frame)
    assert run.status == "pass", str(run)


@given(frames(sizes=(FEWEST_ROWS_TO_LEARN, 60), unique_labels=True), st.sampled_from([-1, 1]))
def test_only_infinities_stop_the_batch_that_was_learned_from(frame, sign):
    far = np.random.default_rng(0).normal(size=len(frame))
    far[3] = sign * np.inf
    frame = frame.set_axis(list(map(str, frame.columns)), axis=1).assign(far=far)
    run = dq.suggest(frame).validate(frame)
    alarms = [one for one in run.results if one.status not in ("pass", "skip")]
    assert ["far"] in [one.columns for one in alarms]
    assert not [one.message for one in alarms if "infinity" not in one.message]


@given(frames(sizes=(0, 1, 5, FEWEST_ROWS_TO_LEARN - 1), unique_labels=True))
def test_too_few_rows_are_not_learned_from(frame):
    with pytest.raises(dq.InputError, match=f"at least {FEWEST_ROWS_TO_LEARN} rows"):
        dq.suggest(frame)


@given(frames(sizes=(FEWEST_ROWS_TO_LEARN, 60)))
def test_columns_that_share_a_name_are_not_learned_from(frame):
    with pytest.raises(dq.InputError, match="Several columns are named"):
        dq.suggest(pd.concat([frame, frame.iloc[:, :1]], axis=1))


PIECES = [
    "a",
    "b",
    "1",
    "2.5",
    "1,234",
    "03/04/25",
    "2026-13-45",
    "NA",
    ",",
    ";",
    "\t",
    '"',
    "\n",
    "\n",
    "\r",
    " ",
    "é",
    "{",
    "-",
    "1e999",
    "[",
    '{"a":',
]


@given(
    st.lists(st.sampled_from(PIECES), max_size=40).map("".join).map(str.encode)
    | st.binary(max_size=40)
)
def test_any_file_is_read_or_refused(tmp_path, content):
    (tmp_path / "a.csv").write_bytes(content)
    with contextlib.suppress(dq.InputError):
        frame = dq.read(tmp_path / "a.csv")
        assert frame.index.is_unique
        assert dq.default_suite().validate(frame).status != "error"


WORDS = [
    "rules:",
    "rule:",
    "hampel",
    "outlier_fraction",
    "detector:",
    "where:",
    "columns:",
    "accept:",
    "version:",
    "key:",
    "<<:",
    "? ",
    "- ",
    "\n",
    "\n  ",
    " ",
    "[",
    "]",
    "{",
    "}",
    ",",
    "&a ",
    "*a",
    "1",
    "~",
    "'",
    "\x00",
]


@given(
    st.sampled_from(["", "rules:\n- rule: hampel\n  ", "rules: [{rule: outlier_fraction, "]),
    st.lists(st.sampled_from(WORDS), max_size=14),
)
def test_any_suite_is_loaded_or_refused(tmp_path, start, words):
    (tmp_path / "a.yaml").write_text(start + " ".join(words))
    with contextlib.suppress(dq.SuiteError):
        assert dq.Suite.from_yaml(tmp_path / "a.yaml").rules
