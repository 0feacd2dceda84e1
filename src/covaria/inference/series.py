"""The product test for series, with the terms of the cosine transform as the independent units.

Those terms are nearly independent and symmetric, even for a random walk. So the normalised sum has
a tail no heavier than the normal, and two trends, which fill few terms, carry little evidence.
It runs on the features as they are, and with their spectra flattened: at full resolution for quick
changes, and at coarse ones for a smooth driver under noise.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray, lazy
from covaria.data.scaling import unit_rows
from covaria.data.timeline import Timeline
from covaria.data.variables import Kind, Variables
from covaria.inference.adjustment import Adjustment, absorbed
from covaria.inference.covariates import Covariates
from covaria.inference.features import TREND, WAVE, Features, crossed, features_of
from covaria.inference.products import combined, either, plain_weights
from covaria.inference.residuals import adjusted
from covaria.inference.seasons import Seasons, find_periods, season_waves

_LONG = 30_000
_CARRIED = 0.9
_NEIGHBOURS, _FEW_NEIGHBOURS = 13, 5
"""A term is flattened by the mean square of so many terms around it. The slow terms of a coarse
view take fewer, as a spectrum is steep there."""
_COARSER, _LEAST_TERMS, _ROUNDING = 8, 24, 1e-8
_CLIP = 3.0
"""A flattened series is clipped at so many mean absolute values, so that no one jump rules."""
_MOST_BIAS = 0.5
"""In standard errors."""
_MOST_STRETCHES, _EXCESS = 32, 2.0
"""Stretches are few. So if their variance exceeds that of the terms, the excess counts twice."""
_ONLY_SEASON = 0.01
"""A variable with less than this share of its variance left is nothing but the season."""


class _Differenced(Adjustment):
    """Generalised least squares, on Prais and Winsten's quasi-differences.

    Fitted on the levels, a walk's coefficient errs by as much as its size, and both residuals would
    keep the covariate's every step.
    """

    absorbs = False

    def __init__(self, covariates: Covariates, seasons: FloatArray, steps: IntArray) -> None:
        from scipy.sparse import diags_array

        carried = _CARRIED ** steps.clip(1, 1000)
        scales = 1 / np.sqrt(1 - carried**2)
        self.bands = np.array([scales, np.roll(-scales * carried, -1)])
        self.filter = diags_array([scales, self.bands[1, :-1]], offsets=[0, -1], format="csr")
        super().__init__(covariates, seasons)

    def transformed(self, columns: Any) -> Any:
        """Dense columns lose their levels' means first, just as the variables do."""
        is_dense = isinstance(columns, np.ndarray)
        return self.filter @ (absorbed(columns.T, self.levels).T if is_dense else columns)

    def restored(self, left: FloatArray) -> FloatArray:
        from scipy.linalg import solve_banded

        left = np.ascontiguousarray(solve_banded((1, 0), self.bands, left.T).T)
        return absorbed(left - left.mean(axis=1, keepdims=True), self.levels)

    def refined(
        self, values: FloatArray, present: BoolArray | None = None, leaders: IntArray | None = None
    ) -> tuple[FloatArray, FloatArray]:
        return super().refined(_interpolated(values[:, None], present)[:, 0], None, leaders)


