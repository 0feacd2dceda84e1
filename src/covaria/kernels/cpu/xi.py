"""The rank gaps of Chatterjee's xi, averaged over every order of tied x."""

import numpy as np

from covaria.basics import FloatArray, IntArray, RowArray
from covaria.kernels.cpu.compiler import kernel


@kernel
def mean_rank_gaps(
    run_starts: RowArray,
    y_order: RowArray,
    y_ranks: FloatArray,
    left: IntArray,
    right: IntArray,
    out: FloatArray,
) -> None:
    """Expected sum of |r_{i+1} - r_i| along x, for each pair.

    `run_starts` gives, by row, where that row's run of equal x begins in sorted order.
    `y_ranks` is in y's sorted order.
    """
    n = run_starts.shape[1]
    ranks, sizes = np.empty(n), np.empty(n + 1, np.int64)
    for pair in range(len(left)):
        starts, rows, rising = run_starts[left[pair]], y_order[right[pair]], y_ranks[right[pair]]
        for place in range(n + 1):
            sizes[place] = 0
        for place in range(n):  # dealing in y's order leaves each run sorted by rank
            start = starts[rows[place]]
            ranks[start + sizes[start]] = rising[place]
            sizes[start] += 1

        total, start = 0.0, 0
        while start < n:
            size = sizes[start]
            stop = start + size
            following = sizes[stop]
            if size == 1 and following == 1:
                total += abs(ranks[stop] - ranks[start])
                start = stop
                continue
            within = between = passed_sum = following_sum = 0.0
            for k in range(following):
                following_sum += ranks[stop + k]
            passed = 0
            for k in range(size):
                rank = ranks[start + k]
                within += (2 * k - size + 1) * rank
                while passed < following and ranks[stop + passed] < rank:
                    passed_sum += ranks[stop + passed]
                    passed += 1
                between += (2 * passed - following) * rank + following_sum - 2 * passed_sum
            total += 2 * within / size
            if following:
                total += between / size / following
            start = stop
        out[pair] = total
