"""Regression trees on binned columns, grown level by level and boosted (Friedman, 2001)."""

import numpy as np
from numpy.typing import NDArray

from covaria.basics import BoolArray, FloatArray, IntArray
from covaria.kernels.cpu.compiler import kernel

BINS = 64
_DEPTH, _LEAST_LEAF, _RATE = 6, 8, 0.12
_PRIOR_ROWS = 4.0
"""A mean is shrunk as if so many more rows were 0."""


@kernel
def _split(sums: FloatArray, counts: FloatArray, is_label: BoolArray, sides: IntArray) -> int:
    """Find a node's best column, and write which side each bin takes. Return -1 if none helps."""
    total, count, rising = sums[0].sum(), counts[0].sum(), np.arange(BINS)
    best, chosen = total * total / (count + _PRIOR_ROWS), -1
    for column in range(len(sums) if count >= 2 * _LEAST_LEAF else 0):
        order = rising
        if is_label[column]:
            order = np.argsort(sums[column] / (counts[column] + _LEAST_LEAF), kind="mergesort")
        below, rows, cut = 0.0, 0.0, -1
        for at in range(BINS - 1):
            below, rows = below + sums[column, order[at]], rows + counts[column, order[at]]
            if counts[column, order[at]] and min(rows, count - rows) >= _LEAST_LEAF:
                gain = below**2 / (rows + _PRIOR_ROWS)
                gain += (total - below) ** 2 / (count - rows + _PRIOR_ROWS)
                if gain > best * (1 + 1e-9):
                    best, chosen, cut = gain, column, at
        for at in range(BINS if cut >= 0 else 0):
            sides[order[at]] = at > cut
    return chosen


@kernel
def add_trees(
    bins: NDArray[np.uint8], is_label: BoolArray, known: IntArray, trees: int, errors: FloatArray
) -> None:
    """Fit trees to the `errors` of the `known` rows, and take them off the errors of all rows.

    `bins` is (rows, columns).
    """
    n, width = bins.shape
    sums, counts = np.empty((2, 1 << (_DEPTH - 1), width, BINS))
    sides, columns = np.zeros((len(sums), BINS), np.int64), np.empty(len(sums), np.int64)
    for _ in range(trees):
        nodes = np.zeros(n, np.int64)
        for depth in range(_DEPTH):
            sums[: 1 << depth], counts[: 1 << depth] = 0.0, 0.0
            for row in known:
                node, error = nodes[row], errors[row]
                for column in range(width):
                    sums[node, column, bins[row, column]] += error
                    counts[node, column, bins[row, column]] += 1.0
            for node in range(1 << depth):
                columns[node] = _split(sums[node], counts[node], is_label, sides[node])
            for row in range(n):
                node, column = nodes[row], columns[nodes[row]]
                nodes[row] = 2 * node + (sides[node, bins[row, column]] if column >= 0 else 0)
        totals, sizes = np.zeros(1 << _DEPTH), np.full(1 << _DEPTH, _PRIOR_ROWS)
        for row in known:
            totals[nodes[row]] += errors[row]
            sizes[nodes[row]] += 1.0
        for row in range(n):
            errors[row] -= _RATE * totals[nodes[row]] / sizes[nodes[row]]
