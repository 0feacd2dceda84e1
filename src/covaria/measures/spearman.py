"""Spearman's rank correlation."""

from dataclasses import dataclass

import numpy as np

from covaria.basics import FloatArray
from covaria.data.variables import Kind, Variables
from covaria.inference.tail import quadratic_log_pvalues
from covaria.measures.pearson import Pearson
from covaria.measures.protocol import Pairs
from covaria.measures.shared.quadratic import line_invariants
from covaria.measures.shared.ranks import Ranks


@dataclass(frozen=True)
class Spearman(Pearson):
    """Pearson's correlation of the ranks, from -1 to 1. Tied values share their mean rank."""

    name = "spearman"
    title = "Spearman's rank correlation"
    cost = "n log n"
    uses_ranks = True

    def prepare(self, variables: Variables) -> FloatArray:
        return super().prepare(Variables(Kind.NUMBER, Ranks.of(variables).midranks()))

    def log_pvalues(
        self, xs: FloatArray, ys: FloatArray, pairs: Pairs, scores: FloatArray
    ) -> FloatArray:
        """For ranks the t-test's far tail is too light, so the permutation moments always count."""
        a, b = line_invariants(xs).at(pairs.left), line_invariants(ys).at(pairs.right)
        by_moments = quadratic_log_pvalues(scores**2, a, b, xs.shape[1])
        return np.maximum(super().log_pvalues(xs, ys, pairs, scores), by_moments)
