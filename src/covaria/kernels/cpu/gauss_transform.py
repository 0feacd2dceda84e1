"""Sums over the Gaussian kernel matrix of sorted scalars, in O(n) whatever their spread.

exp(-(x - y)^2 / 2) is a multiple of the integral of exp(-(x - t)^2) exp(-(y - t)^2) over t, which
the trapezoid rule gives to rounding. So K = F.T @ F, where F has a row for each node t, and a point
has entries only in a *window* of nodes about it. A point is given by the first node of its window
and by its offset from the middle one.
"""

from math import pi, sqrt

import numpy as np
from numba import uint64

from covaria.basics import FloatArray, IntArray
from covaria.kernels.cpu.compiler import inlined, kernel
from covaria.kernels.cpu.pairwise import exp_negative

STEP = 0.375
"""Between nodes. Its multiples are exact, and the rule errs by 2 exp(-pi^2 / (2 STEP^2)): 1e-15."""
WINDOW = 32
"""Beyond it, entries are below 2e-14."""
_HEIGHT = sqrt(STEP * sqrt(2 / pi))
_RING = 2 * WINDOW


@inlined
def _entry(offset: float, node: int) -> float:
    gap = offset + STEP * (WINDOW // 2 - 1 - node)
    return _HEIGHT * exp_negative(gap * gap)


@inlined
def _fill(offset: float, window: FloatArray) -> None:
    for node in range(len(window)):
        window[node] = _entry(offset, node)


@kernel
def fill_windows(offsets: FloatArray, windows: FloatArray) -> None:
    for point in range(len(offsets)):
        _fill(offsets[point], windows[point])


@kernel
def multiply(firsts: IntArray, offsets: FloatArray, weights: FloatArray) -> FloatArray:
    """K @ weights"""
    nodes, window = np.zeros(firsts[-1] + WINDOW), np.empty(WINDOW)
    for point in range(len(firsts)):
        _fill(offsets[point], window)
        first, weight = firsts[point], weights[point]
        for node in range(WINDOW):
            nodes[uint64(first + node)] += weight * window[node]
    products = np.empty(len(firsts))
    for point in range(len(firsts)):
        _fill(offsets[point], window)
        first, total = firsts[point], 0.0
        for node in range(WINDOW):
            total += nodes[uint64(first + node)] * window[node]
        products[point] = total
    return products


@kernel
def trace_of_cube(firsts: IntArray, offsets: FloatArray) -> float:
    """That of K, which is that of the band matrix M = F @ F.T. A ring holds its latest rows."""
    band, window = np.zeros((_RING, WINDOW)), np.zeros(2 * WINDOW)
    trace, done = 0.0, 0
    for point in range(len(firsts) + 1):
        first = firsts[point] if point < len(firsts) else firsts[-1] + _RING
        while done + WINDOW <= first:  # the triangles whose least node this is are complete
            row = band[done % _RING]
            trace += row[0] * row[0] * row[0]
            for b in range(1, WINDOW):
                other, paths = band[(done + b) % _RING], 0.0
                for c in range(1, WINDOW - b):
                    paths += other[uint64(c)] * row[uint64(b + c)]
                trace += 3 * row[b] * (row[b] * (row[0] + other[0]) + 2 * paths)
            row[:] = 0.0
            done += 1
        if point < len(firsts):
            _fill(offsets[point], window[:WINDOW])
            for a in range(WINDOW):
                row, weight = band[(first + a) % _RING], window[a]
                for b in range(WINDOW):
                    row[b] += weight * window[uint64(a + b)]
    return trace


@kernel
def squared_product(
    firsts: IntArray,
    offsets: FloatArray,
    other_firsts: IntArray,
    other_windows: FloatArray,
    part: int,
    parts: int,
) -> float:
    """The sum of squares of F @ G.T, over every `parts`-th node. With all, it is sum K_ij L_ij.

    G holds the features of L, for each point in a window of any one width.
    """
    n, width = other_windows.shape
    sums = np.zeros(other_firsts.max() + width)
    is_touched, touched = np.zeros(len(sums), np.bool_), np.empty(min(n, len(sums)), np.int64)
    squares, start = 0.0, 0
    for node in range(part, firsts[-1] + WINDOW, parts):
        while firsts[start] + WINDOW <= node:
            start += 1
        point, count = start, 0
        while point < n and firsts[point] <= node:
            weight, first = _entry(offsets[point], node - firsts[point]), other_firsts[point]
            for k in range(width):
                sums[uint64(first + k)] += weight * other_windows[uint64(point), k]
            if not is_touched[first]:
                is_touched[first], touched[count] = True, first
                count += 1
            point += 1
        for first in touched[:count]:
            is_touched[first] = False
            for k in range(width):
                squares += sums[uint64(first + k)] * sums[uint64(first + k)]
                sums[uint64(first + k)] = 0.0
    return squares
