"""What a score does not say: which way a relation goes, and where a column is highest."""

import numpy as np

from covaria.basics import FloatArray, IntArray
from covaria.data.scaling import unit_rows
from covaria.data.sparse import SparseVariables
from covaria.data.variables import Kind, Variables
from covaria.inference.adjustment import Adjustment
from covaria.inference.directions import (
    Orthonormal,
    chance_squares,
    directions,
    directions_against,
    highest_classes,
    orthonormal_features,
)
from covaria.inference.explained import Outputs, explained_shares, in_order, outputs_of
from covaria.inference.features import TREND, Features, gaps_of
from covaria.tasks.batches import Batch, CheckedBlock, Scores
from covaria.tasks.rows import Rows

_SHOWS = np.log(0.02)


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


def explain(scores: Scores, block: CheckedBlock, ys: Batch, held: Rows | None) -> FloatArray:
    """Find the share of the one target's variance that each column explains, or else NaN.

    A column that shows no dependence gets 0 without a fit. If covariates are `held`, it is a
    share of what they leave.
    """
    measure, shares = ys.measure, np.full(block.width, np.nan)
    if measure.name not in ("dcor", "dcor_bc") or (held and held.events is not None):
        return shares
    adjustment = held.adjustment if held else None
    values = scores.values[:, 0]
    shows = values * np.abs(values) * scores.n[:, 0] >= measure.noticeable
    if scores.log_pvalues is not None and (measure.weighs_shapes or held):
        shows |= scores.log_pvalues[:, 0] < _SHOWS
    y = ys.derived("outputs", lambda: _outputs(ys.variables, adjustment))
    for xs in (one for one in block.batches if one.variables.kind is not Kind.VECTOR):
        x, order, shares[xs.places] = xs.variables, xs.order, 0.0
        if len(which := np.flatnonzero(shows[xs.places])):
            places = xs.places[which]
            if adjustment is not None and x.kind is Kind.NUMBER:
                x, which, order = _left_of(x.select(which), adjustment), np.arange(len(which)), None
            shares[places] = explained_shares(in_order(x, which, order), x.kind, y)
    return np.where(np.isnan(values), np.nan, shares)


def _outputs(y: Variables, adjustment: Adjustment | None) -> Outputs:
    if adjustment is None:
        return outputs_of(y)
    values = y.coordinates().T if y.kind is Kind.CATEGORY else outputs_of(y)[0]
    return adjustment.refined(np.ascontiguousarray(values))[0].copy(), np.zeros(0, np.uint32)


def _left_of(x: Variables, adjustment: Adjustment) -> Variables:
    present = gaps_of(x)
    left = adjustment.residuals(unit_rows(x.filled().values), present).round(12)
    return x.with_values(left if present is None else np.where(present, left, np.nan))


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
