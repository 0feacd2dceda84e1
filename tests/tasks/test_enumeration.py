"""Permutation tests of so few rows that each order is tried."""

from itertools import permutations

import numpy as np
import pytest

import covaria as cv


def exact_pvalue(x, y, strata=None):
    strata = np.zeros(len(x)) if strata is None else np.array(strata)
    same = strata[:, None] == strata
    x, y = (one - same @ one / same.sum(axis=1) for one in (x, y))
    orders = [[*order] for order in permutations(range(len(x)))]
    squares = [np.corrcoef(x, y[at])[0, 1] ** 2 for at in orders if (strata[at] == strata).all()]
    return np.mean(np.array(squares) >= squares[0] - 1e-12)


@pytest.mark.parametrize("strata", [None, [0, 1, 0, 1, 0, 0, 2]])
def test_one_pair(strata):
    x, y = np.random.default_rng(0).normal(size=(2, 7)).round(1)
    found = cv.independence_test(x, x + y, measure="pearson", method="permutation", strata=strata)
    assert found.pvalue == pytest.approx(exact_pvalue(x, x + y, strata), rel=1e-12)


def test_each_column_of_a_screen_has_the_orders_of_its_own_rows():
    rng = np.random.default_rng(1)
    y = rng.normal(size=7)
    X = y[:, None] + rng.normal(0, 0.02, (7, 3))
    X[:1, 1], X[:2, 2] = np.nan, np.nan
    found = cv.screen(X, y, measure="pearson", method="permutation")
    expected = [exact_pvalue(X[gaps:, gaps], y[gaps:]) for gaps in range(3)]
    np.testing.assert_allclose(found.pvalues, expected, rtol=1e-12)
    assert found.method == "up to 5,039 permutations"


def test_top_pairs_draws_no_more_than_there_are():
    best = cv.top_pairs(np.random.default_rng(0).normal(size=(8, 300)), k=5)
    assert best.method == "up to 40,319 permutations"
