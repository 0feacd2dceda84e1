"""Categories held as codes give what a column of indicators for each level gives."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import covaria as cv
from covaria.measures.shared import regression


def table(n, levels, numbers, seed=0):
    """Levels are as uneven as words, so some have one row. `numbers` holds counts of decimals."""
    rng = np.random.default_rng(seed)
    frame, y = pd.DataFrame(), rng.normal(size=n)
    for place, decimals in enumerate(numbers):
        frame[f"number {place}"] = rng.normal(size=n).round(decimals)
    for place, count in enumerate(levels):
        codes = (count ** rng.random(n)).astype(int)
        frame[f"category {place}"] = pd.Categorical(codes)
        y += rng.normal(size=count)[codes]
    return frame, y


@pytest.mark.parametrize(
    ("levels", "numbers"),
    [([90], []), ([90], [9]), ([70], [0, 1]), ([40, 25], []), ([30, 3, 12, 15, 12, 20], [9])],
)
def test_codes_equal_indicators(levels, numbers, monkeypatch):
    X, y = table(260, levels, numbers)
    options = [{"method": name} for name in ("delta", "gamma", "muller")]
    options += [{"method": "muller", "bandwidth": 0.1}, {"method": "hall_marron", "bandwidth": 1}]
    options += [{"method": "hall_marron", "bandwidth": 0.15}] * (len(levels) < 3)

    def estimates():
        return [cv.residual_variance(X, y, **one) for one in options]

    coded = estimates()
    monkeypatch.setattr(regression, "_MOST_CODED", 0)
    np.testing.assert_allclose(coded, estimates(), rtol=1e-9)


def test_memory_does_not_grow_with_the_levels():
    def peak(levels):
        X, y = table(3000, [levels], [9])
        tracemalloc.start()
        cv.estimate_noise(X, y, n_jobs=1)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(10)  # the first call imports SciPy and loads kernels
    assert peak(1000) < 3 * peak(10)


def test_rare_levels_that_nothing_tells_apart_are_refused():
    X, y = table(60_000, [1_000_000], [])
    assert cv.residual_variance(X, y) > 0
    with pytest.raises(cv.InputError, match="merge its rare levels"):
        cv.residual_variance(X.assign(flag=y > 0), y)
