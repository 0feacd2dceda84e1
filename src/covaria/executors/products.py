"""Matrix products over long rows, shared among the task's threads.

BLAS is held to one thread, so a lone product would leave the other cores idle. The pieces follow
the shapes alone, which keeps the last bits the same on any number of threads.
"""

import numpy as np

from covaria.basics import FloatArray, slices
from covaria.executors.threads import parallel_map
from covaria.kernels import scratch

_CELLS, _LEAST_ROWS = 1 << 20, 4096


def _pieces(lines: int, n: int) -> list[slice]:
    return slices(n, max(_CELLS // max(lines, 1), _LEAST_ROWS))


def sums_of_products(left: FloatArray, right: FloatArray) -> FloatArray:
    """Give `left @ right.T`, for two arrays of (lines, rows)."""
    if len(pieces := _pieces(len(left) + len(right), left.shape[1])) < 2:
        return left @ right.T
    return np.sum(parallel_map(lambda rows: left[:, rows] @ right[:, rows].T, pieces), axis=0)


def less_fit(values: FloatArray, weights: FloatArray, lines: FloatArray) -> FloatArray:
    """Give `values - weights @ lines`."""
    left = scratch.empty(values.shape)

    def fill(rows: slice) -> None:
        fit = np.matmul(weights, lines[:, rows], out=left[:, rows])
        np.subtract(values[:, rows], fit, out=fit)

    parallel_map(fill, _pieces(len(values) + len(lines), values.shape[1]))
    return left