@dataclass(frozen=True)
class _Spectra:
    features: Features
    powers: FloatArray
    """The squared terms of each feature's cosine transform."""

    @lazy
    def squares(self) -> FloatArray:
        return np.square(self.features.values)

    @lazy
    def stretches(self) -> FloatArray:
        """(stretches, features of all variables, rows), without the few rows that are left over."""
        flat = self.features.flat
        count = int(np.clip(flat.shape[1] // 16, 2, _MOST_STRETCHES))
        cut = flat[:, : flat.shape[1] // count * count]
        return cut.reshape(len(flat), count, -1).swapaxes(0, 1)


def _views(values: FloatArray, shapes: IntArray, is_fitted: BoolArray) -> list[_Spectra]:
    """See the features as they are, and then flattened, at ever coarser resolutions.

    A number's own values come last, and stand in for its trend in the flattened views.
    """
    from scipy.fft import dct, idct
    from scipy.ndimage import uniform_filter1d

    every, has_values = np.arange(len(shapes)), int(len(shapes) > 1 and shapes[-1] == TREND)
    slow, quick = np.s_[: len(shapes) - has_values], every[shapes != WAVE][has_values:]
    values = _quick_to_transform(values).astype(np.float32)
    values -= values.mean(axis=2, keepdims=True)
    terms = dct(values, norm="ortho")
    views = [_Spectra(Features(values[:, slow], shapes[slow]), np.square(terms[:, slow]))]
    terms, neighbours = terms[:, quick], _NEIGHBOURS
    while len(views) == 1 or terms.shape[2] >= _LEAST_TERMS:
        around = uniform_filter1d(np.square(terms), neighbours)
        weights = 1 / np.sqrt(np.maximum(around, 0) + _ROUNDING)
        flat = terms * weights
        kinks = _kinks(flat, weights) if len(views) > 1 else 0.0
        flat = _clipped(idct(flat - kinks, norm="ortho"), is_fitted)
        flat -= flat.mean(axis=2, keepdims=True)
        powers = np.square(dct(flat, norm="ortho")) + kinks**2
        views.append(_Spectra(Features(flat, shapes[quick]), powers))
        terms = _quick_to_transform(terms[..., : terms.shape[2] // _COARSER])
        neighbours = _FEW_NEIGHBOURS
    return views


def _clipped(flat: FloatArray, is_fitted: BoolArray) -> FloatArray:
    """Clip each feature, unless that would bring back what a fit took out of it.

    A clipped rare flag is little but its fit, in which two such flags agree. The bias of their
    deviate is about the root of the rows, times the shares that each loses to the clipping.
    """
    sizes = np.abs(flat).mean(axis=2)
    clipped = flat.clip(-_CLIP * sizes[..., None], _CLIP * sizes[..., None])
    if is_fitted.any():
        lost = sizes - np.abs(clipped).mean(axis=2)
        is_biased = lost**2 * flat.shape[2] ** 1.5 > _MOST_BIAS * np.vecdot(clipped, clipped)
        np.copyto(clipped, flat, where=(is_biased & is_fitted[:, None])[..., None])
    return clipped


def _quick_to_transform(values: FloatArray) -> FloatArray:
    """A long series gives up its last few rows, as a prime length takes several times as long."""
    from scipy.fft import prev_fast_len

    n = values.shape[2]
    return values if n < _LONG else values[..., : prev_fast_len(n, real=True)]


def _kinks(flat: FloatArray, weights: FloatArray) -> FloatArray:
    """Fit the terms that a slope at either end makes, as the transform mirrors the series there.

    They fall as the square of their order, and any two smooth curves would agree in them.
    """
    kinks = np.zeros_like(flat)
    for first in (1, 2):
        kink = weights[..., first::2] / np.arange(first, flat.shape[2], 2, dtype=np.float32) ** 2
        slopes = np.vecdot(flat[..., first::2], kink) / np.vecdot(kink, kink)
        kinks[..., first::2] = slopes[..., None] * kink
    return kinks


@dataclass(frozen=True)
class SeriesFeatures:
    parts: list[list[_Spectra]]
    is_seasonal: BoolArray
    """Whether the season is all there is to it, as with the day of the week."""
    held: FloatArray
    """The share of rows that repeat the value before."""


class SeriesTest:
    """Covariates and the calendar come out of all variables, and each loses its own seasons.

    Where rows share a time, the means by time are one series, and what they leave is another.
    """

    def __init__(self, timeline: Timeline, covariates: Sequence[Variables]) -> None:
        self.timeline = timeline
        ticks, n = timeline.ticks[timeline.order], len(timeline.ticks)
        self.times, self.time_of_row, self.sizes = np.unique(ticks, False, True, True)
        covariates = [z.take_rows(timeline.order) for z in covariates]
        periods = list(timeline.cycles)
        for z in (z for z in covariates if z.kind is Kind.NUMBER):
            trend = self._means(features_of(z).values)[:, TREND]
            periods += find_periods(trend, self.times).get(0, [])
        self.seasons, self.fit = Seasons(periods, self.times), None
        freedom = n - len(self.seasons.waves)
        if known := Covariates(covariates, n):
            waves = season_waves(periods, ticks)
            fit = _Differenced(known, waves, timeline.steps) if known.numbers else None
            self.fit = fit or Adjustment(known, waves)
            freedom = self.fit.freedom
        self.shrinkage = n / max(freedom, 1)

    def prepare(self, features: Features, variables: Variables | None) -> SeriesFeatures:
        whole, held = self._ordered(features, variables)
        left = whole if self.fit is None else adjusted(whole, self.fit, refined=True)
        values = _interpolated(left.values, left.present)
        if self.fit is not None:
            values[left.squares == 0] = 0.0
        series, within = self._means(values), []
        if len(self.times) < len(self.time_of_row):
            within = [values - series[..., self.time_of_row]]
        series = self.seasons.removed(series)
        is_fitted = np.full(len(series), self.fit is not None or len(self.seasons.waves) > 0)
        for index, periods in find_periods(series[:, TREND], self.times).items():
            series[index] = Seasons(periods, self.times).removed(series[index])
            is_fitted[index] = True
        shares = sum(map(_trend_variance, [series, *within]))
        is_seasonal = shares < _ONLY_SEASON * _trend_variance(whole.values)
        parts = [_views(part, whole.shapes, is_fitted) for part in [series, *within]]
        return SeriesFeatures(parts, is_seasonal & (self.fit is None), held)

    def _ordered(
        self, features: Features, variables: Variables | None
    ) -> tuple[Features, FloatArray]:
        """A number's values follow its features, as ranks would stretch some steps of a walk."""
        values, shapes, present = features.values, features.shapes, features.present
        if variables is not None and variables.kind is Kind.NUMBER:
            own = unit_rows(variables.filled().values) * np.sqrt(variables.n)
            values, shapes = np.concatenate([values, own[:, None]], axis=1), np.r_[shapes, TREND]
        values = self.timeline.in_order(values)
        held = np.mean(values[:, 0, 1:] == values[:, 0, :-1], axis=1)
        present = None if present is None else present[:, self.timeline.order]
        return Features(values, shapes, present), held

    def _means(self, values: FloatArray) -> FloatArray:
        """Average (variables, features, rows) by time, and centre the means."""
        if len(self.times) < len(self.time_of_row) or self.timeline.segments is not None:
            by_time = values.take(np.argsort(self.time_of_row, kind="stable"), axis=2)
            values = np.add.reduceat(by_time, self.sizes.cumsum() - self.sizes, axis=2) / self.sizes
        return values - values.mean(axis=2, keepdims=True)

    def log_pvalues(self, x: SeriesFeatures, y: SeriesFeatures) -> FloatArray:
        # Two series that step at the same rows have up to 3/2 the variance that their terms show.
        growth = 1 + np.outer(x.held, y.held)[:, None, :, None] / 2
        growth *= self.shrinkage
        n = len(self.time_of_row)
        shrinkages = 1.0, n / max(n - len(self.times), 1)
        tests = [
            _test(a, b, growth * shrinkage)
            for left, right, shrinkage in zip(x.parts, y.parts, shrinkages, strict=False)
            for a, b in zip(left, right, strict=True)
        ]
        log_p = either(tests, (len(x.held), len(y.held)))
        return np.where(x.is_seasonal[:, None] | y.is_seasonal, np.nan, log_p)


def _trend_variance(centred: FloatArray) -> FloatArray:
    return np.vecdot(centred[:, TREND], centred[:, TREND]) / centred.shape[2]


def _test(x: _Spectra, y: _Spectra, growth: FloatArray) -> FloatArray:
    """The terms are not independent where both variables jump at the same rows, as subjects
    that lie together do. So the variance is at least that over the rows, and over stretches.
    """
    left, right = x.features, y.features
    variances = np.maximum(crossed(x.powers, y.powers), crossed(x.squares, y.squares))
    by_stretch = x.stretches @ y.stretches.swapaxes(1, 2)
    local = len(by_stretch) * by_stretch.var(axis=0, ddof=1)
    variances += _EXCESS * np.maximum(local.reshape(variances.shape) - variances, 0.0)
    deviates = crossed(left.values, right.values) / np.sqrt(variances * growth + 1e-300)
    sizes = left.squares.astype(np.float64), right.squares.astype(np.float64)
    return combined(deviates, plain_weights(left, right), *sizes)


def _interpolated(values: FloatArray, present: BoolArray | None) -> FloatArray:
    """Draw straight lines across the gaps of (variables, features, rows), so none is a jump."""
    if present is None:
        return values
    values, rows = values.copy(), np.arange(values.shape[2])
    for features, known in zip(values, present, strict=True):
        for feature in features:
            feature[~known] = np.interp(rows[~known], rows[known], feature[known])
    return values
