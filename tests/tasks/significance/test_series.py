"""The default on series, on subjects, on copied rows and on tables that are merely sorted."""

from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracles.series_models import SERIES, TRENDS, autoregressive, subjects, walk
from scipy import sparse, stats
from scipy.ndimage import gaussian_filter1d
from sklearn.datasets import load_iris

import covaria as cv

AR = autoregressive(0.9)
DAYS = pd.date_range("2020-01-01", periods=300)


def is_series(result):
    return result.decided(cv.decisions.TakenAsSeries) is not None


def assert_holds_its_level(pvalues):
    """The bounds lie below 1.5 times the nominal rate at 0.05, and 3 times at 0.001."""
    assert len(pvalues) >= 4000 and np.isfinite(pvalues).all()
    assert np.mean(np.less_equal(pvalues, 0.05)) < 0.075
    assert np.mean(np.less_equal(pvalues, 0.001)) < 0.0025


@pytest.mark.parametrize("kind", SERIES | TRENDS)
def test_false_positives_with_dates(kind):
    rng, model = np.random.default_rng(0), (SERIES | TRENDS)[kind]
    tables = (pd.DataFrame(model(rng, 300, 30), DAYS) for _ in range(12))
    pairs = np.triu_indices(30, 1)
    assert_holds_its_level(np.ravel([cv.matrix(t, pvalues=True).pvalues[pairs] for t in tables]))


@pytest.mark.parametrize(
    "kind", ["AR(0.9)", "random walk", "AR(2) cycle", "walk with drift", "season of 12"]
)
def test_false_positives_without_dates(kind):
    rng, pairs = np.random.default_rng(0), np.triu_indices(30, 1)
    found = [cv.matrix(SERIES[kind](rng, 300, 30), pvalues=True).pvalues[pairs] for _ in range(12)]
    assert_holds_its_level(np.ravel(found))


@pytest.mark.parametrize("measure", [None, "pearson", "mi"])
def test_scores_stay_and_the_default_ranks_the_finding_first(measure):
    rng = np.random.default_rng(1)
    X = walk(rng, 300, 200 if measure is None else 60)
    y = 0.6 * X[:, 7] + walk(rng, 300, 1)[:, 0]
    result, plain = (
        cv.screen(X, y, measure=measure, serial=s, pvalues=s == "auto") for s in ("auto", False)
    )
    np.testing.assert_array_equal(result.scores, plain.scores)
    assert np.flatnonzero(result.qvalues < 0.01).tolist() == [7] != plain.top(1)
    assert result.top(1) == (plain.top(1) if measure else [7])
    assert cv.screen(X, y, measure=measure, pvalues=False).top(1) == result.top(1)
    assert is_series(result) and not is_series(plain)


def test_pairs_of_series_are_ordered_by_score():
    X = walk(np.random.default_rng(2), 300, 30)
    X[:, 9] += 3 * X[:, 4]
    best, whole = cv.top_pairs(X, k=3), cv.matrix(X, pvalues=True)
    assert (best.left[0], best.right[0]) == (4, 9) and (best.qvalues < 0.01).sum() == 1
    assert list(whole.table()["right"][:3]) == best.right == list(cv.matrix(X).table()["right"][:3])
    assert (np.diff(best.scores) < 0).all()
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
    ]:
        np.testing.assert_allclose(result.pvalues[:2], expected.pvalues, 1e-5)
    numbered = cv.screen(table.iloc[order], "y", time=1990 + order / 12)  # with no calendar
    np.testing.assert_allclose(numbered.pvalues, cv.screen(table, "y", serial=True).pvalues, 1e-5)
    assert cv.screen(dated, "day").pvalues.max() < 1e-20  # a trend
    assert cv.independence_test(DAYS, table.y).pvalue < 1e-20


