"""The command line, the outputs for CI, and the site's files."""

import csv
import json
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from junitparser import JUnitXml

import dq_outliers as dq
from dq_outliers.report import site
from dq_outliers.rules.detectors.hampel import Hampel
from tests.helpers import B, orders, python
from tests.rules import rules

OUTPUTS = [
    "--json",
    "r.json",
    "--junit",
    "r.xml",
    "--markdown",
    "r.md",
    "--html",
    "r.html",
    "--flagged-rows",
    "r.csv",
]
SPIKE = pd.DataFrame({"x": [*B * 3, 90]})


@pytest.mark.parametrize("via", ["native", "pandera", "gx"])
@pytest.mark.parametrize(
    ("rule", "flags", "status"),
    [
        ("hampel", [], 1),
        ("{rule: hampel, severity: warn}", [], 0),
        ("{rule: hampel, severity: warn}", ["--strict"], 1),
        ("missing_columns", ["--strict"], 0),
    ],
)
def test_exit_statuses(cli, via, rule, flags, status):
    SPIKE.to_csv("a.csv", index=False)
    Path("s.yaml").write_text(f"rules: [{rule}]")
    assert cli("validate", "a.csv", "--suite", "s.yaml", "--via", via, "--no-docs", *flags)[
        ::2
    ] == (status, "")
    assert not Path("data_docs").exists()


def test_runs_that_cannot_be_done(cli, monkeypatch):
    SPIKE.to_csv("a.csv", index=False)
    Path("s.yaml").write_text("rules: [hampel]")
    for arguments, reason in [
        (["--suite", "absent.yaml"], "Cannot read the suite"),
        (["--json", "a.csv"], "already an input"),
        (["--via", "other"], "other"),
    ]:
        status, _, error = cli("validate", "a.csv", *arguments)
        assert (status, reason in error) == (2, True), error
    monkeypatch.setattr(Hampel, "fences", lambda *_: 1 / 0)
    assert cli("validate", "a.csv", "--suite", "s.yaml", "--no-docs")[0] == 2


def test_rules_are_explained(cli):
    assert "usual_levels" in cli("rules")[1]
    assert "How many robust deviations" in cli("rules", "hampel")[1]
    assert "Did you mean `hampel`?" in cli("rules", "hample")[2]


def test_junit_tells_the_truth(cli):
    SPIKE.assign(text="a", fine=range(25)).to_csv("a.csv", index=False)
    Path("s.yaml").write_text("rules: [hampel]")
    cli("validate", "a.csv", "--suite", "s.yaml", *OUTPUTS)
    (suite,) = JUnitXml.fromfile("r.xml")
    assert (suite.tests, suite.failures, suite.skipped, suite.errors) == (3, 1, 1, 0)
    assert [(case.name, [type(one).__name__ for one in case.result]) for case in suite] == [
        ("hampel[x]", ["Failure"]),
        ("hampel[text]", ["Skipped"]),
        ("hampel[fine]", []),
    ]
    assert Path("r.csv").read_text().splitlines() == ["line,x,reason", "26,90,hampel in x (fail)"]


def test_users_text_stays_text(cli, tmp_path):
    name, key = "=cmd()<b>[x](y)\x1b[2J$a^b$", "@SUM(1)"
    SPIKE.rename(columns={"x": name}).assign(key=key).to_parquet("a.parquet")
    dq.Suite([dq.Hampel()], "../../<i>", key="key").to_yaml("s.yaml")
    _, shown, _ = cli("validate", "a.parquet", "--suite", "s.yaml", *OUTPUTS)
    assert "\x1b" not in shown
    assert next(iter(JUnitXml.fromfile("r.xml"))).name == "../../<i>"
    assert not [markup for markup in ("<b>", "<i>", "[x](") if markup in Path("r.md").read_text()]
    assert not [
        cell
        for row in csv.reader(Path("r.csv").read_text().splitlines())
        for cell in row
        if cell.startswith(("=", "@"))
    ]
    assert {path.parent.name for path in Path("data_docs").rglob("*.*")} == {"data_docs", "runs"}


@pytest.mark.parametrize("via", ["native", "pandera", "gx"])
@pytest.mark.parametrize("redact", [False, True])
def test_what_is_published(cli, tmp_path_factory, via, redact):
    table = orders(300).assign(
        email=[f"person{row}@example.org" for row in range(300)], same="Sesame"
    )
    table.loc[7, "kg"], table.loc[20:30, "km"] = 86753, -4321
    table.to_csv(data := tmp_path_factory.mktemp("data") / "a.csv", index=False)
    shown = cli("validate", data, "--key", "id", "--via", via, *OUTPUTS, *["--redact"] * redact)[1]
    published = (
        shown + "".join(path.read_text() for path in Path().rglob("*") if path.is_file())
    ).replace(",", "")
    assert "example.org" not in published
    assert [secret in published for secret in ("86753", "-4321", "Sesame")] == [not redact] * 3


