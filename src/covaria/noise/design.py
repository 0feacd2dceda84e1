"""The inputs of a regression, with equal rows gathered into sites.

Every estimator works on sites, so duplicates cost nothing and their order cannot matter.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from covaria.basics import FloatArray, IntArray, lazy

LEVEL_DISTANCE = 2.0
"""Between two levels of a category: as far as the two values of a balanced standardised column."""


@dataclass(frozen=True)
class Outputs:
    """Several outputs, summarised at each site. Both arrays are (sites, outputs)."""

    means: FloatArray
    variances: FloatArray
    """With the site's count as divisor."""


class Design:
    """(n, d) points on a common scale. Distances within `slack` of each other count as tied.

    The first columns may be codes, in multiples of `LEVEL_DISTANCE`, of categories with so many
    `levels`. Distances and the dimension are then those of a column of indicators for each level.
    """

    def __init__(self, points: FloatArray, slack: float = 0.0, levels: tuple[int, ...] = ()):
        self.n, self.slack, self.levels = len(points), slack, levels
        self.coded = len(levels)
        self.dimension = points.shape[1] - self.coded + sum(levels)
        self._trees: dict[tuple[int, ...], Any] = {}
        self.order = np.argsort(points[:, 0])
        if self.dimension > 1 and not np.diff(points[self.order, 0]).all():
            self.order = np.lexsort(points.T[::-1])
        ordered = points[self.order]
        self.starts = np.flatnonzero(np.r_[True, (ordered[1:] != ordered[:-1]).any(axis=1)])
        self.sites = np.ascontiguousarray(ordered[self.starts])
        """The distinct points, in lexical order."""
        self.counts = np.diff(self.starts, append=self.n).astype(np.float64)

    @lazy
    def site_of_place(self) -> IntArray:
        """The site of each row, with the rows in sorted order."""
        return np.repeat(np.arange(len(self.sites)), self.counts.astype(np.int64))

    @lazy
    def site_of_row(self) -> IntArray:
        sites = np.empty(self.n, np.int64)
        sites[self.order] = self.site_of_place
        return sites

    @property
    def tree(self) -> Any:
        """It takes codes for numbers, so its distances are right below `LEVEL_DISTANCE` only."""
        return self._tree_without(())

    def nearest(self, points: FloatArray, count: int) -> tuple[FloatArray, IntArray]:
        """The distances to the nearest sites of each point, and those sites, both (points, count).

        Counting some categories as different, whatever their codes, overstates a distance unless
        they are just those that do differ. So the true neighbours are the best of all such lists.
        """
        distances, sites = (one.reshape(-1, count) for one in self.tree.query(points, count))
        for differing in range(1, self.coded + 1):
            least = LEVEL_DISTANCE * np.sqrt(differing)
            for left_out in combinations(range(self.coded), differing):
                if len(rows := np.flatnonzero(distances[:, -1] > least)):
                    tree = self._tree_without(left_out)
                    rest, more = tree.query(_without(points[rows], left_out), count)
                    distances[rows], sites[rows] = _nearer_half(
                        np.column_stack([distances[rows], np.hypot(rest, least)]),
                        np.column_stack([sites[rows], more]),
                    )
        return distances, sites

    def squared_distances(self, some: IntArray, others: IntArray) -> FloatArray:
        """Between two lists of sites."""
        from scipy.spatial.distance import cdist

        left, right = self.sites.take(some, axis=0), self.sites.take(others, axis=0)
        squares = cdist(left[:, self.coded :], right[:, self.coded :], "sqeuclidean")
        for column in range(self.coded):
            squares += LEVEL_DISTANCE**2 * (left[:, column, None] != right[:, column])
        return squares

    def of_rows(self, rows: IntArray) -> "Design":
        return Design(self.sites[self.site_of_row[rows]], self.slack, self.levels)

    def _tree_without(self, categories: tuple[int, ...]) -> Any:
        from scipy.spatial import KDTree

        if categories not in self._trees:
            self._trees[categories] = KDTree(_without(self.sites, categories), leafsize=24)
        return self._trees[categories]

    def gather(self, y: FloatArray) -> Outputs:
        """Summarise (n, outputs) values by site."""
        ordered = y.take(self.order, axis=0)
        if len(self.sites) == self.n:
            return Outputs(ordered, np.zeros(ordered.shape))
        means = np.add.reduceat(ordered, self.starts) / self.counts[:, None]
        ordered -= means[self.site_of_place]
        return Outputs(means, np.add.reduceat(ordered**2, self.starts) / self.counts[:, None])

    def pure_error(self, outputs: Outputs) -> FloatArray:
        """The sum of squares within sites."""
        return self.counts @ outputs.variances

    def replicate_variances(self, outputs: Outputs) -> FloatArray:
        """Half the mean squared difference of two rows at one site; 0 at a site with one row."""
        return outputs.variances * (self.counts / np.maximum(self.counts - 1, 1))[:, None]


def _without(points: FloatArray, columns: tuple[int, ...]) -> FloatArray:
    """With zeros in these columns, since a tree needs at least one."""
    return points * np.isin(range(points.shape[1]), columns, invert=True) if columns else points


def _nearer_half(distances: FloatArray, sites: IntArray) -> tuple[FloatArray, IntArray]:
    """In each row, the nearest sites in order. A site that is listed twice counts at its nearer."""
    rows = np.arange(len(sites))[:, None]
    by_site = np.lexsort([distances, sites])
    distances, sites = distances[rows, by_site], sites[rows, by_site]
    distances[:, 1:][sites[:, 1:] == sites[:, :-1]] = np.inf
    best = distances.argsort()[:, : sites.shape[1] // 2]
    return distances[rows, best], sites[rows, best]
