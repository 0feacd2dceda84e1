"""The product test: each feature of x meets each feature of y, and their p-values are combined.

A sum of products is divided by the root of its squares over the independent units: here the rows,
as in Shah and Peters' (2020) generalised covariance measure. `series` and `subjects` have others.
"""

from dataclasses import dataclass
from math import prod

import numpy as np

from covaria.basics import BoolArray, FloatArray, lazy, slices
from covaria.inference.adjustment import Adjustment
from covaria.inference.features import BEND, LEVEL, Features, crossed
from covaria.kernels import scratch
from covaria.kernels.cpu.products import combine, skewed_deviates

# By shape: trend, bend, wave, level. Most evidence is expected of the trends.
_TEST_WEIGHTS = np.array([1.0, 0.13, 0.04, 1.0])
_RING_WEIGHT = 0.1
"""Two bends together show a ring, a cross, or spreads that rise and fall together."""
_MODIFIED_WEIGHTS = np.array([1.0, 0.6, 0.0, 0.0])
_MODIFIED_SHARE, _SHORT = 0.12, 60
_CHANCE_SPREAD, _TINY = 3.0, 22
_CACHED_CELLS = 1 << 16
_SCORE_WEIGHTS = np.array([1.0, 1 / 4, 1 / 9, 1.0])
"""The eigenvalues of the distance kernel, which put the score on distance correlation's scale."""


def plain_weights(x: Features, y: Features, favours_rings: bool = True) -> FloatArray:
    left, right = _TEST_WEIGHTS[x.shapes], _TEST_WEIGHTS[y.shapes]
    weights = np.outer(left, right)
    if favours_rings:
        weights[np.ix_(x.shapes == BEND, y.shapes == BEND)] = _RING_WEIGHT
    return weights / weights.sum()


def combined(
    deviates: FloatArray, weights: FloatArray, x_squares: FloatArray, y_squares: FloatArray
) -> FloatArray:
    """A log p-value for each pair of variables; NaN if nothing is left of one of them."""
    out = np.empty((len(deviates), deviates.shape[2]))
    squares = np.ascontiguousarray(x_squares), np.ascontiguousarray(y_squares)
    combine(np.ascontiguousarray(deviates), weights, *squares, out)
    return out


def either(log_pvalues: list[FloatArray], shape: tuple[int, int]) -> FloatArray:
    """The Cauchy combination of whole tests, of which any may be NaN. With none, p is 1."""
    tests = np.reshape(log_pvalues, (-1, *shape))
    count = (~np.isnan(tests)).sum(axis=0)
    least = np.fmin.reduce(tests, axis=0, initial=0.0)
    cauchy = np.nansum(1 / np.tan(np.pi * np.exp(tests.clip(-600, np.log(0.9)))), axis=0)
    near = np.log(np.arctan2(np.maximum(count, 1), cauchy) / np.pi)
    return np.where(least < -600, least + np.log(np.maximum(count, 1)), near * (count > 0))


def shared_rows(x: Features, y: Features) -> FloatArray:
    if x.present is None or y.present is None:
        return np.minimum.outer(x.counts, y.counts)
    return x.present.astype(np.float64) @ y.present.T


def pooled_variances(
    x: Features, y: Features, x_squares: FloatArray, y_squares: FloatArray
) -> FloatArray:
    """Give the variances of the sums of products, as if neither spread changed from row to row."""
    scale = shared_rows(x, y) / np.outer(x.counts, y.counts)
    return np.multiply.outer(x_squares, y_squares) * scale[:, None, :, None]


def scores(x: Features, y: Features, sums: FloatArray) -> FloatArray:
    """The signed root of Escoufier's RV coefficient of the features, less what chance gives."""
    sums = sums[..., : len(y.shapes)]
    left, right = _SCORE_WEIGHTS[x.shapes], _SCORE_WEIGHTS[y.shapes]
    excess = sums**2 - pooled_variances(x, y, x.squares, y.squares)
    own = [np.sqrt(w @ one.gram**2 @ w) / one.counts for one, w in [(x, left), (y, right)]]
    scale = np.outer(*own) * shared_rows(x, y) ** 2
    squares = np.einsum("xayb,a,b->xy", excess, left, right) / np.where(scale > 0, scale, np.inf)
    return np.copysign(np.sqrt(np.minimum(np.abs(squares), 1.0)), squares)


