"""The exact mean, variance and skewness of T = sum A_ij B_ij over all permutations of B's rows.

A and B are symmetric with zero row sums, as centred kernel matrices are. The moments then depend
on eight invariants of each (Kazi-Aoual, Hitier, Sabatier and Lebreton, 1995). Taking a multiple of
the centring matrix from each changes T by a constant, and leaves the far shorter formulas below.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from covaria.basics import FloatArray

LEAST_ROWS = 6
_ROUNDING = 1e-11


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


@dataclass(frozen=True)
class Moments:
    mean: FloatArray
    deviation: FloatArray
    """Zero where every permutation gives the same T."""
    skewness: FloatArray
    lumpy_skewness: FloatArray
    """The part of the skewness that comes from a few large entries meeting."""


def permutation_moments(a: Invariants, b: Invariants, n: float) -> Moments:
    """The moments for pairs whose invariants broadcast against each other; n is at least 6."""
    n = float(n)
    (a_off, a_on, a_third), (b_off, b_on, b_third) = _traceless(a, n), _traceless(b, n)
    variance = a_off * b_off * (2 / (n * (n - 3))) + a_on * b_on / (n - 1)
    deviation = np.sqrt(variance)
    cubed = np.where(variance > 0, variance * deviation, np.inf)
    weighted = np.tensordot(_third_moment_table(n), a_third, 1)
    third = sum(left * right for left, right in zip(weighted, b_third, strict=True))
    smooth = 8 * a_third[-1] * b_third[-1] / (n * (n - 1) * (n - 2))
    single_entries = a_third[0] * b_third[0] / n + 4 * a_third[1] * b_third[1] / (n * n)
    # The smooth part is that of a sum of chi-squares. Not all of the rest is due to large entries:
    # in a short sample some is due to n alone.
    lumpy = np.minimum(third - smooth, 2 * np.abs(single_entries))
    return Moments(a.trace * b.trace / (n - 1), deviation, third / cubed, lumpy / cubed)


def _traceless(a: Invariants, n: float) -> tuple[FloatArray, FloatArray, FloatArray]:
    """For A - cH with trace 0: the squared norms of its U-centred part and of the rest, and the
    five invariants of degree three."""
    c, mean = a.trace / (n - 1), a.trace / n
    e = c / n

    def shifted_cubes(shift: FloatArray) -> FloatArray:
        return a.diagonal_cubes + shift * (
            3 * a.diagonal_squares + shift * (3 * a.trace + n * shift)
        )

    diagonal_squares = a.diagonal_squares - a.trace * mean
    squares = a.squares - c * a.trace
    third = [
        shifted_cubes(-mean),
        a.cubes + 3 * e * a.squares + (n * e) ** 2 * e - shifted_cubes(e) + shifted_cubes(-mean),
        a.diagonal_form - c * diagonal_squares,
        a.weighted_squares - 2 * c * a.diagonal_squares + c * mean * a.trace - mean * squares,
        a.triangles - 3 * c * a.squares + 2 * c * c * a.trace,
    ]
    on_diagonal = diagonal_squares * (n / (n - 2))
    parts = (squares - on_diagonal, on_diagonal)
    off, on = (np.where(part > _ROUNDING * a.squares, part, 0.0) for part in parts)
    return off, on, np.array(third)


def _third_moment_table(n: float) -> FloatArray:
    """E T^3 as a bilinear form in the five invariants of `_traceless`."""
    m = n * (n - 1)
    upper = [
        [
            n * n * (n + 1) * (n * n + 15 * n - 4),
            -4 * m * (m + 4),
            -6 * m * (m + 4),
            -12 * m * (n - 1) * (n + 4),
            16 * m * (n - 2),
        ],
        [
            4 * (n**4 - 8 * n**3 + 19 * n * n - 4 * n - 16),
            24 * (m - 4),
            24 * (n**3 - 3 * n * n - 2 * n + 8),
            -8 * (3 * n * n - 15 * n + 16),
        ],
        [
            6 * (n**4 - 8 * n**3 + 21 * n * n - 6 * n - 24),
            24 * (n**3 - 2 * n * n - 3 * n + 12),
            -24 * (n * n - 5 * n + 8),
        ],
        [12 * (n**4 - n**3 - 8 * n * n + 36 * n - 48), -24 * (n - 2) * (n * n - 5 * n + 8)],
        [8 * (n**3 - 9 * n * n + 26 * n - 22)],
    ]
    table = np.zeros((5, 5))
    for row, entries in enumerate(upper):
        table[row, row:] = table[row:, row] = entries
    return table / (m * (n - 2) * (n - 3) * (n - 4) * (n - 5))
