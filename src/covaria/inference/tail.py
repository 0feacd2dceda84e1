"""Analytic p-values of T = sum A_ij B_ij, by the laws of `kernels.cpu.tail`."""

import numpy as np

from covaria.basics import FloatArray
from covaria.inference.moments import Invariants, permutation_moments
from covaria.kernels.cpu.tail import log_tails


def quadratic_log_pvalues(
    statistic: FloatArray, a: Invariants, b: Invariants, n: float | FloatArray
) -> FloatArray:
    """Natural logs of the p-values of T; NaN below 6 rows. The rest broadcast against T."""
    rows, log_p = np.full(statistic.shape, n, np.float64), np.empty(statistic.shape)
    moments = np.array(permutation_moments(a, b, rows)).reshape(4, -1)
    log_tails(statistic.flatten(), moments, rows.ravel(), log_p.ravel())
    return log_p
