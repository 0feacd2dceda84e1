"""Whether a series remembers its past, at some lag or on some scale."""

import math

import numpy as np
from numba import uint64

from covaria.basics import BoolArray, FloatArray
from covaria.kernels.cpu.compiler import kernel, subroutine

_BLOCK = 3
"""Each coarser scale averages this many points of the last."""
_LAGS = (2, 3, 4, 7, 12)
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
