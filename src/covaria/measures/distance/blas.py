"""Many short scalars against many: their kernel matrices as vectors, and one BLAS product."""

import numpy as np

from covaria.basics import FloatArray
from covaria.kernels.cpu.direct import DIRECT_ROWS
from covaria.kernels.cpu.lanes import WIDTH
from covaria.kernels.cpu.triangle import write_triangles
from covaria.measures.distance.scalars import Scalars

_SLAB = 768
"""About this many entries of each matrix are written out at a time."""


def tree_seconds(n: int) -> float:
    """The measured cost of one pair on one core. Only its ratio to `blas_seconds` matters here."""
    if n <= DIRECT_ROWS:
        return 1e-9 * (50 + n * (1 + n / 160))
    return 1e-9 * n * (6 if n <= 8192 else 10 if n <= 65_536 else 22)


def blas_seconds(n: int, kx: int, ky: int) -> float:
    return 1e-9 * n * (n + 3) / 2 * (0.045 + 0.4 / kx + 0.4 / ky)


def cross_by_blas(xs: Scalars, ys: Scalars) -> FloatArray:
    """(2, every x and y): sum K_ij L_ij, and the sum of the products of row sums."""
    n, sums = xs.n, np.empty((2, len(xs.values), len(ys.values)))
    products, spare = sums

    sides = [xs] if xs is ys else [xs, ys]  # NumPy halves the work for a matrix times itself
    slabs = [np.empty((len(side.values), _SLAB + n + WIDTH)) for side in sides]
    first = 1
    while first < n:
        last, size = first, 0
        while last < n and size < _SLAB:
            last, size = last + 1, size + last
        for side, slab in zip(sides, slabs, strict=True):
            write_triangles(side.heights, first, last, slab)
        np.matmul(slabs[0][:, :size], slabs[-1][:, :size].T, out=spare if first > 1 else products)
        if first > 1:
            products += spare
        first = last
    products *= 2
    if xs.diagonal:
        x, y = (side.heights[:, 0, :n] + side.heights[:, 1, :n] for side in (xs, ys))
        products += np.matmul(x, y.T, out=spare)
    np.matmul(xs.records[1], ys.records[1].T, out=spare)
    return sums.reshape(2, -1)
