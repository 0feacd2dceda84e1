"""Other measures against the packages that users have for them, on normal data and without
p-values. Times are medians of interleaved runs, and both sides must agree. Then the cost of every
measure in the catalogue, on all cores. Last, the real false-positive rate of each analytic p-value
over the nominal one: the worst of six kinds of independent data at n = 30 and 200, from 125,000
pairs each, which at 0.001 leaves a Monte Carlo error of some 10%."""

import fast_mine
import numpy as np
from hyppo.independence import Hsic
from oracles.nulls import NULLS
from scipy import stats
from sklearn.feature_selection import mutual_info_classif, mutual_info_regression

import covaria as cv
from benchmarks.harness import Figure, duration, race, speedup

ANALYTIC = ("spearman", "kendall", "hoeffding", "cca", "kgv", "hsic", "cmmd", "sirs")
LEVELS = np.array([0.05, 0.01, 0.001])


def within(tolerance):
    return lambda ours, theirs: np.allclose(ours, theirs, rtol=0, atol=tolerance)


def table(n, p):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    return X, X[:, 0] ** 2 + X[:, -1] + rng.normal(size=n)


def screen(X, y, measure):
    return cv.screen(X, y, measure=measure, pvalues=False).scores


def kendall():
    X, y = table(1_000_000, 1)
    x = X[:, 0]
    return speedup(
        "Kendall, n = 1,000,000, against SciPy",
        lambda: cv.dependence(x, y, measure="kendall"),
        lambda: stats.kendalltau(x, y).statistic,
        agree=within(1e-12),
        at_least=3,
    )


def mic():
    X, y = table(1_000, 50)
    problems = [fast_mine.MineProblem(column, y, len(y)) for column in X.T.copy()]
    options = fast_mine.MineParameter()
    return speedup(
        "MIC screen, 1,000 x 50, against a fast-mine loop",
        lambda: screen(X, y, "mic"),
        lambda: [fast_mine.mine_mic(fast_mine.mine_compute_score(p, options)) for p in problems],
        agree=within(1e-8),
        at_least=4,
        rounds=3,
    )


def hsic(dimensions):
    # hyppo gives y the bandwidth of x, so y is made of the same points, in a related order.
    x, y = table(5_000, dimensions)
    y = x[np.argsort(x[:, 0])][np.argsort(np.argsort(y))]
    return speedup(
        f"HSIC, n = 5,000, {dimensions} + {dimensions} dimensions, against hyppo",
        lambda: cv.dependence(x, y, measure="hsic"),
        lambda: Hsic().statistic(x, y),
        agree=within(1e-8 if dimensions == 1 else 1e-3),  # a vector's bandwidth is from a sample
        at_least=30 if dimensions == 1 else None,
        rounds=3,
    )


def mutual_information():
    # Each side adds noise of its own, which at this n moves a few neighbour counts by one.
    X, y = table(20_000, 50)
    yield speedup(
        "mutual-information screen, 20,000 x 50, against scikit-learn",
        lambda: screen(X, y, "mi"),
        lambda: mutual_info_regression(X, y, random_state=0),
        agree=within(1e-5),
        at_least=5,
        rounds=3,
    )
    classes = np.digitize(y, [0, 2])
    labels = classes.astype(str)
    yield speedup(
        "the same with three classes as the target",
        lambda: screen(X, labels, "mi"),
        lambda: mutual_info_classif(X, classes, random_state=0),
        agree=within(1e-4),
        rounds=3,
    )


def cost(name):
    (X, y), (long_x, long_y) = table(1_000, 200), table(20_000, 1)
    (of_screen, of_pair), _ = race(
        lambda: screen(X, y, name), lambda: cv.dependence(long_x, long_y, measure=name), rounds=3
    )
    detail = f"one pair at n = 20,000: {duration(of_pair)}"
    return Figure(f"`{name}`, screen of 1,000 x 200", 1e3 * of_screen, "ms", detail=detail)


def false_positives(name):
    rng, rates = np.random.default_rng(0), {}
    untied = ("normal", "Cauchy", "lognormal")
    for kind in untied if name == "hoeffding" else (*untied, "binary", "rare binary", "95% zeros"):
        for n in (30, 200):
            tables = NULLS[kind](rng, (2, 2, n, 250))
            p = np.ravel([cv.matrix(*pair, measure=name, pvalues=True).pvalues for pair in tables])
            rates[f"{kind}, n = {n}"] = (p[:, None] <= LEVELS).mean(axis=0) / LEVELS
    worst = max(rates, key=lambda setting: rates[setting].max())
    by_level = zip(np.max(list(rates.values()), axis=0), LEVELS, strict=True)
    detail = f"worst for {worst}; " + ", ".join(f"{r:.2f} at {level:g}" for r, level in by_level)
    return Figure(f"`{name}`, false positives over nominal", rates[worst].max(), detail=detail)


def run():
    yield from (kendall(), mic(), hsic(1), hsic(4))
    yield from mutual_information()
    yield from map(cost, cv.measures.CATALOGUE)
    yield from map(false_positives, ANALYTIC)
