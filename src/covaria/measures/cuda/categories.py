"""Categories on the GPU. Their own sums follow from the level counts, which the host keeps."""

import numpy as np

from covaria.basics import FloatArray, IntArray, lazy
from covaria.kernels.cuda import categories as kernels
from covaria.kernels.cuda.arrays import GpuArray, gpu
from covaria.kernels.cuda.runs import lanes_for
from covaria.measures.cuda.batches import in_batches
from covaria.measures.cuda.scalars import GpuScalars
from covaria.measures.distance.categories import Categories


class GpuCategories(Categories):
    @lazy
    def on_gpu(self) -> tuple[GpuArray, GpuArray, GpuArray]:
        """Codes by row, `shared`, and row sums by code."""
        upload = gpu().upload
        return upload(self.codes, np.int64), upload(self.shared), upload(self.row_sums)


def cross_category(
    xs: GpuCategories, ys: GpuCategories | GpuScalars, left: IntArray, right: IntArray
) -> FloatArray:
    """(2, pairs): sum K_ij L_ij, and the sum of the products of row sums."""
    xp, (codes, _, x_row_sums), lanes = gpu().xp, xs.on_gpu, lanes_for(xs.n)
    if isinstance(ys, GpuScalars):
        kernel, items, of_y = kernels.scalars_within_levels, ys.ranks, (ys.values, ys.row_sums)
    else:
        kernel, items, of_y = kernels.categories_within_levels, ys.on_gpu[0], ys.on_gpu[1:]
    width = of_y[1].shape[1]

    def within(levels: GpuArray, left: IntArray, right: IntArray) -> FloatArray:
        def cross(a: GpuArray, b: GpuArray) -> FloatArray:
            keys = xp.sort(levels.take(a, axis=0) * width + items.take(b, axis=0), axis=1)
            sums = xp.empty((2, len(a), lanes))
            kernel.launch(len(a) * lanes, keys, x_row_sums, *of_y, a, b, xs.diagonal, sums)
            return gpu().download(sums.sum(axis=2))

        return in_batches(cross, left, right, xs.n)

    sums = within(codes, left, right)
    if (shared := xs.shared[left] > 0).any():  # all the levels but the dominant one, as one
        sums[0, shared] += within(xp.minimum(codes, 1), left[shared], right[shared])[0]
    sums[0] /= 2
    return sums
