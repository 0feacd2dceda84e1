"""How `dcor` behaves on awkward and on long input. The awkward pairs are the hard cases of the
tests, and sorted, reversed, tied and clustered data. Memory is the peak that `tracemalloc` sees
beyond the input."""

import tracemalloc
from functools import partial

import numpy as np
from oracles.hard_cases import hard_cases

import covaria as cv
from benchmarks.harness import Figure, duration, race


def awkward_pairs(n):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, n))
    clusters = 1e9 * rng.integers(0, 2, (2, n))
    return hard_cases(n) | {
        "sorted": (np.sort(x), np.sort(y)),
        "reversed": (np.sort(x)[::-1].copy(), np.sort(y)),
        "20 levels": tuple(rng.integers(0, 20, (2, n)).astype(float)),
        "two tight clusters": (clusters[0] + x, clusters[1] + y),
    }


def peak_bytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def run():
    rng = np.random.default_rng(1)
    for n in (1_000, 200_000, 1_000_000):
        normal = rng.normal(size=(2, n))
        ratios = {}
        for name, pair in awkward_pairs(n).items():
            for corrected in (False, True):
                calls = [partial(cv.dcor, *xy, bias_corrected=corrected) for xy in (pair, normal)]
                (awkward, usual), _ = race(*calls, rounds=5 if n > 1000 else 51)
                ratios[name] = max(ratios.get(name, 0), awkward / usual)
        worst = max(ratios, key=ratios.get)
        label = f"slowest awkward pair over normal data, n = {n:,}"
        yield Figure(label, ratios[worst], at_most=3, detail=worst)

    long = rng.normal(size=(2, 10_000_000))
    (ten, one), _ = race(lambda: cv.dcor(*long), lambda: cv.dcor(*long[:, :1_000_000]), rounds=7)
    detail = f"{duration(ten)} against {duration(one)}"
    yield Figure("time at n = 10,000,000 over n = 1,000,000", ten / one, at_most=15, detail=detail)
    per_point = peak_bytes(lambda: cv.dcor(*long)) / 1e7
    yield Figure("memory at n = 10,000,000", per_point, "bytes a point", at_most=80)

    X = rng.normal(size=(20_000, 2_000))
    share = peak_bytes(lambda: cv.screen(X, X[:, 0])) / X.nbytes
    yield Figure("memory of a 20,000 x 2,000 screen", 100 * share, "% of the table")
