"""The page, as a browser shows it."""

import os
import re
import shutil

import numpy as np
import polars as pl
import pytest

from covaria.cli import main

HOSTILE = '</td><img src=x onerror="document.title=1"><script>document.title=1</script>{{ 7*7 }}'


def covaria(folder, line):
    rng = np.random.default_rng(0)
    a, b, c, d = rng.uniform(-1, 1, (4, 200))
    columns = {"y": 2 * a**2 + b, HOSTILE: a, "b": b, "c": c, "d": d, "<b>one</b>": 1}
    pl.DataFrame(columns).write_csv(folder / "table.csv")
    command, *options = line.split()
    with pytest.raises(SystemExit, match="0"):
        main([command, str(folder / "table.csv"), *options, "--report", str(folder / "page.html")])
    return folder / "page.html"


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    programs = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    if (program := next(programs, None)) is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no Chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser.new_context(offline=True).new_page()
        browser.close()


def test_the_page_loads_offline_sorts_and_shows_a_hostile_name_as_text(tmp_path, page):
    address, requests, faults = covaria(tmp_path, "screen --target y").as_uri(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.goto(address)

    def column(place):
        return page.locator(f"table.sortable td:nth-child({place})").all_inner_texts()

    assert HOSTILE in column(1) and page.title() == "What goes with y in table.csv"
    assert f"A straight line would understate “{HOSTILE}”" in page.inner_text("#findings")
    assert "<b>one</b>\tis constant" in page.inner_text("#skipped")
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) == 3 and min(widths) > 0

    pvalues = sorted(column(4), key=float)
    assert pvalues != sorted(pvalues)  # so that sorting them as text would fail
    for expected in (pvalues, pvalues[::-1]):
        page.get_by_role("button", name="pvalue").click()
        assert column(4) == expected
    page.get_by_role("button", name="column").click()
    assert column(1) == [HOSTILE, "b", "c", "d"]
    assert not faults and [url for url in requests if not url.startswith("data:")] == [address]


@pytest.mark.parametrize(
    ("line", "finding", "plots"),
    [
        ("screen --target y --columns c --measure xi", "none shows a dependence with “y”", 3),
        ("matrix --top 1", "Of the strongest 1 pair (of 10), 1 shows a dependence", 3),
        ("test --x b --y y", "speaks against independence", 2),
        ("noise --target y --columns b", "of the variance of “y”", 2),
        ("select --target y", "and “b”, out of 5 candidates", 3),
        ("lags --column c --max-lag 2", "Nothing is selected", 2),
        ("ica --columns b,c", "separated into 2 sources", 2),
    ],
)
def test_each_command_puts_its_findings_in_words(tmp_path, line, finding, plots):
    html = covaria(tmp_path, line).read_text("utf-8")
    assert finding in html and len(re.findall("<img ", html)) == plots
    assert str(tmp_path) not in html
