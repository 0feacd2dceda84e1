"""The invariants behind analytic p-values, for folded scalars, in one O(n) pass.

In sorted order the centred matrix has A_ij = p_i + q_j for i < j, so each sum over pairs or triples
follows from running sums over the earlier points. A_ii is d_i = p_i + q_i.
"""

from covaria.basics import FloatArray
from covaria.kernels.cpu.compiler import fused, kernel

Sums = tuple[float, ...]
_NOTHING: Sums = (0.0,) * 17


@fused
def _with_points(sums: Sums, p: float, q: float, copies: float, diagonal: float) -> Sums:
    """The running sums after some equal points."""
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
        weighted += copies * (d * second + dp2 + q * (2 * dp1 + q * d1))
        form += copies * d * (dp1 + q * d1)
        d1 += copies * d
        d2 += copies * d * d
        d3 += copies * d * d * d
        dp1 += copies * d * p
        dp2 += copies * d * p * p
    if copies > 1:  # the terms with two or three of these points in them
        among = copies * (copies - 1) / 2 * d
        squares += among * d
        cubes += among * d * d
        triangles += among * (second + (copies - 2) / 3 * d * d)
        path0 += among * p * p
        path1 += among * 2 * p
        path2 += among
        weighted += diagonal * 2 * among * d * d
        form += diagonal * among * d * d
    off_diagonal = p0, p1, p2, p3, path0, path1, path2, squares, cubes, triangles
    on_diagonal = d1, d2, d3, dp1, dp2, weighted, form
    return off_diagonal + on_diagonal


@kernel
def scalar_invariants(
    values: FloatArray, n: int, totals: FloatArray, diagonal: float, out: FloatArray
) -> None:
    """Fill `out[:, column]` in the order of `inference.moments.Invariants`.

    If `values` has fewer than n points, the rest lie at the median.
    """
    width = values.shape[1]
    middle, inner_n, outer_n = width // 2, n - 2 + 2 * diagonal, n - 1 + diagonal
    share = 1 / inner_n
    for column in range(len(values)):
        x, grand = values[column], totals[column] / (2 * inner_n * outer_n)
        inner, weight, sums = 0.0, diagonal, _NOTHING
        for place in range(middle):
            inner += x[place]
        for place in range(middle):
            inner -= x[place]
            centre = (inner + weight * x[place]) * share - grand
            sums = _with_points(sums, -centre, x[place] - centre, 1.0, diagonal)
            weight += 1.0
        sums = _with_points(sums, grand, grand, n - width + 1.0, diagonal)
        inner, weight, upper = 0.0, width - middle - 1 + diagonal, x[middle + 1 :]
        for place in range(len(upper)):
            weight -= 1.0
            centre = (inner + weight * upper[place]) * share - grand
            sums = _with_points(sums, upper[place] - centre, -centre, 1.0, diagonal)
            inner += upper[place]
        squares, cubes, triangles, d1, d2, d3, _, _, weighted, form = sums[7:]
        out[0, column], out[1, column], out[2, column] = d1, d2, d3
        out[3, column], out[4, column] = 2 * squares + d2, 2 * cubes + d3
        out[5, column], out[6, column] = weighted + d3, 2 * form + d3
        out[7, column] = 6 * triangles + 3 * weighted + d3
