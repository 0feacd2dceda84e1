"""Noise and selection on series, on subjects and on copied rows; and the noise floor."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import covaria as cv
from covaria.estimators import InputSelector
from covaria.noise.design import Design
from covaria.noise.neighbours import rank_means_across
from covaria.search.fits import held_out_predictions
from covaria.structure import Subjects


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_neighbours_across_folds_against_their_definition(rng):
    points, y, subjects = rng.normal(size=(60, 2)), rng.normal(size=(60, 1)), np.arange(60) % 4
    deltas, gammas = rank_means_across(
        Design(points), y, 3, Subjects(60, subjects=subjects).folds()
    )
    squares = np.where(subjects[:, None] == subjects, np.inf, cdist(points, points, "sqeuclidean"))
    assert deltas == pytest.approx(np.sort(squares)[:, :3].mean(axis=0))
    assert gammas[:, 0] == pytest.approx(((y - y[squares.argsort()[:, :3], 0]) ** 2).mean(0) / 2)


def test_held_out_predictions_against_their_definition(rng):
    features, y, levels = rng.normal(size=(3, 30)), rng.normal(size=(30, 2)), np.arange(30) % 4
    design = np.column_stack([features.T, np.eye(4)[levels]])
    folds = [(np.delete(np.arange(30), row), np.array([row])) for row in range(30)]
    expected = np.vstack([design[b] @ np.linalg.lstsq(design[a], y[a])[0] for a, b in folds])
    for way in (None, folds):
        assert held_out_predictions(features, np.zeros(3), y, way, levels) == pytest.approx(
            expected
        )


@pytest.mark.parametrize("seed", range(3))
def test_unrelated_walks_predict_nothing(seed):
    walks = np.random.default_rng(seed).normal(size=(300, 4)).cumsum(axis=0)
    X, y = walks[:, 1:], walks[:, 0]
    assert cv.select_inputs(X, y, serial=False).score > 0.7
    for select in (cv.select_inputs, cv.weight_inputs):
        result = select(X, y)
        assert result.selected == [] and result.decided(cv.decisions.TakenAsSeries)
    assert cv.estimate_noise(X, y).predictability < 0.05 < 0.95 < cv.gamma_test(X, y).v_ratio
    assert "far too low" in cv.estimate_noise(X, y, method="muller").notes[0]


def test_a_driver_among_walks_is_judged_on_later_rows(rng):
    X = rng.normal(size=(400, 4)).cumsum(axis=0)
    y, rows = X[:, 2] + rng.normal(0, 2, 400), rng.permutation(400)
    result = cv.select_inputs(X, y)
    errors = np.polyval(np.polyfit(X[:300, 2], y[:300], 1), X[300:, 2]) - y[300:]
    assert result.selected == [2] == cv.weight_inputs(X, y).selected
    assert result.score == pytest.approx(1 - np.mean(errors**2) / y[300:].var(), abs=0.05)
    assert cv.select_inputs(X[rows], y[rows], time=rows).details() == result.details()
    assert cv.residual_variance(X[:, 2], y) == pytest.approx(4, rel=0.2)


def test_subjects(rng):
    frame = pd.DataFrame(rng.normal(size=(80, 3)), columns=["age", "dose", "luck"])
    frame = frame.loc[rng.permutation(480) % 80].reset_index(names="id")
    frame["pulse"] = rng.normal(size=480)
    X, luck = frame.drop(columns="luck"), frame.luck
    assert cv.select_inputs(X[["age", "dose", "pulse"]], luck).score > 0.7
    for select in (cv.select_inputs, cv.weight_inputs):
        assert select(X, luck, clusters="id").selected == []
        assert select(X, luck + 2 * X.dose, clusters="id").selected == ["dose"]
    selector = InputSelector(clusters="id").fit(X, luck + X.pulse)
    assert list(selector.get_feature_names_out()) == ["pulse"]
    for method in ("auto", "gamma", "delta"):
        noise = cv.residual_variance(X.dose, luck + 2 * X.dose, clusters=X.id, method=method)
        assert noise == pytest.approx(luck.var(), rel=0.35)
    with pytest.raises(cv.InputError, match="own stretch of time or subject"):
        cv.residual_variance(X.dose, luck, clusters=X.id, method="rice")
    with pytest.raises(cv.InputError, match="at least 4 subjects"):
        cv.select_inputs(X, luck, clusters=X.id % 3)


@pytest.mark.parametrize("noise", [0.0, 0.01, 0.3])
def test_a_sorted_input_or_a_grid_is_no_series(rng, noise):
    x, axis = np.sort(rng.random(400)), np.linspace(-1, 1, 20)
    grid = np.column_stack([axis.repeat(20), np.tile(axis, 20)])
    for X, f in [
        (x, np.sin(30 * x)),
        (np.column_stack([x, (x - 0.5) ** 2]), np.sin(9 * x)),
        (grid, np.sin(3 * grid).prod(axis=1)),
        (np.arange(400).astype("M8[D]"), np.sin(np.arange(400) / 30)),
    ]:
        y = f + noise * rng.normal(size=400)
        assert cv.residual_variance(X, y) == cv.residual_variance(X, y, serial=False)


def test_copied_rows_count_once(rng):
    X, y = rng.random((100, 2)), rng.normal(size=100)
    twice = np.tile(X, (2, 1)), np.tile(y, 2)
    assert cv.residual_variance(*twice) == pytest.approx(cv.residual_variance(X, y))
    assert cv.residual_variance(*twice, duplicates="keep", method="delta") == 0


def test_a_repeated_table_of_rounded_values_counts_once(rng):
    table = np.tile(rng.normal(size=(150, 4)).round(1), (2, 1))
    result = cv.select_inputs(table[:, :3], table[:, 3])
    assert result.selected == [] and result.notes[0].startswith("Counted 150 repeated rows")


def test_the_noise_is_never_above_that_of_a_line(rng):
    a, d, e = rng.normal(size=(3, 500))
    result = cv.estimate_noise(np.column_stack([a, a + 0.01 * d]), d + 0.01 * e)
    assert result.residual_variance <= result.linear_variance
    assert result.residual_variance**0.5 == pytest.approx(0.01, rel=0.1)
    assert result.is_upper_bound.all() and "upper bound" in repr(result)


def test_the_default_noise_sets_dirty_cells_aside(rng):
    X = rng.uniform(-1, 1, (800, 2))
    y = np.sin(3 * X[:, 0]) * X[:, 1] + rng.normal(0, 0.1, 800)
    clean = cv.residual_variance(X, y)
    X[:80, 1], y[500] = -999, 1e4
    result = cv.estimate_noise(X, y)
    assert result.residual_variance == pytest.approx(clean, rel=0.1)
    assert (result.pulled_in, result.n) == ({1: 80, "y": 1}, 719)
    assert cv.residual_variance(X, y, method="delta") > 1000
