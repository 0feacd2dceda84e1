from itertools import permutations

import numpy as np
import pytest
from oracles import dense, rare
from oracles.nulls import NULLS
from scipy import sparse, stats

import covaria as cv
from covaria.data.variables import Kind, Variables
from covaria.inference.ties import allow_for_ties

rng = np.random.default_rng(0)
x, noise = rng.normal(size=(2, 80))
y = 0.3 * x + noise


@pytest.mark.parametrize("measure", ["dcor", "dcor_bc", "pearson", "xi"])
@pytest.mark.parametrize("n", [30, 200])
def test_false_positive_rates(measure, n):
    rng = np.random.default_rng(n)
    for name, draw in NULLS.items():
        tables = draw(rng, (2, n, 300))
        pvalues = cv.matrix(*tables, measure=measure, pvalues=True, method="analytic").pvalues
        for level in (0.05, 0.01, 0.001, 0.0001):
            most = stats.poisson.isf(0.001, 1.3 * level * pvalues.size)
            assert (pvalues <= level).sum() <= most, (name, level)
        if name == "normal":  # an exact test of discrete data rightly falls short of its level
            assert (pvalues <= 0.05).mean() > 0.03, name


@pytest.mark.parametrize("null", NULLS)
def test_false_positive_rates_of_short_columns(null):
    tables = NULLS[null](np.random.default_rng(1), (2, 10, 400))
    pvalues = cv.matrix(tables[0], tables[1, :, :20], pvalues=True).pvalues
    for level in (0.05, 0.01, 0.001):
        assert (pvalues <= level).sum() <= stats.poisson.isf(0.001, 1.3 * level * pvalues.size)


def test_few_null_studies_have_a_discovery():
    table = np.random.default_rng(2).normal(size=(100, 1300))
    studies = [cv.screen(table[:, :1000], target).qvalues.min() for target in table.T[1000:]]
    assert np.mean(np.array(studies) < 0.05) <= 0.06


@pytest.mark.parametrize("measure", ["dcor", "dcor_bc", "pearson", "xi"])
@pytest.mark.parametrize("digits", [5, 0])
def test_analytic_agrees_with_permutations(measure, digits):
    pair = x.round(digits), y
    analytic = cv.independence_test(*pair, measure=measure)
    permuted = cv.independence_test(*pair, measure=measure, method="permutation")
    assert (analytic.method, permuted.method) == ("analytic", "permutation")
    assert analytic.statistic == permuted.statistic == cv.dependence(*pair, measure=measure)
    assert analytic.pvalue == pytest.approx(permuted.pvalue, rel=0.3)


def test_pearson_is_the_t_test_on_ordinary_data():
    result = cv.independence_test(x, y, measure="pearson")
    assert result.pvalue == pytest.approx(stats.pearsonr(x, y).pvalue)


@pytest.mark.parametrize("measure", ["dcor", "pearson"])
def test_the_far_tail_keeps_its_order(measure):
    signal, other = np.random.default_rng(3).normal(size=(2, 20_000))
    table = signal[:, None] + other[:, None] * np.geomspace(0.1, 30, 60)
    result = cv.screen(table, signal, measure=measure)
    assert result.pvalues[0] == 0
    assert np.isfinite(result.log10_pvalues).all()
    assert (np.diff(result.log10_pvalues) > 0).all()


def test_a_single_coincidence_is_not_a_discovery():
    pair = np.arange(1000) < 2
    assert cv.independence_test(pair, pair, measure="dcor_bc").pvalue > 0.9 * 2 / (1000 * 999)
    lone = np.arange(1000) < 1
    assert cv.independence_test(lone, lone).pvalue > 0.9 / 1000


@pytest.mark.parametrize("measure", ["dcor", "dcor_bc", "pearson"])
@pytest.mark.parametrize(("n", "a", "b"), [(30, 2, 2), (200, 4, 100), (61, 50, 40), (2000, 30, 9)])
def test_two_flags_get_the_exact_pvalue(measure, n, a, b):
    row, overlaps = np.arange(n), np.arange(max(0, a + b - n), min(a, b) + 1)
    table = np.array([(row >= a - k) & (row < a - k + b) for k in overlaps], float).T
    gaps, chances = np.abs(overlaps * n - a * b), stats.hypergeom.pmf(overlaps, n, a, b)
    exact = [chances[gaps >= gap].sum() for gap in gaps]
    np.testing.assert_allclose(cv.screen(table, row < a, measure=measure).pvalues, exact)
    gappy = np.vstack([table, np.full(len(overlaps), np.nan)]), np.append(row < a, True)
    np.testing.assert_allclose(cv.screen(*gappy, measure=measure).pvalues, exact)
    single = cv.independence_test(table[:, -1], row < a, measure=measure)
    assert single.pvalue == pytest.approx(exact[-1])