@dataclass(frozen=True)
class RowTerms:
    """Residual features, with the powers that the test sums."""

    features: Features
    adjustment: Adjustment
    modified: bool = False
    """Whether products with the covariates' modifiers follow. One side of a pair has them."""

    @lazy
    def modifiers(self) -> FloatArray:
        modifiers = self.adjustment.covariates.modifiers
        return modifiers if self.modified and LEVEL not in self.features.shapes else modifiers[:0]

    def extended(self, values: FloatArray, power: int, rows: slice = slice(None)) -> FloatArray:
        """Give some rows of these values, followed by their products with the modifiers."""
        if not len(self.modifiers):
            return values[..., rows]
        values, factors = values[..., rows], self.modifiers[:, rows]
        leading = values[:, self.features.shapes <= BEND, None] * prod([factors] * power)
        return np.concatenate([values, leading.reshape(len(values), -1, values.shape[2])], axis=1)

    @lazy
    def values(self) -> FloatArray:
        return self.extended(self.features.values, 1)

    def powers(self, rows: slice) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Give some rows' squares, their cubes, and the squares that the covariates predict."""
        values = self.values[..., rows]
        squares = np.square(values) * self.adjustment.shrunk[rows]
        return squares, squares * values, self.extended(self._predicted, 2, rows)

    @lazy
    def normal(self) -> BoolArray:
        normal, extra = self.features.normal, self.values.shape[1] - len(self.features.shapes)
        return self.totals < 0 if normal is None else np.pad(normal, [(0, 0), (0, extra)])

    @lazy
    def totals(self) -> FloatArray:
        if not len(self.modifiers):
            return self.features.squares
        totals = np.vecdot(self.values, self.values)
        return totals * (self._by_feature(self.features.squares) > 0)

    @lazy
    def _predicted(self) -> FloatArray:
        features, count = self.features, len(self.features.shapes)
        squares = np.square(features.flat, out=scratch.empty(features.flat.shape))
        squares *= self.adjustment.shrunk
        rows = None if features.present is None else features.present.repeat(count, axis=0)
        squares -= self.adjustment.residuals(squares, rows)
        return np.maximum(squares, 0.0, out=squares).reshape(features.values.shape)

    @lazy
    def spent(self) -> FloatArray:
        spent = self.features.spent
        return self._by_feature(0 * self.features.squares if spent is None else spent)

    def _by_feature(self, figures: FloatArray) -> FloatArray:
        leading = figures[:, self.features.shapes <= BEND]
        return np.hstack([figures, leading.repeat(len(self.modifiers), axis=1)])

    def weights(self, x: Features) -> FloatArray:
        # The bends of two counts keep most of what a fit misses, so rings get no more weight here.
        plain, shapes = plain_weights(x, self.features, favours_rings=False), self.features.shapes
        right = _MODIFIED_WEIGHTS[shapes[shapes <= BEND]].repeat(len(self.modifiers))
        modified = np.outer(_MODIFIED_WEIGHTS[x.shapes], right)
        weights = np.hstack([plain, _MODIFIED_SHARE * modified / (modified.sum() or 1.0)])
        # In a short sample only the heaviest tests, those of the trends, can find anything.
        return weights * np.where(
            weights < weights.max(), min(self.adjustment.n / _SHORT, 1) ** 2, 1
        )


def student_deviates(shares: FloatArray, df: float) -> FloatArray:
    """Turn squared correlations into normal deviates, by way of Student's t (Wallace, 1959)."""
    return np.sqrt(-max(df, 0) * np.log1p(-shares)) * (8 * df + 1) / (8 * df + 3)


def row_test(x: RowTerms, y: RowTerms, quick: bool = False) -> tuple[FloatArray, FloatArray]:
    """Scores and log p-values. A `quick` test trusts the pooled variance, so it can be liberal."""
    sums = x.features.crossed(y.values)  # only y has modifiers
    log_p = combined(row_deviates(x, y, sums, quick), y.weights(x.features), x.totals, y.totals)
    return scores(x.features, y.features, sums), log_p


def _sums_of_powers(x: RowTerms, y: RowTerms) -> tuple[FloatArray, list[FloatArray]]:
    """Cross the `powers` of two sides, and find the kurtoses of each. A few rows go at a time."""
    sums = np.zeros((3, *x.totals.shape, *y.totals.shape))
    own = [np.zeros((2, *side.totals.shape)) for side in (x, y)]
    for rows in slices(x.adjustment.n, max(_CACHED_CELLS // (x.totals.size + y.totals.size), 512)):
        powers = x.powers(rows), y.powers(rows)
        sums += list(map(crossed, *powers))
        for moments, (squares, *_) in zip(own, powers, strict=True):
            moments += squares.sum(axis=2), np.vecdot(squares, squares)
    return sums, [
        fourths * side.features.counts[:, None] / np.maximum(squares, 1e-100) ** 2
        for side, (squares, fourths) in zip((x, y), own, strict=True)
    ]


def row_deviates(x: RowTerms, y: RowTerms, sums: FloatArray, quick: bool = False) -> FloatArray:
    """Return the size of each sum of products as a normal deviate."""
    n, freedom = x.adjustment.n, x.adjustment.freedom
    pooled = pooled_variances(x.features, y.features, x.totals, y.totals) * (n / freedom)
    pooled[pooled <= 0] = np.inf
    if quick:
        return np.abs(sums) / np.sqrt(pooled)
    spent = np.minimum.outer(x.spent, y.spent)
    growth, deviates = 1 / np.maximum(1 - spent / freedom, 0.25), np.empty(sums.shape)
    (squares, cubes, predicted), kurtoses = _sums_of_powers(x, y)
    least, squares, cubes = np.maximum(pooled, predicted) * growth, squares * growth, cubes * growth
    skewed_deviates(*(one.ravel() for one in (sums, squares, cubes, least, deviates)))
    # This is the start of the step from a correlation to Student's t. The whole step, which small
    # studies need, is safe if one side is about normal and one had no curve that a fit could miss.
    deviates *= 1 + np.minimum(deviates**2 / (4 * freedom), 0.04)
    is_safe = np.logical_or.outer(x.normal, y.normal) & (spent == 0)
    # Chance raises the squares too, as does the correlation itself. To allow for that
    # costs level where the spread does change, so the allowance fades as the rows grow.
    raised = sums**2 / pooled * (np.minimum.outer(*kurtoses).clip(1, 3) - 1)
    squares /= 1 + (_CHANCE_SPREAD + raised * min(_TINY / n, 1) ** 2) / freedom
    shares = np.minimum(sums**2 / np.maximum(pooled, squares) / freedom, 1 - 3 / n**2)
    return np.maximum(deviates, is_safe * student_deviates(shares, freedom - 1))
