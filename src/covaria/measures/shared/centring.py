"""The formula that turns sums over two kernel matrices into the product of their centred forms."""

from typing import TypeVar

import numpy as np

from covaria.basics import FloatArray

Number = TypeVar("Number", float, FloatArray)

_ROUNDING = 1e-13
"""A variance this small beside the sums that it came from is zero."""


def centred_product(
    products: Number, row_products: Number, totals: Number, n: int, diagonal: float
) -> Number:
    """sum A_ij B_ij, from sum K_ij L_ij, sum r_i s_i and (sum r)(sum s), with r, s the row sums.

    A and B are double-centred if `diagonal` is 1, and U-centred if it is 0.
    """
    inner, outer = n - 2 + 2 * diagonal, n - 1 + diagonal
    return products - row_products * (2 / inner) + totals / (inner * outer)


def centred_variance(
    squares: Number, row_squares: Number, total: Number, n: int, diagonal: float
) -> FloatArray:
    """sum A_ij ** 2, which is exactly 0 if only rounding is left of it."""
    variance = centred_product(squares, row_squares, total * total, n, diagonal)
    return np.asarray(variance * (variance > _ROUNDING * squares))
