"""Scalar variables: sorted once, then crossed on a prefix tree in O(n log n)."""

from typing import Self

import numpy as np

from covaria.basics import FloatArray, IntArray, RowArray, lazy
from covaria.data.sparse import SparseVariables
from covaria.data.variables import Kind, Variables
from covaria.executors.threads import slices, spread
from covaria.inference.moments import Invariants
from covaria.kernels.cpu import distance as kernels
from covaria.kernels.cpu.folding import KEY, VALUE, fold, write_records
from covaria.kernels.cpu.invariants import scalar_invariants
from covaria.kernels.cpu.lanes import WIDTH
from covaria.kernels.cpu.sorting import sort_columns
from covaria.measures.distance.forms import Summable

ONE_TREE_ROWS = 1 << 16
"""Longer variables are partitioned, since one tree over all their ranks would miss the cache."""
_LEAST_CHUNK, _MOST_CHUNKS = 1 << 15, 64
_BUCKETS_PER_CALL = 32


class Scalars(Summable):
    """Sorted variables, folded about their medians: see `kernels.cpu.folding`."""

    values: FloatArray
    order: RowArray

    def __init__(self, variables: Variables, diagonal: float) -> None:
        self.n, self.diagonal = variables.n, diagonal
        self.values, self.order = sort_columns(variables.values)
        if isinstance(variables, SparseVariables):
            self.order = np.take_along_axis(variables.rows, self.order, axis=1)
        summary = np.empty((3, len(variables)))
        fold(self.values, self.n, diagonal, summary)
        self.power, self.total, self.variance = summary[0], summary[1], summary[2]

    @property
    def is_compact(self) -> bool:
        """Whether points at the median are left out. They add nothing to any sum over K."""
        return self.values.shape[1] < self.n

    def moved(self, moves: IntArray) -> Self:
        copies = self._copies(len(moves), "values")
        copies.order = moves.take(self.order[0], axis=1).astype(np.uint32)
        return copies

    @lazy
    def invariants(self) -> Invariants:
        sums = np.empty((len(Invariants._fields), len(self.values)))
        scalar_invariants(self.values, self.n, self.total, self.diagonal, sums)
        return Invariants(*sums)

    @lazy
    def heights(self) -> FloatArray:
        """(k, 2, n and spare places): by row, the values below and above the median, or 0."""
        heights = np.zeros((len(self.values), 2, self.n + WIDTH))
        values, upper = self.records[..., VALUE], self.records[..., KEY].astype(np.int32) & 1
        heights[:, 1, : self.n] = values * upper
        heights[:, 0, : self.n] = values - heights[:, 1, : self.n]
        return heights

    @lazy
    def records(self) -> FloatArray:
        """(k, n, 3): what the cross sums look up, by row, in the variable that plays y."""
        records = np.empty((*self.values.shape, 3))
        form = self.values, self.order, self.diagonal
        if self.n > ONE_TREE_ROWS:
            spread(lambda side: write_records(*form, side, side, records), (0, 1))
        else:
            write_records(*form, 0, 1, records)
        return records


