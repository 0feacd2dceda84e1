"""Gross outliers: cells beyond a wide empty gap, by their distance from the median."""

import math

import numpy as np
from numba import int64, uint64

from covaria.basics import BoolArray, FloatArray, IntArray, RowArray
from covaria.kernels.cpu.compiler import inlined, kernel, subroutine

GAP = 4.0
"""The nearest outlier lies at least this many times as far out as every other cell."""
MOST_OUTLYING = 0.2
_LEAST_INNER, _TAIL = 8, 20
_UNLIKELY = 8.0
"""In a tail as heavy as the inner cells', the gap must have a chance below exp(-8)."""
_COUNT_TAIL = 0.35
"""Tied counts would seem to have no tail at all."""
_MARGIN = 0.1
_STRIDE = 0.6180339887


@inlined
def _middle(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@kernel
def find_suspects(columns: FloatArray, length: int, out: BoolArray) -> None:
    """A quick pass: whether a few cells lie beyond an empty octave of distances from the middle."""
    n, sample = columns.shape[1], np.empty(27)
    rows = np.empty(2 * len(sample), np.int64)
    for at in range(len(rows)):  # steps of the golden ratio lock onto no pattern in the rows
        rows[at] = int(n * (at * _STRIDE % 1))
    for column in range(len(columns)):
        values, count, at = columns[column], 0, 0
        while count < len(sample) and at < len(rows):
            sample[count] = values[rows[at]]
            count, at = count + (sample[count] == sample[count]), at + 1
        if count < len(sample):
            out[column] = True
            continue
        for size in (9, 3, 1):
            for at in range(size):
                sample[at] = _middle(sample[3 * at], sample[3 * at + 1], sample[3 * at + 2])
        centre, near, count, at = sample[0], np.inf, 0, 0
        while count < 6 and at < len(rows) + n:
            distance = abs(values[rows[at] if at < len(rows) else at - len(rows)] - centre)
            near = min(near, distance) if distance > 0 else near
            count, at = count + (distance > 0), at + 1
        lowest, seen = np.float64(near).view(np.int64) >> 51, uint64(1)
        infinite = 0
        for row in range(n):  # a float's leading bits count half-octaves
            infinite += abs(values[row]) == np.inf
            distance = abs(values[row] - centre)
            level = (np.float64(distance if distance > 0 else 0.0).view(np.int64) >> 51) - lowest
            seen |= uint64(1) << uint64(min(max(level, int64(0)), int64(62)))
        seen |= seen >> uint64(1)
        top, beyond = 63, 0
        if seen & (seen + uint64(1)):
            while not seen >> uint64(top) & uint64(1):
                top -= 1
            while seen >> uint64(top) & uint64(1):
                top -= 1
            edge = np.int64(lowest + top + 1 << 51).view(np.float64)
            for row in range(n):
                beyond += abs(values[row] - centre) >= edge
        out[column] = infinite > 0 or 0 < beyond <= MOST_OUTLYING * length


@subroutine
def _count_outliers(distances: FloatArray, size: int, most: int) -> int:
    """Count the falling, positive distances that lie beyond the innermost gap that is too wide.

    The gap is judged by the spacings of a Pareto tail, whose index is Hill's (1975) estimate.
    """
    for count in range(min(most, size - _LEAST_INNER, 2 * size // 5), 0, -1):
        if distances[count - 1] >= GAP * distances[count]:
            tail, index = min(_TAIL, (size - count) // 2), 0.0
            for at in range(count, count + tail):
                index += math.log(distances[at] / distances[count + tail]) / tail
            if distances[count + tail - 2] == distances[count + tail]:
                index = max(index, _COUNT_TAIL)
            if (
                count * (math.log(distances[count - 1]) - math.log(distances[count]))
                > _UNLIKELY * index
            ):
                return count
    return 0


@kernel
def pull_in(
    rising: FloatArray,
    order: RowArray,
    counts: IntArray,
    length: int,
    out: FloatArray,
    pulled: IntArray,
) -> None:
    """Move each column's outliers, in their order, to just beyond its other cells.

    A column has `length` rows, of which a sparse one leaves out some zeros.
    """
    distances = np.empty(rising.shape[1])
    for column in range(len(rising)):
        values, count = rising[column], counts[column]
        median = values[(count - 1) // 2] / 2 + values[count // 2] / 2
        low, high, size = 0, count - 1, 0
        while low <= high:  # halved, so that no distance overflows
            below, above = median / 2 - values[low] / 2, values[high] / 2 - median / 2
            distances[size] = max(below, above)
            size += distances[size] > 0
            low, high = (low + 1, high) if below > above else (low, high - 1)
        rows = count + length - rising.shape[1]
        pulled[column] = outliers = _count_outliers(distances, size, int(MOST_OUTLYING * rows))
        if not outliers:
            continue
        reach, low, high = distances[outliers], 0, count - 1
        while median / 2 - values[low] / 2 > reach:
            low += 1
        while values[high] / 2 - median / 2 > reach:
            high -= 1
        for edge, stop, step in ((low, int64(-1), int64(-1)), (high, int64(count), int64(1))):
            distinct = level = 0
            for place in range(edge + step, stop, step):
                distinct += values[place] != values[place - step]
            for place in range(edge + step, stop, step):
                level += values[place] != values[place - step]
                out[column, order[column, place]] = (
                    values[edge] + step * 2 * _MARGIN * reach * level / distinct
                )