def test_no_rule_leaks_under_redaction():
    for rule, table in rules():
        record = json.dumps(dq.Suite([rule], redact=True).validate(table).record())
        assert not [
            value for value in ("9,400", "900", "999", "NORTH!", "five", "east") if value in record
        ], rule


def test_a_page_does_not_grow_with_the_rows():
    sizes = [
        len(dq.Suite([dq.Hampel(columns=["amount", "km"])]).validate(orders(size)).to_html())
        for size in (20_000, 400_000)
    ]
    assert sizes[1] < 1.1 * sizes[0] < 500_000


def test_plots_and_the_notebook_view():
    run = dq.Suite([dq.Grubbs()]).validate(SPIKE)
    assert len(dq.plot_result(run.results[0]).axes) == len(dq.plot_column(SPIKE, "x").axes) == 2
    assert "suite failed" in run._repr_html_()


def test_profiles_point_out_masking_and_skew():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "normal": rng.normal(size=500),
            "skewed": rng.lognormal(size=500),
            "masked": np.r_[np.zeros(100), rng.normal(90, 2, 400)],
        }
    )
    run = dq.Suite([dq.Grubbs()]).validate(table)
    found = {
        one["name"]: (one["masked"], one["far_from_normal"]) for one in run.record()["profiles"]
    }
    assert (found["normal"], found["masked"], found["skewed"][1]) == (
        (False, False),
        (True, True),
        True,
    )
    assert "assumes a normal sample, and <code>skewed</code>" in run.to_html()


@pytest.fixture
def record():
    return dq.Suite([dq.ConstantColumns()]).validate(pd.DataFrame({"x": ["a", "a"]})).record()


def linked_runs(folder):
    pages = [folder / "index.html", *folder.glob("history/*.html")]
    return {name for page in pages for name in re.findall(r'runs/([^"]+)"', page.read_text())}


def test_runs_at_the_same_time_lose_nothing_and_the_site_can_be_rebuilt(tmp_path, record):
    with ThreadPoolExecutor(4) as pool:
        pages = set(pool.map(lambda _: site.add_run(tmp_path, record).name, range(70)))
    assert linked_runs(tmp_path) == pages
    assert (tmp_path / "index.html").read_text().count("<time") == site.RUNS_PER_PAGE
    before = {page: (tmp_path / "runs" / page).read_text() for page in pages}
    for path in [*tmp_path.rglob("*.html"), tmp_path / ".dq-outliers-index"]:
        path.unlink()
    dq.rebuild_docs(tmp_path)
    assert linked_runs(tmp_path) == pages
    assert before == {page: (tmp_path / "runs" / page).read_text() for page in pages}


@pytest.mark.parametrize("survives", range(4))
def test_an_interrupted_run_leaves_a_site_that_opens(tmp_path, record, monkeypatch, survives):
    first, replace, calls = site.add_run(tmp_path, record), Path.replace, iter(range(9))

    def interrupted(*arguments):
        if next(calls) == survives:
            raise KeyboardInterrupt
        return replace(*arguments)

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        site.add_run(tmp_path, record)
    assert linked_runs(tmp_path) == {first.name}
    assert not list(tmp_path.rglob("*.tmp"))
    assert {first.name, site.add_run(tmp_path, record).name} <= linked_runs(tmp_path)


def test_a_file_of_someone_elses_is_left_alone(tmp_path, record):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(dq.InputError, match="not written by dq-outliers"):
        site.add_run(tmp_path, record)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    "program", [sys.executable, shutil.which("false"), "absent"], ids=["works", "fails", "absent"]
)
def test_the_command_line_draws_in_another_process_or_else_itself(tmp_path, program):
    pd.DataFrame({"x": [*B * 5, 900]}).to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "json.py").write_text("raise SystemExit('a file beside the data was run')")
    code = f"""
import atexit, sys
sys.path.pop(0)
sys.executable = {program!r}
atexit.register(lambda: print("matplotlib" in sys.modules))
from dq_outliers.cli import main
main()
"""
    done = python(code, tmp_path, "validate", "data.csv")
    (page,) = (tmp_path / "data_docs" / "runs").glob("*.html")
    assert done.stdout.splitlines()[-1] == str(program != sys.executable)
    assert page.read_text().count("<svg") == 2
