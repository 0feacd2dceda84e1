"""Centred products of two kernel matrices that have no structure to exploit: O(n^2) time."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from covaria.basics import FloatArray, IntArray
from covaria.executors.threads import parallel_imap
from covaria.kernels.centring import centred_product, centred_variance
from covaria.kernels.cpu.pairwise import PADDING, Cloud, strip_sums
from covaria.kernels.cpu.tree import aligned_empty

_STRIP_WORK = 1 << 24
"""Pairs times dimensions in one call of the kernel: some milliseconds."""
_LEAST_STRIP = 8
_NO_FAR = np.empty(0, np.int64)


def make_cloud(
    form: int,
    points: FloatArray,
    parameter: float = 0.0,
    weights: FloatArray | None = None,
    far: IntArray = _NO_FAR,
    far_kernels: Sequence[FloatArray] = (),
) -> Cloud:
    """A cloud of (n, d) points, padded and laid out for the kernel."""
    n, d = points.shape
    stride = (n + 2 * PADDING - 1) & -PADDING  # so that each dimension starts on a cache line
    coordinates = aligned_empty(d * stride, np.float64).reshape(d, stride)
    coordinates[:, :n], coordinates[:, n:] = points.T, 0.0
    rows = np.zeros((1 + len(far), n + PADDING))
    rows[0, :n] = 1.0 if weights is None else weights
    rows[1:, :n] = np.reshape(far_kernels, (len(far), n))
    return Cloud(form, float(parameter), coordinates, rows[0], far, rows[1:])


def permute_cloud(cloud: Cloud, move: IntArray) -> Cloud:
    """The cloud after row i has moved to row `move[i]`."""
    origins = np.arange(len(move) + PADDING)
    origins[move] = np.arange(len(move))
    return cloud._replace(
        coordinates=cloud.coordinates.take(origins, axis=1),
        weights=cloud.weights[origins],
        far=move[cloud.far],
        far_kernels=cloud.far_kernels.take(origins, axis=1),
    )


def strips(n: int, dimensions: int) -> list[tuple[int, int]]:
    """Runs of rows with about equal shares of the upper triangle."""
    bounds = [0]
    while bounds[-1] < n:
        rows = _STRIP_WORK // ((n - bounds[-1]) * (dimensions + 8))
        bounds.append(min(n, bounds[-1] + max(_LEAST_STRIP, rows)))
    return list(pairwise(bounds))


def stream_sums(x: Cloud, y: Cloud) -> tuple[FloatArray, FloatArray]:
    """Off the diagonal: (sum KL, sum KK, sum LL), and the (2, n) row sums of K and L."""
    n = len(x.weights) - PADDING

    def one_strip(strip: tuple[int, int]) -> tuple[tuple[float, float, float], FloatArray]:
        rows = np.zeros((2, n + PADDING))
        return strip_sums(x, y, *strip, rows[0], rows[1]), rows

    sums, rows = np.zeros(3), np.zeros((2, n + PADDING))
    pieces = strips(n, len(x.coordinates) + len(y.coordinates))
    for strip_totals, strip_rows in parallel_imap(one_strip, pieces, "Summing pairs of rows"):
        sums += strip_totals
        rows += strip_rows
    return 2 * sums, rows[:, :n]


def centred_sums(
    x: Cloud, y: Cloud, diagonals: tuple[FloatArray, FloatArray] | None
) -> tuple[float, float, float]:
    """sum AB, sum AA and sum BB: double-centred given the diagonals of K and L, else U-centred."""
    (xy, xx, yy), rows = stream_sums(x, y)
    if diagonals is not None:
        own_x, own_y = diagonals
        rows += diagonals
        xy, xx, yy = xy + (own_x * own_y).sum(), xx + (own_x**2).sum(), yy + (own_y**2).sum()
    (r, s), (x_total, y_total) = rows, rows.sum(axis=1)
    shape = len(r), float(diagonals is not None)
    return (
        centred_product(xy, (r * s).sum(), x_total * y_total, *shape),
        float(centred_variance(xx, (r * r).sum(), x_total, *shape)),
        float(centred_variance(yy, (s * s).sum(), y_total, *shape)),
    )
