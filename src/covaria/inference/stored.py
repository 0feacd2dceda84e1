"""The features of sparse numbers, from their stored entries alone.

All the zeros of a column share one score, so a feature is a constant and a sparse vector. What a
fit leaves of it is never spelt out: the tests need only its sums of products.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from covaria.basics import FloatArray, IntArray, RowArray, lazy
from covaria.data.sparse import SparseVariables
from covaria.inference.adjustment import Adjustment
from covaria.inference.features import SHAPES, TREND, Features, RankScores, without_rounding
from covaria.inference.terms import PenalisedTerms, dense


@dataclass(frozen=True)
class StoredFeatures(Features):
    """`values` are those at `rows`, less the score of a zero. They stand for their residuals."""

    rows: RowArray = None  # type: ignore[assignment]
    fit: Adjustment = None  # type: ignore[assignment]
    """It absorbs one category at most."""

    @classmethod
    def of(cls, x: SparseVariables, fit: Adjustment, *sets: tuple[int, ...]) -> list[Self]:
        """Give the features for each set of functions, from one sort."""
        ranks, stored = RankScores(x.values, hidden=x.n - x.values.shape[1]), x.values.shape[1] // 2
        each = (scores[..., :stored] - scores[..., -1:] for scores in map(ranks.of, sets))
        return [cls(one, np.array(SHAPES), rows=x.rows[:, :stored], fit=fit) for one in each]

    @property
    def n(self) -> int:
        return self.fit.n

    def matrix(self, values: FloatArray) -> Any:
        """Put values of this shape into a sparse matrix, with a line for each feature."""
        from scipy.sparse import csr_array

        rows = self.rows.repeat(len(self.shapes), axis=0)
        starts = np.arange(len(rows) + 1) * rows.shape[1]
        return csr_array((values.ravel(), rows.ravel(), starts), (len(rows), self.n))

    @lazy
    def _matrix(self) -> Any:
        return self.matrix(self.values)

    @lazy
    def coefficients(self) -> list[FloatArray]:
        """Give those of each feature on the basis, and on any absorbed levels."""
        return [dense(self._matrix @ axes) for axes in self.fit.axes]

    def times_terms(self, terms: PenalisedTerms) -> FloatArray:
        """Only the trends are multiplied."""
        trends, *own = (
            one[TREND :: len(self.shapes)] for one in (self._matrix, *self.coefficients)
        )
        products = np.hstack([dense(trends @ part) for part in terms.parts])
        return np.asarray(products - sum(map(np.matmul, own, terms.in_base)))

    def crossed(self, right: FloatArray) -> FloatArray:
        columns = np.ascontiguousarray(right.reshape(-1, self.n).T)
        sums = self._matrix @ columns
        for own, axes in zip(self.coefficients, self.fit.axes, strict=True):
            sums -= own @ (axes.T @ columns)
        return np.asarray(sums.reshape(len(self), len(self.shapes), *right.shape[:2]))

    def powers_crossed(self, power: int, weights: FloatArray, right: FloatArray) -> FloatArray:
        """Cross a power of the features with `right`. They lose only their weighted means."""
        at_zero = -(self._matrix @ weights).reshape(len(self), -1, 1) / weights.sum()
        lines = right.reshape(-1, self.n)
        stored, rest = (self.values + at_zero) ** power, at_zero**power
        sums = self.matrix(stored - rest) @ lines.T + rest.reshape(-1, 1) * lines.sum(axis=1)
        return np.asarray(sums.reshape(len(self), len(self.shapes), *right.shape[:2]))

    def by_level(self, weights: FloatArray) -> FloatArray:
        """Sum each feature's stored part, times the rows' weights, within each absorbed level."""
        lines, count = np.arange(len(self) * len(self.shapes)), self.fit.groups[0].shape[1]
        levels = self.fit.covariates.absorbed[0][self.rows][:, None]
        cells = lines.reshape(len(self), -1, 1) * count + levels
        products = self.values * weights[self.rows][:, None]
        sums = np.bincount(cells.ravel(), products.ravel(), len(lines) * count)
        return np.asarray(sums, np.float64).reshape(-1, count)

    def squares_crossed(self, right: FloatArray) -> FloatArray:
        """The fit must be that of the absorbed levels alone."""
        codes, lines = self.fit.covariates.absorbed[0], right.reshape(-1, self.n)
        means = self.coefficients[1] / np.sqrt(np.bincount(codes))
        sums = self.matrix(self.values**2) @ lines.T
        for own, line in zip(sums.T, lines, strict=True):
            own += np.vecdot(means, means * np.bincount(codes, line) - 2 * self.by_level(line))
        return np.asarray(sums.reshape(len(self), len(self.shapes), *right.shape[:2]))

    @lazy
    def gram(self) -> FloatArray:
        fitted = np.hstack(self.coefficients).reshape(len(self), len(self.shapes), -1)
        return self.values @ self.values.swapaxes(1, 2) - fitted @ fitted.swapaxes(1, 2)

    @lazy
    def squares(self) -> FloatArray:
        return without_rounding(self.gram.diagonal(axis1=1, axis2=2), self.n)

    def select(self, which: IntArray) -> "StoredFeatures":
        return replace(self, values=self.values[which], rows=self.rows[which])
