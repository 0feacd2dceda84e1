"""Time at 100,000 rows over time at 10,000, on normal inputs. Memory is the peak that
`tracemalloc` sees at 100,000 rows, on one thread."""

from functools import partial
from itertools import product

import numpy as np
from oracles.regressions import random_mixing, sources

from benchmarks.harness import Figure, duration, race
from benchmarks.suites.robustness import peak_bytes
from covaria.tasks.modelling.ica import ica
from covaria.tasks.modelling.noise import residual_variance

LONG, SHORT = 100_000, 10_000


def growth(label, function, *arrays):
    long, short = (partial(function, *(array[:n] for array in arrays)) for n in (LONG, SHORT))
    (slow, quick), _ = race(long, short, rounds=3)
    per_row = peak_bytes(partial(long, n_jobs=1)) / LONG
    detail = f"{duration(slow)} against {duration(quick)}; {per_row:,.0f} bytes a row"
    return Figure(label, slow / quick, at_most=30, detail=detail)


def run():
    rng = np.random.default_rng(0)
    for method, dimension in product(("auto", "delta", "gamma", "muller"), (1, 2, 3)):
        X = rng.normal(size=(LONG, dimension))
        y = np.sin(X.sum(axis=1)) + rng.normal(0, 0.3, LONG)
        yield growth(f"{method}, {dimension}-D", partial(residual_variance, method=method), X, y)
    truth = np.hstack([sources(rng, density, LONG, 1) for density in "bcej"])
    yield growth("ica, 4 sources", ica, truth @ random_mixing(rng, 4).T)
