"""What a score does not say: which way a relation goes, and how much of the target it explains."""

from dataclasses import dataclass

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray
from covaria.data.classes import ClassFlags
from covaria.data.scaling import unit_rows
from covaria.data.variables import Kind, Variables
from covaria.inference.directions import (
    Trends,
    directions_against,
    directions_between,
    extreme_levels,
    highest_classes,
)
from covaria.inference.explained import (
    Outputs,
    Sorted,
    class_shares,
    explained_shares,
    in_order,
    outputs_of,
)
from covaria.inference.features import TREND, Features, gaps_of
from covaria.inference.stored import StoredFeatures
from covaria.tasks.batches import Batch, CheckedBlock, Scores
from covaria.tasks.significance.nulls import Null

_SHOWS = np.log(0.01)


def describe(scores: Scores, xs: Batch, ys: Batch) -> None:
    """Only columns that show some dependence are sliced, which keeps this cheap."""
    if scores.directions is None or xs.variables.kind is not Kind.NUMBER:
        return
    if scores.highest is not None:
        scores.highest[xs.places, 0] = highest_classes(xs.variables, ys.variables.values[0])
    if ys.variables.kind is not Kind.NUMBER or not (shows := _shows(scores, xs, ys)).any():
        return
    if ys.is_target:
        which, y = np.flatnonzero(shows.any(axis=1)), ys.variables
        amounts = None if isinstance(y, ClassFlags) else ys.derived("amounts", lambda: _amounts(y))
        found = directions_against(_leading(xs, which), _trends(ys), amounts)
        scores.directions[xs.places[which]] = found * shows[which]
    else:
        found = directions_between(_sorted(xs), _sorted(ys), _trends(xs), _trends(ys))
        scores.directions[scores.cells(xs, ys)] = found * shows


def _shows(scores: Scores, xs: Batch, ys: Batch) -> BoolArray:
    """Mark the pairs that may depend on each other. The default's test sees more than its score."""
    cells, measure = scores.cells(xs, ys), xs.measure
    strength = measure.strength(scores.values[cells])
    shows = strength * np.abs(strength) * scores.n[cells] >= measure.noticeable
    if measure.weighs_shapes and ys.is_target and scores.log_pvalues is not None:
        shows |= scores.log_pvalues[cells] < _SHOWS
    return np.asarray(shows)


def _trends(batch: Batch) -> Trends:
    if isinstance(batch.variables, ClassFlags):
        return Trends.of_classes(batch.variables)
    return batch.derived("trends", lambda: Trends.of(batch.features))


def _amounts(y: Variables) -> Trends:
    return Trends.of(Features(unit_rows(y.values)[None] * np.sqrt(y.n), np.array([TREND])))


def _sorted(batch: Batch) -> Sorted:
    return _leading(batch, np.arange(len(batch.places)))


def _leading(batch: Batch, which: IntArray) -> Sorted:
    """A batch is always asked for the same columns: all, or those that show against a target."""
    return batch.derived("sorted", lambda: in_order(batch.variables, which, batch.order))


def describe_residuals(
    scores: Scores, places: IntArray, x: Features, kind: Kind, ys: Batch, y: Features
) -> None:
    """Do the same for what is left of some columns once the covariates are taken out."""
    if scores.directions is None or kind is not Kind.NUMBER:
        return
    if scores.highest is not None and isinstance(x, StoredFeatures):
        codes = ys.variables.values[0].astype(np.int64)
        sizes = np.bincount(codes)
        means = x.crossed((codes == np.flatnonzero(sizes)[:, None, None]) / sizes[codes])
        scores.highest[places, 0] = np.flatnonzero(sizes)[means[:, TREND, :, 0].argmax(axis=1)]
    elif scores.highest is not None:
        scores.highest[places, 0] = highest_classes(_numbers(x), ys.variables.values[0])
    if ys.variables.kind is not Kind.NUMBER:
        return
    along_x = in_order(_numbers(x), np.arange(len(x)), None)
    trends = ys.derived("residual trends", lambda: Trends.of(y))
    if ys.is_target:
        found = directions_against(along_x, trends)
    else:
        along_y = in_order(_numbers(y), np.arange(len(y)), None)
        found = directions_between(along_x, along_y, Trends.of(x), trends)
    scores.directions[np.ix_(places, ys.places)] = found


