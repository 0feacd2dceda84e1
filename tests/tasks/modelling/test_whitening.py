import numpy as np
import pytest

from covaria.structure.whitening import Whitening, _model, fit_whitening


def test_against_the_covariance_that_it_assumes():
    ticks, groups, sizes = np.unique([0, 0, 1, 4, 4, 4, 5, 9], False, True, True)
    whitening = Whitening(groups, *_model(np.r_[np.inf, np.diff(ticks)], sizes, 0.8, 2.0))
    apart = np.abs(ticks[groups, None] - ticks[groups])
    precision = np.linalg.inv(np.eye(8) + 2.0 / (1 - 0.8**2) * 0.8**apart)
    level = precision.sum(axis=0)
    changed = whitening(np.eye(8))
    assert changed @ changed.T == pytest.approx(precision - np.outer(level, level) / level.sum())
    assert whitening.transposed(changed) == pytest.approx(changed @ changed.T)


def test_errors_without_memory_are_left_alone():
    errors, rows = np.random.default_rng(0).normal(size=(1, 500)), np.arange(500)
    assert fit_whitening(rows, rows, errors) is None
    walk = errors.cumsum(axis=1)
    whitened = fit_whitening(rows, rows, walk - walk.mean())(walk)
    assert np.corrcoef(whitened[0, 1:], errors[0, 1:])[0, 1] > 0.99
