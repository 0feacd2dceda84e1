"""The default test on independent rows: its definition, its level and what it sees."""

import numpy as np
import pytest
from oracles import dense, shapes as oracle
from oracles.nulls import NULLS
from oracles.relations import relations
from scipy import sparse, stats

import covaria as cv
from covaria.data.variables import Kind, Variables
from covaria.decisions import TooFewRows
from covaria.inference.landmarks import Landmarks

KINDS = {
    "untied": lambda v: v,
    "rounded": lambda v: v.round(1),
    "counts": lambda v: np.floor(np.exp(v + 0.5)),
    "many zeros": lambda v: np.maximum(v + 0.3, 0),
    "flag": lambda v: 1.0 * (v > 0.2),
    "4 levels": lambda v: np.digitize(v, [-1, 0, 0.5]).astype(str),
    "12 levels": lambda v: (np.floor(v * 4) % 12).astype(str),
}
PLAIN = {"serial": False, "guard": False, "duplicates": "keep"}


def related(n, seed=0, width=1):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, width))
    return x, (3 * np.cos(2 * x[:, 0]) + x[:, 0]) / n**0.5 * 2 + rng.normal(size=n)


@pytest.mark.parametrize("n", [42, 260])
@pytest.mark.parametrize(
    ("left", "right"),
    [*((kind, "untied") for kind in KINDS), ("counts", "4 levels"), ("rounded", "many zeros")],
)
def test_the_pvalue_follows_its_definition_either_way_round(n, left, right):
    x, y = related(n)
    x, y = KINDS[left](x[:, 0]), KINDS[right](y)
    expected = oracle.pvalue(x, y, cv.independence_test(x, y, measure="dcor_bc", **PLAIN).pvalue)
    found = cv.independence_test(x, y, **PLAIN).pvalue
    assert found == pytest.approx(expected, rel=0.02)  # unremarkable blocks come from a table
    assert cv.independence_test(y, x, **PLAIN).pvalue == pytest.approx(found, rel=1e-8)


@pytest.mark.parametrize("kind", KINDS)
def test_every_route_gives_the_same_pvalue(kind):
    raw, y = related(1100, 1, width=6)
    X = KINDS[kind](raw)
    singly = [cv.independence_test(x, y, **PLAIN).log10_pvalue for x in X.T]
    order = np.random.default_rng(0).permutation(len(y))
    np.testing.assert_allclose(cv.screen(X[order], -y[order], **PLAIN).log10_pvalues, singly, 1e-7)
    both = cv.matrix({"y": y, "rounded": y.round()}, X, pvalues=True, **PLAIN).log10_pvalues
    np.testing.assert_allclose(both[0], singly, 1e-7)
    np.testing.assert_allclose(both[1], cv.screen(X, y.round(), **PLAIN).log10_pvalues, 1e-7)
    gaps = raw[::-1] > 1.5
    gappy = np.where(gaps, None, X) if X.dtype.kind == "U" else np.where(gaps, np.nan, X)
    cut = [
        cv.independence_test(x[~g], y[~g], **PLAIN).log10_pvalue
        for x, g in zip(X.T, gaps.T, strict=True)
    ]
    np.testing.assert_allclose(cv.screen(gappy, y, **PLAIN).log10_pvalues, cut, 1e-7)


def test_a_sparse_table_gets_the_pvalues_of_a_dense_one():
    X, y = related(900, 2, width=8)
    X *= np.abs(X) > np.linspace(1.3, 2.6, 8)
    dense_result, stored = (cv.screen(one, y.round(1)) for one in (X, sparse.csc_array(X)))
    np.testing.assert_allclose(stored.log10_pvalues, dense_result.log10_pvalues, 1e-7)


@pytest.mark.parametrize("n", [30, 150])
@pytest.mark.parametrize("kind", ["normal", "95% zeros", "5 levels"])
def test_false_positives(n, kind):
    rng = np.random.default_rng(3)
    X, Y = NULLS[kind](rng, (n, 300)), NULLS["lognormal"](rng, (n, 200))
    result = cv.matrix(X, Y, pvalues=True, serial=False)
    pvalues = result.pvalues[~np.isnan(result.values)]
    assert len(pvalues) > 40_000 and not np.isnan(pvalues).any()
    assert 0.015 < (pvalues <= 0.05).mean() < 0.056
    assert (pvalues <= 0.001).mean() < 0.0013


def test_it_sees_what_distance_correlation_misses_and_keeps_its_score():
    for name, pair in relations(np.random.default_rng(4), 800).items():
        default, named = (
            cv.independence_test(*pair, measure=one, **PLAIN) for one in (None, "dcor_bc")
        )
        assert default.statistic == named.statistic
        assert default.log10_pvalue < min(
            -4, named.log10_pvalue * (0.9 if name == "line" else 1.2)
        ), name


def test_a_perfect_relation_has_a_finite_logarithm():
    x = np.random.default_rng(5).normal(size=20_000)
    assert -1e5 < cv.independence_test(x, np.cos(3 * x)).log10_pvalue < -1000


@pytest.mark.parametrize("n", [18, 900])
def test_landmarks_have_the_invariants_of_their_products(n):
    points = np.random.default_rng(6).lognormal(size=(1, n, 3))
    found = Landmarks(Variables(Kind.VECTOR, points))
    kernel = found.features @ found.features.T
    np.testing.assert_allclose(
        np.ravel(found.invariants), dense.invariants(kernel), 0.05 if n > 512 else 1e-9
    )
    exact = -dense.centre(dense.distances(found.points), False) / 2
    assert np.linalg.norm(kernel - exact) < (0.3 if n > 512 else 1e-6) * np.linalg.norm(exact)


