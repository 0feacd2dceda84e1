"""The default on series, on subjects, on copied rows and on tables that are merely sorted."""

from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracles.series_models import SERIES, TRENDS, autoregressive, subjects, walk
from scipy import sparse
from sklearn.datasets import load_iris

import covaria as cv

AR = autoregressive(0.9)
DAYS = pd.date_range("2020-01-01", periods=300)


def is_series(result):
    return any("taken for a series" in note for note in result.notes)


@pytest.mark.parametrize("kind", SERIES | TRENDS)
def test_false_positives(kind):
    rng, found = np.random.default_rng(0), []
    for _ in range(20):
        table = pd.DataFrame((SERIES | TRENDS)[kind](rng, 300, 51))
        found += list(cv.screen(table.set_index(DAYS) if kind in TRENDS else table, 0).pvalues)
    # 1.5 and 3 times nominal, and two standard errors of 1,000 tests
    assert (np.array(found) <= 0.05).mean() < 0.075 + 0.017
    assert (np.array(found) <= 0.001).sum() <= 6


@pytest.mark.parametrize("measure", [None, "pearson", "mi"])
def test_scores_stay_and_the_ranking_follows_the_test(measure):
    rng = np.random.default_rng(1)
    X = walk(rng, 300, 60)
    y = 0.6 * X[:, 7] + walk(rng, 300, 1)[:, 0]
    result, plain = (
        cv.screen(X, y, measure=measure, serial=s, pvalues=s == "auto") for s in ("auto", False)
    )
    np.testing.assert_array_equal(result.scores, plain.scores)
    assert result.top(1) == [7] != plain.top(1) and (result.qvalues < 0.01).sum() == 1
    assert cv.screen(X, y, measure=measure, pvalues=False).top(1) == [7]
    assert is_series(result) and not is_series(plain)


def test_pairs_of_series_are_ranked_by_the_test():
    X = walk(np.random.default_rng(2), 300, 30)
    X[:, 9] += 0.6 * X[:, 4]
    best, whole = cv.top_pairs(X, k=3), cv.matrix(X, pvalues=True)
    assert (best.left[0], best.right[0]) == (4, 9) and (best.qvalues < 0.01).sum() == 1
    assert list(whole.table()["right"][:3]) == best.right == list(cv.matrix(X).table()["right"][:3])
    assert whole.pvalues[4, 9] == pytest.approx(cv.independence_test(X[:, 4], X[:, 9]).pvalue)


def test_a_near_copy_has_no_floor_and_noise_keeps_the_plain_test():
    rng = np.random.default_rng(3)
    X = np.c_[AR(rng, 300, 200), rng.normal(size=(300, 20))]
    y = X[:, 0] + 0.3 * rng.normal(size=300)
    result = cv.screen(X, y)
    assert result.qvalues[0] < 1e-10
    assert (result.pvalues == cv.screen(X, y, serial=False).pvalues)[200:].sum() >= 19


def test_every_way_to_give_the_time_agrees(tmp_path):
    rng = np.random.default_rng(4)
    table = pd.DataFrame(TRENDS["trend and noise"](rng, 300, 3), columns=list("aby"))
    expected, order = cv.screen(table.set_index(DAYS), "y"), rng.permutation(300)
    assert expected.pvalues.min() > 0.01 and "the time index" in expected.notes[0]
    dated = table.assign(day=DAYS)
    dated.to_parquet(tmp_path / "dated.parquet")
    for result in [
        cv.screen(cv.scan(tmp_path / "dated.parquet"), "y"),
        cv.screen(table.set_index(DAYS.to_period()).iloc[order], "y"),
        cv.screen(dated, "y"),
        cv.screen(pl.from_pandas(dated[::-1]), "y"),
        cv.screen(dated.iloc[order], "y", time="day"),
        cv.screen(table.iloc[order], "y", time=1990 + order / 12),
    ]:
        np.testing.assert_allclose(result.pvalues[:2], expected.pvalues, 1e-5)
    assert "look sorted or follow a trend" in cv.screen(table, "y").notes[0]
    assert cv.screen(dated, "day").pvalues.max() < 1e-20  # a trend
    assert cv.independence_test(DAYS, table.y).pvalue < 1e-20


