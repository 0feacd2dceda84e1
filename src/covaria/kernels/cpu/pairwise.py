"""Sums over two kernel matrices, streamed a strip of rows at a time: O(n^2) time, O(n) memory."""

import math
from typing import NamedTuple

import numpy as np
from numba import int64

from covaria.basics import FloatArray, IntArray
from covaria.kernels.cpu import lanes
from covaria.kernels.cpu.compiler import inlined, kernel, subroutine
from covaria.kernels.cpu.lanes import WIDTH

BROWNIAN, CATEGORY, GAUSSIAN = range(3)
PADDING = WIDTH
"""Spare places after the n of every array, as vector loads run past the end."""
_TILE = 256
_TAYLOR = tuple(1 / math.factorial(k) for k in range(13, -1, -1))


class Cloud(NamedTuple):
    """The points of one variable, and their kernel as a function of their distance d.

    - BROWNIAN: (w_i + w_j - d ** parameter) / 2
    - CATEGORY: w_i w_j ((d == 0) + parameter) / 2
    - GAUSSIAN: exp(-d ** 2)
    """

    form: int
    parameter: float
    coordinates: FloatArray
    """(dimensions, at least n + PADDING)"""
    weights: FloatArray
    """(n + PADDING,)"""
    far: IntArray
    """Rows whose kernel values are not computed, but given..."""
    far_kernels: FloatArray
    """...here: (len(far), n + PADDING)."""


@inlined
def exp_negative(value: float) -> float:
    """exp(-value) for value >= 0, to an ulp or two, in operations that vectorise; libm's do not."""
    bounded = value if value < 300.0 else 300.0  # its square must not be subnormal
    halvings = np.rint(bounded * 1.4426950408889634)
    rest = (halvings * 0.6931471803691238 - bounded) + halvings * 1.9082149292705877e-10
    series = 0.0
    for k in range(len(_TAYLOR)):
        series = series * rest + _TAYLOR[k]
    biased = np.float64(2.0**52 + 1023 - halvings).view(np.int64)
    return series * np.int64(biased << 52).view(np.float64)


@subroutine
def fill_row(cloud: Cloud, row: int, start: int, size: int, out: FloatArray) -> None:
    """`out[k]` becomes the kernel between `row` and `start + k`; then zeros, to a whole vector."""
    form, parameter, coordinates, weights, far, far_kernels = cloud
    stride = coordinates.shape[1]
    for block in range(0, size, WIDTH):
        squares = lanes.splat(0.0)
        for dimension in range(len(coordinates)):
            others = lanes.load(coordinates, dimension * stride + start + block)
            gaps = lanes.subtract(others, lanes.splat(coordinates[dimension, row]))
            squares = lanes.add_product(squares, gaps, gaps)
        lanes.store(out, block, squares)

    whole, own, other = (size + WIDTH - 1) & -WIDTH, weights[row], weights[start:]
    if form == GAUSSIAN:
        for k in range(whole):
            out[k] = exp_negative(out[k])
    elif form == CATEGORY:
        for k in range(whole):
            out[k] = 0.5 * own * other[k] * ((out[k] == 0) + parameter)
    elif parameter == 1:
        for k in range(whole):
            out[k] = 0.5 * (own + other[k] - math.sqrt(out[k]))
    else:
        for k in range(size):
            out[k] = 0.5 * (own + other[k] - out[k] ** (parameter / 2))

    for index in range(len(far)):
        if far[index] == row:
            for k in range(size):
                out[k] = far_kernels[index, start + k]
        elif start <= far[index] < start + size:
            out[far[index] - start] = far_kernels[index, row]
    for k in range(size, whole):
        out[k] = 0.0


@kernel
def strip_sums(
    x: Cloud, y: Cloud, first: int, last: int, x_rows: FloatArray, y_rows: FloatArray
) -> tuple[float, float, float]:
    """sum K_ij L_ij, K_ij^2 and L_ij^2 over first <= i < last and j > i.

    Each K_ij is added to `x_rows` at both i and j, and likewise for y.
    """
    n = len(x.weights) - PADDING
    a, b = np.empty(_TILE + WIDTH), np.empty(_TILE + WIDTH)
    xy = xx = yy = 0.0
    for tile in range(first & -WIDTH, n, _TILE):  # on cache lines, as the coordinates are
        stop = tile + _TILE if tile + _TILE < n else n
        zeros = tile_xy = tile_xx = tile_yy = lanes.splat(0.0)
        for row in range(first, last if last < stop else stop - 1):
            start = tile if tile > row else row + 1
            fill_row(x, row, start, stop - start, a)
            fill_row(y, row, start, stop - start, b)
            x_sum = y_sum = zeros
            for block in range(int64(0), stop - start, WIDTH):
                ks, ls, at = lanes.load(a, block), lanes.load(b, block), start + block
                tile_xy = lanes.add_product(tile_xy, ks, ls)
                tile_xx = lanes.add_product(tile_xx, ks, ks)
                tile_yy = lanes.add_product(tile_yy, ls, ls)
                x_sum, y_sum = lanes.add(x_sum, ks), lanes.add(y_sum, ls)
                lanes.store(x_rows, at, lanes.add(lanes.load(x_rows, at), ks))
                lanes.store(y_rows, at, lanes.add(lanes.load(y_rows, at), ls))
            x_rows[row] += lanes.total(x_sum)
            y_rows[row] += lanes.total(y_sum)
        xy += lanes.total(tile_xy)
        xx += lanes.total(tile_xx)
        yy += lanes.total(tile_yy)
    return xy, xx, yy
