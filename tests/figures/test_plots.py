"""Every figure draws, shows the result's own numbers, and keeps names as text."""

import io
import pickle
from functools import cache
from unittest.mock import patch
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from matplotlib.collections import QuadMesh
from matplotlib.colors import to_hex
from rich.cells import cell_len

import covaria as cv
from covaria.figures import kinds as figures
from covaria.figures.canvas import FAINT, PHONE_WIDTH, STRONG, WIDTH, save
from covaria.figures.labels import labels
from covaria.tasks.modelling.ica import ica
from covaria.tasks.modelling.lags import select_lags
from covaria.tasks.modelling.noise import estimate_noise, gamma_test
from covaria.tasks.modelling.selection import select_inputs
from covaria.tasks.modelling.weighting import weight_inputs

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

COST, LONG = "cost $ per $ \\frac{", "_" + "very long name " * 20
rng = np.random.default_rng(0)
a, b, c = rng.uniform(-1, 1, (3, 150))
DATA = pl.DataFrame(
    {
        "$y$": 2 * a**2 + b / 2,
        COST: a,
        LONG: b,
        "kind": np.where(b > 0, "$\\bad$", "\x1b[31m"),
        "day": np.arange(150).astype("M8[D]"),
        "flag": c > 0,
        "one": 1,
    }
)
INPUTS = DATA[:, 1:3]
TASKS = {
    "screen": lambda: cv.screen(DATA, "$y$"),
    "effects": lambda: cv.effects(DATA, "$y$"),
    "rates": lambda: cv.effects(DATA, "kind"),
    "hazards": lambda: cv.effects(DATA, "$y$", event="flag"),
    "matrix": lambda: cv.matrix(DATA),
    "top_pairs": lambda: cv.top_pairs(DATA, k=4),
    "test": lambda: cv.independence_test(a, DATA["$y$"]),
    "noise": lambda: estimate_noise(DATA[:, :3], "$y$"),
    "gamma": lambda: gamma_test(DATA[:, :3], "$y$"),
    "select": lambda: select_inputs(INPUTS, DATA["$y$"]),
    "weights": lambda: weight_inputs(INPUTS, DATA["$y$"]),
    "lags": lambda: select_lags(np.roll(a, 2), max_lag=2, others=INPUTS),
    "profile": lambda: cv.lag_profile(a, max_lag=3),
    "ica": lambda: ica(INPUTS),
}


@cache
def result_of(task):
    return TASKS[task]()


def texts(figure):
    image = io.BytesIO()
    save(figure, image, "svg")
    tree = ElementTree.fromstring(image.getvalue())
    return [node.text for node in tree.iter("{http://www.w3.org/2000/svg}text")]


@pytest.mark.parametrize("width", [WIDTH, PHONE_WIDTH])
@pytest.mark.parametrize("task", TASKS)
def test_every_plot_of_every_result_draws(task, width):
    result, offered = result_of(task), {"data": DATA, "target": "$y$", "top": 4}
    for kind in figures.kinds_of(type(result)):
        options = {
            key: offered[key] for key in offered if key in figures.options_of(type(result), kind)
        }
        shown = texts(result.plot(kind, width=width, **options))
        assert len(shown) > 3 and max(len(text or "") for text in shown) < 90
    assert result.plot().axes  # the first kind needs no data


def test_ace_shows_its_fit_and_each_term_over_the_rows_it_used():
    x = np.where(np.arange(150) == 3, np.nan, a)
    result = cv.ace_transformations(x, np.exp(a**2), nan_policy="omit")
    (points,) = result.plot().axes[0].collections
    np.testing.assert_array_equal(points.get_offsets(), np.column_stack([result.x, result.y]))
    of_x, of_y = result.plot("terms", data=x, target=np.exp(a**2)).axes
    np.testing.assert_array_equal(of_x.collections[0].get_offsets().T, [np.delete(a, 3), result.x])
    np.testing.assert_array_equal(of_y.collections[0].get_offsets()[:, 1], result.y)
    with pytest.raises(cv.InputError, match="the x and y that were fitted"):
        result.plot("terms", data=INPUTS)


def test_the_ranking_shows_scores_names_and_significance():
    result = result_of("screen")
    figure, table = result.plot(), result.table()
    bars = figure.axes[0].patches
    assert [bar.get_width() for bar in bars] == table["score"].tolist()
    colours = [to_hex(bar.get_facecolor()) for bar in bars]
    assert colours == [STRONG if q <= 0.05 else FAINT for q in table["qvalue"]]
    assert len(set(colours)) == 2 and COST in texts(figure)
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_panels_show_labels_and_dates_as_they_were():
    shown = texts(result_of("screen").plot("scatter", data=DATA.to_pandas()))
    assert {"$\\bad$", "\\x1b[31m", "True", "Mar"} <= set(shown)


