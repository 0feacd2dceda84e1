"""Seasons: found as lines in the periodogram, and written as columns to regress on."""

import numpy as np

from covaria.basics import FloatArray, IntArray
from covaria.inference.adjustment import orthonormal

_WHOLE_PERIODS = (*range(2, 15), 24, 48, 96, 168)
"""Those of calendars and clocks. Each of their phases gets a mean of its own."""
_MOST_SEASONS, _HARMONICS, _LEAST_CYCLES = 4, 3, 3
_PADDING, _BAND = 8, 24
_SPARSEST = 16


def find_periods(series: FloatArray, ticks: IntArray) -> list[float]:
    """The periods, in ticks, of the seasons of one centred series in time order."""
    ticks = ticks - ticks.min()
    periods: list[float] = []
    if len(series) < _BAND or ticks.max() > _SPARSEST * len(series):
        return periods
    while len(periods) < _MOST_SEASONS and (period := _strongest_line(series, ticks)):
        columns = season_columns([*periods, period], ticks)
        if period in periods or len(columns) > len(series) / _LEAST_CYCLES:
            break
        periods = [one for one in periods if period % one] + [period]
        basis = orthonormal(columns / np.sqrt(len(series)))
        series = series - basis @ series @ basis
        if series @ series < 1e-9 * len(series):
            break
    return periods


def _strongest_line(series: FloatArray, ticks: IntArray) -> float | None:
    """Differences flatten a walk's spectrum, so that a line stands out from its neighbours."""
    from scipy.fft import next_fast_len, rfft

    span = int(ticks.max()) + 1
    changes = np.diff(series) * (np.diff(ticks) <= 3) * (np.diff(ticks) > 0)
    size = next_fast_len(_PADDING * span, real=True)
    power = np.abs(rfft(np.bincount(ticks[1:], changes - changes.mean()), size)) ** 2
    bands = np.array_split(power, max(1, span // (2 * _BAND)))
    middles = np.cumsum([len(band) for band in bands]) - len(bands[0]) / 2
    medians = np.median([band[: len(bands[-1])] for band in bands], axis=1)
    ratios = power / (np.interp(np.arange(len(power)), middles, medians) / np.log(2) + 1e-300)
    ratios[: _LEAST_CYCLES * size // span] = 0
    if ratios.max() < 2 * np.log(span) + 5:
        return None
    frequency = ratios.argmax() / size
    for period in _WHOLE_PERIODS:
        if (turns := round(frequency * period)) and abs(frequency - turns / period) * span < 0.3:
            return float(period)
    near = frequency + np.linspace(-0.5, 0.5, 17) / span  # differences blur a slow season
    heights = [abs(series @ np.exp(2j * np.pi * one * ticks)) for one in near]
    return float(1 / near[np.argmax(heights)])


def season_columns(periods: list[float], ticks: IntArray) -> FloatArray:
    """(columns, rows). A ramp on each first harmonic allows for a growing or drifting season."""
    ticks = ticks - ticks.min()
    columns, ramp = [np.empty((0, len(ticks)))], ticks / max(ticks.max(), 1) - 0.5
    for period in periods:
        count = int(period // 2) if period in _WHOLE_PERIODS else _HARMONICS
        angles = 2 * np.pi * np.outer(np.arange(1, count + 1), ticks % period / period)
        waves = np.vstack([np.cos(angles), np.sin(angles)]).round(12)
        columns += [waves, waves[[0, count]] * ramp]
    return np.vstack(columns)
