"""A vector as a few features, whose products approximate its centred matrix of distances.

They come from each row's distances to some landmark rows, as in Nystrom's method (Williams and
Seeger, 2001). So they also show what only the coordinates together reveal, in linear time.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from covaria.basics import FloatArray, IntArray, lazy, slices
from covaria.data.variables import Kind, Variables
from covaria.inference.features import by_size
from covaria.inference.moments import Invariants
from covaria.inference.tail import quadratic_log_pvalues

Floats = NDArray[Any]

_LEAST_LANDMARKS, _PER_COORDINATE, _MOST_LANDMARKS = 16, 6, 512
_RUN, _SAMPLE = 2048, 512
_SINGLE_PRECISION_ROWS = 20_000
"""Longer variables have features of single precision, which halves their memory and time."""


class Landmarks:
    """The features of one complete variable of any kind."""

    def __init__(self, variable: Variables) -> None:
        self.n, self.is_category = variable.n, variable.kind is Kind.CATEGORY
        self.points = variable.values[0].reshape(self.n, -1)
        """(rows, coordinates), on the scale of the features."""
        dtype = np.float32 if self.n > _SINGLE_PRECISION_ROWS else np.float64
        if self.is_category:
            levels = by_size(self.points[:, 0])
            commonest = np.arange(min(levels.max() + 1, _MOST_LANDMARKS))
            self.features = (levels[:, None] == commonest) * dtype(0.5**0.5)
        else:
            self.points = self.points / 2 - self.points[0] / 2
            self.points /= np.abs(self.points).max()
            self.points -= self.points.mean(axis=0)
            self.features = _embedded(self.points, dtype)
        self.features -= self.features.mean(axis=0, dtype=np.float64).astype(dtype)
        self.norms = np.vecdot(self.features, self.features).astype(np.float64)
        """The squared length of each row's features."""
        self.gram = crossed_in_runs(self.features, self.features)

    @lazy
    def invariants(self) -> Invariants:
        """All are exact but the sum of cubes, which takes a sample of the rows if they are many."""
        features, gram, norms = self.features, self.gram, self.norms
        scaled = (
            features[run] * np.sqrt(norms[run, None], dtype=features.dtype)
            for run in slices(self.n, _RUN)
        )
        weighted = sum(np.vdot(gram, run.T @ run) for run in scaled)
        form = np.square(crossed_in_runs(features, norms[:, None].astype(features.dtype))).sum()
        rows, weights = _long_rows(norms)
        sample = self.features[rows].astype(np.float64)
        entries = sample @ sample.T
        np.fill_diagonal(entries, 0.0)
        own = [np.sum(norms**power) for power in (1, 2, 3)]
        cubes = weights @ (entries * entries * entries) @ weights + own[2]
        sums = *own, np.vdot(gram, gram), cubes, weighted, form, np.vdot(gram @ gram, gram)
        return Invariants(*np.array(sums)[:, None])


def crossed_in_runs(x: Floats, y: Floats) -> FloatArray:
    """Return x'y. Short runs keep the rounding of single precision small."""
    return sum((x[run].T @ y[run] for run in slices(len(x), _RUN)), np.zeros((1, 1)))


def _embedded(points: FloatArray, dtype: type) -> Floats:
    """The landmarks are spread evenly along one oblique line, whatever the order of the rows."""
    n, d = points.shape
    distinct = np.unique((points @ np.cos(np.arange(d) ** 2)).round(12), return_index=True)[1]
    count = min(len(distinct), _LEAST_LANDMARKS + _PER_COORDINATE * d, _MOST_LANDMARKS)
    landmarks = points[distinct[((np.arange(count) + 0.5) * len(distinct) / count).astype(int)]]
    factors = np.vstack([-2 * landmarks.T, np.ones(count), np.vecdot(landmarks, landmarks)])

    def squared_distances(rows: FloatArray) -> FloatArray:
        lengths = np.vecdot(rows, rows)
        return np.abs(np.column_stack([rows, lengths, np.ones(len(rows))]) @ factors)

    centring = np.eye(count) - 1 / count
    sizes, axes = np.linalg.eigh(centring @ np.sqrt(squared_distances(landmarks)) @ centring / -2)
    kept = sizes > 1e-6 * sizes[-1]
    turn = (axes[:, kept] / np.sqrt(4 * sizes[kept])).astype(dtype)
    features = np.empty((n, turn.shape[1]), dtype)
    for run in slices(n, _RUN):
        np.matmul(np.sqrt(squared_distances(points[run]), dtype=dtype), turn, out=features[run])
    return features


def _long_rows(norms: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return a systematic sample that favours long rows, and the rows that each stands for."""
    if len(norms) <= _SAMPLE:
        return np.arange(len(norms)), np.ones(len(norms))
    order = np.argsort(norms)
    chances = norms[order] ** 1.5
    chances = np.minimum(chances * (_SAMPLE / chances.sum()), 1.0)
    chosen = np.flatnonzero(np.diff(np.floor(chances.cumsum() + 0.5), prepend=0))
    return order[chosen], 1 / chances[chosen]


def landmark_log_pvalue(x: Landmarks, y: Landmarks, products: FloatArray) -> float:
    """Test the distance covariance of the features, by its moments under permutation."""
    statistic = np.square(products).sum(keepdims=True)[0]
    return quadratic_log_pvalues(statistic, x.invariants, y.invariants, x.n).item()