def test_absent_times_are_gaps():
    x, y = AR(np.random.default_rng(5), 300, 2).T
    table, kept = pd.DataFrame({"x": x, "y": y + x / 3}, DAYS), np.arange(300) % 50 < 41
    absent, missing = cv.screen(table[kept], "y"), cv.screen(table.where(np.c_[kept, kept]), "y")
    gappy_x = cv.screen(table.assign(x=np.where(kept, x, np.nan)), "y")
    closed = cv.screen(table[kept].set_index(DAYS[: kept.sum()]), "y")
    assert absent.pvalues == pytest.approx(missing.pvalues)
    assert gappy_x.pvalues.item() < 0.01
    assert absent.pvalues != pytest.approx(closed.pvalues, rel=0.01)


def test_a_shared_season_comes_out_and_the_calendar_stays_a_finding():
    rng = np.random.default_rng(6)
    X = SERIES["season of 12"](rng, 240, 41)
    table = pd.DataFrame(X, pd.date_range("2000-01", periods=240, freq="MS"))
    table = table.assign(month=table.index.month, driver=0.5 * X[:, 0] + X[:, 1])
    result = cv.screen(table, 0)
    assert set(result.to_pandas().query("qvalue < 0.01")["column"]) == {"month", "driver"}


def test_hours_share_a_daily_wave_and_a_weekend():
    hours = pd.date_range("2020-01-01", periods=24 * 42, freq="h")
    shared = 2 * np.sin(2 * np.pi * hours.hour / 24) - 2 * (hours.dayofweek > 4)
    noise = np.random.default_rng(0).normal(size=(len(hours), 30))
    pvalues = cv.matrix(pd.DataFrame(np.c_[shared] + noise, hours), pvalues=True).pvalues
    assert np.mean(pvalues[np.triu_indices(30, 1)] < 0.05) < 0.075


def test_lags_count_trading_days():
    x, noise = np.random.default_rng(0).normal(size=(2, 400))
    days = pd.bdate_range("2020-01-01", periods=400)
    profile = cv.lag_profile(pd.Series(x, days), pd.Series(np.roll(x, 3) + noise, days), max_lag=6)
    assert profile.lags[profile.qvalues < 0.01].tolist() == [3]


def test_a_smooth_driver_of_a_log_with_many_rows_a_day_is_found():
    rng = np.random.default_rng(0)
    day = np.arange(700).repeat(rng.integers(3, 12, 700))
    drivers = gaussian_filter1d(rng.normal(size=(700, 6)), 5, axis=0)[day]
    log = pd.DataFrame(drivers).assign(y=8 * drivers[:, 2] + rng.normal(size=len(day)))
    result = cv.screen(log.assign(day=np.datetime64("2020-01-01") + day), "y")
    assert result.top(1) == [2] and np.flatnonzero(result.findings(0.01)[:6]).tolist() == [2]


def test_a_split_of_a_dated_table_is_no_series():
    table = pd.DataFrame(
        {"day": DAYS, "x": np.arange(300) / 50 + AR(np.random.default_rng(0), 300, 1)[:, 0] / 3}
    )
    dated, plain = (cv.screen(table, np.arange(300) < 210, serial=s) for s in ("auto", False))
    np.testing.assert_array_equal(dated.pvalues, plain.pvalues)


def test_the_other_columns_do_not_change_a_test():
    iris = load_iris(as_frame=True).frame
    exported = pd.to_datetime(["2020-01-01"] * 149 + ["2020-01-02"])
    walks = pd.DataFrame(walk(np.random.default_rng(0), 150, 30)).add_prefix("walk")
    alone = cv.screen(iris, "target").pvalues
    for wider in (iris.assign(exported=exported), iris.join(walks)):
        np.testing.assert_allclose(cv.screen(wider, "target").pvalues[:4], alone, 1e-9)
    assert alone.max() < 1e-9


