"""Functions of rank, written back to their rows."""

import math

from numba import uint64

from covaria.basics import FloatArray, IntArray, RowArray
from covaria.kernels.cpu.compiler import inlined, kernel

RIDGE = 1e-6
"""Per row. Added to a feature's squares, it turns one that only repeats another into 0."""


@kernel
def put_in_order(columns: FloatArray, which: IntArray, order: RowArray, out: FloatArray) -> None:
    for at in range(len(which)):
        for place in range(order.shape[1]):
            out[at, place] = columns[uint64(which[at]), order[at, place]]


@inlined
def _count_ties(values: FloatArray, count: int) -> int:
    ties = 0
    for place in range(1, count):
        ties += values[uint64(place)] == values[uint64(place - 1)]
    return ties


@kernel
def longest_ties(rising: FloatArray, counts: IntArray, out: IntArray) -> None:
    """The longest run of equal values among the first `counts` of each sorted column."""
    for column in range(len(rising)):
        values = rising[column]
        ties = _count_ties(values, counts[column])
        run = longest = 1
        for place in range(1, counts[column] if ties else 0):
            run = run + 1 if values[uint64(place)] == values[uint64(place - 1)] else 1
            longest = max(longest, run)
        out[column] = longest


@inlined
def _integral(running: FloatArray, at: float) -> float:
    cell = min(int(at), len(running) - 2)
    return running[cell] + (at - cell) * (running[cell + 1] - running[cell])


@kernel
def write_scores(
    rising: FloatArray,
    order: RowArray,
    counts: IntArray,
    ties: IntArray,
    which: IntArray,
    hidden: int,
    running: FloatArray,
    out: FloatArray,
) -> None:
    """To `out[i, f]`, the mean of function f over the ranks that each value of a column spans.

    `running[f]` holds the function's running sums over equal steps of rank. Rows beyond a column's
    count are missing, and get 0. A sparse column has `hidden` more zeros than it shows.
    """
    steps = running.shape[1] - 1
    for index in range(len(which)):
        column = which[index]
        values, rows, count = rising[column], order[column], counts[column]
        for function in range(len(running)):
            sums, scores = running[function], out[index, function]
            if count == steps and ties[column] == 1 and not hidden:
                for place in range(count):
                    scores[rows[place]] = sums[uint64(place + 1)] - sums[uint64(place)]
            else:
                start, passed, width, before = 0, 0, steps / max(count + hidden, 1), 0.0
                while start < count:
                    stop = start + 1
                    while stop < count and values[stop] == values[start]:
                        stop += 1
                    end = stop + hidden * (values[start] >= 0)
                    after = _integral(sums, end * width)
                    mean = (after - before) / ((end - passed) * width)
                    for place in range(start, stop):
                        scores[rows[place]] = mean
                    start, passed, before = stop, end, after
            for place in range(count, len(rows)):
                scores[rows[place]] = 0.0


@inlined
def _scores_at(running: FloatArray, rank: int) -> tuple[float, float, float]:
    at, after = uint64(rank), uint64(rank + 1)
    return (
        running[0, after] - running[0, at],
        running[1, after] - running[1, at],
        running[2, after] - running[2, at],
    )


@inlined
def _untied_gram(running: FloatArray) -> tuple[float, ...]:
    aa = ab = ac = bb = bc = cc = 0.0
    for rank in range(running.shape[1] - 1):
        a, b, c = _scores_at(running, rank)
        aa, ab, ac, bb, bc, cc = (
            aa + a * a,
            ab + a * b,
            ac + a * c,
            bb + b * b,
            bc + b * c,
            cc + c * c,
        )
    return aa, ab, ac, bb, bc, cc


