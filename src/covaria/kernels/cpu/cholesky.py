"""Pivoted Cholesky factors of a Gaussian kernel matrix, which is never formed."""

import numpy as np

from covaria.basics import FloatArray
from covaria.kernels.cpu.compiler import kernel
from covaria.kernels.cpu.pairwise import exp_negative

_STRIDE = 512
"""Points worked on at a time, so that the new row stays in the cache."""


@kernel
def extend_factor(
    points: FloatArray,
    counts: FloatArray,
    factor: FloatArray,
    residual: FloatArray,
    rank: int,
    stop: int,
    tolerance: float,
) -> tuple[int, float]:
    """Add rows to G, where G.T @ G nears exp(-|p_i - p_j| ** 2), from `rank` up to `stop`.

    `points` is (d, n), each standing for `counts` rows. `residual`, the diagonal that G leaves,
    starts at 1. It stops early once their sum is within the tolerance; returns the rank and sum.
    """
    d, n = points.shape
    while True:
        pivot, largest, left_over = 0, 0.0, 0.0
        for point in range(n):
            left_over += counts[point] * residual[point]
            if residual[point] > largest:
                pivot, largest = point, residual[point]
        if left_over <= tolerance or rank == stop:
            return rank, left_over
        scale = 1 / np.sqrt(largest)
        for start in range(0, n, _STRIDE):
            row, rest = factor[rank, start : start + _STRIDE], residual[start : start + _STRIDE]
            for k in range(len(row)):
                row[k] = 0.0
            for axis in range(d):
                values, centre = points[axis, start:], points[axis, pivot]
                for k in range(len(row)):
                    row[k] += (values[k] - centre) * (values[k] - centre)
            for k in range(len(row)):
                row[k] = exp_negative(row[k])
            for earlier in range(rank):
                values, weight = factor[earlier, start:], factor[earlier, pivot]
                if abs(weight) > 1e-40:  # else it adds nothing but slow subnormal numbers
                    for k in range(len(row)):
                        row[k] -= weight * values[k]
            for k in range(len(row)):
                row[k] *= scale
                rest[k] -= row[k] * row[k]
        residual[pivot] = 0.0
        rank += 1
