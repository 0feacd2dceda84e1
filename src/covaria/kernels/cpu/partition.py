"""The cross sum of `distance`, for variables so long that one tree would miss the cache.

x's order is cut into *chunks*, and y's ranks into *buckets*. A pair of points shares a bucket, or
else a chunk, or else neither; then the totals of the *cells*, where chunks meet buckets, settle it.

Only y's keys are looked up by row, as they take a sixth of the cache that its records would. So a
chunk works out what each y is to be multiplied by, and scatters that to the bucket, which knows y.
Large arrays come from the caller, as NumPy asks for huge pages and Numba does not.
"""

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from covaria.basics import FloatArray, IntArray, RowArray
from covaria.kernels.cpu.compiler import fused, inlined, kernel
from covaria.kernels.cpu.lanes import add_product, prefetch, splat_octet, total
from covaria.kernels.cpu.tree import (
    LINE,
    WORD_BITS,
    allocate,
    clear,
    depth_for,
    enter,
    enter_key,
    on_cache_line,
)

BUCKET_BITS = 12
BUCKET = 1 << BUCKET_BITS
"""Ranks in one bucket: their tree stays in the cache."""
_DEPTH = depth_for(BUCKET >> WORD_BITS)
SHALLOWEST = 3
"""The depth of the tree over the buckets, up to four million rows."""
_AHEAD = 48
"""How many points ahead a key is prefetched."""

COUNT, SUM_X, SUM_Y, SUM_XY, SUM_Y_ROWS = range(5)
CELL_FIELDS = 5

# What is scattered of a point: its x; its sum of min(x, x') over the points of its chunk in higher
# buckets; and its row sum, less the x of the chunks further in.
_X, _HIGHER, _ROW_SUM = range(3)
SCATTERED_FIELDS = 3

Ranks = NDArray[np.uint16]


@kernel
def write_keys(y: FloatArray, rows: RowArray, side: int, keys: RowArray, inner: FloatArray) -> None:
    """Write the keys of one side of the median, by row, and the sum of y before each bucket."""
    middle = len(y) // 2
    size, first, step = (len(y) - middle, middle, 1) if side else (middle, middle - 1, -1)
    before = 0.0
    for start in range(0, size, BUCKET):
        inner[2 * (start >> BUCKET_BITS) + side], within = before, 0.0
        for rank in range(start, start + BUCKET if start + BUCKET < size else size):
            if rank + _AHEAD < size:
                prefetch(keys, rows[uint64(first + step * (rank + _AHEAD))])
            place = uint64(first + step * rank)
            keys[rows[place]] = 2 * rank + side
            within += y[place]
        before += within


@inlined
def _bucket_of(key: int) -> int:
    return uint64(key >> (BUCKET_BITS + 1) << 1 | key & 1)


@kernel
def scatter_chunk(
    x: FloatArray,
    rows: RowArray,
    y_keys: RowArray,
    first: int,
    step: int,
    weight: float,
    depth: int,
    cells: FloatArray,
    scattered: FloatArray,
    scattered_ranks: Ranks,
) -> None:
    """Group the points of one chunk by bucket, each from the outside in, and count them.

    The chunk runs outwards from `first`; `weight` counts the points beyond that, and the diagonal.
    """
    size, buckets = len(scattered), len(cells)
    keys, ends = np.empty(size, np.uint32), np.zeros(buckets, np.uint32)
    for point in range(size):
        if point + _AHEAD < size:
            prefetch(y_keys, rows[uint64(first + step * (point + _AHEAD))])
        keys[point] = y_keys[rows[uint64(first + step * point)]]
    for point in range(size):
        ends[_bucket_of(int64(keys[point]))] += 1
    all_higher, filled = np.zeros(buckets + 2, np.int64), size
    for bucket in range(buckets - 1, -1, -1):
        cells[bucket, COUNT] = count = int64(ends[bucket])
        all_higher[bucket] = all_higher[bucket + 2] + count
        ends[bucket], filled = filled, filled - count

    tree = allocate(depth, int64(0), np.bool_(False))
    clear(tree, depth, int64(0))
    points, into = (x, keys, first, step, weight), (ends, all_higher, scattered, scattered_ranks)
    if depth == SHALLOWEST:  # as a constant, it saves a quarter of the tree's time
        _scatter(tree, int64(SHALLOWEST), points, into)
    else:
        _scatter(tree, depth, points, into)


