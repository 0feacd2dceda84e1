"""Kendall's tau and Hoeffding's D, which both count the points below and left of each point."""

from dataclasses import dataclass

import numpy as np

from covaria.basics import FloatArray
from covaria.data.variables import Kind
from covaria.kernels.cpu.concordance import concordance_sums, plant_counter
from covaria.measures.protocol import Pairs
from covaria.measures.ranks import RankMeasure, Ranks


def _sums(xs: Ranks, ys: Ranks, pairs: Pairs, hoeffding: bool) -> FloatArray:
    left, right = pairs.indices()
    sums = np.empty((4, len(left)))
    concordance_sums(
        (xs.order, xs.below, xs.at_most),
        (ys.places, ys.below, ys.at_most),
        *(ys.tied_pairs, left, right, hoeffding),
        *(plant_counter(xs.n), np.empty((4, xs.n), np.uint32), sums),
    )
    return sums.reshape(4, *pairs.shape)


def _untied_pairs(ranks: Ranks) -> FloatArray:
    return (ranks.n * (ranks.n - 1) // 2 - ranks.tied_pairs).astype(np.float64)


@dataclass(frozen=True)
class Kendall(RankMeasure):
    """Tau-b, from -1 to 1: concordant less discordant pairs of rows, corrected for ties."""

    name = "kendall"
    title = "Kendall's tau-b"
    signed = True

    def score(self, xs: Ranks, ys: Ranks, pairs: Pairs) -> FloatArray:
        balance = _sums(xs, ys, pairs, hoeffding=False)[0]
        norms = np.sqrt(_untied_pairs(xs)[pairs.left] * _untied_pairs(ys)[pairs.right])
        return np.clip(balance / norms, -1.0, 1.0)

    def seconds_per_pair(self, n: int, kinds: frozenset[Kind]) -> float:
        return 5e-8 + 6e-9 * n


@dataclass(frozen=True)
class Hoeffding(RankMeasure):
    """Hoeffding's D (1948), times 30: how far the joint distribution is from its margins' product.

    Without ties it runs from -0.5 to 1, and averages 0 under independence. Ties lower it.
    """

    name = "hoeffding"
    title = "Hoeffding's D"
    least_rows = 5

    def score(self, xs: Ranks, ys: Ranks, pairs: Pairs) -> FloatArray:
        n = float(xs.n)
        _, d1, d2, d3 = _sums(xs, ys, pairs, hoeffding=True)
        total = (n - 2) * (n - 3) * d1 + d2 - 2 * (n - 2) * d3
        return 30 * total / (n * (n - 1) * (n - 2) * (n - 3) * (n - 4))

    def seconds_per_pair(self, n: int, kinds: frozenset[Kind]) -> float:
        return 5e-8 + 1e-8 * n
