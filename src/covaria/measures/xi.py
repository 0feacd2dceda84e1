"""Chatterjee's xi (2021)."""

from dataclasses import dataclass

import numpy as np

from covaria.basics import FloatArray, IntArray
from covaria.data.variables import Variables
from covaria.kernels.cpu.xi import mean_rank_gaps
from covaria.measures.protocol import Measure, Pairs
from covaria.measures.ranks import Ranks


@dataclass(frozen=True)
class Xi(Measure[Ranks]):
    """How nearly y is a function of x: near 0 under independence and near 1 for a function.

    Tied values of x are averaged over all their orders, so the order of the rows never matters.
    """

    name = "xi"
    title = "Chatterjee's xi"
    symmetric = False

    def prepare(self, variables: Variables) -> Ranks:
        return Ranks.of(variables)

    def permute(self, variable: Variables, prepared: Ranks, moves: IntArray) -> Ranks:
        return prepared.moved(moves)

    def score(self, xs: Ranks, ys: Ranks, pairs: Pairs) -> FloatArray:
        n = ys.order.shape[1]
        gaps = np.empty(pairs.shape)
        y_ranks = ys.at_most.astype(np.float64)
        mean_rank_gaps(xs.by_row(xs.below), ys.order, y_ranks, *pairs.indices(), gaps.ravel())
        below = ys.below.astype(np.float64)
        return 1 - n * gaps / (2 * (below * (n - below)).sum(axis=1))[pairs.right]
