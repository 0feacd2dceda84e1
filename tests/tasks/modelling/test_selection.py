"""Selecting and weighting inputs."""

import json

import numpy as np
import pandas as pd
import pytest
from oracles import noise as oracle
from oracles.regressions import TRUE_INPUTS, friedman, interaction

from covaria import InputError
from covaria.noise.design import Design
from covaria.noise.neighbours import local_fit
from covaria.search.weights import WeightedNoise
from covaria.tasks.modelling.selection import select_inputs
from covaria.tasks.modelling.weighting import weight_inputs

BOTH = [select_inputs, weight_inputs]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("window", [0, 7])
@pytest.mark.parametrize("digits", [0, 1, 12])
def test_the_local_fit_against_its_definition(rng, window, digits):
    points, y = rng.normal(size=(120, 2)).cumsum(axis=0).round(digits), rng.normal(size=(120, 2))
    barred = np.clip(np.arange(120)[:, None] + [-window, window + 1], 0, 120)
    found = local_fit(Design(points, 1e-13), y, points, barred, 6)
    for ours, expected in zip(found, oracle.local_fit(points, y, window, 6), strict=True):
        assert ours == pytest.approx(expected, abs=1e-12)


def test_equation_8_and_its_gradient(rng):
    inputs, y = [rng.normal(size=(300, d)) for d in (1, 3, 1)], rng.normal(size=(300, 1))
    weights = np.array([0.9, 0.2, 0.5])

    def slow(v):
        points = np.hstack([one * weight for one, weight in zip(inputs, v, strict=True)])
        return oracle.weighted_mean(points, oracle.half_squares(y[:, 0]), 0.3)

    value, gradient = WeightedNoise(inputs, y, 0.3)(weights)
    assert value == pytest.approx(slow(weights), rel=1e-9)
    slopes = [(slow(weights + step) - slow(weights - step)) / 2e-5 for step in 1e-5 * np.eye(3)]
    assert gradient == pytest.approx(slopes, rel=1e-6)

    inputs[0][::9] = np.nan
    noise = WeightedNoise(inputs, y, 0.3)
    slopes = [(noise(weights + h)[0] - noise(weights - h)[0]) / 2e-5 for h in 1e-5 * np.eye(3)]
    assert noise(weights)[1] == pytest.approx(slopes, rel=1e-6)


@pytest.mark.parametrize("select", BOTH)
@pytest.mark.parametrize("problem", TRUE_INPUTS)
def test_exactly_the_true_inputs(rng, select, problem):
    result = select(*problem(rng))
    assert result.selected == TRUE_INPUTS[problem]
    assert result.score > 0.8 if result.selected else result.score < 0.05
    assert ("Nothing is selected" in repr(result)) == (not result.selected)
    assert json.loads(json.dumps(result.details(), allow_nan=False))["selected"] == result.selected
    assert result.to_polars().shape == result.to_pandas().shape


def test_small_tables_of_noise_give_nothing(rng):
    found = [select_inputs(rng.random((60, 4)), rng.random(60)).selected for _ in range(40)]
    assert found.count([]) >= 36


def test_both_searches_and_their_paths(rng):
    X, y = friedman(rng, 600, 6)
    every, steps = (select_inputs(X, y, search=search) for search in ("auto", "stepwise"))
    assert (every.search, every.n_subsets) == ("exhaustive", 63)
    assert [len(subset) for subset in every.path] == list(range(7))
    assert every.selected == every.path[every.best_step] == steps.path[-1] == [0, 1, 2, 3, 4]
    assert (np.diff(steps.path_scores) > 0).all()
    assert every.score == steps.score == steps.path_held_out_scores[-1] != steps.training_score
    assert every.table()["column"][0] == 3
    assert len(select_inputs(X, y, max_inputs=2).selected) == 2


def test_the_look_ahead_finds_interactions_beside_a_main_effect(rng):
    X = rng.uniform(-1, 1, (600, 7))
    y = 0.7 * X[:, 0] + np.sign(X[:, 2] * X[:, 4] * X[:, 5])
    assert select_inputs(X, y, search="stepwise").selected == [0, 2, 4, 5]


def test_discrete_inputs_whose_rows_repeat_by_chance(rng):
    X = rng.integers(0, 2, (600, 5))
    result = select_inputs(X, X[:, 0] ^ X[:, 3] ^ (rng.random(600) < 0.1))
    assert (result.selected, result.notes) == ([0, 3], [])


def test_copied_rows_do_not_pass_for_signal(rng):
    X, y = rng.random((100, 4)), rng.random(100)
    result = select_inputs(np.tile(X, (4, 1)), np.tile(y, 4))
    assert result.selected == [] and result.notes[0].startswith("Counted 300 repeated rows once.")


def test_a_copied_column_is_kept_once(rng):
    a, b = rng.normal(size=(2, 300))
    assert select_inputs({"a": a, "copy": 3 * a + 1, "b": b}, 2 * a + b).selected == ["a", "b"]


def test_many_pairs_are_sifted_on_a_sample(rng, monkeypatch):
    monkeypatch.setattr("covaria.search.stepwise._PAIRS_WORK", 1000)
    X, y = interaction(rng, 500, 25)
    assert select_inputs(X[:, ::-1], y).selected == [23, 24]


