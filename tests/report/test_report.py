"""The page, as a browser shows it."""

import base64
import io
import json
import os
import re
import shutil
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from matplotlib.image import imread
from oracles.firefox import firefox
from pypdf import PdfReader

import covaria as cv
from covaria.cli import main
from covaria.report import Subject, render

HOSTILE = '</td><img src=x onerror="document.title=1"><script>document.title=1</script>{{ 7*7 }}'
DESK, PHONE = {"width": 1280, "height": 720}, {"width": 390, "height": 844}
CLINIC = Path(__file__).parents[2] / "examples" / "clinic.csv"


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


def installed(*names):
    if (program := next(filter(None, map(shutil.which, names)), None)) is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(
            f"{names[0]} is not on the PATH"
        )
    return program


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = installed("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield (browser := playwright.chromium.launch(executable_path=program))
        browser.close()


@pytest.fixture
def page(browser):
    with browser.new_context(offline=True, viewport=DESK) as context:
        yield context.new_page()


@pytest.fixture(scope="module")
def gecko(tmp_path_factory):
    with firefox(installed("firefox-esr", "firefox"), tmp_path_factory.mktemp("profile")) as tab:
        yield tab


@pytest.fixture(params=["page", "gecko"], ids=["chromium", "firefox"])
def tab(request):
    """Either browser. Only Chromium is asked to print, to darken, or to list its requests."""
    tab = request.getfixturevalue(request.param)
    tab.set_viewport_size(DESK)
    return tab


@pytest.fixture(scope="module")
def long_page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("long")
    return covaria(folder, "screen --target y --top 105", noise=104).as_uri()


def each(tab, selector, expression="node.innerText"):
    """Evaluate an expression on each node that is displayed."""
    nodes = f"[...document.querySelectorAll({json.dumps(selector)})]"
    return tab.evaluate(f"{nodes}.filter(node => node.checkVisibility()).map(node => {expression})")


def boxes(tab, selector):
    return each(tab, selector, "node.getBoundingClientRect().toJSON()")


def place(tab, heading):
    return each(tab, ".sortable th").index(heading) + 1


def column(tab, heading):
    return each(tab, f".sortable td:nth-child({place(tab, heading)})")


def click(tab, selector):
    each(tab, selector, "node.scrollIntoView({block: 'nearest'})")
    (box,) = boxes(tab, selector)
    tab.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def sort(tab, heading):
    click(tab, f".sortable th:nth-child({place(tab, heading)}) button")


def search(tab, text):
    click(tab, "#search")
    each(tab, "#search", "node.select()")
    tab.keyboard.type(text)


def bottom(tab, selector):
    return boxes(tab, selector)[0]["bottom"]


@pytest.fixture(scope="module")
def short_page(tmp_path_factory):
    return covaria(tmp_path_factory.mktemp("short"), "screen --target y").as_uri()


def test_the_page_loads_nothing_else_and_has_no_faults(short_page, page):
    requests, faults = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.goto(short_page)
    sort(page, "p-value")
    assert not faults and [url for url in requests if not url.startswith("data:")] == [short_page]


def test_the_page_sorts_and_shows_a_hostile_name_as_text(short_page, tab):
    tab.goto(short_page)
    assert HOSTILE in column(tab, "column")
    assert tab.evaluate("document.title") == "What goes with y in table.csv"
    (findings,) = each(tab, "#findings")
    assert f"correlation would understate “{HOSTILE}”" in findings
    assert f"where “{HOSTILE}” is near" in findings
    assert each(tab, "#skipped td") == ["<b>one</b>", "is constant"]
    widths = each(tab, "img", "node.naturalWidth")
    assert len(widths) == 3 and min(widths) > 0

    pvalues = sorted(column(tab, "p-value"), key=float)
    assert pvalues != sorted(pvalues)  # so that sorting them as text would fail
    for expected in (pvalues, pvalues[::-1]):
        sort(tab, "p-value")
        assert column(tab, "p-value") == expected
    sort(tab, "column")
    assert column(tab, "column") == [HOSTILE, "b", "c", "d"]


def test_the_first_screen_marks_findings_and_says_what_was_left_out(long_page, tab):
    tab.goto(long_page)
    assert set(each(tab, ".finding .name")) == {HOSTILE, "b", "echo", "kind"}
    assert "4 of 110 columns are linked to “y”" in each(tab, ".verdict")[0]
    (notes,) = each(tab, "#notes")
    assert "105 of 110 columns: --top 105 cut the other 5, with no finding among them" in notes
    assert "“<b>one</b>” is constant" in notes and "independent observation" in notes
    assert "1 cell of 'd'" in notes and "--no-guard" in notes
    assert bottom(tab, "#notes") < bottom(tab, ".finding") < DESK["height"]
    assert column(tab, "direction")[column(tab, "column").index("echo")] == "↘ falls"
    assert each(tab, ".finding [data-aside]", "node.dataset.aside") == ["↑ high  ↓ low"]


def test_search_matches_names_only_keeps_the_ranks_and_outlasts_a_sort(long_page, tab):
    tab.goto(long_page)
    ranks = dict(zip(column(tab, "column"), column(tab, "#"), strict=True))
    wanted = {name for name in ranks if name.startswith("Bruit") and "9" in name}
    search(tab, "9 bRUIT e")
    sort(tab, "column")
    assert len(wanted) > 5 and set(names := column(tab, "column")) == wanted
    assert column(tab, "#") == [ranks[name] for name in names]
    assert each(tab, "#matches")[0].startswith(f"{len(wanted)} of 105 rows match")
    search(tab, " ")
    assert len(column(tab, "#")) == 105


@pytest.fixture(scope="module")
def effects_page(tmp_path_factory):
    return covaria(tmp_path_factory.mktemp("effects"), "effects --target y", noise=8).as_uri()


def test_search_passes_over_words_that_are_no_names(effects_page, tab):
    tab.goto(effects_page)
    assert "“y” clearly changes with" in each(tab, ".verdict")[0] and len(each(tab, "img")) == 2
    assert "valley" in column(tab, "shape")
    search(tab, "valley")
    assert column(tab, "column") == []


def test_the_rows_match_the_search_box_after_going_back(long_page, short_page, tab):
    tab.goto(long_page)
    search(tab, "echo")
    tab.goto(short_page)
    tab.go_back()
    tab.evaluate("new Promise(resolve => setTimeout(resolve, 200))")
    (text,) = each(tab, "#search", "node.value")
    assert (text, len(column(tab, "#"))) in [("", 105), ("echo", 1)]


def test_ties_keep_their_rank_and_a_sort_returns_to_the_top(long_page, tab):
    tab.goto(long_page)
    ranks, box = column(tab, "#"), "#results .scroll"
    sort(tab, "column")
    for _ in ("ascending", "descending"):
        assert each(tab, box, "(node.scrollTop = 900, node.scrollTop)") == [900]
        sort(tab, "rows")  # which are all 200
        assert column(tab, "#") == ranks and each(tab, box, "node.scrollTop") == [0]


def test_a_phone_shows_the_findings_first_and_every_row_on_request(long_page, tab):
    tab.set_viewport_size(PHONE)
    tab.goto(long_page)
    assert bottom(tab, ".finding") < PHONE["height"] and not each(tab, "#notes li")
    click(tab, "#notes summary")
    assert len(each(tab, "#notes li")) > 3
    assert len(column(tab, "#")) == 30
    click(tab, "#more")
    assert len(column(tab, "#")) == 105
    fits = "node.scrollWidth <= node.clientWidth"
    assert each(tab, "html", fits) == [True]
    assert each(tab, "#results .scroll", f"{fits} && node.scrollHeight <= node.clientHeight + 1")[0]


def test_a_phone_has_headings_to_tap_and_plots_that_can_be_read(long_page, tab):
    tab.set_viewport_size(PHONE)
    tab.goto(long_page)
    buttons = boxes(tab, "th button")
    assert len(buttons) > 7 and all(min(one["width"], one["height"]) >= 24 for one in buttons)
    for one, other in combinations(buttons, 2):
        is_beside = one["top"] < other["bottom"] and other["top"] < one["bottom"]
        assert not is_beside or max(one["left"] - other["right"], other["left"] - one["right"]) >= 6
    images = tab.evaluate("[...document.images].map(image => [image.currentSrc, image.width])")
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
        (
            "screen --target y --iterative --given b",
            ["of the variation that is left after “b”", "and not of the whole"],
            3,
        ),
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


def test_the_clinic_says_how_much_and_where_in_the_terminal_and_the_report(tmp_path, capsys):
    options = [
        "--target",
        "pressure",
        "--given",
        "age,site",
        "--report",
        str(tmp_path / "page.html"),
    ]
    with pytest.raises(SystemExit, match="0"):
        main(["screen", str(CLINIC), *options])
    html = (tmp_path / "page.html").read_text("utf-8")
    for text in (capsys.readouterr().out, re.sub("[“”]", "", html)):
        rise, low, high = re.search(
            r"pressure rises by (\S+) \(95% interval (\S+) to (\S+)\)", text
        ).groups()
        start, end = re.search(r"as sodium goes from (\S+) to (\S+)\.", text).groups()
        assert float(low) < float(rise) < float(high)
        assert float(low) < 4 / 0.7 * (float(end) - float(start)) < float(high)  # as it was made
        assert abs(float(re.search(r"lowest \S+ where sleep is near (\S+),", text)[1]) - 7) < 0.25
        assert "2 cells of" in text and "--no-guard" not in text  # it would change no score


def test_a_doubtful_finding_is_not_said_as_a_finding():
    rng = np.random.default_rng(0)
    table = {"x": rng.normal(size=80), "z": rng.normal(size=80)}
    result = cv.screen(table, table["x"] ** 2 + table["z"])
    html = render(replace(result, doubtful=np.array([True, False])), Subject("A title"))
    assert "1 of 2 columns is linked" in html and "For 1 column, the answer depends" in html
    assert html.count("? doubtful") == 1 and "with “x”" not in html
