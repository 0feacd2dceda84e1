"""The exact mean, variance and skewness of T = sum A_ij B_ij over all permutations of B's rows.

A and B are symmetric with zero row sums, as centred kernel matrices are. The moments then depend
on eight invariants of each (Kazi-Aoual, Hitier, Sabatier and Lebreton, 1995).
"""

from typing import Any, NamedTuple

import numpy as np

from covaria.basics import FloatArray
from covaria.kernels.cpu.moments import LEAST_ROWS as LEAST_ROWS, pair_moments


class Invariants(NamedTuple):
    """Sums over a centred matrix A, each an array with one entry per variable."""

    trace: FloatArray
    diagonal_squares: FloatArray
    diagonal_cubes: FloatArray
    squares: FloatArray
    cubes: FloatArray
    weighted_squares: FloatArray
    """sum A_ii A_ij^2"""
    diagonal_form: FloatArray
    """sum A_ii A_ij A_jj"""
    triangles: FloatArray
    """trace A^3"""

    @classmethod
    def of_blocks(
        cls,
        own: list[FloatArray],
        variance: FloatArray,
        cubes: FloatArray,
        weighted: FloatArray,
        form: FloatArray,
        triangles: FloatArray,
        diagonal: float,
    ) -> "Invariants":
        """From sums that count the diagonal of A, whose first three powers sum to `own`.

        If `diagonal` is 0, it is taken out again. `variance` is already without it.
        """
        if diagonal:
            return cls(own[0], own[1], own[2], variance, cubes, weighted, form, triangles)
        zero, triangles = np.zeros_like(variance), triangles + 2 * own[2] - 3 * weighted
        return cls(zero, zero, zero, variance, cubes - own[2], zero, zero, triangles)

    def at(self, index: Any) -> "Invariants":
        return Invariants(*(sums[index] for sums in self))


class Moments(NamedTuple):
    mean: FloatArray
    deviation: FloatArray
    """Zero where every permutation gives the same T."""
    skewness: FloatArray
    lumpy_skewness: FloatArray
    """The part of the skewness that comes from a few large entries meeting."""


def permutation_moments(a: Invariants, b: Invariants, n: float | FloatArray) -> Moments:
    """For pairs whose invariants and n broadcast against each other; n is at least 6."""
    x, y = np.array(a, np.float64), np.array(b, np.float64)
    shape = np.broadcast(x[0], y[0], n).shape
    left, right, rows = np.empty(shape, np.int64), np.empty(shape, np.int64), np.empty(shape)
    left[...], right[...] = (np.arange(sums[0].size).reshape(sums.shape[1:]) for sums in (x, y))
    rows[...], out = n, np.empty((4, rows.size))
    x, y = (np.ascontiguousarray(sums.reshape(8, -1).T) for sums in (x, y))
    pair_moments(x, y, left.ravel(), right.ravel(), rows.ravel(), out)
    return Moments(*out.reshape(4, *shape))
