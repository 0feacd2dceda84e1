"""The cross sum of distance covariance for scalars, in O(n log n): sum K_ij L_ij.

In x's order, K_ij = u_i + l_j for i < j (see `folding`). So with s_j the row sum of L off the
diagonal and e_j = sum L_ij over i < j, the sum over i < j is sum u_j s_j - sum x_j e_j. Either term
is within log n times the norms of K and L, so their difference keeps its digits.

The e_j come from a radix sort on y's ranks, highest digit first. A *segment* holds consecutive
ranks, in x's order. Each level settles the pairs whose digits differ, and scatters the points into
TILE *buckets*, which are the next level's segments. A block of threads walks one *chunk* of a
segment, a tile at a time; thread t stands for both the tile's point t and bucket t.

Loops over a tile are `while` loops. In those the compiler sees that the index is not negative,
where with `range` it would test each one for wrapping around.
"""

from numba import float64, int32

from covaria.kernels.cuda.compiler import (
    TILE,
    Floats1,
    Floats2,
    Floats3,
    Indices,
    Rows,
    cuda,
    kernel,
    subroutine,
)


@kernel
def gather(
    x_values: Floats2,
    x_row_sums: Floats2,
    x_order: Rows,
    y_values: Floats2,
    y_row_sums: Floats2,
    y_ranks: Rows,
    left: Indices,
    right: Indices,
    diagonal: float,
    points: Floats3,
    ranks: Rows,
    sums: Floats3,
) -> None:
    """Lay each pair's (x, y) and y's ranks out in x's order.

    `sums` gets, by lane, sum KL less its part in the e_j, and the sum of row-sum products.
    Moved copies of a variable share one row of values and of row sums.
    """
    (pairs, n), lanes = ranks.shape, sums.shape[2]
    for unit in range(cuda.grid(1), pairs * lanes, cuda.gridsize(1)):
        pair, lane = unit // lanes, unit % lanes
        a, b = left[pair], right[pair]
        own_a, own_b = a % x_values.shape[0], b % y_values.shape[0]
        products = row_products = 0.0
        for place in range(lane, n, lanes):
            rank = y_ranks[b, x_order[a, place]]
            x, y, row_sum = x_values[own_a, place], y_values[own_b, rank], y_row_sums[own_b, rank]
            points[0, pair, place], points[1, pair, place], ranks[pair, place] = x, y, rank
            products += 2 * max(x, 0.0) * (row_sum - diagonal * abs(y)) + diagonal * abs(x * y)
            row_products += x_row_sums[own_a, place] * row_sum
        sums[0, pair, lane], sums[1, pair, lane] = products, row_products


@subroutine
def _chunk_of(unit: int, n: int, shift: int, chunk: int, chunks: int) -> tuple[int, int, int]:
    """A block's pair, and the places that it walks. A short last segment leaves some idle."""
    span = TILE << shift
    segments = (n + span - 1) // span
    first = unit // chunks % segments * span
    start = first + unit % chunks * chunk
    return unit // chunks // segments, start, min(start + chunk, min(first + span, n))


@kernel
def count_cells(points: Floats3, ranks: Rows, shift: int, chunk: int, cells: Floats3) -> None:
    """Count each chunk's buckets, and sum y's upper and lower parts in each."""
    t, n, chunks = cuda.threadIdx.x, ranks.shape[1], cells.shape[1] - 1
    buckets = cuda.shared.array(TILE, int32)
    uppers = cuda.shared.array(TILE, float64)
    lowers = cuda.shared.array(TILE, float64)
    for unit in range(cuda.blockIdx.x, cells.shape[0] * chunks, cuda.gridDim.x):
        pair, start, stop = _chunk_of(unit, n, shift, chunk, chunks)
        count = upper = lower = 0.0
        for tile in range(start, stop, TILE):
            buckets[t] = -1
            if tile + t < stop:
                buckets[t] = (ranks[pair, tile + t] >> shift) & (TILE - 1)
                y = points[1, pair, tile + t]
                uppers[t], lowers[t] = max(y, 0.0), max(-y, 0.0)
            cuda.syncthreads()
            j = 0
            while j < TILE:
                if buckets[j] == t:
                    count += 1.0
                    upper += uppers[j]
                    lower += lowers[j]
                j += 1
            cuda.syncthreads()
        cell = cells[unit // chunks, unit % chunks]
        cell[t], cell[TILE + t], cell[2 * TILE + t] = count, upper, lower


@kernel
def scatter(
    points: Floats3,
    ranks: Rows,
    shift: int,
    chunk: int,
    chunks: int,
    cells: Floats3,
    scattered_points: Floats3,
    scattered_ranks: Rows,
    sums: Floats1,
) -> None:
    """For each chunk, sum x_j L_ij over earlier points i of the segment that are in other buckets.

    Where a segment has several chunks, `cells` holds the totals of those before each.
    """
    t, n = cuda.threadIdx.x, ranks.shape[1]
    buckets = cuda.shared.array(TILE, int32)
    uppers = cuda.shared.array(TILE, float64)
    lowers = cuda.shared.array(TILE, float64)
    counts = cuda.shared.array(TILE, float64)
    upper_sums = cuda.shared.array(TILE, float64)
    lower_sums = cuda.shared.array(TILE, float64)
    for unit in range(cuda.blockIdx.x, sums.shape[0], cuda.gridDim.x):
        pair, start, stop = _chunk_of(unit, n, shift, chunk, chunks)
        count = upper = lower = total = 0.0
        if chunks > 1:
            cell = cells[unit // chunks, unit % chunks]
            count, upper, lower = cell[t], cell[TILE + t], cell[2 * TILE + t]
        for tile in range(start, stop, TILE):
            x, y, rank, bucket = 0.0, 0.0, 0, -1
            if tile + t < stop:
                x, y = points[0, pair, tile + t], points[1, pair, tile + t]
                rank = ranks[pair, tile + t]
                bucket = (rank >> shift) & (TILE - 1)
            buckets[t], uppers[t], lowers[t] = bucket, max(y, 0.0), max(-y, 0.0)
            counts[t], upper_sums[t], lower_sums[t] = count, upper, lower
            cuda.syncthreads()
            below = above = theirs = 0.0
            j = ahead = 0
            while j < TILE:
                other, their_upper, their_lower = buckets[j], uppers[j], lowers[j]
                if other == t:
                    count += 1.0
                    upper += their_upper
                    lower += their_lower
                if j >= t:
                    other = bucket
                elif other == bucket:
                    ahead += 1
                if other < bucket:
                    below += 1.0
                    theirs += their_upper
                if other > bucket:
                    above += 1.0
                    theirs += their_lower
                j += 1
            if shift > 0 and bucket >= 0:  # the last level's segments are single tiles
                j = 0
                while j < TILE:
                    held, their_upper, their_lower = counts[j], upper_sums[j], lower_sums[j]
                    if j < bucket:
                        below += held
                        theirs += their_upper
                    if j > bucket:
                        above += held
                        theirs += their_lower
                    j += 1
                place = (rank >> shift << shift) + int(counts[bucket]) + ahead
                scattered_points[0, pair, place], scattered_points[1, pair, place] = x, y
                scattered_ranks[pair, place] = rank
            total += x * (theirs + below * max(-y, 0.0) + above * max(y, 0.0))
            cuda.syncthreads()
        uppers[t] = total
        cuda.syncthreads()
        if t == 0:
            for j in range(1, TILE):
                total += uppers[j]
            sums[unit] = total
        cuda.syncthreads()
