"""A radix argsort whose speed depends on neither the data nor the CPU's vector units.

Each value gets a short code that rises with it. Two counting passes order the codes, and the few
values that share a code are put right by insertion or, in a long run, by sorting that run again.
NumPy's AVX-512 sort is not used: on AMD's Zen 4 it takes five times as long as this one.
"""

import numpy as np
from numba import int64, uint64

from covaria.basics import BoolArray, FloatArray, IntArray, RowArray
from covaria.kernels.cpu.compiler import kernel, subroutine
from covaria.kernels.cpu.lanes import WIDTH, prefetch
from covaria.kernels.cpu.network import MOST_ROWS, sort_in_lanes
from covaria.kernels.scratch import empty

_CACHED_ROWS = 1 << 17
"""Longer columns are first scattered into buckets that fit the cache."""
_DIGIT_BITS = 12
_LONG_RUN = 24
_SAMPLE = 7
_STRIDE = 1024

Scratch = tuple[FloatArray, RowArray, RowArray, IntArray]


def sort_columns(columns: FloatArray) -> tuple[FloatArray, RowArray]:
    """Sort each row of a read-only (k, n) array of finite values; return them and their order."""
    k, n = columns.shape
    values, order = empty((k, n)), empty((k, n), np.uint32)
    if n <= _CACHED_ROWS:
        done = np.zeros(k, np.bool_)
        if 0 < n <= MOST_ROWS and k >= WIDTH:
            sort_in_lanes(columns, values, order, done)
        _sort_short(columns, values, order, done)
        return values, order
    bits = min(_DIGIT_BITS, n.bit_length() - 12)
    for column in range(k):
        bounds = np.zeros((1 << bits) + 1, np.int64)
        _scatter(columns[column], bits, values[column], order[column], bounds, np.empty(_STRIDE))
        _sort_buckets(values[column], order[column], bounds, np.diff(bounds).max())
    return values, order


