"""All pairs, vectors and permutation tests, on normal data. The dist-corr loop is timed on a sample
of pairs, and credited with doing each distinct pair once. Memory is the peak resident size of a
whole process."""

import dcor
import dist_corr
import numpy as np

import covaria as cv
from benchmarks.harness import Figure, duration, peak_megabytes, race, speedup


def matrix(rng, n, p, sample, at_least):
    X = rng.normal(size=(n, p))
    columns, (left, right) = X.T.copy(), rng.integers(0, p, (2, sample))
    pairs = [(columns[i], columns[j]) for i, j in zip(left, right, strict=True)]
    return speedup(
        f"matrix, {n:,} x {p:,}, against a dist-corr loop",
        lambda: cv.matrix(X, measure="dcor").values,
        lambda: [dist_corr.distance_correlation(*pair) for pair in pairs],
        agree=lambda ours, theirs: np.allclose(ours[left, right], theirs, rtol=0, atol=1e-8),
        at_least=at_least,
        peer_share=sample / (p * (p - 1) / 2),
    )


def top_pairs(rng):
    X = rng.normal(size=(1000, 40)) @ rng.normal(size=(40, 5000)) + rng.normal(size=(1000, 5000))
    noise = rng.normal(size=(1000, 600))
    for label, at_most, *contenders in [
        (
            "top_pairs(k=1000) over np.corrcoef, 1,000 x 5,000 from 40 factors",
            15,
            lambda: cv.top_pairs(X, k=1000),
            lambda: np.corrcoef(X, rowvar=False),
        ),
        (
            "top_pairs over matrix, 1,000 x 600 of noise, where no pair can be ruled out",
            1.2,
            lambda: cv.top_pairs(noise, pvalues=False),
            lambda: cv.matrix(noise),
        ),
    ]:
        (ours, other), _ = race(*contenders, rounds=3)
        detail = f"{duration(ours)} against {duration(other)}"
        yield Figure(label, ours / other, at_most=at_most, detail=detail)


def run():
    rng = np.random.default_rng(0)
    yield from top_pairs(rng)
    yield matrix(rng, 23, 4381, 100_000, 50)
    yield matrix(rng, 200, 2000, 20_000, 50)
    yield matrix(rng, 5000, 200, 600, 30)

    u, v = rng.normal(size=(2, 5000, 8))
    yield speedup(
        "vectors, n = 5,000, 8 + 8 dimensions, against dcor",
        lambda: cv.dcor(u, v),
        lambda: dcor.distance_correlation(u, v),
        agree=np.isclose,
        at_least=50,
    )

    x, y = rng.normal(size=(2, 1000))
    yield speedup(
        "999 permutations, n = 1,000, against dcor",
        lambda: cv.independence_test(x, y, method="permutation", n_resamples=999).pvalue,
        lambda: dcor.independence.distance_covariance_test(x, y, num_resamples=999).pvalue,
        agree=lambda ours, theirs: abs(ours - theirs) < 0.1,
        at_least=200,
    )

    start = "import numpy, covaria; normal = numpy.random.default_rng(0).normal\n"
    for label, code in [
        ("top_pairs, 100 x 20,000", "covaria.top_pairs(normal(size=(100, 20_000)))"),
        ("vectors, n = 50,000", "covaria.dcor(*normal(size=(2, 50_000, 8)))"),
    ]:
        yield Figure(f"memory of {label}", peak_megabytes(start + code), "MB", at_most=1000)
