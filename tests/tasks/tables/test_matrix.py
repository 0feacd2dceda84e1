import numpy as np
import pytest
from oracles import dense
from oracles.exact import exact_distance_stats
from oracles.hard_cases import hard_cases
from scipy.stats import false_discovery_control

import covaria as cv
from covaria.tasks.tables import tiles

rng = np.random.default_rng(0)
TABLE = rng.normal(size=(40, 60))
TABLE[:, 50], TABLE[:, 31] = TABLE[:, 2] ** 2, -TABLE[:, 9]


@pytest.fixture(autouse=True, params=[7, 384])
def tile_width(request, monkeypatch):
    monkeypatch.setattr(tiles, "_WIDEST", request.param)


@pytest.mark.parametrize("n", [23, 70, 500], ids=["blas", "slabs", "tree"])
def test_hard_cases_as_a_matrix(n):
    cases = hard_cases(n)
    left, right = ({name: pair[side] for name, pair in cases.items()} for side in (0, 1))
    for measure, field in [("dcor", "v_cor"), ("dcor_bc", "u_cor")]:
        result = cv.matrix(left, right, measure=measure)
        for place, (name, pair) in enumerate(cases.items()):
            if name not in result.skipped:
                score, exact = result.values[place, place], exact_distance_stats(*pair)
                assert score * abs(score) == pytest.approx(getattr(exact, field), abs=1e-10)
        assert "constant 0.1" in result.skipped
        assert len(result.skipped) < 3


def test_mixed_kinds_with_gaps():
    gappy = np.where(rng.random((40, 9)) < 0.1, np.nan, TABLE[:, :9])
    labels = rng.choice(["a", "b", "c"], 40)
    columns = [*gappy.T, *TABLE.T[9:12], labels]
    result = cv.matrix(dict(enumerate(columns)), measure="dcor")
    np.testing.assert_array_equal(result.values, result.values.T)
    for i, a in enumerate(columns):
        for j, b in enumerate(columns):
            rows = (a == a) & (b == b)
            assert result.n[i, j] == rows.sum()
            assert result.values[i, j] ** 2 == pytest.approx(
                dense.squared_dcor(a[rows], b[rows], False)
            )


def test_a_directed_measure_is_not_forced_symmetric():
    values = cv.matrix(TABLE, measure="xi").values
    assert values[2, 50] == cv.dependence(TABLE[:, 2], TABLE[:, 50], measure="xi")
    assert values[50, 2] == cv.dependence(TABLE[:, 50], TABLE[:, 2], measure="xi")
    assert values[2, 50] > values[50, 2] + 0.3


@pytest.mark.parametrize("fdr", ["bh", "by"])
def test_qvalues_count_each_pair_once(fdr):
    result = cv.matrix(TABLE, pvalues=True, fdr=fdr)
    upper = np.triu_indices(60, 1)
    expected = false_discovery_control(result.pvalues[upper], method=fdr)
    np.testing.assert_allclose(result.qvalues[upper], expected)
    np.testing.assert_array_equal(result.pvalues, result.pvalues.T)
    assert np.isnan(np.diag(result.pvalues)).all()
    single = cv.independence_test(TABLE[:, 2], TABLE[:, 50])
    assert result.pvalues[2, 50] == pytest.approx(single.pvalue)


def test_short_columns_are_permuted():
    result = cv.matrix(TABLE[:15, [2, 9, 31, 4]], pvalues=True, n_resamples=999)
    assert result.method == "up to 999 permutations"
    assert result.pvalues[1, 2] == pytest.approx(0.001)


@pytest.mark.parametrize("measure", ["dcor_bc", "pearson", "xi"])
@pytest.mark.parametrize("two_tables", [False, True])
def test_top_pairs_are_the_head_of_the_matrix(measure, two_tables):
    tables = (TABLE[:, :25], TABLE[:, 25:]) if two_tables else (TABLE,)
    whole = cv.matrix(*tables, measure=measure, pvalues=measure == "dcor_bc").to_polars()
    best = cv.top_pairs(*tables, k=12, measure=measure, pvalues=measure == "dcor_bc")
    assert best.examined == len(whole)
    assert (best.left, best.right) == (whole["left"][:12].to_list(), whole["right"][:12].to_list())
    np.testing.assert_allclose(best.scores, whole["score"][:12])
    if best.pvalues is not None:
        np.testing.assert_allclose(best.pvalues, whole["pvalue"][:12], rtol=1e-6)
        assert (best.qvalues >= whole["qvalue"][:12].to_numpy() * (1 - 1e-6)).all()
        assert best.qvalues[0] == pytest.approx(best.pvalues[0] * best.examined)
    above = cv.top_pairs(*tables, threshold=0.3, measure=measure, pvalues=False)
    strengths = whole["score"].abs() if measure == "pearson" else whole["score"]
    assert len(above.scores) == (strengths >= 0.3).sum()


def test_pairs_without_a_score_are_explained():
    halves = np.where((np.arange(40) < 20)[:, None] == [True, False], TABLE[:, :2], np.nan)
    table = np.column_stack([halves, TABLE[:, 3], np.ones(40)])
    for result in (cv.matrix(table), cv.top_pairs(table, pvalues=False)):
        assert "No score for 1 of 3 pairs" in result.notes[0]
    assert cv.matrix(TABLE, measure="xi").notes == cv.matrix(TABLE, TABLE[:, :3]).notes == []


def test_no_pair_passes():
    assert len(cv.top_pairs(TABLE, threshold=2).to_polars()) == 0
    assert cv.top_pairs(TABLE[:, :1]).examined == 0


def test_a_matrix_too_large_is_refused_at_once():
    wide = np.broadcast_to(np.arange(5.0)[:, None], (5, 1_000_000))
    with pytest.raises(ValueError, match=r"13,000.0 GB .* top_pairs"):
        cv.matrix(wide)


def test_threads_do_not_change_a_matrix():
    np.testing.assert_allclose(
        cv.matrix(TABLE, n_jobs=1).values, cv.matrix(TABLE, n_jobs=3).values, atol=1e-12
    )
