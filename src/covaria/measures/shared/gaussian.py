"""Gaussian kernel matrices as a few features, by incomplete Cholesky factorisation."""

import numpy as np

from covaria.basics import FloatArray
from covaria.executors.threads import heed_stop
from covaria.kernels.cpu.cholesky import extend_factor

EXACT = 1e-13
"""A tolerance at which a factor stands for the matrix up to rounding."""
_FIRST_ROWS = 32
_STEPS_PER_CALL = 500_000_000


def gaussian_factor(
    points: FloatArray, counts: FloatArray, tolerance: float, max_rank: int
) -> tuple[FloatArray, bool]:
    """G, of shape (r, n), with G.T @ G near exp(-|p_i - p_j| ** 2 / 2) for (d, n) points.

    Each point stands for `counts` rows. Also returns whether the mean error on the diagonal came
    within the tolerance before r reached `max_rank`. Time is O(n r (r + d)).
    """
    d, n = points.shape
    scaled = np.multiply(points, np.sqrt(0.5), order="C")
    limit, allowed = min(max_rank, n), tolerance * float(counts.sum())
    factor, residual, rank = np.empty((min(limit, _FIRST_ROWS), n)), np.ones(n), 0
    while True:
        stop = min(len(factor), rank + 1 + _STEPS_PER_CALL // (n * (rank + d + 30)))
        heed_stop()
        rank, left_over = extend_factor(scaled, counts, factor, residual, rank, stop, allowed)
        if left_over <= allowed or rank == limit:
            return factor[:rank], left_over <= allowed or rank == n
        if rank == len(factor):
            factor, filled = np.empty((min(limit, 2 * rank), n)), factor
            factor[:rank] = filled