@pytest.mark.parametrize("select", BOTH)
def test_a_wide_table_is_screened_without_the_held_out_rows(rng, select):
    X = rng.normal(size=(200, 2000))
    result = select(X, X[:, 1500] + np.abs(X[:, 7]) * 2, max_candidates=10)
    assert result.selected == [7, 1500]
    assert "Screened 2,000 columns to 10" in repr(result)
    assert select(X, rng.normal(size=200), max_candidates=10).selected == []


@pytest.mark.parametrize("select", BOTH)
def test_order_units_and_threads_do_not_matter(rng, select):
    X, y = interaction(rng, 300, 4)
    X, y, rows = X.round(1), y.round(1), rng.permutation(300)
    first = select(X, y, n_jobs=1)
    assert select(X, y, n_jobs=3).details() == first.details()
    other = select(X[rows] * [1e-9, 7, 1e9, 1] + [0, 1000, 0, 0], 5 * y[rows])
    assert (other.selected, other.score) == (first.selected, pytest.approx(first.score, abs=1e-8))


@pytest.mark.parametrize("select", BOTH)
def test_a_messy_frame(rng, select):
    n = 500
    frame = pd.DataFrame(rng.normal(size=(n, 4)), columns=["price", "wind", "rare", "rarer"])
    frame["shop"], frame["colour"] = rng.choice(list("abc"), (2, n))
    frame["town"], frame["id"], frame["one"] = rng.integers(0, 90, n), np.arange(n).astype(str), 1
    frame["y"] = frame.price**2 + 3 * (frame.shop == "b") + rng.normal(0, 0.2, n)
    frame.loc[:30, "price"], frame.loc[20:50, "shop"], frame.loc[490:, "y"] = np.nan, None, np.nan
    frame.loc[45:, "rare"], frame.loc[5:, "rarer"] = np.nan, np.nan
    result = select(frame, "y", categorical=["town"])
    assert result.selected == ["price", "shop"]
    assert set(result.skipped) == {"rarer", "id", "one"}


@pytest.mark.parametrize("select", BOTH)
def test_a_category_or_several_outputs_as_the_target(rng, select):
    X = rng.uniform(-1, 1, (300, 4))
    assert select(X, np.where(X[:, 1] * X[:, 2] > 0, "even", "odd")).selected == [1, 2]
    assert select(X, np.column_stack([1000 * X[:, 0], X[:, 3] ** 2])).selected == [0, 3]


def test_weights_follow_the_slopes(rng):
    X = rng.uniform(size=(800, 3))
    y = X @ [1, 0, 3] + rng.normal(0, 0.1, 800)
    result = weight_inputs(X, y, threshold=0.9)
    assert result.weights[1] < 0.1 < result.weights[0] < 0.7 < result.weights[2] == 1
    assert result.selected == [2]
    assert result.path_weights.shape == (len(result.path_scores), 3)


@pytest.mark.parametrize(
    ("select", "shape", "options", "message"),
    [
        (select_inputs, (12, 3), {}, "at least 20 rows"),
        (select_inputs, (50, 30), {"search": "exhaustive"}, "at most 16 inputs"),
        (select_inputs, (50, 3), {"search": "greedy"}, "search must be"),
        (select_inputs, (50, 3), {"max_inputs": 0}, "max_inputs must be"),
        (select_inputs, (50, 600), {"max_candidates": 600}, "at most 500"),
        (weight_inputs, (50, 3), {"threshold": 2}, "threshold must be"),
    ],
)
def test_refusals(rng, select, shape, options, message):
    with pytest.raises(InputError, match=message):
        select(rng.random(shape), rng.random(shape[0]), **options)


def test_nothing_usable(rng):
    with pytest.raises(InputError, match="the target is constant"):
        select_inputs(rng.random((50, 2)), np.ones(50))
    with pytest.raises(InputError, match="no usable column"):
        select_inputs(np.ones((50, 2)), rng.random(50))


def test_what_a_line_sees_is_not_missed(rng):
    a, d, e = rng.normal(size=(3, 400))
    X, y = np.column_stack([a, rng.normal(size=(400, 4)), a + 0.01 * d]), d + 0.01 * e
    result = select_inputs(X, y)
    assert (result.selected, result.search) == ([0, 5], "forward")
    assert result.score >= result.linear_score > 0.999
    assert "A linear fit: 1.000" in repr(result)
    X = rng.normal(size=(400, 15))
    assert select_inputs(X, X.sum(axis=1) + e, max_candidates=4).selected == list(range(15))


def test_a_pair_is_found_in_a_wide_table(rng):
    X = rng.random((600, 700))
    assert select_inputs(X, (X[:, 3] > 0.5) ^ (X[:, 650] > 0.5), max_candidates=6).selected == [
        3,
        650,
    ]


@pytest.mark.parametrize("select", BOTH)
@pytest.mark.parametrize("side", ["X", "y"])
def test_dirty_cells_change_no_selection(rng, select, side):
    X = rng.normal(size=(400, 4))
    y = X[:, 0] + X[:, 2] ** 2 + rng.normal(0, 0.3, 400)
    if side == "y":
        y[7] = 1e5
    else:
        X[:40, 0] = -999
    result = select(X, y)
    assert (result.selected, result.pulled_in) == ([0, 2], {"y": 1} if side == "y" else {0: 40})
    assert "guard=False" in result.notes[-1]
    assert select(X, y, guard=False).pulled_in == {}
