"""The MIC family, with a recursive search over cuts in place of the table."""

from collections import Counter
from functools import cache
from math import log, log2

import numpy as np


def _equipartition(values, bins):
    labels, target, size, closed = np.empty(len(values), int), len(values) / bins, 0, 0
    for level in np.unique(values):
        run = int((values == level).sum())
        if size and abs(size + run - target) >= abs(size - target):
            closed, size = closed + 1, 0
            target = (values >= level).sum() / (bins - closed)
        labels[values == level] = closed
        size += run
    return labels


def _clumps(u, rows, most):
    labels, clump, previous = np.empty(len(u), int), -1, set()
    for level in np.unique(u):
        spanned = set(rows[u == level])
        clump += len(spanned) > 1 or spanned != previous
        labels[u == level], previous = clump, spanned
    return _equipartition(labels, most) if clump >= most else labels


def _entropy(labels):
    return -sum(count * log(count / len(labels)) for count in Counter(labels.tolist()).values())


def _scores(u, v, cells, c):
    """By (columns of u, even rows of v)."""
    scores = {}
    for even in range(2, cells // 2 + 1):
        rows = _equipartition(v, even)
        clumps = _clumps(u, rows, max(int(c * (cells // even)), 1))
        for columns, information in _best_cuts(clumps, rows, cells // even):
            scores[columns, even] = information / log(min(columns, rows.max() + 1))
    return scores


def _best_cuts(clumps, rows, most_columns):
    count = clumps.max() + 1

    @cache
    def column(start, stop):
        return _entropy(rows[(start <= clumps) & (clumps < stop)])

    @cache
    def least(start, columns):
        if columns == 1:
            return column(start, count)
        return min(column(start, cut) + least(cut, columns - 1) for cut in range(start, count + 1))

    for columns in range(2, most_columns + 1):
        yield columns, (_entropy(rows) - least(0, columns)) / len(rows)


@cache
def _matrices(x, y, alpha, c, estimator):
    """One characteristic matrix, or for the 2016 estimator one for each direction."""
    x, y = np.array(x), np.array(y)
    cells = int(max(len(x) ** alpha if alpha <= 1 else min(alpha, len(x)), 4))
    s, t = _scores(x, y, cells, c), _scores(y, x, cells, c)
    if estimator == "approx":
        return [{(a, b): max(s[a, b], t[b, a]) for a, b in s}]
    return [
        {(a, b): one[a, b] if b > a else other[b, a] for a, b in s}
        for one, other in [(s, t), (t, s)]
    ]


def _summary(of_matrix, default="approx"):
    def oracle(x, y, alpha=0.6, c=15, estimator=default, **options):
        matrices = _matrices(tuple(x), tuple(y), alpha, c, estimator)
        return max(of_matrix(matrix, **options) for matrix in matrices)

    return oracle


def _fewest_cells(matrix, epsilon=None):
    best = max(matrix.values())
    enough = (best if epsilon is None else 1 - epsilon) * best
    return min(log2(a * b) for (a, b), score in matrix.items() if score + 1e-4 >= enough)


mic = _summary(lambda m: max(m.values()))
mic_e = _summary(lambda m: max(m.values()), "e")
tic_e = _summary(lambda m, normalised=False: sum(m.values()) / (len(m) if normalised else 1), "e")
mas = _summary(lambda m: max(abs(m[a, b] - m[b, a]) for a, b in m))
mev = _summary(lambda m: max(score for shape, score in m.items() if 2 in shape))
mcn = _summary(_fewest_cells)
