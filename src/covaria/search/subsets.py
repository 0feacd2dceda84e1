"""How well a subset of the inputs predicts y, on the rows that a search may see and on the rest.

The noise estimate is the error of a fit to each row's neighbours, over 1 + the sum of its squared
weights. With one neighbour that is the Delta test; more neighbours cut its variance and its bias.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray, lazy
from covaria.noise.design import Design
from covaria.noise.neighbours import local_fit, local_neighbours
from covaria.search.fits import Fit, Fits, Subset
from covaria.structure import Fold, Structure

SMOOTHINGS = (1, 2, 4, 8)
NEEDED_T = 2.0
"""Held-out predictions must correlate with y by this many standard errors."""
SURE_T = 6.0
"""Between stretches or subjects, this is enough even on the rows searched. The end of a series may
leave the range seen so far, and a few held-out subjects prove little."""
MOST_FOR_NEIGHBOURS = 12
"""With more inputs, neighbours are far apart and slow to find."""


@dataclass(frozen=True)
class Candidates:
    """Inputs to choose from. Neighbours never come from a row's own subject or stretch of time."""

    inputs: list[FloatArray]
    """The (n, d) coordinates of each, with NaN where it is missing."""
    held_fixed: list[FloatArray]
    """The coordinates of any covariates, in which neighbours must be near too."""
    slack: float
    y: FloatArray
    training: IntArray
    """Rising row numbers, as are `held_out`."""
    held_out: IntArray
    min_rows: int
    structure: Structure
    fits: Fits
    pool: Subset
    """The inputs that a search by neighbours may take."""
    smoothing: int = 1
    """A factor on the number of neighbours."""
    _folds: dict[int, list[Fold]] = field(default_factory=dict)

    @property
    def floor(self) -> float:
        """Added to the share of noise, so that a nearly exact fit draws in no more inputs.

        It is worth a few rows, which any input might happen to fit better.
        """
        return 5 / len(self.training)

    @lazy
    def fitted(self) -> Fit:
        """The training rows by the whole additive fit."""
        return self.fits.additive(tuple(range(len(self.inputs))))

    @lazy
    def rows_per_sample(self) -> float:
        """How many rows are worth one independent row, in y or in what a fit leaves of it."""
        if self.structure.are_independent:
            return 1.0
        fit = self.fitted
        structure, sides = self.structure.take(fit.rows), (fit.y.T, (fit.y - fit.predictions).T)
        return max(float(structure.inflation(structure.profiles(one), one).mean()) for one in sides)

    def neighbours(self, n: int) -> int:
        return local_neighbours(n) * self.smoothing

    def smoothed_for(self, subset: Subset) -> "Candidates":
        """With the smoothing that predicts best from this subset: more, the noisier y is."""
        options = [replace(self, smoothing=factor) for factor in SMOOTHINGS]
        fits = [option.cross_fit(subset, self.training) for option in options]
        errors = [np.square(fit.y - fit.predictions).mean() if fit else np.inf for fit in fits]
        return options[int(np.argmin(errors))]

    def folds(self, rows: IntArray) -> list[Fold]:
        """Cut the training rows, or an even sample of them, into folds."""
        if len(rows) not in self._folds:
            folds = self.structure.take(rows).folds()
            own = [(rows, rows)] if folds is None else [(rows[a], rows[b]) for a, b in folds]
            self._folds[len(rows)] = own
        return self._folds[len(rows)]

    def cross_fit(self, subset: Subset, rows: IntArray) -> Fit | None:
        """Predict each of these rows from the others; None if too few of them are complete."""
        return self._fit(subset, self.folds(rows), rows)

    def held_out_fits(self, subset: Subset) -> list[Fit]:
        """The linear fit, the additive one, and if it can be made, that by neighbours."""
        fits = [fit(subset, self.held_out) for fit in (self.fits.linear, self.fits.additive)]
        folds = [(self.training, self.held_out)] * (len(subset) <= MOST_FOR_NEIGHBOURS)
        return fits + list(filter(None, [self._fit(subset, folds, self.training)]))

    def validate(self, subset: Subset) -> tuple[float, bool]:
        """The best predictability on the held-out rows, and whether it is more than chance."""
        if not subset:
            return 0.0, False
        fits = [fit for fit in self.held_out_fits(subset) if (fit.y != fit.y[0]).any()]
        if not fits:
            return np.nan, False
        fit = min(fits, key=Fit.noise_share)
        score = 1 - fit.noise_share()
        if score > 0 and self._agreement(fit) > NEEDED_T:
            return score, True
        if self.structure.are_independent or self.structure.horizon:
            return score, False
        near = self.cross_fit(subset, self.training) if len(subset) <= MOST_FOR_NEIGHBOURS else None
        searched = filter(None, [self.fits.additive(subset), near])
        return score, max(map(self._agreement, searched)) > SURE_T

    def _agreement(self, fit: Fit) -> float:
        return self.structure.take(fit.rows).agreement(fit.y, fit.predictions)

    def _fit(self, subset: Subset, folds: list[Fold], seen: IntArray) -> Fit | None:
        level, parts = self.y[seen].mean(axis=0), []
        for fold in folds:
            (known_points, known), (asked_points, asked) = (self._complete(subset, r) for r in fold)
            neighbours, least = (
                self.neighbours(len(known)),
                self.min_rows * len(fold[0]) / len(seen),
            )
            if len(known) < max(least, neighbours + 1):
                return None
            own = known.searchsorted(asked[:, None] + [0, 1])
            design = Design(known_points, self.slack)
            fitted = local_fit(design, self.y[known] - level, asked_points, own, neighbours)
            parts.append((self.y[asked] - level, *fitted, asked))
        if sum(len(part[0]) for part in parts) < 4:
            return None
        fit = Fit(*map(np.concatenate, zip(*parts, strict=True)))
        return fit if (fit.y != fit.y[0]).any() else None

    def _complete(self, subset: Subset, rows: IntArray) -> tuple[FloatArray, IntArray]:
        columns = [*(self.inputs[index] for index in subset), *self.held_fixed]
        points = np.hstack([one.take(rows, axis=0) for one in columns])
        if not np.isnan(points.sum()):
            return points, rows
        present: BoolArray = ~np.isnan(points.sum(axis=1))
        return points[present], rows[present]
