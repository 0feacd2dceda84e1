"""How well a subset of the inputs predicts y, on the rows that a search may see and on the rest.

The noise estimate is the error of a fit to each row's neighbours, over 1 + the sum of its squared
weights. With one neighbour that is the Delta test; more neighbours cut its variance and its bias.
"""

from dataclasses import dataclass, replace
from math import sqrt

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray
from covaria.noise.design import Design
from covaria.noise.neighbours import local_fit

Subset = tuple[int, ...]

SMOOTHINGS = (1, 2, 4, 8)
NEEDED_T = 2.0
"""Held-out predictions must correlate with y by this many standard errors."""


@dataclass(frozen=True)
class Fit:
    """y and its predictions, both measured from the mean of the rows that made them."""

    y: FloatArray
    predictions: FloatArray
    leverage: FloatArray

    def noise_share(self) -> float:
        errors = np.square(self.y - self.predictions).sum(axis=1) / (1 + self.leverage)
        return float(errors.mean() / self.y.var(axis=0, ddof=1).sum())


@dataclass(frozen=True)
class Candidates:
    """Inputs to choose from. Rows at most `window` apart never count as neighbours."""

    inputs: list[FloatArray]
    """The (n, d) coordinates of each, with NaN where it is missing."""
    slack: float
    y: FloatArray
    training: IntArray
    """Rising row numbers, as are `held_out`."""
    held_out: IntArray
    min_rows: int
    window: int = 0
    rows_per_sample: float = 1.0
    """How many rows of a series are worth one independent row."""
    smoothing: int = 1
    """A factor on the number of neighbours."""

    @property
    def floor(self) -> float:
        """Added to the share of noise, so that a nearly exact fit draws in no more inputs.

        It is worth a few rows, which any input might happen to fit better.
        """
        return 5 / len(self.training)

    def neighbours(self, n: int) -> int:
        return max(2, min(round(sqrt(n) / 2), 16)) * self.smoothing

    def smoothed_for(self, subset: Subset) -> "Candidates":
        """With the smoothing that predicts best from this subset: more, the noisier y is."""
        options = [replace(self, smoothing=factor) for factor in SMOOTHINGS]
        fits = [option.fit(subset, self.training, self.training) for option in options]
        errors = [np.square(fit.y - fit.predictions).mean() if fit else np.inf for fit in fits]
        return options[int(np.argmin(errors))]

    def fit(self, subset: Subset, known: IntArray, asked: IntArray) -> Fit | None:
        """Predict the `asked` rows from the `known` ones; None if too few of them are complete."""
        (known_points, known), (asked_points, asked) = (
            self._complete(subset, rows) for rows in (known, asked)
        )
        neighbours = self.neighbours(len(known))
        if len(known) < max(self.min_rows, neighbours + 2 * self.window + 1) or len(asked) < 4:
            return None
        level, target = self.y[known].mean(axis=0), self.y[asked]
        if (target == target[0]).all():
            return None
        barred = known.searchsorted(asked[:, None] + [-self.window, self.window + 1])
        design = Design(known_points, self.slack)
        fitted = local_fit(design, self.y[known] - level, asked_points, barred, neighbours)
        return Fit(target - level, *fitted)

    def validate(self, subset: Subset) -> tuple[float, bool]:
        """The predictability on the held-out rows, and whether it is more than chance."""
        fit = self.fit(subset, self.training, self.held_out) if subset else None
        if fit is None:
            return (np.nan if subset else 0.0), False
        y, predictions = (part - part.mean(axis=0) for part in (fit.y, fit.predictions))
        norms = np.linalg.norm(y) * np.linalg.norm(predictions)
        correlation = np.vdot(y, predictions) / norms if norms else 0.0
        freedom = max(len(y) / self.rows_per_sample - 2, 1.0)
        significant = correlation * sqrt(freedom) > NEEDED_T * sqrt(max(1 - correlation**2, 0.0))
        score = 1 - fit.noise_share()
        return score, bool(significant and score > 0)

    def _complete(self, subset: Subset, rows: IntArray) -> tuple[FloatArray, IntArray]:
        points = np.hstack([self.inputs[index].take(rows, axis=0) for index in subset])
        if not np.isnan(points.sum()):
            return points, rows
        present: BoolArray = ~np.isnan(points.sum(axis=1))
        return points[present], rows[present]
