"""Every way in which a few carriers can fall among the levels of a target, and its exact chance."""

from itertools import combinations_with_replacement

import numpy as np
from scipy import stats

TARGETS = {
    "half cases": lambda n: np.arange(n) % 2,
    "a tenth cases": lambda n: (np.arange(n) < n // 10) * 1,
    "3 grades": lambda n: np.arange(n) % 3,
    "a genotype": lambda n: np.digitize(np.arange(n) / n, [0.64, 0.96]),
    "3 classes": lambda n: (np.arange(n) % 3).astype(str),
}


def placements(y, carriers):
    """Genotype columns in which one carrier has a 2 and the others a 1, and their chances."""
    levels = [np.flatnonzero(y == level) for level in np.unique(y)]
    columns, chances = [], []
    for own, rows in enumerate(levels):
        free = [other[1:] if other is rows else other for other in levels]
        sizes = [len(other) for other in free]
        for drawn in combinations_with_replacement(range(len(levels)), carriers - 1):
            counts = np.bincount(drawn, minlength=len(levels))
            if (counts <= sizes).all():
                column = np.zeros(len(y))
                column[levels[own][0]] = 2
                column[np.concatenate([r[:c] for r, c in zip(free, counts, strict=True)])] = 1
                columns.append(column)
                among = stats.multivariate_hypergeom.pmf(counts, sizes, carriers - 1)
                chances.append(len(rows) / len(y) * among)
    return np.transpose(columns), np.array(chances)


def worst_rate(pvalues, chances):
    """The real false-positive rate over the nominal one, at the worst level from 0.0001 to 0.05."""
    levels = [1e-4, *pvalues[(pvalues > 1e-4) & (pvalues <= 0.05)]]
    return max(chances[pvalues <= level * (1 + 1e-9)].sum() / level for level in levels)
