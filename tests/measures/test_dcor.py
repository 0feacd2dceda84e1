"""Scalar distance correlation against exact integer arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from oracles.exact import exact_distance_stats
from oracles.hard_cases import hard_cases
from scipy.sparse import csc_array

import covaria as cv
from covaria.kernels.cpu.direct import DIRECT_ROWS
from covaria.measures.distance.scalars import ONE_TREE_ROWS

TOLERANCE = 1e-10
CASES = list(hard_cases(10))
i = np.arange(50)


def assert_exact(x, y):
    exact = exact_distance_stats(x, y)
    for measure, expected in [("dcor", exact.v_cor), ("dcor_bc", exact.u_cor)]:
        if expected is None:
            continue
        square = cv.dcor(x, y, bias_corrected=measure == "dcor_bc", squared=True)
        assert square == pytest.approx(expected, abs=TOLERANCE)
        if exact.v_var_x and exact.v_var_y:
            (score,) = cv.screen(x[:, None], y, measure=measure, pvalues=False).scores
            assert score * abs(score) == pytest.approx(expected, abs=TOLERANCE)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("n", [1000, 200_000])
def test_hard_cases(case, n):
    assert_exact(*hard_cases(n)[case])


def awkward_column(rng, n):
    values = [
        rng.normal(size=n),
        rng.standard_cauchy(n),
        rng.integers(0, rng.integers(2, 9), n).astype(float),
        np.exp(8 * rng.normal(size=n)),
        (rng.random(n) < 0.2) * rng.normal(size=n),
        1e9 * rng.integers(0, 3, n) + 1e-5 * rng.normal(size=n),
        np.sort(rng.normal(size=n))[:: rng.choice([-1, 1])],
    ][rng.integers(7)]
    return (values + rng.choice([-0.0, 1e6, -1e12])) * rng.choice([1, -1, 1e-200, 1e200])


@pytest.mark.parametrize("seed", range(12))
def test_random_awkward_pairs(seed):
    rng = np.random.default_rng(seed)
    for n in [2, 3, 4, 5, 6, 7, 17, 31, 32, 33, 34, 257, 513, 514, int(rng.integers(600, 9000))]:
        x, y = awkward_column(rng, n), awkward_column(rng, n)
        assert_exact(x, y if seed % 2 else np.where(rng.random(n) < 0.5, y[np.argsort(x)], y))


@pytest.mark.parametrize("n", [ONE_TREE_ROWS, ONE_TREE_ROWS + 1, 9 * 8192 + 1])
def test_around_the_switch_to_partitioning(n):
    x, noise = np.random.default_rng(n).normal(size=(2, n))
    assert_exact(x, np.abs(x) + noise)


@pytest.mark.parametrize("n", [DIRECT_ROWS, DIRECT_ROWS + 1, 1024, 1025, 8192, 8193])
def test_around_each_depth_of_the_tree(n):
    x, noise = np.random.default_rng(n).normal(size=(2, n))
    assert_exact(x, np.abs(x) + noise)


def test_the_deeper_trees_of_very_long_variables(monkeypatch):
    x, noise = np.random.default_rng(0).normal(size=(2, 200_000))
    x[x < 0.8] = 0.0  # leaves over 32,768 entries
    expected = cv.dcor(x, y := x + noise)
    sparse = cv.screen(csc_array(x[:, None]), y, measure="dcor", pvalues=False)
    assert sparse.scores[0] == pytest.approx(expected, abs=1e-12)
    monkeypatch.setattr("covaria.measures.distance.partition.depth_for", lambda _: 5)
    assert cv.dcor(x, y) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("case", [name for name in CASES if "largest" not in name])
def test_covariance(case):
    x, y = hard_cases(300)[case]
    exact = exact_distance_stats(x, y)
    for corrected, cov, variances in [
        (False, exact.v_cov, exact.v_var_x * exact.v_var_y),
        (True, exact.u_cov, exact.u_var_x * exact.u_var_y),
    ]:
        square = cv.dcov(x, y, bias_corrected=corrected, squared=True)
        assert (Fraction(square) - cov) ** 2 <= Fraction(TOLERANCE) ** 2 * variances
        root = cv.dcov(x, y, bias_corrected=corrected)
        assert root * abs(root) == pytest.approx(square, rel=1e-14)


def test_covariance_root_survives_where_its_square_overflows():
    assert cv.dcov(1e200 * i, 1e200 * i) == pytest.approx(1e200 * cv.dcov(i, i))


@pytest.mark.parametrize(
    ("x", "y", "expected", "digits"),
    [
        (1e10 + i, 2e10 + i, 1, 14),
        (1e9 + i, 2e9 + 7 * i % 50, 0.140111882629191, 13),
        (np.int8([-100, 0, 100, 50, 20]), [1, 5, 2, 9, 4], 0.6766735759921, 12),
        (i.astype(float), i % 3, 0.04905028, 8),
    ],
)
def test_values_that_other_packages_miss(x, y, expected, digits):
    assert cv.dcor(x, y) == pytest.approx(expected, abs=10.0**-digits)


def test_the_three_conventions():
    x, y = [1, 2, 4, 7, 11, 16], [3, 1, 4, 9, 7, 12]
    assert round(cv.dcor(x, y), 4) == round(cv.dependence(x, y), 4) == 0.9177
    assert round(cv.dcor(x, y, squared=True), 4) == 0.8421
    assert round(cv.dcor(x, y, bias_corrected=True, squared=True), 4) == 0.7254
    assert cv.dependence(x, y, measure="dcor_bc") == cv.dcor(x, y, bias_corrected=True)


def test_long_independent_samples_score_near_zero():
    assert cv.dcor(*np.random.default_rng(0).normal(size=(2, 120_000))) < 0.01


def test_a_constant_gives_zero():
    assert cv.dcor([3, 3, 3], [1, 2, 4]) == cv.dcov([1, 2, 4], [3, 3, 3]) == 0
