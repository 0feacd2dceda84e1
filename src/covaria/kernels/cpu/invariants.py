"""The invariants behind analytic p-values, for folded scalars, in one O(n) pass.

In sorted order the centred matrix has A_ij = p_i + q_j for i < j, so each sum over pairs or triples
follows from running sums over the earlier points. A_ii is d_i = p_i + q_i.
"""

from typing import Any

import numpy as np

from covaria.basics import FloatArray
from covaria.kernels.cpu.compiler import fused, kernel
from covaria.kernels.cpu.folding import ROWS, TOTAL
from covaria.kernels.cpu.lanes import QUARTET, lane, load_across, splat_quartet

Lanes = Any
"""A number for each of four variables."""
Sums = tuple[Lanes, ...]


@fused
def _with_points(
    sums: Sums, p: Lanes, q: Lanes, copies: Lanes, several: np.bool_, diagonal: float
) -> Sums:
    """The running sums after some equal points. They are polynomials in the number of copies, so
    a negative number takes points away."""
    p0, p1, p2, p3, path0, path1, path2, squares, cubes, triangles = sums[:10]
    d1, d2, d3, dp1, dp2, weighted, form = sums[10:]
    d, first, mixed = p + q, p1 + p0 * q, p2 + q * p1  # sum A_ij and p_i A_ij, over i < j
    second = mixed + q * first
    squares += copies * second
    cubes += copies * (p3 + q * (p2 + mixed + second))
    triangles += copies * (path0 + q * (path1 + q * path2))
    path0 += copies * p * mixed
    path1 += copies * (mixed + p * first)
    path2 += copies * first
    p0 += copies
    p1 += copies * p
    p2 += copies * p * p
    p3 += copies * p * p * p
    if diagonal:
        weighted += copies * (d * second + dp2 + q * (2.0 * dp1 + q * d1))
        form += copies * d * (dp1 + q * d1)
        d1 += copies * d
        d2 += copies * d * d
        d3 += copies * d * d * d
        dp1 += copies * d * p
        dp2 += copies * d * p * p
    if several:  # the terms with two or three of these points in them
        among = copies * (copies - 1.0) * 0.5 * d
        squares += among * d
        cubes += among * d * d
        triangles += among * (second + (copies - 2.0) * (1 / 3) * d * d)
        path0 += among * p * p
        path1 += among * 2.0 * p
        path2 += among
        weighted += diagonal * 2 * among * d * d
        form += diagonal * among * d * d
    off_diagonal = p0, p1, p2, p3, path0, path1, path2, squares, cubes, triangles
    on_diagonal = d1, d2, d3, dp1, dp2, weighted, form
    return off_diagonal + on_diagonal


@kernel
def scalar_invariants(
    values: FloatArray, summary: FloatArray, diagonal: float, out: FloatArray
) -> None:
    """Fill `out[:, column]` in the order of `inference.moments.Invariants`."""
    k, width = values.shape
    middle, constants = width // 2, np.empty((QUARTET, 3))
    single, several = np.bool_(False), np.bool_(True)  # Numba compiles anew for each literal.
    for group in range(0, k, QUARTET):
        count = QUARTET if group + QUARTET < k else k - group
        for at in range(QUARTET):
            column = group + at if at < count else group
            n = summary[ROWS, column]
            inner_n, outer_n = n - 2 + 2 * diagonal, n - 1 + diagonal
            constants[at, 0], constants[at, 1] = 1 / inner_n, n - width + 1
            constants[at, 2] = summary[TOTAL, column] / (2 * inner_n * outer_n)
        inner = o = splat_quartet(0.0)
        share, at_median = load_across(constants, 0, 0, o), load_across(constants, 0, 1, o)
        grand, one = load_across(constants, 0, 2, o), splat_quartet(1.0)
        weight, sums = splat_quartet(diagonal), (o, o, o, o, o, o, o, o, o, o, o, o, o, o, o, o, o)
        for place in range(middle):
            inner += load_across(values, group, place, o)
        for place in range(middle):
            x = load_across(values, group, place, o)
            inner -= x
            p = grand - (inner + weight * x) * share
            sums = _with_points(sums, p, x + p, one, single, diagonal)
            weight += 1.0
        sums = _with_points(sums, grand, grand, at_median, several, diagonal)
        inner, weight = o, splat_quartet(width - middle - 1 + diagonal)
        for place in range(middle + 1, width):
            x = load_across(values, group, place, o)
            weight -= 1.0
            q = grand - (inner + weight * x) * share
            sums = _with_points(sums, x + q, q, one, single, diagonal)
            inner += x
        squares, cubes, triangles, d1, d2, d3, _, _, weighted, form = sums[7:]
        found = d1, d2, d3, 2.0 * squares + d2, 2.0 * cubes + d3, weighted + d3, 2.0 * form + d3
        for field, lanes in enumerate(found + (6.0 * triangles + 3.0 * weighted + d3,)):  # noqa: RUF005
            for at in range(count):
                out[field, group + at] = lane(lanes, at)
