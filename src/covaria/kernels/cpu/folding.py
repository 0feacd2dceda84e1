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
from typing import Any

import numpy as np
from numba import int64, uint64

from covaria.basics import FloatArray, IntArray, RowArray
from covaria.kernels.centring import centred_variance
from covaria.kernels.cpu.compiler import also_in_kernels, inlined, kernel
from covaria.kernels.cpu.lanes import OCTET, lane, load_across, load_octet, splat_octet
from covaria.kernels.cpu.tree import WORD, WORD_BITS

RUN = 1024
"""Long sums are taken in runs of this length, so that rounding grows slowly with n."""

Sorted = tuple[FloatArray, RowArray]
"""Folded values, and the row of each."""
Records = tuple[RowArray, FloatArray, FloatArray]
"""What is looked up in the variables that play y: keys and row sums by row, and values by key."""
Sums = tuple[Any, Any, Any, Any]
"""These sum one side's values, K, its squares and its squared row sums, as floats or lanes."""

ROWS, POWER, TOTAL, VARIANCE = range(4)
"""The lines of a summary: a variable's true count of rows, its power of two, sum K and sum A^2."""


@also_in_kernels
def key_of(rank: int, side: int) -> int:
    """Ranks count outwards from the median. The two sides take turns, a word of ranks at a time."""
    return (rank & -WORD) << 1 | side << WORD_BITS | rank & (WORD - 1)


def key_count(ranks: int) -> int:
    return -(-ranks // WORD) * 2 * WORD


@inlined
def _fold_values(values: FloatArray, column: int, diagonal: float) -> int:
    """Returns the power of two by which they were divided."""
    x, n = values[column], values.shape[1]
    if not diagonal:  # the extremes appear only on the diagonal, and must not set the scale
        x[0], x[n - 1] = x[1], x[n - 2]
    power = math.frexp(-x[0] if -x[0] > x[n - 1] else x[n - 1])[1]
    power = -1000 if power < -1000 else 1000 if power > 1000 else power
    scale, negligible = math.ldexp(1.0, -power), math.ldexp(1.0, power - 200)
    median = x[n // 2] * scale if abs(x[n // 2]) > negligible else 0.0
    for place in range(n):  # dropping what cannot matter avoids slow subnormal arithmetic
        kept = x[place] if abs(x[place]) > negligible else 0.0
        x[place] = abs(kept * scale - median)
    return power


@inlined
def _run_sums(
    table: FloatArray, group: int, first: int, step: int, length: int, weight: Any, diagonal: float
) -> Sums:
    """Sum a run outwards in each of eight lines, as if nothing lay between it and the median.

    `weight` counts the points beyond the first, and the diagonal.
    """
    inner = total = squares = row_squares = splat_octet(0.0)
    for rank in range(length):
        value = load_across(table, group, first + step * rank, inner)
        row_sum = inner + weight * value
        inner += value
        total += row_sum
        squares += (weight + weight - diagonal) * value * value
        row_squares += row_sum * row_sum
        weight -= 1.0
    return inner, total, squares, row_squares


@inlined
def _with_run(sums: Sums, run: Sums, length: int) -> Sums:
    inner, raised = sums[0], run[1] + float(length) * sums[0]
    row_squares = sums[3] + (run[3] + inner * (run[1] + raised))
    return inner + run[0], sums[1] + raised, sums[2] + run[2], row_squares


@kernel
def fold(values: FloatArray, diagonal: float, summary: FloatArray) -> None:
    """Fold sorted variables in place, and fill the rest of a summary that has their ROWS."""
    (k, n), zero = values.shape, splat_octet(0.0)
    for group in range(0, k, OCTET):  # the sums run across variables, one in each lane
        count, sums = OCTET if group + OCTET < k else k - group, (zero, zero, zero, zero)
        for column in range(group, group + count):
            summary[POWER, column] = _fold_values(values, column, diagonal)
        for side in range(2):
            size, first, step = (n - n // 2, n // 2, 1) if side else (n // 2, n // 2 - 1, -1)
            sums = zero, sums[1], sums[2], sums[3]
            for start in range(0, size, RUN):
                length = RUN if start + RUN < size else size - start
                weight = splat_octet(size - start - 1 + diagonal)
                run = _run_sums(values, group, first + step * start, step, length, weight, diagonal)
                sums = _with_run(sums, run, length)
        for at in range(count):
            total, rows = lane(sums[1], at), summary[ROWS, group + at]
            variance = centred_variance(lane(sums[2], at), lane(sums[3], at), total, rows, diagonal)
            summary[TOTAL, group + at], summary[VARIANCE, group + at] = total, variance


@kernel
def fold_long(values: FloatArray, diagonal: float, summary: FloatArray) -> None:
    """The same, with a run in each lane, for variables so long that they come one at a time."""
    n, weights = values.shape[1], np.zeros(OCTET)
    for column in range(len(values)):
        summary[POWER, column] = _fold_values(values, column, diagonal)
        sums = 0.0, 0.0, 0.0, 0.0
        for side in range(2):
            size, step = (n - n // 2, 1) if side else (n // 2, -1)
            sums, done = (0.0, sums[1], sums[2], sums[3]), 0
            while done < size:
                lines = OCTET if done + OCTET * RUN <= size else 1
                length = RUN if done + RUN < size else size - done
                start = n // 2 + done if side else n // 2 - done - lines * length
                table = values[column, start : start + lines * length].reshape(lines, length)
                for line in range(lines):
                    weights[line if side else lines - 1 - line] = size - done - line * length
                weight = load_octet(weights, 0) + (diagonal - 1)
                run = _run_sums(table, 0, 0 if side else length - 1, step, length, weight, diagonal)
                for line in range(lines):
                    at = line if side else lines - 1 - line
                    own = lane(run[0], at), lane(run[1], at), lane(run[2], at), lane(run[3], at)
                    sums = _with_run(sums, own, length)
                done += lines * length
        variance = centred_variance(sums[2], sums[3], sums[1], summary[ROWS, column], diagonal)
        summary[TOTAL, column], summary[VARIANCE, column] = sums[1], variance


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
