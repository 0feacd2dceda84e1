"""The default test of two complete scalars, from its definition, with dense n x n projections."""

import numpy as np
from scipy import stats

from covaria.inference.moments import Invariants, permutation_moments
from covaria.inference.shapes import BLOCKS
from oracles import dense

FAMILIES = [range(1), range(1, 2), range(4), range(8), range(16), range(30), range(30, 32)]


def bins_of(ranks):
    """From ranks that start at 1/2. One that lies on a bound goes towards the middle."""
    n = len(ranks)
    count = min(int(3 * n**0.5) | 1, 63, (n - 1) | 1)
    return np.floor(ranks * count / n + 1e-9 * np.sign(n / 2 - ranks)).astype(int), count


def means_within(groups, columns):
    return np.array([columns[groups == group].mean(axis=0) for group in groups])


def orthonormal(columns, least):
    """Gram and Schmidt's process. A column that adds too little becomes 0."""
    basis = np.zeros_like(columns)
    for at, column in enumerate(columns.T):
        left = column - basis @ (basis.T @ column)
        basis[:, at] = left / np.linalg.norm(left) if left @ left > least else 0
    return basis


def as_families(columns, has_ends):
    parts = [orthonormal(columns[:, :30], 0.02), has_ends * orthonormal(columns[:, 30:], 0.02)]
    return np.hstack(parts)


def untied_features(n):
    u = (np.arange(512) + 0.5) / 512
    end = stats.zscore(np.exp(-u / 0.04))
    waves = np.sqrt(2) * np.cos(np.pi * np.outer(u, np.arange(2, 31)))
    steps = np.c_[stats.norm.ppf(u).clip(-2.5, 2.5), waves, end, end[::-1]]
    by_rank = steps.repeat(n, axis=0).reshape(n, 512, 32).mean(axis=1)
    bins, count = bins_of(np.arange(n) + 0.5)
    by_rank[:, count // 2 + 1 : 30] = 0
    return as_families(means_within(bins, by_rank) / n**0.5, True)


def features(values):
    """For each family that adds to the one before: its features, and those that give its null."""
    n = len(values)
    if values.dtype.kind == "U":
        flags = values[:, None] == np.unique(values)
        return {0: [orthonormal(flags - flags.mean(axis=0), 1e-9)] * 2}
    bins, count = bins_of(stats.rankdata(values) - 0.5)
    null = untied_features(n)
    own = means_within(bins, null[stats.rankdata(values, "ordinal") - 1])
    if np.sum(np.bincount(bins) ** 2) > n * n * (1 / 16 + 1 / count):
        own = null = as_families(own, len(set(bins)) >= 5)
    added = [range(1), range(1, 2), range(2, 4), range(4, 8), range(8, 16), range(16, 30), [30, 31]]
    return {
        at: (own[:, family], null[:, family])
        for at, family in enumerate(FAMILIES)
        if null[:, added[at]].any()
    }


def _is_long(families, at):
    """One side of a block must lie within the first eight features."""
    return at > 3 or families[at][0].shape[1] > 9


def pvalue(x, y, distance_pvalue):
    xs, ys, tests = features(x), features(y), [(0.4, distance_pvalue)]
    for (a, b), weight in (BLOCKS | {(b, a): w for (a, b), w in BLOCKS.items()}).items():
        if a in xs and b in ys and not (_is_long(xs, a) and _is_long(ys, b)):
            sides = (Invariants(*dense.invariants(f @ f.T)) for _, f in (xs[a], ys[b]))
            mean, deviation, skewness, lumpy = permutation_moments(*sides, len(x))
            if skewness < 4 and lumpy < skewness / 2 and mean < 1.5:
                z = (np.square(xs[a][0].T @ ys[b][0]).sum() - mean) / deviation
                tests.append((weight, stats.pearson3.sf(z, max(skewness, 1 / 8))))
    weights, pvalues = np.transpose(tests)
    total = weights @ stats.cauchy.isf(np.minimum(pvalues, 0.9)) - 1.5 * weights[1:].sum()
    return stats.cauchy.sf(total / weights.sum())