@subroutine
def _scratch(n: int) -> Scratch:
    counts = np.empty(2 << _DIGIT_BITS, np.uint32)
    pending = np.empty(2 * (n // _LONG_RUN + 1), np.int64)
    return np.empty(n + _SAMPLE), np.empty(3 * n, np.uint32), counts, pending


@subroutine
def _height(value: float, centre: float, width: float) -> int:
    """An integer that rises with the value: evenly near the centre, logarithmically beyond."""
    offset = value - centre
    height = np.float64(abs(offset) + width).view(np.int64) - np.float64(width).view(np.int64)
    return int64(-height if offset < 0 else height)


@subroutine
def _centre_and_width(sample: FloatArray) -> tuple[float, float]:
    for place in range(1, _SAMPLE):
        for hole in range(place, 0, -1):
            left, right = sample[hole - 1], sample[hole]
            sample[hole - 1] = left if left < right else right
            sample[hole] = right if left < right else left
    # Without abs, zeros of both signs could give a width of -0.0, whose bits are negative.
    return sample[_SAMPLE // 2], abs(0.5 * sample[_SAMPLE - 2] - 0.5 * sample[1])


@subroutine
def _extent(values: FloatArray, size: int, centre: float, width: float) -> tuple[int, int]:
    least = greatest = _height(values[0], centre, width)
    for place in range(size):
        height = _height(values[place], centre, width)
        least = height if height < least else least
        greatest = height if height > greatest else greatest
    return least, greatest


@subroutine
def _shift_to_fit(span: int, bits: int) -> int:
    shift = uint64(0)
    for step in (32, 16, 8, 4, 2, 1):
        if uint64(span) >> (shift + uint64(step - 1)) >> uint64(bits):
            shift += uint64(step)
    return shift


@subroutine
def _sort_range(
    values: FloatArray, order: RowArray, start: int, stop: int, whole: bool, scratch: Scratch
) -> None:
    """Sort a range in place; or a `whole` column, which lies in the scratch and has no rows yet."""
    unsorted, work, counts, pending = scratch
    room = len(work) // 3
    codes, items, rows = work[:room], work[room:], work[2 * room :]
    waiting, centre, width = int64(0), 0.0, 0.0
    if whole:
        for k in range(_SAMPLE):
            unsorted[stop + k] = unsorted[(2 * k + 1) * stop // (2 * _SAMPLE)]
        centre, width = _centre_and_width(unsorted[stop:])
    while True:
        out, out_rows, size = values[start:stop], order[start:stop], stop - start
        for place in range(0 if whole else size):
            unsorted[place] = out[place]
        least, greatest = _extent(unsorted, size, centre, width)
        if whole or least < greatest:
            index_bits = int64(_shift_to_fit(size - 1, int64(0)))
            digit = (index_bits + 6) >> 1
            digit = _DIGIT_BITS if digit > _DIGIT_BITS else digit
            digit = 32 - index_bits if digit + index_bits > 32 else digit
            shift, radix = _shift_to_fit(greatest - least, 2 * digit), 1 << digit
            for place in range(size):
                codes[place] = uint64(_height(unsorted[place], centre, width) - least) >> shift
            _order_by_code(codes, size, digit, radix, items, rows, counts)
            for place in range(size):
                out[place] = unsorted[rows[place]]
            waiting = _repair(out, rows, codes, start, pending, waiting)
            if not whole:
                for place in range(size):
                    rows[place] = out_rows[rows[place]]
            for place in range(size):
                out_rows[place] = rows[place]
        if not waiting:
            return
        waiting -= 2
        # With no centre or width, different values differ in height, so a run always splits.
        start, stop, whole, centre, width = pending[waiting], pending[waiting + 1], False, 0.0, 0.0


@subroutine
def _order_by_code(
    codes: RowArray,
    size: int,
    digit: int,
    radix: int,
    items: RowArray,
    rows: RowArray,
    counts: RowArray,
) -> None:
    low, high, mask, bits = counts[:radix], counts[radix:], uint64(radix - 1), uint64(digit)
    for slot in range(2 * radix):
        counts[slot] = 0
    for place in range(size):
        low[codes[place] & mask] += 1
        high[codes[place] >> bits] += 1
    low_start = high_start = 0
    for slot in range(radix):
        low[slot], low_start = low_start, low_start + low[slot]
        high[slot], high_start = high_start, high_start + high[slot]
    for place in range(size):
        code = uint64(codes[place])
        target = low[code & mask]
        low[code & mask] = target + 1
        items[target] = uint64(place) << bits | code >> bits
    for place in range(size):
        item = uint64(items[place])
        target = high[item & mask]
        high[item & mask] = target + 1
        rows[target] = item >> bits


@subroutine
def _repair(
    values: FloatArray, rows: RowArray, codes: RowArray, start: int, pending: IntArray, waiting: int
) -> int:
    """Order short runs that share a code; add the long ones to `pending`."""
    one, place, size = uint64(1), uint64(1), uint64(len(values))
    while place < size:
        value, hole = values[place], place
        place += one
        if values[hole - one] <= value:
            continue
        row = rows[hole]
        while hole > 0 and values[hole - one] > value:
            values[hole], rows[hole] = values[hole - one], rows[hole - one]
            hole -= one
        values[hole], rows[hole] = value, row
        if place - hole > _LONG_RUN:
            while hole > 0 and codes[rows[hole - one]] == codes[row]:
                hole -= one
            while place < size and codes[rows[place]] == codes[row]:
                place += one
            pending[waiting], pending[waiting + 1] = start + int64(hole), start + int64(place)
            waiting += 2
    return waiting


@kernel
def _sort_short(columns: FloatArray, values: FloatArray, order: RowArray, done: BoolArray) -> None:
    n = columns.shape[1]
    scratch = _scratch(n)
    for column in range(len(columns)):
        if done[column]:
            continue
        for row in range(n):
            scratch[0][row] = columns[column, row]
        _sort_range(values[column], order[column], int64(0), n, n > 0, scratch)


@kernel
def _sort_buckets(values: FloatArray, order: RowArray, bounds: IntArray, longest: int) -> None:
    scratch = _scratch(longest)
    for bucket in range(len(bounds) - 1):
        start, stop = bounds[bucket], bounds[bucket + 1]
        if start < stop:
            _sort_range(values, order, start, stop, start == stop, scratch)


@kernel
def _scatter(
    column: FloatArray,
    bits: int,
    values: FloatArray,
    order: RowArray,
    bounds: IntArray,
    sample: FloatArray,
) -> None:
    """Scatter a long column into 2 ** bits buckets of rising values. `bounds` starts at zero."""
    n = len(column)
    for k in range(len(sample)):
        sample[k] = column[(k * 389 % len(sample)) * n // len(sample)]
    centre, width = _centre_and_width(sample)
    for k in range(len(sample)):
        sample[k] = column[k * n // len(sample)]
    # Beyond the sample's extent lie few values, and they join the end buckets.
    least, greatest = _extent(sample, len(sample), centre, width)
    shift = _shift_to_fit(greatest - least, bits)
    buckets, free = np.empty(_STRIDE, np.uint32), bounds[1:]
    for scattering in range(2):
        for start in range(0, n, _STRIDE):
            part = column[start : start + _STRIDE]
            for k in range(len(part)):
                height = _height(part[k], centre, width)
                height = least if height < least else greatest if height > greatest else height
                buckets[k] = uint64(height - least) >> shift
            if not scattering:
                for k in range(len(part)):
                    free[buckets[k]] += 1
                continue
            for k in range(len(part)):
                place = uint64(free[buckets[k]])
                free[buckets[k]] = place + uint64(1)
                prefetch(values, int64(place) + 8)
                prefetch(order, int64(place) + 16)
                values[place], order[place] = part[k], start + k
        if not scattering:
            filled = 0
            for bucket in range(len(free)):
                free[bucket], filled = filled, filled + free[bucket]
