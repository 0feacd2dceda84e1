"""False positives and power under default settings, on the independent series of
`tests/oracles/series_models.py`. Rates are in times nominal. Walks, AR series and cycles go without
their times; the rest would pass for sorted tables, and get them."""

import numpy as np
from oracles.series_models import SERIES, TRENDS, autoregressive, walk

import covaria as cv
from benchmarks.harness import Figure, false_positives

LIMITS = {0.05: 1.5, 0.001: 3}
NEED_TIMES = [*TRENDS, "two regimes", "subjects, half between", "subjects, all between"]
AR = autoregressive(0.9)
ALTERNATIVES = {
    "a line": lambda rng, x, noise: 0.2 * x + noise,
    "a square": lambda rng, x, noise: 0.12 * x * x + noise,
    "a line under white noise": lambda rng, x, noise: 0.08 * x + rng.normal(size=noise.shape),
    "a line under both noises": lambda rng, x, noise: (
        x / 2 + noise + 2 * rng.normal(size=noise.shape)
    ),
}


def levels(rng):
    for n, draws in [(300, 2000), (3000, 500)]:
        for name, model in (SERIES | TRENDS).items():
            time, tables = (
                np.arange(n) if name in NEED_TIMES else None,
                np.hsplit(model(rng, n, 6 * draws), draws),
            )
            found = [cv.screen(table, 0, time=time).pvalues for table in tables]
            yield false_positives(f"{name}, n = {n:,}", found, LIMITS)


def subjects(rng):
    for count in (6, 20, 200):
        for varies in (True, False):
            found = []
            for _ in range(100):
                who = np.arange(count).repeat(rng.integers(2, 20, count))
                table = rng.normal(size=(count, 201))[who]
                table[:, 1 - varies :] += rng.normal(size=(len(who), 200 + varies))
                found.append(cv.screen(table, 0, clusters=who).pvalues)
            target = "varies" if varies else "is constant"
            yield false_positives(f"{count} named subjects, in which y {target}", found, LIMITS)


def power(rng):
    for name, make in ALTERNATIVES.items():
        draws = [(x := AR(rng, 300, 1), make(rng, x, AR(rng, 300, 50))) for _ in range(20)]
        ours, shifts = (
            np.mean([cv.screen(Y, x, **options).pvalues <= 0.05 for x, Y in draws])
            for options in ({}, {"serial": True, "method": "permutation"})
        )
        label, detail = (
            f"power gained on circular shifts, {name}",
            f"{ours:.0%} against {shifts:.0%}",
        )
        yield Figure(label, 100 * (ours - shifts), "points", at_least=0, detail=detail)
    tables = [walk(rng, 300, 201) for _ in range(100)]
    first = [cv.screen(X[:, 1:], X[:, 0] + X[:, 1]).top(1) == [0] for X in tables]
    yield Figure("a true driver ranks first among 200 walks", 100 * np.mean(first), "%")


def shuffled(rng):
    tables = (rng.normal(size=(200, 20)) for _ in range(1000))
    same = [
        np.array_equal(*(cv.screen(X, 0, serial=s).pvalues for s in ("auto", False)))
        for X in tables
    ]
    return Figure("shuffled tables whose p-values stay", 100 * np.mean(same), "%", at_least=98)


def run():
    rng = np.random.default_rng(0)
    yield from power(rng)
    yield shuffled(rng)
    yield from subjects(rng)
    yield from levels(rng)
