"""What each of many small blocks of features would add to a ridge regression.

Block b holds the features from `starts[b]` on, and its Gram matrix lies flat from `corners[b]` on.
"""

import math

import numpy as np

from covaria.basics import FloatArray, IntArray
from covaria.kernels.cpu.compiler import kernel

_LEAST_LEFT = 1e-13
N_PRIORS = 8
"""It is fixed, so that the loops over the priors become vector instructions."""


@kernel
def update_grams(
    grams: FloatArray,
    corners: IntArray,
    starts: IntArray,
    widths: IntArray,
    loadings: FloatArray,
    sign: float,
) -> None:
    """To the lower half of each Gram matrix, add `sign` times the products of its loadings."""
    for block in range(len(starts)):
        start, width = starts[block], widths[block]
        for row in range(width):
            for column in range(row + 1):
                total = 0.0
                for k in range(loadings.shape[1]):
                    total += loadings[start + row, k] * loadings[start + column, k]
                grams[corners[block] + row * width + column] += sign * total


@kernel
def weigh_blocks(
    grams: FloatArray,
    corners: IntArray,
    starts: IntArray,
    widths: IntArray,
    plain: IntArray,
    products: FloatArray,
    total: float,
    freedom: FloatArray,
    priors: FloatArray,
    out: FloatArray,
) -> None:
    """To `out[:, b]`: the log Bayes factor, and the best prior, width and share explained.

    The factor is averaged over rising `priors`, the variances of a coefficient in units of the
    noise, and over two models: the first `plain` features, and all. One Cholesky factor serves
    both. `products` is (features, outputs), and `total` is what is left of them all. A block with
    no `freedom` is passed over.
    """
    outputs, widest, each = products.shape[1], widths.max(), N_PRIORS
    lower = np.empty((widest + outputs, widest, each))  # the products are its last rows
    explained, volume, log_volume = np.empty(each), np.empty(each), np.empty(each)
    logs, left, scale = np.empty(2 * each), np.empty(each), np.empty(each)
    for block in range(len(starts)):
        start, width, count = starts[block], widths[block] * (freedom[block] > 0), 0
        out[0, block] = best = -np.inf
        for at in range(each):
            explained[at], volume[at], log_volume[at] = 0.0, 1.0, 0.0
        for column in range(width):
            for row in range(column, width + outputs):
                if row < width:
                    entry = grams[corners[block] + row * width + column]
                else:
                    entry = products[start + column, row - width]
                for at in range(each):
                    left[at] = entry
                for k in range(column):
                    for at in range(each):
                        left[at] -= lower[row, k, at] * lower[column, k, at]
                if row == column:
                    for at in range(each):
                        pivot = max(left[at], 0.0) + 1 / priors[at]
                        volume[at] *= pivot * priors[at]
                        scale[at] = 1 / math.sqrt(pivot)
                else:
                    for at in range(each):
                        lower[row, column, at] = left[at] * scale[at]
            for row in range(width, width + outputs):
                for at in range(each):
                    explained[at] += lower[row, column, at] ** 2
            is_model = column + 1 in (plain[block], width)
            for at in range(each if is_model or volume[-1] > 1e200 else 0):
                volume[at], log_volume[at] = 1.0, log_volume[at] + math.log(volume[at])
            for at in range(each * is_model):
                share = min(explained[at] / total, 1 - _LEAST_LEFT)
                fit = -freedom[block] * math.log1p(-share)
                logs[count] = value = outputs * (fit - log_volume[at]) / 2
                count += 1
                if value > best:
                    best = value
                    out[1, block], out[2, block], out[3, block] = priors[at], column + 1, share
        factors = 0.0
        for value in logs[:count]:
            factors += math.exp(value - best) if value > best - 20 else 0.0
        if count:
            out[0, block] = best + math.log(factors / count)
