"""What the default's care costs: each time over that of a plain screen of the same table, with
p-values, in interleaved runs."""

from unittest.mock import patch

import numpy as np
from oracles.series_models import autoregressive
from scipy import sparse

import covaria as cv
from benchmarks.harness import cost


def bare(X, y):
    with patch("covaria.tasks.scoring.describe", lambda *_: None):
        return cv.screen(X, y, measure="dcor_bc")


def on_noise(rng, n, p, rounds):
    X, y, shape = rng.normal(size=(n, p)), rng.normal(size=n), f"{n:,} x {p:,}"
    yield cost(
        f"the guard and the directions, {shape}",
        lambda: cv.screen(X, y),
        lambda: bare(X, y),
        1.1,
        rounds,
    )
    yield cost(
        f"looking for series and copies, {shape}",
        lambda: cv.screen(X, y),
        lambda: cv.screen(X, y, serial=False),
        1.05,
        rounds,
    )


def on_series(rng, n, p, rounds):
    X = autoregressive(0.9)(rng, n, p + 1)
    return cost(
        f"AR(0.9) series, {n:,} x {p:,}",
        lambda: cv.screen(X, 0),
        lambda: cv.screen(X, 0, serial=False),
        4,
        rounds,
    )


def run():
    rng = np.random.default_rng(0)
    yield from on_noise(rng, 5000, 2000, rounds=15)
    yield from on_noise(rng, 200, 5000, rounds=51)
    yield on_series(rng, 3000, 1000, rounds=9)
    yield on_series(rng, 300, 2000, rounds=21)

    z = rng.normal(size=(5000, 5))
    X, y = (
        rng.normal(size=(5000, 4000)) + z @ rng.normal(size=(5, 4000)) / 3,
        z[:, 0] + rng.normal(size=5000),
    )
    yield cost(
        "given five covariates, 5,000 x 4,000",
        lambda: cv.screen(X, y, given=z),
        lambda: cv.screen(X, y),
        4,
    )

    S = sparse.random_array((2000, 50_000), density=0.02, rng=0, format="csc")
    y = rng.normal(size=2000)
    for name, options in [
        ("categorical", {"categorical": [0]}),
        ("groups", {"groups": {"pair": [0, 1]}}),
    ]:
        yield cost(
            f"{name}= on a sparse 2,000 x 50,000, without p-values",
            lambda options=options: cv.screen(S, y, pvalues=False, **options),
            lambda: cv.screen(S, y, pvalues=False),
            1.5,
        )
