"""Kendall's tau and Hoeffding's D, which both count the points below and left of each point."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from covaria.basics import FloatArray
from covaria.data.scaling import unit_rows
from covaria.data.variables import Kind, Variables
from covaria.inference.moments import LEAST_ROWS, Invariants
from covaria.inference.tail import quadratic_log_pvalues
from covaria.kernels.cpu.concordance import allocate_counter, concordance_sums
from covaria.measures.distance.scalars import Scalars
from covaria.measures.protocol import Pairs
from covaria.measures.shared.quadratic import line_invariants
from covaria.measures.shared.ranks import RankMeasure, Ranks

_FEW_TIES = 0.02
"""As a share of all pairs of rows."""
_LIMIT_ROWS = 10_000


def _sums(xs: Ranks, ys: Ranks, pairs: Pairs, hoeffding: bool) -> FloatArray:
    left, right = pairs.indices()
    sums = np.empty((4, len(left)))
    concordance_sums(
        (xs.order, xs.below, xs.at_most),
        (ys.places, ys.below, ys.at_most),
        *(ys.tied_pairs, left, right, hoeffding),
        *(allocate_counter(xs.n), np.empty((4, xs.n), np.uint32), sums),
    )
    return sums.reshape(4, *pairs.shape)


def _untied_pairs(ranks: Ranks) -> FloatArray:
    return (ranks.n * (ranks.n - 1) // 2 - ranks.tied_pairs).astype(np.float64)


def _null_variance(xs: Ranks, ys: Ranks, pairs: Pairs) -> FloatArray:
    """That of concordant less discordant pairs, over all permutations (Daniels, 1944)."""

    def sums(ranks: Ranks) -> tuple[FloatArray, FloatArray]:
        balance = (ranks.below + ranks.at_most).astype(np.float64) - ranks.n
        untied = 2 * _untied_pairs(ranks)
        return untied, np.einsum("ki,ki->k", balance, balance) - untied

    n, (x_pairs, x_triples), (y_pairs, y_triples) = float(xs.n), sums(xs), sums(ys)
    of_triples = x_triples[pairs.left] * y_triples[pairs.right] / (n - 2)
    return (x_pairs[pairs.left] * y_pairs[pairs.right] / 2 + of_triples) / (n * (n - 1))


def _midrank_invariants(ranks: Ranks) -> Invariants:
    return line_invariants(unit_rows((ranks.below + ranks.at_most).astype(np.float64)))


@cache
def _limit_invariants() -> Invariants:
    """Hoeffding's D has the limit law of the distance covariance of ranks."""
    return Scalars(Variables(Kind.NUMBER, np.arange(float(_LIMIT_ROWS))[None]), 0.0).invariants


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

    def log_pvalues(self, xs: Ranks, ys: Ranks, pairs: Pairs, scores: FloatArray) -> FloatArray:
        """The normal tail, or Spearman's where rare values make that the heavier."""
        from scipy.special import log_ndtr

        if xs.n < LEAST_ROWS:
            return super().log_pvalues(xs, ys, pairs, scores)
        norms = _untied_pairs(xs)[pairs.left] * _untied_pairs(ys)[pairs.right]
        squares = scores**2 * norms / _null_variance(xs, ys, pairs)
        a, b = _midrank_invariants(xs).at(pairs.left), _midrank_invariants(ys).at(pairs.right)
        of_ranks = quadratic_log_pvalues(squares / (xs.n - 1), a, b, xs.n)
        return np.maximum(of_ranks, np.minimum(np.log(2) + log_ndtr(-np.sqrt(squares)), 0.0))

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

    def log_pvalues(self, xs: Ranks, ys: Ranks, pairs: Pairs, scores: FloatArray) -> FloatArray:
        """The limit law, scaled to D's exact variance. Many ties change both, so give NaN."""
        n, limit = xs.n, _limit_invariants().at(np.zeros(pairs.shape, np.int64))
        variance = 2 * (n * n + 5 * n - 32) / (9 * n * (n - 1) * (n - 3) * (n - 4))
        deviation = limit.squares * np.sqrt(2 / (_LIMIT_ROWS * (_LIMIT_ROWS - 3)))
        products = scores / np.sqrt(variance) * deviation
        log_p = quadratic_log_pvalues(products, limit, limit, _LIMIT_ROWS)
        few_x, few_y = (ranks.tied_pairs <= _FEW_TIES * n * (n - 1) / 2 for ranks in (xs, ys))
        return np.where(few_x[pairs.left] & few_y[pairs.right], log_p, np.nan)

    def seconds_per_pair(self, n: int, kinds: frozenset[Kind]) -> float:
        return 5e-8 + 1e-8 * n
