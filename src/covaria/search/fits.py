"""Linear and additive fits, judged on rows that they did not see.

Neighbours cannot afford many inputs, follow a thin direction or extrapolate. These fits can, and
their held-out error is an upper bound on the noise.
"""

from dataclasses import dataclass, replace

import numpy as np

from covaria.basics import FloatArray, IntArray
from covaria.data.variables import Block
from covaria.inference.adjustment import Adjustment
from covaria.search.blocks import (
    GROUP,
    MANY_LEVELS,
    NUMBER,
    NUMBER_WIDTH,
    Blocks,
    encode,
    level_codes,
    parts_of,
)
from covaria.search.forward import Forward
from covaria.search.pairs import pair_features
from covaria.search.ridge import LEAST_RIDGE
from covaria.structure import Fold, Structure

Subset = tuple[int, ...]


@dataclass(frozen=True)
class Fit:
    """y and its predictions, both measured from the mean of the rows that made them."""

    y: FloatArray
    predictions: FloatArray
    leverage: FloatArray
    rows: IntArray

    def noise_share(self) -> float:
        errors = np.square(self.y - self.predictions).sum(axis=1) / (1 + self.leverage)
        return float(errors.mean() / (self.y.var(axis=0, ddof=1).sum() or 1.0))


def held_out_predictions(
    features: FloatArray,
    ridge: FloatArray,
    y: FloatArray,
    folds: list[Fold] | None,
    levels: IntArray | None = None,
) -> FloatArray:
    """Predict centred (rows, outputs) y by ridge regression, leaving out each fold or each row.

    Each of the `levels` gets an intercept of its own, which takes no column.
    """
    n, predictions = len(y), np.zeros(y.shape)
    levels = np.zeros(n, np.int64) if levels is None else levels
    penalty, columns = np.diag(np.maximum(ridge, LEAST_RIDGE * n)), np.vstack([features, y.T])
    for known, asked in [(np.arange(n), np.arange(n))] if folds is None else folds:
        seen, codes = columns[:, known], levels[known]
        counts = np.bincount(codes, minlength=levels.max() + 1)
        sums = np.array([np.bincount(codes, one, len(counts)) for one in seen])
        means = np.where(counts, sums / np.maximum(counts, 1), seen.mean(axis=1, keepdims=True))
        seen -= means[:, codes]
        design, centred = seen[: len(features)], seen[len(features) :].T
        gram = design @ design.T + penalty
        weights = np.linalg.solve(gram, design @ centred)
        if folds is None:
            leverage = np.einsum("ij,ij->j", design, np.linalg.solve(gram, design))
            room = (1 - 1 / counts[codes] - leverage)[:, None]
            return np.where(room > 1e-9, y - (centred - design.T @ weights) / (room + 1e-300), 0.0)
        around = means[:, levels[asked]]
        shifts = (features[:, asked] - around[: len(features)]).T @ weights
        predictions[asked] = around[len(features) :].T + shifts
    return predictions


class Fits:
    """The terms of a forward selection, fitted again to the `training` rows of some columns."""

    def __init__(
        self,
        forward: Forward,
        places: IntArray,
        columns: Block,
        y: FloatArray,
        structure: Structure,
        training: IntArray,
        adjustment: Adjustment | None = None,
    ) -> None:
        """The `columns` stand at these `places` of the selection's pool."""
        index = {place: at for at, place in enumerate(places.tolist())}
        self.terms = [
            replace(term, columns=tuple(index[place] for place in term.columns))
            for term in forward.worthwhile
        ]
        self.noise, self.waves = forward.noise(forward.fit), forward.pool.waves
        self.y, self.structure, self.training, self.adjustment = y, structure, training, adjustment
        self.blocks, self.columns = Blocks(list(parts_of(columns, self.waves))), columns.split()
        self.folds = structure.take(training).folds()

    def additive(self, subset: Subset, held_out: IntArray | None = None) -> Fit:
        """Predict `held_out`, or else the training rows, by terms that need no other column."""
        blocks, parts = self.blocks, []
        terms = [term for term in self.terms if set(term.columns) <= set(subset)]
        for term in terms:
            if term.factors is not None:
                features = pair_features(blocks, term.columns, term.factors)[: term.width]
            else:
                features = blocks.raw[blocks.rows(term.columns[0])][: term.width]
            parts.append((features, self.noise / term.variance))
        return self._fit(parts, [term.columns[0] for term in terms], held_out)

    def linear(self, subset: Subset, held_out: IntArray | None = None) -> Fit:
        """Predict by each number's value and gaps, and each category's levels."""
        parts = []
        for place in subset:
            features = self.blocks.raw[self.blocks.rows(place)]
            is_number = self.blocks.forms[place] in (NUMBER, GROUP)
            features = (
                np.delete(features, np.s_[1 : NUMBER_WIDTH + self.waves], 0)
                if is_number
                else features
            )
            parts.append((features, 0.0 if is_number else 1.0))
        return self._fit(parts, list(subset), held_out)

    def _fit(
        self, parts: list[tuple[FloatArray, float]], places: list[int], held_out: IntArray | None
    ) -> Fit:
        """Each category with many levels is then encoded by what the rest leave, and joins them."""
        known, y = self.training, self.y - self.y[self.training].mean(axis=0)
        for place in places:
            if self.blocks.forms[place] == MANY_LEVELS:
                errors, is_known = np.zeros(y.shape), np.isin(np.arange(len(y)), known)
                errors[known] = y[known] - self._predict(parts, y, None)
                codes = level_codes(self.columns[place].values[0])
                parts = [*parts, (encode(codes, errors.T, self.structure.subjects, is_known), 1.0)]
        rows = known if held_out is None else held_out
        return Fit(y[rows], self._predict(parts, y, held_out), np.zeros(len(rows)), rows)

    def _predict(
        self, parts: list[tuple[FloatArray, float]], y: FloatArray, held_out: IntArray | None
    ) -> FloatArray:
        known = self.training
        features = np.vstack([np.empty((0, len(y))), *(features for features, _ in parts)])
        if self.adjustment is not None:
            features = self.adjustment.residuals(features)
        ridge = np.repeat([ridge for _, ridge in parts], [len(one) for one, _ in parts])
        if held_out is None:
            return held_out_predictions(features[:, known], ridge, y[known], self.folds)
        return held_out_predictions(features, ridge, y, [(known, held_out)])[held_out]
