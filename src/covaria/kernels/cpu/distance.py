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

from covaria.basics import FloatArray, IntArray, RowArray
from covaria.kernels.cpu import lanes
from covaria.kernels.cpu.compiler import inlined, kernel, subroutine
from covaria.kernels.cpu.folding import Records, write_record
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

DIRECT_ROWS = 512
"""Up to here a side of x has so few pairs that taking each, eight at a time, beats the tree."""
_MAX_DEPTH = 6
_PART = DIRECT_ROWS // 2 + OCTET
_STRIDE = 256
"""Points gathered at a time. A gather within the tree's loop would wait out each cache miss."""

Shape = tuple[tuple[int, ...], int, int]
"""Level starts, depth and the size of one tree."""
Forest = tuple[tuple[int, ...], int, int, FloatArray, NDArray[np.int32]]
"""That, then sums and counts. A leaf's number is doubled, and has the side of y's median added."""
Words = tuple[NDArray[np.uint64], FloatArray]
"""A bit for each key that has entered, and for each word one node of sums over its octets."""
Scratch = tuple[Forest, Words, RowArray, FloatArray, FloatArray]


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
def _inwards(n: int, side: int) -> tuple[int, int, int]:
    """The size of one side of the median, its outermost place, and the step towards the median."""
    return (n - n // 2, n - 1, -1) if side else (n // 2, 0, 1)


@inlined
def _on_tree(
    x: FloatArray, rows: RowArray, side: int, y: Records, diagonal: float, scratch: Scratch
) -> tuple[float, float]:
    """Both sums, over one side of x."""
    (key_by_row, row_sums, by_key), (forest, words, keys, gathered, _) = y, scratch
    size, first, step = _inwards(len(x), side)
    clear(forest[3], forest[4])
    clear(words[1], words[0])
    products = row_products = outer_rows = 0.0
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
    return products, row_products


@inlined
def _each_pair(x: FloatArray, y: FloatArray, first: int, last: int, diagonal: float) -> Any:
    """Lanes of half the cross sum of points on one side of both medians. Zeros follow the last."""
    total = zero = splat_octet(0.0)
    for block in range(first, last, OCTET):
        own = load_octet(y, block)
        even, odd = 0.5 * diagonal * own, zero
        for k in range(OCTET - 1):
            odd += lanes.above(lanes.minimum(own, splat_octet(y[uint64(block + k)])), k)
        for start in range(first, block, OCTET):
            even += _with_four(own, y, start)
            odd += _with_four(own, y, start + 4)
        total += load_octet(x, block) * (even + odd)
    return total


@inlined
def _with_four(own: Any, y: FloatArray, start: int) -> Any:
    a, b, c, d = y[uint64(start)], y[uint64(start + 1)], y[uint64(start + 2)], y[uint64(start + 3)]
    first = lanes.minimum(own, splat_octet(a)) + lanes.minimum(own, splat_octet(b))
    return first + (lanes.minimum(own, splat_octet(c)) + lanes.minimum(own, splat_octet(d)))


@inlined
def _directly(
    x: FloatArray, rows: RowArray, side: int, y: Records, diagonal: float, scratch: Scratch
) -> tuple[float, float]:
    """What `_on_tree` gives, after parting the points by their side of y's median."""
    (key_by_row, row_sums, by_key), (_, _, _, xs, ys) = y, scratch
    size, first, step = _inwards(len(x), side)
    lower, upper, weight = 0, _PART, diagonal
    row_products = outer_rows = 0.0
    for k in range(size):
        row, value = rows[uint64(first + step * k)], x[uint64(first + step * k)]
        key, row_sum = key_by_row[row], row_sums[row]
        above = int64(key) >> WORD_BITS & 1
        place = uint64(lower + (upper - lower & -above))
        xs[place], ys[place] = value, by_key[key]
        lower, upper = lower + 1 - above, upper + above
        row_products += value * (outer_rows + weight * row_sum)
        outer_rows += row_sum
        weight += 1.0
    total = zero = splat_octet(0.0)
    for start, stop in ((0, lower), (_PART, upper)):
        lanes.store(xs, stop, zero)
        lanes.store(ys, stop, zero)
        total += _each_pair(xs, ys, start, stop, diagonal)
    return 2 * lanes.total(total), row_products


@inlined
def _one_pair(
    values: FloatArray,
    order: RowArray,
    records: Records,
    i: int,
    j: int,
    diagonal: float,
    scratch: Scratch,
) -> tuple[float, float]:
    x, y = values[i], (records[0][j], records[1][j], records[2][j])
    products = row_products = 0.0
    for side in range(2):
        if len(x) > DIRECT_ROWS:
            sums = _on_tree(x, order[i], side, y, diagonal, scratch)
        else:
            sums = _directly(x, order[i], side, y, diagonal, scratch)
        products, row_products = products + sums[0], row_products + sums[1]
    return products, row_products


@kernel
def cross_sums(
    values: FloatArray,
    order: RowArray,
    ys: tuple[FloatArray, RowArray],
    records: Records,
    left: IntArray,
    right: IntArray,
    diagonal: float,
    shape: Shape,
    out: FloatArray,
) -> None:
    """For each pair (x = left, y = right), sum K_ij L_ij and the sum of row-sum products.

    `records` is room for one y, whose records stay in the cache while its pairs follow each other.
    If `ys` is empty, it holds those of every y instead.
    """
    forest, words = allocate(shape, int64(2)), allocate_words(records[2].shape[1])
    parts = on_cache_line(np.empty(4 * _PART + LINE))
    scratch = forest, words, np.empty(_STRIDE, np.uint32), parts[: 2 * _PART], parts[2 * _PART :]
    for pair in range(len(left)):
        at = 0 if len(ys[0]) else right[pair]
        if len(ys[0]) and (pair == 0 or right[pair] != right[pair - 1]):
            write_record(ys[0], ys[1], right[pair], diagonal, records, at)
        sums = _one_pair(values, order, records, left[pair], at, diagonal, scratch)
        out[0, pair], out[1, pair] = sums
