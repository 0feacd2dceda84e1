"""Which way a relation goes: up, down or neither; or the class in which a variable is highest."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from covaria.basics import FloatArray, IntArray, RowArray
from covaria.data.variables import Variables
from covaria.inference.explained import in_order
from covaria.inference.features import TREND, UNFITTED, Features, running_sums
from covaria.inference.products import shared_rows
from covaria.kernels.cpu.cells import sum_by_class
from covaria.kernels.cpu.rank_scores import RIDGE, correlate_scores

Directions = NDArray[np.int8]
Orthonormal = NDArray[np.float32]

_NOTICEABLE = 4.0
"""A trend's square, in standard errors."""
_DOMINANCE = 1.5
"""How many times the bends and waves the trend must explain."""


def orthonormal_features(features: Features) -> Orthonormal:
    """(features, variables, rows): the trend, and what each later feature adds to those before."""
    ridge = RIDGE * features.counts[:, None, None] * np.eye(len(features.shapes))
    whitening = np.linalg.inv(np.linalg.cholesky(features.gram + ridge))
    return np.ascontiguousarray((whitening @ features.values).swapaxes(0, 1), np.float32)


def directions(x: Orthonormal, y: Orthonormal, chance: FloatArray) -> Directions:
    """For each pair of numbers: +1 or -1 if the trends explain most of what the features do."""
    of_x, of_y = x @ y[TREND].T, x[TREND] @ y[1:].swapaxes(1, 2)
    return _decide(of_x[TREND], of_x[1:], of_y, chance.astype(np.float32))


def chance_squares(x: Features, y: Features) -> FloatArray:
    return shared_rows(x, y) / np.outer(x.counts, y.counts)


def directions_against(
    x: Variables, which: IntArray, y: FloatArray, order: RowArray | None
) -> Directions:
    """The same for some of x, against the (n, 3) features of one complete y.

    None are written out for x. If x is complete, its `order` saves a sort.
    """
    rising, rows, counts = in_order(x, which, order)
    found, hidden = np.empty((5, len(which))), x.n - rising.shape[1]
    correlate_scores(rising, rows, counts, hidden, running_sums(x.n, UNFITTED), y, found)
    return _decide(found[0], found[3:], found[1:3], 1 / x.n)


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
