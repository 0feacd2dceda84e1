"""The formulas that turn sums over two kernel matrices into the correlation of their centred forms.

They run on the host, for every device. Being compiled, they take one pass over a tile of pairs, and
spare a single short pair some twenty NumPy calls.
"""

import math
from typing import Any, TypeVar

from covaria.basics import FloatArray
from covaria.kernels.cpu.compiler import also_in_kernels, kernel

Number = TypeVar("Number", float, FloatArray)

_ROUNDING = 1e-13
"""A variance this small beside the sums that it came from is zero."""


@also_in_kernels
def centred_product(
    products: Number, row_products: Number, totals: Number, n: Any, diagonal: float
) -> Number:
    """sum A_ij B_ij, from sum K_ij L_ij, sum r_i s_i and (sum r)(sum s), with r, s the row sums.

    A and B are double-centred if `diagonal` is 1, and U-centred if it is 0.
    """
    inner, outer = n - 2 + 2 * diagonal, n - 1 + diagonal
    return products - row_products * (2 / inner) + totals * (1 / (inner * outer))


@also_in_kernels
def centred_variance(
    squares: Number, row_squares: Number, total: Number, n: Any, diagonal: float
) -> Number:
    """sum A_ij ** 2, which is exactly 0 if only rounding is left of it."""
    variance = centred_product(squares, row_squares, total * total, n, diagonal)
    return variance * (variance > _ROUNDING * squares)


@kernel
def centre_pairs(
    sums: FloatArray,
    x: tuple[FloatArray, FloatArray, FloatArray],
    y: tuple[FloatArray, FloatArray],
    grid: bool,
    diagonal: float,
) -> None:
    """Turn (2, pairs) sums of products and of row products into sum AB and sum AA times sum BB.

    x and y are each variable's total and variance, and x has its rows too. The pairs are a grid,
    or else aligned.
    """
    width = len(y[0]) if grid else 1
    for i in range(len(x[0])):
        n = x[2][i]
        for k in range(width):
            pair, j = i * width + k, k if grid else i
            totals = x[0][i] * y[0][j]
            sums[0, pair] = centred_product(sums[0, pair], sums[1, pair], totals, n, diagonal)
            sums[1, pair] = x[1][i] * y[1][j]


@kernel
def correlate(sums: FloatArray, least: float, root: bool, out: FloatArray) -> None:
    """From what `centre_pairs` gives: the squared correlation, or its signed root."""
    for pair in range(len(out)):
        square = sums[0, pair] / math.sqrt(sums[1, pair]) if sums[1, pair] > 0 else 0.0
        square = least if square < least else 1.0 if square > 1 else square
        out[pair] = (math.copysign(math.sqrt(abs(square)), square) if root else square) + 0.0
