"""The inputs of a regression, with equal rows gathered into sites.

Every estimator works on sites, so duplicates cost nothing and their order cannot matter.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.basics import FloatArray, IntArray, lazy


@dataclass(frozen=True)
class Outputs:
    """Several outputs, summarised at each site. Both arrays are (sites, outputs)."""

    means: FloatArray
    variances: FloatArray
    """With the site's count as divisor."""


class Design:
    """(n, d) points on a common scale. Distances within `slack` of each other count as tied."""

    def __init__(self, points: FloatArray, slack: float = 0.0) -> None:
        self.n, self.dimension = points.shape
        self.slack = slack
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

    @lazy
    def tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.sites, leafsize=24)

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