@fused
def _scatter(
    tree: FloatArray,
    depth: int,
    points: tuple[FloatArray, RowArray, int, int, float],
    into: tuple[RowArray, IntArray, FloatArray, Ranks],
) -> None:
    (x, keys, first, step, weight), (ends, all_higher, scattered, scattered_ranks) = points, into
    inner = 0.0
    for point in range(len(keys)):
        key, value = int64(keys[point]), x[uint64(first + step * point)]
        bucket = _bucket_of(key)
        nearer, seen = enter(tree, depth, int64(bucket), value)
        place = uint64(ends[bucket]) - uint64(1)
        ends[bucket] = place
        # The hardware follows too few streams, and a store that misses holds up all the others.
        prefetch(scattered, SCATTERED_FIELDS * int64(place) - 16)
        prefetch(scattered_ranks, int64(place) - 32)
        scattered[place, _X] = value
        scattered[place, _HIGHER] = nearer + (all_higher[bucket + uint64(2)] - seen) * value
        scattered[place, _ROW_SUM] = inner + weight * value
        scattered_ranks[place] = (key >> 1) & (BUCKET - 1)
        inner, weight = inner + value, weight - 1.0


@kernel
def settle_buckets(
    y: FloatArray,
    inner: FloatArray,
    diagonal: float,
    scattered: FloatArray,
    scattered_ranks: Ranks,
    bounds: IntArray,
    first_bucket: int,
    last_bucket: int,
    cells: FloatArray,
) -> tuple[float, float]:
    """Sum K_ij L_ij over the pairs that share a bucket or a chunk, and the row-sum products.

    Chunk c scattered the points of bucket b to `bounds[c, b]` and up to `bounds[c, b + 1]`.
    """
    middle = len(y) // 2
    by_rank, row_sums = on_cache_line(np.empty(BUCKET + LINE)), np.empty(BUCKET)
    tree = allocate(int64(_DEPTH), int64(BUCKET), np.bool_(True))
    products = row_products = 0.0
    for bucket in range(first_bucket, last_bucket):
        lowest = bucket >> 1 << BUCKET_BITS
        first, step = (middle + lowest, 1) if bucket & 1 else (middle - 1 - lowest, -1)
        ranks = len(y) - first if bucket & 1 else first + 1
        within = 0.0
        for rank in range(ranks if ranks < BUCKET else BUCKET):  # in order, so it is prefetched
            by_rank[rank] = value = y[uint64(first + step * rank)]
            row_sums[rank] = inner[bucket] + within + (ranks - rank - 1 + diagonal) * value
            within += value
        clear(tree, int64(_DEPTH), int64(BUCKET))
        for chunk in range(len(bounds)):
            start, stop = bounds[chunk, bucket], bounds[chunk, bucket + 1]
            onward = bounds[chunk + 1 if chunk + 1 < len(bounds) else chunk, bucket] - start
            run = run_rows = sum_x = sum_y = sum_xy = sum_y_rows = 0.0
            near = splat_octet(0.0)
            for point in range(start, stop):
                prefetch(scattered, SCATTERED_FIELDS * (point + onward))
                prefetch(scattered_ranks, point + onward)
                place = uint64(point)
                rank, value = scattered_ranks[place], scattered[place, _X]
                partner, row_sum = by_rank[rank], row_sums[rank]
                leaf = 2 * (int64(rank) >> WORD_BITS)
                far, nearest = enter_key(tree, int64(_DEPTH), leaf, int64(rank), by_rank)
                run += value * far + partner * scattered[place, _HIGHER]
                near = add_product(near, splat_octet(value), nearest)
                run_rows += row_sum * scattered[place, _ROW_SUM]
                sum_x, sum_y = sum_x + value, sum_y + partner
                sum_xy, sum_y_rows = sum_xy + value * partner, sum_y_rows + row_sum
            products, row_products = products + (run + total(near)), row_products + run_rows
            cell = cells[chunk, bucket]
            cell[SUM_X], cell[SUM_Y], cell[SUM_XY] = sum_x, sum_y, sum_xy
            cell[SUM_Y_ROWS] = sum_y_rows
    return products, row_products
