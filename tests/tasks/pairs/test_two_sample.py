import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracles import matrix_measures as oracle
from oracles.nulls import NULLS
from scipy import stats

import covaria as cv
from covaria.tasks.pairs.two_sample import two_sample_test

rng = np.random.default_rng(0)
a, b = rng.normal(size=40), 0.5 + 1.5 * rng.normal(size=55)
SAMPLES = {
    "scalars": (a, b),
    "ties": (a.round(), b.round()),
    "two rows each": (a[:2], b[:2]),
    "vectors": (rng.normal(size=(50, 3)), 1.3 * rng.normal(size=(35, 3))),
    "categories with different levels": (rng.choice(list("abc"), 30), rng.choice(list("bcd"), 45)),
}


@pytest.fixture(params=["mmd", "energy"])
def statistic(request):
    return request.param


@pytest.mark.parametrize("case", SAMPLES)
def test_agrees_with_the_definition(statistic, case):
    first, second = SAMPLES[case]
    expected = pytest.approx(getattr(oracle, statistic)(first, second), abs=1e-11)
    result = two_sample_test(first, second, statistic=statistic, n_resamples=99)
    assert (result.statistic, result.n) == (expected, len(first) + len(second))
    assert two_sample_test(second, first, statistic=statistic, n_resamples=9).statistic == expected
    assert result.measure == statistic and "equal distributions" in repr(result)


@pytest.mark.parametrize("bandwidth", [0.05, 3])
def test_a_given_bandwidth(bandwidth):
    expected = pytest.approx(oracle.mmd(a, b, bandwidth), abs=1e-11)
    assert two_sample_test(a, b, bandwidth=bandwidth).statistic == expected


def test_long_scalar_samples_match_scipy():
    first, second = np.random.default_rng(1).normal(size=(2, 100_000))
    result = two_sample_test(first, second + 0.05, statistic="energy")
    assert result.statistic == pytest.approx(stats.energy_distance(first, second + 0.05) ** 2)
    assert result.method == "analytic" and result.pvalue < 1e-10


def test_analytic_agrees_with_permutations(statistic):
    analytic = two_sample_test(a, 0.8 * b - 0.4, statistic=statistic)
    permuted = two_sample_test(a, 0.8 * b - 0.4, statistic=statistic, method="permutation")
    assert (analytic.method, permuted.method) == ("analytic", "permutation")
    assert analytic.pvalue == pytest.approx(permuted.pvalue, rel=0.25)


def test_it_keeps_its_level(statistic):
    rng = np.random.default_rng(2)
    pvalues = np.array(
        [
            two_sample_test(draw(rng, 25), draw(rng, 60), statistic=statistic).pvalue
            for draw in NULLS.values()
            for _ in range(50)
        ]
    )
    assert 0.02 < (pvalues <= 0.05).mean() <= stats.binom.isf(0.001, 350, 0.05) / 350


def test_timestamps_and_large_integers_share_one_origin(statistic):
    first, second = np.arange(40), 25 + np.arange(30)
    expected = pytest.approx(two_sample_test(first, second, statistic=statistic).statistic)
    for origin in (2**62, np.datetime64("2020-01-01T00:00:00")):
        found = two_sample_test(origin + first, origin + second, statistic=statistic)
        assert found.statistic == expected


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, dict])
def test_frames_with_text_and_missing_cells(statistic, frame):
    first = {"size": [1.0, 2.0, None, 4.0, 3.0], "kind": ["p", "q", "p", "q", "q"]}
    second = {"size": [5.0, 3.0, 6.0], "kind": ["r", "q", "r"]}
    level = dict(zip("pqr", np.sqrt(0.5) * np.eye(3), strict=True))
    points = [
        np.array([[s, *level[k]] for s, k in zip(*one.values(), strict=True) if s is not None])
        for one in (first, second)
    ]
    result = two_sample_test(frame(first), frame(second), statistic=statistic, nan_policy="omit")
    assert (result.statistic, result.n) == (pytest.approx(getattr(oracle, statistic)(*points)), 7)


def test_constant_samples(statistic):
    same = two_sample_test([2.0] * 20, [2.0] * 20, statistic=statistic)
    assert (same.statistic, same.pvalue) == (0, 1)
    assert two_sample_test([2.0] * 20, [3.0] * 20, statistic=statistic).pvalue < 1e-4


@pytest.mark.parametrize(
    ("first", "second", "options", "message"),
    [
        (a, b, {"statistic": "ks"}, '"mmd", "energy" or None'),
        (a, b, {"statistic": "energy", "bandwidth": 1}, "no bandwidth"),
        (a, b, {"bandwidth": 0}, "positive"),
        (a, [1.0], {}, "at least 2"),
        (a, [1.0, np.nan, 2.0], {}, "b has a missing value"),
        (a, np.ones((5, 2)), {}, "same columns"),
        (a, list("abc"), {}, "a is a number and b is a category"),
        (a, np.arange(3).astype("M8[D]"), {}, "times"),
        ({"u": a, "v": -a}, {"v": b, "u": b}, {}, "different orders"),
    ],
)
def test_refusals(first, second, options, message):
    with pytest.raises(cv.InputError, match=message):
        two_sample_test(first, second, **options)
