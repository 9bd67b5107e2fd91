"""The site in headless Chromium."""

import shutil

import pandas as pd
import pytest

import dq_outliers as dq
from tests.engines import lacking, needs
from tests.helpers import B

HOSTILE = "<img src=x onerror=alert(1)>$a^b$</svg>"


@pytest.fixture(scope="module")
def browser():
    needs("playwright")
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        lacking("chromium")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        yield playwright.chromium.launch(executable_path=program, args=quiet)


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    table = pd.DataFrame(
        {HOSTILE: [*B * 3, 90], "fine": range(25), "same": "</td><script>alert(2)</script>"}
    )
    suite = dq.Suite([dq.Hampel(), dq.ConstantColumns(severity="warn")], HOSTILE, key="same")
    suite.validate(table[:24]).write_docs(folder)
    suite.validate(table).write_docs(folder)
    return (folder / "index.html").as_uri()


@pytest.fixture
def latest_run(browser, index):
    trouble = []

    def open_page(**options):
        page = browser.new_page(**options)
        page.on(
            "request",
            lambda request: (
                request.url.startswith(("file:", "data:")) or trouble.append(request.url)
            ),
        )
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: trouble.append(str(what)))
        page.goto(index)
        assert page.locator(".runs .badge").all_inner_texts() == ["✕ FAIL", "▲ WARN"]
        page.locator(".runs a").first.click()
        return page

    yield open_page
    assert not trouble


def test_hostile_names_stay_text(latest_run):
    page = latest_run()
    assert page.title() == f"{HOSTILE} failed"
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 1
    assert HOSTILE[:31] in page.locator("article svg").text_content()


def test_filters(latest_run):
    page = latest_run()
    page.select_option("[name=status]", "warn")
    assert page.locator("article:visible .rule").all_inner_texts() == ["constant_columns"]
    page.select_option("[name=status]", "")
    page.select_option("[name=column]", label="fine")
    assert page.locator("article:visible").count() == 0
    assert "25 values of fine" in page.locator(".results li:visible").inner_text()


def test_a_phone_in_the_dark_without_javascript(latest_run):
    page = latest_run(
        java_script_enabled=False, color_scheme="dark", viewport={"width": 360, "height": 700}
    )
    assert page.locator("article mark").inner_text() == "90"
    assert not page.locator("#filters").is_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 23, 28)"
