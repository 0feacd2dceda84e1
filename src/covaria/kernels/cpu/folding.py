"""Sorted variables, folded about their medians, and the sums that each has on its own.

Folding turns each value into its distance from the median, the element at n // 2. The Brownian
kernel is then K_ij = min(x_i, x_j) for points on one side of the median, and 0 otherwise. Centred,
it is -1/2 times the centred distance matrix, and no sum over it has a negative term.

`diagonal` is 1.0 for the classic statistic and 0.0 for the bias-corrected one, which leaves K_ii
out.

A point at the median adds nothing to any sum over K. So a variable may hold fewer such points than
it has, as a sparse one does, or more, in the place of rows that are missing.
"""

import math

import numpy as np
from numba import int64, uint64

from covaria.basics import FloatArray, IntArray, RowArray
from covaria.kernels.centring import centred_variance
from covaria.kernels.cpu.compiler import also_in_kernels, inlined, kernel
from covaria.kernels.cpu.lanes import OCTET, lane, load_across, splat_octet
from covaria.kernels.cpu.tree import WORD, WORD_BITS

RUN = 1024
"""Long sums are taken in runs of this length, so that rounding grows slowly with n."""

Sorted = tuple[FloatArray, RowArray]
"""Folded values, and the row of each."""
Records = tuple[RowArray, FloatArray, FloatArray]
"""What is looked up in the variables that play y: keys and row sums by row, and values by key."""

ROWS, POWER, TOTAL, VARIANCE = range(4)
"""The lines of a summary: a variable's true count of rows, its power of two, sum K and sum A^2."""


@also_in_kernels
def key_of(rank: int, side: int) -> int:
    """Ranks count outwards from the median. The two sides take turns, a word of ranks at a time."""
    return (rank & -WORD) << 1 | side << WORD_BITS | rank & (WORD - 1)


def key_count(ranks: int) -> int:
    return -(-ranks // WORD) * 2 * WORD


@kernel
def fold(values: FloatArray, diagonal: float, summary: FloatArray) -> None:
    """Fold sorted variables in place, and fill the rest of a summary that has their ROWS."""
    k, n = values.shape
    middle = n // 2
    for group in range(0, k, OCTET):  # the sums run across variables, one in each lane
        count = OCTET if group + OCTET < k else k - group
        for column in range(group, group + count):
            x = values[column]
            if not diagonal:  # the extremes appear only on the diagonal, and must not set the scale
                x[0], x[n - 1] = x[1], x[n - 2]
            power = math.frexp(-x[0] if -x[0] > x[n - 1] else x[n - 1])[1]
            power = -1000 if power < -1000 else 1000 if power > 1000 else power
            scale, negligible = math.ldexp(1.0, -power), math.ldexp(1.0, power - 200)
            median = x[middle] * scale if abs(x[middle]) > negligible else 0.0
            for place in range(n):  # dropping what cannot matter avoids slow subnormal arithmetic
                kept = x[place] if abs(x[place]) > negligible else 0.0
                x[place] = abs(kept * scale - median)
            summary[POWER, column] = power

        total = squares = row_squares = zero = splat_octet(0.0)
        for side in range(2):
            size, first, step = (n - middle, middle, 1) if side else (middle, middle - 1, -1)
            inner = zero
            for start in range(0, size, RUN):
                run_inner = run_total = run_squares = run_row_squares = zero
                weight = splat_octet(size - start - 1 + diagonal)
                for rank in range(start, start + RUN if start + RUN < size else size):
                    value = load_across(values, group, first + step * rank)
                    row_sum = inner + run_inner + weight * value
                    run_inner += value
                    run_total += row_sum
                    run_squares += (weight + weight - diagonal) * value * value
                    run_row_squares += row_sum * row_sum
                    weight -= 1.0
                inner += run_inner
                total += run_total
                squares += run_squares
                row_squares += run_row_squares
        for at in range(count):
            sums = lane(squares, at), lane(row_squares, at), lane(total, at)
            summary[TOTAL, group + at] = sums[2]
            summary[VARIANCE, group + at] = centred_variance(
                sums[0], sums[1], sums[2], summary[ROWS, group + at], diagonal
            )


@kernel
def write_records(values: FloatArray, order: RowArray, diagonal: float, records: Records) -> None:
    for column in range(len(values)):
        _write_record(values, order, column, diagonal, records, column)


@inlined
def record_for(ys: Sorted, records: Records, right: IntArray, pair: int, diagonal: float) -> int:
    """Where in `records` this pair's y is.

    They are room for one, which stays in the cache while its pairs follow each other. If `ys` is
    empty, they hold every y already.
    """
    if len(ys[0]) and (pair == 0 or right[pair] != right[pair - 1]):
        _write_record(ys[0], ys[1], right[pair], diagonal, records, int64(0))
    return 0 if len(ys[0]) else right[pair]


@inlined
def _write_record(
    values: FloatArray, order: RowArray, column: int, diagonal: float, records: Records, at: int
) -> None:
    y, rows, middle = values[column], order[column], values.shape[1] // 2
    keys, row_sums, by_key = records[0][at], records[1][at], records[2][at]
    for side in range(2):
        size, first, step = (len(y) - middle, middle, 1) if side else (middle, middle - 1, -1)
        inner = 0.0
        for start in range(0, size, WORD):
            run_inner, weight, key = 0.0, size - start - 1 + diagonal, key_of(start, side) - start
            for rank in range(start, start + WORD if start + WORD < size else size):
                row, value = rows[uint64(first + step * rank)], y[uint64(first + step * rank)]
                keys[row], by_key[uint64(key + rank)] = np.uint32(key + rank), value
                row_sums[row] = inner + run_inner + weight * value
                run_inner += value
                weight -= 1.0
            inner += run_inner
