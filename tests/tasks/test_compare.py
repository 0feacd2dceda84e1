"""What `compare` finds, its figures against their definitions, and its level."""

import datetime
import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest

import covaria as cv
from covaria.tasks.drift.shifts import _chance_variation


def table(n, seed):
    rng = np.random.default_rng(seed)
    x, noise, size = rng.normal(size=(3, n))
    colour = rng.choice(["red", "green", "blue"], n, p=[0.5, 0.3, 0.2])
    return pd.DataFrame({"x": x, "y": x + noise / 2, "size": 50 + 10 * size, "colour": colour})


A, B = table(900, 0), table(500, 1)
EVERY_FIFTH = B.index % 5 == 0


@pytest.mark.parametrize(
    ("name", "cells", "change"),
    [
        ("size", B["size"] + 4, "higher"),
        ("size", B["size"] - 4, "lower"),
        ("size", 2 * B["size"] - 50, "wider"),
        ("size", B["size"] / 2 + 25, "narrower"),
        ("size", 50 + 9.8 * np.sign(B["size"] - 50) + 2 * B["x"].to_numpy()[::-1], "shape"),
        ("size", B["size"].mask(EVERY_FIFTH), "more gaps"),
        ("size", np.nan, "more gaps"),
        ("colour", B["colour"].mask(EVERY_FIFTH, "pink"), "new levels"),
        ("colour", B["colour"].replace("blue", "red"), "lost levels"),
        ("colour", B["colour"].mask(EVERY_FIFTH, "blue"), "shares"),
    ],
)
def test_each_change_is_found_and_named(name, cells, change):
    result = cv.compare(A, B.assign(**{name: cells}))
    assert result.top() == [name] and result.shifts[name].change == change
    assert result.pvalue < 1e-4 and not result.pairs


def test_a_relation_can_change_alone():
    result = cv.compare(A, B.assign(y=-B["y"]))
    (pair,) = result.pairs
    assert (pair.left, pair.right, result.top()) == ("x", "y", []) and result.pvalue < 1e-20
    np.testing.assert_allclose(pair.correlations, [0.89, -0.89], atol=0.03)
    bent = cv.compare(
        A, B.assign(size=50 + 10 * np.sort(B["x"])[B["x"].abs().rank().astype(int) - 1])
    )
    assert "how extreme 'x' is" in bent.pairs[0].parts


def test_a_shift_of_one_column_is_no_change_of_its_relations():
    result = cv.compare(A, B.assign(y=np.exp(B["y"]) + 3))
    assert result.top() == ["y"] and not result.pairs


def test_the_figures_follow_their_definitions():
    b = B.assign(size=1.5 * B["size"] - 20)
    shift = cv.compare(A, b).shifts["size"]
    assert shift.shift == pytest.approx(b["size"].mean() - A["size"].mean())
    assert shift.spreads == pytest.approx((A["size"].std(ddof=0), b["size"].std(ddof=0)))
    cuts = np.r_[-np.inf, A["size"], b["size"]]
    below = [(one["size"].to_numpy() <= cuts[:, None]).mean(axis=1) for one in (A, b)]
    in_any_range = np.subtract.outer(*[below[0] - below[1]] * 2).max()
    assert shift.size == pytest.approx(in_any_range - np.sqrt(np.pi / 2 * (1 / 900 + 1 / 500)))


def test_chance_variation_is_near_that_of_every_deal():
    codes = np.repeat([0, 1, 2, 3], [7, 4, 2, 1])
    whole = np.bincount(codes)
    dealt = np.array([np.bincount(one, minlength=4) for one in itertools.combinations(codes, 5)])
    exact = np.abs(dealt / 5 - (whole - dealt) / 9).sum(axis=1).mean() / 2
    assert _chance_variation(np.array([whole - dealt[0], dealt[0]])) == pytest.approx(exact, 0.05)


def test_the_largest_change_leads_and_not_the_surest():
    a, b = table(6000, 2), table(6000, 3)
    rare = np.arange(6000) < 150
    result = cv.compare(a.assign(flag=0), b.assign(flag=rare * 1, size=b["size"] + 2))
    assert result.top() == ["size", "flag"]
    assert result.shifts["flag"].pvalue < result.shifts["size"].pvalue


def test_random_halves_hold_the_level():
    rng, whole = np.random.default_rng(0), table(300, 4)
    whole = whole.assign(y=np.exp(whole["y"]).mask(whole["x"] > 1), rare=whole["x"] < -1.5)
    splits = (rng.random(300) < 0.3 for _ in range(60))
    assert sum(cv.compare(whole[one], whole[~one]).pvalue <= 0.05 for one in splits) <= 7


def test_columns_that_do_not_match_are_named():
    a = A.assign(old=1.0, id=np.arange(900))
    b = pl.from_pandas(B.assign(new=1.0, x=B["x"].astype(str), id=900 + np.arange(500)))
    result = cv.compare(a, b[:, ::-1])
    assert (result.only_in_a, result.only_in_b) == (["old"], ["new"])
    assert result.changed_kinds == {"x": ("number", "category")}
    assert result.skipped == {"id": "is an identifier"} and result.pvalue > 0.05
    assert all(name in repr(result) for name in ("'old'", "'new'", "'x' (number → category)"))


def test_dates_codes_and_huge_integers_keep_their_own_values():
    days = [datetime.date(2020, 1, 1) + datetime.timedelta(day % 50) for day in range(200)]
    a = {"day": days, "code": np.arange(200) % 3, "huge": 2**60 + 2**20 * (np.arange(200) % 9)}
    later = pd.to_datetime(days).tz_localize("UTC") + pd.Timedelta(days=30)
    b = pd.DataFrame({"day": later, "code": 1.0 + a["code"], "huge": a["huge"] + 2**24})
    shifts = cv.compare(a, b, categorical=["code"]).shifts
    assert (shifts["day"].change, shifts["day"].shift) == ("later", pytest.approx(30))
    assert (shifts["code"].new_levels, shifts["code"].lost_levels) == (("3",), ("0",))
    assert shifts["huge"].shift == pytest.approx(2**24, 1e-3)


def test_a_sentinel_does_not_move_the_mean():
    dirty = B.assign(size=B["size"].mask(B.index == 3, -99999))
    assert abs(cv.compare(A, dirty).shifts["size"].shift) < 2
    assert cv.compare(A, dirty, guard=False).shifts["size"].shift < -100


def test_subjects_and_not_rows_can_count():
    a, b = (table(15, seed).loc[np.arange(15).repeat(30)].reset_index() for seed in (5, 6))
    b["index"] += 15
    assert cv.compare(a, b).pvalue < 1e-6 and cv.compare(a, b, clusters="index").pvalue > 0.05


@pytest.mark.parametrize(
    ("b", "cause"),
    [(B.add_prefix("new "), "share no column"), (B[:2], "at least 4 rows"), (B[:0], "is empty")],
)
def test_a_refusal_names_its_cause(b, cause):
    with pytest.raises(cv.InputError, match=cause):
        cv.compare(A, b)
