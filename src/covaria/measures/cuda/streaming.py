"""Centred products of kernel matrices that have no structure to exploit, on the GPU: O(n^2)."""

from collections.abc import Sequence

import numpy as np

from covaria.basics import FloatArray, IntArray, slices
from covaria.executors.threads import parallel_map
from covaria.kernels.centring import centred_product, centred_variance
from covaria.kernels.cpu.pairwise import Cloud
from covaria.kernels.cuda import pairwise as kernels
from covaria.kernels.cuda.arrays import GpuArray, gpu
from covaria.kernels.cuda.pairwise import FAR_FIELD, FIRST_FAR, GROUP, WEIGHT
from covaria.measures.cuda.batches import in_batches

_STRIP_GROUPS = 256
"""The most groups of columns in one launch, so that rounding grows slowly."""
_LAUNCH_WORK, _KERNEL_WORK = 1 << 35, 32
"""In coordinates compared, of which the two kernels of a pair of points cost about so many. Ctrl-C
waits for a launch, and a GPU that drives a display is reset if one takes seconds."""


class GpuClouds:
    """Clouds of n points, laid out as `kernels.cuda.pairwise` describes."""

    def __init__(self, clouds: Sequence[Cloud], n: int) -> None:
        self.n, groups = n, -(-n // GROUP)
        firsts = [FIRST_FAR + len(cloud.far) for cloud in clouds]
        traits = [
            (cloud.form, cloud.parameter, first, first + len(cloud.coordinates))
            for cloud, first in zip(clouds, firsts, strict=True)
        ]
        fields = np.zeros((len(clouds), max(last for *_, last in traits), groups * GROUP))
        for own, cloud, (_, _, first, last) in zip(fields, clouds, traits, strict=True):
            own[WEIGHT, :n] = cloud.weights[:n]
            own[FAR_FIELD, cloud.far] = np.arange(FIRST_FAR, first)
            own[FIRST_FAR:first, :n] = cloud.far_kernels[:, :n]
            own[first:last, :n] = cloud.coordinates[:, :n]
        by_field = gpu().upload(fields).reshape(len(clouds), -1, groups, GROUP)
        self.points = gpu().xp.ascontiguousarray(by_field.transpose(0, 2, 1, 3))
        self.traits = gpu().upload(np.array(traits))


def centred_sums(
    xs: GpuClouds, ys: GpuClouds, left: IntArray, right: IntArray, diagonal: float
) -> FloatArray:
    """(3, pairs): sum AB, sum AA and sum BB of the centred matrices."""
    n, download = xs.n, gpu().download

    def cross(a: GpuArray, b: GpuArray) -> FloatArray:
        by_row = gpu().xp.zeros((kernels.ROW_SUMS, len(a), n))

        def add(strip: slice) -> None:
            clouds = xs.points, xs.traits, ys.points, ys.traits, a, b
            kernels.add_strip.launch(len(a) * n, *clouds, diagonal, strip.start, strip.stop, by_row)
            gpu().wait()

        work = len(a) * n * GROUP * (xs.points.shape[2] + ys.points.shape[2] + _KERNEL_WORK)
        strips = slices(xs.points.shape[1], min(_STRIP_GROUPS, _LAUNCH_WORK // work))
        parallel_map(add, strips, "Summing pairs of rows")
        x_total, y_total, xy, xx, yy = download(by_row.sum(axis=2))
        r, s = by_row[kernels.X_ROW], by_row[kernels.Y_ROW]
        rs, rr, ss = (download((u * v).sum(axis=1)) for u, v in [(r, s), (r, r), (s, s)])
        return np.array(
            [
                centred_product(xy, rs, x_total * y_total, n, diagonal),
                centred_variance(xx, rr, x_total, n, diagonal),
                centred_variance(yy, ss, y_total, n, diagonal),
            ]
        )

    return in_batches(cross, left, right, n)