def test_absent_times_are_gaps():
    x, y = AR(np.random.default_rng(5), 300, 2).T
    table, kept = pd.DataFrame({"x": x, "y": y + x / 3}, DAYS), np.arange(300) % 50 < 41
    absent, missing = cv.screen(table[kept], "y"), cv.screen(table.where(np.c_[kept, kept]), "y")
    gappy_x = cv.screen(table.assign(x=np.where(kept, x, np.nan)), "y")
    closed = cv.screen(table[kept].set_index(DAYS[: kept.sum()]), "y")
    assert absent.pvalues == pytest.approx(missing.pvalues) == gappy_x.pvalues
    assert absent.pvalues != pytest.approx(closed.pvalues, rel=0.01)


def test_a_shared_season_comes_out_and_the_calendar_stays_a_finding():
    rng = np.random.default_rng(6)
    X = SERIES["season of 12"](rng, 240, 41)
    table = pd.DataFrame(X, pd.date_range("2000-01", periods=240, freq="MS"))
    table = table.assign(month=table.index.month, driver=0.5 * X[:, 0] + X[:, 1])
    result = cv.screen(table, 0)
    assert set(result.to_pandas().query("qvalue < 0.01")["column"]) == {"month", "driver"}
    assert "Seasons of 12 steps" in result.notes[0]


@pytest.mark.parametrize("noise", [walk, AR])
def test_series_with_covariates_and_strata(noise):
    rng, found = np.random.default_rng(7), []
    for _ in range(5):
        z, batch = walk(rng, 300, 1), np.arange(300) // 100
        X = 2 * z + 5 * batch[:, None] + noise(rng, 300, 61)
        X[:, 1] += X[:, 0]
        pvalues = cv.screen(X, 0, given=z, strata=batch).pvalues
        assert pvalues[0] < 1e-6
        found += list(pvalues[1:])
    assert (np.array(found) < 0.05).mean() < 0.09


def test_series_that_only_grow_are_no_sort_keys():
    rng = np.random.default_rng(16)
    growing = rng.lognormal(0, 0.2, (200, 30)).cumsum(axis=0)
    assert cv.screen(growing, 0).qvalues.min() > 0.05
    x = np.sort(rng.random(300))
    assert (
        cv.independence_test(x, np.sin(40 * x) + 3 * x + 0.1 * rng.normal(size=300)).pvalue < 1e-20
    )


def sorted_tables():
    rng = np.random.default_rng(8)
    X = rng.normal(size=(400, 6))
    y = X[:, :3].sum(axis=1) + 0.3 * rng.normal(size=400)
    design = np.array(list(product([0, 1], range(3), range(4), range(5))), float)
    grid = np.linspace(-1, 1, 200)
    yield load_iris(as_frame=True).frame
    yield np.c_[X, y][np.argsort(y)]
    yield np.c_[design, design @ [1, 1, 1, 1] + 0.5 * rng.normal(size=120)]
    yield np.c_[grid, grid**2, np.sin(3 * grid) + 0.1 * rng.normal(size=200)]
    yield 3 * rng.normal(size=(5, 4)).repeat(100, axis=0) + rng.normal(size=(500, 4))


@pytest.mark.parametrize("table", list(sorted_tables()))
def test_sorted_tables_keep_their_pvalues(table):
    default, plain = (cv.matrix(table, pvalues=True, serial=one) for one in ("auto", False))
    np.testing.assert_array_equal(default.pvalues, plain.pvalues)
    for target in default.row_names:
        assert not is_series(cv.screen(table, target))


def test_shuffled_tables_keep_their_pvalues():
    rng = np.random.default_rng(9)
    assert sum(is_series(cv.screen(rng.normal(size=(100, 8)), 0)) for _ in range(100)) <= 2


@pytest.mark.parametrize("varies", [True, False])
@pytest.mark.parametrize("count", [12, 80])
def test_subjects_in_any_order(varies, count):
    rng, found = np.random.default_rng(10), []
    for _ in range(10):
        who = rng.permutation(np.arange(count).repeat(rng.integers(3, 30, count)))
        own = rng.normal(size=(count, 61))[who] + rng.normal(size=(len(who), 61)) * (
            np.arange(61) + varies > 0
        )
        own[:, 1] += 3 * own[:, 0]
        pvalues = cv.screen(own, 0, clusters=who).pvalues
        assert pvalues[0] < 0.05
        found += list(pvalues[1:])
    assert (np.array(found) < 0.05).mean() < 0.08


