"""The Kalman smoother of an integrated Wiener process, which is the cubic smoothing spline.

The usual banded equations divide by the squared gaps of x, and lose every digit on a few thousand
random points. This form only multiplies by them.
"""

import numpy as np
from numpy.typing import NDArray

from covaria.basics import FloatArray
from covaria.kernels.cpu.compiler import kernel

ComplexArray = NDArray[np.complex128]


@kernel
def solve_process(
    gaps: FloatArray, noise: ComplexArray, columns: ComplexArray, diagonal: ComplexArray
) -> None:
    """With C the process's covariance plus diag(noise): columns <- C^-1 columns, and diag(C^-1).

    `gaps[i]` follows point i. The process starts from a level and slope of zero.
    """
    n = len(gaps)
    gains = np.empty((n, 3), np.complex128)
    p00 = p01 = p11 = 0j
    for i in range(n):
        h, precision = gaps[i], 1 / (p00 + noise[i])
        gains[i, 0], gains[i, 1] = precision, (p00 + h * p01) * precision
        gains[i, 2] = p01 * precision
        p11 -= p01 * p01 * precision
        p00, p01 = p00 * noise[i] * precision, p01 * noise[i] * precision
        p00 += h * (2 * p01 + h * (p11 + h / 3))
        p01 += h * (p11 + h / 2)
        p11 += h

    n00 = n01 = n11 = 0j
    for i in range(n - 1, -1, -1):
        h, precision, k0, k1 = gaps[i], gains[i, 0], gains[i, 1], gains[i, 2]
        diagonal[i] = precision + k0 * (k0 * n00 + 2 * k1 * n01) + k1 * k1 * n11
        top, bottom = n00 * (1 - k0) - n01 * k1, n01 * (1 - k0) - n11 * k1
        n11 += h * (2 * n01 + h * n00)
        n00, n01 = precision + (1 - k0) * top - k1 * bottom, h * top + bottom

    for column in range(len(columns)):
        values = columns[column]
        level = slope = 0j
        for i in range(n):
            values[i] -= level
            level += gaps[i] * slope + gains[i, 1] * values[i]
            slope += gains[i, 2] * values[i]
        r0 = r1 = 0j
        for i in range(n - 1, -1, -1):
            values[i] = gains[i, 0] * values[i] - gains[i, 1] * r0 - gains[i, 2] * r1
            r0, r1 = r0 + values[i], r1 + gaps[i] * r0
