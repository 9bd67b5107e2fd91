"""Suites, exports and data docs that earlier versions wrote still open, and lose nothing."""

import html
import json
import re
import shutil

import great_expectations as gx
import pandera.pandas as pa
import pytest
import yaml

import dq_outliers as dq
from dq_outliers import checks, expectations
from tests.helpers import ROOT

RELEASES = sorted(path for path in (ROOT / "tests" / "released").iterdir() if path.is_dir())
pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
every_suite = pytest.mark.parametrize("name", ["written", "learned"])
every_table = pytest.mark.parametrize("table", ["orders_good.csv", "orders.csv"])


def stored_suite(release, name):
    return dq.Suite.from_yaml(release / f"{name}.yaml")


def stored_schema(release, name):
    return pa.DataFrameSchema.from_yaml(release / f"{name}.pandera.yaml")


def stored_expectations(release, name):
    return gx.ExpectationSuite(**json.loads((release / f"{name}.gx.json").read_bytes()))


def records_in(site):
    records = [json.loads(path.read_bytes()) for path in sorted(site.glob("runs/*.json"))]
    assert records
    return records


def verdicts(run):
    return [
        (one.rule, one.columns, one.status, one.evaluated, one.flagged, one.rows, one.keys)
        for one in run.results
    ]


@every_suite
def test_a_suite_keeps_every_rule_option_and_setting(release, name):
    stored = yaml.safe_load((release / f"{name}.yaml").read_bytes())
    opened = yaml.safe_load(stored_suite(release, name).to_yaml())
    for rule, expected in zip(opened["rules"], stored.pop("rules"), strict=True):
        assert rule.items() >= expected.items()
    del stored["version"]
    assert opened.items() >= stored.items()


@every_suite
def test_a_suite_gives_the_verdicts_that_its_release_recorded(release, name):
    record = [one for one in records_in(release / "site") if one["suite"] == name][-1]
    run = stored_suite(release, name).validate(dq.read(release / "orders.csv"))
    assert run.status == record["status"] == "fail"
    assert [(one.rule, one.columns, one.status, one.flagged) for one in run.results] == [
        (one["rule"], one["columns"], one["status"], one["flagged"]) for one in record["results"]
    ]


def test_a_learned_suite_still_passes_what_it_learned_from(release):
    run = stored_suite(release, "learned").validate(dq.read(release / "orders_good.csv"))
    assert run.status == "pass", run


@every_suite
def test_a_pandera_export_has_the_rules_and_settings_of_its_suite(release, name):
    suite, schema = stored_suite(release, name), stored_schema(release, name)
    assert schema.name == suite.name
    assert [check.rule for check in schema.checks] == list(suite.rules)
    assert [check.settings for check in schema.checks] == [suite.settings] * len(suite.rules)


@every_suite
def test_a_gx_export_has_the_rules_and_settings_of_its_suite(release, name):
    def described(suite):
        return [
            (
                type(one),
                one.configuration.kwargs,
                one.severity,
                one.meta["dq_outliers"].get("suite"),
            )
            for one in suite.expectations
        ]

    stored = json.loads((release / f"{name}.gx.json").read_bytes())
    opened = stored_expectations(release, name)
    assert (opened.name, len(opened.expectations)) == (name, len(stored["expectations"]))
    assert described(opened) == described(stored_suite(release, name).to_gx())


@every_suite
@every_table
def test_a_pandera_export_gives_the_verdicts_of_its_suite(release, name, table):
    frame = dq.read(release / table)
    run = checks.judge(stored_schema(release, name), frame)
    assert verdicts(run) == verdicts(stored_suite(release, name).validate(frame))


@every_suite
@every_table
def test_a_gx_export_gives_the_verdicts_of_its_suite(release, name, table):
    frame = dq.read(release / table)
    run = expectations.validate(stored_expectations(release, name), frame)
    assert verdicts(run) == verdicts(stored_suite(release, name).validate(frame))


@pytest.fixture
def site(release, tmp_path):
    return shutil.copytree(release / "site", tmp_path / "site")


@pytest.fixture(scope="module")
def rebuilt_sites(tmp_path_factory):
    """Each release's site, with its pages deleted and written again from the records."""
    sites = {}
    for release in RELEASES:
        site = shutil.copytree(release / "site", tmp_path_factory.mktemp("rebuilt") / "site")
        for page in list(site.rglob("*.html")):
            page.unlink()
        dq.rebuild_docs(site)
        sites[release] = site
    return sites


@pytest.fixture
def rebuilt_runs(release, rebuilt_sites):
    """Each stored record, with its rebuilt page."""
    return [
        (record, page_of(rebuilt_sites[release], record)) for record in records_in(release / "site")
    ]


