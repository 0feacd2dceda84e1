"""Cross sums where x is a category: sums of L within x's levels, in O(n log n).

Each row has the key `level * width + item`, where the item is y's rank or code, and each pair's
keys are sorted. Level 0 has no kernel: see `kernels.cpu.categories`. `sums` gets, by lane, the sum
of L within the other levels, and the sum of row-sum products.
"""

from typing import Any

from covaria.kernels.cuda.compiler import (
    Floats1,
    Floats2,
    Floats3,
    Indices,
    Keys,
    cuda,
    kernel,
    subroutine,
)


@subroutine
def _count_below(keys: Any, key: int) -> int:
    low, high = 0, keys.shape[0]
    while low < high:
        middle = (low + high) >> 1
        if keys[middle] < key:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def scalars_within_levels(
    keys: Keys,
    x_row_sums: Floats2,
    y_values: Floats2,
    y_row_sums: Floats2,
    left: Indices,
    right: Indices,
    diagonal: float,
    sums: Floats3,
) -> None:
    (pairs, n), lanes = keys.shape, sums.shape[2]
    for unit in range(cuda.grid(1), pairs * lanes, cuda.gridsize(1)):
        pair, lane = unit // lanes, unit % lanes
        own, a, b = keys[pair], left[pair], right[pair] % y_values.shape[0]
        within = row_products = 0.0
        for place in range(lane, n, lanes):
            level, rank = own[place] // n, own[place] % n
            y = y_values[b, rank]
            row_products += x_row_sums[a, level] * y_row_sums[b, rank]
            if level > 0 and y > 0:
                within += y * (2 * (_count_below(own, (level + 1) * n) - place - 1) + diagonal)
            elif level > 0 and y < 0:
                within -= y * (2 * (place - _count_below(own, level * n)) + diagonal)
        sums[0, pair, lane], sums[1, pair, lane] = within, row_products


@kernel
def categories_within_levels(
    keys: Keys,
    x_row_sums: Floats2,
    y_shared: Floats1,
    y_row_sums: Floats2,
    left: Indices,
    right: Indices,
    diagonal: float,
    sums: Floats3,
) -> None:
    (pairs, n), lanes, width = keys.shape, sums.shape[2], y_row_sums.shape[1]
    for unit in range(cuda.grid(1), pairs * lanes, cuda.gridsize(1)):
        pair, lane = unit // lanes, unit % lanes
        own, a, b = keys[pair], left[pair], right[pair]
        within = row_products = 0.0
        for place in range(lane, n, lanes):
            key = own[place]
            level, code = key // width, key % width
            row_products += x_row_sums[a, level] * y_row_sums[b, code]
            if level > 0 and code > 0:
                same = _count_below(own, key + 1) - _count_below(own, key)
                coded = _count_below(own, key - code + width) - _count_below(own, key - code + 1)
                within += (same - 1 + diagonal + y_shared[b] * (coded - 1 + diagonal)) / 2
        sums[0, pair, lane], sums[1, pair, lane] = within, row_products