def _numbers(features: Features) -> Variables:
    trends, present = features.values[:, TREND].round(9), features.present
    return Variables(Kind.NUMBER, trends if present is None else np.where(present, trends, np.nan))


@dataclass(frozen=True)
class Explained:
    """What some columns say of each target."""

    shares: FloatArray
    """The share of the target's variance that each explains; NaN where that is not known."""
    extremes: dict[int, IntArray]
    """By a category's place: a row of the level where a target is highest, and of the lowest. They
    are -1 for a target on which it shows no dependence."""

    def of_target(self, index: int) -> "Explained":
        extremes = {at: rows[index] for at, rows in self.extremes.items() if rows[index, 0] >= 0}
        return Explained(self.shares[:, index], extremes)


def explain(scores: Scores, block: CheckedBlock, ys: Batch, null: Null | None) -> Explained:
    """A column that shows no dependence explains 0. With covariates, y is what they leave."""
    found = Explained(np.full(scores.values.shape, np.nan), {})
    if ys.measure.name not in ("dcor", "dcor_bc"):
        return found
    held = null if null is not None and null.gives_scores else None
    for xs in (one for one in block.batches if one.variables.kind is not Kind.VECTOR):
        x, shows = xs.variables, _shows(scores, xs, ys)
        for at, target in np.argwhere(shows).tolist() if x.kind is Kind.CATEGORY else []:
            values, classes = _outputs(ys, target, held)
            if len(values) == 1 and not len(classes):
                rows = found.extremes.setdefault(
                    int(xs.places[at]), np.full((shows.shape[1], 2), -1)
                )
                rows[target] = extreme_levels(x.values[at], values[0])
        if held is not None and held.rows.events is not None:
            continue
        found.shares[xs.places] = np.where(np.isnan(scores.values[xs.places]), np.nan, 0.0)
        if len(which := np.flatnonzero(shows.any(axis=1))):
            found.shares[xs.places[which]] += _shares(xs, which, shows[which], ys, held)
    return found


def _shares(
    xs: Batch, which: IntArray, shows: BoolArray, ys: Batch, held: Null | None
) -> FloatArray:
    x, shares = xs.variables, np.zeros(shows.shape)
    if held is not None and x.kind is Kind.NUMBER:
        along = in_order(_left_of(x.select(which).dense(), held), np.arange(len(which)), None)
    else:
        along = _leading(xs, which)
    if held is None and isinstance(ys.variables, ClassFlags):
        return class_shares(along, x.kind, ys.variables) * shows
    for target in np.flatnonzero(shows.any(axis=0)).tolist():
        own = np.s_[:] if shows[:, target].all() else shows[:, target]
        some = along[0][own], along[1][own], along[2][own]
        shares[own, target] = explained_shares(some, x.kind, _outputs(ys, target, held))
    return shares


def _outputs(ys: Batch, target: int, held: Null | None) -> Outputs:
    def find() -> Outputs:
        y = ys.variables.select(slice(target, target + 1))
        values, classes = outputs_of(y)
        if held is None:
            return values, classes
        if held.rows.events is not None:
            return held.plain.features(ys).values[:, TREND], classes
        values = np.ascontiguousarray(y.coordinates().T) if len(classes) else values
        return held.rows.adjustment.refined(values)[0].copy(), classes[:0]

    return ys.derived(f"outputs of {target}", find)


def _left_of(x: Variables, held: Null) -> Variables:
    present = gaps_of(x)
    left = held.rows.adjustment.residuals(unit_rows(x.filled().values), present).round(12)
    return x.with_values(left if present is None else np.where(present, left, np.nan))
