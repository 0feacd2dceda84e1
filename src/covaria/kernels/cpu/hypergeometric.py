"""Exact chances under permutation: of an overlap of two sets of rows, and of a table of counts."""

import math

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray, RowArray
from covaria.kernels.cpu.compiler import kernel, subroutine


@subroutine
def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1.0) - math.lgamma(k + 1.0) - math.lgamma(n - k + 1.0)


@subroutine
def _log_at_least(k: int, a: int, b: int, n: int) -> float:
    """This needs k at or above the mean, where the terms fall."""
    if k > a or k > b:
        return -math.inf
    first = _log_choose(a, k) + _log_choose(n - a, b - k) - _log_choose(n, b)
    total = term = 1.0
    while term > 1e-17 * total:
        term *= (a - k) / (k + 1) * (b - k) / (n - a - b + k + 1)
        total += term
        k += 1
    return first + math.log(total)


@kernel
def log_two_sided(overlaps: IntArray, sizes: IntArray, out: FloatArray) -> None:
    """The chance that two random sets overlap this far from the mean.

    `sizes` is (3, pairs): those of the sets, and of all rows.
    """
    for pair in range(len(overlaps)):
        a, b, n = sizes[0, pair], sizes[1, pair], sizes[2, pair]
        gap = abs(overlaps[pair] * n - a * b)  # n times the distance, so that ties are exact
        above = _log_at_least((a * b + gap + n - 1) // n, a, b, n)
        below = _log_at_least(a - (a * b - gap) // n, a, n - b, n)
        larger = above if above > below else below
        log_p = larger + math.log1p(math.exp(-abs(above - below)))
        out[pair] = log_p if log_p < 0 else 0.0


@kernel
def log_table_chances(
    xs: FloatArray,
    x_rows: RowArray,
    ys: FloatArray,
    y_rows: RowArray,
    left: IntArray,
    right: IntArray,
    kept: BoolArray,
    out: FloatArray,
) -> None:
    """Find the chance that a permutation keeps each sorted pair's table of counts.

    Rows off x's median draw their y one by one. The rest have no choice, and may be left out.
    `kept` marks each pair's own rows, unless it is empty.
    """
    n, width = ys.shape[1], xs.shape[1]
    level_of, sizes = np.empty(n, np.int64), np.empty(n, np.int64)
    in_cell, all_rows = np.zeros(n, np.int64), np.ones(n, np.bool_)
    for pair in range(len(left)):
        if pair == 0 or right[pair] != right[pair - 1]:
            y, rows, level = ys[right[pair]], y_rows[right[pair]], 0
            for place in range(n):
                level = level if y[place] == y[level] else place
                level_of[rows[place]], sizes[level] = level, place - level + 1
        x, rows = xs[left[pair]], x_rows[left[pair]]
        keeps, start, drawn, undrawn = kept[pair] if len(kept) else all_rows, 0, 0, n
        for row in range(n if len(kept) else 0):
            if not keeps[row]:
                sizes[level_of[row]] -= 1
                undrawn -= 1
        log_chance, chance = 0.0, 1.0
        for place in range(width):
            if x[place] == x[width // 2]:
                start = place + 1
                continue
            if keeps[rows[place]]:
                level, drawn = level_of[rows[place]], drawn + 1
                in_cell[level] += 1
                chance *= sizes[level] * drawn / (undrawn * in_cell[level])
                sizes[level], undrawn = sizes[level] - 1, undrawn - 1
            if not 1e-200 < chance < 1e200:
                log_chance, chance = log_chance + math.log(chance), 1.0
            if place + 1 == width or x[place + 1] != x[place]:
                for member in range(start, place + 1):
                    in_cell[level_of[rows[member]]] = 0
                start, drawn = place + 1, 0
        for place in range(width):
            sizes[level_of[rows[place]]] += keeps[rows[place]] and x[place] != x[width // 2]
        for row in range(n if len(kept) else 0):
            if not keeps[row]:
                sizes[level_of[row]] += 1
        out[pair] = log_chance + math.log(chance)
