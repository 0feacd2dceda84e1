"""The best grids of the MIC family (Reshef et al., 2011), by dynamic programming.

One axis, v, is cut into rows of equal counts; the other, u, into the columns that tell most about
the row. Entropies are in fixed point: sums are then exact, and the search for a minimum vectorises.
"""

import numpy as np
from numba import int64, uint64

from covaria.basics import FloatArray, IntArray, RowArray
from covaria.kernels.cpu.compiler import kernel, subroutine

ROWS, CLUMPS, COLUMNS, FIRST_CELL = range(4)
"""The fields of a plan. It has a line for each number of rows: that number, the most clumps, the
most columns, and where the score of two columns goes."""

_BLOCK = 8
"""Ends of a last column that are tried together, so that each table row is read once for all."""
_STEPS_PER_CALL = 300_000_000

Scratch = tuple[RowArray, RowArray, IntArray, IntArray]


def entropy_table(n: int) -> tuple[IntArray, float]:
    """m log m for each count up to n, in fixed point; and the unit."""
    counts = np.arange(n + 1.0)
    terms = counts * np.log(np.maximum(counts, 1))
    unit = 2.0 ** (np.ceil(np.log2(terms[-1])) - 61)
    return np.rint(terms / unit).astype(np.int64), float(unit)


def scratch_for(n: int, plan: IntArray) -> Scratch:
    ends = plan[:, CLUMPS] + 1
    return (
        np.empty((5, n), np.uint32),
        np.empty((ends * (plan[:, ROWS] + 1)).max(), np.uint32),
        np.empty((ends * plan[:, COLUMNS]).max(), np.int64),
        np.empty((_BLOCK, ends.max()), np.int64),
    )


@subroutine
def _equipartition(run_stops: RowArray, bins: int, bin_of: RowArray) -> int:
    """Give each place a bin, keeping runs whole and sizes even. Returns the number of bins."""
    n = len(run_stops)
    target, size, closed, start = n / bins, 0, 0, 0
    while start < n:
        stop = int64(run_stops[uint64(start)])
        if size > 0 and abs(size + stop - start - target) >= abs(size - target):
            closed, size = closed + 1, 0
            target = (n - start) / (bins - closed)
        for place in range(uint64(start), uint64(stop)):
            bin_of[place] = closed
        size += stop - start
        start = stop
    return closed + 1


@subroutine
def _find_clumps(run_stops: RowArray, row_of: RowArray, clump_stops: RowArray) -> int:
    """Merge neighbouring runs of u that lie wholly in one row: no best cut parts them."""
    clumps, stop, clump_stop, following = 0, len(run_stops), 0, -1
    while stop > 0:
        start, row = stop - 1, int64(row_of[uint64(stop - 1)])
        while start > 0 and run_stops[uint64(start - 1)] == stop:
            start -= 1
            row = row if row_of[uint64(start)] == row else -1
        is_new = (row < 0) | (row != following)
        clumps += is_new
        clump_stop = stop if is_new else clump_stop
        for place in range(uint64(start), uint64(stop)):
            clump_stops[place] = clump_stop
        stop, following = start, row
    return clumps


@subroutine
def _tally(
    u_stops: RowArray, v_stops: RowArray, line: IntArray, work: RowArray, tallies: RowArray
) -> tuple[int, int]:
    """Count each row's points in the first t clumps, and then all rows'. Returns both numbers."""
    n = len(u_stops)
    v_places, bin_of, row_of, clump_stops, clump_of = work[0], work[1], work[2], work[3], work[4]
    rows = _equipartition(v_stops, line[ROWS], bin_of)
    for place in range(n):
        row_of[place] = bin_of[v_places[place]]
    clumps = _find_clumps(u_stops, row_of, clump_stops)
    if clumps > line[CLUMPS]:
        clumps = _equipartition(clump_stops, line[CLUMPS], clump_of)
    else:
        clump = 0
        for place in range(n):
            clump_of[place] = clump
            clump += clump_stops[place] == place + 1
    width = clumps + 1
    for slot in range((rows + 1) * width):
        tallies[slot] = 0
    for place in range(n):
        tallies[uint64(row_of[place] * width + clump_of[place] + 1)] += 1
    for row in range(rows):
        running = 0
        for end in range(width):
            running += tallies[uint64(row * width + end)]
            tallies[uint64(row * width + end)] = running
            tallies[uint64(rows * width + end)] += running
    return rows, clumps


@subroutine
def _column_costs(
    tallies: RowArray, rows: int, width: int, end: int, entropy: IntArray, costs: IntArray
) -> None:
    """Give count times row entropy for the column of clumps from each start up to `end`."""
    counts = tallies[rows * width :]
    for start in range(end):
        costs[start] = entropy[uint64(counts[end] - counts[start])]
    for row in range(rows):
        counts = tallies[row * width :]
        total = counts[end]
        for start in range(end):
            costs[start] -= entropy[uint64(total - counts[start])]


@subroutine
def _least_sum(before: IntArray, costs: IntArray, end: int) -> int:
    least = before[0] + costs[0]
    for start in range(end):
        total = before[start] + costs[start]
        least = total if total < least else least
    return least


@kernel
def score_grids(
    u_order: RowArray,
    u_stops: RowArray,
    v_places: RowArray,
    v_stops: RowArray,
    left: IntArray,
    right: IntArray,
    plan: IntArray,
    entropy: IntArray,
    unit: float,
    scratch: Scratch,
    job: int,
    end: int,
    out: FloatArray,
) -> tuple[int, int]:
    """The normalised mutual information of each pair's best grid of each shape in the plan.

    A job is one line of the plan for one pair. So that Ctrl-C takes effect, the kernel returns
    after a fraction of a second with the `job` and `end` to go on from; start from 0 and 1.
    """
    n, steps, gathered = u_order.shape[1], 0, -1
    work, tallies, best, costs = scratch
    while job < len(left) * len(plan):
        pair, line = job // len(plan), plan[job % len(plan)]
        u, v, columns = left[pair], right[pair], line[COLUMNS]
        if pair != gathered:
            gathered = pair
            for place in range(n):
                work[0, place] = v_places[v, u_order[u, place]]
        rows, clumps = _tally(u_stops[u], v_stops[v], line, work, tallies)
        steps += 40 * n

        # best[k * width + t] is the least cost of cutting the first t clumps into k + 1 columns.
        width = clumps + 1
        for t in range(width):
            best[t] = entropy[tallies[rows * width + t]]
            for row in range(rows):
                best[t] -= entropy[tallies[row * width + t]]
        for k in range(columns):
            best[k * width] = 0
        end = end if columns > 2 else clumps
        while end < width:
            stop = end + _BLOCK if end + _BLOCK < width else width
            for t in range(end, stop):
                _column_costs(tallies, rows, width, t, entropy, costs[t - end])
            for k in range(1, columns if stop == width else columns - 1):
                for t in range(end, stop):
                    best[k * width + t] = _least_sum(best[(k - 1) * width :], costs[t - end], t)
            steps += (stop - end) * stop * (columns + 4 * rows)
            end = stop
            if steps > _STEPS_PER_CALL and end < width:
                return job, end
        for k in range(1, columns):
            gain = unit * (best[clumps] - best[k * width + clumps])
            score = gain / (n * np.log(k + 1 if k + 1 < rows else rows))
            out[pair, line[FIRST_CELL] + k - 1] = score
        job, end = job + 1, 1
        if steps > _STEPS_PER_CALL:
            break
    return job, end
