"""Sixteen short columns sorted at once, one in each lane, by Batcher's merge exchange.

A key is the leading bits of a value, and then its row. The few values that share those bits are
put right by insertion.
"""

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from covaria.basics import BoolArray, FloatArray, RowArray
from covaria.kernels.cpu.compiler import inlined, kernel, subroutine
from covaria.kernels.cpu.lanes import WIDTH, load, maximum, minimum, store
from covaria.kernels.cpu.tree import LINE, on_cache_line

_ROW_BITS = 9
MOST_ROWS = 1 << _ROW_BITS
"""Beyond this the keys leave the fastest cache, and the radix sort is as quick."""

Keys = NDArray[np.int32]


@kernel
def sort_in_lanes(
    columns: FloatArray, values: FloatArray, order: RowArray, done: BoolArray
) -> None:
    """A column is not `done` if its keys tell too few of its values apart."""
    k, n = columns.shape
    exchanges, own = _exchanges(n), np.empty(n, np.int32)
    keys = on_cache_line(np.empty(n * WIDTH + LINE, np.int32))
    for first in range(0, k, WIDTH):
        count = WIDTH if first + WIDTH < k else k - first
        for lane in range(count):
            _write_keys(columns, first + lane, own, keys, lane)
        for exchange in range(len(exchanges)):
            low, high = exchanges[exchange] & 0xFFFF, exchanges[exchange] >> 16
            a, b = load(keys, low), load(keys, high)
            store(keys, low, minimum(a, b))
            store(keys, high, maximum(a, b))
        for lane in range(count):
            done[first + lane] = _read_keys(keys, lane, columns, first + lane, values, order)


@subroutine
def _exchanges(n: int) -> Keys:
    """Pairs of places in the keys, in Knuth's order and letters (algorithm 5.2.2 M)."""
    found, count, top = np.empty(n * _ROW_BITS * (_ROW_BITS + 1) // 4 + n, np.int32), 0, 1
    while 2 * top < n:
        top *= 2
    p = top
    while p:
        q, r, d = top, 0, p
        while d:
            for i in range(n - d):
                found[uint64(count)] = WIDTH * (i + (i + d << 16))
                count += i & p == r
            q, r, d = q >> 1, p, q - p
        p >>= 1
    return found[:count]


@inlined
def _write_keys(columns: FloatArray, column: int, own: Keys, keys: Keys, lane: int) -> None:
    x = columns[column]
    a, b, c = x[0], x[len(x) // 2], x[len(x) - 1]
    centre = b if (a < b) == (b < c) else a if (b < a) == (a < c) else c
    for row in range(len(x)):  # adding 0.0 gives both zeros one key
        bits = np.float32(x[row] - centre + 0.0).view(np.int32)
        own[row] = (bits ^ bits >> 31 & 0x7FFFFFFF) & -MOST_ROWS | row
    for row in range(len(x)):
        keys[uint64(row * WIDTH + lane)] = own[row]


@inlined
def _read_keys(
    keys: Keys, lane: int, columns: FloatArray, column: int, values: FloatArray, order: RowArray
) -> bool:
    x, out, rows = columns[column], values[column], order[column]
    largest, moves = -np.inf, 0
    for place in range(len(x)):
        row = keys[uint64(place * WIDTH + lane)] & (MOST_ROWS - 1)
        value, hole = x[uint64(row)], place
        if value < largest:
            while hole and out[hole - 1] > value:
                out[hole], rows[hole] = out[hole - 1], rows[hole - 1]
                hole -= 1
            moves += place - hole
            if moves > len(x):
                return False
        else:
            largest = value
        out[uint64(hole)], rows[uint64(hole)] = value, row
    return True
