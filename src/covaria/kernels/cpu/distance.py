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
from covaria.kernels.cpu.folding import AHEAD, KEY, ROW_SUM, VALUE
from covaria.kernels.cpu.lanes import prefetch
from covaria.kernels.cpu.tree import FAN_BITS, add_above, add_below, aligned_empty, level_starts

BUCKET_BITS = 12
BUCKET = 1 << BUCKET_BITS
"""Ranks in one bucket: their tree stays in the cache."""
_MAX_DEPTH = 4
_STRIDE = 256
"""Points gathered at a time. A gather within the tree's loop would wait out each cache miss."""

# The fields of a cell, which totals the points of one chunk of x in one bucket of y.
COUNT, SUM_X, SUM_Y, SUM_XY = range(4)

Ranks = NDArray[np.uint16]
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
def _clear(forest: Forest) -> None:
    _, _, _, sums, counts = forest
    for slot in range(len(sums)):
        sums[slot] = 0.0
    for slot in range(len(counts)):
        counts[slot] = 0


@inlined
def _insert(forest: Forest, key: int, y: float) -> float:
    """Add a point; return sum min(y, y_j) over the earlier points on its side with other keys."""
    starts, depth, tree_size, sums, counts = forest
    tree, leaf = (key & 1) * tree_size, key >> 1
    smaller, larger = 0.0, 0
    for level in range(_MAX_DEPTH):  # a constant bound, so that the loop is unrolled
        if level < depth:
            slot = tree + starts[level] + (leaf >> FAN_BITS * level)
            smaller += sums[uint64(slot)]
            larger += counts[uint64(slot)]
            add_above(sums, slot, y)
            add_below(counts, slot, int32(1))
    return smaller + larger * y


@subroutine
def _sweep(x: FloatArray, y: FloatArray, keys: RowArray, size: int, forest: Forest) -> float:
    total = 0.0
    for point in range(size):
        total += x[point] * _insert(forest, int64(keys[point]), y[point])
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
            _clear(forest)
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


@inlined
def _bucket_of(key: int) -> int:
    return uint64(key >> (BUCKET_BITS + 1) << 1 | key & 1)


@kernel
def deal_chunk(
    x: FloatArray,
    rows: RowArray,
    by_row: FloatArray,
    first: int,
    step: int,
    weight: float,
    forest: Forest,
    cells: FloatArray,
    dealt_x: FloatArray,
    dealt_ranks: Ranks,
) -> tuple[float, float, float, float]:
    """Settle the pairs of one chunk of x that span buckets of y, and group its points by bucket.

    The chunk runs inwards from `first`; `weight` counts the points further out, and the diagonal.
    Returns that sum, the chunk's own part of the row-sum products, and its sums of x and of y's
    row sums. `cells` starts at zero.
    """
    size = len(dealt_x)
    keys = np.empty(size, np.uint32)
    _clear(forest)
    products = row_products = sum_x = outer_rows = 0.0
    for point in range(size):
        if point + AHEAD < size:
            record = 3 * int64(rows[uint64(first + step * (point + AHEAD))])
            prefetch(by_row, record)
            prefetch(by_row, record + 2)
        place = uint64(first + step * point)
        row, value = rows[place], x[place]
        partner, row_sum, key = by_row[row, VALUE], by_row[row, ROW_SUM], int64(by_row[row, KEY])
        row_products += value * (outer_rows + weight * row_sum)
        outer_rows += row_sum
        sum_x += value
        weight += 1.0
        keys[point], bucket = key, _bucket_of(key)
        cells[bucket, COUNT] += 1.0
        cells[bucket, SUM_X] += value
        cells[bucket, SUM_Y] += partner
        cells[bucket, SUM_XY] += value * partner
        products += value * _insert(forest, int64(bucket), partner)

    free = np.empty(len(cells), np.uint32)
    filled = 0
    for bucket in range(len(cells)):
        free[bucket] = filled
        filled += int64(cells[bucket, COUNT])
    for point in range(size):
        key = int64(keys[point])
        bucket = _bucket_of(key)
        place = free[bucket]
        free[bucket] = place + 1
        dealt_x[place] = x[uint64(first + step * point)]
        dealt_ranks[place] = (key >> 1) & (BUCKET - 1)
    return products, row_products, sum_x, outer_rows


@kernel
def settle_buckets(
    y: FloatArray,
    dealt_x: FloatArray,
    dealt_ranks: Ranks,
    bounds: IntArray,
    first_bucket: int,
    last_bucket: int,
    tree: Forest,
) -> float:
    """Sum over the pairs within each bucket, for one side of x.

    Chunk c dealt the points of bucket b to `bounds[c, b]` and up to `bounds[c, b + 1]`.
    """
    middle = len(y) // 2
    rising = np.empty(BUCKET)
    products = 0.0
    for bucket in range(first_bucket, last_bucket):
        lowest = bucket >> 1 << BUCKET_BITS
        first, step = (middle + lowest, 1) if bucket & 1 else (middle - 1 - lowest, -1)
        ranks = len(y) - first if bucket & 1 else first + 1
        for rank in range(ranks if ranks < BUCKET else BUCKET):  # in order, so it is prefetched
            rising[rank] = y[uint64(first + step * rank)]
        _clear(tree)
        for chunk in range(len(bounds)):
            if chunk + 1 < len(bounds):
                for place in range(bounds[chunk + 1, bucket], bounds[chunk + 1, bucket + 1], 8):
                    prefetch(dealt_x, place)
                    prefetch(dealt_ranks, place)
            run = 0.0
            for place in range(bounds[chunk, bucket], bounds[chunk, bucket + 1]):
                rank = dealt_ranks[uint64(place)]
                run += dealt_x[uint64(place)] * _insert(tree, 2 * int64(rank), rising[rank])
            products += run
    return products
