"""Sums over two kernel matrices, a thread to a row: O(n^2) time, O(n) memory.

The kernels are those of `kernels.cpu.pairwise.Cloud`, but for the Gaussian one. That is taken
about the origin, as w_i + w_j + exp(-d ** 2) - 1 with w_i = 1 - exp(-|p_i| ** 2): centred it is the
same, and it keeps its digits where nearly all points coincide.

A batch of clouds is an array of shape (k, groups, fields, GROUP): a thread meets a group of points
at a time, in registers. Both halves of each matrix are summed, which needs no atomics.
"""

import math
from typing import Any

from numba import float64

from covaria.kernels.cpu.pairwise import CATEGORY, GAUSSIAN
from covaria.kernels.cuda.compiler import (
    Floats2,
    Floats3,
    Floats4,
    Indices,
    cuda,
    kernel,
    subroutine,
)

GROUP = 8
# A point's fields: its weight; if it is far, the field that holds its kernel with each point, and
# otherwise 0; those fields; and then its coordinates.
WEIGHT, FAR_FIELD, FIRST_FAR = range(3)
# A cloud's traits.
FORM, PARAMETER, FIRST_COORDINATE, FIELDS = range(4)
# The sums of a row.
X_ROW, Y_ROW, XY, XX, YY = range(5)
ROW_SUMS = 5


@subroutine
def _fill(cloud: Any, traits: Any, row: int, group: int, out: Any) -> None:
    """`out[k]` becomes the kernel between `row` and point k of a group."""
    own, slot, others = cloud[row // GROUP], row % GROUP, cloud[group]
    for k in range(GROUP):
        out[k] = 0.0
    for field in range(int(traits[FIRST_COORDINATE]), int(traits[FIELDS])):
        coordinate, theirs = own[field, slot], others[field]
        for k in range(GROUP):
            gap = theirs[k] - coordinate
            out[k] += gap * gap

    form, parameter, weight = traits[FORM], traits[PARAMETER], own[WEIGHT, slot]
    for k in range(GROUP):
        other = others[WEIGHT, k]
        if weight == 0 or other == 0:  # exactly 0, however the distance was rounded
            out[k] = 0.0
        elif form == GAUSSIAN:
            out[k] = weight + other + math.expm1(-out[k])
        elif form == CATEGORY:
            out[k] = 0.5 * (1.0 + parameter if out[k] == 0 else parameter)
        elif parameter == 1:
            out[k] = 0.5 * (weight + other - math.sqrt(out[k]))
        else:
            out[k] = 0.5 * (weight + other - math.pow(out[k], parameter / 2))

    if traits[FIRST_COORDINATE] > FIRST_FAR:
        for k in range(GROUP):
            if own[FAR_FIELD, slot] > 0:
                out[k] = others[int(own[FAR_FIELD, slot]), k]
            elif others[FAR_FIELD, k] > 0:
                out[k] = own[int(others[FAR_FIELD, k]), slot]


@kernel
def add_strip(
    xs: Floats4,
    x_traits: Floats2,
    ys: Floats4,
    y_traits: Floats2,
    left: Indices,
    right: Indices,
    diagonal: float,
    first_group: int,
    last_group: int,
    sums: Floats3,
) -> None:
    """Add, to each pair's sums by row, the columns of K and L in these groups."""
    _, pairs, n = sums.shape
    ks = cuda.local.array(GROUP, float64)
    ls = cuda.local.array(GROUP, float64)
    for unit in range(cuda.grid(1), pairs * n, cuda.gridsize(1)):
        pair, row = unit // n, unit % n
        a, b = left[pair], right[pair]
        x_row = y_row = xy = xx = yy = 0.0
        for group in range(first_group, last_group):
            _fill(xs[a], x_traits[a], row, group, ks)
            _fill(ys[b], y_traits[b], row, group, ls)
            for k in range(GROUP):
                column = group * GROUP + k
                if column < n and (column != row or diagonal > 0):
                    x_row += ks[k]
                    y_row += ls[k]
                    xy += ks[k] * ls[k]
                    xx += ks[k] * ks[k]
                    yy += ls[k] * ls[k]
        sums[X_ROW, pair, row] += x_row
        sums[Y_ROW, pair, row] += y_row
        sums[XY, pair, row] += xy
        sums[XX, pair, row] += xx
        sums[YY, pair, row] += yy
