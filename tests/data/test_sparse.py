import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import covaria as cv

rng = np.random.default_rng(0)
DENSE = rng.normal(size=(600, 80)).round(1) * (rng.random((600, 80)) < np.geomspace(0.001, 1, 80))
DENSE[:, 10:30] = np.abs(DENSE[:, 10:30])
DENSE[:, 30:35] = -np.abs(DENSE[:, 30:35])
DENSE[0, 20], DENSE[1, 21], DENSE[2, 22], DENSE[:, 0] = np.nan, np.inf, 1e300, 0
y = rng.normal(size=600) + np.abs(DENSE[:, 50])
TARGETS = {
    "number": y,
    "classes": np.digitize(y, [-1, 0, 1]).astype(str),
    "gappy": np.where(y > 2, np.nan, y.round()),
}


def assert_same(found, expected):
    assert found.skipped == expected.skipped
    np.testing.assert_array_equal(found.n, expected.n)
    np.testing.assert_allclose(*(r.scores * abs(r.scores) for r in (found, expected)), atol=1e-12)
    np.testing.assert_allclose(found.pvalues, expected.pvalues, rtol=1e-6)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("measure", ["dcor", "dcor_bc"])
def test_sparse_equals_dense(target, measure):
    tables = sparse.csr_array(DENSE), DENSE
    assert_same(*(cv.screen(table, TARGETS[target], measure=measure) for table in tables))


@pytest.mark.parametrize("make", [sparse.csc_matrix, sparse.coo_array, sparse.dok_array])
@pytest.mark.parametrize("measure", ["dcor_bc", "pearson"])
def test_formats_dtypes_and_measures(make, measure):
    counts = np.nan_to_num(DENSE).clip(-9, 9).astype(np.int8)
    assert_same(*(cv.screen(table, y, measure=measure) for table in (make(counts), counts)))


def test_flags_against_two_classes():
    flags = DENSE > 0
    assert_same(cv.screen(sparse.csr_array(flags), y > 0), cv.screen(flags, y > 0))


def test_repeated_entries_add_up_and_the_input_is_untouched():
    matrix = sparse.csc_array(([1.0, 2, 3, 4, 5], [7, 3, 7, 9, 11], [0, 5]), (600, 1))
    assert_same(cv.screen(matrix, y), cv.screen(matrix.toarray(), y))
    assert matrix.indices.tolist() == [7, 3, 7, 9, 11]


def test_memory_follows_the_entries():
    n, p, entries = 200_000, 5_000, 100_000
    places = rng.integers(0, n, entries), rng.integers(0, p, entries)
    matrix, target = sparse.csr_array((rng.random(entries), places), (n, p)), rng.normal(size=n)
    first = cv.screen(matrix[:, :2].toarray(), target)
    tracemalloc.start()
    result = cv.screen(matrix, target, n_jobs=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n * p * 8 / 100
    np.testing.assert_allclose(result.pvalues[:2], first.pvalues, rtol=1e-6)


def test_a_sparse_column_may_be_the_target_or_be_given():
    dense = np.random.default_rng(0).poisson(0.5, (200, 4))
    for table in (sparse.csr_matrix(dense), sparse.csc_array(dense)):
        found = cv.screen(table, table[:, [0]], given=table[:, [1]])
        expected = cv.screen(dense, dense[:, 0], given=dense[:, 1])
        np.testing.assert_allclose(found.scores, expected.scores, atol=1e-7)
        assert cv.select_inputs(table, table[:, [0]]).selected == [0]


@pytest.mark.parametrize("zeros", [0, 20, 380])
def test_large_integers_keep_their_differences(zeros):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 50, 400)
    table = np.column_stack([2**60 + y, y % 7, 2**60 + rng.integers(0, 50, 400)])
    table[:zeros] = 0
    found, dense = (cv.screen(one, y) for one in (sparse.csc_array(table), table))
    assert found.skipped == dense.skipped == {}
    np.testing.assert_allclose(found.scores, dense.scores, rtol=1e-12)
