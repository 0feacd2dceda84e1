"""Classes share one pass over the table, and each gets what a screen of its own would give."""

from unittest.mock import patch

import numpy as np
import pytest
from scipy.sparse import csc_array

import covaria as cv
from covaria.tasks.tables import markers

N = 1500


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def classes_of(rng):
    """One class holds most rows, one a few, and one a single row."""
    classes = rng.choice(4, N, p=[0.6, 0.25, 0.14, 0.01])
    classes[7] = 4
    return classes


def mixed(rng, classes):
    noise = rng.normal(size=(5, N))
    return {
        "higher": noise[0] + (classes == 1),
        "wider": noise[1] * (1 + (classes == 2)),
        "noise": noise[2],
        "rounded": np.round(noise[3] - (classes == 0)),
        "flag": rng.random(N) < 0.02 + 0.3 * (classes == 3),
        "site": (rng.integers(0, 3, N) * (classes != 1)).astype(str),
        "gappy": np.where(rng.random(N) < 0.1 + 0.3 * (classes == 2), np.nan, noise[4] + classes),
    }


def counts(rng, classes):
    means = rng.random((5, 12)) ** 3 * 0.3
    return csc_array(rng.poisson(means[classes]) * rng.choice([1.0, 1.0, -1.0], (N, 12)))


def genotypes(rng, classes):
    return rng.binomial(2, rng.random((5, 6))[classes] / 2)


def assert_same(result, X, classes, **options):
    for label, found in result.screenings.items():
        alone = cv.screen(X, classes == label, **options)
        for name in ("scores", "explained", "log10_pvalues", "directions", "n"):
            if getattr(alone, name) is not None:
                expected = getattr(alone, name)
                assert getattr(found, name) == pytest.approx(expected, 1e-7, 1e-7, True), name
        assert found.levels == alone.levels
        assert found.informative_gaps == pytest.approx(alone.informative_gaps)


@pytest.mark.parametrize("table", [mixed, counts, genotypes])
@pytest.mark.parametrize("measure", [None, "dcor"])
def test_each_class_gets_its_own_screen(rng, table, measure):
    classes = classes_of(rng)
    X, options = table(rng, classes), {"measure": measure, "duplicates": "keep", "guard": False}
    assert_same(cv.markers(X, classes, **options), X, classes, **options)


def test_other_measures_and_subjects_share_the_pass(rng):
    classes = classes_of(rng).clip(max=3)
    X = rng.normal(size=(N, 4)) + (classes[:, None] == np.arange(4))
    for options in ({"measure": "spearman"}, {"clusters": rng.integers(0, 20, N)}):
        assert_same(cv.markers(X, classes, **options), X, classes, **options)


def test_many_classes_take_several_passes(rng, monkeypatch):
    classes = classes_of(rng)
    X = counts(rng, classes)
    whole = cv.markers(X, classes)
    monkeypatch.setattr(markers, "_FLAG_CELLS", 2 * N)
    parts = cv.markers(X, classes)
    for name in ("scores", "qvalues", "directions", "shares_in_class"):
        assert getattr(parts, name) == pytest.approx(getattr(whole, name), nan_ok=True)


def test_a_covariate_that_explains_a_marker_removes_it(rng):
    classes = rng.integers(0, 3, N)
    depth = rng.normal(size=N) + (classes == 0)
    X = {"deep": depth + rng.normal(size=N), "own": rng.normal(size=N) + (classes == 0)}
    assert (cv.markers(X, classes).qvalues[0] < 0.01).tolist() == [True, True]
    assert (cv.markers(X, classes, given=depth).qvalues[0] < 0.01).tolist() == [False, True]


def test_many_shuffled_classes_are_not_taken_for_a_series():
    rng = np.random.default_rng(0)
    X, classes = rng.normal(size=(6000, 3)), rng.integers(0, 100, 6000)
    with patch("covaria.tasks.significance.structured.Structured.test") as series_test:
        cv.markers(X, classes)
    series_test.assert_not_called()


@pytest.mark.parametrize("task", [cv.markers, cv.screen])
def test_the_classes_are_not_suggested_as_subjects(task):
    anndata = pytest.importorskip("anndata")
    rng = np.random.default_rng(0)
    kinds = rng.integers(0, 20, 1000)
    cells = anndata.AnnData(rng.poisson(0.3 + (kinds[:, None] == np.arange(20))) * 1.0)
    cells.obs["kind"] = kinds.astype(str)
    assert task(cells, "kind").decided(cv.decisions.LikelySubjects) is None
