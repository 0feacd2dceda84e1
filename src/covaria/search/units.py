"""How rows depend on each other, as a search must allow for it: by subject, or along time."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from covaria.basics import FloatArray, IntArray, lazy
from covaria.search.whitening import Whitening, fit_whitening, group_means, times_of

Fold = tuple[IntArray, IntArray]
"""The rows that are known, and the rows to predict from them."""

FOLDS = 5
_LOWEST_BAND = 6
_LEAST_SAMPLES, _LITTLE_MEMORY = 120, 1.2
"""The best of many unrelated walks leaves errors that are worth up to 100 independent rows."""


@dataclass(frozen=True)
class Units:
    """Independent rows, unless they have `subjects` or `ticks`."""

    n: int
    subjects: IntArray | None = None
    ticks: IntArray | None = None
    """The time of each row of a series."""
    order: IntArray | None = None
    """With `ticks`: the rows in time order, one series after another."""
    window: int = 0
    """Times at most this far apart never predict each other."""
    horizon: int | None = None
    """For forecasts from the past: their errors have no longer memory than this."""

    @property
    def are_independent(self) -> bool:
        return self.subjects is None and self.ticks is None

    def take(self, rows: IntArray) -> "Units":
        subjects = None if self.subjects is None else self.subjects[rows]
        if self.ticks is None or self.order is None:
            return replace(self, n=len(rows), subjects=subjects)
        order = np.argsort(np.argsort(self.order)[rows])
        return replace(self, n=len(rows), subjects=subjects, ticks=self.ticks[rows], order=order)

    def folds(self, count: int = FOLDS) -> list[Fold]:
        """Whole subjects, or else stretches of time with a margin of `window` on either side."""
        if self.subjects is not None:
            labels = np.unique(self.subjects, return_inverse=True)[1] % count
            masks = [(labels != fold, labels == fold) for fold in range(count)]
        else:
            assert self.ticks is not None
            ticks, rising = self.ticks, np.sort(self.ticks)
            edges = np.r_[rising[np.arange(count) * self.n // count], rising[-1] + 1]
            masks = [
                (
                    (ticks < start - self.window) | (ticks >= stop + self.window),
                    (ticks >= start) & (ticks < stop),
                )
                for start, stop in pairwise(edges)
            ]
        return [(a.nonzero()[0], b.nonzero()[0]) for a, b in masks if a.any() and b.any()]

    def whitening(self, errors: FloatArray) -> Whitening | None:
        """What takes the memory out of these (outputs, rows) errors; None if they have none."""
        if self.ticks is None or self.order is None or self.subjects is not None or self.horizon:
            return None
        return fit_whitening(self.ticks, self.order, errors)

    def profiles(self, values: FloatArray) -> FloatArray:
        """(columns, parts): how far each column is alike within subjects, and its spectrum.

        Chance products of two columns are large if their profiles are: see `inflation`.
        """
        parts = [np.zeros((len(values), 1))]
        if self.subjects is not None:
            squares = np.einsum("ij,ij->i", values, values)[:, None] + 1e-300
            sums = np.square(self._members @ values.T).sum(axis=0)
            parts = [sums[:, None] / squares - 1]
        if self.order is not None:
            from scipy.fft import dct

            mirrored = np.r_[self.order, self.order[::-1]][: self._bands[-1]]
            powers = dct(values.take(mirrored, axis=1), overwrite_x=True)
            bands = np.add.reduceat(np.square(powers, out=powers), self._bands[:-1], axis=1)
            parts.append(bands / (bands.sum(axis=1, keepdims=True) + 1e-300))
        return np.hstack(parts)

    def inflation(self, profiles: FloatArray, errors: FloatArray) -> FloatArray:
        """How many rows are worth one, in the product of each column with (outputs, rows) errors.

        That is Moulton's (1986) factor for subjects, and the overlap of two spectra for series.
        """
        theirs = self.profiles(errors).mean(axis=0)
        factors = np.ones(len(profiles))
        if self.subjects is not None:
            others = np.square(self._members.sum(axis=1)).sum() / self.n - 1
            factors += profiles[:, 0] * max(theirs[0], 0.0) / max(others, 1e-9)
        if self.order is not None:
            overlap = profiles[:, 1:] @ (theirs[1:] * self._bands[-1] / np.diff(self._bands))
            factors = np.maximum(factors, overlap)
        return np.clip(factors, 1.0, self.horizon)

    def agreement(self, y: FloatArray, predictions: FloatArray) -> float:
        """The t statistic of the correlation of (rows, outputs) predictions with y.

        Unrelated series agree by chance, so both first lose y's memory. That memory may be just
        what the predictions explain, so a fit that leaves little of it counts on the levels too.
        """
        y, predictions = ((one - one.mean(axis=0)).T for one in (y, predictions))
        on_levels = 0.0
        if (whitening := self.whitening(y)) is not None:
            on_levels = self.agreement_on_levels(y, predictions)
            y, predictions = whitening(y), whitening(predictions)
        norms = np.linalg.norm(y) * np.linalg.norm(predictions)
        correlation = np.vdot(y, predictions) / norms if norms else 0.0
        samples = self.n / self.inflation(self.profiles(predictions), y).mean()
        t = correlation * np.sqrt(max(samples - 2, 1.0) / max(1 - correlation**2, 1e-12))
        return float(max(t, on_levels) if on_levels else t)

    def agreement_on_levels(self, y: FloatArray, predictions: FloatArray) -> float:
        """The root of twice Whittle's log likelihood ratio, for centred (outputs, rows) series.

        Each band of frequencies has a variance of its own, with the predictions and without.
        The rows at one time count as their mean.
        """
        assert self.ticks is not None and self.order is not None
        groups = times_of(self.ticks, self.order)[0]
        if len(times := np.arange(groups.max() + 1)) < self.n:
            means = (group_means(groups, one) for one in (y, predictions))
            return Units(len(times), None, times, times).agreement_on_levels(*means)
        slope = np.vdot(y, predictions) / (np.vdot(predictions, predictions) + 1e-300)
        left = y - slope * predictions
        memory = self.inflation(self.profiles(left), left).mean()
        if slope <= 0 or memory > max(self.n / _LEAST_SAMPLES, _LITTLE_MEMORY):
            return 0.0
        before, after = (
            np.square(one).sum(axis=1) @ self.profiles(one)[:, 1:] for one in (y, left)
        )
        ratios = (before + 1e-300) / (after + 1e-12 * before + 1e-300)
        return float(np.sqrt(max(np.diff(self._bands) @ np.log(ratios), 0.0)))

    @lazy
    def _members(self) -> Any:
        from scipy.sparse import csr_array

        assert self.subjects is not None
        return csr_array((np.ones(self.n), (self.subjects, np.arange(self.n))))

    @lazy
    def _bands(self) -> IntArray:
        """Octaves of frequency, none wider than a sixteenth of them all."""
        from scipy.fft import next_fast_len

        count = next_fast_len(self.n, real=True)
        edges, widest = [0], max(_LOWEST_BAND, count // 16)
        while edges[-1] + 2 * (width := min(max(edges[-1], _LOWEST_BAND), widest)) <= count:
            edges.append(edges[-1] + width)
        return np.array([*edges, count])
