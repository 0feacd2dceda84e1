"""The share of a target's variance that one column accounts for, beyond chance.

This is Reyhani and Lendasse's predictability: 1 less the residual variance over the variance. The
residuals are those of each level's mean, or of a straight line in each slice of a number.
"""

import numpy as np

from covaria.basics import FloatArray, IntArray, RowArray
from covaria.data.classes import ClassFlags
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
    if order is None:
        ranks = RankScores((some := x.select(which)).values, gaps_of(some))
        rising, order, counts = ranks.rising, ranks.order, ranks.counts
    else:  # RankScores would copy the columns first, which adds 2% to a wide screen
        order, counts = order[which], np.full(len(which), order.shape[1])
        put_in_order(x.values, which, order, rising := np.empty(order.shape))
    if isinstance(x, SparseVariables):
        order = x.rows_at(order, which)
    return rising, order, counts


def explained_shares(x: Sorted, kind: Kind, y: Outputs) -> FloatArray:
    """Give each column's share of all the outputs together."""
    left = whole = np.zeros(len(x[0]))
    for values in y[0]:
        rows, squares, spent, sums, fitted = _fitted(x, kind, values, y[1])
        left = left + _variance(squares - fitted.sum(axis=1), rows - spent)
        whole = whole + _variance(squares - np.square(sums).sum(axis=1) / rows, rows - 1)
    return _shares(left, whole, y[0].shape[1])


def class_shares(x: Sorted, kind: Kind, flags: ClassFlags) -> FloatArray:
    """Give each column's share of each flag. A flag is its own square."""
    rows, _, spent, sums, fitted = _fitted(x, kind, np.ones(flags.n), flags.codes)
    rows, spent = rows[:, None], spent[:, None]
    left, whole = _variance(sums - fitted, rows - spent), _variance(sums - sums**2 / rows, rows - 1)
    return _shares(left, whole, flags.n)[:, : len(flags)]


def _fitted(x: Sorted, kind: Kind, values: FloatArray, outputs: RowArray) -> list[FloatArray]:
    """Columns that are shorter than y are sparse, and their zeros make one more slice."""
    (k, width), n = x[0].shape, len(values)
    size = 1 if kind is Kind.CATEGORY else int(1.5 * np.sqrt(n)) + 1
    by_output, found = np.zeros((2, k, int(outputs.max(initial=0)) + 1)), np.empty((3, k))
    fit_slices(*x, size, width < n, values, outputs, by_output, found)
    (rows, squares, spent), (sums, fitted) = found, by_output
    if width < n:
        totals = np.bincount(outputs, values) if len(outputs) else values.sum(keepdims=True)
        fitted += np.square(totals - sums) / (n - rows[:, None])
        rows[:], squares[:], sums[:], spent = n, values @ values, totals, spent + 1
    return [rows, squares, spent, sums, fitted]


def _variance(squares: FloatArray, freedom: FloatArray) -> FloatArray:
    return np.where(freedom > 0, squares / np.maximum(freedom, 1), np.nan)


def _shares(left: FloatArray, whole: FloatArray, n: int) -> FloatArray:
    return np.fmax(1 - left / np.where(whole > 1e-12 / n, whole, np.nan), 0).clip(max=1)
