"""Functions of rank, written back to their rows."""

from typing import Any

from numba import uint64
from numpy.typing import NDArray

from covaria.basics import FloatArray, IntArray, RowArray
from covaria.kernels.cpu.compiler import inlined, kernel


@kernel
def put_in_order(
    columns: NDArray[Any], which: IntArray, order: RowArray, out: NDArray[Any]
) -> None:
    for at in range(len(which)):
        for place in range(order.shape[1]):
            out[at, place] = columns[uint64(which[at]), order[at, place]]


@inlined
def _count_ties(values: FloatArray, count: int) -> int:
    ties = 0
    for place in range(1, count):
        ties += values[uint64(place)] == values[uint64(place - 1)]
    return ties


@kernel
def longest_ties(rising: FloatArray, counts: IntArray, out: IntArray) -> None:
    """The longest run of equal values among the first `counts` of each sorted column."""
    for column in range(len(rising)):
        values = rising[column]
        ties = _count_ties(values, counts[column])
        run = longest = 1
        for place in range(1, counts[column] if ties else 0):
            run = run + 1 if values[uint64(place)] == values[uint64(place - 1)] else 1
            longest = max(longest, run)
        out[column] = longest


@inlined
def _integral(running: FloatArray, at: float) -> float:
    cell = min(int(at), len(running) - 2)
    return running[cell] + (at - cell) * (running[cell + 1] - running[cell])


@kernel
def write_scores(
    rising: FloatArray,
    order: RowArray,
    counts: IntArray,
    ties: IntArray,
    which: IntArray,
    hidden: int,
    running: FloatArray,
    out: FloatArray,
) -> None:
    """To `out[i, f]`, the mean of function f over the ranks that each value of a column spans.

    `running[f]` holds the function's running sums over equal steps of rank. Rows beyond a column's
    count are missing, and get 0. A sparse column has `hidden` more zeros than it shows.
    """
    steps = running.shape[1] - 1
    for index in range(len(which)):
        column = which[index]
        values, rows, count = rising[column], order[column], counts[column]
        for function in range(len(running)):
            sums, scores = running[function], out[index, function]
            if count == steps and ties[column] == 1 and not hidden:
                for place in range(count):
                    scores[rows[place]] = sums[uint64(place + 1)] - sums[uint64(place)]
            else:
                start, passed, width, before = 0, 0, steps / max(count + hidden, 1), 0.0
                while start < count:
                    stop = start + 1
                    while stop < count and values[stop] == values[start]:
                        stop += 1
                    end = stop + hidden * (values[start] >= 0)
                    after = _integral(sums, end * width)
                    mean = (after - before) / ((end - passed) * width)
                    for place in range(start, stop):
                        scores[rows[place]] = mean
                    start, passed, before = stop, end, after
            for place in range(count, len(rows)):
                scores[rows[place]] = 0.0
