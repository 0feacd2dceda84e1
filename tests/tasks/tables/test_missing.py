"""Pairs with missing cells, against the same pairs cut down by hand."""

import numpy as np
import pandas as pd
import pytest
from oracles.exact import exact_distance_stats
from oracles.hard_cases import hard_cases

import covaria as cv
from covaria.data.inputs import as_variable

KINDS = {
    "normal": lambda z: z,
    "heavy": lambda z: 1 / z,
    "genotypes": lambda z: 1.0 * np.digitize(z, [0.3, 1.5]),
    "rare genotypes": lambda z: 1.0 * np.digitize(z, [1.6, 2.6]),
    "flags": lambda z: 1.0 * (z > 0.2),
    "mostly zero": lambda z: z * (z > 1),
}


def with_gaps(rng, values, share):
    return pd.Series(values).mask(rng.random(len(values)) < share)


def assert_like_cut(found_score, found_log10, x, y, measure):
    both = (x.notna() & y.notna()).to_numpy()
    if min(x[both].nunique(), y[both].nunique()) < 2:
        assert np.isnan(found_score)
        return
    options = {"measure": measure, "method": "analytic", "serial": False, "min_rows": 8}
    cut = cv.screen(x[both].to_frame(), y[both], **options)
    square, expected = (score * abs(score) for score in (found_score, cut.scores[0]))
    assert square == pytest.approx(expected, abs=1e-10)
    assert found_log10 == pytest.approx(cut.log10_pvalues[0], rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("target", ["normal", "flags", "rare genotypes", "classes"])
@pytest.mark.parametrize("n", [61, 1100])
def test_a_screen(target, n):
    rng = np.random.default_rng(n)
    z = rng.normal(size=n)
    y = pd.Series(
        np.digitize(z, [-1, 0.5]).astype(str) if target == "classes" else KINDS[target](z)
    )
    for measure, (kind, make) in zip(["dcor", "dcor_bc"] * 3, KINDS.items(), strict=True):
        columns = [make(z / 4 + rng.normal(size=n)) for _ in range(4)]
        X = pd.concat(map(with_gaps, [rng] * 4, columns, [0.01, 0.1, 0.35, 0.7]), axis=1)
        X[4] = pd.Series(columns[0]).mask(y != y.mode()[0])
        options = {"measure": measure, "method": "analytic", "serial": False, "min_rows": 8}
        found = cv.screen(X, y, **options)
        assert found.n[:4].tolist() == X.notna().sum()[:4].tolist(), kind
        for at in X:
            assert_like_cut(found.scores[at], found.log10_pvalues[at], X[at], y, measure)


@pytest.mark.parametrize(("measure", "n"), [("dcor", 200), ("dcor_bc", 90), ("dcor_bc", 1100)])
def test_a_matrix_with_gaps_on_both_sides(measure, n):
    rng = np.random.default_rng(n)
    z = rng.normal(size=n)
    columns = {kind: make(z / 3 + rng.normal(size=n)) for kind, make in KINDS.items()}
    columns["classes"] = np.digitize(z, [1, 1.5]).astype(str)
    table = pd.DataFrame({name: with_gaps(rng, one, 0.1) for name, one in columns.items()})
    table["complete"] = np.exp(z)
    found = cv.matrix(table, measure=measure, pvalues=True, method="analytic", serial=False)
    for i, j in zip(*np.triu_indices(table.shape[1], 1), strict=True):
        pair = table.iloc[:, i], table.iloc[:, j]
        assert_like_cut(found.values[i, j], found.log10_pvalues[i, j], *pair, measure)


@pytest.mark.parametrize("n", [300, 700])
def test_hard_cases_keep_their_digits(n):
    kept = np.random.default_rng(n).random(n) < 0.8
    for name, pair in hard_cases(n).items():
        x, y = (as_variable(one, "x").values[0] for one in pair)
        exact = exact_distance_stats(x[kept], y[kept])
        for measure, expected in [("dcor", exact.v_cor), ("dcor_bc", exact.u_cor)]:
            if expected is not None and exact.v_var_x and exact.v_var_y:
                X = np.where(kept, x, np.nan)[:, None]
                (score,) = cv.screen(X, y, measure=measure, pvalues=False, serial=False).scores
                assert score * abs(score) == pytest.approx(expected, abs=1e-10), name


def test_a_long_column():
    rng = np.random.default_rng(0)
    x, y = pd.Series(rng.normal(size=70_000)), pd.Series(rng.normal(size=70_000))
    x = with_gaps(rng, x + y**2 / 50, 0.3)
    found = cv.screen(x.to_frame(), y, measure="dcor_bc", serial=False)
    assert_like_cut(found.scores[0], found.log10_pvalues[0], x, y, "dcor_bc")