@pytest.mark.parametrize("target", rare.TARGETS)
@pytest.mark.parametrize("carriers", [3, 4, 8])
def test_a_few_carriers_against_a_few_levels(target, carriers):
    levels = rare.TARGETS[target](100)
    table, chances = rare.placements(levels, carriers)
    assert chances.sum() == pytest.approx(1)
    pvalues = cv.screen(table, levels).pvalues
    assert rare.worst_rate(pvalues, chances) < 1.5
    np.testing.assert_allclose(cv.screen(sparse.csr_array(table), levels).pvalues, pvalues)
    np.testing.assert_allclose(cv.screen(table[::-1], levels[::-1]).pvalues, pvalues)
    swapped = cv.matrix(levels, table, pvalues=True).pvalues[0]
    np.testing.assert_allclose(swapped, pvalues)


def test_two_carriers_in_one_of_ten_classes_are_no_discovery():
    carriers, classes = np.arange(1000) < 2, (np.arange(1000) // 100).astype(str)
    assert 99 / 999 <= cv.independence_test(carriers, classes, measure="dcor").pvalue < 0.15


def test_a_long_rare_variable_is_told_in_any_row_order():
    cases, carriers = np.arange(20_000) % 2, np.zeros(20_000)
    carriers[[1, 3, 5, 7]] = 2, 1, 1, 1
    forwards, backwards = (cv.independence_test(carriers[::s], cases[::s]).pvalue for s in (1, -1))
    assert forwards == pytest.approx(backwards)
    assert 0.125 < forwards < 0.16


def test_a_rare_variable_adds_twice_the_chance_of_its_table():
    a = np.array([[0, 0, 2, 0, 1, 0, 1], [5, -1, 5, 5, 7, 5, 5], [1, 1, 2, 2, 3, 3, 4.0]])
    b = np.array([[0, 0, 1, 1, 1, 2, 0], [1, 2, 3, 4, 5, 6, 7.0]])
    found = allow_for_ties(np.full((3, 2), -np.inf), *(Variables(Kind.NUMBER, v) for v in (a, b)))

    def chance(u, v):
        table = sorted(zip(u, v, strict=True))
        return np.mean([sorted(zip(u, moved, strict=True)) == table for moved in permutations(v)])

    np.testing.assert_allclose(np.exp(found[:2]), [[2 * chance(u, v) for v in b] for u in a[:2]])
    assert np.isneginf(found[2]).all()  # neither variable is rare


def test_a_vector_against_a_flag():
    pair = np.column_stack([x, noise]), x > 0
    assert cv.independence_test(*pair, measure="dcor_bc").pvalue == 1e-4
    assert cv.independence_test(*pair).pvalue < 1e-6


def test_rows_without_a_stratum_stay_put():
    labels = np.where(np.arange(80) < 76, np.nan, 1)
    assert cv.independence_test(x, x, strata=labels, measure="dcor").pvalue == pytest.approx(
        1 / 24, abs=0.01
    )


def test_rare_values_that_do_not_meet_are_no_discovery():
    a, b = np.zeros((2, 30))
    a[:2], b[2:4] = [1, 1.01], [1, 1.01]
    assert cv.independence_test(a, b, measure="dcor_bc").pvalue > 0.3


def test_ties_are_counted():
    a, b = np.array([0, 0, 0, 1, 1, 1, 1]), np.array([0.1, 0.1, 0.3, 0.3, 0.3, 0.3, 0.1])
    null = np.array([dense.squared_dcor(a, np.array(p), False) for p in permutations(b)])
    exact = np.mean(null >= dense.squared_dcor(a, b, False) - 1e-12)
    assert cv.independence_test(a, b).pvalue == pytest.approx(exact, abs=0.015)


def test_no_variation_means_p_is_one():
    assert cv.independence_test(np.ones(80), y).pvalue == 1
    assert cv.independence_test(np.arange(80) == 3, y, measure="dcor_bc").pvalue == 1


@pytest.mark.parametrize("first", [x, x > 0, x.round().astype(str), np.column_stack([x, x**2])])
def test_permutations_repeat_for_any_threads_and_row_order(first):
    def pvalue(rows, **options):
        options = {"method": "permutation", "n_resamples": 1999} | options
        return cv.independence_test(first[rows], noise[rows], **options).pvalue

    forwards, backwards = slice(None), slice(None, None, -1)
    assert pvalue(forwards, n_jobs=1) == pvalue(forwards, n_jobs=3) == pvalue(backwards)
    assert pvalue(forwards) != pvalue(forwards, rng=1)


def test_leading_short_columns_get_enough_permutations():
    table = np.random.default_rng(4).normal(size=(23, 2000))
    result = cv.screen(table, table[:, 5] + 0.05 * table[:, 6])
    assert result.qvalues[5] < 0.01
    assert np.sort(result.qvalues)[1] > 0.05
    np.testing.assert_array_equal(
        result.pvalues, cv.screen(table, table[:, 5] + 0.05 * table[:, 6], n_jobs=1).pvalues
    )


def test_slow_permutations_wait_to_be_asked_for():
    table = np.random.default_rng(5).normal(size=(3000, 4))
    result = cv.screen(table, table[:, :2] ** 2, measure="dcor_bc")
    assert result.pvalues is None
    assert "no p-values" in repr(result)
    asked = {"measure": "dcor_bc", "pvalues": True, "n_resamples": 3}
    assert cv.screen(table, table[:, :2] ** 2, **asked).pvalues[0] == 0.25


@pytest.mark.filterwarnings("error::UserWarning")
def test_permutations_that_would_take_hours_say_so_first():
    table = np.random.default_rng(5).normal(size=(3000, 3))
    with pytest.raises(UserWarning, match=r"about 3\.\d hours"):
        cv.independence_test(table[:, :2], table[:, 2], measure="dcor", n_resamples=999_999)


def autoregressive(rng, n, count):
    series = rng.normal(size=(n + 50, count))
    for time in range(1, n + 50):
        series[time] += 0.9 * series[time - 1]
    return series[50:]


def test_series_keep_their_autocorrelation():
    rng = np.random.default_rng(6)
    first, second = autoregressive(rng, 300, 100), autoregressive(rng, 300, 10)
    assert (cv.matrix(first, second, pvalues=True, serial=False).pvalues <= 0.05).mean() > 0.5
    assert (cv.matrix(first, second, pvalues=True, serial=True).pvalues <= 0.05).mean() <= 0.08
    linked = cv.independence_test(first[:, 0], first[:, 0] ** 2, serial=True, method="permutation")
    assert (linked.pvalue, linked.resampling) == (1 / 300, "299 circular shifts")


@pytest.mark.parametrize("serial", [False, True])
def test_strata_absorb_a_batch_effect(serial):
    rng = np.random.default_rng(7)
    batch = rng.integers(0, 4, 120)
    table = batch[:, None] + rng.normal(size=(120, 200))
    table[::13, ::50] = np.nan
    table[:, 1] += 2 * (table[:, 199] - batch)
    assert (cv.screen(table, 199).pvalues < 0.05).all()
    pvalues = cv.screen(table, 199, strata=batch, serial=serial).pvalues
    assert pvalues[1] < 0.001
    assert (pvalues < 0.05).mean() < 0.1
    single = cv.independence_test(*table.T[[1, 199]], strata=batch.astype(str), serial=serial)
    assert single.pvalue < 0.001


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "exact"}, "method must be"),
        ({"n_resamples": 0}, "n_resamples"),
        ({"rng": -1}, "rng"),
        ({"given": np.arange(80), "method": "permutation"}, "no permutation"),
        ({"strata": np.arange(80)}, "stratum of its own"),
        ({"strata": [1, 2]}, "strata has 2"),
        ({"strata": [None] * 80}, "missing"),
        ({"measure": cv.measures.DistanceCorrelation(0.5), "method": "analytic"}, "no sound"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        cv.independence_test(x, y, **options)


@pytest.mark.parametrize("options", [{}, {"serial": True, "strata": np.arange(90) % 3}])
def test_resamples_do_not_follow_cost_estimates(options):
    class Dear(cv.measures.Pearson):
        def seconds_per_pair(self, n, kinds):
            return 0.01

    x, y = np.random.default_rng(0).normal(size=(2, 90))
    options = options | {"method": "permutation", "n_resamples": 499}
    cheap, dear = (cv.independence_test(x, y, measure=m, **options) for m in ("pearson", Dear()))
    assert cheap.pvalue == dear.pvalue
