"""What an overview says of a table in which each thing was planted."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import covaria as cv
from covaria.decisions import RowsSampled, TakenAsSubjects
from covaria.tasks.overview import composing


def planted(n=600):
    rng = np.random.default_rng(0)
    size, age, sleep, noise, other = rng.normal(size=(5, n))
    town, is_joint = rng.integers(0, 12, n), rng.random(n) < 0.3
    price = 10 * size + 5 * (town % 3) + 2 * noise
    return pd.DataFrame(
        {
            "row": np.arange(n),
            "version": 3,
            "blank": np.nan,
            "country": np.array(["A", "B", "C"])[town % 3],
            "town": [f"town {one}" for one in town],
            "size": size,
            "log_size": np.log(size + 5),
            "sleep": sleep,
            "pressure": sleep**2 + other / 3,
            "joint": is_joint,
            "partner_age": np.where(is_joint, age, np.nan),
            "partner_pay": np.where(is_joint, rng.normal(size=n), np.nan),
            "price": price,
            "tax": (0.2 * price).round(1),
            "dear": price > 8,
        }
    )


@pytest.fixture(scope="module")
def seen():
    return cv.overview(planted(), "price")


def test_each_column_is_told_for_what_it_is(seen):
    assert (seen.identifiers, seen.constant) == (["row"], ["version"])
    assert seen.mostly_empty == ["blank", "partner_age", "partner_pay"]
    kinds = [seen.columns[name].kind for name in ("blank", "town", "size", "joint")]
    assert kinds == ["empty", "category", "number", "flag"]
    assert sum(seen.columns["size"].bars) == pytest.approx(1)


def test_copies_and_coarser_codes_form_groups(seen):
    groups = {one.keep: (one.copies, one.coarser) for one in seen.groups}
    assert groups["town"] == ((), ("country",)) and groups["size"] == (("log_size",), ())
    assert set(groups) <= {"town", "size", "tax"}


def test_relations_gaps_and_the_network(seen):
    first = seen.relations[0].effect
    assert (first.column, first.target, first.shape) == ("sleep", "pressure", "valley")
    (gaps,) = seen.gaps
    assert (gaps.columns, gaps.follows) == (("partner_age", "partner_pay"), "joint")
    links = set(zip(seen.network.left, seen.network.right, strict=True))
    assert links == {("sleep", "pressure"), ("size", "price"), ("town", "price")}


def test_leaks_are_set_apart_from_the_drivers(seen):
    assert list(seen.leaks) == ["tax", "dear"] and seen.keep == ["size", "country"]
    assert seen.effects["size"].shape == "rising"
    assert np.sqrt(seen.noise.residual_variance[0]) == pytest.approx(2, 0.15)
    assert repr(pickle.loads(pickle.dumps(seen))) == repr(seen)


def test_a_gap_can_give_a_class_away():
    table = planted()[["size", "sleep", "dear", "price"]]
    table = table.assign(dear=table["dear"].map(str), price=table["sleep"].where(table["dear"]))
    seen = cv.overview(table, "dear")
    assert list(seen.leaks) == ["price"] and seen.leaks["price"].by_gaps and seen.keep == ["size"]
    assert "would explain about" in repr(seen)


def test_noise_shows_nothing():
    X = np.random.default_rng(1).normal(size=(200, 30))
    seen = cv.overview(X, 0)
    assert not (seen.groups or seen.relations or seen.leaks or seen.keep or seen.network.left)


def test_a_shared_trend_is_no_repeat_and_a_date_no_leak():
    a, b, c = np.random.default_rng(2).gamma(2, size=(3, 300)).cumsum(axis=1)
    days = pd.date_range("2020", periods=300).strftime("%Y-%m-%d")
    seen = cv.overview({"day": days, "a": a, "b": b, "twice": 2 * b})
    assert [one.columns for one in seen.groups] == [("b", "twice")]
    assert seen.columns["day"].kind == "date" and "in the order of" in repr(seen)
    assert not cv.overview({"day": days, "a": a, "c": c}, "c").leaks


def test_a_recurring_identifier_names_the_subjects():
    table = planted()[["size", "sleep"]].assign(patient_id=np.arange(600) % 40)
    assert cv.overview(table).decided(TakenAsSubjects).count == 40
    assert cv.overview(table, serial=False).decided(TakenAsSubjects) is None


def test_a_large_table_is_sampled_and_narrowed_and_says_so(monkeypatch):
    monkeypatch.setattr(composing, "PAIR_ROWS", 200)
    monkeypatch.setattr(composing, "PAIR_COLUMNS", 5)
    X = scipy.sparse.random(400, 12, 0.5, random_state=0, format="csc")
    seen = cv.overview(X, X[:, [11]].toarray().ravel() + np.random.default_rng(0).random(400))
    assert seen.decided(RowsSampled).counts == {"pairs": 200} and seen.keep == [11]
    assert any("among the 5 columns" in note for note in seen.notes)


@pytest.mark.parametrize(
    "table",
    [
        {"a": [1.5]},
        {"a": np.arange(40.0) ** 2},
        {"a": [None] * 40, "b": ["x"] * 40, "c": [[1]] * 20 + [[1, 2]] * 20},
        {"a": [np.inf, -1e308, 1e308, 0.0] * 10, "b": ["x", None] * 20, "c": [1, 2, 3, 4, 5] * 8},
    ],
)
def test_an_odd_table_is_still_described(table):
    seen = cv.overview(pd.DataFrame(table))
    assert {*seen.columns, *seen.skipped} == set(table) and repr(seen)


def test_a_target_must_be_one_usable_column():
    with pytest.raises(cv.InputError, match="one column"):
        cv.overview(planted(), ["price", "tax"])
    with pytest.raises(cv.InputError, match="constant"):
        cv.overview(planted(), "version")


def test_a_rare_cut_of_the_target_is_a_leak():
    x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    table = {"x": x, "weight": x + noise, "is low": x + noise < -2}
    seen = cv.overview(table, "weight")
    assert (list(seen.leaks), list(seen.keep)) == (["is low"], ["x"])


def test_a_near_copy_of_a_leak_is_set_apart_with_it():
    y, a, b, c = np.random.default_rng(0).normal(size=(4, 2000))
    leak = y + 0.17 * a
    seen = cv.overview({"y": y, "leak": leak, "copy": leak + 0.17 * b, "cause": y + c}, "y")
    assert (list(seen.leaks), list(seen.keep)) == (["leak", "copy"], ["cause"])
