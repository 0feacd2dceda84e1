"""Sums of products of features, turned into normal deviates and combined into one p-value."""

import math

import numpy as np

from covaria.basics import FloatArray, IntArray
from covaria.kernels.centring import Number
from covaria.kernels.cpu.compiler import also_in_kernels, kernel

_LARGEST_PVALUE = 0.9
"""One p-value near 1 would cancel the evidence of all the others."""
_LEAST_CAUCHY = 1 / math.tan(math.pi * _LARGEST_PVALUE)
_FAR = 25.0
_OVERLAP = 1.5
"""Many tests that overlap make the Cauchy combination liberal near 0.05. This shift undoes that."""
FAR = -300.0
"""Below this log p-value, evidence is 1 / (pi p) and is added up by its logarithm."""


@also_in_kernels
def evidence_of(p: Number) -> Number:
    """Return the Cauchy quantile of a p-value, shifted so that it is never negative."""
    return np.maximum(1 / np.tan(np.pi * np.minimum(p, _LARGEST_PVALUE)) - _LEAST_CAUCHY, 1e-300)


@kernel
def merge(
    log_pvalues: FloatArray, share: float, log_evidence: FloatArray, weights: FloatArray
) -> None:
    """Combine, in place, p-values of weight `share` with the summed evidence of other tests."""
    for at in range(len(log_pvalues)):
        log_p, others, total = log_pvalues[at], log_evidence[at], share + weights[at]
        if weights[at] == 0 or log_p != log_p:
            continue
        if log_p > FAR and others < -FAR:
            cauchy = share * evidence_of(math.exp(log_p)) + math.exp(others) + total * _LEAST_CAUCHY
            cauchy -= _OVERLAP * weights[at]
            log_pvalues[at] = math.log(math.atan2(total, cauchy) / math.pi)
        else:
            log_pvalues[at] = math.log(total) - np.logaddexp(
                math.log(share) - log_p, others + math.log(math.pi)
            )


@kernel
def skewed_deviates(
    sums: FloatArray, squares: FloatArray, cubes: FloatArray, least: FloatArray, out: FloatArray
) -> None:
    """From flat sums of the products and of their powers, and a least variance for each.

    Dividing by the root of the squares is safe, but weak for rare values: k coincidences never get
    beyond sqrt(k). So where the products are skewed towards their sum, the part of the squares
    that is due to the sum comes out, and the tail is that of a Poisson count (Bennett, 1962).
    """
    for at in range(len(sums)):
        total, variance = abs(sums[at]), max(squares[at], least[at])
        out[at] = total / math.sqrt(variance) if variance > 0 else 0.0
        if sums[at] * cubes[at] > 0 and least[at] > 0:
            jump = abs(cubes[at]) / squares[at]
            variance = max(squares[at] - jump * total, least[at])
            excess = max(total - jump / 2, 0.0) * jump / variance
            if excess > 1e-4:
                entropy = (1 + excess) * math.log1p(excess) - excess
                out[at] = max(out[at], math.sqrt(2 * variance * entropy) / jump)


@kernel
def combine(
    deviates: FloatArray,
    weights: FloatArray,
    x_squares: FloatArray,
    y_squares: FloatArray,
    out: FloatArray,
) -> None:
    """Log p-values by Liu and Xie's (2020) Cauchy combination, of (x, its feature, y, its feature).

    A feature whose sum of squares is 0 takes no part. With none left, the result is NaN.
    """
    for x in range(deviates.shape[0]):
        for y in range(deviates.shape[2]):
            total = cauchy = 0.0
            log_far = -np.inf
            for a in range(deviates.shape[1]):
                for b in range(deviates.shape[3]):
                    weight, z = weights[a, b], abs(deviates[x, a, y, b])
                    if weight == 0 or x_squares[x, a] == 0 or y_squares[y, b] == 0:
                        continue
                    total += weight
                    if z < _FAR:
                        p = min(math.erfc(z / math.sqrt(2)), _LARGEST_PVALUE)
                        cauchy += weight / math.tan(math.pi * p)
                    else:  # the logarithm of weight / p, by Mills' ratio
                        term = math.log(weight * z * math.sqrt(math.pi / 2)) + z * z / 2
                        log_far = np.logaddexp(log_far, term)
            if total == 0:
                out[x, y] = np.nan
            elif log_far > -np.inf:
                near = math.log(max(math.pi * cauchy, 1.0))
                out[x, y] = math.log(total) - np.logaddexp(log_far, near)
            else:
                out[x, y] = math.log(math.atan2(total, cauchy) / math.pi)


@kernel
def square_by_subject(xs: FloatArray, ys: FloatArray, bounds: IntArray, out: FloatArray) -> None:
    """Add to `out[y, x]` the square of each subject's sum of products.

    `xs` is (rows, features), and each subject's rows lie between two bounds.
    """
    sums = np.empty(xs.shape[1])
    for y in range(len(ys)):
        for subject in range(len(bounds) - 1):
            for x in range(len(sums)):
                sums[x] = 0.0
            for row in range(bounds[subject], bounds[subject + 1]):
                factor = ys[y, row]
                for x in range(len(sums)):
                    sums[x] += factor * xs[row, x]
            for x in range(len(sums)):
                out[y, x] += sums[x] ** 2
