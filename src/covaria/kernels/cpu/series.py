"""Passes along series: signs of memory, and filters. Each row of an array is one series."""

import math

import numpy as np
from numba import uint64

from covaria.basics import BoolArray, FloatArray, IntArray
from covaria.kernels.cpu.compiler import kernel, subroutine

_BLOCK = 3
"""Each coarser scale averages this many points of the last."""
_LAGS = (2, 3, 4, 7, 12)
_OTHER_SIGNS = 0.7
"""A correlation but that of neighbours needs so many more standard errors, as many are tried."""
_SPANS = 5
_LEAST_POINTS, _LEAST_TURNS = 30, 12
_OVERLAP = 1.35
"""By how much the variance of `_roughening`'s sum grows, since its terms share points."""


@subroutine
def _autocorrelation(values: FloatArray, size: int, lag: int) -> float:
    """In standard errors. Self-normalised, so that two rare values that meet are no evidence."""
    total = squares = own = 0.0
    for at in range(lag, size):
        value = values[uint64(at)]
        product = value * values[uint64(at - lag)]
        total, squares, own = total + product, squares + product * product, own + value * value
    variance = max(squares, own * own / size)
    return total / math.sqrt(variance) if variance > 0 else 0.0


@subroutine
def _coarsen(values: FloatArray, size: int, out: FloatArray) -> int:
    for at in range(size // _BLOCK):
        total = 0.0
        for offset in range(_BLOCK):
            total += values[uint64(at * _BLOCK + offset)]
        out[at] = total
    return size // _BLOCK


@kernel
def find_memory(features: FloatArray, enough: float, out: BoolArray) -> None:
    """Whether a feature of each variable is correlated with its past, at some lag or scale."""
    n = features.shape[2]
    coarse = np.empty(n // _BLOCK + 1)
    for variable in range(len(features)):
        found = False
        for feature in range(min(features.shape[1], 2)):
            values = features[variable, feature]
            found = (
                found or abs(_autocorrelation(values, n, 1)) > enough + feature * _OTHER_SIGNS / 2
            )
            for lag in _LAGS:
                if feature == 0 and not found:
                    found = abs(_autocorrelation(values, n, lag)) > enough + _OTHER_SIGNS
            size = n if found else _coarsen(values, n, coarse)
            while size > 12 and not found:
                found = _autocorrelation(coarse, size, 1) > enough + _OTHER_SIGNS / 2
                size = _coarsen(coarse, size, coarse)
        out[variable] = found


@subroutine
def _roughening(values: FloatArray, size: int, least_rate: float) -> float:
    """Standard errors by which second differences grow with their span. 0 if it hardly turns."""
    turns = moves = 0
    last = 0.0
    for at in range(1, size):
        step = values[uint64(at)] - values[uint64(at - 1)]
        moved = abs(step) > 1e-9
        turns, moves = turns + (moved & (step * last < 0)), moves + moved
        last = step if moved else last
    if turns < max(_LEAST_TURNS, least_rate * moves):
        return 0.0
    total = squares = 0
    for at in range(_SPANS, size - _SPANS):
        twice, votes = 2 * values[uint64(at)], 0
        near = abs(values[uint64(at - 1)] + values[uint64(at + 1)] - twice)
        for span in range(2, _SPANS + 1):
            far = abs(values[uint64(at - span)] + values[uint64(at + span)] - twice)
            votes += int(far > near + 1e-9) - int(far < near - 1e-9)
        total, squares = total + votes, squares + votes * votes
    return total / math.sqrt(_OVERLAP * squares) if squares else 0.0


@kernel
def find_wandering(
    features: FloatArray, present: BoolArray, enough: float, out: FloatArray
) -> None:
    """For each variable, the most standard errors by which it wanders; it stops at `enough`.

    Sorting a table leaves noise about a smooth curve or a few steps, so nearby points are no more
    alike than those a little farther apart. In a series they are. Block means show a walk that
    lies under heavy noise.
    """
    points = np.empty(features.shape[2])
    for variable in range(len(features)):
        best = -np.inf
        for feature in range(min(features.shape[1], 2)):
            size, handicap, rate = 0, feature * _OTHER_SIGNS, 0.05
            for row in range(len(points) if best < enough else 0):
                points[size] = features[variable, feature, row]
                size += present[variable, row]
            while size >= _LEAST_POINTS and best < enough:
                best = max(best, _roughening(points, size, rate) - handicap)
                size, handicap, rate = _coarsen(points, size, points), _OTHER_SIGNS, 0.3
        out[variable] = max(best, 0.0)


@kernel
def find_patterns(columns: FloatArray, out: BoolArray) -> None:
    """Whether each column is monotone, as a sort key is, or repeats exactly, as a factor does."""
    n = columns.shape[1]
    borders = np.zeros(n, np.int64)
    for column in range(len(columns)):
        values, last, rises, falls, border = columns[column], np.nan, 0, 0, 0
        for value in values:
            rises, falls = rises + (value > last), falls + (value < last)
            last = value if value == value else last
        for at in range(1, n):  # Knuth, Morris and Pratt: the longest prefix that ends here too
            while border and values[at] != values[border]:
                border = borders[border - 1]
            border += values[at] == values[border]
            borders[at] = border
        out[column] = not (rises and falls) or 2 * border >= n


@kernel
def whiten(series: FloatArray, steps: IntArray, out: FloatArray) -> None:
    """The innovations of an autoregression of order 2; just after a gap, of order 1 across it."""
    n = series.shape[1]
    for index in range(len(series)):
        x, own, first, second, cross, oldest = series[index], 0.0, 0.0, 0.0, 0.0, 0.0
        newest = 1e-300
        for at in range(2, n):
            if steps[at] == 1 and steps[at - 1] == 1:
                now, last, before = x[at], x[at - 1], x[at - 2]
                own, oldest, newest = (
                    own + last * last,
                    oldest + before * before,
                    newest + now * now,
                )
                first, second, cross = (
                    first + now * last,
                    second + now * before,
                    cross + last * before,
                )
        rho = first / math.sqrt(own * newest) if own > 0 else 0.0
        rho = min(max(rho, -0.9999), 0.9999)
        a, b, determinant = rho, 0.0, own * oldest - cross * cross
        if determinant > 1e-9 * own * oldest:
            a = (first * oldest - second * cross) / determinant
            b = (second * own - first * cross) / determinant
        left = math.sqrt(max(1 - (a * first + b * second) / newest, 1e-12))
        for at in range(n):
            if at > 1 and steps[at] == 1 and steps[at - 1] == 1:
                out[index, at] = (x[at] - a * x[at - 1] - b * x[at - 2]) / left
            else:
                carried = rho ** min(steps[at], 1 << 20) if at else 0.0
                out[index, at] = (x[at] - carried * x[at - 1]) / math.sqrt(1 - carried**2)


@kernel
def accumulate(series: FloatArray, carried: FloatArray) -> None:
    """In place, undo the differences x[t] - carried[t] x[t - 1]."""
    for index in range(len(series)):
        for at in range(1, series.shape[1]):
            series[index, at] += carried[at] * series[index, at - 1]
