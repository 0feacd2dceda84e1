"""The page, as a browser shows it."""

import base64
import io
import os
import re
import shutil

import numpy as np
import polars as pl
import pytest
from matplotlib.image import imread
from pypdf import PdfReader

import covaria as cv
from covaria.cli import main
from covaria.report import Subject, render

HOSTILE = '</td><img src=x onerror="document.title=1"><script>document.title=1</script>{{ 7*7 }}'


def covaria(folder, line, noise=0):
    """y depends on the hostile column, on b, and through b alone on its echo."""
    rng = np.random.default_rng(0)
    a, b, c, d, e, *rest = rng.uniform(-1, 1, (5 + noise, 200))
    dirty = np.where(np.arange(200) == 7, -999, d)
    columns = {"y": 2 * a**2 + b, HOSTILE: a, "b": b, "c": c, "d": dirty, "<b>one</b>": 1}
    if noise:
        columns |= {"echo": e - 2 * b, "kind": np.where(b > 0, "high", "low")}
        columns |= {f"Bruit é {at}": values for at, values in enumerate(rest)}
    pl.DataFrame(columns).write_csv(folder / "table.csv")
    command, *options = line.split()
    with pytest.raises(SystemExit, match="0"):
        main([command, str(folder / "table.csv"), *options, "--report", str(folder / "page.html")])
    return folder / "page.html"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    programs = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    if (program := next(programs, None)) is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no Chromium on the PATH")
    with sync_playwright() as playwright:
        yield (browser := playwright.chromium.launch(executable_path=program))
        browser.close()


@pytest.fixture
def page(browser):
    with browser.new_context(offline=True, viewport={"width": 1280, "height": 720}) as context:
        yield context.new_page()


@pytest.fixture(scope="module")
def long_page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("long")
    return covaria(folder, "screen --target y --top 80", noise=100).as_uri()


def column(page, heading):
    place = page.locator(".sortable th").all_inner_texts().index(heading) + 1
    return page.locator(f".sortable tr:not([hidden]) td:nth-child({place})").all_inner_texts()


def sort(page, heading):
    page.locator(".sortable th", has_text=heading).click()


def bottom(page, selector):
    return page.locator(selector).first.evaluate("node => node.getBoundingClientRect().bottom")


def test_the_page_loads_offline_sorts_and_shows_a_hostile_name_as_text(tmp_path, page):
    address, requests, faults = covaria(tmp_path, "screen --target y").as_uri(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.goto(address)

    assert HOSTILE in column(page, "column") and page.title() == "What goes with y in table.csv"
    assert f"correlation would understate “{HOSTILE}”" in page.inner_text("#findings")
    assert "<b>one</b>\tis constant" in page.inner_text("#skipped")
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) == 3 and min(widths) > 0

    pvalues = sorted(column(page, "p-value"), key=float)
    assert pvalues != sorted(pvalues)  # so that sorting them as text would fail
    for expected in (pvalues, pvalues[::-1]):
        sort(page, "p-value")
        assert column(page, "p-value") == expected
    sort(page, "column")
    assert column(page, "column") == [HOSTILE, "b", "c", "d"]
    assert not faults and [url for url in requests if not url.startswith("data:")] == [address]


def test_the_first_screen_marks_findings_and_says_what_was_left_out(long_page, page):
    page.goto(long_page)
    marked = page.locator(".finding .name").all_inner_texts()
    assert set(marked) == {HOSTILE, "b", "echo", "kind"}
    assert "4 of 106 columns are linked to “y”" in page.inner_text(".verdict")
    notes = page.inner_text("#notes")
    assert "80 of 106 columns: --top 80 cut the other 26, with no finding among them" in notes
    assert "“<b>one</b>” is constant" in notes and "independent observation" in notes
    assert "1 cell of 'd'" in notes and "--measure dcor_bc" in notes
    assert bottom(page, "#notes") < bottom(page, ".finding") < 720
    assert column(page, "direction")[column(page, "column").index("echo")] == "↘ falls"


def test_search_keeps_the_ranks_and_outlasts_a_sort(long_page, page):
    page.goto(long_page)
    ranks = dict(zip(column(page, "column"), column(page, "#"), strict=True))
    wanted = {name for name in ranks if name.startswith("Bruit") and "9" in name}
    page.get_by_role("searchbox").fill("9 bRUIT e")
    sort(page, "column")
    assert len(wanted) > 5 and set(names := column(page, "column")) == wanted
    assert column(page, "#") == [ranks[name] for name in names]
    assert page.inner_text("#matches").startswith(f"{len(wanted)} of 80 rows match")
    page.get_by_role("searchbox").fill("")
    assert len(column(page, "#")) == 80


