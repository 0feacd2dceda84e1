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


class KernelMatrices:
    """A batch of variables, each standing for an n x n kernel matrix that is never formed.

    The matrix K is that of the variable divided by 2 ** `power`; centred, it is -1/2 times the
    centred matrix of distances.
    """

    n: int
    diagonal: float
    power: FloatArray
    total: FloatArray
    """sum K_ij"""
    variance: FloatArray
    """sum A_ij ** 2, where A is K centred."""

    def summarise(self, total: FloatArray, squares: FloatArray, row_squares: FloatArray) -> None:
        self.total = total
        variance = centred_product(squares, row_squares, total * total, self.n, self.diagonal)
        self.variance = np.where(variance > _ROUNDING * squares, variance, 0.0)
