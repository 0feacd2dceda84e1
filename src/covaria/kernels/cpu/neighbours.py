"""Sums over lists of nearest sites, in which equally near rows share their ranks evenly.

A list may end before its last run of ties does. The kernels then leave that query alone and mark
it `unfinished`, unless the lists are `whole`: they hold every site.
"""

from covaria.basics import BoolArray, FloatArray, IntArray
from covaria.kernels.cpu.compiler import inlined, kernel

TIE = 1e-10
"""Distances this close, relative to their size, differ by rounding only."""


@inlined
def _run_end(distances: FloatArray, start: int, slack: float) -> int:
    stop, limit = start + 1, distances[start] * (1 + TIE) + slack
    while stop < len(distances) and distances[stop] <= limit:
        stop += 1
    return stop


@inlined
def _ends_early(
    distances: FloatArray, sites: IntArray, counts: FloatArray, ranks: int, slack: float
) -> bool:
    start, seen = 0, 0.0
    while seen < ranks and start < len(sites):
        stop = _run_end(distances, start, slack)
        for place in range(start, stop):
            seen += counts[sites[place]]
        start = stop
    return start == len(sites)


@kernel
def add_rank_sums(
    distances: FloatArray,
    sites: IntArray,
    queries: IntArray,
    whole: bool,
    unfinished: BoolArray,
    slack: float,
    counts: FloatArray,
    means: FloatArray,
    variances: FloatArray,
    sums: FloatArray,
) -> None:
    """To `sums[k]`, add (y - y')^2 / 2 of each row's k-th neighbour, and last its squared distance.

    The queries are sites.
    """
    ranks, outputs = len(sums), means.shape[1]
    for query in range(len(queries)):
        own, near, away = queries[query], sites[query], distances[query]
        # The row itself is among those counted.
        unfinished[query] = not whole and _ends_early(away, near, counts, ranks + 1, slack)
        start = rank = 0
        while rank < ranks and start < len(near) and not unfinished[query]:
            stop, size = _run_end(away, start, slack), 0.0
            for place in range(start, stop):
                size += counts[near[place]] - (near[place] == own)
            last = min(ranks, rank + int(size))
            for place in range(start, stop):
                site = near[place]
                share = counts[own] * counts[site] / size
                for k in range(rank, last):
                    sums[k, outputs] += share * away[place] * away[place]
                    for output in range(outputs):
                        step = means[own, output] - means[site, output]
                        spread = variances[own, output] + variances[site, output]
                        sums[k, output] += 0.5 * share * (step * step + spread)
            start, rank = stop, last


@kernel
def fit_locally(
    distances: FloatArray,
    sites: IntArray,
    queries: IntArray,
    whole: bool,
    unfinished: BoolArray,
    slack: float,
    counts: FloatArray,
    totals: FloatArray,
    site_of_row: IntArray,
    y: FloatArray,
    barred: IntArray,
    cumulative: FloatArray,
    fits: FloatArray,
) -> None:
    """To `fits[query]`, add a weighted mean of its neighbours' y, and last the squared weights.

    The k nearest rows together weigh `cumulative[k]`. Rows from `barred[query, 0]` up to
    `barred[query, 1]` take no part: they leave `counts` for the while.
    """
    ranks, outputs = len(cumulative) - 1, y.shape[1]
    for place in range(len(queries)):
        query, near, away = queries[place], sites[place], distances[place]
        for row in range(barred[query, 0], barred[query, 1]):
            counts[site_of_row[row]] -= 1
        unfinished[place] = not whole and _ends_early(away, near, counts, ranks, slack)
        start = rank = 0
        while rank < ranks and start < len(near) and not unfinished[place]:
            stop, size = _run_end(away, start, slack), 0.0
            for k in range(start, stop):
                size += counts[near[k]]
            last = min(ranks, rank + int(size))
            for k in range(start, stop):
                site = near[k]
                if counts[site] == 0:
                    continue
                weight = (cumulative[last] - cumulative[rank]) / size
                fits[query, outputs] += counts[site] * weight * weight
                for output in range(outputs):
                    fits[query, output] += weight * totals[site, output]
                for row in range(barred[query, 0], barred[query, 1]):
                    if site_of_row[row] == site:
                        for output in range(outputs):
                            fits[query, output] -= weight * y[row, output]
            start, rank = stop, last
        for row in range(barred[query, 0], barred[query, 1]):
            counts[site_of_row[row]] += 1
