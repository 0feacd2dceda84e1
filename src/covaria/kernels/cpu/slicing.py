"""Least squares on a straight line in each slice of a column's sorted rows."""

import numpy as np
from numba import uint64

from covaria.basics import FloatArray, IntArray, RowArray
from covaria.kernels.cpu.compiler import kernel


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

    `sums` gets each output's sum. `out` is (4, columns): the rows used, their sum of squares, the
    part of it that the lines fit, and the coefficients that took.
    """
    levels, slopes = np.zeros(sums.shape[1]), np.zeros(sums.shape[1])
    for column in range(len(rising)):
        values, rows, count = rising[column], order[column], counts[column]
        scale = 0.5 / max(abs(values[0]), abs(values[count - 1]), 1e-300)
        start, used, squares, fitted, spent = 0, 0, 0.0, 0.0, 0
        while start < count:
            stop = start + size if start + 2 * size <= count else count
            last = values[stop - 1]
            if last != values[start] and stop < count and values[stop] == last:
                first = np.searchsorted(values[:count], last)
                if np.searchsorted(values[:count], last, "right") - first >= size:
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
                    fitted += levels[k] ** 2 / m + tilt
                    sums[column, k] += levels[k]
                    levels[k] = slopes[k] = 0.0
        out[0, column], out[1, column], out[2, column], out[3, column] = (
            used,
            squares,
            fitted,
            spent,
        )
