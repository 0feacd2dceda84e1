"""Where the estimators follow scikit-learn's habits, and not those of the functions."""

import joblib
import numpy as np
import pandas as pd
import pytest

from covaria.estimators import DependenceSelector, InputSelector, selectors

X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 4)), columns=list("abcd"))


@pytest.mark.parametrize("selector", [DependenceSelector(k=1), InputSelector(max_inputs=1)])
def test_x_and_y_pair_up_by_position(selector):
    y = pd.Series(X["c"].to_numpy() ** 2, index=X.index[::-1])
    assert list(selector.fit(X, y).get_feature_names_out()) == ["c"]


def test_threads_are_one_unless_joblib_is_told_otherwise(monkeypatch):
    asked, screen = [], selectors.screen

    def watched(*data, **options):
        asked.append(options["n_jobs"])
        return screen(*data, **options)

    monkeypatch.setattr(selectors, "screen", watched)
    DependenceSelector().fit(X, X["c"] ** 2)
    with joblib.parallel_config("threading", n_jobs=2):
        DependenceSelector().fit(X, X["c"] ** 2)
    assert asked == [1, 2]
