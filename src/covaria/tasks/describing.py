"""What a score does not say: which way a relation goes, and where a column is highest."""

import numpy as np

from covaria.basics import IntArray
from covaria.data.sparse import SparseVariables
from covaria.data.variables import Kind, Variables
from covaria.inference.directions import (
    Orthonormal,
    chance_squares,
    directions,
    directions_against,
    highest_classes,
    orthonormal_features,
)
from covaria.inference.features import TREND, Features
from covaria.tasks.batches import Batch, Scores


def describe(scores: Scores, xs: Batch, ys: Batch) -> None:
    """Only columns that show some dependence are ranked, which keeps this cheap."""
    if scores.directions is None or xs.variables.kind is not Kind.NUMBER:
        return
    if scores.highest is not None:
        rows = xs.variables.rows if isinstance(xs.variables, SparseVariables) else None
        scores.highest[xs.places, 0] = highest_classes(
            xs.variables.values, ys.variables.values[0], rows
        )
    if ys.variables.kind is not Kind.NUMBER:
        return
    cells = scores.cells(xs, ys)
    strength = xs.measure.strength(scores.values[cells])
    shows = strength * np.abs(strength) * scores.n[cells] >= xs.measure.noticeable
    if not len(which := np.flatnonzero(shows.any(axis=1))):
        return
    y = _orthonormal(ys)
    if len(ys.places) == 1 and ys.complete:
        columns = ys.derived("columns", lambda: np.ascontiguousarray(y[:, 0].T, np.float64))
        found = directions_against(xs.variables, which, columns, xs.order)
        scores.directions[xs.places[which], ys.places[0]] = found
    else:
        chance = chance_squares(xs.features, ys.features)
        scores.directions[cells] = directions(_orthonormal(xs), y, chance) * shows


def _orthonormal(batch: Batch) -> Orthonormal:
    return batch.derived("orthonormal", lambda: orthonormal_features(batch.features))


def describe_residuals(
    scores: Scores, places: IntArray, x: Features, kind: Kind, ys: Batch, y: Features
) -> None:
    """The same, of what is left of some columns once the covariates are taken out."""
    if scores.directions is None or kind is not Kind.NUMBER:
        return
    if scores.highest is not None:
        trends = (
            x.values[:, TREND]
            if x.present is None
            else np.where(x.present, x.values[:, TREND], np.nan)
        )
        scores.highest[places, 0] = highest_classes(
            Variables(kind, trends).values, ys.variables.values[0]
        )
    if ys.variables.kind is Kind.NUMBER:
        scores.directions[np.ix_(places, ys.places)] = directions(
            orthonormal_features(x), orthonormal_features(y), chance_squares(x, y)
        )
