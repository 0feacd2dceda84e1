"""Scalars with at most three values, such as genotypes, which need neither a sort nor a tree.

Their Brownian kernel is a sum over the two steps between the values: the step's height, for each
pair of points that both lie beyond it as seen from the median.
"""

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from covaria.basics import BoolArray, FloatArray, IntArray, RowArray
from covaria.kernels.cpu.compiler import kernel
from covaria.kernels.cpu.distance import inwards
from covaria.kernels.cpu.folding import RUN
from covaria.kernels.cpu.lanes import QUARTET, add_product, lane, load_quartet, splat_quartet

Codes = NDArray[np.uint8]
"""By row: bit t is set for a point above step t."""

_GLANCE, _CODES = 32, 4
_LOWER, _UPPER, _ROWS = range(3)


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
def order_by_code(codes: Codes, counts: IntArray, order: RowArray) -> None:
    for column in range(len(codes)):
        low, middle, high = 0, counts[column, 0], counts[column, 0] + counts[column, 1]
        for row in range(codes.shape[1]):
            code = int64(codes[column, row])
            lower, upper = code & 1, code >> 1
            order[column, uint64(low + lower * (middle - low) + upper * (high - middle))] = row
            low, middle, high = low + 1 - lower, middle + lower - upper, high + upper


@kernel
def count_levels(codes: Codes, which: IntArray, kept: BoolArray, counts: IntArray) -> None:
    """Count each chosen column's levels, on the rows that are kept for it."""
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
    """For each stepped x (left) and folded y (right), sum K_ij L_ij, and sum r_i s_i.

    `row_sums` is indexed by code. The sums for the two steps and for the rows each take a lane: a
    point adds y times (its own term times a weight, and the earlier terms times a factor).
    """
    n, zero, terms = values.shape[1], splat_quartet(0.0), np.zeros((_CODES + 1, 2, QUARTET))
    terms[_CODES, 0, _ROWS] = 1.0
    for pair in range(len(left)):
        x, y, rows = codes[left[pair]], values[right[pair]], order[right[pair]]
        for code in range(_CODES):
            beyond = code ^ median_codes[left[pair]]
            terms[code, 0, _LOWER], terms[code, 1, _LOWER] = beyond & 1, 2 * (beyond & 1)
            terms[code, 0, _UPPER], terms[code, 1, _UPPER] = beyond >> 1, 2 * (beyond >> 1)
            terms[code, 0, _ROWS], terms[code, 1, _ROWS] = row_sums[left[pair], code], 1.0
        sums, onward = zero, load_quartet(terms, 2 * QUARTET * _CODES)
        for side in range(2):
            (size, first, step), outer = inwards(n, side), zero
            weight = splat_quartet(diagonal)
            for start in range(0, size, RUN):
                run = seen = zero
                for k in range(start, start + RUN if start + RUN < size else size):
                    place = uint64(first + step * k)
                    at = 2 * QUARTET * int64(x[rows[place]])
                    own, factor = load_quartet(terms, at), load_quartet(terms, at + QUARTET)
                    earlier = add_product(own * weight, outer + seen, factor)
                    run = add_product(run, earlier, splat_quartet(y[place]))
                    seen, weight = seen + own, weight + onward
                sums, outer = sums + run, outer + seen
        lower, upper = heights[left[pair], 0], heights[left[pair], 1]
        out[0, pair] = lower * lane(sums, _LOWER) + upper * lane(sums, _UPPER)
        out[1, pair] = lane(sums, _ROWS)