def test_many_rows_become_a_density_and_many_levels_are_pooled():
    x = rng.standard_cauchy(20_000)
    data = {"x": x, "level": rng.integers(0, 50, len(x)).astype(str)}
    y = np.abs(x) ** 0.1
    figure = cv.screen(data, y).plot("scatter", data=data, target=y)
    mesh = figure.axes[0].collections[0]
    assert isinstance(mesh, QuadMesh) and mesh.get_array().sum() > 0.98 * len(x)
    assert figure.axes[0].get_xlim()[1] < x.max() / 5 and "(10 of 50 levels)" in texts(figure)
    pairs = cv.matrix(data).plot("scatter", data=data)
    assert "(41 more)" in texts(pairs)


def test_the_pearson_plot_names_what_a_line_misses():
    axes = result_of("screen").plot("pearson", data=DATA).axes[0]
    (note,) = axes.texts
    assert note.get_text().startswith("cost")
    expected = abs(np.corrcoef(a, DATA["$y$"])[0, 1]), cv.dcor(a, DATA["$y$"], bias_corrected=True)
    assert note.xy == pytest.approx(expected)


def test_the_heat_map_puts_related_columns_together():
    factors = rng.normal(size=(100, 3))
    result = cv.matrix(np.tile(factors, 4) + rng.normal(0, 0.3, (100, 12)))
    axes = result.plot().axes[0]
    order = np.array([int(text.get_text()) for text in axes.get_yticklabels()])
    assert np.count_nonzero(np.diff(order % 3)) == 2
    assert axes.images[0].get_array()[0, 5] == result.values[order[0], order[5]]


def test_wide_tables_stay_readable():
    X = rng.normal(size=(30, 1_000))
    assert len(cv.screen(X, 0, pvalues=False).plot().axes[0].get_yticklabels()) == 25
    axes = cv.matrix(X, measure="pearson").plot().axes[0]
    assert len(axes.get_yticklabels()) <= 52 and axes.images[0].get_array().shape == (800, 800)


@pytest.mark.parametrize("width", [8, 14, 24, 44])
def test_shortened_names_stay_distinct(width):
    names = [f"{'x' * 40}{one}{'y' * 40}{other}{'z' * 40}" for one in range(12) for other in "ab"]
    names += [f"{'寿' * 30}{one}{'司' * 30}" for one in range(3)] + [labels(names, width)[0], "a"]
    shown = labels([*names, names[0]], width)
    assert len(set(shown)) == len(names) and shown[-1] == shown[0] and shown[-2] == "a"
    assert max(map(cell_len, shown)) <= width
    assert "17" in labels([f"{'x' * 40}{one}{'y' * 40}" for one in (16, 17)], max(width, 14))[1]


