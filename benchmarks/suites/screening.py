"""Classic distance correlation of normal data, without p-values, against dist-corr (Rust).
Covaria gets a row-major table; dist-corr gets contiguous columns, its best layout. Times are
medians of interleaved runs, and both sides must agree to 1e-8."""

import dist_corr
import numpy as np

import covaria as cv
from benchmarks.harness import Figure, duration, race, speedup


def close(ours, theirs):
    return np.allclose(ours[: len(theirs)], theirs, rtol=0, atol=1e-8)


def pair(n, rounds):
    x, noise = np.random.default_rng(0).normal(size=(2, n))
    y = x * x + noise
    return speedup(
        f"one pair, n = {n:,}",
        lambda: [cv.dcor(x, y)],
        lambda: [dist_corr.distance_correlation(x, y)],
        agree=close,
        at_least=15,
        rounds=rounds,
    )


def table(n, p, rounds, peer_columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    y = X[:, 0] ** 2 + rng.normal(size=n)
    columns = X[:, :peer_columns].T.copy()
    return speedup(
        f"screen, {n:,} x {p:,}",
        lambda: cv.screen(X, y, measure="dcor", pvalues=False).scores,
        lambda: [dist_corr.distance_correlation(column, y) for column in columns],
        agree=close,
        at_least=25,
        rounds=rounds,
        peer_share=peer_columns / p,
    )


def headline():
    yield pair(1_000_000, rounds=9)
    yield pair(10_000_000, rounds=3)
    yield table(20_000, 2_000, rounds=5, peer_columns=2_000)
    yield table(200, 5_000, rounds=31, peer_columns=5_000)


def run():
    yield from headline()
    rng = np.random.default_rng(0)

    X, y = rng.normal(size=(20_000, 2_000)), rng.normal(size=20_000)
    genotypes = rng.binomial(2, rng.uniform(0.05, 0.5, 2_000), X.shape).astype(np.int8)
    (continuous, discrete), _ = race(
        lambda: cv.screen(X, y, pvalues=False), lambda: cv.screen(genotypes, y, pvalues=False)
    )
    detail = f"{duration(discrete)} against {duration(continuous)}"
    label = "int8 genotypes against continuous columns, 20,000 x 2,000"
    yield Figure(label, continuous / discrete, at_least=4, detail=detail)

    a, b = rng.normal(size=(2, 200))
    (ours, theirs), _ = race(
        lambda: [cv.dcor(a, b) for _ in range(200)],
        lambda: [dist_corr.distance_correlation(a, b) for _ in range(200)],
        rounds=31,
    )
    detail = f"{duration(ours / 200)} against {duration(theirs / 200)}"
    yield Figure(
        "time of one call at n = 200, over dist-corr's", ours / theirs, at_most=2, detail=detail
    )
