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
_CLIP = 4.0
"""In mean absolute innovations: about three standard deviations of a normal one."""
CERTAIN = 7.0
"""Wandering by so many standard errors needs no other sign."""
_VIEW, _ZOOM = 512, 8
"""A long series is seen in views of so many points, each averaging so many of the last one's."""
_DEGREE, _STEPS = 12, 7
"""What sorting may leave: a polynomial of this degree, or this many steps."""
_LEAST_POINTS, _LEAST_TURNS = 24, 10
_SPREAD_ONLY = 2.8
_TURNS_OF_NOISE = 0.55
"""Noise turns at 2/3 of its moves; this allows for the slope of a curve beneath it."""
_TURNS_OF_ROWS, _TURNS_OF_MEANS = 0.05, 0.42
"""The least share of moves that are turns. The block means of a walk have about 0.45."""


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
def _coarsen(values: FloatArray, size: int, out: FloatArray, block: int) -> int:
    for at in range(size // block):
        total = 0.0
        for offset in range(block):
            total += values[uint64(at * block + offset)]
        out[at] = total
    return size // block


@subroutine
def _has_memory(values: FloatArray, enough: float, is_trend: bool, coarse: FloatArray) -> bool:
    n = len(values)
    if abs(_autocorrelation(values, n, 1)) > enough + (not is_trend) * _OTHER_SIGNS / 2:
        return True
    for lag in _LAGS:
        if is_trend and abs(_autocorrelation(values, n, lag)) > enough + _OTHER_SIGNS:
            return True
    size = _coarsen(values, n, coarse, _BLOCK)
    while size > 12:
        if _autocorrelation(coarse, size, 1) > enough + _OTHER_SIGNS / 2:
            return True
        size = _coarsen(coarse, size, coarse, _BLOCK)
    return False


@kernel
def find_memory(features: FloatArray, enough: float, out: BoolArray) -> None:
    """Whether a feature of each variable is correlated with its past, at some lag or scale."""
    coarse = np.empty(features.shape[2] // _BLOCK + 1)
    for variable in range(len(features)):
        out[variable] = False
        for feature in range(min(features.shape[1], 2)):
            values = features[variable, feature]
            out[variable] = out[variable] or _has_memory(values, enough, feature == 0, coarse)


@subroutine
def _count_turns(values: FloatArray, size: int) -> tuple[int, int]:
    """How often it changes direction, and how often it moves at all."""
    turns = moves = 0
    last = 0.0
    for at in range(1, size):
        step = values[uint64(at)] - values[uint64(at - 1)]
        moved = abs(step) > 1e-9
        turns, moves = turns + (moved & (step * last < 0)), moves + moved
        last = step if moved else last
    return turns, moves


@subroutine
def _turns_enough(values: FloatArray, size: int, least_rate: float) -> bool:
    """A curve with little noise hardly turns, and any fit leaves a smooth error of it."""
    turns, moves = _count_turns(values, size)
    return turns >= max(_LEAST_TURNS, least_rate * moves)


@subroutine
def _remove_polynomial(left: FloatArray, size: int, degree: int, scratch: FloatArray) -> None:
    """By the recurrence of the polynomials that are orthonormal on evenly spaced points."""
    now, before, earlier = scratch[0], scratch[1], 0.0
    for at in range(size):
        now[at], before[at] = 1 / math.sqrt(size), 0.0
    for k in range(1, degree + 2):
        weight, scale = 0.0, k / 2 * math.sqrt((size * size - k * k) / (4.0 * k * k - 1))
        for at in range(size):
            weight += left[at] * now[at]
        for at in range(size):
            left[at] -= weight * now[at]
            before[at] = ((at - (size - 1) / 2) * now[at] - earlier * before[at]) * (1 / scale)
        now, before, earlier = before, now, scale


@subroutine
def _remove_steps(left: FloatArray, size: int, steps: int, is_edge: FloatArray) -> None:
    """By binary segmentation: each step goes where it lowers the squares most."""
    for at in range(size):
        is_edge[at] = 0.0
    for _ in range(steps + 1):
        start, best, most = 0, 0, 0.0
        for stop in range(1, size + 1):
            if stop == size or is_edge[stop]:
                mean, running = 0.0, 0.0
                for at in range(start, stop):
                    mean += left[at] / (stop - start)
                for at in range(start, stop):
                    left[at] -= mean
                    running += left[at]
                    spread = (at + 1.0 - start) * (stop - at - 1.0)
                    if spread > 0 and running * running * (stop - start) > most * spread:
                        best, most = at + 1, running * running * (stop - start) / spread
                start = stop
        is_edge[best] = 1.0


@subroutine
def _leftover_memory(
    points: FloatArray, size: int, least_rate: float, scratch: FloatArray
) -> float:
    """Standard errors of memory that neither a polynomial nor a few steps explain."""
    if size < _LEAST_POINTS or not _turns_enough(points, size, least_rate):
        return -np.inf
    left, coarse, least = scratch[2], scratch[3], np.inf
    degree, steps = min(_DEGREE, size // 12), min(_STEPS, size // 16)
    has_blocks = size >= 4 * _LEAST_POINTS and _turns_enough(
        coarse, _coarsen(points, size, coarse, _BLOCK), _TURNS_OF_MEANS
    )
    for is_smooth in (True, False):
        for at in range(size):
            left[at] = points[at]
        if is_smooth:
            _remove_polynomial(left, size, degree, scratch)
        else:
            _remove_steps(left, size, steps, scratch[0])
        # A fit makes its residuals alternate, by about one part in `size` for each thing fitted.
        fitted = degree + 1 if is_smooth else 2 * steps + 1
        found = _autocorrelation(left, size, 1) + fitted / math.sqrt(size)
        if has_blocks:
            blocks = _coarsen(left, size, coarse, _BLOCK)
            found = max(
                found,
                _autocorrelation(coarse, blocks, 1) + fitted / math.sqrt(blocks) - _OTHER_SIGNS,
            )
        least = min(least, found)
    return least


@kernel
def find_wandering(features: FloatArray, present: BoolArray, out: FloatArray) -> None:
    """For each variable, the standard errors by which it wanders.

    Sorting a table leaves white noise about a smooth curve or a few steps. A series has memory
    even after those are taken out, or turns less often than noise does. Means of blocks show a
    walk that lies under heavy noise.
    """
    points, scratch = np.empty(features.shape[2]), np.empty((4, _VIEW))
    for variable in range(len(features)):
        trend, rate, size = features[variable, 0], _TURNS_OF_ROWS, 0
        # If only its spread has memory, the second feature shows it. Little can then be lost.
        in_spread = features.shape[1] > 1 and not _has_memory(trend, _SPREAD_ONLY, True, points)
        for row in range(len(points)):
            points[size] = features[variable, int(in_spread), row]
            size += present[variable, row]
        best = -np.inf
        if _turns_enough(points, size, rate):  # a walk with much drift shows in no other way
            turns, moves = _count_turns(points, size)
            best = (_TURNS_OF_NOISE * moves - turns) / math.sqrt(0.18 * moves)
        while size and best < CERTAIN:
            start = max(size - _VIEW, 0) // 2
            found = _leftover_memory(points[start:], min(size, _VIEW), rate, scratch)
            best = max(best, found - _OTHER_SIGNS * (rate > _TURNS_OF_ROWS))
            block, rate = min(_ZOOM, -(-size // _VIEW)), _TURNS_OF_MEANS
            size = _coarsen(points, size, points, block) if block > 1 else 0
        out[variable] = best + 2 * in_spread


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
def standardise(columns: FloatArray, order: IntArray, out: FloatArray) -> None:
    """Each column in this order, with mean 0 and a mean absolute value of 1."""
    n = len(order)
    for column in range(len(columns)):
        values, scaled, mean, size = columns[column], out[column], 0.0, 0.0
        for at in range(n):
            scaled[at] = (values[uint64(order[at])] / 2 - values[0] / 2) * (1 / n)
            mean += scaled[at]
        for at in range(n):
            scaled[at] -= mean / n
            size += abs(scaled[at])
        for at in range(n):
            scaled[at] = scaled[at] / size * n if size else 0.0


@kernel
def whiten(features: FloatArray, which: int, steps: IntArray, out: FloatArray, slot: int) -> None:
    """The innovations of one feature of each variable, clipped so that no one jump rules."""
    n = len(steps)
    for variable in range(len(features)):
        innovations, total = out[variable, slot], 0.0
        limit = _CLIP * _whiten_one(features[variable, which], steps, innovations) / n
        for at in range(n):
            innovations[at] = min(max(innovations[at], -limit), limit)
            total += innovations[at]
        for at in range(n):
            innovations[at] -= total / n


@subroutine
def _whiten_one(x: FloatArray, steps: IntArray, out: FloatArray) -> float:
    """By an autoregression of order 2; just after a gap, by one of order 1 across it.

    It returns the sum of their sizes.
    """
    now_now, now_last, now_old, last_last, last_old, old_old = 1e-300, 0.0, 0.0, 0.0, 0.0, 0.0
    for at in range(2, len(x)):
        now, last, old = x[uint64(at)], x[uint64(at - 1)], x[uint64(at - 2)]
        if steps[uint64(at)] + steps[uint64(at - 1)] == 2:
            now_now, now_last, now_old = (
                now_now + now * now,
                now_last + now * last,
                now_old + now * old,
            )
            last_last, last_old, old_old = (
                last_last + last * last,
                last_old + last * old,
                old_old + old * old,
            )
    rho = now_last / math.sqrt(last_last * now_now) if last_last > 0 else 0.0
    rho = min(max(rho, -0.9999), 0.9999)
    a, b, determinant = rho, 0.0, last_last * old_old - last_old**2
    if determinant > 1e-9 * last_last * old_old:
        a = (now_last * old_old - now_old * last_old) / determinant
        b = (now_old * last_last - now_last * last_old) / determinant
    scale, total = 1 / math.sqrt(max(1 - (a * now_last + b * now_old) / now_now, 1e-12)), 0.0
    for at in range(len(x)):
        if at > 1 and steps[uint64(at)] + steps[uint64(at - 1)] == 2:
            value = (x[uint64(at)] - a * x[uint64(at - 1)] - b * x[uint64(at - 2)]) * scale
        else:
            carried = math.pow(rho, min(steps[at], 1 << 20) * 1.0) if at else 0.0
            value = (x[at] - carried * x[at - 1]) / math.sqrt(1 - carried**2)
        out[uint64(at)], total = value, total + abs(value)
    return total


@kernel
def accumulate(series: FloatArray, carried: FloatArray) -> None:
    """In place, undo the differences x[t] - carried[t] x[t - 1]."""
    for index in range(len(series)):
        for at in range(1, series.shape[1]):
            series[index, at] += carried[at] * series[index, at - 1]
