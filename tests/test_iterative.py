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
