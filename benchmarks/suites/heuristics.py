"""What each statistical heuristic buys on real tables, when it alone is switched off. Each meets
the trial that it is meant for. It must lower the false findings or raise the true ones, and the
figure is the larger of those gains. To judge a new one, add a line to `HEURISTICS`."""

from functools import cache
from itertools import product
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

import covaria as cv
from benchmarks import real_tables
from benchmarks.harness import Figure
from benchmarks.suites import inclusion


@cache
def tables():
    return list(real_tables.cross_sections())[::2]


def standardised(values):
    return (values - values.mean(axis=0)) / values.std(axis=0)


def number_tables(rows, least_columns):
    rng = np.random.default_rng(0)
    for table in (one.select_dtypes("number") for one in tables() if len(one) >= rows):
        sample = table.sample(rows, random_state=rng)
        if (sample := sample.loc[:, sample.nunique() > 1]).shape[1] >= least_columns:
            yield standardised(sample.to_numpy(float))


def series(change=lambda values, is_target, rng: values):
    """Unrelated series; and the same with a share of one added to the other, at 0.05."""
    rng, false, true = np.random.default_rng(0), [], []
    for pair in real_tables.unrelated_series(400):
        x, y = (one / np.diff(one).std().clip(1e-12) for one in pair)
        table = np.c_[[change(one, True, rng) for one in (y, y + 5 * x / len(x) ** 0.5)]].T
        if np.ptp(x := change(x, False, rng)):
            unrelated, related = cv.screen(table, x, serial=True, duplicates="keep").pvalues <= 0.05
            false, true = [*false, unrelated], [*true, related]
    return false, true


def seasonal_series():
    return series(lambda values, *_: values + 3 * (np.arange(len(values)) % 12 > 8))


