"""How many points lie below and to the left of each: the sums of Kendall's tau and Hoeffding's D.

Points enter in x's order, a run of ties at a time, and are counted on a prefix tree over y's
order. Each leaf is a word with one bit a point, so that a million points fit the cache.
"""

import numpy as np
from numba import int32, int64, uint64
from numpy.typing import NDArray

from covaria.basics import FloatArray, IntArray, RowArray
from covaria.kernels.cpu.compiler import inlined, kernel
from covaria.kernels.cpu.lanes import above, add, count_bits, load_octet, splat_octet, store
from covaria.kernels.cpu.tree import FAN, FAN_BITS, WORD_BITS, aligned_empty

_MAX_DEPTH = 8

Counter = tuple[tuple[int, ...], int, NDArray[np.int32], NDArray[np.uint64]]
"""Level starts, depth, the tree's counts and the words."""
Sorted = tuple[RowArray, RowArray, RowArray]
"""Rows or places, and where each place's run of ties begins and ends."""


def allocate_counter(n: int) -> Counter:
    words = nodes = (n >> WORD_BITS) + 1
    starts: list[int] = []
    size = 0
    while nodes > 1 or not starts:
        starts.append(size)
        nodes = -(-nodes // FAN)
        size += nodes * FAN
    padded = (*starts, *[0] * (_MAX_DEPTH - len(starts)))
    return padded, len(starts), aligned_empty(size, np.int32), np.empty(words, np.uint64)


@inlined
def _count_before(counter: Counter, place: int) -> int:
    starts, depth, counts, words = counter
    leaf = place >> WORD_BITS
    count = count_bits(words[uint64(leaf)] & (uint64(1) << uint64(place & 63)) - uint64(1))
    for level in range(_MAX_DEPTH):  # a constant bound, so that the loop is unrolled
        if level < depth:
            count += counts[uint64(starts[level] + (leaf >> FAN_BITS * level))]
    return count


@inlined
def _insert(counter: Counter, place: int) -> None:
    starts, depth, counts, words = counter
    leaf = place >> WORD_BITS
    words[uint64(leaf)] |= uint64(1) << uint64(place & 63)
    for level in range(_MAX_DEPTH):
        if level < depth:
            slot = starts[level] + (leaf >> FAN_BITS * level)
            later = above(splat_octet(int32(1)), slot & FAN - 1)
            store(counts, slot & -FAN, add(load_octet(counts, slot & -FAN), later))


@kernel
def concordance_sums(
    xs: Sorted,
    ys: Sorted,
    y_tied: IntArray,
    left: IntArray,
    right: IntArray,
    hoeffding: bool,
    counter: Counter,
    scratch: RowArray,
    out: FloatArray,
) -> None:
    """Count concordant less discordant pairs of points, or find Hoeffding's D1, D2 and D3.

    `xs` starts with the rows in sorted order, and `ys` with each row's place in sorted order.
    """
    n = scratch.shape[1]
    lows, highs, places, earlier = scratch[0], scratch[1], scratch[2], scratch[3]
    for pair in range(len(left)):
        x, y, tied = left[pair], right[pair], y_tied[right[pair]] > 0
        rows, stops, place_of = xs[0][x], xs[2][x], ys[0][y]
        for k in range(n):  # a gather within the tree's loop would wait out each cache miss
            places[k] = place_of[rows[k]]
        if tied:
            for k in range(n):
                lows[k], highs[k] = ys[1][y, places[k]], ys[2][y, places[k]]
        for slot in range(len(counter[2])):
            counter[2][slot] = 0
        for slot in range(len(counter[3])):
            counter[3][slot] = 0

        balance, d1, d2, d3, start = 0, 0.0, 0.0, 0.0, 0
        while start < n:
            stop = int64(stops[uint64(start)])
            run = range(uint64(start), uint64(stop))
            for k in run:  # points with a smaller y count twice, and those with an equal y once
                if tied:
                    count = _count_before(counter, int64(lows[k]))
                    count += _count_before(counter, int64(highs[k]))
                else:
                    count = 2 * _count_before(counter, int64(places[k]))
                balance += count - start
                if hoeffding:
                    earlier[k] = count
            for k in run:
                _insert(counter, int64(places[k]))
            if hoeffding:
                r = 0.5 * (start + stop + 1)
                for k in run:
                    low = int64(lows[k] if tied else places[k])
                    high = int64(highs[k]) if tied else low + 1
                    count = int64(earlier[k]) + 1
                    if stop - start > 1:
                        count = _count_before(counter, low) + _count_before(counter, high)
                    q, s = 0.25 * (earlier[k] + count - 1), 0.5 * (low + high + 1)
                    d1 += q * (q - 1)
                    d2 += (r - 1) * (r - 2) * (s - 1) * (s - 2)
                    d3 += (r - 2) * (s - 2) * q
            start = stop
        out[0, pair], out[1, pair], out[2, pair], out[3, pair] = balance, d1, d2, d3
