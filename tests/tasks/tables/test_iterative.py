import numpy as np
import pytest

import covaria as cv


@pytest.mark.parametrize("seed", range(5))
def test_passes_over_a_copy(seed):
    rng = np.random.default_rng(seed)
    a, b, noise = rng.normal(size=(3, 200))
    table = np.column_stack([a, a, b, rng.normal(size=(200, 100))])
    assert cv.screen(table, 2 * a + b + noise).top(2) == [0, 1]
    result = cv.screen(table, 2 * a + b + noise, iterative=True)
    assert result.top(2) == [0, 2]
    assert result.ranking[-1] == 1
    assert sorted(result.ranking) == list(range(103))
    assert len(result.top()) == 37


def test_finds_a_predictor_that_is_marginally_independent():
    found = {False: 0, True: 0}
    for seed in range(20):
        rng = np.random.default_rng(seed)
        z = rng.normal(size=200)
        table = (z[:, None] + rng.normal(size=(200, 500))) / np.sqrt(2)
        table[:, 3] = z
        y = 5 * table[:, :3].sum(axis=1) - 15 * z / np.sqrt(2) + rng.normal(size=200)
        for iterative in found:
            found[iterative] += {0, 1, 2, 3} <= set(cv.screen(table, y, iterative=iterative).top())
    assert found[True] >= 18
    assert found[False] <= 2


def test_categories_gaps_groups_and_skipped_columns():
    rng = np.random.default_rng(0)
    a, b, c, noise = rng.normal(size=(4, 300))
    level = rng.integers(0, 3, 300)
    gappy = np.where(rng.random(300) < 0.1, np.nan, a)
    table = {
        "level": level.astype(str),
        "same level": np.array(list("zyx"))[level],
        "a": gappy,
        "a in other units": 1e9 + 1e3 * gappy,
        "b": b,
        "c": c,
        "flat": np.ones(300),
    }
    y = 3 * (level == 1) + a + b * c + 0.1 * noise
    result = cv.screen(table, y, iterative=True, groups={"bc": ["b", "c"]}, pvalues=False)
    assert {name.split()[0] for name in result.top(3)} == {"level", "a", "bc"}
    assert np.isnan(result.residual_scores[result.ranking[3:]]).all()
    assert list(result.skipped) == ["flat"]


a, b, c, noise = np.random.default_rng(0).normal(size=(4, 200))
y = 2 * a + b + noise


def test_rare_flags_do_not_inherit_a_chosen_column():
    flags = np.random.default_rng(1).random((200, 50)) < 0.03
    assert cv.screen(np.column_stack([a, b, flags]), y, iterative=True).top(2) == [0, 1]


@pytest.mark.parametrize("column", [a, np.digitize(a, [-1, -0.3, 0.3, 1]).astype(str)])
@pytest.mark.parametrize("gap", [0, np.argmin(np.abs(a - y / 2)), np.argmax(np.abs(a - y / 2))])
def test_a_gap_does_not_hide_a_copy(column, gap):
    copy = [None if row == gap else cell for row, cell in enumerate(column.tolist())]
    result = cv.screen({"a": column, "copy": copy, "b": b, "c": c}, y, iterative=True)
    assert sorted(result.top(2)) in (["a", "b"], ["b", "copy"])
    assert np.isnan(result.residual_scores[result.ranking[-1]])


def test_what_is_given_counts_as_chosen():
    result = cv.screen({"a": a, "copy": a, "b": b, "c": c}, y, given="a", iterative=True)
    assert result.top(3) == ["b", "c"]
    assert list(result.skipped) == ["copy"]


def test_a_group_keeps_its_units():
    table = {"a": a, "large": 1000 * c, "small": noise}
    result = cv.screen(table, y, groups={"g": ["large", "small"]}, iterative=True, pvalues=False)
    assert result.residual_scores[1] == pytest.approx(result.scores[1])
