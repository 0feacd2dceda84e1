"""The cross sum of distance covariance for folded scalars, in O(n log n): sum K_ij L_ij.

Each side of x is swept from the outside in, so that min(x_i, x_j) is always the later point's x.
A prefix tree over y's ranks gives each point its sum of min(y_i, y_j) over the earlier points.
"""

import numpy as np
from numba import int64, uint64

from covaria.basics import FloatArray, IntArray, RowArray
from covaria.kernels.cpu import lanes
from covaria.kernels.cpu.compiler import fused, inlined, kernel, subroutine
from covaria.kernels.cpu.folding import Records, Sorted, record_for
from covaria.kernels.cpu.lanes import add_product, prefetch, splat_octet
from covaria.kernels.cpu.tree import WORD_BITS, allocate, clear, enter_key

_STRIDE = 1024
"""Points gathered at a time. A gather within the tree's loop would wait out each cache miss."""


@inlined
def inwards(n: int, side: int) -> tuple[int, int, int]:
    """The size of one side of the median, its outermost place, and the step towards the median."""
    return (n - n // 2, n - 1, -1) if side else (n // 2, 0, 1)


@kernel
def cross_sums(
    xs: Sorted,
    ys: Sorted,
    records: Records,
    left: IntArray,
    right: IntArray,
    diagonal: float,
    depth: int,
    out: FloatArray,
) -> None:
    """For each pair (x = left, y = right), sum K_ij L_ij and the sum of row-sum products.

    `ys` and `records` are as `record_for` takes them.
    """
    tree = allocate(depth, records[2].shape[1], np.bool_(True))
    keys, values = np.empty(_STRIDE, np.uint32), np.empty(_STRIDE)
    for pair in range(len(left)):
        x, rows = xs[0][left[pair]], xs[1][left[pair]]
        at = record_for(ys, records, right, pair, diagonal)
        record = records[0][at], records[1][at], records[2][at]
        products = row_products = 0.0
        for side in range(2):
            (size, first, step), outer_rows = inwards(len(x), side), 0.0
            clear(tree, depth, len(record[2]))
            for start in range(0, size, _STRIDE):
                if x[first + step * start] == 0:  # the rest lie at the median
                    break
                length = _STRIDE if start + _STRIDE < size else size - start
                walk = first + step * start, step, length, start + diagonal
                run, outer_rows = _gather(x, rows, record, walk, outer_rows, keys, values)
                products += _sweep(tree, depth, keys, values, length, record[2], diagonal)
                row_products += run
        out[0, pair], out[1, pair] = 2 * products, row_products


@fused
def _gather(
    x: FloatArray,
    rows: RowArray,
    record: Records,
    walk: tuple[int, int, int, float],
    outer_rows: float,
    keys: RowArray,
    values: FloatArray,
) -> tuple[float, float]:
    """Also sums r_i s_i, arranged so that x's own row sums are not needed."""
    (first, step, length, weight), (key_by_row, row_sums, by_key), run = walk, record, 0.0
    for k in range(length):
        row, value = rows[uint64(first + step * k)], x[uint64(first + step * k)]
        key, row_sum = key_by_row[row], row_sums[row]
        keys[uint64(k)], values[uint64(k)] = key, value
        prefetch(by_key, int64(key))
        run += value * (outer_rows + weight * row_sum)
        outer_rows += row_sum
        weight += 1.0
    return run, outer_rows


@subroutine
def _sweep(
    tree: FloatArray,
    depth: int,
    keys: RowArray,
    values: FloatArray,
    length: int,
    by_key: FloatArray,
    diagonal: float,
) -> float:
    """Half of these points' share of the cross sum. The usual depths get loops of their own."""
    if depth == 1:
        return _sweep_at(tree, int64(1), keys, values, length, by_key, diagonal)
    if depth == 2:
        return _sweep_at(tree, int64(2), keys, values, length, by_key, diagonal)
    if depth == 3:
        return _sweep_at(tree, int64(3), keys, values, length, by_key, diagonal)
    return _sweep_at(tree, depth, keys, values, length, by_key, diagonal)


@fused
def _sweep_at(
    tree: FloatArray,
    depth: int,
    keys: RowArray,
    values: FloatArray,
    length: int,
    by_key: FloatArray,
    diagonal: float,
) -> float:
    far, near = 0.0, splat_octet(0.0)
    for k in range(length):
        key, value = int64(keys[uint64(k)]), values[uint64(k)]
        most, nearest = enter_key(tree, depth, key >> WORD_BITS, key, by_key)
        far += value * (most + 0.5 * diagonal * by_key[uint64(key)])
        near = add_product(near, splat_octet(value), nearest)
    return far + lanes.total(near)
