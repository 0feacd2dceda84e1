"""The cross sum of distance covariance for folded scalars, in O(n log n): sum K_ij L_ij.

Each side of x is swept from the outside in, so that min(x_i, x_j) is always the later point's x.
A prefix tree over y's ranks gives each point its sum of min(y_i, y_j) over the earlier points.

Large arrays come from the caller, as NumPy asks for huge pages and Numba does not.
"""

import numpy as np
from numba import int32, int64, uint64
from numpy.typing import NDArray

from covaria.basics import FloatArray, IntArray, RowArray
from covaria.kernels.cpu.compiler import inlined, kernel, subroutine
from covaria.kernels.cpu.folding import KEY, ROW_SUM, VALUE
from covaria.kernels.cpu.tree import FAN_BITS, add_above, add_below, aligned_empty, level_starts

_MAX_DEPTH = 4
_STRIDE = 256
"""Points gathered at a time. A gather within the tree's loop would wait out each cache miss."""

Forest = tuple[tuple[int, ...], int, int, FloatArray, NDArray[np.int32]]
"""Level starts, depth, the size of one tree, sums and counts."""


def plant(leaves: int, trees: int = 2) -> Forest:
    """A tree for each side of y's median. A key is twice the leaf, plus the side."""
    starts = level_starts(leaves)
    depth, size, padded = len(starts) - 1, starts[-1], (*starts, 0, 0)[:_MAX_DEPTH]
    slots = trees * size
    memory = aligned_empty(slots + slots // 2, np.float64)
    return padded, depth, size, memory[:slots], memory[slots:].view(np.int32)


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
    forest: Forest,
    out: FloatArray,
) -> None:
    """For each pair (x = left, y = right), sum K_ij L_ij and the sum of row-sum products."""
    n = values.shape[1]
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
