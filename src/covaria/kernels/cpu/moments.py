"""The formulas behind `inference.moments.permutation_moments`.

Taking a multiple of the centring matrix from A and from B changes T by a constant, and leaves
formulas far shorter than those of Kazi-Aoual, Hitier, Sabatier and Lebreton (1995).
"""

import math

from covaria.basics import FloatArray, IntArray
from covaria.kernels.cpu.compiler import inlined, kernel, subroutine

LEAST_ROWS = 6
_ROUNDING = 1e-11

Five = tuple[float, float, float, float, float]


@kernel
def pair_moments(
    a: FloatArray, b: FloatArray, left: IntArray, right: IntArray, rows: FloatArray, out: FloatArray
) -> None:
    """From (variables, 8) invariants, each pair's mean, deviation, skewness and lumpy skewness."""
    for pair in range(len(left)):
        for field, value in enumerate(moments_of(a[left[pair]], b[right[pair]], rows[pair])):
            out[field, pair] = value


@inlined
def moments_of(a: FloatArray, b: FloatArray, n: float) -> tuple[float, float, float, float]:
    (a_off, a_on, u), (b_off, b_on, v) = _traceless(a, n), _traceless(b, n)
    variance = a_off * b_off * (2 / (n * (n - 3))) + a_on * b_on / (n - 1)
    deviation, third = math.sqrt(variance), _third_moment(u, v, n)
    cubed = variance * deviation if variance > 0 else math.inf
    smooth = 8 * u[4] * v[4] / (n * (n - 1) * (n - 2))
    single_entries = 2 * abs(u[0] * v[0] * n + 4 * u[1] * v[1]) / (n * n)
    # The smooth part is that of a sum of chi-squares. Not all of the rest is due to large
    # entries: in a short sample some is due to n alone.
    lumpy = third - smooth if third - smooth < single_entries else single_entries
    return a[0] * b[0] / (n - 1), deviation, third / cubed, lumpy / cubed


@inlined
def _traceless(sums: FloatArray, n: float) -> tuple[float, float, Five]:
    """Split A - cH of trace 0 into the squared norms of its U-centred part and of the rest, and the
    five invariants of degree three."""
    trace, own_squares, own_cubes, all_squares = sums[0], sums[1], sums[2], sums[3]
    cubes, weighted, form, triangles = sums[4], sums[5], sums[6], sums[7]
    c, mean = trace / (n - 1), trace / n
    e = c / n
    diagonal_squares, squares = own_squares - trace * mean, all_squares - c * trace
    diagonal_cubes = own_cubes - mean * (3 * own_squares - 2 * mean * trace)
    raised_cubes = own_cubes + e * (3 * own_squares + e * (3 * trace + n * e))
    third = (
        diagonal_cubes,
        cubes + 3 * e * all_squares + c * c * e - raised_cubes + diagonal_cubes,
        form - c * diagonal_squares,
        weighted - 2 * c * own_squares + c * mean * trace - mean * squares,
        triangles - 3 * c * all_squares + 2 * c * c * trace,
    )
    on, least = diagonal_squares * (n / (n - 2)), _ROUNDING * all_squares
    return squares - on if squares - on > least else 0.0, on if on > least else 0.0, third


@subroutine
def _third_moment(u: Five, v: Five, n: float) -> float:
    """E T^3, a symmetric bilinear form in the five invariants of `_traceless`."""
    m, n2, n3, n4 = n * (n - 1), n * n, n * n * n, n * n * n * n
    total = (
        u[0] * v[0] * n2 * (n + 1) * (n2 + 15 * n - 4)
        + u[1] * v[1] * 4 * (n4 - 8 * n3 + 19 * n2 - 4 * n - 16)
        + u[2] * v[2] * 6 * (n4 - 8 * n3 + 21 * n2 - 6 * n - 24)
        + u[3] * v[3] * 12 * (n4 - n3 - 8 * n2 + 36 * n - 48)
        + u[4] * v[4] * 8 * (n3 - 9 * n2 + 26 * n - 22)
        - (u[0] * v[1] + u[1] * v[0]) * 4 * m * (m + 4)
        - (u[0] * v[2] + u[2] * v[0]) * 6 * m * (m + 4)
        - (u[0] * v[3] + u[3] * v[0]) * 12 * m * (n - 1) * (n + 4)
        + (u[0] * v[4] + u[4] * v[0]) * 16 * m * (n - 2)
        + (u[1] * v[2] + u[2] * v[1]) * 24 * (m - 4)
        + (u[1] * v[3] + u[3] * v[1]) * 24 * (n3 - 3 * n2 - 2 * n + 8)
        - (u[1] * v[4] + u[4] * v[1]) * 8 * (3 * n2 - 15 * n + 16)
        + (u[2] * v[3] + u[3] * v[2]) * 24 * (n3 - 2 * n2 - 3 * n + 12)
        - (u[2] * v[4] + u[4] * v[2]) * 24 * (n2 - 5 * n + 8)
        - (u[3] * v[4] + u[4] * v[3]) * 24 * (n - 2) * (n2 - 5 * n + 8)
    )
    return total / (m * (n - 2) * (n - 3) * (n - 4) * (n - 5))
