"""The noise estimators against their formulas, and what must never change their answers."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from oracles import noise as oracle
from oracles.regressions import NOISES, SINC_VARIANCES, noisy_sinc
from scipy import stats

import covaria as cv
from covaria import InputError
from covaria.noise.differences import optimal_sequence
from covaria.noise.methods import METHODS
from covaria.noise.spline import PENALTIES
from covaria.tasks.modelling.noise import estimate_noise, gamma_test, residual_variance

SORTED = {
    "rice": oracle.rice,
    "gasser": oracle.gasser,
    "optimal": oracle.optimal,
    "polynomial": oracle.gasser,
    "tong_wang": oracle.tong_wang,
}
SCATTERED = {
    "delta": oracle.delta,
    "gamma": lambda X, y: oracle.gamma(X, y)[1],
    "hall_marron": oracle.hall_marron,
    "muller": oracle.muller,
}


def close(expected):
    return pytest.approx(expected, rel=1e-9, abs=0)


def smooth(n, dimension, levels=None, noise=0.3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(n, dimension))
    X = X if levels is None else np.floor(X * levels) / levels
    return X, np.sin(4 * X.sum(axis=1)) + rng.normal(0, noise, n)


@pytest.mark.parametrize("method", SORTED)
def test_differences_match_their_formulas(method):
    X, y = smooth(300, 1)
    order = np.argsort(X[:, 0])
    assert residual_variance(X, y, method=method) == close(SORTED[method](X[order, 0], y[order]))


@pytest.mark.parametrize("method", SORTED)
def test_differences_average_over_the_orders_of_ties(method):
    x = np.array([3, 0, 0, 1, 3, 3, 3, 4.5, 7, 7, 7, 9])
    y = np.random.default_rng(0).normal(size=len(x))
    expected = oracle.over_tie_orders(SORTED[method], x, y)
    assert residual_variance(x, y, method=method) == close(expected)


@pytest.mark.parametrize("order", [1, 2, 3, 5])
def test_polynomial_differences(order):
    X, y = smooth(100, 1)
    x, options = np.sort(X[:, 0]), {"method": "polynomial", "order": order}
    assert residual_variance(x, y, **options) == close(oracle.polynomial(x, y, order))
    even = oracle.sequence(y, oracle.binomial_sequence(order))
    assert residual_variance(np.arange(100), y, **options) == close(even)
    assert residual_variance(x, x ** (order - 1), **options) < 1e-25


def test_optimal_sequences():
    # Hall, Kay and Titterington list this one backwards.
    assert optimal_sequence(3) == pytest.approx([0.8582, -0.3832, -0.2809, -0.1942], abs=5e-5)
    for order in range(1, 21):
        d = optimal_sequence(order)
        lagged = np.correlate(d, d, "full")[order:]
        assert lagged == pytest.approx([1] + [-0.5 / order] * order, abs=1e-11)


@pytest.mark.parametrize(("shape", "order"), [((30,), 2), ((7, 9), 2), ((5, 4, 6), 3)])
def test_grid(shape, order):
    cells = np.random.default_rng(0).normal(size=shape)
    X = np.indices(shape).reshape(len(shape), -1).T
    found = residual_variance(X[::-1], cells.ravel()[::-1], method="grid", order=order)
    assert found == close(oracle.grid(cells, order))


def test_an_uneven_grid_with_replicates():
    X, _ = smooth(5000, 2, levels=8)
    X, noise = X**2, np.random.default_rng(1).normal(size=5000)
    found = residual_variance(X, 100 * X.sum(axis=1) + noise, method="grid")
    assert found == pytest.approx(noise.var(), rel=0.01)


@pytest.mark.parametrize("levels", [None, 12])
@pytest.mark.parametrize("penalty", [1e-8, 1e-4, 10.0])
def test_spline(levels, penalty):
    X, y = smooth(30, 1, levels)
    X[1] = X[0] + 1e-9
    expected = oracle.residuals_of(oracle.spline_hat(X[:, 0], penalty), y)
    assert residual_variance(X, y, method="spline", smoothing=penalty) == close(expected)


def test_the_spline_is_scipys_at_the_best_cross_validation_score():
    from scipy.interpolate import make_smoothing_spline

    x, n = np.linspace(0, 1, 40), 40
    y = np.sin(9 * x) + np.random.default_rng(0).normal(0, 0.3, n)
    hats = [
        np.column_stack([make_smoothing_spline(x, unit, lam=n * penalty)(x) for unit in np.eye(n)])
        for penalty in PENALTIES[10:18]
    ]
    best = min(hats, key=lambda hat: np.sum((y - hat @ y) ** 2) / (n - np.trace(hat)) ** 2)
    assert residual_variance(x, y, method="spline") == close(oracle.residuals_of(best, y))


@pytest.mark.parametrize("method", SCATTERED)
@pytest.mark.parametrize(("dimension", "levels"), [(1, None), (2, None), (5, None), (3, 7)])
def test_scattered_methods_match_their_formulas(method, dimension, levels):
    X, y = smooth(400, dimension, levels)
    assert residual_variance(X, y, method=method) == close(SCATTERED[method](X, y))


def test_long_runs_of_ties():
    X = np.indices((3, 3, 3, 3, 3)).reshape(5, -1).T[:-1]
    y = np.random.default_rng(0).normal(size=len(X))
    for method in ("delta", "gamma"):
        assert residual_variance(X, y, method=method) == close(SCATTERED[method](X, y))


@pytest.mark.parametrize("levels", [None, 20])
@pytest.mark.parametrize("h", [0.05, 0.4])
def test_equation_6_as_it_stands(levels, h):
    X, y = smooth(500, 2, levels)
    assert residual_variance(X, y, bandwidth=h, debias=False) == close(oracle.equation_6(X, y, h))


def test_tiles_found_by_the_tree_lose_no_pair(monkeypatch):
    monkeypatch.setattr("covaria.noise.smoothing._SCANNED_SITES", 0)
    X, y = smooth(1000, 2)
    found = residual_variance(X, y, bandwidth=0.03, debias=False)
    assert found == close(oracle.equation_6(X, y, 0.03))


@pytest.mark.parametrize("levels", [None, 15])
def test_the_limits_of_the_bandwidth(levels):
    X, y = smooth(200, 2, levels)
    for h in (1e-7, 1e-12, 1e-200):
        assert residual_variance(X, y, bandwidth=h, debias=False) == close(oracle.delta(X, y))
    for h in (1e9, 1e300):
        assert residual_variance(X, y, bandwidth=h) == close(y.var(ddof=1))


def test_tiny_noise_keeps_its_digits():
    x = np.linspace(0, 1, 1500)
    y = 1e-3 * x + np.random.default_rng(0).normal(0, 1e-8, 1500) + 1e-2
    found = residual_variance(x, y, bandwidth=1e-3, debias=False)
    assert found == close(oracle.equation_6(x, y, 1e-3))


@pytest.mark.parametrize("method", ["auto", "muller"])
def test_heavy_tailed_inputs_do_not_inflate_the_bias_removal(method):
    rng = np.random.default_rng(0)
    for _ in range(5):
        x, noise = rng.standard_cauchy(3000), rng.normal(0, 0.3, 3000)
        found = residual_variance(x, np.arctan(x) + noise, method=method)
        assert found == pytest.approx(noise.var(), rel=0.05)


@pytest.mark.parametrize("method", ["auto", "spline", "muller", "gasser"])
@pytest.mark.parametrize("outlier", [-1e9, -9999, 9999, 1e9])
def test_one_wild_input(method, outlier):
    rng = np.random.default_rng(0)
    x, noise = np.r_[rng.uniform(size=1999), outlier], rng.normal(0, 0.3, 2000)
    found = residual_variance(x, np.sin(9 * x) + noise, method=method)
    assert found == pytest.approx(noise.var(), rel=0.06)


@pytest.mark.parametrize("method", ["auto", *METHODS])
def test_order_units_and_offsets_do_not_matter(method):
    one_input = method == "auto" or METHODS[method].one_input
    X, y = smooth(400, 1, 150) if one_input else smooth(400, 2, 6 if method == "grid" else 20)
    expected = residual_variance(X, y, method=method)
    rows = np.random.default_rng(1).permutation(400)
    assert residual_variance(X[rows], y[rows], method=method) == close(expected)
    for scale, offset in [(1e-200, 0), (1e200, 0), (0.37, 1000.1)]:
        moved = X.copy()
        moved[:, 0] = scale * X[:, 0] + offset
        assert residual_variance(moved, y, method=method) == close(expected)
    assert residual_variance(X, 1e100 * (y + 1000), method=method) == close(1e200 * expected)
    several = residual_variance(X, np.column_stack([y, 3 * y, np.ones(400)]), method=method)
    assert several == close([expected, 9 * expected, 0])


@pytest.mark.parametrize("method", ["muller", "gamma", "hall_marron"])
def test_threads_do_not_change_a_bit(method):
    X, y = smooth(20_000, 1)
    assert len({residual_variance(X, y, method=method, n_jobs=jobs) for jobs in (1, 3)}) == 1


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("variance", SINC_VARIANCES)
def test_the_papers_toy_problem(noise, variance):
    draws = [noisy_sinc(np.random.default_rng(seed), noise, variance) for seed in range(5)]
    for method in ("auto", "muller"):
        errors = [abs(residual_variance(x, y, method=method) / true - 1) for x, y, true in draws]
        assert np.median(errors) < 0.03


def test_memory_is_linear():
    X, y = smooth(8000, 2)
    residual_variance(X[:99], y[:99])
    tracemalloc.start()
    residual_variance(X, y, bandwidth=5.0, debias=False, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 8000**2 / 20


def test_gamma_test():
    X, y = smooth(500, 2)
    result, (slope, intercept) = gamma_test(X, y), oracle.gamma(X, y)
    assert (result.gamma, result.slope) == close((intercept, slope))
    assert result.v_ratio == close(intercept / y.var(ddof=1))
    assert (result.m_test_sizes[-1], result.m_test_gammas[-1]) == (500, result.gamma)
    assert result.m_test_gammas[-4:] == pytest.approx(0.09, abs=0.04)
    assert gamma_test(X[::-1], y[::-1]).m_test_gammas == close(result.m_test_gammas)
    both = gamma_test(X, np.column_stack([y, 2 * y]))
    assert both.gamma == close([intercept, 4 * intercept])
    assert both.m_test_gammas.shape == (len(result.m_test_sizes), 2)


def test_many_replicates_give_the_pure_error():
    X, y = smooth(300, 1, levels=4)
    pure = pd.Series(y).groupby(X[:, 0]).transform("var").mean()
    result = gamma_test(X, y)
    assert result.gamma == close(pure)
    assert np.isnan(result.slope)
    assert residual_variance(X, y, method="muller") == close(pure)


def test_a_frame_with_a_category_a_constant_and_gaps():
    X, y = smooth(900, 1)
    shop = np.random.default_rng(1).choice(["a", "b", "c"], 900)
    frame = pd.DataFrame({"x": X[:, 0], "shop": shop, "one": 1, "y": y + 5 * (shop == "b")})
    frame.loc[7, "x"] = np.nan
    with pytest.raises(InputError, match="row 7"):
        residual_variance(frame, "y")
    result = estimate_noise(frame, "y", nan_policy="omit")
    assert (result.n, result.inputs, result.outputs) == (899, ["x", "shop"], ["y"])
    assert result.residual_variance[0] == pytest.approx(0.09, rel=0.15)
    assert result.variance[0] == close(frame.y.drop(7).var())
    assert result.predictability == close(1 - result.residual_variance / result.variance)
    assert "899 rows" in repr(result)
    with pytest.raises(InputError, match="is a category"):
        residual_variance(frame, "shop")


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((50, 5), {"method": "rice"}, 'one numeric input.*"muller"'),
        ((50, 2), {"method": "grid"}, 'complete grid.*"muller"'),
        ((8, 2), {"method": "gamma"}, 'at least 11 rows.*"delta"'),
        ((4, 1), {"method": "optimal", "order": 5}, "at least 6 rows"),
        ((50, 1), {"method": "optimal", "order": 30}, "at most 20"),
        ((50, 1), {"method": "tong_wang", "order": 1}, "at least 2"),
        ((1, 1), {}, "at least 2 complete rows"),
        ((50, 1), {"method": "muler"}, "did you mean 'muller'"),
        ((50, 1), {"method": "rice", "bandwidth": 1}, "takes no bandwidth"),
        ((50, 1), {"bandwidth": -1}, "positive number"),
        ((50, 1), {"method": "gamma", "neighbours": 2.5}, "whole number"),
        ((50, 3), {"method": "hall_marron", "bandwidth": 1e-6}, "widen the bandwidth"),
    ],
)
def test_a_method_that_does_not_fit_says_so(shape, options, message):
    with pytest.raises(InputError, match=message):
        residual_variance(*smooth(*shape), **options)


@pytest.mark.parametrize("method", ["auto", "gamma"])
@pytest.mark.parametrize("flaw", ["skew", "sentinel"])
def test_an_input_with_long_tails_hides_no_structure(method, flaw):
    rng = np.random.default_rng(0)
    level, other, noise = rng.normal(size=2000), rng.uniform(size=2000), rng.normal(0, 0.2, 2000)
    x = np.exp(3 * level) if flaw == "skew" else np.where(level < -2.5, -999, level)
    y = np.sin(2 * np.maximum(level, -2.5)) + other + noise
    X = np.column_stack([x, other, rng.normal(size=2000)])
    found = residual_variance(X[:, :2], y, method=method)
    assert found == pytest.approx(0.04, rel=0.15)
    assert residual_variance(-3 * X[::-1, :2], y[::-1], method=method) == pytest.approx(found)
    assert cv.select_inputs(X, y).selected == [0, 1]


def test_a_long_tailed_input_is_its_standard_value_plus_its_normal_score():
    rng = np.random.default_rng(0)
    x, other, y = rng.lognormal(0, 2, 200).round(1), rng.uniform(size=200), rng.normal(size=200)
    scores = stats.norm.ppf((stats.rankdata(x) - 0.5) / 200)
    points = stats.zscore([stats.zscore(x) + scores, other], axis=1)
    gaps = np.linalg.norm(points[:, None] - points[..., None], axis=0) + np.diag([np.inf] * 200)
    expected = np.mean((y - y[gaps.argmin(axis=1)]) ** 2) / 2
    assert residual_variance(np.c_[x, other], y, method="delta") == pytest.approx(expected)
