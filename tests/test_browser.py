"""The site in headless Chromium."""

import io
import re
import shutil
from mimetypes import guess_type

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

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


GX_ASSETS = {
    "jquery-3.7.1.min.js": "jquery@3.7.1/dist/jquery.min.js",
    "popper.min.js": "popper.js@1.12.9/dist/umd/popper.min.js",
    "bootstrap.min.js": "bootstrap@4.3.1/dist/js/bootstrap.min.js",
    "bootstrap.min.css": "bootstrap@4.3.1/dist/css/bootstrap.min.css",
    "bootstrap-prefers-dark.css": "@forevolve/bootstrap-dark@1.1.0/dist/css/bootstrap-prefers-dark.css",
    "bootstrap-table.min.js": "bootstrap-table@1.19.1/dist/bootstrap-table.min.js",
    "bootstrap-table.min.css": "bootstrap-table@1.19.1/dist/bootstrap-table.min.css",
}
"""What GX's pages load from the web to lay out a table, and where npm has each."""
LABELS_OUTSIDE = """image => {
    const source = atob(image.src.split(",")[1]);
    const holder = document.body.appendChild(document.createElement("div"));
    holder.innerHTML = source;
    const frame = holder.firstChild.getBoundingClientRect();
    const outside = [...holder.querySelectorAll("text")].filter(text => {
        const box = text.getBoundingClientRect();
        return box.left < frame.left || box.right > frame.right
            || box.top < frame.top || box.bottom > frame.bottom;
    }).map(text => text.textContent);
    holder.remove();
    return outside;
}"""


@pytest.fixture(scope="module")
def serve_gx_assets(npm_file):
    """A route that answers GX's requests from npm's packages, and lets none leave the machine."""
    files = {name: npm_file(address) for name, address in GX_ASSETS.items()}

    def serve(route):
        if (name := route.request.url.rpartition("/")[2]) in files:
            headers = {"Access-Control-Allow-Origin": "*"}
            route.fulfill(body=files[name], content_type=guess_type(name)[0], headers=headers)
        else:
            route.abort()

    return serve


@pytest.fixture(scope="module")
def gx_page(tmp_path_factory):
    import great_expectations as gx

    from dq_outliers import expectations

    folder = tmp_path_factory.mktemp("gx")
    names = [HOSTILE, "a rather long name for a column, as some systems export them", *"cdefgh"]
    frame = pd.DataFrame({name: [*B * 3, 90] for name in names}) * 1234.5678
    context = gx.get_context(mode="file", project_root_dir=folder)
    asset = context.data_sources.add_pandas("frames").add_dataframe_asset("frame")
    rules = [
        expectations.ExpectColumnValuesToPassHampel(),
        expectations.ExpectColumnValuesToPassGeneralizedESD(column="c"),
    ]
    definition = gx.ValidationDefinition(
        name="load",
        data=asset.add_batch_definition_whole_dataframe("all"),
        suite=context.suites.add(gx.ExpectationSuite("load", rules)),
    )
    context.validation_definitions.add(definition).run(batch_parameters={"dataframe": frame})
    context.build_data_docs()
    (page,) = folder.glob("gx/uncommitted/data_docs/local_site/validations/**/*.html")
    return page.as_uri(), names


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_gxs_own_docs_show_every_failing_column(browser, serve_gx_assets, gx_page, scheme):
    address, names = gx_page
    page, dialogs = browser.new_page(color_scheme=scheme), []
    page.on("dialog", lambda dialog: dialogs.append(dialog) or dialog.dismiss())
    page.route(re.compile("^https?:"), serve_gx_assets)
    page.goto(address)
    page.locator(".bootstrap-table").first.wait_for()  # so GX's scripts have run
    text = page.locator("body").inner_text()
    assert all(f"values of {name} lies outside" in text for name in names)
    charts = page.get_by_alt_text("Chart of the finding").all()
    assert (len(charts), dialogs) == (len(names) + 1, [])
    for chart in charts:
        assert chart.evaluate(LABELS_OUTSIDE) == []
        box, cell = chart.bounding_box(), chart.locator("xpath=ancestor::td").last.bounding_box()
        assert 300 < box["width"] <= cell["x"] + cell["width"] - box["x"]
    pixels = imread(io.BytesIO(charts[0].screenshot()))[..., :3].mean(axis=2)
    assert (np.median(pixels) > 0.95, pixels.min() < 0.4) == (True, True)  # dark ink on white
