"""A penalised additive fit for each of many columns, from their products with the terms alone."""

import numpy as np

from covaria.basics import FloatArray, IntArray
from covaria.kernels.cpu.compiler import kernel

_SWEEPS = 6
_LEAST_GAIN = 1.0
"""In log likelihood. A term that gains less stays out."""


@kernel
def backfit(
    products: FloatArray,
    squares: FloatArray,
    freedom: FloatArray,
    gram: FloatArray,
    bounds: IntArray,
    shrinkage: FloatArray,
    costs: FloatArray,
    coefficients: FloatArray,
    spent: FloatArray,
) -> None:
    """Each term's coefficients, which start at 0, lie between two `bounds` and are orthonormal.

    Penalty j shrinks them by `shrinkage[j]`, and costs `costs[j, term]` of the log marginal
    likelihood. The penalty used is a step weaker than the most likely one: in a test, what a fit
    leaves does more harm than what it adds.
    """
    terms, penalties = len(bounds) - 1, len(shrinkage)
    for column in range(len(products)):
        fit, left = coefficients[column], products[column].copy()
        used, error = np.zeros(terms), squares[column]
        for _ in range(_SWEEPS):
            before = error
            for term in range(terms):
                start, stop, others = bounds[term], bounds[term + 1], used.sum() - used[term]
                noise = max(error, 1e-12 * squares[column]) / (freedom[column] - used.sum())
                best, gained = -1, _LEAST_GAIN
                for penalty in range(penalties - 1):
                    explained = degrees = 0.0
                    for k in range(start, stop):
                        explained += shrinkage[penalty, k] * (left[k] + fit[k]) ** 2
                        degrees += shrinkage[penalty + 1, k]
                    gain = explained / (2 * noise) - costs[penalty, term]
                    if gain > gained and others + degrees < freedom[column] / 2:
                        best, gained = penalty + 1, gain
                used[term] = 0.0
                for k in range(start, stop):
                    share = shrinkage[best, k] if best > 0 else 0.0
                    step = share * (left[k] + fit[k]) - fit[k]
                    used[term] += share
                    if step:
                        error -= step * (2 * left[k] - step)
                        fit[k] += step
                        for other in range(len(left)):
                            left[other] -= step * gram[k, other]
            if abs(before - error) <= 1e-4 * error:
                break
        spent[column] = used.sum()