def cross_scalars(xs: Scalars, ys: Scalars, left: IntArray, right: IntArray) -> FloatArray:
    """(2, pairs): sum K_ij L_ij, and the sum of the products of row sums."""
    if xs.n > ONE_TREE_ROWS:
        return np.transpose([_cross_long(xs, ys, *pair) for pair in zip(left, right, strict=True)])
    sums = np.empty((2, len(left)))
    forest = kernels.plant(xs.n - xs.n // 2)
    kernels.cross_sums(xs.values, xs.order, ys.records, left, right, xs.diagonal, forest, sums)
    return sums


def cross_compact(xs: Scalars, ys: Scalars, left: IntArray, right: IntArray) -> FloatArray:
    """`cross_scalars` in a time that follows x's own points: y is ranked anew on their rows."""
    width, pairs = xs.values.shape[1], np.arange(len(left))
    records = ys.records.reshape(-1, 3).take(right[:, None] * ys.n + xs.order[left], axis=0)
    keys, by_key = sort_columns(Variables(Kind.NUMBER, records[..., KEY]).values)
    records[pairs[:, None], by_key, KEY] = 2 * np.arange(width) + (keys.astype(np.int64) & 1)
    in_place = np.tile(np.arange(width, dtype=np.uint32), (len(xs.values), 1))
    sums = np.empty((2, len(left)))
    forest = kernels.plant(width)
    kernels.cross_sums(xs.values, in_place, records, left, pairs, xs.diagonal, forest, sums)
    return sums


def _cross_long(xs: Scalars, ys: Scalars, left: int, right: int) -> tuple[float, float]:
    """Cut x's order into chunks and y's into buckets, so that each tree fits the cache.

    A pair of points shares a bucket, or else a chunk, or else neither; then the totals of the
    cells of the grid settle it. Chunks and buckets are independent work for threads.
    """
    n, diagonal = xs.n, xs.diagonal
    x, rows, y, by_row = xs.values[left], xs.order[left], ys.values[right], ys.records[right]
    buckets = -(-(n - n // 2) // kernels.BUCKET)
    chunk_size = max(_LEAST_CHUNK, n // _MOST_CHUNKS)

    def cross_side(first: int, step: int, size: int) -> tuple[float, float]:
        chunks = [chunk for chunk in slices(size, chunk_size) if x[first + step * chunk.start] > 0]
        if not chunks:  # every point lies at the median
            return 0.0, 0.0
        cells = np.zeros((len(chunks), 2 * buckets, 4))

        def deal(index: int) -> tuple[float, float, float, float]:
            start, stop = chunks[index].start, chunks[index].stop
            return kernels.deal_chunk(
                *(x, rows, by_row, first + step * start, step, start + diagonal),
                *(kernels.plant(buckets), cells[index]),
                *(dealt_x[start:stop], dealt_ranks[start:stop]),
            )

        in_chunks, row_products, sums_x, sums_rows = np.transpose(spread(deal, range(len(chunks))))
        bounds = _bucket_bounds(cells, chunks)

        def settle(group: slice) -> float:
            tree = kernels.plant(kernels.BUCKET, trees=1)
            return kernels.settle_buckets(
                y, dealt_x, dealt_ranks, bounds, group.start, group.stop, tree
            )

        in_buckets = spread(settle, slices(2 * buckets, _BUCKETS_PER_CALL))
        off_diagonal = in_chunks.sum() + sum(in_buckets) + _across_cells(cells)
        return (
            2 * off_diagonal + diagonal * cells[..., kernels.SUM_XY].sum(),
            row_products.sum() + (sums_x * _before(sums_rows, 0)).sum(),
        )

    dealt_x, dealt_ranks = np.empty(n - n // 2), np.empty(n - n // 2, np.uint16)
    lower, upper = cross_side(0, 1, n // 2), cross_side(n - 1, -1, n - n // 2)
    return lower[0] + upper[0], lower[1] + upper[1]


def _bucket_bounds(cells: FloatArray, chunks: list[slice]) -> IntArray:
    bounds = np.empty((len(chunks), cells.shape[1] + 1), np.int64)
    bounds[:, 0] = [chunk.start for chunk in chunks]
    bounds[:, 1:] = cells[..., kernels.COUNT]
    return bounds.cumsum(axis=1)


def _across_cells(cells: FloatArray) -> float:
    """The sum over pairs that share neither a chunk nor a bucket."""
    count, sum_x, sum_y, sum_xy = np.moveaxis(cells.reshape(len(cells), -1, 2, 4), 3, 0)
    smaller_y = _before(_before(sum_y, 0), 1)
    larger_count = _before(_before(count, 0)[:, ::-1], 1)[:, ::-1]
    return float((sum_x * smaller_y + sum_xy * larger_count).sum())


def _before(terms: FloatArray, axis: int) -> FloatArray:
    """The sum of the terms that precede each one along an axis."""
    terms = np.moveaxis(terms, axis, 0)
    sums = np.zeros_like(terms)
    np.cumsum(terms[:-1], axis=0, out=sums[1:])
    return np.moveaxis(sums, 0, axis)
