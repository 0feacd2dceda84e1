"""Which way a relation goes: up, down or neither; or the class in which a variable is highest."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from covaria.basics import FloatArray, IntArray
from covaria.data.sparse import SparseVariables
from covaria.inference.features import TREND, Features, RankScores
from covaria.inference.products import shared_rows
from covaria.kernels.cpu.cells import sum_by_class

Directions = NDArray[np.int8]

_NOTICEABLE = 4.0
"""A trend's square, in standard errors."""
_DOMINANCE = 1.5
"""How many times the bends and waves the trend must explain."""


def orthonormal_features(features: Features) -> NDArray[np.float32]:
    """(features, variables, rows): the trend, and what each later feature adds to those before."""
    whitening = _whitening(features.gram, features.counts)
    return np.ascontiguousarray((whitening @ features.values).swapaxes(0, 1), np.float32)


def _whitening(gram: FloatArray, counts: FloatArray) -> FloatArray:
    """A feature that adds nothing, as a flag's second does, becomes 0."""
    ridge = 1e-6 * counts[:, None, None] * np.eye(gram.shape[1])
    return np.linalg.inv(np.linalg.cholesky(gram + ridge))


def directions(x: Features, y: Features, prepared_y: NDArray[np.float32]) -> Directions:
    """For each pair of numbers: +1 or -1 if the trends explain most of what the features do."""
    prepared_x, shared = orthonormal_features(x), shared_rows(x, y)
    of_x = (prepared_x.reshape(-1, prepared_x.shape[2]) @ prepared_y[TREND].T).reshape(
        -1, *shared.shape
    )
    of_y = prepared_x[TREND] @ prepared_y[1:].swapaxes(1, 2)
    chance = (shared / np.outer(x.counts, y.counts)).astype(np.float32)
    return _decide(of_x[TREND], of_x[1:], of_y, chance)


def sparse_directions(x: SparseVariables, prepared_y: NDArray[np.float32]) -> Directions:
    """The same against one complete y, in a time that follows the stored entries."""
    scores = RankScores(x.values, hidden=x.n - x.values.shape[1]).of()
    of_zero = scores[:, :, -1:]
    entries = scores - of_zero  # y's features have mean 0, so the zeros now add nothing
    gram = entries @ entries.swapaxes(1, 2) - x.n * of_zero * of_zero.swapaxes(1, 2)
    sums = entries @ np.ascontiguousarray(prepared_y[:, 0].T, np.float64).take(x.rows, axis=0)
    found = (_whitening(gram, np.full(len(x), float(x.n))) @ sums).transpose(1, 2, 0)[..., None]
    return _decide(found[TREND, TREND], found[1:, TREND], found[TREND, 1:], 1 / x.n)


def _decide(trend: Any, x_bends: Any, y_bends: Any, chance: Any) -> Directions:
    """From correlations, whose square is `chance` on average under independence."""
    bends = np.maximum(np.square(x_bends).sum(axis=0), np.square(y_bends).sum(axis=0))
    needed = np.maximum(_DOMINANCE * (bends - 2 * chance), _NOTICEABLE * chance)
    return (np.sign(trend) * (trend * trend > needed)).astype(np.int8)


def highest_classes(values: FloatArray, codes: FloatArray, rows: Any = None) -> IntArray:
    """For each row of `values`, the class with the greatest mean. `rows` places sparse entries."""
    classes = codes.astype(np.uint32)
    sizes = np.bincount(classes)
    sums, gaps = np.zeros((2, len(values), len(sizes)))
    labels = classes[None] if rows is None else classes[rows]
    sum_by_class(values, labels, sums, gaps)
    counts = sizes - gaps
    return np.where(counts > 0, sums / np.maximum(counts, 1), -np.inf).argmax(axis=1)
