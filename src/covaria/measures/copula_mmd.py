"""Copula maximum mean discrepancy (Poczos, Ghahramani and Schneider, 2012)."""

from dataclasses import dataclass
from math import erf, expm1, pi, sqrt

import numpy as np

from covaria.basics import FloatArray, IntArray, lazy
from covaria.checks import check_range
from covaria.data.variables import Kind, Variables
from covaria.measures.protocol import Measure, Pairs
from covaria.measures.shared.features import Features, cross_features, sum_of_squares
from covaria.measures.shared.gaussian import EXACT, gaussian_factor
from covaria.measures.shared.quadratic import Grams
from covaria.measures.shared.ranks import Ranks


@dataclass(frozen=True)
class Embedding:
    """Ranks as features of the kernel."""

    features: FloatArray
    """(k, r, n)"""
    to_uniform: FloatArray
    """(k, n): each row's mean kernel with the uniform law."""

    @lazy
    def own(self) -> FloatArray:
        return np.einsum("kri,kri->ki", self.features, self.features)

    @lazy
    def grams(self) -> Grams:
        centred = self.features - self.features.mean(axis=2, keepdims=True)
        return Grams(Features.stacked(centred), len(centred), centred.shape[2], diagonal=0.0)


@dataclass(frozen=True, kw_only=True)
class CopulaMMD(Measure[Embedding]):
    """The squared MMD between the pairs of ranks and the uniform law on the unit square.

    It is near 0 under independence, and can be negative. A tied row's kernel is averaged over the
    ranks that its run of ties spans.

    Parameters
    ----------
    bandwidth : float
        The Gaussian kernel's sigma. The default is the median distance within the unit square.
    """

    bandwidth: float = 0.512

    name = "cmmd"
    title = "copula MMD"
    uses_ranks = True
    least_rows = 4

    def __post_init__(self) -> None:
        check_range((self, "bandwidth"), self.bandwidth, 0.02, 10)

    def prepare(self, variables: Variables) -> Embedding:
        from scipy import special

        ranks, n, width = Ranks.of(variables), variables.n, sqrt(2) * self.bandwidth
        grid = np.arange(1, n + 1) / n
        factor, _ = gaussian_factor(grid[None] / self.bandwidth, np.ones(n), EXACT, n)
        to_uniform = special.erf(grid / width) + special.erf((1 - grid) / width)
        by_rank = np.vstack([factor, to_uniform * (width * sqrt(pi) / 2)])
        by_row = np.empty((len(variables), *by_rank.shape))
        for index, out in enumerate(by_row):
            averaged = by_rank
            if ranks.tied_pairs[index]:
                starts = np.flatnonzero(ranks.below[index] == np.arange(n))
                sizes = np.diff(starts, append=n)
                averaged = (np.add.reduceat(by_rank, starts, axis=1) / sizes).repeat(sizes, axis=1)
            averaged.take(ranks.places[index], axis=1, out=out, mode="clip")
        return Embedding(np.ascontiguousarray(by_row[:, :-1]), by_row[:, -1].copy())

    def permute(
        self, variable: Variables, prepared: Embedding, permutations: IntArray
    ) -> Embedding:
        ((_, features),) = Features.stacked(prepared.features).permuted(permutations).groups
        return Embedding(
            features, Variables(Kind.NUMBER, prepared.to_uniform).permuted(permutations).values
        )

    def score(self, xs: Embedding, ys: Embedding, pairs: Pairs) -> FloatArray:
        n, width = xs.features.shape[2], sqrt(2) * self.bandwidth
        x, y = Features.stacked(xs.features), Features.stacked(ys.features)
        within = cross_features(x, y, pairs, sum_of_squares) - pairs.inner_products(xs.own, ys.own)
        across = pairs.inner_products(xs.to_uniform, ys.to_uniform)
        uniform = width * sqrt(pi) * erf(1 / width) + width**2 * expm1(-1 / width**2)
        return within / (n * (n - 1)) - 2 * across / n + uniform**2

    def log_pvalues(
        self, xs: Embedding, ys: Embedding, pairs: Pairs, scores: FloatArray
    ) -> FloatArray:
        """Those of the score's U-centred part, which is all of it that varies as n grows."""
        return xs.grams.log_pvalues(ys.grams, pairs, xs.grams.products(ys.grams, pairs))

    def seconds_per_pair(self, n: int, kinds: frozenset[Kind]) -> float:
        return 2e-7 + 4e-10 * n * (7 + 2 / self.bandwidth) ** 2 / 3
