import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import covaria as cv
from covaria.data.variables import Block, Kind, Variables
from covaria.estimators import DependenceSelector
from covaria.search.forward import Forward
from covaria.search.pool import Pool
from covaria.structure import Structure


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


def test_b_follows_a_ahead_of_a_binned_copy_and_a_rare_flag():
    table = {"bins": np.digitize(a, [-1, 0, 1]), "flag": a > 1.8, "a": a, "b": b, "c": c}
    result = cv.screen(table, y, iterative=True)
    assert (result.top(2), result.n_worthwhile) == (["a", "b"], 2)
    assert list(result.table()["worthwhile"]) == [True, True, False, False, False]
    assert "stops being worth it after 2 columns" in repr(result)
    line = np.linalg.lstsq(np.column_stack([a, b, np.ones(200)]), y)[1].item()
    assert result.gains[[2, 3]].sum() == pytest.approx(1 - line / y.var() / 200, abs=0.005)
    assert DependenceSelector(iterative=True).fit(pd.DataFrame(table), y).get_support().sum() == 2


def worthwhile(X, y, **options):
    result = cv.screen(X, y, iterative=True, pvalues=False, **options)
    return sorted(result.top(result.n_worthwhile))


def test_the_bayes_factor_against_its_definition():
    rng = np.random.default_rng(0)
    X, targets = rng.normal(size=(4, 60)), rng.normal(size=(1, 60))
    targets += 2 * X[0] + X[1] ** 2
    forward = Forward(Pool(Block.of(Variables(Kind.NUMBER, X)), Structure(60)), targets).run(2)
    fit, blocks = forward.fit, forward.pool.blocks

    def log_likelihood(covariance):
        squares = np.trace(forward.y @ np.linalg.solve(covariance, forward.y.T))
        return -(np.linalg.slogdet(covariance)[1] + 59 * np.log(squares)) / 2

    for some in (fit, fit.without(fit.terms[0])):
        before = np.eye(60) + sum(t.features.T @ t.features / fit.penalty(t) for t in some.terms)
        assert some.left == pytest.approx(forward.y @ np.linalg.inv(before))
        for place in set(range(4)) - {term.columns[0] for term in some.terms}:
            models = [blocks.values[blocks.rows(place, width)] for width in (1, None)]
            logs = [log_likelihood(before + v * m.T @ m) for m in models for v in forward.priors]
            expected = np.log(np.exp(np.array(logs) - log_likelihood(before)).mean() / 4)
            assert forward.weigh(some)[0, place] == pytest.approx(expected, abs=1e-5)
    left = [np.vdot(one.left, one.left) for one in (forward.empty.plus([]), fit)]
    assert fit.gains().sum() == pytest.approx(left[0] - left[1])


def test_outputs_that_repeat_each_other_are_no_more_evidence():
    pool = Pool(Block.of(Variables(Kind.NUMBER, np.array([a, b, c]))), Structure(200))
    once, thrice = (Forward(pool, np.tile(y, (k, 1))) for k in (1, 3))
    assert thrice.weigh(thrice.fit)[0] == pytest.approx(once.weigh(once.fit)[0])


def test_noise_is_seldom_worth_adding():
    rng = np.random.default_rng(0)
    dense = [worthwhile(rng.normal(size=(100, 30)), rng.normal(size=100)) for _ in range(20)]
    rare = [worthwhile(rng.random((300, 200)) < 0.01, rng.random(300) < 0.04) for _ in range(10)]
    assert (dense + rare).count([]) >= 28


@pytest.mark.parametrize("shape", ["xor", "ring"])
def test_pairs_that_act_only_together(shape):
    X = np.random.default_rng(0).uniform(-0.5, 0.5, (1000, 500))
    u, v = X[:, 7], X[:, 400]
    target = u * v > 0 if shape == "xor" else np.abs(np.hypot(u, v) - 0.35) <= 0.1151
    result = cv.screen(X, target, iterative=4)
    assert sorted(result.top(result.n_worthwhile)) == [7, 400]


def test_a_column_that_later_ones_make_needless_is_dropped():
    assert worthwhile({"sum": a + b + 0.5 * c, "a": a, "b": b}, a + b + 0.3 * noise) == ["a", "b"]


