"""The rank gaps of Chatterjee's xi, averaged over every order of tied x."""

import numpy as np

from covaria.basics import FloatArray, IntArray, RowArray
from covaria.kernels.cpu.compiler import inlined, kernel


@inlined
def _mean_gap(ranks: FloatArray, first: int, size: int, second: int, other_size: int) -> float:
    """The mean |r - s| between two runs of rising ranks."""
    if size == other_size == 1:
        return abs(ranks[first] - ranks[second])
    total = passed_sum = other_sum = 0.0
    for k in range(other_size):
        other_sum += ranks[second + k]
    passed = 0
    for k in range(size):
        rank = ranks[first + k]
        while passed < other_size and ranks[second + passed] < rank:
            passed_sum += ranks[second + passed]
            passed += 1
        total += (2 * passed - other_size) * rank + other_sum - 2 * passed_sum
    return total / size / other_size


@kernel
def mean_rank_gaps(
    run_starts: RowArray,
    y_order: RowArray,
    y_ranks: FloatArray,
    left: IntArray,
    right: IntArray,
    out: FloatArray,
) -> None:
    """Find the expected sum of |r_{i+1} - r_i| along x, and the gap from last to first.

    `run_starts` gives, by row, where that row's run of equal x begins in sorted order.
    `y_ranks` is in y's sorted order.
    """
    n = run_starts.shape[1]
    ranks, sizes = np.empty(n), np.empty(n, np.int64)
    for pair in range(len(left)):
        starts, rows, rising = run_starts[left[pair]], y_order[right[pair]], y_ranks[right[pair]]
        for place in range(n):
            sizes[place] = 0
        for place in range(n):  # scattering in y's order leaves each run sorted by rank
            start = starts[rows[place]]
            ranks[start + sizes[start]] = rising[place]
            sizes[start] += 1

        total, start, gap = 0.0, 0, 0.0
        while start < n:
            size, within = sizes[start], 0.0
            for k in range(size):
                within += (2 * k - size + 1) * ranks[start + k]
            total += gap + 2 * within / size
            following = start + size if start + size < n else 0
            gap = _mean_gap(ranks, start, size, following, sizes[following])
            start += size
        out[0, pair], out[1, pair] = total, gap