def held_series():
    """Each is read every tenth step, and held in between."""
    return series(lambda values, *_: values[np.arange(len(values)) // 10 * 10])


def noisy_series():
    """One side is seen through white noise."""
    return series(lambda values, is_y, rng: values + is_y * rng.normal(0, 3, len(values)))


def smooth_series():
    return series(lambda values, *_: gaussian_filter1d(values - values.min(), 2).cumsum())


def undated_rows():
    """Unrelated series with no dates; and all pairs of sorted cross-sections, at 0.05."""
    rng = np.random.default_rng(0)
    false = [cv.independence_test(*pair).pvalue for pair in real_tables.unrelated_series(600)]
    rows = (real_tables.sorted_by_two(table, rng) for table in tables())
    true = np.concatenate([cv.matrix(one, pvalues=True).table()["pvalue"] for one in rows])
    return np.less_equal(false, 0.05), true <= 0.05


def samples(spoil=lambda X, rng: X, level=0.01, shuffles=5):
    """100 rows of each table against shuffles of themselves, and as they are."""
    rng, false, true = np.random.default_rng(0), [], []
    for X in number_tables(100, 2):
        shuffled = np.hstack([rng.permutation(X) for _ in range(shuffles)])
        both = spoil(np.c_[X, shuffled], rng)
        pvalues, k = cv.matrix(both, pvalues=True).pvalues, X.shape[1]
        false += list(pvalues[:k, k:].ravel())
        true += list(pvalues[np.triu_indices(k, 1)])
    return np.less_equal(false, level), np.less_equal(true, level)


def dirty_samples():
    """Three cells in 100 hold -999."""
    return samples(lambda X, rng: np.where(rng.random(X.shape) < 0.03, -999, X))


def rare_samples():
    """Only the highest 5% of each column are above 0."""
    return samples(lambda X, _: (X - np.quantile(X, 0.95, axis=0)).clip(0), 0.001, shuffles=20)


def dated_samples():
    """The rows have a time index, which has nothing to do with them."""
    return samples(lambda X, _: pd.DataFrame(X, pd.date_range("2000-01-01", periods=len(X))))


def copied_samples():
    """Each row comes three times."""
    return samples(lambda X, rng: rng.permutation(np.tile(X, (3, 1))))


def given_covariates():
    """A made-up target that follows two real covariates; and one more column too, at 0.05."""
    rng, false, true = np.random.default_rng(0), [], []
    for table in 4 * list(number_tables(300, 4)):
        z, X = np.split(rng.permutation(table, axis=1), [2], axis=1)
        a, b = np.tanh(z).T
        mean = [a + b, 2 * a * b + a, np.sin(3 * a) + b**2][rng.integers(3)]
        y = 2 * mean + rng.normal(size=len(X)) * (1 + (a > 0) * rng.integers(2))
        both = np.array([y, y + 0.3 * X[:, 0]])
        y, shifted = both > 0 if rng.random() < 0.3 else both
        if y.min() != y.max() and shifted.min() != shifted.max():
            false += list(cv.screen(X, y, given=z).pvalues)
            true += list(cv.screen(X[:, :1], shifted, given=z).pvalues)
    return np.less_equal(false, 0.05), np.less_equal(true, 0.05)


def selections():
    """The false share and the power of the suite `inclusion`, on five of its tables."""
    tables = "ad_data", "pd_speech", "tissue genes", "hepatic injury", "chemical yield"
    draws = (inclusion.draw(*case) for case in product(tables, inclusion.MODELS[:3], range(6)))
    runs = [inclusion.shares(inclusion.screened(X, y).needed(), true) for X, y, true in draws]
    return np.transpose(runs)


def wild_selections():
    """Whether anything is needed for noise with long tails. There is nothing true to find."""
    rng, tables = np.random.default_rng(0), 12 * list(map(inclusion.table, inclusion.UNSEEN))
    return [bool(inclusion.screened(X, rng.standard_t(3, len(X))).needed()) for X in tables], [0]


def unchanged(first, *_):
    return first


HEURISTICS = [
    ("the guard", dirty_samples, "tasks.question.Question.guarded", unchanged),
    ("copies count once", copied_samples, "tasks.preparing.find_originals", lambda *_: None),
    ("the chance of ties", rare_samples, "tasks.scoring.allow_for_ties", unchanged),
    ("the rule that tells a series", undated_rows, "structure.detection.INTERCEPT", -np.inf),
    ("memory alone is no series", undated_rows, "structure.detection.INTERCEPT", np.inf),
    ("only pairs with memory", dated_samples, "structure.detection.REMEMBERS", -np.inf),
    ("seasons from the data", seasonal_series, "inference.series.find_periods", lambda *_: {}),
    ("coarse views", noisy_series, "inference.series._LEAST_TERMS", np.inf),
    ("clipped jumps", series, "inference.series._CLIP", 1e6),
    ("variance over stretches", held_series, "inference.series._EXCESS", 0.0),
    ("kinks at the ends", smooth_series, "inference.series._kinks", lambda *_: 0.0),
    ("curves of the fit itself", given_covariates, "inference.adjustment._LINK_NEEDS", np.inf),
    ("penalised terms", given_covariates, "inference.covariates.Covariates.terms", lambda _: []),
    (
        "effects that covariates modify",
        given_covariates,
        "inference.products._MODIFIED_SHARE",
        1e-9,
    ),
    ("shrinking a lucky column", selections, "search.forward.SHRINK", 1.0),
    ("long tails of products", wild_selections, "search.ridge._LONG_TAILS", np.inf),
]


def rates(trial):
    return 100 * np.array([np.mean(one) for one in trial()])


def run():
    usual = cache(rates)
    for label, trial, name, value in HEURISTICS:
        with_it = usual(trial)
        with patch(f"covaria.{name}", value):
            without = rates(trial)
        detail = (
            f"{trial.__name__}: false {with_it[0]:.2f}% with it and {without[0]:.2f}% without; "
            f"true {with_it[1]:.1f}% and {without[1]:.1f}%"
        )
        yield Figure(
            label, max((with_it - without) * [-1, 1]), "points", at_least=0.01, detail=detail
        )
