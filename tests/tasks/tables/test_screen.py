import pickle
import tracemalloc

import numpy as np
import pytest
from oracles.exact import exact_distance_stats

import covaria as cv

rng = np.random.default_rng(0)
N = 100
y = rng.normal(size=N)


def test_finds_what_pearson_misses():
    x = rng.uniform(-1, 1, (500, 20))
    target = x[:, 7] ** 2 - 0.05 * x[:, 3] + 0.02 * rng.normal(size=500)
    result = cv.screen(x, target)
    assert result.top(1) == [7]
    assert result.measure == "dcor_bc"
    assert "bias-corrected" in repr(result)


def test_signed_scores_rank_by_size_and_negative_noise_ranks_low():
    table = {"weak": y + 3 * rng.normal(size=N), "opposite": -y}
    assert cv.screen(table, y, measure="pearson").top(2) == ["opposite", "weak"]
    result = cv.screen(rng.normal(size=(N, 30)), y, measure="dcor_bc")
    assert (np.diff(result.scores[result.ranking]) <= 0).all()
    assert result.scores.min() < 0


def test_missing_cells_are_left_out_pair_by_pair():
    table, target = rng.normal(size=(N, 40)).round(1), y.copy()
    table[rng.random(table.shape) < np.linspace(0, 0.3, 40)] = np.nan
    target[::9] = np.nan
    result = cv.screen(table, target)
    for column, score, n in zip(table.T, result.scores, result.n, strict=True):
        rows = ~np.isnan(column + target)
        assert n == rows.sum()
        expected = exact_distance_stats(column[rows], target[rows]).u_cor
        assert score * abs(score) == pytest.approx(expected, abs=1e-12)


def test_gaps_are_not_filled():
    table = {"a": [11, 12, 13, 14, 15, None], "b": [21, 22, 23, 24, None, 26]}
    result = cv.screen(table, "b")
    assert (result.scores[0], result.n[0]) == (pytest.approx(1), 4)


def test_useless_columns_are_skipped_with_their_reason():
    row = np.arange(N)
    target = np.where(row < 50, 0, y)
    table = {
        "good": target**2,
        "constant": np.where(row == 1, np.nan, 3),
        "infinite": np.where(row == 5, np.inf, y),
        "rare": np.where(row < 95, np.nan, y),
        "empty": [None] * N,
        "identifier": [f"id{k}" for k in row],
        "only where y is 0": np.where(row < 50, y, np.nan),
    }
    assert set(cv.screen(table, target).top(10)) == {"good", "infinite"}
    result = cv.screen(table, target, guard=False)
    assert result.top(10) == ["good"]
    assert np.isnan(result.scores[1:]).all()
    causes = [
        "is constant",
        "infinity",
        "too few rows: 5",
        "too few rows: 0",
        "identifier",
        "constant",
    ]
    assert list(result.skipped) == list(table)[1:]
    for reason, cause in zip(result.skipped.values(), causes, strict=True):
        assert cause in reason
    assert "rare" in cv.screen(table, target, min_rows=5).top(10)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (np.ones(N), "target is constant"),
        (np.where(y > 1, np.inf, y), "infinity"),
        (y[1:], "99"),
        (np.where(y > 1.5, y, np.nan), "target has too few rows"),
    ],
)
def test_bad_targets(target, message):
    with pytest.raises(ValueError, match=message):
        cv.screen(rng.normal(size=(N, 2)), target, guard=False)


def test_a_square_table_is_data():
    table = np.abs(np.subtract.outer(y, y))
    assert cv.screen(table, y, measure="dcor").scores[3] == pytest.approx(cv.dcor(table[:, 3], y))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_the_table_is_never_copied_whole(dtype):
    table = rng.random((4000, 4000), dtype)
    cv.screen(table[:, :100], 0)  # compiling takes memory too
    tracemalloc.start()
    cv.screen(table, 0, n_jobs=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < table.nbytes / 2


def test_results_are_frozen_and_convert():
    result = cv.screen({"<b>\x1b[2J": y, "other": y**2, "flat": np.ones(N)}, y)
    with pytest.raises(ValueError, match="read-only"):
        result.scores[0] = 0
    with pytest.raises(AttributeError):
        result.names = []
    assert not pickle.loads(pickle.dumps(result)).scores.flags.writeable
    assert result.to_pandas()["column"].tolist() == result.to_polars()["column"].to_list()
    assert "\x1b" not in repr(result)
    assert "<b>" not in result._repr_html_()
    assert "flat is constant" in repr(result)


def test_a_function_as_the_measure():
    result = cv.screen({"a": y, "b": -y}, y, measure=lambda a, b: np.mean(a * b))
    assert result.scores == pytest.approx([np.mean(y * y), -np.mean(y * y)])
