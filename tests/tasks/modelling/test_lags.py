"""Selecting lags."""

import numpy as np
import pandas as pd
import pytest
from oracles.regressions import henon
from scipy.signal import lfilter

from covaria import InputError, select_lags


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def echo(rng, n, lag):
    return lfilter([1], [1, *[0] * (lag - 1), -0.8], rng.normal(size=n))


def test_the_henon_map(rng):
    series = henon(rng)
    assert select_lags(series).selected == [1, 2]
    series[::50] = np.nan
    assert sorted(select_lags(series, max_lag=5).table()["lag"]) == [1, 2]


def test_the_horizon_shifts_the_lags(rng):
    series = rng.normal(size=800)
    for t in range(5, 800):
        series[t] += 0.8 * series[t - 5]
    assert select_lags(series, max_lag=6).selected == [5]
    assert select_lags(series, max_lag=6, horizon=3).selected == [3]


def test_the_time_order_may_come_from_an_index_a_column_or_an_argument(rng):
    values, days, rows = echo(rng, 300, 3), pd.date_range("2020", periods=300), rng.permutation(300)
    expected = select_lags(values, max_lag=4)
    assert (expected.selected, expected.notes) == ([3], [])
    for series, options in [
        (pd.Series(values, days).iloc[rows], {}),
        (pd.DataFrame({"day": days, "x": values}).iloc[rows], {}),
        ({"step": 5 * rows, "x": values[rows]}, {"time": "step"}),
        (values[::-1], {"time": days[::-1]}),
    ]:
        result = select_lags(series, max_lag=4, **options)
        assert result.details() == expected.details()
        assert "put in the order of the time" in result.notes[0]


def test_absent_times_are_gaps(rng):
    series = pd.Series(echo(rng, 600, 4), pd.date_range("2020", periods=600))
    kept = rng.random(600) > 0.2
    kept[[0, -1]] = True
    result = select_lags(series[kept], max_lag=5)
    assert result.selected == [4] and result.notes == [
        f"Kept {(~kept).sum()} absent times as gaps."
    ]
    table = result.lagged_table()
    np.testing.assert_array_equal(table["target"], series[kept])
    np.testing.assert_array_equal(table["lag 4"], series.where(kept).shift(4)[kept])


@pytest.mark.parametrize("subjects", [3, 30])
def test_no_lag_crosses_the_subjects_of_a_panel(rng, subjects):
    n = 600 // subjects
    frame = pd.DataFrame({"id": np.arange(600) // n, "t": np.arange(600) % n})
    frame["x"] = np.concatenate([echo(rng, n + 30, 2)[30:] for _ in range(subjects)])
    mixed = frame.sample(frac=1, random_state=0)
    result = select_lags(mixed, max_lag=3, time="t", clusters="id")
    assert result.selected == [2]
    expected = frame.groupby("id").x.shift(2)[mixed.index]
    np.testing.assert_array_equal(result.lagged_table()["lag 2"], expected)
    assert select_lags(frame[["id", "x"]], max_lag=3, clusters="id").details() == result.details()
    with pytest.raises(InputError, match="clusters="):
        select_lags(mixed[["t", "x"]], time="t")


def test_persistent_trending_and_long_series(rng):
    growth = lfilter([1], [1, -0.7], rng.normal(size=400))
    result = select_lags((1 + growth).cumsum(), max_lag=6)
    assert result.selected == [1, 2]
    assert result.score >= result.linear_score > result.last_value_score > 0.99
    assert "The last value" in repr(result)
    assert select_lags(rng.normal(size=20_000).cumsum(), max_lag=3, max_rows=500).selected == [1]


def test_a_list_of_lags_and_a_driver_that_is_known_ahead(rng):
    frame = pd.DataFrame({"sale": rng.choice(["on", "off"], 500)})
    frame["x"] = 3 * (frame.sale == "on") + rng.normal(size=500)
    assert select_lags(echo(rng, 500, 24), lags=[24, 1, 48]).selected == [24]
    assert select_lags(frame, max_lag=2, others="sale").selected == []
    for horizon in (1, 3):
        result = select_lags(frame, max_lag=2, known="sale", horizon=horizon)
        assert result.selected == [("sale", 1 - horizon)]
        assert list(result.lagged_table()[f"sale lag {1 - horizon}"]) == list(frame.sale)


def test_a_dirty_cell_is_a_gap(rng):
    series = echo(rng, 400, 2)
    series[200] = 1e5
    result = select_lags(series, max_lag=3)
    assert (result.selected, result.pulled_in) == ([2], {"the series": 1})
    result = select_lags(np.where(np.arange(300) % 7, 100 + rng.normal(size=300), 0), lags=[1, 7])
    assert (result.selected, result.pulled_in) == ([7], {})


def test_other_series(rng):
    rain, wind, noise = rng.normal(size=(3, 500))
    river = np.roll(rain, 3) ** 2 + 0.3 * noise
    result = select_lags(river, max_lag=3, others={"wind": wind, "rain": rain, "dam": 0 * rain})
    assert "{rain lag 3}" in repr(result)
    assert (result.selected, result.skipped) == ([("rain", 3)], {"dam": "is constant"})
    assert result.to_polars().row(0)[:2] == ("rain", 3)


def test_neighbours_in_time_do_not_pass_for_neighbours_in_state(rng):
    # Smooth, but with no memory as long as the horizon.
    series = np.convolve(rng.normal(size=700), np.hanning(60), "valid")
    guarded, naive = (select_lags(series, max_lag=5, horizon=80, window=w) for w in (None, 0))
    assert guarded.selected == []
    assert naive.training_score > guarded.training_score + 0.2


def test_a_random_walk_needs_only_its_last_value(rng):
    assert select_lags(rng.normal(size=600).cumsum(), max_lag=4).selected == [1]


@pytest.mark.parametrize(
    ("series", "options", "message"),
    [
        (np.arange(45), {}, "leave 35 values"),
        (np.ones(99), {}, "is constant"),
        (np.ones((99, 2)), {}, "one column"),
        (np.arange(99), {"horizon": 0}, "horizon must be"),
        (np.arange(99), {"window": 80}, "too few neighbours"),
        (np.arange(2999), {"max_lag": 2001}, "too many"),
        (np.arange(99), {"lags": [0, 1]}, "lags must be"),
        (np.arange(99), {"lags": 3}, "must list"),
        (np.arange(99), {"others": np.arange(98)}, "equal length"),
    ],
)
def test_refused_series(series, options, message):
    with pytest.raises(InputError, match=message):
        select_lags(series, **options)
