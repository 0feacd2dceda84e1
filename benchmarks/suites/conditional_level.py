"""False positives and power of the test given covariates, on the models of
`tests/oracles/null_models.py`. Rates are in times nominal. The constants of `inference/` were set
on its `NULLS` at n = 100 and 500; its `HELD_OUT_NULLS` took no part. This takes some minutes."""

import numpy as np
from oracles.null_models import ALTERNATIVES, HELD_OUT_NULLS, NULLS
from oracles.product_test import least_squares_pvalues

import covaria as cv
from benchmarks.harness import Figure, false_positives

SIZES = {100: (100, 1000), 500: (50, 1000), 2000: (20, 1500), 20_000: (4, 1000)}
"""For each n: the draws, and the columns of each."""
LIMITS = {0.05: 1.3, 0.001: 2, 0.0001: 2}


def pvalues(X, y, z):
    return cv.screen(X, y, given=z).pvalues if y.std() else np.empty(0)


def against_a_line(rng, n, at_most):
    """With three covariates, and a slope at which least squares has 60% power."""
    ours, theirs = [], []
    for _ in range(40):
        z, noise = rng.normal(size=(n, 3)), rng.normal(size=n)
        y = z.sum(axis=1) + noise
        X = z[:, :1] + rng.normal(size=(n, 250)) + noise[:, None] * 2.25 / (n - 5) ** 0.5
        theirs.append(least_squares_pvalues(X, y, z) <= 0.05)
        ours.append(pvalues(X, y, z) <= 0.05)
    ours, theirs = np.mean(ours), np.mean(theirs)
    label, detail = (
        f"power lost to least squares on a line, n = {n}",
        f"{ours:.1%} against {theirs:.1%}",
    )
    return Figure(label, 100 * (theirs - ours), "points", at_most=at_most, detail=detail)


def run():
    rng = np.random.default_rng(0)
    yield against_a_line(rng, 100, 18)
    yield against_a_line(rng, 500, 12)
    for name, model in ALTERNATIVES.items():
        power = np.mean([pvalues(*model(rng, 2000, 1))[0] <= 0.05 for _ in range(100)])
        yield Figure(f"power on {name}, n = 2,000", power, "", at_least=0.9)
    for n, (draws, width) in SIZES.items():
        for name, model in (NULLS | HELD_OUT_NULLS).items():
            found = [pvalues(*model(rng, n, width)) for _ in range(draws)]
            yield false_positives(
                f"{name}, n = {n:,}", found, {0.05: 2} if name == "N4" else LIMITS
            )
