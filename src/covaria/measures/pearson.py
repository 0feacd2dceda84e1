"""Pearson's correlation."""

from dataclasses import dataclass

import numpy as np

from covaria.basics import FloatArray
from covaria.data.scaling import unit_rows
from covaria.data.variables import Kind, Variables
from covaria.inference.moments import LEAST_ROWS
from covaria.inference.tail import quadratic_log_pvalues
from covaria.measures.protocol import Measure, Pairs
from covaria.measures.shared.quadratic import line_invariants

_SAFE_SKEWNESS, _SAFE_KURTOSIS = 0.08, 0.04
"""These bound the moments of r under permutation, which the t-test takes to be 0."""


@dataclass(frozen=True)
class Pearson(Measure[FloatArray]):
    """Linear correlation, from -1 to 1. Screening by it is SIS (Fan and Lv, 2008)."""

    name = "pearson"
    title = "Pearson correlation"
    cost = "n"
    signed = True
    noticeable = 3.0

    def prepare(self, variables: Variables) -> FloatArray:
        return unit_rows(variables.values)

    def score(self, xs: FloatArray, ys: FloatArray, pairs: Pairs) -> FloatArray:
        return np.clip(pairs.inner_products(xs, ys), -1.0, 1.0)

    def log_pvalues(
        self, xs: FloatArray, ys: FloatArray, pairs: Pairs, scores: FloatArray
    ) -> FloatArray:
        """Student's t-test, unless both variables are so far from normal that it would be unsafe.

        Then r^2, a quadratic form, also gets the p-value of its permutation moments, and the
        larger one counts.
        """
        n = xs.shape[1]
        if n < LEAST_ROWS:
            return super().log_pvalues(xs, ys, pairs, scores)
        a, b = line_invariants(xs).at(pairs.left), line_invariants(ys).at(pairs.right)
        log_p = _log_t_test(scores, n)
        skewness = np.sqrt(n * a.cubes * b.cubes)
        kurtosis = (n * a.diagonal_squares - 3) * (n * b.diagonal_squares - 3) / n
        unsafe = (skewness > _SAFE_SKEWNESS) | (kurtosis > _SAFE_KURTOSIS)
        if not unsafe.any():
            return log_p
        by_moments = quadratic_log_pvalues(scores**2, a, b, n)
        return np.where(unsafe, np.maximum(log_p, by_moments), log_p)

    def seconds_per_pair(self, n: int, kinds: frozenset[Kind]) -> float:
        return 5e-9 + 1e-10 * n


def _log_t_test(r: FloatArray, n: int) -> FloatArray:
    from scipy.special import betainc, betaln

    half, left = n / 2 - 1, np.maximum((1 - r) * (1 + r), np.finfo(float).eps)
    p = betainc(half, 0.5, left)
    log_p, far = np.log(np.maximum(p, 1e-300)), p < 1e-290
    log_p[far] = half * np.log(left[far]) - np.log(half * np.abs(r[far])) - betaln(half, 0.5)
    return log_p
