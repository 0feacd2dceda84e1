"""The default on dirty cells, and what it says beside a score."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse, stats

import covaria as cv
from covaria.data.outliers import pulled
from covaria.data.variables import Kind, Variables
from covaria.estimators import DependenceSelector


def clean(n):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 40)) * rng.uniform(1, 10, 40) + 20
    z = stats.zscore(X)
    return rng, X, 50 + z[:, 0] + z[:, 1] ** 2 - z[:, 2] + rng.normal(size=n)


@pytest.mark.parametrize("n", [500, 5000])
@pytest.mark.parametrize(
    ("wild", "share"), [(1, 0), (2, 0), (0, 0.01), (0, 0.1), (2, 0.01), (2, 0.1)]
)
def test_true_columns_lead_and_noise_does_not(n, wild, share):
    rng, X, y = clean(n)
    findings = set(np.flatnonzero(cv.screen(X, y).qvalues < 0.05))
    X[rng.random(X.shape) < share] = -999
    y[:wild] *= 10_000
    X[: wild * (share > 0)] = -999
    result = cv.screen(X, y)
    assert set(result.top(3)) == {0, 1, 2} <= set(np.flatnonzero(result.qvalues < 0.01)) <= findings
    expected = {"y": wild} | dict(enumerate((X == -999).sum(axis=0).tolist()))
    assert result.pulled_in == {name: count for name, count in expected.items() if count}
    assert cv.independence_test(X[:, 1], y).pvalue < 1e-4
    assert set(cv.top_pairs(np.c_[y, X], k=3).right) == {1, 2, 3}
    assert DependenceSelector(3).fit(X, y).get_support(indices=True).tolist() == [0, 1, 2]


def test_a_named_measure_is_the_exact_statistic():
    _, X, y = clean(200)
    y[:2] *= 10_000
    result = cv.screen(X, y, measure="dcor_bc")
    assert result.scores[0] == pytest.approx(cv.dcor(X[:, 0], y, bias_corrected=True))
    assert not result.pulled_in and not result.notes
    assert "2 cells of 'y'" in cv.screen(X, y).notes[0]


CLEAN = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "lognormal": lambda rng, shape: rng.lognormal(size=shape),
    "counts": lambda rng, shape: rng.poisson(rng.lognormal(0, 2, (shape[0], 1)), shape),
    "overdispersed": lambda rng, shape: rng.negative_binomial(0.3, 0.1, shape),
    "mostly zero": lambda rng, shape: (rng.random(shape) < 0.05) * rng.lognormal(size=shape),
    "flags": lambda rng, shape: 999 * (rng.random(shape) < 0.05),
}


@pytest.mark.parametrize("n", [50, 1000])
@pytest.mark.parametrize("kind", CLEAN)
def test_clean_columns_are_untouched(kind, n):
    columns = CLEAN[kind](np.random.default_rng(1), (1000, n))
    assert len(pulled(Variables(Kind.NUMBER, columns * 1.0))[1]) <= 10


def test_the_guard_keeps_the_order_and_ignores_that_of_the_rows():
    rng = np.random.default_rng(2)
    columns = rng.normal(size=(200, 300)).round(2)
    columns *= np.where(rng.random(columns.shape) < rng.uniform(0, 0.1, (200, 1)), 1e4, 1)
    columns[rng.random(columns.shape) < 0.02] = -999
    columns[rng.random(columns.shape) < 0.05] = np.nan
    guarded, counts = pulled(Variables(Kind.NUMBER, columns))
    assert len(counts) > 190
    ranks = [stats.rankdata(one, axis=1, nan_policy="omit") for one in (columns, guarded.values)]
    np.testing.assert_array_equal(*ranks)
    order = rng.permutation(300)
    np.testing.assert_array_equal(
        pulled(Variables(Kind.NUMBER, columns[:, order]))[0].values, guarded.values[:, order]
    )


def test_sparse_and_dense_tables_agree():
    rng = np.random.default_rng(3)
    X = (rng.random((2000, 12)) < 0.1) * rng.normal(1, 1, (2000, 12))
    y = X[:, 0] - X[:, 1] + 0.3 * rng.normal(size=2000)
    X[:3, 0] = 1e7
    for target in (y, np.digitize(y, [-0.3, 0.3]).astype(str)):
        dense, stored = cv.screen(X, target), cv.screen(sparse.csc_array(X), target)
        assert (
            dense.pulled_in == stored.pulled_in == {0: 3} and dense.highest_in == stored.highest_in
        )
        np.testing.assert_allclose(dense.scores, stored.scores, atol=1e-9)
        np.testing.assert_array_equal(dense.directions, stored.directions)


def test_no_column_of_a_vector_is_lost_to_its_units():
    a, b, noise, other = np.random.default_rng(4).normal(size=(4, 200))
    table = {"a": a, "small": 1e-6 * (a + noise), "large": 1e6 * b, "other": other}
    assert cv.screen(table, ["small", "large"], n_resamples=199).pvalues[0] < 0.01
    assert cv.screen(table, "a", groups={"both": ["small", "large"]}, pvalues=False).scores[0] > 0.3


def test_the_ranking_weighs_the_rows():
    rng = np.random.default_rng(5)
    X, y = np.full((10_000, 201), np.nan), rng.normal(size=10_000)
    X[:, 0] = 0.18 * y + rng.normal(size=10_000)
    for column in X.T[1:]:
        column[rng.choice(10_000, 40, replace=False)] = rng.normal(size=40)
    result = cv.screen(X, y)
    assert result.top(1) == [0] and (result.scores > result.scores[0]).sum() > 10
    assert cv.top_pairs(X, y, k=1).left == [0] == list(cv.matrix(X, y).table()["left"][:1])


def test_gaps_that_predict_the_target_are_named():
    rng = np.random.default_rng(6)
    y, chance = rng.normal(size=400), rng.random((4, 400))
    X = {
        f"by chance {k}": np.where(chance[k] < 0.2, np.nan, rng.normal(size=400)) for k in range(3)
    }
    X["tested if ill"] = np.where(y + chance[3] < 1, np.nan, rng.normal(size=400))
    X["ticked"] = np.where(y > 0.5, 1, np.nan)
    result = cv.screen(X, y)
    assert set(result.informative_gaps) == {"tested if ill"} and result.top(1) == ["ticked"]
    assert "Whether a cell is missing predicts the target" in result.notes[0]


@pytest.mark.parametrize("measure", [None, "dcor", "xi", "hsic"])
def test_directions(measure):
    rng = np.random.default_rng(7)
    x, noise = rng.uniform(-2, 2, 600), 0.2 * rng.normal(size=600)
    shapes = [x, -np.exp(3 * x), x > 0, x**2, np.cos(3 * x), 5 * x * noise, np.tanh(-5 * x)]
    table, expected = np.c_[np.transpose(shapes) + noise[:, None], x], [1, -1, 1, 0, 0, 0, -1]
    assert cv.screen(table, 7, measure=measure, pvalues=False).directions.tolist() == expected
    whole, best = (
        cv.matrix(table, measure=measure),
        cv.top_pairs(table, measure=measure, pvalues=False),
    )
    assert whole.directions[7, :7].tolist() == expected
    np.testing.assert_array_equal(best.directions, whole.directions[best.left, best.right])


def test_the_class_in_which_a_column_is_highest():
    rng = np.random.default_rng(8)
    kind = rng.choice(["B", "NK", "T"], 300)
    table = pd.DataFrame({"up": 2.0 * (kind == "NK"), "down": (kind == "T") - 3.0 * (kind == "B")})
    table = (table + rng.normal(size=(300, 2))).assign(text=rng.choice(["a", "b"], 300), kind=kind)
    for options in ({}, {"given": rng.normal(size=300)}):
        result = cv.screen(table, "kind", **options)
        assert result.highest_in == ["NK", "T", None]
        assert list(result.table()["highest_in"]) == ["T", "NK", ""]


@pytest.mark.parametrize("measure", ["spearman", "kendall", "xi", "hoeffding"])
def test_an_ordered_category_has_its_order(measure):
    rng, levels = np.random.default_rng(9), ["low", "mid", "high"]
    ranks = rng.integers(0, 3, 100)
    y, ordered = (
        ranks + rng.normal(size=100),
        pd.Series(pd.Categorical.from_codes(ranks, levels, True)),
    )
    expected = cv.dependence(ranks, y, measure=measure)
    for column in (ordered, pl.Series(list(ordered), dtype=pl.Enum(levels)), pa.array(ordered)):
        assert cv.dependence(column, y, measure=measure) == expected
        assert cv.screen({"grade": column}, y, measure=measure, pvalues=False).scores[0] == expected
    assert cv.dcor(ordered, y) == pytest.approx(cv.dcor(ordered.astype(str), y))


@pytest.mark.parametrize(("cases", "n"), [(5, 30), (3, 40), (15, 30), (10, 100)])
def test_xi_keeps_its_level_on_few_cases(cases, n):
    X = np.random.default_rng(10).normal(size=(n, 4000))
    pvalues = cv.screen(X, np.arange(n) < cases, measure="xi").pvalues
    assert (pvalues <= 0.05).mean() < 0.06 and (pvalues <= 0.01).mean() < 0.014


def test_mi_ranks_by_what_is_beyond_chance():
    rng = np.random.default_rng(11)
    real = rng.normal(size=1000)
    table = {"noise": rng.integers(0, 400, 1000).astype(str), "real": real}
    result = cv.screen(
        table, (real + 2 * rng.normal(size=1000) > 0).astype(str), measure="mi", pvalues=False
    )
    assert result.scores[0] > result.scores[1] and result.top(1) == ["real"]


@pytest.mark.parametrize("levels", [(400, 2), (3, 4), (30, 30)])
def test_chance_mi_is_its_mean_over_permutations(levels):
    from sklearn.metrics import adjusted_mutual_info_score, mutual_info_score

    x, y = (np.random.default_rng(k).integers(0, count, 1000) for k, count in enumerate(levels))
    mi = cv.measures.MutualInformation()
    xs, ys = (mi.prepare(Variables(Kind.CATEGORY, one[None] * 1.0)) for one in (x, y))
    chance = mi.chance_scores(xs, ys, cv.measures.Pairs(1)).item()
    entropy = (mutual_info_score(x, x) + mutual_info_score(y, y)) / 2
    adjusted = (mutual_info_score(x, y) - chance) / (entropy - chance)
    assert adjusted == pytest.approx(adjusted_mutual_info_score(x, y), abs=1e-5)