def test_a_curve_with_two_peaks_is_fitted_whole():
    x = np.random.default_rng(0).random(200)
    assert cv.screen({"x": x, "c": c}, np.cos(4 * np.pi * x), iterative=True).gains[0] > 0.85


def test_an_exact_fit_needs_no_more_columns():
    assert worthwhile({"a": a, "b": b, "c": c, "sum": a + b}, a + b + c) == ["c", "sum"]


def test_many_levels_gaps_and_a_small_class():
    rng = np.random.default_rng(0)
    town, shop = rng.integers(0, 200, (2, 1000))
    X = {"town": town.astype(str), "shop": shop.astype(str), "x": rng.normal(size=1000)}
    X["gappy"] = np.where(absent := rng.random(1000) < 0.3, np.nan, rng.normal(size=1000))
    target = rng.normal(size=200)[town] + absent + rng.normal(size=1000)
    assert worthwhile(X, target) == ["gappy", "town"]
    classes = np.repeat(list("abc"), [500, 488, 12])
    X = rng.normal(size=(1000, 40))
    X[:, 3] += classes == "a"
    X[:, 9] += 4 * (classes == "c")
    assert worthwhile(X, classes) == [3, 9]


def test_a_sparse_table_beyond_the_pool(monkeypatch):
    monkeypatch.setattr("covaria.tasks.tables.iterative.POOL_CELLS", 1)
    rng = np.random.default_rng(0)
    X = (rng.random((500, 1500)) < 0.1) * rng.random((500, 1500))
    X[:, 1:400] = X[:, :1] * rng.uniform(0.5, 1.5, (500, 399))
    target = 9 * X[:, 0] + X[:, 1000] + rng.normal(0, 0.2, 500)
    assert worthwhile(csr_array(X), target) == [0, 1000]


def test_series_and_subjects():
    rng = np.random.default_rng(0)
    walks, subjects = rng.normal(size=(300, 31)).cumsum(axis=0), np.arange(300) % 30
    assert worthwhile(walks[:, 1:], walks[:, 0]) == []
    assert worthwhile(walks[:, 1:], walks[:, 0], serial=False) != []
    assert worthwhile(walks[:, 1:], walks[:, 0] + walks[:, 5]) == [4]
    traits = rng.normal(size=(30, 11))[subjects] + rng.normal(0, 0.1, (300, 11))
    assert worthwhile(traits[:, 1:], traits[:, 0], clusters=subjects) == []
    assert worthwhile(traits[:, 1:], traits[:, 0] + 2 * traits[:, 5], clusters=subjects) == [4]


def test_a_censored_time():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 20))
    X[:, 1] = X[:, 0] + rng.normal(0, 0.5, 600)
    life, end = (rng.exponential(np.exp(rate)) for rate in (X[:, 0] + X[:, 5] / 2, 2 * X[:, 9]))
    assert worthwhile(X, np.minimum(life, end), event=life < end) == [0, 5]


def test_a_smooth_driver_is_judged_on_the_levels():
    rng = np.random.default_rng(0)
    season = np.sin(np.arange(400) / 40)
    X = np.column_stack([rng.normal(size=400), season, rng.normal(size=(400, 20)).cumsum(axis=0)])
    target = 3 * season + X[:, 0] + rng.normal(0, 0.5, 400)
    result = cv.screen(X, target, iterative=True, serial=True, pvalues=False)
    assert result.top(result.n_worthwhile) == [1, 0]
    assert result.gains[1] == pytest.approx(np.corrcoef(season, target)[0, 1] ** 2, abs=0.01)
    assert cv.residual_variance(X[:, :2], target, serial=True) == pytest.approx(0.25, rel=0.2)


def test_many_rows_at_one_time_are_a_group():
    rng = np.random.default_rng(0)
    days = np.sort(rng.integers(0, 100, 2000))
    daily, own = rng.normal(size=(100, 21)).cumsum(axis=0)[days], rng.normal(size=2000)
    X, target = np.column_stack([own, daily[:, 1:]]), daily[:, 0] + own + rng.normal(size=2000)
    assert worthwhile(X, target, time=days) == [0]
    assert worthwhile(X, target + 2 * X[:, 7], time=days) == [0, 7]
