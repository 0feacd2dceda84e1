import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from covaria.estimators import DependenceICA, DependenceSelector, InputSelector

rng = np.random.default_rng(0)
X = rng.uniform(-1, 1, (300, 12))
y = X[:, 2] ** 2 + np.abs(X[:, 7]) + 0.05 * rng.normal(size=300)


@parametrize_with_checks([DependenceSelector(), InputSelector(), DependenceICA()])
@pytest.mark.filterwarnings("ignore:No features were selected", "ignore:keeping every feature")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def kept(selector, table=X, target=y):
    return selector.fit(table, target).get_support(indices=True).tolist()


def test_by_count_and_by_false_discovery_rate():
    assert kept(DependenceSelector(2)) == kept(DependenceSelector(fdr=0.001)) == [2, 7]
    assert len(kept(DependenceSelector(1, fdr=0.001))) == 1
    assert len(kept(DependenceSelector(), rng.normal(size=(300, 80)))) == int(300 / np.log(300))
    assert kept(DependenceSelector(2), sparse.csr_array(X * (np.abs(X) > 0.8))) == [2, 7]


def test_iterative_keeps_no_copy():
    table = np.column_stack([X[:, 2], X[:, 2], X[:, 7]])
    assert kept(DependenceSelector("all", iterative=True), table) == [0, 2]


def test_grid_search_in_a_pipeline():
    pipeline = make_pipeline(DependenceSelector(), KNeighborsRegressor())
    search = GridSearchCV(pipeline, {"dependenceselector__k": [1, 2, 8]}, cv=3).fit(X, y)
    assert search.best_params_ == {"dependenceselector__k": 2}
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


@pytest.mark.parametrize("selector", [DependenceSelector(2), InputSelector()])
@pytest.mark.parametrize("library", [pd, pl])
def test_frames_with_text_and_gaps(selector, library):
    shade = np.where(np.abs(X[:, 7]) > 0.5, "dark", "light")
    gappy = np.where(X[:, 1] > 0.9, np.nan, X[:, 2])
    frame = library.DataFrame(
        {"noise": X[:, 0], "gappy": gappy, "flat": np.ones(300), "shade": shade}
    )
    reduced = selector.set_output(transform=library.__name__).fit_transform(frame, y)
    assert list(reduced.columns) == list(selector.get_feature_names_out()) == ["gappy", "shade"]
    assert list(reduced["shade"]) == list(shade)
    assert reduced["gappy"].dtype == frame["gappy"].dtype


def test_the_coding_of_classes_does_not_matter():
    classes = np.digitize(X[:, 4], [-0.5, 0, 0.5])
    as_text = DependenceSelector().fit(X, classes.astype(str)).scores_
    for codes in (np.arange(4), np.array([7, 0, 100, 1])):
        np.testing.assert_allclose(DependenceSelector().fit(X, codes[classes]).scores_, as_text)
        assert kept(InputSelector(), X, codes[classes]) == [4]


def test_a_frame_with_dates():
    frame = pd.DataFrame({"x": X[:, 2], "day": pd.date_range("2020", periods=300)})
    pd.testing.assert_frame_equal(DependenceSelector(2).fit_transform(frame, y), frame)


def test_too_few_rows_to_hold_out_lose_no_feature():
    with pytest.warns(UserWarning, match="keeping every feature"):
        assert len(kept(InputSelector(), X[:15], y[:15])) == 12


def test_class_codes_are_not_fed_to_a_numeric_measure():
    classes = np.digitize(X[:, 4], [-0.5, 0, 0.5])
    with pytest.raises(ValueError, match="codes of 4 classes"):
        DependenceSelector(measure="pearson").fit(X, classes)
    assert kept(DependenceSelector(1, measure="pearson", target_type="numeric"), X, classes) == [4]
    assert kept(DependenceSelector(1, measure="pearson"), X, np.where(classes > 1, "a", "b")) == [4]


def test_ica_unmixes_and_inverts():
    mixed = X[:, :2] @ [[1, 2], [1, -1]] + 5
    model = DependenceICA().set_output(transform="pandas")
    sources = model.fit_transform(mixed)
    assert list(sources.columns) == ["dependenceica0", "dependenceica1"]
    assert np.abs(np.corrcoef(X[:, :2].T, sources.T)[:2, 2:]).max(axis=1).min() > 0.99
    np.testing.assert_allclose(model.inverse_transform(sources), mixed)