def test_vectors_get_analytic_pvalues_that_keep_their_level():
    rng = np.random.default_rng(7)
    X, targets = rng.lognormal(size=(80, 900)), rng.normal(size=(80, 3))
    result = cv.screen(X, targets, groups={f"g{at}": [at, at + 1] for at in range(0, 600, 2)})
    assert result.method == "analytic" and len(result.pvalues) == 600
    assert 0.02 < (result.pvalues < 0.05).mean() < 0.08 and result.pvalues.min() > 1e-4


def test_a_vector_shows_what_only_its_coordinates_together_or_only_one_of_many_reveals():
    rng = np.random.default_rng(8)
    x, noise = rng.normal(size=(400, 12)), rng.normal(size=400)
    assert cv.independence_test(x[:, :2], np.sign(x[:, 0] * x[:, 1]) + noise / 2).pvalue < 1e-5
    assert cv.independence_test(x, np.sin(5 * x[:, 7]) + noise).pvalue < 1e-5
    order = rng.permutation(400)
    one, other = (cv.independence_test(x[at, :3], noise[at]) for at in (order, np.sort(order)))
    assert one.pvalue == pytest.approx(other.pvalue, rel=1e-5)


@pytest.mark.parametrize("partner", ["none", "vector", "number", "classes"])
def test_the_score_of_long_vectors_is_a_close_estimate(partner):
    x, noise = np.random.default_rng(9).normal(size=(2, 6000, 3))
    y = noise + x * x * (partner != "none")
    y = {"number": y[:, 0], "classes": np.digitize(y[:, 0], [0, 1, 2]).astype(str)}.get(partner, y)
    result = cv.independence_test(x, y)
    exact = cv.independence_test(x, y, measure="dcor_bc", guard=True, n_resamples=1)
    assert result.statistic == pytest.approx(exact.statistic, abs=0.005)
    assert (result.pvalue < 1e-9) == (partner != "none") and result.method == "analytic"
    assert "estimate" in " ".join(result.notes) and "estimate" not in " ".join(exact.notes)


def test_a_weak_score_is_exact_while_chance_could_spoil_its_estimate(monkeypatch):
    monkeypatch.setattr("covaria.measures.distance.estimate._MOST_DRAWS", 16)
    x, y = np.random.default_rng(14).normal(size=(2, 5200, 8))
    exact = cv.dcor(x, y, bias_corrected=True)
    assert cv.independence_test(x, y, **PLAIN).statistic == pytest.approx(exact, abs=1e-6)


def test_a_short_sample_has_the_shapes_and_keeps_its_strong_trends():
    rng = np.random.default_rng(10)
    angles, groups = rng.uniform(0, 7, 26), np.arange(20) % 2
    ring = np.cos(angles), np.sin(angles)
    assert (
        cv.independence_test(*ring).pvalue
        < 0.01
        < cv.independence_test(*ring, measure="dcor_bc").pvalue
    )
    X = rng.normal(size=(20, 8)) + 2.5 * groups[:, None]
    default, alone = (
        cv.screen(X, groups, measure=one, n_resamples=50_000, serial=False).pvalues
        for one in (None, "dcor_bc")
    )
    assert np.median(alone) < 3e-4 and np.median(default / alone) < 1.4


@pytest.mark.parametrize("options", [{}, {"given": np.arange(8.0)}, {"clusters": np.arange(8) % 4}])
def test_rows_that_are_too_few_for_any_finding_are_said_to_be(options):
    X, groups = np.random.default_rng(11).normal(size=(8, 400)), np.arange(8) % 2
    result = cv.screen(X, groups, serial=False, **options)
    assert result.decided(TooFewRows).tests == 400 and "too few" in repr(result)
    if not options:
        assert result.decided(TooFewRows).least_pvalue == pytest.approx(2 / 70)
        assert not cv.screen(X, np.arange(8.0) ** 2 % 11 + X[:, 0] / 99).decided(TooFewRows)


def test_markers_control_false_discoveries_over_all_classes():
    rng = np.random.default_rng(12)
    X, classes = rng.normal(size=(300, 40)), rng.permutation(300) % 10
    X[classes == 3, 0] += 2
    result = cv.markers(X, classes)
    expected = stats.false_discovery_control(result.pvalues.ravel()).reshape(10, 40)
    np.testing.assert_allclose(result.qvalues, expected)
    np.testing.assert_allclose(result.screenings[3].qvalues, expected[3])
    assert result.qvalues[3, 0] < 1e-6 and result.screenings[3].top(1) == [0]


def test_two_samples_of_long_vectors_get_an_analytic_pvalue_and_a_close_mmd():
    rng = np.random.default_rng(13)
    a, b = rng.normal(size=(400, 3)) * [1, 1, 2], rng.normal(size=(5000, 3))
    result, exact = (
        cv.two_sample_test(a, b),
        cv.two_sample_test(a, b, statistic="mmd", n_resamples=1),
    )
    assert result.method == "analytic" and result.pvalue < 1e-20 and "estimate" in repr(result)
    assert exact.statistic > 0.02 and result.statistic == pytest.approx(exact.statistic, abs=0.003)
