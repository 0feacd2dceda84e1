"""Tests given covariates, within strata and against censored times."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from oracles.null_models import ALTERNATIVES, HELD_OUT_NULLS, NULLS, parity, two_groups
from oracles.product_test import least_squares_pvalues, log_rank
from oracles.relations import relations
from scipy import sparse, stats

import covaria as cv
from covaria.decisions import Censored
from covaria.estimators import DependenceSelector


@pytest.fixture
def table():
    a, b, w, noise, other = np.random.default_rng(0).normal(size=(5, 500))
    columns = {"a": a, "b": b, "w": w, "other": other, "copy": 3 * a, "rounded": a.round()}
    columns |= {"sum": a + b, "bins": np.digitize(a, [-1, 0, 1]).astype(str)}
    return pd.DataFrame(columns | {"near": a + 0.2 * other, "y": 2 * a + w + noise})


@cache
def null_pvalues(name):
    rng, model = np.random.default_rng(1), (NULLS | HELD_OUT_NULLS)[name]
    draws = (model(rng, 500, 250) for _ in range(4))
    return np.concatenate([cv.screen(X, y, given=z).pvalues for X, y, z in draws])


@pytest.mark.parametrize("name", NULLS | HELD_OUT_NULLS)
def test_false_positives(name):
    pvalues = null_pvalues(name)
    assert not np.isnan(pvalues).any()
    # 1.3 times nominal, and three standard errors of 1,000 tests
    assert 0.005 < (pvalues <= 0.05).mean() < 0.065 + 0.023
    assert (pvalues <= 0.001).sum() <= 6


def test_false_positives_in_the_tail():
    """One model has too few tests to show a rate of 0.003, but all together have 18,000."""
    pvalues = np.concatenate(list(map(null_pvalues, NULLS | HELD_OUT_NULLS)))
    assert 0.0002 < (pvalues <= 0.001).mean() <= 0.0013


@pytest.mark.parametrize("name", ALTERNATIVES)
def test_power(name):
    rng = np.random.default_rng(2)
    draws = (ALTERNATIVES[name](rng, 2000, 1) for _ in range(6))
    assert sum(cv.independence_test(X, y, given=z).pvalue < 0.05 for X, y, z in draws) >= 5


def test_what_adds_to_the_covariates_leads_and_their_copies_are_skipped(table):
    result = cv.screen(table, "y", given=["a", "b"])
    assert result.top(1) == ["w"] and result.given == ("a", "b")
    assert set(result.skipped) == {"copy", "rounded", "sum", "bins"}
    assert set(result.skipped.values()) == {"is all but determined by the covariates"}
    assert (result.qvalues < 0.05).sum() == 1
    assert result.scores[0] == pytest.approx(0.5**0.5, abs=0.08) and result.directions[0] == 1
    assert "Held fixed: 'a', 'b'." in result.notes


def test_units_order_and_redundant_covariates_do_not_matter(table):
    X, z = table[["w", "other"]], table[["a", "b"]]
    expected = cv.screen(X, table.y, given=z).log10_pvalues
    dates = np.datetime64("2020-01-01", "ms") + (table.a * 1e10).to_numpy().astype("m8[ms]")
    for given in [
        z * [1e-9, 1e12] + [0, 1e13],
        z.assign(one=1),
        z.assign(a=dates),
        [table.a, table.b],
    ]:
        np.testing.assert_allclose(cv.screen(X, table.y, given=given).log10_pvalues, expected, 1e-4)
    backwards = cv.screen(X[::-1], table.y[::-1], given=z[::-1]).log10_pvalues
    np.testing.assert_allclose(backwards, expected, 1e-6)
    collinear = cv.screen(X, table.y, given=z.assign(twice=2 * table.a, both=table.a + table.b))
    np.testing.assert_allclose(collinear.log10_pvalues, expected, 0.1, 0.3)


def test_every_task_gives_the_same_test(table):
    X, z = table[["w", "other", "y"]], table[["a", "b"]]
    screened = cv.screen(X, "y", given=z)
    for pair in [(table.w, table.y), (table.y, table.w)]:
        single = cv.independence_test(*pair, given=z)
        assert (single.statistic, single.log10_pvalue) == pytest.approx(
            (screened.scores[0], screened.log10_pvalues[0])
        )
    whole, best = cv.matrix(X, given=z, pvalues=True), cv.top_pairs(X, given=z, k=1)
    assert whole.log10_pvalues[0, 2] == pytest.approx(screened.log10_pvalues[0])
    assert min(whole.pvalues[1, 2], screened.pvalues[1]) > 0.07  # a screen's quick test settles it
    assert (best.left, best.right) == (["w"], ["y"])
    assert best.log10_pvalues[0] == pytest.approx(screened.log10_pvalues[0])


def test_a_screen_gives_its_findings_the_full_test_at_any_width():
    rng = np.random.default_rng(3)
    z, noise, X = rng.normal(size=(600, 2)), rng.normal(size=600), rng.normal(size=(600, 900))
    X[:, :20] += (3 * z.prod(axis=1) + 0.2 * noise)[:, None]
    X[:, 20], X[:, 21], y = z[:, 0].round(), z.sum(axis=1), 2 * z.prod(axis=1) + noise
    narrow, wide = (cv.screen(X[:, :width], y, given=z) for width in (60, 900))
    assert narrow.skipped.keys() == wide.skipped.keys() == {20, 21}
    np.testing.assert_allclose(wide.log10_pvalues[:60], narrow.log10_pvalues, 1e-7)
    full = cv.matrix(X[:, :20], y[:, None], given=z, pvalues=True).log10_pvalues[:, 0]
    np.testing.assert_allclose(wide.log10_pvalues[:20], full, 1e-7)
    assert np.median(full) < -4


def test_a_small_study_finds_most_of_what_least_squares_does():
    rng, ours, theirs = np.random.default_rng(8), [], []
    for X, y, z in (two_groups(rng, 20, 300) for _ in range(12)):
        ours.append(cv.screen(X, y, given=z, serial=False).pvalues)
        theirs.append(least_squares_pvalues(X, y, z))
    ours, theirs = np.array(ours), np.array(theirs)
    assert (ours[:, :25] < 2e-4).sum() > 0.75 * (theirs[:, :25] < 2e-4).sum() > 75
    assert 0.03 < (ours[:, 25:] < 0.05).mean() < 0.06


def test_categories_that_act_jointly_are_held_fixed():
    rng = np.random.default_rng(9)
    draws = (parity(rng, 120, 60) for _ in range(10))
    pvalues = np.concatenate([cv.screen(X, y, given=z).pvalues for X, y, z in draws])
    assert 0 < (pvalues < 0.05).mean() < 0.08


@pytest.mark.parametrize("name", ["two periods of a sine", "narrow bump", "ring", "chequerboard"])
def test_other_shapes_show_beyond_covariates(name):
    rng = np.random.default_rng(10)
    (x, y), z = relations(rng, 900)[name], rng.normal(size=900)
    assert cv.independence_test(x, y + z / 2, given=z).pvalue < 1e-6


@pytest.mark.parametrize("levels", [2, 4])
def test_a_censored_time_has_about_the_power_of_the_log_rank_test(levels):
    rng = np.random.default_rng(11)
    group = rng.integers(0, levels, 150)
    lives, ends = rng.exponential(1 + 1.5 * (group % 2)), rng.exponential(6, 150)
    times, events = np.minimum(lives, ends), lives < ends
    expected = np.log10(stats.chi2.sf(log_rank(times, events, group), levels - 1))
    found = cv.independence_test(group.astype(str), times, event=events).log10_pvalue
    assert expected < -3 and 0.75 < found / expected < 1.1


def test_hazards_that_cross_are_found_where_the_log_rank_test_is_blind():
    rng = np.random.default_rng(12)
    group = rng.integers(0, 2, 400)
    times, events = rng.weibull(1 + 1.5 * group) * (1 + 0.15 * group), np.ones(400, bool)
    assert log_rank(times, events, group) < 4
    assert cv.independence_test(group, times, event=events).pvalue < 1e-6


def test_a_few_carriers_keep_the_level_against_a_censored_time():
    rng, pvalues = np.random.default_rng(13), []
    for _ in range(8):
        z, (lives, ends) = rng.normal(size=60), rng.exponential([[1], [2]], (2, 60))
        X, lives = rng.normal(size=(60, 600)).argsort(axis=0) < 3, lives * np.exp(z)
        for given in (None, z):
            pvalues += [
                cv.screen(X, np.minimum(lives, ends), event=lives < ends, given=given).pvalues
            ]
    pvalues = np.concatenate(pvalues)
    assert 0.01 < (pvalues < 0.05).mean() < 0.06 and (pvalues < 0.001).mean() < 0.0013


def test_columns_and_targets_of_every_kind():
    rng = np.random.default_rng(4)
    site, (age, signal, noise, spare) = rng.integers(0, 60, 1500), rng.normal(size=(4, 1500))
    level = rng.normal(size=60)[site] + age
    X = {
        "labels": np.digitize(signal + level, [-1, 0, 1]).astype(str),
        "gappy": np.where(rng.random(1500) < 0.4, np.nan, signal + level),
        "confounded labels": np.digitize(spare + level, [-1, 0, 1]).astype(str),
        "confounded": spare + level,
    }
    given = {"site": site.astype(str), "age": np.where(np.arange(1500) < 9, np.nan, age)}
    y = level + 0.5 * signal + noise
    for target in [y, y > 0, np.digitize(y, [-1, 1]).astype(str), np.c_[y, rng.normal(size=1500)]]:
        result = cv.screen(X, target, given=given)
        assert (result.pvalues < 1e-3).tolist() == [True, True, False, False]
        assert "Left out 9 rows with gaps: 9 in 'age'." in result.notes
    counts = rng.poisson(0.1 * np.exp(np.c_[age + signal, age]))
    dense, stored = (cv.screen(one, y, given=given) for one in (counts, sparse.csc_array(counts)))
    np.testing.assert_allclose(stored.log10_pvalues, dense.log10_pvalues)
    assert (dense.pvalues < 1e-3).tolist() == [True, False]


def test_partial_distance_correlation_keeps_its_values(table):
    table.loc[:20, "w"] = np.nan
    result = cv.screen(table[["w", "other", "y", "a"]], "y", given="a", measure="partial_dcor")
    expected = [
        cv.partial_dcor(table[x], table.y, table.a, nan_policy="omit") for x in result.names
    ]
    np.testing.assert_allclose(result.scores * np.abs(result.scores), expected, atol=1e-12)
    assert result.pvalues is None and result.measure == "partial_dcor"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"given": np.random.default_rng(0).normal(size=(500, 300))}, "too many covariates"),
        ({"given": np.arange(500).astype(str)}, "too many covariates"),
        ({"given": np.r_[np.inf, np.arange(499)], "guard": False}, "holds an infinity"),
        ({"given": "a", "measure": "xi"}, "takes no measure but"),
        ({"measure": "partial_dcor"}, "needs given="),
        ({"event": "a"}, "1 or True where"),
        ({"event": np.arange(500) % 2 + 1}, "holds '1', '2'; name the value .* event_value="),
        ({"event": ["Dead", "Alive"] * 250, "event_value": "dead"}, "holds 'Alive', 'Dead'"),
        ({"event_value": 2}, "needs a column in event="),
        ({"event": np.zeros(500)}, "marks 0 events"),
    ],
)
def test_refusals(table, options, message):
    with pytest.raises(cv.InputError, match=message):
        cv.screen(table, "y", **options)


def test_a_target_with_nothing_left_names_the_way_out(table):
    with pytest.raises(cv.InputError, match="determine the target"):
        cv.screen(table, "sum", given=["a", "b"])
    with pytest.raises(cv.InputError, match=r"constant within every stratum.*clusters="):
        cv.screen(table, "rounded", strata=table.rounded.astype(str))


@pytest.mark.parametrize("options", [{}, {"measure": "dcor"}, {"method": "permutation"}])
def test_strata_show_a_relation_that_pooling_reverses(options):
    rng = np.random.default_rng(5)
    group, (x, noise) = rng.integers(0, 3, 300), rng.normal(size=(2, 300))
    pair = x + 3 * group, x + noise - 4 * group
    assert cv.independence_test(*pair, strata=group, **options).pvalue < 0.001
    assert cv.screen(np.c_[pair], 1, strata=group, **options).directions.tolist() == [1]


def test_matched_pairs_keep_the_level():
    rng, pairs = np.random.default_rng(6), np.arange(200) // 2
    table = 2 * rng.normal(size=(100, 1))[pairs] + rng.normal(size=(200, 10_000))
    pvalues = cv.screen(table, np.arange(200) % 2, strata=pairs).pvalues
    assert 0.02 < (pvalues < 0.05).mean() < 0.06 and (pvalues < 0.001).mean() <= 0.0013


def test_censoring_that_depends_on_a_column_is_no_finding():
    rng = np.random.default_rng(7)
    age, entry, marker, spare = rng.normal(size=(4, 2000))
    lives, ends = rng.exponential(np.exp(-age - 0.3 * marker)), rng.exponential(np.exp(1.5 * entry))
    X = pd.DataFrame({"age": age, "entry": entry, "marker": marker, "grey": age + spare})
    times, events = np.minimum(lives, ends), lives < ends
    result = cv.screen(X, times, event=events)
    assert (result.qvalues < 0.01).tolist() == [True, False, True, True]
    assert result.top(1) == ["age"] and result.directions[0] == -1
    assert (cv.screen(X, times, event=events, given="age").qvalues < 0.01).tolist() == [
        False,
        True,
        False,
    ]
    y = np.rec.fromarrays([events, times], names="died,days")
    selector = DependenceSelector(fdr=0.01, given="age").fit(X, y)
    assert selector.get_feature_names_out().tolist() == ["age", "marker"]
    assert np.isnan(selector.scores_[0]) and selector.scores_[2] > 0.1


def test_an_event_may_have_any_value_once_that_is_named():
    rng = np.random.default_rng(14)
    X, status = rng.normal(size=(200, 3)), rng.integers(0, 3, 200)
    times = rng.exponential(np.exp(X[:, 0]))
    expected = cv.screen(X, times, event=status == 2).log10_pvalues
    words = pd.Series(np.array(["Alive", "Moved", "Dead"])[status])
    for event, value in [(status, 2), (status * 1.0, "2"), (words, "Dead"), (status != 2, False)]:
        found = cv.screen(X, times, event=event, event_value=value)
        np.testing.assert_array_equal(found.log10_pvalues, expected)
    either = cv.independence_test(
        X[:, 0], times, event=words.where(status != 0), event_value=["Dead", "Moved"]
    )
    assert either.n == either.decided(Censored).events == np.count_nonzero(status)


def test_a_batch_that_is_coded_by_numbers_is_fitted_level_by_level():
    rng = np.random.default_rng(0)
    batch = rng.permutation(np.arange(104) % 8)
    X = 2 * rng.normal(size=8)[batch, None] + rng.normal(size=(104, 20))
    coded, named = (cv.screen(X, 0, given=one) for one in (batch, batch.astype(str)))
    np.testing.assert_allclose(coded.pvalues, named.pvalues, rtol=1e-6)


def test_many_short_scales_are_not_too_many_covariates():
    rng = np.random.default_rng(0)
    items, (x, noise) = rng.integers(1, 6, (100, 12)), rng.normal(size=(2, 100))
    assert cv.independence_test(x, x + noise + items.sum(axis=1), given=items).pvalue < 1e-4


def test_a_monotone_copy_is_skipped_however_many_values_it_has():
    rng = np.random.default_rng(0)
    z, noise, other = rng.normal(size=(3, 400))
    stairs = np.floor(z) + z / 100
    result = cv.screen({"stairs": stairs, "near": z + other / 2}, z + noise, given=z)
    assert list(result.skipped) == ["stairs"]


@pytest.fixture
def study():
    """There are 60 sites of one size, each with two subjects, and 30 raters who cross them."""
    rng = np.random.default_rng(15)
    subject, rater = rng.permutation(600) % 120, rng.permutation(600) % 30
    age, x, noise = rng.normal(size=(3, 600))
    y = age + rng.normal(size=60)[subject // 2] + 0.4 * x + noise
    labels = {"subject": subject, "site": subject // 2, "rater": rater, "arm": rater % 4}
    return pd.DataFrame(labels).astype(str).assign(age=age, x=x, y=y, died=noise < 1)


@pytest.mark.parametrize(
    "options",
    [
        {"clusters": "subject", "given": ["age", "site"]},
        {"clusters": "subject", "given": ["age", "rater"]},
        {"clusters": "subject", "given": "age", "strata": "rater"},
        {"given": ["age", "site", "rater"]},
    ],
)
def test_large_categories_go_with_subjects_and_numbers(study, options):
    noise = pd.DataFrame(np.random.default_rng(16).normal(size=(600, 200)))
    result = cv.screen(study.join(noise.add_prefix("noise ")), "y", **options)
    assert result.pvalues[result.names.index("x")] < 1e-6
    assert 0.01 < (result.pvalues[-200:] < 0.05).mean() < 0.09
    alone = {name: study[columns] for name, columns in options.items()}
    assert cv.independence_test(noise[0], study.y, **alone).pvalue > 0.01  # it needs no own fit


def test_a_category_that_another_determines_costs_nothing(study):
    alone, both = (
        cv.independence_test(study.x, study.y, given=study[names]).log10_pvalue
        for names in (["age", "subject"], ["age", "site", "subject"])
    )
    assert both == pytest.approx(alone)


@pytest.mark.parametrize(
    ("x", "y", "options"),
    [
        ("site", "y", {"given": "age"}),
        ("y", "site", {"given": "age"}),
        ("site", "y", {"strata": "arm"}),
        ("site", "y", {"event": "died"}),
        ("site", "y", {"clusters": "rater"}),
        ("x", "y", {"given": ["arm", "age", "site"]}),
        ("site", ["x", "y"], {}),
    ],
)
def test_the_names_of_levels_do_not_matter(study, x, y, options):
    def test(table):
        named = {name: table[columns] for name, columns in options.items()}
        return cv.independence_test(table[x], table[y], **named).log10_pvalue

    rng, renamed = np.random.default_rng(17), study.copy()
    for name in ("site", "arm", "rater"):
        renamed[name] = rng.permutation(60)[study[name].astype(int)].astype(str)
    assert test(renamed) == pytest.approx(test(study), rel=1e-6)
    if "given" in options:
        assert test(study[::-1]) == pytest.approx(test(study), rel=1e-6)


@pytest.mark.parametrize("levels", [30, 75])
def test_many_small_levels_keep_the_level_against_sorted_times(levels):
    X = (np.random.default_rng(18).normal(size=(300, 800)).argsort(axis=0) % levels).astype(str)
    result = cv.screen(X, np.arange(300.0), event=np.ones(300), serial=False)
    assert 0.02 < (result.pvalues < 0.05).mean() < 0.08


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_carriers_who_leave_before_any_event_are_no_finding(form):
    for seed in range(20):
        events = np.r_[[False] * 3, np.random.default_rng(seed).random(147) < 0.6]
        X = np.c_[np.eye(150, 3), np.eye(150, 3) @ [2.0, 1.0, 0.0]]
        assert (
            cv.screen(form(X), np.arange(1.0, 151), event=events, serial=False).pvalues.min() > 0.5
        )


@pytest.mark.parametrize("has_covariate", [False, True])
def test_a_sparse_table_gives_the_findings_of_a_dense_one_for_a_censored_time(has_covariate):
    rng = np.random.default_rng(0)
    age, X = rng.normal(size=2000), rng.poisson(0.03, (2000, 100))
    times, ends = (
        rng.exponential(np.exp(X[:, :3] @ [1, -1, 0.7] - age / 2)),
        rng.exponential(2, 2000),
    )
    options = {"event": times < ends, "given": age if has_covariate else None}
    dense, stored = (
        cv.screen(one, np.minimum(times, ends), **options) for one in (X, sparse.csc_array(X))
    )
    found = dense.pvalues < 0.05
    assert found[:3].all()
    np.testing.assert_allclose(stored.log10_pvalues[found], dense.log10_pvalues[found])
    np.testing.assert_allclose(stored.pvalues, dense.pvalues, atol=0.2 if has_covariate else 0.01)
