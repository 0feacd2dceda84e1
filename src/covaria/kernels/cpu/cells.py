"""Passes over the cells of a block that every measure needs."""

from typing import Any

import numpy as np
from numba import int64, uint64
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from covaria.basics import CONSTANT, INFINITE, MISSING, BoolArray, FloatArray, IntArray, RowArray
from covaria.kernels import scratch
from covaria.kernels.cpu.compiler import inlined, kernel
from covaria.kernels.cpu.lanes import OCTET, prefetch, transpose_square

_BAND = 32
"""Rows transposed at a time."""


def can_transpose(tile: NDArray[Any]) -> bool:
    """Only the usual types of a large table can be, as each costs a compilation."""
    is_usual = tile.dtype in (np.float64, np.float32, np.int8, np.uint8)
    return is_usual and tile.flags.aligned and min(tile.strides) == tile.itemsize


def transpose(tile: NDArray[Any]) -> FloatArray:
    """The (k, n) floats of an (n, k) tile whose rows lie together."""
    n, k = tile.shape
    step = tile.strides[0] // tile.itemsize
    memory = as_strided(tile, ((n - 1) * step + k,), (tile.itemsize,), writeable=False)
    columns = scratch.empty((k, n))
    _transpose(memory, step, columns)
    return columns


@kernel
def _transpose(memory: NDArray[Any], step: int, columns: FloatArray) -> None:
    (k, n), line = columns.shape, 64 // memory.itemsize
    for start in range(0, n, _BAND):
        stop = start + _BAND if start + _BAND < n else n
        if k < 8 * line:  # pieces this short escape the hardware's prefetcher
            for row in range(stop, stop + _BAND):
                for column in range(0, k + line - 1, line):
                    prefetch(memory, row * step + column)
        if k < OCTET or n < OCTET:
            for column in range(k):
                for row in range(start, stop):
                    columns[column, uint64(row)] = memory[uint64(row * step + column)]
            continue
        for left in range(0, k, OCTET):  # the last squares overlap their neighbours
            column = left if left + OCTET < k else k - OCTET
            for top in range(start, stop, OCTET):
                row = top if top + OCTET < n else n - OCTET
                transpose_square(memory, row * step + column, step, columns, column * n + row, n)


def find_validity_flags(columns: FloatArray) -> IntArray:
    """Mark each row of a read-only (k, n) array as MISSING, INFINITE or CONSTANT."""
    flags = np.empty(len(columns), np.int64)
    _find_validity_flags(columns, flags)
    return flags


@kernel
def _find_validity_flags(columns: FloatArray, flags: IntArray) -> None:
    for column in range(len(columns)):
        values = columns[column]
        first = np.nan
        for row in range(len(values)):
            first = values[row]
            if first == first:
                break
        missing = infinite = different = 0
        for row in range(len(values)):
            value = values[row]
            missing += value != value
            infinite += abs(value) == np.inf
            different += (value < first) | (value > first)
        flags[column] = (
            MISSING * (missing > 0) + INFINITE * (infinite > 0) + CONSTANT * (different == 0)
        )


@kernel
def count_changes(columns: FloatArray, out: IntArray) -> None:
    for column in range(len(columns)):
        values, following = columns[column], columns[column, 1:]
        changes = np.int64(values[0] != values[-1])
        for row in range(len(following)):
            changes += values[row] != following[row]
        out[column] = changes


@kernel
def find_rare(
    columns: FloatArray, which: IntArray, kept: BoolArray, most: IntArray, out: BoolArray
) -> None:
    """Whether at most `most` kept rows of each chosen column differ from their majority.

    `kept` has a line for each, or one for all.
    """
    for at in range(len(which)):
        others = _count_others(columns, which[at], kept, at if len(kept) > 1 else 0, most[at])
        out[at] = others <= most[at]


@inlined
def _count_others(columns: FloatArray, column: int, kept: BoolArray, line: int, most: int) -> int:
    """By Boyer and Moore's vote, unless a quick count is enough: of three rows that all differ, two
    are unusual."""
    x, keeps = columns[column], kept[line]
    half, third, others = len(x) // 2, len(x) // 3, 0
    for row in range(third):
        middle, last = uint64(row + third), uint64(row + 2 * third)
        a, b, c = x[row], x[middle], x[last]
        differ = int64((a != b) | (a != c)) + int64((a != b) & (a != c) & (b != c))
        others += differ * (keeps[row] & keeps[middle] & keeps[last])
    if others > most:
        return others
    early, late, keeps_late = x[:half], x[half:], keeps[half:]
    leader, lead = late[len(late) - 1], int64(len(late) > half and keeps[len(x) - 1])
    for row in range(half):
        votes = int64(keeps[row]) + int64(keeps_late[row])
        if votes < 2 or early[row] == late[row]:
            value = early[row] if keeps[row] else late[row]
            lead += votes if value == leader else -votes
            if lead < 0:
                leader, lead = value, -lead
    others = 0
    for row in range(len(x)):
        others += keeps[row] & (x[row] != leader)
    return others


@kernel
def sum_by_class(columns: FloatArray, rows: RowArray, classes: RowArray, out: FloatArray) -> None:
    """Add to `out[column, class]` the values, the gaps and the positive values.

    Sparse columns come with their `rows`.
    """
    for column in range(len(columns)):
        values, sums = columns[column], out[column]
        for at in range(len(values)):
            value = values[at]
            if value != 0:
                own = classes[rows[column, at] if len(rows) else uint64(at)]
                sums[own, 0] += value if value == value else 0.0
                sums[own, 1] += value != value
                sums[own, 2] += value > 0
