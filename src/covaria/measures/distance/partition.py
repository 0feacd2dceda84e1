"""Long scalars, crossed a chunk and a bucket at a time: see `kernels.cpu.partition`."""

import numpy as np

from covaria.basics import FloatArray, IntArray, RowArray, slices
from covaria.executors.threads import parallel_map
from covaria.kernels import scratch
from covaria.kernels.cpu import partition as kernels
from covaria.kernels.cpu.tree import depth_for

_LEAST_CHUNK, _MOST_CHUNKS = 1 << 15, 64
_BUCKETS_PER_CALL = 32


class Lookup:
    """A folded variable, ready to play y."""

    def __init__(self, values: FloatArray, order: RowArray, diagonal: float) -> None:
        self.values, self.diagonal = values, diagonal
        self.keys = scratch.empty(order.shape, np.uint32)
        self.inner = np.empty(len(values) // kernels.BUCKET + 2)
        found = self.keys, self.inner
        parallel_map(lambda side: kernels.write_keys(values, order, side, *found), (0, 1))


def cross_long(x: FloatArray, rows: RowArray, y: Lookup) -> FloatArray:
    """sum K_ij L_ij, and the sum of the products of row sums."""
    n = len(x)
    half = n - n // 2
    buckets = -(-half // kernels.BUCKET)
    depth = max(kernels.SHALLOWEST, depth_for(buckets))
    scattered = scratch.empty((half, kernels.SCATTERED_FIELDS))
    ranks = scratch.empty((half,), np.uint16)

    def cross_side(outermost: int, inwards: int, size: int) -> tuple[float, float]:
        chunks = slices(size, max(_LEAST_CHUNK, n // _MOST_CHUNKS))
        chunks = [chunk for chunk in chunks if x[outermost + inwards * chunk.start] > 0]
        if not chunks:  # every point lies at the median
            return 0.0, 0.0
        cells = np.empty((len(chunks), 2 * buckets, kernels.CELL_FIELDS))

        def scatter(index: int) -> None:
            chunk, beyond = chunks[index], chunks[index].stop - 1
            walk = outermost + inwards * beyond, -inwards, beyond + y.diagonal
            into = cells[index], scattered[chunk], ranks[chunk]
            kernels.scatter_chunk(x, rows, y.keys, *walk, depth, *into)

        def settle(some: slice) -> tuple[float, float]:
            points = y.values, y.inner, y.diagonal, scattered, ranks
            return kernels.settle_buckets(*points, bounds, some.start, some.stop, cells)

        parallel_map(scatter, range(len(chunks)))
        bounds = _bucket_bounds(cells, chunks)
        near, row_products = np.sum(
            parallel_map(settle, slices(2 * buckets, _BUCKETS_PER_CALL)), axis=0
        )
        totals = cells.sum(axis=1).T
        return (
            2 * (near + _across_cells(cells)) + y.diagonal * totals[kernels.SUM_XY].sum(),
            row_products + (totals[kernels.SUM_X] * _before(totals[kernels.SUM_Y_ROWS], 0)).sum(),
        )

    return np.add(cross_side(0, 1, n // 2), cross_side(n - 1, -1, half))


def _bucket_bounds(cells: FloatArray, chunks: list[slice]) -> IntArray:
    bounds = np.empty((len(chunks), cells.shape[1] + 1), np.int64)
    bounds[:, 0] = [chunk.start for chunk in chunks]
    bounds[:, 1:] = cells[..., kernels.COUNT]
    return bounds.cumsum(axis=1)


def _across_cells(cells: FloatArray) -> float:
    """The sum over pairs that share neither a chunk nor a bucket."""
    by_side = cells.reshape(len(cells), -1, 2, kernels.CELL_FIELDS)
    count, sum_x, sum_y, sum_xy, _ = np.moveaxis(by_side, 3, 0)
    smaller_y = _before(_before(sum_y, 0), 1)
    larger_count = _before(_before(count, 0)[:, ::-1], 1)[:, ::-1]
    return float((sum_x * smaller_y + sum_xy * larger_count).sum())


def _before(terms: FloatArray, axis: int) -> FloatArray:
    """The sum of the terms that precede each one along an axis."""
    terms = np.moveaxis(terms, axis, 0)
    sums = np.zeros_like(terms)
    np.cumsum(terms[:-1], axis=0, out=sums[1:])
    return np.moveaxis(sums, 0, axis)
