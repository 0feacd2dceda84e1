"""The randomised dependence coefficient (Lopez-Paz, Hennig and Schoelkopf, 2013)."""

from dataclasses import dataclass

import numpy as np

from covaria.basics import FloatArray, IntArray
from covaria.checks import check_positive, check_range
from covaria.data.variables import Kind, Variables
from covaria.executors.threads import parallel_map
from covaria.measures.protocol import Measure, Pairs
from covaria.measures.shared.features import (
    Features,
    cross_features,
    orthonormal_rows,
    top_correlation,
)
from covaria.measures.shared.ranks import coordinate_rows, rank_points, rank_rows


@dataclass(frozen=True, kw_only=True)
class RDC(Measure[list[Features]]):
    """The canonical correlation of random sine features of the ranks, from 0 to 1.

    Parameters
    ----------
    k, s : int, float
        The number of features, and their scale: a larger one sees finer patterns.
    cutoff : float
        The features are nearly collinear. Directions shorter than this share of the longest are
        dropped, which decides how flexible the measure is.
    repeats : int
        The score is the median over this many draws of the features.
    seed : int
        The same seed gives the same features, for every variable of the same width.
    """

    k: int = 20
    s: float = 1 / 6
    cutoff: float = 1e-10
    repeats: int = 1
    seed: int = 0

    name = "rdc"
    title = "randomised dependence coefficient"
    uses_ranks = True
    takes_vectors = True

    def __post_init__(self) -> None:
        check_range((self, "k"), self.k, 1, 1000, whole=True)
        check_positive((self, "s"), self.s)
        check_range((self, "cutoff"), self.cutoff, 1e-13, 0.5)
        check_range((self, "repeats"), self.repeats, 1, 1000, whole=True)
        check_range((self, "seed"), self.seed, 0, whole=True)

    def prepare(self, variables: Variables) -> list[Features]:
        coordinates = coordinate_rows(variables)
        _, d, n = coordinates.shape
        copula = rank_rows(coordinates).midranks().reshape(coordinates.shape) / n
        # The shortest directions magnify rounding, so the rows are worked on in a fixed order.
        # In it, all scalars without ties are the same, and share one basis.
        ranks = rank_points(coordinates)
        rising = np.take_along_axis(copula, ranks.order[:, None], axis=2)
        patterns = [points.tobytes() for points in rising]
        distinct = dict(zip(patterns, rising, strict=True))
        rng = np.random.default_rng(self.seed)

        def draw() -> Features:
            weights = self.s / (d + 1) * rng.normal(size=(d + 1, self.k))
            found = parallel_map(
                lambda points: self._basis(points, weights), list(distinct.values())
            )
            bases = dict(zip(distinct, found, strict=True))
            return Features.of(
                [bases[key].take(rows, 1) for key, rows in zip(patterns, ranks.places, strict=True)]
            )

        return [draw() for _ in range(self.repeats)]

    def _basis(self, points: FloatArray, weights: FloatArray) -> FloatArray:
        features = np.sin(weights[:-1].T @ points + weights[-1][:, None])
        features -= features.mean(axis=1, keepdims=True)
        basis = orthonormal_rows(features[None], self.cutoff)[0]
        # Rounding gives equal points unequal values, and the rows' order would tell who gets which.
        starts = np.flatnonzero(np.append(True, (points[:, 1:] != points[:, :-1]).any(axis=0)))
        sizes = np.diff(starts, append=points.shape[1])
        basis = (np.add.reduceat(basis, starts, axis=1) / sizes).repeat(sizes, axis=1)
        return basis - basis.mean(axis=1, keepdims=True)

    def permute(
        self, variable: Variables, prepared: list[Features], permutations: IntArray
    ) -> list[Features]:
        return [draw.permuted(permutations) for draw in prepared]

    def score(self, xs: list[Features], ys: list[Features], pairs: Pairs) -> FloatArray:
        draws = [cross_features(x, y, pairs, top_correlation) for x, y in zip(xs, ys, strict=True)]
        return np.median(draws, axis=0)

    def seconds_per_pair(self, n: int, kinds: frozenset[Kind]) -> float:
        return self.repeats * (3e-5 + 5e-8 * n if Kind.VECTOR in kinds else 3e-6 + 6e-9 * n)
