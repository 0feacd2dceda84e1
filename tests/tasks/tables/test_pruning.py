"""The bounds of `top_pairs`, and its answer with them against the full matrix."""

import numpy as np
import pandas as pd
import pytest
from oracles.hard_cases import hard_cases

import covaria as cv
from covaria.data.inputs import as_variable
from covaria.data.variables import Kind, Variables
from covaria.measures import CATALOGUE
from covaria.measures.distance import routes
from covaria.measures.distance.bounds import may_reach
from covaria.measures.protocol import Pairs
from covaria.tasks.tables import pruning

SHAPES = [
    lambda z: z,
    lambda z: z * z,
    lambda z: np.sin(4 * z),
    lambda z: np.exp(6 * z),
    lambda z: 1 / z,
    lambda z: z.round(),
    lambda z: 1.0 * (z > np.median(z)),
    lambda z: 1.0 * (z == z.max()),
    lambda z: z * (z > np.quantile(z, 0.8)),
    lambda z: 1e-200 * z,
    lambda z: 1e12 + z,
    lambda z: np.where(z == z.min(), 1e300, z),
]


def awkward_table(rng, n, p):
    signals = rng.normal(size=(p, 4)) ** 3 @ rng.normal(size=(4, n)) + rng.normal(size=(p, n)) / 4
    table = np.array([SHAPES[rng.integers(len(SHAPES))](z / z.std()) for z in signals])
    table[rng.integers(p, size=4)] = table[0]
    return table.T


@pytest.fixture
def always(monkeypatch):
    """Small tables are pruned too, in several tiles, and never left to BLAS."""
    for name, value in {"_LEAST_SECONDS": 0, "_LEAST_GAIN": 0, "_STRIP": 40}.items():
        monkeypatch.setattr(pruning, name, value)
    monkeypatch.setattr(pruning, "tree_seconds", lambda n: 1e-5)
    monkeypatch.setattr(cv.measures.DistanceCorrelation, "seconds_per_pair", lambda *_: 1e-5)


@pytest.mark.parametrize("name", ["dcor", "dcor_bc"])
@pytest.mark.parametrize("n", [4, 5, 9, 33, 300])
def test_no_bound_is_below_its_score(name, n):
    columns = list(awkward_table(np.random.default_rng(n), n, 60).T)
    if n > 9:
        pairs = hard_cases(n).values()
        columns += [as_variable(one, "x").values[0] for pair in pairs for one in pair]
    measure = CATALOGUE[name]
    form = measure.prepare(
        Variables(Kind.NUMBER, [one for one in columns if (one != one[0]).any()])
    )
    squares = measure.squared(form, form, Pairs(len(form.total), len(form.total)))
    for square in np.quantile(squares, np.linspace(0, 1, 40), method="nearest"):
        for ranks in [(1,), (2,), (3,), (5,), (8,), (0, 4), (0, 8)]:
            assert may_reach(form.features, form.features, square, ranks)[squares >= square].all()


@pytest.mark.parametrize("seed", range(12))
def test_the_answer_is_the_head_of_the_matrix(always, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(awkward_table(rng, [12, 100, 600, 1100][seed % 4], 130))
    if seed % 4 == 3:  # whole blocks have few values
        table.iloc[:, :90] = np.sign(table.iloc[:, :90] - table.iloc[:, :90].median())
    table.iloc[::7, 5:8], table[50] = np.nan, (table[0] > table[0].median()).astype(str)
    tables = (table,) if seed % 3 else (table.iloc[:, :50], table.iloc[:, 50:])
    options = {"measure": ["dcor", "dcor_bc"][seed // 6], "pvalues": False, "serial": False}
    whole = cv.matrix(*tables, **options).to_polars()
    scores = {(row["left"], row["right"]): row["score"] for row in whole.to_dicts()}
    threshold = whole["score"][len(whole) // 5] - 1e-7
    for limit in [{"k": 15}, {"threshold": threshold}, {"k": 9, "threshold": 0.1}]:
        head = whole.filter(whole["score"] >= limit.get("threshold", -1))[: limit.get("k")]
        best = cv.top_pairs(*tables, **limit, **options, n_jobs=1)
        assert best.examined == len(whole)
        # Pairs that tie to rounding may change places.
        np.testing.assert_allclose(best.scores, head["score"], rtol=0, atol=1e-10)
        own = [scores[pair] for pair in zip(best.left, best.right, strict=True)]
        np.testing.assert_allclose(best.scores, own, rtol=0, atol=1e-10)
        again = cv.top_pairs(*tables, **limit, **options, n_jobs=3)
        assert again.to_polars().equals(best.to_polars())


def test_most_pairs_are_never_scored(monkeypatch):
    rng, crossed, cross = np.random.default_rng(0), [], routes.cross_scalars
    table = rng.normal(size=(600, 10)) @ rng.normal(size=(10, 500)) + rng.normal(size=(600, 500))
    table[3, 0] = np.nan
    monkeypatch.setattr(routes, "cross_scalars", lambda *a: crossed.append(len(a[2])) or cross(*a))
    best = cv.top_pairs(table, k=50, pvalues=False)
    assert 50 <= sum(crossed) < 0.05 * best.examined


def short_table(rng, p, factors=3):
    return rng.normal(size=(32, factors)) @ rng.normal(size=(factors, p)) + rng.normal(size=(32, p))


@pytest.mark.parametrize("fdr", ["bh", "by"])
@pytest.mark.parametrize("shape", [(400,), (300, 100), (40,)])
def test_qvalues_are_near_those_of_the_matrix_and_not_below(shape, fdr):
    table = short_table(np.random.default_rng(0), sum(shape))
    tables = np.split(table, np.cumsum(shape)[:-1], axis=1)
    options = {"fdr": fdr, "measure": "spearman", "method": "permutation", "n_resamples": 199}
    whole = cv.matrix(*tables, pvalues=True, **options).to_polars()["qvalue"][:5].to_numpy()
    ratios = cv.top_pairs(*tables, k=5, **options).qvalues / whole
    assert (ratios > 1 - 1e-9).all() and (ratios < 1.5).all() and whole.max() < 0.5


def test_a_sample_of_independent_pairs_makes_no_discovery():
    for seed in range(5):
        noise = np.random.default_rng(seed).normal(size=(20, 300))
        assert cv.top_pairs(noise, k=20, n_resamples=999).qvalues.min() > 0.5
