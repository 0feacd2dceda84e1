"""The product test for series, with the terms of the cosine transform as the independent units.

Those terms are nearly independent and symmetric, even for a random walk. So the normalised sum has
a tail no heavier than the normal, and two trends, which fill few terms, carry little evidence.
It runs on the features as they are, for slow swings, and on their innovations, for quick ones.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray, lazy
from covaria.data.timeline import Timeline
from covaria.data.variables import Kind, Variables
from covaria.inference.adjustment import Adjustment
from covaria.inference.covariates import Covariates
from covaria.inference.features import WAVE, Features, features_of
from covaria.inference.products import combined, crossed, either, plain_weights
from covaria.inference.residuals import adjusted, residual_features
from covaria.inference.seasons import season_columns
from covaria.kernels import scratch
from covaria.kernels.cpu.series import accumulate, standardise, whiten

_CARRIED = 0.9
_MOST_STRETCHES, _EXCESS = 32, 2.0
"""Stretches are few, so where they show more variance than the terms, there is likely more yet."""


class _Differenced(Adjustment):
    """Generalised least squares, on Prais and Winsten's quasi-differences.

    Fitted on the levels, a walk's coefficient errs by as much as its size, and both residuals would
    keep the covariate's every step.
    """

    def __init__(self, covariates: Covariates, seasons: FloatArray, steps: IntArray) -> None:
        from scipy.sparse import diags_array

        self.carried = _CARRIED ** np.minimum(steps, 1000)
        self.scales = 1 / np.sqrt(1 - self.carried**2)
        bands = [self.scales, -(self.scales * self.carried)[1:]]
        self.filter = diags_array(bands, offsets=[0, -1], format="csr")
        super().__init__(covariates, seasons)

    def transformed(self, columns: Any) -> Any:
        return self.filter @ columns

    def refined(
        self, values: FloatArray, present: BoolArray | None = None
    ) -> tuple[FloatArray, FloatArray]:
        left, spent = super().refined(self.transformed(self._absorbed(values).T).T)
        accumulate(left := np.ascontiguousarray(left / self.scales), self.carried)
        return self._absorbed(left - left.mean(axis=1, keepdims=True)), spent


@dataclass(frozen=True)
class _Spectra:
    features: Features

    @lazy
    def powers(self) -> FloatArray:
        from scipy.fft import dct

        terms = dct(self.features.values.astype(np.float32), norm="ortho", overwrite_x=True)
        return np.square(terms, out=scratch.empty(terms.shape))

    @lazy
    def squares(self) -> FloatArray:
        return np.square(self.features.values, out=scratch.empty(self.features.values.shape))

    @lazy
    def stretches(self) -> FloatArray:
        """(stretches, features of all variables, rows), without the few rows that are left over."""
        flat = self.features.flat
        count = int(np.clip(flat.shape[1] // 16, 2, _MOST_STRETCHES))
        return (
            flat[:, : flat.shape[1] // count * count].reshape(len(flat), count, -1).swapaxes(0, 1)
        )


@dataclass(frozen=True)
class SeriesFeatures:
    levels: _Spectra
    innovations: _Spectra
    is_seasonal: BoolArray
    """Whether the season is all there is to it, as with the day of the week."""
    held: FloatArray
    """The share of rows that repeat the value before."""


class SeriesTest:
    """Of complete variables. Covariates and seasons come out first."""

    def __init__(
        self, timeline: Timeline, covariates: list[Variables], periods: list[float]
    ) -> None:
        self.order, self.steps = timeline.order, timeline.steps
        self.is_in_order = bool((np.diff(self.order) > 0).all())
        known = Covariates([z.take_rows(self.order) for z in covariates], len(self.order))
        seasons = season_columns(periods, timeline.ticks[self.order])
        self.plain = Adjustment(known, seasons) if known or periods else None
        self.differenced = _Differenced(known, seasons, self.steps) if known.numbers else None

    def prepare(self, variables: Variables, unfitted: Features | None = None) -> SeriesFeatures:
        """`unfitted` is `features_of(variables)`, if that is at hand."""
        if self.plain is None:
            left = unfitted or features_of(variables)
            left = levels = (
                left if self.is_in_order else left.with_values(left.values.take(self.order, 2))
            )
            shares = np.ones(len(variables))
        else:
            refined, ordered = bool(self.plain.covariates), variables.take_rows(self.order)
            residuals = residual_features(ordered, self.differenced or self.plain, refined)
            levels, shares = adjusted(residuals.features, self.plain, False), residuals.shares
            left = levels if self.differenced is None else residuals.features
        cells = variables.values.reshape(len(variables), variables.n, -1)[..., 0]
        cells = cells if self.is_in_order else cells[:, self.order]
        held = np.count_nonzero(cells[:, 1:] == cells[:, :-1], axis=1) / variables.n
        innovations = self._innovations(variables, left)
        is_seasonal = (shares < 0.01) & (self.plain is not None and not self.plain.covariates)
        return SeriesFeatures(_Spectra(levels), _Spectra(innovations), is_seasonal, held)

    def _innovations(self, variables: Variables, features: Features) -> Features:
        """For a number's trend, those of its values: ranks would stretch some steps of a walk."""
        quick = np.flatnonzero(features.shapes != WAVE)
        innovations = scratch.empty((len(features), len(quick), len(self.steps)))
        is_number = variables.kind is Kind.NUMBER
        for slot in range(is_number, len(quick)):
            whiten(
                np.ascontiguousarray(features.values), quick[slot], self.steps, innovations, slot
            )
        if is_number:
            standardise(
                variables.values, self.order, values := scratch.empty(variables.values.shape)
            )
            if fit := self.differenced or self.plain:
                values = np.ascontiguousarray(fit.refined(values)[0])
            whiten(values.reshape(len(values), 1, -1), 0, self.steps, innovations, 0)
        innovations[features.squares[:, quick] == 0] = 0.0
        return Features(innovations, features.shapes[quick])

    def log_pvalues(self, x: SeriesFeatures, y: SeriesFeatures) -> FloatArray:
        # Two series that step at the same rows have up to 3/2 the variance that their terms show.
        growth = 1 + np.outer(x.held, y.held)[:, None, :, None] / 2
        growth *= 1 if self.plain is None else self.plain.n / max(self.plain.freedom, 1)
        halves = [
            self._half(x.levels, y.levels, growth),
            self._half(x.innovations, y.innovations, growth),
        ]
        return either(halves, (len(x.is_seasonal), len(y.is_seasonal)))

    def _half(self, x: _Spectra, y: _Spectra, growth: FloatArray) -> FloatArray:
        """The terms are not independent where both variables jump at the same rows, as subjects
        that lie together do. So the variance is at least that over the rows, and over stretches.
        """
        left, right = x.features, y.features
        variances = np.maximum(crossed(x.powers, y.powers), crossed(x.squares, y.squares))
        by_stretch = x.stretches @ y.stretches.swapaxes(1, 2)
        local = len(by_stretch) * by_stretch.var(axis=0, ddof=1)
        variances += _EXCESS * np.maximum(local.reshape(variances.shape) - variances, 0.0)
        variances *= growth
        deviates = crossed(left.values, right.values) / np.sqrt(np.maximum(variances, 1e-300))
        return combined(deviates, plain_weights(left, right), left.squares, right.squares)
