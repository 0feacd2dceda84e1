"""Cross sums of distance covariance where a variable is a category, in O(n).

The kernel of a category is K_ij = (same level + `shared`) / 2. If one level holds most rows, it is
coded 0, its rows have K = 0 and `shared` is 1: the Brownian kernel about that level. Otherwise no
row is coded 0 and `shared` is 0. Either way most terms vanish rather than cancel.
"""

import numpy as np
from numba import uint64

from covaria.basics import FloatArray, IntArray, RowArray
from covaria.kernels.cpu.compiler import kernel
from covaria.kernels.cpu.folding import RUN

Categories = tuple[RowArray, FloatArray, FloatArray]
"""Codes by row, the kernel's row sum by code, and `shared`, for each variable."""


@kernel
def cross_with_scalars(
    categories: Categories,
    values: FloatArray,
    order: RowArray,
    left: IntArray,
    right: IntArray,
    diagonal: float,
    out: FloatArray,
) -> None:
    """For each category (left) and folded scalar (right), sum K_ij L_ij, and sum r_i s_i."""
    n = values.shape[1]
    seen = np.empty(categories[1].shape[1], np.int64)
    for pair in range(len(left)):
        codes, row_sums = categories[0][left[pair]], categories[1][left[pair]]
        shared, y, rows = categories[2][left[pair]], values[right[pair]], order[right[pair]]
        products = row_products = 0.0
        for side in range(2):
            size, first, step = (n - n // 2, n - 1, -1) if side else (n // 2, 0, 1)
            for code in range(len(seen)):
                seen[code] = 0
            outer_rows, all_seen = 0.0, diagonal / 2
            for start in range(0, size, RUN):
                run_products = run_row_products = run_rows = 0.0
                for k in range(start, start + RUN if start + RUN < size else size):
                    place = uint64(first + step * k)
                    code, value = codes[rows[place]], y[place]
                    counted, row_sum = code > 0, row_sums[code]
                    run_products += (
                        counted * value * (seen[code] + diagonal / 2 + shared * all_seen)
                    )
                    seen[code] += 1
                    all_seen += counted
                    run_row_products += value * (outer_rows + run_rows + (k + diagonal) * row_sum)
                    run_rows += row_sum
                products += run_products
                row_products += run_row_products
                outer_rows += run_rows
        out[0, pair], out[1, pair] = products, row_products


@kernel
def cross_categories(
    xs: Categories,
    order: RowArray,
    ys: Categories,
    left: IntArray,
    right: IntArray,
    diagonal: float,
    out: FloatArray,
) -> None:
    """The same for two categories. `order` groups the rows of each x by level."""
    n = order.shape[1]
    in_cell, in_column = np.empty(ys[1].shape[1], np.int64), np.empty(ys[1].shape[1], np.int64)
    for pair in range(len(left)):
        a, b = left[pair], right[pair]
        x, y, rows, x_shared, y_shared = xs[0][a], ys[0][b], order[a], xs[2][a], ys[2][b]
        for code in range(len(in_cell)):
            in_cell[code] = in_column[code] = 0
        same_both = same_x = same_y = counted = start = 0
        row_products = 0.0
        while start < n:
            level, stop = x[rows[start]], start
            while stop < n and x[rows[stop]] == level:
                in_cell[y[rows[stop]]] += 1
                stop += 1
            in_level, level_rows = 0, 0.0
            for place in range(start, stop):
                code = y[rows[place]]
                size, in_cell[code] = in_cell[code], 0
                level_rows += size * ys[1][b, code]
                if level > 0 and code > 0:
                    same_both += size * size
                    same_y += size * (2 * in_column[code] + size)
                    in_column[code] += size
                    in_level += size
            same_x += in_level * in_level
            counted += in_level
            row_products += xs[1][a, level] * level_rows
            start = stop
        everything = same_both + x_shared * same_y + y_shared * (same_x + x_shared * counted**2)
        own = counted * (1 + x_shared) * (1 + y_shared)
        out[0, pair], out[1, pair] = (everything - (1 - diagonal) * own) / 4, row_products
