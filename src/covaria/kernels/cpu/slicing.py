"""Slices of a column's sorted rows: a straight line in each, or the course of their means."""

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from covaria.basics import BoolArray, FloatArray, IntArray, RowArray
from covaria.kernels.cpu.compiler import inlined, kernel

_SLICES, _SURE, _LEAST_TURN = 10, 2.9, 0.2
"""Means turn if they go back by so many standard errors, and by this share of their range."""


@inlined
def _count_below(values: FloatArray, count: int, limit: float, or_at: bool = False) -> int:
    """Bisect the first `count` values. Numba's searchsorted takes a second to compile."""
    low = 0
    while low < count:
        middle = (low + count) >> 1
        value = values[uint64(middle)]
        is_below = value < limit or (or_at and value == limit)
        low, count = (middle + 1, count) if is_below else (low, middle)
    return low


@kernel
def fit_slices(
    rising: FloatArray,
    order: RowArray,
    counts: IntArray,
    size: int,
    skips_zeros: bool,
    y: FloatArray,
    outputs: RowArray,
    sums: FloatArray,
    out: FloatArray,
) -> None:
    """A slice has at least `size` rows, and splits no ties. Row i holds `y[i]` in the output
    `outputs[i]` and 0 in the others; a single output needs no `outputs`.

    `sums` is (2, columns, outputs): each output's sum, and the squares of it that the lines fit.
    `out` is (3, columns): the rows used, their sum of squares, and the coefficients of the lines.
    """
    levels, slopes = np.zeros(sums.shape[2]), np.zeros(sums.shape[2])
    for column in range(len(rising)):
        values, rows, count = rising[column], order[column], counts[column]
        scale = 0.5 / max(abs(values[0]), abs(values[count - 1]), 1e-300)
        start, used, squares, spent = 0, 0, 0.0, 0
        while start < count:
            stop = start + size if start + 2 * size <= count else count
            last = values[stop - 1]
            if last != values[start] and stop < count and values[stop] == last:
                first = _count_below(values, count, last)
                if first + size <= count and values[first + size - 1] == last:
                    stop = first  # a long run of ties is a slice of its own
            while stop < count and values[stop] == values[stop - 1]:
                stop += 1
            origin, m, sx, sxx, level, slope = values[start] * scale, 0, 0.0, 0.0, 0.0, 0.0
            for place in range(start, stop):
                value, row = values[uint64(place)], rows[uint64(place)]
                if skips_zeros and value == 0:
                    continue
                x, own = value * scale - origin, y[row]
                m, sx, sxx, squares = m + 1, sx + x, sxx + x * x, squares + own * own
                if len(outputs):
                    levels[outputs[row]] += own
                    slopes[outputs[row]] += own * x
                else:
                    level, slope = level + own, slope + own * x
            start = stop
            if m:
                levels[0], slopes[0] = levels[0] + level, slopes[0] + slope
                spread = sxx - sx * sx / m
                used, spent = used + m, spent + 1 + (spread > 0)
                for k in range(len(levels)):
                    tilt = (slopes[k] - levels[k] * sx / m) ** 2 / spread if spread > 0 else 0.0
                    sums[0, column, k] += levels[k]
                    sums[1, column, k] += levels[k] ** 2 / m + tilt
                    levels[k] = slopes[k] = 0.0
        out[0, column], out[1, column], out[2, column] = used, squares, spent


@inlined
def _judge(
    means: FloatArray, sizes: FloatArray, places: FloatArray, variance: float
) -> tuple[float, bool]:
    """Return the trend of some slices' means in standard errors, and whether they turn."""
    n = total = centre = product = spread = between = rise = fall = 0.0
    highest, lowest = -np.inf, np.inf
    for k in range(_SLICES):
        size, mean, place = sizes[k], means[k], places[k]
        if size > 0:
            n, total, centre = n + size, total + size * mean, centre + size * place
            product, spread = product + size * place * mean, spread + size * place * place
            between, highest, lowest = (
                between + size * mean * mean,
                max(highest, mean),
                min(lowest, mean),
            )
            rise, fall = max(rise, mean - lowest), max(fall, highest - mean)
    product, spread = product - total * centre / n, spread - centre * centre / n
    if not spread * variance > 1e-9:
        return 0.0, False
    least, turns = _LEAST_TURN * (highest - lowest), False
    retreat = fall if product > 0 else rise
    if retreat > least:
        noise = max(variance * n - between + total * total / n, 0.0) / max(n - _SLICES, n / 2)
        for later in range(_SLICES):
            for k in range(later):
                back, both = (means[k] - means[later]) * np.sign(product), sizes[k] * sizes[later]
                turns |= (back > least) & (
                    back**2 * both > _SURE**2 * noise * (sizes[k] + sizes[later])
                )
    return product / np.sqrt(spread * variance), turns


