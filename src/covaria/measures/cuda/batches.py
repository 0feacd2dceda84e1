"""Pairs in batches that fit the GPU's memory."""

from collections.abc import Callable

import numpy as np

from covaria.basics import FloatArray, IntArray, slices
from covaria.executors.gpu import SCALE_CELLS
from covaria.executors.jobs import executor
from covaria.executors.threads import parallel_map
from covaria.kernels.cuda.arrays import GpuArray, gpu


def in_batches(
    cross: Callable[[GpuArray, GpuArray], FloatArray], left: IntArray, right: IntArray, n: int
) -> FloatArray:
    """`cross(left, right)`, which needs scratch space for n rows a pair and gives (sums, pairs)."""

    def one_batch(batch: slice) -> FloatArray:
        return cross(gpu().upload(left[batch], np.int64), gpu().upload(right[batch], np.int64))

    return np.hstack(
        parallel_map(one_batch, slices(len(left), executor().scale * SCALE_CELLS // n))
    )
