"""The share of a target's variance that one column accounts for, beyond chance.

This is Reyhani and Lendasse's predictability: 1 less the residual variance over the variance. The
residuals are those of each level's mean, or of a straight line in each slice of a number.
"""

import numpy as np

from covaria.basics import FloatArray, IntArray, RowArray
from covaria.data.scaling import unit_rows
from covaria.data.sparse import SparseVariables
from covaria.data.variables import Kind, Variables
from covaria.inference.features import RankScores, gaps_of
from covaria.kernels.cpu.rank_scores import put_in_order
from covaria.kernels.cpu.slicing import fit_slices

Outputs = tuple[FloatArray, RowArray]
"""(coordinates, rows) values, and for classes the output to which each row's value belongs."""
Sorted = tuple[FloatArray, RowArray, IntArray]
"""Each column's rising values, their rows, and how many are no gaps."""


def outputs_of(y: Variables) -> Outputs:
    """With three classes or more, each is an output. A vector's coordinates weigh the same."""
    if y.kind is Kind.CATEGORY and len(np.unique(y.values)) > 2:
        return np.ones((1, y.n)), y.values[0].astype(np.uint32)
    values = np.ascontiguousarray(y.values[0].reshape(y.n, -1).T)
    return unit_rows(values).copy(), np.zeros(0, np.uint32)


def in_order(x: Variables, which: IntArray, order: RowArray | None) -> Sorted:
    """Sort some of x. If it is complete, its `order` saves the work."""
    if order is not None and not isinstance(x, SparseVariables):
        # RankScores would copy the columns first, which adds 2% to a wide screen.
        rising, rows = np.empty((len(which), x.n)), order[which]
        put_in_order(x.values, which, rows, rising)
        return rising, rows, np.full(len(which), x.n)
    x = x.select(which)
    if not isinstance(x, SparseVariables):
        ranks = RankScores(x.values, gaps_of(x))
        return ranks.rising, ranks.order, ranks.counts
    ranks = RankScores(x.values)
    return ranks.rising, np.take_along_axis(x.rows, ranks.order, 1), ranks.counts


def explained_shares(x: Sorted, kind: Kind, y: Outputs) -> FloatArray:
    """Columns that are shorter than y are sparse, and their zeros make one more slice."""
    (coordinates, outputs), k = y, len(x[0])
    n, width = coordinates.shape[1], int(outputs.max(initial=0)) + 1
    size = 1 if kind is Kind.CATEGORY else int(1.5 * np.sqrt(n)) + 1
    is_sparse, left, whole = x[0].shape[1] < n, np.zeros(k), np.zeros(k)
    for values in coordinates:
        sums, found = np.zeros((k, width)), np.empty((4, k))
        fit_slices(*x, size, is_sparse, values, outputs, sums, found)
        rows, squares, fitted, spent = found
        if is_sparse:
            totals = np.bincount(outputs, values) if len(outputs) else values.sum(keepdims=True)
            fitted = fitted + np.square(totals - sums).sum(axis=1) / (n - rows)
            rows[:], squares[:], sums[:], spent = n, values @ values, totals, spent + 1
        left += np.where(rows > spent, (squares - fitted) / np.maximum(rows - spent, 1), np.inf)
        whole += (squares - np.square(sums).sum(axis=1) / rows) / np.maximum(rows - 1, 1)
    return np.where(whole > 1e-12 / n, 1 - left / whole.clip(1e-300), 0.0).clip(0, 1)
