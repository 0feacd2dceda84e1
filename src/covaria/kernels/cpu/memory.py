"""How clearly a series remembers its past, and how it moves from row to row."""

import math

import numpy as np
from numba import int64, uint64

from covaria.basics import FloatArray
from covaria.kernels.cpu.compiler import kernel, subroutine

_BLOCK = 3
"""Each coarser scale averages this many points of the last."""
_LAGS = (2, 3, 4, 7, 12)
_SHORT_LAGS = (1, 2, 3, 4, 6, 7, 12)
_ALIKE = 0.08
"""A step repeats the last if it differs by less than this share."""
_STRETCHES, _PLAIN = 6, 7.0
"""No further sign is sought once one is this plain."""
_OTHER_SIGNS = 0.7
"""A correlation but that of neighbours needs so many more standard errors, as many are tried."""


@subroutine
def _autocorrelation(values: FloatArray, size: int, lag: int) -> float:
    """Count it in its own standard errors, so that two rare values that meet are no evidence."""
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
def _drift(values: FloatArray) -> float:
    """Compare the means of a few long stretches, by Wilson and Hilferty's normal deviate."""
    n, between, squares = len(values), 0.0, 0.0
    for stretch in range(_STRETCHES):
        total = 0.0
        for at in range(stretch * n // _STRETCHES, (stretch + 1) * n // _STRETCHES):
            total, squares = total + values[uint64(at)], squares + values[uint64(at)] ** 2
        between += total * total
    df = _STRETCHES - 1
    ratio = between * _STRETCHES / df / squares if squares > 0 else 0.0
    return (ratio ** (1 / 3) - 1 + 2 / (9 * df)) / math.sqrt(2 / (9 * df))


@subroutine
def _memory(values: FloatArray, is_trend: bool, coarse: FloatArray) -> float:
    n = len(values)
    most = abs(_autocorrelation(values, n, int64(1))) - (not is_trend) * _OTHER_SIGNS / 2
    if most > _PLAIN:
        return most
    for lag in _LAGS:
        if is_trend:
            most = max(most, abs(_autocorrelation(values, n, lag)) - _OTHER_SIGNS)
    size = _coarsen(values, n, coarse, _BLOCK)
    while size > 12:
        most = max(most, _autocorrelation(coarse, size, int64(1)) - _OTHER_SIGNS / 2)
        size = _coarsen(coarse, size, coarse, _BLOCK)
    return max(most, _drift(values))


@kernel
def find_memory(features: FloatArray, out: FloatArray) -> None:
    """Write the strongest sign of memory in each variable's trend or spread, in standard errors."""
    coarse = np.empty(features.shape[2] // _BLOCK + 1)
    for variable in range(len(features)):
        most = -math.inf
        for shape in range(min(features.shape[1], 2)):
            if most <= _PLAIN:
                most = max(most, _memory(features[variable, shape], shape == 0, coarse))
        out[variable] = most


@subroutine
def _variogram_spread(values: FloatArray, trend: FloatArray) -> float:
    """Return the log of how far the mean squared change rises from lag 1, or dips at a season.

    A dip at lag 2 does not count, as rows that alternate are most often pairs.
    """
    changes = np.full(len(_SHORT_LAGS), 1e-20)
    for place, lag in enumerate(_SHORT_LAGS):
        total, count = 0.0, 0
        for at in range(lag, len(values)):
            now, then = uint64(at), uint64(at - lag)
            is_known = not math.isnan(values[now] - values[then])
            total, count = total + is_known * (trend[now] - trend[then]) ** 2, count + is_known
        changes[place] += total / max(count, 1)
    least, most = changes[1], changes[0]
    for change in changes[1:]:
        least, most = min(least, change), max(most, change)
    return math.log(max(most / changes[0], changes[1] / least))


@kernel
def describe_steps(
    values: FloatArray, features: FloatArray, sizes: FloatArray, out: FloatArray
) -> None:
    """Write the fields of `detection.Steps`. A step to or from a gap does not count."""
    for variable in range(len(values)):
        column, own = values[variable], sizes[variable]
        total = squares = fourths = bends = last = 0.0
        rises = falls = count = onwards = back = repeats = 0
        for at in range(len(own)):
            step = column[uint64(at + 1)] - column[uint64(at)]
            own[at] = square = step * step
            if not math.isnan(step):
                total, squares, fourths = total + abs(step), squares + square, fourths + square**2
                rises, falls, count = rises + (step > 0), falls + (step < 0), count + 1
                onwards, back = onwards + (step * last > 0), back + (step * last < 0)
                repeats += abs(step - last) < _ALIKE * abs(step)
                bends, last = bends + abs(step - last), step
        count, moves = max(count, 1), max(onwards + back, 1)
        mean = squares / count
        scale = 1 / math.sqrt(fourths * (1 + 1e-9) - squares * mean + 1e-300)
        for at in range(len(own)):
            own[at] = 0.0 if math.isnan(own[at]) else (own[at] - mean) * scale
        out[0, variable] = total / math.sqrt(squares * count + 1e-300)
        out[1, variable] = min(rises, falls) / count
        out[2, variable] = 1 + rises + falls
        out[3, variable] = 1 - bends / (total + 1e-300)
        out[4, variable] = _variogram_spread(column, features[variable, 0])
        out[5, variable] = (onwards / moves - 1 / 3) / math.sqrt(8 / 45 / moves)
        out[6, variable] = repeats / max(rises + falls, 1)
