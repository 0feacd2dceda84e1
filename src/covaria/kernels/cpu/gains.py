"""What each of many small blocks of features would add to a ridge regression.

Block b holds the features from `starts[b]` on, and its Gram matrix lies flat from `corners[b]` on.
"""

import math

import numpy as np

from covaria.basics import FloatArray, IntArray
from covaria.kernels.cpu.compiler import kernel

_LEAST_LEFT = 1e-13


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

    The factor is averaged over the `priors`, the variances of a coefficient in units of the noise,
    and over two models: the first `plain` features, and all. One Cholesky factor serves both.
    `products` is (features, outputs), and `total` is what is left of them all. A block with
    no `freedom` is passed over.
    """
    outputs, widest = products.shape[1], widths.max()
    lower, solved = np.empty((widest, widest)), np.empty((widest, outputs))
    logs = np.empty(2 * len(priors))
    for block in range(len(starts)):
        start, width, count = starts[block], widths[block], 0
        out[0, block] = best = -np.inf
        for prior in priors[: len(priors) * (freedom[block] > 0)]:
            explained, volume, log_volume = 0.0, 1.0, 0.0
            for row in range(width):
                for column in range(row + 1):
                    entry = grams[corners[block] + row * width + column]
                    for k in range(column):
                        entry -= lower[row, k] * lower[column, k]
                    if column < row:
                        lower[row, column] = entry * lower[column, column]
                entry = max(entry, 0.0) + 1 / prior
                lower[row, row], volume = 1 / math.sqrt(entry), volume * entry * prior
                if volume > 1e200:
                    volume, log_volume = 1.0, log_volume + math.log(volume)
                for output in range(outputs):
                    entry = products[start + row, output]
                    for k in range(row):
                        entry -= lower[row, k] * solved[k, output]
                    solved[row, output] = entry = entry * lower[row, row]
                    explained += entry * entry
                if row + 1 in (plain[block], width):
                    share = min(explained / total, 1 - _LEAST_LEFT)
                    fit = -freedom[block] * math.log1p(-share)
                    logs[count] = value = outputs * (fit - log_volume - math.log(volume)) / 2
                    count += 1
                    if value > best:
                        best = value
                        out[1, block], out[2, block], out[3, block] = prior, row + 1, share
        factors = 0.0
        for value in logs[:count]:
            factors += math.exp(value - best) if value > best - 20 else 0.0
        if count:
            out[0, block] = best + math.log(factors / count)
