"""Mutual information from a full matrix of distances."""

from collections import Counter

import numpy as np
from scipy.special import digamma

from oracles.matrix_measures import as_points, is_category
from oracles.rank_measures import standardised


def _apart(points):
    return np.abs(points[:, None] - points).max(axis=2)


def _with_ties_broken(x, y, seed):
    """Rows go in the order that lists the smaller ranks first, and then take the seeded noise."""

    def ranks(v):
        rows = [tuple(row) for row in as_points(v)]
        return [sum(other < row for other in rows) for row in rows]

    a, b = ranks(x), ranks(y)
    if sorted(zip(b, a, strict=True)) < sorted(zip(a, b, strict=True)):
        return _with_ties_broken(y, x, seed)
    order, width = np.lexsort([b, a]), max(as_points(x).shape[1], as_points(y).shape[1])
    noise = 1e-10 * np.random.default_rng(seed).normal(size=(2, width, len(x)))
    return [
        v if is_category(v) else standardised(as_points(v)) + series[: as_points(v).shape[1]].T
        for v, series in zip((x[order], y[order]), noise, strict=True)
    ]


def _ksg(x, y, k):
    k = min(k, len(x) - 1)
    radius = np.sort(np.maximum(_apart(x), _apart(y)), axis=1)[:, k, None]
    near_x, near_y = ((_apart(v) < radius).sum(axis=1) for v in (x, y))
    return digamma(k) + digamma(len(x)) - (digamma(near_x) + digamma(near_y)).mean()


def _ross(levels, points, k):
    kept = (levels[:, None] == levels).sum(axis=1) > 1
    levels, apart, terms = levels[kept], _apart(points[kept]), []
    for level, row in zip(levels, apart, strict=True):
        same = np.sort(row[levels == level])
        neighbours = min(k, len(same) - 1)
        nearer = (row < same[neighbours]).sum()
        terms.append(digamma(neighbours) - digamma(len(same)) - digamma(nearer))
    return digamma(len(terms)) + np.mean(terms) if terms else 0.0


def _from_table(x, y):
    def entropy(cells):
        shares = np.array(list(Counter(cells).values())) / len(x)
        return -shares @ np.log(shares)

    return entropy(x) + entropy(y) - entropy(zip(x, y, strict=True))


def mi(x, y, k=3, seed=0):
    if is_category(x) and is_category(y):
        return _from_table(x, y)
    a, b = sorted(_with_ties_broken(x, y, seed), key=is_category)
    return max(0.0, _ross(b, a, k) if is_category(b) else _ksg(a, b, k))
