"""Seasons: found as lines in the periodogram, and written as columns to regress on."""

from collections.abc import Sequence

import numpy as np

from covaria.basics import FloatArray, IntArray
from covaria.inference.adjustment import orthonormal

_WHOLE_PERIODS = (*range(2, 15), 24, 48, 96, 168)
"""Calendars and clocks have these periods. Each of their phases gets a mean of its own."""
_MOST_SEASONS, _HARMONICS, _LEAST_CYCLES = 4, 3, 3
_PADDING, _BAND = 2, 24
_SPARSEST = 16


def find_periods(series: FloatArray, ticks: IntArray) -> dict[int, list[float]]:
    """Find the periods, in ticks, of each of (k, n) centred series in time order that has any."""
    ticks, n = ticks - ticks.min(), len(ticks)
    if n < _BAND or ticks.max() > _SPARSEST * n or not len(series):
        return {}
    found = {}
    for index in np.flatnonzero(_strongest_lines(series, ticks)).tolist():
        left, periods = series[index], list[float]()
        while len(periods) < _MOST_SEASONS and (line := _strongest_lines(left[None], ticks)[0]):
            period = _period_near(line, left, ticks)
            if period in periods or len(basis := season_basis([*periods, period], ticks)) > n / 3:
                break
            found[index] = periods = [one for one in periods if period % one] + [period]
            left = left - basis @ left @ basis
            if left @ left < 1e-9 * (series[index] @ series[index]):
                break
    return found


def _strongest_lines(series: FloatArray, ticks: IntArray) -> FloatArray:
    """Find each one's frequency, or 0. Differences flatten a walk's spectrum, so a line shows."""
    from scipy.fft import next_fast_len, rfft

    span, steps = int(ticks.max()) + 1, np.diff(ticks)
    size, near = next_fast_len(_PADDING * span, real=True), (steps > 0) & (steps <= 3)
    changes, differences = np.zeros((len(series), size), np.float32), np.diff(series) * near
    changes[:, ticks[1:]] = differences - differences.mean(axis=1, keepdims=True)
    count = max(1, span // (2 * _BAND))
    power = np.abs(rfft(changes))[:, size // 2 % count + 1 :] ** 2
    bands = power.reshape(len(series), count, -1)
    levels = np.median(bands, axis=2, keepdims=True)
    ratios = (bands / (levels / np.log(2) + 1e-30)).reshape(len(series), -1)
    frequencies = (np.arange(power.shape[1]) + size // 2 % count + 1) / size
    ratios[:, frequencies * span < _LEAST_CYCLES] = 0
    return frequencies[ratios.argmax(axis=1)] * (ratios.max(axis=1) > 2 * np.log(span) + 5)


def _period_near(frequency: float, series: FloatArray, ticks: IntArray) -> float:
    span = ticks.max() + 1
    near = frequency + np.linspace(-0.5, 0.5, 17) / span
    frequency = near[np.argmax([abs(series @ np.exp(2j * np.pi * one * ticks)) for one in near])]
    for period in _WHOLE_PERIODS:
        if (turns := round(frequency * period)) and abs(frequency - turns / period) * span < 0.3:
            return float(period)
    return float(1 / frequency)


def season_columns(periods: Sequence[float], ticks: IntArray, whole: bool = True) -> FloatArray:
    """Make (columns, rows) waves. A ramp on each first one allows for a growing season.

    Unless `whole`, even a calendar's period gets only its first few harmonics.
    """
    ticks = ticks - ticks.min()
    columns, ramp = [np.empty((0, len(ticks)))], ticks / max(ticks.max(), 1) - 0.5
    for period in periods:
        count = int(period // 2) if whole and period in _WHOLE_PERIODS else _HARMONICS
        angles = 2 * np.pi * np.outer(np.arange(1, count + 1), ticks % period / period)
        waves = np.vstack([np.cos(angles), np.sin(angles)]).round(12)
        columns += [waves, waves[[0, count]] * ramp]
    return np.vstack(columns)


def season_basis(periods: Sequence[float], ticks: IntArray) -> FloatArray:
    columns = np.vstack([np.ones(len(ticks)), season_columns(periods, ticks)])
    return orthonormal(columns / np.sqrt(len(ticks)))