def test_counts_that_are_spelt_out_in_order_are_plain_findings():
    counts = [120, 160, 420, 670, 4, 13, 106, 3, 60, 25, 90, 190, 140, 93, 90, 20]
    table = pd.DataFrame({"lived": np.repeat(np.arange(16) // 8, counts)})
    table["female"] = np.repeat(np.arange(16) // 4 % 2, counts)
    result = cv.independence_test(table.female, table.lived)
    assert result.pvalue < 1e-60 and not result.doubtful


def test_markers_of_sorted_classes_are_plain_findings():
    rng, classes = np.random.default_rng(0), np.arange(7).repeat(30)
    X = 2 * rng.normal(size=(7, 60))[classes] + rng.normal(size=(210, 60))
    found, plain = (cv.markers(X, classes, serial=s) for s in ("auto", False))
    assert found.findings().sum() > 0.9 * plain.findings().sum() > 200


def test_donors_in_blocks_get_both_answers():
    rng, donor = np.random.default_rng(0), np.arange(600) // 30
    X = pd.DataFrame(rng.normal(size=(20, 200))[donor] + rng.normal(size=(600, 200)))
    result = cv.screen(X, donor >= 10)
    assert result.doubtful.sum() > 100 and not result.findings().any()
    assert np.mean(result.other_pvalues[result.doubtful] < 0.05) < 0.075
    assert result.doubtful[result.top(1)[0]] and "clusters=" in str(result)
    one = cv.independence_test(X[result.top(1)[0]], donor >= 10)
    assert one.doubtful and one.pvalue < 1e-10 and one.other_pvalue > 0.01
    for settled in ({"serial": False}, {"serial": True}, {"clusters": donor}):
        assert not cv.screen(X, donor >= 10, **settled).doubtful.any()


def test_short_noisy_walks_without_dates_make_no_plain_findings():
    walks = np.hsplit(SERIES["walk and noise"](np.random.default_rng(0), 300, 2100), 100)
    results = [cv.screen(table, 0) for table in walks]
    assert np.mean([(one.pvalues < 0.001) & ~one.doubtful for one in results]) <= 3 * 0.001


@pytest.mark.parametrize("cause", ["covariate", "weekday"])
def test_rare_events_that_share_a_cause_keep_their_level(cause):
    rng, days = np.random.default_rng(0), pd.date_range("2000-01-01", periods=3000)
    z = rng.integers(-1, 2, 3000) if cause == "covariate" else 2.0 * (days.weekday > 4) - 1
    events = rng.random((3000, 200)) < 0.02 * np.exp(z[:, None])
    given = z if cause == "covariate" else None
    assert np.mean(cv.screen(events, 0, given=given, time=days, serial=True).pvalues < 0.05) < 0.075


def test_rare_values_that_meet_in_one_of_ten_subjects_are_no_finding():
    rng, who = np.random.default_rng(0), np.arange(10).repeat(20)
    x, y = rng.choice(list("abc"), 200, p=[0.8, 0.1, 0.1]), np.arange(200) == 5
    x[:2] = "d"
    assert cv.independence_test(x, y, clusters=who).pvalue > 0.05


@pytest.mark.parametrize("serial", [False, True])
def test_a_covariate_and_many_strata_that_act_together_give_no_findings(serial):
    rng = np.random.default_rng(0)
    z, strata = rng.normal(size=2500), rng.integers(0, 250, 2500)
    X = (0.8 * (z + rng.normal(size=250)[strata])[:, None] + rng.normal(size=(2500, 61))).round()
    pvalues = cv.screen(X, 0, given=z, strata=strata, serial=serial).pvalues
    assert pvalues.min() > 1e-4 and np.mean(pvalues < 0.05) < 0.15


def test_short_panels_keep_their_level_given_a_covariate_that_drifts():
    rng, who = np.random.default_rng(0), np.arange(200).repeat(4)
    walks = rng.normal(size=(200, 4, 102)).cumsum(axis=1) + 3 * rng.normal(size=(200, 1, 102))
    z, X = np.hsplit(walks.reshape(800, -1), [1])
    result = cv.screen(X + z, 0, given=z, clusters=who, time=np.tile(np.arange(4), 200))
    assert np.mean(result.pvalues < 0.05) < 0.1


def test_an_identifier_is_suggested_for_findings_that_are_constant_within_it():
    rng = np.random.default_rng(0)
    who = rng.permutation(np.arange(20).repeat(30))
    table = pd.DataFrame(rng.normal(size=(20, 6))[who]).add_prefix("x")
    table = table.assign(y=table.pop("x0") + rng.normal(size=600), donor=[f"d{i}" for i in who])
    assert cv.screen(table, "y").decided(cv.decisions.LikelySubjects).identifier == "donor"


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


@pytest.mark.parametrize("count", [5, 6, 12])
def test_pairs_have_the_power_of_the_paired_t_test(count):
    rng, who, is_after = (
        np.random.default_rng(0),
        np.arange(2 * count) // 2,
        np.arange(2 * count) % 2,
    )
    X = 2 * rng.normal(size=(count, 5000))[who] + rng.normal(size=(2 * count, 5000))
    for values in (X, np.exp(X / 2), X.round().clip(-2, 2)):
        pvalues = cv.screen(values, is_after, clusters=who).pvalues
        assert_holds_its_level(pvalues[np.ptp(values, axis=0) > 0])
    X = X[:, :500] + 4 / count**0.5 * is_after[:, None]
    ours, theirs = cv.screen(X, is_after, clusters=who), stats.ttest_rel(X[::2], X[1::2])
    assert np.mean(ours.pvalues < 0.05) > np.mean(theirs.pvalue < 0.05) - 0.1


def test_students_sleep_data():
    """Student (1908), whose paired t-test gives 0.0028."""
    first = [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0]
    second = [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4]
    drug, patient = np.repeat(["a", "b"], 10), np.arange(20) % 10
    result = cv.independence_test(drug, first + second, clusters=patient)
    assert result.pvalue == pytest.approx(0.0028, rel=0.25)


def test_series_within_subjects():
    rng, found = np.random.default_rng(0), []
    who, time = np.arange(480) // 60, np.arange(480) % 60
    for _ in range(5):
        X = np.vstack([walk(rng, 60, 61) for _ in range(8)]) + 0.3 * time[:, None]
        X[:, 1] += 0.5 * X[:, 0]
        order = rng.permutation(480)
        pvalues = cv.screen(X[order], 0, clusters=who[order], time=time[order]).pvalues
        assert pvalues[0] < 0.05
        found += list(pvalues[1:])
    assert np.mean(np.less(found, 0.05)) < 0.075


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
        assert cv.screen(table[rows], 0, serial=False).n_rows == 100
        assert cv.screen(table[rows], 0, duplicates="keep").n_rows == 300


def test_an_identifier_or_a_date_does_not_hide_copies():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 20)).repeat(3, axis=0))
    table = table.sample(frac=1, random_state=0).assign(id=np.arange(240))
    assert cv.screen(table, 0).n_rows == cv.screen(table.assign(id=DAYS[:240]), 0).n_rows == 80


def test_patients_censored_on_one_day_are_no_copies():
    days = np.minimum(np.random.default_rng(0).exponential(900, 60).round(), 365)
    assert cv.screen(np.arange(60) % 2, days, event=days < 365).n_rows == 60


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
    kept = rng.permutation(np.flatnonzero(np.arange(300) % 8 > 0))
    dated = cv.lag_profile(*(pd.Series(one, DAYS).iloc[kept] for one in (x, y)), max_lag=6)
    assert dated.table()["lag"][0] == 3 and dated.n[9] < 230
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


@pytest.mark.parametrize("measure", [None, "dcor_bc"])
def test_asking_for_pvalues_does_not_change_the_rows(measure):
    x, y = np.tile(np.random.default_rng(0).normal(size=(2, 100)), 2)
    assert {cv.screen(x, y, measure=measure, pvalues=p).n.item() for p in (True, False)} == {100}
