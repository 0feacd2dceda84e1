"""How sure an iterative screen is of each column, and what it says of those left out."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp
from sklearn import config_context
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline

import covaria as cv
from covaria.estimators import DependenceSelector
from covaria.search.effects import needed
from covaria.search.luck import tail_share


def columns(n, width, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(n, width))).add_prefix("x"), rng.normal(size=n)


def steps(X, y, **options):
    return cv.screen(X, y, iterative=True, pvalues=False, **options)


@pytest.mark.parametrize(
    ("inclusion", "rate", "expected"),
    [
        ([0.7, 1.0, 0.95, 0.1], 0.1, [1, 2]),
        ([0.7, 1.0, 0.95, 0.1], 0.12, [1, 2, 0]),
        ([np.nan, 1.0], 0.5, [1]),
        ([0.0] + [1.0] * 12, 0.1, list(range(1, 13))),
    ],
)
def test_the_needed_columns_are_needless_at_no_more_than_the_rate(inclusion, rate, expected):
    assert needed(np.array(inclusion), rate).tolist() == expected


def test_the_rate_holds_among_correlated_columns():
    false, found = [], []
    for seed in range(20):
        X, noise = columns(300, 60, seed)
        X += np.roll(X, 1, axis=1) + np.roll(X, 2, axis=1)
        true = {"x5", "x20", "x35", "x50"}
        kept = set(steps(X, X.x5 + X.x20.abs() + np.tanh(X.x35) + X.x50 / 3 + noise).needed(0.1))
        false.append(len(kept - true) / len(kept))
        found.append(len(kept & true) / len(true))
    assert np.mean(false) <= 0.1
    assert np.mean(found) >= 0.9


def test_noise_needs_nothing():
    assert sum(bool(steps(*columns(200, 50, seed)).needed()) for seed in range(20)) <= 1


def test_near_copies_share_one_effect_and_stand_in_for_each_other():
    X, noise = columns(300, 10)
    X["x1"] = X.x0 + X.x1 / 1000
    result = steps(X, X.x0 + noise)
    assert result.inclusion[:2] == pytest.approx([0.5, 0.5], abs=0.1)
    assert [{one, *rest} for one, rest in result.stand_ins.items()] == [{"x0", "x1"}]


def test_the_order_of_the_columns_does_not_matter():
    X, noise = columns(200, 30)
    X["x1"] += 3 * X.x0
    y = X.x0 + X.x7**2 + noise
    result, reversed_ = steps(X, y), steps(X.iloc[:, ::-1], y)
    assert result.top(8) == reversed_.top(8)
    assert result.inclusion == pytest.approx(reversed_.inclusion[::-1], abs=1e-9)


def test_a_skewed_target_is_judged_on_its_logarithm():
    X, noise = columns(400, 200)
    result = steps(X, np.exp(X.iloc[:, :6].sum(axis=1) + noise))
    assert set(result.needed()) == set(X.columns[:6])
    assert result.decided(cv.decisions.Rescaled).scale == "logarithm"


@pytest.mark.parametrize("tick", ["x", 1.0])
def test_a_column_that_is_ticked_or_empty_is_a_flag(tick):
    X, noise = columns(300, 5)
    y, X["x0"] = 2.0 * (X.x0 > 1) + noise, X.x0.map(lambda value: tick if value > 1 else None)
    assert steps(X, y).needed() == ["x0"]


def test_a_tiny_gain_is_not_worthwhile_however_sure():
    X, noise = columns(30_000, 4)
    result = steps(X, X.x0 + 0.005 * X.x1 + 0.05 * noise)
    assert result.inclusion[1] > 0.99
    assert result.top(result.n_worthwhile) == ["x0"]


def test_the_table_names_partners_and_what_a_column_repeats():
    X, noise = columns(1000, 8)
    X["x3"] = X.x2 + X.x3 / 3
    result = steps(X, 2 * np.sign(X.x0 * X.x1) + X.x2 + noise / 2)
    assert [*map(sorted, result.partners.items())][:1] == [["x0", "x1"]]
    assert result.repeats == {"x3": "x2"}
    assert "x3 repeats x2" in str(result)


@pytest.mark.parametrize("seed", range(3))
def test_select_inputs_drops_a_noisy_copy(seed):
    rng = np.random.default_rng(seed)
    a, b, c, blur, noise = rng.normal(size=(5, 2000))
    table = {"a": a, "copy": a + 0.3 * blur, "b": b, "c": c}
    assert set(cv.select_inputs(table, np.sin(2 * a) + b * c + noise / 5).selected) == set("abc")


@pytest.mark.parametrize("option", ["given", "strata"])
def test_select_inputs_holds_a_column_fixed(option):
    X, noise = columns(800, 5)
    X["x0"] = np.sign(X.x0)
    X["x1"] = X.x0 + X.x1 / 3
    assert cv.select_inputs(X, 2 * X.x0 + X.x2 + noise / 3, **{option: "x0"}).selected == ["x2"]


def test_useless_inputs_do_not_inflate_the_noise():
    X, noise = columns(2000, 30)
    result = cv.estimate_noise(X, 3 * np.sin(2 * X.x0) + 2 * X.x1 * X.x2 + noise)
    assert 0.85 < result.residual_variance[0] < 1.25
    assert result.selected == ["x0", "x1", "x2"]
    assert result.is_upper_bound.all()
    assert "upper bound" in str(result)


def test_the_selector_keeps_what_is_needed_at_its_rate():
    X, noise = columns(300, 20)
    selector = DependenceSelector(iterative=True, fdr=0.05).fit(X, X.x3 + X.x8**2 + noise)
    assert selector.get_feature_names_out().tolist() == ["x3", "x8"]
    assert selector.inclusion_[[3, 8]].min() > 0.99


def test_routed_groups_are_the_subjects():
    subjects = np.random.default_rng(0).permutation(np.arange(600) % 20)
    (X, y), (within, noise) = columns(20, 30), columns(600, 30, 1)
    X, y = X.to_numpy()[subjects] + within.to_numpy() / 10, y[subjects] + noise / 10
    X[:, 0] = y + within.x0 / 100
    selector = DependenceSelector(fdr=0.05)
    assert selector.fit(X, y).support_.sum() > 10
    with config_context(enable_metadata_routing=True):
        runs = cross_validate(
            make_pipeline(selector, Ridge()),
            X,
            y,
            cv=GroupKFold(2),
            params={"groups": subjects},
            return_estimator=True,
        )
    assert [run[0].get_support(indices=True).tolist() for run in runs["estimator"]] == [[0], [0]]


@pytest.mark.parametrize("freedom", [1.5, 2.0, 3.0])
def test_a_fit_under_long_tails_keeps_the_evidence_that_chernoffs_bound_gives(freedom):
    rng, n = np.random.default_rng(0), 2000
    fit = np.abs(rng.standard_t(freedom, n)) ** 2
    errors = fit + 0.3 * fit.std() * rng.normal(size=n)
    a, b = ((one - one.mean()) / one.std() for one in (fit, errors))
    rates = [
        slope * (a @ b) - (logsumexp(slope * np.outer(a, b), axis=1) - np.log(n)).sum()
        for slope in np.geomspace(1e-3, 0.1, 9)
    ]
    assert tail_share(fit, errors) == pytest.approx(max(rates) / ((a @ b) ** 2 / (2 * n)), rel=0.1)