@inlined
def _untied_sums(running: FloatArray, rows: RowArray, y: FloatArray) -> tuple[float, ...]:
    a0 = a1 = a2 = b0 = c0 = 0.0
    for rank in range(running.shape[1] - 1):
        (a, b, c), row = _scores_at(running, rank), rows[uint64(rank)]
        y0, y1, y2 = y[row, 0], y[row, 1], y[row, 2]
        a0, a1, a2, b0, c0 = a0 + a * y0, a1 + a * y1, a2 + a * y2, b0 + b * y0, c0 + c * y0
    return a0, a1, a2, b0, c0


@kernel
def correlate_scores(
    rising: FloatArray,
    order: RowArray,
    counts: IntArray,
    hidden: int,
    running: FloatArray,
    y: FloatArray,
    out: FloatArray,
) -> None:
    """What `write_scores` would give for three functions, straight against the (n, 3) columns y.

    The functions are made orthonormal, in their order, and one that adds nothing becomes 0.
    `out` is (5, columns): the first against each of y's, then the other two against y's first. A
    sparse column has `hidden` more zeros than it shows.
    """
    steps, untied = running.shape[1] - 1, _untied_gram(running)
    for column in range(len(rising)):
        values, rows, count = rising[column], order[column], counts[column]
        aa = ab = ac = bb = bc = cc = a0 = a1 = a2 = b0 = c0 = 0.0
        start, width, before = 0, steps / (count + hidden), (0.0, 0.0, 0.0)
        seen, of_zero = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
        if count == steps and not hidden and not _count_ties(values, count):  # thrice as quick
            (aa, ab, ac, bb, bc, cc), (a0, a1, a2, b0, c0) = untied, _untied_sums(running, rows, y)
            start = count
        while start < count:
            stop, y0, y1, y2 = start, 0.0, 0.0, 0.0
            while stop < count and values[uint64(stop)] == values[uint64(start)]:
                row = rows[uint64(stop)]
                stop, y0, y1, y2 = stop + 1, y0 + y[row, 0], y1 + y[row, 1], y2 + y[row, 2]
            size, end = stop - start, (stop + hidden * (values[start] >= 0)) * width
            is_hidden = hidden > 0 and values[start] == 0
            size += hidden * is_hidden
            if width == 1:
                at, scale = uint64(end), 1.0 if size == 1 else 1 / size
                after = running[0, at], running[1, at], running[2, at]
            else:
                after = (
                    _integral(running[0], end),
                    _integral(running[1], end),
                    _integral(running[2], end),
                )
                scale = 1 / (size * width)
            a, b, c = (
                (after[0] - before[0]) * scale,
                (after[1] - before[1]) * scale,
                (after[2] - before[2]) * scale,
            )
            aa, ab, ac = aa + size * a * a, ab + size * a * b, ac + size * a * c
            bb, bc, cc = bb + size * b * b, bc + size * b * c, cc + size * c * c
            if is_hidden:
                of_zero = a, b, c
            else:
                a0, a1, a2, b0, c0 = a0 + a * y0, a1 + a * y1, a2 + a * y2, b0 + b * y0, c0 + c * y0
                seen = seen[0] + y0, seen[1] + y1, seen[2] + y2
            start, before = stop, after
        a, b, c = of_zero  # y has mean 0, so its sum over the zeros is minus that over the rest
        a0, a1, a2 = a0 - a * seen[0], a1 - a * seen[1], a2 - a * seen[2]
        b0, c0, ridge = b0 - b * seen[0], c0 - c * seen[0], RIDGE * (count + hidden)
        aa += ridge
        bb, bc, b0 = bb + ridge - ab * ab / aa, bc - ab * ac / aa, b0 - ab / aa * a0
        cc, c0 = cc + ridge - ac * ac / aa - bc * bc / bb, c0 - ac / aa * a0 - bc / bb * b0
        length = math.sqrt(aa)
        out[0, column], out[1, column], out[2, column] = a0 / length, a1 / length, a2 / length
        out[3, column], out[4, column] = b0 / math.sqrt(bb), c0 / math.sqrt(cc)
