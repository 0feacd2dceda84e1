"""One pass over a column for all the classes of a category, where each is tested against the rest.

`codes` holds each row's class. The code after the last class marks rows that belong to none.
"""

import numpy as np
from numba import uint64

from covaria.basics import FloatArray, IntArray, RowArray
from covaria.kernels.cpu.compiler import inlined, kernel
from covaria.kernels.cpu.folding import RUN


@kernel
def sum_within_classes(
    values: FloatArray, order: RowArray, codes: RowArray, diagonal: float, out: FloatArray
) -> None:
    """For each folded column and class, sum K_ij within the class, and sum its rows' row sums.

    `out` is (2, columns, classes). Each side is read outwards from the median, where a point's
    kernel with every earlier point is that point's value.
    """
    width, count = values.shape[1], out.shape[2]
    sums, run = np.empty((3, count + 1)), np.zeros((3, count + 1))
    for column in range(len(values)):
        x, rows = values[column], order[column]
        for code in range(count + 1):
            sums[0, code] = sums[1, code] = 0.0
        for side in range(2):
            size, first = (width - width // 2, width // 2) if side else (width // 2, width // 2 - 1)
            step, at_median, inner = 2 * side - 1, 0, 0.0
            while at_median < size and x[uint64(first + step * at_median)] == 0:
                at_median += 1
            for code in range(count + 1):
                sums[2, code] = 0.0
            for start in range(at_median, size, RUN):
                run_inner = 0.0
                for rank in range(start, min(start + RUN, size)):
                    place = uint64(first + step * rank)
                    value, own = x[place], codes[rows[place]]
                    run[0, own] += 2 * (sums[2, own] + run[2, own]) + diagonal * value
                    run[1, own] += inner + run_inner + (size - rank - 1 + diagonal) * value
                    run[2, own] += value
                    run_inner += value
                inner += run_inner
                for line in range(3):
                    for code in range(count + 1):
                        sums[line, code] += run[line, code]
                        run[line, code] = 0.0
        for code in range(count):
            out[0, column, code], out[1, column, code] = sums[0, code], sums[1, code]


@inlined
def _log_choose(log_factorials: FloatArray, n: int, k: int) -> float:
    return log_factorials[uint64(n)] - log_factorials[uint64(k)] - log_factorials[uint64(n - k)]


@kernel
def log_class_chances(
    rising: FloatArray,
    order: RowArray,
    codes: RowArray,
    sizes: IntArray,
    log_factorials: FloatArray,
    out: FloatArray,
) -> None:
    """Write the chance that a permutation keeps the table of a sorted column's values by a flag.

    It is the multivariate hypergeometric law. The rows at the median, among them a sparse column's
    zeros, are those that the other values leave.
    """
    n, width, count = len(codes), rising.shape[1], len(sizes)
    in_run, drawn = np.zeros(count + 1, np.int64), np.empty(count + 1, np.int64)
    logs = np.empty(count + 1)
    for column in range(len(rising)):
        x, rows, start, left = rising[column], order[column], 0, n
        for code in range(count + 1):
            drawn[code], logs[code] = 0, 0.0
        while start < width:
            stop = start + 1
            while stop < width and x[uint64(stop)] == x[uint64(start)]:
                stop += 1
            size = stop - start
            if size == 1 and start != width // 2:
                drawn[codes[rows[uint64(start)]]] += 1
                left -= 1
            elif not start <= width // 2 < stop:
                for place in range(start, stop):
                    in_run[codes[rows[uint64(place)]]] += 1
                # Visit the run's rows or the classes, whichever are fewer.
                for at in range(min(size, count + 1)):
                    own = uint64(at if size > count else codes[rows[uint64(start + at)]])
                    logs[own] += _log_choose(log_factorials, size, in_run[own])
                    drawn[own], in_run[own] = drawn[own] + in_run[own], 0
                left -= size
            start = stop
        for code in range(count):
            rest = _log_choose(log_factorials, left, sizes[code] - drawn[code])
            out[column, code] = logs[code] + rest - _log_choose(log_factorials, n, sizes[code])
