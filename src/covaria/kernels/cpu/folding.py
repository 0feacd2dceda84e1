"""Sorted variables, folded about their medians, and the sums that each has on its own.

Folding turns each value into its distance from the median, the element at n // 2. The Brownian
kernel is then K_ij = min(x_i, x_j) for points on one side of the median, and 0 otherwise. Centred,
it is -1/2 times the centred distance matrix, and no sum over it has a negative term.

`diagonal` is 1.0 for the classic statistic and 0.0 for the bias-corrected one, which leaves K_ii
out.
"""

import math

from numba import uint64

from covaria.basics import FloatArray, RowArray
from covaria.kernels.centring import centred_variance
from covaria.kernels.cpu.compiler import kernel

RUN = 1024
"""Long sums are taken in runs of this length, so that rounding grows slowly with n."""

# The fields of a record, which holds what is known of y at one row. The key is twice the rank,
# counted outwards from the median, plus 1 on the upper side.
VALUE, ROW_SUM, KEY = range(3)


@kernel
def fold(values: FloatArray, rows: int, diagonal: float, summary: FloatArray) -> None:
    """Fold sorted variables in place; give each one's power of two, sum K and sum A^2.

    If there are more `rows` than values, the rest lie at the median.
    """
    n = values.shape[1]
    middle = n // 2
    for column in range(len(values)):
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

        total = squares = row_squares = 0.0
        for side in range(2):
            size, first, step = (n - middle, middle, 1) if side else (middle, middle - 1, -1)
            inner = 0.0
            for start in range(0, size, RUN):
                run_inner = run_total = run_squares = run_row_squares = 0.0
                weight = size - start - 1 + diagonal
                for k in range(start, start + RUN if start + RUN < size else size):
                    value = x[uint64(first + step * k)]
                    row_sum = inner + run_inner + weight * value
                    run_inner += value
                    run_total += row_sum
                    run_squares += (2 * weight - diagonal) * value * value
                    run_row_squares += row_sum * row_sum
                    weight -= 1.0
                inner += run_inner
                total += run_total
                squares += run_squares
                row_squares += run_row_squares
        summary[0, column], summary[1, column] = power, total
        summary[2, column] = centred_variance(squares, row_squares, total, rows, diagonal)


@kernel
def write_records(
    values: FloatArray, order: RowArray, diagonal: float, records: FloatArray
) -> None:
    """Store, by row, the value, row sum and key of each point."""
    n = values.shape[1]
    middle = n // 2
    for column in range(len(values)):
        y, rows, by_row = values[column], order[column], records[column]
        for side in range(2):
            size, first, step = (n - middle, middle, 1) if side else (middle, middle - 1, -1)
            inner = 0.0
            for start in range(0, size, RUN):
                run_inner = 0.0
                for rank in range(start, start + RUN if start + RUN < size else size):
                    place = uint64(first + step * rank)
                    row, value = rows[place], y[place]
                    by_row[row, VALUE] = value
                    by_row[row, ROW_SUM] = inner + run_inner + (size - rank - 1 + diagonal) * value
                    by_row[row, KEY] = 2 * rank + side
                    run_inner += value
                inner += run_inner
