"""The two predictability measures, alone and in the tasks."""

import pickle

import numpy as np
import pytest
from oracles import noise as oracle

import covaria as cv
from covaria.data.inputs import as_variable
from covaria.measures import Pairs
from covaria.measures.predictability import KernelPredictability, Predictability
from covaria.measures.shared.regression import gaussian_features

PLAIN, KERNEL = Predictability(), KernelPredictability()
ORACLES = [(PLAIN, oracle.predictability), (KERNEL, oracle.kernel_predictability)]


def close(expected):
    return pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("measure", "slow"), ORACLES)
@pytest.mark.parametrize(("inputs", "outputs"), [(1, 1), (3, 1), (1, 2), (2, 3)])
@pytest.mark.parametrize("digits", [1, 12])
def test_against_the_definition(measure, slow, inputs, outputs, digits):
    rng = np.random.default_rng(0)
    x = (9 * rng.uniform(size=(300, inputs))).round(digits)
    y = (np.sin(x.mean(axis=1))[:, None] + rng.standard_t(3, (300, outputs)) / 3).round(digits)
    assert cv.dependence(x, y, measure=measure) == close(slow(x, y))


def test_features_reproduce_the_kernel_on_heavy_tails():
    y = np.random.default_rng(0).standard_cauchy(200)
    found = oracle.squared_distances(gaussian_features(y)) / 2
    assert found == pytest.approx(1 - np.exp(-2 * oracle.half_squares(y)), abs=1e-11)


def test_options():
    x, y = np.random.default_rng(0).uniform(size=(2, 200))
    for measure, noise in [
        (Predictability(method="delta"), oracle.delta(x, y)),
        (Predictability(bandwidth=0.2, debias=False), oracle.equation_6(x, y, 0.2)),
    ]:
        assert cv.dependence(x, y, measure=measure) == close(1 - noise / y.var(ddof=1))
    found = cv.dependence(x, y, measure=KernelPredictability(bandwidth=0.3))
    assert found == close(oracle.kernel_predictability(x, y, 0.3))
    with pytest.raises(cv.InputError, match="positive number"):
        KernelPredictability(bandwidth=0)


def test_it_estimates_the_squared_correlation_of_a_normal_pair():
    x, e = np.random.default_rng(0).normal(size=(2, 20_000))
    assert cv.dependence(x, 0.8 * x + 0.6 * e, measure=PLAIN) == pytest.approx(0.64, abs=0.015)
    # E exp(-d^2) = 1 / sqrt(1 + 2 Var d), where Var d is 2, or 2 * 0.36 given x.
    expected = 1 - (1 - (1 + 4 * 0.36) ** -0.5) / (1 - 5**-0.5)
    found = cv.dependence(x, 0.8 * x + 0.6 * e, measure=KERNEL)
    assert found == pytest.approx(expected, abs=0.01)


def test_direction():
    x = np.random.default_rng(0).uniform(-1, 1, 1000)
    values = cv.matrix(np.column_stack([x, x**2]), measure=PLAIN).values
    assert values[0, 1] > 0.999
    assert abs(values[1, 0]) < 0.1


def test_the_kernel_sees_what_the_paper_misses():
    rng = np.random.default_rng(0)
    x, signs = rng.uniform(-1, 1, 1000), rng.choice([-1.0, 1.0], (1000, 2))
    for cause, effect in [(x, x * rng.normal(size=1000)), (signs.prod(axis=1), signs)]:
        assert abs(cv.dependence(cause, effect, measure=PLAIN)) < 0.05
        assert cv.dependence(cause, effect, measure=KERNEL) > 0.08
        assert cv.independence_test(cause, effect, measure=KERNEL, n_resamples=39).pvalue == 1 / 40


def test_categories():
    rng = np.random.default_rng(0)
    codes = np.r_[rng.integers(0, 4, 98), 4, 5]
    labels, y = np.array(list("zebrau"))[codes], codes[:, None] + rng.normal(size=(100, 2))
    same = (codes[:, None] == codes) & ~np.eye(100, dtype=bool)
    same[98:] = ~np.eye(100, dtype=bool)[98:]  # a level of one row is equally far from all

    def expected(unlike):
        return 1 - np.mean((same * unlike).sum(axis=1) / same.sum(axis=1)) / (unlike.sum() / 9900)

    assert cv.dependence(labels, y[:, 0], measure=PLAIN) == close(
        expected(oracle.half_squares(y[:, 0]))
    )
    for effect in (y[:, 0], y):
        unlike = 1 - np.exp(-oracle.squared_distances(oracle.standardise(effect)))
        assert cv.dependence(labels, effect, measure=KERNEL) == close(expected(unlike))
    differ, x = (codes[:, None] != codes) * 1.0, oracle.standardise(y[:, 0])
    near = oracle.weighted_mean(x, differ, oracle.bandwidth(x))
    assert cv.dependence(x, labels, measure=KERNEL) == close(1 - near / (differ.sum() / 9900))


@pytest.mark.parametrize("measure", [PLAIN, KERNEL])
@pytest.mark.parametrize("outputs", [1, 2])
def test_permuting_reuses_the_weights_and_changes_nothing(measure, outputs):
    rng = np.random.default_rng(0)
    x, y = (as_variable(rng.normal(size=(150, d)).round(1), "v") for d in (2, outputs))
    permutations = np.array([rng.permutation(150) for _ in range(4)])
    xs, ys = measure.prepare(x), measure.prepare(y)
    expected = measure.score(xs, measure.prepare(y.permuted(permutations)), Pairs(1, 4))
    for _ in range(2):
        assert measure.score(xs, measure.permute(y, ys, permutations), Pairs(1, 4)) == close(
            expected
        )
    assert len(xs[0].weights.kept) == len(xs[0].weights.boxes)
    copy = pickle.loads(pickle.dumps(xs))
    assert measure.score(copy, measure.permute(y, ys, permutations), Pairs(1, 4)) == close(expected)


@pytest.mark.parametrize("measure", [PLAIN, KERNEL])
def test_a_screen_with_gaps_agrees_with_pairs(measure):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 4))
    y = X[:, 2] ** 2 + rng.normal(0, 0.2, 120)
    X[rng.random(X.shape) < [0, 0.1, 0.1, 0]] = np.nan
    result = cv.screen(X, y, measure=measure, pvalues=False)
    pairs = [cv.dependence(x, y, measure=measure, nan_policy="omit") for x in X.T]
    assert result.scores == close(pairs)
    assert result.top(1) == [2]
