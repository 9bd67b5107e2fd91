"""The samples, the examples in the docs, and the files made from the code."""

import json
import re
import runpy
import shlex
import shutil
from pathlib import Path

import jsonschema
import pytest
import yaml

import dq_outliers as dq
from dq_outliers.rules.catalog import catalog
from tests.helpers import ROOT, python
from tests.rules import documented

SAMPLES = ROOT / "sample_suites"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, cli, tmp_path, own_rules):
    shutil.copytree(SAMPLES, tmp_path / "sample_suites")
    exec("\n".join(blocks(page, "python")), {"__name__": __name__})
    for text in blocks(page, "yaml"):
        (tmp_path / "example.yaml").write_text(text)
        assert (
            dq.Suite.from_yaml("example.yaml").validate(dq.read(SAMPLES / "orders_good.csv")).status
            == "pass"
        )
    for step in "".join(blocks(page, "console")).split("$ dq-outliers ")[1:]:
        command, *lines = step.splitlines()
        status, shown, _ = cli(*shlex.split(command))
        assert status < 2
        assert all(part in shown for line in lines for part in line.split(" ... ")), shown
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists()


def test_generated_files_are_current():
    for name, text in runpy.run_path(ROOT / "scripts/regenerate.py")["generated"]().items():
        assert (ROOT / name).read_text(encoding="utf-8") == text, f"run `make generated` for {name}"


def test_every_rule_has_a_sample_or_an_example_that_fits_the_schema():
    schema, seen = json.loads((ROOT / "docs/suite.schema.json").read_text(encoding="utf-8")), set()
    for path in SAMPLES.glob("*.yaml"):
        jsonschema.validate(yaml.safe_load(path.read_text()), schema)
        seen |= {rule.name for rule in dq.Suite.from_yaml(path).rules}
    for name in set(catalog()) - seen:
        rule, _ = documented(catalog()[name])
        jsonschema.validate({"rules": [rule.to_dict()]}, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"rules": [{"rule": "hampel", "treshold": 3}]}, schema)


def sample(suite, data=None):
    return dq.Suite.from_yaml(SAMPLES / f"{suite}.yaml").validate(
        dq.read(SAMPLES / f"{data or suite}.csv")
    )


@pytest.mark.parametrize("suite", ["orders", "orders_learned"])
def test_the_planted_faults_are_found(suite):
    assert sample(suite, "orders_good").status == "pass"
    failed = [one for one in sample(suite, "orders").results if one.status == "fail"]
    assert {row for one in failed for row in one.rows} == {
        17,
        88,
        231,
        232,
        410,
        555,
        300,
        120,
        121,
        122,
    }


def test_the_shutdown_is_masked_from_three_sigma():
    sigma, hampel, common_mode, *_ = sample("flow_meter").results
    assert sigma.flagged == 0
    assert sorted(hampel.rows) == sorted(common_mode.rows) == list(range(280, 380))


def test_the_classical_tests_agree_on_the_vial():
    assert [one.keys for one in sample("laboratory").results if one.flagged] == [
        [{"vial": "V17"}]
    ] * 6


def test_every_audit_of_the_survey_finds_its_fault():
    assert {one.status for one in sample("survey").results} == {"fail", "warn"}


def test_the_checkpoint_example(tmp_path):
    code = "import runpy, sys; del sys.argv[0]; runpy.run_path(sys.argv[0])"
    done = python(code, tmp_path, ROOT / "expectations/checkpoint.py", SAMPLES / "orders.csv")
    assert (done.returncode, "orders failed" in done.stdout) == (1, True), done.stderr
    sites = re.findall(r"Docs: +file://(.*)", done.stdout, re.IGNORECASE)
    assert ["orders" in Path(site).read_text() for site in sites] == [True, True]
