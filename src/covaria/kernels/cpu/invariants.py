"""The invariants behind analytic p-values, for folded scalars, in one O(n) pass."""

from covaria.basics import FloatArray
from covaria.kernels.cpu.compiler import kernel


@kernel
def scalar_invariants(
    values: FloatArray, totals: FloatArray, diagonal: float, out: FloatArray
) -> None:
    """Fill `out[:, column]` in the order of `inference.moments.Invariants`.

    In sorted order the centred matrix has A_ij = p_i + q_j for i < j, so each sum over pairs or
    triples follows from running sums over the earlier points. A_ii is d_i.
    """
    n = values.shape[1]
    middle, inner_n, outer_n = n // 2, n - 2 + 2 * diagonal, n - 1 + diagonal
    for column in range(len(values)):
        x = values[column]
        grand = totals[column] / (2 * inner_n * outer_n)
        inner = 0.0
        for place in range(middle):
            inner += x[place]
        p1 = p2 = p3 = path0 = path1 = path2 = squares = cubes = triangles = 0.0
        d1 = d2 = d3 = dp1 = dp2 = weighted = form = 0.0
        for j in range(n):
            value = x[j]
            if j < middle:
                inner -= value
                centre = (inner + (j + diagonal) * value) * (1 / inner_n) - grand
                p, q = -centre, value - centre
            else:
                inner = inner if j > middle else 0.0
                centre = (inner + (n - 1 - j + diagonal) * value) * (1 / inner_n) - grand
                inner += value
                p, q = value - centre, -centre
            first, mixed = p1 + j * q, p2 + q * p1  # sum A_ij and sum p_i A_ij, over i < j
            second = mixed + q * first
            squares += second
            cubes += p3 + q * (p2 + mixed + second)
            triangles += path0 + q * (path1 + q * path2)
            path0 += p * mixed
            path1 += mixed + p * first
            path2 += first
            p1 += p
            p2 += p * p
            p3 += p * p * p
            if diagonal:
                d = p + q
                weighted += d * second + dp2 + q * (2 * dp1 + q * d1)
                form += d * (dp1 + q * d1)
                d1 += d
                d2 += d * d
                d3 += d * d * d
                dp1 += d * p
                dp2 += d * p * p
        out[0, column], out[1, column], out[2, column] = d1, d2, d3
        out[3, column], out[4, column] = 2 * squares + d2, 2 * cubes + d3
        out[5, column], out[6, column] = weighted + d3, 2 * form + d3
        out[7, column] = 6 * triangles + 3 * weighted + d3
