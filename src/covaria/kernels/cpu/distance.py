"""The cross sum of distance covariance for folded scalars, in O(n log n): sum K_ij L_ij.

Each side of x is swept from the outside in, so that min(x_i, x_j) is always the later point's x.
A prefix tree over y's ranks gives each point its sum of min(y_i, y_j) over the earlier points.

Updates to memory set the pace, so the lowest levels store little. Within a word of 64 ranks, a
count is a count of bits; within 8, a sum is y's own sorted values under those bits.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from numba import int32, int64, uint64
from numpy.typing import NDArray

from covaria.basics import FloatArray, IntArray
from covaria.kernels.cpu import lanes
from covaria.kernels.cpu.compiler import inlined, kernel, subroutine
from covaria.kernels.cpu.folding import Records, Sorted, record_for
from covaria.kernels.cpu.lanes import OCTET, load_octet, splat_octet
from covaria.kernels.cpu.tree import (
    FAN,
    FAN_BITS,
    LINE,
    WORD,
    WORD_BITS,
    add_above,
    add_below,
    level_starts,
    on_cache_line,
)

_MAX_DEPTH = 6
_STRIDE = 256
"""Points gathered at a time. A gather within the tree's loop would wait out each cache miss."""

Shape = tuple[tuple[int, ...], int, int]
"""Level starts, depth and the size of one tree."""
Forest = tuple[tuple[int, ...], int, int, FloatArray, NDArray[np.int32]]
"""That, then sums and counts. A leaf's number is doubled, and has the side of y's median added."""
Words = tuple[NDArray[np.uint64], FloatArray]
"""A bit for each key that has entered, and for each word one node of sums over its octets."""


@lru_cache(maxsize=256)
def tree_shape(leaves: int) -> Shape:
    starts = level_starts(leaves)
    return (*starts, *[0] * _MAX_DEPTH)[:_MAX_DEPTH], len(starts) - 1, starts[-1]


@subroutine
def allocate(shape: Shape, trees: int) -> Forest:
    starts, depth, size = shape
    sums, counts = np.empty(trees * size + LINE), np.empty(trees * size + LINE, np.int32)
    return starts, depth, size, on_cache_line(sums), on_cache_line(counts)


@subroutine
def allocate_words(keys: int) -> Words:
    return np.empty(keys >> WORD_BITS, np.uint64), on_cache_line(np.empty(keys // FAN + LINE))


@inlined
def clear(sums: FloatArray, counts: NDArray[Any]) -> None:
    for slot in range(len(sums)):
        sums[slot] = 0.0
    for slot in range(len(counts)):
        counts[slot] = 0


@inlined
def enter(forest: Forest, leaf: int, value: float, sums_lower: bool) -> tuple[float, int]:
    """Add a point. Of the earlier ones on its side, return the sum of the values in lower leaves
    (or else in higher ones), and the count of those in higher leaves."""
    starts, depth, tree_size, sums, counts = forest
    tree, total, higher = (leaf & 1) * tree_size, -0.0, 0
    for level in range(_MAX_DEPTH):  # a constant bound, so that the loop is unrolled
        slot = tree + starts[level] + (leaf >> 1 + FAN_BITS * level)
        total += sums[uint64(slot)]
        higher += counts[uint64(slot)]
        if sums_lower:
            add_above(sums, slot, value)
        else:
            add_below(sums, slot, value)
        add_below(counts, slot, int32(1))
        if level + 1 == depth:
            break
    return total, higher


@inlined
def enter_key(
    forest: Forest, words: Words, leaf: int, key: int, by_key: FloatArray
) -> tuple[float, Any]:
    """Add a point. Return its sum of min(y, y') over earlier ones, as a number and some lanes."""
    bits, sums = words
    value, at, bit = by_key[uint64(key)], uint64(key >> WORD_BITS), uint64(key & (WORD - 1))
    word, own = bits[at], uint64(1) << bit
    bits[at] = word | own
    lower, higher = enter(forest, leaf, value, True)
    lower += sums[uint64(key >> FAN_BITS)]
    add_above(sums, key >> FAN_BITS, value)
    seen = (word & own - uint64(1)) >> uint64(key & (WORD - OCTET))
    nearest = lanes.chosen(load_octet(by_key, key & -OCTET), seen)
    return lower + (higher + lanes.count_bits(word >> bit)) * value, nearest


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
    shape: Shape,
    out: FloatArray,
) -> None:
    """For each pair (x = left, y = right), sum K_ij L_ij and the sum of row-sum products.

    `ys` and `records` are as `record_for` takes them.
    """
    forest, words = allocate(shape, int64(2)), allocate_words(records[2].shape[1])
    keys, gathered = np.empty(_STRIDE, np.uint32), np.empty(_STRIDE)
    for pair in range(len(left)):
        x, rows, at = (
            xs[0][left[pair]],
            xs[1][left[pair]],
            record_for(ys, records, right, pair, diagonal),
        )
        key_by_row, row_sums, by_key = records[0][at], records[1][at], records[2][at]
        products = row_products = 0.0
        for side in range(2):
            (size, first, step), outer_rows = inwards(len(x), side), 0.0
            clear(forest[3], forest[4])
            clear(words[1], words[0])
            for start in range(0, size, _STRIDE):
                if x[first + step * start] == 0:  # the rest lie at the median
                    break
                length = _STRIDE if start + _STRIDE < size else size - start
                for k in range(length):
                    row = rows[uint64(first + step * (start + k))]
                    keys[k], gathered[k] = key_by_row[row], row_sums[row]
                far = run = 0.0
                near, weight = splat_octet(0.0), start + diagonal
                for k in range(length):
                    key, value = int64(keys[k]), x[uint64(first + step * (start + k))]
                    most, nearest = enter_key(forest, words, key >> WORD_BITS, key, by_key)
                    far += value * (most + 0.5 * diagonal * by_key[uint64(key)])
                    near += value * nearest
                    # sum r_i s_i, arranged so that x's own row sums are not needed
                    run += value * (outer_rows + weight * gathered[k])
                    outer_rows += gathered[k]
                    weight += 1.0
                products += 2 * (far + lanes.total(near))
                row_products += run
        out[0, pair], out[1, pair] = products, row_products
