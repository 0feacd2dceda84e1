"""Effects against least squares and Cox's partial likelihood, and the sizes that a screen gives."""

import numpy as np
import pytest
from oracles.effect_models import CURVES, TROUBLES, study
from scipy.optimize import minimize_scalar

import covaria as cv


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def effect_of(one):
    return cv.effects({"x": one.x}, one.y, **one.options)["x"]


def test_a_flag_has_the_difference_of_means_and_welchs_interval(rng):
    flag = rng.random(2000) < 0.3
    y = 2 * flag + rng.normal(size=2000) * (1 + 2 * flag)
    found = cv.effects({"flag": flag}, y)["flag"]
    error = np.sqrt(sum(y[side].var(ddof=1) / side.sum() for side in (flag, ~flag)))
    assert found.effect == pytest.approx(y[flag].mean() - y[~flag].mean(), abs=1e-9)
    assert found.high - found.low == pytest.approx(2 * 1.96 * error, rel=0.02)


def test_a_flag_beside_a_covariate_agrees_with_least_squares(rng):
    z, noise, chance = rng.normal(size=(3, 1000))
    flag = (z + chance > 0) * 1.0
    y = flag + 3 * z + noise
    design = np.column_stack([flag, z, np.ones(1000)])
    error = np.sqrt(np.linalg.inv(design.T @ design)[0, 0])
    expected = np.linalg.lstsq(design, y)[0][0]
    assert abs(cv.effects({"flag": flag}, y, given=z)["flag"].effect - expected) < error / 2


def test_a_hazard_ratio_maximises_the_partial_likelihood(rng):
    flag = (rng.random(400) < 0.5) * 1.0
    lives, ends = rng.exponential(size=400) / 2**flag, rng.exponential(2, 400)
    times, seen = np.minimum(lives, ends), lives < ends
    at_risk = times[None] >= times[seen, None]
    best = minimize_scalar(lambda b: np.sum(np.log(at_risk @ np.exp(b * flag)) - b * flag[seen])).x
    found = cv.effects({"flag": flag}, times, event=seen)["flag"]
    assert found.effect == pytest.approx(np.exp(best), rel=1e-3)
    assert "hazard ratio" in found.sentence()


def test_a_rising_number_compares_its_90th_percentile_with_its_10th(rng):
    x = rng.lognormal(size=3000)
    found = cv.effects({"x": x}, 5 * x + rng.normal(size=3000))["x"]
    low, high = np.quantile(x, [0.1, 0.9])
    assert (found.at, found.against) == pytest.approx((high, low), rel=0.01)
    assert found.effect == pytest.approx(5 * (high - low), rel=0.02)


def test_classes_have_rates_for_each_level(rng):
    plan = rng.choice(["monthly", "yearly", "two years"], 3000)
    leaves = rng.random(3000) < np.select([plan == "monthly", plan == "yearly"], [0.4, 0.2], 0.03)
    result = cv.effects({"plan": plan, "churn": np.where(leaves, "Yes", "No")}, "churn")
    curve, found = result.curve("plan"), result["plan"]
    assert curve["estimate"] == pytest.approx([leaves[plan == v].mean() for v in curve["value"]])
    assert (curve["low"] >= 0).all() and (curve["low"] < curve["estimate"]).all()
    assert (found.shape, found.at, found.against) == ("differs by level", "monthly", "two years")


@pytest.mark.parametrize("relation", CURVES)
def test_the_shape_is_named(rng, relation):
    one = study(rng, relation, "covariates", 1500)
    assert effect_of(one).shape == one.shape


def test_a_change_of_spread_alone_is_named(rng):
    x, other, noise = rng.normal(size=(3, 1500))
    result = cv.effects({"x": x, "other": other}, noise * np.exp(x / 2))
    assert result["x"].shape == "spread only"
    assert not result["other"].clear


@pytest.mark.parametrize("trouble", TROUBLES)
def test_intervals_cover(rng, trouble):
    studies = [study(rng, "line", trouble, 200) for _ in range(100)]
    assert 88 <= sum(one.covers(effect_of(one)) for one in studies) <= 99


def test_units_carry_through(rng):
    one = study(rng, "valley", "plain", 500)
    plain, moved = effect_of(one), cv.effects({"x": 1e6 + 10 * one.x}, 7 - 1000 * one.y)["x"]
    assert moved.shape == "peak"
    assert moved.effect == pytest.approx(1000 * plain.effect, rel=1e-6)
    assert moved.at == pytest.approx(1e6 + 10 * plain.against)


def test_mistakes_are_named(rng):
    table = {"x": rng.normal(size=50), "flat": np.ones(50), "y": rng.normal(size=50)}
    with pytest.raises(cv.InputError, match="constant"):
        cv.effects(table, "y")["flat"]
    with pytest.raises(cv.InputError, match="one column"):
        cv.effects(table, ["x", "y"])


def test_explained_is_the_share_of_variance_beyond_chance(rng):
    a, b, noise, other = rng.normal(size=(4, 20_000))
    codes = rng.integers(0, 200, 20_000)
    parts = {"a": np.sin(3 * a), "b": b, "code": rng.normal(size=200)[codes], "other": 0 * other}
    y = sum(parts.values()) + noise
    result = cv.screen({"a": a, "b": b, "code": codes.astype(str), "other": other}, y)
    expected = [part.var() / y.var() for part in parts.values()]
    assert result.explained == pytest.approx(expected, abs=0.015)


def test_a_code_ranks_above_its_coarser_copy(rng):
    codes = rng.integers(0, 35, 3000)
    table = {"grade": (codes // 5).astype(str), "sub_grade": codes.astype(str)}
    result = cv.screen(table, codes + rng.normal(0, 0.3, 3000))
    assert result.top(1) == ["sub_grade"]
    assert result.levels["sub_grade"] == ("34", "0")


def test_only_a_relation_that_turns_has_no_direction(rng):
    x, noise = rng.normal(size=(2, 1000))
    rare = rng.random(1000) < 0.05
    y = x**2 + 9 * rare + noise
    table = {"rare": rare, "valley": x, "mostly zero": np.maximum(3 + noise - y, 0)}
    assert cv.screen(table, y).directions.tolist() == [1, 0, -1]


def test_markers_have_fold_changes_and_shares(rng):
    kinds = rng.choice(list("abc"), 600)
    counts = rng.poisson(np.where(kinds == "a", 3, 0.5)).astype(float)
    far = rng.random(600) + 1000 * (np.arange(600) < 40)
    kinds[:40] = "d"
    result = cv.markers({"counts": counts, "far": far}, kinds)
    own, at = kinds == "a", (result.classes.index("a"), 0)
    change = np.log2(counts[own].mean() / counts[~own].mean())
    assert result.log2_fold_changes[at] == pytest.approx(change)
    assert result.shares_in_class[at] == pytest.approx(np.mean(counts[own] > 0))
    assert result.shares_in_rest[at] == pytest.approx(np.mean(counts[~own] > 0))
    assert result.top(1)["d"] == ["far"] and not result.pulled_in
