"""Q-values: the least false-discovery rate at which each test is a discovery."""

from typing import Literal

import numpy as np

from covaria.basics import BoolArray, FloatArray

Procedure = Literal["bh", "by"]


def qvalues(
    log_pvalues: FloatArray,
    tests: int,
    procedure: Procedure,
    known: tuple[FloatArray, FloatArray] | None = None,
) -> FloatArray:
    """Benjamini-Hochberg or Benjamini-Yekutieli, for some of `tests` tests; NaN stays NaN.

    The tests that are not given count as having p = 1, which can only raise a q-value. `known`
    holds rising log p-values, and for each a number of tests that are known to be at or below it.
    """
    order = np.argsort(log_pvalues)[: np.count_nonzero(~np.isnan(log_pvalues))]
    penalty = float(tests)
    if procedure == "by":
        from scipy.special import digamma

        penalty *= digamma(tests + 1) + np.euler_gamma  # 1 + 1/2 + ... + 1/tests
    bounds = np.exp(log_pvalues[order]) * penalty / np.arange(1, len(order) + 1)
    if known is not None:
        with np.errstate(divide="ignore"):
            rates = np.exp(known[0] - np.log(known[1])) * penalty
        least = np.minimum.accumulate(np.append(rates, 1.0)[::-1])[::-1]
        bounds = np.minimum(bounds, least[np.searchsorted(known[0], log_pvalues[order])])
    result = np.full(len(log_pvalues), np.nan)
    result[order] = np.minimum(np.minimum.accumulate(bounds[::-1])[::-1], 1.0)
    return result


def discoveries(
    log_pvalues: FloatArray, tests: int, procedure: Procedure, level: float
) -> BoolArray:
    """Mark the q-values that are at most `level`. Larger p-values need no sorting for that."""
    found = log_pvalues <= np.log(level) + 1e-9
    found[found] = qvalues(log_pvalues[found], tests, procedure) <= level
    return found
