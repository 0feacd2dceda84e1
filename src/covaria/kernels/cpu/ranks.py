"""Single passes over sorted columns."""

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
    """For each pair, sum over j (the sum of x_i over y_i < y_j) squared."""
    for pair in range(len(left)):
        values, rows, starts = x[left[pair]], y_order[right[pair]], y_below[right[pair]]
        running = before_run = total = 0.0
        for place in range(len(rows)):
            before_run = running if starts[place] == place else before_run
            total += before_run * before_run
            running += values[rows[place]]
        out[pair] = total
