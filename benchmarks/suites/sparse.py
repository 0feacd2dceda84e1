"""A default screen, with p-values, of a 20,000 x 50,000 CSR matrix. Memory is the peak resident
size of a whole process, which also makes the matrix."""

import numpy as np
from scipy import sparse

import covaria as cv
from benchmarks.harness import Figure, duration, peak_megabytes, race


def table(n, entries_per_column, p=50_000):
    rng = np.random.default_rng(0)
    entries = entries_per_column * p
    rows, starts = (
        rng.integers(0, n, entries, np.int32),
        np.arange(0, entries + 1, entries_per_column),
    )
    matrix = sparse.csc_array((rng.lognormal(size=entries), rows, starts.astype(np.int32)), (n, p))
    matrix.sum_duplicates()
    return matrix.tocsr(), rng.normal(size=n)


def run():
    code = "from benchmarks.suites.sparse import *; cv.screen(*table(20_000, 200))"
    yield Figure("memory at 1% density", peak_megabytes(code), "MB", at_most=1000)
    tables = table(20_000, 200), table(20_000, 50), table(200_000, 200)
    (usual, thin, long), _ = race(*(lambda xy=xy: cv.screen(*xy) for xy in tables), rounds=3)
    yield Figure("time at 1% density", usual, "s")
    yield Figure("time with a quarter of the entries", thin / usual, detail=duration(thin))
    yield Figure(
        "time with the same entries in ten times the rows", long / usual, detail=duration(long)
    )
