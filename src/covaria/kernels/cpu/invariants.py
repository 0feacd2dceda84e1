"""The invariants behind analytic p-values, for folded scalars, in one O(n) pass."""

from covaria.basics import FloatArray
from covaria.kernels.cpu.compiler import kernel


@kernel
def scalar_invariants(
    values: FloatArray, n: int, totals: FloatArray, diagonal: float, out: FloatArray
) -> None:
    """Fill `out[:, column]` in the order of `inference.moments.Invariants`.

    In sorted order the centred matrix has A_ij = p_i + q_j for i < j, so each sum over pairs or
    triples follows from running sums over the earlier points. A_ii is d_i. If `values` has fewer
    than n points, the rest lie at the median.
    """
    width = values.shape[1]
    middle, inner_n, outer_n = width // 2, n - 2 + 2 * diagonal, n - 1 + diagonal
    for column in range(len(values)):
        x = values[column]
        grand = totals[column] / (2 * inner_n * outer_n)
        inner = 0.0
        for place in range(middle):
            inner += x[place]
        p0 = p1 = p2 = p3 = path0 = path1 = path2 = squares = cubes = triangles = 0.0
        d1 = d2 = d3 = dp1 = dp2 = weighted = form = 0.0
        for j in range(width):
            value, copies = x[j], n - width + 1.0 if j == middle else 1.0
            if j < middle:
                inner -= value
                centre = (inner + (j + diagonal) * value) * (1 / inner_n) - grand
                p, q = -centre, value - centre
            else:
                inner = inner if j > middle else 0.0
                centre = (inner + (width - 1 - j + diagonal) * value) * (1 / inner_n) - grand
                inner += value
                p, q = value - centre, -centre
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
            if copies > 1:  # the terms with two or three of these equal points in them
                among = copies * (copies - 1) / 2 * d
                squares += among * d
                cubes += among * d * d
                triangles += among * (second + (copies - 2) / 3 * d * d)
                path0 += among * p * p
                path1 += among * 2 * p
                path2 += among
                weighted += diagonal * 2 * among * d * d
                form += diagonal * among * d * d
        out[0, column], out[1, column], out[2, column] = d1, d2, d3
        out[3, column], out[4, column] = 2 * squares + d2, 2 * cubes + d3
        out[5, column], out[6, column] = weighted + d3, 2 * form + d3
        out[7, column] = 6 * triangles + 3 * weighted + d3
