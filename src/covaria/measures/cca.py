"""Canonical correlation (Hotelling, 1936)."""

from dataclasses import dataclass

from covaria.basics import FloatArray
from covaria.data.scaling import unit_rows
from covaria.data.variables import Kind, Variables
from covaria.measures.protocol import Pairs
from covaria.measures.shared.features import Features, orthonormal_rows, top_correlation
from covaria.measures.shared.quadratic import CanonicalMeasure, Grams
from covaria.measures.shared.ranks import coordinate_rows

_COLLINEAR = 1e-7
"""A direction this much shorter than the longest is only rounding."""


@dataclass(frozen=True)
class CCA(CanonicalMeasure):
    """The largest correlation between linear combinations of x and of y, from 0 to 1."""

    name = "cca"
    title = "canonical correlation"
    cost = "n"

    def features(self, variables: Variables) -> Features:
        rows = unit_rows(coordinate_rows(variables))
        return Features.stacked(rows if rows.shape[1] == 1 else orthonormal_rows(rows, _COLLINEAR))

    def finish(self, products: FloatArray) -> FloatArray:
        return top_correlation(products)

    def log_pvalues(self, xs: Grams, ys: Grams, pairs: Pairs, scores: FloatArray) -> FloatArray:
        """Against a scalar there is one correlation, and its square is a quadratic form."""
        if all(side.features.groups[0][1].shape[1] > 1 for side in (xs, ys)):
            return super().log_pvalues(xs, ys, pairs, scores)
        return xs.log_pvalues(ys, pairs, scores**2)

    def seconds_per_pair(self, n: int, kinds: frozenset[Kind]) -> float:
        return 5e-6 + 2e-8 * n if Kind.VECTOR in kinds else 2e-8 + 1e-10 * n