@pytest.mark.parametrize("columns", [6, 30, 120])
def test_the_heat_map_marks_the_significant_cells(columns):
    rng = np.random.default_rng(1)
    X = np.tile(rng.normal(size=(80, columns // 2)), 2) + rng.normal(0, 0.3, (80, columns))
    result = cv.matrix(X, pvalues=True)
    axes = result.plot(cluster=False).axes[0]
    if columns == 6:
        marked = [text.get_position() for text in axes.texts if "*" in text.get_text()]
    elif columns == 30:
        marked = axes.collections[0].get_offsets()
    else:
        marked = np.argwhere(axes.images[0].get_array().filled(0))
    expected = np.argwhere(result.qvalues <= 0.05).tolist()
    assert len(expected) >= columns and sorted(map(list, marked)) == expected


@pytest.mark.parametrize("width", [WIDTH, PHONE_WIDTH])
def test_the_network_joins_the_pairs_and_no_name_covers_another(width):
    rng = np.random.default_rng(2)
    X = np.tile(rng.normal(size=(100, 4)), 7) + rng.normal(0, 0.5, (100, 28))
    result = cv.top_pairs({f"measurement {at}": x for at, x in enumerate(X.T)}, k=40)
    figure = result.plot("network", top=40, width=width)
    texts(figure)  # lays it out
    (axes,) = figure.axes
    names = {text.get_position(): text.get_text() for text in axes.texts}
    lines = [tuple(names[tuple(end)] for end in line._posA_posB) for line in axes.patches]
    assert lines == list(zip(result.left, result.right, strict=True))
    boxes = [text.get_window_extent() for text in axes.texts]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert all(box.x0 >= 0 and box.x1 <= figure.bbox.x1 for box in boxes)


def points(figure, panel=0):
    return np.array(figure.axes[panel].collections[0].get_offsets()).T


def test_a_conditional_plot_shows_what_the_covariates_leave():
    z, u, v, w = np.random.default_rng(3).normal(size=(4, 2_000))
    data = pl.DataFrame({"z": z, "x": 50 * z**2 + 10 * u, "echo": z**2 + w, "y": z**2 + u + v / 2})
    data[5, "z"] = None
    result, truth = cv.screen(data, "y", given="z"), np.delete([10 * u, u + v / 2], 5, axis=1)
    with patch("covaria.tasks.rows.Adjustment", side_effect=AssertionError("fitted again")):
        figure = result.plot("scatter", data=data)
    np.testing.assert_allclose(points(figure)[0], np.delete(data["x"], 5))  # its own axis
    assert (points(figure)[1] - np.delete(data["x"] / 10 + v / 2, 5)).std() < 0.5
    assert "z held fixed" in texts(figure)[-1] and "y (adjusted)" in texts(figure)
    linear, _ = points(result.plot("pearson", data=data))
    assert linear == pytest.approx([np.corrcoef(truth)[0, 1], 0], abs=0.1)

    test = cv.independence_test(data["x"], data["y"], given=data["z"].to_numpy())
    with patch("covaria.tasks.rows.Adjustment", side_effect=AssertionError("fitted again")):
        figure = test.plot("scatter", data=data["x", "y"])
    assert ((points(figure) - truth).std(axis=1) < 0.2 * truth.std(axis=1)).all()
    assert points(figure).mean(axis=1) == pytest.approx([50, 1], rel=0.1)  # their own scales
    test = pickle.loads(pickle.dumps(test))  # which keeps no covariates
    with pytest.raises(cv.InputError, match="needs given="):
        test.plot("scatter", data=data["x", "y"])
    alone = test.plot("scatter", data=data["x", "y"], given=data["z"].to_numpy())
    np.testing.assert_allclose(points(alone), points(figure))


def test_strata_lose_their_means_and_a_censored_time_becomes_log_rank_scores():
    batch = np.arange(150) % 3
    data = {"batch": batch, "x": a + 9 * batch, "y": b - 9 * batch}
    x, _ = points(cv.matrix(data, strata="batch").plot("scatter", data=data))
    np.testing.assert_allclose(
        x, a - (np.bincount(batch, a) / 50)[batch] + data["x"].mean(), atol=1e-9
    )

    data = {"x": a, "time": np.exp(b), "died": c > 0}
    assert "hazard ratio" in texts(cv.screen(data, "time", event="died").plot("scatter", data=data))
    test = cv.independence_test(a, data["time"], event=data["died"])
    _, y = points(test.plot("scatter", data={"x": a, "time": data["time"]}))
    hazard = [sum(1 / (b >= when).sum() for when in b[(c > 0) & (b <= own)]) for own in b]
    np.testing.assert_allclose(y, np.array(hazard) - (c > 0), atol=1e-9)


def test_a_panel_says_what_became_of_outliers():
    data = {"x": a, "y": np.where(np.arange(150) == 9, 1e7, a + b)}
    figure = cv.screen(data, "y").plot("scatter", data=data)
    assert points(figure).max() < 9 and "(1 outlier left out)" in texts(figure)
    raw = cv.screen(data, "y", measure="dcor").plot("scatter", data=data)
    assert points(raw).max() == pytest.approx(1e7)
    figure = cv.matrix(data | {"z": c}, given="z").plot("scatter", data=data | {"z": c})
    assert points(figure).shape == (2, 1) and "(◇ 1 outlier pulled in)" in texts(figure)


def test_curves_are_drawn_within_their_bands_and_classes_as_rates():
    result = cv.effects(DATA, "$y$", [COST])
    (axes,), curve = result.plot().axes, result.curve(COST)
    np.testing.assert_array_equal(axes.lines[0].get_xydata().T, [curve["value"], curve["estimate"]])
    heights = axes.collections[0].get_paths()[0].vertices[:, 1]
    assert (heights.min(), heights.max()) == (curve["low"].min(), curve["high"].max())

    data = {"x": a, "class": np.digitize(a + b / 2, [-0.4, 0.4])}
    figure = cv.screen(data, "class", categorical=["class"]).plot("scatter", data=data)
    rates = np.array([line.get_ydata() for line in figure.axes[0].lines])
    assert len(rates) == 3 and np.abs(rates.sum(axis=0) - 1).max() < 0.2 and "100%" in texts(figure)


def test_mistakes_name_the_way_out():
    result = result_of("screen")
    with pytest.raises(cv.InputError, match="ranking, scatter, pearson"):
        result.plot("pie")
    with pytest.raises(cv.InputError, match="needs data="):
        result.plot("scatter")
    with pytest.raises(cv.InputError, match="top must"):
        result.plot(top=0)
    with pytest.raises(cv.InputError, match="in inches"):
        result.plot(width=390)
    with pytest.raises(TypeError, match="only top, level"):
        result.plot(colour="red")
