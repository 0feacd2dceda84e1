"""Classic distance correlation of normal data, without p-values, against dist-corr (Rust).
Covaria gets a row-major table; dist-corr gets contiguous columns, its best layout. Times are
medians of interleaved runs, and both sides must agree to 1e-8."""

from functools import partial

import dist_corr
import numpy as np

import covaria as cv
from benchmarks.harness import Figure, cost, duration, race, speedup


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
        at_least=16,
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
        at_least=20,
        rounds=rounds,
        peer_share=peer_columns / p,
    )


def headline():
    yield pair(1_000_000, rounds=9)
    yield pair(10_000_000, rounds=3)
    yield table(20_000, 2_000, rounds=5, peer_columns=2_000)
    yield table(200, 5_000, rounds=31, peer_columns=5_000)


def with_pvalues(rng):
    for n, p, rounds in (20_000, 2_000, 3), (200, 5_000, 51):
        screen = partial(cv.screen, rng.normal(size=(n, p)), rng.normal(size=n), measure="dcor")
        label = f"time with p-values over without, {n:,} x {p:,}"
        yield cost(label, screen, partial(screen, pvalues=False), 1.3, rounds)


def with_gaps(rng):
    genotypes = rng.binomial(2, rng.uniform(0.05, 0.5, 2_000), (10_000, 2_000)).astype(float)
    for label, X, rounds in [
        ("20,000 x 1,000", rng.normal(size=(20_000, 1_000)), 3),
        ("200 x 5,000", rng.normal(size=(200, 5_000)), 31),
        ("genotypes, 10,000 x 2,000", genotypes, 7),
    ]:
        y, gappy = rng.normal(size=len(X)), np.where(rng.random(X.shape) < 0.01, np.nan, X)
        screens = (partial(cv.screen, table, y) for table in (gappy, X))
        yield cost(f"default screen with 1% missing over none, {label}", *screens, 1.5, rounds)


def run():
    yield from headline()
    rng = np.random.default_rng(0)
    yield from with_pvalues(rng)
    yield from with_gaps(rng)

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
