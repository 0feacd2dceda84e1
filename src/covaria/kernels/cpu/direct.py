"""The cross sum of `distance`, for variables so short that taking each pair beats the tree."""

from typing import Any

import numpy as np
from numba import int64, uint64

from covaria.basics import FloatArray, IntArray
from covaria.kernels.cpu import lanes
from covaria.kernels.cpu.compiler import inlined, kernel
from covaria.kernels.cpu.distance import inwards
from covaria.kernels.cpu.folding import Records, Sorted, record_for
from covaria.kernels.cpu.lanes import OCTET, load_octet, splat_octet
from covaria.kernels.cpu.tree import LINE, WORD_BITS, on_cache_line

DIRECT_ROWS = 320
_PART = DIRECT_ROWS // 2 + OCTET


@kernel
def cross_directly(
    xs: Sorted,
    ys: Sorted,
    records: Records,
    left: IntArray,
    right: IntArray,
    diagonal: float,
    out: FloatArray,
) -> None:
    """As `cross_sums`. Each side of x is first parted by the side of y's median."""
    parts = on_cache_line(np.empty(4 * _PART + LINE))
    part_x, part_y, zero = parts[: 2 * _PART], parts[2 * _PART :], splat_octet(0.0)
    (values, order), (keys, row_sums, by_key) = xs, records
    for pair in range(len(left)):
        i, j = uint64(left[pair]), uint64(record_for(ys, records, right, pair, diagonal))
        total, row_products = zero, 0.0
        for side in range(2):
            size, first, step = inwards(values.shape[1], side)
            lower, upper, weight, outer_rows = 0, _PART, diagonal, 0.0
            for k in range(size):
                row, value = order[i, uint64(first + step * k)], values[i, uint64(first + step * k)]
                key, row_sum = keys[j, row], row_sums[j, row]
                above = int64(key) >> WORD_BITS & 1
                place = uint64(lower + (upper - lower & -above))
                part_x[place], part_y[place] = value, by_key[j, key]
                lower, upper = lower + 1 - above, upper + above
                row_products += value * (outer_rows + weight * row_sum)
                outer_rows += row_sum
                weight += 1.0
            for start in range(0, 2 * _PART, _PART):
                stop = upper if start else lower
                lanes.store(part_x, stop, zero)
                lanes.store(part_y, stop, zero)
                total += _each_pair(part_x, part_y, start, stop, diagonal)
        out[0, pair], out[1, pair] = 2 * lanes.total(total), row_products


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
