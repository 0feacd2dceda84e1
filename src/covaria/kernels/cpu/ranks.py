"""Single passes over sorted columns."""

import numpy as np
from numba import uint64

from covaria.basics import FloatArray, IntArray, RowArray
from covaria.kernels.cpu.compiler import kernel


@kernel
def find_runs(values: FloatArray, below: RowArray, at_most: RowArray, tied: IntArray) -> None:
    """Where each value's run of ties begins and ends, and each column's number of tied pairs."""
    n = values.shape[1]
    for column in range(len(values)):
        rising, starts, stops = values[column], below[column], at_most[column]
        starts[0], stops[n - 1] = 0, n
        start, stop, pairs = 0, n, 0
        for place in range(1, n):
            start = place if rising[uint64(place)] != rising[uint64(place - 1)] else start
            starts[uint64(place)] = start
            pairs += place - start
        for place in range(n - 1, 0, -1):
            stop = place if starts[uint64(place)] == place else stop
            stops[uint64(place - 1)] = stop
        tied[column] = pairs


@kernel
def scatter(order: RowArray, in_sorted_order: RowArray, by_row: RowArray) -> None:
    for column in range(len(order)):
        for place in range(order.shape[1]):
            by_row[column, order[column, place]] = in_sorted_order[column, place]


@kernel
def squared_running_sums(
    x: FloatArray,
    y_order: RowArray,
    y_below: RowArray,
    left: IntArray,
    right: IntArray,
    out: FloatArray,
) -> None:
    """For each pair, the sum over j of (the sum of x_i over y_i < y_j) squared."""
    for pair in range(len(left)):
        values, rows, starts = x[left[pair]], y_order[right[pair]], y_below[right[pair]]
        running = before_run = total = 0.0
        for place in range(len(rows)):
            before_run = running if starts[place] == place else before_run
            total += before_run * before_run
            running += values[rows[place]]
        out[pair] = total


@kernel
def nth_gap(rising: FloatArray, rank: int) -> float:
    """The `rank`-th smallest difference between two values of a sorted column, counting from 0.

    The differences form a matrix with sorted rows and columns. Each round counts those under a
    pivot in one pass, and narrows every row's range of candidates: O(log n) rounds are expected.
    """
    n = len(rising)
    first, last, cuts = np.empty(n, np.int64), np.empty(n, np.int64), np.empty((2, n), np.int64)
    for row in range(n):
        first[row], last[row] = row + 1, n
    candidates, share = n * (n - 1) // 2, 0.5
    while True:
        share = (share + 0.6180339887498949) % 1.0
        row, skip = 0, min(int(share * candidates), candidates - 1)
        while skip >= last[row] - first[row]:
            skip -= last[row] - first[row]
            row += 1
        pivot = rising[first[row] + skip] - rising[row]
        smaller = at_most = cut = 0
        for row in range(n):
            cut = max(cut, first[row])
            while cut < last[row] and rising[cut] - rising[row] < pivot:
                cut += 1
            cuts[0, row] = cut
            smaller += cut - row - 1
        cut = 0
        for row in range(n):
            cut = max(cut, cuts[0, row])
            while cut < last[row] and rising[cut] - rising[row] <= pivot:
                cut += 1
            cuts[1, row] = cut
            at_most += cut - row - 1
        if smaller <= rank < at_most:
            return pivot
        candidates = 0
        for row in range(n):
            if rank < smaller:
                last[row] = cuts[0, row]
            else:
                first[row] = cuts[1, row]
            candidates += last[row] - first[row]
