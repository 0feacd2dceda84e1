"""Made-up tables in which the order of the rows is harmless, and so must cost no finding."""

from itertools import product

import numpy as np


def sorted_by_target(rng, n):
    X = rng.normal(size=(n, 3))
    y = X.sum(axis=1) + rng.uniform(0.1, 2) * rng.normal(size=n)
    y = [y, np.exp(y / 2), y.round()][rng.integers(3)]
    return np.c_[X, X[:, :2].sum(axis=1), y][np.argsort(y)]


def curves_of_a_sorted_input(rng, n):
    x = [np.linspace(-1, 1, n), np.sort(rng.uniform(-1, 1, n)), np.sort(rng.normal(size=n)) / 2]
    x, noise = x[rng.integers(3)], rng.choice([0, 0.01, 0.1, 0.3], 3) * rng.normal(size=(n, 3))
    waves = np.sin(rng.uniform(2, 6) * x), np.sin(rng.uniform(6, 20) * x) + rng.uniform(0, 3) * x
    return np.c_[x, np.c_[x**2, *waves] + noise]


def standard_order(rng, n):
    design = np.array(list(product(*map(range, rng.integers(2, 7, 3)))), float)
    design = design.repeat(max(1, n // len(design) // 2), axis=0)
    return np.c_[design, design.sum(axis=1) + rng.uniform(0.1, 2) * rng.normal(size=len(design))]


def grid(rng, n):
    a, b = np.array(list(product(np.linspace(-1, 1, int(n**0.5)), repeat=2))).T
    noise = rng.choice([0, 0.01, 0.3]) * rng.normal(size=(2, len(a)))
    return np.c_[a, b, np.sin(3 * a) * np.sin(3 * b) + noise[0], a + b**2 + noise[1]]


def a_few_classes(rng, n):
    classes = np.sort(rng.integers(rng.integers(2, 8), size=n))
    means = rng.uniform(1, 3) * rng.normal(size=(8, 4))
    return np.c_[classes, means[classes] + rng.normal(size=(n, 4))]


SORTED = {
    sorted_by_target: 0.6,
    standard_order: 0.6,
    a_few_classes: 2,
    grid: 0.2,
    curves_of_a_sorted_input: 0.3,
}
"""These weights are for the fit. Smooth curves count for little, as series can look just so."""


def subjects_in_blocks(rng, n):
    """Nothing here is related, and no table says so: every finding must be doubtful."""
    count = rng.choice([one for one in (8, 12, 20, 40, 100) if 3 * one <= n])
    who, shares = np.sort(rng.integers(count, size=n)), np.r_[1, rng.uniform(0.1, 0.9, 6)]
    X = rng.normal(size=(count, 7))[who] * shares**0.5
    X += rng.normal(size=(n, 7)) * (1 - shares) ** 0.5
    return np.c_[who >= count // 2, rng.permutation(count)[who] % 2, X]
