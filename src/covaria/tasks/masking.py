"""Distance correlation of pairs with missing cells: each column is sorted once, and a mask of the
rows that a pair shares does the rest."""

from typing import Any

import numpy as np

from covaria.basics import IntArray, slices
from covaria.data.usable import BATCH_CELLS
from covaria.data.variables import Kind
from covaria.executors.threads import parallel_map
from covaria.inference.shapes import Binned, shape_evidence, with_shapes
from covaria.inference.ties import allow_for_ties_on
from covaria.measures.distance import DistanceCorrelation
from covaria.measures.distance.gaps import Maskable, on_kept_rows
from covaria.measures.protocol import Measure, Pairs
from covaria.tasks.batches import Batch, Scores

_LEAST_SHARES = {frozenset([Kind.NUMBER]): 0.25, frozenset([Kind.NUMBER, Kind.CATEGORY]): 0.6}
"""Numbers that share fewer of the rows are quicker to cut down. A category's kernel suits its
commonest level, which could then be another, and would lose digits."""


def can_mask(measure: Measure[Any]) -> bool:
    return isinstance(measure, DistanceCorrelation) and measure.sorts_on_host


def least_rows_to_mask(xs: Batch, ys: Batch) -> float:
    """The rows that a pair must share to be scored by `score_masked`; infinite if none can be."""
    if not can_mask(xs.measure):
        return np.inf
    kinds = frozenset([xs.variables.kind, ys.variables.kind])
    return xs.variables.n * _LEAST_SHARES.get(kinds, np.inf)


def score_masked(scores: Scores, xs: Batch, ys: Batch, shared: IntArray, tests: bool) -> None:
    """Fill in the scores, and if it `tests` the p-values, of the pairs that share any rows."""
    measure, chosen = xs.measure, np.flatnonzero(shared)
    assert isinstance(measure, DistanceCorrelation)
    x, y = (_maskable(batch, measure.diagonal) for batch in (xs, ys))

    def score_some(piece: slice) -> None:
        left, right = pairs = np.divmod(chosen[piece], len(ys.places))
        kept, sizes, aligned = xs.present[left], shared[pairs], Pairs(len(left))
        if not ys.complete:
            kept &= ys.present[right]
        (x_form, x_varies), (y_form, y_varies) = on_kept_rows(x, y, pairs, kept, sizes)
        cells = xs.places[left], ys.places[right]
        values = np.where(x_varies & y_varies, measure.score(x_form, y_form, aligned), np.nan)
        scores.values[cells] = values
        if tests and scores.log_pvalues is not None:
            fitted = measure.log_pvalues(x_form, y_form, aligned, values)
            if measure.weighs_shapes:
                x_bins = Binned.on_rows(x.variables, x.order, left, kept, sizes)
                y_bins = Binned.on_rows(y.variables, y.order, right, kept, sizes)
                fitted = with_shapes(fitted, shape_evidence(x_bins, y_bins, *aligned.indices()))
            fitted[np.isnan(values)] = np.nan
            mended = allow_for_ties_on(fitted, xs.variables, ys.variables, pairs, kept, sizes)
            scores.log_pvalues[cells] = mended

    parallel_map(score_some, slices(len(chosen), 4 * BATCH_CELLS // xs.variables.n))


def _maskable(batch: Batch, diagonal: float) -> Maskable:
    return batch.derived("maskable", lambda: Maskable(batch.variables, batch.complete, diagonal))