def page_of(site, record):
    return (site / "runs" / f"{record['id']}.html").read_text("utf-8")


def text_of(markup):
    """The words of some HTML, with code in backticks as messages have it."""
    spaced = re.sub(r"<[^>]*>", " ", re.sub(r"</?code>", "`", markup))
    return " ".join(html.unescape(spaced).split())


def figures_of(page):
    """The drawing in each figure, by the figure's label."""
    figures = re.findall(r'<figure[^>]*aria-label="([^"]*)"[^>]*>(.*?)</figure>', page, re.S)
    return {html.unescape(label): body for label, body in figures if "<svg" in body}


def listed_runs(site):
    return set(re.findall(r'href="runs/([^"]+)\.html"', (site / "index.html").read_text("utf-8")))


def test_a_rebuilt_site_lists_every_run(release, rebuilt_sites):
    stored = records_in(release / "site")
    assert listed_runs(rebuilt_sites[release]) == {record["id"] for record in stored}
    assert records_in(rebuilt_sites[release]) == stored


def test_rebuilt_pages_show_every_result(rebuilt_runs):
    for record, page in rebuilt_runs:
        parts = re.split(r'<\w+ [^>]*id="result-(\d+)"[^>]*>', page)
        shown = dict(zip(map(int, parts[1::2]), map(text_of, parts[2::2]), strict=True))
        assert sorted(shown) == list(range(len(record["results"])))
        leads = {incident["results"][0]: incident for incident in record["incidents"]}
        for place, result in enumerate(record["results"]):
            # The result that leads an incident is shown with the incident's status and headline.
            lead = leads.get(place, {"status": result["status"], "headline": ""})
            assert f"{lead['status']} {result['rule']} {lead['headline']}" in shown[place]
            assert result["message"].replace(lead["headline"], "").strip() in shown[place]


def test_rebuilt_pages_show_the_chart_of_every_incident(release, rebuilt_runs):
    """An incident shows the first chart among its results."""
    kinds = set()
    for record, page in rebuilt_runs:
        figures, text = figures_of(page), text_of(page)
        assert len(figures) >= len(figures_of(page_of(release / "site", record)))
        for incident in record["incidents"]:
            results = [record["results"][at] for at in incident["results"]]
            for result in [one for one in results if one.get("chart")][:1]:
                chart = result["chart"]
                kinds.add(chart["kind"])
                if chart["kind"] == "realigned":
                    for row in chart["rows"]:
                        assert text_of(" ".join(row["found"])) in text
                        assert text_of(" ".join(row["realigned"])) in text
                else:
                    assert f"Chart: {result['message']}" in figures
    assert kinds > {"realigned"}


def test_every_stored_chart_can_be_drawn(release, site):
    """Each result with a chart is made an incident of its own, so that none is hidden by another."""
    for record in records_in(site):
        record["incidents"] = [
            {
                "status": one["status"],
                "headline": one["message"],
                "columns": one["columns"],
                "results": [place],
                "other_rows": 0,
            }
            for place, one in enumerate(record["results"])
            if one.get("chart")
        ]
        (site / "runs" / f"{record['id']}.json").write_text(json.dumps(record))
    dq.rebuild_docs(site)
    for record in records_in(release / "site"):
        figures = figures_of(page_of(site, record))
        for result in record["results"]:
            if result.get("chart") and result["chart"]["kind"] != "realigned":
                assert f"Chart: {result['message']}" in figures


def test_rebuilt_pages_show_every_profile(rebuilt_runs):
    for record, page in rebuilt_runs:
        _, section = page.split("Column profiles")
        parts = re.split(r"<(?:summary|td)><code>([^<]*)</code>", section)
        shown = dict(zip(map(html.unescape, parts[1::2]), parts[2::2], strict=True))
        assert sorted(shown) == sorted(profile["name"] for profile in record["profiles"])
        for profile in record["profiles"]:
            markup = shown[profile["name"]]
            text = f" {text_of(markup)} "
            for value in [f"{profile['missing']:,}", *profile.get("statistics", {}).values()]:
                assert f" {value} " in text
            assert text_of(profile.get("stem_and_leaf", "")) in text
            assert bool(figures_of(markup)) == ("plots" in profile)


def test_a_new_run_leaves_the_old_ones_listed_and_unchanged(release, site):
    old = {path.name: path.read_bytes() for path in (site / "runs").iterdir()}
    run = stored_suite(release, "learned").validate(dq.read(release / "orders_good.csv"))
    page = run.write_docs(site)
    assert listed_runs(site) == {page.stem, *(one["id"] for one in records_in(release / "site"))}
    assert {name: (site / "runs" / name).read_bytes() for name in old} == old
