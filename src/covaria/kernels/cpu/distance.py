"""The cross sum of distance covariance for folded scalars, in O(n log n): sum K_ij L_ij.

Each side of x is swept from the outside in, so that min(x_i, x_j) is always the later point's x.
A prefix tree over y's ranks gives each point its sum of min(y_i, y_j) over the earlier points.
"""

from functools import lru_cache

import numpy as np
from numba import int32, int64, uint64
from numpy.typing import NDArray

from covaria.basics import FloatArray, IntArray, RowArray
from covaria.kernels.cpu.compiler import inlined, kernel, subroutine
from covaria.kernels.cpu.folding import KEY, ROW_SUM, VALUE
from covaria.kernels.cpu.tree import (
    FAN_BITS,
    LINE,
    add_above,
    add_below,
    level_starts,
    on_cache_line,
)

_MAX_DEPTH = 4
_STRIDE = 256
"""Points gathered at a time. A gather within the tree's loop would wait out each cache miss."""

Shape = tuple[tuple[int, ...], int, int]
"""Level starts, depth and the size of one tree."""
Forest = tuple[tuple[int, ...], int, int, FloatArray, NDArray[np.int32]]
"""That, then sums and counts. A key is twice the leaf, plus the side of y's median."""


@lru_cache(maxsize=256)
def tree_shape(leaves: int) -> Shape:
    starts = level_starts(leaves)
    return (*starts, 0, 0)[:_MAX_DEPTH], len(starts) - 1, starts[-1]


@subroutine
def allocate(shape: Shape, trees: int) -> Forest:
    starts, depth, size = shape
    sums, counts = np.empty(trees * size + LINE), np.empty(trees * size + LINE, np.int32)
    return starts, depth, size, on_cache_line(sums), on_cache_line(counts)


@inlined
def clear(forest: Forest) -> None:
    _, _, _, sums, counts = forest
    for slot in range(len(sums)):
        sums[slot] = 0.0
    for slot in range(len(counts)):
        counts[slot] = 0


@inlined
def enter(forest: Forest, key: int, value: float, sums_lower: bool) -> tuple[float, int]:
    """Add a point. Of the earlier ones on its side, return the sum of the values under lower keys
    (or else under higher ones), and the count of those under higher keys."""
    starts, depth, tree_size, sums, counts = forest
    tree, leaf = (key & 1) * tree_size, key >> 1
    total, higher = 0.0, 0
    for level in range(_MAX_DEPTH):  # a constant bound, so that the loop is unrolled
        if level < depth:
            slot = tree + starts[level] + (leaf >> FAN_BITS * level)
            total += sums[uint64(slot)]
            higher += counts[uint64(slot)]
            if sums_lower:
                add_above(sums, slot, value)
            else:
                add_below(sums, slot, value)
            add_below(counts, slot, int32(1))
    return total, higher


@subroutine
def _sweep(x: FloatArray, y: FloatArray, keys: RowArray, size: int, forest: Forest) -> float:
    total = 0.0
    for point in range(size):
        lower, higher = enter(forest, int64(keys[point]), y[point], True)
        total += x[point] * (lower + higher * y[point])
    return total


@kernel
def cross_sums(
    values: FloatArray,
    order: RowArray,
    records: FloatArray,
    left: IntArray,
    right: IntArray,
    diagonal: float,
    shape: Shape,
    out: FloatArray,
) -> None:
    """For each pair (x = left, y = right), sum K_ij L_ij and the sum of row-sum products."""
    n, forest = values.shape[1], allocate(shape, int64(2))
    xs, ys, keys = np.empty(_STRIDE), np.empty(_STRIDE), np.empty(_STRIDE, np.uint32)
    for pair in range(len(left)):
        x, rows, by_row = values[left[pair]], order[left[pair]], records[right[pair]]
        products = row_products = 0.0
        for side in range(2):
            size, first, step = (n - n // 2, n - 1, -1) if side else (n // 2, 0, 1)
            clear(forest)
            outer_rows, weight = 0.0, diagonal
            for start in range(0, size, _STRIDE):
                if x[first + step * start] == 0:  # the rest lie at the median
                    break
                length = _STRIDE if start + _STRIDE < size else size - start
                own = run = 0.0
                for k in range(length):
                    place = uint64(first + step * (start + k))
                    row, value = rows[place], x[place]
                    partner, row_sum = by_row[row, VALUE], by_row[row, ROW_SUM]
                    # sum r_i s_i, arranged so that x's own row sums are not needed
                    run += value * (outer_rows + weight * row_sum)
                    outer_rows += row_sum
                    weight += 1.0
                    own += value * partner
                    xs[k], ys[k], keys[k] = value, partner, int64(by_row[row, KEY])
                products += 2 * _sweep(xs, ys, keys, length, forest) + diagonal * own
                row_products += run
        out[0, pair], out[1, pair] = products, row_products
