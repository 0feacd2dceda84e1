"""Seasons: found as lines in the periodogram, and fitted as waves.

Both steps work on the changes from one time to the next. On the levels, a trend would leak into
the waves, and leave the same false season in any two series.
"""

from collections.abc import Sequence

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from covaria.basics import FloatArray, IntArray
from covaria.inference.adjustment import orthonormal

_WHOLE_PERIODS = (*range(2, 15), 24, 48, 96, 168)
"""Calendars and clocks have these periods."""
_MOST_SEASONS, _LEAST_CYCLES = 4, 3
_FEW_HARMONICS, _MOST_HARMONICS, _MOST_CELLS = 3, 84, 1 << 23
_PADDING, _BAND = 2, 24
_SPARSEST = 16
_CURVES, _LEAST_LEVEL = 5, 0.002


class Seasons:
    """The waves of some periods, at distinct and rising ticks."""

    def __init__(self, periods: Sequence[float], ticks: IntArray) -> None:
        self.waves = season_waves(periods, ticks)
        self.weights = np.diff(ticks) ** -0.5
        self.changes = self._changes(self.waves)
        gram = self.changes @ self.changes.T
        self.inverse = np.linalg.pinv(gram, 1e-12, hermitian=True) if len(gram) else gram

    def _changes(self, series: FloatArray) -> FloatArray:
        changes = np.diff(series) * self.weights
        return changes - changes.mean(axis=-1, keepdims=True)

    def removed(self, series: FloatArray) -> FloatArray:
        if not len(self.waves):
            return series
        left = series - self._changes(series) @ self.changes.T @ self.inverse @ self.waves
        return left - left.mean(axis=-1, keepdims=True)


def season_waves(periods: Sequence[float], ticks: IntArray) -> FloatArray:
    """Make (columns, rows) waves. A whole period gets enough for a mean at each of its phases.

    A ramp on each first harmonic allows for a season that grows or drifts.
    """
    ticks = ticks - ticks.min()
    columns, ramp = [np.empty((0, len(ticks)))], ticks / max(ticks.max(), 1) - 0.5
    affordable = np.clip(_MOST_CELLS // len(ticks), _FEW_HARMONICS, _MOST_HARMONICS)
    for period in periods:
        count = min(int(period // 2), affordable) if period.is_integer() else _FEW_HARMONICS
        angles = 2 * np.pi * np.outer(np.arange(1, count + 1), ticks % period / period)
        waves = np.vstack([np.cos(angles), np.sin(angles)]).round(12)
        columns += [waves, waves[[0, count]] * ramp]
    return np.vstack(columns)


def find_periods(series: FloatArray, ticks: IntArray) -> dict[int, list[float]]:
    """Find the periods, in ticks, of each of (k, n) centred series in time order that has any."""
    ticks, n = ticks - ticks.min(), len(ticks)
    if n < _BAND or ticks.max() > _SPARSEST * n or not len(series):
        return {}
    found = {}
    for index in np.flatnonzero(_strongest_lines(series, ticks, _PADDING)).tolist():
        left, periods = series[index : index + 1], list[float]()
        while len(periods) < _MOST_SEASONS and (period := _strongest_period(left, ticks)):
            wider = [one for one in periods if period % one] + [period]
            if period in periods or len((seasons := Seasons(wider, ticks)).waves) > n / 3:
                break
            found[index], periods, left = wider, wider, seasons.removed(series[index : index + 1])
            if left.var() < 1e-9 * series[index].var():
                break
    return found


def _strongest_period(series: FloatArray, ticks: IntArray) -> float | None:
    if not (frequency := _strongest_lines(series, ticks, 8 * _PADDING)[0]):
        return None
    for period in _WHOLE_PERIODS:
        if (turns := round(frequency * period)) and abs(frequency - turns / period) * ticks[
            -1
        ] < 0.3:
            return float(period)
    return float(1 / frequency)


def _strongest_lines(series: FloatArray, ticks: IntArray, padding: int) -> FloatArray:
    """Find the frequency that stands out most from its band in each series, or 0 if none does."""
    from scipy.fft import next_fast_len, rfft

    span, steps = int(ticks[-1]) + 1, np.diff(ticks)
    size = next_fast_len(padding * span, real=True)
    differences = np.diff(series).astype(np.float32) * (steps <= 3)
    # A smooth rise would pass for a slow line, and so would the rounding errors beside it.
    curves = chebvander(2 * ticks[1:] / span - 1, _CURVES - 1).T
    curves = orthonormal(curves / np.sqrt(span)).astype(np.float32).T
    changes = np.zeros((len(series), size), np.float32)
    places = np.s_[1:span] if span == len(ticks) else ticks[1:]
    changes[:, places] = differences - differences @ curves @ curves.T
    least = _LEAST_LEVEL * np.vecdot(differences, differences)[:, None, None] + 1e-30
    count = max(1, span // (2 * _BAND))
    first = size // 2 % count + 1
    bands = (np.abs(rfft(changes))[:, first:] ** 2).reshape(len(series), count, -1)
    levels = np.median(bands[..., ::padding], axis=2, keepdims=True) / np.log(2)
    ratios = (bands / (levels + least)).reshape(len(series), -1)
    frequencies = (first + np.arange(ratios.shape[1])) / size
    ratios[:, frequencies * span < _LEAST_CYCLES] = 0
    return frequencies[ratios.argmax(axis=1)] * (ratios.max(axis=1) > 2 * np.log(span) + 5)
