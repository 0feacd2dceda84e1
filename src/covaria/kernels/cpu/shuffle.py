"""Many random permutations at once."""

import numpy as np
from numba import int64, uint64

from covaria.basics import FloatArray, IntArray
from covaria.kernels import scratch
from covaria.kernels.cpu.compiler import kernel


def shuffle_runs(uniforms: FloatArray, bounds: IntArray) -> IntArray:
    """One permutation for each row of uniform numbers, moving nothing across the bounds."""
    permutations = scratch.empty(uniforms.shape, np.int64)
    _shuffle_runs(uniforms, bounds, permutations)
    return permutations


@kernel
def _shuffle_runs(uniforms: FloatArray, bounds: IntArray, permutations: IntArray) -> None:
    for resample in range(len(permutations)):
        draws, move = uniforms[resample], permutations[resample]
        for run in range(len(bounds) - 1):
            first = bounds[run]
            for row in range(first, bounds[run + 1]):  # Fisher and Yates, from the inside out
                other = uint64(first + int64(draws[uint64(row)] * (row - first + 1)))
                move[uint64(row)] = move[other]
                move[other] = row