def test_subjects_with_covariates_and_gaps():
    rng, found = np.random.default_rng(11), []
    for _ in range(6):
        who, age, dose = np.arange(500) // 5, rng.normal(size=100).repeat(5), rng.normal(size=500)
        X = (age + dose)[:, None] + subjects(0.6)(rng, 500, 61)
        X[:, 1] += 0.5 * X[:, 0]
        X[:, 1::2][rng.random((500, 30)) < 0.1] = np.nan
        result = cv.screen(X, 0, clusters=who, given=np.c_[age, dose])
        assert result.top(1) == [1] and result.pvalues[0] < 1e-4
        found += list(result.pvalues[1:])
    assert (np.array(found) < 0.05).mean() < 0.08


def test_whole_subjects_are_permuted():
    who = np.arange(6).repeat([4, 5, 6, 4, 5, 6])
    x = (who > 2) + 0.1 * np.random.default_rng(12).normal(size=30)
    result = cv.independence_test(x, who > 2, clusters=who, method="permutation")
    assert (
        result.pvalue == pytest.approx(2 / 20, abs=0.01) and "whole subjects" in result.resampling
    )


def test_copied_rows_count_once():
    rng = np.random.default_rng(13)
    rows = rng.permutation(np.r_[np.arange(100), rng.integers(0, 100, 200)])
    stored = sparse.random_array((100, 400), density=0.3, rng=0).tocsr()
    for table in (rng.normal(size=(100, 3)), rng.integers(0, 3, (100, 60)), stored):
        once, copied = cv.screen(table, 0), cv.screen(table[rows], 0)
        np.testing.assert_allclose(copied.pvalues, once.pvalues, 1e-6)
        assert "Counted 200 repeated rows once" in copied.notes[0]
        assert cv.screen(table[rows], 0, serial=False).n_rows == 300


def test_rows_that_are_equal_by_chance_all_count():
    rng = np.random.default_rng(14)
    age = rng.integers(20, 80, 500)
    for table in (
        rng.integers(0, 3, (500, 5)),
        np.c_[age, 2020 - age],
        rng.random((500, 12)) < 0.1,
    ):
        assert cv.screen(table, 0).n_rows == 500


def test_lag_profiles():
    rng = np.random.default_rng(15)
    x, noise = rng.normal(size=(2, 300))
    y = np.roll(x, 3) ** 2 + noise
    profile = cv.lag_profile(x, y, max_lag=6)
    assert profile.lags.tolist() == list(range(-6, 7))
    assert profile.lags[profile.qvalues < 0.01].tolist() == [3]
    assert profile.scores[9] == pytest.approx(cv.dcor(x[:-3], y[3:], bias_corrected=True))
    kept = rng.permutation(np.flatnonzero(np.arange(300) % 7 > 0))
    dated = cv.lag_profile(*(pd.Series(one, DAYS).iloc[kept] for one in (x, y)), max_lag=6)
    assert dated.table()["lag"][0] == 3 and dated.n[9] < 215
    own = cv.lag_profile(x[2:] + x[:-2], max_lag=5)
    assert own.lags[own.qvalues < 1e-4].tolist() == [2]
    assert cv.lag_profile(*walk(rng, 300, 2).T, max_lag=5).qvalues.min() > 0.05
    assert cv.lag_profile(x, max_lag=2, clusters=np.arange(300) % 10).n.tolist() == [290, 280]
    assert len(profile.plot().axes[0].lines) == 3
    with pytest.raises(cv.InputError, match="same time"):
        cv.lag_profile(x, time=np.arange(300) // 2)


def test_a_repeated_value_beside_a_coarse_one_is_no_copied_row():
    rng = np.random.default_rng(0)
    weights = rng.normal(size=400)
    weights[:30] = weights[30:60]
    assert cv.screen(rng.integers(0, 2, 400), rng.permutation(weights)).n.tolist() == [400]


def test_a_named_measure_without_pvalues_keeps_copied_rows():
    x, y = np.tile(np.random.default_rng(0).normal(size=(2, 100)), 2)
    assert cv.screen(x, y, measure="dcor_bc").n.tolist() == [100]
    assert cv.screen(x, y, measure="dcor_bc", pvalues=False).n.tolist() == [200]
