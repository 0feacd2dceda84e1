"""The median distance between two values of a column, without listing the distances."""

import numpy as np

from covaria.basics import FloatArray, IntArray
from covaria.kernels.cpu.compiler import kernel, subroutine

_SAMPLE = 31


@subroutine
def _pivot(
    rising: FloatArray, ranges: IntArray, candidates: int, share: float, sample: FloatArray
) -> float:
    """The candidate at about this share of them, by an even sample."""
    at = passed = 0
    for k in range(_SAMPLE):
        wanted = int((k + 0.5) / _SAMPLE * candidates)
        while passed + ranges[at, 2] - ranges[at, 1] <= wanted:
            passed += ranges[at, 2] - ranges[at, 1]
            at += 1
        gap, hole = rising[ranges[at, 1] + wanted - passed] - rising[ranges[at, 0]], k
        while hole and sample[hole - 1] > gap:
            sample[hole] = sample[hole - 1]
            hole -= 1
        sample[hole] = gap
    return sample[min(int(share * _SAMPLE), _SAMPLE - 1)]


@kernel
def gaps_at(rising: FloatArray, rank: int, ranges: IntArray) -> tuple[float, float]:
    """The difference between two sorted values that has this rank, from 0; and the next one.

    The differences form a matrix with sorted rows and columns. A line of `ranges`, which is (n, 5),
    holds a row, the ends of its candidates, and its cuts before and after the pivot. Each round
    counts the candidates under a pivot in one pass, and keeps the side that holds the rank.
    """
    n, sample = len(rising), np.empty(_SAMPLE)
    for row in range(n):
        ranges[row, 0], ranges[row, 1], ranges[row, 2] = row, row + 1, n
    live, candidates, following = n, n * (n - 1) // 2, np.inf
    while True:
        pivot = _pivot(rising, ranges, candidates, rank / candidates, sample)
        smaller = at_most = low = high = 0
        for at in range(live):
            value, first, last = rising[ranges[at, 0]], ranges[at, 1], ranges[at, 2]
            low = max(low, first)
            while low < last and rising[low] - value < pivot:
                low += 1
            high = max(high, low)
            while high < last and rising[high] - value <= pivot:
                high += 1
            ranges[at, 3], ranges[at, 4] = low, high
            smaller, at_most = smaller + low - first, at_most + high - first
        if smaller <= rank < at_most:
            for at in range(live):
                if ranges[at, 4] < ranges[at, 2]:
                    following = min(following, rising[ranges[at, 4]] - rising[ranges[at, 0]])
            return pivot, pivot if rank + 1 < at_most else following

        lower, kept = rank < smaller, 0
        if lower:
            candidates, following = smaller, pivot
        else:
            candidates, rank = candidates - at_most, rank - at_most
        for at in range(live):
            first, last = ranges[at, 1 if lower else 4], ranges[at, 3 if lower else 2]
            ranges[kept, 0], ranges[kept, 1], ranges[kept, 2] = ranges[at, 0], first, last
            kept += first < last
        live = kept
