"""Scalars with at most three values, such as genotypes, which need neither a sort nor a tree.

Their Brownian kernel is a sum over the two steps between the values: the step's height, for each
pair of points that both lie beyond it as seen from the median.
"""

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from covaria.basics import BoolArray, FloatArray, IntArray, RowArray
from covaria.kernels.cpu.compiler import kernel
from covaria.kernels.cpu.folding import RUN

Codes = NDArray[np.uint8]
"""By row: bit t is set for a point above step t."""

_GLANCE = 32


@kernel
def find_levels(columns: FloatArray, levels: FloatArray, counts: IntArray, codes: Codes) -> bool:
    """Give each column's three rising values and their counts; False if one has more values.

    A missing cell counts as the lowest.
    """
    n = columns.shape[1]
    for column in range(len(columns)):
        x = columns[column]
        first = 0
        while x[first] != x[first] and first + 1 < n:
            first += 1
        low = middle = high = x[first]
        start, stop, found = 0, _GLANCE if n > _GLANCE else n, 1
        while True:
            for row in range(start, stop):
                value = x[row]
                if value != low and value != middle and value != high and value == value:
                    found += 1
                    if found > 3:
                        return False
                    if value < low:
                        low, middle = value, low
                    elif value > high:
                        middle, high = high, value
                    else:
                        middle = value
            known = above_low = above_middle = 0
            for row in range(n):
                value = x[row]
                known += (value == low) | (value == middle) | (value == high) | (value != value)
                above_low += value > low
                above_middle += value > middle
                codes[column, row] = (value > low) + 2 * (value > middle)
            if known == n:
                break
            start, stop = stop, n if 8 * stop > n else 8 * stop
        levels[column, 0], levels[column, 1], levels[column, 2] = low, middle, high
        counts[column, 0], counts[column, 1] = n - above_low, above_low - above_middle
        counts[column, 2] = above_middle
    return True


@kernel
def count_levels(codes: Codes, which: IntArray, kept: BoolArray, counts: IntArray) -> None:
    """Of each chosen column, on the rows that are kept for it."""
    for at in range(len(which)):
        x, keeps, rows, above_low, above_middle = codes[which[at]], kept[at], 0, 0, 0
        for row in range(len(x)):
            rows += keeps[row]
            above_low += keeps[row] & x[row]
            above_middle += keeps[row] & x[row] >> 1
        counts[at, 0], counts[at, 1] = rows - above_low, above_low - above_middle
        counts[at, 2] = above_middle


@kernel
def cross_steps(
    codes: Codes,
    median_codes: IntArray,
    heights: FloatArray,
    row_sums: FloatArray,
    values: FloatArray,
    order: RowArray,
    left: IntArray,
    right: IntArray,
    diagonal: float,
    out: FloatArray,
) -> None:
    """For each stepped x (left) and folded y (right): sum K_ij L_ij, and sum r_i s_i.

    `row_sums` is indexed by code.
    """
    n = values.shape[1]
    for pair in range(len(left)):
        x, median, sums = codes[left[pair]], median_codes[left[pair]], row_sums[left[pair]]
        y, rows, own = values[right[pair]], order[right[pair]], int64(diagonal)
        lower = upper = row_products = 0.0
        for side in range(2):
            size, first, step = (n - n // 2, n - 1, -1) if side else (n // 2, 0, 1)
            lower_weight = upper_weight = own  # twice the points seen beyond a step, and itself
            outer_rows, weight = 0.0, diagonal
            for start in range(0, size, RUN):
                run_lower = run_upper = run_products = run_rows = 0.0
                for k in range(start, start + RUN if start + RUN < size else size):
                    place = uint64(first + step * k)
                    code, value = x[rows[place]], y[place]
                    beyond_lower, beyond_upper = (code ^ median) & 1, (code ^ median) >> 1
                    run_lower += value * (lower_weight & -beyond_lower)
                    run_upper += value * (upper_weight & -beyond_upper)
                    lower_weight += 2 * beyond_lower
                    upper_weight += 2 * beyond_upper
                    run_products += value * (outer_rows + run_rows + weight * sums[code])
                    run_rows += sums[code]
                    weight += 1.0
                lower += run_lower
                upper += run_upper
                row_products += run_products
                outer_rows += run_rows
        out[0, pair] = heights[left[pair], 0] * lower + heights[left[pair], 1] * upper
        out[1, pair] = row_products
