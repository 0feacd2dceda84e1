"""Measures made of comparisons and sums over all pairs of rows."""

from itertools import pairwise, permutations

import numpy as np


def standardised(x):
    centred = x - x.mean(axis=0)
    return centred / centred.std(axis=0)


def midranks(x):
    return (x[:, None] > x).sum(axis=1) + ((x[:, None] == x).sum(axis=1) + 1) / 2


def pearson(x, y):
    return (standardised(x) * standardised(y)).mean()


def spearman(x, y):
    return pearson(midranks(x), midranks(y))


def kendall(x, y):
    a, b = np.sign(x[:, None] - x), np.sign(y[:, None] - y)
    return (a * b).sum() / np.sqrt((a * a).sum() * (b * b).sum())


def hoeffding(x, y):
    n, r, s = len(x), midranks(x), midranks(y)
    lower = (1 + np.sign(x[:, None] - x)) * (1 + np.sign(y[:, None] - y)) / 4
    q = 1 + lower.sum(axis=1) - lower.diagonal()
    d1 = ((q - 1) * (q - 2)).sum()
    d2 = ((r - 1) * (r - 2) * (s - 1) * (s - 2)).sum()
    d3 = ((r - 2) * (s - 2) * (q - 1)).sum()
    total = (n - 2) * (n - 3) * d1 + d2 - 2 * (n - 2) * d3
    return 30 * total / (n * (n - 1) * (n - 2) * (n - 3) * (n - 4))


def hoeffding_u_statistic(x, y):
    """Hoeffding's own definition, for untied data: a mean over all ordered sets of five rows."""
    i, j, k, p, q = np.array(list(permutations(range(len(x)), 5))).T

    def kernel(v):
        return (1.0 * (v[j] <= v[i]) - (v[k] <= v[i])) * (1.0 * (v[p] <= v[i]) - (v[q] <= v[i]))

    return 30 * (kernel(x) * kernel(y)).mean() / 4


def sirs(x, y):
    return np.mean([(standardised(x) * (y < level)).mean() ** 2 for level in y])


def xi(x, y):
    """The expected value when ties in x are put in a random order."""
    n, r, at_least = len(x), (y[:, None] >= y).sum(axis=1), (y[:, None] <= y).sum(axis=1)
    runs = [r[x == level] for level in np.unique(x)]
    # Each ordered pair in a run of m is adjacent with chance 1 / m.
    gaps = sum(np.abs(run[:, None] - run).sum() / len(run) for run in runs)
    gaps += sum(np.abs(run[:, None] - following).mean() for run, following in pairwise(runs))
    return 1 - n * gaps / (2 * (at_least * (n - at_least)).sum())