def test_ties_keep_their_rank_and_a_sort_returns_to_the_top(long_page, page):
    page.goto(long_page)
    ranks, box = column(page, "#"), page.locator("#results .scroll")
    sort(page, "column")
    for _ in ("ascending", "descending"):
        assert box.evaluate("box => (box.scrollTop = 900, box.scrollTop)") == 900
        sort(page, "rows")  # which are all 200
        assert column(page, "#") == ranks and box.evaluate("box => box.scrollTop") == 0


def test_a_phone_shows_every_figure_and_plots_that_can_be_read(long_page, page):
    page.set_viewport_size({"width": 390, "height": 844})
    page.goto(long_page)
    for selector in ("html", "#results .scroll"):
        assert page.eval_on_selector(selector, "node => node.scrollWidth <= node.clientWidth")
    assert bottom(page, "#notes") < bottom(page, ".finding") < 844
    images = page.evaluate("[...document.images].map(image => [image.currentSrc, image.width])")
    assert len(images) == 3
    for address, pixels in images:
        svg = base64.b64decode(address.partition(",")[2]).decode()
        scale = pixels / float(re.search(r'viewBox="0 0 ([\d.]+)', svg)[1])
        assert scale * min(map(float, re.findall(r"font(?:-size)?:[^;]*?([\d.]+)px", svg))) >= 10


def test_the_dark_theme_covers_the_plots_but_not_the_printed_page(long_page, page):
    def brightness(selector):
        shot = page.locator(selector).first.screenshot()
        return np.median(imread(io.BytesIO(shot))[..., :3])

    page.emulate_media(color_scheme="dark")
    page.goto(long_page)
    assert brightness("#findings") < 0.2 and brightness("figure") < 0.2
    page.emulate_media(media="print")
    assert brightness("#findings") > 0.9 and brightness("figure") > 0.9


def test_every_printed_page_of_the_table_has_its_headings(long_page, page):
    page.goto(long_page)
    sheets = [sheet.extract_text() for sheet in PdfReader(io.BytesIO(page.pdf())).pages]
    with_rows = [
        text for text in sheets if re.search(r"\b200$", text, re.MULTILINE) and "no " in text
    ]
    assert len(with_rows) > 1 and all("direction p-value q-value" in text for text in with_rows)
    assert sum(text.count("Bruit") for text in with_rows) >= 70


@pytest.mark.parametrize(
    ("line", "phrases", "plots"),
    [
        ("screen --target y --columns c --measure xi", ["“c” is not clearly linked to “y”"], 3),
        (
            "screen --target y --columns b,c,d --method permutation --resamples 99",
            ["≤ 0.01", "that 99 reshuffles", "below 0 is not an opposite effect"],
            3,
        ),
        ("matrix --top 1", ["shows 1 of 10 pairs", "“y” and “b” rise together"], 4),
        ("test --x b --y y --given c", ["a link of “b” to “y”, with “c” held fixed"], 2),
        ("markers --target kind --top 1", ["Higher in “low” than in the rest: “echo”"], 1),
        ("screen --target y --iterative", ["To explain “y”, keep", ">keep</button>"], 3),
        ("noise --target y --columns b", ["of the variation in “y”", "straight-line model"], 2),
        ("select --target y", ["and “b”, out of 5 candidates", "found no other input"], 3),
        ("select --target y --max-inputs 1", ["other inputs may well add more"], 3),
        ("lags --column c --max-lag 2", ["Nothing is selected"], 2),
        ("ica --columns b,c", ["separated into 2 sources"], 2),
    ],
)
def test_each_command_puts_its_findings_in_words(tmp_path, line, phrases, plots):
    html = covaria(tmp_path, line, noise="markers" in line).read_text("utf-8")
    assert [phrase for phrase in phrases if phrase not in html] == []
    assert len(re.findall("<img ", html)) >= plots and str(tmp_path) not in html
    figures = re.findall(r"data-numeric><button[^>]*>([^<]*)", html)
    assert [heading for heading in figures if f"<dt>{heading}</dt>" not in html] == []


def test_a_column_without_words_is_shown_as_it_is():
    result = cv.independence_test(np.arange(40), np.arange(40) ** 2)
    table = result.table() | {"new_figure": np.array([0.25]), "new_name": np.array([None])}
    html = render(result, Subject("A title", table=table))
    assert "new figure</button>" in html and ">0.25<" in html and "<dt>new" not in html
