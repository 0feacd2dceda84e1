"""Rows that follow each other in time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray, lazy
from covaria.data.timeline import Timeline
from covaria.data.variables import Variables
from covaria.decisions import Decision, TakenAsSeries
from covaria.inference.resampling import circular_shifts, uniforms
from covaria.inference.series import SeriesTest
from covaria.structure.detection import Signs, read_pairs
from covaria.structure.independent import FOLDS, HELD_OUT_SHARE, Fold, ProductTest, Shown, Structure
from covaria.structure.whitening import Whitening, fit_whitening, group_means, times_of

_LEAST_SAMPLES, _LITTLE_MEMORY = 120, 1.2
"""The best of many unrelated walks leaves errors that are worth up to 100 independent rows."""
_LOWEST_BAND = 6
_WIDEST = 16
"""The margin around a stretch is at most the series over this."""


@dataclass(frozen=True)
class Series(Structure):
    """Unless it is forced, each pair of columns is judged on its own: see `detection`."""

    timeline: Timeline
    is_forced: bool = False
    window: int = 0
    """The Theiler window: times at most this far apart never predict each other."""

    resamples = "circular shifts"

    def take(self, rows: IntArray) -> Self:
        return replace(super().take(rows), timeline=self.timeline.take(rows))

    def decisions(self, pairs: int | None = None) -> list[Decision]:
        is_declared = self.is_forced or self.timeline.is_declared
        return [TakenAsSeries(self.timeline.origin, is_declared, pairs)]

    def test(self, covariates: Sequence[Variables]) -> ProductTest:
        return SeriesTest(self.timeline, covariates)

    @property
    def judges_pairs(self) -> bool:
        return not self.is_forced

    def signs(self, shown: Shown) -> Signs:
        return Signs(shown, self.timeline)

    def readings(self, x: Signs, y: Signs) -> tuple[Any, Any]:
        return (True, False) if self.is_forced else read_pairs(x, y)

    @property
    def order(self) -> IntArray:
        return self.timeline.order

    def available(self, wanted: int) -> int:
        return min(wanted, self.n - 1) if self.timeline.segments is None else wanted

    def donors(self, y: Variables, seed: int, resamples: range) -> IntArray:
        if self.timeline.segments is None:
            shifts = 1 + np.random.default_rng(seed).permutation(self.n - 1)[resamples, None]
            return circular_shifts(shifts, np.array([self.n]))
        sizes = np.unique(self.timeline.segments, return_counts=True)[1]
        shifts = (uniforms(seed, resamples, len(sizes)) * sizes).astype(np.int64)
        return circular_shifts(shifts, sizes)

    def with_window(self, y: FloatArray, least: int = 0, widest: int = _WIDEST) -> Self:
        """Keep neighbours twice as far apart as centred (rows, outputs) values remember."""
        spectrum = np.abs(np.fft.rfft(y[self.order], 2 * self.n, axis=0)) ** 2
        covariances = np.fft.irfft(spectrum.sum(axis=1))[: self.n]
        memory = np.argmax(covariances[1:] < covariances[0] / np.e)
        ticks = self.timeline.ticks
        span = int(np.ptp(ticks))
        steps = round(2 * int(memory) * (span / self.n if self.timeline.segments is None else 1))
        return replace(self, window=min(max(least, steps), span // widest))

    def folds(self, count: int = FOLDS) -> list[Fold]:
        """Cut the time into stretches, each with a margin of `window` on either side."""
        ticks, rising = self.timeline.ticks, np.sort(self.timeline.ticks)
        edges = np.r_[rising[np.arange(count) * self.n // count], rising[-1] + 1]
        masks = [
            (
                (ticks < start - self.window) | (ticks >= stop + self.window),
                (ticks >= start) & (ticks < stop),
            )
            for start, stop in pairwise(edges)
        ]
        return [(a.nonzero()[0], b.nonzero()[0]) for a, b in masks if a.any() and b.any()]

    def held_out(self, shuffled: IntArray, rng: np.random.Generator) -> BoolArray:
        ticks = self.timeline.ticks
        last = np.quantile(ticks, 1 - HELD_OUT_SHARE, method="lower")
        return np.asarray(ticks[shuffled] >= max(last, ticks.min() + 1))

    def whitening(self, errors: FloatArray) -> Whitening | None:
        return None if self.horizon else fit_whitening(self.timeline.ticks, self.order, errors)

    def agreement_on_levels(self, y: FloatArray, predictions: FloatArray) -> float:
        """This is the root of twice Whittle's log likelihood ratio, for centred series.

        Each band of frequencies has a variance of its own, with the predictions and without.
        The rows at one time count as their mean.
        """
        groups = times_of(self.timeline.ticks, self.order)[0]
        if (count := groups.max() + 1) < self.n:
            means = (group_means(groups, one) for one in (y, predictions))
            return Series(count, Timeline(np.arange(count))).agreement_on_levels(*means)
        slope = np.vdot(y, predictions) / (np.vdot(predictions, predictions) + 1e-300)
        left = y - slope * predictions
        memory = self.inflation(self.profiles(left), left).mean()
        if slope <= 0 or memory > max(self.n / _LEAST_SAMPLES, _LITTLE_MEMORY):
            return 0.0
        before, after = (np.square(one).sum(axis=1) @ self.profiles(one) for one in (y, left))
        ratios = (before + 1e-300) / (after + 1e-12 * before + 1e-300)
        return float(np.sqrt(max(np.diff(self._bands) @ np.log(ratios), 0.0)))

    def profiles(self, values: FloatArray) -> FloatArray:
        """Find the share of each column's variance in each band of frequency."""
        from scipy.fft import dct

        mirrored = np.r_[self.order, self.order[::-1]][: self._bands[-1]]
        powers = dct(values.take(mirrored, axis=1), overwrite_x=True)
        bands = np.add.reduceat(np.square(powers, out=powers), self._bands[:-1], axis=1)
        return np.asarray(bands / (bands.sum(axis=1, keepdims=True) + 1e-300))

    def inflation(self, profiles: FloatArray, errors: FloatArray) -> FloatArray:
        """Chance products are large where two spectra overlap."""
        theirs = self.profiles(errors).mean(axis=0) * self._bands[-1] / np.diff(self._bands)
        return np.clip(profiles @ theirs, 1.0, self.horizon)

    @lazy
    def _bands(self) -> IntArray:
        """The edges of octaves of frequency, none wider than a sixteenth of them all."""
        from scipy.fft import next_fast_len

        count = next_fast_len(self.n, real=True)
        edges, widest = [0], max(_LOWEST_BAND, count // 16)
        while edges[-1] + 2 * (width := min(max(edges[-1], _LOWEST_BAND), widest)) <= count:
            edges.append(edges[-1] + width)
        return np.array([*edges, count])
