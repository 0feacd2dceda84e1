"""Under covariates and subjects, a sparse table gives what its dense copy gives."""

from unittest.mock import patch

import numpy as np
import pytest
from scipy import sparse

import covaria as cv
from covaria.data.sparse import SparseSource

rng = np.random.default_rng(0)
N = 1200
z, noise = rng.normal(size=(N, 2)), rng.normal(size=N)
SUBJECTS = rng.permutation(np.arange(N) % 70)
X = rng.poisson(2, (N, 120)) * rng.choice([1, 1, -0.5], (N, 120)) * (rng.random((N, 120)) < 0.1)
X[:, :40] *= rng.random((N, 40))
X[:, 1] *= np.sin(6 * z[:, 0]) > 0.5
X[:, 2] = z[:, 1] > 1.2
X[:, 3] = SUBJECTS < 6
y = X[:, 0] + np.abs(X[:, 50]) + z[:, 0] + noise
OPTIONS = {
    "covariates": {"given": z},
    "strata": {"strata": SUBJECTS % 5},
    "many strata": {"given": z, "strata": SUBJECTS},
    "subjects": {"clusters": SUBJECTS},
}
CLASSES = np.array(list("abc"))[np.digitize(y, [-1, 1])]


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
@pytest.mark.parametrize(
    ("task", "target"), [(cv.screen, y), (cv.screen, CLASSES), (cv.markers, CLASSES)]
)
def test_stored_entries_give_the_dense_result(task, target, options):
    dense = task(X, target, **options)
    with patch.object(SparseSource, "read", autospec=True, side_effect=SparseSource.read) as read:
        stored = task(sparse.csc_array(X), target, **options)
    assert sum(len(call.args[1]) for call in read.call_args_list) < X.shape[1] / 2
    assert stored.skipped == dense.skipped
    np.testing.assert_allclose(stored.scores, dense.scores, atol=1e-7)
    np.testing.assert_allclose(stored.log10_pvalues, dense.log10_pvalues, atol=1e-6)
    np.testing.assert_array_equal(stored.directions, dense.directions)
    if task is cv.screen:
        np.testing.assert_allclose(stored.explained, dense.explained, atol=1e-7)
        assert stored.highest_in == dense.highest_in
