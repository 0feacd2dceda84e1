"""Chatterjee's xi (2021)."""

from dataclasses import dataclass

import numpy as np

from covaria.basics import FloatArray, RowArray
from covaria.data.variables import Kind, Variables
from covaria.inference.moments import Invariants
from covaria.inference.tail import quadratic_log_pvalues
from covaria.kernels.cpu.xi import mean_rank_gaps
from covaria.measures.distance.scalars import Scalars
from covaria.measures.protocol import Pairs
from covaria.measures.shared.ranks import RankMeasure, Ranks


@dataclass(frozen=True)
class Xi(RankMeasure):
    """How nearly y is a function of x: near 0 under independence and near 1 for a function.

    Tied values of x are averaged over all their orders, so the order of the rows never matters.
    """

    name = "xi"
    title = "Chatterjee's xi"
    symmetric = False

    def score(self, xs: Ranks, ys: Ranks, pairs: Pairs) -> FloatArray:
        n, below = ys.order.shape[1], ys.below.astype(np.float64)
        spread = 2 * (below * (n - below)).sum(axis=1)
        return 1 - n * _gaps(xs, ys, pairs)[0] / spread[pairs.right]

    def log_pvalues(self, xs: Ranks, ys: Ranks, pairs: Pairs, scores: FloatArray) -> FloatArray:
        """Closed into a ring, the sum of gaps is a quadratic form with known moments.

        Chatterjee's normal law would be too light for a rare y, and powerless for a tied x.
        """
        n = ys.order.shape[1]
        if n < 4:
            return super().log_pvalues(xs, ys, pairs, scores)
        ranks = ys.at_most.astype(np.float64)
        mean_ring = 2 * (ranks * (2 * np.arange(n) - n + 1)).sum(axis=1) / (n - 1)
        kernels = Scalars(Variables(Kind.NUMBER, ranks), diagonal=0.0)
        shortfall = mean_ring[pairs.right] - _gaps(xs, ys, pairs).sum(axis=0)
        shortfall -= _half_steps(xs, ys, pairs)
        statistic = shortfall / np.exp2(kernels.power)[pairs.right]
        rings = Invariants(*np.transpose([_ring_invariants(below) for below in xs.below]))
        return quadratic_log_pvalues(
            statistic, rings.at(pairs.left), kernels.invariants.at(pairs.right), n
        )

    def seconds_per_pair(self, n: int, kinds: frozenset[Kind]) -> float:
        return 1e-8 * n


def _half_steps(xs: Ranks, ys: Ranks, pairs: Pairs) -> FloatArray:
    """A continuity correction: where y has few values, the ring's sum moves in large steps.

    A step is twice the least gap between y's ranks. Ties in x average the steps away.
    """
    n = ys.n
    ends = np.diff(ys.at_most.astype(np.float64), axis=1)
    least_gap = np.where(ends > 0, ends, np.inf).min(axis=1)
    untied = (xs.at_most - xs.below == 1).sum(axis=1) / n
    return untied[pairs.left] * least_gap[pairs.right]


def _gaps(xs: Ranks, ys: Ranks, pairs: Pairs) -> FloatArray:
    left, right = pairs.indices()
    gaps = np.empty((2, len(left)))
    mean_rank_gaps(xs.by_row(xs.below), ys.order, ys.at_most.astype(np.float64), left, right, gaps)
    return gaps.reshape(2, *pairs.shape)


def _ring_invariants(below: RowArray) -> list[float]:
    """Sum the U-centred matrix of the chances that two rows are neighbours on the ring of x.

    The chance is 2 / m within a run of m ties, and 1 / (m m') between adjacent runs.
    """
    n = len(below)
    m = np.diff(np.flatnonzero(below == np.arange(n)), append=n).astype(np.float64)
    within, pairs = 2 / m, m * np.roll(m, 1)
    own, between = within * (m - 1), 1 / pairs
    beside = own + np.roll(own, 1)
    if len(m) == 2:  # the two runs meet twice
        pairs, between, beside = pairs[:1], 2 * between[:1], beside[:1]
    squares, cubes = (
        (m * (m - 1) * within**power).sum() + 2 * (pairs * between**power).sum() for power in (2, 3)
    )
    triangles = (own**3 - (m - 1) * within**3).sum() + 3 * (pairs * between**2 * beside).sum()
    triangles += 6 / m.prod() if len(m) == 3 else 0
    mean = 2 / (n - 1)
    cubes += mean * (4 * n * mean - 3 * squares)
    triangles += mean * (3 * squares - 12 - 4 * mean) - 8
    return [0, 0, 0, max(squares - 2 * n * mean, 0), cubes, 0, 0, triangles]