@inlined
def _add_rows(ys: NDArray[np.float32], rows: RowArray, sums: NDArray[np.float32]) -> None:
    """Four at a time spare most of the passes over the sums."""
    for at in range(0, len(rows) - 3, 4):
        a, b, c, d = ys[rows[at]], ys[rows[at + 1]], ys[rows[at + 2]], ys[rows[at + 3]]
        for j in range(len(sums)):
            sums[j] += (a[j] + b[j]) + (c[j] + d[j])
    for at in range(len(rows) // 4 * 4, len(rows)):
        for j in range(len(sums)):
            sums[j] += ys[rows[at], j]


@kernel
def read_slices(
    rising: FloatArray,
    order: RowArray,
    counts: IntArray,
    ys: NDArray[np.float32],
    totals: FloatArray,
    variances: FloatArray,
    deviates: FloatArray,
    turns: BoolArray,
) -> None:
    """Judge each column of `ys` along slices of each sorted column. Ties go by their middle rank.

    If the ys have gaps, as many columns follow that are 1 where they are present. A sorted column
    that is shorter than they are is sparse, and the rows that it lacks are zeros. A single column
    that has several `totals` holds classes, each of which is judged as a flag.
    """
    width, m, hidden = len(totals), len(variances), len(ys) - rising.shape[1]
    sums, sizes, places = (
        np.empty((_SLICES, width), np.float32),
        np.empty(_SLICES),
        np.empty(_SLICES),
    )
    own, own_sizes = np.empty(_SLICES), np.empty(_SLICES)
    for column in range(len(rising)):
        values, rows, count = rising[column], order[column], counts[column]
        sums[:], sizes[:], places[:] = 0.0, 0.0, 0.0
        start, n, of_zeros = 0, count + hidden, -1
        while start < count:
            stop = _count_below(values, count, values[start], True)
            is_hidden = hidden > 0 and values[start] == 0
            first = start + hidden * (values[start] > 0)
            k = int((first + (stop - start + hidden * is_hidden) / 2) * _SLICES / n)
            # Every value that ends within this slice goes with it.
            edge = min((k + 1) * n // _SLICES - (first - start), count)
            if edge > stop and not is_hidden:
                stop = count if edge == count else _count_below(values, count, values[edge])
                if hidden and values[start] < 0:
                    stop = min(stop, _count_below(values, count, 0.0))
            size = stop - start + hidden * is_hidden
            sizes[k], places[k] = sizes[k] + size, places[k] + size * (first + size / 2) / n
            if is_hidden:
                of_zeros = k
            elif width == 1:
                total = 0.0
                for place in range(start, stop):
                    total += ys[rows[uint64(place)], 0]
                sums[k, 0] += total
            elif ys.shape[1] == 1:
                for place in range(start, stop):
                    sums[k, uint64(ys[rows[uint64(place)], 0])] += 1
            else:
                _add_rows(ys, rows[start:stop], sums[k])
            start = stop
        for j in range(width if of_zeros >= 0 else 0):
            rest = totals[j]
            for k in range(_SLICES):
                rest -= sums[k, j]
            sums[of_zeros, j] += rest
        for k in range(_SLICES):
            places[k] /= max(sizes[k], 1.0)
        for j in range(m):
            for k in range(_SLICES):
                own_sizes[k] = sums[k, m + j] if ys.shape[1] > m else sizes[k]
                own[k] = sums[k, j] / max(own_sizes[k], 1.0)
            deviates[column, j], turns[column, j] = _judge(own, own_sizes, places, variances[j])
