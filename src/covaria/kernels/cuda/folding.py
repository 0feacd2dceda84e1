"""Sorted variables about their medians, and the sums that each has on its own.

As in `kernels.cpu.folding`, but values keep their signs. With u the part of a value above the
median and l the part below, the Brownian kernel in sorted order is K_ij = u_i + l_j for i < j.
"""

import math

from numba import float64

from covaria.kernels.cuda.compiler import Floats1, Floats2, Floats3, Rows, cuda, kernel

# The running sums of `row_sums_in_runs`.
ABOVE, BELOW, TOTAL, SQUARES, ROW_SQUARES = range(5)
OWN_SUMS = 5
# Those of `invariants_in_runs`, named as in `kernels.cpu.invariants`.
P0, P1, P2, P3, PATH0, PATH1, PATH2, D1, D2, D3, DP1, DP2 = range(12)
OFF_SQUARES, OFF_CUBES, TRIANGLES, WEIGHTED, FORM = range(12, 17)
INVARIANT_SUMS = 17


@kernel
def fold(
    cells: Floats2, order: Rows, diagonal: float, lanes: int, values: Floats2, powers: Floats1
) -> None:
    """Sorted, less the median, and divided by the power of two that `powers` gets."""
    k, n = cells.shape
    # Without a diagonal the extremes do not count, and must not set the scale.
    first, last = (0, n - 1) if diagonal else (1, n - 2)
    for unit in range(cuda.grid(1), k * lanes, cuda.gridsize(1)):
        column = unit // lanes
        size = max(-cells[column, order[column, first]], cells[column, order[column, last]])
        power = min(max(math.frexp(size)[1], -1000), 1000)
        scale, negligible = math.ldexp(1.0, int(-power)), math.ldexp(1.0, int(power - 200))
        median = cells[column, order[column, n // 2]]
        median = median * scale if abs(median) > negligible else 0.0
        for place in range(unit % lanes, n, lanes):
            value = cells[column, order[column, min(max(place, first), last)]]
            values[column, place] = (value * scale if abs(value) > negligible else 0.0) - median
        if unit % lanes == 0:
            powers[column] = power


@kernel
def invert(order: Rows, ranks: Rows) -> None:
    k, n = order.shape
    for unit in range(cuda.grid(1), k * n, cuda.gridsize(1)):
        column, place = unit // n, unit % n
        ranks[column, order[column, place]] = place


@kernel
def row_sums_in_runs(
    values: Floats2, diagonal: float, run: int, table: Floats3, row_sums: Floats2
) -> None:
    """A `sweep` of depth 2, upwards over the upper side and downwards over the lower.

    `row_sums` starts at zero, which is right for the points at the median.
    """
    (k, n), runs = values.shape, table.shape[1] - 1
    for unit in range(cuda.grid(1), k * runs, cuda.gridsize(1)):
        column, start = unit // runs, unit % runs * run
        sums = table[column, unit % runs]
        total = squares = row_squares = 0.0
        for side in range(2):
            before, inner = sums[side], 0.0
            for step in range(start, min(start + run, n)):
                place = step if side == ABOVE else n - 1 - step
                value = values[column, place] if side == ABOVE else -values[column, place]
                if value > 0:
                    weight = n - 1 - step + diagonal
                    row_sum = before + inner + weight * value
                    row_sums[column, place] = row_sum
                    inner += value
                    total += row_sum
                    squares += (2 * weight - diagonal) * value * value
                    row_squares += row_sum * row_sum
            sums[side] = inner
        sums[TOTAL], sums[SQUARES], sums[ROW_SQUARES] = total, squares, row_squares


@kernel
def invariants_in_runs(
    values: Floats2, row_sums: Floats2, totals: Floats1, diagonal: float, run: int, table: Floats3
) -> None:
    """A `sweep` of depth 3. The centred matrix has A_ij = p_i + q_j for i < j, and A_ii = d_i."""
    (k, n), runs = values.shape, table.shape[1] - 1
    inner_n, outer_n = n - 2 + 2 * diagonal, n - 1 + diagonal
    s = cuda.local.array(INVARIANT_SUMS, float64)
    for unit in range(cuda.grid(1), k * runs, cuda.gridsize(1)):
        column, start = unit // runs, unit % runs * run
        before, grand = table[column, unit % runs], totals[column] / (2 * inner_n * outer_n)
        for index in range(INVARIANT_SUMS):
            s[index] = before[index]
        for j in range(start, min(start + run, n)):
            value, centre = values[column, j], row_sums[column, j] * (1 / inner_n) - grand
            p, q = max(value, 0.0) - centre, max(-value, 0.0) - centre
            d, first, mixed = diagonal * (p + q), s[P1] + s[P0] * q, s[P2] + q * s[P1]
            second = mixed + q * first
            s[OFF_SQUARES] += second
            s[OFF_CUBES] += s[P3] + q * (s[P2] + mixed + second)
            s[TRIANGLES] += s[PATH0] + q * (s[PATH1] + q * s[PATH2])
            s[WEIGHTED] += d * second + s[DP2] + q * (2 * s[DP1] + q * s[D1])
            s[FORM] += d * (s[DP1] + q * s[D1])
            s[PATH0] += p * mixed
            s[PATH1] += mixed + p * first
            s[PATH2] += first
            s[P0] += 1.0
            s[P1] += p
            s[P2] += p * p
            s[P3] += p * p * p
            s[D1] += d
            s[D2] += d * d
            s[D3] += d * d * d
            s[DP1] += d * p
            s[DP2] += d * p * p
        for index in range(INVARIANT_SUMS):
            before[index] = s[index] - before[index]
