"""What the default adds to distance correlation: a test of every shape, and quick vectors."""

from collections.abc import Collection
from typing import Any

import numpy as np

from covaria.basics import FloatArray
from covaria.data.classes import ClassFlags
from covaria.data.variables import Kind, Variables
from covaria.executors.threads import parallel_map
from covaria.inference.features import as_numbers
from covaria.inference.landmarks import Landmarks, crossed_in_runs, landmark_log_pvalue
from covaria.inference.shapes import Binned, shape_evidence
from covaria.measures.distance.correlation import EXACT_ROWS
from covaria.measures.distance.estimate import estimated_score
from covaria.measures.protocol import Measure, Pairs
from covaria.tasks.batches import Batch

_MOST_COORDINATE_PAIRS = 4096
"""With more, each pair of coordinates would weigh too little to be worth its time."""


def is_estimated(measure: Measure[Any], kinds: Collection[Kind], n: int) -> bool:
    return measure.weighs_shapes and Kind.VECTOR in kinds and n > EXACT_ROWS


def score_and_test(
    xs: Batch, ys: Batch, pairs: Pairs, tests: bool
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the scores, and if it `tests`, their log p-values and the shapes' evidence."""
    measure, found = xs.measure, np.full((4, *pairs.shape), np.nan)
    kinds = {xs.variables.kind, ys.variables.kind}
    has_vectors, estimates = Kind.VECTOR in kinds, is_estimated(measure, kinds, xs.variables.n)
    if not estimates:
        found[0] = measure.score(xs.prepared, ys.prepared, pairs)
    if tests and not has_vectors:
        found[1] = measure.log_pvalues(xs.prepared, ys.prepared, pairs, found[0])
        found.reshape(4, -1)[2:] = shape_evidence(_binned(xs), _binned(ys), *pairs.indices())
    elif tests or estimates:
        flat, (left, right) = found.reshape(4, -1), pairs.indices()

        def fill(pair: int) -> None:
            x, y = _landmarks(xs, left[pair]), _landmarks(ys, right[pair])
            products = crossed_in_runs(x.features, y.features)
            if estimates:
                flat[0, pair] = estimated_score(x, y, products)
            if tests:
                flat[1, pair] = landmark_log_pvalue(x, y, products)
                flat[2:, pair] = _coordinates_evidence(xs, left[pair], ys, right[pair])

        parallel_map(fill, range(len(left)))
    return found[0], found[1], found[2:]


def _binned(batch: Batch) -> Binned:
    if isinstance(batch.variables, ClassFlags):
        return Binned.of_classes(batch.variables)
    return batch.derived("binned", lambda: Binned.of(batch.variables, batch.order))


def _landmarks(batch: Batch, index: int) -> Landmarks:
    """Only a lone variable keeps its features, since they are many times its own size."""
    if len(batch.places) == 1:
        return batch.derived("landmarks", lambda: Landmarks(batch.variables))
    return Landmarks(batch.variables.select([index]))


def _coordinates(batch: Batch, index: int) -> Binned:
    def make() -> Binned:
        one = batch.variables.select([index])
        is_vector = one.kind is Kind.VECTOR
        return Binned.of(Variables(Kind.NUMBER, as_numbers(one, None)[0]) if is_vector else one)

    return batch.derived("coordinates", make) if len(batch.places) == 1 else make()


def _coordinates_evidence(xs: Batch, left: int, ys: Batch, right: int) -> tuple[float, float]:
    """The pairs of coordinates share the weight that the shapes of one pair of numbers have."""
    pairs = Pairs(*(one.variables.values[0, 0].size for one in (xs, ys)))
    if np.prod(pairs.shape) > _MOST_COORDINATE_PAIRS:
        return 0.0, 0.0
    found = shape_evidence(_coordinates(xs, left), _coordinates(ys, right), *pairs.indices())
    count = max(int(np.count_nonzero(found[1])), 1)
    return np.logaddexp.reduce(found[0, found[1] > 0]) - np.log(count), found[1].sum() / count
